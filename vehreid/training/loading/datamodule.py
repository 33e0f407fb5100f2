"""Batches for a stage. Each is planned whole, from the seed and the epoch, then shared out."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from vehreid.console import track
from vehreid.data.sampling import BatchShape, Rows, ViewSampler, epoch_batches
from vehreid.devices import full_precision
from vehreid.distributed import world_size
from vehreid.training.loading.augment import DRAWS, augment, augment_each, own_augmentation
from vehreid.training.loading.gathering import RowResults
from vehreid.training.loading.loader import Loader, Plan
from vehreid.training.loading.sources import Source
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch
from vehreid.training.stage.settings import PixelStageSettings
from vehreid.viewpoints import UNKNOWN

SCORING_BATCH = {"cpu": 64, "cuda": 256}  # images on each device


class ImageBatches(LightningDataModule):
    """Batches of any rows of the table, in order and unaugmented."""

    def __init__(self, table: ImageTable, source: Source, device: torch.device) -> None:
        super().__init__()
        self.table, self.source, self.device = table, source, device
        self.labels = dict(table.labels)

    def in_order(self, rows: Rows) -> Loader:
        """The last batch is padded with repeats, so that no rank is left without work."""
        share = -(-max(len(rows), 1) // world_size())
        size = min(SCORING_BATCH[self.device.type], share) * world_size()
        batches = np.resize(rows, (-(-len(rows) // size), size))
        plans = [{"rows": batch, "mirrored": np.zeros(size, dtype=bool)} for batch in batches]
        return Loader(len(plans), lambda: iter(plans), self._load, self.device)

    def collect(
        self, rows: Rows, function: Callable[[Batch], dict[str, Tensor]], description: str
    ) -> dict[str, Tensor]:
        """What `function` gives for these ascending rows, on every rank, in float32."""
        return self.results_of(rows, function, description).on_all_ranks()

    @torch.inference_mode()
    @full_precision()
    def results_of(
        self, rows: Rows, function: Callable[[Batch], dict[str, Tensor]], description: str
    ) -> RowResults:
        """The same, still spread over the ranks."""
        results = RowResults()
        for loaded in track(self.in_order(rows), description):
            batch = self.on_after_batch_transfer(
                self.transfer_batch_to_device(loaded, self.device, 0)
            )
            results.update(batch.rows, function(batch))
        return results

    def on_after_batch_transfer(self, batch: dict[str, Tensor], dataloader_idx: int = 0) -> Batch:
        labels = {name: batch[name] for name in self.labels}
        return Batch(self.source.prepare(batch["inputs"], batch["mirrored"]), labels, batch["rows"])

    def _load(self, share: Plan) -> Plan:
        labels = {name: column[share["rows"]] for name, column in self.labels.items()}
        return share | labels | {"inputs": self.source.fetch(share["rows"], share["mirrored"])}


class StageBatches(ImageBatches):
    def __init__(
        self,
        table: ImageTable,
        source: Source,
        device: torch.device,
        stage: Stage,
        shape: BatchShape,
        seed: int,
    ) -> None:
        super().__init__(table, source, device)
        self.stage, self.shape, self.seed = stage, shape, seed
        self.follow(
            table.labels["vehicle"][table.train]
            if stage.reads_identities
            else table.sightings.track
        )
        self.passes = -(-stage.settings.min_batches // shape.batches(len(self.vehicles)))
        self.augmenting: PixelStageSettings | None = None
        if stage.reads == "images" and isinstance(stage.settings, PixelStageSettings):
            self.augmenting = stage.settings
        self.transform = own_augmentation(stage.settings, stage.name)

    def follow(self, groups: Rows) -> None:
        """From now on, take each of these groups of training images for a vehicle."""
        table = self.table
        self.vehicles = np.unique(groups, return_inverse=True)[1]
        self.labels["vehicle"] = np.full(len(table.paths), UNKNOWN)
        self.labels["vehicle"][table.train] = groups
        self.views = None
        if self.stage.reads_real_views:
            viewpoints = table.labels["viewpoint"][table.train]
            self.views = ViewSampler(self.vehicles, viewpoints, table.views)

    def train_dataloader(self) -> Loader:
        batches = self.passes * self.shape.batches(len(self.vehicles))
        return Loader(
            batches, lambda: self.plans(self.stage.current_epoch), self._load, self.device
        )

    def val_dataloader(self) -> Loader:
        return self.in_order(np.concatenate([self.table.val, self.table.test]))

    def plans(self, epoch: int) -> Iterator[Plan]:
        rng = np.random.default_rng([self.seed, epoch])
        passes = [epoch_batches(self.vehicles, self.shape, rng) for _ in range(self.passes)]
        for rows in np.concatenate(passes):
            plan: Plan = {"rows": rows, "mirrored": rng.random(len(rows)) < 0.5}
            if self.augmenting:
                plan["chance"] = rng.random((len(rows), DRAWS), dtype=np.float32)
            if self.views:
                plan["view_rows"] = self.views.draw(self.vehicles[rows], rng)
                plan["views_mirrored"] = rng.random(plan["view_rows"].shape) < 0.5
            yield plan

    def on_after_batch_transfer(self, batch: dict[str, Tensor], dataloader_idx: int = 0) -> Batch:
        result = super().on_after_batch_transfer(batch)
        if self.augmenting and "chance" in batch:
            result.inputs = augment(result.inputs, batch["chance"], self.augmenting)
            if self.transform:
                result.inputs = augment_each(result.inputs, self.transform)
        if "views" in batch:
            maps = self.source.prepare(batch["views"], batch["views_mirrored"].flatten())
            maps = maps.unflatten(0, batch["view_rows"].shape)  # (B, V, C, h, w)
            result.real_views = maps.permute(0, 3, 4, 1, 2).flatten(3).permute(0, 3, 1, 2)
        return result

    def _load(self, share: Plan) -> Plan:
        loaded = super()._load(share)
        if "view_rows" in share:
            loaded["views"] = self.source.fetch(
                share["view_rows"].ravel(), share["views_mirrored"].ravel()
            )
        return loaded
