"""Tables 3 and 4 of the DTN paper, on the tables at hand: python -m benchmarks.paper DATA

Finished fits are kept, so the run can be resumed.
"""

import argparse
import math
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from benchmarks.peers import CLASSIFICATION, paired_interval
from benchmarks.tables import cached, table_path
from training import DTNClassifier, SoftTreeClassifier

TABLES = (*CLASSIFICATION, "plant-margin")
MOST_ROWS, MOST_STEPS, BATCH, EPOCHS = 20_000, 2000, 256, 200
SOFT_TREES = {f"SDT-{depth}": depth for depth in (6, 8, 10)}
VARIANTS = [f"{edges}-{kind}" for edges in ("dense", "pruned", "local") for kind in ("softmax", "spherical")]
NAMES = {"dense-softmax": "DTN-D", "local-spherical": "DTN-S"}
CLAIMS = [
    ("local-spherical", "MLP"),
    ("local-spherical", "DT"),
    ("local-spherical", "SDT-10"),
    ("local-spherical", "dense-softmax"),
    ("SDT-10", "SDT-6"),
    *((f"{edges}-spherical", f"{edges}-softmax") for edges in ("dense", "pruned", "local")),
    ("local-spherical", "dense-spherical"),
    ("local-spherical", "pruned-spherical"),
]


def mlp_labels(train: np.ndarray, classes: np.ndarray, test: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """The paper's MLP: two layers of 128 ELU units, He's start, and dropout, whose rate it does not give."""
    torch.manual_seed(seed)
    first, second, last = (
        nn.Linear(train.shape[1], 128),
        nn.Linear(128, 128),
        nn.Linear(128, classes.max() + 1),
    )
    for layer in (first, second, last):
        nn.init.kaiming_normal_(layer.weight)
    mlp = nn.Sequential(first, nn.ELU(), nn.Dropout(0.15), second, nn.ELU(), nn.Dropout(0.15), last)
    adam = torch.optim.Adam(mlp.parameters(), 0.001, fused=True)
    x, y, size = torch.from_numpy(train), torch.from_numpy(classes), min(BATCH, len(train))
    order = torch.cat([torch.randperm(len(x)) for _ in range(math.ceil(steps * size / len(x)))])
    for batch in order.split(size)[:steps]:
        adam.zero_grad()
        nn.functional.cross_entropy(mlp(x[batch]), y[batch]).backward()
        adam.step()
    return mlp.eval()(torch.from_numpy(test)).argmax(dim=1).numpy()


def measure(data: Path, table: str, model: str, seed: int, device: str) -> dict[str, float]:
    torch.set_num_threads(1)
    start = time.process_time()
    frame = pd.read_parquet(table_path(data, table)).drop(columns="split", errors="ignore")
    classes = np.unique(frame.pop("target"), return_inverse=True)[1]
    x = pd.get_dummies(frame).to_numpy(np.float32)
    train, test = train_test_split(np.arange(len(x)), test_size=0.2, random_state=seed)
    train = train[:MOST_ROWS]
    x = (x - x[train].mean(axis=0)) / np.where(x[train].std(axis=0) > 0, x[train].std(axis=0), 1)
    size = min(BATCH, len(train))
    steps = min(math.ceil(EPOCHS * len(train) / size), MOST_STEPS)
    common = {"preset": "paper", "epochs": steps * size / len(train), "random_state": seed, "device": device}
    if model == "MLP":
        labels = mlp_labels(x[train], classes[train], x[test], steps, seed)
    else:
        if model == "DT":
            estimator = DecisionTreeClassifier(random_state=seed)
        elif model in SOFT_TREES:
            estimator = SoftTreeClassifier(depth=SOFT_TREES[model], verbose=False, **common)
        else:
            edges, normalisation = model.split("-")
            estimator = DTNClassifier(edges=edges, normalisation=normalisation, verbose=False, **common)
        labels = estimator.fit(x[train], classes[train]).predict(x[test])
    accuracy = 100 * float(np.mean(labels == classes[test]))
    return {"accuracy": accuracy, "rows": len(x), "seconds": time.process_time() - start}


def print_table(accuracy: pd.DataFrame, sizes: pd.Series, models: list[str], names: dict[str, str]) -> None:
    groups = {
        "Large": sizes >= 10_000,
        "Mid": sizes.between(1000, 9999),
        "Small": sizes < 1000,
        "All": sizes > 0,
    }
    print("\n| model | " + " | ".join(f"{name} ({chosen.sum()})" for name, chosen in groups.items()) + " |")
    print("| --- " * (len(groups) + 1) + "|")
    for model in models:
        cells = (accuracy[model][chosen] for chosen in groups.values())
        print(
            f"| {names.get(model, model)} | "
            + " | ".join(f"{c.mean():.2f} ± {c.std():.2f}" for c in cells)
            + " |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    models = ["MLP", "DT", *SOFT_TREES, *VARIANTS]
    runs = [(table, model, seed) for seed in range(given.seeds) for table in TABLES for model in models]
    found = Parallel(given.jobs)(
        delayed(cached)("paper", "-".join(map(str, run)), partial(measure, given.data, *run, given.device))
        for run in runs
    )
    results = pd.DataFrame(found, pd.MultiIndex.from_tuples(runs))
    means = results.groupby(level=[0, 1]).mean()
    accuracy, sizes = means["accuracy"].unstack(), means["rows"].unstack()["DT"]
    print_table(accuracy, sizes, ["MLP", "DT", *SOFT_TREES, *NAMES], NAMES)
    print_table(
        accuracy, sizes, VARIANTS, {variant: f"{variant} ({name})" for variant, name in NAMES.items()}
    )
    print()
    for ours, theirs in CLAIMS:
        print(f"{ours} less {theirs}: {paired_interval(accuracy[ours], accuracy[theirs])}")
    print(f"\n{results['seconds'].sum() / 60:.0f} CPU minutes")


if __name__ == "__main__":
    main()
