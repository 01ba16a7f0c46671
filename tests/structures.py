"""Small models that several test files share."""

from dataclasses import replace

import numpy as np

from fe_models import ALL, BeamSection, Material, Model, Selector, ShellSection, SolidSection, profile
from fe_models.catalog.shapes import join, line, plate, solid, surface
from fe_models.solvers.bundled import BuiltinSolver

STEEL = Material(200e9, 0.3, 8000)
CELLS = ["quad", "triangle", "quad8", "triangle6"]
ROOT = Selector(x=0.0)


def frequencies(model, count=6):
    return BuiltinSolver(model).baseline(count).frequencies


def shells(mesh, thickness, material=STEEL):
    return Model.on(mesh).with_shells(ALL, ShellSection.uniform(material, thickness))


SOLIDS = ["tetra", "hexahedron", "wedge", "pyramid", "tetra10", "hexahedron20", "wedge15", "pyramid13"]


def solids(mesh, material=STEEL):
    return Model.on(mesh).with_solids(ALL, SolidSection(material))


def hook(cell, counts=(12, 2, 2), material=STEEL):
    """A quarter of a thick ring that tapers, clamped at x = 0."""

    def place(u, v, w):
        radius = 0.3 + 0.1 * (v - 0.5) * (1 - 0.3 * u)
        return radius * np.sin(u * np.pi / 2), radius * np.cos(u * np.pi / 2), 0.07 * w

    return solids(
        join(solid(place, *(np.linspace(0, 1, n + 1) for n in counts), cell)), material
    ).with_support(ROOT)


def beam(count=20, length=1.0, shape=("rectangle", 0.02, 0.01), cell="line", **section):
    mesh = join(line((0, 0, 0), (length, 0, 0), count, cell))
    return Model.on(mesh).with_beams(ALL, BeamSection(profile(*shape), STEEL, **section), (0, 1, 0))


def cantilever_plate(along=128, across=76, cell="quad"):
    return shells(join(plate(1.0, 0.6, along, across, cell)), 0.005).with_support(ROOT)


def grid(along, across, cell):
    """Grid lines on the unit square, for about 2 * along * across triangles or half as many quads."""
    return np.linspace(0, 1, along + 1), np.linspace(0, 1, across + 1), cell


SHAPES = {
    "curved": lambda u, v: (u, 0.5 * np.sin(1.4 * (v - 0.5)), 0.5 * np.cos(1.4 * (v - 0.5))),
    "warped": lambda u, v: (
        u,
        0.3 * (v - 0.5) * np.cos(u * np.pi / 2),
        0.3 * (v - 0.5) * np.sin(u * np.pi / 2),
    ),
    "folded": lambda u, v: (u, 0.4 * np.minimum(v, 0.5), 0.4 * np.maximum(v - 0.5, 0)),
    "saddle": lambda u, v: (u, 0.8 * v, 0.5 * (u - 0.5) * (v - 0.5)),
    "dome": lambda u, v: (u, 0.8 * v, -0.4 * ((u - 0.5) ** 2 + (v - 0.5) ** 2)),
    "skewed": lambda u, v: (u, 0.6 * v + 0.7 * u, 0),
}


def shaped(name, along=44, across=24, cell="quad", thickness=0.005):
    return shells(join(surface(SHAPES[name], *grid(along, across, cell))), thickness).with_support(ROOT)


def rotated(model, seed=0):
    """The same model turned at random; its supports must be full clamps."""
    turn = np.linalg.qr(np.random.default_rng(seed).standard_normal((3, 3)))[0]
    turn *= np.linalg.det(turn)
    mesh = replace(model.mesh, points=model.mesh.points @ turn.T + [3, -2, 1])
    return replace(model, mesh=mesh, axes=model.axes @ turn.T)


def wing_box(along=192, chord=30, depth=8, ribs=24, thickness=0.016):
    """A swept, tapered box of 14 m: two skins, two spars and ribs. The default has 100,000 degrees of freedom."""

    def place(span, across, up):
        taper = 1 - 0.6 * span
        return 14 * span, 3.5 * span + 2.4 * taper * (across - 0.5), 0.55 * taper * (up - 0.5)

    spans, chords, heights = (np.linspace(0, 1, count + 1) for count in (along, chord, depth))
    stations = spans[np.linspace(0, along, ribs + 1).round().astype(int)[1:]]
    mesh = join(
        skins=[surface(lambda u, v, up=up: place(u, v, up), spans, chords) for up in (0, 1)],
        spars=[surface(lambda u, v, at=at: place(u, at, v), spans, heights) for at in (0, 1)],
        ribs=[surface(lambda u, v, at=at: place(at, u, v), chords, heights) for at in stations],
    )
    return shells(mesh, thickness).with_support(ROOT)
