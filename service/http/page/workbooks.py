"""Tries a workbook in a process of bounded memory, before the server reads it.

Its size in memory cannot be told from the file: two far cells, or one long text used often, can take any.
That process runs this file, which therefore imports nothing of Glasswood's.
"""

import io
import subprocess
import sys
import zipfile

_STARTS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SECONDS = 30


def is_workbook(body: bytes) -> bool:
    return body.startswith(_STARTS)


def fits(body: bytes, most_memory: int) -> bool:
    command = [sys.executable, "-P", __file__, str(most_memory)]
    try:
        return not subprocess.run(command, input=body, capture_output=True, timeout=_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return False


def _read_whole(body: bytes, most_memory: int) -> None:
    import resource

    from python_calamine import CalamineError, CalamineWorkbook

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (most_memory, most_memory))
    try:
        book, kept = CalamineWorkbook.from_filelike(io.BytesIO(body)), []
    except CalamineError:
        return  # the reader fails at the same point, and says why
    for name in book.sheet_names:
        try:
            kept.append(book.get_sheet_by_name(name).to_python())
        except CalamineError:
            continue
    if zipfile.is_zipfile(file := io.BytesIO(body)):  # the reader also searches the XML, for formulas
        sys.exit(sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > most_memory // 2)


if __name__ == "__main__":
    _read_whole(sys.stdin.buffer.read(), int(sys.argv[1]))
