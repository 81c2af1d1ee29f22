import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Tick
from affectune.sources.live import hub, mic
from affectune.sources.open import open_sources
from affectune.sources.source import Spec
from helpers.rigs import Bench, Listener, VirtualMicrophone, call_command, joined, wait_for

RATE, BLOCK, CARD_SECONDS = 48000, 4800, 400
SOUND = np.sin(np.arange(BLOCK, dtype=np.float32) / 9)


def captured(arrivals, overflows=()):
    bench = Bench("mic")
    clock, chunks = mic.AudioClock(bench.ports[0], RATE), []
    for index, bench.now in enumerate(arrivals):
        clock.deliver(SOUND, bench.now, index in overflows)
        chunks += [item for item in bench.hub.take() if isinstance(item, Audio)]
    gaps = np.array([chunk.start for chunk in chunks[1:]]) - [chunk.end for chunk in chunks[:-1]]
    return chunks[-1].end, gaps[np.abs(gaps) > 1e-6], bench.ports[0].dropped


@pytest.mark.parametrize("drift", [-1.5e-4, 1.5e-4])
def test_a_drifting_sound_card_stays_on_the_clock_without_a_gap(drift):
    arrivals = np.arange(1, 9000) * 0.1 * (1 + drift)
    end, gaps, dropped = captured(arrivals + np.random.default_rng(0).uniform(0, 0.01, len(arrivals)))
    assert end == pytest.approx(arrivals[-1], abs=0.035)
    assert not len(gaps) and not dropped


@pytest.mark.parametrize("overflows", [(50,), ()])
def test_lost_sound_is_a_counted_gap_whether_or_not_the_driver_says_so(overflows):
    arrivals = np.arange(1, 150) * 0.1 + 0.7 * (np.arange(149) >= 50)
    end, gaps, dropped = captured(arrivals, overflows)
    assert end == pytest.approx(arrivals[-1]) and gaps == pytest.approx([0.7])
    assert dropped == {"audio samples that the sound card lost": pytest.approx(0.7 * RATE, abs=2)}


def test_long_blocks_follow_a_drifting_card_too():
    bench = Bench("mic")
    clock = mic.AudioClock(bench.ports[0], RATE)
    for bench.now in np.arange(1, 1500) * 0.5 * 1.00015:
        clock.deliver(np.tile(SOUND, 5), bench.now)
        bench.hub.take()
    assert clock.end == pytest.approx(bench.now, abs=0.035) and not bench.ports[0].dropped


def test_sound_that_was_only_held_up_is_kept_whole():
    arrivals = np.arange(1, 150) * 0.1
    arrivals[50:90] = arrivals[90]
    end, gaps, dropped = captured(arrivals)
    assert end == pytest.approx(arrivals[-1]) and not len(gaps) and not dropped


def fail_one_start():
    """As a PortAudio that talks to PulseAudio itself does while the server is down."""
    import sounddevice

    start = sounddevice._initialize

    def fail():
        sounddevice._initialize = start
        raise sounddevice.PortAudioError("Error initializing PortAudio")

    sounddevice._initialize = fail
    wait_for(lambda: sounddevice._initialize is start)


class Card:
    """A stereo card with its microphone on the right. Its clock moves only when the reader waits."""

    active, samplerate = True, RATE

    def __init__(self, bench, latency, drift):
        self.bench, self.latency, self.pace = bench, latency, RATE * (1 + drift)
        self.taken, self.waits, self.delays, self.chunks = 0, 0, [], []

    def open(self, rate, block, index, channels, *_):
        self.channels = channels
        return self

    def start(self):
        self.bench.now = self.started = 0.21

    def close(self):
        pass

    @property
    def read_available(self):
        block = round(mic.BLOCK_SECONDS * RATE)
        return int((self.bench.now - self.started) * self.pace / block) * block - self.taken

    def read(self, count):
        self.taken += count
        sides = np.tile(np.int16([0, 16384]), (count, 1))[:, : self.channels]
        return sides.tobytes(), count > self.latency * RATE

    def wait(self, seconds):
        for item in self.bench.hub.take():
            if isinstance(item, Tick):
                self.delays.append(self.bench.now - item.time)
            elif isinstance(item, Audio):
                self.chunks.append(item)
        self.bench.now += seconds
        self.waits += 1

    def is_set(self):
        return self.bench.now > CARD_SECONDS


