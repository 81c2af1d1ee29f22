import contextlib
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune import AffectuneError, Stream, open_sources
from affectune.core.items import ANOTHER_VOICE
from affectune.features.extractor import Rows
from affectune.features.table import FeatureTable
from affectune.model.pipeline import Reading
from affectune.people import corrections, fitting
from affectune.people.corrections import Score, accuracy_of
from affectune.people.recent import Recent
from affectune.people.store import Person
from helpers.streams import calibrate, numbers, push, read, signals


@pytest.fixture
def ann():
    calibrate(seconds=30)
    return Person("ann")


@pytest.mark.parametrize("rating", [(0.9, 0.9), (-0.9, 0.2), (0.1, -0.9), (None, 0.7)])
@pytest.mark.parametrize("only", [("audio",), ("ecg", "eda")])
def test_a_correction_moves_the_next_reading_towards_it_and_not_past_it(ann, rating, only):
    uncorrected = numbers(read("ann", (0, 20, 21), only=only))[-2, :2]
    with Stream("ann") as stream:
        push(stream, 0, 20, only=only)
        stream.poll(20, flush=True)
        stream.rate(*rating)
        push(stream, 20, 21, only=only)
        corrected = numbers(stream.poll(21, flush=True))[0, :2]
    for wanted, before, after in zip(rating, uncorrected, corrected, strict=True):
        if wanted is not None:
            assert abs(wanted - after) < max(0.6 * abs(wanted - before), 0.15)


def test_a_rating_that_raises_is_not_stored(ann, monkeypatch):
    def fail(*_, **__):
        raise AffectuneError("the model is damaged")

    with Stream("ann") as stream:
        push(stream, 0, 20)
        monkeypatch.setattr(fitting, "fit_head", fail)
        with pytest.raises(AffectuneError, match="damaged"):
            stream.rate(0.5, 0.5)
        assert not stream.undo() and len(ann.recordings()) == 1


def test_only_the_newest_corrections_are_read_and_all_are_kept(ann, monkeypatch):
    with Stream("ann") as stream:
        push(stream, 0, 20)
        stream.rate(0.5, 0.5)
    for number in range(200):
        shutil.copytree(ann.recordings()[-1], ann.folder / f"correction-0-{number}")
    opened, read_recording = set(), fitting.read_recording
    monkeypatch.setattr(
        fitting, "read_recording", lambda path, **options: opened.add(path) or read_recording(path, **options)
    )
    with Stream("ann") as stream:
        push(stream, 0, 20)
        stream.rate(-0.5, 0.5)
    assert len(opened) == 1 + fitting.MAX_CORRECTIONS and len(ann.recordings()) == 203


@pytest.mark.parametrize(
    ("heard", "rated"),
    [
        ("mmmmmmmm....", [2.5, 3, 3.5, 4]),
        # The first rows of a turn are read before it is clear whose it is.
        ("mmmmmm....mmxxxx", [1.5, 2, 2.5, 3]),
        ("mmxxxxmm", [3.5, 4]),
        ("....mmxxxx", []),
    ],
)
def test_a_correction_never_rates_another_voice(heard, rated):
    recent = having_heard(heard)
    times = recent.rows["time"]
    start, end = corrections.last_phrase(recent, times[-1])
    assert times[(times > start) & (times <= end)].tolist() == rated


def having_heard(heard):
    """Rows of my voice (m; beyond doubt, M), of another (x), of silence (.), and of a strap alone (b)."""
    sure, heard = [row == "M" for row in heard], heard.lower()
    recent, kinds = Recent(), np.array(list(heard))
    reasons = [{"m": "", "x": ANOTHER_VOICE}.get(row, "no speech") for row in heard]
    rows = Rows(np.zeros((len(heard), 1)), (kinds == "m") * 1.0, ["audio"] * len(heard), reasons)
    read = np.where(np.isin(kinds, ["m", "b"]), 0.1, np.nan)[:, None].repeat(2, axis=1)
    table = FeatureTable(np.arange(1, len(heard) + 1) / 2, {"voice": rows}, {"voice": ("loudness",)})
    recent.add(table, Reading(read, read, read), sure)
    return recent


@given(st.text("mmmx.b", min_size=1, max_size=150), st.floats(-80, 80) | st.just("last"))
def test_whatever_is_heard_a_spoken_moment_holds_no_other_voice(heard, at):
    with contextlib.suppress(AffectuneError):
        start, end, spoken = having_heard(heard).moment_at(at, len(heard) / 2)
        assert 0 < end - start <= 30
        assert not spoken or "x" not in heard[round(2 * start) : round(2 * end) + 4]


def test_turns_and_silent_moments_are_listed_and_found():
    recent = having_heard("bb" + "mmmm..mm" + "b" * 70 + "m" * 100)
    assert recent.moments() == [(1, 5, True), (0, 30, False), (30, 40, False), (40, 90, True)]
    assert recent.moment_at(3, 90) == (1, 5, True) and recent.moment_at(-55, 90) == (30, 40, False)
    assert recent.moment_at("last", 90) == (60, 90, True) and recent.moment_at(45, 90) == (40, 70, True)


def test_scraps_of_a_guests_speech_that_pass_for_mine_are_not_my_last_turn():
    assert having_heard("mmm" + "." * 20 + "xxxxmmmmmmmmxxxxxxmmm..").moment_at("last", 24) == (0, 1.5, True)


