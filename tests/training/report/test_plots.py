import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.report.plots import Axis, Plot


@given(st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=1, max_size=4))
def test_an_axis_encloses_any_numbers_with_a_few_distinct_labels(values):
    axis = Axis.around("x", values)
    assert 2 <= len(set(axis.labels)) == len(axis.ticks) <= 9
    assert all(-1e-6 <= place <= 1 + 1e-6 for place in axis.scaled(values, 0, 1))


def test_labels_are_round_and_short():
    assert Axis.around("x", [0.1, 0.52]).labels == ("0.1", "0.2", "0.3", "0.4", "0.5", "0.6")
    assert Axis.around("x", [-30_000, 140_000]).labels == ("-50k", "0", "50k", "100k", "150k")


def test_greater_values_lie_to_the_right_and_higher():
    plot = Plot(Axis.of_shares("x"), Axis.of_shares("y"))
    left, right, top, bottom = plot.frame
    assert plot.across([0, 1]) == pytest.approx([left, right])
    assert plot.down([0, 1]) == pytest.approx([bottom, top])
