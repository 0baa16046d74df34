import numpy as np
import pytest
from sklearn import metrics

from glasswood.evaluate.metrics import best_threshold, score_answers, threshold_table

RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.1, 2, 500)
RISK = RNG.random(500).round(1).clip(0.05, 0.95)  # with many ties
HAPPENED = (RNG.random(500) < RISK).astype(int)


def test_two_classes_against_scikit_learn():
    found = score_answers(np.column_stack([1 - RISK, RISK]), HAPPENED, WEIGHTS, positive=1, threshold=0.3)
    flagged = RISK >= 0.3
    for name, metric, given in [
        ("accuracy", metrics.accuracy_score, flagged),
        ("balanced_accuracy", metrics.balanced_accuracy_score, flagged),
        ("precision", metrics.precision_score, flagged),
        ("recall", metrics.recall_score, flagged),
        ("f1", metrics.f1_score, flagged),
        ("log_loss", metrics.log_loss, RISK),
        ("auc", metrics.roc_auc_score, RISK),
        ("pr_auc", metrics.average_precision_score, RISK),
    ]:
        assert found[name] == pytest.approx(metric(HAPPENED, given, sample_weight=WEIGHTS)), name


def test_regression_against_scikit_learn():
    truth = RISK + RNG.normal(size=500)
    assert score_answers(RISK[:, None], truth, WEIGHTS) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, RISK, sample_weight=WEIGHTS),
            "mae": metrics.mean_absolute_error(truth, RISK, sample_weight=WEIGHTS),
            "r2": metrics.r2_score(truth, RISK, sample_weight=WEIGHTS),
        }
    )


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    answers = np.repeat([[0.9, 0.05, 0.05], [0.25, 0.5, 0.25]], 10, axis=0)
    targets = np.array([0] * 6 + [1] * 4 + [1] * 6 + [2] * 4)
    assert score_answers(answers, targets)["calibration_error"] == pytest.approx((0.3 + 0.1) / 2)


def test_undefined_metrics_are_left_out():
    assert "auc" not in score_answers(np.array([[0.4, 0.6]]), np.array([1]), positive=1, threshold=0.5)
    assert "r2" not in score_answers(np.array([[1.0]]), np.array([2.0]))


@pytest.mark.parametrize("metric", ["f1", "accuracy"])
def test_no_threshold_beats_the_best(metric):
    best = best_threshold(RISK, HAPPENED == 1, WEIGHTS, metric)
    chosen, *others = threshold_table(RISK, HAPPENED == 1, WEIGHTS, [best, *np.unique(RISK)])
    assert chosen[metric] == pytest.approx(max(row[metric] for row in others))


@pytest.mark.parametrize(("name", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.3)])
def test_deviances_against_scikit_learn(name, power):
    truth = np.random.default_rng(1).poisson(3 * RISK) + 0.5 * (power == 2)
    found = score_answers(RISK[:, None], truth, WEIGHTS, power=power)
    wanted = metrics.mean_tweedie_deviance(truth, RISK, sample_weight=WEIGHTS, power=power)
    assert next(iter(found.items())) == (f"{name}_deviance", pytest.approx(wanted))
    assert f"{name}_deviance" not in score_answers(RISK[:, None], truth - 1, WEIGHTS, power=power)
