"""Reanalysis of a weakened patch of any size, on the intact factor.

With x = Phi q + r as in `basis`, the changed eigenproblem splits into

    r = G (f + value * M r),    f = -dK x
    Lambda q - Phi' f = value * q

The remainder r answers two loads: the force f that the patch sheds, and its own inertia. `Patch` gives f
exactly, whatever the loss. The inertia is small and is iterated, as in the inverse iteration of a subspace
(Bathe and Wilson, 1972). Each pass gains the ratio of the mode's eigenvalue to the first one left out, so the
size of the last step gives the error. All severities advance together, as columns of one solve.
"""

from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.linalg.changes import Changes
from fe_models.reanalysis.basis import Basis, Reanalysed
from fe_models.reanalysis.patch import Outline, Patch

MAX_STEPS = 20
MAX_BORDER = 3000  # unknowns; beyond this, the dense border costs more than Davidson's iteration
VALUE_TOLERANCE, SHAPE_TOLERANCE = 6e-7, 2.5e-4  # relative, on the eigenvalue and on the change of shape
ROUNDING = 2e-9  # of a unit shape; a smaller error cannot be told from none
# The highest rate of convergence that is assumed, and the margin on the observed one.
SLOWEST, CAUTION = 0.9, 1.3
INDISTINCT = 0.5  # with this much of a mode in the remainder, a mode of the patch itself has come too near


class _Iterate(NamedTuple):
    """The severities that are still in hand. All but ``remainder`` start with the axes (severities, modes).

    Attributes:
        severities: their positions in the patch.
        modal: (..., kept modes) q.
        gram: (..., modes) r' M r.
        step: how far the last pass moved each shape.
        shape_error, value_error: estimates of what is left; the second is relative.
        remainder: (unknowns, severities * modes) r.
    """

    severities: Array
    values: Array
    modal: Array
    gram: Array
    step: Array
    shape_error: Array
    value_error: Array
    remainder: Array

    def only(self, chosen: Array) -> "_Iterate":
        """The severities in a mask."""
        remainder = self.remainder[:, np.repeat(chosen, self.values.shape[1])]
        return _Iterate._make([*(array[chosen] for array in self[:-1]), remainder])


