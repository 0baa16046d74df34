"""A saved model of every kind of column, and the commands run in this process."""

import csv
import io
from dataclasses import dataclass

import pytest

import training
from glasswood.cli.root import main
from tests.support.models import customer_dtn


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Finished(ended.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "churn"
    training.export(customer_dtn(), folder, target="churn")
    return folder
