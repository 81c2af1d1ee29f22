"""FER-2013's sheets as pictures, and the starter's `face`, which learns from them."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from affectune.core.items import ROW_SECONDS
from affectune.core.kinds import FACE
from affectune.core.labels import Labels
from affectune.features.catalogue import version_of
from affectune.features.extractor import Context, Rows
from affectune.features.face import Face, fault_of, held_expression
from affectune.head.head import CONSTANT, LOG_ERROR, POOR_QUALITY, SIZE
from affectune.sources.face.landmarker import Landmarker
from affectune.sources.face.tracker import Tracker
from affectune_export.data.corpus import Corpus, RatedRecording
from affectune_export.training.cross_validation import FREE
from affectune_export.training.settings import Settings
from affectune_export.training.train import encoder_part, train_encoder
from affectune_export.writers.model_folder import ModelPart

SIDE, ACROSS, GREY = 48, 50, (128, 128, 128)
# FER names nobody, so its faces are dealt into so many groups, which stand in for people.
GROUPS = 30
# Each row is another face, so the network learns to keep no history. FER may go into no pool.
SETTINGS = Settings(
    window_rows=4, batch_windows=256, steps=1200, patience=1200, learning_rate=0.005, weight_decay=0.15,
    dropout=0.0, shift=0.1, neutral_penalty=2.0, pool_bytes=0,
)  # fmt: skip
# Groups of strangers show nothing of calibrating one person, so the head is set as action units chose on
# RAVDESS p01 to p08, with that person's own checked error as its standard deviation.
HEAD = replace(FREE, linear_variance=0.0, inflation=1.2, length_scale=0.6, pool_weight=0.0, zero_spread=0.2)
CALIBRATED_SKILL = (0.8, 0.5)
# FER has next to no calm, so its score for arousal is not believed: it gets this skill and deviation.
AROUSAL_SKILL, AROUSAL_SD = 0.15, 0.5


def faces(folder: Path) -> Iterator[tuple[Image.Image, tuple[float, float]]]:
    """Yield each face with its category's valence and arousal."""
    for row in csv.DictReader((folder / "classes.csv").read_text().splitlines()):
        sheet = Image.open(folder / f"{row['category']}.webp").convert("RGB")
        for top, left in (SIDE * np.array(divmod(number, ACROSS)) for number in range(int(row["faces"]))):
            yield (
                sheet.crop((left, top, left + SIDE, top + SIDE)),
                (float(row["valence"]), float(row["arousal"])),
            )


def framed(face: Image.Image) -> Image.Image:
    """Enlarge a face, and give it the margin that it needs to be found."""
    return ImageOps.expand(face.resize((160, 160)), 80, GREY)


def changed(picture: Image.Image, light=1.0, tilt=0.0, size=1.0, mirror=False, jpeg=100) -> Image.Image:
    """Give a picture as another camera would have taken it."""
    picture = (ImageOps.mirror(picture) if mirror else picture).rotate(tilt, Image.BICUBIC, fillcolor=GREY)
    picture = picture.resize([2 * round(size * side / 2) for side in picture.size])
    picture.point(lambda level: round(light * level)).save(content := io.BytesIO(), "JPEG", quality=jpeg)
    return Image.open(content)


def face_copies(data: Path) -> list[Corpus]:
    """Give FER's training faces, one to a row and shuffled; and then two varied copies of them."""
    pictures, ratings = zip(*faces(data / "faces/fer/train"), strict=True)
    random, landmarker, columns = np.random.default_rng(0), Landmarker(), Face(Context()).columns
    copies: list[Corpus] = [{}, {}, {}]
    for group, members in enumerate(np.array_split(random.permutation(len(pictures)), GROUPS)):
        times = ROW_SECONDS * np.arange(1, len(members) + 1)
        labels = Labels(times - ROW_SECONDS, times, np.array(ratings)[members])
        for copy, corpus in enumerate(copies):
            values, quality = np.zeros((len(times), len(columns[FACE])), np.float32), np.zeros(len(times))
            for row, picture in enumerate(framed(pictures[member]) for member in members):
                if copy:
                    light, tilt, size, jpeg = random.uniform((0.3, -20, 0.35, 20), (1, 20, 1.6, 95))
                    picture = changed(picture, light, tilt, size, copy == 1, int(jpeg))
                if not fault_of(look := Tracker(landmarker).look(np.asarray(picture), 0)[None]):
                    values[row], quality[row] = held_expression(look), 1
            table = times, {FACE: Rows(values, quality, [FACE] * len(times))}, columns
            recording = RatedRecording(
                *table, "fer", data / str(group), labels, versions={FACE: version_of(FACE)}
            )
            corpus[f"fer/{group}"] = [recording]
    return copies


def face_part(data: Path) -> ModelPart:
    """Train and export the starter's `face`."""
    trained = train_encoder(FACE, face_copies(data), SETTINGS)
    skill = np.array([(trained.prior.skill[0, 0], AROUSAL_SKILL), CALIBRATED_SKILL])
    generic, personal = coefficients = trained.prior.sd_coefficients.copy()
    generic[[CONSTANT, SIZE], 1] = np.log(AROUSAL_SD), 0
    personal[:] = 0
    personal[LOG_ERROR], personal[POOR_QUALITY] = 1, generic[POOR_QUALITY]
    prior = replace(trained.prior, hyperparameters=HEAD, skill=skill, sd_coefficients=coefficients)
    return encoder_part(trained._replace(prior=prior, signatures=set()))
