"""A model at its defaults, beside its peers: python -m benchmarks.accuracy DATA --model auto

Each model is made by the `train` command. Finished tables are kept, so the run can be resumed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import glasswood
from benchmarks.peers import CLASSIFICATION, REGRESSION, judged, paired_interval, peer_scores, peer_split
from benchmarks.tables import Split, cached

PEERS = ("CatBoost", "LightGBM", "random forest", "EBM")
EBM_MOST_CELLS = 25_000
"""Rows × columns × classes. Past this, a default EBM takes many minutes on one core."""


def measure(model: str, split: Split) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "train.parquet"), Path(folder, "model")
        split.train.assign(target=split.train_target).to_parquet(table, index=False)
        task = "regression" if split.is_regression else "classification"
        flags = ["--target", "target", "--task", task, "--model", model, "--out", str(out)]
        start = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "glasswood", "train", table, *flags], check=True, stdout=subprocess.DEVNULL
        )
        seconds = time.monotonic() - start
        loaded = glasswood.load(out, device="cpu", threads=1)
    classes = np.array(loaded.classes) if loaded.classes else None
    parts = " + ".join(part.summary() for part in loaded.stored.blend.parts)
    return {**judged(split, classes, lambda frame: loaded.predict(frame).answer, seconds), "parts": parts}


def ebm_is_quick(split: Split) -> bool:
    return split.train.size * len(np.unique(split.train_target)) <= EBM_MOST_CELLS


def show(title: str, table: pd.DataFrame, digits: int) -> None:
    print(f"\n{title}\n{table.round(digits).to_string(na_rep='')}")


def report(results: pd.DataFrame, model: str) -> None:
    def by_model(measure: str) -> pd.DataFrame:
        return results[measure].unstack(sort=False).dropna(how="all").astype(float)

    if "rmse" in results:
        show("RMSE", by_model("rmse"), 3)
    if "accuracy" not in results:
        return
    accuracy, loss = 100 * by_model("accuracy"), by_model("log_loss")
    show("Accuracy, %", accuracy, 2)
    show("Calibration error", by_model("calibration_error"), 4)
    show("Training seconds: the whole command, or a peer's CPU on one thread", by_model("seconds"), 1)
    summary = {}
    for name in accuracy:
        tables = accuracy[name].dropna().index
        lead = (accuracy[model] - accuracy[name]).round(6)
        summary[name] = {
            "tables": len(tables),
            "accuracy": f"{accuracy[name].mean():.2f}",
            "log loss": f"{loss[name].mean():.3f}",
            "median seconds": f"{by_model('seconds')[name][tables].median():.1f}",
            "median µs a row": f"{by_model('microseconds')[name][tables].median():.1f}",
        }
        if name != model:
            summary[name] |= {
                f"{model} wins, ties, losses": f"{(lead > 0).sum()}, {(lead == 0).sum()}, {(lead < 0).sum()}",
                "its lead in accuracy": paired_interval(accuracy[model], accuracy[name]),
                "its excess log loss": paired_interval(loss[model], loss[name]),
            }
    show("Means, with paired 95 % intervals", pd.DataFrame(summary), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--seed", type=int, default=0, help="0 is the reported split; develop on any other")
    given = parser.parse_args()
    only_classifies = given.model in ("dtn-s", "dtn-d", "sdt")
    results = {}
    for table in given.tables or (CLASSIFICATION if only_classifies else (*CLASSIFICATION, *REGRESSION)):
        split = peer_split(given.data, table, given.seed)
        key = f"{table}-{given.model}-{given.seed}"
        results[table, given.model] = cached("accuracy", key, partial(measure, given.model, split))
        for peer in given.peers:
            if peer != "EBM" or ebm_is_quick(split):
                results[table, peer] = peer_scores(given.data, peer, table, given.seed)
        print(table, "done", file=sys.stderr, flush=True)
    report(pd.DataFrame(results).T, given.model)


if __name__ == "__main__":
    main()
