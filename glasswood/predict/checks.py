"""Checks a request's options against a model."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import get_args

import numpy as np

from glasswood.backends.runner import TOP_NODES
from glasswood.columns.binding import bind
from glasswood.columns.cells import folded
from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.predict.classes import find_class
from glasswood.predict.options import (
    DEFAULT_EFFORT,
    EXPLANATIONS,
    LEAST_LEVEL,
    MOST_EFFORT,
    MOST_KEPT,
    MOST_LEVEL,
    MOST_REFERENCE_ROWS,
    REASONS_EFFORT,
    BatchKey,
    OnError,
    Options,
    RequestOptions,
)
from glasswood.store.manifest import Manifest

_ON_ERRORS = get_args(OnError)
_WHOLE = int, Integral  # the first is far quicker to check


def checked_options(manifest: Manifest, asked: RequestOptions, reference: np.ndarray | None) -> Options:
    explain, top_nodes, threshold, effort = asked.explain, asked.top_nodes, asked.threshold, asked.effort
    kinds = frozenset([explain] if isinstance(explain, str) else explain)
    for kind in kinds.difference(EXPLANATIONS):
        hint = nearest_hint(str(kind), EXPLANATIONS)
        raise _bad("explain", f"takes {', '.join(EXPLANATIONS)}, not {quoted(kind)}{hint}")
    if not isinstance(top_nodes, _WHOLE) or top_nodes < 0:
        raise _bad("top_nodes", f"must be a whole number, 0 for all, got {quoted(top_nodes)}")
    if asked.on_error not in _ON_ERRORS:
        raise _bad("on_error", f"must be 'fail' or 'row', got {quoted(asked.on_error)}")
    if not isinstance(effort, _WHOLE) or not 2 <= effort <= MOST_EFFORT:
        raise _bad("effort", f"must be a whole number from 2 to {MOST_EFFORT}, got {quoted(effort)}")
    if reference is not None and not 1 <= len(reference) <= MOST_REFERENCE_ROWS:
        raise _bad("reference", f"must have 1 to {MOST_REFERENCE_ROWS} rows, got {len(reference)}")
    if threshold is not None:
        if manifest.positive is None:
            raise _bad("threshold", "applies only to a model of two classes")
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise _bad("threshold", f"must be from 0 to 1, got {quoted(threshold)}")

    if manifest.task == "regression":
        if "counterfactual" in kinds:
            raise InputError(
                "a 'counterfactual' flips a label, and a regression has none; ask it for 'reasons'",
                [{"code": "unsupported_explanation"}],
            )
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
    if "reasons" in kinds:
        effort = max(effort, min(effort * REASONS_EFFORT // DEFAULT_EFFORT, REASONS_EFFORT))
    return Options(
        kinds,
        int(top_nodes),
        threshold,
        explained,
        asked.on_error,
        int(effort),
        reference,
        key,
        _frozen_places(manifest, _names("frozen", asked.frozen)),
        _level(manifest, asked.interval),
        _kept_names(_names("keep", asked.keep)),
    )


def _names(option: str, given: Iterable[str]) -> tuple[str, ...]:
    if type(given) is tuple and not given:
        return ()
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for name in names:
        # JSON can spell half of a surrogate pair, which no output could hold as a name.
        if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
            raise _bad(option, f"takes the names of columns, got {quoted(name)}")
    return tuple(dict.fromkeys(names))


def _kept_names(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > MOST_KEPT:
        raise _bad("keep", f"takes at most {MOST_KEPT} columns, got {len(names)}")
    spellings: dict[str, str] = {}
    for name in names:
        # The prediction log's readers would take the two for one column.
        if (first := spellings.setdefault(folded(name), name)) != name:
            both = f"{quoted(first)} and {quoted(name)}"
            raise _bad("keep", f"names {both}, which differ only in letter case or spaces; keep one")
    return names


def _frozen_places(manifest: Manifest, frozen: tuple[str, ...]) -> frozenset[int]:
    if not frozen:
        return frozenset()
    names, places = [column.name for column in manifest.columns], set()
    for name in frozen:
        (place,) = bind([name], names)
        if place is None:
            raise _bad(
                "frozen", f"names {quoted(name)}, which the model does not read{nearest_hint(name, names)}"
            )
        places.add(place)
    return frozenset(places)


def _level(manifest: Manifest, interval: float | None) -> float | None:
    if interval is None:
        return None
    if manifest.task != "regression":
        raise _bad("interval", "applies only to a regression")
    if not (isinstance(interval, Real) and LEAST_LEVEL <= interval <= MOST_LEVEL):
        raise _bad("interval", f"must be from {LEAST_LEVEL} to {MOST_LEVEL}, got {quoted(interval)}")
    if manifest.intervals is None:
        raise _bad(
            "interval",
            "needs the errors of held-out rows, and this model has none stored; train it again, "
            "or distill it on labelled rows that are new to it",
        )
    return float(interval)


def _bad(option: str, complaint: str) -> InputError:
    return InputError(f"{option} {complaint}", [{"code": "bad_option", "option": option}])
