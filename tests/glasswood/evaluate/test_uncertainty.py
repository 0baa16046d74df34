import numpy as np
import pytest
from scipy import stats

from glasswood.evaluate.uncertainty import bootstrap_intervals, ratio_interval, share_interval


@pytest.mark.parametrize("n_rows", [200, 100_000])
def test_a_means_interval_is_the_textbooks(n_rows):
    values = np.random.default_rng(1).exponential(size=n_rows)
    mean, (low, high) = bootstrap_intervals(lambda rows: {"mean": values[rows].mean()}, n_rows)["mean"]
    assert mean == values.mean()
    # 200 resamples estimate a standard error to about 5 %.
    assert (high - low) / 2 == pytest.approx(1.96 * stats.sem(values), rel=0.15)


def test_a_few_rows_give_no_interval():
    assert bootstrap_intervals(lambda rows: {"most": rows.max()}, 5) == {"most": (4, None)}


@pytest.mark.parametrize(("hits", "n_rows"), [(0, 12), (5, 12), (12, 12), (30, 1000)])
def test_a_shares_interval_is_wilsons(hits, n_rows):
    wanted = stats.binomtest(hits, n_rows).proportion_ci(method="wilson")
    assert share_interval(hits / n_rows, np.full(n_rows, 3.0)) == pytest.approx(tuple(wanted), abs=1e-6)


def test_a_ratios_interval_holds_the_true_ratio_19_times_in_20():
    rng, held = np.random.default_rng(0), []
    for top, bottom in zip(
        rng.binomial(40, 0.1, 2000) / 40, rng.binomial(400, 0.25, 2000) / 400, strict=True
    ):
        low, high = ratio_interval(
            top, share_interval(top, np.ones(40)), bottom, share_interval(bottom, np.ones(400))
        )
        held.append(low <= 0.4 <= high)
    assert 0.93 < np.mean(held) < 0.97
