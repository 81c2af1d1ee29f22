"""How well estimates agree with ratings."""

import numpy as np

# However noisy its rows are, a rating is worth no more than so many of them. Any two ratings lie on a line.
ROWS_A_RATING, UNINFORMATIVE_RATINGS = 3, 2
# The variance of the Fisher z between people, and the correlation past which nothing more is believed.
BETWEEN_PEOPLE, MAX_CORRELATION = 0.04, 0.9


def ccc(estimates: np.ndarray, ratings: np.ndarray) -> float:
    """Lin's concordance on one axis, over the rated rows. An empty estimate counts as 0."""
    rated = ~np.isnan(ratings)
    if not rated.any():
        return float("nan")
    x, y = np.nan_to_num(estimates[rated].astype(float)), ratings[rated].astype(float)
    spread = x.var() + y.var() + (x.mean() - y.mean()) ** 2
    return float(2 * np.mean((x - x.mean()) * (y - y.mean())) / spread) if spread > 1e-12 else 0.0


def axis_ccc(estimates: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Concordance of valence and of arousal; NaN for an axis without ratings."""
    return np.array([ccc(estimates[:, axis], ratings[:, axis]) for axis in range(2)])


def mean_ccc(estimates: np.ndarray, ratings: np.ndarray) -> float:
    """A person's score: the mean over the rated axes."""
    scores = axis_ccc(estimates, ratings)
    return float(np.nanmean(scores)) if not np.isnan(scores).all() else float("nan")


def correlation(estimates: np.ndarray, ratings: np.ndarray) -> float:
    """Pearson's, over the rated rows; NaN where either does not vary."""
    rated = ~np.isnan(ratings)
    if not rated.any():
        return float("nan")
    x, y = estimates[rated] - estimates[rated].mean(), ratings[rated] - ratings[rated].mean()
    size = np.sqrt((x @ x) * (y @ y))
    return float(x @ y / size) if size > 1e-9 else float("nan")


def effective_rows(estimates: np.ndarray, ratings: np.ndarray) -> float:
    """How many independent pairs the rated rows are worth to a correlation, by Bartlett's formula (1935)."""
    rated = ~np.isnan(ratings)
    if np.isnan(correlation(estimates, ratings)):
        return 1.0
    x, y = _autocorrelation(estimates[rated]), _autocorrelation(ratings[rated])
    lags = min(len(x), len(y))
    return float(rated.sum() / (2 * x[:lags] @ y[:lags] - 1))


def independent_ratings(ratings: np.ndarray) -> float:
    """The effective sample size of one axis's ratings: one that is held for a minute is still one."""
    rated = ratings[~np.isnan(ratings)]
    changes = np.count_nonzero(np.diff(rated))
    if not changes:
        return float(len(rated) > 0)
    return float(min(changes + 1, len(rated) / (2 * _autocorrelation(rated).sum() - 1)))


def evidence(estimates: np.ndarray, ratings: np.ndarray, skill: float, rows: float | None = None) -> float:
    """Give the log likelihood ratio of "these ratings of one axis are right" to "they are unrelated".

    If they are right, the Fisher z of their correlation with the estimates is about normal around that of the
    model's `skill`; if not, around 0. So little skill, or few independent `rows`, give little evidence.
    """
    rows = informative_rows(estimates, ratings) if rows is None else rows
    found, expected = np.arctanh(
        np.clip([correlation(estimates, ratings), skill], -MAX_CORRELATION, MAX_CORRELATION)
    )
    if rows <= 3 or not expected > 0 or np.isnan(found):
        return 0.0
    return float(expected * (found - expected / 2) / (BETWEEN_PEOPLE + 1 / (rows - 3)))


def informative_rows(estimates: np.ndarray, ratings: np.ndarray) -> float:
    """Give the effective rows, but no more than the number of ratings can bear."""
    most = ROWS_A_RATING * (independent_ratings(ratings) - UNINFORMATIVE_RATINGS)
    return min(effective_rows(estimates, ratings), most)


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    """From lag 0 up to the first lag at which it is negative, since the rest is mostly noise."""
    power = np.abs(np.fft.rfft(values - values.mean(dtype=float), 2 * len(values))) ** 2
    autocovariance = np.fft.irfft(power)
    return autocovariance[: max(np.argmax(autocovariance < 0), 1)] / max(autocovariance[0], 1e-30)
