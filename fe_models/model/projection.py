"""The nearest points of lines and surfaces, curved ones too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.model.cells import CELL_TYPES
from fe_models.model.interpolation import natural_nodes, shape_functions, straightening
from fe_models.model.mesh import Mesh

MOST_STEPS, SETTLED = 12, 1e-11  # of the search in natural coordinates
BULGE = 0.15  # of its radius: how far a curved cell may reach out of the box around its nodes


class Feet(NamedTuple):
    """The nearest point of some cells to each of some points. All arrays have a first axis of points.

    Attributes:
        cells, nodes: the row of the cell, and its nodes (points, 8), padded with the first.
        functions: (points, 3, 8) the shape functions there, and their two derivatives; a line has one.
        geometry: (points, 3, 3) the position, and the tangents along the natural coordinates.
    """

    cells: Array
    nodes: Array
    functions: Array
    geometry: Array

    def where(self, index: Array) -> Feet:
        return Feet(*(column[index] for column in self))

    @property
    def places(self) -> Array:
        return self.geometry[:, 0]

    @property
    def in_plane(self) -> Array:
        """(points, 3, 3) the projectors on the directions along the cells."""
        tangents = self.geometry[:, 1:]
        return np.asarray(np.linalg.pinv(tangents) @ tangents)

    def overhang(self, gaps: Array) -> Array:
        """(points,) the part of ``gaps`` (points, 3) that runs along the cells: zero for a point over its cell."""
        return np.asarray(np.linalg.norm(self.in_plane @ gaps[..., None], axis=(1, 2)))


def project(
    mesh: Mesh, rows: Array, points: Array, handicap: Callable[[Array, Array], Array] | None = None
) -> Feet:
    """Onto the cells in ``rows``, which are lines or surfaces.

    Args:
        handicap: from the positions of points and the rows of cells, a small length that decides between equals.
    """
    point, cell = _candidates(mesh, rows, points)
    nodes = np.where(mesh.cells[cell] >= 0, mesh.cells[cell], mesh.cells[cell, :1])
    functions = np.zeros((len(point), 3, nodes.shape[1]))
    for kind, pairs, own in mesh.blocks(cell):
        natural = _nearest(kind, mesh.places(kind, own) - points[point[pairs], None])
        found = shape_functions(kind, natural).swapaxes(0, 1) @ straightening(kind, own)
        functions[pairs, : found.shape[1], : found.shape[2]] = found
    feet = Feet(cell, nodes, functions, functions @ mesh.points[nodes])
    distances = np.linalg.norm(feet.places - points[point], axis=1) + (
        handicap(point, cell) if handicap else 0
    )
    nearest_first = np.lexsort([distances, point])
    return feet.where(nearest_first[np.unique(point[nearest_first], return_index=True)[1]])


def distances_and_radii(mesh: Mesh, rows: Array, points: Array) -> tuple[Array, Array]:
    """(points,) to the nearest node of the cells in ``rows``, and (rows,) from each centroid to its farthest node."""
    from scipy.spatial import KDTree

    arms = (mesh.points[mesh.cells[rows]] - mesh.centroids[rows, None]) * (mesh.cells[rows] >= 0)[..., None]
    return KDTree(mesh.points[mesh.nodes_of(rows)]).query(points)[0], np.linalg.norm(arms, axis=-1).max(1)


def _candidates(mesh: Mesh, rows: Array, points: Array) -> tuple[Array, Array]:
    """Pairs of a point and a cell that may come nearer to it than the nearest node does."""
    from scipy.spatial import KDTree

    bounds, radii = distances_and_radii(mesh, rows, points)
    octaves, point, cell = np.floor(np.log2(np.maximum(radii, 1e-300))), [], []
    for octave in np.unique(octaves):  # so that one large cell does not widen the search among the small ones
        alike = np.flatnonzero(octaves == octave)
        reach = bounds + (1 + BULGE) * radii[alike].max()
        found = KDTree(mesh.centroids[rows[alike]]).query_ball_point(points, reach)
        point.append(np.repeat(np.arange(len(points)), [len(near) for near in found]))
        cell.append(alike[np.concatenate(found).astype(int)])
    at, among = np.concatenate(point), np.concatenate(cell)
    places = mesh.points[np.where(mesh.cells[rows] >= 0, mesh.cells[rows], mesh.cells[rows, :1])]
    outside = np.maximum(places.min(1)[among] - points[at], points[at] - places.max(1)[among]).clip(0)
    is_near = np.linalg.norm(outside, axis=1) <= bounds[at] + BULGE * radii[among]
    return at[is_near], rows[among[is_near]]


def _nearest(kind: int, places: Array) -> Array:
    """(cells, dimension) the natural coordinates of each cell's nearest point to the origin.

    It lies inside the cell, or else on one of its edges.
    """
    cell, corners = CELL_TYPES[kind], natural_nodes(kind)[: CELL_TYPES[kind].corners]
    natural, distance = np.zeros((len(places), cell.dimension)), np.full(len(places), np.inf)
    outside = np.arange(len(places))
    if cell.dimension == 2:
        natural = _descend(kind, places, corners.mean(0), np.eye(2), limits=(-2, 2))
        sides, arms = np.roll(corners, -1, axis=0) - corners, natural[:, None] - corners
        outside = np.flatnonzero((sides[:, 0] * arms[..., 1] < sides[:, 1] * arms[..., 0]).any(1))
    for start, end in corners[np.array(cell.edges)]:
        on_edge = _descend(kind, places[outside], (start + end) / 2, (end - start)[None] / 2, limits=(-1, 1))
        away = np.linalg.norm(shape_functions(kind, on_edge)[0][:, None] @ places[outside], axis=(1, 2))
        better = away < distance[outside]
        natural[outside[better]], distance[outside[better]] = on_edge[better], away[better]
    return natural


def _descend(kind: int, places: Array, origin: Array, directions: Array, limits: tuple[int, int]) -> Array:
    """Gauss-Newton steps towards the origin of space, over the natural points ``origin + steps @ directions``."""
    steps, moving = np.zeros((len(places), len(directions))), np.arange(len(places))
    for _ in range(MOST_STEPS):
        geometry = shape_functions(kind, origin + steps[moving] @ directions).swapaxes(0, 1) @ places[moving]
        tangents = directions @ geometry[:, 1:]
        metric = tangents @ tangents.mT
        metric += (1e-12 * np.einsum("eii->e", metric) + 1e-100)[:, None, None] * np.eye(len(directions))
        after = np.clip(
            steps[moving] - np.linalg.solve(metric, tangents @ geometry[:, 0, :, None])[..., 0], *limits
        )
        has_moved = np.abs(after - steps[moving]).max(1) > SETTLED
        steps[moving] = after
        moving = moving[has_moved]
    return np.asarray(origin + steps @ directions)
