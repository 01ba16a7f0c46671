"""The types of cell. They go by their VTK numbers and node order, with the corners first."""

from typing import NamedTuple

from fe_models.arrays import Array
from fe_models.errors import unknown


class CellType(NamedTuple):
    """``name`` is meshio's, and ``dimension`` is 1 for a line, 2 for a surface and 3 for a solid.

    Attributes:
        edges: the two corners of each. The midside nodes of a second-order cell follow this order. One that
            was dropped repeats a corner of its edge.
        faces: the corners of each face of a solid, all in one sense as seen from outside.
    """

    name: str
    nodes: int
    corners: int
    dimension: int
    edges: tuple[tuple[int, int], ...]
    faces: tuple[tuple[int, ...], ...] = ()

    def of_second_order(self) -> CellType:
        nodes = self.corners + len(self.edges)
        return self._replace(name=f"{self.name}{nodes}", nodes=nodes)

    def midside(self, first: int, second: int) -> int:
        """The position of the node between two corners."""
        edge = (first, second) if (first, second) in self.edges else (second, first)
        return self.corners + self.edges.index(edge)


def _ring(*corners: int) -> tuple[tuple[int, int], ...]:
    return tuple(zip(corners, (*corners[1:], corners[0])))


LINE, TRIANGLE, QUAD, LINE3, TRIANGLE6, QUAD8 = 3, 5, 9, 21, 22, 23
TETRA, HEXAHEDRON, WEDGE, PYRAMID = 10, 12, 13, 14
TETRA10, HEXAHEDRON20, WEDGE15, PYRAMID13 = 24, 25, 26, 27
_FIRST_ORDER = {
    LINE: CellType("line", 2, 2, 1, ((0, 1),)),
    TRIANGLE: CellType("triangle", 3, 3, 2, _ring(0, 1, 2)),
    QUAD: CellType("quad", 4, 4, 2, _ring(0, 1, 2, 3)),
    TETRA: CellType(
        "tetra", 4, 4, 3,
        edges=(*_ring(0, 1, 2), (0, 3), (1, 3), (2, 3)),
        faces=((0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)),
    ),
    HEXAHEDRON: CellType(
        "hexahedron", 8, 8, 3,
        edges=(*_ring(0, 1, 2, 3), *_ring(4, 5, 6, 7), (0, 4), (1, 5), (2, 6), (3, 7)),
        faces=((0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (2, 3, 7, 6), (1, 2, 6, 5), (3, 0, 4, 7)),
    ),
    WEDGE: CellType(
        "wedge", 6, 6, 3,
        edges=(*_ring(0, 1, 2), *_ring(3, 4, 5), (0, 3), (1, 4), (2, 5)),
        faces=((0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)),
    ),
    PYRAMID: CellType(
        "pyramid", 5, 5, 3,
        edges=(*_ring(0, 1, 2, 3), (0, 4), (1, 4), (2, 4), (3, 4)),
        faces=((0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)),
    ),
}  # fmt: skip
SECOND_ORDER = {LINE: LINE3, TRIANGLE: TRIANGLE6, QUAD: QUAD8}
SECOND_ORDER |= {TETRA: TETRA10, HEXAHEDRON: HEXAHEDRON20, WEDGE: WEDGE15, PYRAMID: PYRAMID13}
FIRST_ORDER = {kind: first for first, second in SECOND_ORDER.items() for kind in (first, second)}
CELL_TYPES = {
    kind: cell if kind == first else cell.of_second_order()
    for first, cell in _FIRST_ORDER.items()
    for kind in (first, SECOND_ORDER[first])
}


def kind_named(name: str) -> int | None:
    """The VTK number of the type of this name, if there is one."""
    return next((kind for kind, cell in CELL_TYPES.items() if cell.name == name), None)


def cell_named(name: str) -> tuple[int, CellType]:
    kind = kind_named(name)
    if kind is None:
        raise unknown("type of cell", name, (cell.name for cell in CELL_TYPES.values()))
    return kind, CELL_TYPES[kind]


class CellBlock(NamedTuple):
    """Cells of one ``kind``: their ``positions`` among those that were asked for, and their ``nodes`` (cells, n)."""

    kind: int
    positions: Array
    nodes: Array
