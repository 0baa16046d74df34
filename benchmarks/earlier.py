"""Serving and scoring beside an earlier checkout: python -m benchmarks.earlier OTHER

Both run OTHER's example models with this environment's libraries, and take turns.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.load import free_port, run_wrk, started

GLASSWOOD = [sys.executable, "-m", "glasswood"]
SCORED_ROWS = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of an earlier commit")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each load")
    given = parser.parse_args()
    roots, models = [given.other.resolve(), Path(__file__).parents[1]], given.other.resolve() / "models"
    frame = pd.read_csv(models / "penguins.csv").drop(columns="species")
    rows = json.loads(frame.to_json(orient="records"))

    def compare(name: str, measures: list[Callable[[], float]]) -> None:
        rounds = [[measure() for measure in measures] for _ in range(given.rounds)]
        other, this = map(median, zip(*rounds, strict=True))
        print(f"| {name} | {other:,.0f} | {this:,.0f} | {this / other:.2f} |", flush=True)

    print("| rows a second | other | this | ratio |\n| --- | ---: | ---: | ---: |")
    with ExitStack() as stack:
        folder, servers = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for root in roots:
            command = [*GLASSWOOD, "serve", models, "--port", port := free_port(), "--device", "cpu"]
            servers.append(
                stack.enter_context(started(command, port, "/readyz", folder, {"PYTHONPATH": str(root)}))
            )
        frame.sample(SCORED_ROWS, replace=True, random_state=0).to_csv(folder / "rows.csv", index=False)

        def served(place: int, model: str, size: int, connections: int) -> float:
            bodies = [{"model": model, "rows": (rows * 4)[first : first + size]} for first in range(20)]
            return (
                size
                * run_wrk("wrk", servers[place], "/predict", bodies, connections, given.seconds, folder)[
                    "rate"
                ]
            )

        def scored(root: Path, model: str) -> float:
            start, files = (
                time.perf_counter(),
                [models / model, folder / "rows.csv", "--out", folder / "out.parquet"],
            )
            subprocess.run(
                [*GLASSWOOD, "score", *files, "--device", "cpu"], cwd=root, check=True, capture_output=True
            )
            return SCORED_ROWS / (time.perf_counter() - start)

        for model in ("penguins", "penguins-fao"):
            for size, connections in ((1, 64), (1000, 1)):
                name = f"`{model}`, requests of {size:,} with `layers`"
                compare(name, [partial(served, place, model, size, connections) for place in range(2)])
            compare(f"`{model}`, `score`", [partial(scored, root, model) for root in roots])


if __name__ == "__main__":
    main()
