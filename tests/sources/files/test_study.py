import shutil

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError
from affectune.sources.files.open import open_files
from affectune.sources.files.study import is_corpus, list_corpus, list_study
from affectune.sources.open import open_sources
from helpers.reading import START, e4_folder, table, write, zipped

SHEET = "Participant,time,valence\nP01,20,0.1\n,25,0.2\np02,20,-0.3\np09,20,1\n"


def pulse(folder):
    return table(folder / "hr.csv", "time,hr", range(30), [60] * 30).parent


def packed(folder):
    path = zipped(folder.with_suffix(".zip"), folder)
    shutil.rmtree(folder)
    return path


def memo(folder):
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / "memo.wav", np.zeros(8000), 8000)
    return folder


def valences(*specs, **options):
    labels = open_sources(specs, **options).labels()
    return labels and labels.values[:, 0].tolist()


LAYOUTS = {
    "tables": pulse,
    "exports": e4_folder,
    "zipped tables": lambda folder: packed(pulse(folder)),
    "zipped exports": lambda folder: packed(e4_folder(folder)),
    "a zip in a folder": lambda folder: packed(e4_folder(folder / "e4")),
    "a zip in a zip": lambda folder: packed(packed(e4_folder(folder / "e4")).parent),
    "a voice memo": memo,
    "a voice memo for each day": lambda folder: memo(folder / "day"),
    "a corpus": lambda folder: pulse(folder / "day"),
}


@pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)
def test_each_participant_gets_their_rows_of_the_sheet(tmp_path, make, caplog):
    study = tmp_path / "study"
    for person in ("p01", "p02", "p03"):
        make(study / person)
    sheet = write(tmp_path / "sheet.csv", SHEET)
    expected = {"p01": [0.1, 0.2], "p02": [-0.3], "p03": None}
    assert {each.person: valences(*each.specs) for each in list_study(study, sheet)} == expected
    assert "rates 'p09', who have no recording" in caplog.text and "no rows for 'p03'" in caplog.text
    assert valences(list_corpus(study)["p02"][0], f"labels={sheet}") == [-0.3]
    assert is_corpus(study)
    sheet.rename(study / "ratings.csv")
    assert {person: valences(*paths) for person, paths in list_corpus(study).items()} == expected
    (study / "ratings.csv").rename(study / "labels.csv")
    assert is_corpus(study) and {each.person: valences(*each.specs) for each in list_study(study)} == expected


def test_ratings_beside_an_export_or_in_its_zip_belong_to_it(tmp_path):
    for person in ("ann", "bo"):
        packed(e4_folder(tmp_path / person / "e4"))
        table(tmp_path / person / "labels.csv", "start,end,valence", [0], [9], [len(person) / 4])
    packed(tmp_path / "bo")
    assert {each.person: valences(*each.specs) for each in list_study(tmp_path)} == {
        "ann": [0.75],
        "bo": [0.5],
    }
    assert not is_corpus(tmp_path / "ann")


def test_two_devices_make_one_recording_and_two_days_do_not(tmp_path):
    e4_folder(tmp_path / "ann" / "wrist")
    write(tmp_path / "ann" / "chest" / "H10.txt", "Phone timestamp;ecg [uV]\n2024-03-15T10:00:00.000;5\n")
    for day in ("monday", "tuesday"):
        e4_folder(tmp_path / "bo" / day)
    assert [each.name for each in list_study(tmp_path)] == ["ann", "monday", "tuesday"]


def test_a_sheet_must_tell_a_persons_recordings_apart(tmp_path):
    for day in ("monday", "tuesday"):
        e4_folder(tmp_path / "p01" / day)
    sheet, tuesday = write(tmp_path / "labels.csv", SHEET), tmp_path / "p01" / "tuesday"
    with pytest.raises(AffectuneError, match="p01/tuesday's; add a `recording` column"):
        valences(tuesday)
    write(sheet, "participant,recording,time,valence\np01,monday,5,0.1\np01,Tuesday,5,0.2\n")
    assert valences(tuesday) == valences(*list_study(tmp_path, sheet)[1].specs) == [0.2]
    write(sheet, f"participant,time,valence\np01,{START + 5},0.3\n")
    assert valences(tuesday) == [0.3]


def test_nobody_gets_anothers_ratings(tmp_path):
    day, sheet = pulse(tmp_path / "study" / "day"), write(tmp_path / "sheet.csv", SHEET)
    for whose in ("", ":p07"):
        with pytest.raises(AffectuneError, match="rates 'P01', 'p02', 'p09'; say which"):
            valences(day, f"labels={sheet}{whose}")
    assert valences(day, f"labels={sheet}:p09") == [1]
    pulse(day.with_name("007"))
    write(sheet, "subject,time,valence\n7,5,0.5\n")
    assert [valences(*each.specs) for each in list_study(day.parent, sheet)] == [[0.5], None]
    with pytest.raises(AffectuneError, match="add a `participant` column"):
        list_study(day.parent, write(sheet, "time,valence\n5,0.5\n"))


