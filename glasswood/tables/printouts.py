"""What SQL clients print round a table: rulers such as `----+----`, and a count of the rows."""

import re
from collections.abc import Iterator
from itertools import chain

from glasswood.errors import quoted
from glasswood.tables.batch import Reading

_RULER = re.compile(rb"[ \t+|:,;]*[-=]{2}[-=+|:,; \t]*")
_FOOTER = re.compile(
    rb"(?im)^(?:\(\d+ (?:rows?|row\(s\))(?: affected)?\)|\d+ (?:rows?|record\(s\)) (?:selected\.|in set.*)"
    rb"|Completion time: .*|Time(?: taken)?: \d.*)[ \t]*(?=\r?$)"
)
_TOP_LINES = 4
_END_BYTES = 400


def without_rulers(start: bytes, chunks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The text with its rulers and its footer as blank lines. A ruler must first occur next to the header."""
    top = [line.strip() for line in start[: 1 << 16].lstrip().splitlines()[:_TOP_LINES]]
    rulers = {line for line in top[:3] if _RULER.fullmatch(line) and re.search(rb"---|===", line)}
    # Further down, with no ruler above the header, it is a row whose cells say missing with dashes.
    rulers &= set(top[:2])
    if rulers:
        reading.note(f"skipped the ruler {quoted(min(rulers).decode(), 24)}")
    ruler = re.compile(rb"(?m)^[ \t]*(?:%b)[ \t]*(?=\r?$)" % b"|".join(map(re.escape, rulers)))
    held = b""
    # It looks ahead only once, or the rows of a slow stream would wait for another chunk.
    second = next(filter(None, chunks), b"")
    for chunk in chain([start, second], filter(None, chunks), [b""]) if second else [start]:
        text, following = held + chunk, bool(chunk and second)
        whole = text.rfind(b"\n") + 1 if following else len(text)
        if len(text) - whole > _END_BYTES:  # too long for a ruler or a footer that is cut in two
            whole = len(text)
        footer = _footer(text, whole)
        end = footer.start() if footer else whole
        text, held = text[:end], text[end:]
        if footer and not following:
            reading.note(f"skipped the footer {quoted(footer[0].decode(errors='replace').strip(), 40)}")
        if text or not following:
            yield ruler.sub(b"", text) if rulers else text


def _footer(text: bytes, end: int) -> re.Match[bytes] | None:
    """The first of the footer's lines, if the text up to `end` closes with any."""
    lines = _FOOTER.finditer(text, max(0, end - _END_BYTES), end)
    return next((line for line in lines if not _FOOTER.sub(b"", text[line.start() : end]).strip()), None)
