"""Nodes, cells and named sets, under the user's own numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array, unit
from fe_models.errors import InputError, listing
from fe_models.model.cells import CELL_TYPES, CellBlock, cell_named
from fe_models.model.interpolation import shape_functions, straightening
from fe_models.model.quadrature import full_rule

MAX_NODES = 1_000_000
FEWEST_COLUMNS = 4  # so that lines and triangles can share their arithmetic with quads
# A surface that turns by less than this at a side runs on; one that turns by more folds.
SMOOTH = np.cos(np.radians(45))


class Neighbours(NamedTuple):
    """Pairs of surface cells, whether their normals disagree, and whether the surface is smooth between them."""

    first: Array
    second: Array
    clash: Array
    smooth: Array

    def where(self, mask: Array) -> Neighbours:
        return Neighbours(*(column[mask] for column in self))


@dataclass(frozen=True, eq=False)
class Mesh:
    """An immutable mesh. Code addresses nodes and elements by row; messages and files use the ids.

    Attributes:
        points: (nodes, 3) coordinates.
        cells: (elements, most nodes) node rows, padded with -1. `blocks` gives them type by type.
        kinds: (elements,) VTK cell types.
        node_ids, element_ids: the user's numbers.
        node_sets, element_sets: rows by name.
    """

    points: Array
    cells: Array
    kinds: Array
    node_ids: Array
    element_ids: Array
    node_sets: Mapping[str, Array] = field(default_factory=dict)
    element_sets: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.points) > MAX_NODES:
            raise InputError(f"the mesh has {len(self.points):,} nodes; the limit is {MAX_NODES:,}")
        if not len(self.cells):
            raise InputError("the mesh has no line, surface or solid elements")
        for noun, ids in ("node", self.node_ids), ("element", self.element_ids):
            numbers, counts = np.unique(ids, return_counts=True)
            if (counts > 1).any():
                raise InputError(f"{listing(noun, numbers[counts > 1])} defined twice; renumber the mesh")
        bad = np.flatnonzero(~np.isfinite(self.points).all(1))
        if len(bad):
            raise InputError(f"{self.name_nodes(bad)}: the coordinates are not finite")
        bad = np.flatnonzero((self.cells >= len(self.points)).any(1))
        if len(bad):
            raise InputError(f"{self.name_elements(bad)}: a node is not in the mesh")

    @classmethod
    def from_cells(cls, points: ArrayLike, blocks: Sequence[tuple[str, ArrayLike]], **more: Any) -> Mesh:
        """A mesh from points and blocks such as ``("quad", rows)``, numbered from 1 unless ids are given."""
        xyz = np.asarray(points, float)
        types = [cell_named(name) for name, _ in blocks]
        tables = [
            np.asarray(rows, int).reshape(-1, cell.nodes) for (_, rows), (_, cell) in zip(blocks, types)
        ]
        width = max([FEWEST_COLUMNS, *(cell.nodes for _, cell in types)])
        padded = [
            np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=-1) for table in tables
        ]
        kinds = np.repeat([kind for kind, _ in types], [len(table) for table in tables]).astype(int)
        more = {"node_ids": np.arange(len(xyz)) + 1, "element_ids": np.arange(len(kinds)) + 1} | more
        cells = np.vstack([np.empty((0, width), int), *padded])
        return cls(np.pad(xyz, ((0, 0), (0, 3 - xyz.shape[1]))), cells, kinds, **more)

    def blocks(self, rows: Array) -> Iterator[CellBlock]:
        """The cells in these ``rows``, one type at a time."""
        for kind in np.unique(self.kinds[rows]).tolist():
            positions = np.flatnonzero(self.kinds[rows] == kind)
            yield CellBlock(kind, positions, self.cells[rows[positions], : CELL_TYPES[kind].nodes])

    def _of_type(self, attribute: str) -> Array:
        """(elements,) an attribute of each one's `CellType`."""
        table = np.zeros(max(CELL_TYPES) + 1, int)
        table[list(CELL_TYPES)] = [getattr(cell, attribute) for cell in CELL_TYPES.values()]
        return np.asarray(table[self.kinds])

    @cached_property
    def dimensions(self) -> Array:
        """(elements,) 1 for a line, 2 for a surface and 3 for a solid."""
        return self._of_type("dimension")

    @cached_property
    def is_line(self) -> Array:
        return np.asarray(self.dimensions == 1)

    @cached_property
    def is_surface(self) -> Array:
        return np.asarray(self.dimensions == 2)

    @cached_property
    def is_solid(self) -> Array:
        return np.asarray(self.dimensions == 3)

    @cached_property
    def span(self) -> float:
        """Diagonal of the box around the nodes that elements use."""
        return float(np.linalg.norm(np.ptp(self.points[self.nodes_of(slice(None))], axis=0)))

    @cached_property
    def corners(self) -> Array:
        """`cells` with the corner nodes alone."""
        return np.where(np.arange(self.cells.shape[1]) < self._of_type("corners")[:, None], self.cells, -1)

    @cached_property
    def centroids(self) -> Array:
        used = (self.corners >= 0)[..., None]
        return np.asarray((self.points[self.corners] * used).sum(1) / used.sum(1))

    @cached_property
    def vectors(self) -> Array:
        """(elements, 3): the chord of a line, the area times the normal of a surface."""
        a, b, c, d = self.points[np.where(self.corners >= 0, self.corners, self.corners[:, :1])[:, :4].T]
        return np.where(self.is_line[:, None], b - a, np.cross(c - a, d - b) / 2)

    @cached_property
    def sizes(self) -> Array:
        """(elements,) the length of each line, the area of each surface, and the volume of each solid."""
        sizes: Array = np.linalg.norm(self.vectors, axis=1)
        solids = np.flatnonzero(self.is_solid)
        for kind, positions, nodes in self.blocks(solids):
            sizes[solids[positions]] = np.abs(
                np.linalg.det(self.jacobians(kind, nodes)) @ full_rule(kind).weights
            )
        return sizes

    @cached_property
    def lengths(self) -> Array:
        """(elements,) the side of a line, a square or a cube of each one's size."""
        return np.asarray(self.sizes ** (1 / self.dimensions))

    def places(self, kind: int, nodes: Array) -> Array:
        """(cells, n, 3) of the ``nodes`` of cells of one type; a dropped one lies midway along its edge."""
        return np.asarray(straightening(kind, nodes) @ self.points[nodes])

    def jacobians(self, kind: int, nodes: Array) -> Array:
        """(cells, points, dimension, 3): the tangents along the natural coordinates, at the `full_rule`."""
        slopes = shape_functions(kind, full_rule(kind).points)[1:].swapaxes(0, 1)
        places = self.places(kind, nodes)
        return np.asarray(slopes @ (places - places[:, :1])[:, None])

    @cached_property
    def edges(self) -> Array:
        """(edges, 3): the element and the two corner nodes of every side of every surface cell."""
        rows = np.flatnonzero(self.is_surface)
        start = self.corners[rows, :4]
        end = np.roll(start, -1, axis=1)
        end = np.where(end < 0, start[:, :1], end)
        table = np.stack([np.broadcast_to(rows[:, None], start.shape), start, end], axis=-1)
        return np.asarray(table[start >= 0])

    @cached_property
    def edge_labels(self) -> Array:
        """One label per row of ``edges``, shared by sides that join the same two nodes."""
        ends = np.sort(self.edges[:, 1:])
        return np.asarray(np.unique(ends[:, 0] * len(self.points) + ends[:, 1], return_inverse=True)[1])

    @cached_property
    def _id_order(self) -> dict[str, Array]:
        return {"node": np.argsort(self.node_ids), "element": np.argsort(self.element_ids)}

    def rows(self, noun: str, ids: ArrayLike) -> Array:
        """Rows of the nodes or elements (``noun``) that carry these ids."""
        return rows_of(noun, self.node_ids if noun == "node" else self.element_ids, ids, self._id_order[noun])

    def nodes_of(self, elements: Array | slice) -> Array:
        cells = self.cells[elements]
        return np.unique(cells[cells >= 0])

    def cornered_by(self, nodes: Array) -> Array:
        """(elements,) which cells have all their corners among these nodes."""
        return np.asarray(np.isin(self.corners, np.append(nodes, -1)).all(1))

    def incidence(self, elements: Array) -> Any:
        """Sparse (nodes, elements) ones where a node belongs to one of the ``elements`` (a mask)."""
        from scipy.sparse import csr_array

        rows, slots = np.nonzero((self.cells >= 0) & elements[:, None])
        shape = len(self.points), len(self.cells)
        return csr_array((np.ones(len(rows)), (self.cells[rows, slots], rows)), shape=shape)

    def lumped(self, values: Array) -> Array:
        """Share one value per element evenly among its nodes."""
        used = self.cells >= 0
        return np.bincount(self.cells[used], np.repeat(values / used.sum(1), used.sum(1)), len(self.points))

    @cached_property
    def flipped(self) -> Array:
        """(elements,) surface cells that face the other way than most of the sheet that they are part of."""
        return self.sheets(self.neighbours)[1]

    def sheets(self, pairs: Neighbours) -> tuple[Array, Array]:
        """(elements,) twice: a label for each sheet that the pairs connect, and which cells are flipped in it."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        count, (first, second, clash, _) = len(self.cells), pairs
        # Each cell has two faces, and a face joins the face of its neighbour that lies on the same side.
        ends = np.append(first, first + count), np.append(second + count * clash, second + count * ~clash)
        faces = coo_array((np.ones(2 * len(first)), ends), (2 * count,) * 2)
        top, bottom = connected_components(faces, directed=False)[1].reshape(2, count)
        votes = np.bincount(top, self.sizes * (1 - 1e-9 * np.arange(count) / count), 2 * count)
        return np.minimum(top, bottom), votes[top] < votes[bottom]

    @cached_property
    def neighbours(self) -> Neighbours:
        """Surface cells that alone share a side, and those that run straight on where more meet, as at a T."""
        order = np.argsort(self.edge_labels, kind="stable")
        labels, (owner, start, _) = self.edge_labels[order], self.edges[order].T
        sharing, normals = np.bincount(labels)[labels], unit(self.vectors)[owner]
        steps = range(1, int(sharing.max(initial=2)))
        behind = [np.flatnonzero(labels[step:] == labels[:-step]) for step in steps]
        first = np.concatenate(behind)
        second = np.concatenate([at + step for step, at in zip(steps, behind)])
        # Cells that agree run along their common side in opposite senses.
        clash = start[first] == start[second]
        smooth = (normals[first] * normals[second]).sum(1) * np.where(clash, -1, 1) > SMOOTH
        ways_on = np.bincount(np.append(first[smooth], second[smooth]), minlength=len(labels))
        runs_on = smooth & (ways_on[first] == 1) & (ways_on[second] == 1)
        return Neighbours(owner[first], owner[second], clash, smooth).where(runs_on | (sharing[first] == 2))

    def normals_at(self, nodes: Array) -> Array:
        """(nodes, 3) unit surface normals, zero off the shells, as if no cell were `flipped`."""
        rows, slots = np.nonzero((self.cells >= 0) & self.is_surface[:, None])
        owner = self.cells[rows, slots]
        vectors = self.vectors[rows] * np.where(self.flipped[rows], -1, 1)[:, None]
        first, total = np.zeros((2, *self.points.shape))
        first[owner[::-1]] = vectors[::-1]
        np.add.at(total, owner, vectors * np.where((vectors * first[owner]).sum(1) < 0, -1, 1)[:, None])
        return unit(total[nodes])

    def set_flags(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Each node set, and each element set, as an array of zeros and ones."""

        def flags(sets: Mapping[str, Array], count: int) -> dict[str, Array]:
            return {name: np.isin(np.arange(count), rows).astype(np.int8) for name, rows in sets.items()}

        return flags(self.node_sets, len(self.points)), flags(self.element_sets, len(self.cells))

    def name_nodes(self, rows: Array | Sequence[int]) -> str:
        """A node that has a set to itself also goes by that name, which may be all that its user knows."""
        alone = {
            self.node_ids[at[0]]: name
            for name, at in self.node_sets.items()
            if len(at) == 1 and name[0] != "_"
        }
        return listing("node", (f"{n} ({alone[n]})" if n in alone else n for n in self.node_ids[rows]))

    def name_elements(self, rows: Array | Sequence[int]) -> str:
        return listing("element", self.element_ids[rows])


def rows_of(noun: str, known: Array, ids: ArrayLike, order: Array | None = None) -> Array:
    """Where each of ``ids`` stands in ``known``, which ``order`` sorts."""
    wanted, order = np.asarray(ids, int), np.argsort(known) if order is None else order
    if not len(known):
        raise InputError(f"the mesh has no {noun}s")
    rows: Array = order[np.minimum(known.searchsorted(wanted, sorter=order), len(known) - 1)]
    absent = known[rows] != wanted
    if absent.any():
        raise InputError(f"the mesh has no {listing(noun, np.unique(wanted[absent]))}")
    return rows
