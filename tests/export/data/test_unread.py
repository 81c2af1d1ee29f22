"""A file that every recording of a study has, and that is not read, is named once."""

import pytest

from helpers.corpora import TINY_SETTINGS, write_simulated

TRAINING = ["--settings", "tiny.toml"]


@pytest.mark.parametrize("command", [["run"], ["train", *TRAINING], ["evaluate", "--model", "starter"]])
def test_each_unread_name_is_said_once(tmp_path, quick_cli, command):
    (tmp_path / "tiny.toml").write_text(TINY_SETTINGS + "augment = 1\n")
    for seed, name in enumerate(["votes.csv", "votes.csv", "notes.txt"]):
        write_simulated(folder := tmp_path / "study" / f"p{seed}" / "day", seed, 30)
        (folder / name).write_text("nothing to read")
    said = quick_cli(*command, "study", "--out", "out", cwd=tmp_path).stderr
    assert (said.count("votes.csv"), said.count("notes.txt")) == (1, 1)
