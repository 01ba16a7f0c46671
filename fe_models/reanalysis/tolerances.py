"""When the iteration on a patch has gone far enough. An urgency is a squared error over what is allowed.

The constants give 1e-6 in frequency and 0.1% of the change of shape; tests/test_reanalysis.py holds them to it.
"""

from collections.abc import Sequence

import numpy as np

from fe_models.arrays import Array
from fe_models.reanalysis.basis import APART
from fe_models.reanalysis.space import Pairs, Space

# Relative, on the eigenvalue and on the change of shape in the energy norm. They hold before the last correction,
# and a sensor sees far less of an error than its energy does.
VALUE, ENERGY = 2e-6, 0.004
# Relative to the change of shape in the mass norm: for a correction of the inside, for the last step, and for
# the loads that are left out of a reading.
INSIDE, LAST_STEP, READING = 2e-4, 4e-3, 7e-4
STALLED = 1e-5  # the same for a step so small that the residual must be the inertia that is left out
# On the eigenvalue and the shape, for what the mass of the remainder would change.
REMAINDER_VALUE, REMAINDER_SHAPE = 1.5e-6, 5e-4
MARGIN = 0.6  # on the last of these, where the accuracy is a bound and not a typical figure
# Another eigenvalue magnifies an error once its relative distance is below the first of these, down to the second.
NEAR, NEAREST = 0.15, 0.01
ROUNDING = 1e-9  # of a unit shape; a smaller error cannot be told from none


class Tolerances:
    """``slack`` is a factor on those of the shapes."""

    def __init__(self, space: Space, slack: float) -> None:
        self.space, self.surroundings, self.slack = space, space.surroundings, slack

    def urgency_at_first(self, pairs: Pairs, work: Array) -> Array:
        """(cases,) at the intact modes, where the work of the residual is that of the whole change."""
        allowed = (self.slack * ENERGY) ** 2 * work / 10
        return np.asarray(work / np.maximum(allowed, ROUNDING**2 * pairs.values.ravel()))

    def urgency(self, pairs: Pairs, work: Array) -> Array:
        """(cases,) of residuals that do this ``work`` on their corrections."""
        changes, values, cutoff = self._changes(pairs), pairs.values, self.surroundings.cutoff
        energy = _squared(changes, np.tensordot(pairs.weights, self.space.stiffness, 1))
        # A change that is nearly all strain on the patch moves the sensors little, and they must be right too.
        energy = np.minimum(energy, _squared(changes, self.space.visible_mass) * cutoff)
        allowed = np.clip(
            (self.slack * ENERGY) ** 2 * energy, ROUNDING**2 * values, self.slack**2 * VALUE * values
        )
        allowed *= np.clip(pairs.gaps / NEAR, NEAREST / NEAR, 1) ** 2
        # The inertia that is left out stays out of balance, however long the iteration goes on.
        allowed += self.space.left_out(pairs) * values**2 / cutoff
        return np.asarray(work / allowed.ravel())

    def urgency_of_inside(self, pairs: Pairs, corrections: Array) -> Array:
        """(cases,) of ``corrections`` (inside, cases)."""
        return np.asarray(
            self.space.patch.lumped @ corrections**2 / self._allowed(pairs, INSIDE).ravel() ** 2
        )

    def has_moved(self, before: Sequence[Array | None], pairs: Pairs, share: float = LAST_STEP) -> Array:
        """(severities,) whether a mode has moved by that share of its change, other than into its near neighbours.

        Args:
            before: each severity's earlier vectors (wanted, fewer). One without any counts as having moved.
        """
        steps = pairs.vectors.copy()
        for step, vectors in zip(steps, before):
            if vectors is not None:
                step[:, : vectors.shape[1]] -= vectors
        moved = _squared(self._changes(pairs._replace(vectors=steps)), self.space.visible_mass)
        return np.asarray(
            (moved > self._allowed(pairs, share) ** 2).any(1) | [each is None for each in before]
        )

    def excess_of_remainder(self, pairs: Pairs) -> Array:
        """(severities, wanted) the urgency of the mass that is left out.

        It would lower the eigenvalue by its own share. It would change the shape through its inertia, and by
        coupling the modes to each other.
        """
        left_out = self.space.left_out(pairs)
        sizes, shift = np.sqrt(left_out), np.abs(pairs.values / self.surroundings.wanted - 1)
        error = sizes * (pairs.values / self.surroundings.cutoff / 2 + sizes.max(1, keepdims=True))
        share = REMAINDER_SHAPE * (MARGIN if self.slack == 1 else 1)
        allowed = self.slack**2 * REMAINDER_VALUE + (self.slack - 1) * REMAINDER_SHAPE * shift
        return np.asarray(np.maximum((error / self._allowed(pairs, share)) ** 2, left_out / allowed))

    def of_reading(self, pairs: Pairs) -> Array:
        """(cases,) the energy of the static loads that a reading may leave out."""
        return np.asarray(self._allowed(pairs, READING).ravel() ** 2 * self.surroundings.cutoff)

    def _allowed(self, pairs: Pairs, share: float) -> Array:
        """(severities, wanted) that share of the change of shape, in the intact mass."""
        change = _squared(self._changes(pairs), self.space.visible_mass) + self.space.left_out(pairs)
        return np.asarray(self.slack * share * np.sqrt(change) + ROUNDING)

    def _changes(self, pairs: Pairs) -> Array:
        """(severities, wanted, n) the vectors without the intact modes that they pair with, or that lie near those."""
        explicit, changes = self.surroundings.explicit, pairs.vectors.copy()
        is_near = np.abs(self.surroundings.values[:explicit] / self.surroundings.wanted[:, None] - 1) <= APART
        changes[..., :explicit] -= is_near * (pairs.vectors @ self.space.mass[0, :, :explicit])
        return changes


def _squared(vectors: Array, matrix: Array) -> Array:
    return np.asarray(np.abs((vectors @ matrix * vectors).sum(-1)))
