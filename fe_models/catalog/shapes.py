"""Structured meshes: mapped solids and surfaces, and straight members, joined where their nodes meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array
from fe_models.model.cells import CELL_TYPES, FIRST_ORDER, HEXAHEDRON, PYRAMID, TETRA, WEDGE, cell_named
from fe_models.model.mesh import Mesh

Part = tuple[str, Array]  # a cell type, and every cell's points (cells, nodes, 3)

_LAYOUTS = {  # node positions in a cell of the grid, in halves
    "quad": [[(0, 0), (2, 0), (2, 2), (0, 2)]],
    "quad8": [[(0, 0), (2, 0), (2, 2), (0, 2), (1, 0), (2, 1), (1, 2), (0, 1)]],
    "triangle": [[(0, 0), (2, 0), (2, 2)], [(0, 0), (2, 2), (0, 2)]],
    "triangle6": [
        [(0, 0), (2, 0), (2, 2), (1, 0), (2, 1), (1, 1)],
        [(0, 0), (2, 2), (0, 2), (1, 1), (1, 2), (0, 1)],
    ],
}
# The corners of a box and its centre, and those of them that each solid in the box takes.
_BOX = np.array([*((x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))), (0.5, 0.5, 0.5)])
_IN_BOX: dict[int, Sequence[Sequence[int]]] = {
    HEXAHEDRON: [range(8)],
    WEDGE: [(0, 1, 2, 4, 5, 6), (0, 2, 3, 4, 6, 7)],
    TETRA: [(0, a, b, 6) for a, b in ((1, 2), (2, 3), (3, 7), (7, 4), (4, 5), (5, 1))],
    PYRAMID: [(*face[::-1], 8) for face in CELL_TYPES[HEXAHEDRON].faces],
}


def surface(
    place: Callable[[Array, Array], Sequence[ArrayLike]], us: ArrayLike, vs: ArrayLike, cell: str = "quad"
) -> Part:
    """Cells between the grid lines ``us`` and ``vs``, mapped to x, y and z by ``place(u, v)``."""
    layout = np.array(_LAYOUTS[cell]) / 2
    u, v = (np.asarray(lines, float) for lines in (us, vs))
    at_u = u[:-1, None, None, None] + np.diff(u)[:, None, None, None] * layout[..., 0]
    at_v = v[None, :-1, None, None] + np.diff(v)[None, :, None, None] * layout[..., 1]
    points = np.stack(np.broadcast_arrays(at_u, *place(*np.broadcast_arrays(at_u, at_v)))[1:], axis=-1)
    return cell, points.reshape(-1, cell_named(cell)[1].nodes, 3)


def plate(length: float, width: float, along: int, across: int, cell: str = "quad") -> Part:
    return surface(
        lambda x, y: (x, y, 0), np.linspace(0, length, along + 1), np.linspace(0, width, across + 1), cell
    )


def solid(
    place: Callable[[Array, Array, Array], Sequence[ArrayLike]],
    us: ArrayLike,
    vs: ArrayLike,
    ws: ArrayLike,
    cell: str = "hexahedron",
) -> Part:
    """Cells that fill the boxes between the grid planes, mapped to x, y and z by ``place(u, v, w)``."""
    kind, shape = cell_named(cell)
    corners = _BOX[np.array(_IN_BOX[FIRST_ORDER[kind]])]
    layout = np.concatenate([corners, corners[:, np.array(shape.edges)].mean(2)], axis=1)[:, : shape.nodes]
    planes = [np.asarray(lines, float) for lines in (us, vs, ws)]
    boxes = np.indices([len(lines) - 1 for lines in planes]).reshape(3, -1, 1, 1)
    u, v, w = (
        np.interp(boxes[i] + layout[..., i], np.arange(len(lines)), lines) for i, lines in enumerate(planes)
    )
    return cell, np.stack(np.broadcast_arrays(u, *place(u, v, w))[1:], axis=-1).reshape(-1, shape.nodes, 3)


def block(
    low: Sequence[float], high: Sequence[float], counts: Sequence[int], cell: str = "hexahedron"
) -> Part:
    """A box between two of its corners, with ``counts`` divisions along x, y and z."""
    xs, ys, zs = (np.linspace(start, stop, count + 1) for start, stop, count in zip(low, high, counts))
    return solid(lambda x, y, z: (x, y, z), xs, ys, zs, cell)


def line(start: ArrayLike, end: ArrayLike, count: int, cell: str = "line") -> Part:
    stations = np.arange(count)[:, None] + np.array([0, 1, 0.5])[: cell_named(cell)[1].nodes]
    return cell, np.asarray(start) + stations[..., None] / count * (np.asarray(end) - np.asarray(start))


def join(*parts: Part, **named: Sequence[Part]) -> Mesh:
    """One mesh with coincident nodes merged. Keyword arguments become element sets."""
    groups: Mapping[str, Sequence[Part]] = {"": parts, **named}
    cells = [part for group in groups.values() for part in group]
    points = np.vstack([xyz.reshape(-1, 3) for _, xyz in cells])
    keys = np.round(points / np.ptp(points) * 1e7 + 0.123)
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    nodes = np.split(
        np.argsort(np.argsort(first))[inverse.ravel()], np.cumsum([xyz.size // 3 for _, xyz in cells])
    )
    mesh = Mesh.from_cells(points[np.sort(first)], [(cell, rows) for (cell, _), rows in zip(cells, nodes)])
    counts = np.cumsum([sum(len(xyz) for _, xyz in group) for group in groups.values()])
    return replace(mesh, element_sets=dict(zip(named, np.split(np.arange(len(mesh.cells)), counts)[1:])))
