"""The live reading, in a real browser."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from affectune.core.errors import AffectuneError
from affectune.people.store import Person
from affectune.sources.files.ratings import read_labels
from affectune.sources.sim import SimulatedWearer
from affectune.stream.stream import Stream
from affectune.ui import sensors
from affectune.ui.page import state
from helpers.readings import empty_row, row, serve
from helpers.streams import calibrate

RATE = "This is how I feel now"


@pytest.fixture
def patient(monkeypatch):
    """Rows do not grow old, however loaded the machine is."""
    for module, name in [(sensors, "STALE_SECONDS"), (state, "STALE_SECONDS"), (state, "PROMPT_SECONDS")]:
        monkeypatch.setattr(module, name, 600)


@contextmanager
def reading(tab, person="ann"):
    """An open page that shows a calibrated person."""
    calibrate(person, seconds=30)
    with Stream(person) as stream, serve(stream, "web:0") as server:
        for rows in stream.play(SimulatedWearer(0).items(15)):
            server.write(rows)
        tab.goto(server.links[0])
        expect(tab.locator("#status")).to_have_text("Live")
        yield stream, server


def rate(tab, valence=-0.5, arousal=0.8):
    unit = tab.locator("#plane").bounding_box()["width"] / 2.24
    tab.tap("#plane", position={"x": (1.12 + valence) * unit, "y": (1.12 - arousal) * unit})
    tab.get_by_role("button", name=RATE).tap()


def corrections():
    return sorted(Person("ann").folder.glob("correction-*"))


def test_the_page_follows_the_rows_and_keeps_names_as_text(tab, patient):
    with Stream(corrections=False) as stream, serve(stream, "web:127.0.0.2:0") as server:
        tab.goto(server.links[0])
        words = {"state": "excited", "reasons": {"audio": "another voice"}, "measures": {"heart_rate": 71.6}}
        server.write([row(0.5), empty_row(1.0), row(1.5, 0.5, 0.75, {"<u>x</u>.features": 0.3}, **words)])
        expect(tab.locator("#arousal .value")).to_have_text("+0.75")
        expect(tab.locator("#state")).to_have_text("excited")
        expect(tab.locator("#sensors b")).to_have_text(["Microphone", "ECG", "<u>x</u>"])
        expect(tab.locator("#sensors .word")).to_have_text(["another voice", "no signal", "weak"])
        expect(tab.locator("#measures dd")).to_have_text(["72 a minute"])
        expect(tab.locator("#pad")).to_be_hidden()
        plane, spread = (tab.locator(name).bounding_box() for name in ("#plane", "#spread"))
        unit = plane["width"] / 2.24
        across = (spread["x"] + spread["width"] / 2 - plane["x"]) / unit - 1.12
        up = 1.12 - (spread["y"] + spread["height"] / 2 - plane["y"]) / unit
        assert (across, up, spread["height"] / unit) == pytest.approx((0.5, 0.75, 2 * 1.28 * 0.2), abs=0.02)
        assert tab.locator("#valence .line").get_attribute("d").count("M") == 2
        server.write([empty_row(2.0)])
        expect(tab.get_by_text("No usable signal")).to_be_visible()
        expect(tab.locator("#point")).to_be_hidden()
        expect(tab.locator("#status")).to_have_text("No signal")
    expect(tab.locator("#status")).to_have_text("Ended")


def test_the_hour_and_the_day_reach_further_back(tab, patient):
    with Stream() as stream, serve(stream, "web:0") as server:
        for start, word in [(0, "low"), (80_000, "tense"), (83_000, "content")]:
            server.write([row(start + second, state=word) for second in range(1, 700)])
        tab.goto(server.links[0])
        expect(tab.locator("#clock")).to_have_text("23:14:59")
        for span, states in [("Hour", ["tense", "content"]), ("Day", ["low", "tense", "content"])]:
            tab.get_by_label(span).check()
            expect(tab.locator("#ribbon title")).to_have_text(states)


def test_a_bookmark_opens_the_next_run_which_shows_nothing_of_the_last_person(tab, patient):
    calibrate("bob", seconds=30)
    with reading(tab) as (_, server):
        expect(tab.locator("#point")).to_be_visible()
        bookmark = tab.url
    assert "token" not in bookmark
    with Stream("bob") as stream, serve(stream, f"web:{urlsplit(server.links[0]).port}"):
        for _ in range(2):
            expect(tab.locator("#person")).to_have_text("Tuned to bob")
            assert tab.text_content("#status") == "No signal"
            assert tab.is_hidden("#point")
            assert not tab.get_attribute("#valence .line", "d")
            tab.goto(bookmark)


def test_a_switch_of_person_clears_the_page_and_refuses_a_press_that_was_meant_for_the_last(tab, patient):
    with reading(tab) as (stream, server):
        tab.route("**/act?*", lambda route: (stream.switch(None), route.continue_()))
        with tab.expect_response("**/act?*") as answer:
            rate(tab)
        assert "the person has changed" in answer.value.text()
        server.write([row(16.0, person="ann")])
        expect(tab.locator("#person")).to_have_text("Generic model")
        assert tab.is_hidden("#point")
        assert not stream.last_correction()


def test_a_row_that_grows_old_leaves_the_page(tab, patient, monkeypatch):
    with Stream() as stream, serve(stream, "web:0") as server:
        server.write([row(0.5, state="content")])
        tab.goto(server.links[0])
        expect(tab.locator("#sensors .word")).to_have_text("good")
        monkeypatch.setattr(state, "STALE_SECONDS", 0.5)
        monkeypatch.setattr(state, "HEARTBEAT_SECONDS", 600)  # The page must notice by itself.
        server.write([row(1.0, state="content")])
        expect(tab.locator("#status")).to_have_text("No signal")
        assert tab.is_hidden("#point")
        assert (tab.text_content("#sensors .word"), tab.text_content("#state")) == (
            "no signal",
            "no clear state",
        )


def test_a_rating_that_is_not_stored_says_so_and_why(tab, patient, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with reading(tab):
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            rate(tab)
            expect(tab.locator("#reply")).to_contain_text("Not stored: No space left on device")
        Person("ann").delete()
        rate(tab)
        expect(tab.locator("#reply")).to_contain_text("Not stored: ann has been deleted")


def test_undo_says_what_it_removed_and_a_double_click_removes_one(tab, patient):
    with reading(tab) as (stream, server):
        for valence in (-0.5, 0.25):
            rate(tab, valence)
            expect(tab.locator("#reply")).to_contain_text(
                f"Stored for ann: the rating at 0:15 (valence {valence:+}"
            )
        first, last = corrections()
        assert set(map(tuple, read_labels(first / "labels.csv").values.tolist())) == {(-0.5, 0.8)}
        assert not list(first.glob("audio*"))
        tab.get_by_role("button", name="Undo").dblclick(delay=60)
        expect(tab.locator("#reply")).to_have_text(
            "Removed the rating at 0:15 (valence +0.25, arousal +0.80)."
        )
        expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
        with pytest.raises(AffectuneError, match="no longer the last"):
            server.page.act({"action": "undo", "correction": last.name})
        assert corrections() == [first] == [first.with_name(stream.last_correction().name)]


def test_a_rating_gets_through_with_six_tabs_on_show(tab, patient):
    with reading(tab) as (_, server):
        for _ in range(5):
            other = tab.context.new_page()
            other.goto(server.links[0])
            expect(other.locator("#status")).to_have_text("Live")
        rate(tab)
        expect(tab.locator("#reply")).to_contain_text("Stored for ann")


def test_a_tab_out_of_sight_lets_go_of_the_device(tab, patient):
    hide = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with reading(tab) as (_, server):
        tab.evaluate(hide, True)
        deadline = time.monotonic() + 60
        while server.page.viewers:
            assert time.monotonic() < deadline
            server.write([])
            tab.wait_for_timeout(100)
        tab.evaluate(hide, False)
        expect(tab.locator("#point")).to_be_visible()


@pytest.mark.realtime
def test_a_press_on_a_frozen_program_fails_and_is_never_stored(tab):
    calibrate("ann", seconds=30)
    command = [sys.executable, "-m", "affectune", "run", "sim", "--person", "ann", "--out", "web:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            tab.goto(next(line for line in run.stderr if "http://" in line).split()[-1])
            expect(tab.locator("#point")).to_be_visible()
            run.send_signal(signal.SIGSTOP)
            rate(tab)
            expect(tab.locator("#reply")).to_have_text("Sending…")
            expect(tab.locator("#reply")).to_contain_text("did not answer")
            assert (tab.text_content("#status"), tab.is_hidden("#point")) == ("No answer", True)
            run.send_signal(signal.SIGCONT)
            expect(tab.locator("#point")).to_be_visible()
            rate(tab, 0.25)
            expect(tab.locator("#reply")).to_contain_text("Stored for ann")
        finally:
            run.send_signal(signal.SIGCONT)
            run.send_signal(signal.SIGTERM)
    assert run.returncode == 0
    assert [read_labels(folder / "labels.csv").values[0, 0] for folder in corrections()] == [0.25]


def test_the_plane_its_button_and_the_name_fit_every_phone(tab, patient):
    with reading(tab, "Anna-Katharina Oberhuber-Lindqvist"):
        for width, height in [(667, 375), (844, 340), (568, 320), (375, 667), (320, 568)]:
            tab.set_viewport_size({"width": width, "height": height})
            for name in ("#plane", "#confirm", "#person", "#state"):
                expect(tab.locator(name)).to_be_in_viewport(ratio=1, timeout=5000)
            assert tab.locator("#person").evaluate("name => name.scrollWidth <= name.clientWidth")
            assert tab.locator("#plane").bounding_box()["width"] >= 240
