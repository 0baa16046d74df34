"""A request to /predict: its options and its rows, from JSON or from a query string and a table."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec

from glasswood.backends.onnx.layers import TOP_NODES
from glasswood.columns.cells import DateOrder
from glasswood.predict.options import DEFAULT_EFFORT, OnError
from service.predict.json_input import converted, parse_within_bounds
from service.refusals import bad_request, too_many_rows

Version = Annotated[int, msgspec.Meta(ge=0, lt=10**9)]

_LONG_BYTES = 1 << 20
_ROWS_AT_ONCE = 1000


class Asked(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The options. A misspelt one is refused, since ignoring it would give another answer than was meant."""

    model: str | None = None
    version: Version | None = None
    explain: tuple[str, ...] = ("layers",)
    top_nodes: Annotated[int, msgspec.Meta(lt=10**9)] = TOP_NODES
    threshold: float | None = None
    explained_class: bool | int | float | str | None = msgspec.field(default=None, name="class")
    allow_absent: bool = False
    on_error: OnError = "fail"
    effort: int = DEFAULT_EFFORT


class JsonRequest(Asked, kw_only=True):
    rows: list[Any]
    columns: list[str] | None = None
    reference: list[Any] | None = None


class TableRequest(Asked, kw_only=True):
    """The query string that goes with a CSV or Arrow body."""

    columns: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_order: DateOrder | None = None


class _LongRequest(JsonRequest, kw_only=True):
    """Its rows are parsed a few at a time, since no other thread can run during a call of the parser."""

    rows: list[msgspec.Raw]


_OPTIONS = dict(zip(Asked.__struct_encode_fields__, Asked.__struct_fields__, strict=True))
_Stated = msgspec.defstruct(
    "_Stated", [(field, Any, None) for field in _OPTIONS.values()], rename={f: n for n, f in _OPTIONS.items()}
)
"""The options that a body spells out, which a `JsonRequest` cannot tell from its defaults."""

_decode_stated = msgspec.json.Decoder(_Stated).decode
_decode = msgspec.json.Decoder(JsonRequest).decode
_decode_long = msgspec.json.Decoder(_LongRequest).decode


def parse_json(body: bytes, query: bytes, max_rows: int) -> JsonRequest:
    decode = _decode if len(body) < _LONG_BYTES else partial(_parse_long, max_rows=max_rows)
    request = parse_within_bounds(body, decode, JsonRequest, max_rows)
    if query:
        _add_options(request, query, parse_within_bounds(body, _decode_stated, _Stated, max_rows))
    return request


def parse_table_query(query: bytes) -> TableRequest:
    return converted(_query_fields(query), TableRequest, strict=False)


def _parse_long(body: bytes, max_rows: int) -> JsonRequest:
    request: JsonRequest = _decode_long(body)
    if len(request.rows) > max_rows:
        raise too_many_rows(max_rows)
    for start in range(0, len(request.rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        request.rows[some] = msgspec.json.decode(b"[%b]" % b",".join(request.rows[some]))
    return request


def _query_fields(query: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, text in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name == "explain":  # repeated or with commas; empty for none
            fields.setdefault(name, []).extend(kind for kind in text.split(",") if kind)
        elif fields.setdefault(name, text) != text:
            raise bad_request("an option other than explain is given twice in the query string")
    return fields


def _add_options(request: JsonRequest, query: bytes, stated: msgspec.Struct) -> None:
    """Options in the query string count with a JSON body too."""
    given = _query_fields(query)
    in_query = converted(given, Asked, strict=False)
    for name, field in _OPTIONS.items():
        if name in given:
            if getattr(stated, field) is not None and getattr(request, field) != getattr(in_query, field):
                raise bad_request(f"{name} differs between the body and the query string; give it once")
            setattr(request, field, getattr(in_query, field))
