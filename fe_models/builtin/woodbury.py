"""Reanalysis of one weakened element, at a cost that does not grow with the model.

Outside the kept modes the structure is taken as massless. Its flexibility across the element comes from
the selected inverse, Woodbury's identity condenses it onto the kept modes, and reciprocity gives the
probes' values. Random inertia loads estimate what the neglected mass would change; where that is too
much, the family is marked as not converged.
"""

import numpy as np

from fe_models.builtin.assembly import Block
from fe_models.builtin.basis import Basis, Reanalysed
from fe_models.mesh import rigid_transfer
from fe_models.pairing import Array

TRIALS = 8  # random loads; the tolerances leave room for the scatter of so few
VALUE_TOLERANCE, SHAPE_TOLERANCE = 4e-7, 4e-4
SERIES_TOLERANCE = 6e-4


class Woodbury:
    """The tables that all single-element scenarios of a sweep share."""

    def __init__(self, basis: Basis) -> None:
        self.basis, structure = basis, basis.structure
        self.unknown, self.flexibility = structure.near_flexibility
        lumped = structure.mass.diagonal().reshape(-1, 6)
        lumped[:, :3] = structure.node_mass[:, None]
        noise = np.random.default_rng(0).standard_normal((lumped.size, TRIALS))
        noise *= np.sqrt(np.abs(lumped).reshape(-1, 1) / TRIALS)
        self.residual, self.cutoff = basis.flexibility, basis.values[-1]
        (self.trials,) = self.residual.series(structure.reduce @ noise, 1)
        self.terms = int(self._terms(basis.values[basis.wanted]).max())
        self.influence = None
        if np.prod(basis.reader.shape) * (self.terms + 1) < 8e7 and basis.reader.shape[0] < 300:
            loads = self.residual.reader.T.toarray(order="C")
            self.influence = np.stack(list(self.residual.series(loads, self.terms + 1)), axis=1)

    def _terms(self, values: Array, share: Array | float = 0.25) -> Array:
        """How much of the series each eigenvalue needs, if the residual makes that ``share`` of the change of shape."""
        ratio = np.clip(values / self.cutoff / 1.5, 1e-9, 0.5)  # the modes left out lie above the cutoff
        return np.asarray(np.maximum(np.ceil(np.log(SERIES_TOLERANCE / share) / np.log(ratio)), 1), int)

    def _powers(self, values: Array, terms: int) -> Array:
        """(..., terms) factors of the series; the last stands in for the geometric tail as well."""
        powers: Array = values[..., None] ** np.arange(terms)
        powers[..., -1] /= 1 - np.minimum(values / self.cutoff, 0.9) * (terms > 1) / 1.5
        return powers

    def reanalyse(self, block: Block, scales: Array) -> Reanalysed:
        """Modes for elements of one type, each scaled in turn by its row of ``scales``."""
        basis, count, m = self.basis, len(scales), len(self.basis.values)
        dofs = self.unknown[(6 * block.nodes[..., None] + np.arange(6)).reshape(count, -1)]
        # Motion relative to the first node: rigid motion, which is far larger, must not reach the solve.
        points = basis.structure.model.mesh.points[block.nodes]
        carried = rigid_transfer(points[:, 1:] - points[:, :1]).reshape(count, -1, 6)
        identity = np.eye(carried.shape[1])
        relative = np.concatenate([-carried, np.broadcast_to(identity, (count, *identity.shape))], axis=-1)
        relative *= dofs[:, None] >= 0  # a support neither moves nor takes a load
        modal, update = np.split(relative @ self.residual.columns[dofs], 2, axis=-1)
        trials = relative @ self.trials[dofs]
        whole = relative @ self._flexibility(dofs) @ relative.mT
        residual = whole - modal @ update.mT - update @ modal.mT

        change = block.stiffness[:, None, 6:, 6:] * scales[..., None, None]
        forces = np.linalg.solve(
            identity + change @ residual[:, None], change @ np.dstack([modal, trials])[:, None]
        )
        values, mixes = np.linalg.eigh(np.diag(basis.values) + modal.mT[:, None] @ forces[..., :m])
        values, mixes = basis.follow(values[..., basis.rigid :], mixes.mT[..., basis.rigid :, :])
        loads = -mixes @ forces[..., :m].mT  # (elements, severities, modes, relative dofs)

        sampled = loads @ trials[:, None]
        rest = (sampled**2).sum(-1)
        error = values[..., None] * sampled @ forces[..., m:].mT
        error_energy, energy = ((f @ whole[:, None] * f).sum(-1) for f in (error, loads))
        good = (rest < VALUE_TOLERANCE) & (
            error_energy <= SHAPE_TOLERANCE**2 * np.abs(energy) + 1e-20 * values
        )
        converged = (good & (values < self.cutoff / 2)).all(axis=(1, 2))
        shapes = mixes @ basis.at_probes
        if converged.any():
            nodal = loads[converged] @ relative[converged, None]
            share = np.sqrt((rest + 1e-300) / ((mixes**2 * basis.apart).sum(-1) + rest + 1e-300))
            shapes[converged] += self._response(dofs[converged], nodal, values[converged], share[converged])
        return Reanalysed(values, shapes, mixes, rest, converged)

    def _flexibility(self, unknown: Array) -> Array:
        low, high = (f(unknown[:, :, None], unknown[:, None, :]) for f in (np.minimum, np.maximum))
        entries = np.zeros(low.shape)
        if (free := low >= 0).any():
            entries[free] = self.flexibility[low[free], high[free]]
        return entries

    def _response(self, dofs: Array, loads: Array, values: Array, share: Array) -> Array:
        """(elements, severities, modes, probes) under nodal ``loads`` that vibrate at ``values``."""
        if self.influence is not None:
            terms, probes = self.influence.shape[1:]
            series = loads @ self.influence[dofs].reshape(len(dofs), 1, -1, terms * probes)
            return np.asarray(
                (self._powers(values, terms)[..., None, :] @ series.reshape(*values.shape, terms, -1))[
                    ..., 0, :
                ]
            )
        rows = np.broadcast_to(dofs[:, None, None], loads.shape).reshape(values.size, -1)
        forces, flat = loads.reshape(rows.shape), values.ravel()
        terms, response = (
            self._terms(flat, share.ravel()),
            np.empty((values.size, self.basis.reader.shape[0])),
        )
        for count in np.unique(terms):  # the lower modes need fewer solves
            alike = np.flatnonzero(terms == count)
            for part in np.array_split(alike, 1 + len(alike) // 60):
                spread = np.zeros((self.residual.factor.size, len(part)))
                np.add.at(spread, (rows[part], np.arange(len(part))[:, None]), forces[part])
                total, *later = self.residual.series(spread, count)
                for factors, term in zip(self._powers(flat[part], count).T[1:], later):
                    total += np.multiply(term, factors, out=term)
                response[part] = (self.residual.reader @ total).T
        return response.reshape(*values.shape, -1)
