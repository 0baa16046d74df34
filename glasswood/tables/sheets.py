"""One sheet of a workbook, with every cell as text."""

import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from glasswood.columns.cells import folded, native, spelling
from glasswood.errors import nearest_hint, quoted
from glasswood.tables.batch import Batch, Content, Reading, batch_rows, text_table
from glasswood.tables.dialect import SAMPLE_ROWS
from glasswood.tables.formulas import unsaved_formulas
from glasswood.tables.header import MOST_TITLE_ROWS, find_header, is_blank
from glasswood.tables.options import LARGEST_WORKBOOK
from glasswood.tables.sources import ByteStream


def open_workbook(stream: ByteStream, reading: Reading) -> Content:
    if reading.most_bytes is not None:  # a sheet's size in memory cannot be told before it is read
        raise reading.error("is a workbook, which can be read only from a file; send CSV or Arrow")
    file = stream.seekable()
    if stream.head.startswith(b"PK"):
        _check_archive(file, reading)
    options = reading.options

    def text(cell: Any) -> str:
        if isinstance(cell, str):
            return cell
        spelled = spelling(native(cell)) or ""
        return reading.number_text(spelled) if isinstance(cell, float) else spelled

    sheet = _sheet(file, reading)
    cells = sheet.to_python(skip_empty_area=options.skip_lines is None)
    unsaved = set()
    if stream.head.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            unsaved = unsaved_formulas(archive, sheet.name, reading)
    above, left = (sheet.start or (0, 0)) if options.skip_lines is None else (0, 0)
    top = above + (options.skip_lines or 0)
    for row, column in unsaved:
        if 0 <= row - above < len(cells) and 0 <= column - left < len(cells[0]):
            cells[row - above][column - left] = ""
    rows = ([text(cell) for cell in row] for row in islice(cells, top - above, None))
    sample = list(islice(rows, SAMPLE_ROWS))
    header = find_header(sample, reading)
    width, body = len(header.names), chain(sample[header.first_row :], rows)
    wanted = set(map(folded, reading.expected_names))
    needed = {left + place: name for place, name in enumerate(header.names) if folded(name) in wanted}
    first = top + header.first_row
    faults = {
        row - first: f"the formula for {quoted(needed[column])} in sheet row {row + 1} has no saved value"
        for row, column in sorted(unsaved)
        if column in needed
    }

    def read(_needed: object) -> Iterator[Batch]:
        done = 0
        while some := list(islice(body, batch_rows(width))):
            # Notes beside a table do not shift its cells, as a stray separator would.
            if any(not is_blank(row[width:]) for row in some):
                reading.note("cells to the right of the table are left out")
            own = {row: faults[done + row] for row in range(len(some)) if done + row in faults}
            yield Batch(text_table(header.names, [row[:width] for row in some]), own)
            done += len(some)

    return Content(header.names, read, header.present, rows=len(cells), made_by_hand=True)


def _check_archive(file: IO[bytes], reading: Reading) -> None:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if not any(name.startswith("xl/") or name == "content.xml" for name in names):
            raise reading.error("is a zip archive but not a workbook; unpack it first")
        if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
            raise reading.error(
                f"inflates to more than the limit of {LARGEST_WORKBOOK >> 30} GB", "too_large"
            )
    file.seek(0)


def _sheet(file: IO[bytes], reading: Reading) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    wanted = reading.options.sheet
    try:
        book = CalamineWorkbook.from_filelike(file)
        if wanted is not None:
            if wanted not in book.sheet_names:
                hint = nearest_hint(wanted, book.sheet_names) or f"; it has {quoted(book.sheet_names, 200)}"
                raise reading.error(f"has no sheet {quoted(wanted)}{hint}")
            return book.get_sheet_by_name(wanted)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except CalamineError as error:
        raise reading.error(f"cannot be read as a workbook: {error}") from None
    if not sheets:
        raise reading.error("is empty", "empty_table")
    names = {folded(name) for name in reading.expected_names}

    def names_held(sheet: Any) -> int:
        top = sheet.to_python(nrows=MOST_TITLE_ROWS)
        return len(names.intersection(folded(str(cell)) for row in top for cell in row))

    best = max(sheets, key=names_held)
    if len(sheets) > 1:
        reading.note(f"read only the sheet {quoted(best.name)}, one of {len(sheets)}", "sheet")
    return best
