"""A model that is replaced: the old one or the new one is there at every instant."""

import itertools
import stat
import sys
from functools import partial

import pytest

from affectune.core import files
from affectune.model.files import seal


def interrupted_at(step, action):
    """Run `action` with a Ctrl-C at one line of the files module. False if it ended before that line."""
    steps = iter(range(step, -1, -1))

    def trace(frame, event, _):
        if frame.f_code.co_filename != files.__file__:
            return None
        if event == "line" and next(steps, None) == 0:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("can_swap", [True, False])
def test_ctrl_c_at_any_line_leaves_the_old_model_or_the_new(tmp_path, monkeypatch, can_swap):
    if not can_swap:
        monkeypatch.setattr(files, "RENAME_EXCHANGE", 1 << 20)
    seen = set()
    for step in itertools.count():
        model = tmp_path / str(step) / "model"
        seal(model, {}, {"weights": b"old"})
        if not interrupted_at(step, partial(seal, model, {}, {"weights": b"new"})):
            break
        seen.add((model / "weights").read_bytes())
    assert seen == {b"old", b"new"}


def test_a_model_is_its_owners_alone(tmp_path):
    seal(tmp_path / "model", {}, {"weights": b""})
    assert not [path for path in tmp_path.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]
