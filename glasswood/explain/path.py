"""The `path` explanation: the way that a row took through one member of a model."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from glasswood.backends.reference.forests import ForestPass
from glasswood.backends.reference.networks import NetworkPass, by_target, shares
from glasswood.backends.reference.terms import compute_terms, term_slices
from glasswood.columns.kinds import Feature
from glasswood.explain.splits import RawTest, RawUnits, Split
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.network import Network
from glasswood.model.terms import Term


class Step(msgspec.Struct, omit_defaults=True):
    """The move into `node` of `layer`, which counts from 1."""

    layer: int
    node: int
    split: Split | None = None
    """In a hard tree, the test that led here."""
    share: float | None = None
    """In a network or soft tree, how much of the previous node's membership moved here."""


class Route(msgspec.Struct):
    member: int
    weight: float
    """The membership that follows this route to its end."""
    steps: list[Step]


def routes(
    blend: Blend,
    features: Sequence[Feature],
    coded: np.ndarray,
    explained: np.ndarray,
    pause: Callable[[], None] = lambda: None,
) -> list[list[Route]]:
    """For each row, a route through each member. `explained` is each row's explained class, or 0.

    `pause` is called often, since one row's routes through a large forest take long to word.
    """
    joined: list[list[Route]] = [[] for _ in coded]
    for weight, part, first_ids in zip(blend.weights, blend.parts, blend.first_ids.tolist(), strict=False):
        if isinstance(part, Forest):
            found = _forest_routes(part, features, coded, pause)
        else:
            assert isinstance(part, Network)
            slices = term_slices(part.terms, features, coded, NetworkPass(part).cells_per_row * part.n_layers)
            found = [own for rows, terms in slices for own in _strongest_routes(part, terms, explained[rows])]
        for earlier, own in zip(joined, found, strict=True):
            for route in own:
                route.member, route.weight = len(earlier), weight * route.weight
                for step in route.steps:
                    step.node += first_ids[step.layer - 1]
                earlier.append(route)
    return joined


def _strongest_routes(network: Network, terms: np.ndarray, explained: np.ndarray) -> list[list[Route]]:
    """For each row and member, the route that carries the most membership (to the explained class)."""
    transitions, members, inputs = network.transitions, network.n_members, terms.T.astype(np.float64)
    strength = np.zeros((members, 1, len(terms)))  # in logs, since long products underflow
    best_edges, all_shares = [], [shares(transition, inputs) for transition in transitions]
    for transition, own in zip(transitions, all_shares, strict=True):
        arriving = by_target(transition, strength[:, :, None] + np.log(np.maximum(own, 1e-300)), -np.inf)
        strength = arriving.max(axis=2)
        best_edges.append(
            transition.incoming()[np.arange(transition.width)[:, None], arriving.argmax(axis=2)]
        )

    rows, member = np.arange(len(terms))[:, None], np.arange(members)
    if network.leaves is None:
        node = np.broadcast_to(explained[:, None], (len(terms), members))
    elif network.leaves.shape[2] == 1:
        node = strength.argmax(axis=1).T
    else:
        class_shares = np.maximum(network.leaves[:, :, explained], 1e-300, dtype=np.float64)
        node = (strength + np.log(class_shares)).argmax(axis=1).T
    nodes = np.empty((*node.shape, len(transitions)), dtype=np.int64)
    moved = np.empty(nodes.shape)
    for layer in reversed(range(len(transitions))):
        nodes[:, :, layer] = member * transitions[layer].width + node
        node, edge = np.divmod(best_edges[layer][member, node, rows], transitions[layer].targets.shape[1])
        moved[:, :, layer] = all_shares[layer][member, node, edge, rows]
    nodes, moved = nodes[:, :, : network.n_layers], moved[:, :, : network.n_layers]
    weights = moved.prod(axis=2) / members

    def route(row: int, member: int) -> Route:
        stops = zip(nodes[row, member].tolist(), moved[row, member].tolist(), strict=True)
        steps = [Step(layer, node, share=share) for layer, (node, share) in enumerate(stops, 1)]
        return Route(member, float(weights[row, member]), steps)

    return [[route(row, member) for member in range(members)] for row in range(len(terms))]


def _forest_routes(
    forest: Forest, features: Sequence[Feature], coded: np.ndarray, pause: Callable[[], None]
) -> list[list[Route]]:
    nodes, forward, units, tests = forest.nodes, ForestPass(forest), RawUnits(forest.terms, features), {}
    found = [
        [Route(tree, weight, []) for tree, weight in enumerate(forest.member_weights.tolist())] for _ in coded
    ]
    for rows, values in term_slices(forest.terms, features, coded, forward.cells_per_row):
        at_bound, filled = _stand_ins(forest.terms, features, coded[rows], values)
        any_at_bound, any_filled = at_bound.sum(axis=1).tolist(), filled.sum(axis=1).tolist()
        for layer, (left, reached) in enumerate(forward.walk(values)):
            moved = np.nonzero(reached != left)
            facts = (
                left,
                nodes.ids(layer, reached),
                reached > nodes.child[left],
                forward.margins(left, values),
            )
            for row, tree, node, step_id, is_over, margin in zip(
                *(array.tolist() for array in (*moved, *(fact[moved] for fact in facts))), strict=True
            ):
                if node not in tests:
                    pause()
                    tests[node] = units.test(nodes, node)
                test = tests[node]
                addends = units.bounded(test, at_bound[row]) if any_at_bound[row] else test.addends
                text = test.texts[is_over] + (_missing_note(test, filled[row]) if any_filled[row] else "")
                split = Split(addends, ">" if is_over else "<=", test.threshold, margin / test.unit, text)
                found[rows.start + row][tree].steps.append(Step(layer + 1, step_id, split))
    return found


def _stand_ins(
    terms: Sequence[Term], features: Sequence[Feature], coded: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, terms] twice: where a bound stood in for the cell's number, and where `fill` did."""
    with np.errstate(over="ignore"):
        unbounded = [
            Term(t.feature, t.kind, t.category, t.fill, center=t.center, scale=t.scale) for t in terms
        ]
        at_bound = values != compute_terms(unbounded, features, coded)
    missing = compute_terms([Term(term.feature, "missing") for term in terms], features, coded) > 0
    return at_bound, missing & [term.kind != "missing" for term in terms]


def _missing_note(test: RawTest, filled: np.ndarray) -> str:
    columns = dict.fromkeys(
        a.column for term, a in zip(test.terms, test.addends, strict=True) if filled[term]
    )
    return f" (missing: {', '.join(columns)})" if columns else ""
