import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import glasswood
from glasswood.backends.onnx.nvidia import why_no_gpu
from tests.support.families import FAMILIES, saved_family


@pytest.fixture(scope="module", params=FAMILIES)
def saved(request, tmp_path_factory):
    return saved_family(request.param, tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def model(saved):
    return glasswood.load(saved.folder, device="cpu")


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    saved = saved_family("dtn-d", tmp_path_factory.mktemp("churn"))
    return glasswood.load(saved.folder, device="cpu"), saved.frame


def dense(layer, size):
    membership = np.zeros((len(layer.nodes), size))
    np.put_along_axis(membership, layer.nodes, layer.membership, axis=1)
    return membership


def test_the_saved_model_answers_as_the_estimator_does(saved, model):
    result = model.predict(saved.frame)
    if model.classes:
        np.testing.assert_allclose(
            result.probabilities, saved.estimator.predict_proba(saved.frame), atol=1e-5
        )
        assert result.labels.tolist() == saved.estimator.predict(saved.frame).tolist()
    else:
        np.testing.assert_allclose(result.values, saved.estimator.predict(saved.frame), rtol=1e-5)


def test_model_onnx_gives_the_same_in_bare_onnxruntime(saved, model):
    """Coded here from model.json alone."""
    manifest = json.loads((saved.folder / "1" / "model.json").read_text())
    coded = [
        saved.frame[column["name"]].map({name: code for code, name in enumerate(column["categories"])})
        if column["kind"] == "category"
        else saved.frame[column["name"]] - column.get("offset", 0)
        for column in manifest["columns"]
    ]
    session = onnxruntime.InferenceSession(
        saved.folder / "1" / "model.onnx", providers=["CPUExecutionProvider"]
    )
    arrays = session.run(None, {"features": np.column_stack(coded).astype(np.float32)})
    outputs = {output.name: array for output, array in zip(session.get_outputs(), arrays, strict=True)}
    result = model.predict(saved.frame, explain=["layers"], top_nodes=0)
    answer = outputs["probabilities"] if model.classes else outputs["value"][:, None]
    np.testing.assert_allclose(answer, result.answer, rtol=1e-5, atol=1e-6)
    for number, (layer, size) in enumerate(
        zip(result.layers, model.stored.blend.layer_sizes, strict=True), 1
    ):
        membership = dense(layer, size)
        if (nodes := outputs.get(f"nodes_{number}")) is not None:
            assert (np.take_along_axis(membership, nodes, axis=1) > 0).all()
        if (spread := outputs.get(f"membership_{number}")) is not None:
            np.testing.assert_allclose(spread, membership[:, : spread.shape[1]], atol=1e-6)
        assert nodes is not None or spread is not None


def test_memberships_sum_to_one_and_come_strongest_first_with_ties_to_the_lower_id(saved, model):
    everything = model.predict(saved.frame, explain=["layers"], top_nodes=0).layers
    for layer in everything:
        np.testing.assert_allclose(layer.membership.sum(axis=1), 1, atol=1e-5)
        order = np.lexsort((layer.nodes, -layer.membership))
        np.testing.assert_array_equal(order, np.broadcast_to(np.arange(order.shape[1]), order.shape))
    for top in (1, 3, 5):
        for cut, whole in zip(
            model.predict(saved.frame, explain=["layers"], top_nodes=top).layers, everything, strict=True
        ):
            np.testing.assert_array_equal(cut.nodes, whole.nodes[:, :top])
            np.testing.assert_array_equal(cut.membership, whole.membership[:, :top])


@pytest.mark.parametrize("explained_class", [None, 0])
def test_estimates_and_profiles_are_what_the_training_rows_suggest(saved, model, explained_class):
    asked = model.classes[0] if model.classes and explained_class is not None else None
    result = model.predict(saved.frame, explain=["layers"], top_nodes=0, explained_class=asked)
    target = saved.target.to_numpy()
    outcomes = target[:, None] == np.array(model.classes, dtype=object) if model.classes else target[:, None]
    for number, (layer, size) in enumerate(
        zip(result.layers, model.stored.blend.layer_sizes, strict=True), 1
    ):
        membership = dense(layer, size)
        at_node = membership.T @ outcomes / np.maximum(membership.sum(axis=0), 1e-30)[:, None]
        wanted = (membership @ at_node)[np.arange(len(target)), result.explained_numbers]
        if not model.manifest.layers_end_at_answer:
            np.testing.assert_allclose(layer.estimate, wanted, rtol=1e-4, atol=1e-5)
        profiles = model.nodes(number)
        np.testing.assert_allclose([p.membership for p in profiles], membership.mean(axis=0), atol=1e-5)
        busiest = max(profiles, key=lambda profile: profile.membership)
        np.testing.assert_allclose(
            busiest.class_mix or [busiest.mean], at_node[busiest.node], rtol=1e-4, atol=1e-5
        )
        for mark in busiest.columns:
            cells = saved.frame[mark.column]
            if mark.kind == "value" and cells.notna().all():
                assert mark.mean == pytest.approx(
                    np.average(cells, weights=membership[:, busiest.node]), rel=1e-3
                )
            elif mark.kind == "equals":
                is_it = cells.astype(str).str.lower() == mark.category.lower()
                assert mark.mean == pytest.approx(
                    np.average(is_it, weights=membership[:, busiest.node]), abs=1e-3
                )


def test_a_path_passes_through_nodes_that_hold_the_row(saved, model):
    result = model.predict(saved.frame[:5], explain=["layers", "path"], top_nodes=0)
    for row, routes in enumerate(result.path):
        assert [route.member for route in routes] == list(range(len(routes)))
        for route in routes:
            for step in route.steps:
                layer = result.layers[step.layer - 1]
                assert layer.membership[row][layer.nodes[row] == step.node].item() >= route.weight * 0.999


def test_no_rows_and_many_rows(saved, model):
    nothing = model.predict(saved.frame[:0], explain=["layers", "path", "contributions"])
    assert len(nothing) == 0 and nothing.path == [] and len(nothing.layers[0].nodes) == 0
    picks = np.random.default_rng(0).integers(len(saved.frame), size=9000)
    many = model.predict(saved.frame.iloc[picks], explain=["layers"])
    few = model.predict(saved.frame, explain=["layers"])
    np.testing.assert_allclose(many.answer, few.answer[picks], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(many.layers.estimate, few.layers.estimate[picks], rtol=1e-5, atol=1e-5)


def test_absurd_numbers_get_a_finite_answer_and_a_warning(saved, model):
    numbers = saved.frame.select_dtypes("number").columns
    result = model.predict(
        saved.frame[:2].assign(**{name: [1e300, -3e38] for name in numbers}), explain=["layers"]
    )
    assert np.isfinite(result.answer).all() and np.isfinite(result.layers.estimate).all()
    assert {(w.code, w.column) for w in result.warnings[1]} == {("out_of_range", name) for name in numbers}


def test_an_unseen_category_is_treated_as_missing_and_named(churn):
    model, frame = churn
    result = model.predict(frame.iloc[[0, 0, 0]].assign(contract=["yearly", "weekly", None]))
    np.testing.assert_array_equal(result.probabilities[1], result.probabilities[2])
    assert list(result.warnings) == [1] and "'weekly'" in result.warnings[1][0].message
    assert not model.predict(frame).warnings


def test_the_threshold_moves_labels_and_labels_keep_their_type(churn):
    model, frame = churn
    assert model.classes[model.manifest.positive] is True  # the rarer
    result = model.predict(frame, threshold=0.2)
    assert result.labels.dtype == bool and result.explained.all()
    np.testing.assert_array_equal(result.labels, result.probabilities[:, 1] >= 0.2)
    assert result.labels.sum() > model.predict(frame).labels.sum()


def test_a_bad_row_fails_the_call_or_only_itself(churn):
    model, frame = churn
    rows = frame[:3].astype({"tenure": object})
    rows.loc[1, "tenure"] = "long"
    with pytest.raises(glasswood.InputError, match="row 1, column 'tenure'"):
        model.predict(rows)
    kinds = ["layers", "path", "scores", "contributions"]
    result, clean = (
        model.predict(rows, on_error="row", explain=kinds),
        model.predict(frame[:3], explain=kinds),
    )
    assert list(result.errors) == [1] and result.labels[1] is None and result.path[1] == []
    for found, wanted in [
        (result.probabilities, clean.probabilities),
        (result.layers[0].membership, clean.layers[0].membership),
        (result.contributions.values, clean.contributions.values),
        (result.scores.answer, clean.scores.answer),
    ]:
        assert np.isnan(found[1]).all()
        np.testing.assert_array_equal(found[::2], wanted[::2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"explain": ["layer"]}, "did you mean 'layers'"),
        ({"top_nodes": -1}, "top_nodes must be"),
        ({"threshold": float("nan")}, "threshold must be from 0 to 1"),
        ({"explained_class": "maybe"}, "no class 'maybe'"),
        ({"effort": 0}, "effort must be"),
        ({"on_error": "skip"}, "'fail' or 'row'"),
        ({"reference": [{"tenure": "x"}], "allow_absent": True}, "reference row 0, column 'tenure'"),
    ],
)
def test_a_bad_option_is_named(churn, options, message):
    with pytest.raises(glasswood.InputError, match=message):
        churn[0].predict(churn[1][:1], **options)


