"""Every extractor, declared once, with the version of each block of features that it gives."""

import importlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import BODY, FACE, KINDS, VOICE
from affectune.features.extractor import Extractor

# A number for a block that is computed by our code; a front end's own version for one that it gives.
Version = int | str


class Declared(NamedTuple):
    # `module:Class` below `affectune.features`. It is imported when its signal first comes.
    place: str
    # None for one that only judges the quality of others: no model takes its blocks as inputs.
    encoder: str | None
    # Raise a block's version whenever its values change. Only the models that read it are then refused.
    versions: Mapping[str, int]
    # The extractors, declared before it, whose blocks it looks at.
    needs: tuple[str, ...] = ()


# They tell whether a sensor is worn, and whether its wearer exercises.
WEAR = ("movement", "temperature")
EXTRACTORS = {
    "voice": Declared("voice.extractor:Voice", VOICE, {"voice": 1}),
    "movement": Declared("body.movement:Movement", None, {"movement": 1}),
    "temperature": Declared("body.temperature:Temperature", None, {"temperature": 1}),
    "heart": Declared("body.heart:Heart", BODY, {"heart": 1, "heart_long": 1}, WEAR),
    "skin": Declared("body.skin:Skin", BODY, {"skin": 1, "skin_long": 1}, WEAR),
    "breath": Declared("body.breath:Breath", BODY, {"breath": 1}, WEAR),
    "face": Declared("face:Face", FACE, {"face": 1}),
}
_GIVEN_BY = {block: name for name, declared in EXTRACTORS.items() for block in declared.versions}
VECTORS_VERSION = 1
# Our learned front end's block, and the one that comes with it and only tells whose voice it is.
# That one holds for as long as the first does, and no model takes it as an input.
TIMBRE, SPEAKER = "timbre", "speaker"
# The block of a user's own front end.
EMBEDDING = "embedding"


def extractor_class(name: str) -> type[Extractor]:
    module, _, title = EXTRACTORS[name].place.partition(":")
    return getattr(importlib.import_module(f"affectune.features.{module}"), title)


def extractor_of(block: str) -> str:
    """A block that is neither declared nor ready-made vectors comes from a front end, and so from sound."""
    return block if block.endswith(TABLE_SUFFIX) else _GIVEN_BY.get(block, KINDS["audio"].extractor)


def encoder_of(block: str) -> str | None:
    if block == SPEAKER:
        return None
    if not block.endswith(TABLE_SUFFIX):
        return EXTRACTORS[extractor_of(block)].encoder
    stem = block.removesuffix(TABLE_SUFFIX)
    return block if stem in (VOICE, BODY) else stem


def version_of(block: str) -> int | None:
    """The version that this release computes; None for a front end's block."""
    if block.endswith(TABLE_SUFFIX) or block == SPEAKER:
        return VECTORS_VERSION
    return EXTRACTORS[_GIVEN_BY[block]].versions[block] if block in _GIVEN_BY else None


def signals_behind(blocks: Iterable[str]) -> list[str]:
    """Every signal that goes into these blocks, or into judging them."""
    extractors = set(map(extractor_of, blocks))
    extractors.update(*(declared.needs for name, declared in EXTRACTORS.items() if name in extractors))
    vectors = sorted(name for name in extractors if name.endswith(TABLE_SUFFIX))
    return [*(name for name, kind in KINDS.items() if kind.extractor in extractors), *vectors]
