"""Code digests change with every edit that can change a result, and with no other."""

import importlib
import json
import os
import subprocess
import sys
from itertools import count

import pytest

from vehreid.fingerprint import code_digests

FILES = {
    "__init__.py": "",
    "main.py": '''
"""A user's loss."""
import logging
import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.linalg import norm
from pydantic import BaseModel, Field
from vehreid.fingerprint import incidental

from . import helpers
from .helpers import MARGIN, NOISE, Base

log = logging.getLogger(__name__)
HERE = str(Path(__file__).parent)
WEIGHTS = {"near": 1.5, "far": 2.5}
KINDS = {"alpha", "beta", "gamma", "delta"}
TABLE = np.arange(4)
COMPLAINT = "That cannot be"
REGISTRY = {}
_seen = {}
_calls = 0


def register(function):
    REGISTRY[function.__name__] = function
    return function


@register
def registered(x):
    return x + 11


def scaled(by):
    return lambda x: x * by


class Counting:
    def __init__(self, step):
        self.step, self.calls = step, 0

    def __call__(self):
        self.calls += 1
        return self.step


double = scaled(2)
stepper = Counting(13)
rounded = functools.partial(round, ndigits=3)
first, second = (lambda: 21), (lambda: 22)


@dataclass
class Shape:
    sides: int = 4


class Inner(BaseModel):
    depth: int = Field(default=5, le=64)

    @property
    def stride(self):
        return 8 * self.depth


class Settings(BaseModel):
    inner: Inner | None = None


@functools.cache
def cached(n):
    return n + 17


@incidental
def progress(items, text):
    return list(items)


def unused():
    return 19


class Loss(Base):
    """What it does."""

    power = 6
    memo = {}

    def __call__(self, x: float, eps=0.25, *, known={}) -> float:
        global _calls
        from .lazy import late

        # A comment
        _calls += 1
        _seen[x] = known[x] = self.memo[x] = HERE
        assert x > 0, "Must be positive"
        log.info("Starting with %s", x)
        print("Going on")
        if x > 99:
            message = f"{x} is too large"
            raise ValueError(message, COMPLAINT)
        total: float = sum(progress([x], "Adding up")) + helpers.distance(x) + MARGIN + late(x)
        total += double(x) + stepper() + rounded(x) + first() + Shape().sides + cached(1)
        total += WEIGHTS["near"] + len(KINDS) + TABLE.sum() + REGISTRY["registered"](x)
        return np.tanh(total) + norm([x]) + NOISE.random() + bool(Settings())
''',
    "helpers.py": """
import numpy as np

MARGIN = 0.3
NOISE = np.random.default_rng(7)


class Base:
    @property
    def scale(self):
        return 23


def distance(x):
    return abs(x)


def of_another_method():
    return 29
""",
    "lazy.py": "def late(x):\n    return x - 31\n",
}
_numbers = count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import the files, with one edit, as a package with a new name in a new folder."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(old="", new=""):
        assert not old or sum(text.count(old) for text in FILES.values()) == 1
        package = tmp_path / f"idea{next(_numbers)}"
        package.mkdir()
        for name, text in FILES.items():
            (package / name).write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module(f"{package.name}.main")

    return load


