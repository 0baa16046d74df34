"""Runs `glasswood` in this process, as the installed command would run."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from glasswood.cli.root import main

QUICK_DTN_FLAGS = (
    "--model",
    "dtn-s",
    "--set",
    "width=6",
    "--set",
    "members=1",
    "--set",
    "epochs=40",
    "--device",
    "cpu",
)


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str


def run_glasswood(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return Ran(ended.value.code, out.getvalue(), err.getvalue())
