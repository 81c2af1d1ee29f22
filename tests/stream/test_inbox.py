import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune import AffectuneError, Stream
from affectune.stream.inbox import PushInbox
from helpers.streams import numbers, read, signals


@given(cuts=st.sets(st.integers(1, 47), max_size=20), polls=st.integers(1, 5))
def test_pushes_that_follow_on_read_as_one(cuts, polls):
    with Stream() as stream:
        rows = []
        for number, (start, end) in enumerate(itertools.pairwise([0, *sorted(cuts), 48])):
            for name, (values, rate) in signals(6).items():
                part = values[round(start * rate / 8) : round(end * rate / 8)].copy()
                stream.push(name, part, rate=rate)
                part[:] = 0  # The host may use its buffer again at once.
            rows += stream.poll() if number % polls == 0 else []
        rows += stream.poll(6, flush=True)
    np.testing.assert_allclose(numbers(rows), numbers(read(edges=(0, 6), given=signals(6))), atol=1e-4)


@pytest.mark.parametrize(
    ("signal", "row"), [("acc", [0.0, 0.0, 1.0]), ("face.features", [0.5]), ("face.features", [0.5, 2.0])]
)
def test_lone_rows_stay_rows(signal, row):
    inbox = PushInbox()
    for _ in range(4):
        inbox.push(signal, row, None, 4, (), 0.0)
    chunks = inbox.take(np.inf)
    assert np.concatenate([chunk.values for chunk in chunks]).tolist() == [row] * 4
    assert chunks[-1].end == 0.75


def test_samples_that_lie_along_a_row_are_all_counted():
    inbox = PushInbox()
    for _ in range(3):
        inbox.push("eda", [[3.0, 3.1]], None, 4, (), 0.0)
    assert np.concatenate([chunk.times for chunk in inbox.take(np.inf)]).tolist() == [
        0,
        0.25,
        0.5,
        0.75,
        1,
        1.25,
    ]


def test_a_push_that_differs_from_the_last_is_checked_at_once():
    with Stream() as stream:
        for _ in range(2):
            stream.push("eda", [3.0, 3.1], rate=4)
        with pytest.raises(AffectuneError, match="must be numbers"):
            stream.push("eda", ["3", "4"], rate=4)


def test_a_muted_microphone_is_not_called_lost():
    with Stream() as stream:
        stream.mute("audio", 2, 8)
        stream.push("audio", signals()["audio"][0][:160_000], rate=16_000)
        assert {row.reasons["audio"] for row in stream.poll() if 2 < row.time <= 8} == {"muted"}
