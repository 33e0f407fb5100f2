"""A backbone, pooling, and a BatchNorm neck."""

from torch import Tensor, nn

from vehreid import Backbone, Embedder, InputError, on_blank_images, unit
from vehreid.methods.baseline.architecture import BaselineConfig

GEM_POWER = 3


class BaselineModel(Embedder):
    def __init__(self, config: BaselineConfig) -> None:
        super().__init__()
        self.pooling = config.pooling
        self.backbone, self.features = _backbone(config)
        self.neck = nn.BatchNorm1d(self.features)
        self.neck.bias.requires_grad_(False)  # so that the embeddings lie round the origin

    def pool(self, maps: Tensor) -> Tensor:
        """(B, C, H, W) -> (B, C)"""
        if self.pooling == "gem":  # the generalised mean (Radenovic et al. 2018)
            return maps.float().clamp(min=1e-6).pow(GEM_POWER).mean(dim=(2, 3)).pow(1 / GEM_POWER)
        return maps.amax(dim=(2, 3)) if self.pooling == "max" else maps.mean(dim=(2, 3))

    def trunk(self) -> nn.Module:
        return self.backbone

    def embed_maps(self, maps: Tensor) -> Tensor:
        return unit(self.neck(self.pool(maps)))


def _backbone(config: BaselineConfig) -> tuple[nn.Module, int]:
    """The network from images to maps, and the maps' channels."""
    if config.network is None:
        backbone = Backbone(config.backbone, config.image_size)
        return backbone, backbone.channels
    network = config.network.build("model.network")
    maps = on_blank_images(network, config.image_size) if isinstance(network, nn.Module) else None
    if not isinstance(maps, Tensor) or maps.ndim != 4:
        raise InputError(
            f"model.network: {config.network.target} must be a torch.nn.Module from images, "
            "(B, 3, H, W), to one tensor of maps, (B, C, h, w)."
        )
    return network, maps.shape[1]
