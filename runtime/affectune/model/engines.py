"""ONNX Runtime and TFLite behind one call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.profiles import CPU
from affectune.core.runtimes import import_engine, tflite_interpreter

# (inputs (rows, columns), state (layers, 1, width)) -> (ratings (rows, 2), hidden (rows, width), new state)
Network = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
# From a batch of inputs to their vectors.
Graph = Callable[[np.ndarray], np.ndarray]


def _session(content: bytes, threads: int, provider: str) -> Any:
    runtime = import_engine("onnx")
    available = runtime.get_available_providers()
    if provider not in available:
        raise AffectuneError(
            f"this onnxruntime has no {provider}, only {', '.join(available)}; "
            "install a build that has it, or change the profile's provider"
        )
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 3
    graph = runtime.InferenceSession(content, options, providers=[provider])
    if graph.get_providers()[0] != provider:
        raise AffectuneError(f"{provider} did not start; check its drivers, or change the profile's provider")
    if provider == CPU:  # It keeps the file's bytes only to fall back on the CPU.
        graph._model_bytes = None
    return graph


def load_onnx(content: bytes, threads: int = 1, provider: str = CPU) -> Network:
    session = _session(content, threads, provider)
    outputs = [output.name for output in session.get_outputs()]
    return lambda inputs, state: tuple(session.run(outputs, {"inputs": inputs, "state": state}))


def load_tflite(content: bytes, threads: int = 1, provider: str = CPU) -> Network:
    interpreter = tflite_interpreter(content, threads)
    row_in, state_in = (tensor["index"] for tensor in interpreter.get_input_details())
    rating_out, state_out = (tensor["index"] for tensor in interpreter.get_output_details())

    def run(inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ratings = np.empty((len(inputs), 2), np.float32)
        hidden = np.empty((len(inputs), state.shape[2]), np.float32)
        flat = state[:, 0]
        for row in range(len(inputs)):
            interpreter.set_tensor(row_in, inputs[row : row + 1])
            interpreter.set_tensor(state_in, flat)
            interpreter.invoke()
            flat = interpreter.get_tensor(state_out)
            ratings[row], hidden[row] = interpreter.get_tensor(rating_out), flat[-1]
        return ratings, hidden, flat[:, None]

    return run


def load_onnx_graph(content: bytes, threads: int = 1, provider: str = CPU) -> Graph:
    session = _session(content, threads, provider)
    source, result = session.get_inputs()[0].name, session.get_outputs()[0].name
    return lambda batch: session.run([result], {source: batch})[0]


def load_tflite_graph(content: bytes, threads: int = 1, provider: str = CPU) -> Graph:
    """Its shapes are fixed, so it takes a batch one input at a time."""
    interpreter = tflite_interpreter(content, threads, xnnpack=True)
    source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

    def run(batch: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(batch), *result["shape"][1:]), np.float32)
        for row in range(len(batch)):
            interpreter.set_tensor(source["index"], batch[row : row + 1])
            interpreter.invoke()
            vectors[row] = interpreter.get_tensor(result["index"])[0]
        return vectors

    return run


ENGINES = {"onnx": load_onnx, "tflite": load_tflite}
GRAPH_ENGINES = {"onnx": load_onnx_graph, "tflite": load_tflite_graph}
