import socket

import pytest
from pythonosc.osc_message import OscMessage

from affectune.sinks import open_sinks
from readings import ENCODERS, empty_row, row


@pytest.mark.parametrize(("path", "prefix"), [("", "/affectune"), ("/ann/mood", "/ann/mood")])
def test_each_number_is_a_message(path, prefix):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(30)
        with open_sinks([f"osc://localhost:{receiver.getsockname()[1]}{path}"], ENCODERS, live=True) as sinks:
            sinks.write([empty_row(0.5), row(1.0)])
        messages = [OscMessage(receiver.recv(1024)) for _ in range(8)]
    names = ["time", "usable", "time", "usable", "valence", "arousal", "valence_sd", "arousal_sd"]
    assert [message.address for message in messages] == [f"{prefix}/{name}" for name in names]
    assert [message.params[0] for message in messages] == pytest.approx([0.5, 0, 1, 1, 0.25, -0.5, 0.1, 0.2])
