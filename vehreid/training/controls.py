"""The settings under `trainer` and `callbacks`, which reach Lightning."""

from typing import Any, Self

from pydantic import ConfigDict, model_validator

from vehreid.components import Component
from vehreid.trainer_arguments import WITHOUT_EFFECT
from vehreid.training.launch.settings import HardwareConfig
from vehreid.training.stage.settings import Names

# The Trainer's arguments that vehreid sets itself, each with what to do instead.
_OWNED = {
    "max_epochs": "give stage.epochs",
    "check_val_every_n_epoch": "give stage.score_every",
    "val_check_interval": "give stage.score_every, in epochs",
    "strategy": "give trainer.devices, and several devices use DDP",
    "num_nodes": "start the job under torchrun or srun, with trainer.devices for each machine",
    "sync_batchnorm": "give trainer.devices, and several GPUs always synchronise BatchNorm",
    "use_distributed_sampler": "give stage.batch_size, which is shared out among the devices",
    "reload_dataloaders_every_n_epochs": "give seed, from which each epoch's batches are drawn",
    "plugins": "give trainer.precision",
    "logger": "give logger=wandb, tensorboard or csv",
    "barebones": "give logger=csv",
    "callbacks": "give +callbacks.NAME._target_",
    "enable_checkpointing": "resuming needs checkpoints, and +callbacks.NAME._target_ adds more",
    "model_registry": "give logger.log_model=true",
}
# With any of these, a stage does not go through all of its training or scoring.
_CUTTING_SHORT = {
    "fast_dev_run": (False, 0),
    "limit_train_batches": (None,),
    "limit_val_batches": (None,),
    "overfit_batches": (0,),
    "max_steps": (-1,),
    "max_time": (None,),
}


class TrainerConfig(HardwareConfig):
    """Any further key is an argument of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def debugging(self) -> list[str]:
        """The arguments that make this a debug run, whose stages are not stored."""
        return [
            name
            for name, value in self.arguments.items()
            if value not in _CUTTING_SHORT.get(name, [value])
            and not (name.startswith("limit_") and repr(value) == "1.0")  # all of the batches
        ]

    @property
    def changing_results(self) -> dict[str, Any]:
        return {k: v for k, v in self.arguments.items() if k not in WITHOUT_EFFECT}

    @model_validator(mode="after")
    def _nothing_that_is_ours(self) -> Self:
        for name in self.arguments.keys() & _OWNED:
            raise ValueError(f"vehreid sets {name} itself: {_OWNED[name]}")
        return self


class CallbackConfig(Component):
    stages: Names | None = None  # those that it is for; None is all
