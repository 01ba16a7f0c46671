"""Reanalysis of a weakened patch of any size, on the intact factor.

A damaged mode is the kept modes plus the residual flexibility's response to two loads: the forces that the
patch no longer carries, and the inertia of that response itself. The first is solved exactly, by condensing
the patch onto its border, whatever the loss. The second is small and is iterated; each pass gains the ratio
of the mode's eigenvalue to the first one left out, and the size of the last step gives the error.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from fe_models.builtin.assembly import Block, Sparse, patch_matrices
from fe_models.builtin.basis import Basis, Reanalysed
from fe_models.builtin.cholesky import Cholesky, plan
from fe_models.pairing import Array

MAX_STEPS, MAX_BORDER = 20, 3000
VALUE_TOLERANCE, SHAPE_TOLERANCE = 6e-7, 2.5e-4  # on the eigenvalue, and on the change of shape


class Condensation:
    """What all patches share. Vectors here are on the factor's unknowns."""

    def __init__(self, basis: Basis) -> None:
        self.basis, residual = basis, basis.flexibility
        self.factor, self.mass, self.reader = residual.factor, residual.mass, residual.reader
        self.columns, self.swap, self.lumped = residual.columns, residual.swap, residual.mass.diagonal()
        self.apart = np.abs(basis.values / basis.values[basis.wanted, None] - 1) > 0.05

    def reanalyse(self, blocks: list[tuple[Array, Block]], scales: Array, rough: bool) -> Reanalysed | None:
        """One family, whose ``blocks`` are a part of the intact stiffness. None if this method does not suit it."""
        basis, factor, m, k = self.basis, self.factor, len(self.basis.values), len(self.basis.wanted)
        scales, repeat = np.unique(scales, return_inverse=True)
        patch = _Patch(self, blocks)
        if not len(patch.unknowns) or len(patch.border) > MAX_BORDER:
            return None
        patch.condense(scales)
        here, left = self.columns[patch.unknowns], np.arange(len(scales))
        stiffness = np.diag(basis.values) + here[:, :m].T @ patch.modal_forces
        values, axes = np.linalg.eigh((stiffness + stiffness.mT) / 2)
        values, modal = basis.follow(values[:, basis.rigid :], axes.mT[:, basis.rigid :])
        loads = np.zeros((factor.size, len(scales) * k))
        rest = self._respond(patch, -patch.modal_forces @ modal.mT, loads, np.zeros((2 * m, loads.shape[1])))
        sizes = (), (self.reader.shape[0],), (m,), ()
        found = Reanalysed._make([*(np.zeros((len(scales), k, *size)) for size in sizes), np.ones(1, bool)])
        last = np.sqrt(self.lumped @ rest**2).reshape(-1, k) / 2
        for _ in range(MAX_STEPS):
            inertia = self.mass @ rest
            along, loads = self.columns.T @ inertia, factor.forward(inertia.copy())
            moved = _stacked(patch.response(loads) - here @ (self.swap @ along), k)
            eased = patch.forces(moved, left)
            new_values, new_modal, mix = self._settled(stiffness[left], modal, -here[:, :m].T @ eased)
            turn = _diagonal(mix * new_values[:, None])
            forces = -patch.modal_forces[left] @ new_modal.mT - eased @ (mix * new_values[:, None])
            new_rest = self._respond(patch, forces, loads @ turn, along @ turn)

            step_rest = new_rest - rest @ _diagonal(mix)
            cross = _blocks(inertia.T @ rest, k), _blocks(inertia.T @ step_rest, k)
            rest_gram = mix.mT @ cross[0] @ mix + mix.mT @ cross[1] + cross[1].mT @ mix
            step = np.sqrt(
                np.einsum("n,nc,nc->c", self.lumped, step_rest, step_rest).reshape(-1, k)
                + ((new_modal - mix.mT @ modal) ** 2).sum(-1)
            )
            rest_size = np.abs(np.einsum("sii->si", rest_gram))
            # What the next pass would take off the eigenvalue is known already, to first order.
            further = np.einsum("sii->si", mix.mT @ cross[1]) / ((new_modal**2).sum(-1) + rest_size)
            rate = np.clip(
                np.maximum(1.3 * step / (2 * last + 1e-300), new_values / basis.values[-1]), 0, 0.9
            )
            ahead, change = (
                rate / (1 - rate) / (100 if rough else 1),
                np.sqrt((new_modal**2 * self.apart).sum(-1) + rest_size),
            )
            done = (step * ahead <= SHAPE_TOLERANCE * change + 2e-9) & (
                np.abs(further) * ahead <= VALUE_TOLERANCE
            )
            done = done.all(1)

            norms, axes = np.linalg.eigh(new_modal @ new_modal.mT + rest_gram)
            if norms.min() < 0.5 or rest_size.max() > 0.5:  # a mode of the patch itself has come too near
                return None
            scale = axes / np.sqrt(norms)[:, None] @ axes.mT
            if done.any():
                seen = _stacked(self.reader @ new_rest, k).mT[done] + new_modal[done] @ basis.at_probes
                found.values[left[done]], found.shapes[left[done]] = (
                    (new_values * (1 - further))[done],
                    scale[done] @ seen,
                )
                found.modal[left[done]], found.rest[left[done]] = (
                    (scale @ new_modal)[done],
                    (rest_size / norms.mean(1)[:, None])[done],
                )
            if done.all():
                return Reanalysed._make([*(column[None, repeat] for column in found[:4]), found.converged])
            left, modal, last = left[~done], new_modal[~done], step[~done] / 2
            rest = new_rest[:, np.repeat(~done, k)] if done.any() else new_rest
        return None

    def _respond(self, patch: "_Patch", forces: Array, loads: Array, along: Array) -> Array:
        """The residual response to patch ``forces`` (severities, unknowns, modes) and to ``loads`` that have
        been through the forward pass, whose products with ``columns`` are ``along``."""
        flat = np.hstack(list(forces))
        patch.add_forward(flat, loads)
        response = self.factor.backward(loads)
        response -= self.columns @ (self.swap @ (along + self.columns[patch.unknowns].T @ flat))
        return response

    def _settled(self, stiffness: Array, modal: Array, inertia: Array) -> tuple[Array, Array, Array]:
        """Solve K q = value (q + b), where b is ``inertia`` for the present modes and mixes as they do.

        Returns:
            The values, the new modes as rows, and (severities, old, new) how much of each old mode they hold.
        """
        basis, dual = self.basis, np.linalg.pinv(modal.mT)
        values, vectors = np.linalg.eig(
            np.linalg.solve(np.eye(stiffness.shape[-1]) + inertia @ dual, stiffness)
        )
        vectors = (vectors.real + vectors.imag).mT  # rounding can make a repeated value a complex pair
        order = np.argsort(values.real)[:, basis.rigid :]
        vectors = np.take_along_axis(
            vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), order[..., None], 1
        )
        values, new = basis.follow(np.take_along_axis(values.real, order, 1), vectors)
        return values, new, dual @ new.mT


