"""`glasswood evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import device_option, echo, echo_json, echo_metrics, echo_table, metric_name
from glasswood.cli.options import allow_absent_option, threshold_option
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import quoted

if TYPE_CHECKING:
    import numpy as np

    from glasswood.predict.model import Model
    from glasswood.tables import ReadOptions
    from glasswood.tables.labelled import Labelled


@click.command(short_help="Measure a model against labelled rows.")
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in training]")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@threshold_option
@allow_absent_option
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@device_option
@reading_options
def evaluate(
    model_path: Path,
    data: str,
    target: str | None,
    weight: str | None,
    threshold: float | None,
    allow_absent: bool,
    as_json: bool,
    device: Any,
    reading: "ReadOptions",
) -> None:
    """Score MODEL against the labels in DATA: a file, a folder, a URL, or - for standard input."""
    from glasswood.evaluate.rows import read_for_model
    from glasswood.predict.model import load

    model = load(model_path, device=device)
    threshold = model.options(threshold=threshold).threshold
    rows = read_for_model(data, reading, model.stored, target, weight, allow_absent=allow_absent)
    report = _measure(model, rows, threshold)
    if as_json:
        echo_notes(rows.name, rows.notes, err=True)
        echo_json(report)
        return
    echo(f"{model.name}, version {model.version}, on {model.device}: {report['rows']:,} rows of {rows.name}")
    echo_notes(rows.name, rows.notes)
    _echo_report(report)


def _measure(model: "Model", rows: "Labelled", threshold: float | None) -> dict[str, Any]:
    from glasswood.columns.coded import Coded
    from glasswood.evaluate.metrics import score_answers, threshold_table

    positive = model.manifest.positive
    outputs = model.run(rows.features)
    result = model.result(
        Coded(rows.features, lambda _row, _column: None), outputs, model.options(threshold=threshold)
    )
    report = {
        "model": model.name,
        "version": model.version,
        "task": model.manifest.task,
        "rows": len(rows.targets),
        "rows_with_warnings": int(outputs["unusual"].astype(bool).sum()),
        "metrics": score_answers(
            result.answer, rows.targets, rows.weights, positive=positive, threshold=threshold
        ),
    }
    if model.classes:
        report["by_class"] = _by_class(model, rows, result.label_numbers)
    if positive is not None:
        table = threshold_table(result.answer[:, positive], rows.targets == positive, rows.weights)
        report |= {"positive": model.positive, "threshold": threshold, "thresholds": table}
    return report


def _by_class(model: "Model", rows: "Labelled", predicted: "np.ndarray") -> list[dict[str, Any]]:
    import numpy as np

    count = len(model.classes)
    sizes = np.bincount(rows.targets, minlength=count)
    hits = np.bincount(rows.targets, rows.weights * (predicted == rows.targets), count)
    actual, flagged = (np.bincount(labels, rows.weights, count) for labels in (rows.targets, predicted))
    return [
        {
            "label": label,
            "rows": int(sizes[place]),
            "precision": float(hits[place] / flagged[place]) if flagged[place] else None,
            "recall": float(hits[place] / actual[place]) if actual[place] else None,
        }
        for place, label in enumerate(model.classes)
    ]


def _echo_report(report: dict[str, Any]) -> None:
    if report["rows_with_warnings"]:
        count = report["rows_with_warnings"]
        echo(f"Rows with an unseen category or a number far outside the training range: {count:,}")
    echo_metrics(report["metrics"])
    if "by_class" in report:
        echo()
        lines = (
            (c["label"], f"{c['rows']:,}", _share(c["precision"]), _share(c["recall"]))
            for c in report["by_class"]
        )
        echo_table(("class", "rows", "precision", "recall"), lines)
    if "thresholds" in report:
        echo()
        echo(f"Thresholds for {quoted(report['positive'])}; the scores above use {report['threshold']:.4g}:")
        table = report["thresholds"]
        echo_table(
            [metric_name(name) for name in table[0]], ([_share(v) for v in line.values()] for line in table)
        )


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
