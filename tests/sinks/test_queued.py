import threading

from affectune.sinks.sink import MAX_ROWS, Queued
from helpers.readings import rows


class Gate:
    def __init__(self):
        self.entered, self.open, self.rows, self.closed = threading.Event(), threading.Event(), [], False

    def write(self, rows):
        self.entered.set()
        self.open.wait()
        self.rows += rows

    def close(self):
        self.closed = True


def test_a_stalled_receiver_loses_the_oldest_rows_and_they_are_counted(caplog):
    gate = Gate()
    queued = Queued(gate, "slow")
    queued.write(rows(1))
    gate.entered.wait()
    queued.write(rows(MAX_ROWS + 7, first=2))
    gate.open.set()
    queued.close()
    assert gate.rows == rows(1) + rows(MAX_ROWS, first=9)
    assert gate.closed
    assert "slow: 7 rows were dropped" in caplog.text
