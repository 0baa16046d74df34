"""Whether `auto` keeps to its time limit on awkward tables: python -m benchmarks.auto_limits"""

import argparse
import tempfile
import time

import numpy as np

import glasswood
from training import AutoClassifier, export

CASES = {
    "20 rows": (20, 5, 2),
    "a class with one row": (500, 10, 3),
    "100 classes": (3000, 30, 100),
    "1 % positives": (20_000, 20, 2),
    "784 columns": (20_000, 784, 10),
    "a million rows": (1_000_000, 16, 4),
}
TEST_ROWS = 2000


def table(case: str) -> tuple[np.ndarray, np.ndarray]:
    """The class is the best of a few random linear scores of the first columns. Test rows come last."""
    n_rows, n_columns, n_classes = CASES[case]
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n_rows + TEST_ROWS, n_columns), dtype=np.float32)
    scores = x[:, :5] @ rng.normal(size=(5, n_classes))
    y = scores[:, 0] > np.quantile(scores[:, 0], 0.99) if case == "1 % positives" else scores.argmax(axis=1)
    if case == "a class with one row":
        y[0] = n_classes
    return x, y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", type=float, default=120)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    given = parser.parse_args()
    x, y = table("a class with one row")
    AutoClassifier(time_limit=3).fit(x[:100], y[:100])  # imports torch, and compiles or loads the kernels
    print("| table | seconds, with saving | of the limit | test accuracy | chosen |\n" + "| --- " * 5 + "|")
    for case in given.cases:
        x, y = table(case)
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            auto = AutoClassifier(time_limit=given.time_limit, random_state=0).fit(
                x[:-TEST_ROWS], y[:-TEST_ROWS]
            )
            export(auto, folder)
            seconds = time.monotonic() - start
            accuracy = np.mean(glasswood.load(folder).predict(x[-TEST_ROWS:]).labels == y[-TEST_ROWS:])
        chosen = ", ".join(step["model"] for step in auto.settings_["plan"])
        print(
            f"| {case} | {seconds:.1f} | {seconds / given.time_limit:.2f} | {accuracy:.1%} | {chosen} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
