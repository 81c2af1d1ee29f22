"""Opening sources and a stream from one set of options, for `run`, `read`, `report` and `calibrate`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.items import Estimate, Event, Item, split_owned
from affectune.core.labels import Labels
from affectune.core.profiles import load_profile
from affectune.core.text import name_key
from affectune.model.folder import Model
from affectune.people.store import Person, is_name
from affectune.sources.open import open_sources
from affectune.sources.playback import stop_at
from affectune.sources.source import Source, split_owner
from affectune.stream.annotations import Rest
from affectune.stream.commands import obeying
from affectune.stream.engine import as_people
from affectune.stream.stream import Stream

SECONDS = r"\s*(\d+(?:\.\d+)?)\s*"
# The events that say what a person did or felt.
NOTED = ("marker", "rating", "undo")


@dataclass(frozen=True)
class Options:
    """What decides the rows. Each field is the option of `affectune run` with that name."""

    person: str | Sequence[str] | None = None
    tune_by_name: bool = False
    any_voice: bool = False
    rest: Rest = None
    model: str | Path | Model | None = None
    engine: str | None = None
    device: str | None = None
    rate: float | None = None
    scale: tuple[float, float] | None = None
    span: float | None = None
    time: Sequence[str] = ()
    record: Path | None = None
    realtime: bool = False
    no_corrections: bool = False
    commands: tuple[str, ...] = ()
    speakers: str | Path | None = None
    turns: bool = False

    def open_model(self) -> Model:
        if isinstance(self.model, Model):
            return self.model
        return Model(self.model, self.engine, load_profile(self.device))

    def person_for(self, participant: str) -> str | Sequence[str] | None:
        """Choose whose head reads a participant. One study's `p01` is not another's, unless asked."""
        if self.person and self.tune_by_name:
            raise AffectuneError("--person and --tune-by-name each choose the head; give one of them")
        if self.tune_by_name and is_name(participant) and (namesake := Person(participant)).recordings():
            return namesake.name
        return self.person


class Session(ExitStack):
    """A stream and, after `open`, its `sources`. Leaving the `with` block closes both, and all else."""

    source: Source

    def __init__(self, options: Options, sources: Sequence[str | Path] = ()) -> None:
        super().__init__()
        self.options, self._sources = options, sources
        # The source's markers, ratings and undos that have been played.
        self.events: list[Event] = []
        self._turns = _given_turns(options.speakers)
        owners = [owner for _, owner in map(split_owner, sources) if owner]
        speakers = list(dict.fromkeys(name for _, _, name in self._turns))
        # Owners and speakers need no calibration. A file's `p01` is the calibrated p01 only if asked.
        optional = set(map(name_key, owners + speakers))
        named = [*as_people(options.person), *owners, *(speakers if options.tune_by_name else ())]
        tuned = [name for name in named if name_key(name) not in optional or Person(name).recordings()]
        self.stream = self.enter_context(
            Stream(
                tuned,
                options.open_model(),
                record=options.record,
                corrections=not options.no_corrections,
                any_voice=options.any_voice,
                turns=options.turns,
            )
        )

    def open(self, wearer: Person | None = None) -> Source:
        """Open the sources, which start to capture. A strap without an owner is `wearer`'s, if given."""
        given, stream = self.options, self.stream
        self._strap_owners = {
            name: Person(name) if name else None for _, name in map(split_owner, self._sources)
        }
        self._strap_owners[None] = wearer or (Person(stream.person) if stream.person else None)
        straps = {name: person.strap() for name, person in self._strap_owners.items() if person}
        reading = given.rate, given.scale, given.span, straps, given.commands, given.time
        self.source = self.enter_context(open_sources(self._sources, given.realtime, *reading))
        stream.expect(name for name in self.source.signals if split_owned(name)[1])
        self.name_speakers()
        stream.expect(self.source.signals)
        if given.rest is not None:
            stream.rest(rest_of(given.rest, self.source.labels()))
        return self.source

    def name_speakers(self) -> None:
        """Give the stream the turns of `--speakers`."""
        for start, end, name in self._turns:
            self.stream.speaker(name, start, end)

    def remember_straps(self) -> None:
        """Note each connected strap with its owner, so that a bare `ble` never takes another for them."""
        for name, address in self.source.straps.items():
            if person := self._strap_owners.get(name):
                person.remember_strap(address)

    def rows(self, seconds: float | None = None) -> Iterator[list[Estimate]]:
        """Play the source, to its end or for so many seconds, and give the rows in batches."""
        items = self.source.items() if seconds is None else stop_at(self.source.items(), seconds)
        # An endless run must not gather events.
        items = items if self.source.live and seconds is None else self._noting(items)
        yield from self.stream.play(obeying(self.stream, self.options.commands, items), self.source.live)
        self.stream.require_rest()

    def _noting(self, items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Event) and item.kind in NOTED:
                self.events.append(item)
            yield item


def _given_turns(path: str | Path | None) -> list[tuple[float, float, str]]:
    if path is None:
        return []
    from affectune.sources.files.speakers import read_speakers

    return read_speakers(Path(path))


def rest_of(text: Rest, labels: Labels | None) -> Rest:
    """Give a rest period as a `Stream` takes it: the span of START:END or of a condition, else a name."""
    if text is None:
        return None
    if not isinstance(text, str):
        text = ":".join(map(str, text))
    if span := re.fullmatch(f"{SECONDS}:{SECONDS}", text):
        if float(span[1]) >= float(span[2]):
            raise AffectuneError(f"the rest period {text} ends before it starts; give START:END in seconds")
        return float(span[1]), float(span[2])
    if labels is None:
        return text
    spans = sorted(
        zip(labels.start.tolist(), labels.end.tolist(), map(name_key, labels.conditions), strict=False)
    )
    found = None
    for start, end, condition in spans:
        if condition == name_key(text):
            found = found[0] if found else start, end
        elif found and condition:
            break
    return found or text
