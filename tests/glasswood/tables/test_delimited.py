"""Text files: separators, headers, quotes, encodings, and the styles of numbers and dates."""

import csv
import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glasswood.columns.cells import PLAIN, CellStyle
from glasswood.columns.kinds import CategoryColumn, NumberColumn
from glasswood.errors import InputError
from glasswood.tables import ReadOptions, open_table, sources
from glasswood.tables.options import QueryOptions


def read(text, expected=(), **options):
    with open_table(
        text.encode() if isinstance(text, str) else text, ReadOptions(**options), expected
    ) as table:
        return table, table.read_all()


def lines(text, expected=(), **options):
    table, batch = read(text, expected, **options)
    batch.raise_first()
    return [table.names, *(list(row.values()) for row in batch.cells.to_pylist())]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", "a b / 1,5 2,5 / 3,5 4,5"),
        ("1,5;2,5\n3,5;4,5\n", "x1 x2 / 1,5 2,5 / 3,5 4,5"),
        ("a b\n1,5 2,5\n3,5 4,5\n", "a b / 1,5 2,5 / 3,5 4,5"),
        ("n,tags\n1,p|q\n2,r|s\n3,t|u\n", "n tags / 1 p|q / 2 r|s / 3 t|u"),
        ("  a    b\n  1   22 \n333    4\n", "a b / 1 22 / 333 4"),
        ('a, b\n1, "p,q"\n2, r\n', "a b / 1 p,q / 2 r"),
        ("a\n1\n\n2", "a / 1 / 2"),
        ("# a,b\n1,2\n3,4\n", "a b / 1 2 / 3 4"),
        ("#,b\n1,2\n3,4\n", "# b / 1 2 / 3 4"),
        ("# made today\n1,2\n3,4\n", "x1 x2 / 1 2 / 3 4"),
        ("|1x3 Cross validator\n25, p, 7\n38, p, 8\n", "x1 x2 x3 / 25 p 7 / 38 p 8"),
        ("Size,Size,Kind\nw,h,k\n1,2,p\n3,4,q\n", "w h k / 1 2 p / 3 4 q"),
        ("Report,\nw,h\n1,2\n3,4\n", "w h / 1 2 / 3 4"),
        ("0,1,2\n7,5,9\n8,3,6\n", "0 1 2 / 7 5 9 / 8 3 6"),
        ("p,x\nq,x\np,y\nq,y\n", "x1 x2 / p x / q x / p y / q y"),
        ("NA,1\n2,3\n4,5\n", "x1 x2 / NA 1 / 2 3 / 4 5"),
        ('"a","b"\n"7",1,2\n', "row_name a b / 7 1 2"),
        ("a,b\nFiat,1,2\nVolvo,3,4\nSaab,3,4\n", "row_name a b / Fiat 1 2 / Volvo 3 4 / Saab 3 4"),
        ("a,b\n5'10\",1\n6'1\",2\n", "a b / 5'10\" 1 / 6'1\" 2"),
        ("sep=\0\na,b\n1,2\n3,4\n", "a b / 1 2 / 3 4"),
        ("PAR1,b\n1,2\n\x1a", "PAR1 b / 1 2"),
    ],
)
def test_layouts(text, wanted):
    assert lines(text) == [line.split() for line in wanted.split(" / ")]


def test_known_names_find_a_header_that_looks_like_data():
    assert lines("2019,2020\n1999,2001\n", ["2019", "2020"])[0] == ["2019", "2020"]
    assert lines("Churn report\nChurn;age\nno;3\nno;4\n", ["Churn"])[0] == ["Churn", "age"]
    assert lines('n day\n1 "May 1, 2025"\n2 "May 2, 2025"\n', ["n", "day"])[0] == ["n", "day"]


def test_a_last_row_is_not_totals_if_the_model_knows_the_word():
    assert lines("a,b\np,1\nq,2\nTotal,3\n", [CategoryColumn("a", ("p", "Total"))])[-1] == ["Total", "3"]


