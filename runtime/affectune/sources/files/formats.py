"""From a file to its channels, whatever its format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from affectune.core.errors import AffectuneError, log
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import KINDS
from affectune.sources.files.channels import MARKERS, Channel
from affectune.sources.files.devices import export_channels, export_format
from affectune.sources.files.paths import File, check_file
from affectune.sources.files.refused import refuse_other_formats
from affectune.sources.files.roles import PACKED_SOUND, is_sound
from affectune.sources.files.tables.columns import table_channels
from affectune.sources.files.tables.dates import CLOCK, DATE, UNIX_SECONDS, parse_clock, parse_unix
from affectune.sources.files.tables.markers import read_markers
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import column_key, listed
from affectune.sources.recording.journal import Journal


def _sound_channel(path: File, part: str = "") -> Channel:
    from affectune.sources.files.audio import creation_time, read_audio

    made = creation_time(path) if path.suffix.lower() in PACKED_SOUND else None
    return Channel(path, "audio", part, "audio", sound=partial(read_audio, path, part), made=made)


def file_channels(
    path: File, rate: float | None, signal: str | None, journal: Journal, time: Sequence[str]
) -> list[Channel]:
    """`signal` is what the file is said to hold, by its name or by the user. `journal` is its folder's."""
    if not path.exists() or path.suffix in (".dat", ".mat"):  # A WFDB record goes by any of its names.
        headers = (path.parent / f"{name}.hea" for name in (path.name, path.stem) if name)
        path = next((header for header in headers if header.is_file()), path)
    check_file(path)
    recorded = path.stem in journal.columns and path.suffix in (".csv", ".wav")
    if signal == "audio" or is_sound(path):
        if recorded and journal.leaves_out_gaps():
            return [Channel(path, "audio", "", "audio", sound=partial(journal.audio, path))]
        return [_sound_channel(path)]
    if module := export_format(path):
        return export_channels(path, module)
    if path.suffix.lower() == ".npy" and signal and signal.endswith(TABLE_SUFFIX):
        from affectune.sources.files.vectors import vector_channel

        return [vector_channel(path, signal, rate)]
    refuse_other_formats(path)
    if signal == MARKERS or path.name.endswith("_events.tsv"):
        return [read_markers(path, time=time)]
    if not (channels := table_channels(Table(path, recorded=recorded, time=time), rate, signal)):
        log.warning("%s is empty", path)
    return channels


def choose_channel(channels: list[Channel], signal: str, name: str | None) -> Channel:
    """The channel that is meant as `signal`."""
    path = channels[0].path
    if name and signal == "audio" and channels[0].sound:
        return _sound_channel(path, name.strip())
    if signal == MARKERS and not any(channel.markers for channel in channels):
        raise AffectuneError(f"{path} holds no markers; save them as a table with the columns time,label")
    if signal != MARKERS:
        channels = [channel for channel in channels if channel.signal != MARKERS]
    if name is not None:
        matches = [channel for channel in channels if column_key(channel.name) == column_key(name)]
    else:
        matches = [channel for channel in channels if channel.signal == signal]
        matches = matches or [channel for channel in channels if len(channels) == 1 and not channel.signal]
    several = signal.endswith(TABLE_SUFFIX) or (signal in KINDS and bool(KINDS[signal].channels))
    if matches and bool(matches[0].columns) == several:
        return replace(matches[0], signal=signal)
    names = listed([channel.name for channel in channels]) or "markers"
    if signal == "acc":
        raise AffectuneError(f"{path} has {names}, but acc needs three axes; name its columns x, y and z")
    if several or any(channel.sound for channel in channels):
        raise AffectuneError(f"{path} cannot give {signal}; save that as a CSV table, and name it whole")
    raise AffectuneError(
        f"{path} has no channel {name or signal!r}, only {names}; "
        f"name the one to use: {signal}={path}:CHANNEL"
    )


def started_at(channel: Channel, stated: str) -> Channel:
    """The channel of a file whose start the user has `stated` after an @."""

    if not stated:
        return channel
    if channel.start is not None or channel.time_of_day:
        raise AffectuneError(f"{channel.path} has its own date or clock; leave out @{stated}")
    channel = replace(channel, made=None)
    try:
        if DATE.fullmatch(stated):
            start = parse_unix(stated)
        elif compact := re.fullmatch(r"(\d{8}T\d{6})(Z?)", stated):
            start = datetime.strptime(stated, "%Y%m%dT%H%M%S" + ("%z" if compact[2] else "")).timestamp()
        elif CLOCK.fullmatch(stated):
            delay = parse_clock(stated)
            return replace(
                channel, delay=delay, time_of_day=not stated.startswith("0:") and stated.count(":") == 2
            )
        elif (start := float(stated)) < UNIX_SECONDS[0]:
            return replace(channel, delay=start)
        if not UNIX_SECONDS[0] < start < UNIX_SECONDS[1]:
            raise ValueError
    except ValueError:
        raise AffectuneError(
            f"@{stated} is no start for {channel.path}; give seconds, 14:05:09 or 2024-01-31T14:05:09"
        ) from None
    return replace(channel, start=start, local=not re.search(r"(Z|:\d\d[-+][\d:]+)$|^[\d.]+$", stated))
