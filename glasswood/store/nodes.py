"""nodes.npz: what the training rows at each of a model's distinct nodes were like."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import RARE, Feature
from glasswood.errors import ModelError
from glasswood.model.blend import Blend
from glasswood.model.profiles import NodeProfiles, Trait
from glasswood.store.arrays import Arrays, pack_arrays

NODES_FILE = "nodes.npz"
_ARRAYS = ("membership", "share", "outcome", "marks", "mark_means")


def dump_nodes(nodes: NodeProfiles) -> bytes:
    return pack_arrays(nodes.traits, {name: getattr(nodes, name) for name in _ARRAYS})


def load_nodes(content: bytes, features: Sequence[Feature], blend: Blend, n_outputs: int) -> NodeProfiles:
    arrays, n_nodes = Arrays(content), int(blend.first_distinct[-1])
    n_codes = [len(feature.categories or ()) for feature in features]
    traits = arrays.index(tuple[Trait, ...])
    for trait in traits:
        known = 0 <= trait.feature < len(n_codes)
        if not known or (trait.kind == "equals" and not RARE <= trait.category < n_codes[trait.feature]):
            raise ModelError("a trait does not fit the model's columns")
    marks = arrays.read("marks", np.int32, (n_nodes, None))
    if marks.min() < -1 or marks.max() >= len(traits):
        raise ModelError("marks holds a bad index")
    return NodeProfiles(
        arrays.read("membership", np.float32, (n_nodes,)),
        arrays.read("share", np.float32, (n_nodes,)),
        arrays.read("outcome", np.float32, (n_nodes, n_outputs)),
        traits,
        marks,
        arrays.read("mark_means", np.float32, marks.shape),
    )
