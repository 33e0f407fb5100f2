"""The store's decisions, on stages whose training is a few lines."""

import json
import random
import zipfile

import pytest
import torch

from tests.cli.calling import call
from vehreid.errors import InputError
from vehreid.leases import leasing
from vehreid.training.chain.checkpoints import AtomicCheckpoints
from vehreid.training.chain.link import Link, Trained
from vehreid.training.chain.reuse import StoredChain
from vehreid.training.chain.store import Store


class Interrupted(Exception):
    pass


class Job:
    """Two stages, a and b. Each epoch adds 1 to a weight that starts at `noise`."""

    def __init__(self, cache, code=("1", "1"), epochs=3, lr=0.1, extendable=False, **options):
        recipe = {"stages.a.epochs": epochs, "stages.a.lr": lr, "code.loss": code[0]}
        a = Link("a", (), recipe, extendable)
        b = Link("b", ("a",), {"stages.b.epochs": 2, "stage.a": a.key, "code.head": code[1]}, False)
        options = {"retrain": (), "keep": (), "sweep": None} | options
        self.chain, self.epochs_run = StoredChain([a, b], Store(cache), **options), 0

    @leasing()
    def run(self, noise=0.0, stop_after=None):
        def train(link, checkpoint):
            state = torch.load(checkpoint) if checkpoint.exists() else {"w": noise, "done": 0}
            while state["done"] < link.recipe[link.epochs_setting]:
                if self.epochs_run == stop_after:
                    raise Interrupted
                state = {"w": state["w"] + 1, "done": state["done"] + 1}
                AtomicCheckpoints().save_checkpoint(state, checkpoint)
                self.epochs_run += 1
            row = {"epoch": state["done"], "val_mAP": 0.25, "norm": float("inf")}
            return Trained({"w": torch.tensor([state["w"]])}, [row], row, {"noise": noise})

        forecast, found = self.chain.statuses(), {}
        self.chain.announce()
        for name, link in self.chain.steps.items():
            status, _, weights = self.chain.obtain(link, lambda file, link=link: train(link, file))
            assert forecast[name] in (status, "trained")
            found[name] = status, weights["w"].item()
        return found


