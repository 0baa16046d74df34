"""What a caller asks of a prediction, checked against the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from glasswood.backends.onnx.compiler import Detail
from glasswood.backends.onnx.layers import TOP_NODES
from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.predict.classes import find_class
from glasswood.store.manifest import Manifest

Explanation = Literal["layers", "path", "contributions", "scores"]
EXPLANATIONS: tuple[Explanation, ...] = get_args(Explanation)
OnError = Literal["fail", "row"]

DEFAULT_EFFORT = 32
MOST_EFFORT = 4096
MOST_REFERENCE_ROWS = 1000


class Run(NamedTuple):
    """Rows of one model can share a run of the graph if they share this."""

    detail: Detail
    explained: int


@dataclass(frozen=True, eq=False, slots=True)
class Options:
    """Made by `Model.options`, and may be kept for many calls."""

    explain: frozenset[str]
    top_nodes: int
    threshold: float | None
    explained: int
    """The place of the explained class; -1 for each row's label; 0 for a regression."""
    on_error: OnError
    effort: int
    reference: np.ndarray | None
    """Coded rows, or None for the model's own."""
    run: Run


def checked_options(
    manifest: Manifest,
    explain: Iterable[str],
    top_nodes: int,
    threshold: float | None,
    explained_class: object,
    on_error: OnError,
    effort: int,
    reference: np.ndarray | None,
) -> Options:
    kinds = frozenset([explain] if isinstance(explain, str) else explain)
    for kind in kinds.difference(EXPLANATIONS):
        hint = nearest_hint(str(kind), EXPLANATIONS)
        raise _bad("explain", f"takes {', '.join(EXPLANATIONS)}, not {quoted(kind)}{hint}")
    if not isinstance(top_nodes, Integral) or top_nodes < 0:
        raise _bad("top_nodes", f"must be a whole number, 0 for all, got {quoted(top_nodes)}")
    if on_error not in get_args(OnError):
        raise _bad("on_error", f"must be 'fail' or 'row', got {quoted(on_error)}")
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
        if explained_class is not None:
            raise _bad("class", "does not apply to a regression")
        explained = 0
    elif explained_class is not None:
        explained = find_class(manifest.classes, explained_class)
    else:
        explained = -1 if manifest.positive is None else manifest.positive
    if "layers" in kinds:
        run = Run("top_nodes" if 1 <= top_nodes <= TOP_NODES else "all_nodes", explained)
    else:
        run = Run("answer", -1)
    threshold = manifest.threshold if threshold is None else float(threshold)
    return Options(kinds, int(top_nodes), threshold, explained, on_error, int(effort), reference, run)


def _bad(option: str, complaint: str) -> InputError:
    return InputError(f"{option} {complaint}", [{"code": "bad_option", "option": option}])
