import json

import numpy as np
import pytest

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import (
    UNSEEN,
    BooleanColumn,
    CategoryColumn,
    DateColumn,
    NumberColumn,
    TextColumn,
)
from service.predict.uniform.coding import UniformCoder
from service.predict.uniform.rows import split_rows

NAMES = "a", 'a"b', "é/\\", "3", "x" * 40, "x" * 41
CODER = Coder(
    [
        NumberColumn("größe"),
        NumberColumn("mass", unit="kg"),
        CategoryColumn("kind", NAMES, rare=("seldom",)),
        CategoryColumn("other", NAMES[::-1]),
        BooleanColumn("flag"),
        DateColumn("since", ("days", "month")),
        TextColumn("note"),
    ],
    ("NA", "-9", "inf"),
)
CELLS = {
    "größe": [0, -0.5, 12, 0.1, 123456789012345, 0.30000000000000004, 1e22, 1e300, 10**400, -9, -9.0, None],
    "mass": [1.5, "2 kg", "3 lb", "NA", "", True, float("nan"), float("inf")],
    "kind": [*NAMES, 3, 3.0, "A ", "seldom", "new", None, "NA", -9],
    "other": NAMES,
    "flag": [True, False, "yes", 0, None],
    "since": ["2024-03-01", "2024-03-01T10:00:00Z", "soon", None],
    "note": ["", 'a, b} "c"\n', "\ud83d", "😀" * 30, 7, None],
    "id": [1, "two"],
}
RNG = np.random.default_rng(0)
ROWS = [{name: cells[RNG.integers(len(cells))] for name, cells in CELLS.items()} for _ in range(500)]


def encoded(request, **style):
    return json.dumps(request, **style).encode(errors="surrogatepass")


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 4, "ensure_ascii": False}])
@pytest.mark.parametrize("as_arrays", [False, True])
def test_any_program_s_rows_are_coded_as_if_they_had_been_parsed(style, as_arrays):
    given = [list(row.values()) for row in ROWS] if as_arrays else ROWS
    rest, rows = split_rows(encoded({"effort": 2, "rows": given, "explain": ["layers"]}, **style), 1000)
    assert json.loads(rest) == {"effort": 2, "rows": [], "explain": ["layers"]}
    if as_arrays:
        rows.names = list(CELLS)
    found, wanted = UniformCoder(CODER).code(rows, False), CODER.code_rows(ROWS)
    np.testing.assert_array_equal(found.features, wanted.features)
    assert found.problems == wanted.problems != []
    assert found.texts.tolist() == wanted.texts.tolist()
    assert json.dumps(rows.rows(7, 90)) == json.dumps(given[7:90])
    assert rows.kept(["ID"]) == {"ID": [row["id"] for row in ROWS]}


def test_short_numbers_are_rounded_as_python_rounds_them():
    digits, places = RNG.integers(-(10**15) + 1, 10**15, 20_000), RNG.integers(1, 15, 20_000)
    texts = [f"{number / 10**place:.{place}f}" for number, place in zip(digits, places, strict=True)]
    _, rows = split_rows(f'{{"rows": [[{"],[".join(texts)}]]}}'.encode(), len(texts))
    coder, rows.names, seen = Coder([NumberColumn("x")], ()), ["x"], []
    coder.code_decoded = lambda values, *_: seen.extend(values[:, 0])
    UniformCoder(coder).code(rows, False)
    assert seen == list(map(float, texts))


def test_names_that_differ_in_few_places_stay_apart():
    names = ["floor {}, r{}, b{}".format(*f"{number:03}") for number in range(1000)]
    coder = Coder([CategoryColumn("room", tuple(names[:500]))], ())
    _, rows = split_rows(encoded({"rows": [{"room": name} for name in names]}), len(names))
    assert UniformCoder(coder).code(rows, False).features[:, 0].tolist() == [*range(500), *[UNSEEN] * 500]


def test_a_column_may_be_absent_only_if_that_is_allowed():
    given = [{"größe": row, "kind": "a"} for row in range(3)]
    _, rows = split_rows(encoded({"rows": given}), 10)
    assert UniformCoder(CODER).code(rows, False) is None
    wanted = CODER.code_rows(given, allow_absent=True).features
    np.testing.assert_array_equal(UniformCoder(CODER).code(rows, True).features, wanted)


@pytest.mark.parametrize(
    "body",
    [
        b'{"rows": [{"a": 1, "b": 2}, {"b": 2, "a": 1}]}',
        b'{"rows": [{"a": 1, "a": 2}, {"a": 1, "a": 2}]}',
        b'{"rows": [[1], [[1]]]}',
        b'{"rows": [[1], [1], [1], [1]]}',
        b'{"rows": [[1], [1],]}',
        b'{"rows": [[1], [1',
        b'{"rows": [["a"], ["a\\',
        b'{"rows": [[1], [1]], "rows": []}',
        b'{"rows": [[1], [1]], "r\\u006fws": []}',
        b'{"reference": [{"rows": [[1], [1]]}], "rows": []}',
    ],
)
def test_any_other_body_is_left_to_the_general_way(body):
    assert split_rows(body, 3) is None


@pytest.mark.parametrize("cell", [b"01", b"1.", b".5", b"-", b"+1", b"1.2.3", b"nul", b'"\\x"', b'"\xff"'])
@pytest.mark.parametrize("name", ["x", "unread"])
def test_a_cell_that_is_not_json_is_never_answered(cell, name):
    cells = (cell, b"1") if name == "x" else (b"1", cell)
    _, rows = split_rows(b'{"rows": [{"x": 1, "unread": 1}, {"x": %b, "unread": %b}]}' % cells, 10)
    assert UniformCoder(Coder([NumberColumn("x")], ())).code(rows, False) is None
