"""A connection to an MQTT broker: its login, availability, lost messages, and the commands that come back."""

import ipaddress
import json
import os
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import checksum
from affectune.sinks.address import parse_address
from affectune.sinks.queued import MAX_ROWS, PATIENCE_SECONDS, report_dropped
from affectune.sinks.sink import Delivery
from affectune.stream.commands import obey

KEEPALIVE_SECONDS = 15
MAX_RETRY_SECONDS = 10
# The most messages that are sent ahead of their acknowledgements, unless the broker asks for fewer.
WINDOW = 20
MAX_COMMAND_BYTES = 1000


class Message(NamedTuple):
    topic: str
    payload: str
    # A retained message outlives the run, so it must say nothing about a person.
    retain: bool = False
    # Seconds for which an MQTT 5 broker may queue it for an absent subscriber; 0 sets no limit.
    expiry: int = 0
    # It waits through an outage, and is counted if it is lost. Other messages are for one connection only.
    is_row: bool = False


def device_name() -> str:
    """The host name, with a mark of this machine, since boards leave the factory with the same name."""
    name = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])
    machine = Path("/etc/machine-id")
    return f"{name}-{_digest(machine.read_text())[:6]}" if machine.is_file() else name


def _digest(text: str) -> str:
    return checksum(f"affectune {text}".encode())


def setting(name: str) -> str | None:
    return os.environ.get(f"AFFECTUNE_MQTT_{name}") or None


def _is_this_machine(host: str) -> bool:
    """By the address as written: a name may point anywhere tomorrow."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_target(target: str) -> tuple[Any, str, str, int, str]:
    """paho's module, and the scheme, host, port and topic."""
    scheme = target.partition(":")[0].lower()
    host, port, topic = parse_address(target, 8883 if scheme.endswith("s") else 1883)
    if re.search(r"^\$|[+#]", topic) or not topic.isprintable():
        raise AffectuneError(f"cannot publish under {topic!r}; choose a topic without +, # or a leading $")
    if setting("PASSWORD") and not (scheme.endswith("s") or _is_this_machine(host) or _allows_cleartext()):
        raise AffectuneError(
            f"{target} would send the password unencrypted; "
            f"use {scheme}s://, or on a network that you trust set AFFECTUNE_MQTT_CLEARTEXT=yes"
        )
    if setting("PASSWORD") and not setting("USERNAME"):
        raise AffectuneError("AFFECTUNE_MQTT_PASSWORD is set alone; set AFFECTUNE_MQTT_USERNAME too")
    return require("paho.mqtt.client", "mqtt"), scheme, host, port, topic


def _allows_cleartext() -> bool:
    return setting("CLEARTEXT") in ("1", "yes", "true")


