"""`train --cluster`: a forest's members are fitted on Dask workers, through joblib."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from glasswood.cli.console import echo
from glasswood.errors import InputError

if TYPE_CHECKING:
    from training.base.estimator import TableEstimator


@contextmanager
def spread_over(address: str | None, model: str, estimator: "TableEstimator") -> Iterator[None]:
    """With no address, training stays on this machine."""
    if address is None:
        yield
        return
    if "n_jobs" not in estimator.get_params():
        raise InputError(
            f"--cluster spreads trees that are fitted side by side, and {model} has none; "
            "leave it out, or give --model fao or bagged-tao"
        )

    import joblib

    from glasswood.cluster import cluster_client

    with cluster_client(address) as client, joblib.parallel_config(backend="dask", client=client):
        echo(f"Training on the cluster {address}, with {len(client.nthreads())} workers.")
        yield
