import numpy as np
import pytest
from scipy import special, stats

from glasswood.errors import InputError
from glasswood.evaluate.comparison import compare_answers
from glasswood.evaluate.scoring import Scoring

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, 2000)
TARGETS = (RNG.random(2000) < special.expit(LOGITS)).astype(int)
ONES = np.ones(2000)
YES_NO = Scoring(("no", "yes"), 1, 0.3)


def answers_of(logits):
    return np.column_stack([special.expit(-logits), special.expit(logits)])


def test_the_interval_is_that_of_a_paired_test():
    true, blurred = answers_of(LOGITS), answers_of(LOGITS + np.random.default_rng(1).normal(0, 0.5, 2000))
    found = compare_answers(true, blurred, TARGETS, ONES, YES_NO, YES_NO)
    losses = [-np.log(each[np.arange(2000), TARGETS]) for each in (true, blurred)]
    low, high = stats.ttest_rel(*losses).confidence_interval()
    assert found.metrics["log_loss"].interval == pytest.approx((low, high), abs=0.1 * (high - low))
    assert stats.ttest_ind(*losses).pvalue > 0.05  # unpaired, the difference would be lost
    assert (found.verdict, found.metrics["auc"].verdict) == ("better", "better")
    assert found.disagreement == np.mean((true[:, 1] >= 0.3) != (blurred[:, 1] >= 0.3))
    assert compare_answers(blurred, true, TARGETS, ONES, YES_NO, YES_NO).verdict == "worse"


def test_a_model_equals_itself_whatever_the_order_of_classes_and_the_positive_one():
    answers = answers_of(LOGITS)
    found = compare_answers(answers, answers[:, ::-1], TARGETS, ONES, YES_NO, Scoring(("yes", "no"), 1, 0.7))
    assert {(each.difference, each.verdict) for each in found.metrics.values()} == {(0, "unclear")}
    assert found.disagreement == 0


def test_a_tie_goes_to_each_model_s_own_positive_class():
    ties, scorings = answers_of(0 * LOGITS), [Scoring(("no", "yes"), positive, 0.5) for positive in (1, 0)]
    found = compare_answers(ties, ties, TARGETS, ONES, *scorings)
    assert (found.disagreement, found.metrics["accuracy"].other) == (1, np.mean(TARGETS == 0))


def test_a_regression_counts_rows_by_their_weights():
    values, weights = LOGITS[:, None], np.arange(2000) % 2 * 1.0
    spoiled = values + np.where(weights, 2, 100)[:, None]
    found = compare_answers(spoiled, values, LOGITS, weights, Scoring(), Scoring())
    assert (found.rows, found.metric, found.verdict) == (1000, "rmse", "worse")
    assert (found.metrics["rmse"].difference, found.disagreement) == pytest.approx((2, 2))


@pytest.mark.parametrize("other", [Scoring(), Scoring(("no", "maybe"), 1, 0.5), Scoring(("no", "yes", "x"))])
def test_models_of_unlike_things_are_refused(other):
    with pytest.raises(InputError, match="cannot be compared: one predicts the classes"):
        compare_answers(answers_of(LOGITS), answers_of(LOGITS), TARGETS, ONES, YES_NO, other)
