"""The surroundings of one patch, with what work on that patch alone needs of them.

The structure is loaded at ports. The first are the unknowns of the patch's border. Where the remainder r of
`surroundings` has too much mass to be left out, some of its directions v join as further ports: each is loaded
by M v, reads v' M y, and carries a unit mass. That continues the Lanczos run just where this patch needs it.
"""

from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.reanalysis.patch import Patch
from fe_models.reanalysis.surroundings import Gauges, Readout, Surroundings

LEAST_PORT = 1e-12  # of the largest squared norm; a direction with less is rounding


class Motions(NamedTuple):
    """y = Phi c + G f for several cases: c as ``modal`` (modes, cases), and f as ``forces`` (ports, cases)."""

    modal: Array
    forces: Array

    def mixed(self, shares: Array) -> Motions:
        """Other cases, which hold ``shares`` (cases, others) of these."""
        return Motions(self.modal @ shares, self.forces @ shares)


class Outside:
    """Its rows are the patch's unknowns and then the added ports, so all but the patch's inside are ports.

    Attributes:
        shapes: (rows, modes) Phi.
    """

    def __init__(self, surroundings: Surroundings, patch: Patch) -> None:
        self.surroundings, self.patch = surroundings, patch
        self._factor, self._places = surroundings.factor.pruned(patch.unknowns)
        self._columns = surroundings.columns[patch.unknowns]
        self.shapes = self._columns[:, : len(surroundings.values)]
        self._directions = self._loads = np.empty((surroundings.factor.size, 0))  # v and M v
        self._along_added = np.empty((surroundings.columns.shape[1], 0))  # C' M v
        self._of_added = np.empty((len(patch.unknowns), 0))  # G M v on the rows
        self._trials_of_added = np.empty((surroundings.trial_loads.shape[1], 0))

    def response(self, forces: Array) -> Array:
        """G f (rows, cases) for ``forces`` (ports, cases)."""
        inside, count = self.patch.inside, len(self.patch.unknowns)
        on_border, on_added = np.split(forces, [count - inside])
        loads = np.zeros((self._factor.size, forces.shape[1]))
        loads[self._places[inside:]] = on_border
        response = self._factor.backward(self._factor.forward(loads))[self._places]
        response -= self._columns @ (self.surroundings.weights @ (self._columns[inside:].T @ on_border))
        if len(on_added):
            response = np.vstack([response, self._of_added[inside:count].T @ on_border])
            response += self._of_added @ on_added
        return np.asarray(response)

    def remainders(self, motions: Motions) -> Array:
        """(trials, cases) whose squares sum to about the mass r' M r that is still left out."""
        surroundings = self.surroundings
        readings = self._gauged(surroundings.trials, motions)
        if self._loads.shape[1]:
            readings -= self._trials_of_added @ self.on_added(motions)
        return readings

    def on_added(self, motions: Motions) -> Array:
        """(added ports, cases) v' M y."""
        inside, count = self.patch.inside, len(self.patch.unknowns)
        return np.asarray(self.shapes[count:] @ motions.modal + self._of_added[inside:].T @ motions.forces)

    def add_ports(self, motions: Motions) -> int:
        """Give the remainders of these cases their mass. Returns how many ports that took."""
        surroundings = self.surroundings
        directions = self._solved(motions) + surroundings.columns @ self._factors(motions)
        directions = surroundings.remainder(directions)
        directions -= self._directions @ (self._loads.T @ directions)
        loads = surroundings.factored.inertia(directions)
        norms, axes = np.linalg.eigh(directions.T @ loads)
        is_new = norms > LEAST_PORT * norms[-1]
        normalise = axes[:, is_new] / np.sqrt(norms[is_new])
        self._directions = np.hstack([self._directions, directions @ normalise])
        self._loads = np.hstack([self._loads, loads @ normalise])

        # G M v, which is needed only on the patch and at the added ports.
        self._along_added = along = surroundings.columns.T @ self._loads
        on_patch, work = surroundings.factor.response_at(self.patch.unknowns, self._loads.copy())
        factors = surroundings.weights @ along
        self._of_added = np.vstack([on_patch - self._columns @ factors, work - along.T @ factors])
        self._trials_of_added = surroundings.trial_loads.T @ self._directions
        self.shapes = np.vstack([self._columns, along.T])[:, : len(surroundings.values)]
        return int(is_new.sum())

    def read(self, readout: Readout, motions: Motions) -> Array:
        """(probes, cases) of y."""
        if readout.gauges is not None:
            return self._gauged(readout.gauges, motions)
        return np.asarray(
            readout.reader @ self._solved(motions) + readout.of_columns @ self._factors(motions)
        )

    def _gauged(self, gauges: Gauges, motions: Motions) -> Array:
        on_border, on_added = np.split(motions.forces, [len(self.patch.border)])
        readings = gauges.of_modes.T @ motions.modal + gauges.of_forces[self.patch.border].T @ on_border
        if len(on_added):
            readings += gauges.of_forces.T @ self._loads @ on_added
        return np.asarray(readings)

    def _solved(self, motions: Motions) -> Array:
        """(unknowns, cases) inv(K) times the loads, which is all of y but its share of the columns C."""
        factor, border = self.surroundings.factor, self.patch.border
        on_border, on_added = np.split(motions.forces, [len(border)])
        loads = self._loads @ on_added if len(on_added) else np.zeros((factor.size, on_border.shape[1]))
        loads[border] += on_border
        return factor.backward(factor.forward(loads, None if len(on_added) else factor.path(border)))

    def _factors(self, motions: Motions) -> Array:
        """(columns, cases) that share."""
        on_border, on_added = np.split(motions.forces, [len(self.patch.border)])
        along = self._columns[self.patch.inside :].T @ on_border + self._along_added @ on_added
        factors: Array = -self.surroundings.weights @ along
        factors[: len(motions.modal)] += motions.modal
        return factors
