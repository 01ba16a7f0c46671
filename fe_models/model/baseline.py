"""The modes of the intact structure, on its whole mesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fe_models.arrays import Array
from fe_models.model.probes import Probes
from fe_models.model.structure import Model
from fe_models.modes import Modes

LOCAL_SHARE, LOCAL_EFFECTIVE_MASS = 0.08, 0.02  # below both, a mode is local; a cantilever has 0.43 and 0.61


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
        light = True if self.effective_mass is None else self.effective_mass.max(1) < LOCAL_EFFECTIVE_MASS
        return np.asarray((self.moving_share < LOCAL_SHARE) & light)

    def at(self, modes: Array, probes: Probes) -> Modes:
        return Modes(
            self.frequencies[modes], probes.read(self.shapes[modes]), self.rms[modes], np.ones(len(modes))
        )


def rms_translation(model: Model, shapes: Array) -> Array:
    """(...,) RMS of the translation's length over the structure, for shapes (..., nodes, 3 or 6)."""
    return np.asarray(np.sqrt((shapes[..., :3] ** 2).sum(-1) @ model.node_weights))
