import json
import os
import signal
import subprocess
import sys
from decimal import Decimal

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import glasswood
from glasswood.tables import open_table, sources
from service.scoring import pipeline
from tests.support.families import saved_family
from tests.support.models import customer_dtn, customers
from tests.support.server import eventually

pytest_plugins = ["tests.support.scoring"]

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

FRAME = customers()[0]
HEADER, ROW = "tenure,charge,contract,paperless,noise", "5,70.5,monthly,true,0.1"
COMMAND = [sys.executable, "-m", "glasswood", "score"]


@pytest.fixture
def data(tmp_path):
    FRAME.assign(id=range(len(FRAME))).to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


@pytest.fixture
def score(run, churn, tmp_path):
    def score_text(text, *flags):
        (tmp_path / "text.csv").write_text(text, encoding="utf-8", newline="")
        return run("score", churn, tmp_path / "text.csv", "--out", "-", *flags)

    return score_text


@pytest.mark.parametrize(
    "extension", ["csv", "TSV", "csv.gz", "jsonl.zst", "json", "json.gz", "parquet", "arrow"]
)
def test_every_format_holds_the_estimators_numbers_in_order(extension, run, churn, data, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 1000)
    monkeypatch.setattr(pipeline, "_RUNS_AT_ONCE", 16)
    out = data.parent / "new" / f"out.{extension}"
    finished = run("score", churn, data, "--out", out, "--keep", "ID")
    assert finished.status == 0
    assert "churn, version 1" in finished.out
    readers = {"parquet": pd.read_parquet, "arrow": pd.read_feather, "json": pd.read_json, "csv": pd.read_csv}
    if reader := readers.get(extension.partition(".")[0]):
        scored = reader(out)
    else:
        with open_table(out) as table:
            scored = table.read_all().cells.to_pandas()
    assert list(scored) == ["id", "prediction", "probability_false", "probability_true", "warning", "error"]
    assert scored.id.astype(int).tolist() == list(range(len(FRAME)))
    assert_allclose(
        scored.probability_true.astype(float), customer_dtn().predict_proba(FRAME)[:, 1], atol=1e-5
    )
    assert os.listdir(out.parent) == [out.name]  # noqa: PTH208


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_no_rows_give_a_file_of_no_rows(extension, run, churn, tmp_path):
    (tmp_path / "in.csv").write_text(HEADER)
    assert run("score", churn, tmp_path / "in.csv", "--out", tmp_path / f"out.{extension}").status == 0
    assert len(getattr(pd, f"read_{extension}")(tmp_path / f"out.{extension}")) == 0


def test_kept_text_is_copied_as_it_was(score):
    cells = ["007", "12345678901234567890", "NA", "", " é ", "1e5", 'a,"b"\r\nc', "-1.50", "+44 20"]
    quoted = [cell.replace('"', '""') for cell in cells]
    text = f"error,{HEADER}\n" + "".join(f'"{cell}",{ROW}\n' for cell in quoted)
    assert [row["input_error"] for row in score(text, "--keep", "*").rows] == cells
    as_json = score(text, "--keep", "error", "--format", "jsonl").out
    assert [json.loads(line)["input_error"] for line in as_json.splitlines()] == cells


def test_kept_columns_keep_their_types(run, churn, tmp_path):
    kept = {"big": [2**63 - 1, None], "price": [Decimal("1.50"), None], "tags": [["a"], []], "x": [np.inf, 1]}
    pq.write_table(pa.table(FRAME.head(2).to_dict("list") | kept), tmp_path / "in.parquet")
    flags = [flag for name in kept for flag in ("--keep", name)]
    run("score", churn, tmp_path / "in.parquet", "--out", tmp_path / "out.parquet", *flags)
    assert pq.read_table(tmp_path / "out.parquet", columns=list(kept)).to_pydict() == kept
    first = json.loads(
        run("score", churn, tmp_path / "in.parquet", "--out", "-", "--format", "json", *flags).out
    )[0]
    assert [first[name] for name in kept] == [2**63 - 1, 1.5, ["a"], None]


def test_a_whole_float_stays_a_float(run, churn, tmp_path):
    FRAME.head(1).assign(tenure=3.0).to_parquet(tmp_path / "in.parquet")
    assert (
        run("score", churn, tmp_path / "in.parquet", "--out", "-", "--keep", "tenure").rows[0]["tenure"]
        == "3.0"
    )


