"""`affectune people report`, on a month in accelerated time."""

import csv
import re
import shutil
import stat
import time
from dataclasses import replace
from datetime import date

import pytest
from playwright.sync_api import sync_playwright

from affectune.diary.days import recent, trace
from affectune.people.store import Person
from helpers.diaries import keep, stretch, unix
from helpers.rigs import CHROMIUM_FLAGS

MARCH = unix("2026-03-01T00:00:00+00:00")
HOUR, DAY = 3600, 86400
MARKUP = "=<img src=x onerror=alert(1)>" + "w" * 100


@pytest.fixture
def month(tmp_path, quick_cli):
    """Tense mornings, and evenings that grow pleasanter. Three days are missing, and the last is thin."""
    days = [day for day in range(30) if day not in (10, 11, 12)]
    mornings = [stretch(MARCH, day * DAY + 8 * HOUR, 240, -0.5, "tense") for day in days]
    evenings = [stretch(MARCH, day * DAY + 20 * HOUR, 480, day / 50) for day in days]
    last = [replace(row, marker=MARKUP) for row in stretch(MARCH, 30 * DAY + 3 * HOUR, 0.5, 1.0, None)]
    keep(*(rows for pair in zip(mornings, evenings, strict=True) for rows in pair), last)
    quick_cli("people", "report", "Ann", "--out", "ann.html", "--table", "ann.csv", cwd=tmp_path)
    return tmp_path


def test_the_table_has_a_row_a_day_and_nothing_is_overwritten_unasked(month, quick_cli):
    rows = list(csv.DictReader((month / "ann.csv").read_text().splitlines()))
    assert list(rows[0])[:4] == ["date", "seconds", "valence", "arousal"]
    assert [row["date"] for row in rows] == [f"2026-03-{day:02}" for day in (*range(1, 11), *range(14, 32))]
    for row in rows[:-1]:
        evening = (int(row["date"][-2:]) - 1) / 50
        assert float(row["valence"]) == pytest.approx((2 * evening - 0.5) / 3, abs=1e-3)
        assert [float(row[name]) for name in ("seconds", "tense", "content", "low")] == [720, 240, 480, 0]
    assert (rows[-1]["seconds"], rows[-1]["markers"], rows[-1]["ratings"]) == ("0.5", "1", "0")
    assert {stat.S_IMODE(path.stat().st_mode) for path in month.iterdir()} == {0o600}
    again = ["people", "report", "ann", "--out", "new.html", "--table", "ann.csv", "--since", "2026-03-30"]
    quick_cli(*again, cwd=month, fails=True)
    quick_cli(*again, "--force", cwd=month)
    assert re.findall(r"2026-03-(\d\d)", (month / "ann.csv").read_text()) == ["30", "31"]


def test_the_page_reads_right_on_a_desk_and_on_a_phone(month):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        ).new_page()
        tab.goto((month / "ann.html").as_uri())
        text = " ".join(tab.inner_text("body").split())
        assert "5 h 24 min on 28 of 31 days" in text and "tense 1 h 48 min 33%" in text
        assert "Tue 2026-03-10 12 min -0.05 -0.50 nothing read for 3 days Sat 2026-03-14" in text
        assert "2026-03-09 4 of 7 days 48 min" in text
        assert f"03:00 marked {MARKUP}" in text and not tab.locator("img, script").count()
        assert ["Tue 2026-03-31" in row for row in tab.locator("tr.thin").all_inner_texts()] == [True]
        night, morning, evening = tab.locator(".chart.valence circle").all()
        assert night.evaluate("dot => getComputedStyle(dot).fillOpacity") == "0"
        assert morning.bounding_box()["y"] > evening.bounding_box()["y"] > night.bounding_box()["y"]
        for width in (1200, 320):
            tab.set_viewport_size({"width": width, "height": 700})
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_live_page_gets_this_week_beside_the_last_and_a_trace_with_its_gaps():
    folder = Person("ann").folder
    assert "holds nothing" in recent(folder) and not trace(folder, 0, time.time(), 60)
    monday = time.mktime(date.today().timetuple()) - date.today().weekday() * DAY
    for weeks_ago, valence in [(2, 0.9), (1, -0.3), (0, 0.4)]:
        keep(
            stretch(monday - weeks_ago * 7 * DAY, 0, 90, valence),
            stretch(monday - weeks_ago * 7 * DAY, 600, 30, valence),
        )
    weeks = re.findall(r"(\w+ week) .*?([-+]\d\.\d\d)<", recent(folder))
    assert weeks == [("Last week", "-0.30"), ("This week", "+0.40")] and "+0.90" not in recent(folder)
    points = trace(folder, monday, monday + HOUR, 60)
    assert {60 * step - monday: tally.seconds["read"] for step, tally in points.items()} == {
        0: 60,
        60: 30,
        600: 30,
    }
    assert {tally.state for tally in points.values()} == {"content"}
