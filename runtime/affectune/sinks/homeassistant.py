"""A device in Home Assistant for the run, or for each of several people, announced by MQTT discovery.

The broker retains only what says nothing about a person. States, the list of names and people's own devices
are sent unretained, and again whenever Home Assistant says that it is back.
"""

import json
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, MEASURES, NO_SIGNAL, ROW_SECONDS, Audio, Estimate
from affectune.core.records import STATES
from affectune.people.store import list_people
from affectune.sinks.mqtt import Message, MqttSink, device_name, digest, setting
from affectune.sinks.sink import Delivery
from affectune.stream.commands import NOBODY, WORD_RATINGS

# Home Assistant stores every message. Numbers are sent no oftener than this.
GENTLE_SECONDS = 10.0
# A reading holds this long through a pause in speech, but not once the sensors are gone.
HOLD_SECONDS = 30.0
# An unchanged state is repeated, so that Home Assistant can tell a frozen device from a steady person.
HEARTBEAT_SECONDS = 60.0
# Home Assistant takes a moment to subscribe to what it has discovered, so the first states are repeated.
REPEATS, REPEAT_SECONDS = 3, 2.0
CONNECT_SECONDS = 10.0
# A change of these is sent at once.
URGENT = ("state", "mood", "person", "muted", "marker")
# Home Assistant refuses a state of over 255 characters.
SHORT_MARKER = "{{ value_json.marker | string | truncate(250) }}"
UNITS = {"heart_rate": "bpm", "rmssd": "ms", "conductance": "µS", "breath_rate": "/min", "movement": "g"}
Config = dict[str, Any]


class Device:
    """What Home Assistant shows under one `topic`: whoever is read, or the one `person` among several."""

    def __init__(self, topic: str, person: str | None = None) -> None:
        self.topic, self.person = topic, person
        self.recent: deque[Estimate] = deque(maxlen=round(HOLD_SECONDS / ROW_SECONDS))
        self.sent: dict[str, Any] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        self.sent_at, self.repeats = -math.inf, REPEATS

    def shows(self, key: str, name: str) -> Config:
        template = f"{{{{ value_json.{key} }}}}"
        return {"name": name, "state_topic": f"{self.topic}/state", "value_template": template}

    def is_due(self, state: dict[str, Any], time: float) -> bool:
        if any(state[key] != self.sent.get(key) for key in URGENT):
            return True
        usual = HEARTBEAT_SECONDS if state == self.sent else GENTLE_SECONDS
        return time - self.sent_at >= (REPEAT_SECONDS if self.repeats else usual)


