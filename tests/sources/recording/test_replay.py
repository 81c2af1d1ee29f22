import stat
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Event, Samples, Tick
from affectune.sources.files.open import open_files
from affectune.sources.open import open_sources
from affectune.sources.playback import by_rows
from affectune.sources.recording.recorder import GrowingWav, Recorder
from affectune.sources.sim import SimulatedWearer
from helpers.rigs import joined


def record(folder, items):
    with Recorder(folder) as recorder:
        after = 0.0
        for item in items:
            recorder.write(item, after)
            after = item.time // 0.5 * 0.5 if isinstance(item, Tick) else after
    return folder


def history(items):
    """What each row could use, and what had come before each event."""
    seen, rows, events = {}, [], []
    for item in items:
        if isinstance(item, Tick):
            for row in np.arange(len(rows) + 1, item.time // 0.5 + 1) / 2:
                usable = {
                    signal: [pair for pair in pairs if pair[0] <= row] for signal, pairs in seen.items()
                }
                rows.append({signal: pairs for signal, pairs in usable.items() if pairs})
        elif isinstance(item, Event):
            events.append((item, len(rows), {signal: len(pairs) for signal, pairs in seen.items()}))
        else:
            times = (
                item.start + np.arange(len(item.values)) / item.rate
                if isinstance(item, Audio)
                else item.times
            )
            seen.setdefault(item.signal, []).extend(
                zip(times.round(7).tolist(), item.values.tolist(), strict=True)
            )
    return rows, events


@st.composite
def unruly_streams(draw):
    """Signals that run early, late and with gaps, among rows and events."""
    noise = np.random.default_rng(draw(st.integers(0, 1000)))
    ends, items = dict.fromkeys(["audio", "rr", "face.features", "tick"], 0.0), []
    for kind in noise.choice([*ends, "event"], 60):
        if kind == "event":
            items.append(Event(ends["tick"], "rating", {"valence": noise.random(), "arousal": None}))
            continue
        start, count = ends[kind] + noise.choice([0, 0, 0.013, 2.0]), int(noise.integers(1, 30))
        times = start + np.cumsum(noise.uniform(0.001, 0.05, count))
        if kind == "tick":
            items.append(Tick(times[-1]))
        elif kind == "audio":
            values = noise.integers(-9, 9, count) / noise.choice([32768, 32768, 32768, 7])
            items.append(Audio(start, 40, values.astype(np.float32)))
        else:
            table = kind != "rr"
            values = noise.random((count, 2) if table else count)
            items.append(Samples(str(kind), times, values, ("=a", 'b,"c"\n') if table else ()))
        ends[kind] = items[-1].time if kind == "tick" else items[-1].end
    return [*items, Tick(ends["tick"] + 0.5)]


@given(unruly_streams())
def test_each_replayed_row_and_event_sees_what_it_saw_live(tmp_path_factory, items):
    replayed = list(open_sources([record(tmp_path_factory.mktemp("recording"), items)]).items())
    assert history(replayed) == history(items)
    assert {getattr(item, "columns", ()) for item in replayed} == {
        getattr(item, "columns", ()) for item in items
    }


@given(unruly_streams())
def test_real_time_changes_no_row(items):
    assert history(item for _, group in by_rows(items) for item in group)[0] == history(items)[0]


@pytest.fixture
def folder(tmp_path):
    return record(tmp_path / "take", [Event(0.0, "start", {"utc": 1.8e9}), *SimulatedWearer().items(10)])


def test_a_recording_is_ordinary_lossless_and_private(tmp_path):
    items = [Event(0.0, "start", {"utc": 1.8e9}), *SimulatedWearer().items(10)]
    with Recorder(tmp_path / "take") as recorder:
        for item in items:
            recorder.write(item)
        recorder.write_labels(SimulatedWearer().labels(10))
    for source in (open_files([recorder.folder]), open_sources([recorder.folder])):
        read = list(source.items())
        assert read[0] == items[0] and read[-1] == Tick(10.0)
        for signal in SimulatedWearer.signals:
            assert np.array_equal(joined(read, signal, "values"), joined(items, signal, "values"))
        assert source.labels().values == pytest.approx(SimulatedWearer().labels(10).values)
    with wave.open(str(recorder.folder / "audio.wav")) as sound:
        assert sound.getnframes() == 160_000
    assert not any(
        stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [recorder.folder, *recorder.folder.iterdir()]
    )


def test_sound_past_four_gigabytes_is_still_read(tmp_path):
    file = GrowingWav(tmp_path / "long.wav", 48000)
    file.write(np.float32([0.5, -1]), silence=2**31 + 5)
    file.file.close()
    assert soundfile.read(file.path, start=2**31 + 4)[0].tolist() == [0, 0.5, -1]
    file.path.unlink()


def test_a_long_gap_takes_no_room_and_keeps_its_length(tmp_path):
    starts, sound = [0, 30, 13 * 86_400, 13 * 86_400 + 5], np.full(8000, 1 / 3, np.float32)
    items = [item for start in starts for item in (Audio(start, 8000, sound), Tick(start + 1))]
    folder = record(tmp_path / "take", items)
    assert soundfile.info(folder / "audio.wav").duration == 31 + 6
    for source in (open_sources([folder]), open_files([folder])):
        read = list(source.items())
        assert [
            item.start for item in read if isinstance(item, Audio) and len(item.values) > 1
        ] == pytest.approx(starts, abs=1e-3)
        assert len(read) < 400


def test_movement_temperature_and_markers_come_back(tmp_path):
    times, axes = np.arange(1, 65) / 32, np.random.default_rng(0).random((64, 3))
    marker = Event(1.0, "marker", {"label": "go"})
    items = [Samples("acc", times, axes), Samples("temp", times, 30 + times), marker, Tick(2.0)]
    folder = record(tmp_path / "take", items)
    assert (folder / "acc.csv").read_text().startswith("time,x,y,z\n")
    for source in (open_sources([folder]), open_files([folder])):
        read = list(source.items())
        assert np.array_equal(joined(read, "acc", "values"), axes) and marker in [
            item for item in read if isinstance(item, Event)
        ]
        assert np.array_equal(joined(read, "temp", "values"), 30 + times)


def test_a_recording_is_never_overwritten_but_an_empty_one_is_no_obstacle(folder, tmp_path):
    with pytest.raises(AffectuneError, match="already exists"):
        Recorder(folder)
    record(tmp_path / "empty", [Event(0.0, "start", {"utc": 1.8e9})])
    Recorder(tmp_path / "empty").close()


@pytest.mark.parametrize("name", ["events.jsonl", "ecg.csv", "audio.wav"])
@pytest.mark.parametrize("tail", [b"", b"\0" * 4096])
def test_a_file_cut_off_by_a_power_cut_is_read_up_to_there(folder, name, tail):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9] + tail)
    items, whole = list(open_sources([folder]).items()), joined(SimulatedWearer().items(10), "ecg", "values")
    assert np.array_equal(joined(items, "ecg", "values"), whole[: len(whole) - (name == "ecg.csv")])
    assert items[-1].time > 9.9


def test_a_folder_that_was_added_to_is_read_as_plain_files(folder, caplog):
    (folder / "hr.csv").write_text("time,hr\n1,60\n2,61\n")
    assert "hr" in open_sources([folder]).signals
    assert "was changed after it was recorded" in caplog.text


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("events.jsonl", '"format": 2', '"format": 3', "format 3; update"),
        ("events.jsonl", '"signal": "ecg"', '"signal": "../ecg"', "cannot be a person's name"),
        ("events.jsonl", '"after": 10.0', '"after": 1e99', "damaged"),
        ("events.jsonl", '"rate": 16000', '"rate": 0', "damaged"),
        ("ecg.csv", "\n5.0,", "\n50.0,", "damaged"),
        ("eda.csv", "\n5.0,", "\nfive,", "damaged"),
    ],
)
def test_damage_is_named(folder, name, old, new, message):
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    with pytest.raises(AffectuneError, match=message):
        list(open_sources([folder]).items())
