"""How many CPU threads a fit that has a deadline should use."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_PROBE_SECONDS = 0.06
_PROBE_CELLS = 1 << 18
_LEAST_GAIN = 1.3  # the probe is all parallel work, and a training step is not


@contextmanager
def quickest_threads() -> Iterator[None]:
    """All of torch's threads, or one if that is quicker just now.

    Every operation waits for its last thread, so when other work holds a core, several threads are a few
    times slower than one.
    """
    usual = torch.get_num_threads()
    try:
        torch.set_num_threads(usual if usual > 1 and _pace(usual) > _LEAST_GAIN * _pace(1) else 1)
        yield
    finally:
        torch.set_num_threads(usual)


def _pace(threads: int) -> float:
    """Small operations a second."""
    torch.set_num_threads(threads)
    cells = torch.ones(_PROBE_CELLS)
    done, start = 0, time.monotonic()
    while (taken := time.monotonic() - start) < _PROBE_SECONDS:
        cells.sqrt_()
        done += 1
    return done / taken
