"""The objective of VM2HL, and the alternating steps that lower it. Equation numbers are the paper's.

    |R - Y|^2 + lambda sum_m alpha_m tr(R' (U_m - Theta_m) R) + eta sum_m (|W_m|^2 + |U_m|^2 + |alpha|^2)

W and U are held at mean 1 and above FLOOR, and alpha on the simplex. Each penalty is then a constant plus
the squared distance from equal weights, and only that distance is counted here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

FLOOR = 0.01
MAX_ROUNDS = 20
MAX_HALVINGS = 12
# Stop when a round lowers the objective by less than this share.
TOLERANCE = 1e-6
# The roughness grows with the study and alpha's penalty does not, so a large study would put all its weight
# on one modality. Past the size for which eta was chosen, the penalty grows too.
PAPER_VERTICES = 2088


@dataclass(frozen=True)
class Hypergraph:
    """The incidence H (equation 2), with the hyperedge weights W and vertex weights U."""

    incidence: sparse.csr_array
    members: sparse.csr_array  # H', kept because transposing costs more than a small product
    edge: np.ndarray
    vertex: np.ndarray

    @classmethod
    def of(cls, members: sparse.csr_array) -> "Hypergraph":
        """Make one with equal weights, from a row of zeros and ones for each hyperedge."""
        return cls(members.T.tocsr(), members, np.ones(members.shape[0]), np.ones(members.shape[1]))

    @cached_property
    def scale(self) -> np.ndarray:
        """Give Dv^-1/2 as a column; zero for a vertex in no hyperedge."""
        degree = self.incidence @ self.edge
        return np.divide(1, np.sqrt(degree), out=np.zeros_like(degree), where=degree > 0)[:, None]

    @cached_property
    def size(self) -> np.ndarray:
        """Give De as a column."""
        return (self.members @ self.vertex)[:, None]

    def means(self, relevance: np.ndarray) -> np.ndarray:
        """Give each hyperedge's weighted mean of Dv^-1/2 R."""
        return _product(self.members, self.vertex[:, None] * self.scale * relevance) / self.size

    def gather(self, by_edge: np.ndarray) -> np.ndarray:
        return _product(self.incidence, self.edge[:, None] * by_edge)

    def laplacian(self, relevance: np.ndarray) -> np.ndarray:
        """(U - Theta) R (equation 7)."""
        return self.vertex[:, None] * (relevance - self.scale * self.gather(self.means(relevance)))

    def roughness(self, relevance: np.ndarray) -> float:
        """tr(R' (U - Theta) R) (equation 6)."""
        smooth = self.edge @ (self.size * self.means(relevance) ** 2)
        return float((self.vertex @ relevance**2 - smooth).sum())

    def gradient(self, kind: str, relevance: np.ndarray) -> np.ndarray:
        """Differentiate the roughness by the "edge" or "vertex" weights, through the degrees as well."""
        means = self.means(relevance)
        pull = np.einsum("vc,vc->v", self.scale * relevance, self.gather(means))
        energy = np.einsum("ec,ec->e", means, means)
        if kind == "edge":
            return self.members @ (self.vertex * self.scale[:, 0] ** 2 * pull) - self.size[:, 0] * energy
        return np.einsum("vc,vc->v", relevance, relevance) - 2 * pull + self.incidence @ (self.edge * energy)


@dataclass(frozen=True)
class Optimum:
    """What `solve` found."""

    relevance: np.ndarray
    graphs: Sequence[Hypergraph]
    alpha: np.ndarray
    # After every step, less the constant part of the penalties.
    objective: Sequence[float]


def solve(
    graphs: Sequence[Hypergraph], labels: np.ndarray, lam: float, eta: float, learn: Sequence[str]
) -> Optimum:
    """Minimise over the relevance and the kinds of weight in `learn`. Unrated rows of `labels` are zero."""
    graphs = list(graphs)
    alpha = equal = np.full(len(graphs), 1 / len(graphs))
    alpha_eta = eta * len(graphs) * max(1, len(labels) / PAPER_VERTICES)
    relevance = propagate(graphs, alpha, labels, lam)
    roughness = np.array([graph.roughness(relevance) for graph in graphs])

    def objective() -> float:
        moved = sum(_squared(graph.edge - 1) + _squared(graph.vertex - 1) for graph in graphs)
        penalty = eta * moved + alpha_eta * _squared(alpha - equal)
        return _squared(relevance - labels) + lam * float(alpha @ roughness) + penalty

    history = [objective()]
    for _ in range(MAX_ROUNDS if learn else 0):
        before = history[-1]
        for kind in learn:
            if kind == "modality":
                alpha = project(equal - lam * roughness / (2 * alpha_eta), 1, 0)
            else:
                for m, graph in enumerate(graphs):
                    strength = lam * alpha[m] / eta
                    graphs[m], roughness[m] = _step(graph, kind, relevance, roughness[m], strength)
            history.append(objective())
        relevance = propagate(graphs, alpha, labels, lam, relevance)
        roughness = np.array([graph.roughness(relevance) for graph in graphs])
        history.append(objective())
        if before - history[-1] <= TOLERANCE * before:
            break
    return Optimum(relevance, graphs, alpha, history)


def propagate(
    graphs: Sequence[Hypergraph],
    alpha: np.ndarray,
    labels: np.ndarray,
    lam: float,
    start: np.ndarray | None = None,
    tolerance: float = 1e-8,
) -> np.ndarray:
    """Solve R = (I + lambda Delta)^-1 Y (equation 10), by conjugate gradients on all columns at once."""

    def system(flat: np.ndarray) -> np.ndarray:
        relevance = flat.reshape(labels.shape, order="F")
        terms = (lam * share * graph.laplacian(relevance) for share, graph in zip(alpha, graphs, strict=True))
        return sum(terms, relevance).ravel("F")

    operator = LinearOperator((labels.size, labels.size), system, dtype=float)
    guess = labels / (1 + lam) if start is None else start
    solved, _ = cg(operator, labels.ravel("F"), guess.ravel("F"), rtol=tolerance)
    return solved.reshape(labels.shape, order="F")


def project(point: np.ndarray, total: float, floor: float) -> np.ndarray:
    """Find the nearest point with that sum and nothing below the floor (Michelot's method)."""
    free = point
    while True:
        shift = (total - floor * (len(point) - len(free)) - free.sum()) / len(free)
        still_free = free[free + shift > floor]
        if len(still_free) in (0, len(free)):
            return np.maximum(point + shift, floor)
        free = still_free


def _step(
    graph: Hypergraph, kind: str, relevance: np.ndarray, roughness: float, strength: float
) -> tuple[Hypergraph, float]:
    """Take one projected gradient step on strength * roughness + |weights - 1|^2, halved until that falls."""
    weights = getattr(graph, kind)
    gradient = strength * graph.gradient(kind, relevance) + 2 * (weights - 1)
    before = strength * roughness + _squared(weights - 1)
    for halvings in range(MAX_HALVINGS):
        moved = project(weights - gradient / 2 ** (halvings + 1), len(weights), FLOOR)
        tried = replace(graph, **{kind: moved})
        tried_roughness = tried.roughness(relevance)
        if strength * tried_roughness + _squared(moved - 1) <= before:
            return tried, tried_roughness
    return graph, roughness


def _product(matrix: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """Multiply column by column. With so few columns, NumPy and SciPy are fastest on each in one piece."""
    return np.array([matrix @ column for column in columns.T]).T


def _squared(values: np.ndarray) -> float:
    return float(np.vdot(values, values))
