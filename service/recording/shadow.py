"""Second versions that answer the same rows later, on a thread, while the worker has time to spare."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from glasswood.errors import GlasswoodError, InputError
from glasswood.predict.classes import find_class
from glasswood.predict.model import Model
from glasswood.predict.result import Result
from service.logs import log
from service.monitoring.meters import Meters
from service.recording.answered import Answered, Backlog
from service.recording.blocks import Block, blocks

if TYPE_CHECKING:
    from service.recording.prediction_log import PredictionLog

_LOOK_SECONDS = 0.1
_BUSY_CORES = 0.7
"""While the rest of the worker takes more processor time than this, rows wait."""
_ROWS_AT_ONCE = 256
_RETRY_SECONDS = 30
_LAST_SECONDS = 3
"""How long the rows that still wait may hold up the server's exit."""


class Shadows:
    def __init__(
        self,
        versions: Mapping[str, int],
        load: Callable[[str, int], Model],
        meters: Meters,
        prediction_log: "PredictionLog | None",
    ) -> None:
        """`load` opens a version of the model with that name."""
        self._versions, self._load, self._meters, self._log = versions, load, meters, prediction_log
        self._models: dict[str, Model] = {}
        self._next_load = dict.fromkeys(versions, 0.0)
        self._complaints: set[str] = set()
        self._backlog = Backlog()
        self._stopping, self._deadline = threading.Event(), math.inf
        self._thread = threading.Thread(target=self._keep_up, name="glasswood-shadow", daemon=True)

    def start(self) -> None:
        """Loads the versions first, which would otherwise slow the first callers."""
        for name in self._versions:
            self._model(name)
        self._thread.start()

    def stop(self) -> None:
        self._deadline = time.monotonic() + _LAST_SECONDS
        self._stopping.set()
        self._thread.join()

    def note(self, answered: Answered) -> None:
        """On the event loop."""
        name, version = answered.model.name, answered.model.version
        if self._versions.get(name, version) != version and not self._backlog.offer(answered):
            self._meters.of_model(name).shadow.unqueued += answered.n_rows

    def _keep_up(self) -> None:
        others, is_last = _OthersLoad(), False
        while not is_last:
            is_last = self._stopping.wait(_LOOK_SECONDS)
            try:
                self._catch_up(others)
            except Exception as error:
                log(logging.ERROR, "crash", "answering in the shadow failed", error=error)

    def _catch_up(self, others: "_OthersLoad") -> None:
        for requests in self._backlog.drain(_ROWS_AT_ONCE):
            for block in blocks(requests, _ROWS_AT_ONCE):
                while others.cores() > _BUSY_CORES and not self._stopping.wait(_LOOK_SECONDS):
                    pass
                if time.monotonic() > self._deadline:
                    return
                self._answer(block)

    def _answer(self, block: Block) -> None:
        name = block.like.model.name
        meters, n_compared = self._meters.of_model(name).shadow, 0
        try:
            if model := self._model(name):
                result = _predict(model, block)
                gaps = _disagreements(block.result, result)
                meters.disagreement += float(gaps.sum())
                meters.compared += (n_compared := len(gaps))
                if self._log is not None:
                    self._log.add(model, block, result, is_shadow=True)
        except Exception as error:
            self._complain(name, "cannot answer these rows", error)
        meters.failed += len(block.result) - len(block.result.errors) - n_compared

    def _model(self, name: str) -> Model | None:
        if time.monotonic() >= self._next_load[name]:
            version, self._next_load[name] = self._versions[name], time.monotonic() + _RETRY_SECONDS
            try:
                self._models[name], self._next_load[name] = self._load(name, version), math.inf
                message = f"version {version} of {name} answers in the shadow"
                log(logging.INFO, "shadow_ready", message, model=name, version=version)
            except Exception as error:
                self._complain(name, "cannot be loaded", error)
        return self._models.get(name)

    def _complain(self, name: str, predicate: str, error: Exception) -> None:
        """Once for each cause. An input error may quote a cell, so only its code and column are told."""
        if isinstance(error, InputError):
            detail = error.details[0] if error.details else {}
            reason = " ".join(str(detail[key]) for key in ("code", "column") if key in detail)
        else:
            reason = str(error) if isinstance(error, GlasswoodError) else type(error).__name__
        version = self._versions[name]
        message = f"version {version} of {name}, the shadow, {predicate}: {reason}"
        if message not in self._complaints:
            log(logging.ERROR, "shadow_failed", message, model=name, version=version)
        self._complaints.add(message)


class _OthersLoad:
    """How busy this process's other threads have lately been."""

    def __init__(self) -> None:
        self._since, self._seconds, self._cores = time.monotonic(), self._others_seconds(), 0.0

    def cores(self) -> float:
        if (elapsed := time.monotonic() - self._since) >= _LOOK_SECONDS:
            seconds = self._others_seconds()
            self._cores = (seconds - self._seconds) / elapsed
            self._since, self._seconds = self._since + elapsed, seconds
        return self._cores

    @staticmethod
    def _others_seconds() -> float:
        return time.process_time() - time.thread_time()


def _predict(model: Model, block: Block) -> Result:
    """A row that the caller got an error for has one here too."""
    asked, sent = block.like.asked, block.like.sent
    interval = asked.interval if model.manifest.intervals else None
    options = model.options(threshold=asked.threshold, interval=interval, on_error="row")
    code = model.coder.code_rows if isinstance(block.rows, list) else model.coder.code
    coded = code(block.rows, names=sent.names, allow_absent=asked.allow_absent, style=sent.style)
    coded.reject(replace(problems[0], row=row) for row, problems in block.result.errors.items())
    return model.predict_coded(coded, options)


def _disagreements(served: Result, shadow: Result) -> np.ndarray:
    """As in `compare`, for each row that both answered: whether the labels differ, or the values' gap."""
    if bool(served.classes) != bool(shadow.classes):
        raise GlasswoodError("one version predicts a class, and the other a number")
    if served.classes:
        places = np.array([_place(served, label) for label in shadow.classes])
        gaps = served.label_numbers != places[shadow.label_numbers]
    else:
        gaps = np.abs(served.answer[:, 0].astype(float) - shadow.answer[:, 0])
    return np.delete(gaps, list(shadow.errors))


def _place(served: Result, label: object) -> int:
    try:
        return find_class(served.classes, label)
    except InputError:
        return -1
