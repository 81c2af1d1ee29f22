import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.core.labels import Labels, labels_csv
from affectune.sources.files.ratings import read_labels
from affectune.sources.files.study import RatingOptions
from helpers.reading import START, table, write


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("start,end,valence,arousal\n0,2,-0.5,1\n3,4.5,0,\n", {}),
        ("Ratings\n\nArousal;Valence;End;Start;Note\n1;\u22120,5;2;0;x\n;;;;\nNA;0;4,5;3;\n", {}),
        ("onset (ms),duration (ms),valence,arousal\n0,2000,-0.5,1\n3000,1500,0,", {}),
        ("time,duration,valence,arousal\n0,2,-0.5,1\n3,1.5,0,", {}),
        ("Subject,time,end,valence,arousal\nP1,0,2,-0.5,1\np1,3,4.5,0,\n", {}),
        ("```\nperson,start,end,valence,arousal\nann,0,2,-0.5,1\nann,3,4.5,0,\n```\n", {}),
        ("start,end,valence,arousal\n0,2,3,9\n3,4.5,5,\n", {"scale": (1, 9)}),
        ("start,end,valence (1-9),arousal (9 to 1)\n0,2,3,1\n3,4.5,5,\n", {}),
        (f"start,end,valence,arousal\n{START},{START + 2},-0.5,1\n{START + 3},{START + 4.5},0,\n", {}),
    ],
)
def test_ratings_read_the_same_however_they_were_saved(tmp_path, text, options):
    labels = RatingOptions(write(tmp_path / "labels.csv", text), **options).read(START)
    assert (labels.start.tolist(), labels.end.tolist()) == ([0, 3], [2, 4.5])
    np.testing.assert_equal(labels.values, [[-0.5, 1], [0, np.nan]])


def test_ratings_of_moments_reach_back_but_not_over_a_gap(tmp_path):
    labels = read_labels(table(tmp_path / "l.csv", "time,arousal", [601, 2, 3, 4, 6, 600], [0.1] * 6))
    assert labels.start.tolist() == [600, 1, 2, 3, 4, 599]
    assert np.isnan(labels.values[:, 0]).all()
    rare = read_labels(table(tmp_path / "l.csv", "time,valence", [600, 1200], [0, 1]))
    assert rare.start.tolist() == [585, 1185]


def test_stored_ratings_come_back_with_their_encoders(tmp_path):
    labels = Labels([0, 1 / 3], [1 / 3, 2], [[0.1, np.nan], [-1, 0.3]], ("voice", ""))
    again = read_labels(write(tmp_path / "labels.csv", labels_csv(labels)))
    assert again.encoders == labels.encoders and again.end == pytest.approx(labels.end, abs=1e-6)
    np.testing.assert_equal(again.values, labels.values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,valence\n1,7\n", "has 7, outside -1 to 1.*--scale"),
        ("time,mood\n1,0\n", "'time', 'mood'"),
        ("time,valence\n45367.454862,0\n45367.461806,1\n", "count of days"),
        ("start,end,valence\n45367.454862,45367.461806,1\n", "count of days"),
        ("time,valence\n1,\n", "no ratings"),
        ("time,valence,Valence\n1,0,0\n", "2 columns for valence"),
        ("start,end,valence\n0,1,0\n5,4,0\n", "row 2 lacks a time, or ends before"),
        ("start,end,valence\n,1,0\n", "row 1 lacks a time"),
        (f"time,valence\n{START},0\n", "has dates, but the signals have none"),
    ],
)
def test_unusable_ratings_are_named(tmp_path, text, cause):
    with pytest.raises(AffectuneError, match=cause):
        read_labels(write(tmp_path / "labels.csv", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,Valance,arousal\n1,0,0\n", "'Valance', but no valence"),
        ("person,time,arousal\nann,1,0\nbo,2,1\n", "rates 'ann', 'bo'; say which"),
    ],
)
def test_ratings_that_would_be_lost_or_mixed_are_refused(tmp_path, text, cause):
    with pytest.raises(AffectuneError, match=cause):
        read_labels(write(tmp_path / "labels.csv", text))


def test_conditions_need_no_rating_and_survive_storing(tmp_path):
    text = 'start,end,Category\n0,2,rest\n2,3,"=1+1, again"\n3,4,\n'
    labels = read_labels(write(tmp_path / "labels.csv", text))
    assert labels.conditions_at(np.arange(1, 5)).tolist() == ["rest", "rest", "=1+1, again", ""]
    stored = labels_csv(labels.settled().then(Labels([5], [6], [[0, 1]])))
    assert b"'=1+1" in stored
    assert read_labels(write(tmp_path / "labels.csv", stored)).conditions == (*labels.conditions, "")


@pytest.mark.parametrize(
    "text",
    [
        "Time of Rating,01-Jun-2024 10:00:00\nMinimum Value,-100\nSecond,Valence\n%%%,%%%\n2,50\n4,-20\n",
        "Magnitude,100,,\nSecond,Valence,Arousal,Button\n%%%%,%%%%,%%%%,%%%%\n2,50,1,0\n4,-20,1,0\n",
        "Begin Time - ss.msec\tEnd Time - ss.msec\tvalence\n0.000\t2.000\t50\n2.000\t4.000\t-20\n",
        "Begin Time - msec\tEnd Time - hh:mm:ss.ms\tvalence\n0\t00:00:02.000\t50\n2000\t00:00:04.000\t-20\n",
    ],
    ids=["CARMA", "DARMA", "ELAN", "ELAN in other units"],
)
def test_the_exports_of_rating_programs(tmp_path, text):
    labels = RatingOptions(write(tmp_path / "export.csv", text), scale=(-100, 100)).read(None)
    np.testing.assert_equal([labels.start, labels.end, labels.values[:, 0]], [[0, 2], [2, 4], [0.5, -0.2]])


def test_a_condition_is_one_however_its_accents_are_spelled(tmp_path):
    text = "start,end,condition\n0,1,caf\u00e9\n1,2,cafe\u0301\n"
    assert set(read_labels(write(tmp_path / "labels.csv", text)).conditions) == {"caf\u00e9"}


def test_psychopys_true_columns_are_listed(tmp_path):
    text = "clip,movie.started,valence.response,valence.rt,participant,\n,,,,p1,\na.mp4,1.2,7,2.1,p1,\n"
    with pytest.raises(AffectuneError, match=r"columns 'clip', 'movie.started', 'valence.response'"):
        read_labels(write(tmp_path / "export.csv", text))
