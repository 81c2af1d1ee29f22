"""The command line. A command is the `command` of the module of its name, unless it shares a module.

A module is imported only when its command is named, and imports what is heavy only when it runs.
"""

import errno
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

import click

from affectune.core.errors import AffectuneError, log
from affectune.people.store import clear_drafts

SECTIONS = {
    "Reading": {
        "demo": "calibrate a simulated wearer and show the live reading",
        "calibrate": "tune the reading to one person, from their ratings",
        "run": "read valence and arousal from sensors or recordings",
        "record": "save sensors to a recording",
        "people": "list, show, report on, export, import or delete calibrated people",
    },
    "Sensors and boards": {
        "devices": "list the sensors that can be found",
        "fetch": "download the face landmarker, which a camera needs",
        "inspect": "show what is understood of a recording or file",
        "doctor": "check this machine, with a remedy for each failure",
        "bench": "measure this machine against its profile",
        "service": "write a systemd unit that keeps a reading running",
    },
    "Research": {
        "report": "write one page on a recording, a day or a study",
        "train": "train a model on a corpus",
        "shrink": "cut a model down for a board",
        "evaluate": "compare personalisation methods on a corpus",
        "hypergraph": "fill in or evaluate trial ratings with VM2HL",
    },
}
SUMMARIES = {name: summary for section in SECTIONS.values() for name, summary in section.items()}
SHARED_MODULES = {name: f"board:{name}" for name in ("devices", "fetch", "doctor", "bench")}
SHARED_MODULES |= {name: f"models:{name}" for name in ("train", "shrink", "evaluate")}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
COMPLETE = "_AFFECTUNE_COMPLETE"


class LazyCommands(click.Group):
    """Lists the commands by section, and imports each only when it is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in SUMMARIES:
            return None
        # What imports make lives for good, so searching it for garbage only slows the start and the exit.
        gc.disable()
        try:
            return resolve_name(f"affectune.cli.{SHARED_MODULES.get(name, name + ':command')}")
        finally:
            gc.freeze()
            gc.enable()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, SUMMARIES))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])


@click.group(
    cls=LazyCommands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
    epilog="\b\nFor tab completion (also zsh_source, fish_source):\n"
    f'  eval "$({COMPLETE}=bash_source affectune)"',
)
@click.version_option(package_name="affectune", message="affectune %(version)s")
def commands() -> None:
    """Live valence and arousal, tuned to one person."""


def limit_threads(argv: Sequence[str]) -> None:
    """Set BLAS's threads from the profile. It reads them once, as NumPy loads, so this comes first."""
    from affectune.core.profiles import load_profile

    early = click.Command(None, params=[click.Option(["--device"])], add_help_option=False)
    context = early.make_context(None, list(argv), ignore_unknown_options=True, resilient_parsing=True)
    device = context.params["device"]
    threads = str(load_profile(device or None).threads)
    for variable in THREAD_VARIABLES:
        if device or variable not in os.environ:
            os.environ[variable] = threads


def dispatch(argv: Sequence[str]) -> int:
    """Run a command line, and give its exit status. Click's `main` mishandles Ctrl-C and a closed pipe."""
    if os.environ.get(COMPLETE):
        commands.main(prog_name="affectune")  # It answers the shell, and exits.
    try:
        with commands.make_context("affectune", list(argv) or ["--help"]) as context:
            limit_threads(argv)
            commands.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        cause = " ".join(error.format_message().split()).rstrip(".")
        path = error.ctx.command_path if error.ctx else "affectune"
        # A sentence loses its capital, but an argument such as NAME does not.
        cause = cause if cause[:2].isupper() else cause[0].lower() + cause[1:]
        log.error("affectune: %s; see `%s --help`", cause, path)
        return error.exit_code
    return 0


def in_words(error: Exception) -> str:
    """Word an error for the user, without Python's error number."""
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    remedy = "; free some space, and try again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return f"{place}{error.strerror}{remedy}"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `affectune` command. A user's mistake ends as one line, and exit status 1."""
    # onnxruntime reads it as it loads, which a training library may make it do before we would.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a name's letters, or the µ of µS.
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Stopping a service, or losing the SSH line, unwinds like Ctrl-C, so that files are flushed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        clear_drafts()
        status = dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough; keep Python from flushing into the closed pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (AffectuneError, OSError) as error:
        log.error("affectune: %s", " ".join(in_words(error).splitlines()))
        return 1
    except KeyboardInterrupt:
        return 130
    return status
