"""How a test mixes modes that lie close in frequency.

An identified shape holds a random share of each neighbour. By the uncertainty laws of Au, Brownjohn, Li and
Raby (Mechanical Systems and Signal Processing, 2021), that share and the scatter of a frequency both come from
the record's length and the damping, so that for modes a relative gap apart

    standard deviation of the share = relative standard deviation of a frequency / gap

We get that law, and its limit of a random turn where the modes meet, from one small eigenproblem. A group of
close modes is a symmetric matrix whose eigenvalues are their log frequencies. Noise is added to every entry,
and the eigenvectors then say what the test finds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.simulation.states import States
from fe_models.arrays import Array

# The law holds in full up to the first gap, and fades over the second. Modes that lie farther apart than the
# third scatter by snr_db alone, as that is what snr_db means.
FULL_MIXING, FADING, CLOSE = 0.03, 0.06, 0.17


def close_groups(frequencies: Array, gap: float = CLOSE) -> list[Array]:
    """Positions of the modes that chains of smaller gaps connect, each group by ascending frequency."""
    order = np.argsort(frequencies, kind="stable")
    breaks = np.flatnonzero(np.diff(np.log(frequencies[order])) >= gap) + 1
    return [group for group in np.split(order, breaks) if len(group) > 1]


def coupling_noise(frequencies: Array, frequency_noise: Array) -> Array:
    """(modes, modes) standard deviations of the entries off the diagonal. Over the gap, each is a share's."""
    gaps = np.abs(np.log(frequencies[:, None] / frequencies))
    noise = np.sqrt(np.outer(frequency_noise, frequency_noise))
    fading = np.exp(-((np.maximum(gaps - FULL_MIXING, 0) / FADING) ** 2)) * (gaps < CLOSE)
    # Where modes meet, half the variance makes every direction in their subspace equally likely.
    isotropy = np.sqrt(1 - 0.5 / (1 + (gaps / noise) ** 2))
    return np.asarray(noise * fading * isotropy * (1 - np.eye(len(frequencies))))


class Aligned(NamedTuple):
    """States in a form that is smooth in the damage, so that changes can be added, scaled and interpolated.

    The slightest damage turns repeated modes by a large angle. Here each group is turned back to face the
    intact one, and the turn is kept as the coupling between its modes. The leading axes are any.

    Attributes:
        shapes: (..., modes, sensors).
        log_frequencies: (..., modes), the diagonal of the groups' matrices.
        coupling: (..., pairs), the entries above it.
        rms: (..., modes).
    """

    shapes: Array
    log_frequencies: Array
    coupling: Array
    rms: Array

    def plus(self, change: Aligned, factor: Array | float = 1.0) -> Aligned:
        """``factor`` has the leading axes."""
        scale = np.asarray(factor)[..., None]
        factors = scale[..., None], scale, scale, scale
        return Aligned(*(own + times * other for own, times, other in zip(self, factors, change)))

    @property
    def states(self) -> int:
        return len(self.shapes)

    def rows(self, index: Array | slice | tuple[Array | slice | None, ...]) -> Aligned:
        return Aligned(*(array[index] for array in self))


@dataclass(frozen=True)
class Groups:
    """The close modes of a structure, from its intact ``frequencies`` (modes,)."""

    frequencies: Array
    gap: float = CLOSE

    @cached_property
    def members(self) -> list[Array]:
        return close_groups(self.frequencies, self.gap)

    @cached_property
    def pairs(self) -> Array:
        """(2, pairs) the two modes of each entry of `Aligned.coupling`, group after group."""
        within = (group[np.array(np.triu_indices(len(group), 1))] for group in self.members)
        return np.hstack([np.empty((2, 0), int), *within])

    def aligned(self, states: States) -> Aligned:
        solved, coupling = states.solved, [np.empty((len(states), 0))]
        shapes, logs = solved.shapes.copy() if self.members else solved.shapes, np.log(solved.frequencies)
        for group in self.members:
            left, _, right = np.linalg.svd(states.overlaps[:, group[:, None], group])
            turn = left @ right  # the rotation that is nearest to the overlaps
            matrix = turn.mT * logs[:, None, group] @ turn
            shapes[:, group], logs[:, group] = turn.mT @ shapes[:, group], np.einsum("sii->si", matrix)
            coupling.append(matrix[:, *np.triu_indices(len(group), 1)])
        return Aligned(shapes, logs, np.hstack(coupling), solved.rms)

    def resolved(self, aligned: Aligned) -> tuple[Array, Array]:
        """The shapes and frequencies of ``aligned`` (states, ...), each in the place of the mode most like it."""
        shapes, logs, start = aligned.shapes.copy(), aligned.log_frequencies.copy(), 0
        for group in self.members:
            first, second = np.triu_indices(len(group), 1)
            matrix = logs[:, None, group] * np.eye(len(group))
            matrix[:, second, first] = aligned.coupling[:, start : start + len(first)]
            logs[:, group], turn = _eigenpairs(matrix)
            shapes[:, group] = turn.mT @ shapes[:, group]
            start += len(first)
        return shapes, np.exp(logs)


def _eigenpairs(matrices: Array) -> tuple[Array, Array]:
    """Of the lower triangles (count, n, n), with the vectors as near to the axes as their order allows."""
    if matrices.shape[-1] == 2:  # pairs are the commonest groups, and have a quick closed form
        first, second, coupling = matrices[:, 0, 0], matrices[:, 1, 1], matrices[:, 1, 0]
        sense = np.where(second < first, -1, 1)
        angle = np.arctan2(2 * coupling * sense, np.abs(second - first)) / 2
        half_split = sense * np.hypot((second - first) / 2, coupling)
        values = (first + second)[:, None] / 2 + half_split[:, None] * [-1, 1]
        cosine, sine = np.cos(angle), np.sin(angle)
        return values, np.stack([cosine, sine, -sine, cosine], axis=-1).reshape(-1, 2, 2)
    values, vectors = np.linalg.eigh(matrices)
    order = _likeliest_columns(np.abs(vectors))
    values, vectors = np.take_along_axis(values, order, 1), np.take_along_axis(vectors, order[:, None], 2)
    return values, vectors * np.where(np.einsum("sii->si", vectors) < 0, -1, 1)[:, None]


def _likeliest_columns(likeness: Array) -> Array:
    """(count, n) a column for each row of ``likeness`` (count, n, n), by taking the largest entries first."""
    count, size = likeness.shape[:2]
    every, columns = np.arange(count), np.empty((count, size), int)
    for _ in range(size):
        row, column = np.divmod(likeness.reshape(count, -1).argmax(1), size)
        columns[every, row] = column
        likeness[every, row], likeness[every, :, column] = -1, -1
    return columns
