"""How much memory a graph needs for each row, which decides how many rows a run may take."""

import math

from onnx import ModelProto, helper, shape_inference

_SHAPE_SIZED = 128  # constants up to this size may be shapes or axes, whose values inference needs


def widest_row(model: ModelProto) -> int:
    """The size of the graph's largest intermediate tensor, in numbers per row."""
    return max(count for count, _ in _row_tensors(model).values())


def peak_row_bytes(model: ModelProto) -> int:
    """The most bytes per row that are in use at once, if the nodes run in the order given."""
    sizes = {name: count * itemsize for name, (count, itemsize) in _row_tensors(model).items()}
    last_user = {name: place for place, node in enumerate(model.graph.node) for name in node.input}
    live = peak = 0
    for place, node in enumerate(model.graph.node):
        live += sum(sizes.get(name, 0) for name in node.output)
        peak = max(peak, live)
        live -= sum(sizes.get(name, 0) for name in set(node.input) if last_user[name] == place)
    return peak


def weight_bytes(model: ModelProto) -> int:
    """With each constant padded, as onnxruntime's allocator pads it."""
    return sum(tensor.ByteSize() + 256 for tensor in model.graph.initializer)


def _row_tensors(model: ModelProto) -> dict[str, tuple[int, int]]:
    """For each intermediate tensor of a run on one row, how many numbers it has, and the bytes of each."""
    graph = model.graph
    small = [tensor for tensor in graph.initializer if math.prod(tensor.dims) <= _SHAPE_SIZED]
    # Large constants go in as inputs, or inference would copy them all.
    inputs = [
        helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in graph.initializer
        if math.prod(tensor.dims) > _SHAPE_SIZED
    ]
    for given in graph.input:
        kind = given.type.tensor_type
        shape = [dim.dim_value or 1 for dim in kind.shape.dim]
        inputs.append(helper.make_tensor_value_info(given.name, kind.elem_type, shape))
    light = helper.make_model(
        helper.make_graph(graph.node, "", inputs, [], small), opset_imports=model.opset_import
    )
    kinds = {
        tensor.name: tensor.type.tensor_type
        for tensor in shape_inference.infer_shapes(light).graph.value_info
    }
    return {
        name: (
            math.prod(dim.dim_value or 1 for dim in kind.shape.dim),
            helper.tensor_dtype_to_np_dtype(kind.elem_type).itemsize,
        )
        for name, kind in kinds.items()
    }
