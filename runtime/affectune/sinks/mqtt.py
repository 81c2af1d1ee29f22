"""Rows as JSON messages to an MQTT broker, and the commands that come back."""

import ipaddress
import json
import os
import re
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import checksum
from affectune.core.items import Estimate
from affectune.core.records import as_record
from affectune.sinks.sink import MAX_ROWS, PATIENCE_SECONDS, Branches, Delivery, parse_address, report_dropped
from affectune.stream.commands import obey

paho = require("paho.mqtt.client", "mqtt")
KEEPALIVE_SECONDS, MAX_RETRY_SECONDS = 15, 10
# The most messages that are sent ahead of their acknowledgements, unless the broker asks for fewer.
WINDOW = 20
MAX_COMMAND_BYTES, MAX_RUNS = 1000, 100


class Message(NamedTuple):
    topic: str
    payload: str
    # A retained message outlives the run, so it must say nothing about a person.
    retain: bool = False
    # A row waits through an outage, and is counted if it is lost. Other messages are for one connection.
    is_row: bool = False


def setting(name: str) -> str | None:
    return os.environ.get(f"AFFECTUNE_MQTT_{name}") or None


def device_name() -> str:
    """The host name, with a mark of this machine, since boards leave the factory with the same name."""
    name = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])
    machine = Path("/etc/machine-id")
    return f"{name}-{digest(machine.read_text())[:6]}" if machine.is_file() else name


def claim_topic(place: str, held: ExitStack) -> str:
    """Give this board's default topic, with a number if other runs use it at this `place`.

    The claim is a socket's abstract name, which Linux shows to every user and service, and frees at a kill.
    """
    topic = f"affectune/{device_name()}"
    if sys.platform != "linux":
        return topic
    claim = held.enter_context(socket.socket(socket.AF_UNIX))
    for number in range(1, MAX_RUNS + 1):
        with suppress(OSError):
            claim.bind(f"\0affectune {digest(place)} {number}")
            return topic if number == 1 else f"{topic}-{number}"
    raise AffectuneError("no default topic is free on this machine; end the address in /TOPIC")


def digest(text: str) -> str:
    return checksum(f"affectune {text}".encode())


