"""Networks as ONNX, built by hand, since torch's own exporter would fix a GRU's length.

IR 8 and opset 14 load in onnxruntime 1.16 on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, load_from_string, numpy_helper

from affectune_export.writers.weights import Weights, quantise_rows


class OnnxGraph:
    """Builds a graph, operator by operator. With `int8`, its matrices are stored as whole numbers."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []

    def input(self, name: str, *shape: int | str) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, value: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def apply(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def matrix(self, value: np.ndarray) -> str:
        if not self.int8:
            return self.constant(value)
        whole, step = quantise_rows(value)
        floats = self.apply("Cast", self.constant(whole), to=TensorProto.FLOAT)
        return self.apply("Mul", floats, self.constant(step))

    def dense(self, rows: str, matrix: np.ndarray, bias: np.ndarray, output: str = "") -> str:
        return self.apply("Gemm", rows, self.matrix(matrix), self.constant(bias), output=output, transB=1)

    def gather(self, rows: str, windows: np.ndarray) -> str:
        """Put the rows of each window side by side."""
        return self.apply("Flatten", self.apply("Gather", rows, self.constant(windows.astype(np.int64))))

    def total(self, rows: str) -> str:
        return self.apply("ReduceSum", rows, self.constant(np.array([0], np.int64)))

    def reshape(self, value: str, *shape: int) -> str:
        return self.apply("Reshape", value, self.constant(np.array(shape, np.int64)))

    def serialise(self, **outputs: Sequence[int | str]) -> bytes:
        """Give the file. The outputs are named values, with their shapes. Without any, the last value is."""
        outputs = outputs or {self.nodes[-1].output[0]: (1, "columns")}
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, outputs[name]) for name in outputs]
        graph = helper.make_graph(self.nodes, "affectune", self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 14)]
        return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


def to_onnx(weights: Weights, int8: bool) -> bytes:
    """Write an encoder's network, over any number of rows."""
    graph = OnnxGraph(int8)
    apply, constant = graph.apply, graph.constant
    width, columns = weights.embed[0].shape
    state_shape = (len(weights.layers), 1, width)
    inputs, states = graph.input("inputs", "rows", columns), graph.input("state", *state_shape)
    second_axis = constant(np.array([1], np.int64))
    rows = apply("Unsqueeze", graph.dense(inputs, *weights.embed), second_axis)
    for number, (on_input, on_state) in enumerate(weights.layers):
        matrices = [graph.matrix(_swapped(pair[0])[None]) for pair in (on_input, on_state)]
        bias = constant(np.hstack([_swapped(on_input[1]), _swapped(on_state[1])])[None])
        state = apply("Gather", states, constant(np.array([number], np.int64)))
        rows = apply("GRU", rows, *matrices, bias, "", state, hidden_size=width, linear_before_reset=1)
        graph.nodes[-1].output.append(f"state{number}")
        rows = apply("Squeeze", rows, second_axis)
    hidden = apply("Squeeze", rows, second_axis, output="hidden")
    apply("Tanh", graph.dense(hidden, *weights.output), output="ratings")
    apply("Concat", *(f"state{number}" for number in range(len(weights.layers))), output="new_state", axis=0)
    return graph.serialise(ratings=("rows", 2), hidden=("rows", width), new_state=state_shape)


def from_onnx(content: bytes) -> Weights:
    """Read back the weights in a file that `to_onnx` wrote."""
    graph = load_from_string(content).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    dense, layers = [], []
    for node in graph.node:
        if node.op_type == "Cast":
            values[node.output[0]] = values[node.input[0]].astype(np.float32)
        elif node.op_type == "Mul":
            values[node.output[0]] = values[node.input[0]] * values[node.input[1]]
        elif node.op_type == "Gemm":
            dense.append((values[node.input[1]], values[node.input[2]]))
        elif node.op_type == "GRU":
            *matrices, biases = (values[name][0] for name in node.input[1:4])
            on_input, on_state = zip(map(_swapped, matrices), map(_swapped, np.split(biases, 2)), strict=True)
            layers.append((on_input, on_state))
    return Weights(dense[0], layers, dense[1])


def _swapped(gates: np.ndarray) -> np.ndarray:
    """Swap the first two gates: torch puts the reset gate first, and ONNX the update gate."""
    first, second, new = np.split(gates, 3)
    return np.concatenate([second, first, new])
