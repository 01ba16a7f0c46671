"""Reanalysis on the whole structure, for small models and for changes that reach far. It works on the intact
factor, by Davidson's method (Journal of Computational Physics 17, 1975).

A changed mode x is sought in a small space: the kept modes, and a few correction vectors. Each step solves the
changed eigenproblem in that space (Rayleigh and Ritz), and finds the force that is still out of balance,

    e = (K + dK) x - value * (M + dM) x

The intact structure's response to it, G e with the G of `basis`, joins the space. The work e' G e estimates the
error. Several families advance together, so that they share the passes through the factor.

One correction serves every severity of a family. It answers the sum of their residuals, with weights of random
sign and size that change at every step. Such a sum can be small by chance, so a second sum must confirm it. That
one has positive weights only, because the residuals of like severities point the same way.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array, Sparse
from fe_models.linalg.changes import Changes
from fe_models.reanalysis.basis import Basis, Reanalysed
from fe_models.reanalysis.space import bordered

MAX_STEPS = 60  # most families need under 20, but one whose severities lie far apart needs more
# Relative, on the eigenvalue and on the change of shape. Both hold before the last correction, which is a margin.
VALUE_TOLERANCE, SHAPE_TOLERANCE = 8e-7, 4e-4
NEGLIGIBLE = 1e-3  # of the allowed work; a correction with less is left out
WEIGHT_SIZES = 0.7, 1.4  # their range; unequal weights keep equal and opposite residuals from cancelling
LONG = 2000  # equations, from which stored vectors are used in place and not copied


def reanalyse(basis: Basis, changes: Changes, slack: float) -> Reanalysed:
    """Iterate until every family has converged or `MAX_STEPS` are spent. ``slack`` is a factor on the residuals."""
    space, kept = _Space(basis, changes), len(basis.values)
    families, severities, _ = changes.weights.shape
    leading = families, severities, len(basis.wanted)
    found = Reanalysed(
        values=np.zeros(leading),
        shapes=np.zeros((*leading, basis.reader.shape[0])),
        modal=np.zeros((*leading, kept)),
        remainder=np.zeros(leading),
        converged=np.zeros(families, bool),
    )
    done, was_small = np.zeros((2, families), bool)
    is_distinct = changes.is_distinct
    for step in range(MAX_STEPS):
        values, vectors = space.eigenpairs()
        if done.any():
            space.store(found, values, vectors, done)
            if done.all():
                break
            space.keep(~done)
            values, vectors = values[~done], vectors[~done]
        allowed = slack * _allowed_residual(basis, values, vectors, changes.retained[space.active])
        weights = _random_weights(step, severities) * is_distinct[space.active]
        is_alone = is_distinct[space.active].sum(1) == 1
        confirming = was_small[space.active]
        weights[confirming] = np.abs(weights[confirming])
        weights[is_alone] = np.sign(weights[is_alone])
        is_small = space.add_corrections(values, vectors * (weights[..., None] / allowed)[..., None]) <= 1
        done = is_small & (confirming | is_alone)
        was_small[space.active] = is_small
    return found


def _random_weights(step: int, severities: int) -> Array:
    """(severities,) The first few do not depend on how many there are, so neither does a short family's result."""
    signs, sizes = (
        np.random.default_rng(step).uniform((-1, WEIGHT_SIZES[0]), (1, WEIGHT_SIZES[1]), (severities, 2)).T
    )
    return np.asarray(np.sign(signs) * sizes)


def _allowed_residual(basis: Basis, values: Array, vectors: Array, retained: Array) -> Array:
    """The energy norm of the residual at which each mode (families, severities, modes) is good enough."""
    modal, corrections = np.split(vectors, [len(basis.values)], axis=-1)
    others = modal**2 * basis.is_apart
    energy_of_change = (others * basis.values).sum(-1) + (corrections**2).sum(-1)
    # A change that is nearly all strain on the patch moves the sensors little, and they must be right too.
    energy_of_change = np.minimum(energy_of_change, others.sum(-1) * basis.cutoff)
    energy = np.clip(SHAPE_TOLERANCE**2 * energy_of_change, 1e-17 * values, VALUE_TOLERANCE * values)
    # The work is measured on the intact structure, and a softer one would yield more to the same force.
    return np.asarray(np.sqrt(energy * retained[..., None]))