def _is_this_machine(host: str) -> bool:
    """Judge by the address as written: a name may point anywhere tomorrow."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def read_target(target: str) -> tuple[str, str, int, str]:
    """Split a target into scheme, host, port and topic, and refuse one that would expose the password."""
    scheme = target.partition(":")[0].lower()
    host, port, topic = parse_address(target, 8883 if scheme.endswith("s") else 1883)
    if re.search(r"^\$|[+#]", topic) or not topic.isprintable():
        raise AffectuneError(f"cannot publish under {topic!r}; choose a topic without +, # or a leading $")
    trusted = scheme.endswith("s") or _is_this_machine(host) or setting("CLEARTEXT") in ("1", "yes", "true")
    if setting("PASSWORD") and not trusted:
        raise AffectuneError(
            f"{target} would send the password unencrypted; "
            f"use {scheme}s://, or on a network that you trust set AFFECTUNE_MQTT_CLEARTEXT=yes"
        )
    return scheme, host, port, topic


class MqttSink:
    """Publishes each row at QoS 1 and in order, from a thread that reconnects by itself.

    The queue is kept here, and each connection gets a new client. paho's own queue lets later messages
    overtake those from before the connection, and ignores the broker's Receive Maximum.
    """

    # What follows the target's own topic.
    BRANCH = ""
    # An MQTT 5 broker keeps an unretained message this long for a subscriber that is away.
    EXPIRY_SECONDS = 3600

    def __init__(self, target: str, delivery: Delivery, heeded: Iterable[str] = ()) -> None:
        """`heeded` are further topics for `_receive`, besides those of the commands."""
        scheme, self._host, self._port, topic = read_target(target)
        self._target, self._delivery, self._encrypted = target, delivery, scheme.endswith("s")
        self._branches, self._held = Branches(delivery.stream), ExitStack()
        place = f"{'localhost' if _is_this_machine(self._host) else self._host}:{self._port}{self.BRANCH}"
        self._topic = (topic or claim_topic(place, self._held)) + self.BRANCH
        self._subscriptions = [*heeded, *(f"{self._topic}/set/{name}" for name in delivery.commands)]
        # With a steady id the broker ends a stale connection at once, so its will cannot follow our "online".
        self._identity = digest(self._topic)[:23]
        # Only version 5 has expiry, and tells of a message that the broker's access list denies.
        self._protocol, self._retry_seconds = paho.MQTTv5, 1
        self._changed, self._closed = threading.Condition(), threading.Event()
        # Oldest first. The first `_in_flight` of them are sent, and leave when they are acknowledged.
        self._queue: deque[Message] = deque()
        # The window is zero except while connected.
        self._in_flight = self._window = self._dropped = 0
        self._progress = time.monotonic()
        self._in_trouble = self._denied = self._disconnected = False
        if setting("PASSWORD") and not setting("USERNAME"):
            raise AffectuneError("AFFECTUNE_MQTT_PASSWORD is set alone; set AFFECTUNE_MQTT_USERNAME too")
        try:
            self._new_client()
        except (OSError, ValueError) as error:
            settings = "AFFECTUNE_MQTT_CA, AFFECTUNE_MQTT_CERT and AFFECTUNE_MQTT_KEY"
            raise AffectuneError(f"cannot load the certificates ({error}); check {settings}") from error
        if not (self._encrypted or _is_this_machine(self._host)):
            log.warning("%s: readings travel unencrypted; %ss:// encrypts them", target, scheme)
        self._thread = threading.Thread(target=self._stay_connected, name=target, daemon=True)
        self._thread.start()

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            record = as_record(row, self._delivery.measures)
            self._send(Message(f"{self._topic_of(row.person)}/reading", json.dumps(record), is_row=True))

    def close(self) -> None:
        """Send what waits, say goodbye, and report the rows that were lost."""
        with self._changed:
            self._wait_until_fewer(1)
            lost = self._dropped + sum(message.is_row for message in self._queue)
            self._closed.set()
            self._changed.notify_all()
        self._thread.join(PATIENCE_SECONDS)  # It may be deep in a look-up or a handshake that never ends.
        self._held.close()
        if lost and not self._delivery.live:
            raise AffectuneError(f"{self._target} did not take {lost} rows; check the broker, and run again")
        report_dropped(self._target, lost)

    def _topic_of(self, person: str | None) -> str:
        return self._topic + self._branches.of(person, "/people")

    def _greeting(self) -> list[Message]:
        """Each connection's first messages."""
        return [Message(f"{self._topic}/status", "online", retain=True)]

    def _receive(self, message: Any) -> None:
        """Obey a command."""
        if message.retain:  # It would be carried out again at every start.
            log.warning("%s is retained, so it is left out; send commands without retain", message.topic)
            return
        name = message.topic.rpartition("/")[2]
        value = message.payload[:MAX_COMMAND_BYTES].decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):
            value = value if name == "person" else json.loads(value)  # A name may be a number.
        obey(self._delivery.stream, self._delivery.commands, name, value)

    def _send(self, message: Message) -> None:
        """Queue a message. With MAX_ROWS waiting, a run from files waits and a live run drops it."""
        with self._changed:
            if not self._delivery.live:
                self._wait_until_fewer(MAX_ROWS)
            if not self._queue:
                self._progress = time.monotonic()
            if len(self._queue) < MAX_ROWS:
                self._queue.append(message)
                self._changed.notify_all()
            else:
                self._dropped += message.is_row

    def _wait_until_fewer(self, messages: int) -> None:
        """Wait for the queue to shorten, but not for a broker that has taken nothing lately."""
        while len(self._queue) >= messages:
            if not self._changed.wait(self._progress + PATIENCE_SECONDS - time.monotonic()):
                return

    def _new_client(self) -> Any:
        """A client with a clean session, so that no command waits at the broker for our return."""
        callbacks = paho.CallbackAPIVersion.VERSION2
        client = paho.Client(callbacks, self._identity, protocol=self._protocol, reconnect_on_failure=False)
        client.username_pw_set(setting("USERNAME"), setting("PASSWORD"))
        if self._encrypted:
            client.tls_set(setting("CA"), setting("CERT"), setting("KEY"))
        client.will_set(f"{self._topic}/status", "offline", qos=1, retain=True)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = lambda _client, _data, _id, reasons, _more: self._check_granted(reasons[0])
        client.on_message = lambda _client, _data, message: self._receive(message)
        return client

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            try:
                client, self._disconnected = self._new_client(), False
                client.connect(self._host, self._port, KEEPALIVE_SECONDS)
                client.loop_start()
                self._publish_queue(client)
            except (OSError, ValueError) as error:
                untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
                remedy = "the host name and AFFECTUNE_MQTT_CA" if untrusted else "the address and the broker"
                self._warn(f"cannot connect ({error}); check {remedy}")
            self._closed.wait(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)

    def _publish_queue(self, client: Any) -> None:
        """Publish until the connection is lost, or is closed with a goodbye."""
        expiring = paho.Properties(paho.PacketTypes.PUBLISH)
        expiring.MessageExpiryInterval = self.EXPIRY_SECONDS
        while message := self._next_message():
            properties = None if message.retain or client.protocol != paho.MQTTv5 else expiring
            client.publish(message.topic, message.payload, 1, message.retain, properties)
        client.on_publish = None
        client.publish(f"{self._topic}/status", "offline", retain=True)
        client.disconnect()
        with self._changed:
            self._changed.wait_for(lambda: self._disconnected, PATIENCE_SECONDS)

    def _next_message(self) -> Message | None:
        """Wait for a message and for room in the window. None at the connection's end."""
        with self._changed:
            while not (self._disconnected or self._closed.is_set()):
                if self._in_flight < min(self._window, len(self._queue)):
                    self._in_flight += 1
                    return self._queue[self._in_flight - 1]
                self._changed.wait()
        return None

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, properties: Any) -> None:
        if reason == "Unsupported protocol version" and self._protocol == paho.MQTTv5:
            self._protocol, self._retry_seconds = paho.MQTTv311, 1
        elif reason.is_failure:
            self._warn(f"refused ({reason}); check AFFECTUNE_MQTT_USERNAME and AFFECTUNE_MQTT_PASSWORD")
        else:
            options = paho.SubscribeOptions(1, retainAsPublished=True) if self._protocol == paho.MQTTv5 else 1
            for topic in self._subscriptions:
                client.subscribe((topic, options))
            with self._changed:
                self._queue = deque(self._greeting() + [message for message in self._queue if message.is_row])
                self._window = min(getattr(properties, "ReceiveMaximum", WINDOW), WINDOW)
                self._changed.notify_all()
            self._retry_seconds = 1
            log.info("%s: publishing under %s", self._target, self._topic)

    def _on_disconnect(self, client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            remedy = "give each run its own topic" if reason == "Session taken over" else "see its log"
            self._warn(f"the broker ended the connection ({reason}); {remedy}")
        elif client.protocol == self._protocol:  # Otherwise it has just asked for the older protocol.
            self._warn("the broker is gone, or another device took this topic")
        with self._changed:
            self._in_flight, self._window, self._disconnected = 0, 0, True
            self._changed.notify_all()

    def _on_publish(self, _client: Any, _data: Any, _id: int, reason: Any, _properties: Any) -> None:
        self._check_granted(reason)
        with self._changed:
            message = self._queue.popleft()
            self._in_flight -= 1
            self._dropped += message.is_row and reason.is_failure
            # A broker that takes each greeting and then throws us off is not making progress.
            if not (self._in_trouble and message.retain):
                self._in_trouble, self._progress = False, time.monotonic()
            self._changed.notify_all()

    def _check_granted(self, reason: Any) -> None:
        if reason.is_failure and not self._denied:
            self._denied = True
            log.warning("%s: the broker denies a topic (%s); check its access list", self._target, reason)

    def _warn(self, trouble: str) -> None:
        """Tell of an outage, once."""
        if not (self._in_trouble or self._closed.is_set()):
            log.warning("%s: %s. Trying again meanwhile.", self._target, trouble)
        self._in_trouble = True
