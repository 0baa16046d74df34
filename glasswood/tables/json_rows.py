"""JSON Lines and JSON arrays, streamed. Every cell becomes text, so a number keeps its spelling."""

import codecs
import io
import json
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from glasswood.columns.cells import folded
from glasswood.columns.frames import numbered_names
from glasswood.errors import quoted
from glasswood.tables.batch import Batch, Content, Reading, text_table
from glasswood.tables.options import LONGEST_ROW

_BATCH_CHARACTERS = 2 << 20
_BATCH_CELLS = 1 << 20
_MOST_IN_MEMORY = 32 << 20
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_STARTS_AS_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*([\[{\]]|$))')


class _Number(str):
    """As it was written."""


@dataclass(frozen=True)
class _Fault:
    message: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Fault:
    row = dict(pairs)
    if len(row) == len(pairs):
        return row
    ((twin, _),) = Counter(key for key, _ in pairs).most_common(1)
    return _Fault(f"the row has the key {quoted(twin)} more than once")


# Not msgspec, which takes no NaN, hides a repeated key, and cannot read an array piece by piece.
_DECODER = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=_object
)


def is_json(start: bytes) -> bool:
    return _STARTS_AS_JSON.match(start) is not None


def open_json(chunks: Iterator[bytes], reading: Reading, closing: ExitStack) -> Content:
    decoded = map(io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(), True).decode, chunks)
    start = next(decoded)
    texts = chain([start], decoded)
    first_line = start.lstrip().partition("\n")[0].rstrip()
    by_line = first_line.startswith("{") and first_line.endswith("}")
    reading.note("JSON Lines" if by_line else "JSON")
    columns = _Columns(reading)
    batches = columns.batches(_lines(texts, reading) if by_line else _values(texts, reading))
    first = list(islice(batches, 1))
    if not first:  # with no rows there are no names to be wrong
        return Content(reading.expected_names, lambda _needed: iter(()), omits_missing=True)
    if not columns.names:
        first[0].raise_first()
    ahead = _read_ahead(batches, columns, reading, closing)
    return Content(list(columns.names), lambda _needed: chain(first, ahead, batches), omits_missing=True)


def _read_ahead(
    batches: Iterator[Batch], columns: "_Columns", reading: Reading, closing: ExitStack
) -> Iterator[Batch]:
    """Read on until every expected key has come, and give those batches from a temporary file."""
    absent = partial(set(map(folded, reading.expected_names)).difference, columns.by_folded)
    if not absent():
        return iter(())
    file = closing.enter_context(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY))  # noqa: SIM115
    count = 0
    while absent() and (batch := next(batches, None)):
        pickle.dump(batch, file)
        count += 1
    file.seek(0)
    return (pickle.load(file) for _ in range(count))


def _lines(texts: Iterator[str], reading: Reading) -> Iterator[tuple[Any, int]]:
    """Each line's value and its length. A bad line is only its own row's fault: the next starts afresh."""
    rest, number = "", 0
    for text in chain(texts, ["\n"]):
        *lines, rest = (rest + text).split("\n")
        if len(rest) > LONGEST_ROW:
            raise reading.row_too_long(number + len(lines) + 1)
        for line in lines:
            number += 1
            if line.strip():
                try:
                    yield _DECODER.decode(line), len(line)
                except (ValueError, RecursionError):
                    yield _Fault(f"line {number} is not valid JSON ({quoted(line, 40)})"), len(line)


def _values(texts: Iterator[str], reading: Reading) -> Iterator[tuple[Any, int]]:
    """The items of one array, or objects that follow one another over many lines."""
    text = next(texts).lstrip()
    in_array = text.startswith("[")
    place, count = int(in_array), 0
    while True:
        place = _BETWEEN_VALUES.match(text, place).end()  # type: ignore[union-attr]
        if in_array and text.startswith("]", place):
            if text[place + 1 :].strip() or any(more.strip() for more in texts):
                raise reading.error("goes on after its JSON array has ended")
            return
        try:
            value, end = _DECODER.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            more = next(texts, None) if len(text) - place <= LONGEST_ROW else None
            if more is not None:
                text, place = text[place:] + more, 0
            elif place == len(text) and not in_array:
                return
            else:
                why = (
                    "it ends early"
                    if place == len(text)
                    else getattr(error, "msg", "it is nested too deeply")
                )
                raise reading.error(f"is not a valid JSON array of rows: at row {count}, {why}") from None
        else:
            yield value, end - place
            place, count = end, count + 1


class _Columns:
    """The keys seen so far. A key that a row lacks is a missing cell, as writers of JSON Lines mean it."""

    def __init__(self, reading: Reading) -> None:
        self.names: list[str] = []
        self._reading = reading
        self._places: dict[str, int] = {}
        self.by_folded: dict[str, int] = {}

    def batches(self, values: Iterator[tuple[Any, int]]) -> Iterator[Batch]:
        rows: list[list[str | None]] = []
        faults: dict[int, str] = {}
        size = 0
        for value, length in values:
            row = self._row(value)
            if isinstance(row, _Fault):
                faults[len(rows)], row = row.message, []
            rows.append(row)
            size += length
            if size > _BATCH_CHARACTERS or len(rows) * len(self.names) > _BATCH_CELLS:
                yield self._batch(rows, faults)
                rows, faults, size = [], {}, 0
        if rows:
            yield self._batch(rows, faults)

    def _batch(self, rows: list[list[str | None]], faults: dict[int, str]) -> Batch:
        width = len(self.names)
        return Batch(text_table(self.names, [row + [None] * (width - len(row)) for row in rows]), faults)

    def _row(self, value: Any) -> list[str | None] | _Fault:
        if isinstance(value, list):
            names = self.names or self._reading.options.columns or numbered_names(len(value))
            if len(value) != len(names):
                return _Fault(f"the row has {len(value)} cells instead of {len(names)}")
            value = dict(zip(names, value, strict=True))
        if not isinstance(value, dict):
            return value if isinstance(value, _Fault) else _Fault(f"expected an object, got {quoted(value)}")
        if not self.names and _is_whole_table(value):
            raise self._reading.error(
                'is one JSON object; save its rows as an array (orient="records" in pandas)'
            )
        if not self._places.keys() >= value.keys():
            self._learn(value)
        row: list[str | None] = [None] * len(self.names)
        for key, cell in value.items():
            if cell is not None:
                if row[self._places[key]] is not None:
                    return _Fault(
                        f"the row has the key {quoted(key)} more than once, in different letter case"
                    )
                row[self._places[key]] = self._text(cell)
        return row

    def _learn(self, row: dict[str, Any]) -> None:
        taken = {self._places[key] for key in row if key in self._places}
        for key in row:
            if key not in self._places:
                # `Age` in some rows and `age` in others is one column; both in one row are two.
                place = self.by_folded.setdefault(folded(key), len(self.names))
                if place in taken or place == len(self.names):
                    place = len(self.names)
                    self.names.append(_encodable(key))
                self._places[key] = place
                taken.add(place)
        self._reading.check_width(len(self._places))

    def _text(self, cell: Any) -> str:
        if type(cell) is _Number:
            return self._reading.number_text(cell)
        return _encodable(cell) if isinstance(cell, str) else _as_json(cell)


def _is_whole_table(value: dict[str, Any]) -> bool:
    nested = [cell for cell in value.values() if isinstance(cell, list | dict)]
    return bool(nested) and len(nested) == len(value)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(key)}:{_as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, _Fault):
        return "null"
    return value if type(value) is _Number else _encodable(json.dumps(value, ensure_ascii=False))
