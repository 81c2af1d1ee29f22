import itertools
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from affectune.core.items import Audio
from affectune.features.bank import FeatureBank
from affectune.features.extractor import Rows
from affectune.features.table import join
from affectune.features.voice.hearing import HOLD_SECONDS
from affectune.features.voice.measures import COLUMNS, Meter
from affectune.features.voice.rooms import with_noise
from affectune.sources.files.ratings import read_labels

RATE = 16_000
NOTHING = Rows(np.zeros((1, len(COLUMNS))), np.zeros(1), ["audio"])
PITCH, LOUDNESS = map(COLUMNS.index, ("pitch_mean_phrase", "loudness_word"))


def clock(seconds):
    return np.arange(round(seconds * RATE)) / RATE


def harmonics(hertz, first=1, last=24):
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return 0.05 * sum(np.sin(n * phase + n * n) / n * (n * hertz < 7000) for n in range(first, last + 1))


def speech(seconds, hertz=150, first=1):
    """Three syllables a second, with a pitch that swings a semitone each way."""
    time = clock(seconds)
    voice = harmonics(hertz * 2 ** (np.sin(2 * np.pi * 2.3 * time) / 12), first)
    return (voice * np.maximum(0, np.sin(2 * np.pi * 3 * time) + 0.6)).astype(np.float32)


def noise(seconds, slope):
    carrier = np.resize(np.float32([0.02, -0.02]), len(clock(seconds)))
    return with_noise(carrier, RATE, 0, slope, np.random.default_rng(0)) - carrier


def hear(*chunks, seconds=None):
    chunks = [chunk if isinstance(chunk, Audio) else Audio(0, RATE, np.float32(chunk)) for chunk in chunks]
    voice = FeatureBank()
    for chunk in chunks:
        voice.push(chunk)
    return join(list(voice.advance(seconds or chunks[-1].end))).features["voice"]


def hear_live(chunks, seconds, lateness=0.0):
    """Each row is asked for alone, as soon as the chunks that begin before it have come."""
    voice, waiting, rows = FeatureBank(), list(chunks), []
    for time in np.arange(1, int(2 * seconds) + 1) / 2:
        while waiting and waiting[0].start < time - lateness:
            voice.push(waiting.pop(0))
        rows.append(next(voice.advance(time)).features.get("voice", NOTHING))
    return np.vstack([row.values for row in rows]), np.hstack([row.quality for row in rows])


def cut(audio, edges):
    edges = sorted({0, *edges, len(audio.values)})
    spans = itertools.pairwise(edges)
    return [Audio(audio.start + a / audio.rate, audio.rate, audio.values[a:b]) for a, b in spans]


SPEECH = with_noise(speech(10), RATE, 25, 1, np.random.default_rng(0))
RATES = (8000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000)


def test_rows_are_named_finite_and_usable_from_the_first():
    rows = hear(SPEECH)
    assert rows.values.shape == (20, len(set(COLUMNS)))
    assert rows.values.dtype == np.float32
    assert np.isfinite(rows.values).all()
    assert ((rows.quality > 0.8) & (rows.quality <= 1)).all()
    assert list(rows.signals) == ["audio"] * 20


@given(
    st.sampled_from(RATES), st.sampled_from(RATES), st.floats(0, 4), st.lists(st.floats(0, 1), max_size=30)
)
def test_chunking_changes_nothing_across_a_gap_and_a_change_of_rate(first_rate, second_rate, gap, shares):
    whole = [
        Audio(0, first_rate, soxr.resample(SPEECH[:68_000], RATE, first_rate)),
        Audio(4.25 + gap, second_rate, soxr.resample(SPEECH[68_000:], RATE, second_rate)),
    ]
    chunks = []
    for audio in whole:
        # A cut at each row leaves the resampler nothing to spare.
        at_rows = (np.arange(0.5, audio.end, 0.5) - audio.start) * audio.rate
        edges = [*np.ceil(at_rows), *np.multiply(shares, len(audio.values))]
        chunks += cut(audio, np.clip(edges, 0, len(audio.values)).astype(int))
    expected = hear(*whole, seconds=15)
    values, quality = hear_live(chunks, 15)
    assert (quality > 0).sum() >= 19
    np.testing.assert_allclose(values, expected.values, atol=1e-5, rtol=0)
    np.testing.assert_allclose(quality, expected.quality, atol=1e-5)


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_later_sound_never_changes_an_earlier_row(rate):
    sound = soxr.resample(SPEECH, RATE, rate)
    changed = np.concatenate([sound[: 3 * rate], 10 * sound[::-1]])
    before, after = (hear(Audio(0, rate, each), seconds=5).values for each in (sound, changed))
    np.testing.assert_array_equal(before[:6], after[:6])
    assert np.abs(before[6] - after[6]).max() > 0.1


