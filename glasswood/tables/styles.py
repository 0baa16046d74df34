"""How a file writes its numbers and dates, judged from its cells.

What they leave open is read as in training. If the model remembers nothing, it is an error.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from glasswood.columns.amounts import split_amount
from glasswood.columns.arrow_types import is_text
from glasswood.columns.cells import PLAIN, CellStyle, DateOrder, exact_number, folded
from glasswood.columns.dates import needs_order
from glasswood.columns.kinds import Column, DateColumn, NumberColumn
from glasswood.columns.notation import STYLES
from glasswood.columns.vectors import as_arrow, plain_floats
from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Batch, Reading

_MARKED_NUMBER = "^[-+−]?[0-9]*([.,'’ \u00a0\u202f\u2009][0-9]+)+([eE][-+]?[0-9]+)?$"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/](?:\d{4}|\d\d)(?:[ T,]|$)"
_MARK_NAMES = {",": "commas", ".": "points", " ": "spaces", "'": "apostrophes"}


def find_style(cells: pa.Table, reading: Reading, separator: str | None) -> CellStyle:
    """Only the columns that a model reads as numbers or dates are heard; with no model, all are."""
    numbers = _find_marks(cells, reading, separator)
    dates = _text_columns(cells, reading.expected, DateColumn)
    return replace(numbers, date_order=reading.options.date_order or _date_order(dates, reading))


def stated_style(reading: Reading, separator: str | None) -> CellStyle:
    """A style that no cell has a say in, so that no row changes how another is read."""
    options = reading.options
    if options.decimal or options.thousands in (".", ","):
        decimal = options.stated_decimal
        thousands = options.thousands or ("," if decimal == "." else ".")
        return CellStyle(decimal, thousands, options.date_order, by_cell=True)
    by_cell = separator is not None or options.thousands is not None
    return CellStyle(".", None, options.date_order, "unknown" if separator == ";" else "assumed", by_cell)


def styled(batches: Iterable[Batch], reading: Reading, separator: str | None) -> Iterator[Batch]:
    """One file's batches, in the style of the first.

    After semicolons, or for a model that remembers marks, they stay open until a number has one.
    Otherwise a late 1.234 would be read unasked.
    """
    remembers = any(isinstance(column, NumberColumn) and column.decimal for column in reading.expected)
    style, is_open = None, separator == ";" or remembers
    for batch in batches:
        settles = is_open and _has_marks(batch.cells, reading)
        if style is None:
            style = find_style(batch.cells, reading, separator)
        elif settles:
            style = replace(_find_marks(batch.cells, reading, separator), date_order=style.date_order)
        is_open = is_open and not settles and not style.thousands
        yield replace(batch, style=style)


def _has_marks(cells: pa.Table, reading: Reading) -> bool:
    columns = _text_columns(cells, reading.expected, NumberColumn)
    return any(pc.any(pc.match_substring(column, mark)).as_py() for _, column in columns for mark in ".,")


def _find_marks(cells: pa.Table, reading: Reading, separator: str | None) -> CellStyle:
    options = reading.options
    styles = [
        style
        for style in STYLES
        if options.decimal in (None, style.decimal) and options.thousands in (None, style.thousands)
    ]
    is_stated = len(styles) < len(STYLES)
    if separator is None or len(styles) == 1:
        return styles[0] if is_stated else PLAIN
    columns = list(_text_columns(cells, reading.expected, NumberColumn))
    trained = {folded(c.name): c for c in reading.expected if isinstance(c, NumberColumn)}
    could_be_plain = not is_stated and separator != ";" and not any(c.decimal for c in trained.values())
    if could_be_plain and all(plain_floats(column) is not None for _, column in columns):
        return PLAIN
    examples = {
        name: texts
        for name, column in columns
        if (texts := _marked_numbers(column, trained.get(folded(name))))
    }
    unsettled = replace(PLAIN, basis="unknown") if separator == ";" else PLAIN
    if not is_stated and all(
        _is_as_trained(texts, trained.get(folded(name)), separator) for name, texts in examples.items()
    ):
        return unsettled
    as_trained = {
        amounts.name: name
        for name, texts in examples.items()
        if (amounts := trained.get(folded(name)))
        and amounts.unit
        and _is_as_trained(texts, amounts, separator)
    }
    heard = {name: texts for name, texts in examples.items() if name not in as_trained.values()}
    style = _number_style(heard, styles, reading, separator)
    if not is_stated:
        style = replace(style, as_trained=frozenset(as_trained))
    if style.decimal == "," and not options.decimal:
        reading.note("decimal commas", "decimal")
    if style.thousands and not options.thousands:
        reading.note(f"{_MARK_NAMES[style.thousands]} between thousands", "thousands")
    return style


def _text_columns(
    cells: pa.Table, expected: Sequence[Column | str], kind: type
) -> Iterator[tuple[str, pa.Array]]:
    typed = [column for column in expected if not isinstance(column, str)]
    wanted = {folded(column.name) for column in typed if isinstance(column, kind)}
    for name, column in zip(cells.column_names, cells.itercolumns(), strict=True):
        if is_text(column.type) and (not typed or folded(name) in wanted):
            yield name, as_arrow(column)


def _is_as_trained(texts: list[str], column: NumberColumn | None, separator: str) -> bool:
    if column is not None and column.decimal:
        return all(
            exact_number(text, CellStyle(column.decimal, column.thousands)) is not None for text in texts
        )
    return separator != ";" and all(exact_number(text) is not None for text in texts)


def _marked_numbers(column: pa.Array, trained: NumberColumn | None) -> list[str]:
    """One example of each way in which the column puts marks among digits, if it is mostly numbers."""
    values = pc.utf8_trim_whitespace(column.unique())
    if trained is not None and trained.unit is not None:
        amounts = filter(None, map(split_amount, values.drop_null()[:5000].to_pylist()))
        values = pa.array([amount.digits for amount in amounts], pa.string())
    marked = values.filter(pc.match_substring_regex(values, _MARKED_NUMBER))
    if not len(marked):
        return []
    figures = len(marked) + (pc.sum(pc.match_substring_regex(values, "^[-+−]?[0-9]+$")).as_py() or 0)
    if len(values) - figures > max(3, figures):
        return []
    shapes = pc.replace_substring_regex(marked, "[1-9]", "1")
    shapes = pc.replace_substring_regex(shapes, "([0-9])0", r"\11")
    return marked.take(pc.index_in(shapes.unique()[:500], shapes)).to_pylist()


def _number_style(
    examples: dict[str, list[str]], styles: list[CellStyle], reading: Reading, separator: str
) -> CellStyle:
    """The style that reads the most columns, and of those the plainest."""

    def merit(style: CellStyle) -> float:
        read = ([exact_number(text, style) is not None for text in texts] for texts in examples.values())
        return sum(all(each) + sum(each) / len(each) / 1000 for each in read)

    merits = [merit(style) for style in styles]
    best, *rivals = (style for style, value in zip(styles, merits, strict=True) if value == max(merits))
    # 1.234 is taken at its word, except after semicolons, which are the sign of a decimal-comma country.
    if best == STYLES[0] and separator != ";":
        return best
    for rival in rivals:
        for name, texts in examples.items():
            for text in texts:
                one, other = exact_number(text, best), exact_number(text, rival)
                if one is not None and other is not None and one != other:
                    either = (reading.options.named("decimal", style.decimal) for style in (best, rival))
                    raise InputError(
                        f"column {quoted(name)} of {reading.name} has {quoted(text)}, which could be "
                        f"{one} or {other}; give {' or '.join(either)}",
                        [{"code": "ambiguous_number", "column": name}],
                    )
    return best


def _date_order(columns: Iterator[tuple[str, pa.Array]], reading: Reading) -> DateOrder | None:
    orders: set[DateOrder] = set()
    ambiguous = None
    remembering = {folded(c.name) for c in reading.expected if isinstance(c, DateColumn) and c.date_order}
    for name, column in columns:
        values = pc.utf8_trim_whitespace(column.unique()).drop_null()
        dates = values.filter(pc.match_substring_regex(values, _DAY_AND_MONTH))
        if not len(dates) or len(values) - len(dates) > max(3, len(dates)):
            continue
        parts = pc.extract_regex(dates, _DAY_AND_MONTH)
        first, second = (parts.field(part).cast(pa.int8()).to_numpy() for part in ("first", "second"))
        if ((first > 12) & (first <= 31) & (second <= 12)).any():
            orders.add("dmy")
        if ((second > 12) & (second <= 31) & (first <= 12)).any():
            orders.add("mdy")
        either = dates.filter(pa.array((first != second) & (first <= 12) & (second <= 12)))[:20].to_pylist()
        if ambiguous is None and folded(name) not in remembering:
            ambiguous = next(((name, text) for text in either if needs_order(text)), None)
        if re.match(r"\d+\D\d+\D\d\d(\D|$)", dates[0].as_py()):
            reading.note("two-digit years are read as 1969 to 2068")
    if len(orders) == 1:
        (order,) = orders
        reading.note(f"dates have the {'day' if order == 'dmy' else 'month'} first", "date_order")
        return order
    if ambiguous:
        name, text = ambiguous
        raise InputError(
            f"column {quoted(name)} of {reading.name} has the date {quoted(text)}, whose day and month could "
            f"be either way round; give {reading.options.named('date_order', 'dmy')} or mdy",
            [{"code": "ambiguous_date", "column": name}],
        )
    return None
