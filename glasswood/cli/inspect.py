"""`glasswood inspect`."""

import json
from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import echo, echo_json, echo_metrics, echo_table, metric_name
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.errors import ModelError
from glasswood.evaluate.metric_names import loss_name
from glasswood.store.paths import Folder, file_stamps
from glasswood.store.versions import absolute, current_version, identify, list_versions, locate

if TYPE_CHECKING:
    from glasswood.explain.nodes import NodeProfile
    from glasswood.store.manifest import Lineage, Manifest

_MOST_LISTED = 8


@click.command()
@click.argument("model", type=MODEL_FOLDER)
@click.option("--layer", type=int, help="Show the profiles of this layer's nodes. The first layer is 1.")
@click.option("--node", "nodes", type=int, multiple=True, help="With --layer, only this node. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(model: Folder, layer: int | None, nodes: tuple[int, ...], as_json: bool) -> None:
    """Show a model's columns, size, scores, versions, and layers or rules; or its nodes."""
    import msgspec

    from glasswood.describe import class_texts, describe
    from glasswood.explain.nodes import node_profiles
    from glasswood.explain.rules import rules
    from glasswood.store.stored import read_model

    if nodes and layer is None:
        raise click.UsageError("--node needs --layer, since node ids count from 0 in each layer")
    folder = locate(model)
    stored = read_model(folder)
    name, version = identify(folder)
    facts = {"name": name, "version": version, **_versions(folder, version), **describe(stored)}
    facts |= {
        "bytes": sum(size for size, *_ in file_stamps(folder).values()),
        "lineage": msgspec.to_builtins(stored.manifest.lineage),
        "rules": rules(stored.blend, stored.features, class_texts(stored), stored.head.calibrator),
    }
    profiles = None if layer is None else node_profiles(stored, layer, nodes or None)
    if as_json:
        echo_json(facts if profiles is None else facts | {"nodes": msgspec.to_builtins(profiles)})
    elif profiles is None:
        _echo_model(facts, stored.manifest)
    else:
        for profile in profiles:
            _echo_node(profile, facts)


def _versions(folder: Folder, version: int) -> dict[str, Any]:
    if not version:
        return {"versions": [], "current": None}
    parent = absolute(folder).parent
    try:
        current = current_version(parent)
    except ModelError:
        current = None
    return {"versions": list_versions(parent), "current": current}


def _listed(values: list[Any]) -> str:
    more = len(values) - _MOST_LISTED
    return ", ".join(map(str, values[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _echo_model(facts: dict[str, Any], manifest: "Manifest") -> None:
    echo(f"{facts['name']}, version {facts['version']}: {facts['task']} of {facts['target'] or 'its target'}")
    echo(f"Trained {facts['created']} on {facts['rows']:,} rows by {facts['estimator']}")
    if facts["versions"]:
        marked = [f"{number}{' (current)' * (number == facts['current'])}" for number in facts["versions"]]
        echo(f"Versions: {', '.join(marked)}")
    if facts["classes"]:
        echo(f"Classes: {_listed(facts['classes'])}")
    if facts["threshold"] is not None:
        echo(f"Positive class: {facts['positive']}, from a probability of {facts['threshold']:.4g}")
    for part in facts["parts"]:
        weight = f", weight {part['weight']:.2f}" * (len(facts["parts"]) > 1)
        echo(f"Model: {part['summary']}, {part['parameters']:,} parameters{weight}")
    echo(f"Nodes by layer: {_listed(facts['layers'])}; {facts['bytes'] / 1e6:.2f} MB on disk")
    echo_guarantees(manifest)
    if manifest.lineage is not None:
        echo()
        _echo_lineage(manifest.lineage)
    echo()
    echo_table(["column", "kind", "missing", "values"], map(_column_row, facts["columns"]))
    if scores := facts["scores"]:
        echo()
        echo(f"Held-out scores ({scores['method']}, {scores['rows']:,} rows):")
        echo_metrics(scores["metrics"])
    if tried := facts["distillation"]:
        losses = f"{tried['student']:.4g} for the student, {tried['teacher']:.4g} for its teacher"
        echo()
        rows = tried["rows"].capitalize().replace("_", "-")
        against = " against the teacher's answers" * (tried["against"] == "teacher")
        echo(f"Saved the {tried['saved']}. {rows} {metric_name(tried['metric'])}{against}: {losses}")
    for layer in facts["student"] if facts["student"] and facts["parts"][0]["members"] == 1 else ():
        echo()
        echo(f"Layer {layer['layer']} reads {', '.join(layer['columns']) or 'no column'}")
        rows = (
            [own["node"], f"{own['share']:.1%}", _value(own["value"], facts), own["name"]]
            for own in layer["nodes"]
        )
        echo_table(["node", "share", "value", "name"], rows)
    if facts["rules"]:
        echo()
        for line in facts["rules"]:
            echo(line)


def echo_guarantees(manifest: "Manifest") -> None:
    """What holds of every answer."""
    answer = "the value" if manifest.positive is None else f"the probability of {manifest.positive_label!r}"
    for way, never, names in (
        ("increasing", "falls", manifest.increasing),
        ("decreasing", "rises", manifest.decreasing),
    ):
        if names:
            echo(f"Monotone {way}: {answer} never {never} with {', '.join(names)}")
    if power := manifest.variance_power:
        loss = loss_name(power) + f" of power {power:g}" * (1 < power < 2)
        rate = "" if manifest.exposure is None else f"; it is a rate times the exposure, {manifest.exposure}"
        echo(f"Loss: {loss}, so no value is negative{rate}")
    if manifest.intervals is not None:
        echo(f"Intervals: at any level from 0.5 to 0.99, from the errors on {manifest.intervals.rows:,} rows")


def _echo_lineage(lineage: "Lineage") -> None:
    for title, source in (("Data", lineage.data), ("Validation data", lineage.valid)):
        if source is not None:
            digest = f", SHA-256 {source.sha256}" if source.sha256 else ""
            echo(f"{title}: {source.path or 'in memory'}, {source.rows:,} rows{digest}")
    options = ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in lineage.options.items()
    )
    echo(f"Made by: {lineage.command}{' with ' * bool(options)}{options}")
    echo(f"Libraries: {', '.join(f'{name} {version}' for name, version in lineage.libraries.items())}")


def _column_row(column: dict[str, Any]) -> list[str]:
    values = (
        f"{column['min']} to {column['max']}" if "min" in column else _listed(column.get("categories", []))
    )
    values += f" {column['unit']}" if "unit" in column else ""
    return [column["name"], column["kind"], f"{column['missing']:.1%}", values]


def _value(numbers: list[float], facts: dict[str, Any]) -> str:
    """A regression's value, the positive class's share, or the likeliest classes' shares."""
    classes = facts["classes"]
    if not classes:
        return f"{numbers[0]:.6g}"
    if len(classes) == 2:
        return f"{facts['positive']} {numbers[classes.index(facts['positive'])]:.1%}"
    likeliest = sorted(zip(numbers, classes, strict=True), key=lambda pair: -pair[0])[:3]
    return ", ".join(f"{label} {share:.0%}" for share, label in likeliest if share >= 0.005)


def _echo_node(profile: "NodeProfile", facts: dict[str, Any]) -> None:
    outcome = f"mean {profile.mean:.6g}" if profile.class_mix is None else _value(profile.class_mix, facts)
    echo(f"Layer {profile.layer}, node {profile.node}: {profile.name}")
    value = "" if profile.value is None else f"; its value is {_value(profile.value, facts)}"
    echo(f"  {profile.share:.1%} of the training rows, with {outcome}{value}")
    for mark in profile.columns:
        echo(f"  {mark.text}")
