"""Reading a corpus, in our layout or in MuSe's."""

from collections.abc import Sequence
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.features.extractor import Context
from affectune.people.recordings import read_recording
from affectune.sources.files.corpus import list_corpus
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, recordings_in
from affectune_export.data.counters import mark_counters
from affectune_export.data.muse import is_muse, load_muse
from affectune_export.progress import progress
from affectune_export.wording import counted

# The lowest and the highest rating that the files can hold.
Scale = tuple[float, float]


def load_recording(
    path: Path,
    rate: float | None = None,
    scale: Scale | None = None,
    context: Context | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> RatedRecording:
    """`context` is a model's, and brings its front ends."""
    table, labels = read_recording(path, rate, scale, context, span=span, time=time)
    return RatedRecording(**vars(table), name=path.name, path=path, labels=labels, rate=rate, time=time)


def load_people(
    folder: Path,
    rate: float | None = None,
    scale: Scale | None = None,
    context: Context | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Corpus:
    """Rated or not."""
    people = list_corpus(Path(folder))
    log.info("%s: computing features for %s", folder, counted(len(people), "person", "people"))
    return {
        person: [load_recording(path, rate, scale, context, span, time) for path in paths]
        for person, paths in progress(people.items(), "Features")
    }


def load_corpus(
    folder: Path,
    rate: float | None = None,
    scale: Scale | None = None,
    context: Context | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Corpus:
    if is_muse(Path(folder)):
        return load_muse(Path(folder))
    corpus = load_people(folder, rate, scale, context, span, time)
    if not any(recording.labels for recording in recordings_in(corpus)):
        raise AffectuneError(
            f"{folder} has no ratings; put a labels.csv in each recording, "
            "or one with a `participant` column at the top"
        )
    return mark_counters(corpus)


def load_corpora(
    folders: Sequence[Path],
    rate: float | None = None,
    scale: Scale | None = None,
    context: Context | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Corpus:
    """As one, whose people are named CORPUS/PERSON."""
    joined: Corpus = {}
    for number, folder in enumerate(folders, 1):
        name = folder.resolve().name
        if name in map(corpus_of, joined):
            name += f"-{number}"
        joined |= {
            f"{name}/{person}": own
            for person, own in load_corpus(folder, rate, scale, context, span, time).items()
        }
    return joined
