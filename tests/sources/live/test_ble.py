"""The real bleak, against a mock BlueZ."""

import logging
import struct
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.sources.live import ble, hub
from affectune.sources.open import open_sources
from helpers.rigs import Listener, wait_for

pytest.importorskip("bleak")
from helpers import bluez
from helpers.bluez import ACC, ECG, TEMP, BlueZ, Device, acc_frame, ecg_frame, heart_rate_packet, polar_frame


def neighbour(**options):
    return Device("Polar H10 OTHER", "A0:9E:1A:00:00:02", **options)


@pytest.fixture
def room(tmp_path_factory, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "affectune")
    monkeypatch.setattr(hub, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(hub, "OPENING_SECONDS", 60)
    monkeypatch.setattr(ble, "SCAN_SECONDS", 0.5)

    def furnish(*devices):
        mock = stack.enter_context(BlueZ(tmp_path_factory.mktemp("bus"), *devices))
        monkeypatch.setenv(*next(iter(mock.env.items())))
        return mock

    with ExitStack() as stack:
        yield furnish


def test_an_h10_rejoins_after_it_powers_down_and_no_other_is_taken(room):
    mock = room(strap := Device(), other := neighbour(in_range=False))
    with Listener(open_sources(["ble"])) as heard:
        other.in_range = True
        for clock, level in [(599616000.0, -70_000), (3.0, 1200)]:
            strap.in_range = True
            wait_for(lambda: ACC in strap.streaming)
            mock.frame(strap, ecg_frame(clock, [level] * 5))
            mock.frame(strap, acc_frame(clock, [[0, -30, 1000]]))
            wait_for(lambda level=level: level in heard.values("ecg"))
            losses = len(heard.events("lost"))
            mock.power_off(strap)
            wait_for(lambda losses=losses: len(heard.events("lost")) > losses)
    assert heard.values("ecg").tolist() == [-70_000] * 5 + [1200] * 5
    assert np.diff(heard.times("ecg"))[[0, 8]] == pytest.approx(1 / 130, abs=1e-5)
    assert heard.values("acc").tolist() == [[0, -0.03, 1]] * 2
    assert not other.connections and heard.source.straps[None] == strap.address.lower()


@pytest.mark.parametrize("spec", ["ble", "ble:polar"])
def test_several_straps_are_listed_and_none_is_taken(room, spec):
    mock = room(Device(), neighbour(strength=-92))
    with pytest.raises(AffectuneError, match=r"2 straps.*1A2B3C.*-55 dBm.*OTHER.*-92 dBm.*Name yours"):
        open_sources([spec])
    assert not any(device.connections for device in mock.devices)


def test_a_lone_faint_strap_is_taken_only_by_name(room, caplog):
    room(stranger := neighbour(strength=-92), own := Device(in_range=False))
    with open_sources(["ble"]):
        assert "may be someone else's" in caplog.text
        stranger.in_range, own.in_range = False, True
        wait_for(lambda: own.connections)
    assert not stranger.connections
    stranger.in_range = True
    with open_sources(["ble:other"]):
        assert stranger.connections


@pytest.mark.realtime
def test_a_persons_strap_is_remembered_and_no_other_is_taken_for_it(room, cli, home):
    def run(spec, outcome):
        command = [sys.executable, "-m", "affectune", "run", spec, "--person", "ann"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                assert any(outcome in line for line in process.stderr)
                wait_for((home / "people/ann/strap.json").exists)
            finally:
                process.terminate()

    room(own := Device(), other := neighbour())
    cli("calibrate", "ann", "sim,seconds=60")
    run(f"ble:{own.address}", "using heart rate, ECG, movement")
    assert not own.connected and not own.streaming  # SIGTERM lets go of it.
    run("ble", "reading Polar H10 1A2B3C")
    own.in_range = False
    run("ble", f"{own.address} is not in range")
    assert not other.connections and (home / "people/ann/strap.json").stat().st_mode & 0o077 == 0


def test_a_strap_that_a_killed_run_left_connected_is_found_and_let_go_of(room):
    room(strap := Device(connected=True, streaming={ECG: b"old"}))
    assert ble.find(0.1) == [("ble:Polar H10 1A2B3C", "heart rate, A0:9E:1A:00:00:01, connected")]
    with open_sources(["ble"]):
        wait_for(lambda: ACC in strap.streaming)
        assert strap.streaming == {
            ECG: bytes.fromhex("0001 8200 0101 0e00"),
            ACC: bytes.fromhex("0001 1900 0101 1000 0201 0800"),
        }
    assert not strap.streaming and not strap.connected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refusal": 3}, "refuses ECG (not supported)"),
        ({"drops_when_ecg_starts": True}, "drops whenever ECG starts; going on with beat intervals"),
        ({"polar": {}}, "reading"),
    ],
)
def test_a_strap_without_ecg_is_read_by_its_intervals(room, caplog, options, message):
    mock = room(strap := Device(**options), neighbour())
    with Listener(open_sources(["ble:1a2b"])) as heard:
        wait_for(lambda: message in caplog.text and strap.connected and strap.notifying)
        mock.measure(strap, heart_rate_packet(80, [0.75]))
        wait_for(lambda: heard.values("rr").tolist() == [750])
    assert strap.connections == (3 if strap.drops_when_ecg_starts else 1)


def test_a_watch_without_heart_rate_is_passed_over(room, caplog):
    room(
        watch := Device("Polar Vantage", "A0:9E:1A:00:00:03", heart_rate=False),
        strap := Device(in_range=False),
    )
    with open_sources(["ble:Polar"]):
        strap.in_range = True
        wait_for(lambda: strap.streaming)
    assert watch.connections == 1 and "Polar Vantage has no heart-rate service" in caplog.text


def test_an_optical_sensor_gives_what_it_has_and_says_so(room, caplog):
    offers = {**bluez.VERITY_SENSE, TEMP: bytes.fromhex("00 01 0100")}
    mock = room(band := Device("Polar Sense", polar=offers, started_with=struct.pack("<BBf", 5, 1, 1 / 4096)))
    with Listener(open_sources(["ble"])) as heard:
        wait_for(lambda: "using heart rate, movement, skin temperature" in caplog.text)
        # One sample, then one block of two differences of four bits: (1, -1, 0) and (7, 0, -8).
        mock.frame(
            band, polar_frame(ACC, 9, 0x80, struct.pack("<3h", 0, 0, 4096) + bytes.fromhex("0402 f17080"))
        )
        mock.frame(band, polar_frame(TEMP, 9, 0, struct.pack("<f", 33.5)))
        for _ in range(10):
            mock.measure(band, heart_rate_packet(70))
        wait_for(lambda: "sends no beat intervals" in caplog.text and len(heard.values("temp")))
    assert (4096 * heard.values("acc")).tolist() == [[0, 0, 4096], [1, -1, 4096], [8, -1, 4088]]
    assert heard.values("temp").tolist() == [33.5] and "ECG" not in caplog.text


def test_an_adapter_that_is_off_is_named(room):
    room(Device()).powered = False
    for attempt in (ble.find, lambda: open_sources(["ble"])):
        with pytest.raises(AffectuneError, match=r"No powered Bluetooth adapters.*rfkill"):
            attempt()
