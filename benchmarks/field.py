"""The default model on business tables, beside its peers: python -m benchmarks.field DATA

Each model is made by `train` with no flags. Finished tables are kept, so the run can be resumed.
"""

import argparse
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

import glasswood
from benchmarks.defaults import MODELS, business_split, field_tables, train
from benchmarks.peers import judged, measure_peer
from benchmarks.readability import FACTS, readability
from benchmarks.tables import Split, cached

PEERS = {"CatBoost": "catboost", "LightGBM": "lightgbm", "skrub": "skrub"}
"""With their names in peers.csv."""
FREE_TEXT = ("Title", "Review Text", "message", "emp_title")
"""CatBoost has to be told."""


def measure_default(split: Split, flags: list[str], kept: Path | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "model"), time.monotonic()
        printed = train(split, out, *flags)
        seconds = time.monotonic() - start
        if kept:  # so that the benchmarks of speed measure the same model
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(out, kept)
        model = glasswood.load(out, device="cpu", threads=1)
        classes = np.array([str(label) for label in model.classes]) if model.classes else None
        scores = judged(split, classes, lambda frame: model.predict(frame).answer, seconds)
        return scores | readability(model, out / "1", split) | {"printed": printed}


def measure_field_peer(name: str, split: Split) -> dict[str, float]:
    if name != "skrub":
        return measure_peer(name, *for_boosters(split))
    import skrub

    with threadpool_limits(1):
        pipeline, start = (
            skrub.tabular_pipeline("regressor" if split.is_regression else "classifier"),
            time.process_time(),
        )
        pipeline.fit(split.train, split.train_target)
        seconds = time.process_time() - start
        if split.is_regression:
            return judged(split, None, pipeline.predict, seconds)
        return judged(split, np.asarray(pipeline.classes_), pipeline.predict_proba, seconds)


def for_boosters(split: Split) -> tuple[Split, list[str]]:
    """With dates as numbers, and the names of the columns of free text."""
    learned, test = (_with_calendar_fields(frame) for frame in (split.train, split.test))
    free_text = [column for column in learned if column in FREE_TEXT]
    return Split(learned, split.train_target, test, split.test_target), free_text


def _with_calendar_fields(frame: pd.DataFrame) -> pd.DataFrame:
    for name in frame.select_dtypes("datetime"):
        dates = frame[name]
        fields = {
            f"{name} {field}": getattr(dates.dt, field) for field in ("month", "day", "day_of_week", "hour")
        }
        frame = frame.assign(**{name: (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)}, **fields)
    return frame


def geometric_mean(ratios: pd.Series) -> str:
    """With its 95 % t interval, over tables."""
    logs = np.log(ratios.dropna().astype(float))
    reach = stats.t.ppf(0.975, len(logs) - 1) * logs.sem()
    return (
        f"{np.exp(logs.mean()):.3f} ({np.exp(logs.mean() - reach):.3f} to {np.exp(logs.mean() + reach):.3f})"
    )


def report(results: pd.DataFrame) -> None:
    results["loss"] = (
        results.reindex(columns=["loss", "log_loss", "rmse"]).astype(float).bfill(axis=1)["loss"]
    )
    for measure in ("loss", "seconds"):
        table = results[measure].unstack(sort=False).astype(float)
        if measure == "loss" and {"CatBoost", "skrub"} <= set(table):  # where CatBoost did not finish
            table["CatBoost"] = table["CatBoost"].fillna(table["skrub"])
            table["÷ CatBoost"] = table["Glasswood"] / table["CatBoost"]
        print(f"\n{measure}\n{table.to_string(float_format='{:.5g}'.format)}")
        for peer in table.columns.intersection(list(PEERS)):
            print(f"Glasswood ÷ {peer}: {geometric_mean(table['Glasswood'] / table[peer])}")
    ours = results.xs("Glasswood", level=1).dropna(axis=1, how="all").infer_objects()
    ours = ours[[name for name in FACTS if name in ours]]
    students = ours[ours["saved"] == "student"].select_dtypes("number")
    print(f"\n{ours.to_string(float_format='{:.3g}'.format)}")
    print(
        f"\nMedians of {len(students)} students\n{students.median().to_string(float_format='{:.3g}'.format)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tables, or the one that holds it as `field`")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--recorded", nargs="*", choices=PEERS, default=[], help="take these from the folder's peers.csv"
    )
    parser.add_argument("--seed", type=int, default=0, help="0 is the reported split; develop on any other")
    parser.add_argument("--flags", default="", help="for train, as in --flags='--distill never'")
    given = parser.parse_args()
    folder = given.data / "field" if (given.data / "field").is_dir() else given.data
    results: dict[tuple[str, str], dict[str, Any]] = {}
    for table in given.tables or field_tables(folder):
        split, key = business_split(folder, table, given.seed), f"{table}-{given.seed}"
        kept = None if given.seed or given.flags else MODELS / table
        measure = partial(measure_default, split, given.flags.split(), kept)
        results[table, "Glasswood"] = cached("field", key + given.flags.replace(" ", "-"), measure)
        for peer in given.peers:
            if peer not in given.recorded:
                results[table, peer] = cached(
                    "field", f"{key}-{peer}", partial(measure_field_peer, peer, split)
                )
                continue
            for line in pd.read_csv(folder / "peers.csv").itertuples():
                if (line.data, line.peer) == (table, PEERS[peer]):
                    results[table, peer] = {
                        "loss": line.loss,
                        "seconds": line.fit_cpu_s,
                        "microseconds": line.us_a_row,
                    }
        print(table, "done", file=sys.stderr, flush=True)
    report(pd.DataFrame.from_dict(results, orient="index"))


if __name__ == "__main__":
    main()
