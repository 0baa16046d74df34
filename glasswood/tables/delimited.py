"""CSV and its kin, in blocks of whole rows, with every cell as text.

Arrow parses a block. One that it cannot, because a row is ragged or the spacing is loose, goes through
Python's `csv`, which can keep a bad row in its place.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from glasswood.errors import quoted
from glasswood.tables.batch import Batch, Content, Reading, batch_rows, text_table
from glasswood.tables.dialect import SAMPLE_ROWS, SEPARATORS, Dialect, find_dialect
from glasswood.tables.header import Header, Row, find_header, is_blank
from glasswood.tables.options import LONGEST_ROW
from glasswood.tables.printouts import without_rulers
from glasswood.tables.quotes import refuse_swallowed_rows, with_doubled_quotes

_SAMPLE_BYTES = 1 << 16
_FEWEST_SAMPLE_LINES = 30
_LINE_END = re.compile(rb"\r\n|\r|\n")


def open_delimited(chunks: Iterator[bytes], reading: Reading) -> Content:
    """`chunks` are UTF-8."""
    start, line = _skip_lines(chunks, reading.options.skip_lines or 0, reading)
    while (
        len(start) <= LONGEST_ROW
        and _count_lines(start[: LONGEST_ROW // 8]) < 2
        and (more := next(chunks, b""))
    ):
        start += more
    chunks = without_rulers(start, chunks, reading)
    start = next(chunks)
    stated = reading.options.separator
    if excel := re.match(rb'"?sep=([\t !#-~])"?[,;]*(\r\n|\r|\n)', start):
        stated, start, line = stated or excel[1].decode(), start[excel.end() :], line + 1
    sample = _sample(start, reading)
    dialect = find_dialect(sample, reading, stated)
    if dialect.separator != "," and reading.options.separator is None:
        reading.note(f"separated by {SEPARATORS.get(dialect.separator) or quoted(dialect.separator)}")

    if (requoted := with_doubled_quotes(start + b"\n", dialect, reading)[:-1]) != start:
        start, sample = requoted, _sample(requoted, reading)
    numbered = list(islice(dialect.rows(sample), SAMPLE_ROWS))
    reading.check_width(max((len(row) for _, row in numbered[:_FEWEST_SAMPLE_LINES]), default=0))
    lines = io.StringIO(sample, newline="").readlines()
    quoted_starts = all(text.startswith('"') for text in lines[-3:] if text.strip())
    header = find_header([row for _, row in numbered], reading, quoted_starts=quoted_starts)
    above = numbered[header.first_row - 1][0] if header.first_row else 0
    body = chain([start[len("".join(lines[:above]).encode()) :]], chunks)
    parser = _Parser(dialect, header, reading)

    def read(_needed: object) -> Iterator[Batch]:
        for block, first in _blocks(body, dialect, line + above + 1, reading):
            if (most := reading.most_rows) is not None and _count_lines(block) > most:
                # Counting is much quicker than parsing rows that may each be at fault.
                rows = (1 for _, row in dialect.rows(block.decode()) if len(row) > 1 or not is_blank(row))
                reading.check_rows(sum(islice(rows, most + 1)))
            yield from parser.parse(block, first)

    return Content(header.names, read, header.present, dialect.separator, made_by_hand=True)


def _count_lines(text: bytes) -> int:
    codes = np.frombuffer(text, np.uint8)  # `bytes.count` takes a fifth of the time of parsing
    ends = codes == ord("\n")
    if b"\r" in text:
        ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
    return int(np.count_nonzero(ends))


def _end_of_lines(text: bytes, before: int) -> int:
    return max(text.rfind(b"\n", 0, before), text.rfind(b"\r", 0, before)) + 1


def _skip_lines(chunks: Iterator[bytes], count: int, reading: Reading) -> tuple[bytes, int]:
    text, left = next(chunks, b""), count
    while left:
        ends = [end.end() for end in islice(_LINE_END.finditer(text), left)]
        if ends:
            text, left = text[ends[-1] :], left - len(ends)
        elif len(text) > LONGEST_ROW:
            raise reading.row_too_long(count - left + 1)
        elif more := next(chunks, b""):
            text += more
        else:
            raise reading.error(f"has no rows after the {count} lines that were to be skipped", "empty_table")
    return text + next(chunks, b""), count


def _sample(start: bytes, reading: Reading) -> str:
    """The first whole lines."""
    size = _SAMPLE_BYTES
    while size < len(start) and _count_lines(start[:size]) < _FEWEST_SAMPLE_LINES:
        size *= 4
    end = len(start) if size >= len(start) else _end_of_lines(start, size)
    if len(start) > LONGEST_ROW and not _end_of_lines(start, LONGEST_ROW):
        raise reading.row_too_long(1)
    return start[:end].decode(errors="ignore")


def _blocks(
    chunks: Iterator[bytes], dialect: Dialect, line: int, reading: Reading
) -> Iterator[tuple[bytes, int]]:
    """Runs of whole rows, each with the number of its first line."""
    whole_rows = re.compile(b"(?>(?:%b)*)" % dialect.row_pattern())
    text = b""
    for chunk, following in pairwise(chain(filter(None, chunks), [b""])):
        text = with_doubled_quotes(text + (chunk if following else chunk + b"\n"), dialect, reading)
        # A last carriage return waits, since its line feed may be in the next chunk.
        limit = len(text) - text.endswith(b"\r")
        found = whole_rows.match(text, 0, limit) if dialect.quotes and b'"' in text else None
        end = found.end() if found else _end_of_lines(text, limit)
        if end > LONGEST_ROW and not _end_of_lines(text, LONGEST_ROW):
            raise reading.row_too_long(line)
        block, text = text[:end], text[end:]
        if block.strip(b"\r\n\x1a"):
            yield block.rstrip(b"\r\n\x1a") + b"\n", line
        line += _count_lines(block)
        if len(text) > LONGEST_ROW and not _end_of_lines(text, len(text)):
            raise reading.row_too_long(line)
        if len(text) > LONGEST_ROW or (text and not following):
            raise reading.error(
                f"has a quote on line {line} that does not close at a field's end; "
                'within a quoted field, a quote is written twice (""), '
                f"and if no field is quoted, give {reading.options.named('quotes', 'none')}"
            )


class _Parser:
    def __init__(self, dialect: Dialect, header: Header, reading: Reading) -> None:
        self._dialect, self._names, self._reading = dialect, header.names, reading
        self._fields = [str(place) for place in range(header.fields)]
        self._parsing = pyarrow.csv.ParseOptions(
            delimiter=dialect.separator, quote_char=dialect.quotes and '"', newlines_in_values=True
        )
        self._as_text = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self._fields, pa.string()), check_utf8=False
        )

    def parse(self, block: bytes, line: int) -> Iterator[Batch]:
        cells = None if self._is_loose(block) else self._by_arrow(block)
        may_stray = self._reading.options.quotes is None and b'"' in block
        if may_stray and (cells is None or len(cells) < _count_lines(block)):
            refuse_swallowed_rows(block.decode(), line, self._dialect, len(self._names), self._reading)
        return self._by_python(block, line) if cells is None else iter([Batch(cells)])

    def _is_loose(self, block: bytes) -> bool:
        if self._dialect.separator == " ":
            return block.startswith(b" ") or any(
                gap in block for gap in (b"  ", b" \n", b" \r", b"\n ", b"\r ")
            )
        return self._dialect.padded and b' "' in block

    def _by_arrow(self, block: bytes) -> pa.Table | None:
        options = pyarrow.csv.ReadOptions(
            column_names=self._fields, use_threads=False, block_size=len(block) + 1
        )
        try:
            columns = pyarrow.csv.read_csv(
                pa.BufferReader(block), options, self._parsing, self._as_text
            ).columns
        except pa.ArrowInvalid:
            return None
        width = len(self._names)
        if any(pc.max(pc.binary_length(spare)).as_py() for spare in columns[width:]):
            return None
        if self._dialect.padded:
            columns = [pc.ascii_ltrim(column, " ") for column in columns]
        return pa.table(columns[:width], names=self._names)

    def _by_python(self, block: bytes, line: int) -> Iterator[Batch]:
        """In batches of bounded size, since a block of short lines holds very many rows to be padded."""
        width = len(self._names)
        most = batch_rows(width)
        rows: list[Row] = []
        faults: dict[int, str] = {}
        before = 0
        for after, row in self._dialect.rows(block.decode()):
            if len(row) != width:
                if len(row) <= 1 and is_blank(row):
                    before = after
                    continue
                if (len(row) < width and not is_blank(row)) or not is_blank(row[width:]):
                    faults[len(rows)] = self._ragged(row, line + before, line + after - 1)
                row = (row + [""] * width)[:width]
            rows.append(row)
            before = after
            if len(rows) == most:
                yield Batch(text_table(self._names, rows), faults)
                rows, faults = [], {}
        yield Batch(text_table(self._names, rows), faults)

    def _ragged(self, row: Row, line: int, last_line: int) -> str:
        width = len(self._names)
        start = quoted(self._dialect.separator.join(row), 40)
        advice = "; a cell that holds the separator needs quotes" if len(row) > width else ""
        if last_line > line:
            advice = f"; a quote carries it on to line {last_line}"
        return f"line {line} has {len(row)} field{'s' * (len(row) != 1)} instead of {width} ({start}){advice}"
