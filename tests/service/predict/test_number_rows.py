import json

import httpx
import numpy as np
import pandas as pd
import pytest

import glasswood
from service.predict.number_rows import NumberRows, read_envelope
from tests.support.models import QUICK_DTN
from tests.support.server import running_server
from training import DTNClassifier, export

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"größe": RNG.normal(size=900), "when": 1.7e9 + RNG.integers(0, 5000, 900), "b": RNG.random(900)}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    estimator = DTNClassifier(**QUICK_DTN | {"epochs": 10}).fit(FRAME, FRAME["größe"] > FRAME.b)
    return export(estimator, tmp_path_factory.mktemp("models") / "numbers").parent


@pytest.fixture(scope="module")
def url(folder):
    with running_server(folder.parent) as server:
        yield f"{server.url}/predict"


def rows_with(change):
    rows = [dict(reversed(row.items())) for row in FRAME.to_dict("records")]
    rows[3]["b"], rows[4]["b"] = None, 1e300
    rows[700] |= change
    return rows


@pytest.mark.parametrize(
    ("change", "is_quick"), [({}, True), ({"b": 1}, True), ({"b": "0.5"}, False), ({"id": 7}, False)]
)
def test_bulk_rows_get_the_general_way_s_answers(folder, url, change, is_quick):
    model, rows = glasswood.load(folder), rows_with(change)
    body = json.dumps({"rows": rows, "threshold": 0.2}, ensure_ascii=False).encode()
    assert (NumberRows(model).code(read_envelope(body).rows) is not None) == is_quick
    found, wanted = httpx.post(url, content=body).json()["predictions"], model.predict(rows, threshold=0.2)
    np.testing.assert_allclose([row["probabilities"] for row in found], wanted.probabilities, atol=1e-6)
    assert [row["label"] for row in found] == wanted.labels.tolist()
    assert [number for number, row in enumerate(found) if "warnings" in row] == [4]


@pytest.mark.parametrize("cell", [True, "heavy", [1.0], float("inf")])
def test_a_bad_cell_among_bulk_rows_is_named(url, cell):
    response = httpx.post(url, content=json.dumps({"rows": rows_with({"b": cell})}))
    assert response.status_code == 422 and "row 700, column 'b'" in response.json()["error"]
