"""Monotone and Poisson models from `train`, beside LightGBM's: python -m benchmarks.constrained DATA

Trained models are kept, so the run can be resumed.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

import glasswood
from benchmarks.defaults import business_split, train
from benchmarks.field import for_boosters
from benchmarks.tables import RESULTS, Split

HELOC_DIRECTIONS = {
    "ExternalRiskEstimate": -1,
    "MSinceOldestTradeOpen": -1,
    "AverageMInFile": -1,
    "NumSatisfactoryTrades": -1,
    "PercentTradesNeverDelq": -1,
    "MSinceMostRecentInqexcl7days": -1,
    "NumTrades60Ever/DerogPubRec": 1,
    "NumInqLast6M": 1,
    "NetFractionRevolvingBurden": 1,
    "NumBank/NatlTradesWHighUtilization": 1,
}
"""The way that the probability of `Bad` goes as each column grows."""
HELOC_CODES = [-9, -8, -7]
HELOC_FLAGS = [
    "--positive=Bad",
    *(f"--na={code}" for code in HELOC_CODES),
    *(f"--{'in' if sign > 0 else 'de'}creasing={name}" for name, sign in HELOC_DIRECTIONS.items()),
]
COUNTS = {"motor-claims": "Exposure", "bike-sharing": None}
"""With their exposures."""

_STOPPED = {"n_estimators": 5000, "learning_rate": 0.05, "early_stopping_round": 50}


def kept_model(split: Split, name: str, flags: list[str]) -> glasswood.Model:
    folder = RESULTS.resolve() / "constrained" / name
    if not (folder / "1").exists():
        train(split, folder, *flags)
    return glasswood.load(folder, device="cpu")


def boosters(kind: Any, frame: pd.DataFrame, targets: np.ndarray, weights: np.ndarray, **form: Any) -> dict:
    """LightGBM at its defaults, and with a lower rate and as many rounds as a fifth of the rows choose."""
    form |= {"verbose": -1, "n_jobs": 1, "random_state": 0}
    held = np.arange(len(frame)) % 5 == 0
    stopped = kind(**form | _STOPPED).fit(
        frame[~held],
        targets[~held],
        weights[~held],
        eval_X=frame[held],
        eval_y=targets[held],
        eval_sample_weight=[weights[held]],
    )
    tuned = {"n_estimators": stopped.best_iteration_, "learning_rate": _STOPPED["learning_rate"]}
    return {
        name: kind(**form | settings).fit(frame, targets, weights)
        for name, settings in (("LightGBM", {}), ("LightGBM, stopped early", tuned))
    }


def sweep(risk: Callable[[pd.DataFrame], np.ndarray], split: Split) -> dict[str, float]:
    """Every test row, along every value that each constrained column takes, and far beyond both ends."""
    rows, n_steps = split.test, 0
    worst = np.zeros(len(rows))
    for column, direction in HELOC_DIRECTIONS.items():
        seen = np.setdiff1d(pd.concat([split.train[column], rows[column]]), HELOC_CODES)
        values = [-1e6, *seen, 1e6]
        steps = np.diff([risk(rows.assign(**{column: value})) for value in values], axis=0)
        worst, n_steps = np.maximum(worst, (-direction * steps).max(axis=0)), n_steps + steps.size
    return {
        "million steps": n_steps / 1e6,
        "rows reversed by over 1e-6": int((worst > 1e-6).sum()),
        "rows reversed at all": int((worst > 0).sum()),
        "largest reversal": worst.max(),
    }


def monotone(data: Path, seed: int) -> None:
    split = business_split(data, "heloc", seed)
    free = [flag for flag in HELOC_FLAGS if "creasing" not in flag]
    is_bad, results = split.test_target == "Bad", {}
    for name, flags in (("monotone", HELOC_FLAGS), ("unconstrained", free)):
        model = kept_model(split, f"heloc-{name}-{seed}", flags)

        def risk(rows: pd.DataFrame, model: glasswood.Model = model) -> np.ndarray:
            return model.predict(rows).answer[:, model.classes.index("Bad")].astype(np.float64)

        print(f"{name}: {' + '.join(part.summary() for part in model.stored.blend.parts)}")
        results[f"Glasswood, {name}"] = {"auc": roc_auc_score(is_bad, risk(split.test))} | sweep(risk, split)
    learned, test = (frame.mask(frame.isin(HELOC_CODES)) for frame in (split.train, split.test))
    directions = [HELOC_DIRECTIONS.get(column, 0) for column in learned]
    given = learned, split.train_target == "Bad", np.ones(len(learned))
    for name, peer in boosters(lightgbm.LGBMClassifier, *given, monotone_constraints=directions).items():
        results[f"monotone {name}"] = {"auc": roc_auc_score(is_bad, peer.predict_proba(test)[:, 1])}
    show("heloc", results)


def poisson(data: Path, table: str, seed: int) -> None:
    split, exposure = business_split(data, table, seed), COUNTS[table]
    split = Split(split.train, split.train_target.astype(float), split.test, split.test_target.astype(float))
    flags = ["--task=regression", "--loss=poisson", *([f"--exposure={exposure}"] if exposure else [])]
    model = kept_model(split, f"{table}-{seed}", flags)
    print(f"{table}: {' + '.join(part.summary() for part in model.stored.blend.parts)}")
    answers = {"Glasswood": model.predict(split.test).answer[:, 0]}
    plain = for_boosters(split)[0]
    both = pd.concat([plain.train, plain.test])
    exposures = both.pop(exposure).to_numpy() if exposure else np.ones(len(both))
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    n_rows = len(split.train)
    given = both[:n_rows], split.train_target / exposures[:n_rows], exposures[:n_rows]
    for name, peer in boosters(lightgbm.LGBMRegressor, *given, objective="poisson").items():
        answers[name] = peer.predict(both[n_rows:]) * exposures[n_rows:]
    answers["one rate for all"] = np.average(given[1], weights=given[2]) * exposures[n_rows:]
    results = {
        name: {"poisson deviance": mean_poisson_deviance(split.test_target, own), "least answer": own.min()}
        for name, own in answers.items()
    }
    show(table, results)


def show(table: str, results: dict[str, dict[str, float]]) -> None:
    lines = pd.DataFrame.from_dict(results, orient="index")
    print(f"\n{table}\n{lines.to_string(float_format='{:.5g}'.format, na_rep='')}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=["heloc", *COUNTS], default=["heloc", *COUNTS])
    parser.add_argument("--seed", type=int, default=0, help="0 is the reported split; develop on any other")
    given = parser.parse_args()
    for table in given.tables:
        monotone(given.data, given.seed) if table == "heloc" else poisson(given.data, table, given.seed)


if __name__ == "__main__":
    main()
