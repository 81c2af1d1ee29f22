"""Sound files in mono blocks: through libsndfile, and PyAV for what that cannot read whole."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile

from affectune.core.errors import AffectuneError, install_command, log, require
from affectune.core.items import Audio
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, seekable, size_of
from affectune.sources.files.roles import PACKED_SOUND
from affectune.sources.files.tables.dates import parse_unix
from affectune.sources.limits import AUDIO_RATES, MAX_AUDIO_CHANNELS

BLOCK_SAMPLES = 1 << 16
# Float files may pass full scale, but not by this much.
LOUDEST = 100.0
# Fewer bytes than this after the last sample are tags.
TAG_BYTES = 2048
TAGS = (b"ID3", b"TAG", b"LIST", b"APET")
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
# Channels that correlate below this are wired in opposite phase.
OPPOSITE = -0.5
# Sound that lags its frames' own times by more than this has a gap. Times that go back further restart.
GAP_SECONDS, RESTART_SECONDS = 0.05, 0.25
# A file is cut off if it holds this much less than it states. An MP3's length may be an estimate.
CUT_SECONDS, CUT_SHARE = 0.5, 0.05
# What a WAV that is written to a pipe states as its length, at least.
ENDLESS_BYTES = 0x7FFF0000
# FFmpeg also follows playlists, which name other files and addresses. These formats hold their own sound.
CONTAINERS = "wav,w64,aiff,flac,ogg,mp3,aac,caf,amr,asf,mov,matroska,avi"


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise each read ends in a seek, which is slow, glitches in MP3 and fails in a cut file."""
        return False


def _check_layout(path: File, rate: int, channels: int) -> None:
    if not AUDIO_RATES[0] <= rate <= AUDIO_RATES[1] or channels > MAX_AUDIO_CHANNELS:
        raise AffectuneError(
            f"{path} has {channels} channels at {rate:,} Hz; convert it to at most "
            f"{MAX_AUDIO_CHANNELS} channels at {AUDIO_RATES[0]:,} to {AUDIO_RATES[1]:,} Hz"
        )


def _checked(path: File, block: np.ndarray) -> np.ndarray:
    block[~np.isfinite(block)] = 0
    if (peak := np.abs(block).max(initial=0)) > LOUDEST:
        raise AffectuneError(f"{path} has samples of {peak:.3g}; scale the sound to lie within -1 and 1")
    return block


def mono(block: np.ndarray) -> np.ndarray:
    """The channels' mean, with those in opposite phase turned over so that they do not cancel."""
    if block.shape[1] == 1:
        return block[:, 0]
    products = block.T @ block
    powers = products.diagonal()
    loudest = powers.argmax()
    signs = np.where(products[loudest] < OPPOSITE * np.sqrt(powers * powers[loudest]), -1, 1)
    return block @ (signs * signs[0] / len(signs)).astype(np.float32)


def _one_channel(path: File, block: np.ndarray, part: str) -> np.ndarray:
    """The channel that the user names, counted from 1, or else the mix of all."""
    if not part:
        return mono(block)
    number = {"left": "1", "right": "2"}.get(part.lower(), part)
    if number not in map(str, range(1, block.shape[1] + 1)):
        raise AffectuneError(
            f"{path} has no channel {part!r}; give its number, from 1 to {block.shape[1]}: audio={path}:1"
        )
    return np.ascontiguousarray(block[:, int(number) - 1])


def _warn_if_cut(path: File, seconds: float, stated: float) -> None:
    if stated - seconds > max(CUT_SECONDS, CUT_SHARE * stated * (path.suffix.lower() in (".mp3", ".aac"))):
        log.warning("%s says that it lasts %.1f s, but its sound is cut off at %.1f s", path, stated, seconds)