class _Corrections(NamedTuple):
    """Those of one step, by what is needed of them.

    Attributes:
        forces: (families, 2 * modes, equations) K and then M times each.
        at_probes: (families, modes, probes).
        slots: where the families that are still active stand in these.
    """

    forces: Array
    at_probes: Array
    slots: Array

    def pieces(self) -> Iterator[tuple[slice, Array]]:
        """``forces[slots]`` in pieces, each with its place among the active families."""
        if len(self.slots) == len(self.forces):
            yield slice(None), self.forces
        elif self.forces.shape[-1] < LONG:
            yield slice(None), self.forces[self.slots]
        else:
            for family, slot in enumerate(self.slots):
                yield slice(family, family + 1), self.forces[slot : slot + 1]


class _Space:
    """For each active family: the kept modes, then corrections of unit energy.

    Attributes:
        on_patch: (families, vectors, patch equations) the space's vectors there.
        stiffness, mass: (families, vectors, vectors) the intact ones in the space.
        stiffness_terms, mass_terms: the same for each term of the change.
    """

    def __init__(self, basis: Basis, changes: Changes) -> None:
        self.basis, self.patches, self.weights = basis, changes.patches(basis.system.size), changes.weights
        self.active = np.arange(len(changes))
        self.on_patch = basis.vectors[self.patches.equations].mT
        self.mass = np.tile(np.eye(len(basis.values)), (len(changes), 1, 1))
        self.stiffness = self.mass * basis.values
        self.stiffness_terms = [
            self._forces(term, self.on_patch) @ self.on_patch.mT for term in self.patches.stiffness
        ]
        self.mass_terms = [self._forces(term, self.on_patch) @ self.on_patch.mT for term in self.patches.mass]
        self.steps: list[_Corrections] = []

    def eigenpairs(self) -> tuple[Array, Array]:
        """Eigenvalues (families, severities, modes), and their mass-normalised eigenvectors in the space."""
        basis, size = self.basis, self.mass.shape[-1]
        mass = self._changed(self.mass, self.mass_terms)
        shift = basis.values[basis.rigid] if basis.rigid else 0.0  # so that a free structure can be factored
        stiffness = self._changed(self.stiffness, self.stiffness_terms) + shift * mass
        # Solved for the inverses, because corrections may have next to no mass.
        whitening = np.linalg.inv(np.linalg.cholesky(stiffness))
        inverses, vectors = np.linalg.eigh(whitening @ mass @ whitening.mT)
        lowest = size - 1 - np.arange(basis.rigid, len(basis.values))
        inverses = np.maximum(inverses[..., lowest], 1e-300)
        vectors = vectors[..., lowest].mT @ whitening / np.sqrt(inverses)[..., None]
        return basis.follow(1 / inverses - shift, vectors)

    def add_corrections(self, values: Array, vectors: Array) -> Array:
        """Add one for each mode, from its residuals summed over the severities.

        Args:
            vectors: the eigenvectors, scaled so that a residual of unit work is just allowed.

        Returns:
            (families,) the largest work of such a sum.
        """
        basis, (families, _, modes, _) = self.basis, vectors.shape
        loads = self._residuals(values, vectors)
        flat = loads.reshape(families * modes, -1)
        flat -= flat @ basis.vectors @ basis.inertia.T
        response = basis.without_modes(basis.factored.deflect(np.ascontiguousarray(flat.T)))
        motions, inertia, at_probes = (
            array.T.reshape(families, modes, -1)
            for array in (response, basis.system.mass @ response, basis.reader @ response)
        )

        work = loads @ motions.mT
        energies, axes = np.linalg.eigh(work)
        is_useful = energies > np.maximum(NEGLIGIBLE, 1e-9 * energies[:, -1:])
        normalise = axes.mT * (is_useful / np.sqrt(np.abs(energies) + 1e-300))[..., None]
        forces = np.empty((families, 2 * modes, loads.shape[-1]))
        np.matmul(normalise, loads, out=forces[:, :modes])
        np.matmul(normalise, inertia, out=forces[:, modes:])
        self.steps.append(_Corrections(forces, normalise @ at_probes, np.arange(families)))
        self._grow(motions, normalise, is_useful)
        return np.asarray(np.einsum("fii->fi", work).max(1))

    def store(self, found: Reanalysed, values: Array, vectors: Array, done: Array) -> None:
        """Put the results of the active families in the mask ``done`` into ``found``."""
        basis, rows, kept = self.basis, self.active[done], len(self.basis.values)
        modal, corrections = np.split(vectors[done], [kept], axis=-1)
        at_probes = np.concatenate([step.at_probes[step.slots[done]] for step in self.steps], axis=1)
        found.values[rows], found.modal[rows] = values[done], modal
        found.shapes[rows] = modal @ basis.at_probes + corrections @ at_probes[:, None]
        found.remainder[rows] = (corrections @ self.mass[done, None, kept:, kept:] * corrections).sum(-1)
        # A mode that has lost its identity may have a better partner outside this space.
        among_wanted = (modal[..., basis.wanted] ** 2).sum(-1)
        found.converged[rows] = (among_wanted > found.remainder[rows]).all(axis=(1, 2))

    def keep(self, chosen: Array) -> None:
        """Go on with the active families in a mask."""
        self.active, self.weights, self.on_patch = (
            self.active[chosen],
            self.weights[chosen],
            self.on_patch[chosen],
        )
        self.stiffness, self.mass = self.stiffness[chosen], self.mass[chosen]
        self.stiffness_terms = [term[chosen] for term in self.stiffness_terms]
        self.mass_terms = [term[chosen] for term in self.mass_terms]
        self.steps = [step._replace(slots=step.slots[chosen]) for step in self.steps]

    def _changed(self, intact: Array, terms: list[Array]) -> Array:
        """(families, severities, vectors, vectors): the intact matrix plus its weighted terms."""
        changed = intact[:, None]
        for weights, term in zip(np.moveaxis(self.weights, -1, 0), terms):
            changed = changed + weights[..., None, None] * term[:, None]
        return changed

    def _forces(self, term: Sparse, motions: Array) -> Array:
        """A term of the change times ``motions`` (active families, vectors, patch equations)."""
        if not term.nnz:
            return np.zeros(motions.shape)
        _, vectors, equations = motions.shape
        of_all = np.zeros((len(self.patches.equations), equations, vectors))
        of_all[self.active] = motions.mT
        return np.asarray((term @ of_all.reshape(-1, vectors)).reshape(of_all.shape)[self.active].mT)

    def _residuals(self, values: Array, vectors: Array) -> Array:
        """(families, modes, equations) e, summed over the severities."""
        basis, kept, (families, _, modes, _) = self.basis, len(self.basis.values), vectors.shape
        accelerations = vectors * values[..., None]
        elastic, inertial = vectors.sum(1), accelerations.sum(1)

        # K x - value * M x, from the kept modes and then from each step's corrections.
        of_modes = elastic[..., :kept] * basis.values - inertial[..., :kept]
        loads: Array = (of_modes.reshape(-1, kept) @ basis.inertia.T).reshape(families, modes, -1)
        for number, step in enumerate(self.steps):
            columns = slice(kept + number * modes, kept + (number + 1) * modes)
            factors = np.concatenate([elastic[..., columns], -inertial[..., columns]], axis=-1)
            for rows, forces in step.pieces():
                loads[rows] += factors[rows] @ forces

        # dK x - value * dM x, on the patch.
        on_patch = np.zeros((families, modes, self.on_patch.shape[-1]))
        for weights, stiffness, mass in zip(
            np.moveaxis(self.weights, -1, 0), self.patches.stiffness, self.patches.mass
        ):
            on_patch += self._forces(stiffness, (vectors * weights[..., None, None]).sum(1) @ self.on_patch)
            on_patch -= self._forces(mass, (accelerations * weights[..., None, None]).sum(1) @ self.on_patch)
        family, slot = np.nonzero(self.patches.is_real[self.active])
        loads[family, :, self.patches.equations[self.active[family], slot]] += on_patch[family, :, slot]
        return loads

    def _grow(self, motions: Array, normalise: Array, is_useful: Array) -> None:
        """Border the matrices with the newest corrections, which are ``normalise @ motions``."""
        kept, (families, modes, _) = len(self.basis.values), motions.shape
        stiffness, mass = np.zeros((2, families, kept + len(self.steps) * modes, modes))
        for number, step in enumerate(self.steps):
            columns = slice(kept + number * modes, kept + (number + 1) * modes)
            for rows, forces in step.pieces():
                stiffness[rows, columns], mass[rows, columns] = np.split(forces @ motions[rows].mT, 2, axis=1)
        stiffness, mass = stiffness @ normalise.mT, mass @ normalise.mT
        # One that was left out stays as a massless dummy.
        stiffness[:, -modes:] += np.eye(modes) * ~is_useful[:, None]
        self.stiffness, self.mass = bordered(self.stiffness, stiffness), bordered(self.mass, mass)

        new = normalise @ np.take_along_axis(motions, self.patches.equations[self.active, None], axis=-1)
        self.on_patch = np.concatenate([self.on_patch, new], axis=1)

        def grown(projected: list[Array], terms: list[Sparse]) -> list[Array]:
            return [
                bordered(old, self.on_patch @ self._forces(term, new).mT)
                for old, term in zip(projected, terms)
            ]

        self.stiffness_terms = grown(self.stiffness_terms, self.patches.stiffness)
        self.mass_terms = grown(self.mass_terms, self.patches.mass)
