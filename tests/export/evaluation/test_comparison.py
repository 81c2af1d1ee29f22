import os
import pickle
import shutil

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.core.labels import Labels
from affectune.model.folder import Model
from affectune.sources.open import open_sources
from affectune.stream.stream import Stream
from affectune_export.data.loading import load_corpus, load_recording
from affectune_export.evaluation import figures
from affectune_export.evaluation.evaluate import unseen_by
from affectune_export.evaluation.folds import Published, deal
from affectune_export.evaluation.published import Search
from affectune_export.evaluation.scoring import FULL, Method, compare, count_ratings, subject_of, subjects_in
from affectune_export.training.train import starting_point, train
from affectune_export.workers import run_jobs
from helpers.corpora import write_csv, write_recording

TABLES = (("face", 4), ("pose", 3))


def corpus_of(folder, seeds, **options):
    for number, seed in enumerate(seeds):
        write_recording(folder / f"p{number}" / "talk", seed, **options)
    return load_corpus(folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a corpus whose people all follow one script, and a model of two encoders."""
    folder = tmp_path_factory.mktemp("trained")
    corpus_of(folder / "corpus", range(3), tables=TABLES, script=0)
    train([folder / "corpus"], folder / "model", {"steps": 25, "folds": 2, "members": 1, "batch_windows": 16})
    return folder


@pytest.mark.parametrize(
    ("rows", "seconds", "scored"), [(600, [15, 30, 60, 120], 360), (160, [15, 30, 40, 40], 80)]
)
def test_every_length_is_scored_on_the_same_later_rows(tmp_path, rows, seconds, scored):
    subject = subject_of([load_recording(write_recording(tmp_path, 0, rows))])
    ((_, test),) = subject.test
    calibrations = [own.rows for (own,) in subject.calibrations.values()]
    assert [own.sum() / 2 for own in calibrations] == seconds
    assert test.sum() == scored and test[-scored:].all() and not (np.array(calibrations) & test).any()


def test_a_self_report_counts_once_and_never_both_calibrates_and_is_scored(tmp_path):
    folder = write_recording(tmp_path, 0, 2400)
    reports = "start,end,valence,arousal\n0,600,0.5,-0.5\n600,900,-0.5,0.5\n"
    (folder / "labels.csv").write_text(reports)
    assert subject_of([load_recording(folder)]) is None
    (folder / "labels.csv").write_text(reports + "900,1200,0.2,0\n")
    subject = subject_of([load_recording(folder)])
    ((recording, scored),) = subject.test
    assert recording.times[scored].min() > 600
    assert (count_ratings(subject.calibrations[FULL]), count_ratings(subject.test)) == (1, 2)


def test_an_encoder_alone_is_the_model_on_its_signal_alone(trained, tmp_path):
    def results(folder, tables):
        subjects = {"new": subject_of([load_recording(write_recording(folder, 9, tables=tables))])}
        return compare(Model(trained / "model"), subjects)[FULL]

    both, one = results(tmp_path / "both", TABLES), results(tmp_path / "one", TABLES[:1])
    for method in ("face alone", "without pose"):
        assert both[method]["new"].estimates == pytest.approx(one[Method.DEFAULT]["new"].estimates, abs=1e-5)
    assert "face alone" not in one and not np.allclose(
        both[Method.DEFAULT]["new"][0], one[Method.DEFAULT]["new"][0]
    )


def test_a_short_recording_named_test_is_all_that_is_scored(tmp_path):
    recordings = [
        load_recording(write_recording(tmp_path / name, 0, rows))
        for name, rows in (("calibration", 200), ("test", 20))
    ]
    subject = subject_of(recordings)
    assert [(recording.name, rows.sum()) for recording, rows in subject.test] == [("test", 20)]
    assert [(recording.name, rows.sum()) for recording, rows in subject.calibrations[FULL]] == [
        ("calibration", 200)
    ]


def test_default_and_generic_are_what_a_stream_gives_and_gaps_stay_empty(trained, tmp_path):
    folder = write_recording(tmp_path / "new" / "talk", 9, tables=TABLES)
    for name, last in (("face", 121), ("pose", 141)):
        path = folder / f"{name}.features.csv"
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[:last] + lines[-1:]))
    subjects = subjects_in(load_corpus(tmp_path))
    results = compare(Model(trained / "model"), subjects)[FULL]

    def play(stream):
        with open_sources([folder]) as source:
            rows = [row for rows in stream.play(source.items()) for row in rows]
        return np.array([[row.valence, row.arousal, row.valence_sd, row.arousal_sd] for row in rows], float)

    with Stream(model=trained / "model") as stream, stream.calibrate("new") as calibration:
        uncalibrated, labels = play(stream), load_recording(folder).labels
        calibration.finish(Labels(labels.start[:80], labels.end[:80], labels.values[:80]))
    with Stream("new", trained / "model") as stream:
        calibrated = play(stream)
    assert np.isnan(calibrated[80:]).any() and np.nanmax(np.abs(calibrated - uncalibrated)) > 0.05
    for method, rows in ((Method.GENERIC, uncalibrated), (Method.DEFAULT, calibrated)):
        assert np.hstack(results[method]["new"][:2]) == pytest.approx(rows[80:], abs=1e-4, nan_ok=True)


def test_no_method_sees_the_scored_ratings(trained, tmp_path):
    search = Search(
        (8,), (1,), (0.03,), tuning_rates=(0.03,), distances=("l2", "cosine"), neighbours=(1,), epochs=3
    )
    training = {
        name: recordings for name, recordings in load_corpus(trained / "corpus").items() if name != "p0"
    }

    def results():
        subject = subject_of([load_recording(folder)])
        subject = subject._replace(calibrations={FULL: subject.calibrations[FULL]})
        return compare(
            Model(trained / "model"),
            {"new": subject},
            Published(Model(trained / "model").encoders, training, search),
        )[FULL]

    folder = write_recording(tmp_path, 9, tables=TABLES)
    honest, labels = results(), load_recording(folder).labels
    labels.values[80:] *= -1
    write_csv(folder / "labels.csv", ["time", "valence", "arousal"], labels.end, labels.values)
    flipped = results()
    assert tuple(honest)[:8] == Method.ORDER and np.isfinite(honest[Method.DWA]["new"].estimates).all()
    for method in Method.ORDER:
        assert np.array_equal(honest[method]["new"].estimates, flipped[method]["new"].estimates)
    assert figures.scores(honest[Method.RIDGE]) > 0.9 and figures.scores(flipped[Method.RIDGE]) < -0.8


def test_folds_share_nobody_and_unrated_people_are_not_scored(tmp_path):
    corpus = corpus_of(tmp_path, range(5), rows=40)
    (write_recording(tmp_path / "unrated" / "talk", 5) / "labels.csv").unlink()
    everyone = load_corpus(tmp_path)
    dealt = deal(everyone, subjects_in(everyone), 9, {}, starting_point())
    # As a worker gets them.
    dealt = pickle.loads(pickle.dumps(dealt))
    assert [list(fold.subjects) for fold in dealt] == [[person] for person in corpus]
    for fold in dealt:
        assert set(fold.lessons["face"][1][0]) == set(corpus) - set(fold.subjects)
        assert not set(fold.training) & set(fold.subjects)


@pytest.mark.parametrize(("people", "folds", "remedy"), [(2, 5, "three or more"), (3, 2, "more --folds")])
def test_too_few_people_for_folds(tmp_path, people, folds, remedy):
    corpus = corpus_of(tmp_path, range(people), rows=40)
    with pytest.raises(AffectuneError, match=remedy):
        deal(corpus, subjects_in(corpus), folds, {}, starting_point())


def test_a_model_knows_its_people_by_their_signals_not_their_names_or_script(trained, tmp_path):
    corpus_of(tmp_path, [10, 11], tables=TABLES, script=0)
    disguised = shutil.copytree(trained / "corpus" / "p2" / "talk", tmp_path / "stranger" / "again")
    (disguised / "pose.features.csv").unlink()
    (disguised / "labels.csv").write_text("start,end,valence,arousal\n0,60,0.5,0.5\n")
    model = Model(trained / "model")
    assert list(unseen_by(model, load_corpus(tmp_path))) == ["p0", "p1"]
    with pytest.raises(AffectuneError, match="trained on all of these people"):
        unseen_by(model, load_corpus(trained / "corpus"))


def test_a_model_that_reads_nothing_in_the_corpus_is_refused(trained, tmp_path):
    with pytest.raises(AffectuneError, match=r"the corpus gives gaze\.features"):
        unseen_by(Model(trained / "model"), corpus_of(tmp_path, [10], tables=(("gaze", 2),)))


def test_jobs_run_elsewhere_and_their_failures_come_back():
    assert os.getpid() not in run_jobs(os.getpid, {"a": (), "b": ()}, 2).values()
    with pytest.raises(ValueError, match="invalid literal"):
        run_jobs(int, {"a": ("1",), "b": ("x",)}, 2)
    with pytest.raises(AffectuneError, match="--jobs 1"):
        run_jobs(os._exit, {"a": (1,), "b": (1,)}, 2)
