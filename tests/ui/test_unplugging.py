"""Each kind of sensor is unplugged and plugged in again, under the real command and a real browser.

These run in real time, where loopback is the only network.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from affectune.cli import main
from affectune.ui.guide import machine
from affectune.ui.guide.plan import make_plan
from helpers.rigs import CHROMIUM_FLAGS, call_command, call_offline, wait_for
from helpers.sensors import RIGS

pytestmark = [pytest.mark.realtime, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]
USABLE = re.compile("good|weak")


def with_short_steps(*arguments):
    machine.PREPARE_SECONDS = 0
    machine.make_plan = lambda encoders: (
        [
            prompt._replace(seconds=8, manner=prompt.manner._replace(settle_seconds=0))
            for prompt in make_plan(encoders)[0]
        ],
        5,
    )
    sys.exit(main(arguments))


@contextmanager
def watching(kinds, *arguments):
    """The sensors, and a tab on the page of a command that reads them."""
    expect.set_options(timeout=60_000)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        sensors = [stack.enter_context(RIGS[kind](folder)) for kind in kinds.split()]
        env = {**os.environ, **{name: value for sensor in sensors for name, value in sensor.env.items()}}
        log = stack.enter_context(tempfile.TemporaryFile("a+"))
        command = call_command(with_short_steps, *arguments, *(sensor.spec for sensor in sensors))
        process = stack.enter_context(subprocess.Popen(command, stdin=sensors[0].stdin, stderr=log, env=env))
        stack.callback(process.kill)
        chromium = stack.enter_context(sync_playwright()).chromium
        tab = chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
        tab.goto(wait_for(lambda: re.search(r"http://\S+", os.pread(log.fileno(), 9999, 0).decode()))[0])
        yield sensors, tab


def all_show(tab, sensors, word):
    for sensor in sensors:
        # A strap's line is named for whichever of its signals is used.
        signals = ("ecg", "rr", "hr") if sensor.signal == "ecg" else (sensor.signal,)
        line = ", ".join(f"#sensors [data-signal={signal}] .word" for signal in signals)
        expect(tab.locator(line)).to_have_text(word)


def on_the_page(kinds):
    with watching(kinds, "run", "--out", "web:0") as (sensors, tab):
        all_show(tab, sensors, USABLE)
        for sensor in sensors:
            expect(tab.locator("#status")).to_have_text("Live")
            sensor.unplug()
            all_show(tab, [sensor], "no signal")
        expect(tab.locator("#status")).to_have_text("No signal")
        expect(tab.locator("#point")).to_be_hidden()
        for sensor in sensors:
            sensor.plug()
        all_show(tab, sensors, USABLE)
        expect(tab.locator("#status")).to_have_text("Live")


def in_a_step(kinds):
    with watching(kinds, "calibrate", "ann", "--web=0") as (sensors, tab):
        heading = tab.locator("#guide h2")
        all_show(tab, sensors, USABLE)
        expect(tab.locator("#notes")).to_contain_text("Ready")
        tab.get_by_role("button", name="Start").click()
        expect(heading).to_contain_text("Step 1")
        for sensor in sensors:
            sensor.unplug()
        expect(heading).to_contain_text("Signal lost")
        expect(tab.locator("#controls button").first).to_have_text("Redo")
        for sensor in sensors:
            sensor.plug()
        all_show(tab, sensors, USABLE)
        tab.get_by_role("button", name="Redo", exact=True).click()
        expect(heading).to_contain_text(re.compile(r"Step 1 of \d+ · Rate"))


@pytest.mark.parametrize("kinds", ["mic ble lsl", "serial", "stdin"])
def test_the_page_tells_of_each_loss_and_each_return(kinds):
    call_offline(on_the_page, kinds)


@pytest.mark.parametrize("kinds", ["mic", "ble lsl", "serial", "stdin"])
def test_a_step_that_loses_its_sensors_is_redone_when_they_return(kinds):
    call_offline(in_a_step, kinds)
