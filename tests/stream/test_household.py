"""Several people in one stream, and a row for each spoken turn."""

import csv
import json

import numpy as np
import pytest
import soundfile

import affectune
from affectune import AffectuneError, Stream, open_sources
from affectune.people.store import Person
from helpers.streams import calibrate, numbers, read, signals

RATE = 16_000


def speech(seconds, seed=0):
    return signals(seed=seed)["audio"][0][: round(seconds * RATE)]


def quiet(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def by_person(rows):
    return {name: [row for row in rows if row.person == name] for name in {row.person for row in rows}}


def spoken_times(rows):
    return [row.time for row in rows if "voice" in row.encoders]


def wear(stream, seconds=30):
    for seed, name in enumerate(("ann", "bob")):
        for signal in ("ecg", "eda"):
            values, rate = signals(seed=seed)[signal]
            stream.push(signal, values[: seconds * rate], rate=rate, person=name)
    return stream.poll(seconds, flush=True)


def test_each_persons_straps_give_the_rows_that_they_would_give_alone():
    calibrate("ann", seconds=20)
    with Stream("ann") as stream:
        rows = wear(stream)
    assert [row.person for row in rows[:4]] == ["ann", "bob"] * 2
    for seed, (name, head) in enumerate([("ann", "ann"), ("bob", None)]):
        alone = read(head, given=signals(seed=seed), only=["ecg", "eda"])
        np.testing.assert_allclose(numbers(by_person(rows)[name]), numbers(alone), atol=1e-6)


def test_with_several_people_a_strap_and_a_rating_need_an_owner():
    for name in ("ann", "bob"):
        calibrate(name, seconds=10)
    with Stream(["ann", "Bob"]) as stream:
        with pytest.raises(AffectuneError, match="whose eda"):
            stream.push("eda", [3.0], rate=4)
        wear(stream)
        with pytest.raises(AffectuneError, match="reads ann and bob; say whose"):
            stream.rate(0.5, 0.5)
        assert stream.rate(0.5, 0.5, "BOB") and not stream.undo("ann")
    assert [len(Person(name).recordings()) for name in ("ann", "bob")] == [1, 2]


def test_a_recording_of_two_people_replays_with_their_corrections(tmp_path, cli):
    for name in ("ann", "bob"):
        calibrate(name, seconds=10)
    with Stream(["ann", "bob"], record=tmp_path / "take") as stream:
        stream.push("audio", speech(15), rate=RATE, person="bob")
        live = wear(stream, 15)
        stream.rate(0.9, -0.9, "bob")
        live += stream.poll(20, flush=True)
    with Stream(["ann", "bob"]) as stream, open_sources([tmp_path / "take"]) as source:
        replayed = [row for rows in stream.play(source.items()) for row in rows]
    np.testing.assert_allclose(numbers(replayed), numbers(live), atol=1e-4)
    assert {row["person"] for row in csv.DictReader(cli("run", tmp_path / "take").stdout.splitlines())} == {
        "ann",
        "bob",
    }


def test_one_of_two_who_is_deleted_is_read_no_more():
    for name in ("ann", "bob"):
        calibrate(name, seconds=10)
    with Stream(["ann", "bob"]) as stream:
        wear(stream, 5)
        Person("bob").delete()
        stream.poll(6)
        assert {row.person for row in wear(stream, 10)} == {"ann"}


@pytest.fixture
def interview(tmp_path):
    """Ann speaks for the first ten seconds and Bob for the next, and each lapel also hears the other."""
    ann, bob = np.r_[speech(10), quiet(10)], np.r_[quiet(10), speech(10, 1)]
    soundfile.write(tmp_path / "room.wav", ann + bob, RATE)
    soundfile.write(tmp_path / "lapels.wav", np.c_[ann + bob / 5, bob + ann / 5], RATE)
    for seed, name in enumerate(("ann", "bob")):
        values, rate = signals(20, seed=seed)["eda"]
        lines = [f"{number / rate},{value}" for number, value in enumerate(values)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["time,eda", *lines]))
    return tmp_path


def assert_apart(frame):
    voiced = frame[frame.voice_valence.notna()].groupby("person").time
    assert voiced.count().min() >= 15 and voiced.max()["ann"] <= 11 and voiced.min()["bob"] > 10
    assert not frame[frame.voice_valence.notna()].time.duplicated().any()


