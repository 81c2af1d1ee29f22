"""The options of every command that reads files."""

import argparse
import math
import re
from pathlib import Path

NUMBER = r"([-+]?\d+(?:\.\d+)?)"


def _rate(text: str) -> float:
    if not re.fullmatch(NUMBER, text) or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is no rate: give samples a second, such as 130")
    return float(text)


def _scale(text: str) -> tuple[float, float]:
    ends = re.fullmatch(rf"{NUMBER}\s*(?:\.\.|to|[:,-])\s*{NUMBER}", text.strip())
    if not ends or float(ends[1]) == float(ends[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is no scale: give its two ends, such as 1:9")
    return float(ends[1]), float(ends[2])


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rate", type=_rate, metavar="HZ", help="samples a second, for tables without a time column"
    )
    parser.add_argument(
        "--scale",
        type=_scale,
        metavar="LOW:HIGH",
        help="the ends of the rating scale, such as 1:9 or -3:3 (default for recordings: -1 to 1)",
    )


def add_labels_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="ratings (default: the recording's labels.csv)"
    )


def rated_sources(args: argparse.Namespace) -> list[str]:
    return [f"labels={args.labels}"] * bool(args.labels) + args.sources
