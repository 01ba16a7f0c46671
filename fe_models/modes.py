"""What solvers return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fe_models.model import Model
from fe_models.pairing import Array


@dataclass(frozen=True, eq=False)
class Probes:
    """Where shapes are read: node rows (probes,) and unit directions (probes, 3)."""

    nodes: Array
    directions: Array

    @classmethod
    def at(cls, nodes: Array) -> "Probes":
        """All three translations of each node."""
        return cls(np.repeat(nodes, 3), np.tile(np.eye(3), (len(nodes), 1)))

    def read(self, shapes: Array) -> Array:
        """(..., probes) from whole-mesh shapes (..., nodes, 3 or 6)."""
        return np.asarray((shapes[..., self.nodes, :3] * self.directions).sum(-1))

    def matrix(self, node_count: int) -> Any:
        """The sparse (probes, 6 * nodes) form of `read`."""
        from scipy.sparse import csr_array

        rows, axes = np.nonzero(self.directions)
        entries = self.directions[rows, axes], (rows, 6 * self.nodes[rows] + axes)
        return csr_array(entries, shape=(len(self.nodes), 6 * node_count))


@dataclass(frozen=True, eq=False)
class Modes:
    """One scenario's modes, paired with the baseline's and signed like them.

    Attributes:
        frequencies: (modes,) in Hz.
        shapes: (modes, probes), mass-normalised.
        rms: (modes,) RMS translation over the whole structure.
        mac: (modes,) against the baseline, over the whole structure.
        overlaps: (modes, modes) how much of each baseline mode (columns) each of these holds, if the solver knows.
    """

    frequencies: Array
    shapes: Array
    rms: Array
    mac: Array
    overlaps: Array | None = None


@dataclass(frozen=True, eq=False)
class Baseline:
    """The intact structure's lowest flexible modes.

    Attributes:
        frequencies: (modes,) ascending, in Hz.
        shapes: (modes, nodes, 6), mass-normalised, in global axes.
        node_mass: (nodes,) lumped mass, where the solver knows it.
        effective_mass: (modes, 6) as fractions of the total mass and inertia about the centre of gravity.
    """

    model: Model
    frequencies: Array
    shapes: Array
    rigid_modes: int
    node_mass: Array | None = None
    effective_mass: Array | None = None
    centre_of_gravity: Array | None = None

    @cached_property
    def rms(self) -> Array:
        return rms_translation(self.model, self.shapes)

    @cached_property
    def moving_share(self) -> Array:
        """(modes,) the share of the mass that takes part: 1 if all moves alike, 0.43 for a cantilever."""
        mass = self.model.node_weights if self.node_mass is None else self.node_mass / self.node_mass.sum()
        squared = (self.shapes[..., :3] ** 2).sum(-1)
        return np.asarray((squared @ mass) ** 2 / np.maximum(squared**2 @ mass, 1e-300))

    @cached_property
    def is_local(self) -> Array:
        """(modes,) whether little of the structure moves, and the mode carries little effective mass."""
        light = True if self.effective_mass is None else self.effective_mass.max(1) < 0.02
        return np.asarray((self.moving_share < 0.08) & light)

    def at(self, modes: Array, probes: Probes) -> Modes:
        return Modes(
            self.frequencies[modes], probes.read(self.shapes[modes]), self.rms[modes], np.ones(len(modes))
        )


def rms_translation(model: Model, shapes: Array) -> Array:
    """(...,) RMS of the translation's length over the structure, for shapes (..., nodes, 3 or 6)."""
    return np.asarray(np.sqrt((shapes[..., :3] ** 2).sum(-1) @ model.node_weights))
