"""What a person was doing at each time: as their labels say, or as markers divide the recording."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.items import Event
from affectune.core.labels import Labels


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


def conditions_of(labels: Labels | None, markers: Sequence[Marker], end: float) -> Labels | None:
    """Those that the labels name, or else the stretches that the markers open."""
    if labels and labels.conditions:
        return labels
    if not markers:
        return None
    markers = sorted(markers, key=lambda marker: marker.time)
    starts = [marker.time for marker in markers]
    ends = [
        marker.time + marker.duration if marker.duration else following
        for marker, following in zip(markers, [*starts[1:], end], strict=True)
    ]
    unrated = np.full((len(markers), 2), np.nan)
    names = tuple(marker.label for marker in markers)
    return Labels(np.array(starts), np.array(ends), unrated, conditions=names)
