"""The live reading, in a real browser."""

import errno
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Tick
from affectune.people.store import Person, home_folder
from affectune.sources.files.ratings import read_labels
from affectune.sources.playback import by_rows, stop_at
from affectune.sources.sim import SimulatedWearer
from affectune.stream.stream import Stream
from affectune.ui.page import state
from helpers.readings import empty_row, hiss, row, serve
from helpers.streams import calibrate, signals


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
    tab.tap("#confirm")


def corrections(name="ann"):
    return sorted(Person(name).folder.glob("correction-*"))


def test_a_word_waits_for_evidence_and_is_explained_and_no_label_lies_on_the_plane(tab, patient):
    with Stream() as stream, serve(stream, "web:0") as server:
        tab.goto(server.links[0])
        server.write([row(0.5, 0.8, 0.8, encoders=("voice", "body"), reasons={"face": "too dark"})])
        expect(tab.locator("[data-signal=face]")).to_have_text("Cameratoo dark")
        expect(tab.locator("#summary")).to_contain_text("A word comes once there is more to go on")
        expect(tab.locator("#encoders")).to_have_text("○ voice □ body")
        expect(tab.locator("#own text")).to_have_text(["○", "□"])
        expect(tab.locator("#mood")).to_be_hidden()
        server.write([row(1.0, 0.8, 0.8, state="low", mood="content")])
        expect(tab.locator("#state")).to_have_text("low")
        expect(tab.locator("#caption")).to_contain_text("the point runs ahead of it")
        expect(tab.locator("#mood")).to_have_text("mood: content")


def test_the_page_follows_the_rows_and_keeps_names_as_text(tab, patient):
    with Stream(corrections=False) as stream, serve(stream, "web:127.0.0.2:0") as server:
        tab.goto(server.links[0])
        words = {"state": "excited", "reasons": {"audio": "another voice"}, "measures": {"heart_rate": 71.6}}
        server.write([row(0.5), empty_row(1.0), row(1.5, 0.5, 0.75, {"<u>x.features": 0.3}, **words)])
        expect(tab.locator("#arousal .value")).to_have_text("+0.75")
        expect(tab.locator("#state")).to_have_text("excited")
        expect(tab.locator("#sensors b")).to_have_text(["Microphone", "ECG", "<u>x"])
        expect(tab.locator("#sensors .word")).to_have_text(["another voice", "no signal", "weak"])
        expect(tab.locator("#advice")).to_contain_text("If this is you, calibrate again")
        expect(tab.locator("#measures dd")).to_have_text(["72 a minute"])
        expect(tab.locator("#pad")).to_be_hidden()
        plane, spread = (tab.locator(name).bounding_box() for name in ("#plane", "#spread"))
        unit = plane["width"] / 2.24
        across = (spread["x"] + spread["width"] / 2 - plane["x"]) / unit - 1.12
        up = 1.12 - (spread["y"] + spread["height"] / 2 - plane["y"]) / unit
        assert (across, up, spread["height"] / unit) == pytest.approx((0.5, 0.75, 2 * 1.28 * 0.2), abs=0.02)
        assert tab.locator("#valence .line").first.get_attribute("d").count("M") == 2
        server.write([empty_row(2.0)])
        expect(tab.get_by_text("No usable signal")).to_be_visible()
        expect(tab.locator("#point")).to_be_hidden()
        expect(tab.locator("#status")).to_have_text("No signal")
        assert tab.text_content("#times b") == "now"
    expect(tab.locator("#status")).to_have_text("Ended")
    expect(tab.locator("#absent")).to_have_text("The program has stopped")
    expect(tab.locator("#times b")).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))
    expect(tab.locator("#quality")).to_be_hidden()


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
            "nothing is read now",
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
            expect(tab.locator("#reply")).to_contain_text("Stored for ann: the rating of")
            expect(tab.locator("#undoable")).to_contain_text(f"valence {valence:+}")
        first, _ = corrections()
        assert set(map(tuple, read_labels(first / "labels.csv").values.tolist())) == {(-0.5, 0.8)}
        assert not list(first.glob("audio*"))
        with tab.expect_request("**/act?*") as undo:
            tab.get_by_role("button", name="Undo").dblclick(delay=60)
        expect(tab.locator("#reply")).to_have_text(re.compile(r"Removed the rating of .* \(valence \+0.25, "))
        expect(tab.locator("#ignored")).to_contain_text("did nothing")
        expect(tab.locator("#undoable")).to_contain_text("valence -0.50")
        expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
        with pytest.raises(AffectuneError, match="no longer the last"):
            server.page.act(undo.value.post_data_json | {"id": "from another tab"})
        assert corrections() == [first] == [first.with_name(stream.last_correction().name)]


@pytest.mark.realtime
def test_a_rating_whose_reply_is_lost_is_stored_once(tab, patient):
    with reading(tab):
        tab.route("**/act?*", lambda route: (route.fetch(), route.abort()), times=2)
        rate(tab)
        expect(tab.locator("#reply")).to_contain_text("no need to press again")
        tab.locator("#confirm").dispatch_event("click")
        expect(tab.locator("#ignored")).to_contain_text("still on its way")
        expect(tab.locator("#reply")).to_contain_text("Stored for ann")
        assert len(corrections()) == 1


