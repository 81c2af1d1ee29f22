"""The share of rows read in the calibrated person's speech, in other people's, and in other sounds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import affectune
from affectune import Labels
from tools.bench.readings import calibrated, first_seconds, load, scored_rows
from tools.bench.sound import MICROPHONE, PINK, ROOM, TELEPHONE, changed, speech_level
from tools.bench.suites import Bench, Figures, Row, each_person, suite

TURN_SECONDS, GAP_SECONDS, SETTLING_SECONDS = 10, 1, 2
# Neighbours in RAVDESS alternate between men and women.
GUESTS, GUEST_SECONDS = 4, 45


def in_turns(own: np.ndarray, others: Sequence[np.ndarray], rate: int) -> np.ndarray:
    """Give a turn of the person's, then one of the next other person's, until their own speech runs out."""
    length, parts = TURN_SECONDS * rate, []
    for turn in range(len(own) // length):
        for speaker in (own, others[turn % len(others)]):
            first = turn % (len(speaker) // length) * length
            parts += [speaker[first : first + length], np.zeros(GAP_SECONDS * rate)]
    return np.concatenate(parts)


def whose_turn(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows that count in the person's turns, and those in other people's.

    >>> at_rows = in_turns(np.full(350, 1), [np.full(350, -1)], 10)[4::5]
    >>> [at_rows[rows].tolist() for rows in whose_turn(np.arange(1, 133) / 2)] == [[1] * 51, [-1] * 51]
    True
    """
    turn, into = np.divmod(times, TURN_SECONDS + GAP_SECONDS)
    counted = (into >= SETTLING_SECONDS) & (into <= TURN_SECONDS)
    return counted & (turn % 2 == 0), counted & (turn % 2 == 1)


@each_person("ravdess")
def turns(bench: Bench, person: Path) -> Figures:
    """Rows read when the person speaks alone, or alternates 10 s turns with others."""
    everyone = bench.people("ravdess")
    place = everyone.index(person)
    others = [load(other / "test")[0]["audio"][0] for other in everyone[place + 1 :] + everyone[:place]]
    (signals, labels), (heard, taught) = load(person / "test"), load(person / "calibration")
    own, rate = signals["audio"]
    mixed, level, name = (
        in_turns(own, others, int(rate)),
        speech_level(own, rate, labels),
        calibrated(heard, taught),
    )
    calm = taught.values[:, 1] <= 0
    calmly = Labels(taught.start[calm], taught.end[calm], taught.values[calm])
    cases = {
        "as recorded": (name, own, mixed),
        "15 s of calibration": (calibrated(heard, first_seconds(taught, 15)), own, mixed),
        "calibrated on calm speech only": (calibrated(heard, calmly, trust_ratings=True), own, mixed),
    }
    versions = [changed(sound, rate, level) for sound in (own, mixed)]
    for change in (MICROPHONE, PINK, ROOM, TELEPHONE):
        cases[change] = (name, *(version[change] for version in versions))
    for case, (listener, alone, in_company) in cases.items():
        rows = scored_rows({"audio": (alone, rate)}, labels, listener)
        yield f"{case}: own, alone", rows.valence.notna().mean()
        rows = affectune.read({"audio": (in_company, rate)}, listener)
        for whose, counted in zip(("own, in turns", "others"), whose_turn(rows.time), strict=True):
            yield f"{case}: {whose}", rows.valence[counted].notna().mean()
    guests = [{"audio": (other[: round(GUEST_SECONDS * rate)], rate)} for other in others[:GUESTS]]
    yield "a guest, alone", np.mean([affectune.read(guest, name).valence.notna().mean() for guest in guests])


@suite
def other_sounds(bench: Bench) -> Iterator[Row]:
    """Rows read in noise and music that the front end did not train on."""
    from tools.front_end.pieces import TRAINED_SHARE
    from tools.front_end.starter import HELD_OUT_SOUNDS

    groups = defaultdict(list)
    for file in sorted((bench.data / "sounds").iterdir()):
        read = affectune.read(f"audio={file}").valence.notna().tolist()
        if file.stem in HELD_OUT_SOUNDS:
            groups["kinds held out"] += read
        else:
            groups["untrained ends of the other kinds"] += read[round(TRAINED_SHARE * len(read)) :]
    return ((name, {"rows": len(read), "read": np.mean(read)}) for name, read in groups.items())
