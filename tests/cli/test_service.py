import os
import pwd
import shlex
import shutil
import socket
import subprocess
import tempfile

import pytest

from affectune.board.service import limits_memory


def setting(unit, key):
    return [line.partition("=")[2] for line in unit.splitlines() if line.startswith(f"{key}=")]


def words(value):
    return shlex.split(value.replace("%%", "%").replace("$$", "$"))


def test_systemd_accepts_the_unit_and_finds_it_hardened(cli, tmp_path, home):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    cli("calibrate", "Ann Lee", "sim,seconds=20", "--features-only")
    path, odd = tmp_path / "affectune.service", tmp_path / '100% "$HOME" rows'
    options = [
        "--person",
        "Ann Lee",
        "--out",
        odd / "a.csv",
        "--out",
        "web",
        "--device",
        "pi4",
        "--unit",
        path,
    ]
    done = cli("service", "ble", "mic", *options, env={**os.environ, "AFFECTUNE_MQTT_PASSWORD": "hunter2"})
    assert "sudo loginctl enable-linger" in done.stderr
    unit = path.read_text()

    verified = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert verified.returncode == 0 and path.name not in verified.stderr, verified.stderr
    assert setting(unit, "User") == [pwd.getpwuid(home.stat().st_uid).pw_name]
    assert {"audio", "dialout"} <= set(setting(unit, "SupplementaryGroups")[0].split())
    assert {str(home), str(odd)} <= set(words(setting(unit, "ReadWritePaths")[0]))
    assert {"--person=Ann Lee", f"--out={odd}/a.csv"} <= set(words(setting(unit, "ExecStart")[0]))
    assert [setting(unit, key) for key in ("Restart", "ProtectSystem", "MemoryMax")] == [
        ["always"],
        ["strict"],
        ["300M"],
    ]
    assert "hunter2" not in unit
    assert "already exists" in cli("service", "ble", *options, fails=True).stderr


def test_its_command_feeds_the_watchdog_stops_cleanly_and_starts_again(cli, tmp_path):
    unit = cli("service", "sim", "--out", "rows.csv", "--record", "signals", cwd=tmp_path).stdout
    (tmp_path / "click.py").write_text("raise SystemExit('the working directory was imported from')")
    for start in (1, 2):
        with (
            tempfile.TemporaryDirectory() as short,
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        ):
            manager.bind(f"{short}/notify")
            manager.settimeout(60)
            environment = dict(pair.split("=", 1) for pair in words(*setting(unit, "Environment")))
            with subprocess.Popen(
                words(setting(unit, "ExecStart")[0]),
                cwd=setting(unit, "WorkingDirectory")[0],
                env={**environment, "NOTIFY_SOCKET": f"{short}/notify"},
            ) as process:
                try:
                    assert [manager.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
                finally:
                    process.terminate()
            assert process.returncode == 0
        assert len(list(tmp_path.glob("rows-*.csv"))) == len(list(tmp_path.glob("signals-*"))) == start
    for path in tmp_path.glob("rows-*.csv"):
        assert path.read_text().endswith("\n") and path.read_text().splitlines()[2].startswith("1.0,")
    for folder in tmp_path.glob("signals-*"):
        assert '"end"' in (folder / "events.jsonl").read_text().splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ble"], "give --out"),
        (["-", "--out", "a.csv"], "no standard input"),
        (["ble", "--out", "a.csv", "--person", "bo"], "not calibrated"),
        (["ble", "--out", "mqtt://ann:secret@localhost"], "anyone can read a unit"),
        (["ble", "--out", "homeassistant://"], "cannot read the address"),
        (["ble", "--out", "mqtt://localhost/a#"], "cannot publish under"),
        (["ble", "--out", "osc://localhost"], "cannot read the address"),
        (["ble", "--out", "web:99999"], "web:HOST:PORT"),
        (["ble", "--out", "web", "--commands", "mute"], "no command could come in"),
        (["serial:/dev/ttyACM0,signal=eda", "--out", "a.csv"], "convert="),
        (["ble:x\nExecStartPre=/bin/false", "--out", "a.csv"], "control character"),
    ],
)
def test_what_would_fail_later_is_refused_now(arguments, cause, quick_cli, tmp_path):
    done = quick_cli("service", *arguments, cwd=tmp_path, fails=True)
    assert cause in done.stderr and not done.stdout


def test_a_kernel_without_the_memory_controller_is_noticed(tmp_path):
    for listed, limits in [("cpuset cpu io pids\n", False), ("cpu memory\n", True)]:
        (tmp_path / "controllers").write_text(listed)
        assert limits_memory(tmp_path / "controllers") is limits
