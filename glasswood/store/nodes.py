"""nodes.npz: what the training rows at each of a model's distinct nodes were like."""

import numpy as np

from glasswood.columns.kinds import RARE, features_of
from glasswood.errors import ModelError
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.part import Part
from glasswood.model.profiles import NodeProfiles, Trait
from glasswood.model.terms import term_reach
from glasswood.store.arrays import Arrays, check_answers, pack_arrays
from glasswood.store.manifest import Manifest
from glasswood.store.trees.limits import check_reach

NODES_FILE = "nodes.npz"
_ARRAYS = ("membership", "share", "outcome", "marks", "mark_means")


def dump_nodes(nodes: NodeProfiles) -> bytes:
    values = {f"{part}.values": own for part, own in enumerate(nodes.values)}
    return pack_arrays(nodes.traits, {name: getattr(nodes, name) for name in _ARRAYS} | values)


def load_nodes(content: bytes, manifest: Manifest, blend: Blend) -> NodeProfiles:
    arrays, n_nodes = Arrays(content), int(blend.first_distinct[-1])
    n_codes = [len(feature.categories or ()) for feature in features_of(manifest.columns)]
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
        arrays.read("outcome", np.float32, (n_nodes, manifest.n_outputs)),
        traits,
        marks,
        arrays.read("mark_means", np.float32, marks.shape),
        tuple(
            _read_values(arrays, f"{place}.values", part, manifest.n_outputs)
            for place, part in enumerate(blend.parts)
            if manifest.layers_end_at_answer
        ),
    )


def _read_values(arrays: Arrays, name: str, part: Part, n_outputs: int) -> np.ndarray:
    width = part.leaves.values.shape[1] if isinstance(part, Forest) else n_outputs
    values = arrays.read(name, np.float32, (part.n_nodes, width))
    if part.link != "softmax":
        check_answers(values, name)
    if isinstance(part, Forest):
        check_reach(part.cut_leaves(values), term_reach(part.terms))
    return values
