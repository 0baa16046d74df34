"""Text in any encoding, as chunks of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Reading

_WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ZERO_IN_FIRST_LINE = re.compile(rb"[^\n\0]*+\n?\0")
_CODE_PAGES = [*(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)), "gb18030"]
_WESTERN_PRIOR = 0.02
"""Added to chardet's confidence in cp1252. Without it, a lone `Genève` or `España` is misspelled."""
_CELL = re.compile(rb'[^\0\t\r\n,;|"]+')
_UTF8_LETTERS = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|[\xc4\xc5][\x80-\xa1]|[\xe1-\xf0](?!\xb3)[\x80-\xbf]{2}"
    rb"|(?:[\xc4-\xe0][\x80-\xbf]{1,2}){2}"
)
"""UTF-8 that is no word in a code page, as the cp1251 of `дії` would be."""


def utf8_chunks(chunks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The same text as valid UTF-8 with no byte-order mark, though a chunk may end within a character."""
    start, encoding = next(chunks, b""), reading.options.encoding
    head = start[:4096]
    if encoding is None and _may_be_wide(head) and (encoding := _likeliest([head], _WIDE, reading)):
        reading.note(f"encoded as {encoding.upper()}", "encoding")
    if encoding is None:
        while start.isascii():  # which every code page reads alike, and which may last for gigabytes
            yield start
            if not (start := next(chunks, b"")):
                return
        start += (more := next(chunks, b""))  # its first other character may be cut in two
        encoding = "utf-8" if _is_utf8(start, final=not more) else _code_page(start, reading)
    chunks = chain([start], chunks)
    if reading.options.encoding is None and encoding.startswith("cp125"):
        chunks = _refusing_utf8(chunks, encoding, reading)
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
    except (LookupError, ValueError):
        complaint = f"is {quoted(encoding)}, which is not a known encoding; try cp1252 or utf-8"
        raise reading.options.error("encoding", complaint) from None
    try:
        for number, text in enumerate(codecs.iterdecode(chunks, encoding)):
            yield (text if number else text.removeprefix("\ufeff")).encode(errors="replace")
    except UnicodeError as error:
        place = getattr(error, "start", 0)
        near = quoted(getattr(error, "object", start)[max(0, place - 20) : place + 12])
        raise _mixed(f"is not all {encoding}, near {near}", reading) from None


def _may_be_wide(head: bytes) -> bool:
    """The zeros of UTF-16 keep to odd or to even bytes, unlike those that pad a field."""
    fewer, more = sorted([head[::2].count(0), head[1::2].count(0)])
    return head.startswith(_WIDE_MARKS) or (more > 8 * fewer and _ZERO_IN_FIRST_LINE.match(head) is not None)


def _is_utf8(text: bytes, *, final: bool = True) -> bool:
    """Not asked of chardet, which takes longer to load than a small file takes to score."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(text, final)
    except UnicodeError:
        return False
    return True


def _code_page(start: bytes, reading: Reading) -> str:
    # Among digits and ASCII, the few letters that tell code pages apart would be drowned.
    cells = [cell + b"\n" for cell in dict.fromkeys(_CELL.findall(start)) if not cell.isascii()][:500]
    if (page := _likeliest(cells, _CODE_PAGES, reading)) is None:
        raise reading.unknown_format()
    if sum(map(_is_utf8, cells)) > len(cells) / 2:
        return "utf-8"  # a damaged file, which decoding will refuse at the right place
    example = quoted(cells[0].decode(page, "replace").strip(), 40)
    reading.note(f"not UTF-8, so read as {page}, which gives {example}", "encoding")
    return page


def _likeliest(cells: list[bytes], candidates: list[str], reading: Reading) -> str | None:
    """The candidate that spells the most of the model's words, and then the one that chardet ranks first."""
    import chardet

    otherwise = "cp1252" if "cp1252" in candidates else None
    found = chardet.detect_all(
        b"".join(cells), ignore_threshold=True, include_encodings=candidates, no_match_encoding=otherwise
    )
    confidence = {
        codecs.lookup(name).name: each["confidence"] for each in found if (name := each["encoding"])
    }
    known = reading.known_words

    def merit(encoding: str) -> tuple[int, float]:
        spelled = sum(cell.decode(encoding, "replace").strip() in known for cell in cells)
        return spelled, confidence[encoding] + _WESTERN_PRIOR * (encoding == "cp1252")

    return max(confidence, key=merit, default=None)


def _refusing_utf8(chunks: Iterator[bytes], page: str, reading: Reading) -> Iterator[bytes]:
    """Any bytes are text in a code page, so rows that were appended in UTF-8 would be garbled unnoticed."""
    for chunk in chunks:
        cells = _CELL.findall(chunk) if _UTF8_LETTERS.search(chunk) else ()
        if cell := next(filter(_is_utf8, filter(_UTF8_LETTERS.search, cells)), None):
            raise _mixed(f"has two encodings, {page} and UTF-8 (as in {quoted(cell.decode(), 40)})", reading)
        yield chunk


def _mixed(fault: str, reading: Reading) -> InputError:
    return reading.error(f"{fault}; save it in one encoding, or give {reading.options.named('encoding')}")
