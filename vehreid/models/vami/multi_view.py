"""The whole of VAMI at test time: a multi-view feature inferred from one view (eq. 1)."""

import torch
from torch import Tensor

from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import unit
from vehreid.models.vami.attention import AttentiveModel
from vehreid.models.vami.discriminator import Discriminator
from vehreid.models.vami.generator import Generator


class MultiViewModel(AttentiveModel):
    kind = "vami_multi_view"

    def __init__(self, config: VamiConfig) -> None:
        super().__init__(config)
        inputs = (len(config.views) if config.attention else 2) * config.map_shape[0]
        sizes = config.generator
        self.generator = Generator(inputs, sizes.width, sizes.blocks, sizes.dropout)
        self.discriminator = Discriminator(config)

    def condition(self, maps: Tensor, own_view: Tensor) -> Tensor:
        """G_f's input, concat({x_v}): (B, 256, 8, 8) -> (B, 1280, 8, 8)."""
        if self.attention is None:
            noise = torch.randn_like(maps) if self.training else torch.zeros_like(maps)
            return torch.cat([maps, noise], dim=1)
        weights = self.attend(maps).weights
        is_own = own_view[:, None] == torch.arange(weights.shape[1], device=maps.device)
        masks = torch.where(is_own[:, :, None, None], 1.0, weights)
        # Multiplied channels-last, (B, 8, 8, V, C), so that joining the views copies nothing.
        masked = (
            masks.permute(0, 2, 3, 1).contiguous()[..., None]
            * maps.permute(0, 2, 3, 1)[..., None, :]
        )
        return masked.flatten(3).permute(0, 3, 1, 2)

    def embed_maps(self, maps: Tensor) -> Tensor:
        own_view = self.fnet.describe(maps).view_logits.argmax(dim=1)
        return unit(self.discriminator(self.generator(self.condition(maps, own_view)), maps))
