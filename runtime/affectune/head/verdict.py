"""What to expect of a calibration and what to record next, in plain words.

No score before and after is given. The head's check holds out feelings that may be rated nowhere else, so
in four axes of ten it fell where the person's real score rose, or the reverse. A finer figure than these four
grades would often fall, too, as someone adds ratings that help.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from affectune.core.items import AXES
from affectune.head.head import LEAST_SKILL, VISIT_SECONDS, Head
from affectune.head.prior import Prior

# By valence low or high, then arousal.
QUADRANTS = (("low", "tense"), ("content", "excited"))
# A head has most of its gain by the first of these, and no more ratings are asked for after the second.
ENOUGH_SECONDS, AMPLE_SECONDS = 45, 90
# With less rated, a good check is too often followed by a fall to say that it worked.
SURE_SECONDS = 30
# "Tuned" is said plainly from this many independent ratings, and a check this many standard errors above 0.
LEAST_RATINGS, LEAST_STANDARD_ERRORS = 6, 2.0
# With so many independent ratings, a person's own check counts as much as the people in training.
EVEN_RATINGS = 20
# The whole head makes good this share of what the check misses, times its best checked score. Actors, who
# repeat a few feelings, suggest 1; ratings that are spread over the plane, 0.
CHECK_PESSIMISM = 0.5
# The least expected concordance for each word, and where most of those who are told it then score.
GRADES = {
    0.6: ("well", "0.5 to 1"),
    0.4: ("roughly", "0.3 to 0.7"),
    0.2: ("faintly", "0.1 to 0.5"),
    -np.inf: ("hardly at all", "0 to 0.3"),
}
UNKNOWN = ("unreliably", "unknown")
WORKED, PARTLY, NOT_YET = "worked", "partly", "not yet"
HEADLINES = {
    WORKED: "It worked: the reading is tuned to {}, and saved under that name.",
    PARTLY: "Saved for {}. The reading is adjusted, but these ratings cannot confirm all of it.",
    NOT_YET: "The ratings are saved for {}, but the reading is not adjusted yet.",
}
TUNED, UNSURE = "tuned", "tuned, but unsure"
NO_BETTER = "the ratings did not improve it, so the generic model stays"
TOO_LITTLE = "too little is rated, or the ratings hardly vary, so the generic model stays"


@dataclass(frozen=True)
class Verdict:
    """What a calibration achieved for `person`. `lines` gives all of it as text."""

    person: str
    # For each encoder of the model.
    heads: Mapping[str, Head]
    priors: Mapping[str, Prior]
    # The encoders that were trained on one of this person's recordings.
    trained_on: Collection[str] = ()

    @property
    def result(self) -> str:
        """WORKED if the check confirms an axis of some head and faults none; NOT_YET if no head is used."""
        heads = self._rated().values()
        for head in (head for head in heads if head.seconds.max() >= SURE_SECONDS):
            if TUNED in _words(head) and (head.tuned & head.both_sides)[head.seconds > 0].all():
                return WORKED
        return PARTLY if any(head.tuned.any() for head in heads) else NOT_YET

    @property
    def headline(self) -> str:
        return HEADLINES[self.result].format(self.person)

    @property
    def expected(self) -> dict[str, np.ndarray]:
        """For each rated encoder, each axis's concordance to expect in new recordings like the rated ones."""
        return {name: _expected(head, self.priors[name]) for name, head in self._rated().items()}

    @property
    def findings(self) -> list[str]:
        """A sentence for each encoder that has ratings, without figures."""
        return [
            f"Expect the {encoder} reading to follow you {_grade(valence)[0]} between unpleasant and "
            f"pleasant, and {_grade(arousal)[0]} between quiet and energetic."
            for encoder, (valence, arousal) in self.expected.items()
        ]

    @property
    def advice(self) -> list[str]:
        """What to do next."""
        said = dict.fromkeys(map(_advice, self._rated().values()))
        return [sentence[0].upper() + sentence[1:] for sentence in said]

    def lines(self) -> list[str]:
        """All of it, with the figures."""
        lines, expected = [], self.expected
        for encoder, head in self.heads.items():
            if encoder not in expected:
                lines.append(f"{encoder}: no ratings yet, so the generic model is used.")
                continue
            lines.append(f"{encoder}: {head.seconds.max():.0f} s of ratings.")
            for axis, words, score in zip(AXES, _words(head), expected[encoder], strict=True):
                lines.append(
                    "  {}: {}. Expect it to follow you {} (agreement {}).".format(axis, words, *_grade(score))
                )
            if encoder in self.trained_on:
                lines.append(f"  the model was trained on {self.person}, so these figures flatter it.")
            lines.append(f"  next: {_advice(head)}")
        if expected:
            lines.append("Agreement is CCC: 0 is chance, 1 is perfect. Another room or sensor can lower it.")
        return [*lines, self.headline]

    def _rated(self) -> dict[str, Head]:
        return {encoder: head for encoder, head in self.heads.items() if head.seconds.any()}


def _expected(head: Head, prior: Prior) -> np.ndarray:
    """Weigh what the people in training scored against the person's own check."""
    visited = np.mean(head.quadrants >= VISIT_SECONDS)
    learnt = head.share * visited * np.minimum(head.seconds / ENOUGH_SECONDS, 1)
    generic, calibrated = np.nan_to_num(prior.skill)
    typical = generic + learnt * (calibrated - generic)
    # The generic estimate's score is the steadier, and shows how plain this person's signals are.
    used = head.before + head.share * (head.after - head.before)
    checked = (used + np.maximum(head.before, head.after)) / 2
    checked += CHECK_PESSIMISM * learnt * np.nanmax([*head.after, 0]) * (1 - checked)
    own_say = head.independent / (head.independent + EVEN_RATINGS)
    expected = typical + own_say * np.nan_to_num(checked - typical)
    # Where training could confirm no skill, as for valence from the body, one sitting cannot either.
    return np.where(prior.skill[1] < LEAST_SKILL, np.nan, expected)


def _grade(score: float) -> tuple[str, str]:
    return next((grade for least, grade in GRADES.items() if score >= least), UNKNOWN)


def _words(head: Head) -> list[str]:
    """Choose what is said of each axis."""
    confirmed = (head.independent >= LEAST_RATINGS) & (head.standard_errors >= LEAST_STANDARD_ERRORS)
    return [
        (TUNED if sure else UNSURE) if tuned else TOO_LITTLE if np.isnan(after) else NO_BETTER
        for tuned, sure, after in zip(head.tuned, confirmed & head.both_sides, head.after, strict=True)
    ]


def _advice(head: Head) -> str:
    if head.belief < 0.5:
        return (
            "the signals fit these ratings better if they are swapped or reversed, so they count for less. "
            "Mend them and calibrate again, or if they are right, do so with --trust-ratings."
        )
    if _words(head) == [NO_BETTER] * 2 and head.standard_errors.max() < LEAST_STANDARD_ERRORS:
        return "check that these ratings belong to this recording, and that the sensors worked."
    if not head.seconds.all():
        return f"rate {AXES[head.seconds.argmin()]} too."
    if missing := [QUADRANTS[side][level] for side, level in np.argwhere(head.quadrants < VISIT_SECONDS)]:
        return f"no {' or '.join(missing)} moments are rated yet; calibrate again to add some."
    if head.seconds.min() < AMPLE_SECONDS or head.independent.min() < LEAST_RATINGS:
        return "calibrate again to add another minute of varied feelings, best where you will use it."
    return "rate a moment now and then while it runs, right or wrong; that keeps a running accuracy."
