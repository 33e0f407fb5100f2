from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate

from vehreid.training.entry.sweeps import current_sweep


def test_a_sweeper_that_saves_nothing_still_gives_names_and_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)

    def composed(*overrides):
        settings = ["hydra.mode=MULTIRUN", f"hydra.sweep.dir={tmp_path / 'sweep'}", *overrides]
        with initialize_config_module("vehreid.conf", version_base="1.3"):
            return compose("config", settings, return_hydra_config=True)

    def job_of(search_space):
        command = composed()
        command.hydra.sweeper.params = {"stage.lr": search_space}
        for callback in instantiate(command.hydra.callbacks).values():
            callback.on_multirun_start(config=command, config_name="config")
        HydraConfig.instance().set_config(composed("stage.lr=0.25", "seed=1"))
        return current_sweep()

    narrow, wide = job_of("interval(0.2, 0.3)"), job_of("tag(log, interval(0.01, 1))")
    assert narrow.swept == wide.swept == {"lr": "0.25"}
    assert narrow.group != wide.group
