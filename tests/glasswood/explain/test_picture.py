import numpy as np
import pytest

import glasswood
from glasswood.explain.picture import MOST_DRAWN, picture
from tests.support.families import saved_family


@pytest.mark.parametrize("n_rows", [1, 20])
@pytest.mark.parametrize("name", ["student", "student-regression", "blend", "ndf", "tao", "bagged-linear"])
def test_the_picture_holds_the_served_membership_and_its_ribbons_carry_it(name, n_rows, tmp_path):
    rows = saved_family(name, tmp_path).frame.iloc[::15][:n_rows]
    model = glasswood.load(tmp_path, device="cpu")
    options = {"explained_class": model.classes[1]} if model.classes else {}
    served = model.predict(rows, explain=["layers"], top_nodes=0, **options).layers
    drawn = picture(model.stored, model.coder.code(rows).features, 1 if model.classes else 0)

    before = np.ones(1)
    for stage, layer, size in zip(drawn.layers, served, model.stored.blend.layer_sizes, strict=True):
        held = np.bincount(layer.nodes.ravel(), layer.membership.ravel(), size) / n_rows
        for each in (each for spot in stage.spots for each in spot.strongest):
            assert each.membership == pytest.approx(held[each.node], abs=1e-5)
        assert len(stage.spots) <= (12 if size > MOST_DRAWN else size)
        sizes, values = np.array([(spot.membership, spot.value) for spot in stage.spots]).T
        if model.stored.student or not model.manifest.layers_end_at_answer:
            assert sizes @ values == pytest.approx(layer.estimate.mean(), rel=1e-4)
        flows = np.zeros((len(before), len(sizes)))
        for ribbon in stage.ribbons:
            flows[ribbon.source, ribbon.target] = ribbon.flow
        # Ribbons of under a thousandth are left out.
        assert flows.sum(axis=1) == pytest.approx(before, abs=1e-3 * len(sizes))
        assert flows.sum(axis=0) == pytest.approx(sizes, abs=1e-3 * len(before))
        before = sizes


def test_a_node_names_the_member_whose_path_passes_it(tmp_path):
    row = saved_family("blend", tmp_path).frame[:1]
    model = glasswood.load(tmp_path, device="cpu")
    routes = model.predict(row, explain=["path"]).path[0]
    on_routes = {(step.layer, step.node): route.member for route in routes for step in route.steps}
    stages = enumerate(picture(model.stored, model.coder.code(row).features, 0).layers, 1)
    listed = {
        (n, each.node): each.member for n, stage in stages for spot in stage.spots for each in spot.strongest
    }
    both = listed.keys() & on_routes.keys()
    assert len({listed[node] for node in both}) > 5
    assert all(listed[node] == on_routes[node] for node in both)
