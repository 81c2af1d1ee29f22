"""A person's diary on disk: one SQLite file in their folder, with an entry for each minute that was read.

An entry's times are on its run's own clock, and `runs` ties that clock to UTC. So a board that learns the
date late mends one number, and a replay, which has the same run, meets its own entries again.
"""

import math
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.errors import AffectuneError
from affectune.core.items import ROW_SECONDS
from affectune.core.records import STATES

FILE, JOURNAL = "diary.sqlite", "diary.sqlite-journal"
FORMAT_VERSION = 1
MINUTE = 60
# An entry holds the mean of each, in thousandths, which take two bytes.
NUMBERS, THOUSANDTHS = ("valence", "valence_sd", "arousal", "arousal_sd"), 1000
# `read` counts an entry's rows with a reading, and each state's column its rows with that word.
FIGURES = ", ".join(("read", *NUMBERS, *STATES))
# So long is another process waited for.
BUSY_SECONDS = 20
TABLES = {
    # `origin` is the Unix time of the run's second 0, and `run` is what that was first taken to be.
    "runs": "run REAL PRIMARY KEY, origin REAL",
    "minutes": f"run REAL, start REAL, stop REAL, {FIGURES}, PRIMARY KEY (run, start)",
    "notes": "run REAL, start REAL, stop REAL, text, valence, arousal, PRIMARY KEY (run, start, text)",
    "forgotten": "since REAL, until REAL, PRIMARY KEY (since, until)",
}
# What holds for every entry that a run has stored. In SQLite, text lies above every number.
_TIMED = "start BETWEEN -1e9 AND 1e9 AND stop BETWEEN start AND 1e9"
_COUNTED = " AND ".join(f"{name} BETWEEN 0 AND read" for name in STATES)
_AVERAGED = " AND ".join(f"coalesce({name}, 0) BETWEEN -1e6 AND 1e6" for name in NUMBERS)
SOUND = {
    "runs": "origin BETWEEN -1e9 AND 1e10",
    "minutes": f"{_TIMED} AND stop - start > 0.1 AND read BETWEEN 1 AND 1e6 AND {_COUNTED} AND {_AVERAGED}",
    "notes": f"{_TIMED} AND typeof(text) = 'text' AND max(coalesce(valence, 0), coalesce(arousal, 0)) < 2",
    "forgotten": "since <= 1e999 AND until <= 1e999",
}
# What lies between :since and :until. A minute's last row may reach past its end, which does not count.
# The loose lower bound on `start`, and the order of a cross join, let the key find them.
WITHIN = f"""FROM runs CROSS JOIN {{}} USING (run) WHERE start > :since - origin - 2 * {MINUTE}
    AND start < :until - origin AND max(start, stop - {ROW_SECONDS}) >= :since - origin"""

# A table's name and an entry without its `run`; or UNDO and the name of a rating.
Change = tuple[Any, ...]
UNDO = "undo"
Stretch = tuple[float, float]


class Note(NamedTuple):
    """A marker with its `text`, or a rating, whose `text` is its correction's name."""

    time: float
    text: str
    valence: float | None = None
    arousal: float | None = None

    @property
    def is_rating(self) -> bool:
        return (self.valence, self.arousal) != (None, None)


