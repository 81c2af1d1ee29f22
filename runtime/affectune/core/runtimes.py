"""Importing ONNX Runtime and TFLite, and starting the latter, without their telemetry or their chatter."""

import importlib.util
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

from affectune.core.errors import require

STANDARD_ERROR = 2


def package_of(engine: str) -> str:
    if engine == "onnx":
        return "onnxruntime"
    only_old = not importlib.util.find_spec("ai_edge_litert") and importlib.util.find_spec("tflite_runtime")
    return "tflite_runtime" if only_old else "ai_edge_litert"


def import_engine(engine: str) -> ModuleType:
    package = package_of(engine)
    if engine == "tflite":
        with warnings.catch_warnings():
            # On Python 3.10, which JetPack 6 has, it would announce its own plans at every start.
            warnings.simplefilter("ignore", FutureWarning)
            return require(f"{package}.interpreter", engine)
    # Read at import: later, nothing stops the telemetry of onnxruntime 1.29 and newer.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return require(package, engine)


def tflite_interpreter(content: bytes, threads: int, xnnpack: bool = False) -> Any:
    """Load a graph. XNNPACK runs a large one three times as fast, and gains nothing on a GRU's step."""
    runtime = import_engine("tflite")
    resolver = getattr(runtime.OpResolverType, "AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    with _standard_error_closed() if xnnpack else nullcontext():
        interpreter = runtime.Interpreter(
            model_content=content, num_threads=threads, experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
    return interpreter


@contextmanager
def _standard_error_closed() -> Iterator[None]:
    """XNNPACK announces itself there from C, and has no switch for that."""
    with Path(os.devnull).open("wb") as nowhere:
        kept = os.dup(STANDARD_ERROR)
        os.dup2(nowhere.fileno(), STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(kept, STANDARD_ERROR)
            os.close(kept)
