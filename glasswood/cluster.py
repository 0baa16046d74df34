"""Joins a Dask cluster, or starts one on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from glasswood.backends.slices import usable_cores
from glasswood.errors import InputError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


@contextmanager
def cluster_client(address: str) -> Iterator[Any]:
    """A `distributed.Client` with at least one worker. `local` starts one for each core, on loopback."""
    from distributed import Client, LocalCluster

    with ExitStack() as closing:
        scheduler: Any = address
        if address == "local":
            scheduler = LocalCluster(
                n_workers=usable_cores(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            closing.enter_context(scheduler)
        try:
            client = closing.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the Dask scheduler at {address} had no worker for {_WORKER_SECONDS} s"
            ) from None
        yield client
