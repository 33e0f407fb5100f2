"""Where each face of a vehicle lies, learned from image-level labels. It teaches attention."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehreid.models.heads import AttributeHeads
from vehreid.viewpoints import FACES

HIDDEN = 32
CENTRING = 3.0  # a crop has its vehicle in the middle
SHARPNESS = 4.0


class Evidence(NamedTuple):
    attribute_logits: dict[str, Tensor]  # from the cells taken to show the vehicle
    face_logits: Tensor  # (B, 3): whether those cells show the face
    places: Tensor  # (B, 3, N): where each face is, summing to 1 over the cells


class FaceEvidence(nn.Module):
    """A face is where a cell both helps to identify the vehicle and is evidence for that face.

    Evidence alone settles on the road, whose outline gives the viewpoint away.
    """

    centring: Tensor  # (N, 1)

    def __init__(self, shape: tuple[int, int, int], classes: Mapping[str, int]) -> None:
        super().__init__()
        channels, rows, columns = shape
        self.vehicle = nn.Linear(channels, 1)
        self.faces = nn.Sequential(
            nn.Linear(channels, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, len(FACES))
        )
        down, across = (torch.linspace(-1, 1, cells).square() for cells in (rows, columns))
        centring = -CENTRING * (down[:, None] + across).view(-1, 1)
        self.register_buffer("centring", centring, persistent=False)
        self.heads = nn.Sequential(nn.BatchNorm1d(channels), AttributeHeads(channels, classes))

    def forward(self, maps: Tensor) -> Evidence:
        regions = maps.flatten(2).transpose(1, 2)  # (B, N, C)
        on_vehicle = nn.functional.logsigmoid(self.vehicle(regions).float() + self.centring)
        weights, faces = on_vehicle.softmax(dim=1), self.faces(regions).float()  # (B, N, 1 and 3)
        with torch.no_grad():
            spread, mean = torch.std_mean(faces, dim=1, keepdim=True)
            scores = SHARPNESS * on_vehicle + self.centring / 2 + (faces - mean) / (spread + 1e-6)
        return Evidence(
            self.heads((weights.transpose(1, 2) @ regions)[:, 0]),
            (weights.detach() * faces).sum(dim=1),
            scores.softmax(dim=1).transpose(1, 2),
        )


def placement_loss(weights: Tensor, places: Tensor, codes: Tensor) -> Tensor:
    """Minus the log of each attention map's, (B, V, N), overlap with each face that it shares.

    Cross-entropy would spread a map over every cell that the face might be in.
    """
    overlaps = (weights[:, :, None] * places[:, None]).sum(dim=3)  # (B, V, 3)
    return -(codes * (overlaps + 1e-9).log()).sum(dim=2).mean()
