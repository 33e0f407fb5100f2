"""Viewpoint-aware attention (section 3.2.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehreid.methods.vami.architecture import AttentionConfig, VamiConfig
from vehreid.methods.vami.networks.fnet import SingleViewModel


class Attended(NamedTuple):
    weights: Tensor  # (B, V, 8, 8), each map summing to 1
    context: Tensor  # (B, V, 256)


class AttentionStep(nn.Module):
    """Eq. 3, for all target viewpoints at once."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.w_c = nn.Linear(channels, hidden)
        self.w_u = nn.Linear(channels, hidden)
        self.w_h = nn.Linear(hidden, 1, bias=False)  # the softmax would cancel b_h

    def forward(self, context: Tensor, regions: Tensor, centres: Tensor) -> Tensor:
        """(B, V, C), (B, N, C), (V, C) -> weights (B, V, N)"""
        wanted = torch.tanh(self.w_c(context * centres))
        offered = torch.tanh(self.w_u(regions))
        # W_h (wanted * offered) as a matrix product, so that h, (B, V, N, hidden), is never built.
        logits = (wanted * self.w_h.weight) @ offered.transpose(1, 2)
        return logits.float().softmax(dim=2)


class ViewpointAttention(nn.Module):
    def __init__(self, channels: int, config: AttentionConfig) -> None:
        super().__init__()
        self.steps = nn.ModuleList(
            AttentionStep(channels, config.hidden) for _ in range(config.steps)
        )

    def forward(self, maps: Tensor, centres: Tensor) -> Attended:
        regions = maps.flatten(2).transpose(1, 2)  # (B, N, C)
        context = regions.mean(dim=1, keepdim=True)  # eq. 4
        for step in self.steps:  # eq. 2
            weights = step(context, regions, centres)
            context = weights @ regions
        return Attended(weights.unflatten(2, maps.shape[2:]), context)


class AttentiveModel(SingleViewModel):
    """F-Net with its attention. The embedding is still F-Net's."""

    def __init__(self, config: VamiConfig) -> None:
        super().__init__(config)
        self.attention = (
            ViewpointAttention(config.map_shape[0], config.attention) if config.attention else None
        )

    def attend(self, maps: Tensor) -> Attended:
        assert self.attention, "this variant has no attention"
        return self.attention(maps, self.fnet.view_centres)

    def attention_maps(self, images: Tensor) -> Tensor:
        if self.attention is None:
            return super().attention_maps(images)
        return self.attend(self.fnet.conv4(images)).weights
