"""The whole of VAMI at test time: a multi-view feature inferred from one view (eq. 1)."""

import torch
from torch import Tensor, nn

from vehreid.fingerprint import incidental
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.attention import AttentiveModel
from vehreid.methods.vami.networks.discriminator import Discriminator
from vehreid.methods.vami.networks.generator import Generator
from vehreid.models.embedder import Embeddings, unit


class MultiViewModel(AttentiveModel):
    def __init__(self, config: VamiConfig) -> None:
        super().__init__(config)
        sizes, channels = config.generator, config.map_shape[0]
        self.noise_channels = 0 if config.attention or sizes.pointwise else channels
        inputs = (len(config.views) if config.attention else 1) * channels + self.noise_channels
        blocks = 0 if sizes.pointwise else sizes.blocks
        self.generator = Generator(inputs, sizes, blocks, sizes.dropout)
        self.discriminator = Discriminator(config) if config.discriminator else None
        if self.discriminator is None:
            self.completion = nn.Conv2d(sizes.width, channels, kernel_size=1)
            for weights in self.completion.parameters():  # so that it starts as F-Net
                nn.init.zeros_(weights)

    def condition(self, maps: Tensor, own_view: Tensor) -> Tensor:
        """G_f's input, concat({x_v}): (B, 256, 8, 8) -> (B, 1280, 8, 8)."""
        if self.attention is None:
            noise = torch.zeros_like(maps[:, : self.noise_channels])
            return torch.cat([maps, noise.normal_() if self.training else noise], dim=1)
        weights = self.attend(maps).weights
        is_own = own_view[:, None] == torch.arange(weights.shape[1], device=maps.device)
        masks = torch.where(is_own[:, :, None, None], 1.0, weights)
        # Multiplied as (B, 8, 8, V, C), so that joining the views channels-last copies nothing.
        masks = masks.permute(0, 2, 3, 1).contiguous().unsqueeze(4)
        masked = masks * maps.permute(0, 2, 3, 1).unsqueeze(3)
        return masked.flatten(3).permute(0, 3, 1, 2)

    def infer(self, maps: Tensor, own_view: Tensor) -> Tensor:
        """The multi-view vector: D's or, with no D, F-Net's of the maps as G_f completes them."""
        multi_view = self.generator(self.condition(maps, own_view))
        if self.discriminator is None:
            return self.fnet.describe(maps + self.completion(multi_view)).features
        return self.discriminator(multi_view, maps)

    def embed_maps(self, maps: Tensor) -> Tensor:
        return unit(self.infer(maps, self.fnet.describe(maps).view_logits.argmax(dim=1)))

    @incidental
    def embeddings_to_plot(self) -> Embeddings:
        return self.beside_fnets_feature("After multi-view inference")
