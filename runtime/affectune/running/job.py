"""What a user asks of a run."""

from dataclasses import dataclass
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.sinks import takes_commands


@dataclass(frozen=True)
class Job:
    """Each field is the option of `affectune run` with that name."""

    sources: tuple[str, ...]
    person: str | None = None
    out: tuple[str, ...] = ()
    record: Path | None = None
    realtime: bool = False
    no_corrections: bool = False
    commands: tuple[str, ...] = ()
    measures: bool = False
    any_voice: bool = False
    rest: str | None = None
    model: Path | None = None
    engine: str | None = None
    device: str | None = None
    rate: float | None = None
    time: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    span: float | None = None
    force: bool = False

    def __post_init__(self) -> None:
        if self.commands and "-" not in self.sources and not any(map(takes_commands, self.out)):
            raise AffectuneError(
                "no command could come in; add the source -, or an MQTT or Home Assistant --out"
            )
        if "rating" in self.commands and self.no_corrections:
            raise AffectuneError("--commands rating and --no-corrections contradict each other; keep one")
