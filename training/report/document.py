"""Gathers the sections, and writes them as one file."""

import math
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from glasswood import __version__
from glasswood.cli.console import metric_name, printable
from glasswood.cli.scores import group_name
from glasswood.describe import class_texts, describe
from glasswood.explain.rules import branches
from glasswood.predict.classes import label_text
from glasswood.predict.model import Model
from glasswood.tables.output import open_output
from training.report.evidence import Evidence
from training.report.plots import colour, number_text, percent_text
from training.report.sections.charts import charts, curve_rises
from training.report.sections.effects import effects
from training.report.sections.groups import group_tables
from training.report.sections.importance import importance
from training.report.sections.maps import SIDE, maps
from training.report.sections.overview import overview
from training.report.sections.scores import confusion, scores
from training.report.sections.settings import settings


def write_report(model: Model, evidence: Evidence, out: str) -> None:
    """The file appears whole or not at all."""
    content = render(model, evidence).encode()
    with open_output(out) as file:
        file.write(content)


def render(model: Model, evidence: Evidence) -> str:
    manifest, weights = model.manifest, evidence.rows.weights
    classes = [label_text(label) for label in manifest.classes]
    ranking = importance(model, evidence.rows)
    return (
        _templates()
        .get_template("report.html")
        .render(
            model=model,
            facts=describe(model.stored),
            classes=classes,
            positive=None if manifest.positive is None else classes[manifest.positive],
            evidence=evidence,
            weighted=bool((weights != weights[0]).any()),
            overview=overview(model, evidence.rows),
            scores=scores(manifest, evidence),
            confusion=confusion(manifest, evidence),
            charts=charts(manifest, evidence),
            curve_rises=curve_rises(manifest),
            importance=ranking,
            effects=effects(model, evidence.rows, ranking.columns),
            groups=group_tables(model, evidence, ranking.columns),
            tree=branches(
                model.stored.blend,
                model.stored.features,
                class_texts(model.stored),
                model.stored.head.calibrator,
            ),
            maps=maps(model, evidence.rows),
            settings=settings(model.stored),
            today=datetime.now(UTC).date(),
        )
    )


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("training.report"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"colour": colour, "map_side": SIDE, "glasswood_version": __version__, "zip": zip}
    templates.filters |= {
        "whole": "{:,.0f}".format,
        "beside": _beside,
        "group": group_name,
        "metric": metric_name,
        "label": label_text,
        "number": number_text,
        "percent": percent_text,
    }
    return templates


def _visible(value: Any) -> Any:
    """Control characters in a user's text are shown as escapes. Markup, a subclass, is the templates' own."""
    return printable(value) if type(value) is str else value


def _beside(value: float | None, greatest: float, digits: int) -> str:
    """With the decimals that give so many digits to the greatest of those that it is compared with."""
    if value is None:
        return "–"
    if not 1e-4 < greatest < 1e12:
        return number_text(value)
    return f"{value:z,.{max(digits - 1 - math.floor(math.log10(greatest)), 0)}f}"
