import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectune import AffectuneError, Labels, Stream, open_sources
from affectune.head.scores import mean_ccc
from affectune.model.pipeline import Reading, fuse
from affectune.sources.sim import SimulatedWearer
from helpers.streams import calibrate, contents, numbers, push, read, signals


@pytest.fixture
def ann():
    return calibrate().person


def assert_alike(first, second, tolerance):
    np.testing.assert_allclose(numbers(first), numbers(second), atol=tolerance, rtol=0)


def test_a_row_comes_every_half_second_and_calibration_brings_it_closer(ann):
    generic, tuned = read(), read(ann)
    assert [row.time for row in tuned] == [count / 2 for count in range(1, 61)]
    assert set(tuned[-1].signals) == {"audio", "ecg", "eda"} and set(tuned[-1].encoders) == {"voice", "body"}
    truth = SimulatedWearer().feeling(np.arange(1, 61) / 2)
    assert mean_ccc(numbers(tuned), truth) > mean_ccc(numbers(generic), truth) + 0.2


def test_engines_and_precisions_agree(ann, tmp_path):
    (tmp_path / "small.toml").write_text('precision = "int8"')
    floats = read(ann, engine="onnx")
    assert_alike(read(ann, engine="tflite"), floats, 1e-3)
    for engine in ("onnx", "tflite"):
        small = read(ann, engine=engine, device=str(tmp_path / "small.toml"))
        assert_alike(small, floats, 0.03)
        assert (numbers(small) != numbers(floats)).any()


@settings(max_examples=8)
@given(st.lists(st.floats(0, 12), max_size=40))
def test_any_chunking_gives_the_rows_of_the_whole(cuts):
    assert_alike(read(edges=[0, *sorted(cuts), 12]), read(edges=[0, 12]), 1e-4)


@settings(max_examples=5)
@given(st.integers(4, 22))
def test_later_samples_never_change_an_earlier_row(row):
    changed = {}
    for name, (values, rate) in signals().items():
        later = np.arange(len(values)) / rate > row / 2
        changed[name] = (np.where(later, 3 * values[::-1], values), rate)
    original, altered = (numbers(read(edges=[0, 15], given=given)) for given in (None, changed))
    np.testing.assert_allclose(altered[:row], original[:row], atol=1e-6)
    assert np.abs(altered - original)[row:].max() > 0.01


def test_threads_may_push_while_another_polls():
    with Stream() as stream:
        in_step, rows = threading.Barrier(3), []

        def sensor(name):
            for tenth in range(100):
                push(stream, tenth / 10, (tenth + 1) / 10, only=[name])
                in_step.wait()

        threads = [threading.Thread(target=sensor, args=[name]) for name in SimulatedWearer.signals]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            rows += stream.poll()
        assert_alike(rows + stream.poll(10, flush=True), read(edges=[0, 10]), 1e-4)


def test_rows_come_from_what_is_there_and_are_empty_without_it():
    # This model reads no hour baseline, so nothing of it outlives the gap.
    model = Path(__file__).parents[1] / "format1" / "model"
    with Stream(model=model) as stream:
        push(stream, 0, 10, only=["eda"])
        push(stream, 5, 10, only=["audio"])
        rows = stream.poll(now=900)
        assert set(rows[8].signals) == {"eda"} and set(rows[19].signals) == {"eda", "audio"}
        assert all(row.valence is None and row.valence_sd is None and not row.signals for row in rows[60:])
        values, rate = signals()["eda"]
        stream.push("eda", values, 900.01, rate)
        returned = [row for row in stream.poll(930, flush=True) if row.time > 900]
    with Stream(model=model) as fresh:
        fresh.push("eda", values, 0.01, rate)
        assert_alike(returned, fresh.poll(30, flush=True), 1e-3)


def test_fusion_weighs_each_reading_and_leaves_nothing_as_nothing():
    one, other = (
        Reading(*np.array(parts)[:, :, None].repeat(2, 2))
        for parts in ([[1, 0], [0.2, 0], [3, 0]], [[-1, 0], [0.6, 0], [1, 0]])
    )
    fused, older = fuse([one, other]), fuse([one, other], model_format=2)
    # Shares of 0.9 and 0.1: their errors, and a quarter of the variance between the estimates.
    deviation = np.sqrt(0.18**2 + 0.06**2 + 0.36 / 4)
    np.testing.assert_allclose(np.array(fused)[:2, :, 0], [[0.8, np.nan], [deviation, np.nan]])
    np.testing.assert_allclose(np.array(older)[:2, :, 0], [[0.5, np.nan], [0.3, np.nan]])
    np.testing.assert_allclose(fuse([one, one]).deviations[0], 0.2 / np.sqrt(2))


def test_a_strap_alone_is_less_sure_and_counts_for_less_than_skin():
    def pull(signal):
        rows = read(only=["audio", signal])[20:]
        away = [
            (row.arousal - row.encoders["voice"][1], row.encoders["body"][1] - row.encoders["voice"][1])
            for row in rows
            if "voice" in row.encoders
        ]
        return np.median([moved / whole for moved, whole in away])

    assert 0 < pull("ecg") < pull("eda") < 1


