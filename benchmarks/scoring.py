"""`glasswood score` from CSV to Parquet on hotel-bookings' test rows, repeated, beside pandas with CatBoost.

Each side is a whole process, start-up included. Run: python -m benchmarks.scoring DATA
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

import pandas as pd
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import glasswood
from benchmarks.defaults import business_split, default_model
from benchmarks.tables import RESULTS, Split
from benchmarks.timing import median_seconds
from glasswood.predict.arrow import result_table
from glasswood.tables import Batch, open_table
from glasswood.tables.coding import code_batch

TABLE, PEER = "hotel-bookings", "pandas and CatBoost"
GLASSWOOD = [sys.executable, "-m", "glasswood"]
PEER_SCRIPT = """
import sys, catboost, pandas as pd
model_file, data, out = sys.argv[1:]
model = catboost.CatBoostClassifier().load_model(model_file)
texts = [model.feature_names_[place] for place in model.get_cat_feature_indices()]
rows = pd.read_csv(data, dtype=dict.fromkeys(texts, str)).fillna(dict.fromkeys(texts, "?"))
probabilities = model.predict_proba(rows)
scored = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in model.classes_])
scored.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
scored.to_parquet(out)
"""
# A child inherits its parent's peak memory on Linux, so a small process starts the one that is measured.
METER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    auc: float
    """Of what it wrote for the test rows."""


def measured(command: list[object], rows: int, out: Path, split: Split) -> Run:
    # Each side may use every core, whatever this shell says.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    started = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", METER_SCRIPT, *map(str, command)], text=True, env=environment
    )
    seconds = time.perf_counter() - started
    written = pq.read_table(out, columns=["probability_1"])[0].drop_null().to_numpy()
    if len(written) != rows:
        raise SystemExit(f"{len(written):,} rows were scored of {rows:,}")
    out.unlink()
    auc = roc_auc_score(split.test_target[:rows], written[: len(split.test)])
    return Run(seconds, *map(float, printed.split()), auc)


def write_rows(frame: pd.DataFrame, rows: int, path: Path) -> None:
    header, *lines = frame.to_csv(index=False).encode().splitlines(keepends=True)
    with path.open("wb") as file:
        file.write(header)
        for done in range(0, rows, len(lines)):
            file.writelines(lines[: rows - done])


def peer_model(split: Split) -> Path:
    """CatBoost at its defaults, from the same rows. It is kept for the next run."""
    path = RESULTS / "scoring" / f"{TABLE}.cbm"
    if not path.exists():
        import catboost

        texts = split.train.select_dtypes(exclude=["number", "bool"]).columns.tolist()
        peer = catboost.CatBoostClassifier(cat_features=texts, verbose=False, allow_writing_files=False)
        peer.fit(split.train.fillna(dict.fromkeys(texts, "?")), split.train_target)
        path.parent.mkdir(parents=True, exist_ok=True)
        peer.save_model(path)
    return path


def student_of(model: Path, split: Split) -> Path:
    """From `distill` with no flags. It is kept for the next run."""
    folder = RESULTS / "scoring" / f"{TABLE}-student"
    if not (folder / "1").exists():
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "train.parquet")
            split.train.assign(target=split.train_target).to_parquet(table, index=False)
            subprocess.run(
                [*GLASSWOOD, "distill", model, table, "--out", folder], check=True, stdout=sys.stderr
            )
    return folder


def stage_costs(folder: Path, data: Path) -> dict[str, float]:
    """µs of CPU a row in each stage but the writing, over the file's first batches, on one thread."""
    model = glasswood.load(folder, device="cpu", threads=1)

    def first_batches() -> list[Batch]:
        with open_table(data, expected=model.manifest.columns) as table:
            return list(islice(table.batches(), 10))

    batches, options = first_batches(), model.options(on_error="row")
    coded = [code_batch(batch, model.coder, allow_absent=False) for batch in batches]
    outputs = [model.run(each.features) for each in coded]
    stages = {
        "reading": first_batches,
        "coding": lambda: [code_batch(batch, model.coder, allow_absent=False) for batch in batches],
        "the model": lambda: [model.run(each.features) for each in coded],
        "the output's columns": lambda: [
            result_table(model.result(*each, options)) for each in zip(coded, outputs, strict=True)
        ],
    }
    seconds = median_seconds(stages, clock=time.process_time, rounds=3)
    return {name: 1e6 * taken / sum(map(len, batches)) for name, taken in seconds.items()}


def print_line(name: str, rows: int, runs: list[Run], peer_rate: float) -> None:
    seconds = median(run.seconds for run in runs)
    print(
        f"| {name} | {rows:,} | {seconds:.1f} | {median(run.cpu_seconds for run in runs):.1f} "
        f"| {rows / seconds:,.0f} | {rows / seconds / peer_rate:.1f} "
        f"| {max(run.peak_mb for run in runs):,.0f} | {runs[0].auc:.4f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--long-rows", type=int, default=5_000_000, help="For Glasswood alone; 0 for none.")
    given = parser.parse_args()

    split = business_split(given.data, TABLE)
    model, peer = default_model(given.data, TABLE), peer_model(split)
    models = {"the default model": model, "its student": student_of(model, split)}
    print(f"Load average before the runs: {os.getloadavg()[0]:.1f}\n")
    print("| scorer | rows | seconds | CPU seconds | rows a second | × peer | peak MB | AUC |")
    print("| --- |" + " ---: |" * 7)
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "rows.csv"), Path(scratch, "scored.parquet")
        commands: dict[str, list[object]] = {PEER: [sys.executable, "-c", PEER_SCRIPT, peer, data, out]}
        for name, folder in models.items():
            commands[name] = [*GLASSWOOD, "score", folder, data, "--out", out, "--device", "cpu"]
        write_rows(split.test, given.rows, data)
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        for _ in range(given.repeats):  # in turns, so that a slow spell falls on all alike
            for name, command in commands.items():
                runs[name].append(measured(command, given.rows, out, split))
        peer_rate = given.rows / median(run.seconds for run in runs[PEER])
        for name in commands:
            print_line(name, given.rows, runs[name], peer_rate)
        if given.long_rows:
            write_rows(split.test, given.long_rows, data)
            long_run = measured(commands["the default model"], given.long_rows, out, split)
            print_line("the default model", given.long_rows, [long_run], peer_rate)
        print()
        for name, folder in models.items():
            costs = ", ".join(f"{stage} {cost:.2f}" for stage, cost in stage_costs(folder, data).items())
            print(f"µs of CPU a row with {name}: {costs}")


if __name__ == "__main__":
    main()
