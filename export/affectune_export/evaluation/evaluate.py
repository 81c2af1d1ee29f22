"""From a corpus to a saved report: in folds, with a model that exists, or by the DWA paper's protocol."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.model.folder import Model
from affectune_export.data import muse
from affectune_export.data.corpus import Corpus, recordings_in, seen_by
from affectune_export.data.loading import load_corpus
from affectune_export.evaluation import summary
from affectune_export.evaluation.comparison import compare, deal, run_folds, subjects_in, unseen_by
from affectune_export.evaluation.methods import Starter
from affectune_export.evaluation.predictions import prediction_files
from affectune_export.evaluation.search import PAPER_SEARCH, Search, read_search
from affectune_export.evaluation.subjects import Results, Subject, try_all
from affectune_export.evaluation.tasks import Cluster, Tasks, files_mark
from affectune_export.reports.report import Report, report_paths

FOLDS = 5
# A report, and the names and contents of its files of predictions.
Findings = tuple[Report, Iterable[tuple[str, bytes]]]


@dataclass(frozen=True)
class Evaluation:
    """The options of `affectune evaluate`."""

    corpus: Path
    model: Path | None = None
    folds: int | None = None
    settings: Path | None = None
    search: Path | None = None
    no_published: bool = False
    features: Sequence[str] = ()
    jobs: int | None = None
    cluster: str | None = None
    rate: float | None = None
    time: Sequence[str] = ()
    scale: tuple[float, float] | None = None
    span: float | None = None

    @property
    def title(self) -> str:
        return f"Personalisation on {self.corpus.resolve().name}"

    def refuse(self, options: Sequence[str], where: str) -> None:
        for option in options:
            if getattr(self, option):
                raise AffectuneError(f"--{option.replace('_', '-')} has no effect {where}; leave it out")


def evaluate(
    corpus: str | Path, out: str | Path = "evaluation", force: bool = False, **options: Any
) -> Report:
    """As `affectune evaluate`: writes OUT.html, OUT.json and OUT-predictions/. `options` are its flags."""
    files = {
        name: Path(options[name]) for name in ("model", "settings", "search") if options.get(name) is not None
    }
    given = Evaluation(Path(corpus).absolute(), **{**options, **files})
    for module in ("scipy",) if given.model else ("scipy", "torch", "onnx", "ai_edge_litert"):
        require(module, "train")
    paths = report_paths(Path(out), force)
    predictions, store = (paths[0].with_name(f"{paths[0].stem}-{end}") for end in ("predictions", "progress"))
    refuse_overwrite(predictions, force)
    _refuse_idle_options(given)
    with ExitStack() as stack:
        cluster = (
            stack.enter_context(closing(Cluster(given.cluster, given.corpus))) if given.cluster else None
        )
        tasks = Tasks(given.jobs, cluster, store)
        if given.model:
            report, contents = _score_model(given, given.model)
        else:
            report, contents = (_run_paper if muse.is_muse(given.corpus) else _run_folds)(given, tasks)
    for name, content in contents:
        write_atomic(predictions / name, content)
    report.save(paths)
    tasks.forget()
    log.info("Wrote %s, %s and %s", *paths, predictions)
    return report


def _refuse_idle_options(given: Evaluation) -> None:
    if not muse.is_muse(given.corpus):
        given.refuse(["features"], "outside a MuSe-Personalisation folder")
    elif not given.model:
        given.refuse(
            ["folds", "settings", "no_published", "rate", "time", "scale", "span"],
            "on the paper's own protocol",
        )
    if given.model:
        given.refuse(["folds", "settings", "search", "cluster"], "with --model, since nothing is trained")
    if given.cluster:
        given.refuse(["jobs"], "on a cluster")


def _run_folds(given: Evaluation, tasks: Tasks) -> Findings:
    from affectune_export.training.basis import Basis
    from affectune_export.training.settings import read_settings

    settings = read_settings(given.settings)
    basis = Basis.of(None, settings)
    search = None if given.no_published else read_search(given.search, Search())
    corpus = load_corpus(given.corpus, given.rate, given.scale, basis.context, given.span, given.time)
    subjects = subjects_in(corpus)
    dealt = deal(corpus, subjects, given.folds or FOLDS, settings, basis)
    versions = [part.entry["version"] for part in basis.front_ends.values()]
    inputs = repr(
        (
            files_mark(given.corpus),
            versions,
            settings,
            search,
            given.rate,
            given.scale,
            given.span,
            given.time,
        )
    )
    results = run_folds(dealt, search, replace(tasks, inputs=inputs))
    about = f"Trained and scored in {len(dealt)} folds by person." + _add_starter(results, corpus, subjects)
    return summary.report(given.title, about, results, subjects), prediction_files(results, subjects)


def _score_model(given: Evaluation, folder: Path) -> Findings:
    starter = Model()
    model = starter if str(folder) == "starter" and not folder.exists() else Model(folder)
    if muse.is_muse(given.corpus):
        sets = muse.feature_sets(given.corpus, given.features)
        corpus = muse.load_people(given.corpus, muse.read_partition(given.corpus)[1], sets)
    else:
        context = replace(
            model.context, front_ends={**starter.context.front_ends, **model.context.front_ends}
        )
        corpus = load_corpus(given.corpus, given.rate, given.scale, context, given.span, given.time)
    unseen = unseen_by(model, corpus)
    about = f"The model {model.folder.resolve().name} ({model.fingerprint})."
    if seen := [person for person in corpus if person not in unseen]:
        about += f" Left out, since it was trained on them: {', '.join(seen)}."
    subjects = subjects_in(unseen)
    results = compare(model.folder, subjects, {}, None)
    if model.fingerprint != starter.fingerprint:
        about += _add_starter(results, unseen, subjects)
    return summary.report(given.title, about, results, subjects), prediction_files(results, subjects)


def _add_starter(results: Results, corpus: Corpus, subjects: dict[str, Subject]) -> str:
    """Scores the starter beside the others where that is fair. Otherwise it gives the reason."""
    starter = Starter()
    model = starter.tuner.model
    versions = {
        pair
        for recording in recordings_in(corpus)
        for pair in recording.versions.items()
        if pair[0] in model.blocks
    }
    if not versions or not versions <= model.blocks.items():
        return " The starter is not beside it, since it does not read these features."
    if set(seen_by(model, corpus)) & set(subjects):
        return " The starter is not beside it, since it was trained on some of these people."
    for condition, methods in try_all([starter], subjects).items():
        order = next(iter(results[condition].values()))
        results[condition] |= {
            name: {person: people[person] for person in order} for name, people in methods.items()
        }
    return ""


def _run_paper(given: Evaluation, tasks: Tasks) -> Findings:
    from affectune_export.evaluation.paper import run_experiments
    from affectune_export.evaluation.paper_tables import PaperTables

    search = read_search(given.search, PAPER_SEARCH)
    experiments = run_experiments(given.corpus, given.features, search, replace(tasks, inputs=repr(search)))
    tables = PaperTables(experiments, search)
    return tables.report(given.title), tables.predictions(given.corpus)
