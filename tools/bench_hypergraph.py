"""The hypergraph learner's speed, memory and use of personality, on simulated cohorts.

    python tools/bench_hypergraph.py [speed] [large] [personality]

For accuracy on real trials, run `affectune hypergraph evaluate` on a corpus.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np

from affectune_export.hypergraph.experiments import learned
from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings
from affectune_export.hypergraph.protocol import SPLITS, compare, median_split
from affectune_export.hypergraph.study import Study
from affectune_export.reports.report import ResultTable
from helpers import dense_hypergraph as dense
from helpers.cohort import ASCERTAIN_WIDTHS, cohort, hide, write_table

LEARNERS = {"VM2HL": LearnerSettings(refined=False), "VM2HL+": LearnerSettings()}
# A child's ru_maxrss starts at its parent's size, so it reports Linux's own figure.
MEASURED = """
import time, affectune.cli
assert not affectune.cli.main()
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def timed(call, repeats=5):
    """The result, and the median CPU seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return result, float(np.median(seconds))


def speed():
    trials, ratings = cohort(58, 36, ASCERTAIN_WIDTHS, missing=0.03)
    shown = hide(ratings[:, 0] > 0)
    labels = (shown[:, None] == [0, 1]).astype(float)
    reference, slow = timed(
        lambda: dense.solve(dense.incidences(Study(trials).view, 10), labels, 0.1, 100), 1
    )
    rows = [["dense", slow, 1.0, None, None]]
    person = replace(trials.take(np.arange(36)), people=["new"] * 36)
    for name, settings in LEARNERS.items():
        learner, seconds = timed(partial(HypergraphLearner(settings, classes=True).fit, trials, shown))
        later = [1000 * timed(partial(learner.predict, each))[1] for each in (trials.take([0]), person)]
        rows.append([name, seconds, slow / seconds, *later])
        if not settings.refined:
            solution = learner.solution
    header = ["", "fit (s)", "times faster", "later trial (ms)", "later person (ms)"]
    print(ResultTable("2,088 trials, 223 features, from arrays", header, rows).text())
    print(
        f"Largest difference from the dense relevance: {np.abs(solution.relevance - reference[0]).max():.1e}"
    )
    print(f"Largest step of the objective: {np.diff(solution.objective).max():.1e}")
    rows = []
    for eta in (100.0, 1.0, 0.01):
        solution = (
            HypergraphLearner(LearnerSettings(eta=eta, refined=False), True).fit(trials, shown).solution
        )
        moved = [
            max(np.abs(getattr(g, kind) - 1).max() for g in solution.graphs) for kind in ("edge", "vertex")
        ]
        rows.append([eta, *moved, np.abs(solution.alpha - 0.2).max()])
    header = ["eta", "hyperedge", "vertex", "modality"]
    print(ResultTable("The furthest that a weight moves", header, rows, ["g", ".2g", ".2g", ".2g"]).text())


def large():
    """The whole command, both axes, from a file to a file."""
    for people, count in ((58, 36), (1250, 40)):
        with tempfile.TemporaryDirectory() as folder:
            trials, ratings = cohort(people, count, ASCERTAIN_WIDTHS, missing=0.03)
            path = write_table(Path(folder) / "trials.csv", trials, hide(ratings))
            command = ["hypergraph", "predict", path, "--out", Path(folder) / "filled.csv"]
            done = subprocess.run([sys.executable, "-c", MEASURED, *command], check=True, capture_output=True)
        seconds, kilobytes = map(float, done.stdout.split())
        print(f"predict, {len(trials):,} trials: {seconds:.1f} s, at most {kilobytes / 1024:.0f} MB")


def personality(cohorts=5):
    scores = {}
    splits = [split for split in SPLITS if not split.removed]
    for seed in range(100, 100 + cohorts):
        trials, ratings = cohort(58, 36, ASCERTAIN_WIDTHS, seed=seed)
        classes = {axis: median_split(ratings[:, axis], np.zeros(len(trials))) for axis in (0, 1)}
        shuffled = np.random.default_rng(seed).permutation(trials.personality[::36]).repeat(36, axis=0)
        cases = {"true": trials.personality, "shuffled": shuffled, "no scores": None, "-P": None}
        for case, traits in cases.items():
            study = Study(replace(trials, personality=traits))
            methods = {
                name: partial(learned, replace(each, personality=case != "-P"))
                for name, each in LEARNERS.items()
            }
            for split in splits:
                for name, by_axis in compare(methods, study, classes, split, 1).items():
                    scores.setdefault((name, split.name), {}).setdefault(case, []).extend(by_axis.values())
    rows = [[*key, *map(np.mean, by_case.values())] for key, by_case in sorted(scores.items())]
    print(
        ResultTable(
            f"Accuracy (%) over {cohorts} cohorts and both axes", ["", "", *cases], rows, ".1f"
        ).text()
    )


if __name__ == "__main__":
    parts = {"speed": speed, "large": large, "personality": personality}
    for part in sys.argv[1:] or parts:
        parts[part]()
