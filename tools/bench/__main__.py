"""Measure affectune's accuracy and speed, and print a Markdown table for each suite.

A SUITE is a group, one of its topics, or TOPIC.NAME. Times are CPU seconds on one thread unless they say
otherwise. `speed` needs Linux, and `rivals` that extra. `retraining` takes hours.

"""

import argparse
import importlib
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# NumPy and ONNX Runtime read these when they are imported. Start-up is timed with compiled modules.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from tools.bench.suites import PROJECT, SUITES, Bench, Table, environment_of, markdown

GROUPS = {
    "accuracy": (
        "voice",
        "whose_voice",
        "home",
        "calibration",
        "verdict",
        "body",
        "heart",
        "face",
        "ablations",
    ),
    "retraining": ("voice_training", "body_training"),
    "speed": ("streaming", "commands", "files", "live", "camera", "diary", "rivals"),
}
# These time other software, or reach inside this checkout, so `--against` leaves them out.
THIS_CHECKOUT_ONLY = ("ablations", "verdict", "voice_training", "diary", "face", "camera", "rivals")
# And so it does these, which need its training code, or several people in one run.
THIS_CHECKOUT_ONLY += ("whose_voice.other_sounds", "streaming.household", "commands.options")


def chosen(word: str) -> Iterator[str]:
    """Give the names of the suites that a word of the command line stands for."""
    topic = word.partition(".")[0]
    for each in GROUPS.get(word) or [each for topics in GROUPS.values() for each in topics if each == topic]:
        importlib.import_module(f"tools.bench.{each}")
        whole = word in (*GROUPS, each)
        yield from (name for name in SUITES if name.startswith(f"{each}.") and (whole or name == word))


def run_here(name: str, bench: Bench) -> Table:
    """Run a suite in an empty folder, with nobody calibrated."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AFFECTUNE_HOME"], before = f"{scratch}/home", Path.cwd()
        os.chdir(scratch)
        rows = dict(SUITES[name](bench))
        os.chdir(before)
    return {
        row: {column: figure for column, figure in figures.items() if math.isfinite(figure)}
        for row, figures in rows.items()
    }


def run_against(checkout: Path, name: str, bench: Bench) -> Table:
    """Run this checkout's suite on another checkout's packages."""
    with tempfile.NamedTemporaryFile() as results:
        command = [sys.executable, "-m", "tools.bench", name, "--json", results.name]
        command += ["--data", bench.data, "--inputs", bench.inputs, "--people", str(bench.most_people or 0)]
        environment = environment_of(checkout.resolve())
        subprocess.run(command, cwd=PROJECT, env=environment, stdout=subprocess.DEVNULL, check=True)
        return json.load(results)[name]["this"]


def main() -> None:
    topics = "\n".join(f"  {group}: {', '.join(topics)}" for group, topics in GROUPS.items())
    parser = argparse.ArgumentParser(
        "python -m tools.bench", description=__doc__ + topics, formatter_class=argparse.RawTextHelpFormatter
    )
    data = os.environ.get("AFFECTUNE_DATA", PROJECT.parent / "shared" / "data")
    parser.add_argument("suites", nargs="+", metavar="SUITE")
    parser.add_argument("--list", action="store_true", help="only say what these suites measure")
    parser.add_argument("--data", type=Path, default=data, help="default: $AFFECTUNE_DATA or ../shared/data")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write {suite: {checkout: {row: figures}}}")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also measure another checkout")
    parser.add_argument("--people", type=int, metavar="N", help="only the first N of each corpus")
    parser.add_argument(
        "--inputs", type=Path, metavar="FOLDER", help="keep generated inputs for the next run"
    )
    args = parser.parse_args()
    if unknown := [word for word in args.suites if not list(chosen(word))]:
        parser.error(f"there is no suite {unknown[0]!r}; see --help, or GROUP --list")

    results: dict[str, dict[str, Table]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.data.resolve(), (args.inputs or Path(scratch)).resolve(), args.people or None)
        for name in dict.fromkeys(name for word in args.suites for name in chosen(word)):
            print(f"**{name}**: {SUITES[name].__doc__.splitlines()[0]}\n", flush=True)
            if args.list:
                continue
            results[name] = {"this": run_here(name, bench)}
            if args.against and {name, name.partition(".")[0]}.isdisjoint(THIS_CHECKOUT_ONLY):
                results[name][str(args.against)] = run_against(args.against, name, bench)
            print(markdown(results[name]), flush=True)
            if args.json:
                args.json.write_text(json.dumps(results, indent=1, default=float))


if __name__ == "__main__":
    main()
