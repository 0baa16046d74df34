"""Text in any encoding, as chunks of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Reading

_ENCODINGS = [
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"),
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)),
]
_WESTERN_PRIOR = 0.02
"""Added to the confidence in cp1252, which is by far the commonest page: a few words fit any Latin one."""
_CELL = re.compile(rb'[^\t\r\n,;|"]+')
_UTF8_LETTERS = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|[\xc4\xc5][\x80-\xa1]|[\xe1-\xf0][\x80-\xbf]{2}|(?:[\xc4-\xe0][\x80-\xbf]{1,2}){2}"
)


def utf8_chunks(chunks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The same text as valid UTF-8 with no byte-order mark, though a chunk may end within a character."""
    encoding = reading.options.encoding
    decoder = None if encoding is None else _decoder(encoding, reading)
    for number, chunk in enumerate(chain(chunks, [b""])):
        if decoder is None:
            is_wide = chunk.count(0) > len(chunk) / 8
            # Until a byte is not ASCII, which may be gigabytes in, every candidate reads alike.
            if chunk.isascii() and not is_wide:
                yield chunk
                continue
            chunk += next(chunks, b"")  # its first such character may be cut in two
            if is_wide or not _is_utf8(chunk):  # loading chardet takes longer than scoring a small file
                encoding = _detected([chunk[:4096]] if is_wide else _foreign_cells(chunk), reading)
            encoding = encoding or "utf-8"
            decoder = _decoder(encoding, reading)
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            start = max(0, getattr(error, "start", 0) - 20)
            raise _not_all(str(encoding), chunk[start : start + 32], reading) from None
        if reading.options.encoding is None and str(encoding).startswith("cp125"):
            _refuse_utf8_cells(chunk, str(encoding), reading)
        yield (text.removeprefix("\ufeff") if number == 0 else text).encode(errors="replace")


def _decoder(encoding: str, reading: Reading) -> codecs.IncrementalDecoder:
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        complaint = f"is {quoted(encoding)}, which is not a known encoding; try cp1252 or utf-8"
        raise reading.options.error("encoding", complaint) from None


def _is_utf8(text: bytes) -> bool:
    """Its last character may be cut off."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(text)
    except UnicodeError:
        return False
    return True


def _foreign_cells(chunk: bytes) -> list[bytes]:
    """Among digits and ASCII, the few letters that tell code pages apart would be drowned."""
    return [cell for cell in dict.fromkeys(_CELL.findall(chunk)) if not cell.isascii()][:500]


def _detected(cells: list[bytes], reading: Reading) -> str:
    """Of chardet's candidates, the one that spells the most of the model's words, and then the likeliest."""
    import chardet

    found = chardet.detect_all(b"\n".join(cells), ignore_threshold=True, include_encodings=_ENCODINGS)
    confidence = {
        codecs.lookup(name).name: each["confidence"] for each in found if (name := each["encoding"])
    }
    if not confidence:
        raise reading.unknown_format()
    known = reading.known_words

    def merit(encoding: str) -> tuple[int, float]:
        spelled = sum(cell.decode(encoding, "replace").strip() in known for cell in cells)
        return spelled, confidence[encoding] + _WESTERN_PRIOR * (encoding == "cp1252")

    best = max(confidence, key=merit)
    if sum(_is_utf8(cell + b" ") for cell in cells) > len(cells) / 2 and not best.startswith("utf"):
        return "utf-8"  # a damaged file, which decoding will refuse at the right place
    example = quoted(cells[0].decode(best, "replace").strip(), 40)
    reading.note(f"not UTF-8, so read as {best}, which gives {example}", "encoding")
    return best


def _refuse_utf8_cells(chunk: bytes, page: str, reading: Reading) -> None:
    """Any bytes are text in a code page, so rows that were appended in UTF-8 would be garbled unnoticed."""
    if _UTF8_LETTERS.search(chunk):
        for cell in filter(_UTF8_LETTERS.search, _CELL.findall(chunk)):
            if _is_utf8(cell + b" "):
                raise reading.error(
                    f"has two encodings, {page} and UTF-8 (as in {quoted(cell.decode(), 40)}); "
                    f"save it in one, or give {reading.options.named('encoding')}"
                )


def _not_all(encoding: str, near: bytes, reading: Reading) -> InputError:
    option = reading.options.named("encoding")
    return reading.error(
        f"is not all {encoding}, near {quoted(near)}; save it in one encoding, or give {option}"
    )
