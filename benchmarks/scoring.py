"""`glasswood score` from CSV to Parquet on letter's rows, repeated: memory, and speed beside LightGBM.

Each side is a whole process, start-up included. Run: python -m benchmarks.scoring DATA
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import pyarrow.parquet as pq

import glasswood
import training
from benchmarks.forest_speed import SMALL_LETTER_FOREST
from benchmarks.tables import RESULTS, Split, load_split

PEER_SCRIPT = """
import sys, lightgbm, numpy as np, pandas as pd
model, data, out, classes = sys.argv[1:]
probabilities = lightgbm.Booster(model_file=model).predict(pd.read_csv(data))
scored = pd.DataFrame(probabilities, columns=[f"probability_{name}" for name in classes])
scored.insert(0, "prediction", np.array(list(classes))[probabilities.argmax(axis=1)])
scored.to_parquet(out)
"""
# A child inherits its parent's peak memory on Linux, so a small process starts the one that is measured.
METER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""
GLASSWOOD = [sys.executable, "-m", "glasswood"]


@dataclass(frozen=True)
class Run:
    rows: int
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measured(command: list[object], rows: int, out: Path) -> Run:
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", METER_SCRIPT, *map(str, command)], text=True)
    seconds = time.perf_counter() - started
    written = pq.read_metadata(out).num_rows
    if written != rows:
        raise SystemExit(f"{written:,} rows were written for {rows:,}")
    out.unlink()
    return Run(rows, seconds, *map(float, printed.split()))


def write_rows(split: Split, rows: int, path: Path) -> None:
    header, *lines = split.test.astype(int).to_csv(index=False).encode().splitlines(keepends=True)
    with path.open("wb") as file:
        file.write(header)
        for done in range(0, rows, len(lines)):
            file.writelines(lines[: rows - done])


def trained_models(split: Split, folder: Path) -> tuple[Path, Path]:
    """Ours and the peer's, from the same rows. They are kept for the next run."""
    ours, peer = folder / "letter", folder / "lightgbm.txt"
    folder.mkdir(parents=True, exist_ok=True)
    if not ours.exists():
        training.export(
            training.FAOClassifier(**SMALL_LETTER_FOREST).fit(split.train, split.train_target), ours
        )
    if not peer.exists():
        lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(
            split.train, split.train_target
        ).booster_.save_model(peer)
    return ours, peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--peer-rows", type=int, default=300_000)
    arguments = parser.parse_args()

    split = load_split(arguments.data, "letter")
    ours, peer = trained_models(split, RESULTS / "scoring")
    model = glasswood.load(ours, device="cpu")
    classes = "".join(map(str, model.classes))
    peer_labels = [
        classes[n]
        for n in lightgbm.Booster(model_file=peer).predict(split.test, num_threads=1).argmax(axis=1)
    ]
    accuracies = [
        (labels == split.test_target).mean() for labels in (model.predict(split.test).labels, peer_labels)
    ]
    print(f"Test accuracy: Glasswood {accuracies[0]:.2%}, LightGBM {accuracies[1]:.2%}.")
    print(f"Load average before the runs: {os.getloadavg()[0]:.1f}\n")

    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "rows.csv"), Path(scratch, "scored.parquet")
        write_rows(split, arguments.peer_rows, data)
        script = [sys.executable, "-c", PEER_SCRIPT, peer, data, out, classes]
        baseline = measured(script, arguments.peer_rows, out)
        for rows in arguments.rows:
            write_rows(split, rows, data)
            runs.append(
                measured([*GLASSWOOD, "score", ours, data, "--out", out, "--device", "cpu"], rows, out)
            )

    print("| scorer | rows | seconds | CPU seconds | rows a second | × peer | × peer by CPU time | peak MB |")
    print("| --- |" + " ---: |" * 7)
    for name, run in [("pandas and LightGBM", baseline), *(("`glasswood score`", run) for run in runs)]:
        more = run.rows / baseline.rows
        faster, thriftier = (
            more * baseline.seconds / run.seconds,
            more * baseline.cpu_seconds / run.cpu_seconds,
        )
        print(
            f"| {name} | {run.rows:,} | {run.seconds:.1f} | {run.cpu_seconds:.1f} "
            f"| {run.rows / run.seconds:,.0f} | {faster:.1f} | {thriftier:.1f} | {run.peak_mb:.0f} |"
        )


if __name__ == "__main__":
    main()
