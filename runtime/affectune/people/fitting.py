"""A person's heads under one model: fitted from their recordings, and cached beside them."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError, log
from affectune.core.files import checksum, write_atomic
from affectune.core.items import ROW_SECONDS
from affectune.core.kinds import VOICE
from affectune.core.labels import Labels
from affectune.features.bank import find_traits
from affectune.features.extractor import Rated
from affectune.features.table import FeatureTable, join
from affectune.head.examples import Examples, chain, once_each
from affectune.head.head import Head, fit_head, generic_head
from affectune.head.mistakes import belief_in
from affectune.head.prior import Prior
from affectune.head.verdict import Verdict
from affectune.model.folder import Model
from affectune.model.pipeline import embed
from affectune.model.signatures import trained_on
from affectune.people.recordings import heard_elsewhere, read_pieces, read_recording
from affectune.people.store import CORRECTION, DOUBTED_FILE, LABELS_FILE, Person

# Raise this whenever the same ratings would give another head, so that cached ones are fitted again.
FITTING_VERSION = 8
# Only the newest corrections are fitted: so many fill a head's rows, and a fit must not grow slower for ever.
MAX_CORRECTIONS = 48
# So much of a recording is compared with those that the model was trained on.
SIGNED_PIECES = 6
# Each encoder's rated rows in one recording.
ExamplesByEncoder = dict[str, Examples]


def fitted_recordings(recordings: list[Path], corrections: int = MAX_CORRECTIONS) -> list[Path]:
    """Pick the recordings that heads are fitted to: every calibration, and the newest corrections."""
    made = [path for path in recordings if path.name.startswith(CORRECTION)]
    if len(made) <= corrections:
        return recordings
    older = set(by_age(made)[: len(made) - corrections])
    return [path for path in recordings if path not in older]


class Tuner:
    """Fits people's heads under one model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.priors = model.priors
        self._examples: dict[tuple[str, Path], ExamplesByEncoder] = {}
        self._rooms: dict[str, list[tuple[FeatureTable, Labels]]] = {}

    @cached_property
    def _with_pools(self) -> dict[str, Prior]:
        return {
            name: dataclasses.replace(prior, pool=self.model.pool(name))
            for name, prior in self.priors.items()
        }

    def examples(self, table: FeatureTable, labels: Labels) -> ExamplesByEncoder:
        """Give each encoder's rated rows."""
        rated = {name: each.rated() for name, each in self.usable_rows(table, labels).items()}
        return {name: examples for name, examples in rated.items() if len(examples.times)}

    def usable_rows(self, table: FeatureTable, labels: Labels) -> dict[str, Examples]:
        """Give each encoder's usable rows, whether they are rated or not."""
        table = self.model.readable(table)
        return {
            name: embed(encoder, table, labels.settled().at(table.times, name))
            for name, encoder in self.model.encoders.items()
            if encoder.columns.keys() & table.features.keys()
        }

    def remember(self, recording: Path, examples: ExamplesByEncoder) -> None:
        """Note the examples of a recording that was just stored, which spares reading it back."""
        self._examples[_state_of(recording), recording.parent] = examples

    def key(self, recordings: list[Path]) -> str:
        """Give a hash of everything that heads depend on."""
        model = self.model
        parts = [FITTING_VERSION, model.fingerprint, model.precision, model.profile.pool_bytes]
        return checksum(repr([parts, *map(_state_of, recordings)]).encode())[:16]

    def fit(
        self, recordings: list[Path], unstored: Mapping[str, ExamplesByEncoder] | None = None
    ) -> dict[str, Head]:
        """Fit a head for each encoder. `unstored` adds examples that are in memory only, by name."""
        by_recording = {path.name: self._stored_examples(path) for path in by_age(recordings)}
        by_recording |= unstored or {}
        live = {key for key in by_recording if key.startswith(CORRECTION)}
        doubted = {path.name for path in recordings if (path / DOUBTED_FILE).exists()}
        heads = {name: generic_head() for name in self.priors}
        for name, prior in self.priors.items():
            taught = once_each(
                {key: found[name] for key, found in by_recording.items() if name in found}, live
            )
            # Names are hashes of features, which any rounding changes, so they only settle ties.
            keys = sorted(sorted(taught), key=lambda key: taught[key].ratings.tobytes())
            if own := [taught[key] for key in keys]:
                beliefs = [belief_in(taught[key], prior.skill[0]) if key in doubted else 1 for key in taught]
                belief = float(np.average(beliefs, weights=[len(each.times) for each in taught.values()]))
                heard = {path.name: self._copies(path) for path in _calibrations(recordings) if name == VOICE}
                copies = chain([heard.get(key) or taught[key].select(slice(0)) for key in keys], own)
                heads[name] = fit_head(chain(own), self._with_pools[name], belief=belief, copies=copies)
        return heads

    def heads(self, person: Person, recordings: list[Path]) -> dict[str, Head]:
        """Give the cached heads if they still hold; else fit them, and cache them where that is possible."""
        recordings = fitted_recordings(recordings)
        fields = [field.name for field in dataclasses.fields(Head)]

        def fitted() -> dict[str, np.ndarray]:
            heads = self.fit(recordings)
            return {f"{name}.{field}": getattr(heads[name], field) for name in heads for field in fields}

        arrays = self._cached(person.folder, "", recordings, fitted)
        return {name: Head(*(arrays[f"{name}.{field}"] for field in fields)) for name in self.priors}

    def verdict(self, person: Person, heads: Mapping[str, Head] | None = None) -> Verdict:
        """Say how well a person is read, by these heads or else by those of their folder."""
        recordings, seen = person.recordings(), set()
        for path in _calibrations(recordings):
            # Fitting names a recording that is left out.
            with contextlib.suppress(OSError, AffectuneError):
                beginning = join(list(itertools.islice(read_pieces(path), SIGNED_PIECES)))
                seen.update(trained_on(self.model.manifest, beginning))
        return Verdict(person.name, heads or self.heads(person, recordings), self.priors, seen)

    def traits(self, person: Person, recordings: list[Path]) -> dict[str, np.ndarray]:
        """Give what the extractors learn of the person from their calibrations; cached like the heads."""
        calibrations, context = _calibrations(recordings), self.model.context

        def found() -> dict[str, np.ndarray]:
            rated = []
            for path in filter(self._stored_examples, calibrations):
                versions = [read_recording(path, context, False), *self._in_rooms(path)]
                for room, (table, labels) in enumerate(versions):
                    rated.append(Rated(table.times, self.model.readable(table).features, labels, room))
            return find_traits(rated, context)

        return self._cached(person.folder, "-traits", calibrations, found)

    def _in_rooms(self, recording: Path) -> list[tuple[FeatureTable, Labels]]:
        """Give a calibration's speech as heard in each made-up room, if its sound was kept."""
        state = _state_of(recording)
        if state not in self._rooms and VOICE in self._stored_examples(recording):
            self._rooms[state] = list(heard_elsewhere(recording, self.model.context))
        return self._rooms.get(state, [])

    def _copies(self, recording: Path) -> Examples | None:
        """Give a copy of each of a calibration's rows of speech, from the made-up rooms in turn."""

        def made() -> dict[str, np.ndarray]:
            rooms, parts = self._in_rooms(recording), []
            for room, (table, labels) in enumerate(rooms):
                rows = self.usable_rows(table, labels)[VOICE].rated()
                parts.append(rows.select(rows.times / ROW_SECONDS % len(rooms) == room))
            return dict(zip(Examples._fields, map(np.concatenate, zip(*parts, strict=True)), strict=False))

        arrays = self._cached(recording.parent, f"-{recording.name}", [recording], made)
        return Examples(**arrays) if arrays else None

    def _cached(
        self, folder: Path, name: str, recordings: list[Path], make: Callable[[], dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """Give the arrays that `make` derives from these recordings, from a cache if that still holds."""
        key, cache = self.key(recordings), folder / f".heads-{self.model.fingerprint}{name}.npz"
        with contextlib.suppress(OSError, KeyError, AffectuneError):
            if (arrays := read_npz(cache)).pop("key") == key:
                return arrays
        arrays = make()
        # Left uncached, a recording that cannot be used is named at every start.
        if all(self._stored_examples(path) for path in recordings):
            with contextlib.suppress(OSError):
                write_atomic(cache, npz_bytes({"key": np.array(key), **arrays}), private=True)
        return arrays

    def _stored_examples(self, recording: Path) -> ExamplesByEncoder:
        state = _state_of(recording), recording.parent
        if state not in self._examples:
            try:
                table, labels = read_recording(recording, context=self.model.context, whole=False)
                found = self.examples(table, labels) if labels else {}
                cause = "it has no rated signal that this model reads"
            except (AffectuneError, OSError) as error:
                found, cause = {}, str(error)
            if not found:
                log.warning("%s's recording %s is left out: %s", recording.parent.name, recording.name, cause)
            self._examples[state] = found
        return self._examples[state]


def _calibrations(recordings: list[Path]) -> list[Path]:
    return [path for path in recordings if not path.name.startswith(CORRECTION)]


def by_age(recordings: list[Path]) -> list[Path]:
    return sorted(recordings, key=lambda path: (_rated_at(path), path.name))


def _rated_at(recording: Path) -> int:
    try:
        return (recording / LABELS_FILE).stat().st_mtime_ns
    except OSError:
        return 0


def _state_of(recording: Path) -> str:
    files = [(path.name, path.stat()) for path in sorted(recording.glob("[!.]*"))]
    return repr([recording.name, *((name, facts.st_size, facts.st_mtime_ns) for name, facts in files)])
