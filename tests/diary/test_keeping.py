"""`--out diary`: what is kept, under which date, and what becomes of it."""

import itertools
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affectune import AffectuneError
from affectune.core.items import Event
from affectune.diary import store
from affectune.diary.days import read_days, total, trace
from affectune.people.archive import export_person, import_person
from affectune.people.store import Person, people_folder
from affectune.sources.live import hub
from helpers import rigs
from helpers.diaries import keep, keeping, notes, seconds_by_day, set_zone, stretch, unix
from helpers.readings import empty_row
from helpers.streams import calibrate, push, signals

NOON = unix("2026-03-02T12:00:00+00:00")
HOUR, DAY = 3600, 86400


def file(name="ann"):
    return Person(name).folder / store.FILE


def marked(rows, label):
    return [replace(rows[0], marker=label), *rows[1:]]


def write_eda(path, origin, start, seconds):
    values, rate = signals(seconds=150)["eda"]
    steps = range(start * rate, (start + seconds) * rate)
    path.write_text("time,eda\n" + "".join(f"{origin + step / rate},{values[step]}\n" for step in steps))
    return path


def test_dated_files_are_kept_privately_and_count_once_however_often_they_are_replayed(tmp_path, quick_cli):
    whole = write_eda(tmp_path / "whole.csv", NOON + 17.25, 0, 150)
    rows = quick_cli("run", whole, "--person", "ann", "--out", "diary", "--out", "-").stdout.splitlines()[1:]
    arousal = [float(cell) for line in rows if (cell := line.split(",")[2])]
    (day,) = read_days(Person("ann").folder).values()
    assert day.hours[12].seconds["read"] == len(arousal) / 2 > 100
    assert day.hours[12].mean("arousal") == pytest.approx(np.mean(arousal), abs=1e-3)
    assert stat.S_IMODE(file().stat().st_mode) == 0o600
    first, rest = write_eda(tmp_path / "a.csv", NOON + 17.25, 0, 70), tmp_path / "b.csv"
    for again in (whole, first, write_eda(rest, NOON + 17.25, 50, 100)):
        quick_cli("run", again, "--person", "ann", "--out", "diary")
        assert seconds_by_day() == {"2026-03-02": len(arousal) / 2}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(1, 200)), min_size=1, max_size=4))
def test_runs_that_overlap_in_any_way_count_each_second_once(runs):
    file().unlink(missing_ok=True)
    for start, seconds in runs:
        keep(stretch(NOON + start, 0, seconds))
    covered = {second for start, seconds in runs for second in range(start, start + seconds)}
    assert seconds_by_day() == {"2026-03-02": len(covered)}


def test_empty_time_stores_nothing():
    silence = [empty_row(step / 2, utc=NOON + step / 2, person="ann") for step in range(1, 2000)]
    keep(silence)
    assert not file().exists()
    with keeping(live=True) as (_, sinks):
        sinks.write(stretch(NOON, 0, 0.5) + silence[1:200])
        rigs.wait_for(seconds_by_day)
        before = file().stat().st_mtime_ns, file().read_bytes()
        for row in silence[200:]:
            sinks.write([row])
    assert (file().stat().st_mtime_ns, file().read_bytes()) == before


def test_a_live_run_writes_once_a_minute():
    with keeping(live=True) as (_, sinks):
        for row in stretch(NOON, 0, 600):
            sinks.write([row])
    # SQLite counts its transactions in the file's header.
    assert int.from_bytes(file().read_bytes()[24:28], "big") == 10


def test_a_year_that_is_read_all_day_in_every_state_fits_in_50_mb():
    year_end = 364 * DAY + 0.5
    starts = year_end + 60 * np.arange(10 * 1440)
    minutes = [("minutes", at, at + 60, 120, -400, 300, 400, 300, *[17] * 7) for at in starts.tolist()]
    store.add(Person("ann").folder, NOON + 0.1, NOON + 0.1, minutes, set())
    assert file().stat().st_size * 36.6 < 50e6


@pytest.mark.parametrize("wrong", [0.0, NOON - 300], ids=["1970", "the last shutdown"])
def test_a_clock_that_is_set_late_dates_the_whole_run_and_spoils_no_earlier_one(wrong):
    keep(stretch(NOON - 600, 0, 600, valence=-0.5))
    early, late = marked(stretch(wrong, 0, 200), "boot"), stretch(NOON + DAY, 200, 100)
    with keeping(live=True) as (_, sinks):
        sinks.write(early)
        rigs.wait_for(notes)
        sinks.write(late)
    # Its recording, replayed in part and then whole, changes nothing.
    for replayed in ([], [early], [early, late]):
        keep(*replayed)
        assert seconds_by_day() == {"2026-03-02": 600, "2026-03-03": 300}
    assert [note.time for note in notes()] == [NOON + DAY]
    assert total(trace(Person("ann").folder, 0, NOON, 60).values()).mean("valence") == -0.5


