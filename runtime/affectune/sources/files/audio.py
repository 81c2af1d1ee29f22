"""Sound files in mono blocks: through libsndfile, and PyAV for what that cannot read whole."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import IO, Any

import numpy as np
import soundfile

from affectune.core.errors import AffectuneError, install_command, log, require
from affectune.core.items import Audio
from affectune.sources.files.paths import File, open_media, open_source, reading, size_of
from affectune.sources.files.roles import PACKED_SOUND
from affectune.sources.files.tables.cells import parse_unix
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
# What a WAV that is written to a pipe states as its bytes, and what libsndfile gives as unknown frames.
ENDLESS_BYTES, ENDLESS_FRAMES = 0x7FFF0000, 1 << 40
# FFmpeg also follows playlists, which name other files and addresses. These formats hold their own sound.
CONTAINERS = "wav,w64,aiff,flac,ogg,mp3,aac,caf,amr,asf,mov,matroska,avi"
OWN_SOUND_ONLY = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
DAMAGED = "%s is cut off or damaged; it is read up to that point"


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise each read ends in a seek, which is slow, glitches in MP3 and fails in a cut file."""
        return False


def mono(block: np.ndarray) -> np.ndarray:
    """Mix (samples, channels) to one, with channels in opposite phase turned over so that none cancels."""
    if block.shape[1] == 1:
        return block[:, 0]
    products = block.T @ block
    powers = products.diagonal()
    loudest = powers.argmax()
    signs = np.where(products[loudest] < OPPOSITE * np.sqrt(powers * powers[loudest]), -1, 1)
    return block @ (signs * signs[0] / len(signs)).astype(np.float32)


def _heard(path: File, block: np.ndarray, part: str, floats: bool = True) -> np.ndarray:
    """Give the channel that `part` names, counted from 1, or else the mix of all."""
    if floats:
        block[~np.isfinite(block)] = 0
        if (peak := np.abs(block).max(initial=0)) > LOUDEST:
            raise AffectuneError(f"{path} has samples of {peak:.3g}; scale the sound to lie within -1 and 1")
    number, count = {"left": "1", "right": "2"}.get(part.lower(), part), block.shape[1]
    if part and number not in map(str, range(1, count + 1)):
        raise AffectuneError(f"{path} has no channel {part!r}; give one from 1 to {count}: audio={path}:1")
    return np.ascontiguousarray(block[:, int(number) - 1]) if part else mono(block)


def _check_layout(path: File, rate: int, channels: int) -> None:
    if not AUDIO_RATES[0] <= rate <= AUDIO_RATES[1] or channels > MAX_AUDIO_CHANNELS:
        limits = f"at most {MAX_AUDIO_CHANNELS} channels at {AUDIO_RATES[0]:,} to {AUDIO_RATES[1]:,} Hz"
        raise AffectuneError(f"{path} has {channels} channels at {rate:,} Hz; convert it to {limits}")


def _warn_if_cut(path: File, seconds: float, stated: float) -> None:
    if stated - seconds > max(CUT_SECONDS, CUT_SHARE * stated * (path.suffix.lower() in (".mp3", ".aac"))):
        log.warning("%s says that it lasts %.1f s, but its sound is cut off at %.1f s", path, stated, seconds)


def open_container(path: File, source: IO[bytes], unfinished: bool = False) -> Any:
    """Open a sound or video file with PyAV. An `unfinished` WAV is read past its stated length."""
    options = {**OWN_SOUND_ONLY, "ignore_length": str(int(unfinished))}
    source.seek(0)
    with reading(path, "sound", "save it as WAV or FLAC"):
        return open_media(source, "files", container_options=options)


def creation_time(path: File) -> float | None:
    """Give the Unix seconds at which a container says that it was made."""
    with suppress(AffectuneError, KeyError, ValueError), open_source(path) as source:
        with open_container(path, source) as container:
            stated = container.metadata["creation_time"]
        return parse_unix(stated, utc=True)
    return None


def decoded_frames(path: File, track: Any) -> Iterator[Any]:
    """Decode a PyAV stream. A damaged packet, as where two files were joined, is passed over."""
    failure = require("av", "files").FFmpegError
    try:
        for packet in track.container.demux(track):
            with suppress(failure):
                yield from packet.decode()
    except failure:
        log.warning(DAMAGED, path)


def _choose_track(path: File, container: Any, part: str) -> tuple[Any, str]:
    """Find the track that `part` names by number or title. With one track, `part` is left for a channel."""
    if not (tracks := [track for track in container.streams.audio if track.codec_context]):
        raise AffectuneError(f"{path} holds no sound; check the export")
    titles = [each.metadata.get("title") or each.metadata.get("name", "untitled") for each in tracks]
    for number, (track, title) in enumerate(zip(tracks, titles, strict=True), 1):
        if part and (part.lower() == title.lower() or (part == str(number) and len(tracks) > 1)):
            return track, ""
    if len(tracks) == 1:
        return tracks[0], part
    names = ", ".join(f"{number} {title[:40]!r}" for number, title in enumerate(titles[:16], 1))
    remedy = f"name the person's by its number or title, as in audio={path}:{len(tracks)}"
    raise AffectuneError(f"{path} has {len(tracks)} sound tracks: {names}; {remedy}")


