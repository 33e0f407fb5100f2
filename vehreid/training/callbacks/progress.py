"""One progress bar for a whole stage, or a line per epoch where there is no terminal."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from rich import progress

from vehreid.console import console
from vehreid.fingerprint import incidental
from vehreid.training.chain.link import Row


@incidental
class StageProgress(Callback):
    def __init__(self, name: str, epochs: int) -> None:
        self.name, self.epochs = name, epochs
        self.bar = progress.Progress(
            progress.TextColumn(f"{name:<12}"),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.description}"),
            console=console,
            refresh_per_second=2,
            disable=console.quiet or not console.is_terminal,
        )
        self.task = self.bar.add_task("", total=epochs)

    def on_train_start(self, trainer: Trainer, stage: LightningModule) -> None:
        self.bar.reset(self.task, completed=trainer.current_epoch)
        self.bar.start()

    def on_train_batch_end(
        self, trainer: Trainer, stage: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        done = trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches
        self.bar.update(self.task, completed=done)

    def show(self, row: Row) -> None:
        losses = [
            f"{name.removeprefix('train_')} {value:.3f}"
            for name, value in row.items()
            if name.endswith("loss")
        ]
        split = "val" if "val_mAP" in row else "test"
        scores = [f"{split} mAP {100 * row[f'{split}_mAP']:.1f}"] if f"{split}_mAP" in row else []
        text = "  ".join([f"epoch {row['epoch']}/{self.epochs}", *losses, *scores])
        self.bar.update(self.task, description=text)
        if self.bar.disable:
            console.print(f"{self.name:<12} {text}  ({row['seconds']:.1f} s)")

    def on_train_end(self, trainer: Trainer, stage: LightningModule) -> None:
        self.bar.live.stop()

    def on_exception(
        self, trainer: Trainer, stage: LightningModule, exception: BaseException
    ) -> None:
        self.bar.live.stop()
