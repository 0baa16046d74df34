import numpy as np
import onnxruntime
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import glasswood
from glasswood.columns.kinds import NumberColumn, features_of
from tests.support.blends import saved_blend
from tests.support.families import saved_family
from training.report.sections.maps import principal_plane, strongest_nodes


def test_the_plane_is_scikit_learns_and_ignores_empty_and_constant_columns():
    rng = np.random.default_rng(0)
    # Whole numbers in a short range tie at their extremes, so that none is trimmed as an outlier.
    table = (rng.normal(size=(300, 2)) @ rng.normal(size=(2, 4)) * 3).round().clip(-2, 2) * [1, 10, 100, 1000]
    coded = np.column_stack([table, np.full(300, 0.1), np.full(300, np.nan)]).astype(np.float32)
    plane, variance = principal_plane(features_of([NumberColumn(name) for name in "abcdef"]), coded)
    pca = PCA(2)
    np.testing.assert_allclose(np.abs(plane), np.abs(pca.fit_transform(scale(table))), atol=1e-6)
    assert variance == pytest.approx(pca.explained_variance_ratio_.sum())


def test_a_blend_is_mapped_by_the_strongest_node_of_its_first_network(tmp_path):
    saved = saved_blend(tmp_path / "model", tmp_path)
    model = glasswood.load(saved.folder, device="cpu")
    graph = onnxruntime.InferenceSession(
        saved.folder / "1" / "model.onnx", providers=["CPUExecutionProvider"]
    )
    features = {"features": model.coder.code(saved.frame).features}
    for place, layer in enumerate(model.predict(saved.frame, explain=["layers"], top_nodes=0).layers):
        first_network = np.hsplit(graph.run([f"membership_{place + 1}"], features)[0], 2)[0]
        np.testing.assert_array_equal(strongest_nodes(model, place, layer), first_network.argmax(axis=1))


def test_a_forest_is_mapped_by_the_path_through_its_heaviest_tree(tmp_path):
    saved = saved_family("adaboost-median", tmp_path / "model")
    model = glasswood.load(saved.folder, device="cpu")
    result = model.predict(saved.frame, explain=["layers", "path"], top_nodes=0)
    expected = [max(routes, key=lambda route: route.weight).steps[0].node for routes in result.path]
    assert strongest_nodes(model, 0, result.layers[0]).tolist() == expected
