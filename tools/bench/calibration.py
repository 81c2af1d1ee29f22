"""Calibration's safeguards, and corrections."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pandas import DataFrame

from affectune import AffectuneError, Labels, Stream
from tools.bench.body import case_ratings
from tools.bench.readings import AXES, RATED, ROW_SECONDS, Signals, calibrate, load, score
from tools.bench.suites import Bench, Figures, Row, each_person, suite

CORRECTIONS, LEAST_MISS, LATE_SECONDS = 5, 0.2, 5
RANDOM_SIZES, RANDOM_SETS, SELF_REPORT_SECONDS = (5, 8, 12, 20, 30), 20, 15
SPEECH, BODY = ("ravdess", "emodb", "banglaser", "cremad"), ("case", "stress", "wesad")


@suite
def mistakes(bench: Bench) -> Iterator[Row]:
    """People refused, with their ratings as they are and written down wrongly."""
    for corpus in (*SPEECH, *BODY):
        refused = Counter(people=len(bench.people(corpus)))
        for person in bench.people(corpus):
            signals, labels = load(person / ("calibration" if corpus in SPEECH else "recording"))
            labels = case_ratings(person, labels)[0] if corpus == "case" else labels
            forms = {
                "right": labels,
                "swapped": replace(labels, values=labels.values[:, ::-1]),
                "reversed": replace(labels, values=-labels.values),
                "5 s late": replace(labels, start=labels.start + LATE_SECONDS, end=labels.end + LATE_SECONDS),
            }
            for form, written in forms.items():
                refused[form] += _is_refused(signals, written)
        yield corpus, dict(refused)


def _is_refused(signals: Signals, labels: Labels) -> bool:
    try:
        calibrate(signals, labels)
    except AffectuneError:
        return True
    return False


@suite
def random_ratings(bench: Bench) -> Iterator[Row]:
    """Axes called tuned after 5 to 30 random ratings: of utterances, or for the body at random moments."""
    random = np.random.default_rng(0)
    for corpus, part in (("ravdess", "calibration"), ("case", "recording")):
        recordings, tuned = [load(person / part) for person in bench.people(corpus)], []
        for size in np.repeat(RANDOM_SIZES, min(RANDOM_SETS, bench.most_people or RANDOM_SETS)):
            signals, labels = recordings[random.integers(len(recordings))]
            start, end = labels.start[:size], labels.end[:size]
            if corpus == "case":
                start = np.sort(
                    random.choice(np.arange(0, labels.end.max(), SELF_REPORT_SECONDS), size, False)
                )
                end = start + SELF_REPORT_SECONDS
            ratings = Labels(start, end, random.uniform(-1, 1, (len(end), 2)))
            verdict = "\n".join(calibrate(signals, ratings, trust_ratings=True).lines())
            tuned.append(len(re.findall(r"(: | after; )tuned(?!, but)", verdict)) / len(AXES))
        yield corpus, {"sets": len(tuned), "axes called tuned": np.mean(tuned)}


@each_person("ravdess")
def corrections(_: Bench, person: Path) -> Figures:
    """Five corrections to a stream that was never calibrated, and the CCC of what follows.

    It hears both recordings. Each rating comes one row before the first utterance of another emotion ends.
    """
    (first, labels), (second, later) = load(person / "calibration"), load(person / "test")
    sound, rate = first["audio"]
    joint = len(sound) / rate // ROW_SECONDS * ROW_SECONDS
    sound = np.concatenate([sound[: round(joint * rate)], second["audio"][0]])
    times = np.arange(ROW_SECONDS, len(sound) / rate, ROW_SECONDS)
    both = labels.then(Labels(later.start + joint, later.end + joint, later.values))
    truth = DataFrame(both.settled().at(times), columns=RATED)
    firsts = np.sort(np.unique(labels.values, axis=0, return_index=True)[1])[:CORRECTIONS]
    last_rows = np.searchsorted(times, labels.end[firsts], "right") - 1
    ratings = list(zip(times[last_rows - 1], labels.values[firsts].tolist(), strict=True))
    runs = [truth.join(_corrected(sound, rate, ratings[:count])) for count in range(CORRECTIONS + 1)]

    before, after = (score(run[last_rows[-1] + 1 :]) for run in (runs[0], runs[-1]))
    yield from {"corrected": after, "uncorrected": before, "gain": after - before}.items()
    misses, gone = [np.abs(run[AXES].to_numpy() - truth.to_numpy()) for run in runs], []
    for without, with_it, row in zip(misses, misses[1:], last_rows, strict=False):
        missed = without[row] > LEAST_MISS
        gone += (1 - with_it[row, missed] / without[row, missed]).tolist()
    yield f"share of a miss over {LEAST_MISS} that is gone in the next row", np.mean(gone)
    yield "such misses of which less than a tenth is gone", np.mean(np.less(gone, 0.1))


def _corrected(sound: np.ndarray, rate: float, ratings: Sequence[tuple[float, list[float]]]) -> DataFrame:
    """Give the estimates of a guest's stream that is given each rating at its time."""
    rows, heard = [], 0
    with Stream() as stream:
        for time, rating in [*ratings, (len(sound) / rate, None)]:
            stream.push("audio", sound[heard : round(time * rate)], heard / rate, rate)
            rows += stream.poll(time, flush=True)
            heard = round(time * rate)
            if rating:
                stream.rate(*rating)
    return DataFrame([(row.valence, row.arousal) for row in rows], columns=AXES, dtype=float)
