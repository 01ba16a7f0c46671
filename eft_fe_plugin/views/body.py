"""The visible surface of a model: shells with their curved outlines, beams with their sections, solids' skins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eft_fe_plugin.results.drawing import Legend
from fe_models.arrays import Array, unit
from fe_models.model.cells import CELL_TYPES, LINE, LINE3, QUAD, QUAD8, TRIANGLE, TRIANGLE6
from fe_models.model.mesh import FEWEST_COLUMNS, Mesh
from fe_models.model.skin import Skin

SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Piece(NamedTuple):
    """Vertices as ``weights`` (vertices, 8) of ``nodes`` plus ``offsets``; quads and outline segments on them."""

    nodes: Array
    weights: Array
    offsets: Array
    faces: Array
    cells: Array
    edges: Array


@dataclass(frozen=True)
class Body:
    """``piece.cells`` names the grid's cell behind each face. A triangle repeats its last vertex."""

    piece: Piece
    points: Array

    @classmethod
    def of(cls, grid: Any, hidden: Array | None = None) -> Body:
        """``hidden`` (cells,) are cut away, which lays the solids behind them open."""
        facets, cells = facets_of(grid, hidden)
        pieces = [_flat(facets, cells), *_curved(facets, cells), *_beams(grid)]
        starts = np.cumsum([0, *(len(piece.nodes) for piece in pieces)])
        moved = [p._replace(faces=p.faces + start, edges=p.edges + start) for p, start in zip(pieces, starts)]
        whole = Piece(*map(np.concatenate, zip(*moved)))
        return cls(whole, cls(whole, whole.offsets).at(np.asarray(grid.points)) + whole.offsets)

    def at(self, on_nodes: Array) -> Array:
        """(vertices, 3) from (nodes, 3)."""
        used = self.piece.weights.any(0)
        return np.asarray(
            np.einsum("vk,vki->vi", self.piece.weights[:, used], on_nodes[self.piece.nodes[:, used]])
        )

    def displaced(self, shape: Array | None) -> Array:
        return self.points if shape is None else self.points + self.at(shape)


def mesh_of(grid: Any, rows: Array) -> Mesh:
    """The cells in these ``rows`` of the grid, which are their ids."""
    starts, counts = np.asarray(grid.cell_offsets)[rows], np.diff(grid.cell_offsets)[rows]
    slots = np.arange(max(counts.max(), FEWEST_COLUMNS))
    nodes = np.asarray(grid.cell_connectivity).take(starts[:, None] + slots, mode="clip")
    kinds = np.asarray(grid.celltypes, int)[rows]
    return Mesh(
        np.asarray(grid.points, float),
        np.where(slots < counts[:, None], nodes, -1),
        kinds,
        np.arange(grid.n_points),
        rows,
    )


def facets_of(grid: Any, hidden: Array | None = None) -> tuple[Mesh, Array]:
    """The `Skin` of the cells that are not ``hidden``, and the grid's cell behind each facet."""
    rows = np.flatnonzero(np.isin(grid.celltypes, list(CELL_TYPES)) & (True if hidden is None else ~hidden))
    skin = Skin.of(mesh_of(grid, rows))
    return skin.facets, rows[skin.owners]


def _cells(grid: Any, kind: int, count: int) -> tuple[Array, Array]:
    rows = np.flatnonzero(grid.celltypes == kind)
    return rows, np.asarray(grid.cell_connectivity)[
        np.asarray(grid.cell_offsets)[rows, None] + np.arange(count)
    ]


def _plain(nodes: Array) -> tuple[Array, Array]:
    return np.repeat(nodes.reshape(-1, 1), 8, axis=1), np.tile(np.eye(8)[0], (nodes.size, 1))


def _sides(faces: Array) -> Array:
    return np.stack([faces, np.roll(faces, -1, axis=-1)], axis=-1).reshape(-1, 2)


def _flat(facets: Mesh, owners: Array) -> Piece:
    is_flat = np.isin(facets.kinds, (TRIANGLE, QUAD))
    faces, cells = facets.cells[is_flat, :4], owners[is_flat]
    faces = np.where(faces >= 0, faces, faces[:, 2:3])
    nodes, local = np.unique(faces, return_inverse=True)
    ends = np.unique(np.sort(_sides(local.reshape(-1, 4))) @ [len(nodes), 1])
    edges = np.column_stack(np.divmod(ends, max(len(nodes), 1)))
    return Piece(*_plain(nodes), np.zeros((len(nodes), 3)), local.reshape(-1, 4), cells, edges)


