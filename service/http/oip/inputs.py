"""An inference request, and its tensors as a model's columns."""

import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import chain, islice, pairwise
from typing import Annotated, Any

import msgspec
import numpy as np

from glasswood.columns.binding import find_column
from glasswood.columns.cells import native
from glasswood.columns.coded import Coded
from glasswood.columns.frames import Cells
from glasswood.columns.kinds import CategoryColumn, Column
from glasswood.errors import GlasswoodError, InputError, quoted
from glasswood.predict.model import Model
from glasswood.predict.options import DEFAULT_EFFORT
from service.http.oip.schemas import Datatype
from service.predict.json_input import converted, parse_body
from service.refusals import Refusal, bad_request
from service.sent import Sent

NUMBER_TYPES = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
LENGTH = struct.Struct("<I")
"""Before each element of a binary BYTES tensor."""

_Size = Annotated[int, msgspec.Meta(ge=0, lt=1 << 40)]
_Names = str | list[str]
"""The protocol's parameters are scalars, so a list may also be text with commas."""
_NO_TEXT = "None"  # what tritonclient sends for a missing string


class _Parameters(msgspec.Struct, frozen=True):
    """Those of a request, an input or an output. Clients may add others of their own."""

    binary_data_size: _Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    classification: int = 0
    threshold: float | None = None
    allow_absent: bool = False
    interval: float | None = None
    effort: int = DEFAULT_EFFORT
    explain: _Names = ""
    frozen: _Names = ""
    keep: _Names = ""


NO_PARAMETERS = _Parameters()

_OPTIONS = ("threshold", "allow_absent")
_READ = {
    "request": {*_OPTIONS, "interval", "effort", "explain", "frozen", "keep", "binary_data_output"},
    "inputs": {"binary_data_size"},
    "outputs": {"binary_data", "classification"},
}
_MOST_IGNORED = 20


class _Input(msgspec.Struct):
    name: str
    shape: Annotated[list[_Size], msgspec.Meta(max_length=8)]
    datatype: Datatype
    parameters: _Parameters | None = None
    data: list[Any] | None = None


class _Output(msgspec.Struct):
    name: str
    parameters: _Parameters | None = None


class Inference(msgspec.Struct):
    inputs: list[_Input]
    outputs: list[_Output] | None = None
    parameters: _Parameters | None = None
    id: str | None = None


def parse_inference(
    body: bytes, header_length: bytes | None, max_rows: int
) -> tuple[Inference, memoryview, list[str]]:
    """The request, the binary tensors that follow it, and the names of parameters that have no effect."""
    end = len(body)
    if header_length is not None:
        if not (header_length.isdigit() and len(header_length) < 20 and int(header_length) <= len(body)):
            raise _bad_tensor("Inference-Header-Content-Length must be a number of bytes within the body")
        end = int(header_length)
    given = parse_body(body[:end], max_rows)
    return converted(given, Inference), memoryview(body)[end:], _ignored_parameters(given)


def _ignored_parameters(given: dict[str, Any]) -> list[str]:
    """A misspelt option is refused instead, since ignoring it would change the answer."""
    ignored: dict[str, None] = {}
    for place, known in _READ.items():
        for holder in [given] if place == "request" else given.get(place) or ():
            ignored |= {name: None for name in holder.get("parameters") or () if name not in known}
    names = [name[:100].encode(errors="replace").decode() for name in islice(ignored, _MOST_IGNORED)]
    for name in names:
        if name not in _OPTIONS and (meant := get_close_matches(name.casefold(), _OPTIONS, 1, cutoff=0.8)):
            message = f"there is no parameter {quoted(name)}; did you mean {quoted(meant[0])}?"
            raise InputError(message, [{"code": "bad_option", "option": name}])
    return names


def listed(names: _Names) -> tuple[str, ...]:
    return tuple(filter(None, names.split(",")) if isinstance(names, str) else names)


def count_rows(request: Inference, model: Model) -> int:
    """Inputs that the model does not read may have any shape."""
    used = [request.inputs[place] for place in _places(request, model) if place is not None]
    if not used:
        raise bad_request("no input is named for a column of the model")
    for tensor in used:
        if not _is_column(tensor):
            raise bad_request(
                f"input {quoted(tensor.name)} has shape {tensor.shape}; a column is [N] or [N, 1]"
            )
        if tensor.shape[0] != used[0].shape[0]:
            sizes = f"{tensor.shape[0]} rows, and {quoted(used[0].name)} has {used[0].shape[0]}"
            raise bad_request(f"input {quoted(tensor.name)} has {sizes}")
    return used[0].shape[0]


