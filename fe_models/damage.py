"""Kinds of damage. Each is plain data that turns a model into a damaged one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fe_models.connections import DOFS, dof_numbers
from fe_models.crack import crack_compliance
from fe_models.delamination import delaminated, front_restraint, split_areas
from fe_models.errors import InputError, unknown
from fe_models.laminates import ShellSection
from fe_models.model import ForeignSection, Hinge, Model, Section
from fe_models.pairing import Array
from fe_models.sections import BeamSection
from fe_models.selectors import ALL, Selector


def _check_fraction(name: str, value: float, lowest: float = 0.0, whole: bool = False) -> None:
    if not (lowest <= value < 1 or (whole and value == 1)):
        if value < lowest:
            raise InputError(f"{name} is {value}, but must be at least {lowest:g}")
        mend = "to take it away, use remove" if value == 1 else "write 20% as 0.2"
        raise InputError(f"{name} is {value}, but must be a fraction below 1; {mend}")


def _resectioned(model: Model, rows: Array, change: Callable[[Any], Section]) -> Model:
    for index in np.unique(model.section_index[rows]):
        alike = rows[model.section_index[rows] == index]
        if isinstance(section := model.sections[index], ForeignSection):
            raise InputError(
                f"{model.mesh.name_elements(alike)} ({section.description}) can take only a loss"
            )
        model = model.with_section(alike, change(section))
    return model


@dataclass(frozen=True)
class StiffnessLoss:
    """All moduli of the elements fall by the fraction ``loss``. A negative loss stiffens."""

    elements: Selector
    loss: float

    def __post_init__(self) -> None:
        _check_fraction("loss", self.loss, lowest=-10)

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.present)
        return model.assigned(rows, stiffness_factor=model.stiffness_factor[rows] * (1 - self.loss))


@dataclass(frozen=True)
class ThicknessLoss:
    """Shells and beam walls thin by the fraction ``loss``; a solid rectangle thins ``along`` y or z."""

    elements: Selector
    loss: float
    along: str | None = None  # by default its smaller size

    def __post_init__(self) -> None:
        _check_fraction("thickness_loss", self.loss)

    def apply(self, model: Model) -> Model:
        return _resectioned(model, self.elements.elements(model.mesh, model.present), self._thinned)

    def _thinned(self, section: ShellSection | BeamSection) -> Section:
        if isinstance(section, ShellSection):
            return section.thinned(self.loss)
        along = self.along or ("y" if section.profile.iz < section.profile.iy else "z")
        return replace(section, profile=section.profile.thinned(self.loss, along))


@dataclass(frozen=True)
class Crack:
    """An open crack in the beam nearest to ``at``, to the fraction ``depth`` from the local ``face``."""

    at: Sequence[float]
    depth: float
    face: str = "+z"
    elements: Selector = ALL  # settles which member is meant at a joint

    def __post_init__(self) -> None:
        _check_fraction("the crack's depth", self.depth)
        if self.face not in (faces := ("+y", "-y", "+z", "-z", "y", "z")):
            raise unknown("face", self.face, faces)

    def apply(self, model: Model) -> Model:
        mesh = model.mesh
        rows = self.elements.elements(mesh, model.where(BeamSection), "beam element")
        reach, chords = np.asarray(self.at) - mesh.points[mesh.cells[rows, 0]], mesh.vectors[rows]
        position = np.clip((reach * chords).sum(1) / mesh.sizes[rows] ** 2, 0, 1)
        distance = np.linalg.norm(reach - position[:, None] * chords, axis=1)
        row, section = int(rows[best := distance.argmin()]), model.section(rows[best])
        compliance = crack_compliance(section, self.depth, self.face)
        if distance[best] > max(*section.profile.dimensions, 0.01 * mesh.span):
            raise InputError(f"the crack at {list(self.at)} lies {distance[best]:.3g} from the nearest beam")
        hinge = Hinge(row, float(position[best]), 1 if self.face[-1] == "z" else 2, compliance)
        return replace(model, hinges=(*model.hinges, hinge))


@dataclass(frozen=True)
class AddedMass:
    """A ``mass`` in all, shared evenly among the nodes."""

    nodes: Selector
    mass: float

    def apply(self, model: Model) -> Model:
        return model.with_mass(self.nodes, self.mass / len(self.nodes.nodes(model.mesh)))


@dataclass(frozen=True)
class DensityChange:
    """The elements' density is multiplied by ``factor``."""

    elements: Selector
    factor: float

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.present)
        return model.assigned(rows, mass_factor=model.mass_factor[rows] * self.factor)


@dataclass(frozen=True)
class SpringLoss:
    """The named springs lose the fraction ``loss`` in the given directions; 1 removes them."""

    spring: str
    loss: float
    directions: Sequence[str] = DOFS

    def __post_init__(self) -> None:
        _check_fraction("loss", self.loss, lowest=-10, whole=True)

    def apply(self, model: Model) -> Model:
        if not (named := [spring for spring in model.springs if spring.name == self.spring]):
            raise unknown("spring", self.spring, {spring.name for spring in model.springs})
        struck = np.isin(range(6), dof_numbers(self.directions))
        if not any(spring.stiffness[struck].any() for spring in named):
            raise InputError(f"the spring {self.spring!r} has no stiffness in {', '.join(self.directions)}")
        kept = 1 - self.loss * struck
        springs = (
            replace(s, stiffness=s.stiffness * kept) if s.name == self.spring else s for s in model.springs
        )
        return replace(model, springs=tuple(springs))


@dataclass(frozen=True)
class Removal:
    """Elements go, mass and all; or the spring or link of this name does."""

    target: Selector | str

    def apply(self, model: Model) -> Model:
        if isinstance(self.target, Selector):
            return model.assigned(self.target.elements(model.mesh, model.present), section_index=-1)
        if any(link.name == self.target for link in model.links):
            return replace(model, links=tuple(link for link in model.links if link.name != self.target))
        if any(spring.name == self.target for spring in model.springs):
            return SpringLoss(self.target, 1.0).apply(model)
        raise unknown(
            "spring or link", self.target, {s.name for s in model.springs} | {k.name for k in model.links}
        )


@dataclass(frozen=True)
class Delamination:
    """Layered shells come apart above their ply number ``interface``, counted from 1 at the bottom."""

    elements: Selector
    interface: int

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.where(ShellSection), "shell element")
        for area in split_areas(model.mesh, rows):
            model = self._split(model, area)
        return model

    def _split(self, model: Model, area: Array) -> Model:
        restraint = front_restraint(model.mesh, area, model.axes, model.present)
        return _resectioned(model, area, lambda section: delaminated(section, self.interface, restraint))


Damage = (
    StiffnessLoss | ThicknessLoss | Crack | AddedMass | DensityChange | SpringLoss | Removal | Delamination
)


@dataclass(frozen=True)
class Scenario:
    """A named state of the structure: any number of damages, applied in order."""

    name: str
    damage: Sequence[Damage] = ()

    def apply(self, model: Model) -> Model:
        try:
            for damage in self.damage:
                model = damage.apply(model)
        except InputError as error:
            raise InputError(f"scenario {self.name!r}: {error}") from None
        return model

    @property
    def family(self) -> object:
        """Equal for scenarios that differ only in the size of one loss, which solvers treat together."""
        # A subclass may apply anything, so only the classes themselves count.
        if len(self.damage) == 1 and type(only := self.damage[0]) is StiffnessLoss:
            return only.elements
        if len(self.damage) == 1 and type(only := self.damage[0]) is SpringLoss and only.loss < 1:
            return only.spring, only.directions
        return id(self)
