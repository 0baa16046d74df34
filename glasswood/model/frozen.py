"""A whole model, as a back end or an explanation needs it."""

from dataclasses import dataclass

from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend
from glasswood.model.head import Head
from glasswood.model.profiles import NodeProfiles, Profiles


@dataclass(frozen=True, eq=False)
class FrozenModel:
    features: tuple[Feature, ...]
    blend: Blend
    head: Head
    profiles: Profiles
    nodes: NodeProfiles
