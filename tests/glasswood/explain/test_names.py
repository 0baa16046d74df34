import json
from copy import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import glasswood
from glasswood.cli.inspect import inspect
from glasswood.store.manifest import Distillation
from tests.support.families import saved_family
from training import export

AGES = pd.DataFrame({"age": np.arange(90.0)})


@pytest.mark.parametrize(
    ("tree", "target", "names"),
    [
        (DecisionTreeClassifier, AGES.age >= 60, ["very low left: low age", "very high left: high age"]),
        (
            DecisionTreeClassifier,
            (AGES.age >= 60).map({True: "Bad", False: "Good"}),
            ["very low chance of Bad: low age", "very high chance of Bad: high age"],
        ),
        (DecisionTreeRegressor, AGES.age, ["low left: low age", "high left: high age"]),
        (
            DecisionTreeClassifier,
            pd.Series(["a"] * 40 + ["b"] * 30 + ["c"] * 20),
            ["mostly a: low age", "b or c: high age"],
        ),
    ],
)
def test_a_name_gives_the_level_and_what_sets_the_rows_apart(tree, target, names, tmp_path):
    export(tree(max_depth=1).fit(AGES, target), tmp_path, X=AGES, y=target, target="left")
    assert [node.name for node in glasswood.load(tmp_path, device="cpu").nodes(1)] == names


@pytest.mark.parametrize("name", ["student", "dtn-s", "bagged-linear"])
def test_names_differ_within_a_layer_and_do_not_depend_on_which_are_asked_for(name, tmp_path):
    saved_family(name, tmp_path)
    model = glasswood.load(tmp_path, device="cpu")
    for layer in range(1, model.stored.blend.n_layers + 1):
        names = [node.name for node in model.nodes(layer)]
        assert len(set(names)) == len(names)
        assert [model.nodes(layer, [node])[0].name for node in range(len(names))] == names


@pytest.mark.parametrize("name", ["student", "student-regression"])
def test_inspect_gives_a_students_layers_with_the_columns_that_move_them(name, tmp_path, capsys):
    frame = saved_family(name, tmp_path).frame
    model = glasswood.load(tmp_path, device="cpu")
    capsys.readouterr()
    inspect.callback(tmp_path, None, (), True)
    facts = json.loads(capsys.readouterr().out)
    inspect.callback(tmp_path, None, (), False)
    text = capsys.readouterr().out
    assert facts["distillation"] is None
    read = set()
    for layer in facts["student"]:
        read |= set(layer["columns"])
        assert f"Layer {layer['layer']} reads {', '.join(layer['columns'])}\n" in text
        assert all(node["name"] in text for node in layer["nodes"])
        assert sum(node["share"] for node in layer["nodes"]) == pytest.approx(1, abs=1e-5)
        assert {mark.column for node in model.nodes(layer["layer"]) for mark in node.columns} <= read

    def first_estimates(rows):
        return model.predict(rows, explain=["layers"]).layers[0].estimate

    moving = {
        column
        for column in frame
        if not np.allclose(
            first_estimates(frame.assign(**{column: frame[column].array[::-1]})), first_estimates(frame)
        )
    }
    assert moving == set(facts["student"][0]["columns"])


def test_inspect_says_how_the_student_compared(tmp_path, capsys):
    estimator = copy(saved_family("student", tmp_path / "plain").estimator)
    estimator.distillation_ = Distillation("student", teacher=0.4125, student=0.415, metric="log_loss")
    version = export(estimator, tmp_path / "distilled")
    capsys.readouterr()
    inspect.callback(version, None, (), True)
    expected = {
        "saved": "student",
        "teacher": 0.4125,
        "student": 0.415,
        "metric": "log_loss",
        "rows": "held_out",
        "against": "labels",
    }
    assert json.loads(capsys.readouterr().out)["distillation"] == expected
    inspect.callback(version, None, (), False)
    assert "log loss: 0.415 for the student, 0.4125 for its teacher" in capsys.readouterr().out
