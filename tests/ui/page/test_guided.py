"""The guided calibration, in a real browser."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from affectune.people.store import Person
from affectune.sources.files.ratings import read_labels
from affectune.stream.stream import Stream
from affectune.ui import sensors
from affectune.ui.page import server
from helpers.readings import CrankedWearer
from helpers.rigs import wait_for

# To get ready for a step of the first round, and to record it.
STEP_SECONDS = 10


@pytest.fixture
def sitting(tab, caplog, monkeypatch):
    """At the start of step 1."""
    caplog.set_level(logging.INFO, "affectune")
    monkeypatch.setattr(sensors, "STALE_SECONDS", 600)
    monkeypatch.setattr(server, "RELOAD_SECONDS", 600)
    wearer = CrankedWearer()
    with Stream() as stream, ThreadPoolExecutor() as pool:
        verdict = pool.submit(server.calibrate_in_browser, stream, wearer, stream.calibrate("ann"), "web:0")
        try:
            link = wait_for(lambda: re.search(r"http://\S+", caplog.text))[0]
            tab.goto(link)
            expect(tab.locator("#warning")).to_have_text("Waiting for a usable signal.")
            wearer.play(12)
            expect(tab.locator("#notes")).to_contain_text("Ready: 13")
            tab.get_by_role("button", name="Start").tap()
            shows(tab, "Step 1 of 13 · Get ready")
            yield SimpleNamespace(play=wearer.play, verdict=verdict)
        finally:
            monkeypatch.setattr(server, "VERDICT_SECONDS", 0)
            wearer.close()


def shows(tab, heading):
    expect(tab.locator("#guide h2")).to_contain_text(heading)
    expect(tab.locator("#controls button").first).to_be_enabled()


def tap(tab, label):
    tab.get_by_role("button", name=label, exact=True).tap()


def stored():
    (folder,) = Person("ann").recordings()
    return read_labels(folder / "labels.csv").values.tolist()


@pytest.mark.realtime
def test_the_first_round_by_keyboard_ends_in_a_verdict_that_outlasts_a_reload(tab, sitting):
    for step in range(1, 6):
        shows(tab, f"Step {step} of 13 · Get ready")
        sitting.play(STEP_SECONDS)
        shows(tab, f"Step {step} of 13 · Rate")
        expect(tab.locator("#point")).to_be_hidden()
        for key in ["ArrowUp", "ArrowLeft", "ArrowLeft", "Enter"] if step == 1 else ["Enter"]:
            tab.keyboard.press(key)
    shows(tab, "First round done")
    tab.keyboard.press("y")
    # The simulated wearer does not follow the prompts.
    expect(tab.locator("#heading")).to_have_text(re.compile("Done|Not saved yet"))
    tab.keyboard.press("y")
    shows(tab, "Done")
    tab.reload()
    shows(tab, "Done")
    words = tab.inner_text("#words")
    assert "ann" in words and "CCC" not in words
    tap(tab, "Close")
    assert sitting.verdict.result(60).headline in words
    assert stored() == [[-0.2, 0.1], [0.5, -0.5], [-0.75, 0.75], [-0.75, -0.5], [0.75, 0.75]]


def test_a_lost_sensor_is_named_and_redo_comes_first(tab, sitting):
    sitting.play(4 + 2.5)
    sitting.play(3.5, without=["audio"])
    shows(tab, "Signal lost")
    expect(tab.locator("#warning")).to_have_text("Microphone: no signal.")
    expect(tab.locator("#confirm")).to_be_hidden()
    expect(tab.locator("#controls button").first).to_have_text("Redo")
    tab.keyboard.press("Enter")
    shows(tab, "Step 1 of 13 · Get ready")
    sitting.play(STEP_SECONDS)
    shows(tab, "Step 1 of 13 · Rate")


@pytest.mark.realtime
def test_a_mark_stays_through_a_pause_and_a_reload_and_not_into_the_next_step(tab, sitting):
    slider = tab.get_by_role("slider", name="Valence")
    sitting.play(STEP_SECONDS)
    slider.fill("-0.6")
    tap(tab, "Pause")
    tap(tab, "Go on")
    shows(tab, "Rate")
    expect(slider).to_have_value("-0.6")
    tab.reload()
    tap(tab, "Confirm")
    shows(tab, "Step 2 of 13 · Get ready")
    sitting.play(STEP_SECONDS)
    shows(tab, "Step 2 of 13 · Rate")
    expect(slider).to_have_value("0.5")
    tap(tab, "Finish")
    expect(tab.locator("#text")).to_have_text("1 of 13 steps are rated.")
    tap(tab, "Stop here")
    shows(tab, "Done")
    assert stored() == [[-0.6, 0]]


def test_a_double_tap_and_a_stale_tab_act_on_no_later_screen(tab, sitting):
    sitting.play(STEP_SECONDS)
    shows(tab, "Step 1 of 13 · Rate")
    # The second tap comes as soon as there is a button to hit.
    tab.evaluate("""() => new MutationObserver((_, observer) => {
        document.querySelector("[data-action=back]").click();
        observer.disconnect();
    }).observe(document.querySelector("#controls"), { childList: true })""")
    with tab.expect_request("**/act?*") as confirmed:
        tap(tab, "Confirm")
    shows(tab, "Step 2 of 13 · Get ready")
    sitting.play(STEP_SECONDS)
    shows(tab, "Step 2 of 13 · Rate")
    again = tab.request.post(confirmed.value.url, data=confirmed.value.post_data_json)
    assert (again.status, "earlier screen" in again.text()) == (400, True)
    shows(tab, "Step 2 of 13 · Rate")


def test_the_plane_and_confirm_fit_every_phone_and_come_before_finish(tab, sitting):
    sitting.play(STEP_SECONDS)
    shows(tab, "Rate")
    for width, height in [(667, 375), (844, 340), (568, 320), (375, 667), (320, 568)]:
        tab.set_viewport_size({"width": width, "height": height})
        for name in ("#plane", "#confirm", "#text"):
            expect(tab.locator(name)).to_be_in_viewport(ratio=1, timeout=5000)
        confirm, finish = (tab.locator(name).bounding_box() for name in ("#confirm", "[data-action=finish]"))
        assert confirm["y"] < finish["y"]
