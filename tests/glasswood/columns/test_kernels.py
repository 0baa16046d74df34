"""The compiled routes against the plain ones, which define them."""

import pickle
from contextlib import contextmanager
from datetime import date
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from glasswood.columns.cells import CellStyle, Missing
from glasswood.columns.coder import Coder, decode_cells
from glasswood.columns.decoders import NumberDecoder
from glasswood.columns.encoder import Encoder, MeanTable
from glasswood.columns.encodings import Key, TargetMean, TextScore
from glasswood.columns.kernels import can_compile
from glasswood.columns.kinds import UNSEEN, CategoryColumn, DateColumn, NumberColumn, TextColumn
from glasswood.columns.tokens import grams_of, word_pairs, words_of
from glasswood.columns.words import TextModel

TYPES = st.sampled_from([pa.string(), pa.large_string()])


@contextmanager
def compiling_forbidden():
    can_compile.cache_clear()
    try:
        with patch("glasswood.jit.machine.this_processor", side_effect=OSError):
            assert not can_compile()
            yield
    finally:
        can_compile.cache_clear()


def both_ways(compute):
    with compiling_forbidden():
        plain = compute()
    assert can_compile()
    return compute(), plain


@given(st.lists(st.text(max_size=20), unique=True, max_size=8), st.data(), TYPES, st.integers(0, 9))
def test_names_are_found_in_any_slice_of_an_array(names, data, kind, skipped):
    near = st.sampled_from([name + end for name in [*names, "x"] for end in ("", "", "\0", " ", "z")])
    cells = data.draw(st.lists(st.none() | near, max_size=40))
    coder = Coder([CategoryColumn("a", tuple(names))], ("NA",))
    table = pa.table({"a": pa.array(cells, kind)[skipped:]})
    assert_array_equal(coder.code(table).features, coder.code({"a": cells[skipped:]}).features)


def test_long_ids_that_differ_in_few_places_stay_apart():
    ids = [f"{a:02}00000{b:02}0{c:02}000{a % 10}" for a in range(60) for b in range(60) for c in range(60)]
    coder = Coder([CategoryColumn("a", tuple(ids[::2]))], ())
    found = coder.code(pa.table({"a": ids[:20_000]})).features[:, 0]
    assert_array_equal(found[::2], np.arange(10_000))
    assert (found[1::2] == UNSEEN).all()


@pytest.mark.parametrize("parts", [(range(100), range(100, 200)), ([150, None], [None, 1])])
@pytest.mark.parametrize("kind", [pa.string(), pa.int64()])
def test_each_chunk_may_have_a_dictionary_of_its_own(parts, kind):
    chunks = [pa.DictionaryArray.from_arrays(np.int8(range(len(p))), pa.array(p).cast(kind)) for p in parts]
    table, cells = pa.table({"a": pa.chunked_array(chunks)}), [*parts[0], *parts[1]]
    for column in (NumberColumn("a"), CategoryColumn("a", ("1", "150")), TextColumn("a")):
        coder = Coder([column], ())
        assert_array_equal(coder.code(table).features, coder.code({"a": cells}).features)


def test_bytes_under_a_null_are_not_read():
    buffers = [pa.py_buffer(b"\x01"), pa.py_buffer(np.int32([0, 1, 2])), pa.py_buffer(b"77")]
    table = pa.table({"a": pa.Array.from_buffers(pa.string(), 2, buffers)})
    assert_array_equal(Coder([NumberColumn("a")], ()).code(table).features, [[7], [np.nan]])
    assert_array_equal(Coder([CategoryColumn("a", ("7", ""))], ()).code(table).features, [[0], [np.nan]])


@given(st.lists(st.from_regex(r"-?[0-9]{0,17}\.?[0-9]{1,17}", fullmatch=True), min_size=1), TYPES)
def test_numbers_are_rounded_as_python_rounds_them(texts, kind):
    for mark in ".,":
        cells = pa.array([text.replace(".", mark) for text in texts], kind)
        found = decode_cells(NumberDecoder(Missing(())), cells, CellStyle(mark))
        assert list(map(repr, found.tolist())) == [repr(float(text)) for text in texts]


@pytest.mark.parametrize("copies", [1, 20])
def test_infinity_as_a_marker_hides_no_bad_cell(copies):
    cells, coder = (
        ["1", "heavy", "inf", "-9", "1e3", "1e999"] * copies,
        Coder([NumberColumn("a")], ("inf", "-9")),
    )
    for array in (pa.array(cells), pa.array(cells).dictionary_encode()):
        coded = coder.code(pa.table({"a": array}))
        assert_array_equal(coded.features[:, 0], [1, np.nan, np.nan, np.nan, 1000, np.nan] * copies)
        assert [problem.row for problem in coded.problems] == list(range(1, len(cells), 6))


