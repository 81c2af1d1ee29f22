"""A real MQTT broker on loopback."""

import getpass
import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import paho.mqtt.client as paho
import pytest

from helpers.rigs import wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


class Mosquitto:
    """Mosquitto with an open port for the test's own listener, and a port for the product."""

    def __init__(self, folder):
        if not MOSQUITTO:
            pytest.skip("needs mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            self.open_port, self.port = one.getsockname()[1], two.getsockname()[1]
        self.folder, self.url = folder, f"mqtt://127.0.0.1:{self.port}"
        self.heard, self.process, self.listener = [], None, None

    def start(self, settings="allow_anonymous true"):
        (self.folder / "conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL)
        wait_for(self._listening)
        subscribed = []
        self.listener = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.listener.on_message = lambda _, __, message: self.heard.append((message.topic, message.payload))
        self.listener.on_subscribe = lambda *_: subscribed.append(True)
        self.listener.connect("127.0.0.1", self.open_port)
        self.listener.subscribe("#")
        self.listener.loop_start()
        wait_for(lambda: subscribed)

    def stop(self):
        if self.process:
            self.listener.disconnect()
            self.listener.loop_stop()
            self.process.kill()
            self.process.wait()

    def publish(self, topic, payload, retain=False):
        self.listener.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    def on(self, ending):
        return [payload for topic, payload in self.heard if topic.endswith(ending)]

    def status(self):
        """The latest status heard. None before the first, and after a test has cleared `heard`."""
        return next(reversed(self.on("/status")), None)

    def times(self):
        return [json.loads(payload)["time"] for payload in self.on("/reading")]

    def retained(self):
        """What a subscriber who comes now is handed, by topic."""
        late, handed = paho.Client(paho.CallbackAPIVersion.VERSION2), {}
        late.on_message = lambda _, __, message: handed.update({message.topic: message})
        late.connect("127.0.0.1", self.open_port)
        late.subscribe("#")
        late.publish("end", "of the retained messages")
        wait_for(lambda: late.loop(0.1) or "end" in handed, pause=0)
        late.disconnect()
        return {topic: message.payload for topic, message in handed.items() if message.retain}

    @contextmanager
    def behind(self, answer=lambda packet: None, delay=0.0):
        """Yield the address of a relay to this broker, which plays another broker's habits.

        `answer` sees each packet, in either direction. Bytes that it returns go to the client in place of
        the packet, and end the connection. The broker's packets come `delay` seconds late.
        """

        def relay(client, *_):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as real:
                while packet := _read_packet(end := select.select([client, real], [], [])[0][0]):
                    if last := answer(packet):
                        return client.sendall(last)
                    time.sleep(delay if end is real else 0)
                    (client if end is real else real).sendall(packet)

        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"mqtt://127.0.0.1:{server.server_address[1]}"
            finally:
                server.shutdown()

    def _listening(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.open_port))


def refuse_version_5(packet):
    return b"\x20\x02\x00\x01" if b"MQTT\x05" in packet else None


def _read_packet(connection):
    packet, length, shift = connection.recv(1), 0, 0
    while packet and (byte := connection.recv(1)):
        packet, length, shift = packet + byte, length | (byte[0] & 127) << shift, shift + 7
        if byte[0] < 128:
            return packet + (connection.recv(length, socket.MSG_WAITALL) if length else b"")
    return b""
