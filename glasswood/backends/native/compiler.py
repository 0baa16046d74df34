"""Compiles a model to a program.

features → each part's terms → each part's totals → head → answer, estimates
                               each part's layers → nodes
"""

import numpy as np

from glasswood.backends.native import head
from glasswood.backends.native.arrays import Arrays
from glasswood.backends.native.forests import ForestSteps
from glasswood.backends.native.head import Totals
from glasswood.backends.native.layers import listed_trees, write_nodes
from glasswood.backends.native.networks import NetworkSteps
from glasswood.backends.native.program import Program
from glasswood.backends.native.terms import Terms
from glasswood.backends.runner import TOP_NODES, Detail, Outputs
from glasswood.model.forest import Forest
from glasswood.model.frozen import FrozenModel
from glasswood.model.leaves import Leaves
from glasswood.model.network import Network
from glasswood.model.profiles import usual_range


def compile_model(program: Program, model: FrozenModel, detail: Detail, is_for_few_rows: bool) -> Outputs:
    """Gives the layout of the outputs."""
    blend, n_outputs, exposure = model.blend, model.head.n_outputs, model.head.exposure
    arrays, read = Arrays(program), {term.feature for part in blend.parts for term in part.terms}
    coded = arrays.read(
        read if exposure is None else read | {exposure}, *usual_range(model.features, model.profiles)
    )
    builder = _Parts(program, Terms(program, model.features, coded), model, detail, is_for_few_rows)

    # With node values, every layer goes through the head, and the last is the answer.
    n_stages = blend.n_layers if builder.has_stages else 1
    stages = head.blended(program, blend.weights, builder.totals, n_stages)
    if model.head.calibrator:
        head.calibrate(program, model.head.calibrator, stages, n_stages)
    if exposure is not None:
        head.expose(program, coded[exposure], stages, n_stages)
    answer = stages.line((n_stages - 1) * n_outputs)
    arrays.declare("answer", np.float32, n_outputs)
    arrays.write("answer", answer, n_outputs)
    if n_outputs > 2 or detail != "answer":
        likeliest = head.likeliest(program, answer, n_outputs)
    if n_outputs > 2:
        arrays.declare("likeliest", np.int64)
        arrays.write("likeliest", likeliest)
    if detail != "answer":
        if builder.outcomes:
            stages = head.blended(program, blend.weights, builder.outcomes, blend.n_layers)
            if exposure is not None:
                head.expose(program, coded[exposure], stages, blend.n_layers)
        arrays.declare("estimate", np.float32, blend.n_layers)
        arrays.write(
            "estimate", head.explained(program, stages, blend.n_layers, n_outputs, likeliest), blend.n_layers
        )
        write_nodes(program, arrays, blend, builder.steps, detail == "top_nodes")
    program.compile()
    return arrays.layout


class _Parts:
    """Adds each part's steps."""

    def __init__(
        self, program: Program, terms: Terms, model: FrozenModel, detail: Detail, is_for_few_rows: bool
    ) -> None:
        self._program, self._terms = program, terms
        self._detail, self._is_for_few_rows = detail, is_for_few_rows
        self._zeros = np.zeros(model.head.n_outputs)
        self.has_stages = detail != "answer" and bool(model.nodes.values)
        self.steps: list[ForestSteps | NetworkSteps] = []
        self.totals: list[Totals] = []
        self.outcomes: list[Totals] = []
        """Each layer's mean outcome, which is the estimate of a model that has no node values."""
        blend = model.blend
        for place, (weight, part) in enumerate(zip(blend.weights, blend.parts, strict=True)):
            values = model.nodes.values[place] if self.has_stages else None
            own = model.nodes.outcome[blend.first_distinct[place] : blend.first_distinct[place + 1]]
            outcome = None if self.has_stages or detail == "answer" else own
            if isinstance(part, Forest):
                self._add_forest(part, weight, values, outcome)
            else:
                assert isinstance(part, Network)
                self._add_network(part, values, outcome)

    def _add_network(self, network: Network, values: np.ndarray | None, outcome: np.ndarray | None) -> None:
        steps, n_outputs = NetworkSteps(self._program, self._terms, network), len(self._zeros)
        n_stages = 1 if values is None else network.n_layers
        lines = self._program.lines(n_stages * n_outputs)
        if values is not None:
            steps.cut(values, n_stages - 1, lines)
        steps.total(n_outputs, lines.line((n_stages - 1) * n_outputs))
        self.steps.append(steps)
        self.totals.append(Totals(lines, n_stages, self._zeros, network.link))
        if outcome is not None:
            lines = self._program.lines(network.n_layers * n_outputs)
            steps.cut(outcome, network.n_layers, lines)
            self.outcomes.append(Totals(lines, network.n_layers, self._zeros, "sum"))

    def _add_forest(
        self, forest: Forest, weight: float, values: np.ndarray | None, outcome: np.ndarray | None
    ) -> None:
        most = {"answer": 0, "top_nodes": TOP_NODES, "all_nodes": None}[self._detail]
        steps = ForestSteps(self._program, self._terms, forest, listed_trees(forest, weight, most))
        layers, leaves = range(forest.n_layers), forest.leaves
        if values is None:
            unread = np.zeros((forest.n_nodes, leaves.table().shape[1]), np.float32)  # no row ends at a split
            wanted = [(forest.cut_leaves(unread), layers[-1:])]
        else:
            wanted = [(forest.cut_leaves(values), layers)]
        if outcome is not None:
            wanted.append((Leaves("average", outcome, leaves.tree_weights, self._zeros), layers))
        total, *others = steps.run(wanted, self._is_for_few_rows)
        self.steps.append(steps)
        self.totals.append(Totals(total, len(wanted[0][1]), leaves.base, forest.link))
        self.outcomes += [Totals(lines, len(layers), self._zeros, "sum") for lines in others]
