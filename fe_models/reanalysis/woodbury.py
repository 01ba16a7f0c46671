"""Reanalysis of one weakened element, at a cost that does not grow with the model.

Let the element's stiffness change by dK, and take the remainder r of `basis` as massless. The element then
sheds the force f = -dK (Phi q + r), and r = G f. On the element's few equations that gives, by the identity of
Woodbury (1950; see Hager, SIAM Review 31, 1989),

    f = -inv(I + dK G) dK Phi q

and a small eigenproblem for the kept modes alone:

    (Lambda + Phi' inv(I + dK G) dK Phi) q = value * q

G across an element comes from the selected inverse, and the remainder at the probes from reciprocity. Random
inertia loads estimate what the neglected mass would change. Where that is too much, the family has not converged.
"""

import numpy as np

from fe_models.arrays import Array
from fe_models.linalg.system import Block, System
from fe_models.reanalysis.basis import Basis, Reanalysed

TRIALS = 8  # random loads; the tolerances leave room for the scatter of so few
VALUE_TOLERANCE, SHAPE_TOLERANCE = 4e-7, 4e-4  # relative, on the eigenvalue and on the change of shape
SERIES_TOLERANCE = 6e-4  # on the change of shape, for the terms of the series that are left out
TYPICAL_LEFT_OUT = 1.5  # times the cutoff: about where the modes lie that carry the remainder
HIGHEST = 0.5  # of the cutoff: the series is trusted for eigenvalues below this
NEAR_POLE = 0.9  # of the cutoff: where the sum of the series' last terms is capped, so that it stays finite
USUAL_SHARE = 0.25  # of the change of shape that lies in the remainder, where it is not known yet
# Beyond these, solving for each scenario beats a table by reciprocity.
MOST_PROBES, MOST_INFLUENCES = 300, 8e7
CASES = 60  # load cases in one pass through the factor


