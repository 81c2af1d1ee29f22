import logging
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import paho.mqtt.client as paho
import pytest

from affectune.core.errors import AffectuneError
from affectune.sinks import mqtt as connection
from affectune.sinks import open_sinks
from helpers.brokers import refuse_version_5
from helpers.readings import STREAM, household, row, rows
from helpers.rigs import call_command, call_offline, wait_for

# The first byte of a packet.
CONNACK, PUBLISH_QOS_1, PUBACK = 0x20, 0x32, 0x40


def test_a_file_run_loses_no_row_and_says_goodbye(broker, monkeypatch):
    monkeypatch.setattr(connection, "MAX_ROWS", 30)
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    broker.start()
    with open_sinks([broker.url], STREAM) as sinks:
        sinks.write(rows(200))
    wait_for(lambda: broker.on("/status") == [b"online", b"offline"])
    assert broker.times() == [row.time for row in rows(200)]
    assert {topic.rpartition("/")[0] for topic, _ in broker.heard} == {
        f"affectune/{connection.device_name()}"
    }


def publish_for_ever(url):
    with open_sinks([url], STREAM, live=True):
        time.sleep(100)


def test_a_second_run_gets_the_next_default_topic_and_a_kill_frees_the_first(broker):
    def topic_of_a_run():
        broker.heard.clear()
        with open_sinks([broker.url.replace("127.0.0.1", "localhost")], STREAM) as sinks:
            sinks.write(rows(1))
        return wait_for(lambda: [topic for topic, _ in broker.heard if topic.endswith("/reading")])[0]

    broker.start()
    with subprocess.Popen(call_command(publish_for_ever, broker.url)) as first:
        try:
            wait_for(lambda: broker.heard)
            assert topic_of_a_run() == f"affectune/{connection.device_name()}-2/reading"
        finally:
            first.kill()
    assert topic_of_a_run() == topic_of_a_run() == f"affectune/{connection.device_name()}/reading"


def test_each_of_several_people_has_a_topic_which_stays_when_the_other_is_deleted(broker):
    broker.start()
    with open_sinks([f"{broker.url}/lab"], stream := household("ann", "Zoë+1")) as sinks:
        sinks.write([row(0.5, person="ann"), row(0.5, person="Zoë+1")])
        stream.people = ("ann",)
        sinks.write([row(1.0, person="ann")])
    wait_for(lambda: len(broker.heard) == 5)
    topics = [topic for topic, _ in broker.heard[1:-1]]
    assert topics == [f"lab/people/{name}/reading" for name in ("ann", "Zo%C3%AB%2B1", "ann")]
    assert broker.retained().keys() == {"lab/status"}


def test_the_will_tells_of_a_killed_device(broker):
    broker.start()
    with subprocess.Popen(call_command(publish_for_ever, f"{broker.url}/lab/bench 1")) as device:
        wait_for(lambda: broker.heard)
        device.kill()
    wait_for(lambda: len(broker.heard) == 2)
    assert broker.heard == [("lab/bench 1/status", b"online"), ("lab/bench 1/status", b"offline")]


def test_rows_wait_for_a_broker_that_is_down(broker, caplog, monkeypatch):
    # The listener must be there before the product is back.
    listening = []
    reconnect = paho.Client.reconnect

    def held(client):
        if client is not broker.listener and "cannot connect" in caplog.text:
            wait_for(lambda: listening)
        return reconnect(client)

    monkeypatch.setattr(paho.Client, "reconnect", held)
    with open_sinks([broker.url], STREAM, live=True) as sinks:
        sinks.write(rows(3))
        wait_for(lambda: "Connection refused" in caplog.text)
        broker.start()
        listening.append(True)
        wait_for(lambda: broker.times() == [0.5, 1.0, 1.5])
    assert "dropped" not in caplog.text


def test_rows_from_files_that_no_broker_took_are_an_error(broker, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0.2)
    with (
        pytest.raises(AffectuneError, match="did not take 3 rows"),
        open_sinks([broker.url], STREAM) as sinks,
    ):
        sinks.write(rows(3))


def test_a_frozen_broker_costs_counted_rows_and_no_wait(broker, caplog, monkeypatch):
    monkeypatch.setattr(connection, "MAX_ROWS", 30)
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0.2)
    broker.start()
    with open_sinks([broker.url], STREAM, live=True) as sinks:
        wait_for(lambda: broker.heard)
        broker.process.send_signal(signal.SIGSTOP)
        os.waitpid(broker.process.pid, os.WUNTRACED)
        sinks.write(rows(100))
    assert "100 rows were dropped" in caplog.text


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_and_a_login_from_the_environment(broker, tmp_path, monkeypatch, caplog):
    key, certificate, logins = tmp_path / "key", tmp_path / "certificate", tmp_path / "logins"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=broker"
    subprocess.run(
        [
            "openssl",
            *request.split(),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            key,
            "-out",
            certificate,
        ],
        check=True,
    )
    subprocess.run(["mosquitto_passwd", "-b", "-c", logins, "ann", "right-word"], check=True)
    broker.start(f"password_file {logins}\ncertfile {certificate}\nkeyfile {key}")
    monkeypatch.setenv("AFFECTUNE_MQTT_USERNAME", "ann")
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0.1)

    def attempt(authority, password, outcome):
        monkeypatch.setenv("AFFECTUNE_MQTT_CA", str(authority))
        monkeypatch.setenv("AFFECTUNE_MQTT_PASSWORD", password)
        with open_sinks([broker.url.replace("mqtt", "mqtts")], STREAM, live=True) as sinks:
            sinks.write(rows(1))
            wait_for(outcome)

    with pytest.raises(AffectuneError, match="cannot load the certificates"):
        attempt(tmp_path / "absent", "right-word", None)
    attempt("", "right-word", lambda: "AFFECTUNE_MQTT_CA" in caplog.text)
    attempt(certificate, "wrong-word", lambda: "refused (Not authorized)" in caplog.text)
    assert not broker.heard
    attempt(certificate, "right-word", broker.times)
    assert "-word" not in caplog.text


