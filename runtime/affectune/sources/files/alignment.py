"""Putting a recording's channels on one clock."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.channels import Channel
from affectune.sources.files.tables.dates import DAY_SECONDS, time_of_day
from affectune.sources.limits import MAX_START_APART

# Times that all begin later than this count from something else, such as a computer's boot.
OTHER_ORIGIN_SECONDS = 3600
# Time zones differ by at least this much.
ZONE_SECONDS = 900
# Less than this before time 0 is not worth a warning.
EARLY_SECONDS = 5


def _check_dates(dated: Sequence[Channel]) -> None:
    early, late = (pick(dated, key=lambda channel: channel.start or 0) for pick in (min, max))
    apart = (late.start or 0) - (early.start or 0)
    if apart > MAX_START_APART:
        raise AffectuneError(
            f"{late.path} starts {apart / DAY_SECONDS:,.1f} days after {early.path}; "
            "check the devices' clocks, or use one recording at a time"
        )
    local, zoned = ([channel for channel in dated if channel.local == side] for side in (True, False))
    if local and zoned and apart > ZONE_SECONDS and "TZ" not in os.environ:
        raise AffectuneError(
            f"{local[0].path} names no time zone, and in this computer's the devices start {apart / 60:.0f} "
            "minutes apart; state the zone where it was recorded, as in TZ=Europe/Berlin affectune ..."
        )


def _check_made(channel: Channel, made: float, start: float) -> None:
    """A container's date does not place it, but it shows when it belongs to another day's signals."""
    date = datetime.fromtimestamp(made, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    if abs(made - start) > MAX_START_APART:
        raise AffectuneError(
            f"{channel.path} was made on {date[:10]}, {abs(made - start) / DAY_SECONDS:,.0f} days from the "
            f"other signals; if it does belong to them, give its start in seconds: {channel.path}@0"
        )
    if abs(made - start) > EARLY_SECONDS:
        log.warning(
            "%s is taken to start with the other signals; if it began when it says it was made, give %s@%s",
            channel.path,
            channel.path,
            date,
        )


def _on_the_day(channel: Channel, first: float, utc: float | None) -> Channel:
    """A channel timed by a wall clock, dated so that its `first` time lies nearest to `utc`."""
    if not (channel.time_of_day and utc):
        return channel
    later = (first - time_of_day(utc) + DAY_SECONDS / 2) % DAY_SECONDS - DAY_SECONDS / 2
    return replace(channel, start=utc + later, delay=channel.delay - first, local=True)


class Alignment:
    """Time 0 is the start of the earliest file with a date. A lone file without one counts from there too."""

    def __init__(self, firsts: Mapping[Channel, float], starts: Sequence[float], recorded: bool) -> None:
        """`firsts` has each channel's first time on its own clock. `starts` are a recorder's own."""
        self._recorded = recorded
        self._day = min(filter(None, [*starts, *(channel.start for channel in firsts)]), default=None)
        placed = [_on_the_day(channel, first, self._day) for channel, first in firsts.items()]
        self.utc: float | None = None
        # What the files' own clock reads at time 0.
        self.origin = 0.0
        if dated := [channel for channel in placed if channel.start is not None]:
            _check_dates(dated)
            self.utc = min(filter(None, [*starts, *(channel.start for channel in dated)]), default=0)
        elif not recorded and firsts:
            earliest = min(firsts, key=firsts.__getitem__)
            if abs(firsts[earliest]) > OTHER_ORIGIN_SECONDS or earliest.delay < 0:
                self.origin = firsts[earliest]
                log.info("the files' times begin at %.10g s, which becomes time 0", self.origin)

    def offset(self, channel: Channel, first: float) -> float:
        """The seconds to add to a channel's times, of which `first` is the first with its delay."""
        channel = _on_the_day(channel, first, self._day)
        if channel.start is None:
            return channel.delay - self.origin
        if self.utc is None:
            raise AffectuneError(
                f"{channel} has dates, but the signals have none; give seconds from their start"
            )
        return channel.delay + channel.start - self.utc

    def check(self, channel: Channel, first: float) -> None:
        late = first - channel.delay + self.offset(channel, first)
        if channel.time_of_day and self.utc is None and not self.origin and late > OTHER_ORIGIN_SECONDS:
            raise AffectuneError(
                f"{channel} has times of day, and the other files count from 0; "
                "say when those began, as in audio.wav@14:05:09, or give its times as seconds"
            )
        if abs(late) > MAX_START_APART and not self._recorded and (late > 0 or channel.start):
            raise AffectuneError(
                f"{channel} begins {abs(late):,.0f} s {'after' if late > 0 else 'before'} the other signals; "
                "give its times as dates, or as seconds from their start"
            )
        if channel.made and self.utc:
            _check_made(channel, channel.made, self.utc + late)
        elif self.utc is not None and channel.start is None and not (channel.time_of_day or channel.delay):
            log.info("%s has no date, so it is taken to start with the other signals", channel.path)
        if late < -EARLY_SECONDS:
            log.warning("the first %.0f s of %s lie before time 0 and are left out", -late, channel.path)
