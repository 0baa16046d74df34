"""What other tools export. Every row is read right, or a message says why not."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest

import glasswood
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, NumberColumn
from glasswood.errors import InputError
from glasswood.tables import ReadOptions, json_rows, open_table, sources
from glasswood.tables.coding import check_columns
from tests.support.bodies import code_body
from tests.support.commands import run_glasswood
from training import TAOClassifier, export
from training.columns.dataset import Choices, read_dataset

COLUMNS = (NumberColumn("size"), CategoryColumn("colour", ("green", "red")))
CODER = Coder(COLUMNS, DEFAULT_MISSING)


def read(source, **options):
    """The rows as lists, the faults, and the notes as one text."""
    source = source.encode() if isinstance(source, str) else source
    with open_table(source, ReadOptions(**options), COLUMNS) as table:
        check_columns(table, CODER, None, allow_absent=False)
        batch = table.read_all()
    return [list(row.values()) for row in batch.cells.to_pylist()], batch.faults, " ".join(table.notes)


@pytest.mark.parametrize("first", ["NA,red", ",red", "NA,purple", "heavy,red", "7,purple", ","])
def test_a_first_row_is_not_taken_for_a_header(first):
    body = f"{first}\n12.5,green\n88.0,blue\n31.0,green\n".encode()
    assert len(code_body(body, CODER, ReadOptions(columns=CODER.names), most_bytes=1000).features) == 4
    assert len(read(body, columns=CODER.names, keep_empty_rows=True)[0]) == 4


def test_a_header_that_is_replaced_is_named():
    rows, _, notes = read("Größe,Farbe\n1,red\n", columns=CODER.names)
    assert rows == [["1", "red"]]
    assert "'Größe, Farbe' for a header" in notes


@pytest.mark.parametrize("header", [None, False])
def test_a_body_with_no_header_has_no_titles(header):
    options = ReadOptions(columns=CODER.names, header=header)
    coded = code_body(b"7\n1,red\n2,red\n3,red\n", CODER, options, most_bytes=1000)
    assert (len(coded.features), coded.problems[0].row) == (4, 0)


@pytest.mark.parametrize("separator", "\t,;|")
def test_two_stray_quotes_do_not_merge_rows(separator):
    text = 'size,colour,note\n70.5,red,"as new\n12.5,green,plain\n88,red,pipe 12"\n'.replace(",", separator)
    with pytest.raises(InputError, match=r"quote on line 2 that closes on line 4.*--quotes none"):
        read(text)
    assert [row[2] for row in read(text, quotes="none")[0]] == ['"as new', "plain", 'pipe 12"']
    assert len(read(text, quotes="double")[0]) == 1


def test_an_address_over_two_lines_is_one_cell():
    rows, *_ = read('size,colour,note\n1,red,"1 High St\nLeeds, Yorks, UK"\n')
    assert rows == [["1", "red", "1 High St\nLeeds, Yorks, UK"]]


@pytest.mark.parametrize("plain_rows", [0, 300])
def test_sparks_backslashes(plain_rows, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 500)
    notes = ['pipe 12", bent', 'the "best" one', 'ends 12"', '{"a":"c:\\d"}', 'two\n"lines"']
    written = [note.replace("\\", "\\\\").replace('"', '\\"') for note in notes]
    text = "size,colour,note\n" + "1,red,plain\n" * plain_rows + "".join(f'2,red,"{n}"\n' for n in written)
    rows, faults, said = read(text)
    assert ([row[2] for row in rows[plain_rows:]], faults) == (notes, {})
    assert "backslash" in said


def test_a_path_may_end_in_a_backslash():
    assert [row[2] for row in read('size,colour,at\n1,red,"C:\\a\\"\n2,red,"b"\n')[0]] == ["C:\\a\\", "b"]


@pytest.mark.parametrize("chunk", [64, 1 << 20])
@pytest.mark.parametrize(
    ("top", "row", "bottom"),
    [
        (
            "size,colour\r\n----,------\r\n",
            "70.5,red\r\n",
            "\r\n(90 rows affected)\r\n\r\nCompletion time: 2025\r\n",
        ),
        (" size | colour \n------+--------\n", " 70.5 | red\n", "(90 rows)\n\n"),
        ("size|colour\n", "70.5|red\n", "(90 rows)\n"),
        (
            "+----+---+\n| size | colour |\n+----+---+\n",
            "| 70.5 | red |\n",
            "+----+---+\n90 rows in set (0.00 sec)\n",
        ),
        ("\n      SIZE COLOUR\n---------- ------\n", "      70.5 red\n", "\n90 rows selected.\n"),
        ("| size | colour |\n|-----:|:-------|\n", "| 70.5 | red |\n", ""),
    ],
)
def test_sql_clients_rulers_and_footers(top, row, bottom, chunk, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", chunk)
    coded = code_body((top + row * 90 + bottom).encode(), CODER, ReadOptions(), most_bytes=10**6)
    assert coded.features.tolist() == [[70.5, 1]] * 90


@pytest.mark.parametrize(("saved", "zeros"), [(b"<v></v>", 0), (b"<v>0</v>", 0), (b"<v></v>", 5000)])
def test_formulas_with_no_saved_value(saved, zeros):
    book = openpyxl.Workbook()
    for row in ([], [None, "size", "colour"], [None, 5, "red"], [None, "=35*2", "red"], [None, 6, "red"]):
        book.active.append(row)
    book.calculation.fullCalcOnLoad = saved == b"<v>0</v>"  # as XlsxWriter leaves it
    book.save(written := io.BytesIO())
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            xml = source.read(name).replace(b'"B4"', b'"B%b4"' % (b"0" * zeros))
            copy.writestr(
                name, xml.replace(b"<v></v>", saved).replace(b"<v />", saved).replace(b"<v/>", saved)
            )
    rows, faults, notes = read(file.getvalue())
    assert [row[0] for row in rows] == ["5", "", "6"]
    assert faults == {1: "the formula for 'size' in sheet row 4 has no saved value"}
    assert "from cell B4" in notes


@pytest.mark.parametrize("encodings", [("cp1252", "utf-8"), ("utf-8", "cp1252")])
@pytest.mark.parametrize("plain_rows", [0, 50])
def test_two_encodings_are_refused_in_either_order(encodings, plain_rows, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 64)
    first, second = ("1,café\n2,crème\n".encode(encoding) for encoding in encodings)
    with pytest.raises(InputError, match="encoding"):
        read(b"size,colour\n" + first + b"3,red\n" * plain_rows + second)


def test_a_database_is_named(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("create table rows (size, colour)")
    with pytest.raises(InputError, match="is a SQLite database"):
        read(tmp_path / "shop.db")


def test_a_json_key_may_come_however_late(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "_BATCH_CHARACTERS", 50)
    early, late = '{"size": 1}\n' * 30, json.dumps({"size": 2, "colour": "red"}) + "\n"
    with open_table(gzip.compress((early + late).encode()), expected=COLUMNS) as table:
        codes = [CODER.code(batch.cells).features[:, 1] for batch in table.batches(CODER.names)]
    np.testing.assert_array_equal(np.concatenate(codes), [np.nan] * 30 + [1])
    for number, text in enumerate([early, late, early]):
        (tmp_path / f"{number}.jsonl").write_text(text)
    assert [row[1] for row in read(tmp_path)[0]] == [None] * 30 + ["red"] + [None] * 30
    with pytest.raises(InputError, match="'colour' is absent"):
        read(early)


def test_a_label_padded_with_nuls_is_the_same_label(tmp_path):
    (tmp_path / "a.csv").write_text("size,y\n" + "1.5,a\n2.5,a\0\n7.5,b\n" * 20)
    ran = run_glasswood(
        "train", tmp_path / "a.csv", "--target", "y", "--out", tmp_path / "m", "--model", "cart"
    )
    assert "2 classes: 'a' (67%)" in ran.out, ran
    assert run_glasswood("evaluate", tmp_path / "m", tmp_path / "a.csv").status == 0


def test_minus_nine_among_percentages_draws_a_warning(tmp_path):
    frame = pd.DataFrame({"share": np.linspace(0, 100, 60), "y": [0, 1] * 30})
    export(TAOClassifier().fit(frame[["share"]], frame.share > 50), tmp_path / "m")
    warnings = glasswood.load(tmp_path / "m", device="cpu").predict({"share": [-9, 0, 104]}).warnings
    assert {row: found[0].code for row, found in warnings.items()} == {0: "out_of_range"}
    frame.loc[:3, "share"] = -9
    (warning,) = read_dataset(frame.to_csv(index=False).encode(), ReadOptions(), Choices("y")).warnings
    assert "has -9 in 4 rows" in warning
