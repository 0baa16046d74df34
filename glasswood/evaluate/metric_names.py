"""The metrics by name, apart from their arithmetic so that `--help` loads no NumPy."""

CLASS_METRICS = ("log_loss", "accuracy", "balanced_accuracy")
TWO_CLASS_METRICS = ("auc", "pr_auc", "f1")
VALUE_METRICS = ("rmse", "mae", "r2")
DEVIANCES = ("poisson_deviance", "gamma_deviance", "tweedie_deviance")
AIMS = (*CLASS_METRICS, *TWO_CLASS_METRICS, *VALUE_METRICS, *DEVIANCES)
"""The metrics that training can aim for."""

LOWER_IS_BETTER = frozenset({"log_loss", "calibration_error", "rmse", "mae", *DEVIANCES})

VARIANCE_POWERS = {"squared": 0.0, "poisson": 1.0, "gamma": 2.0}
"""A loss suits targets whose variance grows as their mean to this power. Tweedie's lies between 1 and 2."""
LOSSES = (*VARIANCE_POWERS, "tweedie")


def loss_name(power: float) -> str:
    return next((name for name, own in VARIANCE_POWERS.items() if own == power), "tweedie")


def loss_metric(power: float) -> str:
    """The metric that a regression of this variance power minimises."""
    return f"{loss_name(power)}_deviance" if power else "rmse"
