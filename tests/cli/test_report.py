import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import affectune
from affectune.core.errors import AffectuneError
from affectune_export import report
from helpers.corpora import write_csv

ODD = "=<i>task"
SHEET = "participant,start,end,condition,arousal\n" + "".join(
    f"{person},0,60,{rest},2\n{person},60,150,{ODD},8\n"
    for person, rest in (("p1", "rest"), ("p2", "Rest"), ("p3", "rest"))
)


def write_wrist(folder, seed):
    """Conductance and heart rate that rise at 60 s, and no signal from 100 s to 120 s."""
    times = np.r_[np.arange(0.25, 100, 0.25), np.arange(120, 150.1, 0.25)]
    roused = (times > 60) * (1 + 0.1 * seed)
    noise = np.random.default_rng(seed).normal(size=(2, len(times)))
    write_csv(folder / "eda.csv", ["time", "eda"], times, 3 + roused * (2 + np.sin(times)) + 0.005 * noise[0])
    write_csv(folder / "hr.csv", ["time", "hr"], times[::4], (65 + 20 * roused + noise[1])[::4])
    return folder


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2, 3):
        write_wrist(tmp_path / "study" / f"p{seed}", seed)
    shutil.make_archive("study/p3", "zip", "study/p3")
    shutil.rmtree("study/p3")
    Path("study/ratings.csv").write_text(SHEET)
    return "study"


def table(name="table.csv"):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def text(name="page.html"):
    return re.sub(r"<style>.*?</style>|<[^>]*>", " ", Path(name).read_text(), flags=re.DOTALL)


def test_a_study_gives_a_page_and_a_table_of_the_rows_that_read_gives(quick_cli, study, tmp_path):
    quick_cli("report", study, "--scale", "1:9", "--out", "page.html", "--table", "table.csv", "--jobs", 2)
    lines = table()
    assert list(lines[0])[:7] == [
        "person",
        "recording",
        "condition",
        "seconds",
        "usable",
        "valence",
        "arousal",
    ]
    assert [(line["person"], line["condition"]) for line in lines] == [
        (person, condition) for person in ("p1", "p2", "p3") for condition in ("rest", f"'{ODD}")
    ]
    rows = affectune.read("study/p2", scale=(1, 9)).query("time > 60")
    expected = {"seconds": 90, "usable": rows.arousal.notna().mean(), "rated_arousal": 0.75}
    expected |= {name: rows[name].mean() for name in ("arousal", "heart_rate", "conductance")}
    assert {name: float(lines[3][name]) for name in expected} == pytest.approx(expected, abs=1e-5)

    page = Path("page.html").read_text()
    assert "<i>" not in page and "<script" not in page and not re.search(r"(src|href)=|url\(", page)
    assert str(tmp_path) not in page
    for words in (
        "against rest",
        "higher in =&lt;i&gt;task (3 of 3 people)",
        "no signal",
        "--scale 1:9",
        "the starter",
        affectune.__version__,
        "the generic model",
    ):
        assert words in text()
    assert "--force" in quick_cli("report", study, "--out", "page.html", fails=True).stderr


def test_runs_own_files_give_the_same_means(quick_cli, study):
    report(study, "page.html", "direct.csv", scale=(1, 9))
    quick_cli("run", study, "--out", "rows", "--scale", "1:9")
    report("rows", "saved.html", "saved.csv", labels="study/ratings.csv", scale=(1, 9))
    for direct, saved in zip(table("direct.csv"), table("saved.csv"), strict=True):
        assert [direct[name] for name in ("person", "condition", "seconds", "usable", "state")] == [
            saved[name] for name in ("person", "condition", "seconds", "usable", "state")
        ]
        assert float(saved["arousal"]) == pytest.approx(float(direct["arousal"]), abs=2e-5)
    assert "not saved with the rows" in text("saved.html")


def test_rows_of_the_first_release_and_their_markers_are_read(tmp_path):
    report(
        Path(__file__).parents[1] / "format1" / "rows" / "generic.csv",
        tmp_path / "old.html",
        tmp_path / "old.csv",
    )
    assert [(line["person"], line["condition"]) for line in table(tmp_path / "old.csv")] == [
        ("generic", "all")
    ]
    rows = (
        "time;valence;arousal;valence_sd;arousal_sd;marker;person\n0,5;;;;;'=go;ann\n1;0,2;0,4;0,1;0,1;;ann\n"
    )
    (tmp_path / "rows.csv").write_text(rows)
    report(tmp_path / "rows.csv", tmp_path / "new.html", tmp_path / "new.csv")
    (line,) = table(tmp_path / "new.csv")
    assert [line[name] for name in ("person", "condition", "arousal", "head")] == [
        "ann",
        "'=go",
        "0.4",
        "ann",
    ]


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["a/monday", "b/tuesday"], ["a", "b"]),
        (["a", "b"], ["a", "b"]),
        (["rows-20270101-080000", "rows-20270102-080000-2"], ["rows", "rows"]),
    ],
)
def test_saved_rows_are_of_their_folder_or_else_their_name(tmp_path, names, people):
    files = [tmp_path / f"{name}.csv" for name in names]
    for file in files:
        write_csv(file, ["time", "valence", "arousal", "valence_sd", "arousal_sd"], [[0.5] * 5])
    report(files, tmp_path / "page.html", tmp_path / "table.csv")
    assert [line["person"] for line in table(tmp_path / "table.csv")] == people


