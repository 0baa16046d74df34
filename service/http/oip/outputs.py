"""A model's outputs as tensors: those of model.onnx, and `label`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import orjson

from glasswood.errors import nearest_hint, quoted
from glasswood.predict.classes import label_array, label_text
from glasswood.predict.model import Model
from glasswood.predict.options import Options
from glasswood.predict.result import Result
from service.http.oip.inputs import LENGTH, NO_PARAMETERS, NUMBER_TYPES, Inference
from service.refusals import bad_request


@dataclass(frozen=True)
class Output:
    datatype: str
    row_shape: tuple[int, ...]
    read: Callable[[Result], np.ndarray]
    needs_layers: bool = False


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
                outputs[f"{kind}_{layer + 1}"] = Output(datatype, (count,), read, needs_layers=True)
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
        known = outputs_of(model)
        self._head: dict[str, Any] = {"model_name": model.name, "model_version": str(model.version)}
        if ignored:
            self._head["parameters"] = {"ignored_parameters": ", ".join(ignored)}
        if request.id is not None:
            self._head["id"] = request.id.encode(errors="replace").decode()
        all_binary = (request.parameters or NO_PARAMETERS).binary_data_output
        self._wanted = {} if request.outputs else {name: (own, all_binary) for name, own in known.items()}
        for asked in request.outputs or ():
            if asked.name not in known:
                hint = nearest_hint(asked.name, known) or f"; the outputs are {', '.join(known)}"
                raise bad_request(f"there is no output {quoted(asked.name)}{hint}")
            parameters = asked.parameters or NO_PARAMETERS
            if parameters.classification:
                raise bad_request("the classification extension is not supported; ask for the output 'label'")
            binary = all_binary if parameters.binary_data is None else parameters.binary_data
            self._wanted[asked.name] = known[asked.name], binary
        self.needs_layers = any(output.needs_layers for output, _ in self._wanted.values())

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
