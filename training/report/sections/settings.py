"""The settings that a model was trained with."""

from typing import Any

from glasswood.store.manifest import Manifest

_WITHOUT_EFFECT = ("verbose", "n_jobs")

Settings = dict[str, Any]


def settings(manifest: Manifest) -> tuple[Settings, list[Settings]]:
    """The estimator's own, and each part's: a setting that lists records has one for each part."""
    own: Settings = {}
    of_parts: list[Settings] = []
    for name, value in _telling(manifest.training.settings).items():
        if isinstance(value, list) and [type(item) for item in value] == [dict] * len(manifest.parts):
            of_parts = [_telling(_flat(record)) for record in value]
        else:
            own[name] = value
    return own, of_parts


def _flat(record: Settings) -> Settings:
    flat: Settings = {}
    for name, value in record.items():
        flat |= value if isinstance(value, dict) else {name: value}
    return flat


def _telling(values: Settings) -> Settings:
    return {
        name: value for name, value in values.items() if value is not None and name not in _WITHOUT_EFFECT
    }
