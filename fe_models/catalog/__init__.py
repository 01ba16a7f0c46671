"""The meshes of the built-in studies, in metres."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fe_models.arrays import Array
from fe_models.catalog.shapes import Part, join, line, plate, surface
from fe_models.model.mesh import Mesh


def beam() -> Mesh:
    """One metre in 50 elements."""
    return join(line((0, 0, 0), (1, 0, 0), 50))


def cantilever() -> Mesh:
    """715 nodes, a centimetre apart."""
    return join(line((0, 0, 0), (7.14, 0, 0), 714))


def spar() -> Mesh:
    """The wing spar: 50 by 8 eight-node shells, with mesh lines at a tenth of the span and at the taper change."""
    stations = np.interp(np.arange(51), [0, 5, 18, 50], [0, 0.0706, 0.258, 0.706])

    def place(x: Array, v: Array) -> tuple[Array, Array, float]:
        return x, v * np.interp(x, [0, 0.258, 0.706], [0.18, 0.0561, 0.01704]), 0.0

    return join(surface(place, stations, np.linspace(-0.5, 0.5, 9), "quad8"))


def frame() -> Mesh:
    """Three storeys in the x-y plane, with eight elements to a member."""
    floors = 0.177 * np.arange(4)
    columns = {
        f"{side}_{storey}": [line((x, floors[storey - 1], 0), (x, floors[storey], 0), 8)]
        for side, x in (("left", 0.0), ("right", 0.305))
        for storey in (1, 2, 3)
    }
    return join(**columns, floors=[line((0, y, 0), (0.305, y, 0), 8) for y in floors[1:]])


def lanl() -> Mesh:
    """Four square plates, and four columns to a storey. The frame sways along x."""
    levels, corners = 0.177 * np.arange(4), [(0, 0), (0.305, 0), (0.305, 0.305), (0, 0.305)]
    cell, square = plate(0.305, 0.305, 4, 4)
    columns = {
        f"column_{storey}{letter}": [
            line((x, y, levels[storey - 1] + 0.0125), (x, y, levels[storey] - 0.0125), 6)
        ]
        for storey in (1, 2, 3)
        for letter, (x, y) in zip("abcd", corners)
    }
    ends = [(z, z + 0.0125) for z in levels[:-1]] + [(z - 0.0125, z) for z in levels[1:]]
    joints = [line((x, y, low), (x, y, high), 1) for x, y in corners for low, high in ends]
    return join(plates=[(cell, square + np.array([0, 0, z])) for z in levels], joints=joints, **columns)


def composite_beam() -> Mesh:
    """A strip of 100 by 4 shells; the 202 nodes of its long edges carry the sensors."""
    return join(plate(0.5, 0.06, 100, 4))


def tower() -> Mesh:
    """A tapered square lattice, 24 m high, in eight cross-braced bays."""
    heights = np.linspace(0, 24, 9)
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    joints = [np.column_stack([signs * (2 - 1.4 * z / 24), np.full(4, z)]) for z in heights]
    sets: dict[str, list[Part]] = {"legs": [], "braces": [], "struts": []}
    for low, high in pairwise(joints):
        for corner in range(4):
            sets["legs"].append(line(low[corner], high[corner], 3))
            sets["braces"] += [line(low[corner], high[corner - 1], 1), line(low[corner - 1], high[corner], 1)]
            sets["struts"].append(line(high[corner - 1], high[corner], 2))
    return join(**sets)


def panel() -> Mesh:
    """A cylindrical skin, 1.2 by 0.8 m at a radius of 1.5 m, with three stringers and a frame."""

    def place(x: Array, arc: Array) -> tuple[Array, Array, Array]:
        return x, 1.5 * np.sin(arc / 1.5), 1.5 * (1 - np.cos(arc / 1.5))

    xs, arcs = np.linspace(0, 1.2, 37), np.linspace(-0.4, 0.4, 25)
    grid = np.stack(place(*np.meshgrid(xs, arcs, indexing="ij")), axis=-1)

    def along(points: Array) -> Part:
        return "line", np.stack([points[:-1], points[1:]], axis=1)

    stringers = [along(grid[:, j]) for j in (6, 12, 18)]
    return join(skin=[surface(place, xs, arcs)], stringers=stringers, frame=[along(grid[15])])


MESHES: dict[str, Callable[[], Mesh]] = {
    "beam-pinned": beam,
    "beam-clamped-pinned": beam,
    "beam-cantilever": cantilever,
    "spar": spar,
    "frame": frame,
    "lanl": lanl,
    "composite-beam": composite_beam,
    "tower": tower,
    "panel": panel,
}