@contextmanager
def opened(folder: Path, writing: bool = False, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Hold the diary in a person's folder for one transaction. One that does not exist seems empty."""
    path = folder / FILE
    # SQLite itself would not make the file private.
    if create and not path.exists():
        path.touch(0o600)
    place = f"{path.absolute().as_uri()}?mode=rw" if path.exists() else ":memory:"
    try:
        diary = sqlite3.connect(place, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
        with closing(diary), diary:
            diary.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = 2")
            diary.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if not (version := diary.execute("PRAGMA user_version").fetchone()[0]):
                schema = "main" if writing else "temp"
                for name, columns in TABLES.items():
                    diary.execute(f"CREATE TABLE {schema}.{name} ({columns}) WITHOUT ROWID")
                diary.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")
            elif version != FORMAT_VERSION:
                raise AffectuneError(f"{path} has format {version}; upgrade affectune to open it")
            yield diary
    except sqlite3.OperationalError as error:
        raise AffectuneError(f"cannot use {path} ({error}); check the disk, and try again") from error
    except sqlite3.DatabaseError as error:
        raise AffectuneError(f"{path} is damaged ({error}); move it away, and a new one is begun") from error


def forgotten(diary: sqlite3.Connection) -> set[Stretch]:
    """The stretches that the user has had erased, in Unix seconds."""
    return set(diary.execute("SELECT since, until FROM forgotten"))


def add(folder: Path, run: float, origin: float, changes: Sequence[Change], known: set[Stretch]) -> None:
    """Make a run's changes, all or none, and date the whole run by `origin`.

    `known` were `forgotten` before the run began. What has been forgotten since then is left out.
    """
    with opened(folder, writing=True, create=True) as diary:
        gone = [(since - origin, until - origin) for since, until in forgotten(diary) - known]
        # Until a replay comes to where its clock was set, it must not undo that.
        verb = "INSERT OR IGNORE" if origin == run else "REPLACE"
        diary.execute(f"{verb} INTO runs VALUES (?, ?)", (run, origin))
        for table, *entry in changes:
            if table == UNDO:
                diary.execute("DELETE FROM notes WHERE run = ? AND text = ?", (run, *entry))
            elif not any(entry[0] < until and entry[1] > since for since, until in gone):
                _keep(diary, table, (run, *entry))


def _keep(diary: sqlite3.Connection, table: str, entry: Sequence[Any]) -> None:
    """Store an entry in place of any with its key, but no part of a minute in place of more of it."""
    longer = "SELECT 1 FROM minutes WHERE run = ? AND start = ? AND stop > ?"
    if table != "minutes" or not diary.execute(longer, entry[:3]).fetchone():
        diary.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(entry))})", entry)


@contextmanager
def merged(folder: Path, other: Path) -> Iterator[None]:
    """Add the diary in `folder` to that in `other`, which is to replace it. No run changes it meanwhile.

    What `folder` has forgotten is erased from `other`. A ValueError if `other` is damaged, which must not
    spoil a sound one.
    """
    with opened(folder, writing=True) as own:
        with opened(other, writing=True, create=(folder / FILE).exists()) as diary:
            whole = diary.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            for table in TABLES:
                unsound = f"SELECT 1 FROM {table} WHERE ({SOUND[table]}) IS NOT 1"
                if not whole or diary.execute(unsound).fetchone():
                    raise ValueError("its diary is damaged")
            for stretch in forgotten(own):
                _erase(diary, *stretch)
            for table in TABLES:
                for entry in own.execute(f"SELECT * FROM {table}"):
                    _keep(diary, table, entry)
        yield


def forget(folder: Path, since: float, until: float) -> int:
    """Erase every entry that touches a stretch of Unix time, leaving no trace in the file. Gives how many."""
    with opened(folder, writing=True) as diary:
        erased = _erase(diary, since, until)
        # For a merge, and for a run that still holds some of the stretch in its memory.
        diary.execute("REPLACE INTO forgotten VALUES (?, ?)", (since, min(until, time.time())))
        diary.commit()
        # Deleting overwrites an entry, but not the copies that were left when its page was split.
        diary.execute("VACUUM")
    return erased


def _erase(diary: sqlite3.Connection, since: float, until: float) -> int:
    stretch, erased = {"since": since, "until": until}, 0
    for table in ("minutes", "notes"):
        found = f"SELECT run, start {WITHIN.format(table)}"
        erased += diary.execute(f"DELETE FROM {table} WHERE (run, start) IN ({found})", stretch).rowcount
    diary.execute("DELETE FROM runs WHERE run NOT IN (SELECT run FROM minutes UNION SELECT run FROM notes)")
    return erased


def read_minutes(diary: sqlite3.Connection, since: float, until: float) -> Iterator[tuple[Any, ...]]:
    """Yield the entries in order: Unix time, the share that is new, `read`, the NUMBERS and the STATES.

    Two runs may have read the same time, as when a recording is replayed in parts. It counts once.
    """
    query = f"SELECT origin + start, origin + stop, {FIGURES} {WITHIN.format('minutes')} ORDER BY 1, 2 DESC"
    reached = -math.inf
    for start, stop, *figures in diary.execute(query, {"since": since, "until": until}):
        if stop > reached:
            yield start, (stop - max(start, reached)) / (stop - start), *figures
            reached = stop


def read_notes(diary: sqlite3.Connection, since: float, until: float) -> list[Note]:
    """The ratings and markers in order, by Unix time. One that two runs have stored is given once."""
    query = f"SELECT origin + start, text, valence, arousal {WITHIN.format('notes')} ORDER BY 1"
    notes: list[Note] = []
    for note in map(Note._make, diary.execute(query, {"since": since, "until": until})):
        if not (notes and note[1:] == notes[-1][1:] and note.time - notes[-1].time < ROW_SECONDS):
            notes.append(note)
    return notes
