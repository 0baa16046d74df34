"""A model in plain data, for `inspect`, the server and its page."""

from typing import Any

import msgspec

from glasswood.columns.kinds import Column, Feature
from glasswood.columns.wording import in_own_units, own_number
from glasswood.evaluate.metric_names import loss_name
from glasswood.explain.nodes import node_profiles
from glasswood.model.profiles import FeatureProfile
from glasswood.predict.classes import label_text
from glasswood.store.stored import StoredModel


def describe(model: StoredModel) -> dict[str, Any]:
    manifest, blend = model.manifest, model.blend
    firsts: dict[int, tuple[Feature, FeatureProfile]] = {}
    for feature, profile in zip(model.features, manifest.profiles.features, strict=True):
        firsts.setdefault(feature.column, (feature, profile))
    return {
        "task": manifest.task,
        "target": manifest.target,
        "classes": list(manifest.classes),
        "positive": manifest.positive_label,
        "threshold": manifest.threshold,
        "columns": [_column(column, *firsts[place]) for place, column in enumerate(manifest.columns)],
        "missing": list(manifest.missing),
        "parts": [
            {
                "kind": part.kind,
                "weight": weight,
                "members": len(part.member_weights),
                "summary": part.summary(),
                "parameters": part.n_parameters,
            }
            for weight, part in zip(blend.weights, blend.parts, strict=True)
        ],
        "layers": blend.layer_sizes,
        "layers_end_at_answer": manifest.layers_end_at_answer,
        "student": _student_layers(model),
        "calibrated": manifest.calibrator is not None,
        "loss": None if manifest.classes else loss_name(manifest.variance_power),
        "exposure": manifest.exposure,
        "increasing": list(manifest.increasing),
        "decreasing": list(manifest.decreasing),
        "intervals": manifest.intervals and {"rows": manifest.intervals.rows},
        "rows": manifest.profiles.rows,
        "scores": msgspec.to_builtins(manifest.held_out),
        "distillation": msgspec.to_builtins(manifest.distillation),
        "estimator": manifest.training.estimator,
        "settings": manifest.training.settings,
        "created": manifest.training.created,
    }


def class_texts(model: StoredModel) -> list[str]:
    return [label_text(label) for label in model.manifest.classes]


def example_row(model: StoredModel) -> dict[str, Any]:
    """A row that the model accepts: each column's median or commonest value."""
    return {column["name"]: column["typical"] for column in describe(model)["columns"]}


def _student_layers(model: StoredModel) -> list[dict[str, Any]] | None:
    if (network := model.student) is None:
        return None
    return [
        {
            "layer": layer + 1,
            "columns": [
                model.manifest.columns[place].name for place in network.layer_columns(model.features, layer)
            ],
            "nodes": [
                {"node": own.node, "name": own.name, "value": own.value, "share": own.share}
                for own in node_profiles(model, layer + 1)
            ],
        }
        for layer in range(network.n_layers)
    ]


def _column(column: Column, feature: Feature, profile: FeatureProfile) -> dict[str, Any]:
    kind = column.__struct_config__.tag
    facts: dict[str, Any] = {"name": column.name, "kind": kind, "missing": profile.missing, "typical": None}
    if feature.categories is not None:
        values: list[Any] = [False, True] if kind == "boolean" else list(feature.categories)
        facts["categories"] = values
        if values:
            facts["typical"] = values[max(range(len(values)), key=profile.frequencies.__getitem__)]
    elif kind == "text":
        facts["typical"] = ""
    elif profile.quantiles and feature.field in (None, "days"):
        for name, at in (("min", 0), ("typical", len(profile.quantiles) // 2), ("max", -1)):
            write = own_number if kind == "number" else in_own_units
            facts[name] = write(feature, profile.quantiles[at], 7)
    if feature.unit:
        facts["unit"] = feature.unit
    return facts
