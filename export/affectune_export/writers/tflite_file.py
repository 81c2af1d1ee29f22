"""Networks as TFLite, built by hand, so that TensorFlow is not needed."""

from functools import partial
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from affectune_export.writers.weights import Weights, quantise_rows


def _make(kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


class TfliteGraph:
    """Builds a graph as `OnnxGraph` does, and takes its names of operators too."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        # Each kind of operator in use, and its place in the file's list of them.
        self.codes: dict[int, int] = {}
        self.inputs: list[int] = []
        # By convention the first buffer is empty.
        self.buffers = [_make("Buffer")]

    def tensor(self, *shape: int, name: str = "", **fields: Any) -> int:
        name = name or f"t{len(self.tensors)}"
        self.tensors.append(_make("Tensor", shape=list(shape), name=name, **fields))
        return len(self.tensors) - 1

    def input(self, name: str, *shape: int) -> int:
        self.inputs.append(self.tensor(*shape, name=name))
        return self.inputs[-1]

    def constant(self, value: np.ndarray) -> int:
        self.buffers.append(_make("Buffer", data=np.frombuffer(value.tobytes(), np.uint8)))
        kind = getattr(schema.TensorType, value.dtype.name.upper())
        return self.tensor(*value.shape, type=kind, buffer=len(self.buffers) - 1)

    def apply(self, operator: str, *inputs: int, shape: Any = None, options: str = "", **fields: Any) -> int:
        """Add an operator. Its result has the shape of its first input, unless one is given."""
        code = getattr(schema.BuiltinOperator, "LOGISTIC" if operator == "Sigmoid" else operator.upper())
        kind = self.codes.setdefault(code, len(self.codes))
        result = self.tensor(*(shape or self.tensors[inputs[0]].shape))
        added = _make("Operator", opcodeIndex=kind, inputs=list(inputs), outputs=[result])
        if options:
            added.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            added.builtinOptions = _make(options, **fields)
        self.operators.append(added)
        return result

    def dense(self, rows: int, matrix: np.ndarray, bias: np.ndarray) -> int:
        shape = (self.tensors[rows].shape[0], len(bias))
        product = partial(self.apply, "FULLY_CONNECTED", rows, shape=shape, options="FullyConnectedOptions")

        if not self.int8:
            return product(self.constant(matrix), self.constant(bias))
        whole, step = quantise_rows(matrix)
        stored = self.constant(whole)
        # A constant's DEQUANTIZE runs once, at the first step; each row's own step is applied to the product.
        self.tensors[stored].quantization = _make("QuantizationParameters", scale=[1.0], zeroPoint=[0])
        unscaled = product(self.apply("DEQUANTIZE", stored), self.constant(np.zeros_like(bias)))
        scaled = self.apply("MUL", unscaled, self.constant(step.T))
        return self.apply("ADD", scaled, self.constant(bias[None]))

    def gather(self, rows: int, windows: np.ndarray) -> int:
        """Put the rows of each window side by side."""
        width, places = self.tensors[rows].shape[1], self.constant(windows.astype(np.int32))
        gathered = self.apply("GATHER", rows, places, shape=(*windows.shape, width))
        return self.reshape(gathered, len(windows), windows.shape[1] * width)

    def total(self, rows: int) -> int:
        axis, shape = self.constant(np.array([0], np.int32)), (1, self.tensors[rows].shape[1])
        return self.apply("SUM", rows, axis, shape=shape, options="ReducerOptions", keepDims=True)

    def reshape(self, tensor: int, *shape: int) -> int:
        return self.apply("RESHAPE", tensor, self.constant(np.array(shape, np.int32)), shape=shape)

    def gru_step(self, row: int, state: int, on_input: tuple, on_state: tuple) -> int:
        def gates(source: int, matrix: np.ndarray, bias: np.ndarray) -> list[int]:
            pairs = np.split(matrix, 3), np.split(bias, 3)
            return [self.dense(source, *gate) for gate in zip(*pairs, strict=True)]

        fresh, held = gates(row, *on_input), gates(state, *on_state)
        reset, update = (self.apply("LOGISTIC", self.apply("ADD", fresh[at], held[at])) for at in (0, 1))
        new = self.apply("TANH", self.apply("ADD", fresh[2], self.apply("MUL", reset, held[2])))
        return self.apply("ADD", new, self.apply("MUL", update, self.apply("SUB", state, new)))

    def serialise(self, *outputs: int) -> bytes:
        """Give the file. Without any outputs, the last tensor is one."""
        ends = {"inputs": self.inputs, "outputs": list(outputs or [len(self.tensors) - 1])}
        graph = _make("SubGraph", tensors=self.tensors, operators=self.operators, **ends)
        codes = [_make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in self.codes]
        model = _make("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def to_tflite(weights: Weights, int8: bool) -> bytes:
    """Write one step of an encoder's network, with the state as an input and an output."""
    graph = TfliteGraph(int8)
    (width, columns), depth = weights.embed[0].shape, len(weights.layers)
    inputs, state = graph.input("inputs", 1, columns), graph.input("state", depth, width)
    row, states = graph.dense(inputs, *weights.embed), []
    for number, layer in enumerate(weights.layers):
        corner, size = (graph.constant(np.array(pair, np.int32)) for pair in ((number, 0), (1, width)))
        row = graph.gru_step(row, graph.apply("SLICE", state, corner, size, shape=(1, width)), *layer)
        states.append(row)
    ratings = graph.apply("TANH", graph.dense(row, *weights.output))
    joined = graph.apply("CONCATENATION", *states, shape=(depth, width), options="ConcatenationOptions")
    return graph.serialise(ratings, joined)