def test_flags_override_detection():
    assert lines("1,2\n3,4\n", header=True) == [["1", "2"], ["3", "4"]]
    assert lines("a,b\n3,4\n", header=False) == [["x1", "x2"], ["a", "b"], ["3", "4"]]
    assert lines('x"\np,q\na,b\n3,4\n', skip_lines=2) == [["a", "b"], ["3", "4"]]
    assert (
        lines("a,a\n3,4\n", columns=("p", "q"))
        == lines("3,4\n", columns=("p", "q"))
        == [["p", "q"], ["3", "4"]]
    )
    assert lines("a:b;c\n1:2;3\n", separator=":") == [["a", "b;c"], ["1", "2;3"]]
    assert lines("a,b\n9,1,2\n", row_names=True)[0] == ["row_name", "a", "b"]
    assert len(lines("a,b\np,1\n,\nq,2\nTotal,3\n")) == 3
    assert len(lines("a,b\np,1\n,\nq,2\nTotal,3\n", keep_empty_rows=True, totals_row=False)) == 5


@pytest.mark.parametrize("chunk", range(40, 60))
def test_totals_are_found_wherever_a_chunk_ends(chunk, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", chunk)
    assert lines("a,b\n" + "p,1\n" * 25 + "Total,25")[1:] == [["p", "1"]] * 25


def test_a_last_row_with_no_line_end_has_its_say_in_the_style():
    with open_table(b"a;b\n1;2\n3;4,5") as table:
        assert [(len(batch), batch.style) for batch in table.batches()] == [(2, CellStyle(","))]


def test_a_semicolon_files_first_marked_number_is_judged_however_late(monkeypatch):
    def last_style(*rows):
        with open_table(("a;b\n" + "".join(row * 50 for row in rows)).encode()) as table:
            return list(table.batches())[-1].style

    monkeypatch.setattr(sources, "CHUNK", 64)
    assert last_style("1;2\n", "3;4,5\n", "1;2\n") == CellStyle(",")
    assert last_style("1;2.5\n", "3;1.234\n") == CellStyle()
    with pytest.raises(InputError, match=r"could be 1\.234 or 1234"):
        last_style("1;2\n", "3;1.234\n")


def test_what_was_detected_is_said():
    table, _ = read("Title\na;b\n1,5;é\n;\n2,5;é\n".encode("cp1252"))
    said = " ".join(table.notes)
    assert all(
        words in said for words in ("cp1252", "semicolons", "'Title'", "1 empty row", "decimal commas")
    )


def test_a_ragged_row_keeps_its_place_and_names_its_line():
    _, batch = read('a,b\n1,"two\nlines"\n\n3\n4,5,6\n7,8,\n9,9\n9,9\n')
    assert batch.cells["a"].to_pylist() == ["1", "3", "4", "7", "9", "9"]
    assert [(row, fault[:19]) for row, fault in batch.faults.items()] == [
        (1, "line 5 has 1 field "),
        (2, "line 6 has 3 fields"),
    ]


def test_a_stray_separator_is_not_taken_for_row_names():
    assert list(read("a,b\n39,1,18\n", ["a", "b"])[1].faults) == [0]


@pytest.mark.parametrize("rest", ["3,x\n4,y\n", '3,x\n4,"y"\n5,z\n'])
def test_a_stray_quote_never_swallows_rows(rest):
    with pytest.raises(InputError, match="quote on line 3"):
        read(f'a,b\n1,x\n2,"5 inch\n{rest}')


@given(
    st.lists(st.lists(st.text('a1é ",;\r\n', max_size=5), min_size=3, max_size=3), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(8, 40),
)
@settings(max_examples=150)
def test_any_cells_survive_any_chunking(rows, line_end, chunk):
    rows = [["p", "q", "r"], *([f"k{cell}" for cell in row] for row in rows)]
    file = io.StringIO()
    for row in rows:
        csv.writer(file).writerow(row)
        file.seek(file.tell() - 2)
        file.truncate()
        file.write(line_end)
    with patch.object(sources, "CHUNK", chunk):
        assert lines(file.getvalue(), ["p", "q", "r"], quotes="double") == rows


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, "cp1252") for word in ("Besançon", "Genève", "Nîmes", "Tromsø", "£5", "µg", "“x”", "½")),
        *(("Köln", wide) for wide in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("東京都のさかい", "cp932"),
        ("Łódź Wrocław Białystok", "cp1250"),
        ("Москва столица и большой город", "cp1251"),
    ],
)
def test_code_pages(word, encoding):
    assert lines(f"n,city\n1,{word}\n".encode(encoding))[1] == ["1", word]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("n,drink\n1,café", "cp1252"),
        *(("n,city\n" + "1,Köln\0\0\0\0\0\0\n" * 9, narrow) for narrow in ("utf-8", "cp1252")),
        ("n,city\n" + "1,Rome\0\0\0\0\0\0\n" * 9, "ascii"),
        ("9,Köln\0\0\0\0,1.5\r\n", "cp1252"),
        ("назва,розділ\n" + "Київ столиця і велике місто,дії\n" * 9, "cp1251"),
        ("город,страна\n" + "Москва,Россия\n" * 9, "utf-16-le"),
        *(("上海,説明\n" + "東京都,大阪府の説明\n" * 9, wide) for wide in ("utf-16", "utf-32")),
    ],
)
def test_zeros_and_letters_that_resemble_utf8_do_not_hide_the_encoding(text, encoding):
    assert lines(text.encode(encoding), header=True) == [line.split(",") for line in text.splitlines()]


