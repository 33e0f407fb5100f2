"""vehreid's jobs, as the benchmarks set them up."""

from collections.abc import Mapping
from pathlib import Path

from vehreid.inference.model_file import write_model
from vehreid.memory import keep_freed_memory
from vehreid.training.chain.plan import stage_class
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.entry.python import compose_job
from vehreid.training.job import Job
from vehreid.training.launch.hardware import choose_hardware
from vehreid.training.running.preparation import prepare
from vehreid.training.stage.base import Stage


def within(folder: Path, labels: Path | None = None) -> list[str]:
    """Overrides for a job on one device that writes only into `folder`."""
    places = [f"cache_dir='{folder}/cache'", f"output_dir='{folder}/output'"]
    dataset = ["dataset=custom", f"dataset.root='{labels}'"] if labels else []
    return ["logger=csv", "trainer.devices=1", *places, *dataset]


def make_runner(overrides: list[str]) -> ChainRunner:
    job = compose_job(*overrides)
    hardware = choose_hardware(job.trainer, local_rank=0)
    if hardware.device.type == "cpu":
        keep_freed_memory()  # as `python -m vehreid.run` does
    return prepare(job, hardware)[0]


def untrained_stage(job: Job, name: str, classes: Mapping[str, int]) -> Stage:
    return stage_class(job, name)(name, job.model, job.stages[name], classes)


def write_untrained_model(folder: Path, overrides: list[str]) -> Path:
    job, path = compose_job(*overrides), folder / "model.safetensors"
    write_model(path, untrained_stage(job, job.stage, {"vehicle": 2}).model, job.model)
    return path