def test_a_muted_span_is_neither_heard_nor_recorded(tmp_path):
    def muted(sound, **options):
        with Stream(**options) as stream:
            stream.mute("audio", 10, 15)
            push(stream, 0, 30, {**signals(), "audio": (sound, rate)})
            return stream.poll(30, flush=True)

    sound, rate = signals()["audio"]
    robot = sound.copy()
    robot[10 * rate : 15 * rate] = sound[: 5 * rate] * 2
    rows = muted(robot, record=tmp_path / "kept")
    assert_alike(rows, muted(sound), 0)
    assert all(set(row.encoders) == {"body"} for row in rows[20:30])
    with open_sources([tmp_path / "kept"]) as source:
        heard = [item for item in source.items() if getattr(item, "signal", "") == "audio"]
    assert not any(chunk.start < 14.9 and chunk.end > 10.1 for chunk in heard)


def test_a_switch_or_a_reset_starts_afresh(ann):
    for act, person in ((lambda stream: stream.switch(ann), ann), (Stream.reset, None)):
        with Stream() as stream:
            push(stream, 0, 10, signals(seed=5))
            stream.poll(10, flush=True)
            act(stream)
            for name, (values, rate) in signals().items():
                stream.push(name, values, 10, rate)
            assert_alike(stream.poll(40, flush=True), read(person), 2e-3)


def test_a_failed_switch_changes_nothing(ann):
    with Stream(ann) as stream:
        with pytest.raises(AffectuneError, match="known: ann"):
            stream.switch("bob")
        assert stream.person == ann


def corrected(stream, undo=False):
    push(stream, 0, 20.25)
    rows = stream.poll()
    stream.rate(-1, -1)
    assert not undo or stream.undo()
    push(stream, 20.25, 30)
    return rows + stream.poll(30, flush=True)


def test_a_correction_moves_the_reading_lasts_and_stores_no_sound(ann, home):
    before = read(ann)
    with Stream(ann) as stream:
        rows = corrected(stream)
    assert np.abs(numbers(rows)[40, :2] + 1).sum() < 0.5 * np.abs(numbers(before)[40, :2] + 1).sum()
    assert {path.name for path in home.glob("people/ann/correction-*/*")} == {
        "features.npz",
        "labels.csv",
        "score.json",
    }
    assert (numbers(read(ann))[32:40, :2] < numbers(before)[32:40, :2]).all()


def test_undo_takes_a_correction_back_whole(ann, home):
    before = read(ann)
    with Stream(ann) as stream:
        assert_alike(corrected(stream, undo=True), before, 1e-5)
        assert not stream.undo()
    assert not list(home.glob("people/ann/correction-*"))


def test_a_replay_repeats_corrections_without_storing_them_again(ann, home, tmp_path):
    with Stream(ann, record=tmp_path / "live") as stream:
        live = corrected(stream)
    stored = sorted(home.glob("people/ann/[!.]*"))

    def replay(person):
        with Stream(person) as stream, open_sources([tmp_path / "live"]) as source:
            return [row for rows in stream.play(source.items()) for row in rows]

    assert_alike(replay(ann), live, 1e-4)
    assert_alike(replay(None), read(), 1e-4)
    assert sorted(home.glob("people/ann/[!.]*")) == stored


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda stream: stream.push("pulse", [1], 0), "no signal 'pulse'"),
        (lambda stream: stream.push("audio", np.zeros(9), 0.0), "rate"),
        (lambda stream: stream.push("audio", np.zeros((2, 800)), rate=8000), "channels"),
        (lambda stream: stream.push("eda", [1, 2]), "rate"),
        (lambda stream: stream.push("eda", ["high"], 0), "numbers"),
        (lambda stream: stream.push("hr", 60, 1.8e9), "from the stream's start"),
        (lambda stream: stream.rate(0.5, 0.5), "no signal was usable"),
        (lambda stream: stream.poll(now=1.8e9), "from the stream's start"),
        (lambda stream: stream.push("eda", [[1], [2, 3]], rate=4), "numbers"),
        (lambda stream: stream.rate("high", 0), "no rating"),
        (lambda stream: stream.rate(7, 0), "outside -1 to 1"),
        (lambda stream: stream.mute("audio", 3, 2), "later end"),
        (lambda stream: stream.rest((5, 1)), "later end"),
        (lambda stream: stream.rest((0, np.nan)), "later end"),
        (lambda stream: Stream(corrections=False).rate(0, 0), "switched off"),
    ],
)
def test_a_hosts_mistake_is_named_and_changes_nothing(act, words, home):
    with Stream() as stream:
        with pytest.raises(AffectuneError, match=words):
            act(stream)
        assert stream.poll(flush=True) == [] and not contents(home)