def test_a_models_categories_settle_the_code_page():
    text = "n,city\n1,Plzeň\n".encode("cp1250")
    assert (
        lines(text, [CategoryColumn("city", ("Plzeň",))])[1]
        == lines(text, encoding="cp1250")[1]
        == ["1", "Plzeň"]
    )


def test_the_first_accent_may_come_late_but_two_encodings_are_refused(monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 64)
    plain = b"1,Rome\n" * 50
    assert lines(b"n,city\n" + plain + "2,Köln\n".encode("cp1252"))[-1] == ["2", "Köln"]
    with pytest.raises(InputError, match=r"not all utf-8.*--encoding"):
        lines("n,city\n2,Köln\n".encode() + plain + "2,Köln\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ('a,b\n"1,234",2.5\n', CellStyle(".", ",")),
        ('a,b\n"1,234","2,5"\n', CellStyle(",")),
        ('a,b\n"1,234","1,234,567"\n', CellStyle(".", ",")),
        ("a;b\n3.750;2,5\n", CellStyle(",", ".")),
        ("a;b\n3.750;0.125\n", CellStyle()),
        ("a,b\n3.750,1\n", PLAIN),
        ("a,b\n03/04/2025,1\n25/04/2025,2\n", CellStyle(".", None, "dmy", "assumed")),
        ("a,b\n03/04/2025,4/25/2025\n", CellStyle(".", None, "mdy", "assumed")),
    ],
)
def test_other_cells_settle_a_style(text, style):
    assert read(text)[1].style == style


@pytest.mark.parametrize(
    ("text", "complaint", "options", "style"),
    [
        ('a,b\n"1,234",1\n', "'1,234'.* 1.234 or 1234.*--decimal", {"decimal": "."}, CellStyle(".", ",")),
        ("a;b\n3.750;1\n", "'3.750'.*--decimal", {"thousands": "."}, CellStyle(",", ".")),
        (
            "a,b\n03/04/2025,1\n",
            "'03/04/2025'.*--date-order",
            {"date_order": "mdy"},
            CellStyle(".", None, "mdy", "assumed"),
        ),
    ],
)
def test_an_ambiguous_file_stops_and_names_the_flag(text, complaint, options, style):
    with pytest.raises(InputError, match=complaint):
        read(text)
    assert read(text, **options)[1].style == style


def test_a_request_is_told_of_query_parameters_and_not_of_flags():
    with pytest.raises(InputError, match="give the query parameter date_order=dmy"):
        open_table(b"a,b\n03/04/2025,1\n", QueryOptions()).read_all()
    with pytest.raises(InputError, match=r"^the query parameter decimal must be"):
        QueryOptions(decimal=";")
    with open_table(b"Title\n\na,b\n1,2\n", QueryOptions()) as table:
        assert table.notes == ["skipped 1 line above the table, from 'Title'"]


def test_only_a_models_own_columns_are_heard():
    assert read('a,b,c\n1,"1,234",03/04/2025\n', [NumberColumn("a")])[1].style == PLAIN
