"""A request to /predict: its options and its rows, from JSON or from a query string and a table."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from msgspec import Meta

from glasswood.columns.cells import DateOrder
from glasswood.jsontext import JsonError, decode_json
from glasswood.predict.options import MOST_REFERENCE_ROWS, Explanations, RequestOptions
from service.predict.json_input import converted, is_harmless, parse_body
from service.refusals import bad_request

_Row = Annotated[Any, Meta(extra_json_schema={"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]})]
_Reference = Annotated[list[_Row], Meta(extra_json_schema={"minItems": 1, "maxItems": MOST_REFERENCE_ROWS})]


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
    header: Annotated[bool | None, Meta(description="For CSV: whether the first row names the columns.")] = (
        None
    )
    separator: Annotated[str | None, Meta(description="For CSV; by default it is detected.")] = None
    quotes: Literal["double", "none"] | None = None
    encoding: str | None = None
    decimal: Annotated[str, Meta(extra_json_schema={"enum": [".", ","]})] | None = None
    thousands: Annotated[str, Meta(extra_json_schema={"enum": [",", ".", "'", " "]})] | None = None
    date_order: DateOrder | None = None


_FIELDS = dict(zip(HttpOptions.__struct_encode_fields__, HttpOptions.__struct_fields__, strict=True))
_LISTS = "explain", "frozen", "keep"


def parse_json(body: bytes, query: bytes, max_rows: int) -> PredictRequest:
    """Options in the query string count with a JSON body too."""
    if not query and is_harmless(body):
        try:
            return decode_json(body, PredictRequest)
        except JsonError:
            pass  # the way below takes more, and words the errors
    in_body = parse_body(body, max_rows)
    request = converted(in_body, PredictRequest)
    if query:
        in_query = _query_fields(query)
        options = converted(in_query, HttpOptions, strict=False)
        for name in in_query:
            value = getattr(options, _FIELDS[name])
            if in_body.get(name) is not None and getattr(request, _FIELDS[name]) != value:
                raise bad_request(f"{name} differs between the body and the query string; give it once")
            setattr(request, _FIELDS[name], value)
    return request


def parse_table_query(query: bytes) -> TableRequest:
    return converted(_query_fields(query), TableRequest, strict=False)


def _query_fields(query: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, text in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in _LISTS:  # repeated or with commas; empty for none
            fields.setdefault(name, []).extend(item for item in text.split(",") if item)
        elif fields.setdefault(name, text) != text:
            raise bad_request(f"an option other than {', '.join(_LISTS)} is given twice in the query string")
    return fields
