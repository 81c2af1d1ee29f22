"""A study's trials, however they were read."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from affectune.core.errors import AffectuneError

MAX_TRIALS = 200_000
MAX_VALUES = 50_000_000
MAX_MODALITIES = 32


@dataclass(frozen=True)
class Trials:
    """The trials of a study, one row each. NaN marks whatever is missing.

    people: whose each trial is, as names.
    features: for each modality, an array of shape (trials, features), in any unit.
    personality: scores of shape (trials, traits). A person's are the mean of their rows, so one is enough.
    """

    people: np.ndarray
    features: Mapping[str, np.ndarray]
    personality: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "people", np.asarray(self.people).astype(str))
        for name, values in {**self.features, "personality": self.personality}.items():
            if values is not None and (np.ndim(values) != 2 or len(values) != len(self)):
                raise AffectuneError(
                    f"{name} has shape {np.shape(values)}; give it {len(self)} rows of columns"
                )
        check_size(len(self), sum(np.shape(values)[1] for values in self.features.values()))
        if len(self.features) > MAX_MODALITIES:
            raise AffectuneError(
                f"there are {len(self.features)} modalities and the limit is {MAX_MODALITIES}; "
                "give the features of one modality the same name before the dot"
            )

    def __len__(self) -> int:
        return len(self.people)

    def take(self, rows: np.ndarray) -> "Trials":
        """Give the trials at these rows, or under this mask."""
        features = {name: values[rows] for name, values in self.features.items()}
        personality = None if self.personality is None else self.personality[rows]
        return Trials(self.people[rows], features, personality)


def check_size(trials: int, features: int) -> None:
    """Refuse a study that is over the limits."""
    if trials > MAX_TRIALS or trials * features > MAX_VALUES:
        raise AffectuneError(
            f"the study is over the limit of {MAX_TRIALS:,} trials or {MAX_VALUES:,} feature values; "
            "split it, or keep fewer features"
        )


def varies(values: np.ndarray | None) -> bool:
    """Tell whether any column tells trials apart, as an empty or constant one cannot."""
    return values is not None and any(np.unique(each[np.isfinite(each)]).size > 1 for each in values.T)
