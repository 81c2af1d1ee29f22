"""The `homeassistant://` output against a real Home Assistant and Mosquitto, through a restart of each.

Usage, in tests/: python -m long.check_home_assistant PYTHON [--install]
PYTHON is that of an environment of its own with `homeassistant`; --install adds what its parts need.
Everything runs where loopback is the only network, with no discovery and no analytics.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from affectune.core.records import STATES
from helpers import rigs
from helpers.brokers import Mosquitto

AFFECTUNE = [sys.executable, "-m", "affectune"]
URL = "http://127.0.0.1:8123"
CONFIGURATION = "http:\n  server_host: 127.0.0.1\napi:\nfrontend:\n"
PARTS = ("frontend", "mqtt", "api", "recorder", "camera", "conversation", "tts", "assist_pipeline", "ffmpeg")
PATIENCE_SECONDS = 240


def install(python: str) -> None:
    where = [python, "-c", "import homeassistant; print(homeassistant.__path__[0])"]
    package = Path(subprocess.check_output(where, text=True).strip())
    parts, requirements = list(PARTS), set()
    for part in parts:
        manifest = json.loads((package / "components" / part / "manifest.json").read_text())
        requirements.update(manifest.get("requirements", ()))
        parts += [other for other in manifest.get("dependencies", ()) if other not in parts]
    pinned = ["--constraint", package / "package_constraints.txt"]
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-p", python, *pinned, *requirements], check=True
    )


class HomeAssistant:
    def __init__(self, python: str, folder: Path) -> None:
        self._command = [python, "-m", "homeassistant", "--config", folder, "--skip-pip"]
        self.log, self._token = folder / "log", ""
        (folder / "configuration.yaml").write_text(CONFIGURATION)

    def start(self) -> None:
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """None while it does not answer."""
        encode = urlencode if path == "/auth/token" else json.dumps
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        request = urllib.request.Request(URL + path, body and encode(body).encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=60
            ) as answer:
                return json.load(answer)
        except OSError:
            return None

    def set_up(self, broker_port: int) -> None:
        client = {"client_id": f"{URL}/"}
        owner = {"name": "check", "username": "check", "password": os.urandom(8).hex(), "language": "en"}
        code = wait(lambda: self.ask("/api/onboarding/users", owner | client))["auth_code"]
        self._token = self.ask("/auth/token", {"grant_type": "authorization_code", "code": code, **client})[
            "access_token"
        ]
        wait(lambda: (self.ask("/api/config") or {}).get("state") == "RUNNING")
        flow = self.ask("/api/config/config_entries/flow", {"handler": "mqtt"})["flow_id"]
        entry = self.ask(
            f"/api/config/config_entries/flow/{flow}", {"broker": "127.0.0.1", "port": broker_port}
        )
        assert entry["type"] == "create_entry", entry

    def states(self) -> dict[str, str]:
        found = [each for each in self.ask("/api/states") or () if "affectune" in each["entity_id"]]
        return {each["entity_id"].replace("affectune_lab_", ""): each["state"] for each in found}

    def shows(self, entity: str, *states: str) -> None:
        wait(lambda: self.states().get(entity) in states)

    def shows_a_reading(self) -> None:
        wait(lambda: self.states().get("sensor.arousal", "unknown")[-1].isdigit())

    def call(self, service: str, entity: str, **data: str) -> None:
        domain = entity.partition(".")[0]
        data["entity_id"] = entity.replace(".", ".affectune_lab_")
        assert self.ask(f"/api/services/{domain}/{service}", data) is not None


def wait(condition: Callable[[], Any]) -> Any:
    return rigs.wait_for(condition, PATIENCE_SECONDS, pause=1)


def passed(what: str) -> None:
    print(f"ok: {what}", flush=True)


def check(python: str) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["AFFECTUNE_HOME"] = str(folder / "home")
        broker, home = Mosquitto(folder), HomeAssistant(python, folder)
        stack.push(lambda kind, *_: kind and print(home.log.read_text()[-3000:], file=sys.stderr))
        for server in (broker, home):
            server.start()
            stack.callback(server.stop)
        home.set_up(broker.port)

        def run(*options: str, sources: Sequence[str] = ("sim",)) -> subprocess.Popen:
            target = f"homeassistant://127.0.0.1:{broker.port}/lab"
            process = stack.enter_context(
                subprocess.Popen([*AFFECTUNE, "run", *sources, "--out", target, *options])
            )
            stack.callback(process.kill)
            return process

        device = run("--commands", "mute,person,rating", "--measures")
        home.shows("sensor.state", "neutral", "content", "excited", "tense", "low")
        wait(lambda: home.states()["sensor.heart_rate"][-1].isdigit())
        passed(f"discovered: {home.states()}")
        subprocess.run([*AFFECTUNE, "calibrate", "ann", "sim,seconds=60"], check=True, capture_output=True)
        wait(lambda: "ann" in home.ask("/api/states/select.affectune_lab_wearer")["attributes"]["options"])
        check_commands(home, folder / "home/people/ann")

        home.stop()
        home.start()
        home.shows_a_reading()
        home.shows("sensor.person", "ann")
        home.shows("select.wearer", "ann")
        passed("Home Assistant restarted")

        broker.stop()
        home.shows("sensor.arousal", "unavailable")
        broker.start()
        home.shows_a_reading()
        home.shows("select.wearer", "ann")
        home.call("turn_on", "switch.mute_microphone")
        home.shows("switch.mute_microphone", "on")
        passed("the broker restarted with nothing retained, and commands work again")

        device.kill()
        home.shows("sensor.state", "unavailable")
        assert not any(b'"ann"' in payload for payload in broker.retained().values())
        passed("a killed device is unavailable, and the broker holds no name")
        device = run()
        home.shows_a_reading()
        wait(lambda: all(entity.startswith("sensor.") for entity in home.states()))
        passed("without --commands its controls are gone")
        device.terminate()
        home.shows("sensor.state", "unavailable")
        check_household(home, broker, run, folder / "home/people")
        lines = home.log.read_text().splitlines()
        complaints = [line for line in lines if "affectune" in line or "helpers.template" in line]
        assert not complaints, complaints
        passed("Home Assistant's log has no complaint about the device")


def check_household(home: HomeAssistant, broker: Mosquitto, run: Callable[..., Any], people: Path) -> None:
    subprocess.run(
        [*AFFECTUNE, "calibrate", "Zoë O'Hara", "sim:1,seconds=60"], check=True, capture_output=True
    )
    device = run("--commands", "mute,rating", sources=["sim,person=ann", "sim:1,person=Zoë O'Hara"])
    for name in ("ann", "zoe_o_hara"):
        home.shows(f"sensor.{name}_mood", *STATES)
    assert "sensor.state" not in home.states()
    passed(f"a device each, with a mood: {home.states()}")
    home.stop()
    home.start()
    home.shows("sensor.zoe_o_hara_person", "Zoë O'Hara")
    home.call("press", "button.zoe_o_hara_i_feel_tense")
    (rating,) = wait(lambda: list(people.glob("*/correction-*")))
    assert rating.parent.name == "Zoë O'Hara"
    passed("after Home Assistant's restart they are back, and a button rates its own person")
    device.kill()
    home.shows("sensor.ann_mood", "unavailable")
    assert {topic.rpartition("/")[2] for topic in broker.retained()} == {"state", "status"}
    passed("the broker holds nothing of them")


def check_commands(home: HomeAssistant, person: Path) -> None:
    for state in ("on", "off"):
        home.call(f"turn_{state}", "switch.mute_microphone")
        home.shows("switch.mute_microphone", state)
    home.call("select_option", "select.wearer", option="ann")
    home.shows("sensor.person", "ann")
    wait(lambda: "ecg" in home.states()["sensor.sensors"])
    home.call("press", "button.i_feel_tense")
    wait(lambda: list(person.glob("correction-*")))
    home.call("press", "button.undo_rating")
    wait(lambda: not list(person.glob("correction-*")))
    passed("mute, person, rating and undo")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--install", action="store_true")
    args = parser.parse_args()
    if args.install:
        install(args.python)
    sys.exit(subprocess.call(rigs.offline(*rigs.call_command(check, args.python))))