def _by_libsndfile(path: File, file: _Forward, part: str) -> Generator[Audio, None, tuple[int, bool]]:
    """Returns the frames that it gave, and whether it met damage."""
    _check_layout(path, file.samplerate, file.channels)
    frames, done, damaged = BLOCK_SAMPLES // file.channels, 0, False
    while True:
        block = np.zeros((frames, file.channels), np.float32)
        try:
            block = file.read(frames, out=block)
        except soundfile.SoundFileError:
            damaged = True
            block = block[: min(np.flatnonzero((block != 0).any(axis=1)).max(initial=-1) + 1, frames - 1)]
        if len(block):
            values = _checked(path, block) if file.subtype in ("FLOAT", "DOUBLE") else block
            yield Audio(done / file.samplerate, file.samplerate, _one_channel(path, values, part))
        done += len(block)
        if len(block) < frames:
            return done, damaged


def _frames(av: Any, path: File, track: Any) -> Iterator[Any]:
    """A packet that cannot be decoded, as where two files were joined, is passed over."""
    try:
        for packet in track.container.demux(track):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                continue
    except av.FFmpegError:
        log.warning("%s is cut off or damaged; it is read up to that point", path)


def _decoded(av: Any, path: File, track: Any, rate: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame's first sample, counted at `rate` with the gaps before it, and its channels' samples."""
    setup: tuple[int, str, str] | None = None
    origin, expected, position = (track.container.start_time or 0) / av.time_base, 0.0, 0
    for frame in _frames(av, path, track):
        if setup != (frame.sample_rate, frame.format.name, frame.layout.name):
            setup = frame.sample_rate, frame.format.name, frame.layout.name
            _check_layout(path, frame.sample_rate, len(frame.layout.channels))
            resampler = av.AudioResampler("fltp", rate=rate)
        time = expected if frame.time is None else frame.time - origin
        if time < expected - RESTART_SECONDS:  # As where two files were joined.
            origin, time = origin + time - expected, expected
        if time - position / rate > GAP_SECONDS:
            position = round(time * rate)
        expected = time + frame.samples / frame.sample_rate
        for part in resampler.resample(frame):
            yield position, part.to_ndarray()
            position += part.samples


def _gathered(frames: Iterator[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
    """Frames that follow each other, joined into blocks of shape (samples, channels)."""
    held: list[np.ndarray] = []
    first = end = 0
    for position, frame in frames:
        if held and (
            position != end or len(frame) != len(held[0]) or (end - first) * len(frame) >= BLOCK_SAMPLES
        ):
            yield first, np.concatenate(held, axis=1).T
            held = []
        if not held:
            first = position
        held.append(frame)
        end = position + frame.shape[1]
    if held:
        yield first, np.concatenate(held, axis=1).T


def open_container(path: File, source: IO[bytes], unfinished: bool = False) -> Any:
    """Open a sound or video file with PyAV. An `unfinished` WAV is read past its stated length."""
    av = require("av", "files")
    options = {
        "format_whitelist": CONTAINERS,
        "protocol_whitelist": "none",
        "ignore_length": str(int(unfinished)),
    }
    # Older releases refuse a title that is not UTF-8, and newer ones have no such option.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    source.seek(0)
    with reading(path, "sound", "save it as WAV or FLAC"):
        return av.open(source, "r", container_options=options, **lenient)


def creation_time(path: File) -> float | None:
    """When a container says that it was made, in Unix seconds."""
    with (
        suppress(AffectuneError, KeyError, ValueError),
        _open(path) as source,
        open_container(path, source) as container,
    ):
        return parse_unix(container.metadata["creation_time"], zone="Z")
    return None


def _choose_track(path: File, container: Any, part: str) -> tuple[Any, str]:
    """The track that `part` names by number or title. With only one track, `part` is left for a channel."""
    tracks = [track for track in container.streams.audio if track.codec_context]
    titles = [
        next((track.metadata[key] for key in ("title", "TITLE", "name") if key in track.metadata), "")
        for track in tracks
    ]
    if not tracks:
        raise AffectuneError(f"{path} holds no sound; check the export")
    for number, (track, title) in enumerate(zip(tracks, titles, strict=True), 1):
        if part and (part.lower() == title.lower() or (part == str(number) and len(tracks) > 1)):
            return track, ""
    if len(tracks) == 1:
        return tracks[0], part
    names = ", ".join(
        f"{number} {title[:40]!r}".removesuffix(" ''") for number, title in enumerate(titles[:16], 1)
    )
    raise AffectuneError(
        f"{path} has {len(tracks)} sound tracks: {names}; "
        f"name the one with the person's voice by its number or title, as in audio={path}:{len(tracks)}"
    )


def _by_pyav(
    path: File, source: IO[bytes], part: str, rate: int | None = None, skip: int = 0
) -> Iterator[Audio]:
    """The sound after the first `skip` samples at `rate`, which libsndfile has given."""
    av = require("av", "files")
    with open_container(path, source, unfinished=bool(rate)) as container:
        track, part = _choose_track(path, container, part)
        rate, end = rate or track.codec_context.sample_rate or 0, 0
        _check_layout(path, rate, 1)
        stated = (
            track.duration * track.time_base if track.duration else (container.duration or 0) / av.time_base
        )
        for first, block in _gathered(_decoded(av, path, track, rate)):
            end = first + len(block)
            if len(values := _one_channel(path, _checked(path, block), part)[max(skip - first, 0) :]):
                yield Audio(max(first, skip) / rate, rate, values)
        _warn_if_cut(path, end / rate, float(stated))


def _open(path: File) -> IO[bytes]:
    opened = seekable(path)
    return opened.open("rb", 0) if isinstance(opened, Path) else opened


def _stated_seconds(source: IO[bytes], file: _Forward) -> float:
    """The length in a file's header. libsndfile gives a cut WAV's as what is left of it."""
    source.seek(0)
    start = source.read(8)
    stated, size = 8 + int.from_bytes(start[4:], "little"), source.seek(0, os.SEEK_END)
    whole = stated / size if start[:4] == b"RIFF" and stated < ENDLESS_BYTES else 1
    return whole * file.frames / file.samplerate if file.frames < 1 << 40 else 0.0


def _after_wav(source: IO[bytes]) -> bytes | None:
    """The first bytes past the length that a WAV's header states; None for another format."""
    source.seek(0)
    start, following = source.read(8), None
    if start[:4] == b"RIFF":
        source.seek(8 + int.from_bytes(start[4:], "little"))
        following = source.read(4)
    source.seek(0)
    return following


def _has_more(source: IO[bytes], size: int, file: _Forward, frames: int) -> bool:
    """Whether sound follows the `frames` that libsndfile gave."""
    if file.subtype not in SAMPLE_BYTES or file.format == "FLAC":
        return size - source.tell() > TAG_BYTES
    # A recorder that is stopped short leaves a WAV's header with a length of zero, or with an old one.
    following = _after_wav(source)
    if following is None or size - frames * file.channels * SAMPLE_BYTES[file.subtype] <= TAG_BYTES:
        return False
    return not frames or bool(following and not following.upper().startswith(TAGS))


def read_audio(path: File, part: str = "") -> Iterator[Audio]:
    """All of a file's sound, from time 0. `part` names one track, or one channel of the only track."""
    with _open(path) as source:
        if path.suffix.lower() in PACKED_SOUND:
            yield from _by_pyav(path, source, part)
            return
        # Each part may have another rate or width, and the libraries would give only the first.
        if _after_wav(source) == b"RIFF":
            raise AffectuneError(f"{path} is several WAV files end to end; join the parts in a sound editor")
        try:
            file = _Forward(source if isinstance(source, io.BytesIO) else os.dup(source.fileno()))
        except soundfile.SoundFileError as error:
            if not find_spec("av"):
                cause = getattr(error, "error_string", "no header").rstrip(".")
                raise AffectuneError(
                    f"cannot read {path} ({cause}); "
                    f"save it as WAV or FLAC, or run: {install_command('files')}"
                ) from None
            yield from _by_pyav(path, source, part)
            return
        with file:
            done, damaged = yield from _by_libsndfile(path, file, part)
            more, rate = _has_more(source, size_of(path), file, done), file.samplerate
            stated = _stated_seconds(source, file)
        if more:
            if not find_spec("av"):
                raise AffectuneError(
                    f"{path} is joined, unfinished or damaged after {done / rate:.1f} s; "
                    f"to read the rest, run: {install_command('files')}"
                )
            yield from _by_pyav(path, source, part, rate, done)
        elif damaged:
            log.warning("%s is cut off or damaged; it is read up to that point", path)
        else:
            _warn_if_cut(path, done / rate, stated)
