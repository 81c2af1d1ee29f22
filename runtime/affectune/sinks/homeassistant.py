"""One device in Home Assistant, announced by MQTT discovery, whose state is sent when it changes.

The broker retains only what says nothing about a person. States and the list of names are sent unretained,
and again whenever Home Assistant says that it is back.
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
from affectune.sinks.mqtt import Message, MqttSink, device_name, setting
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
URGENT = ("state", "person", "muted", "marker")
# Home Assistant refuses a state of over 255 characters.
SHORT_MARKER = "{{ value_json.marker | string | truncate(250) }}"
UNITS = {"heart_rate": "bpm", "rmssd": "ms", "conductance": "µS", "breath_rate": "/min", "movement": "g"}


class HomeAssistantSink(MqttSink):
    """Publishes a device's entities, and a steadied state in place of every row."""

    BRANCH = "/homeassistant"
    # Home Assistant, too, lets a state expire after this long.
    EXPIRY_SECONDS = 180

    def __init__(self, target: str, delivery: Delivery) -> None:
        self._prefix = setting("DISCOVERY") or "homeassistant"
        self._recent: deque[Estimate] = deque(maxlen=round(HOLD_SECONDS / ROW_SECONDS))
        self._sent: dict[str, Any] = {}
        self._sent_at, self._repeats = -math.inf, REPEATS
        super().__init__(target, delivery, heeded=[f"{self._prefix}/status"])
        with self._changed:
            admitted = delivery.live or self._changed.wait_for(lambda: self._window, CONNECT_SECONDS)
        if not admitted:
            self.close()
            raise AffectuneError(f"{target} does not let us in; check the broker, and run again")

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            self._recent.append(row)
            # Home Assistant would take an old state for the present one, so none waits for a connection.
            if self._window and self._is_due(state := self._state(row), row.time):
                self._sent, self._sent_at, self._repeats = state, row.time, max(self._repeats - 1, 0)
                # First, as Home Assistant refuses a person who is not listed. It ignores an unchanged list.
                if "person" in self._delivery.commands:
                    names = [*(person.name for person in list_people()), state["person"]]
                    self._send(self._select(names)._replace(retain=False))
                self._send(Message(f"{self._topic}/state", json.dumps(state)))

    def _receive(self, message: Any) -> None:
        """Obey a command, or start afresh at Home Assistant's birth message."""
        if message.topic == f"{self._prefix}/status":
            self._sent_at, self._repeats = -math.inf, REPEATS
        else:
            super()._receive(message)

    def _is_due(self, state: dict[str, Any], time: float) -> bool:
        if any(state[key] != self._sent.get(key) for key in URGENT):
            return True
        usual = HEARTBEAT_SECONDS if state == self._sent else GENTLE_SECONDS
        return time - self._sent_at >= (REPEAT_SECONDS if self._repeats else usual)

    def _state(self, now: Estimate) -> dict[str, Any]:
        """The latest that is known of the present person, so that a pause in speech changes nothing."""
        recent = [row for row in self._recent if row.person == now.person]
        there = {*now.signals, *(signal for signal, reason in now.reasons.items() if reason != NO_SIGNAL)}
        readings = [row for row in recent if row.encoders and not there.isdisjoint(row.signals)]
        reading = readings[-1] if readings else now
        used = sorted({signal for row in readings for signal in row.signals if signal in there})
        numbers = {axis: getattr(reading, axis) for axis in AXES}
        if self._delivery.measures:
            numbers |= {name: now.measures.get(name) for name in MEASURES}
        return {
            "state": reading.state,
            **{name: None if value is None else round(float(value), 2) for name, value in numbers.items()},
            "person": now.person or NOBODY,
            "marker": next((row.marker for row in reversed(recent) if row.marker), None),
            "sensors": "+".join(used) or ("unusable" if there else NO_SIGNAL),
            "reasons": {signal: reason for signal, reason in now.reasons.items() if signal not in used},
            "muted": "ON" if self._delivery.stream.is_muted(Audio.signal) else "OFF",
        }

    def _greeting(self) -> list[Message]:
        """The retained messages: every entity, and a blank state in place of any that was left there."""
        self._sent_at, self._repeats = -math.inf, REPEATS
        blank = json.dumps({**dict.fromkeys([*URGENT, *AXES, *MEASURES, "sensors"]), "reasons": {}})
        entities = [*self._sensors(), *self._controls()]
        return [*entities, Message(f"{self._topic}/state", blank, retain=True), *super()._greeting()]

    def _entity(self, platform: str, key: str, offered: bool, config: dict[str, Any]) -> Message:
        """An entity's discovery message. Unless `offered` it is empty, which removes an earlier run's."""
        identity = f"affectune_{self._identity}"
        place = self._topic.removeprefix("affectune/").rpartition("/")[0]
        config = config | {
            "unique_id": f"{identity}_{key}",
            "device": {"identifiers": [identity], "name": f"affectune {place}", "model": device_name()},
            "origin": {"name": "affectune"},
            "availability_topic": f"{self._topic}/status",
        }
        topic = f"{self._prefix}/{platform}/{identity}/{key}/config"
        return Message(topic, json.dumps(config) if offered else "", retain=True)

    def _control(self, platform: str, key: str, command: str, **config: Any) -> Message:
        config["command_topic"] = f"{self._topic}/set/{command}"
        return self._entity(platform, key, command in self._delivery.commands, config)

    def _shows(self, key: str, name: str) -> dict[str, Any]:
        template = f"{{{{ value_json.{key} }}}}"
        return {"name": name, "state_topic": f"{self._topic}/state", "value_template": template}

    def _sensors(self) -> Iterator[Message]:
        number = {"state_class": "measurement"}
        sensors: dict[str, dict[str, Any]] = {
            "state": {"device_class": "enum", "options": STATES, "icon": "mdi:emoticon-outline"},
            **dict.fromkeys(AXES, number),
            "person": {"icon": "mdi:account"},
            "marker": {"icon": "mdi:flag", "value_template": SHORT_MARKER},
            "sensors": {
                "json_attributes_topic": f"{self._topic}/state",
                "json_attributes_template": "{{ value_json.reasons | tojson }}",
            },
            **{key: {**number, "name": MEASURES[key][0], "unit_of_measurement": UNITS[key]} for key in UNITS},
        }
        for key, more in sensors.items():
            config = {**self._shows(key, key.capitalize()), "expire_after": self.EXPIRY_SECONDS, **more}
            yield self._entity("sensor", key, self._delivery.measures or key not in MEASURES, config)

    def _controls(self) -> Iterator[Message]:
        yield self._control("switch", "mute", "mute", **self._shows("muted", "Mute microphone"))
        yield self._select([])
        for word in WORD_RATINGS:
            yield self._control("button", f"rate_{word}", "rating", name=f"I feel {word}", payload_press=word)
        yield self._control("button", "rate_undo", "rating", name="Undo rating", payload_press="undo")

    def _select(self, names: Sequence[str]) -> Message:
        options = list(dict.fromkeys([NOBODY, *names]))
        return self._control("select", "wearer", "person", options=options, **self._shows("person", "Wearer"))
