"""The metrics by name, apart from their arithmetic so that `--help` loads no NumPy."""

CLASS_METRICS = ("log_loss", "accuracy", "balanced_accuracy")
TWO_CLASS_METRICS = ("auc", "pr_auc", "f1")
VALUE_METRICS = ("rmse", "mae", "r2")
AIMS = (*CLASS_METRICS, *TWO_CLASS_METRICS, *VALUE_METRICS)
"""The metrics that training can aim for."""

LOWER_IS_BETTER = frozenset({"log_loss", "calibration_error", "rmse", "mae"})
