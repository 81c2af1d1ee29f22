"""The voice's accuracy on real speech, with the voice check on."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame, Series, read_csv

import affectune
from tools.bench.readings import AXES, before_and_after, calibrated, first_seconds, load, score, scored_rows
from tools.bench.sound import RATE, changed, speech_level
from tools.bench.suites import Bench, Figures, Row, each_person, move_home, suite

# Seconds of ratings. No RAVDESS person has the last, which therefore stands for all.
LENGTHS = (15, 30, 120)
STATES = {"happy": "excited", "sad": "low", "angry": "tense", "calm": "content"}
HELD_SECONDS, SETTLING_SECONDS, PAUSE_SECONDS = 45, 10, 1
USUAL_SECONDS, ADULT_AGE = 20, 18


def read_test(person: Path, seconds: float = LENGTHS[-1], **options: Any) -> DataFrame:
    """Give the scored rows of `test`, after so many seconds of the ratings in `calibration`, or none."""
    move_home(person)
    signals, labels = load(person / "calibration")
    name = calibrated(signals, first_seconds(labels, seconds), **options) if seconds else None
    return scored_rows(*load(person / "test"), name, **options)


@each_person("ravdess")
def ravdess(_: Bench, person: Path) -> Figures:
    """CCC on RAVDESS, calibrated on one sentence and scored on the other."""
    before = read_test(person, 0)
    yield from before_and_after(before, read_test(person))
    neutral = before[(before.rated_valence == 0) & (before.rated_arousal == 0)]
    happy = before[before.rated_valence == before.rated_valence.max()]
    yield "mean valence of neutral rows, uncalibrated", neutral.valence.mean()
    yield "happy rows above 0, uncalibrated", (happy.valence > 0).mean()


@each_person("ravdess")
def another_day(_: Bench, person: Path) -> Figures:
    """The change in a calibrated person's CCC when their test sounds different."""
    name = calibrated(*load(person / "calibration"))
    signals, labels = load(person / "test")
    (sound, rate), unchanged = signals["audio"], score(scored_rows(signals, labels, name))
    for change, other in changed(sound, rate, speech_level(sound, rate, labels)).items():
        yield change, score(scored_rows({"audio": (other, rate)}, labels, name)) - unchanged


@suite
def ordinary(bench: Bench) -> Iterator[Row]:
    """Uncalibrated readings, from 20 s on, of people reading aloud who trained nothing."""
    groups = defaultdict(list)
    learners = read_csv(bench.data / "speechocean" / "speakers.txt", index_col="person")
    # Every third person trained nothing. Of the learners among them, half chose settings and are left out.
    for reader in bench.people("speechocean")[5::6] + bench.people("librispeech")[2::3]:
        rows = affectune.read(reader / "reading").query(f"time > {USUAL_SECONDS}").dropna(subset="valence")
        group = "LibriSpeech's readers"
        if reader.parent.name == "speechocean":
            sex, age = learners.loc[reader.name]
            group = "children" if age < ADULT_AGE else {"f": "women", "m": "men"}[sex]
        for name in (group, "everyone"):
            groups[name].append([(rows.state == "neutral").mean(), *rows[AXES].mean()])
    for name, people in sorted(groups.items()):
        neutral, *readings = np.transpose(people)
        offsets = {f"{axis} offset": np.mean(own**2) ** 0.5 for axis, own in zip(AXES, readings, strict=True)}
        yield name, {"people": len(people), "neutral": neutral.mean(), **offsets}


def held(person: Path, emotion: str, seconds: float, part: str = "test") -> np.ndarray:
    """Repeat a person's utterances of an emotion, a second apart, for so long."""
    signals, labels = load(person / part)
    spans = np.column_stack([labels.start, labels.end])[np.equal(labels.conditions, emotion)]
    utterances = [signals["audio"][0][round(start * RATE) : round(end * RATE)] for start, end in spans]
    once = np.concatenate([np.pad(each, (0, PAUSE_SECONDS * RATE)) for each in utterances])
    return np.resize(once, round(seconds * RATE))


@each_person("ravdess")
def zero(_: Bench, person: Path) -> Figures:
    """Uncalibrated: happy speech after 20 s of the person's neutral speech, and anger from a cold start."""
    usual = held(person, "neutral", USUAL_SECONDS, "calibration")
    sound = np.concatenate([usual, held(person, "happy", USUAL_SECONDS)])
    happy = affectune.read({"audio": (sound, RATE)}).query(f"time > {USUAL_SECONDS + 0.5}")
    yield "happy rows above 0", (happy.valence.dropna() > 0).mean()
    angry = affectune.read({"audio": (held(person, "angry", HELD_SECONDS), RATE)}).dropna(subset="valence")
    yield "angry rows called `tense`", (angry.state == "tense").mean()


@each_person("ravdess")
def state(_: Bench, person: Path) -> Figures:
    """How steady and how right the `state` is, while a calibrated person holds four emotions for 45 s each.

    Their test utterances of an emotion are repeated, a second apart. A change is needless unless it is the
    first to a stretch's right word. A row without a word counts as wrong, and as no change.
    """
    order = np.random.default_rng(int(person.name[1:])).permutation(list(STATES))
    stretches = [held(person, emotion, HELD_SECONDS) for emotion in order]
    name = calibrated(*load(person / "calibration"), trust_ratings=True)
    rows = affectune.read({"audio": (np.concatenate(stretches), RATE)}, name)

    stretch, into = divmod(rows.time - 0.01, HELD_SECONDS)
    right = Series(order[stretch.astype(int)]).map(STATES)
    quadrants = Series(
        np.take(["low", "tense", "content", "excited"], 2 * (rows.valence > 0) + (rows.arousal > 0))
    )
    for title, words in (("`state`", rows.state), ("each row's quadrant", quadrants[rows.valence.notna()])):
        said = words.dropna().items()
        changes = [(row, word) for (_, last), (row, word) in itertools.pairwise(said) if word != last]
        needed = {word for row, word in changes if word == right[row]}
        yield f"{title}: needless changes a minute", 60 * (len(changes) - len(needed)) / rows.time.max()
        yield f"{title}: rows right", (words.reindex(rows.index) == right)[into >= SETTLING_SECONDS].mean()