def test_a_clock_that_is_set_in_silence_is_followed_too():
    with keeping(live=True) as (_, sinks):
        sinks.write([*stretch(0, 0, 30), empty_row(90, utc=90, person="ann")])
        sinks.write([empty_row(91, utc=NOON + 91, person="ann")])
    assert seconds_by_day() == {"2026-03-02": 30}


def test_a_night_asleep_is_no_setting_of_the_clock(monkeypatch):
    bench, slept = rigs.Bench("a"), hub._slept()

    def night():
        yield 1.0
        bench.wall += DAY
        monkeypatch.setattr(hub, "_slept", lambda: slept + DAY)
        yield 5.0

    (waking,) = (item for item in bench.play(night()) if isinstance(item, Event) and item.kind == "start")
    with keeping(live=True) as (stream, sinks):
        sinks.write(stretch(NOON, 0, 100))
        stream.feed(waking)
        sinks.write(stretch(NOON + DAY, 100, 50))
    assert seconds_by_day() == {"2026-03-02": 100, "2026-03-03": 50}


def test_dates_are_those_of_the_present_zone_with_its_summer_time(monkeypatch):
    set_zone(monkeypatch, "Europe/Berlin")
    # Each is 23:50 or 00:10 there, around the two changes; the last two are both 02:10.
    moments = ["03-28T22:50", "03-29T21:50", "03-29T22:10", "10-25T22:50", "10-25T00:10", "10-25T01:10"]
    for moment in moments:
        keep(stretch(unix(f"2026-{moment}:00+00:00"), 0, 10))
    assert seconds_by_day() == {"2026-03-28": 10, "2026-03-29": 10, "2026-03-30": 10, "2026-10-25": 30}
    assert [*read_days(Person("ann").folder).values()][-1].hours[2].seconds["read"] == 20
    set_zone(monkeypatch, "Asia/Kathmandu")
    assert seconds_by_day() == {"2026-03-29": 10, "2026-03-30": 20, "2026-10-25": 20, "2026-10-26": 10}


def test_each_person_has_their_own_rows_and_ratings_without_those_undone():
    with keeping(["ann", "bob"]) as (stream, sinks):
        stream.feed(Event(0, "start", {"utc": NOON}))
        stream.push("eda", signals()["eda"][0], rate=8, person="bob")
        sinks.write(stream.poll(30, flush=True))
        for valence in (0.5, -0.5):
            stream.rate(valence, None, person="bob")
            sinks.write(stretch(NOON, 30, 5, person="ann")[:1])
        stream.undo("bob")
    assert seconds_by_day("ann") == {"2026-03-02": 0.5} and seconds_by_day("bob")["2026-03-02"] > 10
    assert [(note.time, note.valence, note.arousal) for note in notes("bob")] == [(NOON + 30, 0.5, None)]
    assert not notes("ann")


def test_a_switch_of_person_changes_the_diary():
    with keeping("ann", live=True) as (stream, sinks):
        for start, name in enumerate(["ann", None, "bob", "ann"]):
            stream.switch(name)
            sinks.write(stretch(NOON, 10 * start, 10, person=name))
    assert (seconds_by_day("ann"), seconds_by_day("bob")) == ({"2026-03-02": 20}, {"2026-03-02": 10})


@pytest.mark.parametrize("calibrated_again", [False, True])
def test_a_deleted_person_stays_deleted(calibrated_again):
    with keeping(live=True) as (stream, sinks):
        stream.feed(Event(0, "start", {"utc": NOON}))
        sinks.write(marked(stretch(NOON, 0, 90), "before"))
        rigs.wait_for(seconds_by_day)
        Person("ann").delete()
        push(stream, 0, 2)
        sinks.write(stream.poll(2))
        if calibrated_again:
            calibrate(seconds=10)
    assert not file().exists()
    assert sorted(path.name for path in people_folder().iterdir()) == ["ann"] * calibrated_again + ["bob"]


