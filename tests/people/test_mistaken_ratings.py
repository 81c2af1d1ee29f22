"""Real speech, with its ratings written down wrongly."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from affectune import Stream, open_sources
from affectune.core.errors import DoubtfulRatings
from affectune.head import mistakes
from affectune.people.store import Person


def hear(stream, recording):
    with open_sources([recording]) as source:
        for _ in stream.play(source.items()):
            pass
        return source.labels()


def test_mistakes_are_refused_by_name_until_they_are_mended_or_trusted(data):
    with Stream() as stream, stream.calibrate("ann", features_only=True) as calibration:
        right = hear(stream, data / "ravdess/p03/calibration")
        wrong = {
            "swapped": replace(right, values=right.values[:, ::-1]),
            "reversed": replace(right, values=-right.values),
            "[45] s late": replace(right, start=right.start + 5, end=right.end + 5),
            "0 to 1": replace(right, values=(right.values + 1) / 2),
            "minutes": replace(right, start=right.start / 60, end=right.end / 60),
        }
        for cause, labels in wrong.items():
            with pytest.raises(DoubtfulRatings, match=f"{cause}.*--trust-ratings"):
                calibration.finish(labels)
        assert not Person("ann").recordings()
        assert calibration.finish(wrong["reversed"], trust_ratings=True).heads["voice"].tuned.all()


def test_the_same_sound_in_another_format_counts_once(data, tmp_path):
    recording, copy = data / "ravdess/p03/calibration", tmp_path / "audio.mp3"
    soundfile.write(copy, *soundfile.read(recording / "audio.ogg"))
    heads = []
    for source in (recording, copy):
        with Stream() as stream, stream.calibrate("ann", features_only=True) as calibration:
            given = hear(stream, source)
            if given:
                labels = replace(given, values=np.random.default_rng(0).uniform(-1, 1, given.values.shape))
            heads.append(calibration.finish(labels, trust_ratings=True).heads["voice"])
    assert len(Person("ann").recordings()) == 2
    assert heads[1].seconds == pytest.approx(heads[0].seconds, abs=3) and (heads[1].after < 0.4).all()


def test_someone_whom_the_starter_was_trained_on_is_told_so(data):
    with Stream() as stream, stream.calibrate("ann", features_only=True) as calibration:
        words = "".join(calibration.finish(hear(stream, data / "emodb/p03/calibration")).lines())
    assert "trained on ann" in words


def test_swapped_ratings_that_pass_count_for_less_until_the_person_insists(data, monkeypatch):
    monkeypatch.setattr(mistakes, "OVER_GIVEN", np.inf)

    def calibrate(trust_ratings):
        with Stream() as stream, stream.calibrate("ann", features_only=True) as calibration:
            right = hear(stream, data / "ravdess/p03/calibration")
            return calibration.finish(replace(right, values=right.values[:, ::-1]), trust_ratings)

    doubted = calibrate(trust_ratings=False)
    assert doubted.result == "not yet" and "--trust-ratings" in doubted.advice[0]
    assert calibrate(trust_ratings=True).heads["voice"].tuned.all() and len(Person("ann").recordings()) == 1
