"""What each size composes to, for every stage and recipe."""

from pathlib import Path

import pytest

from tests.jobs import make_job

CONF = Path(__file__).parents[2] / "conf"
RECIPES = {file.stem.rpartition("_")[0] for file in CONF.glob("size/by_experiment/*.yaml")}
CHOICES = [
    *(f"stage={file.stem}" for file in sorted(CONF.glob("stage/*.yaml"))),
    *(f"experiment={name}" for name in sorted(RECIPES | {"single_view"})),
]


@pytest.mark.parametrize("choice", CHOICES)
def test_narrow_has_the_networks_of_small_and_all_else_of_paper(choice):
    small, narrow, paper = (
        make_job(choice, f"size={size}").resolved() for size in ("small", "narrow", "paper")
    )
    assert narrow == paper | {"size": "narrow", "model": small["model"]}
    assert narrow["model"] != paper["model"]