class HomeAssistantSink(MqttSink):
    """Publishes each device's entities, and a steadied state in place of every row."""

    BRANCH = "/homeassistant"
    # Home Assistant, too, lets a state expire after this long.
    EXPIRY_SECONDS = 180

    def __init__(self, target: str, delivery: Delivery) -> None:
        self._prefix = setting("DISCOVERY") or "homeassistant"
        self._devices: dict[str, Device] = {}
        super().__init__(target, delivery, heeded=[f"{self._prefix}/status"])
        with self._changed:
            admitted = delivery.live or self._changed.wait_for(lambda: self._window, CONNECT_SECONDS)
        if not admitted:
            self.close()
            raise AffectuneError(f"{target} does not let us in; check the broker, and run again")

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            if (topic := self._topic_of(row.person)) not in self._devices:
                self._devices[topic] = Device(topic, None if topic == self._topic else row.person)
            (device := self._devices[topic]).recent.append(row)
            # Home Assistant would take an old state for the present one, so none waits for a connection.
            if self._window and device.is_due(state := self._state(device, row), row.time):
                for message in self._personal(device, state["person"]):
                    self._send(message._replace(retain=False))
                device.sent, device.sent_at, device.repeats = state, row.time, max(device.repeats - 1, 0)
                self._send(Message(f"{topic}/state", json.dumps(state)))

    def _personal(self, device: Device, shown: str) -> Iterator[Message]:
        """The entities that name someone, and must come before a state. An unchanged one is ignored."""
        if device.person and device.repeats:
            yield from (*self._sensors(device), *self._controls(device))
        elif "person" in self._delivery.commands and not device.person:
            yield self._select(device, [*(person.name for person in list_people()), shown])

    def _receive(self, message: Any) -> None:
        """Obey a command, or start afresh at Home Assistant's birth message."""
        if message.topic == f"{self._prefix}/status":
            self._start_afresh()
        else:
            super()._receive(message)

    def _start_afresh(self) -> None:
        for device in list(self._devices.values()):
            device.start_afresh()

    def _state(self, device: Device, now: Estimate) -> dict[str, Any]:
        """The latest that is known of the present person, so that a pause in speech changes nothing."""
        recent = [row for row in device.recent if row.person == now.person]
        there = {*now.signals, *(signal for signal, reason in now.reasons.items() if reason != NO_SIGNAL)}
        readings = [row for row in recent if row.encoders and not there.isdisjoint(row.signals)]
        reading = readings[-1] if readings else now
        used = sorted({signal for row in readings for signal in row.signals if signal in there})
        numbers = {axis: getattr(reading, axis) for axis in AXES}
        if self._delivery.measures:
            numbers |= {name: now.measures.get(name) for name in MEASURES}
        return {
            "state": reading.state,
            "mood": now.mood,
            **{name: None if value is None else round(float(value), 2) for name, value in numbers.items()},
            "person": now.person or NOBODY,
            "marker": next((row.marker for row in reversed(recent) if row.marker), None),
            "sensors": "+".join(used) or ("unusable" if there else NO_SIGNAL),
            "reasons": {signal: reason for signal, reason in now.reasons.items() if signal not in used},
            "muted": "ON" if self._delivery.stream.is_muted(Audio.signal) else "OFF",
        }

    def _greeting(self) -> list[Message]:
        """The retained messages: the run's own device, and a blank state in place of any left there."""
        self._start_afresh()
        blank = json.dumps({**dict.fromkeys([*URGENT, *AXES, *MEASURES, "sensors"]), "reasons": {}})
        entities = [*self._sensors(Device(self._topic)), *self._controls(Device(self._topic))]
        if self._branches.several:
            entities = [entity._replace(payload="") for entity in entities]
        return [*entities, Message(f"{self._topic}/state", blank, retain=True), *super()._greeting()]

    def _entity(self, device: Device, platform: str, key: str, offered: bool, config: Config) -> Message:
        """An entity's discovery message. Unless `offered` it is empty, which removes an earlier run's."""
        identity = f"affectune_{digest(device.topic)[:23]}"
        place = self._topic.removeprefix("affectune/").rpartition("/")[0]
        name = f"affectune {place} {device.person or ''}".rstrip()
        config = config | {
            "unique_id": f"{identity}_{key}",
            "device": {"identifiers": [identity], "name": name, "model": device_name()},
            "origin": {"name": "affectune"},
            "availability_topic": f"{self._topic}/status",
        }
        topic = f"{self._prefix}/{platform}/{identity}/{key}/config"
        return Message(topic, json.dumps(config) if offered else "", retain=True)

    def _control(self, device: Device, platform: str, key: str, command: str, config: Config) -> Message:
        config["command_topic"] = f"{self._topic}/set/{command}"
        return self._entity(device, platform, key, command in self._delivery.commands, config)

    def _sensors(self, device: Device) -> Iterator[Message]:
        word = {"device_class": "enum", "options": STATES, "icon": "mdi:emoticon-outline"}
        number = {"state_class": "measurement"}
        sensors: dict[str, Config] = {
            **dict.fromkeys(("state", "mood"), word),
            **dict.fromkeys(AXES, number),
            "person": {"icon": "mdi:account"},
            "marker": {"icon": "mdi:flag", "value_template": SHORT_MARKER},
            "sensors": {
                "json_attributes_topic": f"{device.topic}/state",
                "json_attributes_template": "{{ value_json.reasons | tojson }}",
            },
            **{key: {**number, "name": MEASURES[key][0], "unit_of_measurement": UNITS[key]} for key in UNITS},
        }
        for key, more in sensors.items():
            config = {**device.shows(key, key.capitalize()), "expire_after": self.EXPIRY_SECONDS, **more}
            yield self._entity(device, "sensor", key, self._delivery.measures or key not in MEASURES, config)

    def _controls(self, device: Device) -> Iterator[Message]:
        yield self._control(device, "switch", "mute", "mute", device.shows("muted", "Mute microphone"))
        if not device.person:
            yield self._select(device, [])
        for word in (*WORD_RATINGS, "undo"):
            name = "Undo rating" if word == "undo" else f"I feel {word}"
            press = json.dumps({"word": word, "person": device.person}) if device.person else word
            config = {"name": name, "payload_press": press}
            yield self._control(device, "button", f"rate_{word}", "rating", config)

    def _select(self, device: Device, names: Sequence[str]) -> Message:
        config = {"options": list(dict.fromkeys([NOBODY, *names])), **device.shows("person", "Wearer")}
        return self._control(device, "select", "wearer", "person", config)
