"""Programs written against a release keep working, and the model folders that it wrote open, whole."""

import copy
import csv
import json
import tomllib
from contextlib import ExitStack
from functools import cache

import jsonschema
import pytest

import glasswood
from tests.release.answers import ask, differences
from tests.release.promises import additions, breaks, openapi_facts, recorded_facts
from tests.release.releases import ADDITIONS, read_json, releases
from tests.release.surface import observe, signature_facts
from tests.support.commands import run_glasswood
from tests.support.server import ROOT, running_server

OLDEST, NEWEST = releases()[0], releases()[-1]
each_model = pytest.mark.parametrize(
    ("release", "name"),
    [
        pytest.param(release, folder.name, id=f"{release.name}-{folder.name}")
        for release in releases()
        for folder in sorted((release / "models").iterdir())
    ],
)


@pytest.fixture(scope="module")
def server_of():
    with ExitStack() as stack:
        yield cache(lambda release: stack.enter_context(running_server(release / "models")))


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    document, facts = observe(OLDEST, tmp_path_factory.mktemp("surface"))
    return facts | openapi_facts(document)


@pytest.mark.parametrize("release", releases(), ids=lambda release: release.name)
def test_nothing_that_was_public_is_broken(release, today):
    assert breaks(recorded_facts(release), today) == []


def test_all_that_is_public_is_recorded(today):
    assert additions(recorded_facts(NEWEST), today) == read_json(ADDITIONS), (
        "if this is meant to be public for good, run `python -m tests.release.record additions`"
    )


def test_the_version_is_the_same_in_both_places():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == glasswood.__version__


@each_model
def test_a_released_model_is_served_as_it_was(release, name, server_of):
    recorded = read_json(release / f"answers/{name}.json")
    said = ask(server_of(release), name, recorded.pop("request"))
    assert list(differences(recorded, said)) == []


@each_model
def test_a_released_model_answers_in_python_and_in_score(release, name, tmp_path):
    recorded = read_json(release / f"answers/{name}.json")
    rows, predictions = recorded["request"]["rows"], recorded["response"]["predictions"]
    result = glasswood.load(release / "models" / name, device="cpu").predict(rows)
    table, scored = tmp_path / "rows.json", tmp_path / "scored.csv"
    table.write_text(json.dumps(rows))
    ran = run_glasswood("score", release / "models" / name, table, "--out", scored, "--device", "cpu")
    assert ran.status == 0, ran.err
    _, *lines = csv.reader(scored.read_text("utf-8").splitlines())
    if result.classes:
        assert repr(result.labels.tolist()) == repr([each["label"] for each in predictions])
        expected = [each["probabilities"] for each in predictions]
        found = result.probabilities.tolist(), [list(map(float, line[1:-2])) for line in lines]
    else:
        expected = [each["value"] for each in predictions]
        found = result.values.tolist(), [float(line[0]) for line in lines]
    assert list(differences([expected] * 2, list(found))) == []


@pytest.mark.parametrize("kind", ["model", "trees"])
def test_released_files_fit_the_published_schemas(kind):
    validator = jsonschema.Draft202012Validator(read_json(ROOT / f"glasswood/schemas/{kind}.schema.json"))
    files = [path for release in releases() for path in release.glob(f"models/*/*/{kind}.json")]
    assert len(files) >= 10
    for path in files:
        validator.validate(read_json(path))


def test_the_newest_record_has_every_link_and_every_kind_of_term_and_label():
    forests = [each for path in NEWEST.glob("models/*/*/trees.json") for each in read_json(path)["forests"]]
    manifests = [read_json(path) for path in NEWEST.glob("models/*/*/model.json")]
    assert {forest["link"] for forest in forests} >= {"average", "vote", "median", "sum", "softmax"}
    kinds = {term["kind"] for forest in forests for term in forest["terms"]}
    assert kinds == {"value", "log", "equals", "rare", "missing"}
    assert {type(label) for each in manifests for label in each["classes"]} == {str, bool, int, float}
    columns = [column for each in manifests for column in each["columns"]]
    assert {column["kind"] for column in columns} >= {"number", "category", "boolean", "date"}


