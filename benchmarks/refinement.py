"""Whether FAO passes improve histogram boosting: python -m benchmarks.refinement DATA"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import glasswood
from benchmarks.tables import Split, cached, load_split
from training import export
from training.families import make_estimator

TABLES = ("california-housing", "bike-sharing", "ames", "heloc", "credit-default")
MOST_ROWS = 5000


def measure(split: Split, passes: int) -> dict[str, Any]:
    """Each test row's squared error or log loss under the saved model, and the CPU time to fit and serve."""
    task = "regression" if split.is_regression else "classification"
    estimator = make_estimator("hist-gb", task, {"passes": passes}, random_state=0, verbose=False)
    start = time.process_time()
    estimator.fit(split.train, split.train_target)
    seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        model = glasswood.load(export(estimator, folder), device="cpu", threads=1)
        answers = model.predict(split.test).answer.astype(np.float64)
    if split.is_regression:
        losses = (answers[:, 0] - split.test_target) ** 2
    else:
        losses = -np.log(answers[split.test_target[:, None] == estimator.classes_])
    return {"losses": losses.tolist(), "seconds": seconds}


def change(losses: np.ndarray, before: np.ndarray, power: float) -> str:
    """Of the mean loss to this power, with a 95 % interval from the rows' paired differences."""
    margin = 1.96 * (losses - before).std() / np.sqrt(len(losses)) / before.mean()
    return f"{100 * ((losses.mean() / before.mean()) ** power - 1):+.1f} ± {100 * power * margin:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds field/")
    parser.add_argument("--passes", type=int, nargs="+", default=[1], help="to compare with none")
    given = parser.parse_args()
    data, counts = given.data / "field", [0, *given.passes]
    warnings.simplefilter("ignore", UserWarning)  # notes on the tables' columns
    print("| table | passes | test loss | change, % | CPU seconds |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for table in TABLES:
        split = load_split(data, table, most_rows=MOST_ROWS)
        power = 0.5 if split.is_regression else 1.0
        with threadpool_limits(1):
            results = [cached("refinement", f"{table}-{n}", partial(measure, split, n)) for n in counts]
        for passes, result in zip(counts, results, strict=True):
            losses = np.array(result["losses"])
            moved = change(losses, np.array(results[0]["losses"]), power) if passes else ""
            costs = f"{result['seconds']:.1f}"
            print(f"| {table} | {passes} | {losses.mean() ** power:.5g} | {moved} | {costs} |", flush=True)


if __name__ == "__main__":
    main()
