"""Loads and splits the public benchmark tables, and keeps results so that a run can resume."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    train_target: np.ndarray
    test: pd.DataFrame
    test_target: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.train_target.dtype.kind == "f"


def table_path(data: Path, name: str) -> Path:
    """`data` is the folder of Parquet files, or the one that holds it as `bench`."""
    for path in (data / f"{name}.parquet", data / "bench" / f"{name}.parquet"):
        if path.exists():
            return path
    raise SystemExit(f"{name}.parquet is not in {data}; docs/benchmarks/README.md says how to get the tables")


def load_split(
    data: Path, name: str, *, seed: int = 0, test_size: float = 0.2, most_rows: int | None = None
) -> Split:
    """The table's own split if it has one, else a random one; at most `most_rows` training rows."""
    frame = pd.read_parquet(table_path(data, name))
    target = frame.pop("target").to_numpy()
    if "split" in frame:
        is_test = (frame.pop("split") == "test").to_numpy()
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    else:
        train, test = train_test_split(np.arange(len(frame)), test_size=test_size, random_state=seed)
    if most_rows is not None and len(train) > most_rows:
        train = np.random.default_rng(0).permutation(train)[:most_rows]
    return Split(frame.iloc[train], target[train], frame.iloc[test], target[test])


def cached(benchmark: str, key: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The kept result of this measurement; it is made first if there is none."""
    path = RESULTS / benchmark / f"{key}.json"
    if not path.exists():
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.write_text(json.dumps(result))
        unfinished.replace(path)
    return json.loads(path.read_text())
