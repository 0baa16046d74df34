"""Text in any encoding, as chunks of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Reading

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = [f"cp{page}" for page in (1252, 1250, 1251, *range(1253, 1259), 874, 932, 936, 949, 950)]
_FOREIGN_WORD = re.compile(rb'[^\t\r\n,;|"]+')


def utf8_chunks(chunks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The same text as valid UTF-8 with no byte-order mark, though a chunk may end within a character."""
    first = next(chunks, b"")
    encoding = reading.options.encoding or _wide_encoding(first, reading)
    decoder = None if encoding is None else _decoder(encoding, reading)
    for number, chunk in enumerate(chain([first], chunks, [b""])):
        if decoder is None:
            # Until a byte is not ASCII, which may be gigabytes in, every candidate reads alike.
            if chunk.isascii():
                yield chunk
                continue
            encoding = _narrow_encoding(chunk, reading)
            decoder = _decoder(encoding, reading)
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            raise _undecodable(error, str(encoding), reading) from None
        yield (text.removeprefix("\ufeff") if number == 0 else text).encode(errors="replace")


def _decoder(encoding: str, reading: Reading) -> codecs.IncrementalDecoder:
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        complaint = f"is {quoted(encoding)}, which is not a known encoding; try cp1252 or utf-8"
        raise reading.options.error("encoding", complaint) from None


def _wide_encoding(start: bytes, reading: Reading) -> str | None:
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if encoding is None:
        sample = start[:4096]
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if max(even, odd) > len(sample) / 6 and min(even, odd) < max(even, odd) / 8:
            encoding = "utf-16-le" if odd > even else "utf-16-be"
        elif len(re.findall(rb"[\x01-\x08\x0e-\x19]", sample)) > len(sample) / 50:
            raise reading.error("is not a table in a known format: CSV, Parquet, Arrow, JSON or xlsx")
    if encoding:
        reading.note(f"encoded as {encoding.upper()}")
    return encoding


def _narrow_encoding(chunk: bytes, reading: Reading) -> str:
    # Text in a code page is almost never valid UTF-8, so a file that mostly is has been damaged instead.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(chunk)
    invalid = text.count("\ufffd") - chunk.count("\ufffd".encode())
    if invalid <= (len(text) - len(text.encode("ascii", "ignore"))) / 4:
        return "utf-8"
    words = [word.strip() for word in dict.fromkeys(_FOREIGN_WORD.findall(chunk)) if not word.isascii()][:500]
    page = _page_of_known_words(words, reading) or _likeliest_page(b"\n".join(words))
    if page is None:
        raise reading.error(
            f"is not UTF-8, and its code page is not plain; give {reading.options.named('encoding')}"
        )
    example = words[0].decode(page, "replace")
    reading.note(f"not UTF-8, so read as {page}, which gives {quoted(example, 40)}", "encoding")
    return page


def _page_of_known_words(words: list[bytes], reading: Reading) -> str | None:
    """The code page in which most of these words are names or categories that the model knows."""
    known = reading.known_words
    hits = {page: sum(word.decode(page, "replace") in known for word in words) for page in _CODE_PAGES}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] else None


def _likeliest_page(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # In a few words the Latin pages cannot be told apart, and the Western one is by far the commonest.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    scattered = in_runs < sum(byte > 127 for byte in sample) / 4
    western = sample.decode("cp1252", "replace")
    if scattered and not re.search(r"[\ufffdƒˆ†‡]|[^\W\d][³¹¾¿¼½£¥¯][^\W\d]", western):
        return "cp1252"
    best = from_bytes(sample, cp_isolation=_CODE_PAGES, threshold=0.5).best()
    return best.encoding if best else None if "\ufffd" in western else "cp1252"


def _undecodable(error: UnicodeError, encoding: str, reading: Reading) -> InputError:
    near = ""
    if isinstance(error, UnicodeDecodeError):
        near = f", near {quoted(error.object[max(0, error.start - 20) : error.end + 10])}"
    option = reading.options.named("encoding")
    return reading.error(f"is not all {encoding}{near}; save it as UTF-8, or give {option}")
