import shutil
import time

import pytest

from helpers.diaries import set_zone
from helpers.streams import calibrate


@pytest.fixture(scope="session")
def calibrated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTUNE_HOME", str(folder := tmp_path_factory.mktemp("calibrated")))
        calibrate(seconds=10)
    return folder / "people" / "ann"


@pytest.fixture(autouse=True)
def ann_and_bob(calibrated, home):
    """Two calibrated people, on a computer that keeps UTC."""
    for name in ("ann", "bob"):
        shutil.copytree(calibrated, home / "people" / name)
    with pytest.MonkeyPatch.context() as patch:
        set_zone(patch, "UTC")
        yield
    time.tzset()
