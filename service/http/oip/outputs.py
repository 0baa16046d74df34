"""A model's outputs as tensors: those of model.onnx, `label`, and those that a request's parameters add."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import orjson

from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.predict.classes import label_array, label_text
from glasswood.predict.model import Model
from glasswood.predict.options import Options, RequestOptions
from glasswood.predict.result import Result
from service.http.oip.inputs import LENGTH, NO_PARAMETERS, NUMBER_TYPES, Inference, listed
from service.predict.json_output import kept_objects
from service.refusals import bad_request


@dataclass(frozen=True)
class Output:
    datatype: str
    row_shape: tuple[int, ...]
    read: Callable[[Result], np.ndarray]
    explanation: str | None = None
    """The one that it is read from."""


def _as_texts(values: Iterable[bytes]) -> np.ndarray:
    return np.array([value.decode() for value in values], object)


def _explanation(name: str) -> Output:
    return Output(
        "BYTES", (), lambda result: _as_texts(map(msgspec.json.encode, getattr(result, name))), name
    )


_EXPLANATIONS = {name: _explanation(name) for name in ("reasons", "counterfactual")}
"""JSON text for each row. They take long, so they come only if they are asked for."""
_BOUNDS = {name: Output("FP32", (), attrgetter(name)) for name in ("lower", "upper")}
_KEEP = {"keep": Output("BYTES", (), lambda result: _as_texts(kept_objects(result.keep or {})))}
_PARAMETER_OF = dict.fromkeys(_BOUNDS, "interval") | {"keep": "keep"}

_outputs: WeakKeyDictionary[Model, dict[str, Output]] = WeakKeyDictionary()


def outputs_of(model: Model) -> dict[str, Output]:
    """Kept for as long as the model is."""
    return _outputs.get(model) or _outputs.setdefault(model, _listed_outputs(model))


def _listed_outputs(model: Model) -> dict[str, Output]:
    if model.classes:
        datatype, labels = _typed_labels(model)
        outputs = {
            "probabilities": Output("FP32", (len(model.classes),), lambda result: result.answer),
            "label": Output(datatype, (), lambda result: labels[result.label_numbers]),
        }
    else:
        outputs = {"value": Output("FP32", (), lambda result: result.answer[:, 0])}
    blend = model.stored.blend
    for layer in range(blend.n_layers):
        # In the order of their ids, a row's nodes are each network's whole layer and one of each tree.
        sizes = np.diff(blend.first_ids[:, layer]).tolist()
        held = [
            size if part.spreads else len(part.member_weights)
            for part, size in zip(blend.parts, sizes, strict=True)
        ]
        spreads = np.repeat([part.spreads for part in blend.parts], held)
        for kind, datatype, mask in (("membership", "FP32", spreads), ("nodes", "INT32", ~spreads)):
            if count := int(mask.sum()):
                read = partial(_in_id_order, kind, layer, mask)
                outputs[f"{kind}_{layer + 1}"] = Output(datatype, (count,), read, "layers")
    return outputs


def _typed_labels(model: Model) -> tuple[str, np.ndarray]:
    labels = label_array(model.classes)
    if datatype := {"b": "BOOL", "i": "INT64", "f": "FP64"}.get(labels.dtype.kind):
        return datatype, labels
    return "BYTES", np.array(list(map(label_text, model.classes)), object)


def _in_id_order(kind: str, layer: int, mask: np.ndarray, result: Result) -> np.ndarray:
    assert result.layers is not None
    own = result.layers[layer]
    return np.take_along_axis(getattr(own, kind), own.nodes.argsort(axis=1)[:, mask], axis=1)


class Piece(NamedTuple):
    n_rows: int
    tensors: list[bytes]
    """For each output, its bytes, or its JSON elements without the brackets."""
    warnings: list[str]


class TensorWriter:
    """Writes the outputs that one request asks for; all, if it names none."""

    def __init__(self, request: Inference, model: Model, ignored: list[str]) -> None:
        given = request.parameters or NO_PARAMETERS
        keep, explain = listed(given.keep), listed(given.explain)
        if unknown := [name for name in explain if name not in _EXPLANATIONS]:
            message = f"explain takes {' and '.join(_EXPLANATIONS)} here, not {quoted(unknown[0])}"
            raise InputError(message, [{"code": "bad_option", "option": "explain"}])
        usual = outputs_of(model) | ({} if given.interval is None else _BOUNDS) | (_KEEP if keep else {})
        known = usual | _EXPLANATIONS
        self._head: dict[str, Any] = {"model_name": model.name, "model_version": str(model.version)}
        if ignored:
            self._head["parameters"] = {"ignored_parameters": ", ".join(ignored)}
        if request.id is not None:
            self._head["id"] = request.id.encode(errors="replace").decode()
        all_binary = given.binary_data_output
        self._wanted = {
            name: (known[name], all_binary) for name in (*(() if request.outputs else usual), *explain)
        }
        for asked in request.outputs or ():
            if asked.name not in known:
                if needed := _PARAMETER_OF.get(asked.name):
                    raise bad_request(f"the output {quoted(asked.name)} needs the parameter {quoted(needed)}")
                hint = nearest_hint(asked.name, known) or f"; the outputs are {', '.join(known)}"
                raise bad_request(f"there is no output {quoted(asked.name)}{hint}")
            parameters = asked.parameters or NO_PARAMETERS
            if parameters.classification:
                raise bad_request("the classification extension is not supported; ask for the output 'label'")
            binary = all_binary if parameters.binary_data is None else parameters.binary_data
            self._wanted[asked.name] = known[asked.name], binary
        self.options = RequestOptions(
            explain=tuple(
                dict.fromkeys(own.explanation for own, _ in self._wanted.values() if own.explanation)
            ),
            top_nodes=0,
            threshold=given.threshold,
            allow_absent=given.allow_absent,
            effort=given.effort,
            frozen=listed(given.frozen),
            interval=given.interval,
            keep=keep,
        )

    def piece(self, result: Result, options: Options, first_row: int) -> Piece:
        tensors = [
            _as_binary(own.read(result), own.datatype) if binary else _as_json(own.read(result), first_row)
            for own, binary in self._wanted.values()
        ]
        warnings = [
            f"row {first_row + row}, {warning.message}"
            for row, found in result.warnings.items()
            for warning in found
        ]
        return Piece(len(result), tensors, warnings)

    def size(self, piece: Piece) -> int:
        return sum(map(len, piece.tensors))

    def body(self, pieces: list[Piece]) -> tuple[list[bytes], list[bytes] | None]:
        """The JSON, and the binary tensors if any were asked for."""
        head, n_rows = self._head, sum(piece.n_rows for piece in pieces)
        if count := sum(len(piece.warnings) for piece in pieces):
            first = next(piece.warnings[0] for piece in pieces if piece.warnings)
            head = head | {
                "parameters": head.get("parameters", {}) | {"warnings": count, "first_warning": first}
            }
        text, tensors = [orjson.dumps(head)[:-1], b',"outputs":['], []
        for place, (name, (output, binary)) in enumerate(self._wanted.items()):
            parts = [piece.tensors[place] for piece in pieces]
            facts = {"name": name, "datatype": output.datatype, "shape": [n_rows, *output.row_shape]}
            text.append(b"," * bool(place) + orjson.dumps(facts)[:-1])
            if binary:
                text.append(b',"parameters":{"binary_data_size":%d}}' % sum(map(len, parts)))
                tensors += parts
            else:
                text += [b',"data":[', *parts, b"]}"]
        return [*text, b"]}"], tensors or None


def _as_binary(values: np.ndarray, datatype: str) -> bytes:
    if datatype == "BYTES":
        return b"".join(LENGTH.pack(len(text)) + text for text in map(str.encode, values.tolist()))
    return values.astype(NUMBER_TYPES[datatype], copy=False).tobytes()


def _as_json(values: np.ndarray, first_row: int) -> bytes:
    flat = values.tolist() if values.dtype == object else values.ravel()
    return b"," * bool(first_row) + orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
