"""Ways to point at nodes and elements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError, unknown
from fe_models.model.mesh import Mesh

Span = float | tuple[float, float]


@dataclass(frozen=True)
class Selector:
    """Nodes or elements that meet every given condition; with none, all of them.

    Elements go by their centroids. ``near`` takes the nearest one, or all within ``radius``.
    """

    set: str | None = None
    ids: Sequence[int] | None = None
    near: Sequence[float] | None = None
    radius: float | None = None
    x: Span | None = None
    y: Span | None = None
    z: Span | None = None

    def __str__(self) -> str:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return "{ " + ", ".join(f"{k} = {v!r:.60}" for k, v in given.items()) + " }" if given else '"all"'

    def nodes(self, mesh: Mesh) -> Array:
        """Sorted node rows. An element set stands for its nodes; an unused node must be named or hit."""
        rows = None
        if self.set is not None:
            name = _find(self.set, {**mesh.element_sets, **mesh.node_sets})
            rows = mesh.node_sets[name] if name in mesh.node_sets else mesh.nodes_of(mesh.element_sets[name])
        elif self.ids is None:
            rows = np.union1d(mesh.nodes_of(slice(None)), mesh.node_sets.get(POINTS, np.empty(0, int)))
            if self.near is not None:
                hit = np.linalg.norm(mesh.points - np.asarray(self.near), axis=1) < 1e-6 * mesh.span
                rows = rows if hit[rows].any() else np.union1d(rows, np.flatnonzero(hit))
        return self._narrow(mesh, "node", mesh.points, rows, None)

    def elements(self, mesh: Mesh, among: Array | None = None, noun: str = "element") -> Array:
        """Sorted element rows, within the mask ``among``, which ``noun`` describes in errors."""
        rows = None
        if self.set is not None:
            if self.set in mesh.node_sets and self.set not in mesh.element_sets:
                raise InputError(f"the set {self.set!r} holds nodes, but elements are needed here")
            rows = mesh.element_sets[_find(self.set, mesh.element_sets)]
        return self._narrow(mesh, noun, mesh.centroids, rows, among)

    def _narrow(self, mesh: Mesh, noun: str, places: Array, rows: Array | None, among: Array | None) -> Array:
        if self.ids is not None:
            named = mesh.rows(noun.split()[-1], self.ids)
            rows = named if rows is None else np.intersect1d(rows, named)
        rows = np.arange(len(places)) if rows is None else rows if len(rows) == 1 else np.unique(rows)
        if among is not None:
            rows = rows[among[rows]]
        for axis, span in enumerate((self.x, self.y, self.z)):
            if span is not None:
                along, slack = places[rows, axis], 1e-6 * mesh.span
                rows = rows[(along >= np.min(span) - slack) & (along <= np.max(span) + slack)]
        if self.near is not None and len(rows):
            distance = np.linalg.norm(places[rows] - np.asarray(self.near), axis=1)
            rows = rows[[distance.argmin()]] if self.radius is None else rows[distance <= self.radius]
            if self.radius is None and distance.min() > mesh.span:
                rows = rows[:0]
        if not len(rows):
            low, high = (np.round(f(mesh.points, axis=0), 6).tolist() for f in (np.min, np.max))
            raise InputError(f"the selection {self} matches no {noun}; the mesh spans {low} to {high}")
        return rows


def _find(name: str, sets: Mapping[str, Array]) -> str:
    """The set of this name. Ansys and Abaqus ignore letter case, so we do where that is unambiguous."""
    matches = [name] if name in sets else [key for key in sets if key.casefold() == name.casefold()]
    if len(matches) != 1:
        raise unknown("set", name, sets)
    return matches[0]


ALL = Selector()
POINTS = "_points"  # the node set of nodes that belong to the model without being in an element
