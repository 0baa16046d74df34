import pytest

from tests.support.commands import run_glasswood
from tests.support.families import saved_family


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def here(tmp_path, monkeypatch):
    saved = saved_family("tao", tmp_path / "model")
    saved.frame.assign(churn=saved.target).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "alias").symlink_to("model")
    (tmp_path / "alias.csv").symlink_to("table.csv")
    (tmp_path / "reports").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        ("report", "model/1", "table.csv", "--out"),
        ("train", "table.csv", "--target", "churn", "--model", "cart", "--out", "new", "--report"),
    ],
    ids=["report", "train"],
)
@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("model/report.html", "is in a model's folder"),
        ("model/1/model.json", "is in a model's folder"),
        ("alias/deeper/report.html", "is in a model's folder"),
        ("table.csv", "would overwrite the input"),
        ("alias.csv", "would overwrite the input"),
        ("reports", "is a folder"),
        ("table.csv/report.html", "table.csv"),
    ],
)
def test_a_bad_place_is_refused_before_any_work(here, command, out, cause):
    before = contents(here)
    ran = run_glasswood(*command, out)
    assert (ran.status, ran.out) == (2, "")
    assert f"{command[-1]} {out}" in ran.err
    assert cause in ran.err
    assert contents(here) == before


@pytest.mark.parametrize("out", ["new", "new/report.html", "valid.csv", "-"])
def test_train_also_guards_the_folder_that_it_will_make_and_the_validation_file(here, out):
    (here / "valid.csv").write_bytes((here / "table.csv").read_bytes())
    before = contents(here)
    ran = run_glasswood(
        "train", "table.csv", "--target", "churn", "--valid", "valid.csv", "--out", "new", "--report", out
    )
    assert (ran.status, ran.out) == (2, "")
    assert contents(here) == before


def test_a_failed_write_leaves_the_earlier_report(here, monkeypatch):
    def disk_full(_descriptor):
        raise OSError(28, "No space left on device")

    command = "report", "model", "table.csv", "--out", "reports/new/report.html"
    assert run_glasswood(*command).status == 0
    before = contents(here)
    monkeypatch.setattr("os.fsync", disk_full)
    ran = run_glasswood(*command, "--weight", "tenure")
    assert (ran.status, "No space left" in ran.err) == (2, True)
    assert contents(here) == before
