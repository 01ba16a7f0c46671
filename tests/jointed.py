"""Beams joined to a plate, and the same parts in shells alone."""

import numpy as np
from structures import ROOT, STEEL, frequencies

from fe_models import ALL, BeamSection, Model, Selector, ShellSection, profile
from fe_models.catalog.shapes import join, line, plate, surface

SIDE = 0.4
IN_PLANE = ["uz", "rx", "ry"]


def graded(centre, half, low, high):
    """Grid lines that are fine within ``half`` of the centre, and grow from there to both ends."""
    inner = centre + np.linspace(-half, half, 9)
    below, above = (
        centre + sign * (half - half / 8 + np.geomspace(half / 8, reach - half + half / 8, 12))
        if reach > half
        else []
        for sign, reach in ((-1, centre - low), (1, high - centre))
    )
    return np.unique(np.round(np.clip(np.concatenate([below, inner, above]), low, high), 12))


def flat(xs, ys):
    return surface(lambda x, y: (x, y, 0), xs, ys, "quad8")


def arm_as_beam(cell, cells, thickness=0.02, width=0.02, depth=0.02, length=0.5, y=SIDE / 2):
    """A bar leaves the free edge of a clamped plate, in its plane."""
    mesh = join(plate(SIDE, SIDE, cells, cells, cell), line((SIDE, y, 0), (SIDE + length, y, 0), 10))
    model = Model.on(mesh).with_shells(ALL, ShellSection.uniform(STEEL, thickness))
    model = model.with_beams(ALL, BeamSection(profile("rectangle", width, depth), STEEL), (0, 1, 0))
    return model.with_support(ROOT).with_support(ALL, IN_PLANE)


def arm_in_shells(thickness=0.02, width=0.02, depth=0.02, length=0.5, y=SIDE / 2):
    xs, ys = graded(SIDE, width / 2, 0, SIDE), graded(y, width / 2, 0, SIDE)
    along = graded(SIDE, width / 2, SIDE, SIDE + length)
    bar = flat(
        np.union1d(along, np.linspace(along[-4], along[-1], 12).round(12)), ys[abs(ys - y) < 0.501 * width]
    )
    model = Model.on(join(flat(xs, ys), bar=[bar])).with_shells(ALL, ShellSection.uniform(STEEL, thickness))
    model = model.with_shells(Selector(set="bar"), ShellSection.uniform(STEEL, depth))
    return model.with_support(ROOT).with_support(ALL, IN_PLANE)


def clamped_all_round(model):
    for edge in ({"x": 0.0}, {"x": SIDE}, {"y": 0.0}, {"y": SIDE}):
        model = model.with_support(Selector(**edge))
    return model


def with_flywheel(model, top):
    """The post can only twist, with a heavy wheel at its top."""
    return clamped_all_round(model).with_mass(top, 0, (0, 0, 1.0)).with_support(top, ["ux", "uy", *IN_PLANE])


def post_as_beam(cell, cells, thickness=0.002, radius=0.02, wall=0.004, height=0.1):
    centre = SIDE / 2
    mesh = join(plate(SIDE, SIDE, cells, cells, cell), line((centre, centre, 0), (centre, centre, height), 4))
    model = Model.on(mesh).with_shells(ALL, ShellSection.uniform(STEEL, thickness))
    model = model.with_beams(ALL, BeamSection(profile("tube", radius + wall / 2, wall), STEEL))
    return with_flywheel(model, Selector(near=(centre, centre, height)))


def post_in_shells(thickness=0.002, radius=0.02, wall=0.004, height=0.1):
    """A tube that stands on the rim of a hole of its own size; the plate inside it would only turn with it."""
    centre, angles = SIDE / 2, np.linspace(0, 2 * np.pi, 25)

    def around(outwards, angle):
        edge = centre / np.maximum(abs(np.cos(angle)), abs(np.sin(angle)))
        distance = radius * (edge / radius) ** outwards
        return centre + distance * np.cos(angle), centre + distance * np.sin(angle), 0

    def tube(z, angle):
        return centre + radius * np.cos(angle), centre + radius * np.sin(angle), z

    parts = surface(around, np.linspace(0, 1, 9), angles, "quad8")
    mesh = join(parts, tube=[surface(tube, np.linspace(0, height, 7), angles, "quad8")])
    model = Model.on(mesh).with_shells(ALL, ShellSection.uniform(STEEL, thickness))
    model = model.with_shells(Selector(set="tube"), ShellSection.uniform(STEEL, wall))
    model = model.with_nodes([(centre, centre, height)])
    top = Selector(ids=(int(model.mesh.node_ids[-1]),))
    return with_flywheel(model.with_link("cap", "rigid", Selector(z=height), top), top)


def lowest(model):
    return frequencies(model, 1)[0]