@pytest.mark.skipif(NEWEST == OLDEST, reason="no record has the second format yet")
def test_the_newest_record_has_all_that_the_second_format_added():
    forests = [each for path in NEWEST.glob("models/*/*/trees.json") for each in read_json(path)["forests"]]
    assert "exp" in {forest["link"] for forest in forests}
    manifests = [read_json(path) for path in NEWEST.glob("models/*/*/model.json")]
    for field in ("layers_end_at_answer", "increasing", "decreasing", "exposure", "intervals"):
        assert any(each[field] for each in manifests), field
    columns = [column for each in manifests for column in each["columns"]]
    assert {column["kind"] for column in columns} >= {"time", "text"}
    for field in ("unit", "thousands", "date_order", "time_zone", "levels"):
        assert any(column.get(field) for column in columns), field
    encodings = [each for column in columns for each in column.get("encodings", ())]
    assert {each["kind"] for each in encodings} == {"target_mean", "text_score", "days_since"}
    assert any(len(each.get("by", ())) > 1 for each in encodings)


def _schema(document, name):
    return document["components"]["schemas"][name]


def _field(document, name, field):
    return _schema(document, name)["properties"][field]


API_CHANGES = {
    "a route goes": (True, lambda api: api["paths"].pop("/readyz")),
    "a field goes": (True, lambda api: _schema(api, "Layer")["properties"].pop("estimate")),
    "a field may be absent": (True, lambda api: _schema(api, "Layer")["required"].remove("nodes")),
    "a type changes": (True, lambda api: _field(api, "Layer", "estimate").update(type="string")),
    "a default changes": (True, lambda api: _field(api, "PredictRequest", "top_nodes").update(default=4)),
    "more is required": (True, lambda api: _schema(api, "PredictRequest")["required"].append("model")),
    "a limit tightens": (True, lambda api: _field(api, "PredictRequest", "effort").update(maximum=9)),
    "a limit appears": (True, lambda api: _field(api, "PredictRequest", "rows").update(maxItems=9)),
    "a choice goes": (True, lambda api: _field(api, "PredictRequest", "on_error")["enum"].pop()),
    "a route comes": (False, lambda api: api["paths"].update({"/new": api["paths"]["/readyz"]})),
    "a field comes": (False, lambda api: _schema(api, "PredictRequest")["properties"].update(new={})),
    "a limit loosens": (False, lambda api: _field(api, "PredictRequest", "effort").update(maximum=1e9)),
    "a choice comes": (False, lambda api: _field(api, "PredictRequest", "on_error")["enum"].append("new")),
}


@pytest.mark.parametrize(("is_break", "change"), API_CHANGES.values(), ids=API_CHANGES)
def test_a_break_of_the_api_is_told_from_an_addition(is_break, change):
    document = read_json(OLDEST / "openapi.json")
    change(changed := copy.deepcopy(document))
    old, new = openapi_facts(document), openapi_facts(changed)
    assert bool(breaks(old, new)) == is_break
    assert is_break or additions(old, new)


@pytest.mark.parametrize(
    ("is_break", "changed"),
    [
        (True, lambda file, mode=1: None),
        (True, lambda path, mode=2: None),
        (True, lambda path, *, mode=1: None),
        (True, lambda path, new=0, mode=1: None),
        (True, lambda path, mode=1, *, new: None),
        (False, lambda path, mode=1, new=0: None),
        (False, lambda path="", mode=1: None),
    ],
)
def test_a_break_of_a_signature_is_told_from_an_addition(is_break, changed):
    old, new = signature_facts("f", lambda path, mode=1: None), signature_facts("f", changed)
    assert bool(breaks(old, new)) == is_break
    assert is_break or additions(old, new)


@pytest.mark.parametrize(
    ("count", "change"),
    [
        (1, {"label": 1}),
        (1, {"probabilities": [0.25, 0.751]}),
        (1, {"probabilities": [0.25, float("nan")]}),
        (1, {"probabilities": [0.25]}),
        (1, {"path": [{}]}),
        (1, {"path": [{"node": 4}]}),
        (0, {"probabilities": [0.25, 0.750001], "new": 1}),
    ],
)
def test_a_changed_answer_is_told_from_rounding_and_from_a_new_field(count, change):
    answer = {"label": True, "probabilities": [0.25, 0.75], "path": [{"node": 3}]}
    assert len(list(differences(answer, answer | change))) == count
