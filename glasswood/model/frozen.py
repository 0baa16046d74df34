"""A whole model, as a back end or an explanation needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend
from glasswood.model.head import Head
from glasswood.model.network import Network
from glasswood.model.profiles import NodeProfiles, Profiles


def used_columns(features: Sequence[Feature], blend: Blend, head: Head) -> list[int]:
    """The places of the source columns that the answer depends on."""
    exposure = [] if head.exposure is None else [features[head.exposure].column]
    return sorted({*blend.used_columns(features), *exposure})


@dataclass(frozen=True, eq=False)
class FrozenModel:
    features: tuple[Feature, ...]
    blend: Blend
    head: Head
    profiles: Profiles
    nodes: NodeProfiles

    @property
    def used_columns(self) -> list[int]:
        return used_columns(self.features, self.blend, self.head)

    @property
    def student(self) -> Network | None:
        """The one network, if each estimate, and so the answer, is just membership times node values."""
        part, *others = self.blend.parts
        is_plain = bool(self.nodes.values) and not others and self.head.calibrator is None
        return part if is_plain and isinstance(part, Network) and part.leaves is not None else None
