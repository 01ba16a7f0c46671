from dataclasses import replace

import numpy as np
import pytest
from structures import ROOT, STEEL, beam, frequencies, shells

from fe_models import (
    ALL,
    BeamSection,
    InputError,
    Material,
    Mesh,
    Model,
    Probes,
    Removal,
    Scenario,
    Selector,
    ShellSection,
    profile,
)  # fmt: skip
from fe_models.catalog.shapes import join, line, plate
from fe_models.solvers.bundled import BuiltinSolver

LIGHT = Material(200e9, 0.3, 0)
AXIAL = 200e9 * 1e-4  # of each unit bar


def at(*ids):
    return Selector(ids=ids)


def bars(*tips, extra=()):
    """Massless unit bars along x, clamped at x = 0. Tips are nodes 1 to n; extra nodes follow the roots."""
    points = [(1, *tip) for tip in tips] + [(0, *tip) for tip in tips] + list(extra)
    mesh = Mesh.from_cells(points, [("line", [(i + len(tips), i) for i in range(len(tips))])])
    section = BeamSection(profile("rectangle", 0.01, 0.01), LIGHT)
    return Model.on(mesh).with_beams(ALL, section, (0, 1, 0)).with_support(ROOT)


def omega2(model, count):
    return (2 * np.pi * frequencies(model, count)) ** 2


def test_springs_to_the_ground_and_between_nodes():
    model = bars((0, 0), (1, 0)).with_support(ALL, ["uy", "uz", "rx", "ry", "rz"]).with_mass(at(1, 2), 3.0)
    model = model.with_spring("ground", at(1, 2), {"ux": 1e7}).with_spring(
        "tie", at(1), {"ux": 5e6}, to=at(2)
    )
    assert omega2(model, 2) == pytest.approx([(AXIAL + 1e7) / 3, (AXIAL + 2e7) / 3])


def test_a_point_mass_carries_inertia():
    model = bars((0, 0)).with_support(ALL, ["ux", "uy", "uz", "ry", "rz"]).with_mass(at(1), 1.0, (0.2, 0, 0))
    assert omega2(model, 1) == pytest.approx([200e9 / 2.6 * 0.1406e-8 / 0.2], rel=1e-3)


def test_a_rigid_link_is_a_lever():
    model = bars((0, 0), extra=[(1, 0.5, 0)]).with_support(at(1), ["ux", "uy", "uz", "ry", "rz"])
    model = model.with_mass(at(3), 2.0).with_link("arm", "rigid", at(3), at(1))
    assert omega2(model, 1) == pytest.approx([200e9 / 2.6 * 0.1406e-8 / (2 * 0.5**2)], rel=1e-3)


def test_coupled_freedoms_and_equations():
    model = bars((0, 0), (1, 0)).with_support(ALL, ["uy", "uz", "rx", "ry", "rz"]).with_mass(at(1), 3.0)
    assert omega2(model.with_link("tie", "coupled", at(1, 2), dofs=["ux"]), 1) == pytest.approx(
        [2 * AXIAL / 3]
    )
    geared = model.with_equation("gear", [(at(2), "ux", 1.0), (at(1), "ux", -2.0)])
    assert omega2(geared, 1) == pytest.approx([5 * AXIAL / 3])


def test_a_distributing_link_shares_load_and_adds_no_stiffness():
    model = bars((-1, -1), (1, -1), (1, 1), (-1, 1), extra=[(1, 0, 0)]).with_mass(at(9), 5.0)
    model = model.with_support(at(1, 2, 3, 4), ["uy", "uz", "rx", "ry", "rz"]).with_spring(
        "hard", at(1), {"ux": AXIAL}
    )
    flexibility = (3 + 1 / 2) / 16 / AXIAL  # each bar takes a quarter of the load, whatever its stiffness
    linked = model.with_link("hub", "distributing", at(1, 2, 3, 4), at(9))
    assert omega2(linked, 1) == pytest.approx([1 / flexibility / 5])


