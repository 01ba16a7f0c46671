"""Modal assurance criterion (MAC) and mode pairing, on plain arrays."""

import numpy as np

from fe_models.arrays import Array

REPEATED = 5e-3  # modes closer than this in frequency mix freely in a test
# Weights of the two tie-breaks among repeated modes. The smaller still outweighs the solvers' errors.
BY_DIRECTION, BY_ORDER = 1e-3, 1e-6
LOWER_FIRST = 1e-5  # for each column: of two that are as like a mode as each other, it takes the earlier


def mac(first: Array, second: Array) -> Array:
    """MAC of shapes (..., a, points) against shapes (..., b, points), as (..., a, b)."""
    cross = np.abs(first.conj() @ np.swapaxes(second, -1, -2)) ** 2
    norms = (np.abs(first) ** 2).sum(-1)[..., :, None] * (np.abs(second) ** 2).sum(-1)[..., None, :]
    return np.asarray(cross / np.maximum(norms, np.finfo(float).tiny))


def pair(likeness: Array) -> Array:
    """The column that goes with each row of ``likeness`` (..., rows, columns), each used once."""
    stack = likeness.reshape(-1, *likeness.shape[-2:])
    best = stack.argmax(-1)
    for index in np.flatnonzero((np.diff(np.sort(best), axis=-1) == 0).any(-1)):
        from scipy.optimize import linear_sum_assignment

        best[index] = linear_sum_assignment(stack[index], maximize=True)[1]
    return np.asarray(best.reshape(likeness.shape[:-1]))


def _alike(frequencies: Array) -> Array:
    return np.asarray(np.abs(frequencies[:, None] - frequencies) < REPEATED * frequencies)


def follow(overlaps: Array, frequencies: Array) -> Array:
    """Pair baseline modes with the columns of their mass-weighted ``overlaps`` (..., modes, columns).

    Repeated modes count by their whole subspace, since their own directions are arbitrary. Within it
    they go by direction, and where symmetric damage leaves that a tie, in the order of the columns.
    """
    alike = _alike(frequencies)
    likeness = (alike + BY_DIRECTION * np.eye(len(frequencies))) @ overlaps**2
    rank_in_cluster = np.tril(alike, -1).sum(1)
    return pair(likeness + np.outer(BY_ORDER * rank_in_cluster - LOWER_FIRST, np.arange(overlaps.shape[-1])))


def subspace_mac(overlaps: Array, frequencies: Array) -> Array:
    """(..., modes) MAC of each paired mode with its baseline mode or cluster, from ``overlaps`` (..., modes, modes)."""
    return np.asarray(np.minimum((_alike(frequencies) * overlaps**2).sum(-1), 1))


def clusters(frequencies: Array, gap: float = REPEATED) -> list[Array]:
    """Split the positions of ascending frequencies into runs whose relative gaps are below ``gap``."""
    breaks = np.flatnonzero(np.diff(frequencies) > gap * np.abs(frequencies[1:])) + 1
    return np.split(np.arange(len(frequencies)), breaks)