def _curved(facets: Mesh, owners: Array) -> Iterator[Piece]:
    """Quadratic faces, cut finer along their own shape functions. A triangle is a collapsed square."""
    for kind, count in (QUAD8, 8), (TRIANGLE6, 6):
        rows, nodes = owners[facets.kinds == kind], facets.cells[facets.kinds == kind, :count]
        cuts = 4 if len(rows) < 1000 else 2
        u, v = (a.ravel() for a in np.meshgrid(*[np.linspace(0, 1, cuts + 1)] * 2, indexing="ij"))
        if kind == QUAD8:
            home = np.array([[0, 1, 1, 0, 0.5, 1, 0.5, 0], [0, 0, 1, 1, 0, 0.5, 1, 0.5]])
        else:
            home, u = np.array([[0, 1, 0, 0.5, 0.5, 0], [0, 0, 1, 0, 0.5, 0.5]]), u * (1 - v)
        powers = np.array([[0, 1, 0, 2, 1, 0, 2, 1], [0, 0, 1, 0, 1, 2, 1, 2]])[:, None, :count]
        terms, at_home = ((np.asarray(at)[..., None] ** powers).prod(0) for at in ([u, v], home))
        weights = np.pad(terms @ np.linalg.inv(at_home), ((0, 0), (0, 8 - count)))
        index = np.arange(len(u)).reshape(cuts + 1, -1)
        quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1).reshape(
            -1, 4
        )
        ring = np.concatenate([index[:-1, 0], index[-1, :-1], index[:0:-1, -1], index[0, :0:-1]])
        starts = len(u) * np.arange(len(rows))[:, None, None]
        yield Piece(
            np.pad(nodes, ((0, 0), (0, 8 - count))).repeat(len(u), axis=0),
            np.tile(weights, (len(rows), 1)),
            np.zeros((len(rows) * len(u), 3)),
            (starts + quads).reshape(-1, 4),
            rows.repeat(len(quads)),
            (starts + _sides(ring)).reshape(-1, 2),
        )


def _beams(grid: Any) -> Iterator[Piece]:
    """Each polygon of a section, swept along its elements. One too thin to see is enlarged."""
    (rows, ends), (long_rows, long_nodes) = _cells(grid, LINE, 2), _cells(grid, LINE3, 3)
    rows = np.concatenate([rows, long_rows, long_rows])
    ends = np.vstack([ends, long_nodes[:, [0, 2]], long_nodes[:, [2, 1]]])
    x = unit(grid.points[ends[:, 1]] - grid.points[ends[:, 0]])
    hint = grid.cell_data["y_axis"][rows] if "y_axis" in grid.cell_data else np.eye(3)[np.abs(x).argmin(1)]
    z = unit(np.cross(x, hint))
    axes, outlines = np.stack([np.cross(z, x), z], axis=1), Legend.of(grid).outlines
    sections = grid.cell_data["section"][rows] if "section" in grid.cell_data else np.full(len(rows), -1)
    span = np.linalg.norm(np.ptp(grid.points[grid.cell_connectivity], axis=0))
    for section in np.unique(sections):
        mine = sections == section
        polygons = np.array(outlines.get(int(section), [SQUARE * span / 600]))
        polygons *= max(1, span / 260 / np.ptp(polygons, axis=(0, 1)).max())
        for polygon in polygons:
            ring, size = np.arange(len(polygon)), len(polygon)
            walls = np.column_stack([ring, np.roll(ring, -1), np.roll(ring, -1) + size, ring + size])
            cap = np.column_stack([0 * ring, ring, ring + 1, ring + 2])[1:-2:2]
            quads = np.vstack([walls, cap, cap + size])
            starts = 2 * size * np.arange(mine.sum())[:, None, None]
            offsets = np.tile(polygon @ axes[mine], (1, 2, 1)).reshape(-1, 3)
            faces, cells = (starts + quads).reshape(-1, 4), rows[mine].repeat(len(quads))
            yield Piece(
                *_plain(ends[mine].repeat(size, axis=1)), offsets, faces, cells, np.empty((0, 2), int)
            )