def code_inputs(request: Inference, binary: memoryview, model: Model, n_rows: int) -> tuple[Sent, Coded]:
    """After `count_rows` has checked the shapes."""
    sizes = [(tensor.parameters or NO_PARAMETERS).binary_data_size for tensor in request.inputs]
    if (stated := sum(size or 0 for size in sizes)) != len(binary):
        raise _bad_tensor(f"the inputs' binary_data_size add up to {stated}, but {len(binary)} bytes follow")
    starts = np.cumsum([0, *(size or 0 for size in sizes)]).tolist()
    tensors = _Tensors(request.inputs, [binary[start:stop] for start, stop in pairwise(starts)], n_rows)
    columns = {
        column.name: tensors.cells(place, column)
        for column, place in zip(model.manifest.columns, _places(request, model), strict=True)
        if place is not None
    }
    return tensors, model.coder.code(columns, allow_absent=True)


class _Tensors(Sent):
    """An input that the model does not read is decoded only if something else wants it."""

    def __init__(self, inputs: list[_Input], binaries: list[memoryview], n_rows: int) -> None:
        self._inputs, self._binaries = inputs, binaries
        self._decoded: dict[int, Cells] = {}
        self._columns = [
            place for place, tensor in enumerate(inputs) if _is_column(tensor) and tensor.shape[0] == n_rows
        ]
        super().__init__(None, [inputs[place].name for place in self._columns])

    def cells(self, place: int, column: Column | None = None) -> Cells:
        if place not in self._decoded:
            tensor = self._inputs[place]
            is_json = (tensor.parameters or NO_PARAMETERS).binary_data_size is None
            cells = _json_cells(tensor) if is_json else _binary_cells(tensor, self._binaries[place])
            self._decoded[place] = _without_none(cells, column) if tensor.datatype == "BYTES" else cells
        return self._decoded[place]

    def rows(self, start: int, stop: int) -> list[tuple[Any, ...]]:
        columns = []
        for place in self._columns:
            cells = [None] * (stop - start)
            with suppress(GlasswoodError):
                cells = _as_list(self.cells(place)[start:stop])
            columns.append(cells)
        return list(zip(*columns, strict=True))

    def kept(self, keep: Sequence[str]) -> dict[str, Cells]:
        places = {name: self._columns[find_column(name, self.names, "keep")] for name in keep}
        return {name: _as_list(self.cells(place)) for name, place in places.items()}


def _is_column(tensor: _Input) -> bool:
    return bool(tensor.shape) and math.prod(tensor.shape[1:]) == 1


def _as_list(cells: Cells) -> list[Any]:
    """A narrow float becomes the number that it is written as: 0.1, not 0.10000000149."""
    if isinstance(cells, list):
        return cells
    return list(map(native, cells)) if cells.dtype in (np.float16, np.float32) else cells.tolist()


def _places(request: Inference, model: Model) -> tuple[int | None, ...]:
    allow_absent = (request.parameters or NO_PARAMETERS).allow_absent
    return model.coder.bind([tensor.name for tensor in request.inputs], allow_absent=allow_absent)


def _json_cells(tensor: _Input) -> list[Any]:
    cells = tensor.data
    if cells is None:
        raise bad_request(f"input {quoted(tensor.name)} has neither data nor binary_data_size")
    while set(map(type, cells)) == {list} and set(map(len, cells)) == {1}:
        cells = list(chain.from_iterable(cells))
    if len(cells) != tensor.shape[0]:
        raise bad_request(f"input {quoted(tensor.name)} has shape {tensor.shape}, but {len(cells)} elements")
    return cells


def _binary_cells(tensor: _Input, raw: memoryview) -> Any:
    n_rows, kind = tensor.shape[0], NUMBER_TYPES.get(tensor.datatype)
    misfit = f"input {quoted(tensor.name)}: its {len(raw)} bytes are not {n_rows} of {tensor.datatype}"
    if kind is not None:
        if len(raw) != n_rows * kind.itemsize:
            raise _bad_tensor(misfit)
        return np.frombuffer(raw, np.uint8) != 0 if tensor.datatype == "BOOL" else np.frombuffer(raw, kind)
    cells, end = [], 0
    try:
        for _ in range(n_rows):
            start = end + LENGTH.size
            end = start + LENGTH.unpack_from(raw, end)[0]
            cells.append(str(raw[start:end], "utf-8"))
    except struct.error:
        raise _bad_tensor(misfit) from None
    except UnicodeError:
        raise _bad_tensor(f"input {quoted(tensor.name)}: element {len(cells)} is not UTF-8") from None
    if end != len(raw):
        raise _bad_tensor(misfit)
    return cells


def _without_none(cells: list[Any], column: Column | None) -> list[Any]:
    if _NO_TEXT not in cells or (
        isinstance(column, CategoryColumn) and _NO_TEXT in column.categories + column.rare
    ):
        return cells
    return [None if cell == _NO_TEXT else cell for cell in cells]


def _bad_tensor(message: str) -> Refusal:
    return Refusal(400, "bad_tensor", message)
