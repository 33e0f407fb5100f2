"""Training one stage with Lightning."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from vehreid.distributed import rank, world_size
from vehreid.training.callbacks.divergence import StopOnDivergence
from vehreid.training.callbacks.history import History
from vehreid.training.callbacks.resuming import Resumable
from vehreid.training.callbacks.retrieval import RetrievalScores, Row
from vehreid.training.chain.checkpoints import AtomicCheckpoints
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.stage import Stage


@dataclass(frozen=True)
class Fitted:
    epochs: list[Row]
    kept: Row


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


def fit(
    stage: Stage[Any],
    data: StageBatches,
    precision: Any,
    checkpoint: Path,
    report: Callable[[list[Row]], None],
    progress: Callback,
) -> Fitted:
    """Train, from `checkpoint` if it exists, and leave `stage` with the weights to keep."""
    retrieval = RetrievalScores(data.table)
    history = History(retrieval, report)
    # In this order, the checkpoint holds the history of its own epoch.
    callbacks = [StopOnDivergence(), retrieval, history, Resumable(checkpoint, data.seed), progress]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)  # such as frozen networks in eval mode
        warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of PyTorch
        warnings.filterwarnings("ignore", "`broadcast_buffers`")  # older PyTorch has no other name
        trainer = make_trainer(stage, data.device, precision, callbacks)
        trainer.fit(stage, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None)

    if history.best:
        torch.nn.ModuleDict(stage.trained_networks()).load_state_dict(history.best_weights)
    stage.to(data.device).eval()
    stage.conclude(partial(data.collect, data.table.train, description="Finishing"))
    return Fitted(history.rows, history.best or history.rows[-1])


def synchronise_batch_norms(stage: Stage[Any]) -> None:
    # PyTorch's converter, which Lightning uses, drops the activations that timm fuses into norms.
    from timm.layers import convert_sync_batchnorm

    convert_sync_batchnorm(stage)
    stage.train()


def make_trainer(
    stage: Stage[Any], device: torch.device, precision: Any, callbacks: list[Callback]
) -> Trainer:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    on_gpu, several = device.type == "cuda", world_size() > 1
    if on_gpu and several:
        synchronise_batch_norms(stage)
    ddp = partial(
        DDPStrategy,
        # With two optimisers, each backward pass reaches only one side.
        find_unused_parameters=not stage.automatic_optimization,
        static_graph=stage.automatic_optimization,  # which allows for a backbone's idle weights
        gradient_as_bucket_view=stage.automatic_optimization,
        broadcast_buffers=False,
    )
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index] if on_gpu else 1,
        num_nodes=world_size(),
        strategy=ddp() if several else "auto",
        precision=precision,
        benchmark=on_gpu,
        plugins=[StartedElsewhere(), AtomicCheckpoints()],
        callbacks=callbacks,
        max_epochs=stage.settings.epochs,
        check_val_every_n_epoch=stage.settings.score_every,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    # Before each step, Lightning would wait for the GPU to pass on a signal that we handle.
    vars(trainer.fit_loop.epoch_loop)["_broadcast_sigterm_tensor"] = lambda: None
    return trainer
