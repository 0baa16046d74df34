"""Damage to what is read before the cells are: a workbook's XML, and the frame round a SQL client's rows."""

import io
import zipfile
from contextlib import suppress
from functools import cache
from random import Random

import openpyxl
from hypothesis import given, note
from hypothesis import strategies as st

from glasswood.errors import InputError
from glasswood.tables import ReadOptions, open_table
from tests.support.mutations import mutated_bytes

RANDOMS = st.integers(0, 2**64).map(Random)
XML_PIECES = [
    b"<",
    b">",
    b'"',
    b"<f/>",
    b"<f>",
    b"</f>",
    b"<v>0</v>",
    b' t="e"',
    b"Z",
    b"99",
    b"0",
    b"&",
    b"\xff",
]
TEXT_PIECES = [b"\n", b"\r", b"---", b"+", b"|", b",", b'"', b'\\"', b"\\", b"(2 rows)\n", b" ", b"\xff"]
PRINTOUTS = [
    b" town | price\n------+------\n Bonn |   1.5\n Ulm  |     2\n(2 rows)\n\n",
    b"+------+-----+\n| town | fee |\n+------+-----+\n| Bonn | 1.5 |\n+------+-----+\n1 row in set\n",
    b"town,price\r\n----,-----\r\nBonn,1.5\r\nUlm,2\r\n\r\n(2 rows affected)\r\n",
    b'town,price\n"the \\"Hague\\"",1.5\n"Ulm\\\\",2\n12" pipe,3\n"Bonn,4\n',
]


def check(content):
    note(content)
    with suppress(InputError), open_table(content, ReadOptions()) as table:
        whole = table.read_all()
        whole.cells.validate(full=True)
        assert set(whole.faults) <= set(range(len(whole)))


@cache
def sound_workbook():
    book = openpyxl.Workbook()
    for row in (["town", "price"], ["Bonn", "=1+1"], ["Ulm", "#DIV/0!"], ["=A2", 2]):
        book.active.append(row)
    book.save(sound := io.BytesIO())
    return sound


@given(RANDOMS)
def test_any_workbook_is_read_or_refused(random):
    """The archive stays sound, or its checksums would hide the damage from the XML's readers."""
    part = random.choice(["xl/workbook.xml", "xl/_rels/workbook.xml.rels", *["xl/worksheets/sheet1.xml"] * 3])
    with zipfile.ZipFile(sound_workbook()) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml = old.read(name)
            new.writestr(name, mutated_bytes(xml, random, XML_PIECES) if name == part else xml)
    check(file.getvalue())


@given(RANDOMS)
def test_any_printout_is_read_or_refused(random):
    check(mutated_bytes(random.choice(PRINTOUTS), random, TEXT_PIECES))
