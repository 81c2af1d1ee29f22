import pytest

from affectune.core.errors import AffectuneError
from affectune.sources.files.speakers import read_speakers
from helpers.reading import write


def test_turns_count_from_the_start_and_times_of_day_are_refused(tmp_path):
    text = "start,end,speaker\n0:00:05,0:00:07,ann\n1:00:00,1:00:02,bob\n"
    assert read_speakers(write(tmp_path / "turns.csv", text)) == [(5, 7, "ann"), (3600, 3602, "bob")]
    with pytest.raises(AffectuneError, match="has times of day"):
        read_speakers(write(tmp_path / "turns.csv", "start,end,speaker\n14:00:05,14:00:07,ann\n"))