class Broker:
    """Sends messages to an MQTT broker at QoS 1 and in order, from a thread that reconnects by itself.

    The queue is kept here, and each connection gets a new client. paho's own queue lets later messages
    overtake those from before the connection, and ignores the broker's Receive Maximum.
    """

    def __init__(self, target: str, delivery: Delivery, branch: str = "") -> None:
        """`topic` is the target's own, or one for this device, and then `branch`."""
        self._mqtt, scheme, self._host, self._port, topic = read_target(target)
        self._target, self._delivery, self._encrypted = target, delivery, scheme.endswith("s")
        self.topic = (topic or f"affectune/{device_name()}") + branch
        # With a steady id the broker ends a stale connection at once, so its will cannot follow our "online".
        self.identity = _digest(self.topic)[:23]
        self.connected, self._closed, self._ended = threading.Event(), threading.Event(), threading.Event()
        # Only version 5 tells of a message that the broker's access list denies.
        self._protocol = self._mqtt.MQTTv5
        self._changed = threading.Condition()
        # Oldest first. The first `_in_flight` of them are sent, and leave when they are acknowledged.
        self._queue: deque[Message] = deque()
        self._in_flight = self._window = self._dropped = 0
        self._progress, self._retry_seconds = time.monotonic(), 1
        self._in_trouble = self._denied = False
        try:
            self._new_client()
        except (OSError, ValueError) as error:
            raise AffectuneError(
                f"cannot load the certificates ({error}); "
                "check AFFECTUNE_MQTT_CA, AFFECTUNE_MQTT_CERT and AFFECTUNE_MQTT_KEY"
            ) from error
        if not (self._encrypted or _is_this_machine(self._host)):
            log.warning("%s: readings travel unencrypted; %ss:// encrypts them", target, scheme)

    def connect(
        self,
        announce: Callable[[], Iterable[Message]] = list,
        listeners: Mapping[str, Callable[[Any], None]] = {},
    ) -> None:
        """Start connecting. `announce` gives each connection's first messages; `listeners` are by topic."""
        commands = {f"{self.topic}/set/{name}": self._obey for name in self._delivery.commands}
        self._announce, self._listeners = announce, {**listeners, **commands}
        self._thread = threading.Thread(target=self._stay_connected, name=self._target, daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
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

    def close(self) -> None:
        """Send what waits, say goodbye, and report the rows that were lost."""
        with self._changed:
            self._wait_until_fewer(1)
            lost = self._dropped + sum(message.is_row for message in self._queue)
            self._closed.set()
            self._changed.notify_all()
        self._thread.join(PATIENCE_SECONDS)  # It may be deep in a look-up or a handshake that never ends.
        if lost and not self._delivery.live:
            raise AffectuneError(f"{self._target} did not take {lost} rows; check the broker, and run again")
        report_dropped(self._target, lost)

    def _wait_until_fewer(self, messages: int) -> None:
        """Wait for the queue to shorten, but not for a broker that has taken nothing lately."""
        while len(self._queue) >= messages:
            if not self._changed.wait(self._progress + PATIENCE_SECONDS - time.monotonic()):
                return

    def _new_client(self) -> Any:
        client = self._mqtt.Client(
            self._mqtt.CallbackAPIVersion.VERSION2,
            self.identity,
            protocol=self._protocol,
            reconnect_on_failure=False,
        )
        client.username_pw_set(setting("USERNAME"), setting("PASSWORD"))
        if self._encrypted:
            client.tls_set(setting("CA"), setting("CERT"), setting("KEY"))
        client.will_set(f"{self.topic}/status", "offline", qos=1, retain=True)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = lambda _client, _data, _id, reasons, _more: self._check_granted(reasons[0])
        client.on_message = lambda _client, _data, message: self._on_message(message)
        return client

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            self._ended.clear()
            try:
                # A new client starts a clean session, so no command waits at the broker for our return.
                client = self._new_client()
                client.connect(self._host, self._port, KEEPALIVE_SECONDS)
            except (OSError, ValueError) as error:
                untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
                remedy = "the host name and AFFECTUNE_MQTT_CA" if untrusted else "the address and the broker"
                self._warn(f"cannot connect ({error}); check {remedy}")
            else:
                client.loop_start()
                self._send_queue(client)
            self._closed.wait(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)

    def _send_queue(self, client: Any) -> None:
        """Publish until the connection is lost, or closed with a goodbye."""
        while message := self._next_message():
            properties = None
            if message.expiry and client.protocol == self._mqtt.MQTTv5:
                properties = self._mqtt.Properties(self._mqtt.PacketTypes.PUBLISH)
                properties.MessageExpiryInterval = message.expiry
            client.publish(message.topic, message.payload, 1, message.retain, properties)
        if not self._ended.is_set():
            client.on_publish = None
            client.publish(f"{self.topic}/status", "offline", retain=True)
            client.disconnect()
            self._ended.wait(PATIENCE_SECONDS)

    def _next_message(self) -> Message | None:
        """Wait for a message and for room in the window. None at the connection's end."""
        with self._changed:
            while not (self._ended.is_set() or self._closed.is_set()):
                if self._in_flight < min(self._window, len(self._queue)):
                    self._in_flight += 1
                    return self._queue[self._in_flight - 1]
                self._changed.wait()
        return None

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, properties: Any) -> None:
        if reason == "Unsupported protocol version" and self._protocol == self._mqtt.MQTTv5:
            self._protocol, self._retry_seconds = self._mqtt.MQTTv311, 1
            return
        if reason.is_failure:
            self._warn(f"refused ({reason}); check AFFECTUNE_MQTT_USERNAME and AFFECTUNE_MQTT_PASSWORD")
            return
        for topic in self._listeners:
            if client.protocol == self._mqtt.MQTTv5:
                client.subscribe(topic, options=self._mqtt.SubscribeOptions(qos=1, retainAsPublished=True))
            else:
                client.subscribe(topic, qos=1)
        greeting = [*self._announce(), Message(f"{self.topic}/status", "online", retain=True)]
        with self._changed:
            self._queue = deque([*greeting, *(message for message in self._queue if message.is_row)])
            self._window, self._retry_seconds = min(getattr(properties, "ReceiveMaximum", WINDOW), WINDOW), 1
            self.connected.set()
            self._changed.notify_all()
        log.info("%s: publishing under %s", self._target, self.topic)

    def _on_disconnect(self, client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        if reason == "Session taken over":
            self._warn("another run took this topic; give each its own")
        elif flags.is_disconnect_packet_from_server and reason.is_failure:
            self._warn(f"the broker ended the connection ({reason}); see its log")
        elif client.protocol == self._protocol:  # Otherwise it has just asked for the older protocol.
            self._warn("the broker is gone, or another device took this topic")
        with self._changed:
            self._in_flight = self._window = 0
            self.connected.clear()
            self._ended.set()
            self._changed.notify_all()

    def _on_publish(self, _client: Any, _data: Any, _id: int, reason: Any, _properties: Any) -> None:
        self._check_granted(reason)
        with self._changed:
            message = self._queue.popleft()
            self._in_flight -= 1
            self._dropped += message.is_row and reason.is_failure
            # A broker that takes each greeting and then throws us off is not making progress.
            self._in_trouble = self._in_trouble and message.retain
            if not self._in_trouble:
                self._progress = time.monotonic()
            self._changed.notify_all()

    def _on_message(self, message: Any) -> None:
        if listener := self._listeners.get(message.topic):
            listener(message)

    def _obey(self, message: Any) -> None:
        if message.retain:  # It would be carried out again at every start.
            log.warning("%s is retained, so it is left out; send commands without retain", message.topic)
            return
        name = message.topic.rpartition("/")[2]
        value = message.payload[:MAX_COMMAND_BYTES].decode(errors="replace").strip()
        if name != "person":  # A name may be a number.
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        obey(self._delivery.stream, self._delivery.commands, name, value)

    def _check_granted(self, reason: Any) -> None:
        if reason.is_failure and not self._denied:
            self._denied = True
            log.warning("%s: the broker denies a topic (%s); check its access list", self._target, reason)

    def _warn(self, trouble: str) -> None:
        """Tell of an outage, once."""
        if not (self._in_trouble or self._closed.is_set()):
            log.warning("%s: %s. Trying again meanwhile.", self._target, trouble)
        self._in_trouble = True