@pytest.mark.parametrize("rate", [22_050, 44_100, 47_999.3, 96_000])
def test_any_rate_gives_the_same_features(rate):
    rows = hear(Audio(0, rate, soxr.resample(SPEECH, RATE, rate)), seconds=9)
    np.testing.assert_allclose(rows.values, hear(SPEECH, seconds=9).values, atol=0.01)


@pytest.mark.parametrize("decibels", [-40, -12, 12, 80])
def test_gain_changes_nothing(decibels):
    np.testing.assert_allclose(hear(SPEECH * 10 ** (decibels / 20)).values, hear(SPEECH).values, atol=0.01)


def test_speaking_up_raises_loudness():
    loudness = hear(np.concatenate([speech(20), 2 * speech(2)])).values[:, LOUDNESS]
    assert loudness[-1] - loudness[39] == pytest.approx(np.log(4), abs=0.25)


@pytest.mark.parametrize(
    ("hertz", "case"),
    [
        *itertools.product([75, 100, 147, 220, 330, 500, 650], ["clean", "noisy", "telephone"]),
        *itertools.product([75, 147, 330], ["no fundamental"]),
    ],
)
def test_pitch_of_known_tones(hertz, case):
    sound = speech(4, hertz, first=2 if case == "no fundamental" else 1)
    audio = Audio(0, 8000, soxr.resample(sound, RATE, 8000)) if case == "telephone" else sound
    rows = hear(with_noise(sound, RATE, 10, 0, np.random.default_rng(0)) if case == "noisy" else audio)
    np.testing.assert_allclose(rows.values[3:, PITCH], 12 * np.log2(hertz / 55), atol=0.5)


def tone(hertz, last=1):
    return harmonics(np.full(12 * RATE, hertz), last=last)


NOT_SPEECH = {
    "digital silence": lambda: np.zeros(12 * RATE),
    "offset": lambda: np.full(12 * RATE, 0.3),
    "dither": lambda: np.round(30 * noise(12, 0)) / 32768,
    "white": lambda: noise(12, 0),
    "pink": lambda: noise(12, 1),
    "brown": lambda: noise(12, 2),
    "50 Hz hum": lambda: tone(50, 20) + 0.3 * noise(12, 1),
    "60 Hz hum": lambda: tone(60, 20) + 0.3 * noise(12, 1),
    "buzz": lambda: tone(147, 20) + 0.3 * noise(12, 1),
    "tone": lambda: tone(440),
    "chord": lambda: tone(220, 3) + tone(277, 3) + tone(330, 3),
    "beeps": lambda: tone(1000) * (clock(12) % 1.3 > 0.7),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
@pytest.mark.parametrize("onset", [0, 3.3])
def test_what_is_not_speech_is_unusable(name, onset):
    rows = hear(NOT_SPEECH[name]() * (clock(12) >= onset))
    assert not rows.quality.any()
    assert not rows.values.any()


@pytest.mark.parametrize("after", ["nothing", "digital silence", "pink", "50 Hz hum"])
def test_quality_fades_over_the_hold(after):
    sound = speech(3.9)
    if after != "nothing":
        sound = np.pad(sound, (0, 12 * RATE - len(sound))) + 0.2 * NOT_SPEECH[after]()
    quality = hear(sound, seconds=12).quality
    last = round(2 * (4 + HOLD_SECONDS))
    assert (quality[:last] > 0).all()
    assert (np.diff(quality[7 : last + 1]) < 0).all()
    assert not quality[last:].any()


def test_the_time_of_the_start_changes_nothing():
    np.testing.assert_allclose(
        hear(Audio(60, RATE, speech(5))).values[120:], hear(speech(5)).values, atol=0.02
    )


def test_a_voice_after_a_gap_owes_nothing_to_the_last_phrase():
    rows = hear(Audio(0, RATE, speech(3, 110)), Audio(20, RATE, speech(3, 220)))
    assert not rows.quality[12:40].any()
    np.testing.assert_allclose(rows.values[40:, PITCH], 24, atol=0.5)


def test_uneven_stamps_are_no_gaps():
    chunks = cut(Audio(0, RATE, SPEECH), range(0, len(SPEECH), 1600))
    uneven = [Audio(chunk.start + 0.004 * (n % 2), RATE, chunk.values) for n, chunk in enumerate(chunks)]
    np.testing.assert_array_equal(hear(*uneven).values, hear(SPEECH).values)


@pytest.mark.parametrize("lateness", [0.4, 1.2])
def test_late_sound_is_heard_by_later_rows(lateness):
    values, quality = hear_live(cut(Audio(0, RATE, SPEECH), range(0, len(SPEECH), 1600)), 10, lateness)
    assert (quality[4:] > 0).all()
    np.testing.assert_allclose(values[4:, PITCH], 12 * np.log2(150 / 55), atol=1)


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38])
def test_broken_samples_count_as_silence(rate, bad):
    broken, silenced = (soxr.resample(SPEECH, RATE, rate) for _ in range(2))
    broken[rate : rate + 500], silenced[rate : rate + 500] = bad, 0
    np.testing.assert_array_equal(hear(Audio(0, rate, broken)).values, hear(Audio(0, rate, silenced)).values)


