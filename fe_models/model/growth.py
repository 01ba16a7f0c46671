"""Damage that starts in the middle of some elements and grows with one ``fraction``, so that a sweep can size it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fe_models.arrays import Array
from fe_models.model.damage import Crack, Delamination
from fe_models.model.patches import TIE
from fe_models.model.selectors import Selector
from fe_models.model.structure import Model

LEFT = 1e-8  # of a bond that has let go: too little to matter, yet it leaves no mechanism to stop a sweep


def _from_the_middle(points: Array) -> Array:
    """The positions of ``points`` (n, 3), the nearest to their mean first. Ties keep their order."""
    distances = np.linalg.norm(points - points.mean(0), axis=1)
    return np.argsort(np.round(distances / (TIE * distances.max() + 1e-300)), kind="stable")


def _count(fraction: float, whole: int) -> int:
    """The nearest number; a coarse mesh can do no better."""
    return int(fraction * whole + 0.5)


def _only(model: Model, rows: Array) -> Selector:
    return Selector(ids=tuple(model.mesh.element_ids[rows].tolist()))


@dataclass(frozen=True)
class CentralCrack:
    """A `Crack` in the middle one of these beams, to that ``fraction`` of its depth.

    It opens from the local ``face``; by default from one across which the beam bends most easily.
    """

    elements: Selector
    fraction: float
    face: str | None = None
    severity: ClassVar[str] = "fraction"

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.present)
        middle = rows[_from_the_middle(model.mesh.centroids[rows])[:1]]
        shape = model.section(middle[0]).profile
        face = self.face or ("+y" if shape.iz < shape.iy else "+z")
        return Crack(model.mesh.centroids[middle[0]], self.fraction, face, _only(model, middle)).apply(model)


@dataclass(frozen=True)
class GrowingDelamination:
    """A `Delamination` of that ``fraction`` of these shells.

    It lies above the ply number ``interface``; by default, in the middle of the thinnest of their stacks.
    """

    elements: Selector
    fraction: float
    interface: int | None = None
    severity: ClassVar[str] = "fraction"

    def apply(self, model: Model) -> Model:
        rows = self.elements.elements(model.mesh, model.present)
        plies = min(len(model.sections[index].plies) for index in np.unique(model.section_index[rows]))
        split = rows[_from_the_middle(model.mesh.centroids[rows])[: _count(self.fraction, len(rows))]]
        if not len(split):
            return model
        return Delamination(_only(model, split), self.interface or plies // 2).apply(model)


@dataclass(frozen=True)
class GrowingDebond:
    """That ``fraction`` of the tied nodes of these elements let go.

    A tie keeps half of its nodes whatever the fraction, so that no part comes off.
    """

    elements: Selector
    fraction: float
    severity: ClassVar[str] = "fraction"

    def apply(self, model: Model) -> Model:
        nodes, ties = model.mesh.nodes_of(self.elements.elements(model.mesh, model.present)), []
        for tie in model.ties:
            points = np.flatnonzero(np.isin(tie.nodes, nodes))
            if len(points):
                count = min(_count(self.fraction, len(points)), len(tie.nodes) // 2)
                retained = tie.retained.copy()
                retained[points[_from_the_middle(model.mesh.points[tie.nodes[points]])[:count]]] *= LEFT
                tie = replace(tie, retained=retained)
            ties.append(tie)
        return replace(model, ties=tuple(ties))
