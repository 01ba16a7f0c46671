import numpy as np
import pytest
from peers import calculix, module
from scipy.linalg import expm
from scipy.optimize import brentq
from structures import ROOT, STEEL, beam, frequencies, rotated

from fe_models import ALL, BeamSection, Crack, Material, Model, Scenario, Selector, ShellSection, profile
from fe_models.catalog.shapes import join, line, plate, surface
from fe_models.model.crack import tada_compliance
from fe_models.solvers.bundled import BuiltinSolver

PLANAR = ["uy", "rx", "rz"]


def roots(function, low, high, count):
    grid = np.geomspace(low, high, 600)
    signs = np.sign([function(x) for x in grid])
    return [brentq(function, grid[i], grid[i + 1]) for i in np.flatnonzero(np.diff(signs))[:count]]


def pinned(model):
    return (
        model.with_support(ALL, PLANAR)
        .with_support(ROOT, ["ux", "uz"])
        .with_support(Selector(x=1.0), ["ux", "uz"])
    )


@pytest.mark.parametrize("cell", ["line", "line3"])
def test_a_deep_beam_converges_to_timoshenko(cell):
    area, inertia, shear = 0.1 * 0.1, 0.1**4 / 12, 200e9 / 2.6 * 5 / 6 * 0.01
    stiffness = np.array(
        [[shear * np.pi**2, shear * np.pi], [shear * np.pi, 200e9 * inertia * np.pi**2 + shear]]
    )
    exact = np.sqrt(np.linalg.eigvals(stiffness / (8000 * np.array([[area], [inertia]]))).min()) / 2 / np.pi
    coarse, fine = (
        frequencies(pinned(beam(n, shape=("rectangle", 0.1, 0.1), cell=cell)), 1)[0] / exact - 1
        for n in (8, 16)
    )
    assert 0 < fine < 1e-4
    assert coarse / fine > 3.8


def test_rotation_changes_nothing():
    model = beam(shape=("l", 0.05, 0.08, 0.005), offset=(0.01, 0.02)).with_support(ROOT)
    assert frequencies(rotated(model)) == pytest.approx(frequencies(model), rel=1e-8)


def test_nafems_pin_ended_double_cross():
    tips = [(5 * np.cos(a), 5 * np.sin(a), 0) for a in np.arange(8) * np.pi / 4]
    model = Model.on(join(*(line((0, 0, 0), tip, 16) for tip in tips)))
    model = model.with_beams(ALL, BeamSection(profile("rectangle", 0.125, 0.125), STEEL), (0, 0, 1))
    for tip in tips:
        model = model.with_support(Selector(near=tip), ["ux", "uy"])
    expected = [11.336, *[17.709] * 7, 45.345, *[57.390] * 7]
    assert frequencies(model.with_support(ALL, ["uz", "rx", "ry"]), 16) == pytest.approx(expected, rel=0.015)


def test_nafems_cantilever_with_off_centre_masses():
    model = Model.on(join(line((0, 0, 0), (10, 0, 0), 20), arms=[line((10, -2, 0), (10, 2, 0), 2)]))
    model = model.with_beams(ALL, BeamSection(profile("circle", 0.25), STEEL)).with_support(ROOT)
    model = model.with_beams(
        Selector(set="arms"), BeamSection(profile("circle", 0.25), Material(2e15, 0.3, 0))
    )
    model = model.with_mass(Selector(near=(10, 2, 0)), 10000).with_mass(Selector(near=(10, -2, 0)), 1000)
    assert frequencies(model) == pytest.approx([1.723, 1.727, 7.413, 9.972, 18.155, 26.957], rel=0.015)


def test_crack_compliance_is_tadas():
    assert [tada_compliance(d) for d in (0.1, 0.2, 0.75)] == pytest.approx([0.106, 0.401, 19.5], rel=0.01)


@pytest.mark.parametrize("count", [10, 15, 37])
def test_a_crack_is_a_spring_at_its_place_on_any_mesh(count):
    depth, at = 0.002, 0.3  # slender, so that Euler and Bernoulli's transfer matrices are exact

    def determinant(k):
        system, kink = np.diag([1.0, 1, 1], 1) + np.diag([k**4], -3), np.eye(4)
        kink[1, 2] = tada_compliance(0.75) * depth
        return np.linalg.det((expm(system * (1 - at)) @ kink @ expm(system * at))[np.ix_([0, 2], [1, 3])])

    exact = np.square(roots(determinant, 1, 8, 2)) * depth * np.sqrt(200e9 / 8000 / 12) / 2 / np.pi
    model = Scenario("", [Crack((at, 0, 0), 0.75)]).apply(
        pinned(beam(count, shape=("rectangle", 0.02, depth)))
    )
    assert frequencies(model, 2) == pytest.approx(exact, rel=3e-4)


