"""Rows as JSON messages to an MQTT broker."""

import json
from collections.abc import Sequence

from affectune.core.items import Estimate
from affectune.core.records import as_record
from affectune.sinks.broker import Broker, Message
from affectune.sinks.sink import Delivery

# A broker keeps a row this long for a subscriber that is away.
EXPIRY_SECONDS = 3600


class MqttSink:
    def __init__(self, target: str, delivery: Delivery) -> None:
        self._broker, self._measures = Broker(target, delivery), delivery.measures
        self._broker.connect()

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            topic, payload = f"{self._broker.topic}/reading", json.dumps(as_record(row, self._measures))
            self._broker.send(Message(topic, payload, expiry=EXPIRY_SECONDS, is_row=True))

    def close(self) -> None:
        self._broker.close()
