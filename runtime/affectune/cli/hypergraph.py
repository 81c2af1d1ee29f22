"""`affectune hypergraph`: fill in or evaluate the ratings of whole trials."""

import io
import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from affectune.cli.options import PATH, Actions, file_options, force_option, together
from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import refuse_overwrite, write_atomic

if TYPE_CHECKING:
    import numpy as np

    from affectune_export.hypergraph.table import TrialTable

PARTS = ("methods", "modalities", "personality", "weights", "sweeps", "continuous")
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".mat", ".zip")


learner_options = together(
    click.argument("data", type=PATH),
    click.option("-k", "--k", type=int, default=10, help="neighbours in a hyperedge (default: 10)"),
    click.option(
        "--lambda", "lam", type=float, default=0.1, metavar="X", help="weight of smoothness (default: 0.1)"
    ),
    click.option(
        "--eta", type=float, default=100.0, metavar="X", help="stiffness of the weights (default: 100)"
    ),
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
def predict(**options: Any) -> None:
    """Write a trial table with its empty ratings filled in."""
    require("scipy", "hypergraph")
    args = SimpleNamespace(**options)
    to_terminal = str(args.out) == "-"
    if not to_terminal:
        if args.out.is_dir() or args.out.suffix.lower() in OTHER_FORMATS:
            raise AffectuneError(f"the table is written as CSV, which {args.out} is not; name a .csv file")
        refuse_overwrite(args.out, args.force)
    table, estimates = _fill(args)
    if to_terminal:
        table.write(sys.stdout, estimates)
    else:
        table.write(text := io.StringIO(), estimates)
        write_atomic(args.out, text.getvalue().encode())


def _fill(args: SimpleNamespace) -> "tuple[TrialTable, dict[str, np.ndarray]]":
    import numpy as np

    from affectune_export.hypergraph.inputs import load_trials
    from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings, tune
    from affectune_export.hypergraph.study import Study
    from affectune_export.wording import counted

    settings = LearnerSettings(args.k, args.lam, args.eta, refined=not args.paper)
    table = load_trials(args.data, args.seconds, args.rate, args.scale, args.time)
    if all(np.isnan(ratings).all() for ratings in table.ratings.values()):
        raise AffectuneError(f"{args.data} has no rating to learn from; fill in some of them")
    study, estimates = Study(table.trials), {}
    for axis, ratings in table.ratings.items():
        empty = np.isnan(ratings)
        if empty.all():
            log.warning("%s stays empty: no trial is rated on it", axis)
        elif empty.any():
            classes = args.classes or len(np.unique(ratings[~empty])) == 2
            chosen = tune(study, ratings, settings, classes) if args.tune else settings
            estimates[axis] = HypergraphLearner(chosen, classes).fit(study, ratings).predict()
            nouns = ("class", "classes") if classes else ("rating", "ratings")
            what = f"{counted(empty.sum(), *nouns)} from {(~empty).sum()}"
            log.info(
                "%s: filled in %s (K %d, lambda %g, eta %g)", axis, what, chosen.k, chosen.lam, chosen.eta
            )
    blank = int(np.count_nonzero(~study.view.joined().any(axis=1)))
    if estimates and blank:
        who, them = counted(blank, "trial has", "trials have"), "it" if blank == 1 else "them"
        log.warning("%s no usable features, so only other ratings speak for %s", who, them)
    return table, estimates


@command.command("evaluate")
@click.option("--out", type=PATH, metavar="NAME", help="also write NAME.html and NAME.json")
@click.option("--runs", type=int, default=10, metavar="N", help="random splits (default: 10)")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="run this part only; may be repeated")
@click.option(
    "--median",
    type=click.Choice(["study", "person"]),
    default="study",
    help="whose median splits the classes (default: study)",
)
@learner_options
def run_experiments(**options: Any) -> None:
    """Run the paper's experiments."""
    args = SimpleNamespace(**options)
    require("scipy", "hypergraph")
    require("sklearn", "hypergraph")
    from affectune_export.hypergraph.findings import evaluate
    from affectune_export.hypergraph.inputs import load_trials
    from affectune_export.hypergraph.learner import LearnerSettings
    from affectune_export.reports.report import report_paths

    settings = LearnerSettings(args.k, args.lam, args.eta)
    paths = args.out and report_paths(args.out, args.force)
    table = load_trials(args.data, args.seconds, args.rate, args.scale, args.time)
    parts = [part for part in PARTS if part in (args.only or PARTS)]
    report = evaluate(table, args.data.resolve().name, settings, parts, args.runs, args.median == "person")
    if paths:
        report.save(paths)
        log.info("wrote %s and %s", *paths)
    print(report.text())
