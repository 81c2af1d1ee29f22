import csv

import numpy as np

DAY = 86400


def test_a_gap_of_days_in_a_file_costs_few_rows_and_keeps_its_marker_in_place(quick_cli, tmp_path):
    times = np.concatenate([np.arange(0, 20, 0.25), 13 * DAY + np.arange(0, 20, 0.25)])
    lines = [f"{time},{3 + 0.1 * np.sin(time):.4f}" for time in times]
    (tmp_path / "eda.csv").write_text("\n".join(["time,eda", *lines]))
    (tmp_path / "markers.csv").write_text(f"time,marker\n{DAY + 0.2},visit\n")
    rows = list(csv.DictReader(quick_cli("run", tmp_path).stdout.splitlines()))
    assert len(rows) < 3000 and rows[-1]["arousal"]
    assert [(float(row["time"]), row["marker"]) for row in rows if row["marker"]] == [(DAY + 0.5, "visit")]


def test_a_person_without_a_voiceprint_is_told_that_every_voice_is_read(quick_cli, tmp_path):
    quick_cli("record", tmp_path / "take", "sim,seconds=60")
    quick_cli("calibrate", "ann", f"eda={tmp_path}/take/eda.csv", "--labels", tmp_path / "take/labels.csv")
    run = ("run", "sim,seconds=1", "--person", "ann")
    assert "no voiceprint" in quick_cli(*run).stderr
    assert "voiceprint" not in quick_cli(*run, "--any-voice").stderr
    quick_cli("calibrate", "ann", tmp_path / "take")
    assert "voiceprint" not in quick_cli(*run).stderr
