"""Save any sources to a recording folder, without a model."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from affectune.cli.options import PATH, Command, rated_file_options, sources_argument
from affectune.core.errors import AffectuneError, log
from affectune.sources.source import SOURCES


@click.command(cls=Command, epilog=f"SOURCE is {SOURCES}.")
@click.argument("folder", type=PATH, metavar="DIR")
@sources_argument
@click.option("--seconds", default=math.inf, show_default="until Ctrl-C", help="how long to record")
@click.option("--realtime", is_flag=True, help="play files at their own speed")
@rated_file_options
def command(folder: Path, sources: tuple[str, ...], seconds: float, **reading: Any) -> None:
    """Save sensors to a recording, in the new folder DIR."""
    from affectune.core.items import Tick
    from affectune.sources.open import open_sources
    from affectune.sources.playback import stop_at
    from affectune.sources.recording.recorder import Recorder

    if not seconds > 0:
        raise AffectuneError(f"--seconds {seconds:g} records nothing; give a number above zero")
    reached = 0.0
    with Recorder(folder) as recorder, open_sources(sources, **reading) as source:
        labels = source.labels()
        if source.live and seconds == math.inf:
            log.info("Recording to %s; Ctrl-C ends it", folder)
        with suppress(KeyboardInterrupt):
            for item in stop_at(source.items(), seconds):
                recorder.write(item, reached)
                if isinstance(item, Tick):
                    reached = max(reached, item.time)
        if not recorder.seen:
            raise AffectuneError("no samples came, so none were saved; see `affectune devices`")
        if labels:
            recorder.write_labels(labels)
    log.info("Saved %.1f s of %s in %s", reached, ", ".join(recorder.seen), folder)
