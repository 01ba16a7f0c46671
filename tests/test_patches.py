"""Patches and weights depend on the structure, and not on its units, its place or its mesh."""

from dataclasses import replace

import numpy as np
import pytest
import studies
from hypothesis import given, settings
from hypothesis import strategies as st
from structures import ROOT, STEEL, beam, cantilever_plate, rotated, shaped, shells

from eft_fe_plugin import Study
from fe_models import ALL, BeamSection, Material, Model, Selector, ShellSection, profile
from fe_models.catalog.shapes import join, line, plate, surface
from fe_models.model.patches import by_radius, by_share


def tube():
    angles = np.linspace(0, 2 * np.pi, 17)
    return shells(join(surface(lambda x, a: (x, np.cos(a), np.sin(a)), np.linspace(0, 3, 13), angles)), 0.01)


MODELS = [
    cantilever_plate(15, 9),
    cantilever_plate(16, 8, "triangle"),
    studies.square_plate(),
    shells(join(plate(1, 1, 16, 16)), 0.01),
    shaped("dome", 14, 11, "quad8"),
    shaped("skewed", 20, 10),
    tube(),
    beam(75),
    Study.builtin("panel").model,
    Study.builtin("tower").model,
]


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6), scale=st.sampled_from([1e-3, 39.37, 1000]), overlap=st.sampled_from([1, 3])
)
def test_patches_do_not_change_with_units_origin_or_rotation(model, seed, scale, overlap):
    def in_units(section):
        if not isinstance(section, BeamSection):
            return section
        return replace(
            section, profile=profile(section.profile.shape, *(scale * d for d in section.profile.dimensions))
        )

    moved = rotated(model, seed)
    mesh = replace(moved.mesh, points=moved.mesh.points * scale)
    moved, rows = (
        replace(moved, mesh=mesh, sections=tuple(map(in_units, moved.sections))),
        np.arange(len(mesh.cells)),
    )
    for cut in (
        (lambda m, _: by_share(m, rows, overlap=overlap)),
        (lambda m, unit: by_radius(m, rows, 0.25 * unit)),
    ):
        assert [patch.tolist() for patch in cut(moved, scale)] == [patch.tolist() for patch in cut(model, 1)]


def test_the_headline_is_the_same_in_millimetres_and_turned():
    def coverage(model):
        normal = np.cross(
            *(model.mesh.points[model.mesh.cells[0, [1, 3]]] - model.mesh.points[model.mesh.cells[0, 0]])
        )
        sensors = [{"node": node, "direction": normal.tolist()} for node in (160, 151, 100, 91, 126, 53)]
        tables = {"sensors": sensors, "sweep": {}, "measurement": {"snr_db": 50, "fits": 10}}
        return Study.from_dict(tables, model).run().detectability.coverage.model_dump()

    metres, section = cantilever_plate(15, 9), ShellSection.uniform(Material(2e5, 0.3, 8e-9), 5.0)
    mesh = replace(metres.mesh, points=1000 * metres.mesh.points)
    millimetres = Model.on(mesh).with_shells(ALL, section).with_support(ROOT)
    assert coverage(rotated(millimetres)) == pytest.approx(coverage(metres), rel=1e-3)


@pytest.mark.parametrize("cells", [2, 24])
def test_the_share_of_beams_does_not_change_with_the_shell_mesh(cells):
    legs = [line((x, y, -1), (x, y, 0), 4) for x in (0, 1) for y in (0, 1)]
    model = shells(join(plate(1, 1, cells, cells), *legs), 0.01).with_support(Selector(z=-1.0))
    model = model.with_beams(ALL, BeamSection(profile("rectangle", 0.06, 0.04), STEEL), (0, 1, 0))
    sweep = Study.from_dict({"sweep": {}}, model).sweep
    on_legs = [model.mesh.is_line[place.rows[0]] for place in sweep.places]
    assert sweep.weights() @ on_legs == pytest.approx(0.4 / 1.4)
