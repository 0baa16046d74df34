"""What a node stands for: the training rows that it holds, told in the user's own columns."""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec
import numpy as np

from glasswood.columns.kinds import RARE, DateField
from glasswood.columns.wording import in_own_units
from glasswood.errors import InputError, quoted
from glasswood.explain.names import node_names
from glasswood.model.profiles import Trait
from glasswood.store.stored import StoredModel

_MOST_NAMED_APART = 256


class Mark(msgspec.Struct, omit_defaults=True):
    """One way in which a node's rows differ from all rows.

    By `kind`, the means are of the column's `value`, or are the share of rows where it `equals` `category`,
    is one of the pooled `rare` categories, or is `missing`.
    """

    column: str
    kind: Literal["value", "equals", "rare", "missing"]
    mean: float
    overall: float
    shift: float
    """`mean` less `overall`, in standard deviations."""
    text: str
    category: str | None = None
    field: DateField | None = None
    derived: str | None = None
    """If the value is not the cell's own, what it is, as in `mean target by city`."""


class NodeProfile(msgspec.Struct, omit_defaults=True):
    layer: int
    node: int
    share: float
    """The share of the training rows that its own tree or network sends here."""
    membership: float
    """The rows' mean membership: `share` times the member's weight. It sums to 1 over a layer."""
    columns: list[Mark]
    class_mix: list[float] | None = None
    mean: float | None = None
    """For a regression, the mean target."""
    name: str | None = None
    """A few words for its level and its rows."""
    value: list[float] | None = None
    """In a student: for each class, or the one value. An estimate is the sum of membership times this."""


def node_profiles(model: StoredModel, layer: int, nodes: Iterable[int] | None = None) -> list[NodeProfile]:
    """The profiles of these nodes, or all, of a layer; the first layer is 1."""
    if not 1 <= layer <= model.blend.n_layers:
        message = f"there is no layer {layer}; the layers are 1 to {model.blend.n_layers}"
        raise InputError(message, [{"code": "unknown_layer"}])
    distinct, stored = model.blend.layer_nodes(layer - 1), model.nodes
    wanted = list(range(len(distinct)) if nodes is None else nodes)
    for node in wanted:
        if not 0 <= node < len(distinct):
            message = f"layer {layer} has no node {quoted(node)}; its nodes are 0 to {len(distinct) - 1}"
            raise InputError(message, [{"code": "unknown_node"}])
    values = stored.outcome if model.student is None else stored.values[0]
    names = _names(model, distinct, values, wanted)
    profiles = []
    for node in wanted:
        place = distinct[node]
        marks = zip(stored.marks[place].tolist(), stored.mark_means[place].tolist(), strict=True)
        profile = NodeProfile(
            layer,
            int(node),
            _short(stored.share[place]),
            _short(stored.membership[place]),
            [_mark(model, stored.traits[trait], mean) for trait, mean in marks if trait >= 0],
            name=names[node],
            value=None if model.student is None else [_short(number) for number in values[place]],
        )
        if model.manifest.classes:
            profile.class_mix = [_short(share) for share in stored.outcome[place]]
        else:
            profile.mean = _short(stored.outcome[place, 0])
        profiles.append(profile)
    return profiles


def _names(model: StoredModel, distinct: np.ndarray, values: np.ndarray, wanted: list[int]) -> dict[int, str]:
    """A node has the same name whichever others are asked for. In a large layer, names may repeat."""
    if len(distinct) > _MOST_NAMED_APART:
        return dict(zip(wanted, node_names(model, distinct[wanted], values, apart=False), strict=True))
    return dict(enumerate(node_names(model, distinct, values, apart=True)))


def _short(number: float) -> float:
    """Without the digits that float32 does not hold."""
    return float(f"{number:.7g}")


def _mark(model: StoredModel, trait: Trait, mean: float) -> Mark:
    feature = model.features[trait.feature]
    name, shift = model.manifest.columns[feature.column].name, _short((mean - trait.mean) / trait.spread)
    here, overall = _short(mean), _short(trait.mean)
    if trait.kind == "value":
        places = 2 - math.floor(math.log10(trait.spread))  # finer digits than these are noise
        ours, everyone = (in_own_units(feature, round(value, places) + 0.0) for value in (mean, trait.mean))
        means = f"{ours} against {everyone} overall"
        subject, words = feature.name, ("low", "high")
        if feature.field == "days":
            subject, words = name, ("early", "late")
        text = f"{subject} is {words[shift > 0]}: {means}"
        return Mark(
            name,
            "value",
            here + feature.offset,
            overall + feature.offset,
            shift,
            text,
            field=feature.field,
            derived=feature.derived,
        )
    shares = f"in {mean:.0%} of its rows, against {trait.mean:.0%} overall"
    if trait.kind == "missing":
        return Mark(name, "missing", here, overall, shift, f"{name} is missing {shares}")
    if trait.category == RARE or feature.categories is None:
        return Mark(name, "rare", here, overall, shift, f"{name} is a rare category {shares}")
    category = feature.categories[trait.category]
    return Mark(name, "equals", here, overall, shift, f"{name} is {category} {shares}", category)
