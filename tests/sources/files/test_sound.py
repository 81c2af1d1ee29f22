import sys

import av
import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio
from affectune.sources.files.open import open_files
from helpers.reading import e4_folder, refusal, write, zipped

RATE = 16_000
TONE = (0.5 * np.sin(np.arange(RATE * 3) / 5)).astype(np.float32)


def chunks(*specs):
    return [item for item in open_files(specs).items() if isinstance(item, Audio)]


def seconds_of_tone(*specs):
    return sum(np.sum(chunk.values**2) / chunk.rate for chunk in chunks(*specs)) / np.mean(TONE**2)


def encode(path, codec, starts=(0,)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        for start in starts:
            frame = av.AudioFrame.from_ndarray(TONE[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, round(start * RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(("suffix", "codec"), [("m4a", "aac"), ("webm", "libopus"), ("mov", "pcm_s16le")])
def test_packed_sound_is_read_loose_in_a_zip_and_under_a_wrong_name(tmp_path, suffix, codec):
    path = encode(tmp_path / f"audio.{suffix}", codec)
    assert seconds_of_tone(tmp_path) == pytest.approx(3, abs=0.15)
    assert seconds_of_tone(zipped(tmp_path / "p1.zip", path)) == pytest.approx(3, abs=0.15)
    assert seconds_of_tone(path.rename(tmp_path / "a.wav")) == pytest.approx(3, abs=0.15)


def test_a_gap_in_a_container_stays_a_gap(tmp_path):
    found = chunks(encode(tmp_path / "a.mkv", "pcm_s16le", starts=(0, 10)))
    before, after = [each for each in found if each.start < 5], [each for each in found if each.start > 5]
    edges = before[0].start, before[-1].end, after[0].start, after[-1].end
    assert edges == pytest.approx((0, 3, 10, 13), abs=0.01)


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_joined_files_are_read_to_the_end(tmp_path, suffix, caplog):
    parts = [tmp_path / f"{number}.{suffix}" for number in range(2)]
    for part in parts:
        soundfile.write(part, np.tile(TONE, 2), RATE)
    path = write(tmp_path / f"joined.{suffix}", b"".join(part.read_bytes() for part in parts))
    assert seconds_of_tone(path) == pytest.approx(12, abs=0.5) and "says that" not in caplog.text


def test_joined_wav_files_are_refused_and_not_cut_short(tmp_path):
    soundfile.write(path := tmp_path / "audio.wav", TONE, RATE)
    assert "several WAV files" in refusal(write(path, path.read_bytes() * 2))


@pytest.mark.parametrize("stated", [0, 2 * RATE])
def test_a_wav_whose_length_was_never_written_is_read_whole(tmp_path, stated, monkeypatch):
    soundfile.write(path := tmp_path / "audio.wav", TONE, RATE)
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = (36 + stated).to_bytes(4, "little"), stated.to_bytes(4, "little")
    write(path, bytes(content))
    np.testing.assert_allclose(np.concatenate([chunk.values for chunk in chunks(path)]), TONE, atol=1e-4)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(AffectuneError, match=r"unfinished.*affectune\[files\]"):
        chunks(path)


def test_tags_after_the_sound_need_no_other_library(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    for suffix, tag in (("wav", b"id3 " + bytes(range(200)) * 100), ("mp3", b"TAG" + bytes(125))):
        soundfile.write(path := tmp_path / f"a.{suffix}", TONE, RATE)
        assert seconds_of_tone(write(path, path.read_bytes() + tag)) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(("right", "level"), [(-1, 1), (-0.5, 0.75), (0, 0.5), (1, 1)])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, right, level):
    soundfile.write(tmp_path / "audio.wav", np.column_stack([TONE, right * TONE]), RATE)
    heard = np.concatenate([chunk.values for chunk in chunks(tmp_path)])
    np.testing.assert_allclose(heard, level * TONE, atol=1e-4)


def test_a_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "other.wav", TONE, RATE)
    assert "cannot read" in refusal(write(tmp_path / "a.m4a", "ffconcat version 1.0\nfile other.wav\n"))


def tracks(path, titles, made=None):
    """Each track is half as loud as the one before."""
    with av.open(str(path), "w") as container:
        container.metadata.update({"creation_time": made} if made else {})
        streams = [container.add_stream("pcm_s16le", rate=RATE, layout="mono") for _ in titles]
        for stream, title in zip(streams, titles, strict=True):
            stream.metadata["title"] = title
        for number, stream in enumerate(streams):
            frame = av.AudioFrame.from_ndarray(TONE[None] / 2**number, "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame))
    return path


def test_short_losses_do_not_add_up(tmp_path):
    starts = [3.1 * number for number in range(8)]
    assert chunks(encode(tmp_path / "a.mkv", "pcm_s16le", starts))[-1].end == pytest.approx(24.7, abs=0.01)
    starts = [3.02 * number for number in range(11)]
    assert chunks(encode(tmp_path / "b.mkv", "pcm_s16le", starts))[-1].end == pytest.approx(33.2, abs=0.06)


@pytest.mark.parametrize("suffix", ["wav", "mkv", "mp3"])
def test_a_cut_file_says_how_long_it_was(tmp_path, caplog, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "mkv":
        encode(path, "flac", starts=(0, 3, 6))
    else:
        soundfile.write(path, np.tile(TONE, 3), RATE)
    assert chunks(path) and not caplog.text
    assert chunks(write(path, path.read_bytes()[: path.stat().st_size // 2]))[-1].end < 5
    assert "says that it lasts 9.0 s" in caplog.text


def test_the_user_chooses_among_tracks(tmp_path):
    path = tracks(tmp_path / "a.mkv", ["Desktop", "Mic 1", "Game"])
    assert "1 'Desktop', 2 'Mic 1', 3 'Game'" in refusal(path) and f"audio={path}:" in refusal(
        f"audio={path}:4"
    )
    for part, share in (("1", 1), ("2", 1 / 4), ("mic 1", 1 / 4), ("3", 1 / 16)):
        assert seconds_of_tone(f"audio={path}:{part}") == pytest.approx(3 * share, rel=0.02)


def test_the_user_may_choose_a_channel(tmp_path):
    soundfile.write(path := tmp_path / "call.wav", np.column_stack([TONE, TONE / 2]), RATE)
    for file in (path, write(tmp_path / "call.mov", path.read_bytes())):
        assert [round(seconds_of_tone(f"audio={file}:{part}"), 2) for part in (1, 2, "right")] == [
            3,
            0.75,
            0.75,
        ]
        assert "from 1 to 2" in refusal(f"audio={file}:3")


def test_a_video_of_another_day_is_not_joined_to_the_signals(tmp_path, caplog):
    wrist, video = e4_folder(tmp_path / "e4"), tracks(tmp_path / "a.mkv", [""], "2021-05-01T09:00:00.000000Z")
    assert "made on 2021-05-01" in refusal(wrist, video)
    assert chunks(wrist, f"{video}@0")[0].start == chunks(video)[0].start == 0
    assert chunks(wrist, tracks(video, [""], "2024-03-15T10:00:20.000000Z"))
    assert chunks(wrist, caplog.messages[-1].rpartition(" ")[2])[0].start == 20


def test_a_number_after_an_at_sign_may_be_part_of_a_name(tmp_path):
    soundfile.write(path := tmp_path / "take@2.wav", TONE, RATE)
    assert [chunks(spec)[0].start for spec in (path, f"audio={path}", tmp_path, f"{path}@5")] == [0, 0, 0, 5]
    path.rename(tmp_path / "audio@2.wav")
    assert chunks(tmp_path)[0].start == 2
