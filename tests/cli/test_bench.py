import re


def test_every_figure_is_measured_and_held_against_the_profile(cli, home, tmp_path):
    (tmp_path / "tight.toml").write_text('engine = "tflite"\nmemory_mb = 5\ncpu_percent = 1000\n')
    done = cli("bench", "--seconds", 1, "--device", tmp_path / "tight.toml", fails=True)
    title, *lines = done.stdout.splitlines()
    assert "tight (tflite" in title
    figures = {line[:28].strip(): float(re.search(r"[\d.]+", line)[0]) for line in lines}
    assert all(value > 0 for value in figures.values())
    assert {"CPU share of one core", "latency of a row, worst", "time to calibrate"} <= set(figures)
    assert 20 < figures["peak memory"] < 200
    assert "within 1000 %" in done.stdout and "OVER 5 MB" in done.stdout
    assert "peak memory" in done.stderr.splitlines()[-1]
    assert not list(home.iterdir())
