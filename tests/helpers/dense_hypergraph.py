"""VM2HL as the paper writes it, with dense matrices and an inverse: the reference for the sparse learner.

In tests/, `python -m helpers.dense_hypergraph TABLE [AXIS...]` prints the relevances of each axis's classes.
"""

import sys

import numpy as np

from affectune_export.hypergraph.inputs import load_trials
from affectune_export.hypergraph.study import Study

FLOOR, MAX_ROUNDS, MAX_HALVINGS, TOLERANCE = 0.01, 20, 12, 1e-6


def nearest_sets(vectors, k):
    """A column for each row that has values: itself and its k nearest by equation 1."""
    rows = np.flatnonzero(~np.isnan(vectors).all(axis=1))
    p = np.column_stack([np.nan_to_num(vectors[rows]), np.ones(len(rows))])
    length = np.sqrt((p * p).sum(axis=1))
    similarity = p @ p.T / np.outer(length, length)
    np.fill_diagonal(similarity, np.inf)
    sets = np.zeros((len(vectors), len(rows)))
    for column, row in enumerate(similarity):
        sets[rows[np.argsort(-row)[: k + 1]], column] = 1
    return sets


def incidences(view, k):
    """Equation 2, from features that are already scaled."""
    graphs = [
        nearest_sets(np.where(m.present[:, None], m.values, np.nan), k) for m in view.modalities.values()
    ]
    within = (view.person[:, None] == np.arange(len(view.names))).astype(float)
    return [*graphs, np.hstack([within, within @ nearest_sets(view.traits, k)])]


def degrees(H, W, U):
    """The diagonals of Dv^-1/2 and De^-1."""
    d = H @ W
    return np.where(d > 0, d, np.inf) ** -0.5, 1 / (H.T @ U)


def laplacian(H, W, U):
    """U - Theta, with equation 7. A diagonal matrix is applied by scaling, as anyone would."""
    Dv, De = degrees(H, W, U)
    left = (Dv * U)[:, None] * H
    return np.diag(U) - (left * W * De) @ left.T


def gradients(H, W, U, R):
    """Of tr(R' (U - Theta) R) by W and U: the chain rule over each place where they stand in equation 7."""
    Dv, De = degrees(H, W, U)
    a = Dv * U
    by_a = 2 * (R * (H @ ((W * De)[:, None] * (H.T @ (a[:, None] * R))))).sum(axis=1)
    by_middle = ((H.T @ (a[:, None] * R)) ** 2).sum(axis=1)
    by_W = by_middle * De + H.T @ (by_a * U * -0.5 * Dv**3)
    by_U = by_a * Dv + H @ (by_middle * W * -(De**2))
    return -by_W, (R * R).sum(axis=1) - by_U


def project(x, total, floor):
    low, high = floor - x.max(), total - x.min()
    for _ in range(100):
        shift = (low + high) / 2
        low, high = (shift, high) if np.maximum(x + shift, floor).sum() < total else (low, shift)
    return np.maximum(x + shift, floor)


def solve(Hs, Y, lam, eta):
    """R, the weights [W, U] of each hypergraph, alpha, and equation 4 after each round."""
    n, M = len(Y), len(Hs)
    weights = [[np.ones(H.shape[1]), np.ones(n)] for H in Hs]
    alpha = np.full(M, 1 / M)
    L = [laplacian(H, *w) for H, w in zip(Hs, weights, strict=True)]
    constant = eta * (sum(H.shape[1] + n for H in Hs) + 1)

    def relevance():  # Equation 10.
        return np.linalg.inv(np.eye(n) + lam * sum(a * each for a, each in zip(alpha, L, strict=True))) @ Y

    def objective():  # Equations 4, 5, 6 and 8.
        psi = sum(a * np.trace(R.T @ each @ R) for a, each in zip(alpha, L, strict=True))
        return ((R - Y) ** 2).sum() + lam * psi + eta * sum(W @ W + U @ U + alpha @ alpha for W, U in weights)

    R = relevance()
    history = [objective()]
    for _ in range(MAX_ROUNDS):
        for kind in (0, 1):  # Equation 11, for W and then for U.
            for m, H in enumerate(Hs):
                x = weights[m][kind]
                gradient = lam * alpha[m] * gradients(H, *weights[m], R)[kind] + 2 * eta * x
                for halvings in range(MAX_HALVINGS):
                    tried = list(weights[m])
                    tried[kind] = new = project(x - gradient / (2 * eta * 2**halvings), len(x), FLOOR)
                    tried_L = laplacian(H, *tried)
                    rougher = lam * alpha[m] * np.trace(R.T @ (tried_L - L[m]) @ R)
                    if rougher + eta * (new - x) @ (new + x - 2) <= 1e-13:
                        weights[m], L[m] = tried, tried_L
                        break
        psi = np.array([np.trace(R.T @ each @ R) for each in L])
        alpha = project(1 / M + lam * (psi.mean() - psi) / (2 * eta * M), 1, 0)  # Equation 13.
        R = relevance()
        history.append(objective())
        if history[-2] - history[-1] <= TOLERANCE * (history[-2] - constant):
            break
    return R, weights, alpha, history


if __name__ == "__main__":
    table = load_trials(sys.argv[1])
    for axis in sys.argv[2:]:
        ratings = table.ratings[axis]
        classes = 1.0 * (ratings[:, None] == np.unique(ratings[np.isfinite(ratings)]))
        print(solve(incidences(Study(table.trials).view, k=10), classes, lam=0.1, eta=100)[0])
