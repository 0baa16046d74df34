"""One JSON object a line, on standard error. No cell's value is ever among the fields."""

import asyncio
import json
import logging
import sys
import time
import traceback
from contextlib import suppress
from functools import lru_cache

import orjson

logger = logging.getLogger("glasswood")

_FLUSH_SECONDS = 0.1
_ATOMIC_BYTES = 4096  # a pipe keeps a write of this size whole, though several workers share it


def log_as_json() -> None:
    """Also for the libraries' warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)


def log(
    level: int, event: str, message: str, *, error: BaseException | None = None, **fields: object
) -> None:
    logger.log(level, "%s", message, exc_info=error, extra={"fields": {"event": event, **fields}})


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _timestamp(record.created), "level": record.levelname.lower()}
        line |= getattr(record, "fields", {"event": record.name})
        line["message"] = record.getMessage().strip()
        if record.exc_info and (error := record.exc_info[1]):
            # Not the exception's text, which may quote a cell.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["stack"] = " > ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)
        return json.dumps(line, separators=(",", ":"))


class RequestLog:
    """Gathers lines for a moment and writes them together: `logging` would cost as much as a prediction."""

    def __init__(self) -> None:
        self._lines = bytearray()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, level: str, fields: dict[str, object]) -> None:
        fields = {"time": _timestamp(time.time()), "level": level, "event": "request", **fields}
        line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._lines) + len(line) > _ATOMIC_BYTES:
            self.flush()
        self._lines += line
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        lines, self._lines, self._timer = self._lines, bytearray(), None
        with suppress(OSError):  # a full disk must not fail requests
            sys.stderr.buffer.write(lines)
            sys.stderr.buffer.flush()


def _timestamp(now: float) -> str:
    return f"{_to_the_second(int(now))}.{int(now % 1 * 1000):03}Z"


@lru_cache(1)
def _to_the_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))
