"""A state that lasts stays visible through a restart, and is nobody else's."""

import json

import numpy as np
import pytest

from affectune import Stream, open_sources
from affectune.people.store import Person
from affectune.running.run import Job, _guest_baselines
from helpers.streams import calibrate, numbers


def wear(stream, level, seconds):
    times = np.arange(4 * seconds) / 4
    stream.push("eda", level + np.sin(times / 3) / 20, rate=4)
    return stream.poll(flush=True)


def baseline_after_a_restart(first, second, **options):
    guest = _guest_baselines(Job(first, sources=("ble",)))
    with Stream(first) as stream:
        stream.keep_baselines(guest)
        wear(stream, 2.0, 900)
    with Stream(second, **options) as stream:
        stream.keep_baselines(guest)
        rows = wear(stream, 6.0, 20)
        return stream.baselines(), rows


def fresh_baseline():
    with Stream() as stream:
        wear(stream, 6.0, 20)
        return stream.baselines()


@pytest.mark.parametrize(
    ("first", "second", "as_service", "kept"),
    [
        ("ann", "ann", False, True),
        ("ann", "bob", False, False),
        (None, None, True, True),
        (None, None, False, False),
    ],
)
def test_baselines_are_kept_for_the_same_wearer_only(first, second, as_service, kept, monkeypatch):
    for name in {first, second} - {None}:
        calibrate(name, seconds=10)
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    if as_service:
        monkeypatch.setenv("NOTIFY_SOCKET", "unused")
    assert (baseline_after_a_restart(first, second)[0] != fresh_baseline()) == kept


def test_a_run_that_resumed_replays_exactly(tmp_path):
    calibrate(seconds=10)
    baselines, rows = baseline_after_a_restart("ann", "ann", record=tmp_path / "kept")
    with Stream("ann") as stream, open_sources([tmp_path / "kept"]) as source:
        np.testing.assert_allclose(
            numbers([row for rows in stream.play(source.items()) for row in rows]), numbers(rows), atol=1e-5
        )
        assert stream.baselines() == baselines


def test_someone_deleted_meanwhile_stays_deleted():
    calibrate(seconds=10)
    with Stream("ann") as stream:
        stream.keep_baselines()
        wear(stream, 2.0, 20)
        Person("ann").delete()
    assert not Person("ann").folder.exists()


def stored(name):
    return json.loads((Person(name).folder / ".baselines.json").read_text())


def test_a_switch_saves_the_one_and_resumes_the_other():
    for name, level in (("ann", 2.0), ("bob", 9.0)):
        calibrate(name, seconds=10)
        with Stream(name) as stream:
            stream.keep_baselines()
            wear(stream, level, 300)
    ann, bob = stored("ann")["memory"], stored("bob")["memory"]
    with Stream("ann") as stream:
        stream.keep_baselines()
        wear(stream, 2.0, 60)
        stream.switch("bob")
        wear(stream, 9.0, 20)
    for before, after in ((ann, stored("ann")["memory"]), (bob, stored("bob")["memory"])):
        weights = [(before[key][1], after[key][1]) for key in before if not key.endswith("recovery")]
        assert weights and all(later > earlier for earlier, later in weights)


def test_a_run_with_the_heart_alone_keeps_the_skins_baselines_and_their_age():
    calibrate(seconds=10)
    baseline_after_a_restart("ann", "ann")
    skin = stored("ann")
    with Stream("ann") as stream:
        stream.keep_baselines()
        stream.push("hr", 70 + np.arange(60) % 3, rate=1)
        stream.poll(flush=True)
    both = stored("ann")
    assert skin["memory"].items() <= both["memory"].items() and len(both["memory"]) > len(skin["memory"])
    assert skin["saved"].items() <= both["saved"].items()


def test_baselines_with_one_time_for_all_still_open():
    calibrate(seconds=10)
    expected, _ = baseline_after_a_restart("ann", "ann")
    (Person("ann").folder / ".baselines.json").write_text(
        json.dumps({"format": 1, "utc": 0, "memory": expected})
    )
    with Stream("ann") as stream:
        stream.keep_baselines()
        wear(stream, 6.0, 20)
        assert stream.baselines() == fresh_baseline()
