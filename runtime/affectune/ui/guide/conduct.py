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
from affectune.stream.calibration import Calibration
from affectune.stream.stream import Stream
from affectune.ui.guide.machine import DEAF, OVER, UNSAVED, Guide

# A calibration that was forgotten must not go on recording the room.
MAX_SECONDS = 3600
# Only an interrupt this long after the first one abandons the work.
INSIST_SECONDS = 10.0
# The heading of an ending that the user chose.
CANCELLED = "Cancelled"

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
        # Why the source stopped before the guide did.
        self._source_error: Exception | None = None
        guide.message = [calibration.person.undecided_notice()]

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
            titles = " and ".join(sensor.title for sensor in guide.sensors.listed()) or "the sensors"
            raise AffectuneError(f"the signal from {titles} has ended")
        except Exception as error:
            if guide.phase not in ("saving", *UNSAVED, *OVER):
                self._source_error = error
                log.warning("Stopped early: %s", error)
        guide.stop()

    def _wants(self, item: Item) -> bool:
        if self._guide.phase in UNSAVED:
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
                    self._guide.enter("done", self._heading_for(error), sentence(error))
                    self._calibration.discard()
                self._show([])
            finally:
                self._outcome.set_exception(error)

    def _heading_for(self, error: BaseException) -> str:
        if self._guide.phase == "discarded":
            return CANCELLED
        return "Set aside" if isinstance(error, DoubtfulRatings) else "Not calibrated"

    def _save_when_asked(self) -> Verdict | None:
        """Wait for the guide, and store its ratings. None if the user must first settle something."""
        guide = self._guide
        with guide.changed:
            guide.changed.wait_for(lambda: guide.phase in ("saving", "discarded"))
            can_ask = not (guide.unattended or guide.decision_deferred)
            if guide.phase == "saving" and can_ask and guide.doubt():
                guide.enter("doubted")
                return None
        if guide.phase == "discarded":
            raise AffectuneError("the calibration was given up, so nothing was stored")
        if not guide.ratings:
            cause = f"{self._source_error}; " if self._source_error else ""
            raise AffectuneError(
                f"{cause}no step was rated, so nothing was stored; calibrate again when ready"
            )
        self._show([])
        with self._feeding:
            try:
                return self._save()
            except (AffectuneError, OSError) as error:
                with guide.changed:
                    if guide.unattended or isinstance(error, DoubtfulRatings):
                        raise
                    guide.enter("failed", sentence(error))
                log.warning("Not saved yet: %s", error)
                return None

    def _save(self) -> Verdict:
        """Store the ratings and show the verdict. Doubted ones are set aside, and raise `DoubtfulRatings`."""
        guide, calibration = self._guide, self._calibration
        if doubt := guide.doubt():
            calibration.set_aside(guide.labels())
            raise DoubtfulRatings(f"{doubt} {calibration.person.undecided_notice()}")
        # The prompts' aims are a better witness than the generic reading, and they have spoken.
        verdict = calibration.finish(guide.labels(), trust_ratings=True)
        said = [verdict.headline, *verdict.findings, *verdict.advice]
        if verdict.result != NOT_YET:
            said.append(f"To use it, add --person {shlex.quote(verdict.person)} to `affectune run`.")
        if self._source_error:
            guide.enter("done", "Stopped early", sentence(self._source_error), *said)
        else:
            guide.enter("done", "Done", *said)
        return verdict


def sentence(error: BaseException) -> str:
    """Word an error as a sentence."""
    text = str(error).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."
