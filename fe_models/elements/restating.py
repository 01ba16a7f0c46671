"""A model as the bundled solver takes it: with its joints on shells, and with stiff springs made harmless.

A spring of 1e16 between two nodes of a beam would swamp the beam's own stiffness in the sum, and the rounding
of that sum would then act as a spring to the ground. So a stiff spring's extensions become unknowns of their
own, on an extra node, and the spring acts on them alone. That is exact for any stiffness.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from fe_models.arrays import Array
from fe_models.elements.assembly import batches
from fe_models.model.connections import Link, Spring, nodes_in
from fe_models.model.joints import Joints
from fe_models.model.structure import Model

STIFF = 100.0  # times the stiffness of the elements at its nodes; a softer spring costs two digits at most


class Restated:
    """The user's nodes and springs keep their rows, and the extra ones follow.

    Attributes:
        source, model: the structure as it was given, and as it is solved.
        origin: (nodes of ``model``,) the user's node that each one stands at.
        is_extension: (nodes of ``model``,) whether its motions are a spring's extensions.
    """

    def __init__(self, source: Model, joints: Joints | None = None) -> None:
        self.source, self.joints = source, joints or Joints(source)
        joined = self.joints.model
        stiff = _stiff_springs(joined, len(source.springs))
        at = [joined.springs[index].nodes[0] for index in stiff]
        self._extension = {index: len(joined.mesh.points) + i for i, index in enumerate(stiff)}
        self._mesh = joined.with_nodes(joined.mesh.points[at]).mesh
        self._links = tuple(_extension_link(joined, i, node) for i, node in self._extension.items())
        self._grounded = {index: self._on_extension(source, index) for index in stiff}
        self.origin: Array = np.array([*range(len(source.mesh.points)), *self.joints.radii, *at], int)
        self.is_extension = np.arange(len(self.origin)) >= len(joined.mesh.points)
        self.model = self.like(source)

    def of(self, damaged: Model) -> Restated:
        """For any changed copy of the source."""
        return Restated(damaged, self.joints.of(damaged))

    def with_model(self, model: Model) -> Restated:
        """With other stiffnesses in place of ``self.model``'s."""
        other = copy(self)
        other.model = model
        return other

    def like(self, damaged: Model) -> Model:
        """On the same nodes and links, for a copy of the source in which only stiffnesses and masses differ."""
        joined = self.joints.added_to(damaged)
        if not self._extension:
            return joined
        springs = list(joined.springs)
        for index, intact in self._grounded.items():
            unchanged = springs[index] is self.source.springs[index]
            springs[index] = intact if unchanged else self._on_extension(damaged, index)
        return replace(
            joined,
            mesh=self._mesh,
            fixed=np.pad(joined.fixed, ((0, len(self._extension)), (0, 0))),
            springs=tuple(springs),
            links=(*joined.links, *self._links),
        )

    def _on_extension(self, model: Model, index: int) -> Spring:
        return Spring(model.springs[index].name, (self._extension[index],), model.springs[index].stiffness)

    def gathered(self, values: Array) -> Array:
        """Forces or masses (nodes of ``model``, ...), summed onto the user's nodes."""
        count = len(self.source.mesh.points)
        total = values[:count].copy()
        np.add.at(total, self.origin[count:], values[count:])
        return total


def _stiff_springs(model: Model, count: int) -> list[int]:
    """Positions among the first ``count`` springs. One that holds single unknowns to the ground cancels nothing."""
    linked = set(nodes_in(model.links).tolist())
    risky = {
        index: spring
        for index, spring in enumerate(model.springs[:count])
        if len(spring.nodes) > 1 or spring.nodes[0] in linked or np.count_nonzero(spring.axes) > 3
    }
    if not risky:
        return []
    mesh, diagonal = model.mesh, np.zeros(model.fixed.shape)
    rows = np.flatnonzero(model.present & np.isin(mesh.cells, nodes_in(risky.values())).any(1))
    for batch in batches(model, rows):
        block = batch.matrices(model)
        on_nodes = np.einsum("eii->ei", block.stiffness).reshape(*block.nodes.shape, block.directions)
        np.add.at(diagonal[:, : block.directions], block.nodes, on_nodes)
    return [
        index
        for index, spring in risky.items()
        if (spring.stiffness @ spring.stretch(mesh) ** 2 > STIFF * diagonal[list(spring.nodes)].ravel()).any()
    ]


def _extension_link(model: Model, index: int, extension: int) -> Link:
    """Each motion of the node ``extension`` equals one extension of the spring."""
    spring = model.springs[index]
    dofs = (6 * np.array(spring.nodes)[:, None] + np.arange(6)).ravel()
    equations = []
    for direction in np.flatnonzero(spring.stiffness).tolist():
        stretch = spring.stretch(model.mesh)[direction]
        alike = dofs % 6 // 3 == direction // 3  # a translation is solved for a translation
        largest_first = np.argsort(-np.abs(stretch) * alike, kind="stable")
        terms = {int(dofs[i]): float(stretch[i]) for i in largest_first if stretch[i]}
        equations.append(terms | {6 * extension + direction: -1.0})
    return Link(spring.name, tuple(equations), keeps=extension)
