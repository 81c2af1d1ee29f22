"""The starter's front end, through the extractor."""

import dataclasses
import itertools

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.items import Audio, Tick
from affectune.core.labels import Labels
from affectune.core.profiles import Profile
from affectune.features.bank import Extractors, extract, find_traits
from affectune.features.extractor import Context, Rated
from affectune.features.voice.hearing import Hearing
from affectune.features.voice.measures import COLUMNS
from affectune.features.voice.rooms import in_room, through_microphone, with_noise
from affectune.features.voice.speaker import Turns
from affectune.model.folder import Model
from affectune.sources.files.ratings import read_labels
from affectune.sources.sim import SimulatedWearer
from helpers.streams import melody

RATE = 16_000


@pytest.fixture(scope="module")
def context():
    return Model().context


def simulated(seconds, seed=100):
    return np.concatenate(
        [item.values for item in SimulatedWearer(seed).items(seconds) if isinstance(item, Audio)]
    )


def table_of(context, *sounds, edges=()):
    sound = np.concatenate(sounds).astype(np.float32)
    edges = sorted({0, *edges, len(sound)})
    chunks = [Audio(first / RATE, RATE, sound[first:last]) for first, last in itertools.pairwise(edges)]
    if not context.traits:
        return extract([item for chunk in chunks for item in (chunk, Tick(chunk.end))], context)
    hearing, turns, times = (
        Hearing(context.front_ends),
        Turns({"ann": context.traits}, ["ann"]),
        np.arange(1, len(sound) // 8000 + 1) / 2,
    )
    hearing.push(*chunks)
    return Extractors(context).table(
        times, [(row, turns.follow(row).whose("ann")) for row in hearing.rows(times)]
    )


def hear(context, *sounds):
    return table_of(context, *sounds).features["voice"]


def share(rows, reason=""):
    return np.mean(np.array(rows) == reason)


def test_it_adds_its_blocks_and_leaves_the_measured_columns(context):
    table, plain = table_of(context, simulated(10)), table_of(Context(), simulated(10))
    assert set(plain.features) == {"voice"} and set(table.features) == {"voice", "timbre", "speaker"}
    np.testing.assert_array_equal(table.features["voice"].values, plain.features["voice"].values)
    np.testing.assert_array_equal(table.features["timbre"].quality, plain.features["voice"].quality)
    assert (table.features["timbre"].values[2:].std(axis=0) > 0).all()


@given(st.lists(st.integers(0, 17 * RATE), max_size=20))
def test_chunking_changes_nothing(context, edges):
    sounds = simulated(4), np.zeros(6 * RATE), melody(4), simulated(3)
    whole, cut = table_of(context, *sounds), table_of(context, *sounds, edges=edges)
    for name, rows in whole.features.items():
        np.testing.assert_allclose(cut.features[name].values, rows.values, atol=1e-5)
        assert cut.features[name].reasons == rows.reasons


def test_neither_later_sound_nor_gain_changes_the_timbre(context):
    first = table_of(context, simulated(4), melody(2)).features["timbre"].values
    second = table_of(context, 0.03 * simulated(4), simulated(2)).features["timbre"].values
    np.testing.assert_allclose(first[:8], second[:8], atol=0.01)


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float", 1e-4), ("int8", 0.04)])
def test_every_engine_and_precision_hears_the_same(context, engine, precision, tolerance):
    other = Model(engine=engine, profile=Profile(precision=precision)).context
    ours, theirs = (table_of(each, simulated(5)).features["timbre"].values for each in (context, other))
    assert np.linalg.norm(theirs - ours) < tolerance * np.linalg.norm(ours)


def test_the_graph_runs_only_when_there_may_be_speech(context):
    front_end, calls = context.front_ends["timbre"], []
    counting = front_end._replace(run=lambda batch: calls.append(1) or front_end.run(batch))
    room = np.random.default_rng(0).normal(0, 4e-4, 30 * RATE)
    hear(Context({"timbre": counting}), room, simulated(3), room)
    assert 4 <= len(calls) <= 7


def test_music_is_not_read_and_leaves_the_baselines(context):
    assert share(hear(Context(), melody(20)).reasons) > 0.9
    gap, words = np.zeros(6 * RATE), 0.2 * simulated(4)
    after_music, after_silence = (
        hear(context, words, gap, each, gap, words) for each in (melody(20), 0 * melody(20))
    )
    assert share(after_music.reasons[20:60], "not speech") > 0.9
    assert not after_music.quality[20:70].any() and not after_music.values[20:70].any()
    np.testing.assert_allclose(after_music.values[72:], after_silence.values[72:], atol=0.02)


def recording(data, person, part):
    folder = data / "ravdess" / person / part
    return soundfile.read(folder / "audio.ogg", dtype="float32")[0], read_labels(folder / "labels.csv")


def knowing(context, sound, labels, without=()):
    table = table_of(context, sound).without(without)
    traits = find_traits([Rated(table.times, table.features, labels)], context)
    return dataclasses.replace(context, traits=traits)


@pytest.fixture(scope="module")
def known(data, context):
    return knowing(context, *recording(data, "p03", "calibration"))


@pytest.mark.parametrize("kind", ["chainsaw", "music-jazz", "rooster"])
def test_real_sounds_of_kinds_that_it_never_met_are_not_read(data, context, kind):
    sound, _ = soundfile.read(data / "sounds" / f"{kind}.ogg", 60 * RATE, dtype="float32")
    assert share(hear(context, sound).reasons) <= 0.05


@pytest.mark.parametrize("change", ["none", "microphone", "noise", "room"])
def test_the_person_is_read_in_any_mood_and_place(data, known, change):
    (sound, labels), rng = recording(data, "p03", "test"), np.random.default_rng(0)
    changed = {
        "none": sound,
        "microphone": through_microphone(sound, RATE, rng),
        "noise": with_noise(sound, RATE, 20, 1, rng),
        "room": in_room(sound, RATE, 0.5, 3, rng),
    }
    table = table_of(known, changed[change])
    arousal, read = labels.settled().at(table.times)[:, 1], table.features["voice"].quality > 0
    assert read[np.isfinite(arousal)].mean() > 0.93 and read[arousal > 0.5].mean() > 0.93


def test_another_voice_is_not_read_and_leaves_the_baselines(data, known):
    own, gap = recording(data, "p03", "test")[0][: 10 * RATE], np.zeros(6 * RATE)
    guest = 5 * recording(data, "p06", "test")[0][: 20 * RATE]
    visited, alone = (hear(known, own, gap, each, gap, own) for each in (guest, 0 * guest))
    assert share(visited.reasons[36:72], "another voice") > 0.9 and share(visited.reasons[88:]) > 0.9
    unchecked = hear(dataclasses.replace(known, traits={}), own, gap, guest, gap, own)
    assert share(unchecked.reasons[36:72]) > 0.9
    checked, moved, expected = (
        rows.values[-1, COLUMNS.index("loudness_word")] for rows in (visited, unchecked, alone)
    )
    assert checked == pytest.approx(expected, abs=0.02) and moved != pytest.approx(expected, abs=0.5)


def test_a_voiceprint_needs_rated_speech_from_this_front_end(context):
    sound, rated = simulated(10), Labels([0], [10], [(0, 0)])
    assert knowing(context, sound, rated).traits
    assert not knowing(context, sound, rated, without=["timbre"]).traits
    assert not knowing(context, sound, Labels([20], [30], [(0, 0)])).traits
    assert not knowing(context, sound, None).traits
