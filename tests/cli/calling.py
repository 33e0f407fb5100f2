"""Calling `vehreid` in this process, as the shell would."""

import io
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from vehreid.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def call(*arguments: object) -> Outcome:
    out, err, logger = io.StringIO(), io.StringIO(), logging.getLogger("vehreid")
    with (
        patch.object(sys, "argv", ["vehreid", *map(str, arguments)]),
        patch.multiple(logger, handlers=[], propagate=logger.propagate),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Outcome(stop.value.code, out.getvalue(), err.getvalue())
