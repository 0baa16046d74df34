"""The errors that a user can cause and mend. Commands and routes show their message, never a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class GlasswoodError(Exception):
    """One sentence that names the cause, and the same facts as data in `details`."""

    def __init__(self, message: str, details: Iterable[Mapping[str, object]] = ()) -> None:
        super().__init__(message)
        self.details = [dict(detail) for detail in details]


class InputError(GlasswoodError, ValueError):
    """A table, a cell or an option cannot be used."""


class ModelError(GlasswoodError):
    """A model folder is absent, damaged or too new, or a model cannot be written."""


class DeviceError(GlasswoodError):
    """The device that was asked for cannot run the model."""


def quoted(value: object, limit: int = 60) -> str:
    """A user's value for a message: quoted, short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """'; did you mean …?' with the known name most like `name`, or nothing if none is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=0.5)
    return f"; did you mean {quoted(by_folded[close[0]])}?" if close else ""