def test_a_short_turn_that_is_surely_mine_is_my_last_even_beside_another_voice():
    assert having_heard("mmm" + "." * 20 + "xxxx...mMM..").moment_at("last", 18) == (15, 16.5, True)
    assert having_heard("xMMM..").moments() == [(0.5, 2, True)]


def talk(stream, *parts):
    """Speak and keep quiet in turn, for so many seconds each."""
    speech, rate = signals()["audio"]
    for number, seconds in enumerate(parts):
        stream.push("audio", np.zeros(seconds * rate) if number % 2 else speech[: seconds * rate], rate=rate)
    return stream.poll(flush=True)


def test_with_a_microphone_alone_a_plain_rating_is_of_the_talk_that_has_ended(ann):
    with Stream("ann") as stream:
        talk(stream, 6, 5, 8, 60)
        first, last = stream.moments()
        assert stream.rate(-0.5, 0.5) and stream.last_correction().moment == last
        assert (last.start, last.end) == pytest.approx((11, 19), abs=1.5)
        assert stream.rate(0.5, 0.5, at=3) and stream.last_correction().moment == first
        with pytest.raises(AffectuneError, match="nothing surely theirs was read then"):
            stream.rate(0.5, 0.5, at=50)
    stored = {path.name for path in ann.folder.glob("correction-*/*")}
    assert stored == {"features.npz", "labels.csv", "score.json"}


def test_a_moment_can_be_rated_for_ten_minutes_and_no_more_is_remembered():
    with Stream() as stream:
        for second in range(0, 900, 5):
            stream.push("eda", 3 + 0.1 * np.sin(np.arange(second * 4, second * 4 + 20) / 9), rate=4)
            stream.poll()
        stream.rate(0.5, 0.5, at=-590)
        assert stream.last_correction().moment.end == 330 and len(stream.moments()) <= 21
        assert not len(stream.wearer().recent.features(100).times)
        for at in (-610, float("nan"), "first", [3], 2000, True, 10**400):
            with pytest.raises(AffectuneError):
                stream.rate(0.5, 0.5, at=at)


def test_a_rating_afterwards_drags_nothing_replays_exactly_and_is_undone(ann, tmp_path):
    def run(act, **options):
        with Stream("ann", **options) as stream:
            talk(stream, 8, 4, 8)
            act(stream)
            return talk(stream, 6)

    plain = numbers(run(lambda _: None))
    undone = numbers(run(lambda stream: (stream.rate(1, -1, at=4), stream.undo())))
    np.testing.assert_allclose(undone, plain, atol=1e-6)
    assert len(ann.recordings()) == 1
    rows = run(lambda stream: stream.rate(1, -1, at=np.float32(4)), record=tmp_path / "kept")
    with Stream("ann") as stream, open_sources([tmp_path / "kept"]) as source:
        replayed = [row for batch in stream.play(source.items()) for row in batch]
    np.testing.assert_allclose(numbers(replayed[-len(rows) :]), numbers(rows), atol=1e-4)
    assert np.nanmax(np.abs(numbers(rows) - plain)) > 1e-3
    # A fresh rating's pull shows as a gap between the reading and its only encoder's.
    assert all(row.valence == pytest.approx(row.encoders["voice"][0]) for row in rows if row.encoders)


def test_a_score_is_of_the_reading_without_an_earlier_ratings_pull(ann):
    with Stream("ann") as stream:
        talk(stream, 8)
        stream.rate(1, -1)
        rows = talk(stream, 6)
        stream.rate(1, -1)
        own = np.mean([row.encoders["voice"] for row in rows[-3:]], axis=0)
        assert stream.last_correction().score.miss == pytest.approx(np.abs(own - [1, -1]), abs=1e-5)
        assert stream.last_correction().score.miss[0] > abs(rows[-1].valence - 1)
        stream.rate(1, -1)
        assert stream.last_correction().score is None and stream.accuracy().count == 2


def test_the_running_accuracy_outlives_the_run_until_the_next_calibration(ann, quick_cli):
    with Stream("ann") as stream:
        for _ in range(6):
            talk(stream, 3, 3)
            stream.rate(None, 0.5, at="last")
        assert stream.undo()
        accuracy = stream.accuracy()
    assert accuracy.count == 5 and f"off by {accuracy.miss[1]:.2f} in arousal," in accuracy.words
    assert accuracy.words in quick_cli("people", "show", "ann").stdout
    next(ann.folder.glob("correction-*/score.json")).write_text("{")
    assert "has 4" in quick_cli("people", "show", "ann").stdout
    calibrate(seconds=20, start=200)
    assert "has 0" in quick_cli("people", "show", "ann").stdout


@pytest.mark.parametrize(("growth", "words"), [(1, "to 1."), (2.2, "would help."), (0.2, "getting better.")])
def test_a_change_in_the_misses_is_told(growth, words):
    random, sd = np.random.default_rng(0), np.full(2, 0.35)
    misses = np.abs(random.normal(0, sd, (50, 2))) * np.repeat([1, growth], [30, 20])[:, None]
    accuracy = accuracy_of([Score(miss, sd) for miss in misses])
    assert accuracy.words.endswith(words) and accuracy.slipped == (growth > 1)
