"""What the prediction log and a shadow cost, and whether the log is whole.

python -m benchmarks.prediction_log DATA
"""

import argparse
import asyncio
import json
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.defaults import business_split, default_model
from benchmarks.serving import BUSY, Load, glasswood_server
from tests.support.traffic import Link, http_request, versions_of

ALONE = Load(1, 1, layers=True)


def print_costs(model: Path, rows: pd.DataFrame, options: argparse.Namespace, folder: Path) -> None:
    """Medians of each round's ratios. The servers take turns, so that a slow spell falls on them all."""
    twice = versions_of(folder / "model", model, model)
    # More often than by default, so that every run has a flush.
    log = "--log-predictions", folder / "costs", "--log-flush-seconds", options.seconds
    settings = {"neither": (), "the log": log, "a shadow": ("--shadow", "model=2")}
    for load in (BUSY, ALONE):
        with ExitStack() as stack:
            servers = {
                name: stack.enter_context(glasswood_server(twice, folder, "--device", "cpu", *flags))
                for name, flags in settings.items()
            }
            runs = defaultdict(list)
            for _ in range(options.rounds):
                for name, own in servers.items():
                    runs[name].append(own.run(rows, load, options, folder))
                    own.server.wait_until_idle()
        for name, own in runs.items():
            rate, p99, cpu = (
                median(run[fact] / plain[fact] for run, plain in zip(own, runs["neither"], strict=True))
                for fact in ("rate", "p99", "cpu")
            )
            absolute = median(run["rate"] for run in own)
            print(f"| {load} | {name} | {absolute:,.0f} | {rate:.3f} | {p99:.2f} | {cpu:.3f} |", flush=True)


def print_wholeness(model: Path, rows: pd.DataFrame, n_requests: int, folder: Path) -> None:
    cells, numbers = json.loads(rows.to_json(orient="records")), iter(range(n_requests))

    async def call(port: int) -> None:
        async with Link(port) as link:
            for number in numbers:
                request = {"rows": [cells[number % len(cells)] | {"id": number}], "keep": ["id"]}
                status, _, body = await link.ask(http_request(request))
                assert status == 200, body

    async def call_all(port: int) -> None:
        await asyncio.gather(*(call(port) for _ in range(BUSY.connections)))

    log = folder / "whole"
    with glasswood_server(model, folder, "--device", "cpu", "--workers", 2, "--log-predictions", log) as own:
        own.server.wait_until_idle()  # the second worker may still be starting
        asyncio.run(call_all(int(own.server.url.rpartition(":")[2])))
    ids, files = pd.read_parquet(log, columns=["id"]).id.astype(int), list(log.rglob("*.parquet"))
    n_bytes = sum(file.stat().st_size for file in files)
    print(
        f"\nAfter {n_requests:,} requests to two workers and a SIGTERM, the log has {len(ids):,} rows: "
        f"{len(set(range(n_requests)) - set(ids))} are missing and {ids.duplicated().sum()} are repeated. "
        f"Its {len(files)} files take {n_bytes / len(ids):.0f} bytes a row."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--table", default="telco")
    parser.add_argument("--wrk", default="wrk", help="the wrk program")
    parser.add_argument("--seconds", type=int, default=4, help="of each run")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--requests", type=int, default=100_000)
    options = parser.parse_args()
    model, rows = default_model(options.data, options.table), business_split(options.data, options.table).test
    with tempfile.TemporaryDirectory() as folder:
        print("| load | with | requests a second | share of the rate | of the p99 | of the CPU time |")
        print("| --- | --- | ---: | ---: | ---: | ---: |")
        print_costs(model, rows, options, Path(folder))
        print_wholeness(model, rows, options.requests, Path(folder))


if __name__ == "__main__":
    main()
