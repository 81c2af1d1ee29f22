"""The body's figures that need models of their own: the starter has seen all of CASE and `stress`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas

import affectune
import affectune_export
from tools.bench.body import case_figures, in_stages, wristband_figures
from tools.bench.inputs import corpus_of, fresh_name
from tools.bench.readings import ccc
from tools.bench.suites import Bench, Row, means, suite

CORPORA = ("case", "stress")
FOLDS = 4
FEW_PEOPLE, DRAWS = 6, 3


def trained_on(people: Sequence[Path], **options: Any) -> Path:
    """Train on these people's folders, of one corpus or several, and give the model's folder."""
    names = sorted({person.parent.name for person in people})
    corpora = [corpus_of(name, [each for each in people if each.parent.name == name]) for name in names]
    return affectune_export.train(corpora, fresh_name(), **options)


@suite
def folds(bench: Bench) -> Iterator[Row]:
    """CASE and `stress` in four folds by person, each with a model trained as the starter is."""
    from tools.build_starter import SETTINGS

    everyone, figures = [person for corpus in CORPORA for person in bench.people(corpus)], {}
    for held_out in (everyone[first::FOLDS] for first in range(FOLDS)):
        model = trained_on([each for each in everyone if each not in held_out], settings=SETTINGS["body"])
        for person in held_out:
            if person.parent.name == "case":
                own = case_figures(person, model=model)
            else:
                own = wristband_figures(person, "task", model=model)
            figures[person] = {f"{person.parent.name}: {name}": figure for name, figure in own}
    return means(figures)


@suite
def fine_tuning(bench: Bench) -> Iterator[Row]:
    """Uncalibrated arousal after training on six people, with the rest of their corpus scored.

    The starter's `body` is built again from the other corpus. Three different sixes are averaged.
    """
    scores = defaultdict(list)
    for corpus, other in (CORPORA, CORPORA[::-1]):
        people, starter = bench.people(corpus), trained_on(bench.people(other))
        for six in (people[draw::DRAWS][:FEW_PEOPLE] for draw in range(DRAWS)):
            models = {
                f"{corpus}: the starter": starter,
                f"{corpus}: from nothing": trained_on(six),
                f"{corpus}: fine-tuned": trained_on(six, start=starter),
            }
            for person in (person for person in people if person not in six):
                scores[person].append({name: _arousal_score(person, own) for name, own in models.items()})
    return means({person: dict(pandas.DataFrame(draws).mean()) for person, draws in scores.items()})


def _arousal_score(person: Path, model: Path) -> float:
    """Ratings between CASE's clips are left over from the last one, so they are not scored."""
    rows, clips = affectune.read(person / "recording", model=model), person / "recording" / "clips.csv"
    if clips.exists():
        rows = rows[in_stages(pandas.read_csv(clips), rows.time)]
    return ccc(rows.arousal, rows.rated_arousal)
