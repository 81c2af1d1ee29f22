"""The prompts of a guided calibration."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from affectune.core.kinds import BODY, FACE, VOICE

# Words, and the valence and arousal that they aim at.
Aimed = tuple[str, float, float]
QUADRANTS = 4

# Each sentence is about nothing, so that the feeling lies in the voice alone.
SENTENCES = (
    "The bus stops at the corner, and then it turns left. The next one comes at ten past four.",
    "There are two chairs in the kitchen. The table stands between the window and the door.",
    "The letter is on the second shelf. It came on Tuesday, along with a small brown box.",
    "They moved the meeting to the other room. It is on the third floor, next to the stairs.",
    "The road follows the river for a mile. After the bridge it goes on towards the town.",
)
NEUTRAL = ("reading out a notice, with no feeling at all", 0.0, 0.0)
# Each group of four visits the four quadrants.
ACTED = (
    ("content and at ease", 0.5, -0.5),
    ("angry, and not hiding it", -0.75, 0.75),
    ("sad and drained", -0.75, -0.5),
    ("delighted by wonderful news", 0.75, 0.75),
    ("bored and weary", -0.25, -0.75),
    ("cheerful and lively", 0.5, 0.5),
    ("frightened and short of time", -0.5, 0.75),
    ("warm and gentle, as to a sleepy child", 0.75, -0.5),
    ("irritated, saying it for the third time", -0.5, 0.5),
    ("disappointed", -0.5, -0.25),
    ("relieved and relaxed", 0.5, -0.75),
    ("proud and eager to tell", 0.75, 0.5),
)
# The body is slow to calm down, so arousal changes only at every second prompt, and the last one soothes.
FELT = (
    ("Think of a dull, grey afternoon when you felt low and had no energy.", -0.5, -0.5),
    ("Picture a place where you feel safe and rested. Breathe out slowly.", 0.5, -0.75),
    ("Count down from 1,000 in steps of 17, as fast as you can. Start again at any slip.", -0.5, 0.5),
    ("Relive a moment of triumph or thrill: what you saw, what you heard.", 0.75, 0.75),
    ("Imagine that something you long for is about to happen, in a minute from now.", 0.75, 0.5),
    ("Go back to a recent quarrel, or a time when you were treated unfairly.", -0.75, 0.5),
    ("Recall a small disappointment, and the tiredness that came after it.", -0.5, -0.5),
    ("Think of someone you are fond of, and of a quiet hour together.", 0.75, -0.5),
)


class Manner(NamedTuple):
    """How a kind of prompt is carried out and rated."""

    advice: str
    question: str
    # The signal needs this long to follow the prompt, so the rating does not cover it.
    settle_seconds: float
    # The feeling is put on, so its rating starts from the prompt's aim.
    acted: bool = False


FELT_QUESTION = "How did you really feel? It need not be what was asked."
# How a feeling is acted, by the encoders that learn from it.
ACTING: dict[tuple[str, ...], Manner] = {
    (VOICE,): Manner("Keep repeating it until the time is up.", "How did you sound?", 1, True),
    (VOICE, FACE): Manner("Keep repeating it, and let your face show it.", "How did you seem?", 1, True),
    (FACE,): Manner("Hold that face, and move your head a little.", "How did you look?", 1, True),
}
STILL = Manner("Sit still and stay silent.", FELT_QUESTION, 5)
SHOWN = Manner("Let it show. If the sensor listens to your voice, talk about it.", FELT_QUESTION, 2)


class Prompt(NamedTuple):
    """One step of the guide."""

    text: str
    # The (valence, arousal) that the prompt aims at.
    aim: tuple[float, float]
    seconds: float
    manner: Manner
    # The only encoders that this step's rating may teach.
    encoders: tuple[str, ...]
    # What to say aloud; empty when the step is silent.
    sentence: str = ""


def make_plan(encoders: Collection[str]) -> tuple[list[Prompt], int]:
    """Choose the prompts for these encoders, and say how many make the first round, which covers the plane.

    They take two to two and a half minutes to record; with a voice or a face, the first round takes 30 s.
    """
    actors = tuple(name for name in (VOICE, FACE) if name in encoders)
    others = tuple(sorted(set(encoders) - set(actors)))
    if not actors:
        return _felt(FELT, 18 if BODY in others else 15, others), QUADRANTS
    first = _acted([NEUTRAL, *ACTED[:QUADRANTS]], 6, actors)
    if others:
        rest = _felt(FELT[:QUADRANTS], 20, others) + _acted(ACTED[QUADRANTS : 2 * QUADRANTS], 10, actors)
    else:
        rest = _acted(ACTED[QUADRANTS:], 12, actors)
    return first + rest, len(first)


def _acted(feelings: Sequence[Aimed], seconds: float, actors: tuple[str, ...]) -> list[Prompt]:
    verb, sentences = ("Say this", SENTENCES) if VOICE in actors else ("Look", ("",))
    manner = ACTING[actors]
    return [
        Prompt(f"{verb} as if you were {feeling}.", (valence, arousal), seconds, manner, actors, sentence)
        for (feeling, valence, arousal), sentence in zip(feelings, itertools.cycle(sentences))
    ]


def _felt(tasks: Sequence[Aimed], seconds: float, encoders: tuple[str, ...]) -> list[Prompt]:
    manner = STILL if BODY in encoders else SHOWN
    return [Prompt(task, (valence, arousal), seconds, manner, encoders) for task, valence, arousal in tasks]
