"""The people whom one stream reads: loading them, and keeping their baselines."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.text import name_key
from affectune.features.voice.speaker import Voiceprints
from affectune.features.voice.voiceprint import VOICEPRINT
from affectune.people import baselines
from affectune.people.corrections import Correction
from affectune.people.fitting import Tuner
from affectune.people.store import Person, list_people
from affectune.people.wearer import Wearer

MAX_PEOPLE = 32


class Household:
    """Holds a `Wearer` for each of `names`, who must be calibrated; without any, one for a guest."""

    def __init__(self, tuner: Tuner, names: Sequence[str]) -> None:
        self._tuner, self.tag = tuner, os.urandom(6).hex()
        # Each person's corrections in this stream, which they can still undo after a switch and back.
        self._corrections: dict[str, list[Correction]] = {}
        self.wearers = self.load(names)
        # Whether baselines are kept, and the file for those of a guest.
        self.keeps_baselines = False
        self.guest_baselines: Path | None = None

    def load(self, names: Sequence[str], calibrated: bool = True) -> dict[str | None, Wearer]:
        """Load people by name. Unless they must be `calibrated`, the generic model may stand in."""
        wearers: dict[str | None, Wearer] = {}
        for person in map(Person, names):
            known = person if calibrated or person.recordings() else None
            earlier = self._corrections.get(person.name, ())
            wearers[person.name] = Wearer(self._tuner, known, self.tag, tuple(earlier), person.name)
            self._corrections[person.name] = wearers[person.name].corrections
        # The next guest may be someone else, so each is new.
        return wearers or {None: Wearer(self._tuner, None, self.tag)}

    def add(self, name: str, tuned: bool) -> Wearer:
        """Read one more person, in a guest's place. If `tuned`, a calibrated namesake is meant."""
        if len(self.wearers) >= MAX_PEOPLE:
            raise AffectuneError(f"a run reads at most {MAX_PEOPLE} people; name fewer")
        (wearer,) = (
            self.load([name], False).values() if tuned else [Wearer(self._tuner, None, self.tag, (), name)]
        )
        self.wearers.pop(None, None)
        self.wearers[wearer.name] = wearer
        return wearer

    def find(self, name: str | None) -> Wearer | None:
        """Find the wearer of a name, in any letter case."""
        if name is None or name in self.wearers:
            return self.wearers.get(name)
        return {name_key(own): wearer for own, wearer in self.wearers.items() if own}.get(name_key(name))

    def wearer(self, name: str | None = None) -> Wearer:
        """Give the wearer of a name, or else the only one."""
        if name is None and len(self.wearers) == 1:
            return next(iter(self.wearers.values()))
        if wearer := self.find(name):
            return wearer
        people = " and ".join(filter(None, self.wearers)) or "nobody by name"
        cause = "say whose it is" if name is None else f"{name} is not among them"
        raise AffectuneError(f"this run reads {people}; {cause}")

    def voiceprints(self) -> Voiceprints:
        """Give the voiceprints of everyone calibrated on this device, since they all compete for a turn."""
        traits = {name: wearer.traits for name, wearer in self.wearers.items() if name}
        if any(VOICEPRINT in own for own in traits.values()):
            for person in (person for person in list_people() if person.name not in traits):
                with suppress(AffectuneError):
                    traits[person.name] = self._tuner.traits(person, person.require().recordings())
        return {name: own for name, own in traits.items() if VOICEPRINT in own}

    def baselines_file(self, wearer: Wearer) -> Path | None:
        if wearer.person and self.keeps_baselines:
            return wearer.person.folder / baselines.FILE
        return None if wearer.name else self.guest_baselines

    def save_baselines(self, wait: bool = True) -> None:
        """Store everyone's baselines. An SD card can take a second, which no row should `wait` for."""
        for wearer in self.wearers.values():
            if file := self.baselines_file(wearer):
                saving = threading.Thread(target=baselines.save_baselines, args=(file, wearer.memory()))
                saving.start()
                if wait:
                    saving.join()
