"""How good explanations are: python -m benchmarks.explanations DATA

The deletion test: put the mean in place of a row's 1 to 5 top-ranked columns, and see how far the predicted
class's probability falls. A better ranking makes it fall further.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import glasswood
import training
from benchmarks.tables import RESULTS, Split, cached, load_split

TABLES = ("letter", "pendigits", "spambase", "waveform")
FAMILIES = {
    "DTN-S": ("DTNClassifier", {"members": 2}),
    "avg-FAO": (
        "FAOClassifier",
        {"n_forests": 4, "depth": 6, "penalty": 0.3, "leaf_penalty": 1, "mode": "free"},
    ),
}
ROWS = 200
DELETED = range(1, 6)


def trained(name: str, estimator: str, settings: dict[str, object], split: Split) -> glasswood.Model:
    folder = RESULTS / "explanations" / name
    if not folder.exists():
        fitted = getattr(training, estimator)(**settings | {"random_state": 0}).fit(
            split.train, split.train_target
        )
        training.export(fitted, folder)
    return glasswood.load(folder, device="cpu", threads=1)


def deletion_test(data: Path, table: str, family: str) -> dict[str, float]:
    split = load_split(data, table, most_rows=5000)
    model = trained(f"{table}-{family}", *FAMILIES[family], split)
    rows = split.test.sample(ROWS, random_state=0).to_numpy(np.float32)
    mean, spread = split.train.mean().to_numpy(np.float32), split.train.std().to_numpy()
    before = model.predict(rows)
    predicted = before.label_numbers

    def contributions(**options: int) -> np.ndarray:
        found = model.predict(rows, explain=["contributions"], **options)
        assert found.contributions is not None
        # Of two classes the positive one is explained, and what is for it is against the other.
        return found.contributions.values * np.where(found.explained_numbers == predicted, 1, -1)[:, None]

    rankings = {"contributions": contributions(), "128 walks": contributions(effort=128)}
    if family == "DTN-S":
        rankings["scores"] = np.empty(rows.shape)
        for place, label in enumerate(model.classes):
            scores = model.predict(rows[predicted == place], explain=["scores"], explained_class=label).scores
            assert scores is not None
            rankings["scores"][predicted == place] = scores.answer
    rankings["abs(x)"] = np.abs(rows - mean) / spread
    rankings["random"] = np.random.default_rng(0).random(rows.shape)

    def drop(importance: np.ndarray) -> float:
        ranks, picked = (-importance).argsort().argsort(), (np.arange(ROWS), predicted)
        after = [model.predict(np.where(ranks < count, mean, rows)).answer[picked] for count in DELETED]
        return float(np.mean(before.answer[picked] - after))

    return {name: drop(importance) for name, importance in rankings.items()}


def telco(path: Path) -> None:
    frame = pd.read_csv(path, na_values=" ").drop(columns="customerID")
    churn = frame.pop("Churn").to_numpy()
    model = trained("telco", "DTNClassifier", {}, Split(frame, churn, frame, churn))
    riskiest = frame.iloc[np.argsort(-model.predict(frame).answer[:, 1])[: len(frame) // 10]]
    found = model.predict(riskiest, explain=["contributions"]).contributions
    assert found is not None
    reasons = np.array(found.columns)[np.argsort(-found.values)[:, :3]]
    share = np.isin(reasons, ["Contract", "tenure"]).any(axis=1).mean()
    contract = found.values[:, found.columns.index("Contract")].mean()
    print(f"Telco, riskiest tenth: Contract or tenure is a top-three reason for {share:.0%}")
    print(f"Contract adds {contract:.3f} to their probability on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    drops = pd.DataFrame(
        {
            (family, table): cached(
                "explanations", f"{table}-{family}", partial(deletion_test, data, table, family)
            )
            for family in FAMILIES
            for table in TABLES
        }
    ).T
    drops["default / 128 walks"] = drops["contributions"] / drops["128 walks"]
    print(drops.round(3).to_string(na_rep=""))
    if (path := data / "raw" / "Telco-Customer-Churn.csv").exists():
        telco(path)


if __name__ == "__main__":
    main()
