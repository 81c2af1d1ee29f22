import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from affectune import Stream
from affectune.people.store import Person
from affectune.sinks import mqtt as connection
from affectune.sinks import open_sinks
from affectune.sources.sim import SimulatedWearer
from helpers.brokers import refuse_version_5
from helpers.readings import empty_row, row
from helpers.rigs import call_command, wait_for
from helpers.streams import calibrate, signals

TOPIC = "lab/homeassistant"


@contextmanager
def device(broker, people=None, **options):
    target = broker.url.replace("mqtt", "homeassistant") + "/lab"
    with Stream(people) as stream, open_sinks([target], stream, **options) as sinks:
        wait_for(lambda: broker.status() == b"online")
        yield stream, sinks
    wait_for(lambda: broker.status() == b"offline")


def entities(broker):
    latest = {topic: payload for topic, payload in broker.heard if topic.endswith("/config")}
    return {topic.split("/")[3]: json.loads(payload) for topic, payload in latest.items() if payload}


def states(broker):
    """All but the blank one that each connection starts with."""
    return [state for state in map(json.loads, broker.on("/state")) if any(state.values())]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 60)


def test_one_device_is_announced_and_controls_only_while_they_are_allowed(broker):
    broker.start()
    with device(broker, commands=["mute", "rating"], measures=True):
        found = entities(broker)
    assert {"mute", "rate_tense", "heart_rate"} < found.keys() and "wearer" not in found
    assert len({json.dumps(entity["device"]) for entity in found.values()}) == 1
    assert {entity["availability_topic"] for entity in found.values()} == {f"{TOPIC}/status"}
    with device(broker):
        assert entities(broker).keys() == {
            "state",
            "mood",
            "valence",
            "arousal",
            "person",
            "marker",
            "sensors",
        }


def test_a_new_state_is_sent_at_once_and_numbers_at_a_gentle_rate(broker):
    broker.start()
    noise = np.random.default_rng(0)
    with device(broker) as (_, sinks):
        for time in np.arange(1, 1201) / 2:
            word = "tense" if time >= 303.5 else "low"
            sinks.write([row(time, time / 1000 + noise.normal(0, 0.1) * (time != 303.5), state=word)])
        sinks.write([empty_row(time) for time in np.arange(1201, 2401) / 2])
    sent = states(broker)
    assert 60 <= len(sent) <= 76
    assert next(state["valence"] for state in sent if state["state"] == "tense") == 0.3
    assert (sent[0]["sensors"], sent[-1]["sensors"], sent[-1]["valence"]) == ("ecg", "no signal", None)
    assert not any(json.loads(broker.retained()[f"{TOPIC}/state"]).values())


def test_a_word_holds_through_a_pause_in_speech_but_not_without_the_microphone(broker):
    def silence(times, reason):
        return [replace(empty_row(time), reasons={"audio": reason}) for time in times]

    broker.start()
    with device(broker) as (_, sinks):
        sinks.write(
            [row(0.5, signals={"audio": 1}, state="low"), *silence(np.arange(2, 40) / 2, "no speech")]
        )
        sinks.write(silence([20.0], "no signal"))
    *held, last = [(state["state"], state["sensors"]) for state in states(broker)]
    assert set(held) == {("low", "audio")} and last == (None, "no signal")


def test_a_restarted_broker_is_told_everything_again_and_nothing_stale(broker, caplog):
    broker.start()
    with device(broker, live=True) as (_, sinks):
        broker.stop()
        wait_for(lambda: "the broker is gone" in caplog.text)
        sinks.write([row(0.5, state="tense")])
        broker.heard.clear()
        broker.start()
        wait_for(lambda: sinks.write([row(1.0, state="low")]) or states(broker))
        assert len(entities(broker)) == 7 and {state["state"] for state in states(broker)} == {"low"}


def test_commands_come_back_but_never_retained_or_unallowed_ones(broker, cli, caplog):
    cli("calibrate", "007", "sim,seconds=60")
    broker.start()
    broker.publish(f"{TOPIC}/set/mute", "ON", retain=True)
    with device(broker, live=True, commands=["mute", "person"]) as (stream, sinks):
        sinks.write([row(0.5)])
        wait_for(lambda: entities(broker)["wearer"]["options"] == ["(nobody)", "007"])
        list(stream.play(SimulatedWearer().items(12)))
        broker.publish(f"{TOPIC}/set/mute", "ON", retain=True)
        broker.publish(f"{TOPIC}/set/person", "007")
        wait_for(lambda: stream.person == "007")
        assert not stream.is_muted("audio") and caplog.text.count("is retained") == 2
        for name, payload in [("rating", "tense"), ("person", ""), ("mute", b"\xff["), ("mute", "ON")]:
            broker.publish(f"{TOPIC}/set/{name}", payload)
        wait_for(lambda: sinks.write([row(13.0)]) or [s for s in states(broker) if s["muted"] == "ON"])
        assert stream.person == "007" and not stream.last_correction()