def test_formulas_are_escaped_in_csv_alone(score):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "-5", "+1.5e3", "-", "a=b"]
    text = f"=id,{HEADER}\n" + "".join(f"{cell},{ROW}\n" for cell in cells)
    finished = score(text, "--keep", "=id")
    assert [row["'=id"] for row in finished.rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert "Escaped 5 cells" in finished.err
    assert [row["=id"] for row in score(text, "--keep", "=id", "--verbatim").rows] == cells
    assert [row["=id"] for row in json.loads(score(text, "--keep", "=id", "--format", "json").out)] == cells


def test_a_bad_row_keeps_its_place(score):
    lines = [ROW, "heavy,1,monthly,true,0", "1,2", "5,70.5,weekly,true,0.1", ROW]
    text = f"id,{HEADER}\n" + "".join(f"{place},{line}\n" for place, line in enumerate(lines))
    explained = [
        flag for kind in ("layers", "contributions", "scores", "path") for flag in ("--explain", kind)
    ]
    finished = score(text, "--keep", "id", *explained)
    good, word, ragged, unseen, last = finished.rows
    assert finished.status == 3
    assert "2 rows with an error; the first is row 1" in finished.err
    assert {name: cell for name, cell in word.items() if cell} == {
        "id": "1",
        "error": "column 'tenure': expected a number, got 'heavy'",
    }
    assert (ragged["id"], ragged["prediction"], ragged["error"][:19]) == ("2", "", "line 4 has 3 fields")
    assert "'weekly' was not seen" in unseen["warning"]
    assert unseen["prediction"] and good["prediction"] == last["prediction"] != ""


def test_explanations(run, churn, data):
    def columns(*flags):
        return pd.DataFrame(
            json.loads(run("score", churn, data, "--out", "-", "--format", "json", *flags).out)
        )

    result = glasswood.load(churn).predict(FRAME, explain=["layers", "contributions", "scores", "path"])
    scored = columns(
        "--explain", "layers", "--explain", "contributions", "--explain", "scores", "--explain", "path"
    )
    assert scored.layer_2_node.tolist() == result.layers[1].nodes[:, 0].tolist()
    assert_allclose(scored.layer_2_membership, result.layers[1].membership[:, 0], atol=1e-6)
    assert_allclose(scored.layer_3_estimate, result.layers[2].estimate, atol=1e-6)
    assert_allclose(scored.score_charge, result.scores.answer[:, 1], atol=1e-6)
    assert json.loads(scored.path[7])[1]["steps"][0]["node"] == result.path[7][1].steps[0].node
    assert (
        scored.reason_1_column.tolist()
        == FRAME.columns[np.abs(result.contributions.values).argmax(1)].tolist()
    )
    assert_allclose(
        scored.base + scored.filter(like="contribution").sum(axis=1), scored.probability_true, atol=1e-5
    )

    steps = pd.DataFrame(json.loads(columns("--explain", "steps", "--effort", 32).steps[7]))
    assert_allclose(steps[list(FRAME.columns)].sum(), result.contributions.values[7], atol=1e-5)

    FRAME.head(1).to_csv(data.parent / "usual.csv", index=False)
    flags = ["--reasons", 0, "--class", "false", "--effort", 4, "--reference", data.parent / "usual.csv"]
    scored = columns("--explain", "contributions", *flags)
    assert_allclose(scored.base, scored.probability_false[0], atol=1e-6)
    assert_allclose(
        scored.base + scored.filter(like="contribution_").sum(axis=1), scored.probability_false, atol=1e-5
    )


def test_a_blend_is_explained_in_slices_that_its_paths_bound(run, tmp_path, monkeypatch):
    saved = saved_family("blend", tmp_path / "model")
    saved.frame[:40].to_csv(tmp_path / "in.csv", index=False)
    kinds, sizes, table = ["layers", "contributions", "path"], [], pipeline.result_table
    monkeypatch.setattr(pipeline, "_VALUES_AT_ONCE", 20_000)
    monkeypatch.setattr(pipeline, "result_table", lambda *given: sizes.append(len(given[0])) or table(*given))
    flags = [f"--explain={kind}" for kind in kinds]
    assert run("score", saved.folder, tmp_path / "in.csv", "--out", tmp_path / "out.pq", *flags).status == 0
    assert max(sizes) < 20

    scored = pd.read_parquet(tmp_path / "out.pq")
    result = glasswood.load(saved.folder).predict(saved.frame[:40], explain=kinds)
    assert scored.prediction.tolist() == saved.estimator.predict(saved.frame[:40]).tolist()
    assert scored.layer_5_node.tolist() == result.layers[4].nodes[:, 0].tolist()
    assert [len(json.loads(text)) for text in scored.path] == list(map(len, result.path))
    total = scored.base + scored.filter(like="contribution").sum(axis=1)
    assert_allclose(total, result.probabilities.max(axis=1), atol=1e-5)
    metadata = pq.read_schema(tmp_path / "out.pq").metadata
    assert metadata == {b"glasswood.model": b"model", b"glasswood.model_version": b"1"}


def test_threshold(run, churn, data):
    rows = run("score", churn, data, "--out", "-", "--threshold", 0.1).rows
    assert [row["prediction"] == "true" for row in rows] == [
        float(row["probability_true"]) >= 0.1 for row in rows
    ]
    assert any(0.1 < float(row["probability_true"]) < 0.5 for row in rows)


def test_adverse_reasons_are_the_contributions_that_raise_the_risk(run, churn, tmp_path):
    FRAME[:20].to_csv(tmp_path / "in.csv", index=False)
    flags = (
        "--explain",
        "reasons",
        "--explain",
        "contributions",
        "--reasons",
        0,
        "--reference",
        tmp_path / "in.csv",
    )
    rows = run("score", churn, tmp_path / "in.csv", "--out", "-", *flags).rows
    assert any(row["adverse_2_column"] for row in rows)
    for row in rows:
        named = [name for rank in range(1, 5) if (name := row[f"adverse_{rank}_column"])]
        sizes = [float(row[f"contribution_{name}"]) for name in named]
        assert sizes == sorted(sizes, reverse=True) and all(size > 0 for size in sizes)
        assert all(name in row[f"adverse_{rank}_text"] for rank, name in enumerate(named, 1))


def test_a_counterfactual_flips_the_label_when_it_is_scored(run, churn, tmp_path):
    rows, path = FRAME[:20].to_dict("records"), tmp_path / "in.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    before = run("score", churn, path, "--out", "-", "--explain", "counterfactual", "--frozen", "tenure").rows
    changes = [json.loads(row["counterfactual"] or "{}").get("changes", {}) for row in before]
    assert any(changes) and not any("tenure" in each for each in changes)
    pd.DataFrame(map(dict.__or__, rows, changes)).to_csv(path, index=False)
    after = run("score", churn, path, "--out", "-").rows
    flipped = [one["prediction"] != other["prediction"] for one, other in zip(before, after, strict=True)]
    assert flipped == list(map(bool, changes))


def test_intervals_hold_their_share_of_new_outcomes(run, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": (x := rng.normal(size=6000)), "y": 3 * x + rng.normal(size=6000)})
    frame[:4000].to_csv(tmp_path / "train.csv", index=False)
    frame[4000:].to_csv(tmp_path / "new.csv", index=False)
    model, out = tmp_path / "model", tmp_path / "out.parquet"
    assert (
        run("train", tmp_path / "train.csv", "--target", "y", "--model", "cart", "--out", model).status == 0
    )
    assert run("score", model, tmp_path / "new.csv", "--out", out, "--interval", 0.8).status == 0
    scored = pd.read_parquet(out)
    assert frame.y[4000:].reset_index(drop=True).between(scored.lower, scored.upper).mean() == pytest.approx(
        0.8, abs=0.05
    )


def test_a_regression(run, tmp_path):
    model = saved_family("bagged-linear", tmp_path / "model")
    model.frame.to_csv(tmp_path / "in.csv", index=False)
    rows = run("score", model.folder, tmp_path / "in.csv", "--out", "-").rows
    assert list(rows[0]) == ["prediction", "warning", "error"]
    assert_allclose(
        [float(row["prediction"]) for row in rows], model.estimator.predict(model.frame), rtol=1e-4
    )


@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        (
            "tenur,charge,contract,paperless,noise\n" + ROW,
            [],
            "'tenure' is absent; is it the column given as 'tenur'",
        ),
        (f"{ROW}\n{ROW}\n", [], "name its columns with --columns"),
        ("a,b\n1,2\n", ["--allow-absent"], "is absent"),
        (f"{HEADER}\n{ROW}", ["--keep", "charges"], "did you mean 'charge'"),
        (f"{HEADER}\n{ROW}", ["--format", "xlsx"], "cannot tell a format"),
        (f"{HEADER}\n{ROW}", ["--class", "maybe"], "no class 'maybe'"),
        (f"{HEADER}\n{ROW}", ["--effort", 8], "only to --explain contributions"),
        (f"{HEADER}\n{ROW}", ["--frozen", "tenure"], "only to --explain counterfactual"),
        (f"{HEADER}\n{ROW}", ["--explain", "counterfactual", "--frozen", "tenur"], "did you mean 'tenure'"),
        (f"{HEADER}\n{ROW}", ["--explain", "reasons", "--reasons", 2], "gives up to four"),
        (f"{HEADER}\n{ROW}", ["--interval", 0.9], "only to a regression"),
        (f"{HEADER}\n{ROW}", ["--separator", "ab"], "one ASCII character"),
        (f"{HEADER}\n{ROW}", ["--encoding", "rot13"], "not a known encoding"),
    ],
)
def test_bad_input_gets_a_sentence(text, flags, complaint, score):
    finished = score(text, *flags)
    assert (finished.status, finished.out) == (2, "")
    assert complaint in finished.err