def test_the_rows_that_calibrated_are_named_and_a_head_is_used_only_when_asked(quick_cli, study):
    Path("first.csv").write_text("start,end,arousal\n20,40,-0.5\n70,90,0.5\n")
    quick_cli(
        "calibrate", "p1", shutil.copytree("study/p1", "copy"), "--labels", "first.csv", "--features-only"
    )
    report(study, "page.html", "table.csv", scale=(1, 9))
    assert {(line["head"], line["calibration_seconds"]) for line in table()} == {("", "0.0")}
    report(study, "page.html", "table.csv", scale=(1, 9), person="p1", force=True)
    assert [float(line["calibration_seconds"]) for line in table()] == [20, 20, 0, 0, 0, 0]
    assert "0:40 in all, from 0:20 to 1:30" in text()
    report(study, "page.html", "table.csv", scale=(1, 9), tune_by_name=True, force=True)
    assert [line["head"] for line in table()] == ["p1", "p1", "", "", "", ""]


@pytest.mark.parametrize(
    ("sources", "people"),
    [(["study/p1", "study/p3.zip"], ["p1", "p3"]), (["study/p1/eda.csv", "study/p1/hr.csv"], ["p1"])],
)
def test_sources_are_one_recording_unless_they_repeat_a_signal(study, sources, people):
    report(sources, "page.html", "table.csv", scale=(1, 9))
    assert list(dict.fromkeys(line["person"] for line in table())) == people


def test_a_broken_recording_is_named_and_the_others_are_reported(study):
    for path in Path("study/p2").iterdir():
        path.unlink()
    Path("study/p2/eda.csv").write_text("time,eda\n1,2\n2,three\n")
    Path("study/p1/notes.csv").write_text("who,what\nme,nothing\n")
    with pytest.raises(AffectuneError, match="1 of 3 recordings are left out"):
        report(Path(study).absolute(), "page.html", "table.csv", scale=(1, 9))
    assert {line["person"] for line in table()} == {"p1", "p3"} and "could not be read" in text()
    assert "notes.csv" in text() and str(Path.cwd()) not in text()


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("study", {"against": "lunch"}, "no condition 'lunch'; .* rest"),
        ("study", {"person": "nobody"}, "not calibrated"),
        ("study", {"table": "study/ratings.csv", "force": True}, "is an input"),
        ("study/p1", {"table": "study/p1/eda.csv", "force": True}, "is an input"),
        ("study", {"table": "table.xlsx"}, r"ends in \.csv"),
        ("mic", {}, "affectune record"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(study, source, options, cause):
    with pytest.raises(AffectuneError, match=cause):
        report(source, "page.html", scale=(1, 9), **options)
    assert not Path("page.html").exists() and Path("study/ratings.csv").read_text() == SHEET


def test_the_default_install_is_enough(study):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'pandas', 'matplotlib'])); "
        "from affectune.cli import main; "
        "sys.exit(main('report study --scale 1:9 --out page.html --jobs 1'.split()))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "against rest" in text()


def test_a_gap_of_days_counts_in_full_without_a_row_for_each_half_second(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = np.r_[np.arange(0.25, 100.1, 0.25), np.arange(1_000_000.25, 1_000_100.1, 0.25)]
    write_csv(tmp_path / "day" / "eda.csv", ["time", "eda"], times, 4 + np.sin(times / 5))
    Path("day/labels.csv").write_text(
        "start,end,condition,arousal\n0,100,rest,0\n100,5100.3,away,1\n5100.3,20100,away,-1\n20100,1000100,back,\n"
    )
    report("day", "page.html", "table.csv")
    rest, away, back = table()
    assert [float(line["seconds"]) for line in (rest, away, back)] == [100, 20_000, 980_000]
    assert float(away["rated_arousal"]) == -0.5 and float(rest["usable"]) > 0.9
    assert float(back["usable"]) == pytest.approx(100 / 980_000, abs=1e-5)
    assert re.search(r"no signal\s+277:4\d:\d\d\s+100%", text()) and "no signal (100%)" in text()
    assert len(affectune.read("day")) < 2000


def test_a_file_that_every_export_has_is_named_once(study, caplog):
    for person in ("p1", "p2"):
        Path(study, person, "info.txt").write_text("About these files")
    report(study, "page.html", scale="1:9")
    assert caplog.text.count("info.txt") == 1 and "2 recordings: not read: info.txt" in caplog.text
    assert text().count("info.txt") == 2 and "not read in p1:" in text() and "--scale 1:9" in text()


def test_each_participant_has_their_own_conditions_and_each_its_whole_span(tmp_path, quick_cli):
    people = [tmp_path / name for name in ("ann", "bo", "cy")]
    for folder in people:
        folder.mkdir()
        (folder / "hr.csv").write_text("time,hr\n" + "".join(f"{at},{70 + at % 5}\n" for at in range(61)))
    spans = ["0,60,session", "0,20,rest", "20,40,task", "30,50,task"]
    rows = [f"ann,{span}" for span in spans] + [f"bo,{span}" for span in reversed(spans)]
    seconds = {"session": 60, "rest": 20, "task": 30}
    for kept, bo in ((rows, seconds), (rows[:4], {"all": 60})):
        (sheet := tmp_path / "plan.csv").write_text("\n".join(["participant,start,end,condition", *kept]))
        quick_cli(
            "report",
            *people,
            "--labels",
            sheet,
            "--out",
            tmp_path / "r.html",
            "--table",
            tmp_path / "t.csv",
            "--force",
            "--jobs",
            1,
        )
        found = {}
        for line in csv.DictReader((tmp_path / "t.csv").read_text().splitlines()):
            found.setdefault(line["person"], {})[line["condition"]] = float(line["seconds"])
        assert found == {"ann": seconds, "bo": bo, "cy": {"all": 60}}
