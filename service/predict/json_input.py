"""JSON from a caller, parsed within bounds."""

import json
import re
from typing import Any, TypeVar

import msgspec
import numpy as np

from glasswood.errors import nearest_hint, quoted
from glasswood.jsontext import JsonError, decode_json
from service.refusals import Refusal, bad_request, too_many_rows

Shape = TypeVar("Shape", bound=msgspec.Struct)

MOST_DEPTH = 32
MOST_ROW_CELLS = 100_000
_CONTAINERS_PER_ROW = 16
_BESIDE_ROWS = 25_000
"""Room for the names in `columns`, the `reference` rows and the options."""
_LONG_BYTES = 1 << 20
_ROWS_AT_ONCE = 1000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",'))
_STRING = re.compile(rb'"[^"]*"')
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def parse_body(body: bytes, max_rows: int) -> Any:
    """The value of a JSON body, in any of the encodings that JSON may have."""
    try:
        return json.loads(body, cls=_BoundedDecoder, max_rows=max_rows)
    except (ValueError, RecursionError) as error:
        reason = "it is empty" if not body.strip() else str(error).partition("; use sys.")[0][:200]
        raise Refusal(400, "bad_json", f"the body is not valid JSON: {reason}") from None


class _BoundedDecoder(json.JSONDecoder):
    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows

    def decode(self, text: str) -> Any:  # type: ignore[override]
        content = text.encode(errors="surrogatepass")
        check_structure(content, self._max_rows)
        try:
            return decode_json(content) if len(content) < _LONG_BYTES else _decode_long(content)
        except JsonError:
            # Clients send NaN and Infinity, which msgspec refuses. The hooks let other threads run meanwhile.
            return json.loads(text, object_hook=lambda pairs: pairs, parse_constant=lambda name: float(name))


def _decode_long(content: bytes) -> dict[str, Any]:
    """An object whose rows are decoded a few at a time, since no other thread runs during a call."""
    fields = decode_json(content, dict[str, msgspec.Raw])
    value = {name: decode_json(raw) for name, raw in fields.items() if name != "rows"}
    if "rows" in fields:
        value["rows"] = rows = decode_json(fields["rows"], list[msgspec.Raw])
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            rows[some] = decode_json(b"[%b]" % b",".join(rows[some]))
    return value


def is_harmless(text: bytes) -> bool:
    """Whether it is too short, and has too few brackets, to pass any bound."""
    return len(text) < _BESIDE_ROWS and text.count(b"[") + text.count(b"{") <= MOST_DEPTH


def check_structure(text: bytes, max_rows: int) -> None:
    """Refuse, before any object is made, JSON that would overflow the stack or take many times its size."""
    if is_harmless(text):
        return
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
