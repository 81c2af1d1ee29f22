"""Whole readings from live sensors: against their replay, and across hours without a strap."""

from pathlib import Path

import numpy as np

from affectune.sources.live.mic import AudioClock
from affectune.sources.open import open_sources
from affectune.sources.sim import SimulatedWearer
from affectune.stream.stream import Stream
from helpers.rigs import Bench, joined

ITEMS = list(SimulatedWearer(start=200).items(60))


def microphone(port):
    clock = AudioClock(port, 16000)
    for index, block in enumerate(joined(ITEMS, "audio", "values").reshape(-1, 1600), 1):
        if not 200 < index < 230:
            yield index * 0.10005 + 0.03
            clock.deliver(block, port.now(), overflowed=index == 230)


def sensor(port, signal, size, start=0.0, stall=(0, 0)):
    times, values = joined(ITEMS, signal, "times"), joined(ITEMS, signal, "values")
    for first in range(0, len(times), size):
        stamps = times[first : first + size]
        yield start + (stall[1] if stall[0] < stamps[-1] < stall[1] else stamps[-1])
        port.observe(stamps[-1])
        port.send(signal, values[first : first + size], stamps)


def numbers(rows):
    return np.array(
        [[row.time, row.valence, row.arousal, row.valence_sd, row.arousal_sd] for row in rows], float
    )


def test_a_replay_gives_the_live_rows_with_late_samples_gaps_markers_and_corrections(tmp_path, cli):
    cli("calibrate", "ann", "sim,seconds=60")
    bench, live = Bench("mic", "strap", "skin"), []
    mic, strap, skin = bench.ports
    senders = microphone(mic), sensor(strap, "ecg", 73, stall=(30, 34)), sensor(skin, "eda", 2, start=0.3)
    with Stream("ann", record=tmp_path / "take") as stream:
        acts = [
            (15, lambda: stream.rate(0.9, -0.9)),
            (17, lambda: skin.event("marker", label="=go")),
            (25, lambda: stream.rate(-0.5, None)),
            (28, stream.undo),
            (36, lambda: stream.mute("audio", 37.2, 39)),
            (45, stream.reset),
        ]
        for item in bench.play(*senders):
            live += stream.feed(item)
            if acts and stream.time >= acts[0][0]:
                acts.pop(0)[1]()
    assert '"late"' in (tmp_path / "take/events.jsonl").read_text()
    with Stream("ann") as stream, open_sources([tmp_path / "take"]) as source:
        items = list(source.items())
        replayed = [row for rows in stream.play(items) for row in rows]
    assert sum(bool(row.encoders) for row in live) > 110
    np.testing.assert_allclose(numbers(replayed), numbers(live), atol=1e-4)
    assert [row.signals.keys() for row in replayed] == [row.signals.keys() for row in live]
    assert [item.data["label"] for item in items if getattr(item, "kind", "") == "marker"] == ["=go"]


def test_a_strap_that_returns_after_hours_starts_afresh():
    """But for the hour baseline, which fades with the clock, and which a model of format 1 does not read."""

    def rows(*starts):
        bench = Bench("strap")
        senders = (sensor(bench.ports[0], "ecg", 73, start) for start in starts)
        with Stream(model=Path(__file__).parents[2] / "format1" / "model") as stream:
            return numbers([row for rows in stream.play(bench.play(*senders)) for row in rows])

    returned, fresh = rows(0, 7200), rows(0)
    assert np.isnan(returned[140:14400, 1:]).all() and np.isfinite(fresh[20:]).all()
    np.testing.assert_allclose(returned[14400:, 1:], fresh[:, 1:], atol=0.01)
