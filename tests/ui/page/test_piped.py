"""A timed sender on standard input that is silent, starts at 30 s, or stops with its pipe open."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from affectune.people.store import Person
from affectune.sources.files.ratings import read_labels
from affectune.sources.sim import AUDIO_RATE
from helpers.sensors import simulated

RATE, FIRST_TIME = 10, 30


class Sender:
    """Skin conductance near `level`, in real time; nothing while that is None."""

    def __init__(self, pipe):
        self.level, self.done = None, threading.Event()
        self.thread = threading.Thread(target=self._send, args=(pipe,))

    def _send(self, pipe):
        began, noise = None, np.random.default_rng(0)
        while not self.done.wait(1 / RATE):
            if level := self.level:
                began = began or time.monotonic()
                line = {"time": FIRST_TIME + time.monotonic() - began, "eda": level + noise.normal(0, 0.01)}
                print(json.dumps(line), file=pipe, flush=True)


@contextmanager
def piped(tab, *words):
    command = [sys.executable, "-m", "affectune", *words]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
        sender = Sender(program.stdin)
        sender.thread.start()
        try:
            tab.goto(next(line for line in program.stderr if "http://" in line).split()[-1])
            expect(tab.locator("#status")).to_have_text("No signal")
            sender.level = 3.0
            expect(tab.locator("#sensors .word")).to_have_text("good")
            yield sender
        finally:
            sender.done.set()
            sender.thread.join()
            program.terminate()


@pytest.mark.realtime
def test_a_sender_that_stops_leaves_the_page_and_comes_back(tab):
    with piped(tab, "run", "-", "--out", "web:0") as sender:
        sender.level = None
        expect(tab.locator("#sensors .word")).to_have_text("no signal")
        assert (tab.text_content("#status"), tab.is_hidden("#point")) == ("No signal", True)
        sender.level = 3.0
        expect(tab.locator("#point")).to_be_visible()


@pytest.mark.realtime
def test_cancel_says_so_and_no_word_of_the_resampler_follows(tab, tmp_path):
    soundfile.write(sound := tmp_path / "audio.wav", np.repeat(simulated("audio", 30), 3), 3 * AUDIO_RATE)
    command = [sys.executable, "-m", "affectune", "calibrate", "ann", sound, "--web=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as program:
        tab.goto(next(line for line in program.stderr if "http://" in line).split()[-1])
        expect(tab.locator("#notes")).to_contain_text("Ready")
        tab.get_by_role("button", name="Cancel").tap()
        expect(tab.locator("#heading")).to_have_text("Cancelled")
        assert program.stderr.read() == "affectune: the calibration was given up, so nothing was stored\n"


@pytest.mark.realtime
def test_a_rating_lies_over_its_own_steps_signal(tab):
    with piped(tab, "calibrate", "ann", "-", "--web", "0") as sender:
        tab.get_by_role("button", name="Start").tap()
        expect(tab.locator("#heading")).to_contain_text("Stay with it")
        sender.level = 3.5
        expect(tab.locator("#heading")).to_have_text("Rate")
        sender.level = 3.0
        for label in ("Confirm", "Finish", "Stop here", "Close"):
            tab.get_by_role("button", name=label).tap()
    (folder,) = Person("ann").recordings()
    labels = read_labels(folder / "labels.csv")
    times, values = np.loadtxt(folder / "eda.csv", delimiter=",", skiprows=1).T
    assert np.median(values[(times > labels.start[0]) & (times <= labels.end[0])]).round(1) == 3.5
