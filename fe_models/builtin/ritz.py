"""Reanalysis of any change, on the intact factor.

A damaged mode is sought among the kept modes and a few correction vectors. Each correction is the intact
structure's response to the force that is still out of balance (Davidson's method), and the work of that
force estimates the error. One set of corrections serves every severity of a family, and several families
advance together so that they share the passes through the factor.
"""

from collections.abc import Iterator

import numpy as np

from fe_models.builtin.assembly import Block, Sparse, patch_matrices
from fe_models.builtin.basis import Basis, Reanalysed
from fe_models.builtin.changes import Changes
from fe_models.pairing import Array

MAX_STEPS = 30
VALUE_TOLERANCE = 8e-7  # on the eigenvalue, and
SHAPE_TOLERANCE = 4e-4  # on the change of shape; both hold before the last correction, which is a margin


def reanalyse(basis: Basis, changes: Changes, families: Array, rough: bool = False) -> Reanalysed:
    """Iterate until every family has converged or `MAX_STEPS` are spent."""
    space = _Space(basis, changes.blocks_of(families), len(families))
    scales, kept = changes.scales[families], changes.kept[families]
    shape = (*scales.shape, len(basis.wanted))
    sizes = (), (basis.reader.shape[0],), (len(basis.values),), ()
    values, shapes, modal, rest = (np.zeros(shape + size) for size in sizes)
    converged, done, calm = np.zeros((3, len(families)), bool)
    for step in range(MAX_STEPS):
        found, vectors = space.solve(scales[space.active])
        if done.any():
            rows, m = space.active[done], len(basis.values)
            values[rows], modal[rows] = found[done], vectors[done, ..., :m]
            shapes[rows] = space.read(vectors, done)
            rest[rows] = (
                vectors[done, ..., m:] @ space.mass[done, None, m:, m:] * vectors[done, ..., m:]
            ).sum(-1)
            # A mode that lost its identity may have a better partner outside this space.
            own = modal[rows][..., basis.wanted] ** 2
            converged[rows] = (np.maximum(own.sum(-1), own.max(-1)) > rest[rows]).all(axis=(1, 2))
            if done.all():
                break
            space.keep(~done)
            found, vectors = found[~done], vectors[~done]
        weights = 1 / _allowed_residual(basis, found, vectors, kept[space.active]) / (100 if rough else 1)
        # The severities share a correction. Their signs in it keep changing, so that no residual hides in the sum.
        weights *= np.where(np.sin(step * (1 + np.arange(scales.shape[1])) ** 2 * 0.9 + 1) < 0, -1, 1)[
            :, None
        ]
        small = space.correct(found, vectors * weights[..., None], scales[space.active]) <= 1
        done, calm[space.active] = small & (calm[space.active] | (scales.shape[1] == 1)), small
    return Reanalysed(values, shapes, modal, rest, converged)


def _allowed_residual(basis: Basis, values: Array, vectors: Array, kept: Array) -> Array:
    """The energy norm of the residual at which each mode (families, severities, modes) is good enough."""
    m, apart = len(basis.values), basis.apart
    change = (vectors[..., :m] ** 2 * (apart * basis.values)).sum(-1) + (vectors[..., m:] ** 2).sum(-1)
    # A change that is nearly all strain on the patch moves the sensors little, and they must be right too.
    change = np.minimum(change, (vectors[..., :m] ** 2 * apart).sum(-1) * basis.values[-1])
    energy = np.clip(SHAPE_TOLERANCE**2 * change, 1e-17 * values, VALUE_TOLERANCE * values)
    return np.asarray(np.sqrt(energy * kept[..., None]))


