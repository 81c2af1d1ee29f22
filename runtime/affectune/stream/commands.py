"""Commands from other programs, by MQTT or on standard input. None is obeyed unless the user allows it."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES, Audio, Event, Item
from affectune.core.text import printable
from affectune.people.store import Person
from affectune.stream.stream import Stream

# Stands for the generic model. No person's name has brackets.
NOBODY = "(nobody)"
# What a rating by word means, as valence and arousal.
WORD_RATINGS = {
    "neutral": (0.0, 0.0),
    "content": (0.6, -0.6),
    "excited": (0.6, 0.6),
    "tense": (-0.6, 0.6),
    "low": (-0.6, -0.6),
}


def obey(stream: Stream, allowed: Collection[str], name: str, value: Any) -> None:
    """A command that fails is told in the log: no sender can end the reading."""
    try:
        if name not in allowed:
            raise AffectuneError(f"it is not allowed; add --commands {name}")
        {"mute": _mute, "person": _switch, "rating": _rate}[name](stream, value)
    except (AffectuneError, OSError) as error:
        log.warning("The command %s is left out: %s", name, printable(str(error)[:300]))


def obeying(stream: Stream, allowed: Collection[str], items: Iterable[Item]) -> Iterator[Item]:
    """A source's items, with its commands carried out in their place."""
    for item in items:
        if isinstance(item, Event) and item.kind == "command":
            obey(stream, allowed, item.data["name"], item.data["value"])
        else:
            yield item


def _mute(stream: Stream, value: Any) -> None:
    with stream.lock:
        if value is True or _word(value) in ("on", "true"):
            stream.mute(Audio.signal, stream.time)
        elif value is False or _word(value) in ("off", "false"):
            stream.unmute(Audio.signal)
        elif _is_number(value) and value > 0:
            stream.mute(Audio.signal, stream.time, stream.now + value)
        else:
            raise AffectuneError("give true, false or a number of seconds")


def _switch(stream: Stream, name: Any) -> None:
    if not isinstance(name, str | None):
        raise AffectuneError("give a name, or null for the generic model")
    if len(stream.people) > 1:
        raise AffectuneError("this run reads several people; start another to read someone else")
    name = None if name is None or name == NOBODY else Person(name).name
    # Switching forgets the baselines, which a repeated command must not.
    if name != stream.person:
        stream.switch(name)


def _rate(stream: Stream, value: Any) -> None:
    """Take a word alone, or an object with a `word` or the axes, and with whose it is and of what moment."""
    fields = dict(value) if isinstance(value, dict) else {"word": value}
    person, at = fields.pop("person", None), fields.pop("at", None)
    word = _word(fields["word"]) if set(fields) == {"word"} else ""
    if not isinstance(person, str | None):
        raise AffectuneError("give the person's name as text")
    if word == "undo":
        stream.undo(person)
    elif word in WORD_RATINGS:
        stream.rate(*WORD_RATINGS[word], person, at)
    elif set(fields) <= set(AXES) and all(map(_is_number, fields.values())):
        stream.rate(fields.get("valence"), fields.get("arousal"), person, at)
    else:
        raise AffectuneError(
            f'give {", ".join(WORD_RATINGS)}, undo, {{"valence": 0.5, "arousal": -0.2}}, '
            'or {"word": "tense", "person": "ann", "at": "last"}'
        )


def _word(value: Any) -> str:
    """In any letter case: Home Assistant's templates write `True` and `False`."""
    return value.lower() if isinstance(value, str) else ""


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e9
