import shutil

import numpy as np
import pytest
from scipy.io import savemat

from affectune.core.errors import AffectuneError
from affectune_export.hypergraph.inputs import load_trials
from helpers.cohort import ASCERTAIN_WIDTHS

CLEAN = """person,trial,valence,arousal,ecg.rate,gsr.level,ecg.sd,personality.open
ann,1,0.5,,61.5,2.25,3,4.5
ann,2,,-1,70,,4,
bob,1,-0.25,1,80.5,1.5,5,2
"""


def load(tmp_path, text):
    (tmp_path / "trials.csv").write_bytes(text.encode(errors="surrogateescape"))
    return load_trials(tmp_path / "trials.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "Total,4,0.25,0,212,3.75,12,6.5\n",
        "\ufeffMy study\r\n\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.upper().replace(",", "\t").replace("PERSON\t", "Subject ID\t"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        CLEAN.replace(",,", ",NA,").replace(",", " , ").replace("ann , 2", "Ann , 2"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = load(tmp_path, text)
    assert table.trials.people.tolist() == ["ann", "ann", "bob"]
    np.testing.assert_equal(table.ratings, {"valence": [0.5, np.nan, -0.25], "arousal": [np.nan, -1, 1]})
    expected = {"ecg": [[61.5, 3], [70, 4], [80.5, 5]], "gsr": [[2.25], [np.nan], [1.5]]}
    np.testing.assert_equal(table.trials.features, expected)
    np.testing.assert_equal(table.trials.personality, [[4.5], [np.nan], [2]])
    assert [row[2:] for row in table.rows()] == [line.split(",")[2:] for line in CLEAN.splitlines()[1:]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("70", "high", "line 3, column 'ecg.rate'"),
        ("bob", "b\udcf6b", "is not UTF-8 text"),
        ("bob", "", "line 4: name the person"),
        ("-0.25", "inf", "line 4: the valence rating inf is endless"),
        ("person,", "who,", "needs `person`"),
        ("arousal", "Valence", "two columns for the valence"),
        (CLEAN[CLEAN.index("ann") :], "", "no rows"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(AffectuneError, match=message):
        load(tmp_path, CLEAN.replace(old, new))


def rated(tmp_path, ratings, scale=None):
    lines = [f"ann,{rating},{row}\n" for row, rating in enumerate(["", *ratings])]
    (tmp_path / "t.csv").write_text("person,valence,ecg.rate\n" + "".join(lines))
    return load_trials(tmp_path / "t.csv", scale=scale).ratings["valence"][1:].tolist()


@pytest.mark.parametrize(
    ("wrong", "honest"),
    [
        ([44], range(1, 10)),
        ([-99], range(1, 10)),
        ([999] * 20, range(1, 6)),
        ([99, 99, -99, 44], range(1, 10)),
        ([44, 55, 66], [*range(1, 10)] * 40),
        ([-99, -99], range(0, 101, 5)),
        ([750], range(0, 101, 5)),
        ([-99], [0, 1]),
        ([99], range(11)),
        ([25], [-0.5, 0, 0.25, 1]),
    ],
)
def test_a_code_or_typo_among_ratings_is_refused(tmp_path, wrong, honest):
    with pytest.raises(AffectuneError, match=f"line 3.*valence rating {wrong[0]} is far .* empty .*--scale"):
        rated(tmp_path, [*wrong, *honest])


@pytest.mark.parametrize(
    "ratings",
    [
        [0] * 30 + [100],
        [1] * 30 + [2, 9],
        [0, 1, 10, 1000],
        [0] * 30 + [1, 2, 3, 5, 100],
        [0, 2, 5, 10, 12, 95],
        [0, 0, 1, 2, 3, 5, 60],
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 80, 85, 90],
        [15, 90, 92, 95, 98, 100],
        [-0.02, 0, 0.01, 0.03, 0.9],
        [-99, -60, 0, 40, 100],
    ],
)
def test_uneven_ratings_are_kept(tmp_path, ratings):
    assert rated(tmp_path, ratings) == ratings


def test_a_stated_scale_is_the_only_check(tmp_path):
    assert rated(tmp_path, [*range(1, 10), 44], (0, 50))[-1] == 44
    with pytest.raises(AffectuneError, match="line 4: the valence rating 0 is outside the scale 9:1"):
        rated(tmp_path, [1, 0, 9], (9, 1))


def test_personality_alone_is_enough(tmp_path):
    table = load(tmp_path, "person,valence,personality.open,notes\nann,1,2,fine\nbob,,4,\n")
    assert table.trials.personality.tolist() == [[2], [4]]


@pytest.fixture
def release(tmp_path):
    """ASCERTAIN's layout, with fewer people. A feature's value tells its person and clip."""
    folder = tmp_path / "download" / "ASCERTAIN_Features"
    folder.mkdir(parents=True)
    place = 100.0 * np.arange(3)[:, None] + np.arange(36)
    for name, width in ASCERTAIN_WIDTHS.items():
        cells = np.empty((1, 3), object)
        for person in range(3):
            cells[0, person] = place[person, :, None].repeat(width, axis=1)
        cells[0, 1][4] = np.nan
        cells[0, 2] = np.empty((0, 0)) if name == "eeg" else cells[0, 2]
        savemat(folder / f"Dt_{name.upper()}Features.mat", {f"{name.upper()}Features_58": cells})
    savemat(
        folder / "Dt_SelfReports.mat", {"Ratings": np.array([place % 7, -(place % 4), place, place, place])}
    )
    savemat(folder / "Dt_Personality.mat", {"Personality": np.arange(15.0).reshape(3, 5)})
    return folder


def test_ascertain_as_released(release, tmp_path):
    archive = shutil.make_archive(tmp_path / "features", "zip", release.parent)
    for path in (release, release.parent, release / "Dt_SelfReports.mat", archive):
        table = load_trials(path)
        assert {name: values.shape[1] for name, values in table.trials.features.items()} == ASCERTAIN_WIDTHS
        row = 36 + 5
        assert table.trials.features["gsr"][row, 0] == 105
        assert (table.ratings["arousal"][row], table.ratings["valence"][row]) == (105 % 7, -(105 % 4))
        assert table.trials.personality[row].tolist() == [5, 6, 7, 8, 9]
        assert np.isnan(table.trials.features["ecg"][36 + 4]).all()
        assert np.isnan(table.trials.features["eeg"][72:]).all()
    with (tmp_path / "table.csv").open("w") as file:
        table.write(file, {})
    np.testing.assert_equal(load_trials(tmp_path / "table.csv").trials.features, table.trials.features)


def test_a_damaged_release_is_named(release):
    savemat(release / "Dt_GSRFeatures.mat", {"GSRFeatures_58": np.zeros((2, 2))})
    with pytest.raises(AffectuneError, match="GSRFeatures is not 3 cells"):
        load_trials(release)
    (release / "Dt_ECGFeatures.mat").write_bytes((release / "Dt_ECGFeatures.mat").read_bytes()[:500])
    with pytest.raises(AffectuneError, match=r"Dt_ECGFeatures\.mat cannot be read"):
        load_trials(release)


def test_a_corpus_is_cut_at_clips_or_rated_spans_or_into_windows(tmp_path):
    times = np.arange(0.5, 60.5, 0.5)
    trace = "time,valence,arousal\n" + "".join(f"{t},{0.5 if t <= 30 else -0.5},0\n" for t in times)
    files = {
        "clips": {"labels.csv": trace, "clips.csv": "start,end,use\n20,40,test\n"},
        "spans": {"labels.csv": "start,end,valence,arousal\n2,5,0.1,0.2\n10,14,,\n"},
        "trace": {"labels.csv": trace},
    }
    for person, own in files.items():
        (tmp_path / person / "take").mkdir(parents=True)
        own["face.features.csv"] = "time,smile\n" + "".join(f"{t},{abs(t - 30)}\n" for t in times)
        for name, text in own.items():
            (tmp_path / person / "take" / name).write_text(text)
    table = load_trials(tmp_path)
    assert table.trials.people.tolist() == ["clips", "spans", "spans", "trace", "trace"]
    np.testing.assert_equal(table.ratings["valence"], [0, 0.1, np.nan, 0.5, -0.5])
    assert table.trials.features["face_table"][:, 0] == pytest.approx([5, 26.5, 18, 15, 15], abs=1)
    assert len(load_trials(tmp_path, seconds=20).trials) == 9


def test_a_name_is_one_person_however_its_accents_are_stored(tmp_path):
    table = load(tmp_path, CLEAN.replace("ann,1", "Zo\u00eb,1").replace("ann,2", "zoe\u0308,2"))
    assert table.trials.people.tolist() == ["zo\u00eb", "zo\u00eb", "bob"]


def test_a_corpus_holds_each_persons_personality(tmp_path):
    for person in ("Zo\u00eb", "bob", "cy"):
        (take := tmp_path / person / "take").mkdir(parents=True)
        (take / "labels.csv").write_text("start,end,valence,arousal\n2,5,0.1,0.2\n")
        (take / "face.features.csv").write_text("time,smile\n" + "".join(f"{t},{t}\n" for t in range(9)))
    sheet = tmp_path / "personality.csv"
    sheet.write_text("Participant;open;calm\nzoe\u0308;4,5;2\nBOB;1;\n")
    table = load_trials(tmp_path)
    scores = dict(zip(table.trials.people, table.trials.personality.tolist(), strict=True))
    np.testing.assert_equal(scores, {"Zo\u00eb": [4.5, 2], "bob": [1, np.nan], "cy": [np.nan, np.nan]})
    assert table.header[-2:] == ["personality.open", "personality.calm"]
    sheet.write_text("person,open\np1,3\n")
    with pytest.raises(AffectuneError, match="names nobody"):
        load_trials(tmp_path)
