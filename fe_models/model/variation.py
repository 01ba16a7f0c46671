"""Properties of a healthy structure that wander. Each `Alteration` here raises one by a ``fraction`` of itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from fe_models.model.connections import DOFS, PointMass
from fe_models.model.scenario import SpringScaling, StiffnessScaling
from fe_models.model.selectors import Selector
from fe_models.model.structure import Model


@dataclass(frozen=True)
class ModulusVariation(StiffnessScaling):
    elements: Selector
    fraction: float
    severity: ClassVar[str] = "fraction"

    @property
    def scaled(self) -> tuple[Selector, float]:
        return self.elements, self.fraction


@dataclass(frozen=True)
class MassVariation:
    """Of the point mass at this ``position`` among the model's."""

    position: int
    fraction: float
    severity: ClassVar[str] = "fraction"

    def apply(self, model: Model) -> Model:
        point = model.masses[self.position]
        return replace(model, masses=(*model.masses, PointMass(point.node, self.fraction * point.mass)))


@dataclass(frozen=True)
class SpringVariation(SpringScaling):
    spring: str
    fraction: float
    severity: ClassVar[str] = "fraction"

    @property
    def scaled(self) -> tuple[str, Sequence[str], float]:
        return self.spring, DOFS, self.fraction
