"""Predictions as JSON, straight from the arrays.

orjson prints a whole array at once, with the shortest decimals that give the same float32. That text is cut
at the rows' ends and poured into a template, so no Python number or dict is made for a row.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import msgspec
import numpy as np
import orjson

from glasswood.columns.cells import native
from glasswood.columns.coded import Problem
from glasswood.columns.frames import Cells
from glasswood.columns.kernels import can_compile
from glasswood.predict.model import Model
from glasswood.predict.options import Options
from glasswood.predict.result import Layers, Result
from service.predict.templates import filled_rows, filling_kernel

_LAYER = b'{"nodes":[%b],"membership":[%b],"estimate":%b}'
_MANY_ROWS = 16

Fields = list[Sequence[bytes]]
"""For each gap in a template, every row's text."""


class JsonWriter:
    """Writes one model's predictions."""

    def __init__(self, model: Model) -> None:
        head = {"model": model.name, "version": model.version, "classes": model.classes}
        self._opening = msgspec.json.encode(head)[:-1] + b',"predictions":['
        self._labels = [msgspec.json.encode(label) for label in model.classes]
        names = (orjson.dumps(name).replace(b"%", b"%%") for name in model.columns)
        self._by_column = b"{%b}" % b",".join(name + b":%b" for name in names)
        self._is_compiled = can_compile() and bool(filling_kernel())

    def body(self, pieces: list[bytes]) -> list[bytes]:
        return [self._opening, *pieces, b"]}"]

    def size(self, piece: bytes) -> int:
        return len(piece)

    def piece(self, result: Result, options: Options, first_row: int, between: bytes = b",") -> bytes:
        if not len(result):
            return b""
        template, fields = self._answers(result, options)
        if result.lower is not None and result.upper is not None:
            template += b',"lower":%b,"upper":%b'
            fields += [_numbers(result.lower), _numbers(result.upper)]
        if (layers := result.layers) is not None:
            is_even = options.top_nodes > 0 and min(layers.counts) == layers.nodes.shape[2]
            if is_even and len(result) >= _MANY_ROWS and self._is_compiled:
                template += b"%b"
                fields.append(_even_layers(layers))
            else:
                template += _layers_template(len(layers))
                fields += _layers(layers, only_held=options.top_nodes == 0)
        if (shares := result.contributions) is not None:
            template += b',"contributions":{"base":%b,"values":%b}'
            fields += [_numbers(shares.base.astype(np.float32)), self._named(shares.values)]
        if (steps := result.steps) is not None:
            template += b',"steps":[' + b",".join([b"%b"] * steps.values.shape[1]) + b"]"
            fields += map(self._named, steps.values.swapaxes(0, 1))
        if (scores := result.scores) is not None:
            n_layers = scores.layers.shape[1]
            template += b',"scores":{"layers":[' + b",".join([b"%b"] * n_layers) + b'],"answer":%b}'
            fields += [self._named(scores.layers[:, layer]) for layer in range(n_layers)]
            fields.append(self._named(scores.answer))
        if result.path is not None:
            template += b',"path":%b'
            fields.append([msgspec.json.encode(routes) for routes in result.path])
        if result.reasons is not None:
            template += b',"reasons":%b'
            fields.append(list(map(msgspec.json.encode, result.reasons)))
        if result.counterfactual is not None:
            template += b',"counterfactual":%b'
            fields.append(list(map(msgspec.json.encode, result.counterfactual)))
        if result.keep:
            template += b',"keep":%b'
            fields.append(kept_objects(result.keep))
        if len(result) == 1 and not (first_row or result.warnings or result.errors):
            return template % next(zip(*fields, strict=True)) + b"}"

        # One flat list, joined once: each row is its literals with its fields in the gaps between them.
        stride = 2 * len(fields) + 1
        one_row = [b""] * stride
        one_row[::2] = (between + template + b"}").split(b"%b")
        texts = one_row * len(result)
        for gap, field in enumerate(fields):
            texts[2 * gap + 1 :: stride] = field
        for row, warnings in result.warnings.items():
            last = (row + 1) * stride - 1
            texts[last] = b'%b,"warnings":%b}' % (texts[last][:-1], msgspec.json.encode(warnings))
        for row, problems in result.errors.items():
            texts[row * stride : (row + 1) * stride] = [b""] * stride
            texts[row * stride] = between + _bad_row(
                problems, first_row + row, fields[-1][row] if result.keep else None
            )
        if not first_row:
            texts[0] = texts[0][1:]
        return b"".join(texts)

    def _answers(self, result: Result, options: Options) -> tuple[bytes, Fields]:
        if not self._labels:
            return b'{"value":%b', [_numbers(result.answer.ravel())]
        labels = self._label_texts(result.label_numbers)
        explained = labels if options.explained < 0 else [self._labels[options.explained]] * len(labels)
        return b'{"label":%b,"probabilities":[%b],"explained":%b', [labels, _lists(result.answer), explained]

    def _label_texts(self, numbers: np.ndarray) -> list[bytes]:
        return list(map(self._labels.__getitem__, numbers.tolist()))

    def _named(self, table: np.ndarray) -> list[bytes]:
        """An object for each row of [rows, columns]."""
        return [self._by_column % tuple(row.split(b",")) for row in _lists(table.astype(np.float32))]


