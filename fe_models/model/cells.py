"""The types of cell. They go by their VTK numbers and node order, with the corners first."""

from typing import NamedTuple

from fe_models.arrays import Array
from fe_models.errors import unknown


class CellType(NamedTuple):
    """``name`` is meshio's, and ``dimension`` is 1 for a line, 2 for a surface and 3 for a solid."""

    name: str
    nodes: int
    corners: int
    dimension: int


LINE, TRIANGLE, QUAD, LINE3, TRIANGLE6, QUAD8 = 3, 5, 9, 21, 22, 23
TETRA, HEXAHEDRON = 10, 12
CELL_TYPES = {
    LINE: CellType("line", 2, 2, 1),
    LINE3: CellType("line3", 3, 2, 1),
    TRIANGLE: CellType("triangle", 3, 3, 2),
    QUAD: CellType("quad", 4, 4, 2),
    TRIANGLE6: CellType("triangle6", 6, 3, 2),
    QUAD8: CellType("quad8", 8, 4, 2),
    TETRA: CellType("tetra", 4, 4, 3),
    HEXAHEDRON: CellType("hexahedron", 8, 8, 3),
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
