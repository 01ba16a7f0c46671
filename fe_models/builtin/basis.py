"""The intact modes that reanalysis builds on, and the flexibility that they leave out."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fe_models.builtin.lanczos import Lanczos
from fe_models.modes import Probes
from fe_models.pairing import Array, follow

LARGE = 500  # nodes, from which a solve costs more than a larger basis, and one element is a small part


class Reanalysed(NamedTuple):
    """Damaged modes, (families, severities, modes), and which families (families,) can be trusted.

    ``shapes`` has a last axis of probes. ``modal`` has one of kept modes, and ``rest`` is the squared
    mass norm of what lies outside them.
    """

    values: Array
    shapes: Array
    modal: Array
    rest: Array
    converged: Array


class Basis:
    """Rigid and flexible modes as mass-normalised rows, of which ``wanted`` are the ones to follow."""

    def __init__(self, lanczos: Lanczos, modes: Array, probes: Probes) -> None:
        structure, top = lanczos.structure, int(modes.max()) + 1
        self.structure, self.rigid = structure, lanczos.rigid
        kept = lanczos.lowest(2 * top + (14 if len(structure.model.mesh.points) >= LARGE else 4), wanted=top)
        self.values = np.append(np.zeros(self.rigid), kept.values)
        self.vectors = np.hstack([structure.rigid, kept.vectors])  # (dofs, kept)
        self.inertia = structure.mass @ self.vectors
        self.wanted = modes + self.rigid
        # (wanted, kept) which modes count as a change of shape; mixing with a near one is set by their gap.
        self.apart = np.abs(self.values / self.values[self.wanted, None] - 1) > 0.05
        self.reader = probes.matrix(len(structure.model.mesh.points))
        self.at_probes = (self.reader @ self.vectors).T
        moving = self.vectors.reshape(-1, 6, len(self.values))[:, :3].reshape(-1, len(self.values))
        self.mean_square = moving.T * structure.model.node_weights.repeat(3) @ moving
        self.total_mass = structure.node_mass.sum()

    @cached_property
    def flexibility(self) -> "Residual":
        return Residual(self)

    def outside(self, motions: Array) -> Array:
        motions -= self.vectors @ (self.inertia.T @ motions)
        return motions

    def follow(self, values: Array, vectors: Array) -> tuple[Array, Array]:
        """Of eigenpairs (..., n) and (..., n, coordinates), take those that pair with the wanted modes."""
        chosen = follow(vectors[..., self.wanted].mT, np.sqrt(self.values[self.wanted]))
        vectors = np.take_along_axis(vectors, chosen[..., None], axis=-2)
        own = vectors[..., np.arange(len(self.wanted)), self.wanted]
        return np.take_along_axis(values, chosen, axis=-1), vectors * np.where(own < 0, -1, 1)[..., None]

    def rms(self, found: Reanalysed) -> Array:
        """The small part outside the kept modes counts as if the mass were spread evenly."""
        return np.asarray(
            np.sqrt((found.modal @ self.mean_square * found.modal).sum(-1) + found.rest / self.total_mass)
        )


class Residual:
    """The flexibility outside the kept modes, on the factor's unknowns.

    It is the factor's inverse less ``columns @ swap @ columns.T``; the first half of ``columns`` are the modes.
    """

    def __init__(self, basis: Basis) -> None:
        structure, response = basis.structure, basis.structure.deflect(basis.inertia)
        update = response - basis.vectors @ (basis.inertia.T @ response) / 2
        self.factor, self.columns = structure.factor, np.hstack([basis.vectors, update])[structure.dofs]
        self.supported = not basis.rigid
        self.swap = np.roll(np.eye(self.columns.shape[1]), len(basis.values), axis=0)
        self.mass = sparse.csr_array(structure.reduce @ structure.mass @ structure.expand)
        self.reader = sparse.csr_array(basis.reader @ structure.expand)

    def less_modes(self, response: Array, along: Array) -> Array:
        """Make the factor's response a residual one, in place. ``along`` is ``columns.T`` times its loads."""
        factors = self.swap @ along
        for start in range(0, len(response), 512):  # in pieces that stay in the cache
            response[start : start + 512] -= self.columns[start : start + 512] @ factors
        return response

    def series(self, loads: Array, terms: int) -> Iterator[Array]:
        """The response to harmonic ``loads``, which are used up, as coefficients of the eigenvalue's powers."""
        loaded = np.flatnonzero(loads.any(1))
        along = self.columns[loaded].T @ loads[loaded]
        yield (response := self.less_modes(self.factor.solve(loads), along))
        for term in range(1, terms):
            loads = self.mass @ response
            if (
                term == 1 and self.supported
            ):  # these loads excite no kept mode, and rounding has not grown yet
                response = self.factor.solve(loads)
            else:
                along = self.columns.T @ loads
                response = self.less_modes(self.factor.solve(loads), along)
            yield response
