"""From corpora to a model folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.kinds import BODY, VOICE
from affectune.features.catalogue import encoder_of
from affectune.model.files import refuse_target
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, recordings_in
from affectune_export.data.loading import load_corpora
from affectune_export.data.splits import in_clips
from affectune_export.data.variants import varied
from affectune_export.training.basis import Basis
from affectune_export.training.encoder_training import train_encoder
from affectune_export.training.model_writer import encoder_part
from affectune_export.training.settings import Settings, settings_for
from affectune_export.wording import counted


def train(
    corpora: Sequence[Path],
    folder: Path,
    given: Mapping[str, Any],
    force: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    start: str | Path | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> None:
    """`given` is as `read_settings` gives it. `start` is a model to fine-tune: its folder, or "starter"."""
    refuse_target(folder, force)
    basis = Basis.of(start, given)
    corpus = load_corpora(corpora, rate, scale, basis.context, span, time)
    parts = {}
    for name, (settings, copies) in training_sets(corpus, given, basis).items():
        trained = train_encoder(name, copies, settings, basis)
        parts[name] = encoder_part(trained)
        if trained.prior.pool:
            log.info(
                "%s: the pool holds %d means of the training people's features and ratings; "
                "--no-pool leaves it out.",
                *(name, len(trained.prior.pool)),
            )
    for name in basis.encoders.keys() - parts.keys():
        log.info("%s keeps its network.", name)
    basis.write(folder, parts)
    log.info("Wrote %s", folder)


def training_sets(
    corpus: Corpus, given: Mapping[str, Any], basis: Basis
) -> dict[str, tuple[Settings, list[Corpus]]]:
    """For each encoder, its settings, and the recordings that can teach it and their varied copies."""
    stored = {name: part.entry["settings"] for name, part in basis.encoders.items()}
    corpora = sorted(set(map(corpus_of, corpus)))
    found = {}
    for name, settings in settings_for(encoders_in(corpus), given, stored).items():
        if unknown := sorted(settings.weights.keys() - corpora):
            raise AffectuneError(
                f"the settings weigh a corpus {unknown[0]!r}; choose from {', '.join(corpora)}"
            )
        copies = [teaching(corpus, name)]
        if name == VOICE and settings.augment:
            log.info("%s: making up to %s", name, counted(settings.augment, "varied copy", "varied copies"))
            copies += varied(copies[0], settings.augment, settings.seed, basis.context)
        found[name] = settings, copies
    return found


def teaching(corpus: Corpus, encoder: str) -> Corpus:
    """The recordings that are rated while one of the encoder's signals is usable."""
    useful = {person: [each for each in own if _teaches(each, encoder)] for person, own in corpus.items()}
    return {person: own for person, own in useful.items() if own}


def encoders_in(corpus: Corpus) -> list[str]:
    """Those that at least two people can teach, since one must be held out."""
    blocks = {block for recording in recordings_in(corpus) for block in recording.features}
    found = {name for name in map(encoder_of, blocks) if name}
    taught = {name for name in found if len(teaching(corpus, name)) > 1}
    if not taught:
        raise AffectuneError(
            "training needs two or more people with ratings while the same signal is usable; "
            "check a recording with `affectune inspect`, or for one person use `affectune calibrate`"
        )
    for name in sorted(found - taught):
        log.warning("%s is not trained: fewer than two people have it usable and rated.", name)
    return sorted(taught, key=lambda name: (name != VOICE, name != BODY, name))


def _teaches(recording: RatedRecording, encoder: str) -> bool:
    rated = ~np.isnan(recording.ratings(encoder)).all(axis=1) & in_clips(recording)
    own = (rows for block, rows in recording.features.items() if encoder_of(block) == encoder)
    return any(rows.quality[rated].any() for rows in own)
