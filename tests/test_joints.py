"""Joints that turn a shell in its plane, flipped normals, and contrasts of stiffness."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jointed import IN_PLANE, SIDE, arm_as_beam, arm_in_shells, lowest, post_as_beam, post_in_shells
from structures import CELLS, ROOT, SHAPES, STEEL, beam, frequencies, grid, rotated, shells
from test_reanalysis import MODES, assert_as_in_full

import eft_fe_plugin as eft
from fe_models import (
    ALL,
    BeamSection,
    InputError,
    Material,
    Mesh,
    Model,
    Ply,
    Probes,
    Removal,
    Scenario,
    Selector,
    ShellSection,
    SpringLoss,
    StiffnessLoss,
    ThicknessLoss,
    profile,
)  # fmt: skip
from fe_models.catalog.shapes import join, line, plate, surface
from fe_models.model.connections import DOFS
from fe_models.model.joints import Joints
from fe_models.solvers.bundled import BuiltinSolver

ARM = {"thickness": 0.004, "width": 0.03, "depth": 0.015, "length": 0.4}
BAR = BeamSection(profile("rectangle", 0.02, 0.02), STEEL)


@pytest.mark.parametrize("cell", CELLS)
def test_an_arm_and_a_post_are_as_stiff_as_in_shells_on_any_mesh(cell):
    for as_beam, in_shells, sizes in (arm_as_beam, arm_in_shells, ARM), (post_as_beam, post_in_shells, {}):
        found = [lowest(as_beam(cell, cells, **sizes)) for cells in (4, 12, 36)]
        assert found == pytest.approx([lowest(in_shells(**sizes))] * 3, rel=0.05)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("kind", ["link", "spring"])
def test_an_arm_that_is_held_through_a_link_or_a_spring(cell, kind):
    def held(cells):
        mesh = join(
            plate(SIDE, SIDE, cells, cells, cell), line((SIDE + 1e-3, 0.2, 0), (SIDE + 0.5, 0.2, 0), 10)
        )
        model = shells(mesh, 0.02).with_beams(ALL, BAR, (0, 1, 0))
        edge, end = Selector(x=SIDE, y=0.2), Selector(x=SIDE + 1e-3)
        if kind == "link":
            model = model.with_link("weld", "rigid", edge, end).with_support(Selector(x=(0.41, 1)), IN_PLANE)
            return model.with_support(Selector(x=(0, 0.39)), IN_PLANE).with_support(ROOT)
        model = model.with_spring("weld", edge, dict.fromkeys(DOFS, 1e14), end)
        return model.with_support(ROOT).with_support(ALL, IN_PLANE)

    assert [lowest(held(cells)) for cells in (4, 24)] == pytest.approx(
        [lowest(arm_in_shells())] * 2, rel=0.03
    )


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("cells", [4, 24])
def test_an_inertia_and_a_torsion_spring_turn_with_the_whole_plate(cell, cells):
    centre, wheel = Selector(x=0.2, y=0.2), Selector(x=0.1, y=0.3)
    model = shells(join(plate(SIDE, SIDE, cells, cells, cell)), 0.002).with_support(ALL, IN_PLANE)
    model = model.with_support(centre, ["ux", "uy"]).with_spring("pivot", centre, {"rz": 1000.0})
    inertia = 8000 * 0.002 * SIDE**4 / 6 + 0.5
    assert lowest(model.with_mass(wheel, 0, (0, 0, 0.5))) == pytest.approx(
        np.sqrt(1000 / inertia) / 2 / np.pi, rel=0.005
    )


def test_a_clamp_at_one_node_holds_alike_on_every_mesh():
    found = [
        lowest(
            shells(join(plate(SIDE, SIDE, n, n, cell)), 0.002)
            .with_support(ALL, IN_PLANE)
            .with_support(Selector(x=0.2, y=0.2))
        )
        for cell in CELLS
        for n in (4, 24)
    ]
    assert max(found) < 1.1 * min(found)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(shape=st.sampled_from(sorted(SHAPES)), cell=st.sampled_from(CELLS), seed=st.integers(0, 1000))
def test_joints_keep_six_rigid_modes_and_turn_with_the_model(shape, cell, seed):
    skin, rng = surface(SHAPES[shape], *grid(6, 4, cell)), np.random.default_rng(seed)
    feet = rng.permutation(np.unique(skin[1].reshape(-1, 3).round(12), axis=0))[:3]
    mesh = join(skin, *(line(foot, foot + rng.normal(0, 0.2, 3), 2) for foot in feet))
    model = shells(mesh, 0.004).with_beams(ALL, BeamSection(profile("tube", 0.06, 0.004), STEEL))
    baseline = BuiltinSolver(model).baseline(4)
    assert (len(Joints(model).radii), baseline.rigid_modes) == (3, 6)
    assert frequencies(rotated(model, seed), 4) == pytest.approx(baseline.frequencies, rel=1e-6)


def test_stiffeners_and_spiders_need_no_joint_and_the_summary_names_the_rest():
    mesh = join(plate(1, 1, 4, 4), line((0, 0.5, 0), (1, 0.5, 0), 4))
    model = shells(mesh, 0.01).with_beams(ALL, BAR, (0, 1, 0)).with_support(ROOT)
    assert not Joints(model.with_link("spider", "rigid", Selector(x=1.0))).radii
    summary = eft.modes(eft.Study.from_dict({}, arm_as_beam("quad", 4)), 1)
    node = summary.grid["node_id"][summary.grid.find_closest_point((SIDE, 0.2, 0))]
    assert any("footprint" in part and part.endswith(f"node {node}") for part in summary.parts)


@pytest.mark.parametrize("cells", [6, 24])
def test_damage_at_a_joint_is_reanalysed_as_it_is_solved(cells):
    solver, beside = BuiltinSolver(arm_as_beam("quad", cells, **ARM)), Selector(x=(0.3, 0.4), y=(0.1, 0.2))
    damages = [
        StiffnessLoss(beside, 0.6),
        ThicknessLoss(beside, 0.3),
        ThicknessLoss(Selector(x=(0.4, 0.5)), 0.2, "y"),
    ]
    assert not assert_as_in_full(solver, [Scenario("", [damage]) for damage in damages])["full"]
    gone = Selector(x=(0.33, 0.4), y=(0.1, 0.2))
    scenarios = [Scenario("", [StiffnessLoss(ALL, 0.75)]), Scenario("", [Removal(gone)])]
    uniform, torn = solver.solve(scenarios, MODES, Probes.at(np.array([0])))
    assert uniform.frequencies == pytest.approx(solver.baseline(6).frequencies / 2, rel=1e-6)
    assert 0.3 < torn.frequencies[0] / solver.baseline(1).frequencies[0] < 1


@pytest.mark.parametrize("cells", [8, 24])
def test_slight_things_beside_a_clamp_do_not_soften_it(cells):
    def clamped(*parts):
        model = shells(join(plate(SIDE, SIDE, cells, cells), *parts), 0.002)
        if parts:
            model = model.with_beams(ALL, BeamSection(profile("circle", 0.0005), STEEL))
        return model.with_support(ALL, IN_PLANE).with_support(Selector(x=0.2, y=0.2, z=0.0))

    alone, beside = lowest(clamped()), Selector(near=(0.2 + SIDE / cells, 0.2, 0))
    assert lowest(clamped().with_mass(beside, 0, (1e-12,) * 3)) == pytest.approx(alone, rel=1e-3)
    assert lowest(clamped(line((0.2, 0.2, 0), (0.2, 0.2, 0.005), 1))) == pytest.approx(alone, rel=1e-3)
    assert lowest(clamped().with_support(beside, ["rz"])) >= alone
    assert lowest(clamped().with_support(beside)) >= alone


def test_the_clamped_end_of_a_narrow_strip_is_no_joint():
    assert not Joints(shells(join(plate(1, 0.005, 40, 1)), 0.002).with_support(ROOT)).radii


def test_an_arm_keeps_its_size_through_a_chain_of_springs():
    arm = BeamSection(profile("rectangle", 0.1, 0.02), STEEL)
    model = shells(join(plate(SIDE, SIDE, 8, 8), line((0.401, 0.2, 0), (0.9, 0.2, 0), 10)), 0.002)
    model = model.with_beams(ALL, arm, (0, 1, 0))
    edge, end, rigid = Selector(x=0.4, y=0.2), Selector(x=0.401), dict.fromkeys(DOFS, 1e14)
    chained = model.with_nodes([(0.4005, 0.2, 0)])
    middle = Selector(ids=(int(chained.mesh.node_ids[-1]),))
    chained = chained.with_spring("a", edge, rigid, middle).with_spring("b", middle, rigid, end)
    found = [
        lowest(joined.with_support(ROOT).with_support(ALL, IN_PLANE))
        for joined in (model.with_spring("a", edge, rigid, end), chained)
    ]
    assert found[1] == pytest.approx(found[0], rel=1e-4)


def test_an_arm_at_a_corner_is_as_stiff_as_one_that_is_flush_with_the_edge():
    assert lowest(arm_as_beam("quad", 16, y=0.0)) == pytest.approx(lowest(arm_in_shells(y=0.01)), rel=0.1)


def two_bays(flip, web=True):
    def bay(start, sense):
        return surface(
            lambda x, y: (x, y, 0), np.linspace(start, start + 1, 3)[::sense], np.linspace(0, 1, 3)
        )

    webs = [surface(lambda y, z: (1, y, z), np.linspace(0, 1, 3), [0, 0.2])] * web
    return shells(join(*webs, near=[bay(0, 1)], far=[bay(1, -1 if flip else 1)]), 0.004).with_support(ROOT)


def with_bays(model, near, far):
    return model.with_shells(Selector(set="near"), near).with_shells(Selector(set="far"), far)


@pytest.mark.parametrize("web", [True, False])
def test_normals_that_flip_across_a_web_or_between_blocks_are_refused(web):
    carbon = Material(1.4e11, 0.3, 1550, 9e9, (5e9, 5e9, 3e9))
    thin, thick = ShellSection.uniform(STEEL, 0.004, 0.002), ShellSection.uniform(STEEL, 0.006, 0.003)
    angled = ShellSection((Ply(carbon, 0.002, 30), Ply(carbon, 0.002, 0)))
    plain = ShellSection.uniform(STEEL, 0.004)
    for near, far in (thin, thin), (thin, thick), (angled, angled), (plain, thick):
        assert frequencies(with_bays(two_bays(False, web), near, far), 1) > 0
        with pytest.raises(InputError, match="normals are flipped"):
            frequencies(with_bays(two_bays(True, web), near, far))
    turned_over = with_bays(two_bays(True, web), thin, replace(thick, offset=-0.003))
    assert frequencies(turned_over) == pytest.approx(
        frequencies(with_bays(two_bays(False, web), thin, thick))
    )


def spliced(stiffness, axes=None):
    """A beam in two halves, whose ends at the splice are the nodes 6 and 7."""
    points = np.outer(np.r_[0:6, 5:11] / 10, [1, 0, 0])
    mesh = Mesh.from_cells(points, [("line", [(i, i + 1) for i in range(11) if i != 5])])
    model = Model.on(mesh).with_beams(ALL, beam().section(0), (0, 1, 0))
    return model.with_spring(
        "splice", Selector(ids=(6,)), dict.fromkeys(DOFS, stiffness), Selector(ids=(7,)), axes
    )


@pytest.mark.parametrize("stiffness", [1e15, 1e17, 1e22, 1e30])
@pytest.mark.parametrize("axes", [None, [(1, 2, 3), (0, 1, 0)]])
def test_a_very_stiff_spring_is_a_rigid_joint(stiffness, axes):
    assert frequencies(spliced(stiffness, axes)) == pytest.approx(frequencies(beam(10)), rel=1e-6)
    held = spliced(stiffness, axes).with_support(ROOT)
    assert frequencies(held) == pytest.approx(frequencies(beam(10).with_support(ROOT)), rel=1e-6)


def test_a_stiff_skew_spring_to_the_ground_is_a_roller():
    model, tip = beam(10).with_support(ROOT), Selector(x=1.0)
    roller = model.with_equation("roller", [(tip, "uy", 1), (tip, "uz", 1)])
    sprung = model.with_spring("prop", tip, {"ux": 1e22}, axes=[(0, 1, 1), (1, 0, 0)])
    assert frequencies(sprung) == pytest.approx(frequencies(roller), rel=1e-8)


def test_a_stiff_spring_can_soften():
    solver = BuiltinSolver(spliced(1e6).with_support(ROOT))
    scenarios = [Scenario("", [SpringLoss("splice", loss, ["ry"])]) for loss in (0.5, 0.99)]
    assert not assert_as_in_full(solver, scenarios)["full"]


@pytest.mark.parametrize("power", range(4, 24, 2))
def test_a_contrast_of_moduli_is_solved_or_named(power):
    def with_stiff_end(model, factor):
        return model.assigned(model.mesh.centroids[:, 0] > 0.5, stiffness_factor=factor)

    for model in beam(10).with_support(ROOT), shells(join(plate(1, 0.4, 8, 4)), 0.005).with_support(ROOT):
        try:
            found = lowest(with_stiff_end(model, 10.0**power))
        except InputError as error:
            assert "contrast of stiffness" in str(error) and f"e+{power:02}" in str(error)
            assert power > 6
        else:
            assert found == pytest.approx(lowest(with_stiff_end(model, 1e5)), rel=1e-3)


def test_springs_too_soft_to_be_felt_are_named():
    with pytest.raises(InputError, match=r"contrast of stiffness.*spring 'cord'"):
        frequencies(beam(10).with_spring("cord", ALL, dict.fromkeys(DOFS, 1e-9)))
