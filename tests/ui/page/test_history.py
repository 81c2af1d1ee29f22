"""The hour, the day, and days and weeks."""

import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from affectune.diary import store
from affectune.people.store import Person
from affectune.stream.stream import Stream
from affectune.ui.page.state import STEPS, ShownRun
from helpers.diaries import keep, keeping, stretch
from helpers.readings import empty_row, row, serve
from helpers.streams import calibrate

# A midnight of UTC.
ORIGIN = 20_000 * 86400


def test_a_point_is_the_mean_of_its_usable_rows_with_their_commonest_state():
    run = ShownRun(None)
    read = [row(1, 0.2, state="low"), row(2, 0.4, state="tense"), row(60, 0.9, state="tense")]
    run.add([*read, empty_row(61, utc=ORIGIN + 61)])
    assert run.points(3600, 0, {}) == [(ORIGIN, ORIGIN + 60, 1.5, "tense", 0.5, 0.1, -0.5, 0.2)]


def test_three_days_keep_the_last_one():
    run = ShownRun(None)
    run.add([row(second, utc=ORIGIN + second) for second in range(60, 3 * 86400 + 1, 60)])
    assert [point[1] - ORIGIN for point in run.points(86400, 0, {})] == [*range(172_800, 259_201, 300)]


@pytest.mark.parametrize("span", STEPS)
@given(looks=st.sets(st.integers(1, 200)))
def test_a_viewer_ends_with_the_same_points_however_often_it_looks(span, looks):
    run, seen, since = ShownRun(None), {}, 0
    for count in range(1, 201):
        run.add([row(count / 2, count / 200)])
        if count in looks or count == 200:
            seen |= {point[0]: point for point in run.points(span, since, {})}
            since = run.origin + run.time
    assert list(seen.values()) == run.points(span, 0, {})


def pieces(tab, name=".line:not(.faint)"):
    return tab.locator(f"#valence {name}").get_attribute("d").count("M")


@pytest.mark.parametrize(("outage_at", "slept"), [(1200, 0), (1333, 600)])
def test_an_outage_of_ten_minutes_is_a_gap_among_times_and_a_key(tab, patient, outage_at, slept):
    """While a computer sleeps, the stream's own clock stands still."""
    with Stream() as stream, serve(stream, "web:0") as server:
        server.write(stretch(ORIGIN, 0, outage_at, state="low", person=None))
        server.write(
            stretch(ORIGIN + slept, outage_at + 600 - slept, 3000 - outage_at, state="tense", person=None)
        )
        tab.goto(server.links[0])
        for span in ("Hour", "Day"):
            tab.get_by_label(span).check()
            expect(tab.locator("#key [data-state]:not([data-state=''])")).to_have_text(["low", "tense"])
            assert pieces(tab) == 2
            expect(tab.locator("#times span").first).to_have_text(re.compile(r"\d\d:\d\d"))
        tab.get_by_label("Hour").check()
        expect(tab.locator("#times")).to_contain_text(time.strftime("%H:%M", time.localtime(ORIGIN + 1800)))


def test_the_diary_gives_the_hour_the_day_and_the_weeks_after_a_restart_and_a_reload(tab, patient):
    calibrate("ann", seconds=30)
    now = time.time() // 300 * 300
    keep(*(stretch(now - 30 * 86400, day * 86400, 120, state="calm") for day in range(29)))
    keep(
        stretch(now - 7200, 0, 900, state="low"), stretch(now - 7200, 1800, 0.5, state="low", marker="<b>tea")
    )
    keep(stretch(now - 1800, 0, 600, state="tense"))
    with Stream("ann") as stream, serve(stream, "web:0") as server:
        tab.goto(server.links[0])
        tab.get_by_label("Hour").check()
        expect(tab.locator("#key span")).to_have_text(["tense"])
        tab.get_by_label("Day").check()
        tab.get_by_text("Days and weeks").tap()
        for _ in range(2):
            expect(tab.locator("#key span")).to_have_text(["low", "tense", "faint: little was read"])
            assert (pieces(tab), pieces(tab, ".line.faint")) == (2, 1)
            expect(tab.locator("#diary")).to_contain_text(re.compile("Last week [67] of 7 days"))
            expect(tab.locator("#diary")).to_contain_text("marked <b>tea")
            tab.reload()


def test_what_the_diary_has_forgotten_leaves_the_page_too(tab, patient):
    calibrate("ann", seconds=30)
    origin = time.time() // 60 * 60 - 900
    with keeping() as (stream, sinks), serve(stream, "web:0") as server:
        for start, state in [(0, "low"), (300, "tense"), (600, "content")]:
            for output in (sinks, server):
                output.write(stretch(origin, start, 300, state=state))
        store.forget(Person("ann").folder, origin + 300, origin + 600)
        tab.goto(server.links[0])
        tab.get_by_label("Hour").check()
        expect(tab.locator("#key span")).to_have_text(["content", "low"])


def test_a_damaged_diary_is_named_and_the_reading_goes_on(tab, patient):
    calibrate("ann", seconds=30)
    (Person("ann").folder / store.FILE).write_text("not a database, but long enough to be taken for one")
    with Stream("ann") as stream, serve(stream, "web:0") as server:
        server.write([row(0.5, person="ann")])
        tab.goto(server.links[0])
        tab.get_by_text("Days and weeks").tap()
        expect(tab.locator("#diary")).to_contain_text("is damaged")
        expect(tab.locator("#point")).to_be_visible()
