"""What can be seen and touched of a mesh: its lines, its surfaces, and the outer faces of its solids."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.model.cells import CELL_TYPES, QUAD, SECOND_ORDER, TRIANGLE
from fe_models.model.mesh import SMOOTH, Mesh

MOST_NODES = 8  # of a face
_SKINS: WeakKeyDictionary[Mesh, Skin] = WeakKeyDictionary()


class Faces(NamedTuple):
    """Faces of solids. All arrays have a first axis of faces.

    Attributes:
        nodes: (faces, 8), padded with -1, and ``kinds`` their types of cell.
        owners, numbers: the element that each belongs to, and its position among that one's faces.
        behind: the element on its other side, or -1.
    """

    nodes: Array
    kinds: Array
    owners: Array
    numbers: Array
    behind: Array

    def where(self, mask: Array) -> Faces:
        return Faces(*(column[mask] for column in self))


def faces_of(mesh: Mesh) -> Faces:
    """Every face of every solid, so an inner one comes twice."""
    solids = np.flatnonzero(mesh.is_solid)
    parts = [(np.empty((0, MOST_NODES), int), np.empty((0, 4), int), *np.empty((3, 0), int))]
    for kind, positions, nodes in mesh.blocks(solids):
        cell, count = CELL_TYPES[kind], len(nodes)
        for number, corners in enumerate(cell.faces):
            face, slots = TRIANGLE if len(corners) == 3 else QUAD, list(corners)
            if cell.nodes > cell.corners:
                slots += [cell.midside(corners[a], corners[b]) for a, b in CELL_TYPES[face].edges]
                face = SECOND_ORDER[face]
            padded = np.pad(nodes[:, slots], ((0, 0), (0, MOST_NODES - len(slots))), constant_values=-1)
            keys = np.sort(np.where(np.arange(4) < len(corners), padded[:, :4], -1))
            parts.append((padded, keys, np.full(count, face), solids[positions], np.full(count, number)))
    nodes, keys, kinds, owners, numbers = map(np.concatenate, zip(*parts))
    order = np.lexsort(keys.T)
    shared = (keys[order[1:]] == keys[order[:-1]]).all(1)
    first, second = order[:-1][shared], order[1:][shared]
    behind = np.full(len(owners), -1)
    behind[first], behind[second] = owners[second], owners[first]
    return Faces(nodes, kinds, owners, numbers, behind)


@dataclass(frozen=True, eq=False)
class Skin:
    """The ``facets`` are a mesh on the same nodes, and ``owners`` (facets,) the element behind each.

    Attributes:
        outward: (facets, 3) the unit normal out of a solid; zero for a line or a surface.
        in_row: (elements,) hexahedra that have neighbours along one of their three axes at most.
    """

    facets: Mesh
    owners: Array
    outward: Array
    in_row: Array

    @classmethod
    def of(cls, mesh: Mesh) -> Skin:
        """It is found once for each mesh, which all the damaged copies of a model share."""
        if mesh not in _SKINS:
            _SKINS[mesh] = cls._found(mesh)
        return _SKINS[mesh]

    @classmethod
    def _found(cls, mesh: Mesh) -> Skin:
        faces, others = faces_of(mesh), np.flatnonzero(~mesh.is_solid)
        outer, inner = faces.where(faces.behind < 0), faces.where(faces.behind >= 0)
        joined = np.zeros((len(mesh.cells), 3), bool)
        joined[inner.owners, inner.numbers // 2] = True  # opposite faces of a hexahedron follow each other
        own = np.pad(mesh.cells[others], ((0, 0), (0, MOST_NODES)), constant_values=-1)[:, :MOST_NODES]
        owners = np.append(others, outer.owners)
        kinds = np.append(mesh.kinds[others], outer.kinds)
        facets = Mesh(
            mesh.points, np.vstack([own, outer.nodes]), kinds, mesh.node_ids, np.arange(len(owners))
        )
        side = np.sign(((facets.centroids - mesh.centroids[owners]) * facets.vectors).sum(1))
        return cls(
            facets, owners, unit(facets.vectors) * (side * mesh.is_solid[owners])[:, None], joined.sum(1) < 2
        )

    def normals_at(self, nodes: Array, among: Array) -> Array:
        """(nodes, 3) out of the solids' facets ``among`` (a mask). At an edge, the larger face counts."""
        facets = self.facets
        rows, slots = np.nonzero((facets.cells >= 0) & (among & self.outward.any(1))[:, None])
        smallest_first = np.argsort(facets.sizes[rows].astype(np.float32), kind="stable")
        rows, at = rows[smallest_first], facets.cells[rows, slots][smallest_first]
        largest, total = np.zeros((2, *facets.points.shape))
        largest[at] = self.outward[rows]
        alike = (self.outward[rows] * largest[at]).sum(1) > SMOOTH
        np.add.at(total, at, self.outward[rows] * (facets.sizes[rows] * alike)[:, None])
        return unit(total[nodes])
