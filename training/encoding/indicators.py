"""The columns whose categories need no indicators, which take long to learn from and invite overfitting."""

from collections import Counter
from collections.abc import Sequence

from glasswood.columns.kinds import Feature
from training.encoding.proposals import MANY_LEVELS


def idle_ids(features: Sequence[Feature]) -> set[int]:
    """Those with many rare categories, whose means told nothing of other rows' targets."""
    return {feature.column for feature in features if feature.role == "level"} - _means(features).keys()


def fully_encoded(features: Sequence[Feature], n_classes: int) -> set[int]:
    """Those of many categories, whose means tell every class apart."""
    means = _means(features)
    many = {feature.column for feature in features if len(feature.categories or ()) > MANY_LEVELS}
    return {column for column in many if means[column] >= max(n_classes - 1, 1)}


def _means(features: Sequence[Feature]) -> Counter[int]:
    return Counter(
        feature.column for feature in features if feature.role == "mean" and not feature.is_crossing
    )
