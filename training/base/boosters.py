"""Runs LightGBM on coded rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glasswood.columns.kinds import RARE, UNSEEN, Feature
from glasswood.errors import InputError

_MOST_IDLE_ROUNDS = 20


def booster_matrix(features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """A copy in which the rare categories' code comes last, since LightGBM takes no negative one."""
    matrix = coded.copy()
    for values, feature in zip(matrix.T, features, strict=True):
        if not feature.is_input:
            values[:] = 0
        elif feature.categories is not None:
            values[values == UNSEEN] = RARE if feature.pooled else np.nan
            values[values == RARE] = len(feature.categories)
    return matrix


def boost(
    parameters: dict[str, Any],
    features: Sequence[Feature],
    train: tuple[np.ndarray, np.ndarray, np.ndarray | None],
    valid: tuple[np.ndarray, np.ndarray, np.ndarray] | None,
    should_stop: Callable[[dict[str, float]], bool] | None = None,
) -> Any:
    """A `lightgbm.Booster` of a `booster_matrix`, targets and weights. `should_stop` sees the losses."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(f"LightGBM needs the OpenMP runtime, libgomp1 or libomp ({error})") from None

    # OpenMP's threads spin while they wait, so two are many times slower than one if a core is busy.
    fixed = {"verbose": -1, "deterministic": True, "force_col_wise": True, "num_threads": 1}
    categories = [place for place, feature in enumerate(features) if feature.categories is not None]
    parameters = parameters | fixed

    def dataset(rows: tuple[np.ndarray, np.ndarray, Any], reference: Any = None) -> Any:
        return lightgbm.Dataset(
            *rows[:2], reference, rows[2], categorical_feature=categories, params=parameters
        )

    booster = lightgbm.Booster(parameters, learned := dataset(train))
    if valid is not None:
        booster.add_valid(dataset(valid, learned), "validation")
    idle = 0  # a round that finds no split adds no tree, but the next may draw better columns
    while booster.current_iteration() < parameters["num_iterations"] and idle < _MOST_IDLE_ROUNDS:
        idle = idle + 1 if booster.update() else 0
        if not idle and should_stop and should_stop(_losses(booster)):
            break
    return booster


def _losses(booster: Any) -> dict[str, float]:
    return {line[0]: line[2] for line in booster.eval_train() + booster.eval_valid()}


def tree_nodes(tree: dict[str, Any]) -> list[dict[str, Any]]:
    """Breadth first, from an entry of `dump_model()["tree_info"]`."""
    nodes = [tree["tree_structure"]]
    for node in nodes:
        nodes += [node["left_child"], node["right_child"]] if "left_child" in node else []
    return nodes
