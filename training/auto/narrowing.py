"""Finds the few features that matter in a table where most do not.

Networks and oblique splits give every feature a weight, so idle ones cost them much accuracy.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasswood.backends.reference.runner import part_answers
from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.model.part import Part
from training.base.job import Job
from training.base.losses import clearly_worse, loss_pieces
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
    telling = []
    for place, feature in enumerate(job.features):
        coded[:, place] = rows.coded[order, place]
        if clearly_worse(loss_pieces(part_answers(part, job.features, coded), rows), intact, _EVIDENCE):
            telling.append(feature.name)
        coded[:, place] = rows.coded[:, place]
        if job.out_of_time or 2 * len(telling) > len(job.features):
            return None
    return tuple(telling) or None


def with_only(names: Sequence[str], job: Job, rows: Rows) -> Rows:
    """Every other feature is blanked, and no family reads a feature that never varies."""
    known = [feature.name for feature in job.features]
    for name in set(names) - set(known):
        raise InputError(
            f"the plan names a feature {quoted(name)} that the table lacks{nearest_hint(name, known)}"
        )
    return replace(rows, coded=np.where(np.isin(known, names), rows.coded, np.float32(np.nan)))
