"""VAMI, stage 2: attention learns to find the faces that two viewpoints share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.attention import AttentiveModel
from vehreid.methods.vami.networks.evidence import FaceEvidence, placement_loss
from vehreid.methods.vami.settings import AttentionSettings
from vehreid.models.heads import attribute_loss
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch
from vehreid.viewpoints import FACES, FACES_SHARED, UNKNOWN, VIEWPOINTS


class AttentionStage(Stage):
    needs = ("fnet",)
    frozen = ("fnet",)
    reads = "maps"
    picks_epoch = False  # mAP is the frozen F-Net's
    ignores: ClassVar[dict[str, Any]] = {"generator": True, "discriminator": True}
    trains = ("attention",)
    extendable = True

    model: AttentiveModel
    settings: AttentionSettings
    overlap_codes: Tensor  # (own view, target view, face)

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        self.model = AttentiveModel(architecture)
        self.code_head = nn.Linear(architecture.map_shape[0], len(FACES))
        views = [VIEWPOINTS.index(view) for view in architecture.views]
        codes = torch.from_numpy(FACES_SHARED[views][:, views]).float().contiguous()
        self.register_buffer("overlap_codes", codes, persistent=False)
        if self.settings.evidence_weight:
            self.evidence = FaceEvidence(architecture.map_shape, classes)

    def training_step(self, batch: Batch) -> Tensor:
        attended = self.model.attend(batch.inputs)
        logits = self.code_head(attended.context)  # (B, V, 3)
        codes = self.overlap_codes[batch.labels["viewpoint"]]
        loss = nn.functional.binary_cross_entropy_with_logits(logits.float(), codes)  # L_Att
        if weight := self.settings.evidence_weight:
            loss = loss + weight * self.evidence_loss(attended.weights.flatten(2), codes, batch)
        return loss

    def evidence_loss(self, weights: Tensor, codes: Tensor, batch: Batch) -> Tensor:
        """Not the paper's: find each face's cells, and send attention to the shared face's."""
        found, shown = self.evidence(batch.inputs), codes.amax(dim=1)
        return (
            attribute_loss(found.attribute_logits, batch.labels)
            + nn.functional.binary_cross_entropy_with_logits(found.face_logits, shown)
            + placement_loss(weights, found.places, codes)
        )

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        viewpoints = batch.labels["viewpoint"]
        bits = self.code_head(self.model.attend(batch.inputs).context) > 0
        correct = (bits == self.overlap_codes[viewpoints]).all(dim=2).float().mean(dim=1)
        return {
            "embedding": self.model.embed_maps(batch.inputs),
            "code_accuracy": correct.masked_fill(viewpoints == UNKNOWN, torch.nan),
        }
