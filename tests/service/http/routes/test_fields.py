"""`reasons`, `counterfactual`, `frozen`, `interval` and `keep`, over both protocols."""

import datetime
import json

import jsonschema
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tritonclient.http as triton

import glasswood
import training
from service.http.routes.predict import ARROW
from tests.support.families import saved_family
from tests.support.models import customer_dtn, customers, penguins
from tests.support.server import json_rows, refusal, running_server

CUSTOMERS, PENGUINS = customers()[0][:12], penguins()[0].dropna()
LENDING = {"explain": ["reasons", "counterfactual"], "frozen": ["tenure", "paperless"]}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, (frame, _) = tmp_path_factory.mktemp("models"), penguins()
    frame = frame.dropna(subset="body_mass_g")
    masses = frame.pop("body_mass_g")
    training.export(training.TAORegressor(depth=3, random_state=0).fit(frame, masses), folder / "mass")
    training.export(customer_dtn(), folder / "churn")
    saved_family("fao", folder / "penguins")
    return folder


@pytest.fixture(scope="module")
def server(models):
    with running_server(models, "--default-model", "penguins") as running:
        yield running
        assert not running.events("crash")


@pytest.fixture(scope="module")
def schema(server):
    components = server.client.get("/openapi.json").json()["components"]
    return {"$ref": "#/components/schemas/PredictResponse", "components": components}


def infer(server, model, frame, outputs=None, **parameters):
    inputs = []
    for name, cells in frame.items():
        is_text = cells.dtype.kind not in "fib"
        array = cells.to_numpy(object if is_text else None)
        datatype = "BYTES" if is_text else triton.np_to_triton_dtype(array.dtype)
        inputs.append(triton.InferInput(name, [len(array)], datatype).set_data_from_numpy(array))
    wanted = outputs and list(map(triton.InferRequestedOutput, outputs))
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        return client.infer(model, inputs, outputs=wanted, parameters=parameters)


def test_reasons_and_counterfactuals_are_the_library_s_and_flip_the_label(server, models, schema):
    rows, wanted = json_rows(CUSTOMERS), glasswood.load(models / "churn").predict(CUSTOMERS, **LENDING)
    answer = server.predict(rows, model="churn", **LENDING)
    jsonschema.validate(answer, schema)
    by_query = server.client.post(
        "/models/churn/predict?explain=reasons,counterfactual&frozen=tenure&frozen=paperless",
        json={"rows": rows},
    )
    assert by_query.json() == answer
    tensors = infer(
        server, "churn", CUSTOMERS, ["reasons"], explain="counterfactual", frozen="tenure,paperless"
    )
    for name in ("reasons", "counterfactual"):
        found = [own[name] for own in answer["predictions"]]
        assert found == list(map(json.loads, tensors.as_numpy(name)))
        assert [bool(own) for own in found] == [bool(own) for own in getattr(wanted, name)]
    texts = [[reason["text"] for reason in own["reasons"]] for own in answer["predictions"]]
    assert texts == [[reason.text for reason in own] for own in wanted.reasons] and any(texts)

    flipped = [
        (row, own) for row, own in zip(rows, answer["predictions"], strict=True) if own["counterfactual"]
    ]
    assert flipped
    for row, own in flipped:
        changes = own["counterfactual"]["changes"]
        assert changes.keys().isdisjoint(LENDING["frozen"])
        assert server.predict([row | changes], model="churn")["predictions"][0]["label"] != own["label"]


@pytest.mark.parametrize("n_rows", [1, 5000])
def test_intervals_are_the_library_s(server, models, schema, n_rows):
    frame = PENGUINS.sample(n_rows, replace=True, random_state=0)
    wanted = glasswood.load(models / "mass").predict(frame, interval=0.8)
    answer = server.predict(json_rows(frame), model="mass", interval=0.8, explain=[])
    jsonschema.validate(answer | {"predictions": answer["predictions"][:3]}, schema)
    tensors = infer(server, "mass", frame, interval=0.8)
    for name in ("lower", "upper"):
        np.testing.assert_allclose(
            [own[name] for own in answer["predictions"]], getattr(wanted, name), rtol=1e-5
        )
        np.testing.assert_allclose(tensors.as_numpy(name), getattr(wanted, name), rtol=1e-5)