def _decoded(path: File, track: Any, rate: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield blocks of shape (samples, channels), each with its first sample, counted at `rate` with gaps."""
    av, setup = require("av", "files"), None
    held: list[np.ndarray] = []
    origin, expected, first, end = (track.container.start_time or 0) / av.time_base, 0.0, 0, 0
    for frame in decoded_frames(path, track):
        time = expected if frame.time is None else frame.time - origin
        if time < expected - RESTART_SECONDS:  # As where two files were joined.
            origin, time = origin + time - expected, expected
        expected = time + frame.samples / frame.sample_rate
        before, setup = setup, (frame.sample_rate, frame.format.name, frame.layout.name)
        gap, changed = time - end / rate > GAP_SECONDS, setup != before
        if held and (gap or changed or (end - first) * len(held[0]) >= BLOCK_SAMPLES):
            yield first, np.concatenate(held, axis=1).T
            held, first = [], end
        if gap:
            first = end = round(time * rate)
        if changed:
            _check_layout(path, frame.sample_rate, len(frame.layout.channels))
            resampler = av.AudioResampler("fltp", rate=rate)
        for resampled in resampler.resample(frame):
            held.append(resampled.to_ndarray())
            end += resampled.samples
    if held:
        yield first, np.concatenate(held, axis=1).T


def _by_pyav(path: File, source: IO[bytes], part: str, rate: int = 0, skip: int = 0) -> Iterator[Audio]:
    """Read the sound after the first `skip` samples at `rate`, which libsndfile has given."""
    with open_container(path, source, unfinished=bool(rate)) as container:
        track, part = _choose_track(path, container, part)
        rate, end = rate or track.codec_context.sample_rate or 0, 0
        _check_layout(path, rate, 1)
        stated = track.duration * track.time_base if track.duration else (container.duration or 0) / 1e6
        for first, block in _decoded(path, track, rate):
            end = first + len(block)
            if len(values := _heard(path, block, part)[max(skip - first, 0) :]):
                yield Audio(max(first, skip) / rate, rate, values)
        if not skip:  # The length of a joined file is only estimated.
            _warn_if_cut(path, end / rate, float(stated))


def _by_libsndfile(path: File, file: _Forward, part: str) -> Generator[Audio, None, tuple[int, bool]]:
    """Read as far as libsndfile can. Return the frames that it gave, and whether it met damage."""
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
            values = _heard(path, block, part, floats=file.subtype in ("FLOAT", "DOUBLE"))
            yield Audio(done / file.samplerate, file.samplerate, values)
        done += len(block)
        if len(block) < frames:
            return done, damaged


def _wav_end(source: IO[bytes]) -> tuple[int, bytes]:
    """Give the length that a WAV's header states, 0 for another format, and the first bytes past it."""
    start = source.read(8)
    stated = 8 + int.from_bytes(start[4:], "little") if start[:4] == b"RIFF" else 0
    source.seek(stated)
    following = source.read(4)
    source.seek(0)
    return stated, following


def read_audio(path: File, part: str = "") -> Iterator[Audio]:
    """Read all of a file's sound, from time 0. `part` names one track, or one channel of the only track."""
    with open_source(path) as source:
        wav_bytes, following = _wav_end(source)
        size, file = size_of(path), None
        # Each part may have another rate or width, and the libraries would give only the first.
        if following == b"RIFF" and path.suffix.lower() not in PACKED_SOUND:
            raise AffectuneError(f"{path} is several WAV files end to end; join the parts in a sound editor")
        try:
            if path.suffix.lower() not in PACKED_SOUND:
                file = _Forward(source if isinstance(source, io.BytesIO) else os.dup(source.fileno()))
        except soundfile.SoundFileError:
            _require_pyav(f"cannot read {path}; save it as WAV or FLAC, or")
        if file is None:
            yield from _by_pyav(path, source, part)
            return
        with file:
            done, damaged = yield from _by_libsndfile(path, file, part)
            rate, stated = file.samplerate, file.frames if file.frames < ENDLESS_FRAMES else 0
            if file.subtype in SAMPLE_BYTES and file.format != "FLAC":
                # A recorder that is stopped short leaves a WAV's header with a length of zero, or an old one.
                unread = size - done * file.channels * SAMPLE_BYTES[file.subtype] if wav_bytes else 0
                tagged = not following or following.upper().startswith(TAGS)
                more = unread > TAG_BYTES and not (done and tagged)
            else:
                more = size - source.tell() > TAG_BYTES
        if more:
            _require_pyav(f"{path} is joined, unfinished or damaged after {done / rate:.1f} s; to read on,")
            yield from _by_pyav(path, source, part, rate, done)
        elif damaged:
            log.warning(DAMAGED, path)
        else:  # libsndfile gives a cut WAV's length as what is left of it.
            share = size / wav_bytes if size < wav_bytes < ENDLESS_BYTES else 1
            _warn_if_cut(path, done / rate, stated / rate / share)


def _require_pyav(cause: str) -> None:
    if not find_spec("av"):
        raise AffectuneError(f"{cause} run: {install_command('files')}") from None
