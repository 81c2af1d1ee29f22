"""The run loop: a source's items go through a stream, and its rows to the outputs."""

from contextlib import ExitStack

from affectune.board.usage import Budgets
from affectune.board.watchdog import Watchdog
from affectune.core.errors import log
from affectune.model.folder import Model
from affectune.people.strap import remember_strap, remembered_strap
from affectune.running.baselines import KeptBaselines
from affectune.running.job import Job
from affectune.running.outputs import refuse_inputs
from affectune.running.rest import rest_of
from affectune.sinks import Sinks, is_interactive, open_sinks
from affectune.sources.open import open_sources
from affectune.sources.source import Source
from affectune.stream.commands import obeying
from affectune.stream.stream import Stream


def run(job: Job, model: Model) -> None:
    pages = [target for target in job.out if is_interactive(target)]
    others = [target for target in job.out if target not in pages]
    with ExitStack() as stack:
        stream = stack.enter_context(
            Stream(
                job.person,
                model,
                record=job.record,
                corrections=not job.no_corrections,
                any_voice=job.any_voice,
            )
        )
        # Before the sensors, so that a busy port fails at once.
        outputs = [stack.enter_context(open_sinks(pages, stream))] if pages else []
        strap = remembered_strap(job.person)
        source = stack.enter_context(
            open_sources(
                job.sources,
                job.realtime or bool(pages),
                job.rate,
                job.scale,
                job.span,
                strap,
                job.commands,
                job.time,
            )
        )
        stream.expect(source.signals)
        refuse_inputs(others, [*source.paths, *model.folder.iterdir()], job.record)
        if others or not pages:
            sinks = open_sinks(others, stream, source.live, job.force, job.measures, job.commands)
            outputs.append(stack.enter_context(sinks))
        if job.rest:
            stream.rest(rest_of(job.rest, source.labels()))
        if source.worn:
            stack.enter_context(KeptBaselines(stream, job.sources))
        usable = _play(job, source, stream, outputs, strap)
        stream.require_rest()
    if not usable:
        log.warning("No signal was usable, so every row is empty; `affectune inspect` shows why.")


def _play(job: Job, source: Source, stream: Stream, outputs: list[Sinks], strap: str | None) -> bool:
    """True if any row had a reading."""
    budgets, watchdog = Budgets(stream.model.profile), Watchdog()
    watchdog.say("READY=1")
    usable = False
    for rows in stream.play(obeying(stream, job.commands, source.items()), every_row=source.live):
        if source.strap not in (None, strap):
            strap = source.strap
            remember_strap(job.person, strap)
        usable = usable or any(row.encoders for row in rows)
        for output in outputs:
            output.write(rows)
        watchdog.feed()
        if source.live:
            budgets.check()
    return usable
