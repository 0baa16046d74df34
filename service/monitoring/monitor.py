"""Gathers what all of a server's workers have counted.

Each worker writes a snapshot to a shared temporary folder every second, and again before it answers with the
others'. So no total is ever lower than one that was given before, whichever worker is asked.
"""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec

from glasswood.atomic import write_atomically
from service.logs import log
from service.monitoring.drift import DriftWatch, Tally
from service.monitoring.meters import Meters

_PERIOD_SECONDS = 1.0
_ALIVE_SECONDS = 10.0


class Snapshot(msgspec.Struct):
    """One worker's state. A dead worker's counters still count; the rest does not."""

    taken: float
    meters: Meters
    serving: dict[str, tuple[int, str]]
    """By model: its version and device."""
    drift: dict[str, Tally]
    cpu_seconds: float

    @property
    def is_alive(self) -> bool:
        return time.time() < self.taken + _ALIVE_SECONDS


class Monitor:
    def __init__(
        self, watches: Callable[[], dict[str, DriftWatch]], meters: Meters, shared: Path | None
    ) -> None:
        """`watches` gives the drift watch of each model being served, by name."""
        self._watches, self._meters = watches, meters
        self._file = None if shared is None else shared / f"{os.getpid()}-{uuid4().hex}.snapshot"
        self._updating = asyncio.Lock()

    def has_others(self) -> bool:
        """Whether another worker has been running."""
        return bool(self._others())

    async def keep_up(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(_PERIOD_SECONDS)
            try:
                await self._update()
            except Exception as error:
                log(logging.ERROR, "crash", "updating the metrics failed", error=error)

    async def snapshots(self) -> list[Snapshot]:
        own = await self._update()
        return await asyncio.to_thread(self._with_others, own)

    async def _update(self) -> bytes:
        async with self._updating:
            watches, drift = self._watches(), {}
            for name, watch in watches.items():
                with watch.isolated():
                    if (rows := watch.take()) is not None:
                        watch.add(len(rows), await asyncio.to_thread(watch.count, rows))
                with watch.isolated():
                    drift[name] = watch.tally()
            serving = {name: (one.model.version, one.model.device) for name, one in watches.items()}
            own = msgspec.msgpack.encode(
                Snapshot(time.time(), self._meters, serving, drift, time.process_time())
            )
            if self._file is not None:
                await asyncio.to_thread(_replace, self._file, own)
            return own

    def _with_others(self, own: bytes) -> list[Snapshot]:
        found = [own]
        for path in self._others():
            with suppress(OSError):
                found.append(path.read_bytes())
        return [msgspec.msgpack.decode(snapshot, type=Snapshot) for snapshot in found]

    def _others(self) -> set[Path]:
        return set() if self._file is None else set(self._file.parent.glob("*.snapshot")) - {self._file}


def tallies(snapshots: list[Snapshot], model: str) -> list[Tally]:
    return [snapshot.drift[model] for snapshot in snapshots if snapshot.is_alive and model in snapshot.drift]


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)  # something may have tidied the temporary folder
    write_atomically(path, content)
