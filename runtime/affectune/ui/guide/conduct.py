"""Playing a source through a guided calibration, so that no way of ending it loses a rating."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from affectune.core.errors import AffectuneError, DoubtfulRatings, log
from affectune.core.items import Audio, Estimate, Item, Tick
from affectune.head.verdict import NOT_YET, Verdict
from affectune.stream.stream import Calibration, Stream
from affectune.ui.guide.machine import DEAF, OVER, Guide

# A calibration that was forgotten must not go on recording the room.
MAX_SECONDS = 3600
# Only an interrupt this long after the first one abandons the work.
INSIST_SECONDS = 10.0

Show = Callable[[Sequence[Estimate]], None]


class Conductor:
    """Feeds a stream and its guide, and saves the calibration when the guide comes to that.

    `show` redraws the display, and is given each batch of rows. Feeding and saving have a thread each:
    out of reach of interrupts, of which a dropped SSH line sends two, and of a source that has gone silent.
    """

    def __init__(self, guide: Guide, stream: Stream, calibration: Calibration, show: Show) -> None:
        self._guide, self._stream, self._calibration, self._show = guide, stream, calibration, show
        self._outcome: Future[Verdict] = Future()
        # Nothing is fed while the calibration is being saved.
        self._feeding = threading.Lock()
        self._source_error: Exception | None = None
        calibration.guided = True

    def run(self, items: Iterable[Item]) -> Verdict:
        """Play a source's items until the calibration is stored. Raises if it is not."""
        threading.Thread(target=self._feed, args=(items,), name="guide source", daemon=True).start()
        threading.Thread(target=self._conclude, name="guide", daemon=True).start()
        interrupted = math.inf
        while True:
            try:
                if interrupted < math.inf:
                    self._guide.stop(unattended=True)
                return self._outcome.result()
            except KeyboardInterrupt:
                interrupted = min(interrupted, time.monotonic())
                if time.monotonic() - interrupted > INSIST_SECONDS:
                    raise

    def _feed(self, items: Iterable[Item]) -> None:
        guide, deadline = self._guide, self._stream.time + MAX_SECONDS
        try:
            for item in items:
                with self._feeding:
                    if guide.phase in OVER:
                        return
                    if self._wants(item) and (rows := self._stream.feed(item)):
                        guide.advance(rows)
                        self._show(rows)
                if self._stream.time >= deadline:
                    raise AffectuneError(f"a guided calibration lasts at most {MAX_SECONDS // 60} minutes")
        except Exception as error:
            self._source_error = error
            if guide.ratings:
                log.warning("Stopped early, keeping the rated steps: %s", error)
        guide.stop()

    def _wants(self, item: Item) -> bool:
        if self._guide.phase == "failed":
            return isinstance(item, Tick)
        return not (isinstance(item, Audio) and self._guide.phase in DEAF)

    def _conclude(self) -> None:
        try:
            while (verdict := self._save_when_asked()) is None:
                self._show([])
            self._show([])
            self._outcome.set_result(verdict)
        except BaseException as error:
            try:
                with self._feeding:
                    self._guide.enter("done", f"Not calibrated: {error}.")
                    self._calibration.discard()
                self._show([])
            finally:
                self._outcome.set_exception(error)

    def _save_when_asked(self) -> Verdict | None:
        """Wait for the guide, and store its ratings. None after a failure that the user can still mend."""
        guide = self._guide
        with guide.changed:
            guide.changed.wait_for(lambda: guide.phase in ("saving", "discarded"))
        if guide.phase == "discarded":
            raise AffectuneError("the calibration was given up, so nothing was stored")
        if not guide.ratings:
            unrated = AffectuneError("no step was rated, so nothing was stored; calibrate again when ready")
            raise self._source_error or unrated
        self._show([])
        with self._feeding:
            try:
                verdict = self._calibration.finish(guide.labels(), guide.ratings_trusted)
            except (AffectuneError, OSError) as error:
                guide.ratings_doubted = isinstance(error, DoubtfulRatings)
                # The remedy for doubtful ratings speaks of a ratings file, and here there is none.
                cause = str(error).partition("; ")[0] if guide.ratings_doubted else str(error)
                with guide.changed:
                    if guide.unattended:
                        raise
                    guide.enter("failed", f"{cause[:1].upper()}{cause[1:]}.")
                log.warning("Not saved yet: %s", cause)
                return None
            said = [verdict.headline, *verdict.findings, *verdict.advice]
            if verdict.result != NOT_YET:
                said.append(f"To use it, add --person {shlex.quote(verdict.person)} to `affectune run`.")
            guide.enter("done", *said)
        return verdict
