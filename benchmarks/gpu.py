"""The default models on a GPU, beside one core: python -m benchmarks.gpu DATA

Coded rows go in and arrays come out, both in the host's ordinary memory, so every copy is counted.
"""

import argparse
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

import glasswood
from benchmarks.defaults import business_split, default_model
from benchmarks.timing import median_seconds

TABLES = ("heloc", "telco", "lending-club-rate", "california-housing")
BATCHES = (1, 256, 4096, 1_000_000)
EXPLAINED_ROWS = 1000


def measure(data: Path, table: str) -> None:
    folder, test = default_model(data, table), business_split(data, table).test
    gpu, cpu = glasswood.load(folder, device="cuda"), glasswood.load(folder, device="cpu", threads=1)
    coded, name = cpu.coder.code(test).features, f"{table}, a {'student' if cpu.stored.student else 'blend'}"
    batches = {str(size): np.resize(coded, (size, coded.shape[1])) for size in BATCHES}
    for place, model, explain in [("GPU", gpu, []), ("GPU", gpu, ["layers"]), ("one core", cpu, [])]:
        key = model.options(explain=explain).batch_key
        calls = {size: partial(model.run, rows, key) for size, rows in batches.items()}
        *small, large = median_seconds(calls, rounds=3).values()
        times = " | ".join(f"{1e3 * taken:.3f} ms" for taken in small)
        rate = f"{BATCHES[-1] / large / 1e6:.1f} M"
        print(f"| {name} | {place} | {', '.join(explain) or 'none'} | {times} | {rate} |")
    calls = {
        m.device: partial(m.predict, test[:EXPLAINED_ROWS], explain=["contributions"]) for m in (gpu, cpu)
    }
    walks = [
        f"{1e6 * taken / EXPLAINED_ROWS:.1f} µs on {at}"
        for at, taken in median_seconds(calls, rounds=2).items()
    ]
    difference = np.abs(gpu.run(coded)["answer"] - cpu.run(coded)["answer"]).max()
    print(f"{table}: within {difference:.1e} of the CPU; a row's contributions take {' and '.join(walks)}")
    print(f"{gpu.device_note}; auto: {glasswood.load(folder).device_note}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    given = parser.parse_args()
    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    print(
        "| model | on | explain | "
        + " | ".join(f"{size:,} rows" for size in BATCHES[:-1])
        + " | rows a second |"
    )
    print("| --- " * (len(BATCHES) + 3) + "|")
    for table in given.tables:
        measure(given.data, table)


if __name__ == "__main__":
    main()
