"""How often the default model's intervals hold the outcome, and how wide they are.

python -m benchmarks.intervals DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import glasswood
from benchmarks.defaults import business_split, default_model

TABLES = ("ames", "bike-sharing", "california-housing", "diamonds", "employee-salaries", "lending-club-rate")


def measure(data: Path, table: str) -> dict[str, float]:
    split, model = business_split(data, table), glasswood.load(default_model(data, table), device="cpu")
    results = {level: model.predict(split.test, interval=level) for level in (0.5, 0.9, 0.99)}
    held = {
        level: (each.lower <= split.test_target) & (split.test_target <= each.upper)
        for level, each in results.items()
    }
    widths, errors = results[0.9].upper - results[0.9].lower, np.abs(results[0.9].values - split.test_target)
    # The constant width is fitted to the test rows themselves, so it holds exactly 90 % of them.
    constant = np.quantile(errors, 0.9)
    is_widest = widths >= np.quantile(widths, 0.8)
    return {
        "test rows": len(errors),
        **{f"{level:.0%} hold": 100 * each.mean() for level, each in held.items()},
        "mean width": widths.mean(),
        "over constant": widths.mean() / (2 * constant),
        "over constant that holds as many": widths.mean() / (2 * np.quantile(errors, held[0.9].mean())),
        "widest fifth hold": 100 * held[0.9][is_widest].mean(),
        "constant holds there": 100 * (errors <= constant)[is_widest].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    given = parser.parse_args()
    print(pd.DataFrame({table: measure(given.data, table) for table in given.tables}).T.round(3).to_string())


if __name__ == "__main__":
    main()
