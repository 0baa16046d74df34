"""The SHA-256 of a table's files, by which a model's lineage knows them."""

import hashlib
from pathlib import Path

from glasswood.tables.sources import CHUNK, InputFile, list_files
from glasswood.tables.storage import is_url, storage_errors


def is_pipe(location: str) -> bool:
    return location == "-" or (not is_url(location) and Path(location).is_fifo())


def source_digest(location: str) -> str | None:
    """None for a pipe, which cannot be read again."""
    if is_pipe(location):
        return None
    digests = [_digest(file) for file in list_files(location)]
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(f"{digest}\n" for digest in digests).encode()).hexdigest()


def _digest(file: InputFile) -> str:
    digest = hashlib.sha256()
    with storage_errors(f"read {file.name}"), file.open() as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()
