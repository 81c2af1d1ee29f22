"""Whether what a person is told is true: the verdict, the guide's doubt, and the running accuracy."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from affectune import Labels, Stream
from affectune.head.mistakes import MIXUPS, against_aims
from tools.bench.readings import (
    AXES,
    HARM,
    calibrate,
    calibrated,
    ccc,
    first_seconds,
    load,
    score,
    scored_rows,
)
from tools.bench.sound import ROOM, WHITE, changed, speech_level
from tools.bench.suites import Bench, Figures, Row, each_person, means, suite
from tools.bench.voice import LENGTHS, read_test
from tools.bench.whose_voice import GAP_SECONDS, TURN_SECONDS, in_turns

# The scores at which the verdict's word changes.
GRADES = (0.2, 0.4, 0.6)
# The guide's aims for the corpora's emotions and clips.
AIMS = {
    "neutral": (0, 0),
    "calm": (0.5, -0.5),
    "angry": (-0.75, 0.75),
    "sad": (-0.75, -0.5),
    "happy": (0.75, 0.75),
}
AIMS |= {"boring": (-0.5, -0.5), "relaxed": (0.5, -0.75), "scary": (-0.5, 0.5), "amusing": (0.75, 0.75)}
PAUSE_SECONDS, CLEAR_MISS = 4, 0.4


def promises(person: Path, **options: Any) -> Figures:
    """Give the figures of one person's verdicts, and what swapped ratings cost them, at each length."""
    (signals, labels), test = load(person / "calibration"), load(person / "test")
    generic, said, real = score(read_test(person, 0, **options)), [], []
    for seconds in LENGTHS:
        right = first_seconds(labels, seconds)
        swapped = calibrated(signals, replace(right, values=right.values[:, ::-1]), **options)
        loss = generic - score(scored_rows(*test, swapped, **options)) if swapped else 0
        yield f"{seconds} s swapped: loss", loss
        verdict = calibrate(signals, right, trust_ratings=True, **options)
        rows = scored_rows(*test, verdict.person, **options)
        yield f"{seconds} s right: lost to doubt", score(rows) - score(read_test(person, seconds, **options))
        ranges = np.array(re.findall(r"agreement (\S+) to ([\d.]+)", "".join(verdict.lines())), float)
        real.append(np.array([ccc(rows[axis], rows[f"rated_{axis}"]) for axis in AXES]))
        said.append(ranges.mean(axis=1))
        words_off = np.digitize(verdict.expected["voice"], GRADES) - np.digitize(real[-1], GRADES)
        yield (
            f"{seconds} s: inside the range",
            np.mean((ranges[:, 0] <= real[-1]) & (real[-1] <= ranges[:, 1])),
        )
        yield f"{seconds} s: score less the range's middle", np.mean(real[-1] - said[-1])
        yield f"{seconds} s: two words too good", np.mean(words_off >= 2)
        yield f"{seconds} s: two words too poor", np.mean(words_off <= -2)
        yield f"{seconds} s: it worked, yet fell", verdict.result == "worked" and score(rows) < generic
    printed, moved = np.diff(said, axis=0), np.diff(real, axis=0)
    yield "with more ratings, the range and the score moved apart", np.mean(printed * moved < 0)
    yield f"and the score by over {HARM}", np.mean((printed * moved < 0) & (np.abs(moved) > HARM))


@each_person("ravdess")
def ravdess(_: Bench, person: Path) -> Figures:
    """Axes whose verdict held on `test`, and the CCC that swapped ratings lose; the refused lose none."""
    return promises(person)


@suite
def doubt(bench: Bench) -> Iterator[Row]:
    """First rounds that are doubted, as rated by RAVDESS's points, CREMA-D's listeners and CASE's people."""
    for corpus in ("ravdess", "cremad", "case"):
        figures = {}
        for person in bench.people(corpus):
            steps = _first_round(person)
            aims, ratings = [AIMS[name] for name in steps.index], steps[AXES].to_numpy()
            forms = {"as rated": ratings} | {each.on_the_plane: each.repaired(ratings) for each in MIXUPS}
            figures[person] = {
                f"{corpus}: {name}": bool(against_aims(aims, own)) for name, own in forms.items()
            }
        yield from means(figures)


