import numpy as np
import pytest

from glasswood.backends.onnx.agreement import differing_output


def layer(nodes, membership):
    return {"nodes": np.tile(nodes, (20, 1, 1)), "membership": np.tile(np.float32(membership), (20, 1, 1))}


@pytest.mark.parametrize(
    ("membership", "nodes", "found_membership", "differing"),
    [
        ([0.6, 0.3, 0.1], [4, 5, 6], [0.6001, 0.2999, 0.1], None),
        ([0.6, 0.3, 0.1], [4, 5, 6], [0.5, 0.4, 0.1], "membership"),
        ([0.6, 0.3, 0.1], [4, 9, 6], [0.6, 0.3, 0.1], "nodes"),
        ([0.25, 0.25, 0.25], [5, 4, 6], [0.25, 0.25, 0.25], "nodes"),
        ([0.45001, 0.45, 0.1], [5, 4, 6], [0.45001, 0.45, 0.1], None),
        ([0.45, 0.45, 0.1], [5, 4, 6], [0.45001, 0.45, 0.1], None),
        ([0.6, 0.2, 0.1], [4, 5, 9], [0.6, 0.2, 0.1], None),
        ([1, 0, 0], [4, 6, 5], [1, 0, 0], None),
        ([1], [5], [1], "nodes"),
    ],
)
def test_nodes_may_differ_only_where_rounding_can_swap_them(membership, nodes, found_membership, differing):
    expected = layer([4, 5, 6][: len(nodes)], membership)
    assert differing_output(expected, layer(nodes, found_membership)) == differing


def test_a_few_rows_may_fall_on_the_other_side_of_a_split():
    def outputs(n_flipped, likeliest=None):
        answer = np.float32([[0, 0, 1]] * n_flipped + [[1, 0, 0]] * (20 - n_flipped))
        return {"answer": answer, "likeliest": answer.argmax(axis=1) if likeliest is None else likeliest}

    assert differing_output(outputs(0), outputs(1)) is None
    assert differing_output(outputs(0), outputs(5)) == "answer"
    assert differing_output(outputs(0), outputs(0, np.ones(20, int))) == "likeliest"
