import logging
import signal
import subprocess
import time

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.sources.live import hub, lsl, port
from affectune.sources.live.lsl import choose_channels
from affectune.sources.open import open_sources
from helpers.rigs import Listener, call_command, call_offline, wait_for


def send(level):
    import pylsl

    def outlet(name, kind, labels, rate, form="float32"):
        info = pylsl.StreamInfo(name, kind, len(labels), rate, form, "")
        channels = info.desc().append_child("channels")
        for label in labels:
            channels.append_child("channel").append_child_value("label", label)
        return pylsl.StreamOutlet(info)

    board = outlet("Ann's board", "Mixed", ["seq", "ECG", "GSR (kOhm)"], 100)
    face = outlet("face", "Features", ["AU1", "AU2"], 20)
    markers = outlet("task", "Markers", [""], 0, "string")
    unnamed = outlet("amp", "EEG", ["a", "b"], 100)
    start = pylsl.local_clock()
    for step in range(1, 6000):
        stamp = start + step / 20
        time.sleep(max(stamp - pylsl.local_clock(), 0))
        board.push_chunk([[step, 5 * step + index, 1000 / float(level)] for index in range(5)], stamp)
        face.push_sample([step, -step], stamp + 1.7e9)  # Stamped from another clock, as people do.
        unnamed.push_sample([1, 2], stamp)
        markers.push_sample([f"step {step}"], stamp)


def receive():
    hub.RETRY_SECONDS, port.SILENCE_SECONDS = 0.05, 1.0
    sender = subprocess.Popen(call_command(send, 3))
    try:
        wait_for(lambda: ("lsl:amp", "EEG, 2 channel(s), 100 Hz") in lsl.find(0.3))
        with (
            pytest.raises(AffectuneError, match=r"channels: a, b.*signal="),
            open_sources(["lsl:amp"]) as source,
        ):
            list(source.items())
        specs = ["lsl:Ann's board", "lsl:face", "lsl:task", "lsl:amp,signal=resp,channel=2"]
        with Listener(open_sources(specs)) as heard:
            wait_for(lambda: len(heard.values("face.features")) > 15 and len(heard.values("resp")))
            wait_for(lambda: len(heard.values("ecg")) > 80 and len(heard.events("marker")) > 15)
            check_alignment(heard)

            sender.send_signal(signal.SIGSTOP)
            wait_for(
                lambda: any("nothing has come" in event.data["reason"] for event in heard.events("lost"))
            )
            sender.kill()
            sender = subprocess.Popen(call_command(send, 4))
            wait_for(lambda: 4 in heard.values("eda"))
            wait_for(
                lambda: sum(event.data["source"] == "lsl:task" for event in heard.events("connected")) > 1
            )
        assert (np.diff(heard.times("ecg")) > 0).all()
        assert set(heard.source.signals) == {"ecg", "eda", "face.features", "resp"}
        assert set(heard.values("resp")) == {2}
    finally:
        sender.kill()


def check_alignment(heard):
    """What was stamped together lies together."""
    ecg = dict(zip(heard.values("ecg"), heard.times("ecg"), strict=False))
    face = dict(zip(heard.values("face.features")[:, 0], heard.times("face.features"), strict=False))
    marked = {int(event.data["label"].split()[1]): event.time for event in heard.events("marker")}
    for steps, tolerance in [(marked, 0.02), (face, 1.0)]:
        apart = [time - ecg[5 * step + 4] for step, time in steps.items() if 5 * step + 4 in ecg]
        assert abs(np.median(apart)) < tolerance
    assert {item.columns for item in heard.items if hasattr(item, "columns")} == {(), ("AU1", "AU2")}


@pytest.mark.realtime
def test_signals_features_and_markers_come_from_another_process_that_hangs_dies_and_returns():
    call_offline(receive)


def share_a_name():
    import pylsl

    def outlet(kind, identity, channels=1):
        return pylsl.StreamOutlet(pylsl.StreamInfo("band", kind, channels, 20, "float32", identity))

    def push(sender, value, signal, stamp=0.0):
        sender.push_sample(value, stamp)
        return value[-1] in heard.values(signal)

    logging.basicConfig()
    hub.RETRY_SECONDS, hub.OPENING_SECONDS = 0.05, 60
    ann, bob, movement = outlet("EDA", "ann"), outlet("EDA", "bob"), outlet("ACC", "ann", 3)
    wait_for(lambda: len(lsl.find()) == 3)
    with pytest.raises(
        AffectuneError, match=r"3 streams.*lsl:band,type=ACC,id=ann; lsl:band,type=EDA,id=ann"
    ):
        open_sources(["lsl:band"])
    with Listener(open_sources(["lsl:band,type=ACC"])) as heard:
        wait_for(
            lambda: push(movement, [0, 0, 1], "acc", 1000 * pylsl.local_clock()) and len(heard.items) > 12
        )
    assert heard.values("acc").shape[1] == 3 and np.diff(heard.times("acc")).max() < 5
    bob = movement = None
    with Listener(open_sources(["lsl:band"])) as heard:
        wait_for(lambda ann=ann: push(ann, [3], "eda"))
        bob = outlet("EDA", "bob")
        del ann
        wait_for(lambda: heard.events("lost"))
        assert not any(time.sleep(0.1) or push(bob, [9], "eda") for _ in range(20))
        ann = outlet("EDA", "ann")
        wait_for(lambda: push(ann, [4], "eda"))


@pytest.mark.realtime
def test_streams_that_share_a_name_are_told_apart_and_never_swapped():
    call_offline(share_a_name)


@pytest.mark.parametrize(
    ("name", "kind", "labels", "options", "expected"),
    [
        ("Muse", "PPG", "PPG1 PPG2 PPG3", (), {"ppg": 1}),
        ("Muse", "ACC", "X Y Z", (), {"acc": [0, 1, 2]}),
        ("OpenSignals", "", "nSeq ECGBIT0 EDABITREV1 RESPBIT2", (), {"ecg": 1, "eda": 2, "resp": 3}),
        ("PPG_IR", "PPGInfrared", "0", (), {"ppg": 0}),
        ("board", "", "PPG_RED PPG_IR Temp AccX AccY AccZ", (), {"ppg": 1, "temp": 2, "acc": [3, 4, 5]}),
        ("amp", "EEG", "a b c d", ("acc", "2"), {"acc": [1, 2, 3]}),
    ],
)
def test_channels_as_real_senders_label_them(name, kind, labels, options, expected):
    assert choose_channels(name, kind, tuple(labels.split()), *options) == expected


def test_two_skin_sensors_in_one_stream_are_not_guessed_between():
    with pytest.raises(AffectuneError, match=r"eda in several channels.*channel=EDA1"):
        choose_channels("pair", "", ("EDA1", "EDA2"))
