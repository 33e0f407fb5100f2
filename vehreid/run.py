"""Training: `python -m vehreid.run [-m] OVERRIDES`."""

import gc
import os
import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig

from vehreid.console import show_error
from vehreid.errors import describe
from vehreid.memory import skip_collection_at_exit
from vehreid.platforms import check_platform
from vehreid.training.entry.arguments import completed
from vehreid.training.entry.from_hydra import explain, typed_job
from vehreid.training.entry.saved_jobs import with_config_path_resolved
from vehreid.training.entry.sweeps import current_sweep
from vehreid.training.launch.processes import launch
from vehreid.training.launch.signals import Stopped, exit_on_signals


class JobFailedError(Exception):
    """The cause has been shown already."""


@hydra.main(config_path="pkg://vehreid.conf", config_name="config", version_base="1.3")
def train(config: DictConfig) -> float | None:
    """Returns the validation mAP, for Hydra's sweepers to maximise."""
    sweep = current_sweep()
    try:
        job = typed_job(config, HydraConfig.get().overrides.task, sweep)
        return launch(job, own_process=True).val_mAP
    except Exception as error:
        # Shown now: in a sweep, Hydra would keep it until the last job has ended.
        show_error(describe(error))
    finally:
        if sweep:
            gc.collect()  # the job's networks and maps hold each other, and the next needs the room
    # Raised out here, since Hydra keeps the exception, and through its context all of the job.
    raise JobFailedError if sweep else SystemExit(1)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves its errors to us
    exit_on_signals()
    skip_collection_at_exit()
    try:
        check_platform()
        sys.argv[1:] = with_config_path_resolved(completed(sys.argv[1:]))
        train()
    except (HydraException, ValueError) as error:
        show_error(explain(error))
        sys.exit(1)
    except JobFailedError:
        show_error("At least one job of the sweep failed, as shown above. The others have run.")
        sys.exit(1)
    except Stopped:
        show_error("Stopped. To go on, repeat the command, less any retrain=.")
        raise


if __name__ == "__main__":
    main()
