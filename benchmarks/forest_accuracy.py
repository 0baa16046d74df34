"""Test error of every TAO estimator, beside the poster's figures, LightGBM and XGBoost.

    python -m benchmarks.forest_accuracy DATA [--only NAME ...] [--seeds N] [--show]

Every setting that is not a default is in `MODELS` and `MNIST_FOREST`. The rest are chosen by each
estimator's own search, on validation rows cut from the training rows. One thread; times are CPU seconds for
the whole of `fit`, search and refit included.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import training
from benchmarks.forest_peers import fit_lightgbm, fit_xgboost
from benchmarks.tables import RESULTS, Split, cached, load_split

TABLES = ("letter", "pendigits", "spambase", "cpuact", "casp", "mnist")
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "one tree": ("TAO", {}),
    "30 bagged": ("BaggedTAO", {"n_jobs": 1}),
    "30 AdaBoost": ("AdaBoostTAO", {}),
    "GB-TAO": ("GradientBoostedTAO", {"n_jobs": 1}),
    "avg-FAO": ("FAO", {"n_jobs": 1}),
}
PEERS = {"LightGBM": fit_lightgbm, "XGBoost": fit_xgboost}
MNIST_FOREST: dict[str, Any] = {
    "n_forests": 15,
    "n_estimators": 4,
    "depth": 6,
    "penalty": 18.0,
    "leaf_penalty": 3.0,
    "passes": 7,
    "mode": "free",
    "scaling": "global",
    "calibrate": False,
}
"""The poster's size, 60 trees of depth 6. The rest was chosen on a sixth of the training rows, held out."""

POSTER = {
    "poster, one tree": {"letter": 9.59, "pendigits": 3.20, "spambase": 6.69, "cpuact": 2.71, "mnist": 5.26},
    "poster, 30 bagged": {"cpuact": 2.39},
    "poster, GB-TAO": {"casp": 3.43, "mnist": 1.65},
    "poster, avg-FAO": {"casp": 3.45, "mnist": 1.48},
}
_LEFT_OUT = {("casp", "30 AdaBoost"), ("mnist", "30 bagged"), ("mnist", "30 AdaBoost"), ("mnist", "GB-TAO")}


def split_of(data: Path, table: str, seed: int) -> Split:
    return load_split(data, table, seed=seed, test_size=0.4 if table == "cpuact" else 0.2)


def error_of(split: Split, predicted: np.ndarray) -> float:
    """RMSE, or the error rate in percent."""
    if split.is_regression:
        return float(np.sqrt(np.mean(np.square(predicted - split.test_target))))
    return float(100 * np.mean(predicted != split.test_target))


def _measure(data: Path, table: str, model: str, seed: int) -> dict[str, Any]:
    split = split_of(data, table, seed)
    start = time.process_time()
    if model in PEERS:
        predict, parameters, settings = PEERS[model](split, seed)
    else:
        family, given = MODELS[model]
        given = given | (MNIST_FOREST if (table, model) == ("mnist", "avg-FAO") else {})
        kind = getattr(training, family + ("Regressor" if split.is_regression else "Classifier"))
        fitted = kind(random_state=seed, verbose=False, **given).fit(split.train, split.train_target)
        predict, parameters, settings = fitted.predict, fitted.forest_.n_parameters, fitted.settings_
    seconds = time.process_time() - start
    error = error_of(split, predict(split.test))
    print(f"{table}, {model}, seed {seed}: {error:.3f} in {seconds:.0f} s, {settings}", flush=True)
    return {"error": error, "parameters": parameters, "seconds": seconds, "settings": settings}


def _count(number: float) -> str:
    return (
        f"{number / 1e6:.1f}M"
        if number >= 1e6
        else f"{number / 1e3:.0f}k"
        if number >= 1e4
        else f"{number:,.0f}"
    )


def _print_tables(results: dict[tuple[str, str], list[dict[str, Any]]]) -> None:
    def mean(table: str, model: str, measure: str) -> float:
        return float(np.mean([run[measure] for run in results[table, model]]))

    def line(label: str, cells: list[str]) -> None:
        print(f"| {label} | {' | '.join(cells)} |")

    sections = {
        "Test error in %, or RMSE": lambda *key: f"{mean(*key, 'error'):.2f}",
        "Parameters": lambda *key: _count(mean(*key, "parameters")),
        "CPU seconds": lambda *key: f"{mean(*key, 'seconds'):.0f}",
        "Runs": lambda *key: str(len(results[key])),
    }
    for place, (title, cell) in enumerate(sections.items()):
        print()
        line(title, list(TABLES))
        line("---", ["---:"] * len(TABLES))
        for model in (*MODELS, *PEERS):
            line(model, [cell(table, model) if (table, model) in results else "" for table in TABLES])
        for label, figures in POSTER.items() if place == 0 else ():
            line(label, [f"{figures[table]:.2f}" if table in figures else "" for table in TABLES])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--only", nargs="+", choices=(*TABLES, *MODELS, *PEERS), help="tables, models or both"
    )
    parser.add_argument(
        "--show", action="store_true", help="print what has been measured, and measure nothing"
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds or splits; MNIST runs once")
    arguments = parser.parse_args()
    tables, models = (
        [name for name in names if name in (arguments.only or ())] or names
        for names in (TABLES, (*MODELS, *PEERS))
    )
    training.FAOClassifier(n_forests=1).fit(np.eye(30), np.arange(30) % 3)  # compiles, or loads, the kernels
    results: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for table, model, seed in (
        (table, model, seed) for seed in range(arguments.seeds) for table in tables for model in models
    ):
        key = f"{table}-{model}-{seed}".replace(" ", "_")
        is_kept = (RESULTS / "forest_accuracy" / f"{key}.json").exists()
        if (table, model) in _LEFT_OUT or (table == "mnist" and seed) or (arguments.show and not is_kept):
            continue
        with threadpool_limits(1):
            result = cached("forest_accuracy", key, partial(_measure, arguments.data, table, model, seed))
        results.setdefault((table, model), []).append(result)
    _print_tables(results)


if __name__ == "__main__":
    main()
