"""VAMI, stage 2: attention learns to find the faces that two viewpoints share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vehreid.models.architecture import VamiConfig
from vehreid.models.vami.attention import AttentiveModel
from vehreid.stages.base import Batch, Stage
from vehreid.stages.settings import StageSettings
from vehreid.viewpoints import FACES, FACES_SHARED, UNKNOWN, VIEWPOINTS


class AttentionStage(Stage[StageSettings]):
    name = "attention"
    needs = ("fnet",)
    frozen = ("fnet",)
    reads = "maps"
    picks_epoch = False  # mAP is the frozen F-Net's
    ignores: ClassVar[dict[str, Any]] = {"generator": True, "discriminator": True}

    model: AttentiveModel
    overlap_codes: Tensor  # (own view, target view, face)

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        self.model = AttentiveModel(architecture)
        self.code_head = nn.Linear(architecture.map_shape[0], len(FACES))
        views = [VIEWPOINTS.index(view) for view in architecture.views]
        codes = torch.from_numpy(FACES_SHARED[views][:, views]).float().contiguous()
        self.register_buffer("overlap_codes", codes, persistent=False)

    def training_step(self, batch: Batch) -> Tensor:
        logits = self.code_head(self.model.attend(batch.inputs).context)  # (B, V, 3)
        codes = self.overlap_codes[batch.labels["viewpoint"]]
        loss = nn.functional.binary_cross_entropy_with_logits(logits.float(), codes)  # L_Att
        self.log_means(loss=loss)
        return loss

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        viewpoints = batch.labels["viewpoint"]
        bits = self.code_head(self.model.attend(batch.inputs).context) > 0
        correct = (bits == self.overlap_codes[viewpoints]).all(dim=2).float().mean(dim=1)
        return {
            "embedding": self.model.embed_maps(batch.inputs),
            "code_accuracy": correct.masked_fill(viewpoints == UNKNOWN, torch.nan),
        }
