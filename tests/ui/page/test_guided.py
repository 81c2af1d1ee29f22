"""The guided calibration, in a real browser."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from affectune.people.store import UNDECIDED, Person
from affectune.sources.files.ratings import read_labels
from affectune.stream.stream import Stream
from affectune.ui import sensors
from affectune.ui.guide.machine import Guide
from affectune.ui.page import server
from helpers.readings import CrankedWearer
from helpers.rigs import wait_for

# To get ready for a step of the first round, and to record it.
STEP_SECONDS = 10


@pytest.fixture
def checking(tab, caplog, monkeypatch, request):
    """At the sensor check. Its parameter says whether ratings are trusted."""
    caplog.set_level(logging.INFO, "affectune")
    monkeypatch.setattr(sensors, "STALE_SECONDS", 600)
    wearer, guides = CrankedWearer(), []
    monkeypatch.setattr(server, "Guide", lambda *given: guides.append(Guide(*given)) or guides[0])
    with Stream() as stream, ThreadPoolExecutor() as pool:
        arguments = stream, wearer, stream.calibrate("ann"), "web:0", getattr(request, "param", False)
        verdict = pool.submit(server.calibrate_in_browser, *arguments)
        try:
            link = wait_for(lambda: re.search(r"http://\S+", caplog.text))[0]
            tab.goto(link)
            expect(tab.locator("#warning")).to_have_text("Waiting for a usable signal.")
            yield SimpleNamespace(play=wearer.play, end=wearer.close, verdict=verdict, link=link)
        finally:
            guides[0].stop(unattended=True)
            wearer.close()
            wait_for(lambda: guides[0].act("close", guides[0].turn) or verdict.done())


@pytest.fixture
def sitting(tab, checking):
    """At the start of step 1."""
    checking.play(12)
    expect(tab.locator("#notes")).to_contain_text("Ready: 13")
    tap(tab, "Start")
    shows(tab, "Step 1 of 13 · Get ready")
    return checking


def shows(tab, heading):
    expect(tab.locator("#guide h2")).to_contain_text(heading)
    expect(tab.locator("#controls button").first).to_be_enabled()


def tap(tab, label):
    tab.get_by_role("button", name=label, exact=True).tap()


def stored():
    (folder,) = Person("ann").recordings()
    return read_labels(folder / "labels.csv").values.tolist()


@pytest.mark.realtime
def test_the_first_round_by_keyboard_ends_in_a_verdict_that_outlasts_a_locked_phone(tab, sitting):
    for step in range(1, 6):
        shows(tab, f"Step {step} of 13 · Get ready")
        sitting.play(STEP_SECONDS)
        shows(tab, f"Step {step} of 13 · Rate")
        expect(tab.locator("#point")).to_be_hidden()
        for key in ["ArrowUp", "ArrowLeft", "ArrowLeft", "Enter"] if step == 1 else ["Enter"]:
            tab.keyboard.press(key)
    expect(tab.locator("#heading")).to_have_text("First round done")
    tab.keyboard.press("Enter")  # The second half of a double press.
    shows(tab, "First round done")
    tab.keyboard.press("y")
    shows(tab, "Done")
    tab.goto("about:blank")
    tab.wait_for_timeout(4000)
    tab.goto(sitting.link)
    shows(tab, "Done")
    words = tab.inner_text("#words")
    assert "ann" in words and "CCC" not in words
    tap(tab, "Close")
    assert sitting.verdict.result(60).headline in words
    assert stored() == [[-0.2, 0.1], [0.5, -0.5], [-0.75, 0.75], [-0.75, -0.5], [0.75, 0.75]]


def rate_opposite_and_stop(tab, sitting):
    tap(tab, "Skip")
    shows(tab, "Step 2 of 13 · Get ready")
    sitting.play(STEP_SECONDS)
    shows(tab, "Rate")
    expect(tab.locator("#notes")).to_have_text("The prompt was: Say this as if you were content and at ease.")
    tab.get_by_role("slider", name="Valence").fill("-1")
    tab.get_by_role("slider", name="Arousal").fill("1")
    for label in ("Confirm", "Finish", "Stop here"):
        tap(tab, label)


def test_a_doubt_is_put_in_the_planes_words_and_can_wait(tab, sitting):
    rate_opposite_and_stop(tab, sitting)
    expect(tab.locator("#warning")).to_contain_text("pleasant and quiet is rated unpleasant and energetic")
    tap(tab, "Decide later")
    shows(tab, "Set aside")
    expect(tab.locator("#words")).to_contain_text("affectune people decide ann accept")
    assert (len(Person("ann").undecided()), Person("ann").recordings()) == (1, [])


def test_the_next_calibration_tells_of_ratings_that_await_a_decision(tab, request):
    (Person("ann").folder / f"{UNDECIDED}0").mkdir(parents=True)
    request.getfixturevalue("checking")
    expect(tab.locator("#notes")).to_contain_text("affectune people decide ann accept")


@pytest.mark.parametrize("checking", [True], indirect=True)
def test_trusted_ratings_are_not_doubted(tab, sitting):
    rate_opposite_and_stop(tab, sitting)
    shows(tab, "Done")
    assert stored() == [[-1, 1]]


@pytest.mark.parametrize(("rated", "heading"), [(True, "Stopped early"), (False, "Not calibrated")])
def test_a_source_that_ends_in_a_step_is_named(tab, sitting, rated, heading):
    if rated:
        sitting.play(STEP_SECONDS)
        tap(tab, "Confirm")
        shows(tab, "Step 2")
    sitting.play(6)
    sitting.end()
    shows(tab, heading)
    tab.reload()
    expect(tab.locator("#text")).to_contain_text(
        "The signal from Microphone and ECG and Skin conductance has ended"
    )


def test_a_recording_looks_unlike_the_wait_and_pauses_when_the_tab_is_closed(tab, sitting):
    frame = "guide => getComputedStyle(guide).borderColor"
    waiting = tab.locator("#guide").evaluate(frame)
    sitting.play(4.5)
    shows(tab, "Speak now")
    assert tab.locator("#guide").evaluate(frame) != waiting
    tab.goto("about:blank")
    for _ in range(STEP_SECONDS):
        sitting.play(0.5)
        tab.wait_for_timeout(150)
    sitting.play(STEP_SECONDS)
    tab.goto(sitting.link)
    shows(tab, "Step 1 of 13 · Paused")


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
    assert tab.request.post(confirmed.value.url, data=confirmed.value.post_data_json).ok
    again = tab.request.post(confirmed.value.url, data=confirmed.value.post_data_json | {"id": "another"})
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
