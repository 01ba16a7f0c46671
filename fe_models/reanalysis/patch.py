"""The unknowns that one change touches, the ring of their neighbours, and the matrices on both."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from fe_models.arrays import Array
from fe_models.linalg.changes import Changes
from fe_models.linalg.factored import Factored
from fe_models.reanalysis.inside import Inside, Solve

MOST_TOUCHED = 100_000  # unknowns; a larger patch is better left to the whole structure's factor
# Shares of an unknown's intact stiffness. What is left below the first is rounding, and below the second much of it is.
GONE, CANCELLED = 1e-13, 1e-5
# The search for the inside's own modes: the widths of its blocks, the steps on each, and the highest eigenvalue
# that is sought as a share of the block's highest, below which the block is wide enough.
SOFT_BLOCKS, SOFT_STEPS, SOFT_REACH = (1, 6, 16, 40, 100), 3, 0.6


class Unsuitable(Exception):
    """The patch is too large, its inside may be free to move, or rounding would spoil what the change leaves of it."""


class Patch:
    """One family of changes. The touched unknowns are its inside, and the untouched ring around them its border.

    Attributes:
        unknowns: the first ``inside`` of them, in an order that keeps the band narrow, and then the border.
        stiffness, mass: sparse (unknowns, unknowns); the intact matrix, and then each term of the change.
        weights: (severities, 1 + terms) of those matrices, for the distinct severities.
        severity_of: for each of the family's severities, its position among the distinct ones.
        inside_stiffness, coupling: the intact stiffness of the inside, and sparse (border, inside) between the two.
        lumped: (inside,) about the intact mass of each, and no less than an even share of the whole.
    """

    def __init__(self, factored: Factored, change: Changes) -> None:
        terms = change.patches(factored.system.size)
        expand = factored.expand[terms.equations[0]]
        touched = np.unique(expand.indices)
        if not 0 < len(touched) <= MOST_TOUCHED:
            raise Unsuitable
        stiffness, mass = factored.rows(touched)
        is_border = np.zeros(factored.factor.size, bool)
        is_border[stiffness.indices] = is_border[mass.indices] = True
        is_border[touched] = False
        order = reverse_cuthill_mckee(stiffness[:, touched], symmetric_mode=True)
        self.inside, self.unknowns = len(touched), np.append(touched[order], np.flatnonzero(is_border))

        expand = expand[:, self.unknowns]
        reduce = sparse.csr_array(expand.T)
        self.stiffness, self.mass = (
            [rows[:, self.unknowns], *(reduce @ term @ expand for term in of_change)]
            for rows, of_change in zip(factored.rows(self.unknowns), (terms.stiffness, terms.mass))
        )
        self.coupling = self.stiffness[0][self.inside :, : self.inside]
        self.inside_stiffness = self.stiffness[0][: self.inside, : self.inside]
        geometry, equations = factored.system.geometry, factored.own[self.unknowns[: self.inside]]
        self.lumped = np.maximum(
            geometry.lumped_mass[equations], geometry.mean_square[equations] * factored.system.total_mass
        )
        distinct, self.severity_of = np.unique(change.weights[0], axis=0, return_inverse=True)
        self.weights = np.column_stack([np.ones(len(distinct)), distinct])
        nodes = factored.system.node_of[equations]
        self._inside = Inside([matrix[: self.inside] for matrix in self.stiffness], nodes)
        self._is_stiff = np.array([matrix.nnz > 0 for matrix in self.stiffness])
        self._diagonals = np.array([matrix.diagonal()[: self.inside] for matrix in self.stiffness])
        self._factors: dict[bytes, Solve] = {}

    @property
    def border(self) -> Array:
        return self.unknowns[self.inside :]

    def gone(self, weights: Array) -> Array:
        """(inside,) which unknowns have lost all of their stiffness, as those of removed elements do."""
        return np.asarray(weights @ self._diagonals < GONE * self._diagonals[0])

    def solve(self, weights: Array, loads: Array) -> Array:
        """The response of the inside to ``loads`` (inside, cases), with the border held.

        Args:
            weights: some of its rows, which share the cases evenly and in turn.
        """
        responses = []
        for row, part in zip(weights, np.hsplit(loads, len(weights))):
            key = (row * self._is_stiff).tobytes()  # a change of mass alone shares one factor
            if key not in self._factors:
                self._factors[key] = self._factored(row)
            responses.append(self._factors[key](part) if part.any() else part)
        return np.hstack(responses)

    def shed(self, weights: Array, motions: Array) -> Array:
        """(inside, cases) the change of stiffness times ``motions`` (unknowns or more, cases); see `solve`."""
        forces, factors = (
            np.zeros((self.inside, motions.shape[1])),
            weights.repeat(motions.shape[1] // len(weights), 0),
        )
        for term, factor in zip(self.stiffness[1:], factors.T[1:]):
            cases = np.flatnonzero(factor)
            if term.nnz and len(cases):
                forces[:, cases] += (term @ motions[: len(self.unknowns), cases])[: self.inside] * factor[
                    cases
                ]
        return forces

    def soft_modes(self, weights: Array, highest: float) -> Array:
        """(inside, n) roughly the modes of the inside, with the border held, whose eigenvalues lie below ``highest``.

        They come from subspace iteration, on a block that widens until it reaches well beyond them.
        """
        rng, motions = np.random.default_rng(0), np.empty((self.inside, 0))
        for width in SOFT_BLOCKS:
            width = min(width, self.inside)
            motions = np.hstack([motions, rng.standard_normal((self.inside, width - motions.shape[1]))])
            inertia = self._inertia(weights, motions)
            for _ in range(SOFT_STEPS):
                loads, motions = inertia, self.solve(weights[None], inertia)
                energies, axes = np.linalg.eigh(motions.T @ loads)
                whitening = axes / np.sqrt(np.maximum(energies, 1e-14 * energies[-1]) + 1e-300)
                inertia = self._inertia(weights, motions)
                inverses, axes = np.linalg.eigh(whitening.T @ motions.T @ inertia @ whitening)
                motions, inertia = motions @ (whitening @ axes), inertia @ (whitening @ axes)
            if inverses[0] * highest < SOFT_REACH:
                break
        return motions[:, inverses * highest > 1]

    def _inertia(self, weights: Array, motions: Array) -> Array:
        """The changed mass of the inside times ``motions`` (inside, cases)."""
        padded, inertia = np.pad(motions, ((0, len(self.border)), (0, 0))), np.zeros(motions.shape)
        for weight, matrix in zip(weights, self.mass):
            if weight and matrix.nnz:
                inertia += weight * (matrix @ padded)[: self.inside]
        return inertia

    def _factored(self, weights: Array) -> Solve:
        """Any stiffness will do for what is gone, as long as it has no mass."""
        gone = self.gone(weights)
        if (~gone & (weights @ self._diagonals < CANCELLED * self._diagonals[0])).any():
            raise Unsuitable
        if gone.any():
            masses = np.array([matrix.diagonal()[: self.inside][gone] for matrix in self.mass])
            if (weights @ masses > GONE * masses[0]).any():
                raise Unsuitable
        return self._inside.factored(weights, gone * self._diagonals[0])
