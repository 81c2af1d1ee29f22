"""`affectune hypergraph`: fill in or evaluate the ratings of whole trials."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from affectune.cli.options import PATH, Actions, file_options, force_option, together
from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import refuse_overwrite, write_atomic

PARTS = ("methods", "modalities", "personality", "weights", "sweeps", "continuous")
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".mat", ".zip")

learner_options = together(
    click.argument("path", type=PATH, metavar="DATA"),
    click.option("-k", "--k", default=10, help="neighbours in a hyperedge"),
    click.option("--lambda", "lam", default=0.1, metavar="X", help="weight of smoothness"),
    click.option("--eta", default=100.0, metavar="X", help="stiffness of the weights"),
    click.option("--seconds", type=float, metavar="S", help="cut a corpus into trials of this length"),
    force_option("an output"),
    file_options,
)


@click.group(cls=Actions, no_args_is_help=False, subcommand_metavar="ACTION")
def command() -> None:
    """Fill in or evaluate trial ratings with VM2HL, from a trial table, the ASCERTAIN release or a corpus."""


@command.command()
@click.option("--out", required=True, type=PATH, metavar="FILE", help="a CSV file, or - for standard output")
@click.option(
    "--classes", is_flag=True, help="fill in only values already in the column (the default if it has two)"
)
@click.option("--paper", is_flag=True, help="the learner as published, without the first guess")
@click.option("--tune", is_flag=True, help="choose K, lambda and eta on inner folds")
@learner_options
def predict(out: Path, force: bool, classes: bool, paper: bool, tune: bool, **options: Any) -> None:
    """Write a trial table with its empty ratings filled in."""
    require("scipy", "hypergraph")
    import numpy as np

    from affectune_export.hypergraph import learner
    from affectune_export.hypergraph.inputs import load_trials
    from affectune_export.hypergraph.study import Study
    from affectune_export.wording import counted

    if to_file := str(out) != "-":
        if out.is_dir() or out.suffix.lower() in OTHER_FORMATS:
            raise AffectuneError(f"the table is written as CSV, which {out} is not; name a .csv file")
        refuse_overwrite(out, force)
    settings = learner.LearnerSettings(options.pop("k"), options.pop("lam"), options.pop("eta"), not paper)
    table = load_trials(**options)
    if all(np.isnan(ratings).all() for ratings in table.ratings.values()):
        raise AffectuneError(f"{options['path']} has no rating to learn from; fill in some of them")
    study, estimates = Study(table.trials), {}
    for axis, ratings in table.ratings.items():
        if (empty := np.isnan(ratings)).all():
            log.warning("%s stays empty: no trial is rated on it", axis)
        elif empty.any():
            as_classes = classes or len(np.unique(ratings[~empty])) == 2
            chosen = learner.tune(study, ratings, settings, as_classes) if tune else settings
            estimates[axis] = learner.HypergraphLearner(chosen, as_classes).fit(study, ratings).predict()
            filled = counted(empty.sum(), *(("class", "classes") if as_classes else ("rating", "ratings")))
            used = f"K {chosen.k}, lambda {chosen.lam:g}, eta {chosen.eta:g}"
            log.info("%s: filled in %s from %d (%s)", axis, filled, (~empty).sum(), used)
    if estimates and (blank := int(np.count_nonzero(~study.view.joined().any(axis=1)))):
        who, them = counted(blank, "trial has", "trials have"), "it" if blank == 1 else "them"
        log.warning("%s no usable features, so only other ratings speak for %s", who, them)
    if to_file:
        table.write(text := io.StringIO(), estimates)
        write_atomic(out, text.getvalue().encode())
    else:
        table.write(sys.stdout, estimates)


@command.command("evaluate")
@click.option("--out", type=PATH, metavar="NAME", help="also write NAME.html and NAME.json")
@click.option("--runs", default=10, metavar="N", help="random splits")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="run this part only; may be repeated")
@click.option(
    "--median",
    type=click.Choice(["study", "person"]),
    default="study",
    help="whose median splits the classes",
)
@learner_options
def run_experiments(out: Path | None, force: bool, runs: int, only: Any, median: str, **options: Any) -> None:
    """Run the paper's experiments."""
    require("scipy", "hypergraph")
    require("sklearn", "hypergraph")
    from affectune_export.hypergraph.experiments import evaluate
    from affectune_export.hypergraph.inputs import load_trials
    from affectune_export.hypergraph.learner import LearnerSettings
    from affectune_export.reports.report import report_paths

    settings = LearnerSettings(options.pop("k"), options.pop("lam"), options.pop("eta"))
    paths = out and report_paths(out, force)
    name, parts = options["path"].resolve().name, [part for part in PARTS if part in (only or PARTS)]
    report = evaluate(load_trials(**options), name, settings, parts, runs, median == "person")
    if paths:
        report.save(paths)
        log.info("wrote %s and %s", *paths)
    print(report.text())
