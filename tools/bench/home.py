"""Who is read in a simulated home: two people, a television and a guest; and in strangers' single clips."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import affectune
from affectune import Labels
from tools.bench.readings import ROW_SECONDS, calibrated, load
from tools.bench.sound import RATE, in_room, pink, speech_level
from tools.bench.suites import Bench, Figures, each_person

ECHO_SECONDS, DIRECT_DB, SNR_DB = (0.3, 0.5), (-4, 8), 25
QUIET_SECONDS, TELEVISION_SECONDS, READERS = 40, 180, 6
TELEVISION, GUEST = "the television", "a guest of the same sex"
# Homes are made within each eight people, so that those who choose settings never meet the others.
GROUP, CLIPS = 8, 12


class Speech(NamedTuple):
    """Sound, the span of each utterance in it, and who says it."""

    sound: np.ndarray
    spans: np.ndarray
    speaker: str


def neighbour(person: Path, step: int) -> Path:
    """Give the person so many places on in the same group. Men and women alternate.

    >>> neighbour(Path("p16"), 2).name
    'p10'
    """
    first, place = divmod(int(person.name[1:]) - 1, GROUP)
    return person.with_name(f"p{first * GROUP + (place + step) % GROUP + 1:02}")


def speech_of(recording: Path) -> tuple[Speech, Labels]:
    """Load a recording, with its utterances at a level of 1."""
    signals, labels = load(recording)
    sound = signals["audio"][0] / speech_level(*signals["audio"], labels)
    return Speech(sound, np.column_stack([labels.start, labels.end]), recording.parent.name), labels


def utterances(speech: Speech, count: int) -> Iterator[Speech]:
    """Cut speech into parts of so many utterances, each with half a second after it."""
    for first in range(0, len(speech.spans), count):
        spans = speech.spans[first : first + count]
        sound = speech.sound[round(spans[0, 0] * RATE) : round(spans[-1, 1] * RATE)]
        yield Speech(np.pad(sound, (0, RATE // 2)), spans - spans[0, 0], speech.speaker)


class Home:
    """A room in which `person` lives with a partner, of the same sex in every other pair of homes."""

    def __init__(self, bench: Bench, person: Path) -> None:
        number = int(person.name[1:])
        self._bench, self._rng = bench, np.random.default_rng(number)
        self._echo_seconds = self._rng.uniform(*ECHO_SECONDS)
        self.people, self._guest = (person, neighbour(person, 1 + number // 2 % 2)), neighbour(person, 4)

    def _placed(self, speech: Speech) -> Speech:
        sound = in_room(speech.sound, RATE, self._echo_seconds, self._rng.uniform(*DIRECT_DB), self._rng)
        return speech._replace(sound=sound * speech.sound.std() / sound.std())

    def _recorded(self, sound: np.ndarray) -> dict:
        noise = pink(self._rng.standard_normal(len(sound)), RATE) * 10 ** (-SNR_DB / 20)
        return {"audio": (0.03 * (sound + noise), RATE)}

    def calibration(self, person: Path) -> tuple[dict, Labels]:
        speech, labels = speech_of(person / "calibration")
        return self._recorded(self._placed(speech).sound), labels

    def evening(self) -> tuple[dict, list[tuple[float, float, str]]]:
        """Give the signals of the protocol's five scenes, and who speaks from when to when."""
        first, second, guest = (speech_of(each / "test")[0] for each in (*self.people, self._guest))
        pairs = zip(*(utterances(self._placed(each), 2) for each in (first, second)), strict=False)
        scenes = [
            [self._placed(self._television())],
            [self._placed(first)],
            [turn for pair in pairs for turn in pair],
            [self._placed(guest._replace(speaker=GUEST))],
            [self._placed(second)],
        ]
        sounds, spoken = [], []
        for scene in scenes:
            for speech in scene:
                begins = sum(map(len, sounds)) / RATE
                spoken += [(start, end, speech.speaker) for start, end in speech.spans + begins]
                sounds.append(speech.sound)
            sounds.append(np.zeros(QUIET_SECONDS * RATE))
        return self._recorded(np.concatenate(sounds)), spoken

    def _television(self) -> Speech:
        readers = sorted((self._bench.data / "librispeech").iterdir())[2::3]
        chosen = (readers[place] for place in self._rng.permutation(len(readers))[:READERS])
        length = TELEVISION_SECONDS * RATE // READERS
        sounds = [load(reader / "reading")[0]["audio"][0][:length] for reader in chosen]
        sound = np.concatenate([each / each.std() for each in sounds])
        return Speech(sound, np.array([[0, TELEVISION_SECONDS]]), TELEVISION)


def speakers_at(times: np.ndarray, spoken: list[tuple[float, float, str]]) -> np.ndarray:
    """Give who speaks in each row that counts, and else an empty name.

    >>> speakers_at(np.arange(1, 6) / 2, [(0.5, 2, "a")]).tolist()
    ['', '', 'a', 'a', '']
    """
    speakers = np.full(len(times), "", object)
    for start, end, speaker in spoken:
        speakers[(start + ROW_SECONDS < times) & (times <= end)] = speaker
    return speakers


@each_person("ravdess")
def evening(bench: Bench, person: Path) -> Figures:
    """Rows read in a home with two calibrated people. Each has a run, since 0.2.0 reads only one."""
    home = Home(bench, person)
    names = [calibrated(*home.calibration(each), trust_ratings=True) for each in home.people]
    signals, spoken = home.evening()
    runs = [affectune.read(signals, name) for name in names]
    read = np.array([rows.valence.notna() for rows in runs])
    speakers = speakers_at(runs[0].time.to_numpy(), spoken)
    theirs = np.array([speakers == each.name for each in home.people])
    yield "as the speaker", read[theirs].mean()
    yield "as the partner", read[theirs[::-1]].mean()
    for other in (TELEVISION, GUEST):
        yield other, read.any(axis=0)[speakers == other].mean()


@each_person("ravdess")
def clips(_: Bench, person: Path) -> Figures:
    """Single utterances, each in a run of its own, whose last row of speech is read as the person."""
    name = calibrated(*load(person / "calibration"))
    strangers = [neighbour(person, step) for step in (2, 4, 6)]
    for title, speakers in (("their own", [person]), ("same-sex strangers'", strangers)):
        last_rows, any_rows = [], []
        for speaker in speakers:
            for clip in list(utterances(speech_of(speaker / "test")[0], 1))[:CLIPS]:
                read = affectune.read({"audio": (0.03 * clip.sound, RATE)}, name).valence.notna()
                last_rows.append(read.iloc[-1])
                any_rows.append(read.any())
        yield title, np.mean(last_rows)
        yield f"{title}, in any row", np.mean(any_rows)
