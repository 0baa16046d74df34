import msgspec
import numpy as np
import pytest
from scipy.stats import norm

from glasswood.columns.kinds import NumberColumn, features_of
from glasswood.model.intervals import Intervals
from glasswood.predict.intervals import Bounder
from training.rows import Rows
from training.saving.intervals import fit_intervals

COLUMNS = [NumberColumn(name=name) for name in ("size", "doubt", "other")]


def outcomes(n_rows, seed, noise=lambda coded: 1.0, center=0.0):
    """Rows whose true mean is `size`, and the answers of a model that knows it."""
    rng = np.random.default_rng(seed)
    coded = rng.random((n_rows, 3), np.float32)
    coded[rng.random(n_rows) < 0.1, 1] = np.nan
    answers = center + 10 * coded[:, :1]
    return Rows(coded, answers[:, 0] + noise(coded) * rng.normal(size=n_rows), np.ones(n_rows)), answers


def bounds(intervals, rows, answers, level):
    stored = msgspec.json.decode(msgspec.json.encode(intervals), type=Intervals)
    lower, upper = Bounder(stored, features_of(COLUMNS)).bounds(rows.coded, answers[:, 0], level)
    return lower, upper, (lower <= rows.targets) & (rows.targets <= upper)


def by_doubt(coded):
    return np.nan_to_num(0.2 + 3 * coded[:, 1] ** 2, nan=5)


def test_with_even_noise_the_width_is_that_of_the_normal_distribution():
    intervals, new = fit_intervals(COLUMNS, *outcomes(5000, 0)), outcomes(20_000, 1)
    for level in (0.5, 0.8, 0.9, 0.975, 0.99):
        lower, upper, held = bounds(intervals, *new, level)
        width = 2 * norm.ppf(0.5 + level / 2)
        assert held.mean() == pytest.approx(level, abs=0.015)
        assert np.quantile(upper - lower, [0.05, 0.95]) == pytest.approx(width, rel=0.1)


def test_they_are_wider_where_the_noise_is_and_narrower_on_average_than_a_constant_width():
    rows, answers = outcomes(20_000, 1, by_doubt)
    lower, upper, held = bounds(fit_intervals(COLUMNS, *outcomes(3000, 0, by_doubt)), rows, answers, 0.9)
    assert held.mean() == pytest.approx(0.9, abs=0.015)
    assert np.corrcoef(upper - lower, by_doubt(rows.coded))[0, 1] > 0.9
    assert (upper - lower).mean() < 0.95 * 2 * np.quantile(np.abs(rows.targets - answers[:, 0]), 0.9)
    assert held[np.isnan(rows.coded[:, 1])].mean() > 0.8


@pytest.mark.parametrize(("n_rows", "level"), [(19, 0.9), (80, 0.9), (30, 0.99)])
def test_few_rows_still_cover_on_average(n_rows, level):
    rows, answers = outcomes(10_000, 1000)
    fits = (fit_intervals(COLUMNS, *outcomes(n_rows, seed)) for seed in range(3000 // n_rows))
    coverage = np.mean([bounds(fit, rows, answers, level)[2].mean() for fit in fits])
    assert level - 0.015 < coverage < level + 0.04


def test_a_rows_weight_counts_as_copies_of_it():
    rows, answers = outcomes(4000, 0)
    is_noisy = np.arange(4000) % 2 == 0
    targets = answers[:, 0] + (rows.targets - answers[:, 0]) * np.where(is_noisy, 10, 1)
    weighted = Rows(rows.coded, targets, np.where(is_noisy, 0.01, 1))
    lower, upper, _ = bounds(fit_intervals(COLUMNS, weighted, answers), rows, answers, 0.8)
    assert np.mean(upper - lower) == pytest.approx(2 * 1.3, rel=0.1)


def test_they_stop_at_zero_if_the_targets_do_and_always_hold_the_answer():
    rows, answers = outcomes(2000, 0)
    assert bounds(fit_intervals(COLUMNS, rows, answers), rows, answers, 0.9)[0].min() < -1
    counts = Rows(rows.coded, np.random.default_rng(0).poisson(answers[:, 0]) * 1.0, rows.weights)
    intervals = fit_intervals(COLUMNS, counts, answers)
    assert bounds(intervals, counts, answers, 0.9)[0].min() == 0
    for extreme in (-5, 3e38):
        lower, upper, _ = bounds(intervals, counts, np.full_like(answers, extreme), 0.99)
        assert (lower <= np.float32(extreme)).all() and (np.float32(extreme) <= upper).all()
        assert np.isfinite(upper).all()


def test_a_model_that_makes_no_error_has_no_width():
    rows, answers = outcomes(200, 0, lambda coded: 0)
    lower, upper, held = bounds(fit_intervals(COLUMNS, rows, answers), rows, answers, 0.99)
    assert held.all() and (lower == upper).all()


def test_there_are_none_for_classes_or_from_a_handful_of_rows():
    rows, answers = outcomes(100, 0)
    assert fit_intervals(COLUMNS, Rows(rows.coded, np.arange(100) % 2, rows.weights), answers) is None
    assert fit_intervals(COLUMNS, *outcomes(4, 0)) is None


def test_stored_intervals_that_are_damaged_or_of_other_columns_are_told():
    intervals = fit_intervals(COLUMNS, *outcomes(1000, 0, by_doubt))
    assert intervals.fits(COLUMNS) and not intervals.fits(COLUMNS[:1])
    for damage in ({"quantiles": [1.0]}, {"factors": [{"feature": None, "edges": [1.0], "logs": [0.0]}]}):
        with pytest.raises(msgspec.ValidationError):
            msgspec.convert(msgspec.to_builtins(intervals) | damage, Intervals)
