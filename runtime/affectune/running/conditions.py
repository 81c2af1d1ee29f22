"""What a person was doing at each time: as their labels say, or as markers divide the recording."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from affectune.core.items import Event
from affectune.core.labels import Labels
from affectune.core.text import name_key


class Marker(NamedTuple):
    time: float
    label: str
    # Without one, it lasts until the next marker.
    duration: float | None = None


def markers_among(events: Iterable[Event]) -> list[Marker]:
    return [
        Marker(event.time, str(event.data.get("label", "")), event.data.get("duration"))
        for event in events
        if event.kind == "marker"
    ]


def spelt_alike(names: Iterable[str]) -> tuple[str, ...]:
    """Spell each name as it first comes, so that `Rest` is `rest`."""
    spellings: dict[str, str] = {}
    return tuple(spellings.setdefault(name_key(name), name) for name in names)


def conditions_of(labels: Labels | None, markers: Sequence[Marker], end: float) -> Labels | None:
    """Give the conditions that the labels name, or else that the markers open. `end` is in seconds."""
    if labels and labels.conditions:
        return replace(labels, conditions=spelt_alike(labels.conditions))
    if not markers:
        return None
    markers = sorted(markers, key=lambda marker: marker.time)
    starts = [marker.time for marker in markers]
    ends = [
        marker.time + marker.duration if marker.duration else following
        for marker, following in zip(markers, [*starts[1:], end], strict=True)
    ]
    unrated = np.full((len(markers), 2), np.nan)
    names = spelt_alike(marker.label for marker in markers)
    return Labels(np.array(starts), np.array(ends), unrated, conditions=names)
