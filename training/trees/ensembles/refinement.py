"""FAO passes over a forest that boosting has finished.

They minimise Σ_n loss(y_n, base + Σ_t tree_t(x_n)) + λ·Σ|w| + μ/2·Σ(θ - θ₀)², where θ₀ are the boosted
leaves. Those are shrunken on purpose, and a fit that is not held near them overfits.
"""

from collections.abc import Callable, Iterator

from training.trees.engine.sweep import Rule, sweep
from training.trees.ensembles.additive import additive_loss, columns_of, summed_scores
from training.trees.ensembles.fao import fit_leaves_jointly, leaf_values
from training.trees.ensembles.plan import Ensemble, TreeData

_NEWTON_STEPS = 3


def refining_passes(
    data: TreeData,
    forest: Ensemble,
    rule: Rule,
    penalty: float,
    anchor_penalty: float,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Iterator[float]:
    """Edits the forest in place, and gives the objective per row after each pass.

    Under `Rule.GUARDED` the objective never rises.
    """
    assert forest.base is not None
    loss, anchors = additive_loss(data), leaf_values(forest)
    reached = [tree.leaves(data.x) for tree in forest.trees]
    while not out_of_time():
        scores = summed_scores(forest, reached, forest.base)
        for place, (tree, output) in enumerate(zip(forest.trees, forest.outputs, strict=True)):
            if out_of_time():
                return
            own = scores[:, columns_of(output)]
            own -= tree.values[reached[place]]
            costs = loss.exact(scores, output, 0.0).costs(tree)
            reached[place] = sweep(data.x, tree, costs, rule, penalty, _NEWTON_STEPS)
            own += tree.values[reached[place]]
        total = fit_leaves_jointly(loss, forest, reached, anchor_penalty, out_of_time, anchors)
        yield (total + penalty * sum(tree.weight_norm() for tree in forest.trees)) / len(data.x)
