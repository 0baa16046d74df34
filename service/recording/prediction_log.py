"""The prediction log. The event loop only notes an answer; a thread makes columns of it, and writes them."""

import logging
import threading
import time
from pathlib import Path
from weakref import WeakKeyDictionary

import pyarrow as pa

from glasswood.atomic import staging_folder
from glasswood.errors import InputError
from glasswood.predict.model import Model
from glasswood.predict.result import Result
from service.logs import log
from service.monitoring.meters import Meters
from service.recording.answered import Answered, Backlog
from service.recording.blocks import Block, blocks
from service.recording.files import VersionFiles

_LOOK_SECONDS, _LOOK_BYTES = 1, 4 << 20
"""The thread wakes after so long, or when so much waits. A block costs as much as some hundred rows do."""
_ROWS_AT_ONCE = 2048


class PredictionLog:
    def __init__(self, folder: Path, flush_seconds: float, meters: Meters) -> None:
        try:
            with staging_folder(folder):
                pass
        except OSError as error:
            raise InputError(f"--log-predictions: cannot write to {folder}: {error.strerror}") from None
        pa.array([0])  # the first one imports pandas, if it is installed, which would hold up requests
        self._folder, self._flush_seconds, self._meters = folder, flush_seconds, meters
        self._backlog = Backlog()
        self._files: WeakKeyDictionary[Model, VersionFiles] = WeakKeyDictionary()
        self._unflushed: set[VersionFiles] = set()
        self._writing = threading.Lock()
        self._woken, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_up, name="glasswood-log", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Returns when all that was noted is written."""
        self._is_stopping = True
        self._woken.set()
        self._thread.join()

    def note(self, answered: Answered) -> None:
        """On the event loop."""
        if not self._backlog.offer(answered):
            self._meters.of_model(answered.model.name).log.unqueued += answered.n_rows
        if self._backlog.n_bytes > _LOOK_BYTES:
            self._woken.set()

    def add(self, model: Model, block: Block, result: Result, *, is_shadow: bool = False) -> None:
        """On any other thread, as it may have to wait for the disk."""
        with self._writing:
            meters = self._meters.of_model(model.name).log
            try:
                if (files := self._files.get(model)) is None:
                    files = self._files[model] = VersionFiles(self._folder, model, meters)
                self._unflushed.add(files)
                files.add(block, result, is_shadow=is_shadow)
            except Exception as error:
                meters.unwritten += len(result)
                log(logging.ERROR, "crash", "logging predictions failed", error=error, model=model.name)

    def _keep_up(self) -> None:
        flushed, is_last = time.monotonic(), False
        while not is_last:
            self._woken.wait(min(_LOOK_SECONDS, self._flush_seconds))
            self._woken.clear()
            is_last = self._is_stopping
            try:
                self._gather()
                if is_last or time.monotonic() >= flushed + self._flush_seconds:
                    flushed = time.monotonic()
                    self._flush()
            except Exception as error:
                log(logging.ERROR, "crash", "logging predictions failed", error=error)

    def _gather(self) -> None:
        for requests in self._backlog.drain(_ROWS_AT_ONCE):
            for block in blocks(requests, _ROWS_AT_ONCE):
                self.add(block.like.model, block, block.result)

    def _flush(self) -> None:
        with self._writing:
            while self._unflushed:
                self._unflushed.pop().flush()