@pytest.mark.parametrize(
    "turns",
    [
        "start,end,speaker\n0,10,ann\n10,20,bob\n",
        "Speaker;Start (ms);End (ms)\nann;0;10000\n\nbob;10000;20000",
        "start,end,speaker\n0:00:00,0:00:10,ann\n0:00:10,0:00:20,bob\n",
        "0\t10\tann\n10\t20\tbob\n",
        "SPEAKER a 1 10 10 <NA> <NA> bob <NA> <NA>\nSPEAKER a 1 0 10 <NA> <NA> ann <NA> <NA>\n",
    ],
)
def test_someone_elses_diarisation_and_two_wristbands_make_two_participants(interview, turns):
    (interview / "turns.txt").write_text(turns)
    sources = [
        str(interview / "room.wav"),
        *(f"eda={interview}/{name}.csv,person={name}" for name in ("ann", "bob")),
    ]
    frame = affectune.read(sources, speakers=interview / "turns.txt")
    assert_apart(frame)
    assert frame.groupby("person").conductance.mean().nunique() == 2


@pytest.mark.parametrize(
    ("turns", "words"),
    [
        ("start,end,speaker\n5,1,ann\n", "line 2"),
        ("a,b\n1,2\n", "start,end,speaker"),
        ("SPEAKER a 1 x", "line 1"),
    ],
)
def test_faulty_turns_are_named(interview, turns, words):
    (interview / "turns.txt").write_text(turns)
    with pytest.raises(AffectuneError, match=words):
        affectune.read(interview / "room.wav", speakers=interview / "turns.txt")


def test_a_lapel_microphone_gives_its_wearer_and_not_the_crosstalk(interview):
    lapels = [f"audio={interview}/lapels.wav:{at},person={name}" for at, name in enumerate(("ann", "bob"), 1)]
    assert_apart(affectune.read(lapels))
    turns = affectune.read(lapels, turns=True)
    assert turns.person.tolist() == ["ann", "bob"]
    np.testing.assert_allclose(turns[["start", "end"]], [[0, 10], [10, 20]], atol=0.7)


def test_a_turn_comes_as_soon_as_it_ends():
    sound, came = np.r_[quiet(2), speech(3), quiet(4), speech(2), quiet(3)], []
    with Stream(turns=True) as stream:
        for tenth, block in enumerate(np.split(sound, 140), 1):
            stream.push("audio", block, rate=RATE)
            came += [(row.start, row.end, tenth / 10 - row.end, row.valence) for row in stream.poll()]
    np.testing.assert_allclose(np.array(came)[:, :2], [[2, 5], [9, 11]], atol=0.3)
    assert all(wait < 1.5 and valence is not None for _, _, wait, valence in came)


def test_each_clip_gets_one_answer_or_a_reason():
    hiss = np.random.default_rng(0).normal(0, 0.01, RATE)
    with Stream(turns=True) as stream:
        for clip, is_speech in [(speech(2), True), (hiss, False), (speech(0.3), None), (speech(1, 2), True)]:
            data = (clip * 32767).astype("<i2").tobytes()
            for part in (data[:1001], data[1001:]):
                stream.push("audio", part, rate=RATE)
            (row,) = stream.poll(flush=True)
            assert (row.valence is None) == ("audio" in row.reasons)
            assert is_speech in (None, row.valence is not None)
        assert stream.poll(flush=True) == []


def test_raw_sound_on_standard_input_reads_as_its_file(cli, tmp_path):
    samples = (speech(6) * 32767).astype("<i2")
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    (tmp_path / "a.raw").write_bytes(samples.tobytes())

    def rows(source, name, **options):
        with (tmp_path / name).open("rb") as file:
            return cli("run", source, "--out", "jsonl", stdin=file, **options)

    piped, stored = rows("audio=-,rate=16000", "a.raw"), rows(tmp_path / "a.wav", "a.raw")
    assert piped.stdout == stored.stdout and json.loads(piped.stdout.splitlines()[-1])["valence"]
    assert "rate=16000" in rows("audio=-", "a.raw", fails=True).stderr
    assert "sound file" in rows("audio=-,rate=16000", "a.wav", fails=True).stderr


@pytest.mark.parametrize("rated", [("ann", "bob"), ("ann",), ("bob",)])
def test_ratings_in_an_owners_folder_are_nobody_elses(interview, quick_cli, rated):
    ratings = {name: {"ann": 0.9, "bob": -0.9}[name] for name in rated}
    for name in ("ann", "bob"):
        (interview / name).mkdir()
        (interview / f"{name}.csv").rename(interview / name / "eda.csv")
    for name, valence in ratings.items():
        (interview / name / "labels.csv").write_text(f"start,end,valence,arousal\n0,20,{valence},0\n")
    sources = [f"{interview / name},person={name}" for name in ("ann", "bob")]
    assert affectune.read(sources).groupby("person").rated_valence.median().dropna().to_dict() == ratings
    quick_cli("report", *sources, "--out", interview / "a.html", "--table", interview / "a.csv")
    table = csv.DictReader((interview / "a.csv").read_text().splitlines())
    assert {row["person"]: float(row["rated_valence"]) for row in table if row["rated_valence"]} == ratings
