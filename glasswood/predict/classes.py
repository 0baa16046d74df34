"""Classes as people write them."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import Label
from glasswood.errors import InputError, quoted


def label_text(label: Label) -> str:
    """The label as JSON spells it, without quotes: for column names and query strings."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def label_array(classes: Sequence[Label]) -> np.ndarray:
    """An array of the classes that keeps their type: bool, integer, float, or else object."""
    kinds = {type(label) for label in classes}
    too_large = any(isinstance(label, int) and not -(2**63) <= label < 2**63 for label in classes)
    return np.array(classes, dtype=None if len(kinds) == 1 and str not in kinds and not too_large else object)


def find_class(classes: Sequence[Label], given: object) -> int:
    """The place of the class that is meant. An exact spelling wins over one in other case or notation."""
    given = given.item() if isinstance(given, np.generic) else given
    if isinstance(given, Label):
        text = label_text(given)
        for matches in (
            [label_text(label) == text for label in classes],
            [label_text(label).strip().casefold() == text.strip().casefold() for label in classes],
            [not isinstance(label, str) and label == _number(text) for label in classes],
        ):
            if sum(matches) == 1:
                return matches.index(True)
    listed = ", ".join(quoted(label) for label in classes[:10]) + ", …" * (len(classes) > 10)
    raise InputError(
        f"there is no class {quoted(given)}; the classes are {listed}", [{"code": "unknown_class"}]
    )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
