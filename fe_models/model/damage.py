"""Kinds of damage. Each is an `Alteration`: plain data that turns a model into a damaged one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError, unknown
from fe_models.model.bonding import on_what_is_left
from fe_models.model.connections import DOFS
from fe_models.model.crack import crack_compliance
from fe_models.model.delamination import delaminated, front_restraint, split_areas
from fe_models.model.laminates import ShellSection
from fe_models.model.scenario import SpringScaling, StiffnessScaling
from fe_models.model.sections import BeamSection
from fe_models.model.selectors import ALL, Selector
from fe_models.model.solids import SolidSection
from fe_models.model.structure import ForeignSection, Hinge, Model, Section


def _check_fraction(name: str, value: float, lowest: float = 0.0, whole: bool = False) -> None:
    if not (lowest <= value < 1 or (whole and value == 1)):
        if value < lowest:
            raise InputError(f"{name} is {value}, but must be at least {lowest:g}")
        mend = "to take it away, use remove" if value == 1 else "write 20% as 0.2"
        raise InputError(f"{name} is {value}, but must be a fraction below 1; {mend}")


def _resectioned(model: Model, rows: Array, change: Callable[[Any], Section]) -> Model:
    for index in np.unique(model.section_index[rows]):
        alike = rows[model.section_index[rows] == index]
        section = model.sections[index]
        if isinstance(section, ForeignSection | SolidSection):
            kind = section.description if isinstance(section, ForeignSection) else "solids"
            raise InputError(f"{model.mesh.name_elements(alike)} ({kind}) can take only a loss")
        model = model.with_section(alike, change(section))
    return model


@dataclass(frozen=True)
class StiffnessLoss(StiffnessScaling):
    """All moduli of the elements fall by the fraction ``loss``. A negative loss stiffens."""

    elements: Selector
    loss: float
    severity: ClassVar[str] = "loss"

    def __post_init__(self) -> None:
        _check_fraction("loss", self.loss, lowest=-10)

    @property
    def scaled(self) -> tuple[Selector, float]:
        return self.elements, -self.loss


@dataclass(frozen=True)
class ThicknessLoss:
    """Shells and beam walls thin by the fraction ``loss``; a solid rectangle thins ``along`` y or z."""

    elements: Selector
    loss: float
    along: str | None = None  # by default its smaller size
    severity: ClassVar[str] = "loss"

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
    severity: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        _check_fraction("the crack's depth", self.depth)
        faces = ("+y", "-y", "+z", "-z", "y", "z")
        if self.face not in faces:
            raise unknown("face", self.face, faces)

    def apply(self, model: Model) -> Model:
        mesh = model.mesh
        rows = self.elements.elements(mesh, model.where(BeamSection), "beam element")
        reach, chords = np.asarray(self.at) - mesh.points[mesh.cells[rows, 0]], mesh.vectors[rows]
        position = np.clip((reach * chords).sum(1) / mesh.sizes[rows] ** 2, 0, 1)
        distance = np.linalg.norm(reach - position[:, None] * chords, axis=1)
        best = distance.argmin()
        row, section = int(rows[best]), model.section(rows[best])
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
    severity: ClassVar[str] = "mass"

    def apply(self, model: Model) -> Model:
        return model.with_mass(self.nodes, self.mass / len(self.nodes.nodes(model.mesh)))


@dataclass(frozen=True)
class MassGain:
    """The elements grow heavier by that ``fraction`` of their own mass, as under ice or fouling."""

    elements: Selector
    fraction: float
    severity: ClassVar[str] = "fraction"

    def __post_init__(self) -> None:
        if not self.fraction > -1:
            raise InputError(f"the fraction of added mass is {self.fraction}, but must lie above -1")

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.present)
        return model.assigned(rows, mass_factor=model.mass_factor[rows] * (1 + self.fraction))


@dataclass(frozen=True)
class SpringLoss(SpringScaling):
    """The named springs lose the fraction ``loss`` in the given directions; 1 removes them."""

    spring: str
    loss: float
    directions: Sequence[str] = DOFS
    severity: ClassVar[str] = "loss"

    def __post_init__(self) -> None:
        _check_fraction("loss", self.loss, lowest=-10, whole=True)

    @property
    def scaled(self) -> tuple[str, Sequence[str], float]:
        return self.spring, self.directions, -self.loss


@dataclass(frozen=True)
class TieLoss:
    """The named tie loses the fraction ``loss`` at the ``nodes`` of either part; 1 is a debond."""

    tie: str
    loss: float
    nodes: Selector = ALL
    severity: ClassVar[str] = "loss"

    def __post_init__(self) -> None:
        _check_fraction("loss", self.loss, whole=True)

    def apply(self, model: Model) -> Model:
        named = next((tie for tie in model.ties if tie.name == self.tie), None)
        if named is None:
            raise unknown("tie", self.tie, (tie.name for tie in model.ties))
        chosen = self.nodes.nodes(model.mesh)
        struck = np.isin(named.nodes, chosen)
        if not struck.any():
            struck = np.isin(named.partners, chosen)
        if not struck.any():
            raise InputError(f"the selection {self.nodes} holds no node of the tie {self.tie!r}")
        weakened = replace(named, retained=named.retained * np.where(struck, 1 - self.loss, 1))
        return replace(model, ties=tuple(weakened if tie is named else tie for tie in model.ties))


@dataclass(frozen=True)
class Removal:
    """Elements go, mass and all; or the spring or link of this name does."""

    target: Selector | str

    def apply(self, model: Model) -> Model:
        if isinstance(self.target, Selector):
            damaged = model.assigned(self.target.elements(model.mesh, model.present), section_index=-1)
            if not damaged.present.any():
                raise InputError("the removal takes every element; select fewer")
            _refuse_orphans(model, damaged)
            return replace(damaged, ties=tuple(on_what_is_left(tie, damaged) for tie in model.ties))
        if any(link.name == self.target for link in model.links):
            return replace(model, links=tuple(link for link in model.links if link.name != self.target))
        if any(spring.name == self.target for spring in model.springs):
            return SpringLoss(self.target, 1.0).apply(model)
        raise unknown(
            "spring or link", self.target, {s.name for s in model.springs} | {k.name for k in model.links}
        )


def _refuse_orphans(intact: Model, damaged: Model) -> None:
    """A link that follows the mean of some nodes would come loose with one that no element holds any more."""
    if not intact.links:
        return
    orphans = set(
        np.setdiff1d(intact.mesh.nodes_of(intact.present), intact.mesh.nodes_of(damaged.present)).tolist()
    )
    orphans -= {next(iter(equation)) // 6 for link in intact.links for equation in link.equations}
    for link in intact.links if orphans else ():
        averaged = ({dof // 6 for dof in equation} for equation in link.equations)
        lost = sorted(orphans & set().union(*(nodes for nodes in averaged if len(nodes) > 2)))
        if lost:
            raise InputError(
                f"the removal leaves {intact.mesh.name_nodes(lost)} of the link {link.name!r} without an element; "
                "remove the link first, or use a loss"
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
