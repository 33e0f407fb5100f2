"""However a job is stopped, repeating its command ends with the bits of an unbroken run."""

import errno
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch

from tests.jobs import RUN, STAGES, VAMI_STAGES, model_bits, run_command, statuses, with_defaults
from vehreid.errors import InputError
from vehreid.methods.vami.stages.fnet import FNetStage
from vehreid.training.chain.store import Entry

KILLS = int(os.environ.get("VEHREID_TEST_KILLS", "2"))


def history(folder):
    """Less its last column, the seconds."""
    lines = [line.split(",") for line in (folder / "history.csv").read_text().splitlines()]
    seconds = lines[0].index("seconds")
    return [line[:seconds] + line[seconds + 1 :] for line in lines]


@pytest.mark.parametrize("name", STAGES)
def test_after_a_full_disk(train, tmp_path, monkeypatch, name):
    job = f"stage={name}", "stage.epochs=4", *["stage.shift=0.1"] * (name in ("fnet", "psa"))
    write_bytes, saves = Path.write_bytes, []

    def fills_up(path, content):
        if "last.ckpt" in path.name and path.parent.name.startswith(name):
            saves.append(path)
            if len(saves) == 3:
                write_bytes(path, content[:100])
                raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(OSError, match="No space"):
        train(*job, f"cache_dir={tmp_path}")
    resumed = train(*job, f"cache_dir={tmp_path}")
    assert len(saves) == 5  # epochs 1, 2 and 3, then 3 and 4
    monkeypatch.undo()

    unbroken = train(*job)
    assert statuses(resumed)[name] == "resumed"
    assert model_bits(resumed) == model_bits(unbroken)
    assert history(resumed) == history(unbroken)


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(train, tmp_path, monkeypatch):
    step = FNetStage.training_step
    monkeypatch.setattr(
        FNetStage,
        "training_step",
        lambda self, batch: step(self, batch) * (torch.nan if self.current_epoch else 1),
    )
    with pytest.raises(InputError, match="diverged in epoch 2"):
        train("stage=fnet", f"cache_dir={tmp_path}")
    (folder,) = (path for path in tmp_path.glob("stages/*") if path.is_dir())
    weights = torch.load(Entry(folder).checkpoint, weights_only=True)["state_dict"]
    assert all(value.isfinite().all() for value in weights.values())


def living_processes(folder):
    """Those whose working directory is `folder`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [link.parent.name] * (link.readlink() == folder)
        except OSError:
            continue
    return found


def stop_during_training(folder, job, number, rng):
    """Send a signal to the command alone, at a random moment of training. Returns the exit code."""
    command = [*RUN, *with_defaults([f"cache_dir={folder / 'cache'}", *job])]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        epochs = (line for line in process.stderr if "  epoch " in line)
        for _ in range(rng.randint(1, 8)):
            next(epochs)
        time.sleep(rng.uniform(0, 0.1))
        process.send_signal(number)
        code = process.wait(60)
        for _ in range(300):
            if not living_processes(folder):
                return code
            time.sleep(0.1)
    pytest.fail(f"Left behind: {living_processes(folder)}")


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="finds processes through /proc")
@pytest.mark.parametrize("devices", [1, 2])
def test_after_signals(tmp_path, monkeypatch, devices):
    # Left by tests that log in this process. That service would hold on to a killed job's run.
    monkeypatch.delenv("WANDB_SERVICE", raising=False)
    epochs = [f"stages.{name}.epochs={8 + KILLS}" for name in VAMI_STAGES]
    job = [*epochs, f"trainer.devices={devices}", "output_dir=job", "logger=wandb"]
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    broken.mkdir(), unbroken.mkdir()

    rng = random.Random(0)
    for number in [signal.SIGINT, signal.SIGTERM, *[signal.SIGKILL] * KILLS]:
        code = stop_during_training(broken, job, number, rng)
        assert code == (-number if number == signal.SIGKILL else 128 + number)

    for folder in (broken, unbroken):
        result = run_command(folder, *job)
        assert result.returncode == 0, result.stderr
    assert model_bits(broken / "job") == model_bits(unbroken / "job")
    assert history(broken / "job") == history(unbroken / "job")
    assert not list(broken.glob("cache/stages/*/.*.partial"))
