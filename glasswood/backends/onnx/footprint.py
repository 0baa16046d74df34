"""How much memory a graph needs for each row, which decides how many rows a run may take."""

import math

from onnx import ModelProto, helper, shape_inference

_SHAPE_SIZED = 128  # constants up to this size may be shapes or axes, whose values inference needs


def widest_row(model: ModelProto) -> int:
    """The size of the graph's largest intermediate tensor, in numbers per row."""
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
    return max(
        math.prod(dim.dim_value or 1 for dim in tensor.type.tensor_type.shape.dim)
        for tensor in shape_inference.infer_shapes(light).graph.value_info
    )
