"""The lowest modes, by block Lanczos iteration on the factored stiffness."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fe_models.builtin.structure import Structure
from fe_models.errors import SolverError
from fe_models.pairing import Array, clusters

EQUAL = 1e-8  # eigenvalues this close count as one repeated value


class Eigenpairs(NamedTuple):
    """Ascending squared circular frequencies (modes,) and mass-normalised shapes (dofs, modes)."""

    values: Array
    vectors: Array


class Lanczos:
    """A Krylov space that grows on demand. An answer does not depend on what was asked before."""

    def __init__(self, structure: Structure, width: int = 8) -> None:
        self.structure, self.width = structure, width
        self.rigid = structure.rigid.shape[1]
        self.basis = np.empty((self.rigid + 12 * width, structure.mass.shape[0]))  # rows, mass-orthonormal
        self.basis[: self.rigid] = structure.rigid.T
        self.size = self.rigid
        self.projected = np.zeros((0, 0))  # the operator in the basis, block by block
        self.steps: list[tuple[int, Array]] = []  # the size after each step, and its coupling to the next
        self.wider: Lanczos | None = None
        noise = np.random.default_rng(0).standard_normal((structure.expand.shape[1], width))
        start = structure.expand @ noise
        start -= structure.rigid @ (structure.rigid.T @ (structure.mass @ start))
        self._append(structure.deflect(structure.mass @ start))

    def lowest(self, count: int, wanted: int | None = None) -> Eigenpairs:
        """At least ``count`` flexible modes, if there are as many, without cutting a repeated value.

        The first ``wanted`` (by default all) converge fully, the others to what reanalysis needs.
        """
        tolerance = np.where(np.arange(count + 1) < (wanted or count), 1e-10, 1e-6)
        for size, coupling in self._each_step():
            if size <= count and len(coupling):
                continue
            inverse, mixes = self._ritz(size)
            errors = np.linalg.norm(coupling @ mixes[size - coupling.shape[1] :], axis=0) / inverse
            groups = [group for group in clusters(1 / inverse, EQUAL) if group[0] < count]
            taken = groups[-1][-1] + 1
            if (errors[:taken] <= tolerance[np.minimum(np.arange(taken), count - 1)]).all():
                break
        if max(map(len, groups)) >= self.width:  # a block finds no more copies than it has columns
            self.wider = self.wider or Lanczos(self.structure, 2 * self.width)
            return self.wider.lowest(count, wanted)
        shapes = self._shapes(inverse[:taken], mixes[:, :taken])
        shapes = shapes @ np.linalg.inv(np.linalg.cholesky(shapes.T @ (self.structure.mass @ shapes))).T
        return Eigenpairs(1 / inverse[:taken], self._canonical(shapes, groups))

    def _each_step(self) -> Iterator[tuple[int, Array]]:
        for step in range(1000):
            if step == len(self.steps):
                self._advance()
            yield self.steps[step]
        raise SolverError("the eigenvalue iteration did not converge")

    def _ritz(self, size: int) -> tuple[Array, Array]:
        """Inverse eigenvalues, largest first, and their vectors in the first ``size`` of the basis."""
        inverse, mixes = np.linalg.eigh(self.projected[:size, :size], UPLO="U")
        finite = inverse > 1e-13 * inverse[-1]
        return inverse[finite][::-1], mixes[:, finite][:, ::-1]

    def _shapes(self, inverse: Array, mixes: Array) -> Array:
        """One more pass through the operator clears what the massless degrees of freedom picked up."""
        mass, rigid = self.structure.mass, self.structure.rigid
        shapes = self.structure.deflect(mass @ (self.basis[self.rigid : self.rigid + len(mixes)].T @ mixes))
        if self.rigid:
            shapes -= rigid @ ((mass @ rigid).T @ shapes)
        return np.asarray(shapes / inverse)

    def _advance(self) -> None:
        start, size = self.steps[-1][0] if self.steps else 0, self.size - self.rigid
        overlap, coupling = self._append(self.structure.deflect(self.loads))
        self.projected = np.pad(self.projected, (0, size - start))
        self.projected[:, start:] = overlap[self.rigid :]
        self.steps.append((size, coupling))

    def _append(self, block: Array) -> tuple[Array, Array]:
        """Add what is new in ``block``; give its coefficients on the old basis and on the new vectors."""
        mass, basis = self.structure.mass, self.basis[: self.size]
        loads = mass @ block
        scale = np.einsum("ij,ij->j", block, loads)
        overlap, coupling = np.zeros((self.size, block.shape[1])), np.eye(block.shape[1])
        for floor in 1e-26 * scale.max(), 1e-4:  # twice, for orthogonality to rounding
            along = basis @ loads
            overlap += along @ coupling
            block = block - basis.T @ along
            loads = mass @ block
            norms, axes = np.linalg.eigh(block.T @ loads)
            new = norms > floor
            if floor != 1e-4:  # directions that rounding hides in the Gram matrix get a second look
                new = np.full(len(norms), norms.max(initial=0) > floor)
                norms = np.maximum(norms, 1e-14 * norms.max(initial=0))
            turn = axes[:, new] / np.sqrt(norms[new])
            block, loads, coupling = block @ turn, loads @ turn, (turn * norms[new]).T @ coupling
        if self.size + block.shape[1] > len(self.basis):
            self.basis = np.concatenate([basis, np.empty_like(basis)])
        self.basis[self.size : self.size + block.shape[1]] = block.T
        self.size, self.loads = self.size + block.shape[1], loads
        return overlap, coupling

    def _canonical(self, shapes: Array, groups: list[Array]) -> Array:
        """Fix each shape's sign, and the basis of each repeated value, by the geometry alone."""
        mesh = self.structure.model.mesh
        reach = (mesh.points - mesh.points.min(0)) / mesh.span
        weights = np.outer(1 + reach**2 @ [0.31, 0.17, 0.07], [3.0, 2.0, 1.0, 0, 0, 0]).ravel()
        weights += np.tile([0, 0, 0, 3e-6, 2e-6, 1e-6], len(reach)) * mesh.span**2
        for group in (group for group in groups if len(group) > 1):
            shapes[:, group] = (
                shapes[:, group] @ np.linalg.eigh(shapes[:, group].T * weights @ shapes[:, group])[1]
            )
        return np.asarray(shapes * np.where(weights**2 @ (shapes * shapes * shapes) < 0, -1, 1))