def _first_round(person: Path) -> pandas.DataFrame:
    if person.parent.name == "case":
        labels, clips = load(person / "recording")[1], pandas.read_csv(person / "recording" / "clips.csv")
        steps = clips.assign(**dict(zip(AXES, labels.at(clips.end.to_numpy() - 1).T, strict=True)))
    else:
        steps = pandas.read_csv(person / "calibration" / "labels.csv")
    if person.parent.name == "cremad":
        votes = pandas.read_csv(person / "calibration" / "votes.csv")
        points = steps.groupby("category")[AXES].first().reindex(votes.columns, fill_value=0)
        steps[AXES] = votes.div(votes.sum(axis=1), axis=0) @ points
    return steps[steps.category.isin(AIMS)].groupby("category").first()


def rated_turns(
    stream: Stream, sound: np.ndarray, rate: float, labels: Labels, least_miss: float = 0
) -> Iterator[tuple]:
    """Say each utterance alone, and rate it after a pause. Gives its mean reading, and if a slip is told."""
    for turn in np.random.default_rng(0).permutation(len(labels.end)):
        spoken = sound[round(labels.start[turn] * rate) : round(labels.end[turn] * rate)]
        stream.push("audio", np.pad(spoken, (0, round(PAUSE_SECONDS * rate))), rate=rate)
        read = [(row.valence, row.arousal) for row in stream.poll(flush=True) if row.encoders]
        reading = np.mean(read, axis=0) if read else np.zeros(2)
        if read and np.abs(reading - labels.values[turn]).max() >= least_miss:
            stream.rate(*labels.values[turn], at="last")
        yield *reading, *labels.values[turn], stream.accuracy().slipped


def slips(person: Path, **options: Any) -> Figures:
    """Give the gain from rating each turn of `test`, and whether a slip is told then, or after a change."""
    taught, (signals, labels) = load(person / "calibration"), load(person / "test")
    sound, rate = signals["audio"]

    def run(*parts: tuple[np.ndarray, Labels], least_miss: float = 0) -> pandas.DataFrame:
        name = calibrated(*taught, trust_ratings=True, **options)
        with Stream(name, any_voice=True, **options) as stream:
            turns = [list(rated_turns(stream, heard, rate, rated, least_miss)) for heard, rated in parts]
        return pandas.DataFrame(turns[-1], columns=[*AXES, *(f"rated_{axis}" for axis in AXES), "slipped"])

    steady = run((sound, labels))
    yield (
        "gain from rating each turn afterwards",
        score(steady) - score(run((sound, labels), least_miss=np.inf)),
    )
    yield "nothing changed: told of a slip at some time", steady.slipped.any()
    yield "nothing changed: ratings after which it is told", steady.slipped.mean()
    yield "only misses are rated: told", run((sound, labels), least_miss=CLEAR_MISS).slipped.any()
    unrelated = replace(labels, values=np.random.default_rng(0).permutation(labels.values))
    yield "the reading no longer follows: told", run((sound, labels), (sound, unrelated)).slipped.any()
    for change, other in changed(sound, rate, speech_level(sound, rate, labels)).items():
        if change in (WHITE, ROOM) and not options:
            yield f"{change}: told", run((sound, labels), (other, labels)).slipped.any()


@each_person("ravdess")
def running(_: Bench, person: Path) -> Figures:
    """A rating after each utterance: the gain in CCC, and the people who are told of a slip."""
    return slips(person)


@each_person("ravdess")
def whose_turns(bench: Bench, person: Path) -> Figures:
    """Seconds that can be rated afterwards, when the person alternates 10 s turns with others."""
    everyone = bench.people("ravdess")
    place = everyone.index(person)
    others = [load(other / "test")[0]["audio"][0] for other in everyone[place + 1 :] + everyone[:place]]
    own, rate = load(person / "test")[0]["audio"]
    with Stream(calibrated(*load(person / "calibration"))) as stream:
        stream.push("audio", in_turns(own, others, int(rate)), rate=rate)
        times = np.array([row.time for row in stream.poll(flush=True)])
        offered = np.any([(times > turn.start) & (times <= turn.end) for turn in stream.moments()], axis=0)
    theirs = times // (TURN_SECONDS + GAP_SECONDS) % 2 == 0
    yield from {"of their own": offered[theirs].mean(), "of the others'": offered[~theirs].mean()}.items()
