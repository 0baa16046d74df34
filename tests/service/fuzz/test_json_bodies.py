import json

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from service.http.bodies import SMALL_BYTES
from service.http.routes.predict import ARROW
from service.http.schemas import PredictResponse
from tests.support.bodies import as_json_rows, damage, damaged, good_rows

texts = st.text(st.characters() | st.just("\ud800"), max_size=4) | st.sampled_from(
    ["NA", "1e999", "-0", "1_0", "١٢", "1,5", "true", "0001-01-01", "9999-12-31T23:59:59-23:59", "03/04/2025"]
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just(10**400)
anything = scalars | st.lists(scalars, max_size=2) | st.dictionaries(texts, scalars, max_size=2)
OPTIONS = {
    "explain": st.lists(st.sampled_from(["layers", "path", "contributions", "scores"]), max_size=3),
    "top_nodes": st.integers(0, 20),
    "threshold": st.floats(0, 1),
    "class": st.booleans(),
    "allow_absent": st.booleans(),
    "on_error": st.just("row"),
    "effort": st.integers(2, 9),
}


@st.composite
def requests(draw):
    """Mostly sound, with a few cells, rows or fields of any kind."""
    rows = as_json_rows(draw(good_rows))
    names = st.sampled_from([*rows[0], "Tenure", " GRADE", "other"])
    for place, name, cell in draw(st.lists(st.tuples(st.integers(0, 7), names, anything), max_size=3)):
        rows[place % len(rows)][name] = cell
    request = draw(st.fixed_dictionaries({}, optional=OPTIONS))
    if draw(st.booleans()):
        request["columns"], rows = list(rows[0]), [list(row.values()) for row in rows]
    if draw(st.booleans()):
        request["reference"] = rows[:2]
    request["rows"] = rows + draw(st.lists(anything, max_size=1))
    fields = st.sampled_from([*OPTIONS, "rows", "columns", "reference", "version", "model"])
    return request | (draw(st.dictionaries(fields, anything, max_size=1)) if draw(st.booleans()) else {})


def assert_answers(answer, request, model):
    """They are what Python gives for the rows as the standard library parses them."""
    PredictResponse.model_validate(answer, strict=True)
    rows, names, allow_absent = request["rows"], request.get("columns"), request.get("allow_absent", False)
    options = model.options(threshold=request.get("threshold"), on_error=request.get("on_error", "fail"))
    result = model.predict_coded(model.coder.code_rows(rows, names=names, allow_absent=allow_absent), options)
    assert len(answer["predictions"]) == len(rows)
    for row, found in enumerate(answer["predictions"]):
        assert ("error" in found, "warnings" in found) == (row in result.errors, row in result.warnings)
        if "error" not in found:
            numbers = found.get("probabilities", found.get("value"))
            # Another graph, or another batch, may round float32 otherwise.
            np.testing.assert_allclose(numbers, result.answer[row], rtol=1e-4, atol=1e-5)


@given(
    request=requests(),
    encoding=st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16"]),
    escaped=st.booleans(),
    edits=st.just([]) | damage,
)
def test_any_json_is_answered_truly_or_refused(service, request, encoding, escaped, edits):
    body = damaged(json.dumps(request, ensure_ascii=escaped).encode(encoding, "surrogatepass"), edits)
    answer = service.post("/models/kinds/predict", body)
    in_arrow = service.post("/models/kinds/predict", body, headers={"accept": ARROW})
    assert in_arrow.status == answer.status
    if answer.status == 200:
        assert_answers(answer.json(), json.loads(body), service.models["kinds"])
        assert len(pa.ipc.open_stream(in_arrow.body).read_all()) == len(answer.json()["predictions"])


number_texts = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.integers().map(str),
    st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?", fullmatch=True),
    st.sampled_from(["null", "-0", "-0.0", "1700000036", "1700000036.5", "3e38", "3.5e38", "1" + "0" * 308]),
)
strays = st.tuples(
    st.sampled_from(['"b"', '"\\u0062"', '"B"', '"gr\\u00f6\\u00dfe"', '"id"']),
    number_texts | st.sampled_from(["true", '"1"', "[]", "NaN"]),
)


@st.composite
def number_rows(draw):
    names = draw(st.permutations(['"größe"', '"when"', '"b"']))
    rows = [[(name, draw(number_texts)) for name in names] for _ in range(draw(st.integers(0, 4)))]
    if rows and draw(st.booleans()):
        rows[-1][draw(st.integers(0, 3)) :] = draw(st.lists(strays, max_size=2))
    return ",".join("{" + ",".join(map(":".join, row)) + "}" for row in rows)


@given(
    name=st.sampled_from(["numbers", "amount"]),
    rows=number_rows(),
    options=st.fixed_dictionaries({}, optional={key: OPTIONS[key] for key in ("explain", "on_error")}),
    edits=st.just([]) | st.just([]) | damage,
)
def test_the_quick_way_for_numbers_agrees_with_the_general_way(service, name, rows, options, edits):
    body = damaged(json.dumps({"rows": "ROWS", **options}).replace('"ROWS"', f"[{rows}]").encode(), edits)
    body += b" " * SMALL_BYTES
    quick = service.post(f"/models/{name}/predict", body)
    general = service.post(
        f"/models/{name}/predict", body, {"model": name}
    )  # a query rules the quick way out
    assert (quick.status, quick.body) == (general.status, general.body)
    if quick.status == 200:
        assert_answers(quick.json(), json.loads(body), service.models[name])
