"""Putting a recording's channels on one clock."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.channels import Channel
from affectune.sources.files.tables import cells
from affectune.sources.files.tables.cells import DAY_SECONDS
from affectune.sources.limits import MAX_START_APART

# Times that all begin later than this count from something else, such as a computer's boot.
OTHER_ORIGIN_SECONDS = 3600
# Time zones differ by at least this much.
ZONE_SECONDS = 900
# Less than this before time 0 is not worth a warning.
EARLY_SECONDS = 5
COMPACT_DATE = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)")


def set_start(channels: list[Channel], stated: str) -> list[Channel]:
    """Give undated channels the start that is `stated` after an @: seconds, a clock time or a date."""
    text = COMPACT_DATE.sub(r"\1-\2-\3T\4:\5:\6", stated)
    is_date, is_clock = cells.DATE.fullmatch(text), cells.CLOCK.fullmatch(text)
    for channel in channels if stated else ():
        if channel.start is not None or channel.time_of_day:
            raise AffectuneError(f"{channel.path} has its own date or clock; leave out @{stated}")
        channel.made = None
        try:
            time = cells.parse_unix(text) if is_date else cells.parse_clock(text) if is_clock else float(text)
            if (is_date or time > cells.UNIX_SECONDS[0]) and not cells.is_unix(time):
                raise ValueError
        except ValueError:
            remedy = "give seconds, 14:05:09 or 2024-01-31T14:05:09"
            raise AffectuneError(f"@{stated} is no start for {channel.path}; {remedy}") from None
        if cells.is_unix(time):
            channel.start, channel.local = time, cells.is_local(text)
        else:
            channel.delay, channel.time_of_day = time, text.count(":") == 2 and not text.startswith("0:")
    return channels


def _check_dates(dated: Sequence[Channel]) -> None:
    early, late = (pick(dated, key=lambda channel: channel.start or 0) for pick in (min, max))
    if (apart := (late.start or 0) - (early.start or 0)) > MAX_START_APART:
        days, remedy = apart / DAY_SECONDS, "check the devices' clocks, or use one recording at a time"
        raise AffectuneError(f"{late.path} starts {days:,.1f} days after {early.path}; {remedy}")
    local = [channel for channel in dated if channel.local]
    if 0 < len(local) < len(dated) and apart > ZONE_SECONDS and "TZ" not in os.environ:
        raise AffectuneError(
            f"{local[0].path} names no time zone, and in this computer's the devices start {apart / 60:.0f} "
            "minutes apart; state the zone where it was recorded, as in TZ=Europe/Berlin affectune ..."
        )


def _check_made(channel: Channel, made: float, start: float) -> None:
    """Refuse a container of another day. Its date is too unsure to place it by."""
    path, date = channel.path, datetime.fromtimestamp(made, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    if abs(made - start) > MAX_START_APART:
        remedy = f"if it does belong to them, give its start in seconds: {path}@0"
        raise AffectuneError(f"{path} was made on {date[:10]}, over a day from the other signals; {remedy}")
    if abs(made - start) > EARLY_SECONDS:
        log.warning("%s starts with the other signals; to go by its own date, give %s@%s", path, path, date)


class Alignment:
    """A recording's clock. Time 0 is the start of its earliest file with a date.

    firsts: each channel's first time on its own clock, in seconds.
    starts: for each recorder's folder, the Unix seconds at which it began, if it says.
    """

    def __init__(self, firsts: Mapping[Channel, float], starts: Sequence[float | None]) -> None:
        self._recorded = bool(starts)
        self._day = min(filter(None, [*starts, *(channel.start for channel in firsts)]), default=None)
        placed = [self._on_the_day(channel, first) for channel, first in firsts.items()]
        self.utc: float | None = None
        # What the files' own clock reads at time 0.
        self.origin = 0.0
        if dated := [channel for channel in placed if channel.start is not None]:
            _check_dates(dated)
            self.utc = min(filter(None, [*starts, *(channel.start for channel in dated)]), default=0)
        elif firsts and not starts:
            earliest = min(firsts, key=firsts.__getitem__)
            if abs(firsts[earliest]) > OTHER_ORIGIN_SECONDS or earliest.delay < 0:
                self.origin = firsts[earliest]
                log.info("the files' times begin at %.10g s, which becomes time 0", self.origin)

    def _on_the_day(self, channel: Channel, first: float) -> Channel:
        """Date a channel that is timed by a wall clock, so that it begins nearest to the dated ones."""
        if not (channel.time_of_day and self._day):
            return channel
        later = (first - cells.time_of_day(self._day) + DAY_SECONDS / 2) % DAY_SECONDS - DAY_SECONDS / 2
        return replace(channel, start=self._day + later, delay=channel.delay - first, local=True)

    def offset(self, channel: Channel, first: float) -> float:
        """Give the seconds to add to a channel's times, of which `first` is the first with its delay."""
        channel = self._on_the_day(channel, first)
        if channel.start is None:
            return channel.delay - self.origin
        if self.utc is None:
            raise AffectuneError(f"{channel} has dates, but the signals have none; give it seconds instead")
        return channel.delay + channel.start - self.utc

    def check(self, channel: Channel, first: float) -> None:
        """Refuse a signal that cannot belong to the others, and say where one is placed by assumption."""
        late = first - channel.delay + self.offset(channel, first)
        if channel.time_of_day and self.utc is None and not self.origin and late > OTHER_ORIGIN_SECONDS:
            remedy = "say when those began, as in audio.wav@14:05:09, or give its times as seconds"
            raise AffectuneError(f"{channel} has times of day, and the other files count from 0; {remedy}")
        if abs(late) > MAX_START_APART and not self._recorded and (late > 0 or channel.start):
            cause = f"{channel} begins {abs(late):,.0f} s {'after' if late > 0 else 'before'} the other"
            raise AffectuneError(f"{cause} signals; give its times as dates, or as seconds from their start")
        if channel.made and self.utc:
            _check_made(channel, channel.made, self.utc + late)
        elif self.utc is not None and channel.start is None and not (channel.time_of_day or channel.delay):
            log.info("%s has no date, so it is taken to start with the other signals", channel.path)
        if late < -EARLY_SECONDS:
            log.warning("the first %.0f s of %s lie before time 0 and are left out", -late, channel.path)
