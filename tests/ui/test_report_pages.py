"""Reports in a real browser: on a phone, on A4, and as figures on their own."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from affectune.core.items import MEASURES
from affectune_export import report
from affectune_export.reports.report import Plot, Report, ResultTable, Section
from helpers.corpora import write_csv

NAMES = ["rest", "ストレス課題の後の長い回復期間と質問紙への回答", "A_VERY_LONG_NAME_" * 5, "<b>&\x07"]
A4_PIXELS = 688
# The texts of a visible chart that leave it, or touch another.
MISPLACED = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
  const edge = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll('text')];
  const boxes = texts.map(text => text.getBoundingClientRect());
  const touch = (a, b) => a !== b && a.left < b.right && b.left < a.right
    && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
  return texts.filter((_, at) => boxes[at].left < edge.left - 1 || boxes[at].right > edge.right + 1
    || (svg.role && boxes.some(other => touch(boxes[at], other)))).map(text => text.textContent);
})"""
RIGHTMOST = """selector => Math.max(
  ...[...document.querySelectorAll(selector)].map(each => each.getBoundingClientRect().right))"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for seed in range(5):
        values = np.random.default_rng(seed).uniform(-0.5, 0.5, (160, 4 + len(MEASURES)))
        header = ["time", "valence", "arousal", "valence_sd", "arousal_sd", *MEASURES]
        write_csv(folder / "rows" / f"p{seed}.csv", header, np.arange(1, 161) / 2, *np.abs(values).T)
    spans = "".join(f"{20 * at},{20 * at + 20},{name},0.5,0.5\n" for at, name in enumerate(NAMES))
    (folder / "plan.csv").write_text("start,end,condition,valence,arousal\n" + spans)
    report(folder / "rows", folder / "study.html", labels=folder / "plan.csv", figures=folder / "figures")
    methods = [
        "constant",
        "ridge, person alone",
        "fine-tuning + DWA",
        "default, no pool",
        "starter, calibrated",
    ]
    wide = ResultTable("CCC", ["person", *methods, *methods, "ratings scored"], [[NAMES[2], *[-0.123] * 11]])
    plot = Plot("Lengths", "line", "seconds", "CCC", dict.fromkeys(methods[::-1], ([15, 30], [0.1, 0.2])))
    (folder / "evaluation.html").write_text(Report("", [Section("", [wide, plot])]).html())
    return folder


@pytest.mark.parametrize(
    ("name", "width", "media"),
    [("study", 360, "screen"), ("study", A4_PIXELS, "print"), ("evaluation", A4_PIXELS, "print")],
)
def test_nothing_is_cut_off_or_overprinted(browser, folder, name, width, media):
    with browser.new_page(viewport={"width": width, "height": 800}) as tab:
        tab.emulate_media(media=media)
        tab.set_content((folder / f"{name}.html").read_text())
        assert tab.evaluate(MISPLACED) == []
        # On a phone, a wide table scrolls, but its first figures are in view.
        assert tab.evaluate(RIGHTMOST, "svg, td" if media == "print" else "svg, td:nth-child(4)") <= width
        assert tab.locator("svg:visible").count() == (7 if name == "study" else 1)


def test_each_figure_stands_alone(browser, folder):
    files = sorted((folder / "figures").iterdir())
    assert len(files) == 7 and files[1].name == "02-Difference-in-arousal-from-rest.svg"
    for file, words in ((files[1], "Difference in arousal from rest"), (files[2], "Time since the start")):
        assert words in "".join(ElementTree.parse(file).getroot().itertext())
        with browser.new_page() as tab:
            tab.goto(file.as_uri())
            picture = imread(io.BytesIO(tab.locator("svg").screenshot()))[..., :3]
        assert (picture.max(axis=2) < 0.2).mean() < 0.05 and (np.ptp(picture, axis=2) > 0.2).mean() > 0.002
