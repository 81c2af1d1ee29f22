import logging

import pytest

from helpers.brokers import Mosquitto


@pytest.fixture
def broker(tmp_path, caplog):
    caplog.set_level(logging.INFO, "affectune")
    broker = Mosquitto(tmp_path)
    yield broker
    broker.stop()
