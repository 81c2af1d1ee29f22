"""The face's accuracy, through videos; and its fusion with the voice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from pandas import DataFrame
from PIL import Image

import affectune
import affectune_export
from affectune.model.folder import Model
from tools.bench.inputs import corpus_of
from tools.bench.readings import AXES, before_and_after, calibrated, ccc, load, scored_rows
from tools.bench.suites import Bench, Row, means, suite
from tools.starter_face import changed, faces, framed

CHANGES = {
    "darker": {"light": 0.3},
    "tilted by 20°": {"tilt": 20},
    "a third of the size": {"size": 1 / 3},
    "mirrored": {"mirror": True},
    "JPEG at quality 10": {"jpeg": 10},
}
FOLDS = 4


def video(pictures: list[Image.Image], rate: int, preset: str = "ultrafast") -> str:
    """Write the pictures as H.264, and give the source that reads their faces."""
    with av.open("video.mp4", "w") as container:
        track = container.add_stream("libx264", rate, {"preset": preset, "threads": "1"})
        track.codec_context.width, track.codec_context.height = pictures[0].size
        for picture in [*pictures, None]:
            container.mux(track.encode(picture and av.VideoFrame.from_image(picture)))
    return "face=video.mp4"


def last_rows(pictures: Iterable[Image.Image]) -> DataFrame:
    """Give the last reading of each picture, as a video of its own that lasts 2 s."""
    model = Model()
    rows = (affectune.read(video([picture] * 10, 5), model=model) for picture in pictures)
    return DataFrame([each[AXES].to_numpy()[-1] for each in rows], columns=AXES)


@suite
def strangers(bench: Bench) -> Iterator[Row]:
    """CCC on FER's validation faces, uncalibrated; and what a change loses where both pictures are read."""
    every = list(faces(bench.data / "faces/fer/validation"))
    pictures, points = zip(*every[:: len(every) // (bench.most_people or len(every))], strict=True)
    rated, plain = DataFrame(points, columns=AXES), last_rows(map(framed, pictures))
    for name, change in {"as they are": {}, **CHANGES}.items():
        rows = last_rows(changed(framed(each), **change) for each in pictures) if change else plain
        both = rated[rows.valence.notna() & plain.valence.notna()].reindex(rated.index)
        scores = {axis: ccc(rows[axis], both[axis]) for axis in AXES}
        losses = {f"{axis} lost": ccc(plain[axis], both[axis]) - scores[axis] for axis in AXES}
        yield name, {"read": rows.valence.notna().mean(), **scores, **losses}


@suite
def neutral(bench: Bench) -> Iterator[Row]:
    """What must read as no feeling, or not at all: London's plain faces, neutral speech, and no face."""
    people = bench.people("faces/london")
    plain, smiling = (
        last_rows(Image.open(each / f"{pose}.jpg") for each in people) for pose in ("neutral", "smiling")
    )
    # Clouds of every coarseness, in grey and in colour.
    noise = (np.random.default_rng(n).integers(0, 256, (2 + n // 4,) * 2 + (3,), "u1") for n in range(200))
    clouds = (
        Image.fromarray(each).resize((320, 320)).convert(("L", "RGB")[n % 2]) for n, each in enumerate(noise)
    )
    speaking = affectune.read(f"face={bench.data}/faces/speaking.mp4")
    for name, rows in {
        "plain": plain,
        "smiling": smiling,
        "speaking": speaking,
        "no face": last_rows(clouds),
    }.items():
        yield name, {"read": rows.valence.notna().mean(), **rows[AXES].mean()}
    yield "smiles above the same person's plain face", {"valence": (smiling.valence > plain.valence).mean()}


def units_models(bench: Bench) -> dict[Path, Path]:
    """Give each RAVDESS person the starter, with an encoder of action units that other people trained."""
    people, models = bench.people("ravdess"), {}
    for recording in (each for person in people for each in person.iterdir()):
        (folder := Path("units", recording.parent.name, recording.name)).mkdir(parents=True)
        for file in (bench.data / f"ravdess-{folder}/units.features.csv", recording / "labels.csv"):
            (folder / file.name).symlink_to(file)
    for fold in range(FOLDS):
        others = [Path("units", each.name).absolute() for each in people if each not in people[fold::FOLDS]]
        model = affectune_export.train(corpus_of("units", others), f"fold{fold}", start="starter")
        models |= dict.fromkeys(people[fold::FOLDS], model)
    return models


@suite
def fusion(bench: Bench) -> Iterator[Row]:
    """CCC on RAVDESS from the voice, from OpenFace's action units, and from both."""
    figures: dict[Path, dict[str, float]] = {}
    for person, model in units_models(bench).items():
        (voice, labels), (test, rated) = load(person / "calibration"), load(person / "test")
        units, later = (load(Path("units", person.name, part))[0] for part in ("calibration", "test"))
        name = calibrated(voice | units, labels, model=model)
        for title, signals in {"both": test | later, "voice": test, "units": later}.items():
            rows = (scored_rows(signals, rated, who, model=model) for who in (None, name))
            figures.setdefault(person, {}).update({f"{title}: {k}": v for k, v in before_and_after(*rows)})
    return means(figures)