def test_absent_columns_and_names_by_flag(score):
    finished = score("5|monthly\n", "--columns", "tenure,contract", "--separator", "bar", "--allow-absent")
    assert finished.rows == score(f"{HEADER}\n5,,monthly,,\n").rows
    assert "missing in every row: 'charge'" in finished.err


def test_the_input_is_never_overwritten(run, churn, data, monkeypatch):
    before = data.read_bytes()
    (data.parent / "soft.csv").symlink_to(data)
    (data.parent / "hard.csv").hardlink_to(data)
    for out in (data, data.parent / "soft.csv", data.parent / "hard.csv", f"file://{data}"):
        assert "overwrite the input" in run("score", churn, data, "--out", out).err
    assert "inside the input folder" in run("score", churn, data.parent, "--out", data.parent / "new.csv").err
    with data.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "overwrite the input" in run("score", churn, "-", "--out", data).err
    assert data.read_bytes() == before


def test_a_remote_output(run, churn, data):
    assert run("score", churn, data, "--out", "memory://scores/out.parquet").status == 0
    assert fsspec.filesystem("memory").find("/scores") == ["/scores/out.parquet"]
    assert len(pd.read_parquet("memory://scores/out.parquet")) == len(FRAME)


def test_a_late_failure_leaves_the_earlier_output(run, churn, data, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 1000)
    data.write_text(data.read_text() + '1,2,"monthly,true,0,1\n')
    (out := data.parent / "out.parquet").write_text("last night's")
    assert run("score", churn, data, "--out", out).status == 2
    assert out.read_text() == "last night's"
    assert sorted(path.name for path in data.parent.iterdir()) == ["in.csv", "out.parquet"]


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_full_disk_leaves_nothing(extension, churn, data):
    resource = pytest.importorskip("resource")
    finished = subprocess.run(
        [*COMMAND, churn, data, "--out", data.parent / f"out.{extension}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 2
    assert finished.stderr == f"Error: cannot write {data.parent / f'out.{extension}'}: File too large\n"
    assert list(data.parent.iterdir()) == [data]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_no_file_that_looks_finished(how, churn, tmp_path):
    with subprocess.Popen(
        [*COMMAND, churn, "-", "--out", tmp_path / "out.csv"], stdin=subprocess.PIPE
    ) as process:
        process.stdin.write((f"{HEADER}\n" + f"{ROW}\n" * 200_000).encode())
        process.stdin.flush()
        # Rows go out before the input ends.
        eventually(lambda: any(path.stat().st_size for path in tmp_path.iterdir()), 120)
        process.send_signal(how)
        assert process.wait(60) != 0
    assert [path.suffix for path in tmp_path.iterdir()] == [".unfinished"] * (how == signal.SIGKILL)
