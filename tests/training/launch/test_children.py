"""Real ranks, with a few lines in place of a job."""

import json
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.jobs import make_job
from vehreid.errors import InputError
from vehreid.training.launch import children
from vehreid.training.launch.processes import launch

WORKER = """
import runpy, sys
import work
from vehreid.training.launch import signals
signals.UNWIND_SECONDS = 0.2
sys.modules["vehreid.training.running.pipeline"] = work
runpy.run_module("vehreid.training.launch.worker", run_name="__main__")
"""
WORK = """
import json, os, signal, time, torch
from pathlib import Path
from vehreid.distributed import from_all, rank
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.signals import on_abrupt_exit
from vehreid.training.loading.gathering import RowResults

def block_first_rank():
    "As in a collective of NCCL's, where no signal handler runs."
    if rank() != 0:
        return from_all("blocked")
    with on_abrupt_exit(Path("told.txt").write_text):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        from_all("blocked")
        time.sleep(600)

def run_job(job, hardware, own_process):
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The worker is found through the caller's sys.path, and its work in the working folder."""
    (tmp_path / "library").mkdir()
    (tmp_path / "library/stand_in.py").write_text(WORKER)
    monkeypatch.syspath_prepend(tmp_path / "library")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(children, "WORKER", (sys.executable, "-P", "-m", "stand_in"))

    def run(work):
        (tmp_path / "work.py").write_text(WORK + textwrap.indent(textwrap.dedent(work), "    "))
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(launch, make_job("stage=psa", "trainer.devices=2")).result()

    return run


def test_only_the_first_rank_receives_the_rows_to_score(run, tmp_path):
    outcome = run("""
        results = RowResults()
        for rows in torch.tensor([[[3, 9], [7, 3]], [[5, 4], [4, 9]]][rank()]):
            results.update(rows, {"twice": torch.stack([rows, rows], 1).bfloat16()})
        both = results.on_first_rank(), results.on_all_ranks()
        found = [{name: values.tolist() for name, values in one.items()} for one in both]
        Path(f"{rank()}.json").write_text(json.dumps(found))
        return Outcome(Path.cwd(), 0.5)
    """)
    assert outcome == (tmp_path, 0.5)
    whole = {"twice": [[row, row] for row in (3, 4, 5, 7, 9)]}
    assert json.loads((tmp_path / "0.json").read_text()) == [whole, whole]
    assert json.loads((tmp_path / "1.json").read_text()) == [{}, whole]


def test_a_blocked_first_rank_logs_anothers_full_gpu(run, tmp_path):
    cause = r"(?s)Rank 1 failed: The GPU ran out of memory.*checkpointing=true"
    with pytest.raises(InputError, match=cause) as raised:
        run("block_first_rank(); raise torch.OutOfMemoryError('CUDA out of memory.')")
    assert (tmp_path / "told.txt").read_text() == str(raised.value)


def test_a_killed_rank_is_named_and_a_blocked_one_still_closes_its_log(run, tmp_path):
    with pytest.raises(ChildProcessError, match="Rank 1 was ended by signal 9"):
        run("block_first_rank(); signal.raise_signal(signal.SIGKILL)")
    told = (tmp_path / "told.txt").read_text()
    assert told in ("Rank 1 ended before the job did.", "Stopped by SIGTERM")  # whichever is first
