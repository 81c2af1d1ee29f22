"""The options of every command that runs a model."""

import argparse
from pathlib import Path


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="a model folder (default: the starter model)"
    )
    parser.add_argument(
        "--engine", choices=("onnx", "tflite"), help="default: the profile's, or else the other"
    )
    add_device_option(parser)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", metavar="PROFILE", help="a profile's name or file (default: this board's)"
    )
