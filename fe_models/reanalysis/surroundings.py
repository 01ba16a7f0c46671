"""The intact structure as a patch feels it: all of its stiffness, and its mass as far as some modes carry it.

Let V be the mass-orthonormal Ritz vectors of a Lanczos run, converged or not. With the mass M V V' M in the place
of M, the structure has the exact modes Phi = inv(K) M V Lambda, and whatever else it does is static:

    y = Phi c + G f,    G = inv(K) - Phi inv(Lambda) Phi'

This is the Pade approximation of its dynamic flexibility (Feldmann and Freund, IEEE Transactions on Computer-Aided
Design 14, 1995). It leaves out the inertia of the remainder r = (I - V V' M) y, whose size random loads estimate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from fe_models.arrays import Array, Sparse
from fe_models.linalg.lanczos import Lanczos

# Of the Lanczos run; with fewer, most patches need their remainder's inertia.
VECTORS, VECTORS_PER_MODE = 40, 6
TRIALS = 24  # random loads; the tolerances leave room for the scatter of so few
COLUMNS = 16  # vectors that are made at once, so that no second copy of them all is needed
RESOLVED = 0.05  # the relative residual up to which a Ritz vector stands for a mode
EXPLICIT, SPARE_MODES = 2.5, 4  # modes up to this many times the highest wanted eigenvalue, or that many more
MOST_PROBES, MOST_INFLUENCES = 100, 1e8  # beyond these, solving for each patch beats a table by reciprocity


class Gauges(NamedTuple):
    """Linear functionals L' y, which reciprocity gives without y.

    Attributes:
        of_modes, of_forces: Phi' L (modes, gauges) and G L (unknowns, gauges).
    """

    of_modes: Array
    of_forces: Array


class Surroundings:
    """Vectors are on the factor's unknowns. Rigid modes come first.

    Attributes:
        values: (modes,) Lambda.
        columns, weights: C and W in G = inv(K) - C W C'. The first columns are Phi. A free structure's factor has
            a determinate support, for which C also holds the responses to its rigid modes' inertia.
        cutoff: the lowest eigenvalue that the modes do not resolve.
        explicit: how many of the lowest modes may mix strongly with the wanted ones.
        wanted, overlaps: the intact eigenvalues of the modes to follow, and (modes, wanted) their coordinates c.
        trial_loads, trials: (unknowns, `TRIALS`) and their gauges, whose squared readings sum to about r' M r.
        mean_square: (modes, modes) the form that gives the mean square of Phi c over the structure.
    """

    def __init__(self, lanczos: Lanczos, modes: Array) -> None:
        self.factored, self.factor, self.rigid = lanczos.factored, lanczos.factored.factor, lanczos.rigid
        factored, highest = self.factored, int(modes.max()) + 1
        inverses, self._basis, coordinates, residuals = lanczos.ritz(
            highest, VECTORS + VECTORS_PER_MODE * highest
        )
        self.values = np.append(np.zeros(self.rigid), 1 / inverses)
        self.cutoff = 1 / np.append(inverses[residuals > RESOLVED], inverses[-1])[0]
        coordinates = block_diag(np.eye(self.rigid), coordinates)
        inertia = np.empty((self.factor.size, len(self.values)))  # M V
        for start in range(0, len(self.values), COLUMNS):
            vectors = self._basis.T @ coordinates[:, start : start + COLUMNS]
            inertia[:, start : start + COLUMNS] = factored.inertia(vectors[factored.own])

        intact = lanczos.lowest(highest)
        self.wanted, self.overlaps = intact.values[modes], inertia.T @ intact.vectors[:, modes][factored.own]
        near = int((self.values < EXPLICIT * self.wanted.max()).sum())
        least = self.rigid + highest + SPARE_MODES
        self.explicit = min(max(near, least), 2 * least, len(self.values))

        lumped = np.abs(factored.system.geometry.lumped_mass)
        loads = np.random.default_rng(0).standard_normal((len(lumped), TRIALS))
        self.trial_loads = factored.reduce @ (loads * np.sqrt(lumped[:, None] / TRIALS))
        self.trial_loads -= inertia @ (coordinates.T @ self._along_basis(self.trial_loads))

        self.columns, self.weights = self._low_rank_part(inertia, inverses)
        self.trials = self.gauges(self.trial_loads)
        weights = factored.system.geometry.mean_square
        counted = sparse.diags_array(np.sqrt(weights)).tocsr()[weights > 0] @ factored.expand @ self.columns
        self.mean_square = (counted.T @ counted)[: len(self.values), : len(self.values)]

    def _low_rank_part(self, inertia: Array, inverses: Array) -> tuple[Array, Array]:
        """C and W. This uses up ``inertia``, which is M V."""
        rigid, count = self.rigid, len(self.values)
        rigid_shapes, rigid_inertia = self.factored.rigid[self.factored.own], inertia[:, :rigid].copy()
        columns = self.factor.solve(inertia)
        columns[:, rigid:] /= inverses
        weights = np.diag(np.pad(inverses, rigid))
        if rigid:
            along = rigid_inertia.T @ columns
            along[:, :rigid] /= 2
            columns -= rigid_shapes @ along
            columns = np.hstack([rigid_shapes, columns[:, rigid:], columns[:, :rigid]])
            weights[:rigid, count:] = weights[count:, :rigid] = np.eye(rigid)
        return columns, weights

    def gauges(self, loads: Array) -> Gauges:
        """For ``loads`` L (unknowns, gauges)."""
        along = self.columns.T @ loads
        response = self.factor.solve(loads.copy())
        response -= self.columns @ (self.weights @ along)
        return Gauges(along[: len(self.values)], response)

    def remainder(self, motions: Array) -> Array:
        """r of ``motions`` (unknowns, cases), in place."""
        motions -= (self._basis.T @ self._along_basis(self.factored.inertia(motions)))[self.factored.own]
        return motions

    def _along_basis(self, loads: Array) -> Array:
        """The work of ``loads`` (unknowns, cases) on each vector of the Lanczos run."""
        on_equations = np.zeros((self._basis.shape[1], loads.shape[1]))
        on_equations[self.factored.own] = loads
        return np.asarray(self._basis @ on_equations)


class Readout:
    """What all patches share that are read at the same probes.

    Attributes:
        reader, of_columns: sparse (probes, unknowns), and (probes, columns) what it reads of C.
        gauges: the probes as gauges, if there are few of them.
    """

    def __init__(self, surroundings: Surroundings, reader: Sparse) -> None:
        self.reader = sparse.csr_array(reader @ surroundings.factored.expand)
        self.of_columns = self.reader @ surroundings.columns
        is_small = self.reader.shape[0] <= MOST_PROBES and np.prod(self.reader.shape) < MOST_INFLUENCES
        self.gauges = surroundings.gauges(self.reader.T.toarray(order="C")) if is_small else None
