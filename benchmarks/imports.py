"""Imported LightGBM and XGBoost models beside their own libraries: python -m benchmarks.imports DATA"""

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
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import XGBClassifier, XGBRegressor

import glasswood
from benchmarks.defaults import business_split, field_tables
from benchmarks.field import for_boosters
from benchmarks.tables import Split, cached
from benchmarks.timing import median_seconds

LIBRARIES = {
    "LightGBM": (LGBMClassifier, LGBMRegressor, {"verbose": -1}),
    "XGBoost": (XGBClassifier, XGBRegressor, {"enable_categorical": True}),
}
TOLERANCE = 1e-5


def with_categories(split: Split) -> Split:
    """Text as pandas categories, dates as numbers, and no free text. An unseen category becomes missing."""
    split, free_text = for_boosters(split)
    train, test = (frame.drop(columns=free_text) for frame in (split.train, split.test))
    for name in train.select_dtypes(exclude=["number", "bool"]):
        train[name] = train[name].astype("category")
        test[name] = test[name].where(test[name].isin(train[name].cat.categories)).astype(train[name].dtype)
    return Split(train, split.train_target, test, split.test_target)


def imported(estimator: Any, split: Split) -> glasswood.Model:
    """By the command, from the library's file and the training rows."""
    with tempfile.TemporaryDirectory() as folder:
        file, rows, out = (Path(folder, name) for name in ("model.json", "rows.parquet", "model"))
        getattr(estimator, "booster_", estimator).save_model(file)
        split.train.assign(target=split.train_target).to_parquet(rows, index=False)
        flags = ["--data", rows, "--target", "target", "--out", out]
        subprocess.run(
            [sys.executable, "-m", "glasswood", "import", file, *flags], check=True, stdout=subprocess.PIPE
        )
        return glasswood.load(out, device="cpu", threads=1)


def measure(library: str, split: Split) -> dict[str, Any]:
    classifier, regressor, settings = LIBRARIES[library]
    estimator = (regressor if split.is_regression else classifier)(n_jobs=1, random_state=0, **settings)
    targets = (
        split.train_target if split.is_regression else np.unique(split.train_target, return_inverse=True)[1]
    )
    estimator.fit(split.train, targets)
    model, test = imported(estimator, split), split.test
    own = estimator.predict if split.is_regression else estimator.predict_proba
    wanted = own(test).reshape(len(test), -1).astype(np.float64)
    gaps = np.abs(model.predict(test).answer - wanted).max(axis=1)
    if split.is_regression:  # float32 cannot hold a price to 1e-5 of a dollar
        gaps /= np.maximum(np.abs(wanted[:, 0]), 1)

    codes = test.apply(
        lambda cells: cells.cat.codes.replace(-1, np.nan) if cells.dtype == "category" else cells
    )
    matrix, coded = np.ascontiguousarray(codes, np.float32), model.coder.code(test).features
    if library == "LightGBM":
        bare = partial(estimator.booster_.predict, num_threads=1)
    else:
        bare = partial(estimator.get_booster().inplace_predict, validate_features=False)
    calls = {
        "frame": partial(model.predict, test),
        "frame, library": partial(own, test),
        "matrix": partial(model.run, coded),
        "matrix, library": partial(bare, matrix),
        "one row": partial(model.run, coded[:1]),
        "one row, library": partial(bare, matrix[:1]),
    }
    seconds = median_seconds(calls, clock=time.process_time, rounds=5, seconds_per_round=0.05)
    return {
        "outputs": wanted.shape[1],
        "rows": len(test),
        "category columns": int((test.dtypes == "category").sum()),
        "missing cells": int(test.isna().sum().sum()),
        "largest gap": float(gaps.max()),
        "rows beyond": int((gaps > TOLERANCE).sum()),
    } | {name: 1e6 * each / (1 if name.startswith("one") else len(test)) for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+")
    given = parser.parse_args()
    results = {}
    for table in given.tables or [name for name in field_tables(given.data) if name != "sms-spam"]:
        split = with_categories(business_split(given.data, table))
        for library in LIBRARIES:
            results[library, table] = cached(
                "imports", f"{table}-{library}", partial(measure, library, split)
            )
    print("Times are CPU µs a row.")
    found = pd.DataFrame.from_dict(results, orient="index").sort_index()
    print(found.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
