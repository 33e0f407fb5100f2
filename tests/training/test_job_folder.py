"""A job never deletes or overwrites a file that it reads, or that the user edited."""

import pytest

from tests.jobs import make_job
from vehreid import files
from vehreid.errors import InputError
from vehreid.training.running.folder import JobFolder


def run(folder, key, *overrides, **written):
    """A job that is stopped after it has written these CSV files."""
    job = make_job(f"output_dir={folder}", *overrides)
    with JobFolder.of(job, key).claimed(job):
        for name, text in written.items():
            files.write(folder / f"{name}.csv", text)
    return {file.name: file.read_text() for file in folder.glob("*.csv")}


def test_a_job_replaces_and_clears_its_own_files(tmp_path):
    run(tmp_path, "first", viewpoints="guessed", history="1")
    again = run(tmp_path, "first", viewpoints="guessed anew", history="2")
    assert again == {"viewpoints.csv": "guessed anew", "history.csv": "2"}
    assert run(tmp_path, "second", "seed=1") == {}
    assert [file.name for file in tmp_path.glob("*.yaml")] == ["config.yaml"]


@pytest.mark.parametrize("key", ["first", "second"])
@pytest.mark.parametrize(("text", "given"), [("mine", True), ("mine", False), ("guessed", True)])
def test_viewpoints_that_are_corrected_or_read_stay(tmp_path, key, text, given):
    run(tmp_path, "first", viewpoints="guessed")
    (file := tmp_path / "viewpoints.csv").write_text(text)
    for guess in ("one", "another"):
        left = run(tmp_path, key, *[f"dataset.viewpoints={file}"] * given, viewpoints=guess)
        assert left == {"viewpoints.csv": text, "viewpoints-2.csv": guess}


@pytest.mark.parametrize("key", ["first", "second"])
def test_other_edited_files_are_set_aside(tmp_path, key):
    run(tmp_path, "first", history="1")
    (tmp_path / "history.csv").write_text("my column")
    (tmp_path / "config.yaml").write_text("# my comment")
    assert run(tmp_path, key, history="2") == {
        "history.csv": "2",
        "history-yours-1.csv": "my column",
    }
    assert (tmp_path / "config-yours-1.yaml").read_text() == "# my comment"


def test_an_input_where_a_result_belongs_is_refused(tmp_path):
    run(tmp_path, "first", history="1")
    with pytest.raises(InputError, match="Choose another output_dir"):
        run(tmp_path, "second", f"dataset.viewpoints={tmp_path / 'history.csv'}")
    assert (tmp_path / "history.csv").read_text() == "1"
