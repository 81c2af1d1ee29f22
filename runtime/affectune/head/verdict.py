"""What a calibration achieved and what to record next, in plain words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from affectune.core.items import AXES
from affectune.head.head import VISIT_SECONDS, Head

# By valence low or high, then arousal.
QUADRANTS = (("low", "tense"), ("content", "excited"))
FEELINGS = ("how pleasant you feel", "how calm or activated you are")
ENOUGH_SECONDS = 45
# "Tuned" is said plainly from this many independent ratings, and a score this many standard errors above 0.
LEAST_RATINGS, LEAST_STANDARD_ERRORS = 6, 2.0
WORKED, PARTLY, NOT_YET = "worked", "partly", "not yet"
HEADLINES = {
    WORKED: "It worked: the reading is tuned to {}, and saved under that name.",
    PARTLY: "Saved for {}. The reading is adjusted, but these ratings cannot confirm all of it.",
    NOT_YET: "The ratings are saved for {}, but the reading is not adjusted yet.",
}
# What may be said of an axis: beside its scores, and of a feeling without them.
TUNED = ("tuned", "follows your ratings of {}")
UNSURE = ("tuned, but unsure", "is adjusted for {}, but needs more ratings, on both sides, to be sure")
NO_BETTER = (
    "no better than before or than chance, so the generic model stays",
    "is unchanged for {}, since your ratings did not improve it",
)
TOO_LITTLE = (
    "too little is rated, or the ratings hardly vary; the generic model stays",
    "is unchanged for {}, since too little was rated, or the ratings hardly vary",
)


@dataclass(frozen=True)
class Verdict:
    """What a calibration achieved for `person`. `lines` gives all of it as text."""

    person: str
    # For each encoder of the model.
    heads: Mapping[str, Head]
    # The encoders that were trained on one of this person's recordings.
    trained_on: Collection[str] = ()

    @property
    def result(self) -> str:
        """WORKED if the check confirms an axis of some head and faults none; NOT_YET if no head is used."""
        heads = self._rated().values()
        if any(
            TUNED in _words(head) and (head.tuned & head.both_sides)[head.seconds > 0].all() for head in heads
        ):
            return WORKED
        return PARTLY if any(head.tuned.any() for head in heads) else NOT_YET

    @property
    def headline(self) -> str:
        return HEADLINES[self.result].format(self.person)

    @property
    def findings(self) -> list[str]:
        """A sentence for each encoder that has ratings, without scores."""
        sentences = []
        for encoder, head in self._rated().items():
            valence, arousal = (words[1] for words in _words(head))
            if valence == arousal:
                said = valence.format(" and ".join(FEELINGS))
            else:
                said = f"{valence.format(FEELINGS[0])}. It {arousal.format(FEELINGS[1])}"
            sentences.append(f"The {encoder} reading {said}.")
        return sentences

    @property
    def missing(self) -> list[str]:
        """The states that some encoder's ratings do not visit."""
        return sorted({state for head in self._rated().values() for state in _missing(head)})

    @property
    def advice(self) -> list[str]:
        """What to do next."""
        said = dict.fromkeys(filter(None, map(_advice, self._rated().values())))
        return [sentence[0].upper() + sentence[1:] for sentence in said]

    def lines(self) -> list[str]:
        """All of it, with the scores."""
        lines = []
        for encoder, head in self.heads.items():
            if not head.seconds.any():
                lines.append(f"{encoder}: no ratings yet, so the generic model is used.")
                continue
            lines.append(f"{encoder}: {head.seconds.max():.0f} s of ratings.")
            lines += [f"  {name}: {_outcome(head, axis)}." for axis, name in enumerate(AXES)]
            if encoder in self.trained_on and _has_scores(head).any():
                lines.append(f"  the model was trained on {self.person}, so these scores flatter it.")
            if advice := _advice(head):
                lines.append(f"  next: {advice}")
        scored = [encoder for encoder, head in self.heads.items() if _has_scores(head).any()]
        if scored:
            ratings = "the ratings" if set(scored) & set(self.trained_on) else "ratings held out"
            lines.append(f"Scores are agreement (CCC) with {ratings}: 0 is chance, 1 is perfect.")
        return [*lines, self.headline]

    def _rated(self) -> dict[str, Head]:
        return {encoder: head for encoder, head in self.heads.items() if head.seconds.any()}


def _has_scores(head: Head) -> np.ndarray:
    """Tell which axes have scores to show: a handful of ratings gives any score at all."""
    return np.isfinite(head.after) & (head.independent >= LEAST_RATINGS)


def _words(head: Head) -> list[tuple[str, str]]:
    """Choose what is said of each axis."""
    confirmed = _has_scores(head) & head.both_sides & (head.standard_errors >= LEAST_STANDARD_ERRORS)
    return [
        (TUNED if sure else UNSURE) if tuned else TOO_LITTLE if np.isnan(after) else NO_BETTER
        for tuned, sure, after in zip(head.tuned, confirmed, head.after, strict=True)
    ]


def _outcome(head: Head, axis: int) -> str:
    words = _words(head)[axis][0]
    if np.isnan(head.after[axis]):
        return words
    if not _has_scores(head)[axis]:
        count = int(head.independent[axis])
        return f"too few ratings to check ({count} independent, of the {LEAST_RATINGS} needed); {words}"
    if head.tuned[axis] and head.after[axis] < head.before[axis]:
        words += ", since the gap is within the check's noise and tuning helps most people"
    return f"{head.before[axis]:.2f} before, {head.after[axis]:.2f} after; {words}"


def _missing(head: Head) -> list[str]:
    return [QUADRANTS[valence][arousal] for valence, arousal in np.argwhere(head.quadrants < VISIT_SECONDS)]


def _advice(head: Head) -> str:
    if _words(head) == [NO_BETTER] * 2 and head.standard_errors.max() < LEAST_STANDARD_ERRORS:
        return "check that these ratings belong to this recording, and that the sensors worked."
    if not head.seconds.all():
        return f"rate {AXES[head.seconds.argmin()]} too."
    if missing := _missing(head):
        return f"no {' or '.join(missing)} moments are rated yet; calibrate again to add some."
    if head.seconds.min() < ENOUGH_SECONDS or head.independent.min() < LEAST_RATINGS:
        return "a minute or two of varied ratings work best; calibrate again to add more."
    return ""
