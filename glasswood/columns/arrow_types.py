"""Brings every Arrow type to numbers, text, truth values, dates, times or records."""

from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glasswood.columns.cells import bytes_text, spelling
from glasswood.errors import InputError, quoted
from glasswood.jsontext import decode_json

_NAME, _METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT"
_NUMPY_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
_NUMPY_UNITS |= {"ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


class _Unregistered(pa.ExtensionType):
    """An extension type whose library is not loaded, as pandas is not when a file is scored."""

    def __init__(self, storage: pa.DataType, name: str, serialized: bytes) -> None:
        self._serialized = serialized
        super().__init__(storage, name)

    def __arrow_ext_serialize__(self) -> bytes:
        return self._serialized

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> "_Unregistered":
        return cls(storage, "pandas.interval" if pa.types.is_struct(storage) else "pandas.period", serialized)


def with_pandas_types(table: pa.Table) -> pa.Table:
    """With pandas' periods and intervals as such. Without pandas, Arrow gives only their storage."""
    for place, field in enumerate(table.schema):
        metadata = field.metadata or {}
        if metadata.get(_NAME) in (b"pandas.period", b"pandas.interval") and not _is_extension(field.type):
            is_coded = pa.types.is_dictionary(field.type)
            storage = field.type.value_type if is_coded else field.type
            kind = _Unregistered(storage, metadata[_NAME].decode(), metadata.get(_METADATA, b""))
            table = table.set_column(place, field.name, kind.wrap_array(table.column(place).cast(storage)))
    return table


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_moment(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _is_extension(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.BaseExtensionType)


def _is_bytes(kind: pa.DataType) -> bool:
    tests = (
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_binary_view,
        pa.types.is_fixed_size_binary,
    )
    return any(test(kind) for test in tests)


def plain_cells(cells: pa.Array) -> pa.Array:
    """The same cells with no extension, view, run, bytes, half float or duration."""
    kind = cells.type
    if _is_extension(kind):
        return plain_cells(
            _period_starts(cells) if kind.extension_name == "pandas.period" else unwrapped(cells)
        )
    if pa.types.is_dictionary(kind):
        values = plain_cells(cells.dictionary)
        if values.type == kind.value_type:
            return cells
        if pa.types.is_dictionary(values.type):
            return values.take(cells.indices)
        return pa.DictionaryArray.from_arrays(cells.indices, values)
    if pa.types.is_run_end_encoded(kind):
        ends = cells.run_ends.to_numpy()
        runs = np.searchsorted(ends, cells.offset + np.arange(len(cells)), "right")
        return plain_cells(cells.values).take(runs)
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if _is_bytes(kind):
        return pa.array(
            [None if cell is None else bytes_text(cell) for cell in cells.to_pylist()], pa.large_string()
        )
    if pa.types.is_duration(kind):
        return pc.divide(cells.view(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[kind.unit])
    if pa.types.is_decimal(kind) and kind.bit_width < 128:  # few kernels take the narrow ones
        return cells.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_interval(kind):
        return _interval_seconds(cells)
    return cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = column.chunks or [pa.nulls(0, column.type)]
    return pa.chunked_array([plain_cells(chunk) for chunk in chunks])


def filtered(table: pa.Table, mask: np.ndarray) -> pa.Table:
    """These rows. Lists and records become null: no model reads them, and Arrow cannot filter them all."""
    columns = [
        pa.nulls(mask.sum(), column.type)
        if pa.types.is_nested(column.type)
        else column.filter(pa.array(mask))
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def unwrapped(cells: pa.ExtensionArray) -> pa.Array:
    """An extension type's cells as its users write them. One that is not known here gives its storage."""
    match cells.type.extension_name:
        case "arrow.uuid":
            return pa.array(
                [cell and str(UUID(bytes=cell)) for cell in cells.storage.to_pylist()], pa.large_string()
            )
        case "arrow.bool8":
            return pc.not_equal(cells.storage, 0)
        case "pandas.interval":
            closed = _parameter(cells.type, "closed")
            opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
            ends = cells.storage.to_pylist()
            texts = [
                end and f"{opening}{spelling(end['left'])}, {spelling(end['right'])}{closing}" for end in ends
            ]
            return pa.array(texts, pa.string()).dictionary_encode()
        case "pandas.period":
            return _period_texts(cells)
    return cells.storage


def _interval_seconds(cells: pa.Array) -> pa.Array:
    """A month counts as 30 days, as in PostgreSQL."""
    if cells.type != pa.month_day_nano_interval():
        raise InputError(f"a column has the type {cells.type}, which cannot be read; save it as a duration")
    parts = cells.to_pylist()
    return pa.array(
        [p and (p.months * 30 + p.days) * 86_400 + p.nanoseconds / 1e9 for p in parts], pa.float64()
    )


def _parameter(kind: pa.DataType, name: str) -> str:
    try:
        return str(decode_json(kind.__arrow_ext_serialize__())[name])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"a column of the type {kind.extension_name} does not state its {name}") from None


def _periods(cells: pa.ExtensionArray) -> tuple[np.ndarray, str, np.ndarray]:
    """Each period's start in its own NumPy unit, the frequency without its anchor, and pandas' ordinals."""
    frequency = _parameter(cells.type, "freq")
    base, _, anchor = frequency.lstrip("0123456789").partition("-")
    ordinals = cells.storage.cast(pa.int64()).fill_null(0).to_numpy()
    months_early = 11 - _MONTHS.find(anchor or "DEC") // 4
    if base in ("M", "Q", "Y", "A"):
        starts = ordinals * {"M": 1, "Q": 3}.get(base, 12) - months_early
        return starts.astype("datetime64[M]"), base, ordinals
    if base == "W":  # week 1 starts on Monday 1969-12-29, if weeks end on Sundays
        starts = 7 * (ordinals - 1) - 3 + _WEEKDAYS.find(anchor or "SUN") // 4
        return starts.astype("datetime64[D]"), base, ordinals
    if base not in _NUMPY_UNITS:
        raise InputError(f"a column holds pandas periods of {quoted(frequency)}; convert them to dates")
    return ordinals.astype(f"datetime64[{_NUMPY_UNITS[base]}]"), base, ordinals


def _period_starts(cells: pa.ExtensionArray) -> pa.Array:
    missing = cells.storage.is_null().to_numpy(zero_copy_only=False)
    return pa.array(_periods(cells)[0].astype("datetime64[us]"), mask=missing)


def _period_texts(cells: pa.ExtensionArray) -> pa.Array:
    """As pandas prints them."""
    starts, base, ordinals = _periods(cells)
    texts: list[str] = np.datetime_as_string(starts, "m" if base in ("h", "H") else None).tolist()
    if base == "Q":
        texts = [f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}" for ordinal in ordinals.tolist()]
    elif base in ("Y", "A"):
        texts = [str(1970 + ordinal) for ordinal in ordinals.tolist()]
    elif base == "W":
        texts = [f"{start}/{start + np.timedelta64(6, 'D')}" for start in starts]
    missing = cells.storage.is_null().to_numpy(zero_copy_only=False)
    return pa.array([text.replace("T", " ") for text in texts], pa.string(), mask=missing)
