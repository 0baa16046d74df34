"""Writes an ONNX graph one operator at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, ValueInfoProto, helper, numpy_helper

from glasswood.errors import ModelError

# Fixed, because a CUDA kernel stops matching when a later opset revises its operator.
OPSET = 18
IR_VERSION = 8
MAX_CONSTANT_BYTES = 1_800_000_000  # protobuf stops at 2 GB

Tensor = str
Operand = Tensor | np.ndarray


def floats(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, dtype=np.float32)


def ints(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, dtype=np.int64)


@dataclass(frozen=True)
class _Node:
    operator: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attributes: dict[str, Any]


class GraphBuilder:
    """Operands are tensors' names, or arrays, which become constants.

    Whatever no output depends on is left out, so an emitter may describe more than a graph needs.
    Shapes never depend on data: reshape with -1 for the rows, since `Shape` would run on the CPU.
    """

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._constants: dict[Tensor, np.ndarray] = {}
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Tensor:
        self._inputs.append(_value_info(name, dtype, shape))
        return name

    def output(self, name: str, tensor: Tensor, dtype: DTypeLike, shape: Sequence[int | str]) -> None:
        self._nodes.append(_Node("Identity", (tensor,), (name,), {}))
        self._outputs.append(_value_info(name, dtype, shape))

    def constant(self, values: np.ndarray) -> Tensor:
        """A name for an array that several operators share."""
        name = f"constant_{len(self._constants)}"
        self._constants[name] = values
        return name

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        return self.multi_op(operator, 1, *operands, **attributes)[0]

    def multi_op(self, operator: str, n_outputs: int, *operands: Operand, **attributes: Any) -> list[Tensor]:
        inputs = tuple(item if isinstance(item, str) else self.constant(item) for item in operands)
        outputs = [f"{operator.lower()}_{len(self._nodes)}_{place}" for place in range(n_outputs)]
        self._nodes.append(_Node(operator, inputs, tuple(outputs), attributes))
        return outputs

    def reshape(self, tensor: Operand, *shape: int) -> Tensor:
        return self.op("Reshape", tensor, ints(shape))

    def cast(self, tensor: Tensor, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return tensors[0] if len(tensors) == 1 else self.op("Concat", *tensors, axis=axis)

    def split(self, tensor: Tensor, sizes: Sequence[int], axis: int) -> list[Tensor]:
        if len(sizes) == 1:
            return [tensor]
        return self.multi_op("Split", len(sizes), tensor, ints(sizes), axis=axis)

    def reduce(self, kind: str, tensor: Tensor, axis: int, keep: bool = False) -> Tensor:
        """`kind` is Sum, Max, Min or Mean."""
        return self.op(f"Reduce{kind}", tensor, ints([axis]), keepdims=int(keep))

    def add_all(self, tensors: Sequence[Tensor]) -> Tensor:
        total = tensors[0]
        for tensor in tensors[1:]:
            total = self.op("Add", total, tensor)
        return total

    def build(self) -> ModelProto:
        needed = {output.name for output in self._outputs}
        nodes = []
        for node in reversed(self._nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                nodes.append(helper.make_node(node.operator, node.inputs, node.outputs, **node.attributes))
        constants = {name: values for name, values in self._constants.items() if name in needed}
        size = sum(values.nbytes for values in constants.values())
        if size > MAX_CONSTANT_BYTES:
            raise ModelError(f"the model needs {size / 1e9:.1f} GB as a graph, and ONNX holds 2 GB at most")
        graph = helper.make_graph(
            nodes[::-1],
            "glasswood",
            self._inputs,
            self._outputs,
            [numpy_helper.from_array(values, name) for name, values in constants.items()],
        )
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="glasswood",
        )


def _value_info(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), list(shape))
