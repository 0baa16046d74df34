"""The rows that contributions are measured from, unless the caller gives some."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import RARE, Feature
from glasswood.model.profiles import Profiles


def synthetic_rows(features: Sequence[Feature], profiles: Profiles, count: int) -> np.ndarray:
    """Coded rows in which each feature is spread evenly over its training distribution.

    One typical row would not do: a column that equals it would get nothing, however much it matters.
    """
    rng = np.random.default_rng(0)
    rows = np.full((count, len(features)), np.nan, np.float32)
    for place, (feature, profile) in enumerate(zip(features, profiles.features, strict=True)):
        present = rng.permutation(count)[: round(count * (1 - profile.missing))]
        levels = (np.arange(len(present)) + 0.5) / max(len(present), 1)
        if feature.categories is not None:
            codes = np.searchsorted(np.cumsum(profile.frequencies), levels)
            rows[present, place] = np.where(codes < len(feature.categories), codes, RARE)
        elif profile.quantiles:
            # Stored values rather than ones between them, so that a count stays whole.
            rows[present, place] = np.take(
                profile.quantiles, np.rint(levels * (len(profile.quantiles) - 1)).astype(int)
            )
    return rows
