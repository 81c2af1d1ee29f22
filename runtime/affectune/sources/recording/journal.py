"""What a recorder's `events.jsonl` says of the files beside it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from affectune.core.items import Audio
from affectune.sources.files.paths import File, open_bytes, seekable
from affectune.sources.playback import ROUND_SECONDS
from affectune.sources.recording.recorder import EVENTS_FILE, MAX_SILENCE_SECONDS

MAX_LINE_BYTES = 1 << 20
LONGEST_SECONDS = 366 * 86400
# What reading a damaged journal, or the files that it describes, can raise.
DAMAGE = (ValueError, KeyError, TypeError, AttributeError, RuntimeError, ArithmeticError)


def read_events(folder: File) -> Iterator[dict[str, Any]]:
    with open_bytes(folder / EVENTS_FILE) as file:
        # A last line without its end was being written when the power went.
        while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
            if line.strip():
                fields = json.loads(line)
                if not all(abs(fields.get(key, 0)) < LONGEST_SECONDS for key in ("time", "after")):
                    raise ValueError("a time is out of range")
                yield fields


@dataclass
class Journal:
    utc: float | None = None
    # Each signal that was recorded, with the names of its columns if it has several.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Each unbroken run of sound: its time, rate and first frame, and the frames of silence before it.
    audio_runs: list[dict[str, Any]] = field(default_factory=list)
    markers: list[tuple[float, str, float | None]] = field(default_factory=list)

    def read(self, folder: File) -> None:
        """What came before any damage is kept."""
        for fields in read_events(folder):
            if fields["kind"] == "signal" and "seen" not in fields:
                self.columns[fields["signal"]] = tuple(fields.get("columns", ()))
            elif fields["kind"] == "audio" and "seen" not in fields:
                self.audio_runs.append(fields)
            elif fields["kind"] == "start" and (utc := fields.get("data", fields).get("utc")):
                self.utc = float(utc)
            elif fields["kind"] == "marker":
                self.markers.append(
                    (fields["time"], str(fields.get("label", "")), float(fields.get("duration", 0)))
                )

    def leaves_out_gaps(self) -> bool:
        """Whether the sound file is shorter than the time that it covers."""
        with suppress(*DAMAGE):
            return any(
                run["time"] - run["frame"] / run["rate"] > MAX_SILENCE_SECONDS for run in self.audio_runs
            )
        return False

    def audio(self, path: File, name: str = Audio.signal) -> Iterator[Audio]:
        """Give the sound recorded under an `owned_name`, each run at its own time."""
        import soundfile

        runs = [run for run in self.audio_runs if run.get("signal", Audio.signal) == name]
        with soundfile.SoundFile(seekable(path)) as file:
            ends = [run["frame"] - run["silence"] for run in runs[1:]]
            for run, end in zip(runs, [*ends, file.frames], strict=False):
                end, block = min(end, file.frames), int(ROUND_SECONDS * file.samplerate)
                for frame in range(run["frame"], end, block):
                    file.seek(frame)
                    values = file.read(min(block, end - frame), "float32", always_2d=True)[:, 0]
                    yield Audio(run["time"] + (frame - run["frame"]) / run["rate"], run["rate"], values)
