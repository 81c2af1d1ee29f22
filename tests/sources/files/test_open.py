import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Event, Tick
from affectune.sources.files.open import open_files
from affectune.sources.files.study import is_corpus, list_corpus
from helpers.reading import START, e4_files, e4_folder, read, refusal, table, write

TONE = 0.5 * np.sin(np.arange(8000 * 45) / 5)


def sound(*specs):
    return np.concatenate([item.values for item in open_files(specs).items() if isinstance(item, Audio)])


def test_every_sample_comes_before_the_tick_that_covers_it(tmp_path):
    soundfile.write(tmp_path / "audio.wav", np.column_stack([TONE, TONE / 2]), 8000)
    table(tmp_path / "eda.csv", "time,eda", np.arange(120, 401) / 4, [3] * 281)
    table(tmp_path / "labels.csv", "time,valence", [1], [0])
    for other in ("notes.txt", "clips.csv", "eda_raw.csv", "._ecg.csv", "interview.wav"):
        write(tmp_path / other, "time,eda\n0,900\n")
    recording = open_files([tmp_path])
    assert recording.signals == ("audio", "eda") and recording.utc is None
    assert {path.name for path in recording.paths} == {"audio.wav", "eda.csv", "labels.csv"}
    ticked, ends = -1.0, {"audio": 0.0}
    for item in recording.items():
        if isinstance(item, Tick):
            assert item.time > ticked and item.time >= max(ends.values()) - 2 / 8000
            ticked = item.time
        else:
            assert (
                item.start == pytest.approx(ends["audio"]) if item.signal == "audio" else item.start > ticked
            )
            ends[item.signal] = item.end
    assert ticked == 100 and ends == {"audio": 45, "eda": 100}
    np.testing.assert_allclose(sound(tmp_path), 0.75 * TONE, atol=1e-4)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_cut_audio_reads_up_to_the_cut(tmp_path, suffix):
    path = tmp_path / f"talk.{suffix}"
    soundfile.write(path, TONE, 8000)
    whole = sound(path)
    assert np.abs(whole - TONE)[2000:-2000].max() < 0.1
    write(path, path.read_bytes()[: path.stat().st_size * 3 // 4])
    part = sound(path)
    assert 0.55 < len(part) / len(whole) <= 0.8
    np.testing.assert_allclose(part, whole[: len(part)], atol=1e-4)


def test_bad_audio_is_named(tmp_path):
    assert "save it as WAV" in refusal(write(tmp_path / "a.wav", "not sound"))
    soundfile.write(tmp_path / "a.wav", TONE * 32768, 8000, "FLOAT")
    assert "within -1 and 1" in refusal(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", [0.5, np.nan, np.inf], 8000, "FLOAT")
    assert sound(tmp_path / "a.wav").tolist() == [0.5, 0, 0]


def test_devices_and_ratings_line_up_by_their_dates(tmp_path, zone):
    zone("CET-1")
    e4_folder(tmp_path / "wrist", start=START + 30)
    write(tmp_path / "H10_ECG.txt", "Phone timestamp;ecg [uV]\n2024-03-15T11:00:00.000;5\n")
    write(tmp_path / "labels.csv", "start,end,valence\n2024-03-15T10:00:40Z,2024-03-15T10:00:50Z,1\n")
    recording, signals = open_files([tmp_path]), read(tmp_path)
    assert next(recording.items()) == Event(0, "start", {"utc": START})
    assert [signals[name][0][0] for name in ("ecg", "eda", "hr", "rr")] == [0, 30, 40, 42.5]
    assert recording.labels().start.tolist() == [40]
    zone(None)
    assert "TZ=Europe/Berlin" in refusal(tmp_path)


def test_files_without_a_date_count_from_their_own_folder(tmp_path):
    later = e4_folder(tmp_path / "wrist", start=START + 30)
    soundfile.write(later / "audio.wav", TONE, 8000)
    table(later / "labels.csv", "start,end,valence", [0], [9], [1])
    recording = open_files([later, table(tmp_path / "ecg.csv", "time,ecg", [START - 0.5], [1])])
    spans = [(item.start, item.end) for item in recording.items() if isinstance(item, Audio)]
    assert (spans[0][0], spans[-1][1]) == pytest.approx((30.5, 75.5))
    assert recording.labels().start.tolist() == [30.5]


def test_a_recorded_start_holds(tmp_path):
    write(tmp_path / "events.jsonl", f'{{"kind": "recording"}}\n{{"kind": "start", "utc": {START}}}\n')
    table(tmp_path / "hr.csv", "time,hr", [START + 7], [60])
    write(tmp_path / "ecg.csv", "")
    assert open_files([tmp_path]).signals == ("hr",) and read(tmp_path)["hr"][0].tolist() == [7]


def test_a_clock_with_another_origin_starts_at_zero(tmp_path):
    table(tmp_path / "hr.csv", "time,hr", [91_725, 91_726], [60, 61])
    table(tmp_path / "labels.csv", "start,end,valence", [91_725], [91_726], [1])
    assert read(tmp_path)["hr"][0].tolist() == [0, 1]
    assert open_files([tmp_path]).labels().end.tolist() == [1]
    soundfile.write(tmp_path / "audio.wav", TONE[:99], 8000)
    assert "91,725 s after the other signals" in refusal(tmp_path)


def test_samples_before_time_zero_are_left_out(tmp_path, caplog):
    path = table(tmp_path / "hr.csv", "time,hr", [-10, -1, 0, 1], [60, 61, 62, 63])
    assert read(path)["hr"][1].tolist() == [62, 63] and "first 10 s" in caplog.text


def test_one_file_gives_each_signal(tmp_path):
    first, second = (table(tmp_path / str(hr) / "hr.csv", "time,hr", [0], [hr]) for hr in (60, 70))
    assert "both give hr" in refusal(first.parent, second.parent)
    assert read(first.parent, f"hr={second}")["hr"][1].tolist() == [70]
    assert read(first, first)["hr"][1].tolist() == [60]
    assert read(e4_folder(tmp_path / "e4"), second)["hr"][1].tolist() == [70]


def test_unknown_channels_are_listed_and_can_be_named(tmp_path):
    path = table(tmp_path / "a=b:c.csv", "time,A:1,A2", [0], [1], [2])
    assert "'A:1', 'A2'; name one as SIGNAL=FILE:CHANNEL" in refusal(path)
    signals = read(f"ecg={path}:a:1", f"gsr={path}:A2")
    assert (signals["ecg"][1].tolist(), signals["eda"][1].tolist()) == ([1], [2])
    assert "'eeg' is no signal" in refusal(f"eeg={path}")
    assert "does not exist" in refusal(f"ecg={path}x")


def test_a_corpus_holds_folders_and_exports(tmp_path):
    table(tmp_path / "ann" / "test" / "hr.csv", "time,hr", [0], [60])
    e4_folder(tmp_path / "ann" / "day1" / "e4")
    write(tmp_path / "ann" / "notes" / "read me.txt", "")
    write(tmp_path / ".cache" / "x" / "hr.csv", "")
    (tmp_path / "bo").mkdir()
    with zipfile.ZipFile(tmp_path / "bo" / "day1.zip", "w") as archive:
        archive.writestr("EDA.csv", e4_files()["EDA.csv"])
    corpus = list_corpus(tmp_path)
    names = {person: [path.name for path in paths] for person, paths in corpus.items()}
    assert names == {"ann": ["day1", "test"], "bo": ["day1.zip"]}
    assert all(read(path) for paths in corpus.values() for path in paths)
    assert is_corpus(tmp_path) and not is_corpus(tmp_path / "ann" / "day1") and not is_corpus(tmp_path / "x")
    with pytest.raises(AffectuneError, match="CORPUS/PERSON/RECORDING"):
        list_corpus(tmp_path / "bo")


def test_plain_tables_need_no_heavy_import(tmp_path):
    path = table(tmp_path / "hr.csv", "time,hr", range(5), [60] * 5)
    code = (
        "import sys; from affectune.sources.files.open import open_files;"
        "list(open_files(sys.argv[1:]).items()); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert not {"pandas", "scipy", "soundfile", "wfdb", "edfio", "pyxdf", "dateutil", "av"} & set(
        loaded.stdout.split()
    )


@pytest.mark.parametrize("name", ["eda.csv", "skin.features.csv"])
def test_a_table_holds_one_person(tmp_path, name):
    times, header = np.arange(400) / 4, "Participant ID,time,eda"
    alone = read(table(tmp_path / name, header, [7] * 400, times, [3] * 400))
    assert [np.unique(values).tolist() for _, values in alone.values()] == [[3]]
    table(tmp_path / name, header, [7] * 300 + [8] * 100, times, [3] * 400)
    assert "line 302, column 'Participant ID': '8' is another person" in refusal(tmp_path)


def test_another_quantity_needs_its_unit(tmp_path):
    path = table(tmp_path / "eda.csv", "time,Resistance", np.arange(40) / 4, [50] * 40)
    assert "names another quantity" in refusal(tmp_path)
    assert read(f"eda:kohm={path}")["eda"][1][0] == 20


def test_what_a_folder_holds_besides_is_pointed_out(tmp_path):
    day = tmp_path / "ann" / "monday"
    table(day / "eda.csv", "time,eda", np.arange(40) / 4, [3] * 40)
    for name in ("talk.wav", "walk.wav"):
        soundfile.write(day / name, TONE, 8000)
    (line,) = open_files([day]).unidentified()
    assert "if talk.wav is this person's voice" in line
    (line,) = open_files([day, day / "talk.wav"]).unidentified()
    assert "talk.wav" not in line
    assert open_files([day.parent]).signals == ("eda",)
    table(day.parent / "tuesday" / "hr.csv", "time,hr", [0], [60])
    assert f"name one, as in {day}" in refusal(day.parent)


def test_a_folders_only_sound_is_the_voice_unless_the_user_says_otherwise(tmp_path):
    day, other = e4_folder(tmp_path / "day"), tmp_path / "other.wav"
    soundfile.write(day / "New Recording 3.wav", TONE, 8000)
    soundfile.write(other, TONE[:8000], 8000)
    assert len(sound(day)) == len(TONE) and not open_files([day]).unidentified()
    assert len(sound(day, other)) == 8000
    items = open_files([day, f"{day}/New Recording 3.wav@90"]).items()
    assert next(item for item in items if isinstance(item, Audio)).start == 90


@pytest.mark.parametrize("name", ["film.mp4", "happy_music.wav", "Stimulus 1.wav"])
def test_what_may_have_been_played_to_the_person_is_not_their_voice(tmp_path, name):
    soundfile.write(e4_folder(tmp_path / "day") / name, TONE, 8000, format="WAV")
    recording = open_files([tmp_path / "day"])
    assert "audio" not in recording.signals and name in recording.unidentified()[-1]


def test_a_lone_sound_that_cannot_be_read_does_not_break_its_folder(tmp_path, caplog):
    write(e4_folder(tmp_path / "day") / "memo.m4a", "no sound")
    assert "eda" in open_files([tmp_path / "day"]).signals and "going on without audio" in caplog.text
