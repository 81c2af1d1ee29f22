import socket

import pytest
from pythonosc.osc_message import OscMessage

from affectune.sinks import open_sinks
from helpers.readings import STREAM, empty_row, household, row


@pytest.mark.parametrize(("path", "prefix"), [("", "/affectune"), ("/ann/mood", "/ann/mood")])
def test_each_value_is_a_message(path, prefix):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(30)
        with open_sinks([f"osc://localhost:{receiver.getsockname()[1]}{path}"], STREAM, live=True) as sinks:
            sinks.write([empty_row(0.5), row(1.0, state="low", marker="go", person="ann", mood="calm")])
        messages = [OscMessage(receiver.recv(1024)) for _ in range(15)]
    empty = {"time": 0.5, "usable": 0, "state": "", "person": "", "mood": ""}
    full = {"time": 1, "usable": 1, "valence": 0.25, "arousal": -0.5, "valence_sd": 0.1, "arousal_sd": 0.2}
    full |= {"state": "low", "marker": "go", "person": "ann", "mood": "calm"}
    assert [message.address for message in messages] == [f"{prefix}/{name}" for name in [*empty, *full]]
    assert [message.params[0] for message in messages] == pytest.approx([*empty.values(), *full.values()])


def test_each_of_several_people_has_an_address_and_a_turn_its_span():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(30)
        target = f"osc://localhost:{receiver.getsockname()[1]}"
        with open_sinks([target], household("ann", "Bo ë", turns=True)) as sinks:
            sinks.write(
                [row(3, 0.5, person="ann", start=0, end=2), row(6, -0.5, person="Bo ë", start=3, end=5)]
            )
        sent = {
            message.address: message.params[0]
            for message in (OscMessage(receiver.recv(1024)) for _ in range(22))
        }
    assert [sent[f"/affectune/ann/{name}"] for name in ("valence", "start", "end")] == [0.5, 0, 2]
    assert [sent[f"/affectune/Bo%20%C3%AB/{name}"] for name in ("valence", "person")] == [-0.5, "Bo ë"]