def test_a_session_number_is_not_taken_for_a_participants(tmp_path):
    day = pulse(tmp_path / "study" / "02" / "01")
    sheet = write(tmp_path / "sheet.csv", "participant,time,valence\n1,5,0.1\n2,5,0.2\n")
    with pytest.raises(AffectuneError, match="say which"):
        valences(day, f"labels={sheet}")
    sheet.rename(tmp_path / "study" / "ratings.csv")
    assert valences(day) == [0.2]


def test_what_lies_between_the_recordings_is_named(tmp_path, caplog):
    caplog.set_level("INFO")
    pulse(tmp_path / "ann" / "day"), pulse(tmp_path / "bo")
    for name in ("ann/labels.csv", "cy/pulse.xlsx", "ratings.csv"):
        write(tmp_path / name, "")
    assert list(list_corpus(tmp_path)) == ["ann", "bo"]
    assert caplog.messages[-1].endswith(": 'cy', 'ann/labels.csv'")


def test_one_timetable_serves_everyone(tmp_path):
    pulse(tmp_path / "ann"), pulse(tmp_path / "bo")
    study = list_study(tmp_path, write(tmp_path / "plan.csv", "start,end,condition\n0,9,rest\n"))
    assert [open_sources(each.specs).labels().conditions for each in study] == [("rest",)] * 2


def test_a_self_report_covers_its_stated_span(tmp_path, zone):
    zone("CET-1")
    e4_folder(tmp_path)
    write(tmp_path / "labels.csv", "time,valence\n11:20:00,1\n11:50:00,0\n")
    labels = open_files([tmp_path], span=600).labels()
    np.testing.assert_equal([labels.start, labels.end], [[600, 2400], [1200, 3000]])
    write(tmp_path / "labels.csv", "time,span (min),valence\n1200,10,1\n3000,5,0\n")
    assert open_files([tmp_path]).labels().start.tolist() == [600, 2700]


@pytest.mark.parametrize("spec", ["eda=", "eda={}:", "labels=", "labels={}:"])
def test_an_empty_name_is_refused(tmp_path, spec):
    with pytest.raises(AffectuneError, match="a name is missing"):
        open_files([pulse(tmp_path), spec.format(tmp_path / "hr.csv")])


def test_a_memo_beside_an_export_is_part_of_its_recording(tmp_path):
    memo(packed(e4_folder(tmp_path / "ann" / "e4")).parent)
    memo(e4_folder(tmp_path / "bo" / "e4").parent)
    memo(tmp_path / "stimuli")
    memo(tmp_path)
    assert is_corpus(tmp_path) and not is_corpus(tmp_path / "ann")
    assert list_corpus(tmp_path) == {"ann": [tmp_path / "ann"], "bo": [tmp_path / "bo"]}
    assert all({"audio", "eda"} <= set(open_files(each.specs).signals) for each in list_study(tmp_path))


def test_zeros_after_a_letter_do_not_count_unless_they_tell_two_people_apart(tmp_path):
    for person in ("P01", "P10"):
        pulse(tmp_path / person)
    write(tmp_path / "ratings.csv", "participant,time,valence\np1,20,0.1\nP010,20,0.2\n")
    assert [valences(*each.specs) for each in list_study(tmp_path)] == [[0.1], [0.2]]
    pulse(tmp_path / "P1")
    with pytest.raises(AffectuneError, match="cannot tell P01 from P1"):
        list_study(tmp_path)


@pytest.mark.parametrize("people", [("p1", "p2"), ("ann", "bo")])
def test_one_participants_sheet_is_not_given_to_another(tmp_path, caplog, people):
    own, other = (pulse(tmp_path / "study" / person) for person in people)
    sheet = write(tmp_path / "sheet.csv", f"participant,time,valence\n{people[0]},20,0.5\n")
    assert valences(other, f"labels={sheet}") is None and "has no rows for" in caplog.text
    for specs in (
        (own, f"labels={sheet}"),
        (other, f"labels={sheet}:{people[0]}"),
        (pulse(tmp_path / "monday"), f"labels={sheet}"),
    ):
        assert valences(*specs) == [0.5]


def test_exports_that_repeat_a_signal_are_recordings_of_their_own(tmp_path):
    head = "Recorded Date,2024-03-15 11:00:00 +0100\nSample Rate,500 hertz\nLead,Lead I\nUnit,uV\n1\n2\n"
    files = [write(tmp_path / "ecgs" / f"ecg_2024-03-15{end}.csv", head) for end in ("", "_1", "_2")]
    for folder in (tmp_path, tmp_path / "ecgs"):
        assert is_corpus(folder) and list_corpus(folder) == {"ecgs": files}
    renamed = {f"p{at}": [file.rename(file.with_stem(f"p{at}"))] for at, file in enumerate(files)}
    assert list_corpus(tmp_path / "ecgs") == renamed
