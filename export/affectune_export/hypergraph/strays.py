"""Finding missing-value codes and typos among ratings whose scale is not stated."""

import numpy as np

CODES = (-9999, -999, -99, 999, 9999)
# A stray is further from the other ratings than so many times their range.
GAP = 4
# Fewer different ratings say too little about their scale.
ENOUGH_VALUES = 4


def strays(ratings: np.ndarray) -> np.ndarray:
    """Which ratings lie far outside all others. Each value counts once, so copies cannot hide each other."""
    values = np.unique(ratings[np.isfinite(ratings)])
    others = values[~np.isin(values, CODES)]
    if len(others) < 2:
        return np.zeros(len(ratings), bool)
    margin = (others[-1] - others[0]) / 2
    codes = np.isin(ratings, CODES) & ((ratings < others[0] - margin) | (ratings > others[-1] + margin))
    bulk = _bulk(others)
    far = np.setdiff1d(others, bulk)
    # However unevenly a usual scale is used, all of it is honest.
    far = far[np.abs(far) > 10]
    percent = (far > 0) & (far <= 100)
    if np.abs(bulk).max() > 10 or 100 in far:
        far = far[np.abs(far) > 100 if bulk[0] < 0 else ~percent]
    elif bulk[0] == 0:  # This may be the floor of 0 to 100, so only a doubled digit stands out.
        far = far[~percent | (far % 11 == 0)]
    typos = np.isin(ratings, far)
    rare = len(far) <= 2 or typos.sum() <= 0.01 * np.isfinite(ratings).sum()
    return codes | typos if rare and len(bulk) >= ENOUGH_VALUES else codes


def _bulk(values: np.ndarray) -> np.ndarray:
    """The middle half of these sorted values, and all that it reaches without crossing a gap."""
    quarter = len(values) // 4
    bulk = values[quarter : len(values) - quarter]
    while True:
        reach = GAP * (bulk[-1] - bulk[0])
        near = values[(values >= bulk[0] - reach) & (values <= bulk[-1] + reach)]
        if len(near) == len(bulk):
            return bulk
        bulk = near
