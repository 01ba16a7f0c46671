"""The intact modes that reanalysis builds on, and the flexibility that they leave out.

Every method here writes a changed mode as

    x = Phi q + r

where Phi holds the kept intact modes and the remainder r is orthogonal to them in the mass. Loads f move the
remainder through the residual flexibility (MacNeal, Computers and Structures 1, 1971; Rubin, AIAA Journal 13, 1975):

    r = G f,    G = P inv(K) P',    P = I - Phi Phi' M
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fe_models.arrays import Array, Sparse
from fe_models.linalg.lanczos import Lanczos
from fe_models.modes import Modes, hertz
from fe_models.pairing import follow, subspace_mac

LARGE = 500  # nodes, from which a solve costs more than a larger basis, and one element is a small part
SPARE_MODES, SPARE_MODES_IF_LARGE = 4, 14  # kept beyond twice the highest wanted one
APART = 0.05  # in eigenvalue; mixing with a nearer mode is set by their gap, and is no measure of the change


class Reanalysed(NamedTuple):
    """Changed modes. Each array but the last starts with the axes (families, severities, modes).

    Attributes:
        values: the eigenvalues.
        shapes: (..., probes).
        modal: (..., kept modes) the coordinates q.
        remainder: the squared mass norm of r.
        converged: (families,) which can be trusted.
    """

    values: Array
    shapes: Array
    modal: Array
    remainder: Array
    converged: Array


class Basis:
    """The kept modes, rigid ones first.

    Attributes:
        values: (kept,) eigenvalues.
        vectors, inertia: (equations, kept) Phi, mass-normalised, and M Phi.
        wanted: the positions of the modes to follow.
        is_apart: (wanted, kept) which kept modes count as a change of a wanted one's shape.
        reader, at_probes: sparse (probes, equations), and (kept, probes) what it reads of Phi.
    """

    def __init__(self, lanczos: Lanczos, modes: Array, reader: Sparse) -> None:
        self.factored, self.system, self.rigid = lanczos.factored, lanczos.factored.system, lanczos.rigid
        highest = int(modes.max()) + 1
        spare = SPARE_MODES_IF_LARGE if len(self.system.equations) >= LARGE else SPARE_MODES
        kept = lanczos.lowest(2 * highest + spare, wanted=highest)
        self.values = np.append(np.zeros(self.rigid), kept.values)
        self.vectors = np.hstack([self.factored.rigid, kept.vectors])
        self.inertia = self.system.mass @ self.vectors
        self.wanted = modes + self.rigid
        self.is_apart = np.abs(self.values / self.values[self.wanted, None] - 1) > APART
        self.reader, self.at_probes = reader, (reader @ self.vectors).T
        weights = self.system.geometry.mean_square
        counted = self.vectors[weights > 0]
        self._mean_square = counted.T * weights[weights > 0] @ counted

    @property
    def cutoff(self) -> float:
        """The highest kept eigenvalue. All that were left out lie above it."""
        return float(self.values[-1])

    @cached_property
    def residual(self) -> ResidualFlexibility:
        return ResidualFlexibility(self)

    def without_modes(self, motions: Array) -> Array:
        """P times ``motions`` (equations, cases), in place."""
        motions -= self.vectors @ (self.inertia.T @ motions)
        return motions

    def follow(self, values: Array, vectors: Array) -> tuple[Array, Array]:
        """Of eigenpairs (..., n) and (..., n, coordinates), those that pair with the wanted modes, signed like them."""
        chosen = follow(vectors[..., self.wanted].mT, np.sqrt(self.values[self.wanted]))
        vectors = np.take_along_axis(vectors, chosen[..., None], axis=-2)
        own = vectors[..., np.arange(len(self.wanted)), self.wanted]
        return np.take_along_axis(values, chosen, axis=-1), vectors * np.where(own < 0, -1, 1)[..., None]

    def modes_of(self, found: Reanalysed) -> Modes:
        """With the leading axes (families, severities). In the RMS, the remainder's mass counts as evenly spread."""
        mean_square = (found.modal @ self._mean_square * found.modal).sum(-1)
        rms = np.sqrt(mean_square + found.remainder / self.system.total_mass)
        norms = np.sqrt((found.modal**2).sum(-1) + found.remainder + 1e-300)
        overlaps = found.modal[..., self.wanted] / norms[..., None]
        mac = subspace_mac(overlaps, np.sqrt(self.values[self.wanted]))
        return Modes(hertz(np.abs(found.values)), found.shapes, rms, mac, overlaps)


class ResidualFlexibility:
    """G on the factor's unknowns, as the factor's inverse less a correction of low rank:

        G = inv(K) - Phi U' - U Phi',    U = inv(K) M Phi - Phi (Phi' M inv(K) M Phi) / 2

    This form also holds for a free structure, whose factor has a determinate support.

    Attributes:
        columns, swap: [Phi, U], and the permutation that makes the correction ``columns @ swap @ columns.T``.
        mass, reader: the system's and the basis's, on the unknowns.
    """

    def __init__(self, basis: Basis) -> None:
        factored, response = basis.factored, basis.factored.deflect(basis.inertia)
        update = response - basis.vectors @ (basis.inertia.T @ response) / 2
        self.factor, self.is_supported = factored.factor, not basis.rigid
        self.columns = np.hstack([basis.vectors, update])[factored.own]
        self.swap = np.roll(np.eye(self.columns.shape[1]), len(basis.values), axis=0)
        self.mass = sparse.csr_array(factored.reduce @ basis.system.mass @ factored.expand)
        self.reader = sparse.csr_array(basis.reader @ factored.expand)

    def corrected(self, response: Array, along: Array) -> Array:
        """G f, in the place of the factor's ``response`` to f. ``along`` is ``columns.T @ f``."""
        factors = self.swap @ along
        for start in range(0, len(response), 512):  # in pieces that stay in the cache
            response[start : start + 512] -= self.columns[start : start + 512] @ factors
        return response

    def series(self, loads: Array, terms: int) -> Iterator[Array]:
        """G f, G M G f and so on: the response to harmonic ``loads``, by powers of the eigenvalue. It uses them up."""
        loaded = np.flatnonzero(loads.any(1))
        along = self.columns[loaded].T @ loads[loaded]
        response = self.corrected(self.factor.solve(loads), along)
        yield response
        for term in range(1, terms):
            loads = self.mass @ response
            # These loads excite no kept mode, and rounding has not grown yet.
            if term == 1 and self.is_supported:
                response = self.factor.solve(loads)
            else:
                along = self.columns.T @ loads
                response = self.corrected(self.factor.solve(loads), along)
            yield response
