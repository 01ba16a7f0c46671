"""Members: the runs of beam elements between joints."""

from collections import defaultdict

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.model.mesh import Mesh


def members(mesh: Mesh, rows: Array, joints: Array | None = None, kink: float = 20.0) -> list[Array]:
    """Split line elements into members, each with its element rows in order along it.

    Args:
        joints: (nodes,) further places where members end, besides branches and kinks.
        kink: the change of direction, in degrees, that ends a member.
    """
    direction = unit(mesh.vectors)
    at_node: dict[int, list[tuple[int, Array]]] = defaultdict(list)
    for row in rows.tolist():
        at_node[mesh.cells[row, 0]].append((row, direction[row]))
        at_node[mesh.cells[row, 1]].append((row, -direction[row]))
    neighbours: dict[int, list[int]] = {row: [] for row in rows.tolist()}
    for node, leaving in at_node.items():
        if len(leaving) == 2 and (joints is None or not joints[node]):
            (first, a), (second, b) = leaving
            if -a @ b > np.cos(np.radians(kink)):
                neighbours[first].append(second)
                neighbours[second].append(first)
    found, seen = [], set()
    for start in sorted(neighbours, key=lambda row: len(neighbours[row]) == 2):  # open ends before rings
        run, following = [], [] if start in seen else [start]
        while following:
            run.append(following[0])
            seen.add(following[0])
            following = [row for row in neighbours[following[0]] if row not in seen]
        if run:
            found.append(np.array(run))
    return sorted(found, key=lambda run: int(run.min()))


def member_ends(mesh: Mesh, rows: Array) -> Array:
    """(rows, 2) for each element end: 0 where a member starts, 1 where it ends, -1 inside it.

    A member ends where the selected elements end, branch or turn, and runs as its first element does.
    """
    ends = np.full((len(mesh.cells), 2), -1)
    for run in members(mesh, rows, kink=1.0):
        if len(run) == 1:
            ends[run[0]] = 0, 1
            continue
        outer = [int(mesh.cells[a, 0] in mesh.cells[b, :2]) for a, b in (run[:2], run[:-3:-1])]
        ends[run[0], outer[0]], ends[run[-1], outer[1]] = outer[0], 1 - outer[0]
    return np.asarray(ends[rows])
