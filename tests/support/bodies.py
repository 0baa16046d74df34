"""What callers send: strategies for it, and the way from a table's body to features."""

from datetime import datetime

from hypothesis import strategies as st

from glasswood.tables.coding import code_batch, read_body

GOOD_CELLS = {
    "tenure": st.integers(-100, 10**6),
    "charge": st.floats(-1e6, 1e6),
    "contract": st.sampled_from(["monthly", " Yearly ", "<script>", "NA", "", 'new, "odd"\none', "é"]),
    "paperless": st.booleans(),
    "grade": st.sampled_from(["01", "1", "2", "2.0", "9"]),
    "since": st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)),
}
good_rows = st.lists(
    st.fixed_dictionaries({name: st.none() | cells for name, cells in GOOD_CELLS.items()}),
    min_size=1,
    max_size=8,
)

_SPLINTERS = [
    *(bytes([byte]) for byte in b'"\\,;:[]{}\n\r\t -.e0#\x00\x01\x7f\x80\xff'),
    *(b"\xff\xff\xff\x7f", b"\xff" * 8, bytes(8), b"\xef\xbb\xbf", b"\\ud800", b"\xed\xa0\x80"),
    *(b"null", b"NaN", b"1e999", b"9" * 25, b"[" * 40),
]
_edits = st.tuples(
    st.integers(0, 1 << 16),
    st.sampled_from([None, None, 0, 1, 5, 1 << 20]),
    st.sampled_from(_SPLINTERS) | st.binary(max_size=2),
)
damage = st.lists(_edits, min_size=1, max_size=3)


def damaged(body, edits):
    """Each edit puts some bytes in place of others; of as many, if it gives no length."""
    for place, length, new in edits:
        start = place % (len(body) + 1)
        body = body[:start] + new + body[start + (len(new) if length is None else length) :]
    return body


def as_json_rows(rows):
    return [row | {"since": row["since"] and row["since"].isoformat()} for row in rows]


def code_body(body, coder, options, *, allow_absent=False, **limits):
    batch = read_body(body, coder, options, allow_absent=allow_absent, **limits)
    return code_batch(batch, coder, allow_absent=allow_absent)
