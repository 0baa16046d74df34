"""The models that `train` gives with no flags, kept for every benchmark of speed.

python -m benchmarks.defaults DATA trains those that are not there yet.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.tables import RESULTS, Split

MODELS = RESULTS.resolve() / "models"
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 40_000, 15_000


def field_tables(data: Path) -> list[str]:
    return sorted(path.stem for path in _field_folder(data).glob("*.parquet"))


def _field_folder(data: Path) -> Path:
    return data / "field" if (data / "field").is_dir() else data


def business_split(data: Path, table: str, seed: int = 0) -> Split:
    """A field table, or `telco`. Seed 0 is the reported split; any other divides its training rows."""
    if table == "telco":
        frame = pd.read_csv(data / "raw" / "Telco-Customer-Churn.csv", na_values=" ")
        frame = frame.drop(columns="customerID").rename(columns={"Churn": "target"})
    else:
        frame = pd.read_parquet(_field_folder(data) / f"{table}.parquet")
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    if seed:
        train, test = train_test_split(train, test_size=0.2, random_state=seed)
    train, test = train[:MOST_TRAINING_ROWS].copy(), test[:MOST_TEST_ROWS].copy()
    train_target, test_target = train.pop("target").to_numpy(), test.pop("target").to_numpy()
    return Split(train, train_target, test, test_target)


def train(split: Split, out: Path, *flags: str, checkout: Path | None = None) -> str:
    """Runs `glasswood train`, of this checkout or another, and gives what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "train.parquet")
        split.train.assign(target=split.train_target).to_parquet(table, index=False)
        command = [sys.executable, "-m", "glasswood", "train", table, "--target", "target", "--out", out]
        return subprocess.run(
            [*command, *flags], check=True, stdout=subprocess.PIPE, text=True, cwd=checkout
        ).stdout


def default_model(data: Path, table: str) -> Path:
    """The folder of a business table's default model, which is trained first if it is not kept."""
    folder = MODELS / table
    if not (folder / "1").exists():
        train(business_split(data, table), folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+")
    given = parser.parse_args()
    for table in given.tables or [*field_tables(given.data), "telco"]:
        print(default_model(given.data, table), flush=True)


if __name__ == "__main__":
    main()
