import numpy as np
import pytest

import glasswood
from tests.support.families import saved_family
from tests.support.models import customers
from tests.support.shapley import exact_shapley
from tests.support.students import as_student
from training import export
from training.trees.estimators import CARTClassifier


@pytest.mark.parametrize("name", ["student", "student-regression", "dtn-s", "bagged-linear"])
def test_steps_are_the_exact_shapley_values_of_each_layers_change(name, tmp_path):
    saved = saved_family(name, tmp_path)
    model = glasswood.load(tmp_path, device="cpu")
    rows, reference = saved.frame.iloc[[0, 200, 300]], saved.frame.iloc[5::150]
    steps = model.predict(rows, explain=["steps"], reference=reference).steps
    plain = model.predict(rows, explain=["contributions"], reference=reference)
    close = {"atol": 1e-5 * max(1, np.abs(plain.answer).max())}
    np.testing.assert_allclose(steps.values.sum(axis=1), plain.contributions.values, **close)

    coded, background = (model.coder.code(some).features for some in (rows, reference))
    for row, output in enumerate(plain.explained_numbers):
        options = model.options(
            explain=["layers"], explained_class=model.classes[output] if model.classes else None
        )

        def changes(mixtures, key=options.batch_key):
            outputs = model.run(mixtures, key)
            so_far = np.column_stack([outputs["estimate"][:, :-1], outputs["answer"][:, key.explained]])
            return np.diff(so_far.astype(float), axis=1, prepend=0)

        _, exact = exact_shapley(changes, coded[row], background)
        np.testing.assert_allclose(steps.values[row], exact.T, **close)


def test_walked_steps_add_up_and_a_column_moves_nothing_before_it_is_read(tmp_path):
    frame, churn = customers()
    frame = frame.assign(**{f"extra{n}": np.random.default_rng(n).normal(size=len(frame)) for n in range(6)})
    model = glasswood.load(export(as_student(CARTClassifier().fit(frame, churn)), tmp_path), device="cpu")
    rows = [*frame[:20].to_dict("records"), frame.iloc[0].to_dict() | {"tenure": "long"}]
    result = model.predict(rows, explain=["steps", "contributions"], on_error="row")
    steps, contributions = result.steps.values[:20], result.contributions
    assert np.isnan(result.steps.values[20]).all()
    np.testing.assert_allclose(steps.sum(axis=1), contributions.values[:20], atol=1e-12)
    np.testing.assert_allclose(
        contributions.base[:20] + steps.sum(axis=(1, 2)), result.answer[:20, model.manifest.positive]
    )
    unread = set(range(len(model.columns)))
    for layer in range(steps.shape[1]):
        unread -= set(model.stored.student.layer_columns(model.stored.features, layer))
        assert np.abs(steps[:, layer, sorted(unread)]).max() < 1e-6 < np.abs(steps[:, layer]).max()


def test_no_rows_have_no_steps(tmp_path):
    frame = saved_family("student", tmp_path).frame
    assert glasswood.load(tmp_path, device="cpu").predict(
        frame[:0], explain=["steps"]
    ).steps.values.shape == (0, 4, 5)