@pytest.mark.parametrize("shape", ["i", "t", "channel", "l", "box", "rectangle", "tube"])
@pytest.mark.parametrize("sizes", [(100, 200, 9, 6), (60, 50, 12, 10)])
def test_section_constants_match_sectionproperties(shape, sizes):
    library = module("sectionproperties.pre.library")
    w, h, flange, web = sizes = {"l": (*sizes[:3], sizes[2]), "box": (*sizes[:3], sizes[2])}.get(shape, sizes)
    walls = {"d": h, "b": w, "t_f": flange, "t_w": web, "r": 0, "n_r": 1}
    geometry = {
        "i": lambda: library.i_section(**walls),
        "t": lambda: library.tee_section(**walls),
        "channel": lambda: library.channel_section(**walls),
        "l": lambda: library.angle_section(h, w, web, 0, 0, 1),
        "box": lambda: library.rectangular_hollow_section(h, w, web, 0, 1),
        "rectangle": lambda: library.rectangular_section(h, w),
        "tube": lambda: library.circular_hollow_section(2 * w, web, 96),
    }[shape]()
    peer = module("sectionproperties.analysis").Section(
        geometry.create_mesh([geometry.calculate_area() / 400])
    )
    peer.calculate_geometric_properties()
    peer.calculate_warping_properties()
    ours = profile(shape, *{"rectangle": (w, h), "tube": (w, web)}.get(shape, sizes))
    expected = [peer.get_area(), *peer.get_ic()[:2], peer.get_j(), *peer.get_as(), *peer.get_ip()]
    shear_areas = 1 / np.array(ours.shear_flexibility[:2])
    assert [ours.area, ours.iy, ours.iz, ours.torsion, *shear_areas, *ours.principal[:2]] == pytest.approx(
        expected, rel=0.02
    )
    assert ours.iyz == pytest.approx(peer.get_ic()[2], abs=1e-6 * ours.iy)
    assert ours.shear_centre == pytest.approx(np.subtract(peer.get_sc(), peer.get_c()), abs=0.003 * w)


def test_a_channel_couples_bending_and_twist():
    section, length = profile("channel", 0.04, 0.06, 0.003), 3.0
    mass, arm = 8000 * section.area, section.shear_centre[0]
    polar = 8000 * (section.iy + section.iz) + mass * arm**2

    def determinant(f):  # Dokumaci's equations, in w and its three derivatives, the twist and its rate
        system, omega2 = np.diag([1.0, 1, 1, 0, 1], 1), (2 * np.pi * f) ** 2
        system[3, [0, 4]] = omega2 * mass * np.array([1, arm]) / (200e9 * section.iy)
        system[5, [0, 4]] = -omega2 * np.array([mass * arm, polar]) / (200e9 / 2.6 * section.torsion)
        return np.linalg.det(expm(system * length)[np.ix_([2, 3, 5], [2, 3, 5])])

    model = (
        beam(60, length, ("channel", 0.04, 0.06, 0.003))
        .with_support(ROOT)
        .with_support(ALL, ["ux", "rz", "uy"])
    )
    exact = roots(determinant, 1, 100, 3)
    assert frequencies(model, 3) == pytest.approx(exact, rel=0.01)
    uncoupled = 3.516 / length**2 * np.sqrt(200e9 * section.iy / mass) / 2 / np.pi
    assert exact[0] < 0.97 * uncoupled


def test_releases_turn_clamps_into_pins():
    section, mesh = BeamSection(profile("rectangle", 0.02, 0.01), STEEL), beam(30).mesh
    model = (
        Model.on(mesh).with_beams(ALL, section, (0, 1, 0), release=(["ry"], ["ry"])).with_support(ALL, PLANAR)
    )
    model = model.with_support(ROOT).with_support(Selector(x=1.0))
    assert frequencies(model, 3) == pytest.approx(frequencies(pinned(beam(30)), 3), rel=1e-4)


def test_offset_beam_stiffeners_match_a_panel_of_shells(tmp_path):
    skin, blade, height, ys = 0.003, 0.003, 0.03, (0.15, 0.45)
    xs = np.linspace(0, 0.9, 37)
    webs = [surface(lambda x, z, y=y: (x, y, z), xs, np.linspace(0, height, 3), "quad8") for y in ys]
    solid = Model.on(join(plate(0.9, 0.6, 36, 24, "quad8"), *webs)).with_shells(
        ALL, ShellSection.uniform(STEEL, skin)
    )
    mixed = Model.on(join(plate(0.9, 0.6, 72, 48), *(line((0, y, 0), (0.9, y, 0), 72) for y in ys)))
    stiffener = BeamSection(profile("rectangle", blade, height), STEEL, (0, height / 2))
    mixed = mixed.with_shells(ALL, ShellSection.uniform(STEEL, skin)).with_beams(ALL, stiffener, (0, 1, 0))
    solid, mixed = (model.with_support(ROOT).with_support(Selector(x=0.9)) for model in (solid, mixed))
    assert frequencies(mixed) == pytest.approx(calculix(solid, tmp_path), rel=0.03)


def test_effective_masses_of_a_cantilever():
    baseline = BuiltinSolver(beam(40).with_support(ROOT).with_support(ALL, PLANAR)).baseline(3)
    assert baseline.effective_mass[:, 2] == pytest.approx([0.6131, 0.1883, 0.0647], abs=1e-3)
    assert baseline.node_mass.sum() == pytest.approx(8000 * 0.02 * 0.01)
    assert baseline.centre_of_gravity == pytest.approx([0.5, 0, 0], abs=1e-12)
    assert not baseline.is_local.any()
