"""What MAPDL's element numbers and angles mean."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array
from fe_models.formats.draft import Draft
from fe_models.model.mesh import Mesh

FAMILIES = {
    "SHELL": (41, 43, 63, 91, 93, 99, 181, 281),
    "BEAM": (4, 44, 188, 189),
    "LINK": (8, 10, 180),
    "PIPE": (16, 288, 289),
    "SOLID": (45, 92, 95, 185, 186, 187, 285),
    "SOLSH": (190,),
    "MASS": (21,),
    "COMBIN": (14, 39, 40),
    "MATRIX": (27, 50),
    "MPC": (184,),
    "TARGE": (169, 170),
    "CONTA": tuple(range(171, 179)),
    "PRETS": (179,),
    "SURF": (153, 154, 156, 159),
    "MESH": (200,),
    "FOLLW": (201,),
}
FAMILY = {number: family for family, numbers in FAMILIES.items() for number in numbers}
LOAD_CARRIERS = ("SURF", "MESH", "FOLLW")


def element_name(number: int) -> str:
    return f"{FAMILY.get(number, 'type ')}{number}"


def cell_of(number: int, nodes: Sequence[int]) -> tuple[str, list[int]] | None:
    """The cell that an element fills, if it is structure. A triangle is a quad with a repeated node."""
    family, nodes = FAMILY.get(number), list(nodes)
    if family in ("BEAM", "LINK", "PIPE"):
        return ("line3", nodes[:3]) if number in (189, 289) else ("line", nodes[:2])
    if family in ("SOLID", "SOLSH"):
        return ("tetra", nodes[:4]) if number in (92, 187, 285) else ("hexahedron", nodes[:8])
    if family != "SHELL":
        return None
    nodes += [0] * 8
    quadratic = number in (91, 93, 99, 281) and all(nodes[i] for i in (4, 5, 7))
    if nodes[3] in (0, nodes[2]):
        return ("triangle6", [nodes[i] for i in (0, 1, 2, 4, 5, 7)]) if quadratic else ("triangle", nodes[:3])
    return ("quad8", nodes[:8]) if quadratic and nodes[6] else ("quad", nodes[:4])


def axes_of(angles: ArrayLike) -> Array:
    """(..., 3, 3) local axes as rows, from turns in degrees about z, the new x and the new y."""
    radians = np.radians(angles)
    axes = np.broadcast_to(np.eye(3), (*radians.shape[:-1], 3, 3)).copy()
    for (first, second), angle in zip(((0, 1), (1, 2), (2, 0)), np.moveaxis(radians, -1, 0)):
        cosine, sine = np.cos(angle)[..., None], np.sin(angle)[..., None]
        a, b = axes[..., first, :].copy(), axes[..., second, :].copy()
        axes[..., first, :], axes[..., second, :] = cosine * a + sine * b, cosine * b - sine * a
    return np.where(np.abs(axes) < 1e-14, 0, axes)


def mesh_of(
    node_ids: Array,
    points: Array,
    cells: Mapping[int, tuple[str, list[int]]],
    components: Mapping[str, tuple[str, Iterable[int]]],
) -> Mesh:
    """From the cells that `cell_of` gave. Components are of the kind "NODE" or "ELEM", and may name what is no cell."""
    draft = Draft()
    draft.node_ids, draft.points = node_ids.tolist(), points.tolist()
    draft.add_by_type(cells)
    for name, (kind, members) in components.items():
        if kind in ("NODE", "ELEM"):
            draft.add_present(name, kind == "NODE", members)
    return draft.mesh()