def test_every_day_has_its_calendar_fields():
    days = [date.fromordinal(day) for day in [*range(1, 800), *range(580_000, 770_000), date.max.toordinal()]]
    coder = Coder([DateColumn("a", ("month", "day", "weekday"))], ())
    found = coder.code(pa.table({"a": days})).features
    assert_array_equal(found, [(day.month, day.day, day.weekday()) for day in days])


@given(st.lists(st.tuples(st.floats(), st.sampled_from("abcz"), st.none() | st.datetimes()), max_size=70))
def test_source_features_agree(rows):
    columns = [
        NumberColumn("n", 1e9),
        CategoryColumn("c", ("a",), ("b", "c"), levels=True),
        DateColumn("d", ("days", "month", "day", "weekday", "hour"), 20_000),
    ]
    compiled, plain = both_ways(lambda: Coder(columns, ()).code(rows))
    assert_array_equal(compiled.features, plain.features)
    assert compiled.problems == plain.problems


@pytest.mark.parametrize("classes", [(), ("x", "y")])
@pytest.mark.parametrize("n_edges", [1, 32, 70])
def test_means_are_those_of_the_training_rows_with_the_same_keys(classes, n_edges):
    rng = np.random.default_rng(0)
    edges = np.sort(rng.normal(size=n_edges))  # not float32 numbers
    number, shop = Key("n", edges=tuple(edges.tolist())), Key("c")
    means = TargetMean((shop,), classes), TargetMean((number, shop), classes)
    columns = [NumberColumn("n"), CategoryColumn("c", tuple(map(str, range(500))), encodings=means)]
    source = np.column_stack([rng.choice([*edges, 9, -9, np.nan], 4000), rng.integers(-2, 500, 4000)])
    source[::50, 1] = np.nan
    source = source.astype(np.float32)
    numbers = np.column_stack([(edges < source[:, :1]).sum(axis=1) + 1, source[:, 1] + 3])
    numbers = np.where(np.isnan(source), 0, numbers).astype(np.int32)
    tables, wanted = [], [source]
    for keys in (numbers[:, 1:], numbers):
        cells = np.unique(keys[:1000], axis=0)
        values = rng.random((len(cells) + 1, len(classes or "1") + 1), np.float32)
        places = {tuple(cell): place for place, cell in enumerate(cells)}
        tables.append(MeanTable(cells, values))
        wanted.append(values[[places.get(tuple(key), -1) for key in keys]])
    for found in both_ways(lambda: Encoder(columns, tables).encode(source, None)):
        assert_array_equal(found, np.hstack(wanted))
    scattered = np.zeros((found.shape[1], len(found)), np.float32).T
    scattered[:, :2] = source
    assert_array_equal(Encoder(columns, tables).recompute(scattered), found)


WORDS = st.sampled_from(
    ["a", "it's", "'", "aaaa", "Good", "no", "!", "ﬁne", "टूटा", "包裹", "x" * 31, "\ud800"]
)
TEXTS = st.lists(WORDS | st.sampled_from(" \t\n\u3000。") | st.text(max_size=3)).map("".join)


@given(st.lists(TEXTS, max_size=4), st.lists(st.none() | TEXTS, max_size=4), st.sampled_from([1, 3]))
@example([], ["ab" * 15_000, "\ufdfa" * 9000, "".join(map(chr, range(1, 0x3100)))], 1)
def test_text_scores_agree(learned, asked, width):
    split = list(map(words_of, [*learned, "ab abab"]))
    grams = [gram for words in split for word in words for gram in grams_of(word)]
    grams = tuple(dict.fromkeys([*grams, *(pair for words in split for pair in word_pairs(words))]))
    rng = np.random.default_rng(0)
    grams = tuple(gram for gram in grams if rng.random() < 0.8)
    weights, intercept = rng.normal(size=(len(grams), width)).astype(np.float32), np.ones(width, np.float32)
    texts = [*learned, *asked]
    compiled, plain = both_ways(lambda: TextModel(grams, weights, intercept).features(texts))
    assert_allclose(compiled, plain, rtol=0, atol=1e-11)  # they add in different orders


def test_a_coder_that_has_compiled_can_be_pickled():
    columns = [TextColumn("a", encodings=(TextScore(),))]
    model = TextModel((" good ",), np.float32([[2]]), np.float32([1]))
    coder = Coder(columns, (), Encoder(columns, [model]))
    table = pa.table({"a": ["good"]})
    assert_array_equal(coder.code(table).features, [[4, 3, 1]])
    saved = pickle.dumps(coder)
    del coder, model
    assert_array_equal(pickle.loads(saved).code(table).features, [[4, 3, 1]])