def send_to_another_machine():
    logging.basicConfig()
    os.environ.update(AFFECTUNE_MQTT_USERNAME="ann", AFFECTUNE_MQTT_PASSWORD="word")
    for choice in ("", "0", "no"):
        os.environ["AFFECTUNE_MQTT_CLEARTEXT"] = choice
        for scheme in ("mqtt", "homeassistant"):
            with (
                pytest.raises(AffectuneError, match=f"password unencrypted; use {scheme}s://"),
                open_sinks([f"{scheme}://192.0.2.1"], STREAM, live=True),
            ):
                pass
    with open_sinks(["mqtt://127.0.0.2", "mqtt://localhost"], STREAM, live=True):
        os.environ["AFFECTUNE_MQTT_CLEARTEXT"] = "yes"
    with open_sinks(["mqtt://192.0.2.1"], STREAM, live=True):
        print("chosen")


def test_a_password_leaves_this_machine_in_clear_only_by_choice():
    assert call_offline(send_to_another_machine) == "chosen\n"


def test_rows_that_the_access_list_denies_are_not_taken_for_sent(broker, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    (tmp_path / "acl").write_text("topic readwrite lab/status\n")
    broker.start(f"allow_anonymous true\nacl_file {tmp_path}/acl")
    with (
        pytest.raises(AffectuneError, match="did not take 3 rows"),
        open_sinks([f"{broker.url}/lab"], STREAM) as sinks,
    ):
        sinks.write(rows(3))
    assert caplog.text.count("denies a topic (Not authorized)") == 1 and not broker.times()


def test_a_broker_without_version_5_is_served_too(broker, caplog, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    broker.start()
    with broker.behind(refuse_version_5) as url, open_sinks([url], STREAM, commands=["mute"]) as sinks:
        sinks.write(rows(3))
    wait_for(lambda: broker.times() == [0.5, 1.0, 1.5])
    assert "WARNING" not in caplog.text


def test_rows_written_during_the_handshake_do_not_overtake_earlier_ones(broker, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    written, greeted, open_socket = threading.Event(), threading.Event(), socket.create_connection
    broker.start()
    monkeypatch.setattr(
        socket, "create_connection", lambda *a, **k: written.wait(60) and open_socket(*a, **k)
    )

    def hold_the_answer(packet):
        if packet[0] == CONNACK:
            greeted.set()
            time.sleep(0.2)

    with broker.behind(hold_the_answer) as url, open_sinks([url], STREAM) as sinks:
        sinks.write(rows(8))
        written.set()
        greeted.wait(60)
        sinks.write(rows(8, first=9))
    wait_for(lambda: len(broker.times()) == 16)
    assert broker.times() == [row.time for row in rows(16)]


def test_no_more_is_in_flight_than_the_brokers_receive_maximum(broker, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    in_flight = [0]

    def count(packet):
        in_flight.append(in_flight[-1] + (packet[0] & ~1 == PUBLISH_QOS_1) - (packet[0] == PUBACK))

    broker.start("allow_anonymous true\nmax_inflight_messages 3")
    with broker.behind(count, delay=0.005) as url, open_sinks([url], STREAM) as sinks:
        sinks.write(rows(50))
    wait_for(lambda: broker.times() == [row.time for row in rows(50)])
    assert 1 < max(in_flight) <= 3


def test_a_broker_that_throws_us_off_is_quoted_once_and_a_file_run_ends(broker, caplog):
    def refuse_rows(packet):
        return b"\xe0\x06\x97\x04\x1f\x00\x01-" if b"/reading" in packet else None

    broker.start()
    with (
        broker.behind(refuse_rows) as url,
        pytest.raises(AffectuneError, match="did not take 1 rows"),
        open_sinks([url], STREAM) as sinks,
    ):
        sinks.write(rows(1))
        wait_for(lambda: caplog.text.count("publishing under") == 2)
    assert caplog.text.count("the broker ended the connection (Quota exceeded)") == 1
    assert "another device" not in caplog.text


def test_a_row_queued_for_an_absent_subscriber_expires(broker, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)
    broker.start()
    subscriber, heard = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5), []
    subscriber.on_message = lambda _, __, message: heard.append(message)
    subscriber.on_subscribe = lambda *_: heard.append("subscribed")
    subscriber.connect("127.0.0.1", broker.open_port)
    subscriber.subscribe("lab/reading", qos=1)
    wait_for(lambda: subscriber.loop(0.1) or heard)
    with open_sinks([f"{broker.url}/lab"], STREAM) as sinks:
        sinks.write(rows(1))
    wait_for(lambda: subscriber.loop(0.1) or heard[1:])
    assert 3500 < heard[1].properties.MessageExpiryInterval <= 3600
    assert broker.retained().keys() == {"lab/status"}