REUSED = {"a": ("reused", 3), "b": ("reused", 2)}
AGAIN = {"a": ("trained", 13), "b": ("trained", 12)}  # with a noise of 10


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip(file, rng):
    content = bytearray(file.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    file.write_bytes(content)


def stored(cache, name):
    (file,) = cache.glob(f"stages/a-*/{name}")
    return file


def test_a_forecast_touches_nothing_and_a_debug_run_stores_nothing(tmp_path):
    assert Job(tmp_path).chain.statuses() == {"a": "trained", "b": "trained"}
    Job(tmp_path, storing=False).run()
    assert not list(tmp_path.iterdir())

    with pytest.raises(Interrupted):
        Job(tmp_path).run(stop_after=4)
    before = snapshot(tmp_path)
    assert Job(tmp_path).chain.statuses() == {"a": "reused", "b": "resumed"}
    assert Job(tmp_path, storing=False).run(10) == {"a": ("reused", 3), "b": ("trained", 12)}
    assert snapshot(tmp_path) == before

    Job(tmp_path).run()
    debugged = Job(tmp_path, storing=False, retrain=["a"]).run()
    assert debugged == {"a": ("trained", 3), "b": ("trained", 2)}


def test_no_flipped_bit_changes_a_stored_stage(tmp_path):
    (first := Job(tmp_path)).run()
    rng = random.Random(0)
    for _ in range(60):
        flip(stored(tmp_path, "result.safetensors"), rng)
        assert (job := Job(tmp_path)).run()["a"][1] == 3
        assert job.chain.results == first.chain.results


@pytest.mark.parametrize("retrain", [(), ["a"]])
def test_a_damaged_checkpoint_is_not_resumed(tmp_path, retrain):
    rng = random.Random(0)
    for number in range(12):
        with pytest.raises(Interrupted):
            Job(cache := tmp_path / str(number)).run(stop_after=2)
        file = stored(cache, "last.ckpt")
        flip(file, rng) if number % 2 else file.write_bytes(file.read_bytes()[: 100 * number])
        assert Job(cache, retrain=retrain).run(10) == AGAIN


@pytest.mark.parametrize("content", ["", '{"stages.a.ep', "[]", '{"stages.a.epochs": "x"}'])
def test_a_damaged_recipe_is_written_again(tmp_path, content):
    Job(tmp_path).run()
    whole = (file := stored(tmp_path, "recipe.json")).read_text()
    file.write_text(content)
    assert Job(tmp_path, lr=0.2, extendable=True).run(10) == AGAIN
    assert Job(tmp_path).run(10) == REUSED
    assert file.read_text() == whole


def test_keep_reuses_a_stage_across_code_only_and_only_when_asked(tmp_path):
    (old := Job(tmp_path)).run()
    kept = Job(tmp_path, code="21", keep=["a"])
    assert kept.run(10) == REUSED  # b's own code is as it was
    assert kept.chain.results["a"].code == old.chain.steps["a"].code != kept.chain.steps["a"].code
    assert Job(tmp_path, code="22", keep=["b"]).run(10) == REUSED
    assert Job(tmp_path, code="22", keep=["a"]).run(10) == {"a": REUSED["a"], "b": AGAIN["b"]}
    assert Job(tmp_path, code="21", lr=0.2, keep=["a"]).run(10) == AGAIN

    new = Job(tmp_path, code="21")
    assert new.run(10) == AGAIN
    assert new.chain.key != kept.chain.key
    assert Job(tmp_path, code="21", keep=["a"]).run()["a"] == ("reused", 13)


def test_keep_wins_over_a_training_that_was_begun_by_mistake(tmp_path):
    Job(tmp_path).run()
    with pytest.raises(Interrupted):
        Job(tmp_path, code="22").run(10, stop_after=1)
    assert Job(tmp_path, code="22", keep=["b"]).run(10) == REUSED
    with pytest.raises(Interrupted):  # by now, a is finished
        Job(tmp_path, code="22").run(10, stop_after=2)
    assert Job(tmp_path, code="22", keep=["b"]).run(10) == REUSED


def test_a_damaged_stage_is_not_kept(tmp_path):
    Job(tmp_path).run()
    file = stored(tmp_path, "result.safetensors")
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    assert Job(tmp_path, code="22", keep=["b"]).run(10) == AGAIN


def test_keep_must_fit_the_job(tmp_path):
    with pytest.raises(InputError, match="keep names c"):
        Job(tmp_path, keep=["c"])
    with pytest.raises(InputError, match="retrain names a"):
        Job(tmp_path, keep=["b"], retrain=["a"])


def test_an_extendable_stage_goes_on_from_its_longest_shorter_run(tmp_path):
    def run(epochs, **options):
        job = Job(tmp_path, epochs=epochs, extendable=True, **options)
        return job.run(10 * epochs)["a"], job.epochs_run - 2

    assert run(3) == (("trained", 33), 3)
    assert run(8) == (("resumed", 38), 5)
    assert run(9) == (("resumed", 39), 1)
    assert run(5) == (("resumed", 35), 2)
    assert run(2) == (("trained", 22), 2)
    assert run(10, lr=0.2) == (("trained", 110), 10)
    assert run(10, retrain=["a"]) == (("trained", 110), 10)
    for file in tmp_path.glob("stages/*/final.ckpt"):
        flip(file, random.Random(0))
    assert run(11) == (("trained", 121), 11)


@pytest.fixture
def exported(tmp_path):
    Job(tmp_path / "mine", extendable=True).run()
    file = tmp_path / "stages.zip"
    assert not call(
        "store", "export", "b-*", "--output", file, "--cache-dir", tmp_path / "mine"
    ).code
    return file


def test_a_colleague_reuses_exported_stages_and_keeps_their_own(tmp_path, exported):
    def outcomes(cache):
        printed = call("store", "import", exported, "--cache-dir", cache, "--json").out
        return [row["outcome"].partition(":")[0] for row in json.loads(printed)]

    assert outcomes(tmp_path / "new") == ["imported"] * 2
    assert outcomes(tmp_path / "new") == ["already stored"] * 2
    assert Job(tmp_path / "new").run(10) == REUSED
    assert not list(tmp_path.glob("new/**/*.ckpt"))

    Job(tmp_path / "used").run(10)
    assert outcomes(tmp_path / "used") == ["skipped", "imported"]
    assert Job(tmp_path / "used").run() == {"a": ("reused", 13), "b": ("reused", 12)}


def test_a_damaged_export_is_refused_or_imported_whole(tmp_path, exported):
    whole, rng = exported.read_bytes(), random.Random(0)
    for number in range(80):
        exported.write_bytes(whole)
        flip(exported, rng)
        outcome = call("store", "import", exported, "--cache-dir", cache := tmp_path / str(number))
        if outcome.code:
            assert "Nothing was imported" in outcome.err
            assert not snapshot(cache)
        else:
            assert Job(cache).run(10) == REUSED


@pytest.mark.parametrize("fault", ["outside", "checkpoint", "recipe", "weights", "compressed"])
def test_an_altered_export_is_refused(tmp_path, exported, fault):
    with zipfile.ZipFile(exported) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    recipe, result, *_ = members
    members |= {
        "outside": {"../outside.json": b"{}"},
        "checkpoint": {recipe.replace("recipe.json", "last.ckpt"): b""},
        "recipe": {recipe: members[recipe].replace(b"0.1", b"0.2")},
        "weights": {result: members[result][:-4] + bytes(4)},
        "compressed": {recipe: members[recipe] + b" " * 10**6},
    }[fault]
    with zipfile.ZipFile(exported, "w", zipfile.ZIP_DEFLATED * (fault == "compressed")) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    before = snapshot(tmp_path)
    outcome = call("store", "import", exported, "--cache-dir", tmp_path / "new")
    assert outcome.code and "Nothing was imported" in outcome.err
    assert snapshot(tmp_path) == before