@lru_cache(64)
def _layers_template(n_layers: int) -> bytes:
    return b',"layers":[' + b",".join([_LAYER] * n_layers) + b"]"


def _even_layers(layers: Layers) -> list[bytes]:
    """Where every layer of every row has as many nodes."""
    count = layers.counts[0]
    template = _layers_template(len(layers)).replace(b"[%b]", b"[%b]" % b",".join([b"%b"] * count))
    sources = ([0] * count + [1] * count + [2]) * len(layers)
    return filled_rows(template, (layers.nodes, layers.membership, layers.estimate), sources)


def _layers(layers: Layers, *, only_held: bool) -> Fields:
    n_layers, most = len(layers), layers.nodes.shape[2]
    nodes, membership = _lists(layers.nodes.reshape(-1, most)), _lists(layers.membership.reshape(-1, most))
    # Padding and empty nodes come last, since the strongest come first.
    if only_held or min(layers.counts) < most:
        given = (layers.membership > 0).sum(axis=2) if only_held else np.full(layers.estimate.shape, most)
        held = np.minimum(given, layers.counts).ravel()
        for place in np.flatnonzero(held < most).tolist():
            spare = most - int(held[place])
            nodes[place] = nodes[place].rsplit(b",", spare)[0]
            membership[place] = membership[place].rsplit(b",", spare)[0]
    by_kind = nodes, membership, _numbers(layers.estimate.ravel())
    return [texts[layer::n_layers] for layer in range(n_layers) for texts in by_kind]


def _bad_row(problems: Iterable[Problem], row: int, kept: bytes | None) -> bytes:
    found = [Problem(problem.code, row, problem.column, problem.message) for problem in problems]
    error = orjson.dumps({"error": found[0].sentence(), "details": [problem.detail() for problem in found]})
    return b'%b,"keep":%b}' % (error[:-1], kept) if kept else error


def kept_objects(keep: Mapping[str, Cells]) -> list[bytes]:
    """Each row's kept cells as a JSON object."""
    rows = zip(*map(_python_cells, keep.values()), strict=True)
    return [_as_sent(dict(zip(keep, row, strict=True))) for row in rows]


def _python_cells(cells: Cells) -> list[object]:
    if isinstance(cells, list):
        return cells
    from glasswood.columns.vectors import as_arrow, distinct  # a table's cells, so Arrow is loaded already

    values, places = distinct(as_arrow(cells))
    return [native(values[place]) for place in places.tolist()]


def _as_sent(cells: dict[str, object]) -> bytes:
    try:
        return msgspec.json.encode(cells, enc_hook=str)
    except UnicodeError:  # half of a surrogate pair, which only an escape can spell
        return msgspec.json.encode({name: _escaped(cell) for name, cell in cells.items()})


def _escaped(cell: object) -> msgspec.Raw:
    finite = json.loads(json.dumps(cell), parse_constant=lambda _: None)
    return msgspec.Raw(json.dumps(finite).encode())


def _lists(table: np.ndarray) -> list[bytes]:
    """Each row's numbers, with commas and without brackets."""
    return _dumped(table)[2:-2].split(b"],[")


def _numbers(column: np.ndarray) -> list[bytes]:
    return _dumped(column)[1:-1].split(b",")


def _dumped(array: np.ndarray) -> bytes:
    return orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY)