def test_a_free_model_keeps_six_rigid_modes_with_offsets_and_links():
    parts = plate(1, 0.5, 8, 4), line((0, 0.25, 0), (1, 0.25, 0), 8), line((1.2, 0, 0.1), (1.5, 0, 0.3), 3)
    model = Model.on(
        join(*parts, line((0, 0, 0.3), (0, 0.3, 0.5), 2), line((0.5, 0.2, 0.2), (0.6, 0.2, 0.6), 2))
    )
    model = model.with_shells(ALL, ShellSection.uniform(STEEL, 0.01, 0.005))
    model = model.with_beams(
        ALL, BeamSection(profile("l", 0.03, 0.04, 0.004), STEEL, (0.01, 0.02)), (0.2, 1, 0)
    )
    model = model.with_link("arm", "rigid", Selector(near=(1.2, 0, 0.1)), Selector(near=(1, 0, 0)))
    model = model.with_link(
        "hub", "distributing", Selector(x=(0.3, 0.7), z=0.0), Selector(near=(0.5, 0.2, 0.2))
    )
    stiffness = dict.fromkeys(["ux", "uy", "uz", "rx", "ry", "rz"], 1e6)
    model = model.with_spring("bush", Selector(near=(0, 0, 0.3)), stiffness, to=Selector(near=(0, 0, 0)))
    baseline = BuiltinSolver(model).baseline(3)
    assert baseline.rigid_modes == 6
    assert baseline.frequencies[0] > 1
    assert baseline.effective_mass.max() < 1e-12


def test_conflicting_constraints_name_the_place():
    model = bars((0, 0), (1, 0), (2, 0)).with_mass(at(1), 1.0).with_link("first", "rigid", at(2), at(1))
    with pytest.raises(InputError, match=r"ux of node 2: the link 'second' and the link 'first'"):
        frequencies(model.with_link("second", "rigid", at(2), at(3)))
    with pytest.raises(InputError, match=r"uz of node 2: the link 'first' and a support"):
        frequencies(model.with_support(at(2), ["uz"]))
    with pytest.raises(InputError, match=r"node 1: the link 'back' repeats"):
        frequencies(model.with_link("back", "rigid", at(1), at(2)))


def tripod():
    feet = [(1, 0, 0), (-0.5, 0.8, 0), (-0.5, -0.8, 0)]
    model = Model.on(join(*(line((0, 0, 1), foot, 1) for foot in feet)))
    return model.with_beams(ALL, BeamSection(profile("circle", 0.01), STEEL, truss=True)).with_support(
        Selector(z=0.0)
    )


def test_a_removal_that_leaves_a_mechanism_is_named():
    solver = BuiltinSolver(tripod())
    assert len(solver.baseline(6).frequencies) == 3
    with pytest.raises(InputError, match=r"scenario 'cut' leaves a mechanism: node 1 "):
        list(solver.solve([Scenario("cut", [Removal(at(2))])], np.arange(2), Probes.at(np.array([0]))))


def test_a_hinge_in_a_cantilever_is_a_mechanism():
    model = beam(10).with_support(ROOT)
    model = model.with_beams(Selector(x=(0.5, 1)), model.sections[0], (0, 1, 0), release=(["ry"], []))
    with pytest.raises(InputError, match=r"a mechanism: nodes 11, 10.* uz"):
        frequencies(model)


def test_faulty_meshes_are_named():
    apart = join(plate(1, 1, 2, 2), line((0, 0, 1), (1, 0, 1), 2))
    model = shells(apart, 0.01).with_support(Selector(x=0.0, z=0.0))
    with pytest.raises(InputError, match=r"elements 5, 6: no section"):
        frequencies(model)
    with pytest.raises(InputError, match=r"a loose part: nodes 10, 11, 12 "):
        frequencies(model.with_beams(ALL, BeamSection(profile("circle", 0.01), STEEL)))
    split = Mesh.from_cells([(0, 0, 0), (1, 0, 0), (1, 0, 0), (2, 0, 0)], [("line", [(0, 1), (2, 3)])])
    with pytest.raises(InputError, match=r"nodes 2 and 3 are coincident"):
        frequencies(Model.on(split).with_beams(ALL, BeamSection(profile("circle", 0.01), STEEL)))
    mesh = join(plate(1, 1, 3, 3))
    with pytest.raises(InputError, match=r"element 5: inverted"):
        frequencies(
            shells(
                replace(
                    mesh,
                    cells=np.where(np.arange(9)[:, None] == 4, mesh.cells[:, [0, 1, 3, 2]], mesh.cells),
                ),
                0.01,
            )
        )


def test_flipped_normals_change_nothing_or_are_named():
    mesh = join(plate(1, 1, 3, 3))
    flipped = replace(
        mesh, cells=np.where(np.arange(9)[:, None] == 4, mesh.cells[:, [3, 2, 1, 0]], mesh.cells)
    )
    assert frequencies(shells(flipped, 0.01)) == pytest.approx(frequencies(shells(mesh, 0.01)), rel=1e-8)
    with pytest.raises(InputError, match=r"element 5: the normals are flipped"):
        frequencies(Model.on(flipped).with_shells(ALL, ShellSection.uniform(STEEL, 0.01, 0.005)))
