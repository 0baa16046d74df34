"""Finds the few features that matter in a table where most do not.

Networks and oblique splits give every feature a weight, so idle ones cost them much accuracy.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasswood.backends.reference.runner import part_answers
from glasswood.columns.kinds import Feature
from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.model.part import Part
from training.base.job import Job
from training.base.losses import clearly_worse, loss_pieces
from training.encoding.indicators import fully_encoded, idle_ids
from training.rows import Rows

_FEWEST_FEATURES = 6
_FEWEST_ROWS = 100
_MOST_ROWS = 1500
_EVIDENCE = 1.5  # in standard errors; low, since an idle feature kept costs less than a useful one lost


def telling_features(part: Part, job: Job, valid: Rows) -> tuple[str, ...] | None:
    """Those whose shuffling hurts `part` on `valid`; None unless they are under half, and found in time."""
    if len(job.features) < _FEWEST_FEATURES or len(valid) < _FEWEST_ROWS:
        return None
    rows = valid.sample(_MOST_ROWS, job.seed)
    coded, order = rows.coded.copy(), np.random.default_rng(job.seed).permutation(len(rows))
    intact = loss_pieces(part_answers(part, job.features, coded), rows)
    sources, telling = [feature for feature in job.features if not feature.is_encoded], []
    encoded = {at: each.columns for at, each in enumerate(job.features) if each.is_encoded}
    for place, feature in enumerate(sources):
        moved = [place, *(at for at, columns in encoded.items() if feature.column in columns)]
        coded[:, moved] = rows.coded[:, moved][order]
        if clearly_worse(loss_pieces(part_answers(part, job.features, coded), rows), intact, _EVIDENCE):
            telling.append(feature.name)
        coded[:, moved] = rows.coded[:, moved]
        if job.out_of_time or 2 * len(telling) > len(sources):
            return None
    return tuple(telling) or None


def with_only(names: Sequence[str] | None, crossings: bool, job: Job, rows: Rows) -> Rows:
    """Every other feature is blanked, and no family reads a feature that never varies.

    `names` are source features, or None for all. An encoding is read if each of its columns is named.
    """
    features = job.features
    known = [feature.name for feature in features]
    for name in set(names or ()) - set(known):
        raise InputError(
            f"the plan names a feature {quoted(name)} that the table lacks{nearest_hint(name, known)}"
        )
    named = {feature.column for feature in features if names is None or feature.name in names}
    spare = idle_ids(features) | fully_encoded(features, job.n_classes)

    def is_read(feature: Feature) -> bool:
        if feature.is_encoded:
            return named.issuperset(feature.columns) and (crossings or not feature.is_crossing)
        if names is not None:
            return feature.name in names
        return feature.categories is None or feature.column not in spare

    read = list(map(is_read, features))
    return rows if all(read) else replace(rows, coded=np.where(read, rows.coded, np.float32(np.nan)))


def has_crossings(features: Sequence[Feature]) -> bool:
    return any(feature.is_crossing for feature in features)
