"""No name can command the terminal, whichever way it is printed."""

import logging
import unicodedata
from pathlib import Path

import pytest
from rich.table import Table

from vehreid import console

NAME = "[red]:car: café\x1b[2J\x07\x08\r\x9b\u202e\udcff"
SHOWN = r"[red]:car: café\x1b[2J\x07\x08\r\x9b\u202e\udcff"


def in_a_notice(name):
    logging.getLogger("vehreid.any").warning("Left out %s", name)


def in_a_table(name):
    table = Table("vehicle", box=None)
    table.add_row(name)
    console.show(table)


@pytest.mark.parametrize(
    "write",
    [
        console.show,
        lambda name: console.show(Path(name)),
        console.show_error,
        in_a_notice,
        in_a_table,
    ],
)
def test_control_codes_are_shown_escaped(write, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("vehreid"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("vehreid"), "propagate", True)
    console.show_notices()
    write(NAME)
    text = "".join(capsys.readouterr())
    assert SHOWN in text
    assert {letter for letter in text if unicodedata.category(letter)[0] == "C"} == {"\n"}


def test_a_result_keeps_its_lines_however_long_and_a_name_takes_one(capsys):
    console.show("a " * 200 + "b\nc", console.printable("d\ne\tf"))
    assert capsys.readouterr().out.splitlines() == ["a " * 200 + "b", "c", r"d\ne\tf"]
