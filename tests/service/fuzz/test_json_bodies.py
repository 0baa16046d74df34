import json
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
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
    "explain": st.lists(
        st.sampled_from(["layers", "path", "contributions", "scores", "reasons"]), max_size=3
    ),
    "top_nodes": st.integers(0, 20),
    "threshold": st.floats(0, 1),
    "class": st.booleans(),
    "allow_absent": st.booleans(),
    "on_error": st.just("row"),
    "effort": st.integers(2, 9),
    "keep": st.lists(st.sampled_from(["tenure", "Grade", "since"]), max_size=2),
}
UNIFORM_OPTIONS = "allow_absent", "on_error", "keep"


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
odd_cells = st.one_of(
    number_texts,
    anything.map(json.dumps),
    st.from_regex(r"[-+]?[0-9]{0,3}\.?[0-9]{0,3}", fullmatch=True),
    st.sampled_from(
        ["nul", "-NaN", '"a\\"', '"\\\\"', '"\\x"', '"\\u006donthly"', '"\t"', '1"', "1:2", "01"]
    ),
)


@st.composite
def uniform_bodies(draw):
    """Rows that are laid out alike, in any way, with a few cells that are odd or are not JSON."""
    rows = [{name: json.dumps(cell) for name, cell in row.items()} for row in as_json_rows(draw(good_rows))]
    rows = [row | {"größe": draw(number_texts), "when": "1700000036", "b": "1"} for row in rows * 2]
    names = draw(st.permutations(list(rows[0])))[draw(st.sampled_from([0, 0, 0, 1])) :]
    for place, name, cell in draw(
        st.lists(st.tuples(st.integers(0, 15), st.sampled_from(names), odd_cells), max_size=3)
    ):
        rows[place % len(rows)][name] = cell
    comma, colon = draw(st.sampled_from([(",", ":"), (", ", ": "), ("\r\n\t,\n" + " " * 20, " :")]))
    fields = draw(st.fixed_dictionaries({}, optional={key: OPTIONS[key] for key in UNIFORM_OPTIONS}))
    if draw(st.booleans()):
        fields["columns"], texts = names, [f"[{comma.join(map(row.get, names))}]" for row in rows]
    else:
        keys = [json.dumps(name, ensure_ascii=draw(st.booleans())) + colon for name in names]
        texts = [f"{{{comma.join(map(str.__add__, keys, map(row.get, names)))} }}" for row in rows]
    members = draw(st.permutations([*fields.items(), ("rows", "ROWS")]))
    return json.dumps(dict(members)).replace('"ROWS"', f"[{comma.join(texts)}]").encode()


@settings(max_examples=300)
@given(
    name=st.sampled_from(["kinds", "numbers", "amount"]),
    body=uniform_bodies(),
    edits=st.just([]) | st.just([]) | damage,
)
def test_the_quick_way_for_uniform_rows_agrees_with_the_general_way(service, name, body, edits):
    body = damaged(body, edits) + b" " * SMALL_BYTES
    quick = service.post(f"/models/{name}/predict", body)
    with patch("service.http.routes.predict.split_rows", return_value=None):
        general = service.post(f"/models/{name}/predict", body)
    if general.status == 400:  # a wrong option may be found before the wrong JSON is
        assert quick.status >= 400
    else:
        assert (quick.status, quick.body) == (general.status, general.body)
    if quick.status == 200:
        assert_answers(quick.json(), json.loads(body), service.models[name])