def test_a_forgotten_stretch_is_gone_from_the_file_and_from_a_running_readings_memory(quick_cli):
    with keeping(live=True) as (_, sinks):
        rows = []
        for minute in range(200):
            label = f"quarrel {minute} " * 10 if minute >= 60 else "breakfast"
            rows += marked(stretch(NOON + 0.2, 60 * minute + 57 * (minute < 60), 3), label)
        sinks.write(rows)
        rigs.wait_for(lambda: len(notes()) >= 199)
        sinks.write(marked(stretch(NOON + 0.2, 60 * 199 + 10, 3), "quarrel in memory"))
        quick_cli("people", "forget", "ann", "--since", "2026-03-02 13:00", "--until", "2026-03-02")
        sinks.write(stretch(NOON + 0.2, DAY, 7))
    assert seconds_by_day() == {"2026-03-02": 180, "2026-03-03": 7} and len(notes()) == 60
    assert not any(b"quarrel" in path.read_bytes() for path in people_folder().rglob("*") if path.is_file())
    # A later replay is meant.
    keep(stretch(NOON, 2 * HOUR, 20))
    assert seconds_by_day()["2026-03-02"] == 200


def test_an_export_carries_the_diary_and_a_merge_counts_each_minute_once(tmp_path):
    keep(marked(stretch(NOON, 0, 90), "both"))
    export_person(Person("ann"), tmp_path / "ann.zip")
    import_person(tmp_path / "ann.zip", "cat", merge=False)
    keep(stretch(NOON + DAY, 0, 30, person="cat"), person="cat")
    export_person(Person("cat"), tmp_path / "cat.zip")
    with keeping(live=True) as (_, sinks):
        sinks.write(stretch(NOON + 2 * DAY, 0, 70))
        for _ in range(2):
            import_person(tmp_path / "cat.zip", "ann", merge=True)
    export_person(Person("bob"), tmp_path / "bob.zip")
    import_person(tmp_path / "bob.zip", "ann", merge=True)
    assert seconds_by_day() == {"2026-03-02": 90, "2026-03-03": 30, "2026-03-04": 70} and len(notes()) == 1
    assert [path.name for path in Person("ann").folder.glob("diary*")] == [store.FILE]
    assert stat.S_IMODE(file().stat().st_mode) == stat.S_IMODE(file("cat").stat().st_mode) == 0o600


def write_for_ever():
    with keeping(live=True) as (_, sinks):
        for minute in itertools.count():
            sinks.write(stretch(NOON, 60 * minute, 60))


def test_a_kill_leaves_whole_minutes():
    with subprocess.Popen(rigs.call_command(write_for_ever)) as run:
        try:
            seen = rigs.wait_for(lambda: sum(seconds_by_day().values()))
        finally:
            run.send_signal(signal.SIGKILL)
    assert (kept := sum(seconds_by_day().values())) >= seen and kept % 60 == 0


def test_a_write_that_was_cut_off_half_way_is_rolled_back_also_for_an_export(tmp_path):
    keep(stretch(NOON, 0, 120))
    before = file().read_bytes()
    # With so small a cache, changed pages reach the file before the commit.
    cut_off = """import os, sqlite3, sys
diary = sqlite3.connect(sys.argv[1])
diary.execute("PRAGMA cache_size = 1")
diary.execute("DELETE FROM minutes")
diary.executemany("INSERT INTO notes VALUES (1, ?, 1, 'x', 0, 0)", zip(range(9000)))
os._exit(0)"""
    subprocess.run([sys.executable, "-c", cut_off, file()], check=True)
    assert file().read_bytes() != before and file().with_name(store.JOURNAL).exists()
    export_person(Person("ann"), tmp_path / "ann.zip")
    import_person(tmp_path / "ann.zip", "cat", merge=False)
    assert seconds_by_day("ann") == seconds_by_day("cat") == {"2026-03-02": 120}


def test_what_the_disk_refuses_waits_and_no_row_waits_for_it(monkeypatch, caplog):
    keep(stretch(NOON - DAY, 0, 1))
    monkeypatch.setattr(store, "BUSY_SECONDS", 0.01)
    with keeping(live=True) as (_, sinks), closing(sqlite3.connect(file())) as other:
        other.execute("BEGIN EXCLUSIVE")
        for minute in range(4):
            sinks.write(stretch(NOON, 60 * minute, 60))
        rigs.wait_for(lambda: "held in memory" in caplog.text)
    assert seconds_by_day()["2026-03-02"] == 240 and caplog.text.count("held in memory") == 1
    with (
        closing(sqlite3.connect(file())) as other,
        pytest.raises(AffectuneError, match="could not be stored"),
        keeping() as (_, sinks),
    ):
        other.execute("BEGIN EXCLUSIVE")
        sinks.write(stretch(NOON, 0, 1))


def test_what_is_live_and_undated_is_now():
    with keeping(live=True) as (_, sinks):
        sinks.write([replace(row, utc=None) for row in marked(stretch(0, 100, 1), "\ud800 now")])
    assert [(note.time, note.text) for note in notes()] == [(pytest.approx(time.time(), abs=30), "? now")]


