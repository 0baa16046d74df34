import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glasswood
import training
from tests.support.commands import run_glasswood
from tests.support.models import customer_dtn, customers

ROW = {"tenure": 3, "charge": 99.5, "contract": "monthly", "paperless": True, "noise": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return training.export(customer_dtn(), tmp_path_factory.mktemp("churn"), positive=True)


@pytest.fixture(scope="module")
def model(folder):
    return glasswood.load(folder)


def test_the_table_is_the_one_that_score_writes(folder, model, tmp_path):
    frame = customers(12, seed=1)[0].astype({"tenure": str}).assign(id=range(12), prediction="old")
    frame.loc[4, "tenure"] = "long"
    frame.to_parquet(tmp_path / "in.parquet")
    kinds = ["layers", "contributions", "reasons", "counterfactual"]
    flags = [*(f"--explain={kind}" for kind in kinds), "--keep=id", "--keep=prediction", "--frozen=tenure"]
    ran = run_glasswood("score", folder, tmp_path / "in.parquet", "--out", tmp_path / "out.parquet", *flags)
    assert ran.status == 3
    result = model.predict(frame, explain=kinds, keep=["id", "prediction"], frozen=["tenure"], on_error="row")
    scored = pq.read_table(tmp_path / "out.parquet")
    assert result.to_arrow().column_names == scored.column_names
    pd.testing.assert_frame_equal(result.to_pandas(), scored.to_pandas(), atol=1e-6)


def test_reasons_and_counterfactuals_are_columns(model):
    result = model.predict(
        [ROW, ROW | {"noise": "loud"}], explain=["reasons", "counterfactual"], on_error="row"
    )
    good, bad = result.to_arrow().to_pylist()
    texts = [reason.text for reason in result.reasons[0]]
    assert [good[f"adverse_{rank}_text"] for rank in range(1, 5)] == texts + [None] * (4 - len(texts))
    assert good["adverse_1_column"] == result.reasons[0][0].column
    assert json.loads(good["counterfactual"])["changes"] == result.counterfactual[0].changes
    assert [name for name, cell in bad.items() if cell is not None] == ["error"]
    assert pickle.loads(pickle.dumps(result)).to_arrow().equals(result.to_arrow())


def test_no_rows_give_the_same_columns(model):
    kinds = ["reasons", "counterfactual", "contributions"]
    assert (
        model.predict([], explain=kinds).to_arrow().schema
        == model.predict([ROW], explain=kinds).to_arrow().schema
    )


def test_with_no_count_of_reasons_every_column_has_its_contribution(model):
    result = model.predict([ROW], explain="contributions")
    (row,) = result.to_arrow(reasons=0).to_pylist()
    assert [row[f"contribution_{name}"] for name in model.columns] == result.contributions.values[0].tolist()


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        pd.DataFrame,
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda rows: pa.Table.from_pylist(rows).to_reader(),
        lambda rows: pa.Table.from_pylist(rows).to_pydict(),
    ],
)
def test_kept_cells_come_back_as_they_were_given(model, form):
    rows = [ROW | {"Id": "007", "big": 2**60 + 1}, ROW | {"Id": None, "big": 5}]
    table = model.predict(form(rows), keep=["id", "big", "charge"]).to_arrow()
    assert table.select([0, 1, 2]).to_pydict() == {
        "id": ["007", None],
        "big": [2**60 + 1, 5],
        "charge": [99.5] * 2,
    }
    with pytest.raises(glasswood.InputError, match="keep: there is no column 'bigg'; did you mean 'big'"):
        model.predict(form(rows), keep="bigg")


def test_rows_of_any_shape_keep_their_cells(model):
    rows = [ROW | {"id": 1}, ROW, "no row", ROW | {"id": "b"}]
    result = model.predict(rows, keep="id", on_error="row")
    assert result.keep == {"id": [1, None, None, "b"]}
    assert result.to_arrow()["id"].to_pylist() == ["1", None, None, "b"]
    for unnamed in ([list(ROW.values())], np.array([list(ROW.values())], object)):
        assert model.predict(unnamed, keep="contract").keep == {"contract": ["monthly"]}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"keep": [1]}, "keep takes the names of columns"),
        ({"keep": ["\ud800"]}, "keep takes the names of columns"),
        ({"frozen": 3}, "frozen takes the names of columns"),
        ({"interval": 0.9}, "interval applies only to a regression"),
    ],
)
def test_bad_options_are_named(model, options, complaint):
    with pytest.raises(glasswood.InputError, match=complaint):
        model.predict([ROW], **options)
