import errno
import os
import subprocess
import sys

import click
import pytest

from affectune.cli import SUMMARIES, commands, dispatch, in_words
from affectune.cli.options import Command


def leaves(group=commands, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, (*path, name))
        else:
            yield [*path, name], command


@pytest.fixture
def parse(monkeypatch):
    """The values that a command would be run with."""
    parsed = []
    monkeypatch.setattr(Command, "invoke", parsed.append)
    monkeypatch.setattr("affectune.cli.limit_threads", list)
    return lambda *words: parsed.pop().params if dispatch(words) == 0 else None


def test_no_option_or_argument_of_any_command_takes_an_empty_value():
    for path, command in leaves():
        arguments = [param for param in command.params if isinstance(param, click.Argument)]
        filled = ["x"] * len(arguments)
        tries = [[*filled[:at], "", *filled[at + 1 :]] for at in range(len(arguments))]
        for param in command.params:
            if isinstance(param, click.Option) and not param.is_flag:
                flag = param.opts[-1]
                tries += [[*filled, flag, ""], [*filled, flag, " "], [*filled, f"{flag}="]]
        for words in tries:
            with pytest.raises(click.UsageError, match="is empty"):
                command.make_context(path[-1], words)


def test_a_flag_does_not_fill_in_for_a_value_that_is_missing(parse):
    assert parse("train", "corpus", "--out", "--force") is None


@pytest.mark.parametrize(
    ("words", "web", "sources"),
    [
        ("ann ble --web", "default", ("ble",)),
        ("ann --web ble mic", "default", ("ble", "mic")),
        ("--web ann mic", "default", ("mic",)),
        ("ann --web mic:2 ble", "default", ("mic:2", "ble")),
        ("ann --web 8000 ble", "8000", ("ble",)),
        ("ann ble --web 0.0.0.0:8642", "0.0.0.0:8642", ("ble",)),
        ("ann ble --web=8000", "8000", ("ble",)),
    ],
)
def test_web_takes_an_address_and_never_a_source(parse, words, web, sources):
    given = parse("calibrate", *words.split())
    assert (given["name"], given["web"], given["sources"]) == ("ann", web, sources)


@pytest.mark.parametrize("words", [["--scale=-100:100"], ["--scale", "-100:100"]])
def test_a_scale_may_start_below_zero(parse, words):
    assert parse("run", "day", *words)["scale"] == (-100, 100)


@pytest.mark.parametrize("words", ["rnu", "run", "run sim --persn ann", "run sim --rate", "hypergraph"])
def test_a_mistake_is_one_line(cli, words):
    done = cli(*words.split(), fails=True)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1 and "--help" in done.stderr


def test_help_names_every_command_and_loads_none():
    code = "import sys, affectune.cli as c; c.main([]); assert 'numpy' not in sys.modules"
    text = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(f"  {name} " in text for name in SUMMARIES)


@pytest.mark.parametrize(("typed", "offered"), [("cal", "calibrate"), ("run --pe", "--person")])
def test_the_shell_completes(cli, typed, offered):
    asked = {"_AFFECTUNE_COMPLETE": "bash_complete", "COMP_WORDS": f"affectune {typed}"}
    done = cli(env={**os.environ, **asked, "COMP_CWORD": str(len(typed.split()))})
    assert done.stdout.split() == [f"plain,{offered}"]


def test_the_demo_writes_to_every_output(cli, tmp_path):
    cli("demo", "--seconds", 1, "--out", tmp_path / "a.csv", "--out", tmp_path / "b.jsonl")
    assert [len(path.read_text().splitlines()) for path in sorted(tmp_path.iterdir())] == [3, 2]


def test_an_empty_argument_is_named_as_the_help_spells_it(cli):
    assert "affectune: NAME is empty" in cli("people", "delete", "", fails=True).stderr


def test_an_empty_home_does_not_stand_for_the_usual_one(cli, tmp_path):
    recording = tmp_path / "affectune/people/ann/calibration-1"
    recording.mkdir(parents=True)
    environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path), "AFFECTUNE_HOME": ""}
    assert "AFFECTUNE_HOME is empty" in cli("people", "delete", "ann", env=environment, fails=True).stderr
    assert recording.is_dir()
    cli("--help", env=environment)


def test_a_full_disk_is_told_with_its_remedy():
    full = OSError(errno.ENOSPC, "No space left on device", "ann.zip")
    assert in_words(full) == "ann.zip: No space left on device; free some space, and try again"


def test_a_name_may_begin_with_a_tilde(tmp_path, quick_cli):
    (tmp_path / "~skin.csv").write_text("time,eda\n0,3\n1,3.1\n2,3\n")
    quick_cli("run", "eda=~skin.csv", "--out", "~rows.csv", cwd=tmp_path)
    assert len((tmp_path / "~rows.csv").read_text().splitlines()) == 5
    assert "there is no profile" in quick_cli("run", "sim", "--device", "~board.toml", fails=True).stderr