def test_mistakes_are_refused_in_one_line(quick_cli, tmp_path):
    def refusal(*words):
        return quick_cli(*words, fails=True, cwd=tmp_path).stderr

    run = ["run", "sim,seconds=2", "--out", "diary"]
    assert "add --person" in refusal(*run)
    assert "add --person" in refusal("service", "sim", "--out", "diary")
    assert "needs the date" in refusal(*run, "--person", "ann")
    assert "--turns" in refusal(*run, "--person", "ann", "--turns")
    assert "no diary yet" in refusal("people", "report", "ann", "--out", "a.html")
    keep(stretch(NOON, 0, 1))
    assert store.FILE in quick_cli("people", "show", "ann").stdout
    assert "no stretch" in refusal("people", "forget", "ann")
    assert "no stretch" in refusal(
        "people", "forget", "ann", "--since", "2026-03-03", "--until", "2026-03-02"
    )
    assert "%Y-%m-%d" in refusal("people", "forget", "ann", "--until", "2/3/26")
    assert ".html" in refusal("people", "report", "ann", "--out", "a.csv")
    with closing(sqlite3.connect(file())) as diary:
        diary.execute("PRAGMA user_version = 2")
    assert "upgrade affectune" in refusal(*run, "--person", "ann")
    file().write_bytes(b"no database" * 100)
    assert "is damaged" in refusal("people", "report", "ann", "--out", "a.html")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        "runs SET origin = 1e12",
        "minutes SET stop = start",
        "minutes SET calm = NULL",
        "minutes SET arousal = x'00'",
        "notes SET text = 0",
        "notes SET valence = 'x'",
    ],
)
def test_a_damaged_diary_in_an_export_spoils_no_sound_one(tmp_path, damage):
    keep(stretch(NOON, 0, 60, person="bob"), person="bob")
    shutil.copy(Path(__file__).parents[1] / "format1" / store.FILE, file())
    export_person(Person("ann"), tmp_path / "sound.zip")
    with closing(sqlite3.connect(file())) as diary, diary:
        diary.execute(f"UPDATE {damage}")
    export_person(Person("ann"), tmp_path / "damaged.zip")
    with pytest.raises(AffectuneError, match="its diary is damaged"):
        import_person(tmp_path / "damaged.zip", "bob", merge=True)
    assert seconds_by_day("bob") == {"2026-03-02": 60}
    assert "2026-03-03" in seconds_by_day(import_person(tmp_path / "sound.zip", "bob", merge=True).name)


def test_format_1_opens_whole():
    """That file was made from made-up rows when the format was new. Never rebuild it."""
    shutil.copy(Path(__file__).parents[1] / "format1" / store.FILE, file())
    keep(stretch(NOON + 2 * DAY, 0, 5))
    assert seconds_by_day() == {"2026-03-02": 210, "2026-03-03": 90, "2026-03-04": 5}
    first = total(next(iter(read_days(Person("ann").folder).values())).hours)
    assert [first.mean(number) for number in store.NUMBERS] == pytest.approx([0.25, 0.1, -0.5, 0.2])
    assert [first.seconds[state] for state in ("neutral", "content", "excited", "tense")] == [
        7.5,
        15,
        22.5,
        30,
    ]
    assert [first.seconds[state] for state in ("low", "calm", "activated")] == [37.5, 45, 52.5]
    marker, rating = notes()
    assert (marker[:2], rating.time, rating[2:]) == ((NOON + DAY, "café"), NOON + DAY + 30, (0.5, -0.25))


def test_someone_of_whom_only_a_diary_is_left_is_listed_and_shown(quick_cli):
    keep(stretch(unix("2026-03-01T00:00:00+00:00"), 0, 60))
    quick_cli("people", "delete", "ann", "--recording", Person("ann").recordings()[0].name)
    assert quick_cli("people", "list").stdout == "ann\t0 recordings, a diary\nbob\t1 recording\n"
    assert store.FILE in quick_cli("people", "show", "ann").stdout
    quick_cli("people", "delete", "ann")
    assert quick_cli("people", "list").stdout == "bob\t1 recording\n"
    assert "not calibrated" in quick_cli("people", "show", "ann", fails=True).stderr


def test_merging_an_older_export_does_not_bring_back_what_was_forgotten(tmp_path):
    keep(marked(stretch(NOON, 0, 60), "breakfast") + marked(stretch(NOON, HOUR, 60), "quarrel"))
    export_person(Person("ann"), tmp_path / "ann.zip")
    store.forget(Person("ann").folder, NOON + HOUR - 60, NOON + 2 * HOUR)
    import_person(tmp_path / "ann.zip", "ann", merge=True)
    assert seconds_by_day() == {"2026-03-02": 60} and b"quarrel" not in file().read_bytes()