def feel_tense_for_ever(url):
    with Stream() as stream, open_sinks([url], stream, live=True, commands=["person"]) as sinks:
        wait_for(lambda: sinks.write([row(0.5, state="tense", person="Roswitha", marker="quarrel")]))


@pytest.mark.parametrize("habit", [lambda packet: None, refuse_version_5], ids=["5", "3.1.1"])
def test_after_a_kill_the_broker_holds_no_name_and_no_feeling(broker, habit):
    for name in ("Roswitha", "Quirin"):
        (Person(name).folder / "monday").mkdir(parents=True)
    broker.start()
    # As 0.2.0 left them.
    select = f"homeassistant/select/affectune_{connection.digest(TOPIC)[:23]}/wearer/config"
    broker.publish(select, '{"options": ["Quirin"]}', retain=True)
    broker.publish(f"{TOPIC}/state", '{"reasons": {}, "marker": "quarrel"}', retain=True)
    with broker.behind(habit) as url:
        target = url.replace("mqtt", "homeassistant") + "/lab"
        with subprocess.Popen(call_command(feel_tense_for_ever, target)) as run:
            try:
                wait_for(lambda: any(state.get("state") == "tense" for state in states(broker)))
            finally:
                run.kill()
        wait_for(lambda: broker.status() == b"offline")
    assert entities(broker)["wearer"]["options"] == ["(nobody)", "Quirin", "Roswitha"]
    kept = broker.retained()
    assert select in kept and not re.search(b"Roswitha|Quirin|quarrel", b"".join(kept.values()))
    assert not any(json.loads(kept[f"{TOPIC}/state"]).values())


def test_the_list_of_people_follows_them_and_comes_before_a_state_that_needs_it(broker):
    broker.start()
    with device(broker, commands=["person"]) as (_, sinks):
        sinks.write([row(0.5)])
        (Person("ann").folder / "monday").mkdir(parents=True)
        sinks.write([row(1.0, person="ann")])
        Person("ann").delete()
        sinks.write([row(1.5, person="ann", state="low"), row(2.0)])
    options, shown = [], []
    for topic, payload in broker.heard:
        if topic.endswith("wearer/config"):
            options = json.loads(payload)["options"]
        elif topic.endswith("/state") and (person := json.loads(payload)["person"]):
            shown.append((person, options))
    alone, both = ("(nobody)", ["(nobody)"]), ("ann", ["(nobody)", "ann"])
    assert shown == [alone, both, both, alone]


def test_a_restarted_home_assistant_is_sent_the_state_and_the_names_at_once(broker):
    (Person("ann").folder / "monday").mkdir(parents=True)
    broker.start()
    with device(broker, live=True, commands=["person"]) as (_, sinks):
        sinks.write([*(row(time / 2) for time in range(1, 20)), row(10.0, state="low")])
        wait_for(lambda: states(broker) and states(broker)[-1]["state"] == "low")
        broker.heard.clear()
        broker.publish("homeassistant/status", "online")
        wait_for(lambda: sinks.write([row(10.5, state="low")]) or states(broker))
        assert entities(broker)["wearer"]["options"] == ["(nobody)", "ann"]


def test_several_people_have_a_device_each_with_their_own_buttons_and_nothing_retained(broker):
    names = ["Roswitha", "Zoë O'Hara+1"]
    for name in names:
        calibrate(name, seconds=10)

    def announced(key):
        found = [json.loads(payload) for payload in broker.on(f"/{key}/config") if payload]
        return {entity["device"]["name"].removeprefix("affectune lab "): entity for entity in found}

    broker.start()
    with device(broker, commands=["rating"]):
        broker.heard.clear()
    with device(broker, names, live=True, commands=["rating", "person"]) as (stream, sinks):
        for name, mood in zip(names, ["low", "content"], strict=True):
            stream.push("eda", signals()["eda"][0], rate=8, person=name)
            sinks.write([row(time, person=name, mood=mood) for time in range(1, 9)])
        stream.poll(30, flush=True)
        wait_for(lambda: len(states(broker)) == 6)
        moods = {
            name: json.loads(broker.on(each["state_topic"])[-1])["mood"]
            for name, each in announced("mood").items()
        }
        assert moods == {names[0]: "low", names[1]: "content"} and not announced("wearer")
        assert len({each["unique_id"] for each in announced("mood").values()}) == 2
        for key, is_rated in [("rate_tense", True), ("rate_undo", False)]:
            button = announced(key)[names[1]]
            broker.publish(button["command_topic"], button["payload_press"])
            wait_for(lambda is_rated=is_rated: bool(stream.last_correction(names[1])) == is_rated)
            assert not stream.last_correction(names[0])
        broker.heard.clear()
        broker.publish("homeassistant/status", "online")
        wait_for(lambda: sinks.write([row(9, person=names[0], mood="low")]) or announced("mood"))
    assert broker.retained().keys() == {f"{TOPIC}/state", f"{TOPIC}/status"}