def test_a_late_rating_is_about_the_moment_at_which_it_was_given(tab, patient):
    def delay(route):
        for _, items in itertools.islice(later, 120):
            server.write([row for item in items for row in stream.feed(item)])
        route.continue_()

    later = itertools.dropwhile(lambda each: each[0] <= 15, by_rows(SimulatedWearer(0).items()))
    with reading(tab) as (stream, server):
        tab.route("**/act?*", delay, times=1)
        rate(tab)
        expect(tab.locator("#reply")).to_contain_text("Stored for ann")
        assert stream.time == 75
        (folder,) = corrections()
        assert read_labels(folder / "labels.csv").end.max() <= 30


@pytest.mark.realtime
def test_a_turn_can_be_rated_afterwards_and_ratings_give_an_accuracy(tab, patient):
    calibrate("ann", seconds=30)
    sound = (item for item in SimulatedWearer(0).items(130) if isinstance(item, Audio | Tick))
    turns = (hiss(item) if isinstance(item, Audio) and item.start % 20 >= 10 else item for item in sound)
    with Stream("ann", any_voice=True) as stream, serve(stream, "web:0") as server:
        for rows in stream.play(stop_at(turns, 119)):
            server.write(rows)
        tab.goto(server.links[0])
        expect(tab.locator("#confirm")).to_have_text("That is how I felt then")
        expect(tab.locator("#when option")).to_have_text([re.compile(r"\d\d:\d\d:\d\d, 1\d s of talk")] * 6)
        expect(tab.locator("#accuracy")).to_contain_text("has 0")
        for back in range(5):
            if back:
                tab.select_option("#when", index=back)
            rate(tab, back / 4)
            expect(tab.locator("#undoable")).to_contain_text(f"valence +{back / 4:.2f}")
            assert stream.last_correction().moment.start == pytest.approx(100 - 20 * back, abs=1.5)
        expect(tab.locator("#accuracy")).to_have_text(stream.accuracy().words)
        assert stream.accuracy().count == 5


def test_several_people_are_kept_apart_and_each_rating_goes_to_the_one_on_show(tab, patient):
    for name in ("ann", "bob"):
        calibrate(name, seconds=30)
    with Stream(["ann", "bob"]) as stream, serve(stream, "web:0") as server:
        values, per_second = signals()["eda"]
        for name in stream.people:
            stream.push("eda", values, 0, per_second, person=name)
        stream.poll(flush=True)
        server.write([row(30, 0.5, person="ann", state="content"), row(30, -0.25, person="bob", state="low")])
        tab.goto(server.links[0])
        expect(tab.locator("#people small")).to_have_text(["content", "low"])
        expect(tab.locator("#valence .value")).to_have_text("+0.50")
        tab.tap("#plane")
        tab.get_by_label("bob").check()
        expect(tab.locator("#valence .value")).to_have_text("\N{MINUS SIGN}0.25")
        expect(tab.locator("#mark")).to_be_hidden()
        tab.reload()
        expect(tab.locator("#confirm")).to_have_text("bob: This is how I feel now")
        rate(tab)
        expect(tab.locator("#reply")).to_contain_text("Stored for bob")
        assert (len(corrections("ann")), len(corrections("bob"))) == (0, 1)
        tab.get_by_label("ann").check()
        expect(tab.locator("#person")).to_have_text("Tuned to ann")
        expect(tab.locator("#undo")).to_be_disabled()


@pytest.mark.realtime
def test_a_restarted_demo_lets_the_open_page_in(tab):
    port = 0
    for _ in range(2):
        command = [sys.executable, "-m", "affectune", "demo", "--out", f"web:{port}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
            try:
                link = next(line for line in demo.stderr if "http://" in line).split()[-1]
                if not port:
                    tab.goto(link)
                    port = urlsplit(link).port
                expect(tab.locator("#status")).to_have_text("Live")
            finally:
                demo.terminate()
        expect(tab.locator("#status")).to_have_text("Ended")
    assert [path.name for path in home_folder().iterdir()] == ["page-token"]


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
def test_an_undo_on_a_stalled_program_takes_back_one_rating(tab):
    calibrate("ann", seconds=30)
    command = [sys.executable, "-m", "affectune", "run", "sim", "--person", "ann", "--out", "web:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            tab.goto(next(line for line in run.stderr if "http://" in line).split()[-1])
            expect(tab.locator("#point")).to_be_visible()
            for valence in (0.25, -0.5):
                rate(tab, valence)
                expect(tab.locator("#undoable")).to_contain_text(f"valence {valence:+.2f}")
            run.send_signal(signal.SIGSTOP)
            tab.tap("#undo")
            expect(tab.locator("#reply")).to_contain_text("no need to press again")
            tab.locator("#undo").dispatch_event("click")
            expect(tab.locator("#absent")).to_have_text("No answer from the device")
            assert (tab.text_content("#status"), tab.is_hidden("#point")) == ("No answer", True)
            run.send_signal(signal.SIGCONT)
            expect(tab.locator("#reply")).to_contain_text("Removed the rating")
            expect(tab.locator("#undoable")).to_contain_text("valence +0.25")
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