def test_sound_may_be_integers_in_two_channels_from_a_reused_buffer():
    sound, rate = signals()["audio"]
    buffer = (sound[:, None] * [2**31, 2**31]).astype(np.int32)
    with Stream() as stream:
        stream.push("audio", buffer, rate=rate)
        buffer[:] = 0
        assert_alike(stream.poll(), read(only=["audio"]), 1e-3)


def test_an_ignored_signal_is_named_once_and_nothing_is_printed(caplog, capfd):
    with Stream() as stream:
        for _ in range(3):
            stream.push("resp", np.ones(10), rate=10)
            stream.poll()
    assert caplog.text.count("resp") == 1 and capfd.readouterr() == ("", "")


def test_a_span_can_be_muted_until_its_rows_are_made(tmp_path, caplog):
    with Stream(record=tmp_path / "kept") as stream:
        push(stream, 0, 10, only=["audio"])
        push(stream, 0, 9.25, only=["eda"])
        assert stream.poll()[-1].time == 9
        stream.mute("audio", 9.1, 10)
        assert not caplog.text
        stream.mute("audio", 8, 9)
    assert "already read" in caplog.text
    with open_sources(tmp_path / "kept") as source:
        assert max(item.end for item in source.items() if getattr(item, "signal", "") == "audio") <= 9.1


def test_rows_pushed_before_a_switch_are_the_last_persons_and_a_guest_leaves_nothing(ann):
    with Stream() as stream:
        corrected(stream)
        push(stream, 30, 40, signals(40))
        stream.switch(ann)
        assert [row.time for row in stream.poll() if "voice" in row.encoders][-1] == 40
        stream.switch(None)
        for name, (values, rate) in signals().items():
            stream.push(name, values, 40, rate)
        assert_alike(stream.poll(70, flush=True), read(), 2e-3)


def test_a_sensor_that_pauses_comes_back_without_stamps():
    sound, rate = signals()["audio"]
    with Stream() as stream:
        for second in [*range(5), *range(15, 30)]:
            stream.poll(now=second + 1)
            stream.push("audio", sound[second * rate :][:rate], rate=rate)
        assert "voice" in stream.poll(flush=True)[-1].encoders and stream.time == 30


def test_sound_stamped_by_a_jittery_clock_is_unbroken():
    (sound, rate), late = signals()["audio"], np.random.default_rng(0).uniform(0, 0.08, 300)
    with Stream() as stream:
        for tenth, block in enumerate(np.split(sound, 300)):
            stream.push("audio", block, tenth / 10 + late[tenth] * bool(tenth), rate)
        assert_alike(stream.poll(flush=True), read(only=["audio"]), 1e-4)


def test_a_calibration_mid_stream_holds_only_its_own_person_from_time_zero(ann, home):
    with Stream(ann) as stream:
        push(stream, 0, 30)
        calibration = stream.calibrate("bob")
        assert stream.person is None
        with pytest.raises(AffectuneError, match="under way"):
            stream.switch(ann)
        sound, rate = signals(seed=1)["audio"]
        stream.push("audio", sound, 30, rate)
        with pytest.raises(AffectuneError, match="miss the signals"):
            calibration.finish(Labels([100], [110], [(1, 1)]))
        verdict = calibration.finish(Labels([30, 45], [45, 60], [(0.5, 0.5), (-0.5, -0.5)]))
        assert stream.person == "bob" and verdict.heads["voice"].seconds[0] > 25
    with open_sources(list(home.glob("people/bob/calibration-*"))) as source:
        stored = [item.values for item in source.items() if getattr(item, "signal", "") == "audio"]
        assert source.signals == ("audio",) and source.labels().end.tolist() == [15, 30]
    np.testing.assert_array_equal(np.concatenate(stored), sound)


def test_a_stream_plays_one_source_and_nothing_once_closed():
    with Stream() as stream:
        list(stream.play(SimulatedWearer().items(5)))
        with pytest.raises(AffectuneError, match="new Stream"):
            list(stream.play(SimulatedWearer().items(5)))
    with pytest.raises(AffectuneError, match="closed"):
        stream.push("hr", 60, 6)


def test_an_impossible_unit_is_named_once(caplog):
    with Stream() as stream:
        stream.push("rr", [0.8, 0.9], [1, 2])
        stream.push("rr", [0.8], [3])
    assert caplog.text.count("cannot be milliseconds") == 1


def test_a_discarded_calibration_gives_the_stream_back(ann):
    with Stream(ann) as stream:
        with stream.calibrate("bob"):
            push(stream, 0, 5)
            assert {row.person for row in stream.poll()} == {None}
        assert stream.person == ann


@pytest.mark.parametrize("timing", [{"rate": 2}, {"times": [1.0]}])
def test_columns_in_another_order_are_refused(timing):
    with Stream() as stream:
        stream.push("gaze.features", [[1.0, 2.0]], rate=2, columns=["x", "y"])
        with pytest.raises(AffectuneError, match=r"columns of gaze\.features changed"):
            stream.push("gaze.features", [[2.0, 1.0]], columns=["y", "x"], **timing)
