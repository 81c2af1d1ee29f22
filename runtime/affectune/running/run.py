"""`affectune run`: a session's rows go to the outputs."""

import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from affectune.board.monitor import Budgets, notify_systemd
from affectune.core.errors import AffectuneError, log
from affectune.core.files import checksum, home_folder, refuse_overwrite
from affectune.core.kinds import FACE
from affectune.running.session import Options, Session
from affectune.sinks import Sinks, file_of, is_interactive, open_sinks, takes_commands
from affectune.sources.files.roles import unread_said_once
from affectune.sources.files.study import list_corpus
from affectune.sources.source import Source


@dataclass(frozen=True)
class Job(Options):
    """A run's options, with its sources and where the rows go."""

    sources: tuple[str, ...] = ()
    out: tuple[str, ...] = ()
    measures: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        if self.commands and "-" not in self.sources and not any(map(takes_commands, self.out)):
            raise AffectuneError(
                "no command could come in; add the source -, or an MQTT or Home Assistant --out"
            )
        if "rating" in self.commands and self.no_corrections:
            raise AffectuneError("--commands rating and --no-corrections contradict each other; keep one")


def run(job: Job) -> None:
    """Read the sources until they end."""
    pages = [target for target in job.out if is_interactive(target)]
    others = [target for target in job.out if target not in pages]
    with Session(replace(job, realtime=job.realtime or bool(pages)), job.sources) as session:
        stream = session.stream
        # Before the sensors, so that a busy port fails at once.
        outputs = Sinks(session.enter_context(open_sinks(pages, stream)) if pages else ())
        source = session.open()
        refuse_inputs(others, [*source.paths, *stream.model.folder.iterdir()], job.record)
        if others or not pages:
            options = {"force": job.force, "measures": job.measures, "commands": job.commands}
            outputs += session.enter_context(open_sinks(others, stream, source.live, **options))
        if source.worn:
            stream.keep_baselines(_guest_baselines(job))
        usable = _play(session, outputs)
    if not usable:
        log.warning("No signal was usable, so every row is empty; `affectune inspect` shows why.")


def _guest_baselines(job: Job) -> Path | None:
    """Name the file for baselines without a person. Only a service is taken to restart on the same wearer."""
    if job.person or "NOTIFY_SOCKET" not in os.environ:
        return None
    return home_folder() / f".baselines-{checksum(repr(job.sources).encode())[:12]}.json"


def _play(session: Session, outputs: Sinks) -> bool:
    """Write every row. True if any had a reading."""
    source = session.source
    cameras = sum(name.endswith(FACE) for name in source.signals)
    budgets = Budgets(session.stream.model.profile.with_cameras(cameras))
    notify_systemd(b"READY=1")
    usable, straps = False, Source.straps
    for rows in session.rows():
        if source.straps != straps:
            straps = source.straps
            session.remember_straps()
        usable = usable or any(row.encoders for row in rows)
        outputs.write(rows)
        notify_systemd(b"WATCHDOG=1")
        if source.live:
            budgets.check()
    return usable


@unread_said_once()
def run_corpus(job: Job) -> None:
    """Run each recording of a corpus, into OUT/PERSON/RECORDING.csv."""
    corpus = Path(job.sources[0])
    takes_rows = any(out in ("-", "diary") or Path(out).suffix in (".csv", ".jsonl") for out in job.out)
    if len(job.out) != 1 or takes_rows or job.record:
        raise AffectuneError(f"{corpus} is a corpus; give --out FOLDER for its rows, and no --record")
    folder = Path(job.out[0])
    if folder.resolve().is_relative_to(corpus.resolve()):
        raise AffectuneError(f"{folder} lies inside the corpus; write the rows elsewhere")
    recordings = [
        (job.person_for(name), path, folder / name / f"{path.name}.csv")
        for name, paths in list_corpus(corpus).items()
        for path in paths
    ]
    for _, _, target in recordings:
        refuse_overwrite(target, job.force)
    failed = 0
    for person, path, target in recordings:
        log.info("%s -> %s, %s", path, target, f"tuned to {person}" if person else "by the generic model")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            run(replace(job, sources=(str(path),), person=person, out=(str(target),)))
        except AffectuneError as error:
            log.warning("%s is skipped: %s", path, error)
            failed += 1
    if failed:
        raise AffectuneError(
            f"{failed} of {len(recordings)} recordings could not be read; see the lines above"
        )


def with_dates(job: Job) -> Job:
    """Give every start its own files. A board without a clock may start twice at one time, so count on."""
    files = {target: path for target in job.out if (path := file_of(target))}
    files = {target: path for target, path in files.items() if path.is_file() or not path.exists()}
    now = time.strftime("%Y%m%d-%H%M%S")
    for count in itertools.count(1):
        mark = f"-{now}" if count == 1 else f"-{now}-{count}"
        names = {target: path.with_stem(path.stem + mark) for target, path in files.items()}
        record = job.record and Path(f"{job.record.absolute()}{mark}")
        if not any(path and path.exists() for path in (*names.values(), record)):
            break
    return replace(job, out=tuple(str(names.get(target, target)) for target in job.out), record=record)


def refuse_inputs(targets: Sequence[str], inputs: Sequence[Path], record: Path | None) -> None:
    """Refuse an output that would take an input's place, even with --force."""
    for path in filter(None, map(file_of, targets)):
        if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
            raise AffectuneError(f"{path} is an input of this run; write to another file")
        if record and path.resolve().parent == record.resolve():
            raise AffectuneError(f"{path} lies inside the recording {record}; write it elsewhere")
