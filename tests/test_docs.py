"""The manual's examples: every command parses, and those that need no sensor run."""

import asyncio
import re
from pathlib import Path

import numpy as np
import pytest

from affectune.cli import dispatch
from affectune.cli.options import Command
from affectune.core.items import Audio
from affectune.core.labels import labels_csv
from affectune.sources.recording.recorder import Recorder
from affectune.sources.sim import SimulatedWearer
from helpers.manual import PAGES, blocks, commands
from helpers.streams import calibrate

# Settings that the manual leaves at their defaults, and that only cost time here.
SMALLER = "folds = 2\naugment = 1\nbatch_windows = 16\n"


def record(folder, seed):
    with Recorder(folder) as recorder:
        for item in SimulatedWearer(seed).items(20):
            recorder.write(item)
    (folder / "labels.csv").write_bytes(labels_csv(SimulatedWearer(seed).labels(20)))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["monday", "tuesday", "study/ann/day", "study/bob/day"]):
        record(tmp_path / name, seed)
    Path("ratings.csv").write_text("start,end,valence,arousal\n0,10,8,7\n10,20,2,3\n")


def test_every_command_parses(monkeypatch):
    parsed = []
    monkeypatch.setattr(Command, "invoke", parsed.append)
    monkeypatch.setattr("affectune.cli.limit_threads", list)
    found = [
        words
        for path in PAGES.values()
        for block in re.findall(r"^```.*?^```|(?:^    .*\n)+?", path.read_text(), re.DOTALL | re.MULTILINE)
        for words in commands(block)
    ]
    assert not [words for words in found if dispatch(words)]
    assert len(parsed) > 30


def test_every_link_leads_somewhere():
    for path in PAGES.values():
        for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (path, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], path


@pytest.mark.parametrize("page", ["calibration", "training"])
def test_a_pages_commands_run_in_order(page, desk, quick_cli):
    if page == "training":
        pytest.importorskip("torch")
        Path("settings.toml").write_text(SMALLER + "".join(blocks(page, "toml")))
    results = [quick_cli(*words) for block in blocks(page, "sh") for words in commands(block)]
    assert len(results) > 1


@pytest.mark.parametrize("page", ["README", "api"])
def test_a_pages_python_runs(page, desk, capsys):
    calibrate(seconds=20)
    for block in blocks(page, "python"):
        exec(block, {})
    assert capsys.readouterr().out


def recipe(name):
    """A function that the household's page defines."""
    exec("".join(blocks("household", "python")), defined := {})
    return defined[name]


def speech(seconds):
    """The simulated wearer's voice, as 16-bit bytes."""
    sound = [item.values for item in SimulatedWearer(0, 100).items(seconds) if isinstance(item, Audio)]
    return (np.concatenate(sound) * 32767).astype("<i2").tobytes()


def test_the_assistants_recipe_gives_each_clip_an_answer_or_a_reason():
    calibrate(features_only=False)
    *spoken, silent = recipe("listen")([speech(6), bytes(32_000)], ["ann"])
    read = [(valence, arousal) for person, valence, arousal, _ in spoken if person == "ann"]
    assert read and np.abs(read).max() <= 1
    assert silent == (None, None, None, "no speech")


def test_the_asyncio_recipe_gives_the_same_turns_however_the_bytes_arrive():
    sound = speech(3) + bytes(64_000) + speech(2)

    async def heard(piece):
        async def send():
            for start in range(0, len(sound), piece):
                reader.feed_data(sound[start : start + piece])
                await asyncio.sleep(0.002)
            reader.feed_eof()

        reader = asyncio.StreamReader()
        sending = asyncio.create_task(send())
        turns = [(turn.start, turn.end, turn.arousal) async for turn in recipe("turns")(reader)]
        await sending
        return np.array(turns, float)

    whole = asyncio.run(heard(len(sound)))
    assert whole[0, 1] < 3.5 and whole[-1, 0] > 4.5 and np.isfinite(whole).all()
    assert asyncio.run(heard(1001)) == pytest.approx(whole, abs=1e-4)