@pytest.mark.parametrize("repeats", [1, 800])
def test_kept_cells_come_back_as_they_were_sent_also_from_bad_rows(server, schema, repeats):
    ids = [7, 7.0, "007", None, 10**30, {"a": [1]}, "%b\n", "\ud83d"] * repeats
    rows = [json_rows(PENGUINS)[0] | {"id": own} for own in ids]
    rows[2] = rows[2] | {"year": "late"}
    body = json.dumps({"rows": rows, "keep": ["id", "year"], "on_error": "row", "explain": []})
    answer = server.client.post("/predict", content=body).json()
    jsonschema.validate(answer | {"predictions": answer["predictions"][:8]}, schema)
    wanted = [{"id": row["id"], "year": row["year"]} for row in rows]
    assert json.dumps([own["keep"] for own in answer["predictions"]]) == json.dumps(wanted)
    assert "error" in answer["predictions"][2]


def test_kept_columns_have_one_type_in_an_arrow_answer_of_several_slices(server):
    rows = [json_rows(PENGUINS)[0] | {"id": own} for own in [*range(5000), "last"]]
    response = server.client.post("/predict", json={"rows": rows, "keep": ["id"]}, headers={"accept": ARROW})
    assert pa.ipc.open_stream(response.content).read_all()["id"].to_pylist() == [
        str(row["id"]) for row in rows
    ]


def test_cells_are_kept_from_tables_and_tensors(server):
    frame = PENGUINS[:2].assign(id=["007", "8"], weight=np.float32([0.1, 2]), on=datetime.date(2026, 1, 2))
    table, sink = pa.Table.from_pandas(frame), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    for body, media_type, weight in (
        (frame.to_csv(index=False), "text/csv", "0.1"),
        (sink.getvalue().to_pybytes(), ARROW, 0.1),
    ):
        response = server.client.post(
            "/predict?keep=id,weight&keep=on", content=body, headers={"content-type": media_type}
        )
        assert response.json()["predictions"][0]["keep"] == {
            "id": "007",
            "weight": weight,
            "on": "2026-01-02",
        }
    tensors = infer(server, "penguins", frame.drop(columns="on"), keep="id,weight")
    assert json.loads(tensors.as_numpy("keep")[0]) == {"id": "007", "weight": 0.1}


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"keep": ["iland"]}, "absent_column", "did you mean 'island'"),
        ({"frozen": ["iland"]}, "bad_option", "did you mean 'island'"),
        ({"interval": 0.9}, "bad_option", "only to a regression"),
        ({"model": "mass", "interval": 1}, "bad_option", "0.99"),
        ({"model": "mass", "explain": ["counterfactual"]}, "unsupported_explanation", "regression"),
    ],
)
def test_a_field_that_cannot_apply_is_refused(server, fields, code, cause):
    response = server.client.post("/predict", json={"rows": json_rows(PENGUINS[:1]), **fields})
    assert refusal(response) == (422, code) and cause in response.json()["error"]


@pytest.mark.parametrize(
    ("asked", "cause"), [({"outputs": ["lower"]}, "parameter 'interval'"), ({"explain": "path"}, "reasons")]
)
def test_a_tensor_that_cannot_be_given_is_refused(server, asked, cause):
    with pytest.raises(triton.InferenceServerException, match=cause):
        infer(server, "mass", PENGUINS[:1], **asked)


def test_their_work_is_bounded_and_the_error_says_what_fits(models):
    with running_server(models / "churn", "--max-work", 300_000) as server:
        frame = pd.concat([CUSTOMERS] * 400)
        for kind in ("reasons", "counterfactual"):
            response = server.client.post("/predict", json={"rows": json_rows(frame), "explain": [kind]})
            assert refusal(response) == (422, "too_much_work")
            fitting = int(response.json()["error"].partition("at most ")[2].split()[0])
            assert (
                len(server.predict(json_rows(frame[:fitting]), explain=[kind])["predictions"]) == fitting > 0
            )
            with pytest.raises(triton.InferenceServerException, match="over the limit"):
                infer(server, "churn", frame[: fitting + 1], [kind])
