"""The prompts of a guided calibration. Their words are in `prompts.toml`."""

import itertools
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.kinds import BODY, FACE, VOICE
from affectune.core.settings import read_toml

# Words, and the valence and arousal that they aim at.
Aimed = tuple[str, float, float]
QUADRANTS = 4


class Manner(NamedTuple):
    """How a kind of prompt is carried out and rated."""

    advice: str
    question: str
    # The signal needs this long to follow the prompt, so the rating does not cover it.
    settle_seconds: float
    # The feeling is put on, so its rating starts from the prompt's aim.
    acted: bool = False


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


@cache
def _words() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("prompts.toml"))


def make_plan(encoders: Collection[str]) -> tuple[list[Prompt], int]:
    """Choose the prompts for these encoders, and say how many make the first round, which covers the plane.

    They take two to two and a half minutes to record; with a voice or a face, the first round takes 30 s.
    """
    actors = tuple(name for name in (VOICE, FACE) if name in encoders)
    others = tuple(sorted(set(encoders) - set(actors)))
    acted, felt = _words()["acted"], _words()["felt"]
    if not actors:
        return _felt(felt, 18 if BODY in others else 15, others), QUADRANTS
    first = _acted([_words()["neutral"], *acted[:QUADRANTS]], 6, actors)
    if others:
        rest = _felt(felt[:QUADRANTS], 20, others) + _acted(acted[QUADRANTS : 2 * QUADRANTS], 10, actors)
    else:
        rest = _acted(acted[QUADRANTS:], 12, actors)
    return first + rest, len(first)


def _acted(feelings: Sequence[Aimed], seconds: float, actors: tuple[str, ...]) -> list[Prompt]:
    verb, sentences = ("Say this", _words()["sentences"]) if VOICE in actors else ("Look", ("",))
    manner = Manner(**_words()["manners"]["-".join(actors)])
    return [
        Prompt(f"{verb} as if you were {feeling}.", (valence, arousal), seconds, manner, actors, sentence)
        for (feeling, valence, arousal), sentence in zip(feelings, itertools.cycle(sentences))
    ]


def _felt(tasks: Sequence[Aimed], seconds: float, encoders: tuple[str, ...]) -> list[Prompt]:
    manner = Manner(**_words()["manners"]["still" if BODY in encoders else "shown"])
    return [Prompt(task, (valence, arousal), seconds, manner, encoders) for task, valence, arousal in tasks]
