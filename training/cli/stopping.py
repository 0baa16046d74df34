"""What Ctrl-C and SIGTERM do to `train`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def stopping(put_off: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Both raise KeyboardInterrupt, unless `put_off` takes the request and returns true."""

    def stop(number: int, frame: FrameType | None) -> None:
        if not put_off():
            raise KeyboardInterrupt

    # A shell makes its background jobs ignore Ctrl-C, and they should go on doing so.
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
