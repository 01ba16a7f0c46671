"""The lowest modes of K x = value * M x, by block Lanczos iteration on the operator inv(K) M.

The operator's largest eigenvalues are the inverses of the lowest ones sought. The basis is kept orthonormal
in the mass, and free of rigid motion (Grimes, Lewis and Simon, SIAM Journal on Matrix Analysis 15, 1994).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import SolverError
from fe_models.linalg.factored import Factored
from fe_models.pairing import clusters

EQUAL = 1e-8  # eigenvalues this close count as one repeated value
# Relative residuals of a wanted mode, and of one that only serves reanalysis.
CONVERGED, ROUGHLY = 1e-10, 1e-6
MAX_STEPS = 1000


class Eigenpairs(NamedTuple):
    """Ascending squared circular frequencies (modes,) and mass-normalised shapes (equations, modes)."""

    values: Array
    vectors: Array


class Ritz(NamedTuple):
    """Ritz pairs, converged or not.

    Attributes:
        inverses, residuals: (pairs,) of the eigenvalues, largest first; and the relative residuals.
        basis: (rigid modes + vectors, equations) mass-orthonormal rows.
        coordinates: (vectors, pairs) of the Ritz vectors in the flexible part of that basis.
    """

    inverses: Array
    basis: Array
    coordinates: Array
    residuals: Array


class Lanczos:
    """A Krylov space that grows on demand, ``width`` vectors at a time. No answer depends on earlier questions."""

    def __init__(self, factored: Factored, width: int = 8) -> None:
        self.factored, self.mass, self.width = factored, factored.system.mass, width
        self.rigid = factored.rigid.shape[1]
        self.basis = np.empty((self.rigid + 12 * width, factored.system.size))  # rows
        self.basis[: self.rigid] = factored.rigid.T
        self.size = self.rigid
        self.projected = np.zeros((0, 0))  # the operator in the basis, block by block
        self.steps: list[tuple[int, Array]] = []  # the size after each step, and its coupling to the next
        self.wider: Lanczos | None = None
        start = factored.expand @ np.random.default_rng(0).standard_normal((len(factored.own), width))
        start -= factored.rigid @ (factored.rigid.T @ (self.mass @ start))
        self._append(factored.deflect(self.mass @ start))

    def lowest(self, count: int, wanted: int | None = None) -> Eigenpairs:
        """At least ``count`` flexible modes, if there are as many, without cutting a repeated value.

        The first ``wanted`` (by default all) converge fully, the others to what reanalysis needs.
        """
        space, inverses, coordinates, _ = self._converged(count, wanted or count, count)
        groups = _lowest_groups(inverses, count)
        taken = groups[-1][-1] + 1
        shapes = space._shapes(inverses[:taken], coordinates[:, :taken])
        shapes = shapes @ np.linalg.inv(np.linalg.cholesky(shapes.T @ (self.mass @ shapes))).T
        return Eigenpairs(1 / inverses[:taken], self._oriented(shapes, groups))

    def ritz(self, count: int, size: int) -> Ritz:
        """Of a space that holds the lowest ``count`` modes, and at least ``size`` vectors if it can."""
        space, inverses, coordinates, residuals = self._converged(count, count, size - 1)
        return Ritz(inverses, space.basis[: self.rigid + len(coordinates)], coordinates, residuals)

    def _converged(self, count: int, wanted: int, beyond: int) -> tuple[Lanczos, Array, Array, Array]:
        """The first space of more than ``beyond`` vectors with those modes, its Ritz pairs and their residuals."""
        tolerance = np.where(np.arange(count) < wanted, CONVERGED, ROUGHLY)
        for size, coupling in self._each_step():
            if size <= beyond and len(coupling):
                continue
            inverses, coordinates = self._ritz_pairs(size)
            residuals = np.linalg.norm(coupling @ coordinates[size - coupling.shape[1] :], axis=0) / inverses
            groups = _lowest_groups(inverses, count)
            taken = groups[-1][-1] + 1
            if (residuals[:taken] <= tolerance[np.minimum(np.arange(taken), count - 1)]).all():
                break
        if max(map(len, groups)) >= self.width:  # a block finds no more copies than it has columns
            self.wider = self.wider or Lanczos(self.factored, 2 * self.width)
            return self.wider._converged(count, wanted, beyond)
        return self, inverses, coordinates, residuals

    def _each_step(self) -> Iterator[tuple[int, Array]]:
        for step in range(MAX_STEPS):
            if step == len(self.steps):
                self._advance()
            yield self.steps[step]
        raise SolverError("the eigenvalue iteration did not converge")

    def _ritz_pairs(self, size: int) -> tuple[Array, Array]:
        """Inverse eigenvalues, largest first, and their eigenvectors in the first ``size`` of the basis."""
        inverses, coordinates = np.linalg.eigh(self.projected[:size, :size], UPLO="U")
        finite = inverses > 1e-13 * inverses[-1]
        return inverses[finite][::-1], coordinates[:, finite][:, ::-1]

    def _shapes(self, inverses: Array, coordinates: Array) -> Array:
        """One more pass through the operator clears what the massless equations picked up."""
        flexible, rigid = self.basis[self.rigid : self.rigid + len(coordinates)], self.factored.rigid
        shapes = self.factored.deflect(self.mass @ (flexible.T @ coordinates))
        if self.rigid:
            shapes -= rigid @ ((self.mass @ rigid).T @ shapes)
        return np.asarray(shapes / inverses)

    def _advance(self) -> None:
        start = self.steps[-1][0] if self.steps else 0
        size = self.size - self.rigid
        overlap, coupling = self._append(self.factored.deflect(self.loads))
        self.projected = np.pad(self.projected, (0, size - start))
        self.projected[:, start:] = overlap[self.rigid :]
        self.steps.append((size, coupling))

    def _append(self, block: Array) -> tuple[Array, Array]:
        """Add what is new in ``block``; give its coefficients on the old basis and on the new vectors."""
        basis, loads = self.basis[: self.size], self.mass @ block
        largest = np.einsum("ij,ij->j", block, loads).max()
        overlap, coupling = np.zeros((self.size, block.shape[1])), np.eye(block.shape[1])
        for is_first_pass in True, False:  # twice, for orthogonality to rounding
            along = basis @ loads
            overlap += along @ coupling
            block = block - basis.T @ along
            loads = self.mass @ block
            norms, axes = np.linalg.eigh(block.T @ loads)
            if is_first_pass:  # directions that rounding hides in the Gram matrix are kept for a second look
                is_new = np.full(len(norms), norms.max(initial=0) > 1e-26 * largest)
                norms = np.maximum(norms, 1e-14 * norms.max(initial=0))
            else:
                is_new = norms > 1e-4
            normalise = axes[:, is_new] / np.sqrt(norms[is_new])
            block, loads = block @ normalise, loads @ normalise
            coupling = (normalise * norms[is_new]).T @ coupling
        if self.size + block.shape[1] > len(self.basis):
            self.basis = np.concatenate([basis, np.empty_like(basis)])
        self.basis[self.size : self.size + block.shape[1]] = block.T
        self.size, self.loads = self.size + block.shape[1], loads
        return overlap, coupling

    def _oriented(self, shapes: Array, groups: list[Array]) -> Array:
        """Fix each shape's sign, and the basis of each repeated value, by the geometry alone."""
        weights = self.factored.system.geometry.orientation
        for group in groups:
            if len(group) > 1:
                repeated = shapes[:, group]
                shapes[:, group] = repeated @ np.linalg.eigh(repeated.T * weights @ repeated)[1]
        skewness = weights**2 @ (shapes * shapes * shapes)
        return np.asarray(shapes * np.where(skewness < 0, -1, 1))


def _lowest_groups(inverses: Array, count: int) -> list[Array]:
    """The positions of the lowest ``count`` modes and of any that repeat them, by their repeated values."""
    return [group for group in clusters(1 / inverses, EQUAL) if group[0] < count]
