"""Rebuild the starter model: `voice` from EmoDB and `body` from CASE, with the default settings.

Usage: python tools/build_starter.py DATA    (DATA holds the corpora `emodb` and `case`)
"""

import argparse
import sys
from pathlib import Path

from affectune.cli import main

STARTER = Path(__file__).parents[1] / "runtime" / "affectune" / "starter"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sys.exit(main(["train", str(data / "emodb"), str(data / "case"), "--out", str(STARTER), "--force"]))
