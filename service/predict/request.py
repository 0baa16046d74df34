"""A request to /predict: its options and its rows, from JSON or from a query string and a table."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta

from glasswood.columns.cells import DateOrder
from glasswood.predict.options import MOST_REFERENCE_ROWS, Explanations, RequestOptions
from service.predict.json_input import converted, parse_within_bounds
from service.refusals import bad_request, too_many_rows

_Row = Annotated[Any, Meta(extra_json_schema={"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]})]
_Reference = Annotated[list[_Row], Meta(extra_json_schema={"minItems": 1, "maxItems": MOST_REFERENCE_ROWS})]

_LONG_BYTES = 1 << 20
_ROWS_AT_ONCE = 1000


class HttpOptions(RequestOptions, kw_only=True):
    """What both a JSON body and a query string can hold."""

    model: Annotated[str | None, Meta(description="Needed if there are several models and no default.")] = (
        None
    )
    version: Annotated[
        Annotated[int, Meta(ge=0, lt=10**9)] | None, Meta(description="By default, the current one.")
    ] = None
    explain: Explanations = ("layers",)


class PredictRequest(HttpOptions, kw_only=True):
    """A JSON body."""

    rows: Annotated[list[_Row], Meta(description="Objects of cells by name, or arrays in `columns` order.")]
    columns: Annotated[
        list[str] | None, Meta(description="Names for rows that are arrays; by default, the model's columns.")
    ] = None
    reference: Annotated[
        _Reference | None, Meta(description="Rows, shaped like `rows`, that the contributions start from.")
    ] = None


class TableRequest(HttpOptions, kw_only=True):
    """The query string that goes with a CSV or Arrow body. Its own fields are those of `ReadOptions`."""

    columns: Annotated[str | None, Meta(description="For CSV: the columns' names, with commas.")] = None
    separator: Annotated[str | None, Meta(description="For CSV; by default it is detected.")] = None
    encoding: str | None = None
    decimal: Annotated[str, Meta(extra_json_schema={"enum": [".", ","]})] | None = None
    thousands: Annotated[str, Meta(extra_json_schema={"enum": [",", ".", "'", " "]})] | None = None
    date_order: DateOrder | None = None


class _LongRequest(PredictRequest, kw_only=True):
    """Its rows are parsed a few at a time, since no other thread can run during a call of the parser."""

    rows: list[msgspec.Raw]


_OPTIONS = dict(zip(HttpOptions.__struct_encode_fields__, HttpOptions.__struct_fields__, strict=True))
_Stated = msgspec.defstruct(
    "_Stated", [(field, Any, None) for field in _OPTIONS.values()], rename={f: n for n, f in _OPTIONS.items()}
)
"""The options that a body spells out, which a `PredictRequest` cannot tell from its defaults."""

_decode_stated = msgspec.json.Decoder(_Stated).decode
_decode = msgspec.json.Decoder(PredictRequest).decode
_decode_long = msgspec.json.Decoder(_LongRequest).decode


def parse_json(body: bytes, query: bytes, max_rows: int) -> PredictRequest:
    decode = _decode if len(body) < _LONG_BYTES else partial(_parse_long, max_rows=max_rows)
    request = parse_within_bounds(body, decode, PredictRequest, max_rows)
    if query:
        _add_options(request, query, parse_within_bounds(body, _decode_stated, _Stated, max_rows))
    return request


def parse_table_query(query: bytes) -> TableRequest:
    return converted(_query_fields(query), TableRequest, strict=False)


def _parse_long(body: bytes, max_rows: int) -> PredictRequest:
    request: PredictRequest = _decode_long(body)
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


def _add_options(request: PredictRequest, query: bytes, stated: msgspec.Struct) -> None:
    """Options in the query string count with a JSON body too."""
    given = _query_fields(query)
    in_query = converted(given, HttpOptions, strict=False)
    for name, field in _OPTIONS.items():
        if name in given:
            if getattr(stated, field) is not None and getattr(request, field) != getattr(in_query, field):
                raise bad_request(f"{name} differs between the body and the query string; give it once")
            setattr(request, field, getattr(in_query, field))