class _Space:
    """For each active family: the kept modes, then corrections of unit energy.

    Corrections are stored by what is needed of them: their loads, inertia forces, patch and probe values.
    """

    def __init__(self, basis: Basis, blocks: list[tuple[Array, Block]], count: int) -> None:
        self.basis, self.active, self.count = basis, np.arange(count), count
        self.dofs, self.real, self.stiffness_change, self.mass_change = patch_matrices(
            blocks, count, len(basis.vectors) // 6
        )
        self.on_patch = basis.vectors[self.dofs].mT  # (families, vectors, patch dofs)
        self.mass = np.tile(np.eye(len(basis.values)), (count, 1, 1))
        self.stiffness = self.mass * basis.values
        self.changes = [
            self._apply(c, self.on_patch) @ self.on_patch.mT
            for c in (self.stiffness_change, self.mass_change)
        ]
        # Per step: (families, 2 * modes, dofs) loads then inertia forces, and (families, modes, probes).
        self.forces: list[Array] = []
        self.at_probes: list[Array] = []
        self.slots: list[Array] = []  # where each step stored the families that are active now

    def _apply(self, change: Sparse, motions: Array) -> Array:
        """The forces (families, vectors, patch dofs) of a change under patch motions of that shape."""
        if not change.nnz:
            return np.zeros(motions.shape)
        padded = np.zeros((self.count, *motions.shape[:0:-1]))
        padded[self.active] = motions.mT
        return np.asarray(
            (change @ padded.reshape(-1, motions.shape[1])).reshape(padded.shape)[self.active].mT
        )

    def solve(self, scales: Array) -> tuple[Array, Array]:
        """Eigenvalues (families, severities, modes) and their mass-normalised coordinates in the space."""
        basis, m, size = self.basis, len(self.basis.values), self.mass.shape[-1]
        stiffness_change, mass_change = (change[:, None] * scales[..., None, None] for change in self.changes)
        mass, shift = self.mass[:, None] + mass_change, basis.values[basis.rigid] * bool(basis.rigid)
        stiffness = self.stiffness[:, None] + stiffness_change + shift * mass
        whiten = np.linalg.inv(np.linalg.cholesky(stiffness))
        inverse, mixes = np.linalg.eigh(whiten @ mass @ whiten.mT)
        lowest = slice(size - m, size - basis.rigid)
        inverse = np.maximum(inverse[..., lowest], 1e-300)
        return basis.follow(1 / inverse - shift, mixes[..., lowest].mT @ whiten / np.sqrt(inverse)[..., None])

    def correct(self, values: Array, weighted: Array, scales: Array) -> Array:
        """Add one correction per mode, for its residual summed over the severities with their weights.

        Returns:
            (families,) the largest weighted residual energy before the correction.
        """
        basis, m, (count, _, modes, _) = self.basis, len(self.basis.values), weighted.shape
        elastic, inertial = weighted.sum(1), (weighted * values[..., None]).sum(1)
        loads = (elastic[..., :m] * basis.values - inertial[..., :m]).reshape(-1, m) @ basis.inertia.T
        loads = loads.reshape(count, modes, -1)
        for step, (forces, slots) in enumerate(zip(self.forces, self.slots)):
            mine = slice(m + step * modes, m + (step + 1) * modes)
            factors = np.concatenate([elastic[..., mine], -inertial[..., mine]], axis=-1)
            for rows, stored in _views(forces, slots):
                loads[rows] += factors[rows] @ stored
        scaled = weighted * scales[..., None, None]
        on_patch = self._apply(self.stiffness_change, scaled.sum(1) @ self.on_patch)
        on_patch -= self._apply(self.mass_change, (scaled * values[..., None]).sum(1) @ self.on_patch)
        family, slot = np.nonzero(self.real)
        loads[family, :, self.dofs[family, slot]] += on_patch[family, :, slot]

        flat = loads.reshape(count * modes, -1)
        flat -= flat @ basis.vectors @ basis.inertia.T
        response = basis.outside(basis.structure.deflect(np.ascontiguousarray(flat.T)))
        motions, inertia, seen = (
            a.T.reshape(count, modes, -1)
            for a in (response, basis.structure.mass @ response, basis.reader @ response)
        )
        energy = loads @ motions.mT
        norms, axes = np.linalg.eigh(energy)
        useful = norms > np.maximum(1e-3, 1e-9 * norms[:, -1:])
        turn = axes.mT * (useful / np.sqrt(np.abs(norms) + 1e-300))[..., None]
        forces = np.empty((count, 2 * modes, loads.shape[-1]))
        np.matmul(turn, loads, out=forces[:, :modes])
        np.matmul(turn, inertia, out=forces[:, modes:])
        self.forces.append(forces)
        self.at_probes.append(turn @ seen)
        self.slots.append(np.arange(count))

        overlaps = np.zeros((2, count, m + len(self.forces) * modes, modes))
        for step, (forces, slots) in enumerate(zip(self.forces, self.slots)):
            for rows, stored in _views(forces, slots):
                overlaps[:, rows, m + step * modes : m + (step + 1) * modes] = np.split(
                    stored @ motions[rows].mT, 2, 1
                )
        overlaps = overlaps @ turn.mT
        overlaps[0, :, -modes:] += (
            np.eye(modes) * ~useful[:, None]
        )  # a dropped correction is a massless dummy
        self.stiffness, self.mass = _bordered(self.stiffness, overlaps[0]), _bordered(self.mass, overlaps[1])
        new = turn @ np.take_along_axis(motions, self.dofs[:, None], axis=-1)
        self.on_patch = np.concatenate([self.on_patch, new], axis=1)
        changes = zip(self.changes, (self.stiffness_change, self.mass_change))
        self.changes = [
            _bordered(old, self.on_patch @ self._apply(change, new).mT) for old, change in changes
        ]
        return np.asarray(np.einsum("fii->fi", energy).max(1))

    def read(self, vectors: Array, which: Array) -> Array:
        """(families, severities, modes, probes) for the active families in the mask ``which``."""
        m, chosen = len(self.basis.values), vectors[which]
        corrections = np.concatenate(
            [seen[slots[which]] for seen, slots in zip(self.at_probes, self.slots)], axis=1
        )
        return np.asarray(chosen[..., :m] @ self.basis.at_probes + chosen[..., m:] @ corrections[:, None])

    def keep(self, mask: Array) -> None:
        self.active, self.dofs, self.real = self.active[mask], self.dofs[mask], self.real[mask]
        self.on_patch, self.stiffness, self.mass = self.on_patch[mask], self.stiffness[mask], self.mass[mask]
        self.changes, self.slots = [c[mask] for c in self.changes], [s[mask] for s in self.slots]


def _views(stored: Array, slots: Array) -> Iterator[tuple[slice, Array]]:
    """``stored[slots]`` in pieces, each with its place, so that long vectors are not copied."""
    if len(slots) == len(stored) or stored.shape[-1] < 2000:
        yield slice(None), stored if len(slots) == len(stored) else stored[slots]
    else:
        yield from ((slice(i, i + 1), stored[slot : slot + 1]) for i, slot in enumerate(slots))


def _bordered(matrix: Array, columns: Array) -> Array:
    """Symmetric matrices grown by ``columns``, which run through the new rows too."""
    grown, old = np.empty((len(matrix), columns.shape[1], columns.shape[1])), matrix.shape[1]
    grown[:, :old, :old], grown[:, :, old:], grown[:, old:] = matrix, columns, columns.mT
    return grown
