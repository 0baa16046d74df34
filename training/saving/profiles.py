"""Summaries of the training rows: by feature, for drift and reference rows, and by node."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from glasswood.backends.runner import Outputs, Runner
from glasswood.columns.kinds import RARE, UNSEEN, Feature
from glasswood.model.blend import Blend
from glasswood.model.network import Network
from glasswood.model.profiles import FeatureProfile, NodeProfiles, Profiles, Trait
from training.rows import Rows
from training.saving.values import node_values

_QUANTILES = 41
_MARKS = 3
_LEAST_SHIFT = 0.05
_WORKING_CELLS = 30_000_000
_MOST_WORK = 10**10  # products: a few seconds
_NODES_AT_ONCE = 2000
_LEAST_ROWS = 5000


def profile_rows(
    features: Sequence[Feature], rows: Rows, n_rows: int, n_classes: int, extremes: np.ndarray
) -> Profiles:
    """Features count each row once, like the requests that they are compared with. Targets are weighted.

    `rows` may be a sample of the `n_rows`; `extremes` is each feature's least and greatest value in them all.
    """
    profiles = tuple(
        _profile_feature(feature, rows.coded[:, place], extremes[place])
        for place, feature in enumerate(features)
    )
    shares = rows.weights / rows.weights.sum()
    target = np.bincount(rows.targets, shares, n_classes) if n_classes else np.array([shares @ rows.targets])
    return Profiles(n_rows, profiles, tuple(target.tolist()))


def _profile_feature(feature: Feature, values: np.ndarray, extremes: np.ndarray) -> FeatureProfile:
    present = values[~np.isnan(values)]
    if feature.categories is not None:
        present = present[present != UNSEEN]
        codes = np.where(present == RARE, len(feature.categories), present).astype(int)
        counts = np.bincount(codes, minlength=len(feature.categories) + 1)
        return FeatureProfile(
            1 - len(present) / len(values), frequencies=_short(counts / max(len(present), 1))
        )
    if len(present) == 0:
        return FeatureProfile(1.0)
    present = np.sort(present)
    quantiles = np.quantile(present, np.linspace(0, 1, _QUANTILES), method="nearest")
    quantiles[[0, -1]] = extremes
    below = np.searchsorted(present, quantiles, side="right") / len(present)
    return FeatureProfile(1 - len(present) / len(values), _short(quantiles), _short(below))


def _short(numbers: np.ndarray) -> tuple[float, ...]:
    """The shortest decimals that give the same float32."""
    return tuple(float(str(number)) for number in numbers.astype(np.float32))


def _outcomes(rows: Rows, n_classes: int) -> np.ndarray:
    return (
        (rows.targets[:, None] == np.arange(n_classes)).astype(np.float32)
        if n_classes
        else rows.targets[:, None]
    )


def profile_nodes(
    features: Sequence[Feature], blend: Blend, portable: Runner, rows: Rows, n_classes: int, with_values: bool
) -> NodeProfiles:
    """Each node's rows are all the rows, weighted by their membership there. `portable` runs model.onnx."""
    n_codes = sum(len(feature.categories or ()) + 1 for feature in features)
    per_row = max(sum(blend.most_occupied), n_codes, n_classes)
    work = sum(blend.most_occupied) * n_codes
    rows = rows.sample(max(min(_WORKING_CELLS // per_row, _MOST_WORK // work), _LEAST_ROWS), seed=0)
    weights = rows.weights / rows.weights.sum()
    traits, shifts = _traits(features, rows.coded, weights)
    outcomes = _outcomes(rows, n_classes)
    overall = weights @ outcomes
    n_nodes = int(blend.first_distinct[-1])
    share, membership = np.zeros(n_nodes, np.float32), np.zeros(n_nodes, np.float32)
    outcome = np.tile(overall, (n_nodes, 1)).astype(np.float32)
    marks, mark_means = np.full((n_nodes, _MARKS), -1, np.int32), np.zeros((n_nodes, _MARKS), np.float32)

    done = np.zeros(n_nodes, dtype=bool)
    first_read = _first_reading_layers(features, blend)
    for layer, distinct, member_weights, held in _members_rows(blend, portable.run(rows.coded), weights):
        totals = np.asarray(held.sum(axis=1)).ravel()
        fresh = np.flatnonzero(~done[distinct] & (totals > 1e-12))  # a carried leaf comes round again
        places, totals = distinct[fresh], totals[fresh, None]
        done[places] = True
        share[places], membership[places] = totals[:, 0], totals[:, 0] * member_weights[fresh]
        outcome[places] = (held @ outcomes)[fresh] / totals
        if traits:
            node_shifts = (held.astype(np.float32) @ shifts)[fresh] / totals
            eligible = (first_read <= layer)[[trait.feature for trait in traits]]
            marks[places], mark_means[places] = _strongest(traits, features, node_shifts, eligible)
    values = tuple(node_values(part, features, rows.coded, weights) for part in blend.parts if with_values)
    return NodeProfiles(membership, share, outcome, tuple(traits), marks, mark_means, values)


def _first_reading_layers(features: Sequence[Feature], blend: Blend) -> np.ndarray:
    """[features]: from which layer on each may describe a node.

    In a network with constant leaves, that is once its column has been read. Any other only goes along with
    what sent the rows there.
    """
    first, (network, *others) = np.zeros(len(features), int), blend.parts
    if not others and isinstance(network, Network) and network.leaves is not None:
        first += network.n_layers
        for layer in reversed(range(network.n_layers)):
            read = set(network.layer_columns(features, layer))
            first[[read.issuperset(feature.columns) for feature in features]] = layer
    return first


def _members_rows(
    blend: Blend, outputs: Outputs, weights: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray | sparse.csc_array]]:
    """Each layer, and for a few members at once: nodes, their members' weights, and rows' weights there.

    The last is [nodes, rows].
    """
    for layer in range(blend.n_layers):
        distinct = blend.layer_nodes(layer)
        spread, hard = outputs.get(f"membership_{layer + 1}"), outputs.get(f"nodes_{layer + 1}")
        n_spread = n_hard = 0
        for place, (weight, part) in enumerate(zip(blend.weights, blend.parts, strict=True)):
            first, end = blend.first_ids[place : place + 2, layer]
            member_weights = weight * part.member_weights
            if spread is not None and part.spreads:
                by_node = member_weights.repeat((end - first) // len(member_weights))
                held = spread[:, n_spread : n_spread + len(by_node)].T * weights.astype(np.float32)
                yield layer, distinct[first:end], by_node, held / by_node[:, None].astype(np.float32)
                n_spread += len(by_node)
            elif hard is not None:
                at_once = max(_NODES_AT_ONCE * len(member_weights) // (end - first), 1)
                for some in np.split(member_weights, range(at_once, len(member_weights), at_once)):
                    ids = hard[:, n_hard : n_hard + len(some)]
                    lowest, by_node = ids.min(), np.zeros(np.ptp(ids) + 1)
                    by_node[ids - lowest] = some
                    entries = (
                        weights.repeat(len(some)),
                        (ids - lowest).ravel(),
                        np.arange(0, ids.size + 1, len(some)),
                    )
                    yield layer, distinct[lowest:][: len(by_node)], by_node, sparse.csc_array(entries)
                    n_hard += len(some)


def _traits(
    features: Sequence[Feature], coded: np.ndarray, weights: np.ndarray
) -> tuple[list[Trait], np.ndarray]:
    """The traits that vary, and [rows, traits] in standard deviations from the mean; 0 if missing."""
    traits, shifts = [], []
    for place, feature in enumerate(features):
        if not feature.is_input:
            continue
        values = coded[:, place].astype(np.float64)
        present, everywhere = ~np.isnan(values), np.ones(len(values), dtype=bool)
        candidates = [(Trait(place, "missing", 0, 0, 0), ~present, everywhere)]
        if feature.categories is None:
            candidates.append((Trait(place, "value", 0, 0, 0), values, present))
        else:
            codes = np.unique(values[values >= RARE]).astype(int).tolist()
            candidates += [(Trait(place, "equals", code, 0, 0), values == code, everywhere) for code in codes]
        for trait, measured, counted in candidates:
            if not counted.any() or measured[counted].min() == measured[counted].max():
                continue
            mean = float(np.average(measured[counted], weights=weights[counted]))
            spread = float(np.average((measured[counted] - mean) ** 2, weights=weights[counted]) ** 0.5)
            traits.append(Trait(place, trait.kind, trait.category, mean, spread))
            shifts.append(np.where(counted, (measured - mean) / spread, 0).astype(np.float32))
    return traits, np.column_stack(shifts) if shifts else np.empty((len(coded), 0), np.float32)


def _strongest(
    traits: Sequence[Trait], features: Sequence[Feature], shifts: np.ndarray, eligible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, its strongest eligible traits of different columns, and their means."""
    columns = np.array([features[trait.feature].column for trait in traits])
    mean, spread = np.array([(trait.mean, trait.spread) for trait in traits]).T
    # "Is A" reads better than "is not B", which ties with it where there are two categories.
    is_absence = (shifts < 0) & np.array([trait.kind != "value" for trait in traits])
    strength = np.abs(shifts) * np.where(is_absence, 0.75, 1) * eligible
    # A crossing follows the target closely, and so would name every node, though it says least to a reader.
    strength *= np.where([features[trait.feature].is_crossing for trait in traits], 0.4, 1)
    nodes = np.arange(len(shifts))
    # Missing cells count as no shift, which ranks a sparse column fairly but must not dilute its mean.
    flags = {trait.feature: place for place, trait in enumerate(traits) if trait.kind == "missing"}
    flag_of = np.array([flags.get(trait.feature, -1) if trait.kind == "value" else -1 for trait in traits])
    marks, means = [], []
    for _ in range(_MARKS):
        best = strength.argmax(axis=1)
        marks.append(np.where(strength[nodes, best] >= _LEAST_SHIFT, best, -1))
        flag = flag_of[best]
        present = np.where(flag < 0, 1, 1 - mean[flag] - shifts[nodes, flag] * spread[flag]).clip(1e-6)
        means.append((mean[best] + shifts[nodes, best] * spread[best] / present).clip(-3e38, 3e38))
        strength[columns == columns[best][:, None]] = 0
    return np.column_stack(marks), np.column_stack(means)
