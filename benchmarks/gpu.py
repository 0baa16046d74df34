"""Predictions on a GPU through `glasswood.load`, arrays in and out: python -m benchmarks.gpu DATA"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import glasswood
import training
from benchmarks.tables import load_split
from benchmarks.timing import median_seconds

MODELS = {
    "DTN-S, 8 layers of 32": ("DTNClassifier", {"width": 32, "depth": 8, "members": 1, "ramps": 0}),
    "30 trees of depth 11": (
        "BaggedTAOClassifier",
        {"n_estimators": 30, "depth": 11, "penalty": 0.1, "mode": "free", "scaling": "standard"},
    ),
}
BATCHES = (1, 256, 4096, 65536)


def predict(model: glasswood.Model, rows: np.ndarray, explain: list[str]) -> object:
    result = model.predict(rows, explain=explain)
    return result.labels, result.probabilities, result.warnings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    letter = load_split(parser.parse_args().data, "letter")
    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    test = letter.test.to_numpy(np.float32)
    print(
        "| model | on | explain | " + " | ".join(f"{size:,} rows" for size in BATCHES) + " | rows a second |"
    )
    print("| --- " * (len(BATCHES) + 4) + "|")
    for name, (estimator, settings) in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            training.export(
                getattr(training, estimator)(**settings, random_state=0).fit(
                    letter.train, letter.train_target
                ),
                folder,
            )
            gpu, cpu = glasswood.load(folder, device="cuda"), glasswood.load(folder, device="cpu", threads=1)
            auto = glasswood.load(folder)
        for place, model, explain in [("GPU", gpu, []), ("GPU", gpu, ["layers"]), ("one core", cpu, [])]:
            batches = {str(size): np.resize(test, (size, test.shape[1])) for size in BATCHES}
            seconds = median_seconds(
                {size: partial(predict, model, rows, explain) for size, rows in batches.items()}, rounds=3
            )
            times = " | ".join(f"{1e3 * taken:.3f} ms" for taken in seconds.values())
            rate = BATCHES[-1] / seconds[str(BATCHES[-1])]
            print(f"| {name} | {place} | {', '.join(explain) or 'none'} | {times} | {rate / 1e6:.2f} M |")
        on_gpu, on_cpu = gpu.predict(test), cpu.predict(test)
        difference = np.abs(on_gpu.answer - on_cpu.answer).max()
        accuracy = np.mean(on_gpu.labels == letter.test_target)
        print(
            f"{name}: accuracy {accuracy:.2%}; within {difference:.1e} of the CPU; "
            f"{gpu.device_note}; auto: {auto.device_note}"
        )


if __name__ == "__main__":
    main()
