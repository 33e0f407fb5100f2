"""Training: `python -m vehreid.run [-m] OVERRIDES`."""

import os
import sys

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from vehreid.console import show_error
from vehreid.errors import describe
from vehreid.memory import skip_collection_at_exit
from vehreid.platforms import check_platform
from vehreid.training.from_hydra import current_sweep, explain, typed_job
from vehreid.training.launch.processes import launch
from vehreid.training.launch.signals import Stopped, exit_on_signals


class JobFailedError(Exception):
    """The cause has been shown already."""


@hydra.main(config_path="pkg://vehreid.conf", config_name="config", version_base="1.3")
def train(config: DictConfig) -> float | None:
    """Returns the validation mAP, for Hydra's sweepers to maximise."""
    sweep = current_sweep()
    try:
        return launch(typed_job(config, sweep), own_process=True).val_mAP
    except Exception as error:
        # Shown now: in a sweep, Hydra would keep it until the last job has ended.
        show_error(describe(error))
        if sweep is None:
            sys.exit(1)
        raise JobFailedError from None


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves its errors to us
    exit_on_signals()
    skip_collection_at_exit()
    try:
        check_platform()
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
