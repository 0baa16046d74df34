"""How fast forests train, how that grows with the rows, and how fast they predict beside LightGBM.

    python -m benchmarks.forest_speed DATA [--only training|scaling|prediction]

Run it on an idle machine. Nothing is cached.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxruntime
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

import glasswood
from benchmarks.tables import load_split
from benchmarks.timing import median_seconds
from training import FAOClassifier, FAORegressor, TAOClassifier, TAORegressor, export

FIXED: dict[str, Any] = {"mode": "free", "scaling": "standard", "random_state": 0, "verbose": False}
LETTER_TREE = FIXED | {"depth": 11, "penalty": 0.1, "criterion": "error"}
LETTER_FOREST = FIXED | {"depth": 8, "penalty": 0.3, "leaf_penalty": 0.1}
SMALL_LETTER_FOREST = LETTER_FOREST | {
    "n_forests": 2,
    "n_estimators": 4,
    "depth": 9,
    "passes": 12,
    "leaf_penalty": 0.2,
}
"""Eight trees: the fewest that reached 96.7 % on a fifth of the training rows."""


def _timed(call: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def training(data: Path) -> None:
    letter = load_split(data, "letter")
    print("| letter, 16,000 rows | calibrated | seconds | CPU seconds | test error, % |")
    print("| --- | --- | ---: | ---: | ---: |")
    for calibrate in (False, True):
        for name, estimator in {
            "one tree": TAOClassifier(calibrate=calibrate, **LETTER_TREE),
            "avg-FAO, 50 trees": FAOClassifier(calibrate=calibrate, **LETTER_FOREST),
        }.items():
            wall, cpu = _timed(partial(estimator.fit, letter.train, letter.train_target))
            error = 100 * (1 - estimator.score(letter.test, letter.test_target))
            print(
                f"| {name} | {'yes' if calibrate else 'no'} | {wall:.2f} | {cpu:.2f} | {error:.2f} |",
                flush=True,
            )


def scaling(data: Path) -> None:
    casp, rng = load_split(data, "casp"), np.random.default_rng(0)
    x = rng.normal(size=(500_000, 16)).astype(np.float32)
    made_up = x, np.sin(x[:, :4].sum(axis=1)) + x[:, 4] * x[:, 5] + rng.normal(size=len(x)) / 3
    tree = TAORegressor(depth=8, penalty=0.1, sweeps=10, **FIXED)
    forest = FAORegressor(n_forests=2, depth=8, penalty=0.1, leaf_penalty=1.0, n_jobs=1, **FIXED)
    print("| model, table | rows | CPU seconds | a tenth of the rows | ratio |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, estimator, (rows, target) in (
        ("one tree, casp", tree, (casp.train, casp.train_target)),
        ("avg-FAO of 10 trees, casp", forest, (casp.train, casp.train_target)),
        ("one tree, synthetic", tree, made_up),
    ):
        whole, tenth = (
            _timed(partial(estimator.fit, rows[:count], target[:count]))[1]
            for count in (len(rows), len(rows) // 10)
        )
        print(f"| {name} | {len(rows):,} | {whole:.2f} | {tenth:.2f} | {whole / tenth:.1f} |", flush=True)


def _session(model: lightgbm.LGBMClassifier, n_columns: int) -> onnxruntime.InferenceSession:
    graph = convert_lightgbm(
        model, initial_types=[("rows", FloatTensorType([None, n_columns]))], zipmap=False
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])


def prediction(data: Path) -> None:
    letter = load_split(data, "letter")
    train, test = letter.train.to_numpy(), np.ascontiguousarray(letter.test.to_numpy())
    peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(train, letter.train_target)
    session = _session(peer, train.shape[1])
    forest = FAOClassifier(**SMALL_LETTER_FOREST).fit(train, letter.train_target)
    with tempfile.TemporaryDirectory() as folder:
        model = glasswood.load(export(forest, folder), device="cpu", threads=1)
    contenders: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        f"Glasswood: {forest.forest_.summary()}": lambda rows: model.predict(rows).answer,
        "LightGBM's predict": partial(peer.booster_.predict, num_threads=1),
        "those LightGBM trees in onnxruntime": lambda rows: session.run(["probabilities"], {"rows": rows})[0],
    }
    batch, single = (
        median_seconds({name: partial(predict, rows) for name, predict in contenders.items()})
        for rows in (test, test[:1])
    )
    print("| letter, one thread | accuracy, % | rows a second | times slower | one row, µs |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, predict in contenders.items():
        accuracy = 100 * np.mean(peer.classes_[predict(test).argmax(axis=1)] == letter.test_target)
        slower = batch[name] / next(iter(batch.values()))
        rate, latency = len(test) / batch[name], 1e6 * single[name]
        print(f"| {name} | {accuracy:.2f} | {rate:,.0f} | {slower:.1f} | {latency:.0f} |")


def main() -> None:
    parts = {part.__name__: part for part in (training, scaling, prediction)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for estimator in (TAOClassifier(verbose=False), FAOClassifier(n_forests=1, verbose=False)):
        estimator.fit(np.eye(30), np.arange(30) % 3)  # compiles, or loads, the kernels
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data)
        print()


if __name__ == "__main__":
    main()
