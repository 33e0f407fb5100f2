"""The optimiser and the schedule of learning rates that a stage's settings ask for."""

import math
from collections.abc import Iterable
from typing import Any

from torch import nn, optim
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from vehreid.errors import InputError
from vehreid.training.stage.settings import StageSettings

Group = tuple[Iterable[nn.Parameter], float]  # weights, and their peak learning rate
_LENGTH_ARGUMENTS = "T_max", "total_steps"  # by which PyTorch's schedulers are told a run's length


def make_optimizer(
    groups: Iterable[Group], settings: StageSettings, stage: str, fused: bool
) -> optim.Optimizer:
    listed: list[dict[str, Any]] = [{"params": list(weights), "lr": lr} for weights, lr in groups]
    listed = [group for group in listed if group["params"]]
    common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    match settings.optimizer:
        case "adam":
            return optim.Adam(listed, betas=(settings.beta1, 0.999), fused=fused, **common)
        case "adamw":
            return optim.AdamW(listed, betas=(settings.beta1, 0.999), fused=fused, **common)
        case "sgd":
            return optim.SGD(listed, momentum=settings.beta1, **common)
        case own:
            setting = f"stages.{stage}.optimizer"
            built = own.build(setting, listed, **common)
            if not isinstance(built, optim.Optimizer):
                raise InputError(f"{setting}: {own.target} is not a torch.optim.Optimizer.")
            return built


def make_scheduler(
    optimizer: optim.Optimizer, settings: StageSettings, stage: str, steps_per_epoch: int
) -> LRScheduler:
    config, setting = settings.scheduler, f"stages.{stage}.scheduler"
    assert config
    length = settings.epochs * (steps_per_epoch if config.interval == "step" else 1)
    built = config.build(setting, optimizer, **dict.fromkeys(_LENGTH_ARGUMENTS, length))
    if not all(hasattr(built, name) for name in ("step", "state_dict", "load_state_dict")):
        raise InputError(f"{setting}: {config.target} is not a PyTorch learning-rate scheduler.")
    if isinstance(built, ReduceLROnPlateau) and "mode" not in config.arguments:
        return config.build(setting, optimizer, mode="max" if "val_" in config.monitor else "min")
    return built


def lr_factor(settings: StageSettings, progress: float) -> float:
    """The share of the peak learning rate when `progress` of the stage is done."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "cosine":
        return (1 + math.cos(math.pi * (progress - settings.warmup) / (1 - settings.warmup))) / 2
    return 0.1 if settings.schedule == "step" and progress >= 2 / 3 else 1.0


def rates_depend_on_length(settings: StageSettings, stage: str) -> bool:
    """Whether a longer run would have other rates in its first epochs."""
    if settings.scheduler:
        return bool(settings.scheduler.takes(f"stages.{stage}.scheduler", _LENGTH_ARGUMENTS))
    return settings.warmup > 0 or settings.schedule != "constant"
