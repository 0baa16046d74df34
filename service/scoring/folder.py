"""The output folder of a run on a cluster.

Tasks write into `_pending/`, and the earlier output is replaced only once every part is there. Each part has
a receipt, whose key is a digest of the model, the options and the input file; a later run skips a part whose
key it finds, pending or published.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

import msgspec

from glasswood.atomic import is_staging_name
from glasswood.errors import GlasswoodError, InputError
from glasswood.jsontext import JsonError, decode_json
from glasswood.tables.output import clear_abandoned, move, open_atomically
from glasswood.tables.storage import file_system, shown, storage_errors
from service.scoring.pipeline import Summary

PENDING = "_pending"
RECEIPTS = "_receipts"
SUCCESS = "_SUCCESS"
_PART_NAME = re.compile(r"part-[0-9]+\.[a-z.]+")


class HalfPublishedError(GlasswoodError):
    """The storage failed while the new parts were taking the places of the earlier ones."""


@dataclass(frozen=True)
class _Receipt:
    key: str
    source: str
    size: int
    summary: Summary


@dataclass(frozen=True)
class PendingPart:
    """Where a task writes. It is named by its key, so writing it twice is harmless."""

    system: Any
    path: str
    key: str
    folder_name: str

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with storage_errors(f"write {self.folder_name}"), open_atomically(self.system, self.path) as file:
            yield file

    def write_receipt(self, source: str, summary: Summary) -> None:
        with storage_errors(f"write {self.folder_name}"):
            receipt = _Receipt(self.key, source, self.system.size(self.path), summary)
            with open_atomically(self.system, f"{self.path}.json") as file:
                file.write(msgspec.json.encode(receipt))


class OutputFolder:
    """One part for each of `keys`, in their order."""

    def __init__(self, out: str, extension: str, keys: Sequence[str]) -> None:
        self._system, root = file_system(out)
        self._root, self._shown, self._keys = root.rstrip("/"), shown(out), keys
        digits = max(5, len(str(len(keys) - 1)))
        self._names = [f"part-{place:0{digits}}.{extension}" for place in range(len(keys))]

    def pending(self, place: int) -> PendingPart:
        key = self._keys[place]
        return PendingPart(self._system, f"{self._root}/{PENDING}/{key}", key, self._shown)

    def prepare(self) -> dict[int, Summary]:
        """The parts that are already scored, by place. The earlier output is left as it is."""
        system, root = self._system, self._root
        with storage_errors(f"write {self._shown}"):
            system.invalidate_cache()
            if system.isfile(root) and not system.isdir(root):
                raise InputError(f"--out {self._shown} is a file, and with --cluster the output is a folder")
            if self._names_in(root) and not system.exists(f"{root}/{RECEIPTS}"):
                raise InputError(
                    f"--out {self._shown} holds files that are not earlier scores; give a new folder"
                )
            for folder in (RECEIPTS, PENDING):
                system.makedirs(f"{root}/{folder}", exist_ok=True)
            if not system.exists(marker := f"{root}/{RECEIPTS}/.folder"):
                system.pipe_file(marker, b"")  # an object store has no empty folders
            self._clear_abandoned()
            places = range(len(self._keys))
            receipts = {place: self._published(place) or self._scored(place) for place in places}
        return {place: receipt.summary for place, receipt in receipts.items() if receipt}

    def publish(self) -> None:
        """Put the pending parts in the places of the earlier ones."""
        with storage_errors(f"read {self._shown}"):
            self._system.invalidate_cache()
            places = range(len(self._keys))
            new = {place: self._scored(place) for place in places if not self._published(place)}
        if lost := [self._names[place] for place, receipt in new.items() if not receipt]:
            raise GlasswoodError(f"{lost[0]} is not in {self._shown}; the workers must share that folder")
        try:
            with storage_errors(f"put the new parts in place in {self._shown}"):
                self._replace_parts(new)
        except InputError as error:
            raise HalfPublishedError(f"{error}; it is incomplete until you run this again") from None
        with suppress(InputError), storage_errors("tidy"):  # the output is complete, whatever stays here
            self._clear_abandoned()
            for name in self._names_in(f"{self._root}/{PENDING}"):
                if not is_staging_name(name):
                    self._remove(f"{PENDING}/{name}")
            self._system.rmdir(f"{self._root}/{PENDING}")

    def _replace_parts(self, new: dict[int, _Receipt | None]) -> None:
        system, root = self._system, self._root
        unchanged = {name for place, name in enumerate(self._names) if place not in new}
        self._remove(SUCCESS)
        # Receipts go first and come last, so that none ever describes another run's part.
        for name in self._names_in(f"{root}/{RECEIPTS}"):
            if name.startswith("part-") and name.removesuffix(".json") not in unchanged:
                self._remove(f"{RECEIPTS}/{name}")
        for name in self._names_in(root):
            if _PART_NAME.fullmatch(name) and name not in unchanged:
                self._remove(name)
        for place, receipt in new.items():
            move(system, self.pending(place).path, f"{root}/{self._names[place]}")
            system.pipe_file(f"{root}/{RECEIPTS}/{self._names[place]}.json", msgspec.json.encode(receipt))
        system.pipe_file(f"{root}/{SUCCESS}", b"")

    def _published(self, place: int) -> _Receipt | None:
        name = self._names[place]
        return self._receipt(place, f"{self._root}/{name}", f"{self._root}/{RECEIPTS}/{name}.json")

    def _scored(self, place: int) -> _Receipt | None:
        path = self.pending(place).path
        return self._receipt(place, path, f"{path}.json")

    def _receipt(self, place: int, part: str, path: str) -> _Receipt | None:
        """The receipt at `path`, if it is of this run's key and of that part."""
        with suppress(FileNotFoundError, JsonError):
            receipt: _Receipt = decode_json(self._system.cat_file(path), _Receipt)
            if receipt.key == self._keys[place] and receipt.size == self._system.size(part):
                return receipt
        return None

    def _clear_abandoned(self) -> None:
        for folder in ("", f"/{RECEIPTS}", f"/{PENDING}"):
            clear_abandoned(self._system, self._root + folder)

    def _names_in(self, folder: str) -> list[str]:
        self._system.invalidate_cache()
        paths = self._system.ls(folder, detail=False) if self._system.exists(folder) else []
        # An object store may list the folder's own marker.
        return [path.rpartition("/")[2] for path in paths if path.rstrip("/") != folder]

    def _remove(self, inner: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm_file(f"{self._root}/{inner}")
