import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.sources.live import hub, serial
from affectune.sources.live.units import conversions
from affectune.sources.open import open_sources
from affectune.sources.source import parse_spec
from helpers.rigs import Listener, SerialLine, wait_for

pytest.importorskip("serial")


def converted(options, values):
    return conversions(parse_spec(f"serial:x,{options}"), {"ppg": "", "eda": ""})["eda"](
        np.array(values, float)
    )


def test_conversions(caplog):
    ohms = (1024 + 2 * 300) * 10000 / (512 - 300)
    assert converted("convert=grove", [300]) == pytest.approx(1e6 / ohms)
    assert converted("convert=grove,full=4096", [1200]) == pytest.approx(1e6 / ohms)
    assert converted("convert=kOhms", [250]) == pytest.approx(4)
    assert converted("convert=0.01", [250]) == pytest.approx(2.5)
    assert not caplog.text
    assert np.isnan(converted("convert=grove", [512, 700])).all() and "not worn" in caplog.text


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        (b"512", [512]),
        (b" -1.5e2 ", [-150]),
        (b"GSR: 431", [431]),
        (b"3.2 uS", [3.2]),
        (b"A0=12,A1 = 3", [12, 3]),
        (b"1\t2; 3", [1, 2, 3]),
        (b"Starting sensor v2", []),
        (b"1.2.3", []),
        (b"\xfe\x8012", []),
    ],
)
def test_lines_as_sketches_print_them(line, numbers):
    assert serial._numbers(line) == numbers


def test_a_board_is_read_and_rejoins_after_it_is_unplugged(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "RETRY_SECONDS", 0.05)
    spec = f"serial:{tmp_path}/tty,signal=skip+eda+ppg,baud=115200,convert=grove"
    with SerialLine(tmp_path / "tty") as line, Listener(open_sources([spec])) as heard:
        line.print("9,9,9\r\nready\r\n")
        wait_for(lambda: line.print("1,300,7\r\n") or len(heard.values("ppg")))
        line.unplug()
        wait_for(lambda: heard.events("lost"))
        line.plug()
        wait_for(lambda: len(heard.events("connected")) == 2)
        wait_for(lambda: line.print("2,300,8\r\n") or 8 in heard.values("ppg"))
    assert set(heard.values("ppg")) == {7, 8}
    assert heard.values("eda") == pytest.approx(13.054, abs=1e-3)
    assert (np.diff(heard.times("ppg")) > 0).all()
    assert "lines without exactly 3" in str(heard.events("dropped")[0].data)


def test_movement_takes_three_numbers(tmp_path):
    spec = f"serial:{tmp_path}/tty,signal=skip+acc+temp,convert=mg"
    with SerialLine(tmp_path / "tty") as line, Listener(open_sources([spec])) as heard:
        wait_for(lambda: line.print("7, x=0, y=-20, z=1000, 33.5 C\n") or len(heard.values("temp")))
    assert heard.values("acc")[0].tolist() == [0, -0.02, 1] and heard.values("temp")[0] == 33.5


def test_counts_passed_off_as_microsiemens_are_refused(tmp_path):
    spec = f"serial:{tmp_path}/tty,signal=eda,convert=microsiemens"
    with SerialLine(tmp_path / "tty") as line, Listener(open_sources([spec])) as heard:
        wait_for(lambda: line.print("431\n" * 5) or heard.error)
    assert "cannot be microsiemens" in str(heard.error)


def test_a_missing_port_is_named(tmp_path):
    with pytest.raises(AffectuneError, match=r"cannot open .*No such file"):
        open_sources([f"serial:{tmp_path}/tty,signal=ppg"])


def test_a_wrong_baud_rate_is_named_at_once(tmp_path):
    spec = f"serial:{tmp_path}/tty,signal=ppg"
    with SerialLine(tmp_path / "tty") as line, Listener(open_sources([spec])) as heard:
        line.print("\xf8\x80x")
        wait_for(lambda: heard.events("dropped"))
    assert "check baud=" in str(heard.events("dropped")[0].data)