def test_a_forest_has_no_scores(tmp_path):
    saved = saved_family("fao", tmp_path)
    with pytest.raises(glasswood.InputError, match="only to DTNs and soft trees"):
        glasswood.load(saved.folder).predict(saved.frame, explain=["scores"])


@pytest.mark.skipif(why_no_gpu() is None, reason="there is a GPU here")
def test_without_a_gpu_cuda_is_refused_and_auto_says_why(tmp_path):
    folder = saved_family("dtn-s", tmp_path).folder
    with pytest.raises(glasswood.DeviceError, match="cannot run on CUDA: "):
        glasswood.load(folder, device="cuda")
    model = glasswood.load(folder)
    assert model.device == "cpu" and why_no_gpu() in model.device_note


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("main(['--help'])", "numpy torch sklearn numba onnxruntime fastapi"),
        ("main(['score', MODEL, CSV, '--out', MODEL + '.csv'])", "torch sklearn numba scipy"),
        ("main(['train', CSV, '--target', 'species', '--model', 'cart', '--out', MODEL])", "torch"),
    ],
)
def test_commands_load_only_what_they_need(code, absent, tmp_path):
    folder = saved_family("dtn-s", tmp_path / "model").folder
    script = f"""
import sys
from glasswood.cli.root import main
MODEL, CSV = {str(folder)!r}, "models/penguins.csv"
try:
    {code}
except SystemExit as ended:
    assert ended.code == 0
assert not set({absent.split()}) & set(sys.modules), set({absent.split()}) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
