"""Real voices on one microphone: who gets each row, and what a guest leaves behind."""

import numpy as np
import pytest
import soundfile

from affectune import AffectuneError, Stream, open_sources
from affectune.features.voice.rooms import in_room, with_noise
from helpers.streams import numbers

RATE, TURN = 16_000, 15
# The guest sounds like Bob.
ANN, BOB, GUEST = "p03", "p02", "p04"


def calibrate(data, name, actor, features_only=False):
    with Stream() as stream, open_sources([data / "ravdess" / actor / "calibration"]) as source:
        calibration = stream.calibrate(name, features_only)
        list(stream.play(source.items()))
        calibration.finish(source.labels())


def speech(data, actor, seconds=TURN):
    [path] = (data / "ravdess" / actor / "test").glob("audio.*")
    return soundfile.read(path, seconds * RATE, dtype="float32")[0]


def heard(stream, *turns):
    stream.push("audio", np.concatenate(turns), rate=RATE)
    return stream.poll(flush=True)


def shares(rows, name):
    """The share of each turn's rows that are read as this person, from 2 s into it."""
    read = np.array(["voice" in row.encoders for row in rows if row.person == name])
    return read.reshape(-1, 2 * TURN)[:, 4:].mean(axis=1)


def test_each_row_of_speech_goes_to_its_speaker_and_to_one_at_most(data):
    calibrate(data, "ann", ANN), calibrate(data, "bob", BOB)
    with Stream(["ann", "bob"]) as stream:
        rows = heard(stream, speech(data, ANN), speech(data, BOB), speech(data, ANN))
    assert shares(rows, "ann") == pytest.approx([1, 0, 1], abs=0.1)
    assert shares(rows, "bob") == pytest.approx([0, 1, 0], abs=0.1)
    times = [row.time for row in rows if "voice" in row.encoders]
    assert len(times) == len(set(times))


def test_someone_calibrated_competes_although_not_named(data):
    calibrate(data, "bob", BOB)
    found = []
    for _ in ("before", "after"):
        with Stream("bob") as stream:
            found.append(heard(stream, speech(data, GUEST)))
        calibrate(data, "cy", GUEST)
    before, after = (sum("voice" in row.encoders for row in rows) for rows in found)
    assert after < before / 2


def test_another_name_for_the_same_voice_takes_nothing_from_it(data):
    calibrate(data, "ann", ANN), calibrate(data, "ann again", ANN)
    with Stream("ann") as stream:
        assert shares(heard(stream, speech(data, ANN)), "ann") > 0.9


def test_a_guest_cannot_be_rated_and_changes_no_later_reading(data):
    later = {}
    for name, visit in (("ann", speech(data, BOB, 40)), ("anna", np.zeros(40 * RATE, np.float32))):
        calibrate(data, name, ANN)
        with Stream(name) as stream:
            heard(stream, visit)
            with pytest.raises(AffectuneError):
                stream.rate(0.9, 0.9)
        with Stream(name) as stream:
            later[name] = numbers(heard(stream, speech(data, ANN)))
    np.testing.assert_allclose(later["ann"], later["anna"], atol=1e-4)


def test_stored_sound_keeps_a_reading_steadier_in_another_room(data):
    close, rng = speech(data, BOB, 40), np.random.default_rng(0)
    far, moved = with_noise(in_room(close, RATE, 0.5, 0, rng), RATE, 15, 1, rng).astype(np.float32), {}
    for name, features_only in (("sound", False), ("features", True)):
        calibrate(data, name, BOB, features_only)
        found = []
        for sound in (close, far):
            with Stream(name, any_voice=True) as stream:
                found.append(numbers(heard(stream, sound))[:, :2])
        moved[name] = np.nanmean(np.abs(found[0] - found[1]))
    assert moved["sound"] < moved["features"]


def test_calm_reading_is_never_called_tense(data):
    with Stream() as stream, open_sources([data.parent / "cases" / "neutral-is-tense"]) as source:
        words = [row.state for rows in stream.play(source.items()) for row in rows]
    assert words[:3] == [None] * 3 and "tense" not in words and words.count("neutral") > len(words) / 2


def test_one_feeling_held_for_long_is_still_their_voice(data):
    calibrate(data, "ann", ANN)
    with open_sources([data / "ravdess" / ANN / "test"]) as source:
        labels, sound = source.labels(), speech(data, ANN, 600)
    for feeling in ("angry", "calm"):
        spans = np.column_stack([labels.start, labels.end])[np.equal(labels.conditions, feeling)]
        once = np.concatenate([sound[round(start * RATE) : round(end * RATE)] for start, end in spans])
        with Stream("ann") as stream:
            assert shares(heard(stream, np.resize(once, 3 * TURN * RATE)), "ann").min() > 0.9


def test_many_calibrated_people_do_not_drown_out_the_one_who_is_named(data):
    for number in range(1, 9):
        calibrate(data, f"p0{number}", f"p0{number}")
    rng, read = np.random.default_rng(0), []
    for name in (f"p0{number}" for number in range(1, 9)):
        far = with_noise(in_room(speech(data, name), RATE, 0.4, 2, rng), RATE, 20, 1, rng)
        with Stream(name) as stream:
            read.append(shares(heard(stream, far.astype(np.float32)), name))
    assert np.mean(read) > 0.85
