"""From corpora to a model folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.kinds import BODY, VOICE
from affectune.features.catalogue import encoder_of
from affectune.model.files import refuse_target
from affectune_export.data.augmentation import varied
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, recordings_in
from affectune_export.data.loading import load_corpora
from affectune_export.data.splits import in_clips
from affectune_export.training.encoder_training import encoder_part, train_encoder
from affectune_export.training.settings import Settings, settings_for
from affectune_export.training.starting_point import context_of, starting_point
from affectune_export.wording import counted
from affectune_export.writers.model_folder import ModelParts


def train(
    corpora: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    start: str | Path | None = None,
    force: bool = False,
    **reading: Any,
) -> Path:
    """Train a model on one or more corpora, as `affectune train` does, and give its folder.

    out: the model folder to write. With `force`, a model that is there is replaced.
    settings: the keys of the settings file, with a dictionary for each `[ENCODER]`.
    start: a model's folder, or "starter", to fine-tune.
    reading: `rate` in hertz, `time`, `scale` and `span` in seconds, as for `affectune.read`.
    """
    refuse_target(out := Path(out), force)
    earlier = starting_point(start, settings)
    folders = [Path(each) for each in ([corpora] if isinstance(corpora, str | Path) else corpora)]
    corpus = load_corpora(folders, context_of(earlier), **reading)
    parts = {}
    for name, (own, copies) in training_sets(corpus, settings or {}, earlier).items():
        parts[name] = encoder_part(train_encoder(name, copies, own, earlier))
        if size := parts[name].entry["pool_segments"]:
            what = "means of the training people's features and ratings"
            log.info("%s: the pool holds %d %s; --no-pool leaves it out.", name, size, what)
    for name in earlier.encoders.keys() - parts.keys():
        log.info("%s keeps its network.", name)
    earlier.with_encoders(parts).write(out)
    log.info("Wrote %s", out)
    return out


def training_sets(
    corpus: Corpus, given: Mapping[str, Any], start: ModelParts
) -> dict[str, tuple[Settings, list[Corpus]]]:
    """Give each encoder its settings, and the recordings that can teach it, then their varied copies."""
    stored = {name: part.entry["settings"] for name, part in start.encoders.items()}
    corpora = ", ".join(sorted(set(map(corpus_of, corpus))))
    found = {}
    for name, settings in settings_for(encoders_in(corpus), given, stored).items():
        if unknown := sorted(settings.weights.keys() - map(corpus_of, corpus)):
            raise AffectuneError(f"the settings weigh a corpus {unknown[0]!r}; choose from {corpora}")
        copies = [teaching(corpus, name)]
        if name == VOICE and settings.augment:
            log.info("%s: making up to %s", name, counted(settings.augment, "varied copy", "varied copies"))
            copies += varied(copies[0], settings.augment, settings.seed, context_of(start))
        found[name] = settings, copies
    return found


def teaching(corpus: Corpus, encoder: str) -> Corpus:
    """Keep the recordings that are rated while one of the encoder's signals is usable."""
    useful = {person: [each for each in own if _teaches(each, encoder)] for person, own in corpus.items()}
    return {person: own for person, own in useful.items() if own}


def encoders_in(corpus: Corpus) -> list[str]:
    """Name the encoders that at least two people can teach, since one must be held out."""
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