class _Patch:
    """The forces that a patch's change of stiffness sets up, once the structure has given way to them."""

    def __init__(self, shared: Condensation, blocks: list[tuple[Array, Block]]) -> None:
        self.shared, structure = shared, shared.basis.structure
        dofs, _, stiffness, _ = patch_matrices(blocks, 1, len(structure.model.mesh.points))
        expand = structure.expand[dofs[0]]
        self.unknowns = np.unique(expand.indices)
        expand = expand[:, self.unknowns]
        self.stiffness: Sparse = sparse.csr_array(expand.T @ stiffness @ expand)
        inside = self.stiffness.diagonal() > (1 - 1e-11) * structure.diagonal[self.unknowns]
        self.inside, self.border = np.flatnonzero(inside), np.flatnonzero(~inside)

    def condense(self, scales: Array) -> None:
        shared, self.scales = self.shared, scales
        self.path = shared.factor.path(self.unknowns)
        self.on_path = shared.factor.unknowns_on(self.path)
        self.schur = self.stiffness[self.border][:, self.border].toarray()
        if len(self.inside):
            _, group = np.unique(
                shared.basis.structure.dofs[self.unknowns[self.inside]] // 6, return_inverse=True
            )
            members = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
            order, fronts = plan(
                members.T @ abs(self.stiffness[self.inside][:, self.inside]) @ members, np.bincount(group)
            )
            inside = self.inside[np.argsort(np.argsort(order)[group], kind="stable")]
            rows = self.stiffness[inside]
            self.schur -= Cholesky(rows[:, inside], fronts).congruence(rows[:, self.border])
        count = len(self.border)
        unit_loads = sparse.csr_array(
            (np.ones(count), (self.unknowns[self.border], np.arange(count))), (shared.factor.size, count)
        )
        coupling = shared.factor.congruence(unit_loads) @ self.schur
        self.factors = [lu_factor(np.eye(count) + scale * coupling, check_finite=False) for scale in scales]
        # The factor's inverse holds the kept modes too; Woodbury's identity takes them out again.
        here, every = shared.columns[self.unknowns], np.arange(len(scales))
        self.whole = self._against_factor(here[None], every)
        self.core = np.linalg.inv(shared.swap - here.T @ self.whole)
        self.modal_forces = self.whole @ self.core @ shared.swap[:, : len(shared.swap) // 2]

    def response(self, loads: Array) -> Array:
        """On the patch alone, to loads that have been through the forward pass."""
        scratch = np.empty_like(loads)
        scratch[self.on_path] = loads[self.on_path]
        return np.asarray(self.shared.factor.backward(scratch, self.path)[self.unknowns])

    def add_forward(self, forces: Array, loads: Array) -> None:
        """Put forces on the patch through the forward pass, and add them to such loads."""
        scratch = np.empty_like(loads)
        scratch[self.on_path], scratch[self.unknowns] = 0, forces
        loads[self.on_path] += self.shared.factor.forward(scratch, self.path)[self.on_path]

    def _against_factor(self, motions: Array, which: Array) -> Array:
        forces = []
        for index, motion in zip(which, np.broadcast_to(motions, (len(which), *motions.shape[1:]))):
            scale, edge = self.scales[index], motion[self.border]
            force = self.stiffness @ motion * (scale / (1 + scale))
            if len(edge):
                force[self.border] += self.schur @ (
                    scale * lu_solve(self.factors[index], edge, check_finite=False)
                    - scale / (1 + scale) * edge
                )
            forces.append(force)
        return np.array(forces)

    def forces(self, motions: Array, which: Array) -> Array:
        """(severities, unknowns, cases) for motions of that shape, at the severities ``which``."""
        whole = self.whole[which]
        return np.asarray(
            self._against_factor(motions, which) + whole @ (self.core[which] @ (whole.mT @ motions))
        )


def _stacked(flat: Array, modes: int) -> Array:
    return flat.reshape(len(flat), flat.shape[1] // modes, modes).swapaxes(0, 1)


def _diagonal(blocks: Array) -> Array:
    return np.asarray(
        np.einsum("st,sij->sitj", np.eye(len(blocks)), blocks).reshape(len(blocks) * blocks.shape[1], -1)
    )


def _blocks(matrix: Array, modes: int) -> Array:
    return np.asarray(np.einsum("sisj->sij", matrix.reshape(-1, modes, len(matrix) // modes, modes)))
