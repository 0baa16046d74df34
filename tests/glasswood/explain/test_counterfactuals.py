import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import glasswood
import training
from glasswood.predict.model import Model
from tests.support.models import customer_dtn, customers, penguin_dtn, penguins
from training.trees.estimators.cart import CARTRegressor


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return glasswood.load(training.export(customer_dtn(), tmp_path_factory.mktemp("churn"), positive=True))


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def sent_back(model, rows, **options):
    """Each counterfactual, checked by predicting the changed row."""
    result = model.predict(rows, explain="counterfactual", **options)
    for row, label, found in zip(rows, result.labels, result.counterfactual, strict=True):
        if found is not None:
            again = model.predict([row | found.changes], **options)
            assert found.label == again.labels[0] != label
            assert found.probability == pytest.approx(
                again.probabilities[0, model.classes.index(found.label)], abs=1e-5
            )
            assert all(row[name] != value for name, value in found.changes.items())
    return result.counterfactual


def tree_of(frame, labels, folder):
    tree = DecisionTreeClassifier(random_state=0).fit(frame, labels)
    return glasswood.load(training.export(tree, folder, X=frame, y=labels))


@pytest.mark.parametrize("threshold", [None, 0.1, 0.8])
def test_each_flips_the_label_with_values_like_those_of_training(model, threshold):
    found = sent_back(model, records(customers(40, seed=1)[0]), threshold=threshold)
    assert None not in found
    trained_on = customers()[0]
    for name, value in itertools.chain.from_iterable(each.changes.items() for each in found):
        if name in ("contract", "paperless"):
            assert value in set(trained_on[name])
        else:
            assert trained_on[name].min() <= value <= trained_on[name].max()
            assert type(value) is int if name == "tenure" else value == round(value, 3)


def test_no_change_could_be_left_out(model):
    rows = records(customers(60, seed=2)[0])
    several = [pair for pair in zip(rows, sent_back(model, rows), strict=True) if len(pair[1].changes) > 1]
    assert several
    for row, found in several:
        fewer = [row | found.changes | {name: row[name]} for name in found.changes]
        assert found.label not in model.predict(fewer).labels


def test_frozen_columns_are_left_alone(model):
    rows = records(customers(30, seed=3)[0])
    found = [each for each in sent_back(model, rows, frozen=["Tenure", "contract"]) if each]
    assert found and all({"tenure", "contract"}.isdisjoint(each.changes) for each in found)
    assert sent_back(model, rows[:2], frozen=model.columns) == [None, None]
    with pytest.raises(glasswood.InputError, match=r"frozen names 'tenur'.*did you mean 'tenure'"):
        model.predict(rows, explain="counterfactual", frozen=["tenur"])


def test_a_move_stops_just_past_the_boundary(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"score": rng.integers(100, size=3000), "other": rng.random(3000)})
    model = tree_of(frame, frame.score >= 63, tmp_path)
    up, down = sent_back(model, [{"score": 20, "other": 0.5}, {"score": 95, "other": 0.5}])
    assert (up.changes, down.changes) == ({"score": 63}, {"score": 62})


def test_changes_that_help_only_together_are_found(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((4000, 6)), columns=list("abcdef"))
    model = tree_of(frame, (frame[["a", "c", "e"]] > 0.6).all(axis=1), tmp_path)
    (found,) = sent_back(model, [dict.fromkeys("abcdef", 0.1)])
    assert found.changes == pytest.approx(dict.fromkeys("ace", 0.6), abs=0.02)


def test_no_value_is_made_up_in_the_gap_between_common_ones(tmp_path):
    frame = pd.DataFrame({"term": [36, 60] * 100})
    (found,) = sent_back(tree_of(frame, frame.term == 60, tmp_path), [{"term": 36}])
    assert found.changes == {"term": 60}


def test_there_is_none_where_no_row_could_have_the_other_label(model):
    assert sent_back(model, records(customers(3)[0]), threshold=0) == [None] * 3


def test_with_more_classes_it_leads_to_the_one_asked_for(tmp_path):
    model = glasswood.load(training.export(penguin_dtn(), tmp_path))
    rows = records(penguins()[0][:10])
    assert None not in sent_back(model, rows)
    for wanted in ("Gentoo", "Chinstrap"):
        assert {each.label for each in sent_back(model, rows, explained_class=wanted)} == {wanted}


def test_the_work_stays_within_what_the_model_declares(model):
    sizes = []

    class Counting:
        def __init__(self, runner):
            self.run = lambda coded, explained=-1: sizes.append(len(coded)) or runner.run(coded, explained)

    counted = Model(model.stored, "churn", 1, device="cpu", wrap_runner=Counting)
    bound = counted.runs_per_row(counted.options(explain="counterfactual"))
    for row, threshold in itertools.product(records(customers(10)[0]), (0, 0.02, 0.5)):
        sizes.clear()
        counted.predict([row], explain="counterfactual", threshold=threshold)
        assert 1 < sum(sizes) <= bound


def test_a_bad_row_has_none_and_a_regression_refuses(model, tmp_path):
    (row,) = records(customers(1)[0])
    result = model.predict([row | {"noise": "loud"}, row], explain="counterfactual", on_error="row")
    assert [each is None for each in result.counterfactual] == [True, False]
    frame = customers()[0]
    regression = glasswood.load(training.export(CARTRegressor().fit(frame, frame.noise), tmp_path))
    with pytest.raises(glasswood.InputError, match="a regression has none"):
        regression.predict([row], explain="counterfactual")


def test_two_moderate_moves_are_preferred_to_one_far_into_a_tail(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(4000, 2)), columns=["a", "b"])
    model = tree_of(frame, (frame.a > 12) | (frame > 1.5).all(axis=1), tmp_path)
    (found,) = sent_back(model, [{"a": 1, "b": 1}])
    assert found.changes == pytest.approx({"a": 1.5, "b": 1.5}, abs=0.05)
