"""Google's face landmarker as a file: where it is kept, its checksum, and the one download that there is."""

import os
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.files import checksum, home_folder, typed_path, write_atomic

FILE, VARIABLE = "face_landmarker.task", "AFFECTUNE_FACE_LANDMARKER"
ADDRESS = f"https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/{FILE}"
SHA256, BYTES = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff", 3_758_596
PATIENCE_SECONDS = 30


def landmarker_path() -> Path:
    return typed_path(os.environ.get(VARIABLE) or home_folder() / FILE)


def landmarker_bytes() -> bytes:
    """Read the landmarker. The face's measures mean nothing under any other, so its sum must be right."""
    path = landmarker_path()
    if path.is_file() and path.stat().st_size == BYTES and checksum(content := path.read_bytes()) == SHA256:
        return content
    cause = f"the face landmarker {path} is {'damaged or another file' if path.exists() else 'missing'}"
    remedy = f"correct {VARIABLE}, or unset it and run" if os.environ.get(VARIABLE) else "run"
    raise AffectuneError(f"{cause}; {remedy}: affectune fetch face")


def download() -> bool:
    """Download the landmarker, and keep it only if its sum is right. False if it was there already."""
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        return not landmarker_bytes()
    except AffectuneError:
        if os.environ.get(VARIABLE):  # A file that the user has named is never replaced.
            raise
    remedy = f"try again, or copy it from another machine to {landmarker_path()}"
    try:
        with urlopen(ADDRESS, timeout=PATIENCE_SECONDS) as answer:
            content = answer.read(BYTES + 1)
    except (OSError, HTTPException) as error:
        raise AffectuneError(f"cannot download {ADDRESS} ({error}); {remedy}") from error
    if checksum(content) != SHA256:
        fault = "was cut off" if len(content) < BYTES else "is not the expected file"
        raise AffectuneError(f"the download of {ADDRESS} {fault}, and is not kept; {remedy}")
    write_atomic(landmarker_path(), content)
    return True
