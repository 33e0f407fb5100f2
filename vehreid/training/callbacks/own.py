"""The user's callbacks: `+callbacks.NAME._target_=...`."""

from collections.abc import Mapping
from pathlib import Path

from pytorch_lightning import Callback, callbacks

from vehreid.components import locate
from vehreid.errors import InputError
from vehreid.fingerprint import incidental, is_incidental
from vehreid.training.controls import CallbackConfig

# These only look on. Any other may change the weights, so it is part of a stage's key.
_ONLOOKERS = (
    callbacks.DeviceStatsMonitor,
    callbacks.LearningRateMonitor,
    callbacks.ModelCheckpoint,
    callbacks.ModelSummary,
    callbacks.RichModelSummary,
    callbacks.RichProgressBar,
    callbacks.ThroughputMonitor,
    callbacks.TQDMProgressBar,
)
_SCORES = (
    "val_mAP",
    "val_cross_view_mAP",
    "val_mINP",
    "val_rank1",
    "val_rank5",
    "val_rank10",
    "val_rank20",
)


def for_stage(configs: Mapping[str, CallbackConfig], stage: str) -> dict[str, CallbackConfig]:
    return {name: c for name, c in configs.items() if c.stages is None or stage in c.stages}


def can_change_results(name: str, config: CallbackConfig) -> bool:
    target = locate(config.target, f"callbacks.{name}")
    return target not in _ONLOOKERS and not is_incidental(target)


@incidental
def build_callback(name: str, config: CallbackConfig, folder: Path, validates: bool) -> Callback:
    """`folder` is for its checkpoints. The job `validates` if it has validation vehicles."""
    setting, monitor = f"callbacks.{name}", str(config.arguments.get("monitor"))
    # Lightning's default would keep the epoch with the lowest mAP.
    offered = {"mode": "max"} if monitor in _SCORES else {}
    callback = config.build(setting, dirpath=folder, **offered)
    if not isinstance(callback, Callback):
        raise InputError(
            f"{setting}: {config.target} is not a subclass of pytorch_lightning.Callback. "
            "The classes of lightning.pytorch do not mix with those of pytorch_lightning."
        )
    require_fair_monitor(setting, str(getattr(callback, "monitor", None)), validates)
    return callback


def require_fair_monitor(setting: str, monitor: str, validates: bool) -> None:
    if monitor.startswith("test_"):
        raise InputError(f"{setting} monitors {monitor}, but only val_mAP may pick an epoch.")
    if monitor.startswith("val_") and not validates:
        raise InputError(
            f"{setting} monitors {monitor}, but there are no validation vehicles. "
            "Hold some out with dataset.val_fraction=0.1."
        )