def differing(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("np.tanh", "np.sinh", "Loss.__call__"),
        ("import norm", "import det as norm", "Loss.__call__"),
        ("eps=0.25", "eps=0.5", "Loss.__call__"),
        ("x > 0", "x > 1", "Loss.__call__"),
        ("power = 6", "power = 7", "Loss.power"),
        ("abs(x)", "x * x", "distance"),
        ("MARGIN = 0.3", "MARGIN = 0.4", "MARGIN"),
        ("default_rng(7)", "default_rng(8)", "NOISE"),
        ("return 23", "return 24", "Base.scale"),
        ("x - 31", "x - 32", "late"),
        ("scaled(2)", "scaled(3)", "scaled.<lambda>"),
        ("Counting(13)", "Counting(14)", "stepper"),
        ("ndigits=3", "ndigits=2", "rounded"),
        ("first, second =", "second, first =", "<lambda>"),
        ('"near": 1.5', '"near": 1.6', "WEIGHTS"),
        ('"delta"', '"omega"', "KINDS"),
        ("arange(4)", "arange(5)", "TABLE"),
        ("x + 11", "x + 12", "registered"),
        ("sides: int = 4", "sides: int = 3", "Shape.sides"),
        ("8 * self.depth", "4 * self.depth", "Inner.stride"),
        ("default=5", "default=6", "Inner.depth"),
        ("n + 17", "n + 18", "cached"),
        ("_calls = 0", "_calls = 1", "_calls"),
    ],
)
def test_an_edit_changes_the_entry_that_it_is_in(load, old, new, name):
    assert differing(code_digests(load().Loss), code_digests(load(old, new).Loss)) == {name}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A user's loss", "Mine\n\n\n"),
        ("What it does.", "Other words."),
        ("# A comment", '"""A docstring"""'),
        ("np.tanh(total)", "np.tanh(\n total,\n)"),
        ("x: float", "x: int"),
        ("total: float =", "total ="),
        ("Must be positive", "Give more than 0"),
        ("Starting with", "Beginning with"),
        ('print("Going on")', "if x > 1: print(x)"),
        ("is too large", "is past 99"),
        ("That cannot be", "No"),
        ("Adding up", "Summing"),
        ("list(items)", "tuple(items)"),
        ("le=64", "le=32"),
        ("return 19", "return 20"),
        ("return 29", "return 30"),
    ],
)
def test_an_edit_that_cannot_change_a_result_changes_nothing(load, old, new):
    assert code_digests(load().Loss) == code_digests(load(old, new).Loss)


def test_running_the_code_changes_nothing(load):
    main = load()
    before = code_digests(main.Loss)
    main.Loss()(1.0)
    assert main._seen and main._calls and main.stepper.calls and main.Loss.memo
    assert code_digests(main.Loss) == before


def test_patches_from_outside_count(load, monkeypatch):
    main = load()
    patches = [
        lambda: monkeypatch.setattr(main.helpers, "distance", lambda x: 0),
        lambda: monkeypatch.setattr(main.Base, "scale", 1),
        lambda: monkeypatch.setattr(main, "MARGIN", 0.5),
        lambda: monkeypatch.setitem(main.WEIGHTS, "near", 0),
        lambda: monkeypatch.setattr(main.np, "tanh", lambda x: x),
    ]
    for patch in patches:
        before = code_digests(main.Loss)
        patch()
        assert code_digests(main.Loss) != before


def test_a_file_edited_after_its_import_does_not_lend_its_key_to_the_old_code(load):
    loaded, edited = load(), load("abs(x)", "x * x")
    with open(loaded.helpers.__file__, "w") as file:  # noqa: PTH123
        file.write(FILES["helpers.py"].replace("abs(x)", "x * x"))
    assert code_digests(loaded.Loss) != code_digests(edited.Loss)


def test_code_without_a_source_file_counts():
    def typed(text):
        namespace = {"__name__": "__main__"}
        exec(f"{text}\ndef loss(x): return inner(x)", namespace)
        return code_digests(namespace["loss"])

    assert typed("inner = lambda x: x + 1") == typed("\n\ninner = lambda x: x + 1")
    assert typed("inner = lambda x: x + 1") != typed("inner = lambda x: x + 2")


def test_an_instance_counts_by_the_code_that_it_holds(load):
    main = load()
    assert code_digests(main.Counting(1)) == code_digests(main.Counting(2))
    assert "unused" in code_digests(main.Counting([{"held": main.unused}]))


def test_an_installed_library_counts_by_its_release(tmp_path, monkeypatch):
    def installed(version, sha):
        name = f"library{next(_numbers)}"
        site = tmp_path / name / "site-packages"
        (about := site / f"{name}-{version}.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (about / "RECORD").write_text(f"{name}.py,sha256={sha},1\n")
        (site / f"{name}.py").write_text("class Loss: ...")
        monkeypatch.syspath_prepend(site)
        (found,) = code_digests(importlib.import_module(name).Loss()).values()
        return found

    assert installed("1.0", "a") == installed("1.0", "a")
    assert installed("1.1", "a") != installed("1.0", "a") != installed("1.0", "b")
    assert code_digests(importlib.import_module("numpy").linalg.norm) == {}


@pytest.mark.parametrize("seed", ["1", "2"])
def test_every_process_agrees(load, tmp_path, seed):
    main = load()
    code = (
        f"import json, {main.__name__} as main; from vehreid.fingerprint import code_digests;"
        "print(json.dumps(code_digests(main.Loss)))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
    )
    assert json.loads(printed) == code_digests(main.Loss)
