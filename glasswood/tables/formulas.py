"""What only a workbook's XML shows: error values, and formulas that were saved with no result."""

import re
import zipfile
from xml.etree import ElementTree

from glasswood.tables.batch import Reading

_FORMULA_CELL = re.compile(rb"(?s)<c ([^>]*)>\s*<f\b(?:[^>]*/>|.*?</f>)\s*(?:<v>([^<]*)</v>)?")
_ADDRESS = re.compile(rb'\br="([A-Z]+)0*([0-9]{1,10})"')


def unsaved_formulas(archive: zipfile.ZipFile, sheet: str, reading: Reading) -> set[tuple[int, int]]:
    """The row and the column, from 0, of each formula of this sheet that has no saved value."""
    try:
        book = archive.read("xl/workbook.xml")
        xml = archive.read(_path(book, archive.read("xl/_rels/workbook.xml.rels"), sheet))
    except (KeyError, StopIteration, ElementTree.ParseError):  # another kind of workbook, such as ods
        return set()
    if b' t="e"' in xml:  # calamine gives them as empty cells
        reading.note("the workbook has error values such as #DIV/0!, which are read as missing")
    formulas = _FORMULA_CELL.findall(xml)
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to work them out on opening.
    all_unsaved = b'fullCalcOnLoad="1"' in book and all(value in (b"", b"0") for _, value in formulas)
    addresses = [
        address
        for attributes, value in formulas
        if (all_unsaved or not (value or b't="str"' in attributes))
        and (address := _ADDRESS.search(attributes))
    ]
    if addresses:
        first = b"".join(addresses[0].groups()).decode()
        reading.note(
            f"formulas with no saved value are read as missing ({len(addresses):,}, from cell {first}); "
            "open the workbook in a spreadsheet and save it"
        )
    return {(int(address[2]) - 1, _column_number(address[1])) for address in addresses}


def _path(book: bytes, links: bytes, sheet: str) -> str:
    entry = next(e for e in ElementTree.fromstring(book).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(e.get("Target", "") for e in ElementTree.fromstring(links) if e.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1
