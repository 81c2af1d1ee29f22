"""Rebuild the starter model, or some of its parts while keeping the others.

Usage: python tools/build_starter.py DATA [front-end] [voice] [body] [face]

DATA holds the corpora that NOTICE names. A new front end brings a new `voice`, which reads its vectors.
`face` needs the landmarker: `affectune fetch face`.
"""

import argparse
import dataclasses
import logging
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from affectune.core.kinds import BODY, FACE, VOICE
from affectune.core.labels import Labels
from affectune.features.extractor import Context
from affectune.model.files import refuse_target
from affectune.model.folder import STARTER
from affectune_export.data.corpus import Corpus, RatedRecording
from affectune_export.data.loading import load_corpora, load_recording
from affectune_export.training.train import context_of, encoder_part, train_encoder, training_sets
from affectune_export.writers.model_folder import ModelPart, ModelParts
from tools.front_end.starter import LEARNERS, READ_ALOUD, front_end, readers
from tools.starter_face import face_part

FRONT_END = "front-end"
PARTS = (FRONT_END, VOICE, BODY, FACE)
NOTICE = Path(__file__).with_name("starter_notice.txt")
ACTED = ("cremad", "banglaser", "emodb")
SETTINGS: dict[str, dict] = {
    VOICE: {"weights": {READ_ALOUD: 0.5, LEARNERS: 0.5}, "zero_spread": 0.22},
    BODY: {"weights": {"stress": 0.7}},
}


def as_neutral(recording: RatedRecording) -> RatedRecording:
    return dataclasses.replace(recording, labels=Labels([0.0], recording.times[-1:], [(0.0, 0.0)]))


def voice_corpus(data: Path, context: Context) -> Corpus:
    corpus = load_corpora([data / name for name in ACTED], context=context)
    for reader in readers(data, held_out=False) + readers(data, held_out=False, corpus=LEARNERS):
        recording = load_recording(reader / "reading", context=context)
        corpus[f"{reader.parent.name}/{reader.name}"] = [as_neutral(recording)]
    return corpus


def body_corpus(data: Path, context: Context) -> Corpus:
    return load_corpora([data / "case", data / "stress"], context=context)


CORPORA = {VOICE: voice_corpus, BODY: body_corpus}


def trained(name: str, corpus: Corpus, basis: ModelParts) -> ModelPart:
    fresh = dataclasses.replace(basis, encoders={})
    settings, copies = training_sets(corpus, SETTINGS[name], fresh)[name]
    return encoder_part(train_encoder(name, copies, settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--out", type=Path, default=STARTER, metavar="DIR", help="default: the starter")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    refuse_target(args.out, force=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    parts = set(args.parts or PARTS)
    basis = dataclasses.replace(ModelParts.read(STARTER), notice=NOTICE.read_bytes())
    if FRONT_END in parts:
        basis = dataclasses.replace(basis, front_ends=front_end(args.data))
        parts.add(VOICE)
    corpora = ((name, load(args.data, context_of(basis))) for name, load in CORPORA.items() if name in parts)
    encoders = {name: trained(name, corpus, basis) for name, corpus in corpora}
    basis.with_encoders(encoders | ({FACE: face_part(args.data)} if FACE in parts else {})).write(args.out)


if __name__ == "__main__":
    main()
