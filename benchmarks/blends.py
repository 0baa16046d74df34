"""An earlier checkout's default blends, run by it and by this one: python -m benchmarks.blends DATA OTHER

Both open the same model folders, with this environment's libraries, and take turns on one thread.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.defaults import train
from benchmarks.peers import peer_split
from benchmarks.tables import RESULTS

TABLES = ("letter", "spambase", "casp")
_TIMING = """
import statistics, sys, time, timeit, glasswood, pandas
model, rows = glasswood.load(sys.argv[1], device="cpu", threads=1), pandas.read_parquet(sys.argv[2])
model.predict(rows)
calls = timeit.repeat(lambda: model.predict(rows), timer=time.process_time, repeat=5, number=1)
print(1e6 * statistics.median(calls) / len(rows))
"""


def microseconds(checkout: Path, model: Path, rows: Path) -> float:
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # its idle threads spin, and count as CPU time
    command = [sys.executable, "-c", _TIMING, model, rows]
    return float(subprocess.check_output(command, cwd=checkout, env=one_thread))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path, help="a checkout of an earlier commit")
    given = parser.parse_args()
    checkouts = given.other.resolve(), Path(__file__).parents[1]
    print("| µs a row | other | this | as fast |\n| --- | ---: | ---: | ---: |")
    for table in TABLES:
        split, model = peer_split(given.data, table), RESULTS.resolve() / "blends" / table
        if not (model / "1").exists():
            train(split, model, checkout=checkouts[0])
        with tempfile.TemporaryDirectory() as folder:
            split.test.to_parquet(rows := Path(folder, "rows.parquet"))
            rounds = [[microseconds(checkout, model, rows) for checkout in checkouts] for _ in range(3)]
        other, this = map(median, zip(*rounds, strict=True))
        print(f"| {table} | {other:.1f} | {this:.2f} | {other / this:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
