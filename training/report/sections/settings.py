"""The settings that a model was trained with."""

from typing import Any

from glasswood.store.stored import StoredModel

_WITHOUT_EFFECT = ("verbose", "n_jobs")

Settings = dict[str, Any]


def settings(model: StoredModel) -> tuple[Settings, list[tuple[str, Settings]]]:
    """The estimator's own, and each part's under a title: a setting that lists records has one a part."""
    own: Settings = {}
    of_parts: list[tuple[str, Settings]] = []
    for name, value in _telling(model.manifest.training.settings).items():
        if isinstance(value, list) and {type(item) for item in value} == {dict}:
            of_parts = [
                (_title(model, place, record), _telling(_flat(record))) for place, record in enumerate(value)
            ]
        else:
            own[name] = value
    return own, of_parts


def _title(model: StoredModel, place: int, record: Settings) -> str:
    tried = model.manifest.distillation
    if record.get("model") == "student":
        return "The student"
    if (tried and tried.saved == "student") or place >= len(model.blend.parts):
        return f"The teacher's part {place + 1}"
    return f"Part {place + 1}: {model.blend.parts[place].summary()}"


def _flat(record: Settings) -> Settings:
    flat: Settings = {}
    for name, value in record.items():
        flat |= value if isinstance(value, dict) else {name: value}
    return flat


def _telling(values: Settings) -> Settings:
    return {
        name: value for name, value in values.items() if value is not None and name not in _WITHOUT_EFFECT
    }