class Condensation:
    """What all patches share. Vectors here are on the factor's unknowns."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.residual, self.factor = basis, basis.residual, basis.residual.factor
        self.lumped = self.residual.mass.diagonal()

    def reanalyse(self, change: Changes, slack: float) -> Reanalysed | None:
        """One family that scales a part of the intact stiffness. None if this method does not suit it.

        Args:
            slack: a factor on the tolerance of the shapes. Its square is that on the eigenvalues.
        """
        gains, severity_of = np.unique(change.weights[0, :, 0], return_inverse=True)
        outline = Outline.of(self.basis, change)
        if not len(outline.unknowns) or len(outline.border) > MAX_BORDER:
            return None
        patch = Patch(self.basis, outline, gains)
        now = self._massless(patch)
        finished: dict[int, tuple[Array, ...]] = {}
        for step in range(MAX_STEPS):
            remainders = np.abs(np.einsum("sii->si", now.gram))
            norms, axes = np.linalg.eigh(now.modal @ now.modal.mT + now.gram)
            if norms.min() < INDISTINCT or remainders.max() > INDISTINCT:
                return None
            change_of_shape = np.sqrt((now.modal**2 * self.basis.is_apart).sum(-1) + remainders)
            is_accurate = now.shape_error <= slack * SHAPE_TOLERANCE * change_of_shape + ROUNDING
            is_accurate &= now.value_error <= slack**2 * VALUE_TOLERANCE
            done = is_accurate.all(1) & (slack > 1 or step > 0)  # the first estimate is only a guess
            if done.any():
                normalise = axes / np.sqrt(norms)[:, None] @ axes.mT
                shapes = _by_severity(self.residual.reader @ now.remainder, len(self.basis.wanted)).mT
                shapes = normalise @ (shapes + now.modal @ self.basis.at_probes)
                results = now.values, shapes, normalise @ now.modal, remainders / norms.mean(1)[:, None]
                finished |= {
                    now.severities[i]: tuple(array[i] for array in results) for i in np.flatnonzero(done)
                }
                if done.all():
                    arrays = (np.array(column)[None] for column in zip(*(finished[i] for i in severity_of)))
                    return Reanalysed._make([*arrays, np.ones(1, bool)])
                now = now.only(~done)
            now = self._advanced(patch, now)
        return None

    def _massless(self, patch: Patch) -> _Iterate:
        """The start, in which only the kept modes have inertia."""
        basis = self.basis
        values, vectors = np.linalg.eigh((patch.modal_stiffness + patch.modal_stiffness.mT) / 2)
        values, modal = basis.follow(values[:, basis.rigid :], vectors.mT[:, basis.rigid :])
        no_loads = np.zeros((self.factor.size, values.size)), np.zeros((len(self.residual.swap), values.size))
        remainder = self._response(patch, -patch.modal_forces @ modal.mT, *no_loads)
        squared = self._squared_norms(remainder).reshape(values.shape)
        rate = np.minimum(values / basis.cutoff, SLOWEST)
        return _Iterate(
            severities=np.arange(len(values)),
            values=values / (1 + squared),  # Rayleigh's quotient, with the remainder's mass
            modal=modal,
            gram=squared[..., None] * np.eye(len(basis.wanted)),
            step=np.sqrt(squared),
            shape_error=np.sqrt(squared) * rate / (1 - rate),
            value_error=squared,
            remainder=remainder,
        )

    def _advanced(self, patch: Patch, old: _Iterate) -> _Iterate:
        """One pass: load the structure with the inertia M r of the old remainder.

        Each new mode is nearly a combination of the old ones, Q_new = Q_old T, where T is ``turn``. So

            R_new = G (F + M R_old T diag(values))

        With the step D = R_new - R_old T, and C = T' R_old' M D as ``cross``, the mass products are

            R_new' M R_new = T' R_old' M R_old T + C + C'

        to first order in D.
        """
        modes, kept, residual = old.values.shape[1], old.modal.shape[-1], self.residual
        columns = residual.columns[patch.unknowns]

        # G M r on the patch, and the force that the patch sheds under that motion.
        inertia = residual.mass @ old.remainder
        along, forward = residual.columns.T @ inertia, self.factor.forward(inertia.copy())
        motion = patch.finish_solve(forward) - columns @ (residual.swap @ along)
        inertia_forces = patch.forces(_by_severity(motion, modes), old.severities)

        # That force acts on the kept modes as an added mass would.
        added_mass = -columns[:, :kept].T @ inertia_forces
        values, modal, turn = self._eigenpairs(patch.modal_stiffness[old.severities], old.modal, added_mass)

        # The new remainder. Each new mode takes the inertia of the old ones as it is made of them.
        shares = turn * values[:, None]
        shed = -patch.modal_forces[old.severities] @ modal.mT - inertia_forces @ shares
        remainder = self._response(
            patch, shed, forward @ _block_diagonal(shares), along @ _block_diagonal(shares)
        )

        # Its mass products, to first order in the step, and the errors that the step leaves.
        moved = remainder - old.remainder @ _block_diagonal(turn)
        cross = turn.mT @ _diagonal_blocks(inertia.T @ moved, modes)
        gram = turn.mT @ _diagonal_blocks(inertia.T @ old.remainder, modes) @ turn + cross + cross.mT
        modal_step = ((modal - turn.mT @ old.modal) ** 2).sum(-1)
        step = np.sqrt(self._squared_norms(moved).reshape(-1, modes) + modal_step)
        rate = np.clip(
            np.maximum(CAUTION * step / (old.step + 1e-300), values / self.basis.cutoff), 0, SLOWEST
        )
        # What the next pass would take off the eigenvalue is known already, to first order.
        further = np.einsum("sii->si", cross) / ((modal**2).sum(-1) + np.einsum("sii->si", gram))
        to_come = rate / (1 - rate)  # the sum of all later steps, per size of this one
        errors = step * to_come, np.abs(further) * to_come
        return _Iterate(old.severities, values * (1 - further), modal, gram, step, *errors, remainder)

    def _eigenpairs(
        self, stiffness: Array, old_modal: Array, added_mass: Array
    ) -> tuple[Array, Array, Array]:
        """Solve K q = value * (q + b), where b is ``added_mass`` B for the old modes Q and combines as they do.

        That is b = B pinv(Q) q, which makes an unsymmetric eigenproblem with the mass I + B pinv(Q).

        Returns:
            The values, the new q as rows, and (severities, old, new) how much of each old mode they hold.
        """
        basis, dual = self.basis, np.linalg.pinv(old_modal.mT)
        mass = np.eye(stiffness.shape[-1]) + added_mass @ dual
        values, vectors = np.linalg.eig(np.linalg.solve(mass, stiffness))
        # Rounding can turn a repeated value into a conjugate pair a + ib and a - ib. The real vectors a + b and
        # a - b span the same plane.
        vectors = (vectors.real + vectors.imag).mT
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
        flexible = np.argsort(values.real)[:, basis.rigid :]
        values, modal = basis.follow(
            np.take_along_axis(values.real, flexible, 1), np.take_along_axis(vectors, flexible[..., None], 1)
        )
        return values, modal, dual @ modal.mT

    def _response(self, patch: Patch, shed: Array, forward: Array, along: Array) -> Array:
        """G times the sum of two loads: ``shed`` (severities, patch unknowns, modes), and one that has been
        through the ``forward`` pass already, whose product with the correction's columns is ``along``."""
        side_by_side = np.hstack(list(shed))
        patch.add_forward(side_by_side, forward)
        along = along + self.residual.columns[patch.unknowns].T @ side_by_side
        return self.residual.corrected(self.factor.backward(forward), along)

    def _squared_norms(self, motions: Array) -> Array:
        """(cases,) with the diagonal of the mass, which is near enough for an estimate."""
        return np.asarray(np.einsum("n,nc,nc->c", self.lumped, motions, motions))


def _by_severity(side_by_side: Array, modes: int) -> Array:
    """(severities, rows, modes) from (rows, severities * modes)."""
    return side_by_side.reshape(len(side_by_side), side_by_side.shape[1] // modes, modes).swapaxes(0, 1)


def _block_diagonal(blocks: Array) -> Array:
    """One matrix from a block (modes, modes) for each severity."""
    spread = np.einsum("st,sij->sitj", np.eye(len(blocks)), blocks)
    return np.asarray(spread.reshape(len(blocks) * blocks.shape[1], -1))


def _diagonal_blocks(matrix: Array, modes: int) -> Array:
    """The inverse of `_block_diagonal`."""
    return np.asarray(np.einsum("sisj->sij", matrix.reshape(-1, modes, len(matrix) // modes, modes)))
