import time

import pytest


@pytest.fixture
def zone(monkeypatch):
    """Set the computer's time zone; None is UTC by default, without TZ."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name or "UTC0")
        time.tzset()
        if name is None:
            monkeypatch.delenv("TZ")

    yield set_zone
    monkeypatch.undo()
    time.tzset()
