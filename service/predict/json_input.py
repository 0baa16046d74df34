"""JSON from a caller, parsed within bounds."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from glasswood.errors import nearest_hint, quoted
from service.refusals import Refusal, bad_request, too_many_rows

Shape = TypeVar("Shape", bound=msgspec.Struct)

MISFITS = (msgspec.DecodeError, UnicodeError, RecursionError)
"""What msgspec raises for JSON that it will not take."""
MOST_DEPTH = 32
MOST_ROW_CELLS = 100_000
_CONTAINERS_PER_ROW = 16
_BESIDE_ROWS = 25_000
"""Room for the names in `columns`, the `reference` rows and the options."""

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",'))
_STRING = re.compile(rb'"[^"]*"')
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def parse_within_bounds(
    text: bytes, decode: Callable[[bytes], Shape], shape: type[Shape], max_rows: int
) -> Shape:
    """`decode` is msgspec's for `shape`. What it refuses gets a second try, which also words the errors."""
    check_structure(text, max_rows)
    try:
        return decode(text)
    except MISFITS:
        return _parse_leniently(text, shape)


def check_structure(text: bytes, max_rows: int) -> None:
    """Refuse, before any object is made, JSON that would overflow the stack or take many times its size."""
    if len(text) < _BESIDE_ROWS and text.count(b"[") + text.count(b"{") <= MOST_DEPTH:
        return
    if not (encoding := json.detect_encoding(text)).startswith("utf-8"):
        text = text.decode(encoding, "replace").encode()  # in UTF-16, half of a letter can look like a quote
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Dropping two quotes that touch moves nothing into or out of a string, and leaves few for the regex.
    marks = np.frombuffer(
        _STRING.sub(b"", text.translate(None, _NOT_STRUCTURE).replace(b'""', b"")), np.uint8
    )
    steps = _STEPS[marks]
    depth = np.cumsum(steps, dtype=np.int32)
    if depth.max(initial=0) > MOST_DEPTH:
        raise Refusal(422, "too_deep", f"the JSON is nested more than {MOST_DEPTH} levels deep")
    parts_rows = depth[(steps == 0) & (depth <= 3)] < 3  # for each comma between rows or a row's cells
    if np.count_nonzero(parts_rows) > max_rows + _BESIDE_ROWS:
        raise too_many_rows(max_rows)
    if np.diff(np.flatnonzero(parts_rows), prepend=-1, append=len(parts_rows)).max() > MOST_ROW_CELLS:
        raise Refusal(413, "too_large", f"a row has more than {MOST_ROW_CELLS:,} cells")
    if np.count_nonzero(steps > 0) > (most := max(_CONTAINERS_PER_ROW * max_rows, 40 * _BESIDE_ROWS)):
        raise Refusal(413, "too_large", f"the JSON holds more than {most:,} arrays and objects")


def _parse_leniently(text: bytes, shape: type[Shape]) -> Shape:
    """For what msgspec refuses but clients send: NaN and Infinity, a byte order mark, UTF-16."""
    try:
        # Hooks written in Python let other threads run in the course of a long body.
        value = json.loads(text, object_hook=lambda pairs: pairs, parse_constant=lambda name: float(name))
    except (ValueError, RecursionError) as error:
        reason = "it is empty" if not text.strip() else str(error).partition("; use sys.")[0][:200]
        raise Refusal(400, "bad_json", f"the body is not valid JSON: {reason}") from None
    return converted(value, shape)


def converted(value: Any, shape: type[Shape], *, strict: bool = True) -> Shape:
    try:
        return msgspec.convert(value, shape, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise bad_request(_complaint(value, shape, str(error))) from None


def _complaint(value: Any, shape: type[msgspec.Struct], error: str) -> str:
    fields = shape.__struct_encode_fields__
    if not isinstance(value, dict):
        return f"the body must be a JSON object with {quoted('rows' if 'rows' in fields else fields[0])}"
    if shape.__struct_config__.forbid_unknown_fields:
        for name in value:
            if name not in fields:
                hint = nearest_hint(name, fields) or f"; the fields are {', '.join(fields)}"
                return f"a request has no field {quoted(name)}{hint}"
    problem, _, place = error.replace("`", "").partition(" - at $.")
    problem = f"{problem[:1].lower()}{problem[1:200]}"
    return f"{place[:100]}: {problem}" if place else problem
