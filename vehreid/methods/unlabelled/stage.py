"""Each epoch guesses which tracks show one vehicle, and then trains on that guess."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from vehreid import Batch, Collect, InputError, Sightings, Stage, incidental, whole_batch
from vehreid.methods.unlabelled.architecture import UnlabelledConfig
from vehreid.methods.unlabelled.grouping import Numbers, group_tracks
from vehreid.methods.unlabelled.loss import contrastive_loss
from vehreid.methods.unlabelled.network import UnlabelledModel
from vehreid.methods.unlabelled.settings import UnlabelledSettings


class UnlabelledStage(Stage):
    reads_identities = False
    picks_epoch = False  # or validation's labels would have a say
    borrows = ("backbone",)
    extendable = True

    model: UnlabelledModel
    settings: UnlabelledSettings

    def build(self, architecture: UnlabelledConfig, classes: Mapping[str, int]) -> None:
        self.model = UnlabelledModel(architecture)

    def regroup(self, over_training_set: Collect) -> Numbers:
        settings = self.settings
        features = over_training_set(lambda batch: {"features": self._features(batch)})["features"]
        of_tracks = group_tracks(
            features, self.sightings, settings.decoy_share, settings.time_weight, self.device
        )
        matched = np.bincount(of_tracks)[of_tracks] > 1
        self.log_means(matched_share=torch.tensor(matched.mean(), device=self.device))
        vehicles = of_tracks[self.sightings.track]
        self.model.whitening.fit(features, torch.from_numpy(vehicles), settings.shrinkage)
        return vehicles

    def training_step(self, batch: Batch) -> Tensor:
        features = self._features(batch)  # (B, C)
        # A track that has no partner and one image is paired with itself, augmented differently.
        contrastive = contrastive_loss(
            whole_batch(features), whole_batch(batch.labels["vehicle"]), self.settings.temperature
        )
        self.log_losses(contrastive=contrastive)
        return contrastive + self.further_losses(features, batch)

    @incidental
    def require_trainable(self, sightings: Sightings) -> None:
        if len(lacking := sightings.path[sightings.camera < 0]):
            raise InputError(
                f"Learning without labels needs the camera of every training image, but "
                f"{len(lacking):,} have none, such as {lacking[0]}. Fill in the column camera."
            )
        if sightings.camera.max() == 0 and sightings.track.max() + 1 == len(sightings.track):
            raise InputError(
                "Learning without labels needs two cameras, or tracks of several images. The "
                "training images are from one camera, and no two share a track."
            )

    def _features(self, batch: Batch) -> Tensor:
        return self.model.describe(self.model.backbone(batch.inputs))