class Woodbury:
    """The tables that all single-element scenarios of a sweep share.

    Attributes:
        trials: (unknowns, `TRIALS`) G times random loads whose covariance is the mass. So for any load f, the
            squared length of ``f @ trials`` estimates the squared mass norm of G f.
        influence: (unknowns, terms, probes) the series of each probe's reading per unit load, if that is small.
    """

    def __init__(self, basis: Basis) -> None:
        self.basis, self.residual, factored = basis, basis.residual, basis.factored
        self.flexibility = factored.near_flexibility
        loads = np.random.default_rng(0).standard_normal((basis.system.size, TRIALS))
        loads *= np.sqrt(np.abs(basis.system.geometry.lumped_mass)[:, None] / TRIALS)
        (self.trials,) = self.residual.series(factored.reduce @ loads, 1)
        terms = 1 + int(self._terms_needed(basis.values[basis.wanted], USUAL_SHARE).max())
        self.influence = None
        if np.prod(basis.reader.shape) * terms < MOST_INFLUENCES and basis.reader.shape[0] < MOST_PROBES:
            unit_loads = self.residual.reader.T.toarray(order="C")
            self.influence = np.stack(list(self.residual.series(unit_loads, terms)), axis=1)

    def reanalyse(self, block: Block, gains: Array, slack: float) -> Reanalysed:
        """For elements of one type, whose stiffnesses gain the fractions ``gains`` (elements, severities).

        Args:
            slack: a factor on the tolerance of the shapes. Its square is that on the eigenvalues.
        """
        basis, kept = self.basis, len(self.basis.values)
        unknowns = basis.factored.unknown_of[block.equations]
        deformation, is_elastic = _deformation(basis.system, block)
        deformation *= unknowns[:, None] >= 0  # a support neither moves nor takes a load
        size = deformation.shape[1]

        # Phi, inv(K) and G, in terms of the element's deformation.
        modes, update = np.split(deformation @ self.residual.columns[unknowns], 2, axis=-1)
        trials = deformation @ self.trials[unknowns]
        flexibility = deformation @ self._flexibility_across(unknowns) @ deformation.mT
        residual = flexibility - modes @ update.mT - update @ modes.mT

        # inv(I + dK G) dK times the modes and the trials, and then the eigenproblem.
        change = block.stiffness[:, None, -size:, -size:] * gains[..., None, None]
        forces = np.linalg.solve(
            np.eye(size) + change @ residual[:, None], change @ np.dstack([modes, trials])[:, None]
        )
        per_mode, per_trial = forces[..., :kept], forces[..., kept:]
        values, vectors = np.linalg.eigh(np.diag(basis.values) + modes.mT[:, None] @ per_mode)
        values, modal = basis.follow(values[..., basis.rigid :], vectors.mT[..., basis.rigid :, :])
        shed = -modal @ per_mode.mT  # f, as (elements, severities, modes, size)

        # The remainder's mass would lower the eigenvalue by its squared norm, and its inertia would change f.
        sampled = shed @ trials[:, None]
        remainder = (sampled**2).sum(-1)
        shed_error = values[..., None] * sampled @ per_trial.mT
        error_energy, energy = (
            (force @ flexibility[:, None] * force).sum(-1) for force in (shed_error, shed)
        )
        is_accurate = error_energy <= (slack * SHAPE_TOLERANCE) ** 2 * np.abs(energy) + 1e-20 * values
        is_accurate &= (remainder < slack**2 * VALUE_TOLERANCE) & (values < HIGHEST * basis.cutoff)
        converged = is_accurate.all(axis=(1, 2)) & is_elastic

        shapes = modal @ basis.at_probes
        if converged.any():
            loads = shed[converged] @ deformation[converged, None]
            change_of_shape = (modal**2 * basis.is_apart).sum(-1) + remainder
            share = np.sqrt((remainder + 1e-300) / (change_of_shape + 1e-300))
            shapes[converged] += self._remainder_at_probes(
                unknowns[converged], loads, values[converged], share[converged]
            )
        return Reanalysed(values, shapes, modal, remainder, converged)

    def _flexibility_across(self, unknowns: Array) -> Array:
        """(elements, n, n) entries of inv(K), of which the upper triangle is stored."""
        low = np.minimum(unknowns[:, :, None], unknowns[:, None, :])
        high = np.maximum(unknowns[:, :, None], unknowns[:, None, :])
        entries, is_free = np.zeros(low.shape), low >= 0
        if is_free.any():
            entries[is_free] = self.flexibility[low[is_free], high[is_free]]
        return entries

    def _terms_needed(self, values: Array, share: Array | float) -> Array:
        """Of the series, for each eigenvalue, if the remainder makes that ``share`` of the change of shape."""
        ratio = np.clip(
            values / self.basis.cutoff / TYPICAL_LEFT_OUT, 1e-9, HIGHEST
        )  # of one term to the last
        return np.asarray(np.maximum(np.ceil(np.log(SERIES_TOLERANCE / share) / np.log(ratio)), 1), int)

    def _powers(self, values: Array, terms: int) -> Array:
        """(..., terms) factors of the series. The last stands in for the geometric tail as well."""
        powers: Array = values[..., None] ** np.arange(terms)
        if terms > 1:
            powers[..., -1] /= 1 - np.minimum(values / self.basis.cutoff, NEAR_POLE) / TYPICAL_LEFT_OUT
        return powers

    def _remainder_at_probes(self, unknowns: Array, loads: Array, values: Array, share: Array) -> Array:
        """(elements, severities, modes, probes) under ``loads`` on the ``unknowns`` that vibrate at ``values``."""
        if self.influence is not None:
            terms, probes = self.influence.shape[1:]
            series = loads @ self.influence[unknowns].reshape(len(unknowns), 1, -1, terms * probes)
            summed = self._powers(values, terms)[..., None, :] @ series.reshape(*values.shape, terms, probes)
            return np.asarray(summed[..., 0, :])
        rows = np.broadcast_to(unknowns[:, None, None], loads.shape).reshape(values.size, -1)
        forces, eigenvalues = loads.reshape(rows.shape), values.ravel()
        needed = self._terms_needed(eigenvalues, share.ravel())
        readings = np.empty((values.size, self.basis.reader.shape[0]))
        for terms in np.unique(needed):  # the lower modes need fewer solves
            alike = np.flatnonzero(needed == terms)
            for cases in np.array_split(alike, 1 + len(alike) // CASES):
                spread = np.zeros((self.residual.factor.size, len(cases)))
                np.add.at(spread, (rows[cases], np.arange(len(cases))[:, None]), forces[cases])
                total, *later = self.residual.series(spread, terms)
                for factors, term in zip(self._powers(eigenvalues[cases], terms).T[1:], later):
                    total += np.multiply(term, factors, out=term)
                readings[cases] = (self.residual.reader @ total).T
        return readings.reshape(*values.shape, -1)


def _deformation(system: System, block: Block) -> tuple[Array, Array]:
    """The motion of a part's other nodes, relative to being carried along by its first.

    Rigid motion is far larger than deformation, and would drown it in rounding if it reached the solve.

    Returns:
        That map (parts, size, n), and (parts,) whether being carried along really strains nothing. It does
        strain a spring to the ground.
    """
    fields = system.geometry.rigid_fields
    assert fields is not None
    nodes = system.node_of[block.equations[0]]
    first = int((nodes == nodes[0]).sum())
    rigid = fields[block.equations][..., :first]
    carried = rigid @ np.linalg.inv(rigid[:, :first])
    identity = np.broadcast_to(
        np.eye(len(nodes) - first), (len(rigid), len(nodes) - first, len(nodes) - first)
    )
    forces, scale = block.stiffness @ carried, np.abs(block.stiffness) @ np.abs(carried)
    is_elastic = np.abs(forces).max(1) <= 1e-9 * scale.max(1)
    return np.concatenate([-carried[:, first:], identity], axis=-1), is_elastic.all(1)
