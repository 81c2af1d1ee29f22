"""What a board asks of the runtime."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    name: str = "desktop"
    engine: str = "onnx"
    provider: str = "CPUExecutionProvider"
    threads: int = 1
    precision: str = "float"
    pool_bytes: int = 64_000_000


def load_profile(device: str | None = None) -> Profile:
    return Profile()
