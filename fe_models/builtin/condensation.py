"""Reanalysis of a weakened patch of any size, on the intact factor.

A damaged mode is the kept modes plus the residual flexibility's response to two loads: the forces that the
patch no longer carries, and the inertia of that response itself. The first is solved exactly, by condensing
the patch onto its border, whatever the loss. The second is small and is iterated; each pass gains the ratio
of the mode's eigenvalue to the first one left out, and the size of the last step gives the error.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from fe_models.builtin.assembly import Block, Sparse, patch_matrices
from fe_models.builtin.basis import Basis, Reanalysed
from fe_models.builtin.cholesky import Cholesky, plan
from fe_models.pairing import Array

MAX_STEPS, MAX_BORDER = 20, 3000
VALUE_TOLERANCE, SHAPE_TOLERANCE = 6e-7, 2.5e-4  # on the eigenvalue, and on the change of shape


class _Iterate(NamedTuple):
    """The severities ``which`` that are still in hand. All but ``rest`` start with the axes (severities, modes).

    ``modal`` is on the kept modes, ``rest`` (unknowns, severities * modes) lies outside them, ``gram`` holds the
    rest's mass products, and ``step`` is how far the last pass moved each shape.
    """

    which: Array
    values: Array
    modal: Array
    gram: Array
    step: Array
    shape_error: Array
    value_error: Array
    rest: Array


class Condensation:
    """What all patches share. Vectors here are on the factor's unknowns."""

    def __init__(self, basis: Basis) -> None:
        self.basis, residual = basis, basis.flexibility
        self.factor, self.mass, self.reader = residual.factor, residual.mass, residual.reader
        self.columns, self.swap, self.lumped = residual.columns, residual.swap, residual.mass.diagonal()

    def reanalyse(self, blocks: list[tuple[Array, Block]], scales: Array, rough: bool) -> Reanalysed | None:
        """One family, whose ``blocks`` are a part of the intact stiffness. None if this method does not suit it."""
        scales, repeat = np.unique(scales, return_inverse=True)
        patch = _Patch(self, blocks)
        if not len(patch.unknowns) or len(patch.border) > MAX_BORDER:
            return None
        patch.condense(scales)
        now, finished = self._massless(patch), dict[int, list[Array]]()
        for step in range(MAX_STEPS):
            norms, axes = np.linalg.eigh(now.modal @ now.modal.mT + now.gram)
            size = np.abs(np.einsum("sii->si", now.gram))
            if norms.min() < 0.5 or size.max() > 0.5:  # a mode of the patch itself has come too near
                return None
            change, slack = np.sqrt((now.modal**2 * self.basis.apart).sum(-1) + size), 100 if rough else 1
            good = now.shape_error <= slack * SHAPE_TOLERANCE * change + 2e-9
            done = (good & (now.value_error <= slack**2 * VALUE_TOLERANCE)).all(1) & (rough or step > 0)
            if done.any():
                normalise = axes / np.sqrt(norms)[:, None] @ axes.mT
                seen = _stacked(self.reader @ now.rest, size.shape[1]).mT + now.modal @ self.basis.at_probes
                columns = now.values, normalise @ seen, normalise @ now.modal, size / norms.mean(1)[:, None]
                finished |= {now.which[i]: [column[i] for column in columns] for i in np.flatnonzero(done)}
                if done.all():
                    found = [np.array(column)[None] for column in zip(*(finished[i] for i in repeat))]
                    return Reanalysed._make([*found, np.ones(1, bool)])
                rest = now.rest[:, np.repeat(~done, size.shape[1])]
                now = _Iterate._make([*(column[~done] for column in now[:-1]), rest])
            now = self._advanced(patch, now)
        return None

    def _massless(self, patch: "_Patch") -> "_Iterate":
        """The start, in which only the kept modes have inertia."""
        basis, which = self.basis, np.arange(len(patch.scales))
        values, axes = np.linalg.eigh((patch.modal_stiffness + patch.modal_stiffness.mT) / 2)
        values, modal = basis.follow(values[:, basis.rigid :], axes.mT[:, basis.rigid :])
        loads, along = np.zeros((self.factor.size, values.size)), np.zeros((len(self.swap), values.size))
        rest = self._respond(patch, -patch.modal_forces @ modal.mT, loads, along)
        size, rate = self._squared(rest).reshape(values.shape), np.minimum(values / basis.values[-1], 0.9)
        gram, step = size[..., None] * np.eye(len(basis.wanted)), np.sqrt(size)
        return _Iterate(which, values / (1 + size), modal, gram, step, step * rate / (1 - rate), size, rest)

    def _advanced(self, patch: "_Patch", old: "_Iterate") -> "_Iterate":
        """One pass: load the structure with the inertia of the old rest."""
        modes, here = old.values.shape[1], self.columns[patch.unknowns]
        inertia = self.mass @ old.rest
        along, loads = self.columns.T @ inertia, self.factor.forward(inertia.copy())
        eased = patch.forces(_stacked(patch.response(loads) - here @ (self.swap @ along), modes), old.which)
        coupling = -here[:, : old.modal.shape[-1]].T @ eased
        values, modal, mix = self._settled(patch.modal_stiffness[old.which], old.modal, coupling)
        forces = -patch.modal_forces[old.which] @ modal.mT - eased @ (mix * values[:, None])
        turn = _diagonal(mix * values[:, None])
        rest = self._respond(patch, forces, loads @ turn, along @ turn)

        moved = rest - old.rest @ _diagonal(mix)
        cross = mix.mT @ _blocks(inertia.T @ moved, modes)
        gram = mix.mT @ _blocks(inertia.T @ old.rest, modes) @ mix + cross + cross.mT
        step = np.sqrt(self._squared(moved).reshape(-1, modes) + ((modal - mix.mT @ old.modal) ** 2).sum(-1))
        rate = np.clip(np.maximum(1.3 * step / (old.step + 1e-300), values / self.basis.values[-1]), 0, 0.9)
        # What the next pass would take off the eigenvalue is known already, to first order.
        further = np.einsum("sii->si", cross) / ((modal**2).sum(-1) + np.einsum("sii->si", gram))
        shape_error, value_error = (last * rate / (1 - rate) for last in (step, np.abs(further)))
        return _Iterate(old.which, values * (1 - further), modal, gram, step, shape_error, value_error, rest)

    def _squared(self, motions: Array) -> Array:
        return np.asarray(np.einsum("n,nc,nc->c", self.lumped, motions, motions))

    def _respond(self, patch: "_Patch", forces: Array, loads: Array, along: Array) -> Array:
        """The residual response to patch ``forces`` (severities, unknowns, modes) and to ``loads`` that have
        been through the forward pass, whose products with ``columns`` are ``along``."""
        flat = np.hstack(list(forces))
        patch.add_forward(flat, loads)
        along = along + self.columns[patch.unknowns].T @ flat
        return self.basis.flexibility.less_modes(self.factor.backward(loads), along)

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
        kept = slice(len(shared.basis.values))
        self.modal_forces = self.whole @ self.core @ shared.swap[:, kept]
        self.modal_stiffness = np.diag(shared.basis.values) + here[:, kept].T @ self.modal_forces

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
