"""The default model on business tables, beside its peers: python -m benchmarks.field DATA

Each model is made by `train` with no flags. Finished tables are kept, so the run can be resumed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import glasswood
from benchmarks.peers import judged, measure_peer
from benchmarks.readability import FACTS, readability
from benchmarks.tables import Split, cached

PEERS = {"CatBoost": "catboost", "LightGBM": "lightgbm", "skrub": "skrub"}
"""With their names in peers.csv."""
FREE_TEXT = ("Title", "Review Text", "message", "emp_title")
"""CatBoost has to be told."""
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 40_000, 15_000


def field_split(path: Path, seed: int) -> Split:
    """Seed 0 is the reported split. Any other divides its training rows, for development."""
    train, test = train_test_split(pd.read_parquet(path), test_size=0.2, random_state=0)
    if seed:
        train, test = train_test_split(train, test_size=0.2, random_state=seed)
    train, test = train[:MOST_TRAINING_ROWS].copy(), test[:MOST_TEST_ROWS].copy()
    train_target, test_target = train.pop("target").to_numpy(), test.pop("target").to_numpy()
    return Split(train, train_target, test, test_target)


def measure_default(split: Split, flags: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "train.parquet"), Path(folder, "model")
        split.train.assign(target=split.train_target).to_parquet(table, index=False)
        command = [
            sys.executable,
            "-m",
            "glasswood",
            "train",
            table,
            "--target",
            "target",
            "--out",
            out,
            *flags,
        ]
        start = time.monotonic()
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        seconds = time.monotonic() - start
        model = glasswood.load(out, device="cpu", threads=1)
        classes = np.array([str(label) for label in model.classes]) if model.classes else None
        scores = judged(split, classes, lambda frame: model.predict(frame).answer, seconds)
        return scores | readability(model, out / "1", split) | {"printed": printed}


def measure_field_peer(name: str, split: Split) -> dict[str, float]:
    if name != "skrub":
        train, test = (_with_calendar_fields(frame) for frame in (split.train, split.test))
        free_text = [column for column in train if column in FREE_TEXT]
        return measure_peer(name, Split(train, split.train_target, test, split.test_target), free_text)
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
    for measure in ("loss", "seconds", "microseconds"):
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
    for table in given.tables or sorted(path.stem for path in folder.glob("*.parquet")):
        split, key = field_split(folder / f"{table}.parquet", given.seed), f"{table}-{given.seed}"
        measure = partial(measure_default, split, given.flags.split())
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