def listened_to(monkeypatch, latency=mic.BUFFER_SECONDS, drift=0.0):
    card = Card(Bench("mic"), latency, drift)
    device = {"name": "I2S", "index": 0, "max_input_channels": 2, "default_samplerate": RATE}
    portaudio = SimpleNamespace(
        RawInputStream=card.open, query_devices=lambda: [device], PortAudioError=OSError
    )
    monkeypatch.setattr(mic, "_sounddevice", lambda: portaudio)
    card.bench.ports[0].stop, card.bench.ports[0].was_connected = card, False
    mic.Microphone(Spec("mic", "i2s", {})).capture(card.bench.ports[0])
    return card


def test_a_stereo_input_is_heard_on_either_side(monkeypatch):
    assert listened_to(monkeypatch).chunks[0].values == pytest.approx(0.25)


@pytest.mark.parametrize("drift", [-1.5e-4, 0, 1.5e-4])
def test_each_row_is_read_just_after_its_end_with_few_wake_ups(monkeypatch, drift):
    card = listened_to(monkeypatch, drift=drift)
    assert len(card.delays) >= 2 * CARD_SECONDS - 1 and max(card.delays) < 0.09
    assert card.waits < 1.6 * len(card.delays) and not card.bench.ports[0].dropped


def test_a_buffer_shorter_than_a_row_never_overflows(monkeypatch):
    card = listened_to(monkeypatch, latency=0.3)
    assert max(card.delays) < 0.09 and not card.bench.ports[0].dropped


def test_an_error_that_cannot_describe_itself_is_still_told(monkeypatch):
    class HostError(OSError):
        def __str__(self):
            raise LookupError("the sound server is gone")

    def fail(*_):
        raise HostError("Unanticipated host error")

    monkeypatch.setattr(Card, "read", fail)
    with pytest.raises(OSError, match="Unanticipated host error"):
        listened_to(monkeypatch)


def hear_and_rejoin(folder):
    hub.RETRY_SECONDS = 0.05
    noise = np.random.default_rng(0).integers(1000, 20000, RATE // 2).astype(np.int16)
    soundfile.write(f"{folder}/noise.wav", noise, RATE)
    with VirtualMicrophone(folder, RATE) as server:
        os.environ.update(server.env)
        assert mic.find() == [("mic", "default, 44100 Hz")]
        with pytest.raises(AffectuneError, match="no such microphone"):
            open_sources(["mic:absent"])
        server.unplug()
        with pytest.raises(AffectuneError, match=r"cannot open mic \(.*close other programs"):
            open_sources(["mic"])  # Still listed.
        server.plug()
        with Listener(open_sources(["mic"])) as heard:
            for connections in (1, 2):
                wait_for(lambda n=connections: len(heard.events("connected")) == n)
                before = len(heard.items)
                server.play(f"{folder}/noise.wav")
                wait_for(lambda n=before: (joined(heard.items[n:], "audio", "values") > 0.03).sum() > 10000)
                server.unplug()
                wait_for(lambda n=connections: len(heard.events("lost")) == n)
                if connections == 1:
                    fail_one_start()
                server.plug()
    assert np.median(heard.values("audio")[heard.values("audio") > 0.03]) == pytest.approx(0.32, abs=0.02)


@pytest.mark.realtime
def test_a_microphone_is_heard_and_rejoins_after_its_server_is_killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pa")  # Short, for a socket's name.
    VirtualMicrophone(folder)
    done = subprocess.run(call_command(hear_and_rejoin, folder), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
