"""From a corpus to a saved report: in folds, with a model that exists, or by the DWA paper's protocol."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from affectune import __version__
from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.text import csv_bytes
from affectune.features.extractor import Context
from affectune.model.folder import Model
from affectune.sources.files.roles import unread_said_once
from affectune_export.data import muse
from affectune_export.data.corpus import Corpus, recordings_in, unseen
from affectune_export.data.loading import UNREADABLE, load_corpus
from affectune_export.evaluation.scoring import add_starter, compare, subjects_in
from affectune_export.evaluation.summary import comparison_report, prediction_files
from affectune_export.reports.report import Report, Section, noted, report_paths
from affectune_export.training.inputs import blind_to_counters
from affectune_export.training.settings import read_settings
from affectune_export.workers import Tasks, cluster_at, files_mark
from affectune_export.writers.model_folder import named_model

FOLDS = 5
# How the warnings begin that name people who are not scored.
LEFT_OUT = (UNREADABLE, "Not scored")
# The options that say how files are read.
READING = ("rate", "time", "scale", "span")
# A report, and the names and cells of its files of predictions.
Findings = tuple[Report, Iterable[tuple[str, list[list]]]]


@dataclass(frozen=True)
class Evaluation:
    """The options of `evaluate`."""

    corpus: Path
    reading: dict[str, Any]
    model: str | Path | None = None
    folds: int | None = None
    settings: str | Path | None = None
    search: str | Path | None = None
    no_published: bool = False
    features: Sequence[str] = ()
    jobs: int | None = None
    cluster: str | None = None

    @property
    def title(self) -> str:
        return f"Personalisation on {self.corpus.resolve().name}"

    def refuse(self, options: Sequence[str], where: str) -> None:
        for option in filter((vars(self) | self.reading).get, options):
            raise AffectuneError(f"--{option.replace('_', '-')} has no effect {where}; leave it out")


@unread_said_once()
def evaluate(
    corpus: str | Path, out: str | Path = "evaluation", force: bool = False, **options: Any
) -> Report:
    """Compare ways to personalise, as `affectune evaluate` does, and give the report.

    corpus: a folder of people's rated recordings, or the MuSe-Personalisation release.
    out: the name for OUT.html, OUT.json and OUT-predictions/. With `force`, they may be there already.
    model: a model's folder, or "starter", to score. Without it, models are trained in `folds` by person.
    settings, search: TOML files, for training and for the published method. `no_published` leaves that out.
    features: MuSe's feature sets to use.
    jobs, cluster: the processes at once, or a Dask scheduler's address.
    rate, time, scale, span: how files are read, as for `affectune.read`.
    """
    reading = {name: options.pop(name) for name in READING if name in options}
    given = Evaluation(Path(corpus).absolute(), reading, **options)
    for module in () if given.model else ("torch", "onnx", "ai_edge_litert"):
        require(module, "train")
    paths = report_paths(Path(out), force)
    predictions, store = (paths[0].with_name(f"{paths[0].stem}-{end}") for end in ("predictions", "progress"))
    refuse_overwrite(predictions, force)
    _refuse_idle_options(given)
    run = _score_model if given.model else _run_paper if muse.is_muse(given.corpus) else _run_folds
    processes = cluster_at(given.cluster) if given.cluster else nullcontext(given.jobs)
    with processes as workers, noted(given.corpus) as notes:
        report, files = run(given, tasks := Tasks(workers, given.corpus, store))
    report = _with_account(report, notes)
    for name, cells in files:
        write_atomic(predictions / name, csv_bytes(cells))
    report.save(paths)
    tasks.forget()
    log.info("Wrote %s, %s and %s", *paths, predictions)
    return report


def _with_account(report: Report, notes: Collection[str]) -> Report:
    """Add to the first section who was left out and why; and at the end the other notes and the version."""
    (first, *others), left_out = report.sections, [note for note in notes if note.startswith(LEFT_OUT)]
    made = [*(f"Note: {note}" for note in notes if note not in left_out), f"Version: affectune {__version__}"]
    first = replace(first, parts=[*first.parts, *left_out])
    return Report(report.title, [first, *others, Section("How this was made", made)])


def _refuse_idle_options(given: Evaluation) -> None:
    if not muse.is_muse(given.corpus):
        given.refuse(["features"], "outside a MuSe-Personalisation folder")
    elif not given.model:
        given.refuse(["folds", "settings", "no_published", *READING], "on the paper's own protocol")
    if given.model:
        given.refuse(["folds", "settings", "search", "cluster"], "with --model, since nothing is trained")
    if given.cluster:
        given.refuse(["jobs"], "on a cluster")


def _run_folds(given: Evaluation, tasks: Tasks) -> Findings:
    from affectune_export.evaluation.folds import deal, run_folds
    from affectune_export.evaluation.published import Search, read_search
    from affectune_export.training.train import context_of, starting_point

    settings = read_settings(given.settings)
    start = starting_point(None, settings)
    search = None if given.no_published else read_search(given.search, Search())
    corpus = load_corpus(given.corpus, context_of(start), lenient=True, **given.reading)
    subjects = subjects_in(corpus)
    dealt = deal(corpus, subjects, given.folds or FOLDS, settings, start)
    versions = [part.entry["version"] for part in start.front_ends.values()]
    reading = [given.reading.get(name) or None for name in READING]
    inputs = repr((files_mark(given.corpus), versions, settings, search, reading))
    results = run_folds(dealt, search, replace(tasks, inputs=inputs))
    about = f"Trained and scored in {len(dealt)} folds by person." + add_starter(results, corpus, subjects)
    return comparison_report(given.title, about, results, subjects), prediction_files(results, subjects)


def _score_model(given: Evaluation, tasks: Tasks) -> Findings:
    model, starter = named_model(str(given.model)), Model()
    if muse.is_muse(given.corpus):
        sets = muse.feature_sets(given.corpus, given.features)
        corpus = muse.load_people(given.corpus, muse.read_partition(given.corpus)[1], sets)
    else:
        context = Context({**starter.context.front_ends, **model.context.front_ends})
        corpus = load_corpus(given.corpus, context, lenient=True, **given.reading)
    corpus = unseen_by(model, corpus)
    about = f"The model {model.folder.resolve().name} ({model.fingerprint})."
    subjects = subjects_in(corpus)
    results = compare(model, subjects)
    if model.fingerprint != starter.fingerprint:
        about += add_starter(results, corpus, subjects)
    return comparison_report(given.title, about, results, subjects), prediction_files(results, subjects)


def unseen_by(model: Model, corpus: Corpus) -> Corpus:
    """Keep the people whom a model was not trained on. Refuse a model that cannot fairly be scored here."""
    if not (others := unseen(model, corpus)):
        raise AffectuneError(
            f"{model.folder} was trained on all of these people; "
            "give others, or leave out --model to score in folds"
        )
    given = {name for recording in recordings_in(corpus) for name in recording.features}
    if not model.blocks.keys() & given:
        raise AffectuneError(
            f"the model reads {', '.join(model.blocks)}, and the corpus gives {', '.join(sorted(given))}; "
            "give another model, or leave out --model to train on the corpus"
        )
    for encoder in model.encoders.values():
        if (blind_to_counters(encoder, recordings_in(corpus)).gain != encoder.gain).any():
            raise AffectuneError(
                f"{model.folder} learnt from a column that only counts time, so its score would mislead; "
                "train it again, or leave out --model"
            )
    return others


def _run_paper(given: Evaluation, tasks: Tasks) -> Findings:
    from affectune_export.evaluation.paper import run_experiments
    from affectune_export.evaluation.published import PAPER_SEARCH, read_search

    search = read_search(given.search, PAPER_SEARCH)
    tables = run_experiments(given.corpus, given.features, search, replace(tasks, inputs=repr(search)))
    return tables.report(given.title), tables.predictions(given.corpus)
