"""Other libraries at their defaults, on the splits that Glasswood's accuracy is measured on."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.tables import Split, cached, load_split
from glasswood.evaluate.metrics import score_answers

SMALL = (
    *("zoo", "iris", "wine", "parkinsons", "seeds", "glass", "heart-cleveland", "ecoli"),
    "breast-cancer-wisc-diag",
)
MID = (
    *("yeast", "car", "steel-plates", "cardiotocography-3clases", "abalone", "spambase", "waveform"),
    *("wall-following", "mushroom"),
)
LARGE = ("pendigits", "nursery", "magic", "letter", "chess-krvk", "adult", "statlog-shuttle", "connect-4")
CLASSIFICATION = (*SMALL, *MID, *LARGE)
REGRESSION = ("cpuact", "casp")
MOST_ROWS = 20_000

Predict = Callable[[pd.DataFrame], np.ndarray]


def peer_split(data: Path, table: str, seed: int = 0) -> Split:
    """Seed 0 is the reported split. Any other divides its training rows, for development."""
    split = load_split(data, table, most_rows=MOST_ROWS)
    if seed == 0:
        return split
    held = np.random.default_rng(seed).random(len(split.train)) < 0.2
    return Split(split.train[~held], split.train_target[~held], split.train[held], split.train_target[held])


def judged(split: Split, classes: np.ndarray | None, predict: Predict, seconds: float) -> dict[str, float]:
    """A fitted model's test scores, with its training seconds and its µs of CPU a row in one batch."""
    answers = predict(split.test).reshape(len(split.test), -1)
    batch = split.test.iloc[np.arange(2000) % len(split.test)]
    start = time.process_time()
    predict(batch)
    costs = {"seconds": seconds, "microseconds": 1e6 * (time.process_time() - start) / len(batch)}
    if classes is None:
        return score_answers(answers, split.test_target.astype(float)) | costs
    # A class that training never saw gets a column of zeros.
    places = {label: place for place, label in enumerate(classes.tolist())}
    targets = np.array([places.get(label, len(places)) for label in split.test_target.tolist()])
    return score_answers(np.pad(answers, ((0, 0), (0, 1))), targets) | costs


def _peer(name: str, regression: bool, texts: list[str], free_text: Sequence[str]) -> Any:
    kind = "Regressor" if regression else "Classifier"
    if name == "CatBoost":
        import catboost

        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        return getattr(catboost, f"CatBoost{kind}")(
            cat_features=[text for text in texts if text not in free_text],
            text_features=list(free_text),
            **quiet,
        )
    if name == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1)
    if name == "EBM":
        from interpret import glassbox

        return getattr(glassbox, f"ExplainableBoosting{kind}")(n_jobs=1)
    from sklearn import ensemble

    return getattr(ensemble, f"RandomForest{kind}")(random_state=0)


def new_peer(
    name: str, split: Split, free_text: Sequence[str]
) -> tuple[Any, Callable[[pd.DataFrame], pd.DataFrame]]:
    """Not yet fitted, and what makes a table fit for it."""
    texts = split.train.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    kinds = {text: pd.CategoricalDtype(sorted(split.train[text].dropna().unique())) for text in texts}

    def prepared(frame: pd.DataFrame) -> pd.DataFrame:
        if name in ("CatBoost", "EBM"):
            return frame.fillna(dict.fromkeys(texts, "?"))
        frame = frame.assign(**{t: frame[t].where(frame[t].isin(kinds[t].categories)) for t in texts}).astype(
            kinds
        )
        return (
            pd.get_dummies(frame)
            if name == "random forest"
            else frame.set_axis(range(frame.shape[1]), axis=1)
        )

    return _peer(name, split.is_regression, texts, free_text), prepared


def measure_peer(name: str, split: Split, free_text: Sequence[str] = ()) -> dict[str, float]:
    peer, prepared = new_peer(name, split, free_text)
    start = time.process_time()
    peer.fit(prepared(split.train), split.train_target)
    seconds = time.process_time() - start
    answer = peer.predict if split.is_regression else peer.predict_proba
    classes = None if split.is_regression else np.asarray(peer.classes_)
    return judged(split, classes, lambda frame: answer(prepared(frame)), seconds)


def peer_scores(data: Path, name: str, table: str, seed: int = 0) -> dict[str, float]:
    return cached(
        "peers", f"{table}-{name}-{seed}", lambda: measure_peer(name, peer_split(data, table, seed))
    )


def paired_interval(ours: pd.Series, theirs: pd.Series) -> str:
    """The mean difference over the tables that both have, with its 95 % t interval."""
    differences = (ours - theirs).dropna()
    reach = stats.t.ppf(0.975, len(differences) - 1) * differences.sem()
    return (
        f"{differences.mean():+.3f} ({differences.mean() - reach:+.3f} to {differences.mean() + reach:+.3f})"
    )
