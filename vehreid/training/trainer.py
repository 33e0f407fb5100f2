"""Lightning's Trainer for one stage, on ranks that exist already."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from vehreid.components import built, check_arguments
from vehreid.distributed import rank, world_size
from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.training.chain.checkpoints import AtomicCheckpoints
from vehreid.training.stage.base import Stage

# Under manual optimisation a Trainer refuses these, so the stage and `Clipping` see to them.
_ONLY_IF_AUTOMATIC = "accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"
_CHATTY = (
    "pytorch_lightning.utilities.rank_zero",
    "pytorch_lightning.accelerators.cuda",
    "lightning_fabric.utilities.rank_zero",
    "lightning_fabric.utilities.distributed",
)


@incidental
class StartedElsewhere(LightningEnvironment):
    """The ranks exist already. Lightning sees each as a machine with one device."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return rank()

    def teardown(self) -> None:
        """The process group lives on, for the next stage."""


def synchronise_batch_norms(stage: Stage) -> None:
    # PyTorch's converter, which Lightning uses, drops the activations that timm fuses into norms.
    from timm.layers import convert_sync_batchnorm

    convert_sync_batchnorm(stage)
    stage.train()


def make_trainer(
    stage: Stage, device: torch.device, precision: Any, callbacks: list[Callback], **arguments: Any
) -> Trainer:
    """`arguments` are further ones of the Trainer."""
    on_gpu, several = device.type == "cuda", world_size() > 1
    if on_gpu and several:
        synchronise_batch_norms(stage)
    # A static graph allows for a backbone's idle weights, but not for steps that skip a reduction.
    static = stage.automatic_optimization and arguments.get("accumulate_grad_batches", 1) == 1
    if not stage.automatic_optimization:
        stage.batches_per_step = arguments.get("accumulate_grad_batches", 1)
        arguments = {k: v for k, v in arguments.items() if k not in _ONLY_IF_AUTOMATIC}
    ddp = partial(
        DDPStrategy,
        find_unused_parameters=not static,  # each backward pass may reach only some networks
        static_graph=static,
        gradient_as_bucket_view=static,
        broadcast_buffers=False,
    )
    defaults: dict[str, Any] = {
        "benchmark": on_gpu and not arguments.get("deterministic"),
        "num_sanity_val_steps": 0,
        "logger": False,
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
        "enable_model_summary": False,
    }
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index] if on_gpu else 1,
        num_nodes=world_size(),
        strategy=ddp() if several else "auto",
        precision=precision,
        plugins=[StartedElsewhere(), AtomicCheckpoints()],
        callbacks=callbacks,
        max_epochs=stage.settings.epochs,
        check_val_every_n_epoch=stage.settings.score_every,
        use_distributed_sampler=False,
        enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
        **defaults | arguments,
    )
    # Before each step, Lightning would wait for the GPU to pass on a signal that we handle. The
    # method is private: if it is renamed, this line only stops saving that time.
    vars(trainer.fit_loop.epoch_loop)["_broadcast_sigterm_tensor"] = lambda: None
    return trainer


@incidental
def require_sound_arguments(arguments: dict[str, Any]) -> None:
    """Let Lightning refuse the user's arguments now, and not after the images are cached."""
    if not arguments:
        return
    check_arguments(Trainer, "Lightning's Trainer", "trainer", arguments)
    try:
        with quiet_lightning():
            environment = StartedElsewhere()
            Trainer(
                accelerator="cpu", logger=False, plugins=environment, **built(arguments, "trainer")
            )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error


@incidental
@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's banners, and those of its warnings that do not apply."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _CHATTY)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)  # such as frozen networks in eval mode
        warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of PyTorch
        warnings.filterwarnings("ignore", "`broadcast_buffers`")  # older PyTorch has no other name
        warnings.filterwarnings("ignore", "Trying to infer the `batch_size`")  # it infers rightly
        for logger in levels:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
