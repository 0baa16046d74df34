"""Scores, groups and comparisons, printed for people."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from glasswood.cli.console import echo, echo_metrics, echo_table, metric_name, score_text
from glasswood.errors import quoted

if TYPE_CHECKING:
    from glasswood.evaluate.comparison import Comparison


def echo_summary(summary: dict[str, Any]) -> None:
    echo_metrics(summary["metrics"])
    if "by_class" in summary:
        echo()
        lines = (
            (c["label"], f"{c['rows']:,}", _share(c["precision"]), _share(c["recall"]))
            for c in summary["by_class"]
        )
        echo_table(("class", "rows", "precision", "recall"), lines)
    if "thresholds" in summary:
        echo()
        echo(
            f"Thresholds for {quoted(summary['positive'])}; the scores above use {summary['threshold']:.4g}:"
        )
        table = summary["thresholds"]
        echo_table(
            [metric_name(name) for name in table[0]], ([_share(v) for v in line.values()] for line in table)
        )
    echo_groups(summary.get("groups", ()))


def echo_groups(groups: Sequence[dict[str, Any]]) -> None:
    for column, together in groupby(groups, lambda group: group["column"]):
        own = list(together)
        largest = next(group for group in own if group["is_largest"])
        shown, compared = group_metrics(largest["metrics"])
        echo()
        echo(
            f"By {column}, with 95 % intervals. The ratio is of {metric_name(compared)}, to that of the "
            f"largest named group, {group_name(largest['group'])}:"
        )
        lines = (
            (
                group_name(group["group"]),
                f"{group['rows']:,}",
                *(_estimate(group["metrics"].get(name), group["intervals"].get(name)) for name in shown),
                _estimate(group["ratios"].get(compared), group["ratio_intervals"].get(compared)),
            )
            for group in own
        )
        echo_table(("", "rows", *map(metric_name, shown), "ratio"), lines)


def group_name(name: str | None) -> str:
    return "(missing)" if name is None else name


def group_metrics(found: dict[str, float]) -> tuple[list[str], str]:
    """The few metrics that a table of groups has room for, and the one whose ratio it gives."""
    if "flagged" in found:
        return ["auc", "mean_predicted", "mean_observed", "flagged"], "flagged"
    if "accuracy" in found:
        return ["accuracy", "log_loss", "calibration_error"], "accuracy"
    return [next(iter(found)), "mean_predicted", "mean_observed"], "mean_predicted"


def _estimate(value: float | None, interval: Sequence[float] | None) -> str:
    if value is None:
        return "-"
    form = ",.0f" if 1e3 <= abs(value) < 1e12 else ".3f" if 0.01 <= abs(value) < 10 or not value else ".4g"
    return f"{value:{form}}" + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def echo_comparison(comparison: "Comparison", name: str, other_name: str) -> None:
    lines = (
        (
            metric_name(metric),
            *map(score_text, (found.model, found.other, found.difference)),
            " to ".join(map(score_text, found.interval)) if found.interval else "-",
            "" if found.verdict == "unclear" else found.verdict,
        )
        for metric, found in comparison.metrics.items()
    )
    echo_table(("", name, other_name, "difference", "95 % interval", ""), lines)
    if "accuracy" in comparison.metrics:
        echo(f"They give different labels to {100 * comparison.disagreement:.1f} % of the rows.")
    else:
        echo(f"Their values differ by {score_text(comparison.disagreement)} on average.")
    loss = metric_name(comparison.metric)
    if comparison.verdict == "unclear":
        echo(f"By {loss}, these rows show no clear difference.")
    else:
        echo(f"By {loss}, {name} is clearly {comparison.verdict} than {other_name}.")
