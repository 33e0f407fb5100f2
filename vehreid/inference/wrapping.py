"""Giving a foreign graph the input and the output of an export."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper

from vehreid.inference.foreign_network import ForeignNetwork
from vehreid.inference.onnx_model import INPUT, OUTPUT
from vehreid.models.imported import ImportedArchitecture

_THEIRS = "network/"  # before each of the graph's own names, so that none is one of ours
_WEIGHTS_ARE_NO_INPUTS = 4  # from this version of the file format on


def wrap(
    network: ForeignNetwork, architecture: ImportedArchitecture, output: str, width: int
) -> onnx.ModelProto:
    """The added operators mean the same in every opset, so the graph keeps its own."""
    model = onnx.ModelProto()
    model.CopyFrom(network.model)
    model.ir_version = max(model.ir_version, _WEIGHTS_ARE_NO_INPUTS)
    graph = compose.add_prefix_graph(model.graph, _THEIRS, inplace=True)

    before = _Steps(graph, INPUT)
    if architecture.bgr:
        before.add("Gather", np.array([2, 1, 0], np.int64), axis=1)
    mean, std = np.reshape([architecture.mean, architecture.std], (2, 3, 1, 1))
    rounding = 0.5 if network.input_type == np.uint8 else 0  # since Cast truncates
    before.add("Mul", (architecture.scale / std).astype(np.float32))
    before.add("Add", (rounding - mean / std).astype(np.float32))
    if network.channels_last:
        before.add("Transpose", perm=[0, 2, 3, 1])
    input_type = helper.np_dtype_to_tensor_dtype(network.input_type)
    before.add("Cast", to=input_type, result=_THEIRS + network.input)

    after = _Steps(graph, _THEIRS + output)
    after.add("Cast", to=TensorProto.FLOAT)
    after.add("Reshape", np.array([-1, width], np.int64))
    after.add("LpNormalization", axis=1, p=2, result=OUTPUT)

    batch = network.batch_size or "batch"
    shapes = {INPUT: [batch, 3, *architecture.image_size], OUTPUT: [batch, width]}
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    nodes = [*before.nodes, *graph.node, *after.nodes]
    for field, values in {"node": nodes, "input": ends[:1], "output": ends[1:]}.items():
        graph.ClearField(field)
        getattr(graph, field).extend(values)
    del graph.value_info[:]  # shapes that may hold only for the batch that was traced
    return model


class _Steps:
    """Operators of which each works on the result of the one before."""

    def __init__(self, graph: onnx.GraphProto, start: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._graph, self._last = graph, start

    def add(
        self, operator: str, constant: NDArray[Any] | None = None, result: str = "", **settings: Any
    ) -> None:
        name, inputs = f"{operator}({self._last})", [self._last]
        if constant is not None:
            inputs.append(f"{name}.constant")
            self._graph.initializer.append(numpy_helper.from_array(constant, inputs[-1]))
        self._last = result or name
        self.nodes.append(helper.make_node(operator, inputs, [self._last], **settings))