def test_memory_stays_flat():
    voice, sound, held = FeatureBank(), soxr.resample(SPEECH, RATE, 48_000), []
    tracemalloc.start()
    for start in range(0, 200, 10):
        voice.push(Audio(start, 48_000, sound.copy()))
        list(voice.advance(start + 10))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[2] + 50_000


@pytest.mark.parametrize("case", ["clean", "noisy", "telephone"])
def test_real_speech_is_usable_and_its_pitch_follows_arousal(data, case):
    folder = data / "emodb" / "p08" / "test"
    sound, rate = soundfile.read(folder / "audio.flac", dtype="float32")
    if case == "noisy":
        sound = with_noise(sound, rate, 15, 0, np.random.default_rng(0))
    if case == "telephone":
        sound = signal.sosfilt(signal.butter(2, [300, 3400], "band", fs=rate, output="sos"), sound)
    rows = hear(Audio(0, rate, np.float32(sound)))
    arousal = read_labels(folder / "labels.csv").at(np.arange(1, len(rows.quality) + 1) / 2)[:, 1]
    rated = ~np.isnan(arousal)
    assert (rows.quality[rated] > 0).mean() > 0.98
    heard = rated & (rows.quality > 0)
    assert np.corrcoef(rows.values[heard, PITCH], arousal[heard])[0, 1] > 0.6


def test_a_dead_microphone_is_told_from_a_quiet_room():
    sound = np.concatenate([speech(2), noise(5, 1), np.zeros(2 * RATE), np.full(2 * RATE, 0.3)])
    reasons = hear(sound, seconds=13).reasons
    assert reasons[:9] == [""] * 9
    assert reasons[10:15] == ["no speech"] * 5
    assert reasons[15:18] + reasons[19:22] + reasons[23:] == ["no signal"] * 9


@pytest.mark.parametrize("slope", [0, 1, 2])
@pytest.mark.parametrize("level", [0.15, 1])
def test_passing_over_a_quiet_room_changes_no_row(monkeypatch, slope, level):
    words = [np.pad(level * speech(1.3), (round(lead * RATE), 0)) for lead in (9.43, 11.1, 7.77)]
    sound = np.concatenate(words)
    sound += 0.2 * noise(len(sound) / RATE, slope)
    sound[round(8.4 * RATE)] = 20
    chunks, measure, measured = cut(Audio(0, RATE, sound), range(0, len(sound), 1600)), Meter.measure, []
    monkeypatch.setattr(Meter, "measure", lambda *given: measured.append(1) or measure(*given))
    values, quality = hear_live(chunks, 32)
    assert (quality > 0).sum() >= 15 and len(measured) < 40
    monkeypatch.setattr(Meter, "pass_over", lambda *_: False)
    for ours, expected in zip((values, quality), hear_live(chunks, 32), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
