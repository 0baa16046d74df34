"""A `Result` as Arrow columns, one row for each row asked about."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import orjson
import pyarrow as pa

from glasswood.columns.frames import Cells
from glasswood.errors import InputError, quoted
from glasswood.explain.contributions import Contributions
from glasswood.explain.reasons import MOST_REASONS, Reason
from glasswood.explain.steps import Steps
from glasswood.predict.classes import label_array, label_text

if TYPE_CHECKING:
    from glasswood.predict.model import Model
    from glasswood.predict.result import Result

Named = Iterator[tuple[str, Any]]


def schema_metadata(model: "Model") -> dict[str, str]:
    return {"glasswood.model": model.name, "glasswood.model_version": str(model.version)}


def result_table(result: "Result", reasons: int = 0) -> pa.Table:
    """A row with an `error` has null in every other column but the kept ones, which come first.

    Contributions are the strongest `reasons`, or with 0 a column for each of the model's.
    """
    if reasons < 0:
        raise InputError(f"reasons must be 0 or more, got {quoted(reasons)}")
    bad = None
    if result.errors:
        bad = np.zeros(len(result), bool)
        bad[list(result.errors)] = True
    columns = {
        name: pa.array(values, mask=bad) if isinstance(values, np.ndarray) else values
        for name, values in _columns(result, reasons, bad)
    }
    kept = {}
    for name, cells in (keep := result.keep or {}).items():
        renamed = name
        while renamed in columns or renamed in kept or (renamed != name and renamed in keep):
            renamed = f"input_{renamed}"
        kept[renamed] = kept_column(cells)
    return pa.table(kept | columns)


def kept_column(cells: Cells) -> pa.Array | pa.ChunkedArray:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # the cells have no one Arrow type
        texts = [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
        return pa.array(texts, pa.string())


def _columns(result: "Result", reasons: int, bad: np.ndarray | None) -> Named:
    if result.classes:
        typed, texts = label_array(result.classes), list(map(label_text, result.classes))
        labels = pa.array(texts if typed.dtype == object else typed)
        yield "prediction", labels.take(pa.array(result.label_numbers, mask=bad))
        yield from _each_column("probability_", texts, result.answer)
    else:
        yield "prediction", result.answer[:, 0]
    if result.lower is not None:
        yield "lower", result.lower
        yield "upper", result.upper
    yield "warning", _messages(result.warnings, len(result))
    yield "error", _messages(result.errors, len(result))
    for number, layer in enumerate(result.layers or (), 1):
        yield f"layer_{number}_node", layer.nodes[:, 0]
        yield f"layer_{number}_membership", layer.membership[:, 0]
        yield f"layer_{number}_estimate", layer.estimate
    if (shares := result.contributions) is not None:
        yield "base", shares.base
        if reasons:
            yield from _reasons(shares, reasons, bad)
        else:
            yield from _each_column("contribution_", shares.columns, shares.values)
    if result.steps is not None:
        yield "steps", pa.array(_steps_texts(result.steps), pa.string(), mask=bad)
    if result.scores is not None:
        yield from _each_column("score_", result.scores.columns, result.scores.answer)
    if result.path is not None:
        paths = (msgspec.json.encode(routes) if routes else None for routes in result.path)
        yield "path", pa.array(paths, pa.string())
    if result.reasons is not None:
        yield from _adverse(result.reasons)
    if result.counterfactual is not None:
        found = (each and msgspec.json.encode(each) for each in result.counterfactual)
        yield "counterfactual", pa.array(found, pa.string())


def _adverse(reasons: Sequence[Sequence[Reason]]) -> Named:
    for rank in range(MOST_REASONS):
        ranked = [own[rank] if rank < len(own) else None for own in reasons]
        yield f"adverse_{rank + 1}_column", pa.array([each and each.column for each in ranked], pa.string())
        yield f"adverse_{rank + 1}_text", pa.array([each and each.text for each in ranked], pa.string())


def _each_column(prefix: str, names: Sequence[str], values: np.ndarray) -> Named:
    return zip((prefix + name for name in names), np.ascontiguousarray(values.T), strict=True)


def _steps_texts(steps: Steps) -> list[bytes]:
    """As float32, whose shortest decimals are those that /predict gives."""
    rows = (
        [dict(zip(steps.columns, layer, strict=True)) for layer in row]
        for row in steps.values.astype(np.float32)
    )
    return [orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY) for row in rows]


def _reasons(shares: Contributions, count: int, bad: np.ndarray | None) -> Named:
    strongest = np.argsort(-np.abs(shares.values), axis=1, kind="stable")[:, :count]
    values = np.take_along_axis(shares.values, strongest, axis=1)
    names = pa.array(shares.columns, pa.string())
    for rank in range(strongest.shape[1]):
        yield f"reason_{rank + 1}_column", names.take(pa.array(strongest[:, rank], mask=bad))
        yield f"reason_{rank + 1}_contribution", values[:, rank]
    yield "other_contributions", shares.values.sum(axis=1) - values.sum(axis=1)


def _messages(by_row: Mapping[int, Sequence[Any]], rows: int) -> pa.Array:
    if not by_row:
        return pa.nulls(rows, pa.string())
    texts: list[str | None] = [None] * rows
    for row, found in by_row.items():
        texts[row] = "; ".join(item.message for item in found)
    return pa.array(texts, pa.string())
