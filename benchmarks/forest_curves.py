"""Redraws the poster's two FAO plots into docs/benchmarks.

    python -m benchmarks.forest_curves DATA

The estimators keep only their last forest, so this calls the training functions beneath them.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.tables import Split, cached, load_split
from training.base.kernel import padded
from training.threads import one_blas_thread
from training.trees.engine.tao import TreeSettings
from training.trees.ensembles.additive import additive_loss, summed_scores
from training.trees.ensembles.boosting import boosting
from training.trees.ensembles.fao import fao_passes
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData

PLOTS = Path(__file__).parents[1] / "docs" / "benchmarks"
FAO_COLOUR, OTHER_COLOUR = "#0b6e99", "#c4622d"


def _standardised(split: Split) -> tuple[np.ndarray, np.ndarray]:
    mean, spread = split.train.mean(), split.train.std()
    return padded(((split.train - mean) / spread).to_numpy()), padded(
        ((split.test - mean) / spread).to_numpy()
    )


def _scores(forest: Ensemble, x: np.ndarray) -> np.ndarray:
    return summed_scores(forest, [tree.leaves(x) for tree in forest.trees], forest.base)


def _training_losses(data: Path) -> dict[str, Any]:
    split = load_split(data, "letter")
    classes, labels = np.unique(split.train_target, return_inverse=True)
    data = TreeData(_standardised(split)[0], labels, np.ones(len(labels)), len(classes))
    recipe = Recipe(TreeSettings(depth=4, penalty=0.3, sweeps=3), 60, learning_rate=0.3, passes=10)
    loss = additive_loss(data)
    passes = fao_passes(data, replace(recipe, n_estimators=30), Run(0))
    return {
        "boosting": boosting(data, recipe, Run(0)).curve,
        "fao": [loss.derivatives(_scores(forest, data.x))[0] / len(labels) for forest in passes],
    }


def _test_errors(data: Path) -> dict[str, Any]:
    split = load_split(data, "cpuact", test_size=0.4)
    train, test = _standardised(split)
    mean, spread = float(split.train_target.mean()), float(split.train_target.std())
    data = TreeData(train, (split.train_target.astype(float) - mean) / spread, np.ones(len(train)), 0)
    recipe = Recipe(TreeSettings(depth=6, penalty=0.3, sweeps=3), 10, 3.0, learning_rate=0.3, passes=12)
    # [forests, passes, rows]
    answers = [
        [_scores(forest, test)[:, 0] for forest in fao_passes(data, recipe, Run(seed))] for seed in range(10)
    ]
    residuals = mean + spread * np.array(answers) - split.test_target
    return {
        "each": np.sqrt(np.square(residuals).mean(axis=2)).tolist(),
        "average": np.sqrt(np.square(residuals.mean(axis=0)).mean(axis=1)).tolist(),
    }


def _axes(title: str, across: str, up: str) -> Any:
    axes = Figure(figsize=(6.4, 3.9), dpi=110, layout="constrained").subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _save(axes: Any, name: str) -> None:
    axes.legend(frameon=False)
    axes.figure.savefig(PLOTS / name, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with one_blas_thread:
        losses = cached("forest_curves", "training", partial(_training_losses, data))
        errors = cached("forest_curves", "test", partial(_test_errors, data))

    boosted, optimised = losses["boosting"], [losses["boosting"][29], *losses["fao"]]
    axes = _axes("letter, trees of depth 4", "trees added, then FAO steps", "training log loss")
    axes.semilogy(range(1, 61), boosted, color=OTHER_COLOUR, label="GB-TAO, up to 60 trees")
    axes.semilogy(
        30 + np.arange(len(optimised)), optimised, ".-", color=FAO_COLOUR, label="FAO on the first 30"
    )
    _save(axes, "fao-training-loss.png")

    axes = _axes("cpuact, forests of 10 trees of depth 6", "FAO passes", "test RMSE")
    axes.plot(np.transpose(errors["each"]), color=OTHER_COLOUR, alpha=0.5, linewidth=1)[0].set_label(
        "one forest"
    )
    axes.plot(errors["average"], ".-", color=FAO_COLOUR, label="the average of the ten")
    _save(axes, "fao-overfitting.png")

    each = np.mean(errors["each"], axis=0)
    print(f"training log loss: 60 boosted trees {boosted[-1]:.3f}, 30 with FAO {optimised[-1]:.3f}")
    print(f"test RMSE, first to last pass: one forest {each[0]:.2f} to {each[-1]:.2f}, ", end="")
    print(f"the average {errors['average'][0]:.2f} to {errors['average'][-1]:.2f}")


if __name__ == "__main__":
    main()
