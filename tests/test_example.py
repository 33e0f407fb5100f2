"""The guide to extending, followed in an empty folder against an installed wheel."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.jobs import make_runner, metrics, statuses

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "docs/extending.md").read_text()
FILES = dict(re.findall(r"Save (?:this|its settings) as `(.*?)`.*?```\w+\n(.*?)```", GUIDE, re.S))


def test_the_guide_shows_the_example_as_it_is():
    example = ROOT / "experiments/example"
    assert {name: (example / name).read_text() for name in FILES} == FILES
    lines = {name: len(text.splitlines()) for name, text in FILES.items()}
    assert lines.pop("centre_loss.py") < 20
    assert len(lines) == 2
    assert sum(lines.values()) < 100


@pytest.fixture
def installed(tmp_path):
    """The environment of a user who has the wheel and not the checkout."""
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "vehreid", source / "vehreid", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    offline = "--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--quiet"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "-t", site, source], check=True
    )
    shutil.rmtree(source)
    path = os.pathsep.join(
        [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    return os.environ | {"PYTHONPATH": str(site), "PATH": path, "WANDB_MODE": "disabled"}


def test_following_the_guide(installed, tmp_path):
    folder = tmp_path / "mine"
    shutil.copytree(Path(make_runner().table.paths[0]).parents[1], folder / "my_data")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    where = {"cwd": folder, "env": installed, "text": True}

    def run(script):
        result = subprocess.run(["bash", "-euc", script], capture_output=True, **where)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert run("python -c 'import vehreid; print(vehreid.__file__)'").startswith(str(tmp_path))
    small = "size=tiny trainer.accelerator=cpu"
    loss, method = (
        b.replace("size=small", small) for b in re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
    )
    run(loss)
    assert "train_centre" in metrics(folder / "outputs/centres")["stages"]["baseline"]["losses"]

    method = method.replace("trainer.devices=2", "trainer.devices=2 stages.warm.epochs=12")
    store = Path(installed["VEHREID_CACHE"]) / "stages"
    with subprocess.Popen(["bash", "-c", f"exec {method}"], **where) as sweep:
        while sweep.poll() is None and not list(store.glob("warm-*/last.ckpt")):
            time.sleep(0.01)
        sweep.send_signal(signal.SIGTERM)
    assert sweep.returncode != 0

    printed = run(method)
    first, second = sorted(folder.glob("outputs/gate/*"))
    assert statuses(first) == {"warm": "resumed", "gate": "trained"}
    assert statuses(second) == {"warm": "reused", "gate": "trained"}
    assert metrics(first)["stages"]["gate"]["losses"] == ["train_loss", "train_triplet"]
    query = min(path for path in folder.glob("my_data/images/**/*") if path.is_file())
    assert printed.count(query.name) >= 2  # it finds itself
