"""Calibration, thresholds, residuals and the training curve."""

import numpy as np

from glasswood.evaluate.metrics import calibration_bins, threshold_table
from glasswood.store.manifest import Manifest
from training.report.evidence import Evidence
from training.report.plots import BLUE, GREEN, ORANGE, Axis, Plot, colour

_MOST_GROUPS = 10
_ROWS_PER_GROUP = 20
_FEWEST_ROWS_IN_BIN = 5
_MOST_DOTS = 1500
_MOST_CURVE_POINTS = 400
_RESIDUAL_BINS = 25


def charts(manifest: Manifest, evidence: Evidence) -> dict[str, Plot]:
    """Those that apply, by name."""
    if not manifest.classes:
        found = _of_values(evidence)
    elif manifest.positive is None or manifest.threshold is None:
        found = _of_many_classes(evidence)
    else:
        found = _of_two_classes(evidence, manifest.positive, manifest.threshold)
    if curves := {name: curve for name, curve in manifest.training.curves.items() if len(curve) > 1}:
        found["curve"] = _training_curve(curves)
    return found


def curve_rises(manifest: Manifest) -> bool:
    """Whether the training rows' objective ends above its start, as unguarded TAO sweeps allow."""
    curve = manifest.training.curves.get("training") or [0.0]
    return curve[-1] > curve[0]


def group_means(
    predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both means in up to ten groups of about equal size, by prediction. Equal predictions stay together."""
    count = int(np.clip(len(predicted) // _ROWS_PER_GROUP, 2, _MOST_GROUPS))
    cuts = np.quantile(predicted, np.arange(1, count) / count)
    # Rows that equal a cut get a group of their own if cuts coincide there, as a large leaf's do.
    repeated = np.unique(cuts[1:][np.diff(cuts) == 0])
    places = np.searchsorted(cuts, predicted) + np.searchsorted(repeated, predicted, "right")
    groups = np.unique(places, return_inverse=True)[1]
    totals = np.bincount(groups, weights)
    return np.bincount(groups, weights * predicted) / totals, np.bincount(groups, weights * actual) / totals


def _reliability(x_title: str, y_title: str, said: np.ndarray, seen: np.ndarray) -> Plot:
    plot = Plot(Axis.of_shares(x_title), Axis.of_shares(y_title))
    return plot.guide([0, 1], [0, 1], "perfect calibration").points(said, seen, BLUE, "this model")


def _of_many_classes(evidence: Evidence) -> dict[str, Plot]:
    rows = evidence.rows
    _, confidence, accuracy, shares = calibration_bins(evidence.answers, rows.targets, rows.weights)
    telling = shares >= min(_FEWEST_ROWS_IN_BIN / len(rows), shares.max())
    titles = "probability of the predicted class", "share predicted rightly"
    heights, edges = np.histogram(evidence.answers.max(axis=1).clip(0, 1), 20, (0, 1), weights=rows.weights)
    spread = Plot(Axis.of_shares(titles[0]), Axis.of_shares("share of rows"))
    return {
        "calibration": _reliability(*titles, confidence[telling], accuracy[telling]),
        "confidence": spread.bars(edges, heights / heights.sum()),
    }


def _of_two_classes(evidence: Evidence, positive: int, threshold: float) -> dict[str, Plot]:
    probability, weights = evidence.answers[:, positive], evidence.rows.weights
    is_positive = evidence.rows.targets == positive
    table = threshold_table(probability, is_positive, weights, np.linspace(0, 1, 51).tolist())
    cuts = Plot(Axis.of_shares("threshold"), Axis.of_shares("share"))
    cuts.guide([threshold] * 2, [0, 1], "the model's threshold")
    for name, label, ink in (
        ("precision", "precision: flagged rows that are right", BLUE),
        ("recall", "recall: positive rows that are flagged", ORANGE),
        ("flagged", "all rows that are flagged", GREEN),
    ):
        # Precision means nothing where no row is flagged.
        lines = [line for line in table if line["flagged"] or name != "precision"]
        cuts.line([line["threshold"] for line in lines], [line[name] for line in lines], ink, label)
    means = group_means(probability, is_positive, weights)
    return {
        "calibration": _reliability("predicted probability", "observed share", *means),
        "thresholds": cuts,
    }


def _of_values(evidence: Evidence) -> dict[str, Plot]:
    predicted, actual, weights = evidence.answers[:, 0], evidence.rows.targets, evidence.rows.weights
    residuals = actual - predicted
    some = np.random.default_rng(0).permutation(len(actual))[:_MOST_DOTS]
    some = np.union1d(some, [residuals.argmin(), residuals.argmax()])  # the worst are never left out

    fit = Plot(Axis.around("predicted", predicted, actual), Axis.around("actual", predicted, actual))
    fit.cloud(predicted[some], actual[some], "a row").guide(fit.x.ticks, fit.x.ticks, "perfect")
    fit.points(*group_means(predicted, actual, weights), ORANGE, "mean of a group")

    errors = Plot(Axis.around("predicted", predicted), Axis.around("actual − predicted", residuals, [0]))
    errors.cloud(predicted[some], residuals[some]).guide(errors.x.ticks, np.zeros(len(errors.x.ticks)))

    sizes = Axis.around("actual − predicted", residuals, [0])
    counts, edges = np.histogram(
        residuals, _RESIDUAL_BINS, (sizes.ticks[0], sizes.ticks[-1]), weights=weights / weights.mean()
    )
    spread = Plot(sizes, Axis.around("rows", counts, [0], whole=True)).bars(edges, counts)
    return {"fit": fit, "residuals": errors, "residual_sizes": spread}


def _training_curve(curves: dict[str, list[float]]) -> Plot:
    longest = max(map(len, curves.values()))
    # With no room around it, the rounding noise of a flat curve would fill the chart.
    room = np.multiply(next(iter(curves.values()))[-1], [0.99, 1.01])
    plot = Plot(
        Axis.around("step", [0, longest], whole=True), Axis.around("objective", room, *curves.values())
    )
    for place, (name, curve) in enumerate(curves.items()):
        steps = np.unique(np.linspace(0, len(curve) - 1, _MOST_CURVE_POINTS).astype(int))
        draw = plot.points if len(curve) < _MOST_GROUPS else plot.line
        draw(steps + 1, np.take(curve, steps), colour(place), f"on the {name} rows")
    if (judged := curves.get("validation")) and (best := int(np.argmin(judged)) + 1) < len(judged):
        plot.guide([best, best], [plot.y.ticks[0], plot.y.ticks[-1]], "best on the validation rows")
    return plot
