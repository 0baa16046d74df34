import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.predict.json_input import MOST_DEPTH, MOST_ROW_CELLS, check_structure, parse_body
from service.refusals import Refusal

texts = st.text('[]{}",\\a∀孛', max_size=6)
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)
)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(values, st.sampled_from(["utf-8", "utf-16", "utf-32-be"]))
def test_depth_is_exact_whatever_the_strings_hold(value, encoding):
    wrapping = MOST_DEPTH - depth(value)
    text = "[" * wrapping + json.dumps(value, ensure_ascii=False) + "]" * wrapping
    assert parse_body(text.encode(encoding), 10) == json.loads(text)
    with pytest.raises(Refusal, match="nested"):
        parse_body(f"[{text}]".encode(encoding), 10)


def test_cells_are_counted_row_by_row():
    check_structure(json.dumps({"rows": [[0] * MOST_ROW_CELLS] * 2}).encode(), 10)


def test_commas_and_brackets_in_text_count_for_nothing():
    check_structure(json.dumps({"rows": [",[{" * 100_000]}).encode(), 1)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (b"0," * 100_000 + b"0", "more than 10 rows"),
        (b"[[%b[]]]" % (b"[]," * 10**6), "arrays"),
        (b'[1],{%b"a":[]},[1]' % (b'"a":[1,2],' * MOST_ROW_CELLS), "cells"),
    ],
    ids=["rows", "containers", "cells"],
)
def test_what_would_swell_in_memory_is_refused_unparsed(rows, words):
    with pytest.raises(Refusal, match=words):
        check_structure(b'{"rows":[%b]}' % rows, 10)
