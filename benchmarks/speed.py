"""The default models' speed on one thread, beside their peers: python -m benchmarks.speed DATA

Fitted models are kept, so only the first run is long. The timings are made anew, in turns, by CPU time.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import pyarrow as pa

import glasswood
from benchmarks.defaults import business_split, default_model, field_tables
from benchmarks.field import for_boosters, geometric_mean
from benchmarks.peers import new_peer
from benchmarks.tables import RESULTS, Split
from benchmarks.timing import median_seconds
from glasswood.backends.onnx.compiler import serving_graph
from glasswood.backends.onnx.cpu import CpuRunner

EXPLAINED_ROWS = 200
TOO_SLOW_FOR_CATBOOST = ("clothing-reviews",)  # to train


def kept_peer(name: str, table: str, split: Split) -> tuple[Any, pd.DataFrame]:
    """A peer at its defaults, and the test rows as it takes them."""
    peer, prepared = new_peer(name, *(ready := for_boosters(split)))
    path = RESULTS / "speed" / f"{table}-{name}.joblib"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(peer.fit(prepared(ready[0].train), split.train_target), path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return joblib.load(path), prepared(ready[0].test)


def measure(data: Path, table: str) -> dict[str, Any]:
    split = business_split(data, table)
    model = glasswood.load(default_model(data, table), device="cpu", threads=1)
    rows = pa.Table.from_pandas(split.test, preserve_index=False)
    graph = CpuRunner(serving_graph(model.stored, "answer"), threads=1)
    batches = {
        "answer": partial(model.predict, rows),
        "layers": partial(model.predict, rows, explain=["layers"]),
        "coding": partial(model.coder.code, rows),
        "in onnxruntime": partial(graph.run, model.coder.code(rows).features),
    }
    if table not in TOO_SLOW_FOR_CATBOOST:
        catboost, frame = kept_peer("CatBoost", table, split)
        answer = catboost.predict if split.is_regression else catboost.predict_proba
        batches["CatBoost"] = partial(answer, frame, thread_count=1)
    lightgbm, frame = kept_peer("LightGBM", table, split)
    explanations = {
        "contributions": partial(model.predict, rows[:EXPLAINED_ROWS], explain=["contributions"]),
        "pred_contrib": partial(lightgbm.predict, frame[:EXPLAINED_ROWS], pred_contrib=True, num_threads=1),
    }
    saved = "student" if model.stored.student else "teacher"
    return {"saved": saved} | microseconds(batches, len(rows)) | microseconds(explanations, EXPLAINED_ROWS)


def microseconds(calls: dict[str, Callable[[], object]], n_rows: int) -> dict[str, float]:
    seconds = median_seconds(calls, clock=time.process_time, rounds=3, seconds_per_round=0.05)
    return {name: 1e6 * taken / n_rows for name, taken in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+")
    given = parser.parse_args()
    tables = given.tables or field_tables(given.data)
    found = pd.DataFrame.from_dict({table: measure(given.data, table) for table in tables}, orient="index")
    peers = {"answer": "CatBoost", "layers": "CatBoost", "contributions": "pred_contrib"}
    ratios = pd.DataFrame({f"{ours} ÷": found[ours] / found[theirs] for ours, theirs in peers.items()})
    print(f"µs a row\n{found.join(ratios).to_string(float_format='{:.2f}'.format)}\n")
    for (name, ratio), peer in zip(ratios.items(), peers.values(), strict=True):
        print(f"{name} {peer}: {geometric_mean(ratio)}; at most {ratio.max():.2f}, on {ratio.idxmax()}")


if __name__ == "__main__":
    main()
