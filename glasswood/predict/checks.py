"""Checks a request's options against a model."""

from numbers import Integral, Real
from typing import get_args

import numpy as np

from glasswood.backends.runner import TOP_NODES
from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.predict.classes import find_class
from glasswood.predict.options import (
    EXPLANATIONS,
    MOST_EFFORT,
    MOST_REFERENCE_ROWS,
    BatchKey,
    OnError,
    Options,
    RequestOptions,
)
from glasswood.store.manifest import Manifest


def checked_options(manifest: Manifest, asked: RequestOptions, reference: np.ndarray | None) -> Options:
    explain, top_nodes, threshold, effort = asked.explain, asked.top_nodes, asked.threshold, asked.effort
    kinds = frozenset([explain] if isinstance(explain, str) else explain)
    for kind in kinds.difference(EXPLANATIONS):
        hint = nearest_hint(str(kind), EXPLANATIONS)
        raise _bad("explain", f"takes {', '.join(EXPLANATIONS)}, not {quoted(kind)}{hint}")
    if not isinstance(top_nodes, Integral) or top_nodes < 0:
        raise _bad("top_nodes", f"must be a whole number, 0 for all, got {quoted(top_nodes)}")
    if asked.on_error not in get_args(OnError):
        raise _bad("on_error", f"must be 'fail' or 'row', got {quoted(asked.on_error)}")
    if not isinstance(effort, Integral) or not 2 <= effort <= MOST_EFFORT:
        raise _bad("effort", f"must be a whole number from 2 to {MOST_EFFORT}, got {quoted(effort)}")
    if reference is not None and not 1 <= len(reference) <= MOST_REFERENCE_ROWS:
        raise _bad("reference", f"must have 1 to {MOST_REFERENCE_ROWS} rows, got {len(reference)}")
    if threshold is not None:
        if manifest.positive is None:
            raise _bad("threshold", "applies only to a model of two classes")
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise _bad("threshold", f"must be from 0 to 1, got {quoted(threshold)}")

    if manifest.task == "regression":
        if asked.explained_class is not None:
            raise _bad("class", "does not apply to a regression")
        explained = 0
    elif asked.explained_class is not None:
        explained = find_class(manifest.classes, asked.explained_class)
    else:
        explained = -1 if manifest.positive is None else manifest.positive
    if "layers" in kinds:
        key = BatchKey("top_nodes" if 1 <= top_nodes <= TOP_NODES else "all_nodes", explained)
    else:
        key = BatchKey("answer", -1)
    threshold = manifest.threshold if threshold is None else float(threshold)
    return Options(kinds, int(top_nodes), threshold, explained, asked.on_error, int(effort), reference, key)


def _bad(option: str, complaint: str) -> InputError:
    return InputError(f"{option} {complaint}", [{"code": "bad_option", "option": option}])
