"""Which features a teacher's answers depend on, and where they change most."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.terms import Term
from training.base.boosters import boost, booster_matrix, tree_nodes
from training.distillation.curves import Curve, curve_of
from training.distillation.lessons import Answered
from training.encoding.indicators import idle_ids

_MOST_CURVES = 48
_LEAST_SHARE_OF_GAIN = 1e-4
_MOST_CELLS, _MOST_ROWS = 1_500_000, 20_000
_ROUNDS, _MOST_DIRECTIONS = 80, 4
_BOOSTER = {"learning_rate": 0.15, "num_leaves": 31, "min_data_in_leaf": 10, "metric": "None"}


def choose_curves(features: Sequence[Feature], answered: Answered) -> list[Curve]:
    """Boosted trees that copy the teacher tell this, so the teacher may be any model at all."""
    most_rows = min(_MOST_ROWS, _MOST_CELLS // len(features))
    rows = np.random.default_rng(0).permutation(len(answered.coded))[:most_rows]
    matrix = booster_matrix(features, answered.coded[rows])
    answers = answered.answers[rows].astype(np.float64)
    # Under the square root, a difference between probabilities or counts weighs about as in their loss.
    answers = np.sqrt(answers) if answers.shape[1] > 1 or answered.power else answers
    answers = (answers - answers.mean(axis=0)) / (answers.std(axis=0).max() or 1)
    n_directions = min(max(answers.shape[1] - 1, 1), _MOST_DIRECTIONS)
    directions = np.linalg.svd(answers, full_matrices=False)[2][:n_directions]
    idle = idle_ids(features)
    matrix[:, [feature.categories is not None and feature.column in idle for feature in features]] = 0
    gains: dict[int, Counter[float]] = defaultdict(Counter)
    for direction in directions:
        parameters = _BOOSTER | {"num_iterations": _ROUNDS // len(directions)}
        booster = boost(parameters, features, (matrix, answers @ direction, None), None)
        trees = booster.dump_model()["tree_info"]
        for node in (node for tree in trees for node in tree_nodes(tree) if "split_gain" in node):
            cut = node["threshold"] if node["decision_type"] == "<=" else 0.0
            gains[node["split_feature"]][cut] += node["split_gain"]
    least = _LEAST_SHARE_OF_GAIN * sum(own.total() for own in gains.values())
    strongest = sorted(
        (place for place in gains if gains[place].total() >= least), key=lambda place: -gains[place].total()
    )
    real = answered.coded[: answered.n_real]
    curves = [
        curve_of(features, place, real[:, place], [cut for cut, _ in gains[place].most_common()])
        for place in strongest[:_MOST_CURVES]
    ]
    nothing = Curve(0, (Term(0, "missing", high=0.0),), np.zeros((2, 1), np.float32), np.zeros(1), None)
    return [curve for curve in curves if curve is not None] or [nothing]
