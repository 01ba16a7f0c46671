"""Study files and the built-in studies, against the independent answers for them."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from peers import module
from structures import shaped

from eft_fe_plugin import Study, init, modes, reproduce
from fe_models import InputError, Probes, Scenario, Selector, StiffnessLoss
from fe_models.catalog import MESHES
from fe_models.solvers.bundled import BuiltinSolver

REFERENCES = {  # CalculiX S8R, extrapolated, for the spar; OpenSees for the frame
    "spar": (
        Selector(x=(0, 0.0706)),
        3e-3,
        [5.5099, 23.369, 56.339, 106.20, 134.16, 172.45],
        [4.9730, 21.162, 52.824, 101.81, 119.95, 166.25],
    ),
    "frame": (
        Selector(set="left_1"),
        1e-4,
        [53.927925, 156.853251, 236.147141, 917.309976, 950.895419, 981.456583],
        [49.360764, 149.799825, 233.658576, 710.589229, 920.593009, 958.662853],
    ),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_against_the_references_intact_and_damaged(name):
    elements, tolerance, intact, damaged = REFERENCES[name]
    scenario, solver = Scenario("", [StiffnessLoss(elements, 0.5)]), BuiltinSolver(Study.builtin(name).model)
    (found,) = solver.solve([scenario], np.arange(9), Probes.at(np.array([0])))
    assert solver.baseline(6).frequencies == pytest.approx(intact, rel=tolerance)
    assert np.sort(found.frequencies)[:6] == pytest.approx(damaged, rel=tolerance)


@pytest.mark.parametrize("name", MESHES)
def test_a_handed_out_study_is_the_built_in_one(name, tmp_path):
    study = Study.from_file(init(name, tmp_path / "with space é"))
    assert modes(study, 3).frequencies_hz == pytest.approx(modes(name, 3).frequencies_hz, rel=1e-9)
    assert study.sensors == Study.builtin(name).sensors
    assert study.listed
    with pytest.raises(InputError, match="exists already"):
        init(name, tmp_path / "with space é")


def test_the_tower_against_opensees():
    """OpenSees gets each section in its principal axes, and a truss's mass as ours: spread along it."""
    ops, model = module("openseespy.opensees"), Study.builtin("tower").model
    ops.wipe()
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    for node, point in enumerate(model.mesh.points.tolist(), 1):
        ops.node(node, *point)
    for point in model.masses:
        ops.mass(point.node + 1, *[point.mass] * 3, 0, 0, 0)
    ops.uniaxialMaterial("Elastic", 1, 2.1e11)
    for tag, frame in enumerate(model.beam_frames(np.arange(len(model.present))), 1):
        shape, ends = model.section(tag - 1).profile, (model.mesh.cells[tag - 1, :2] + 1).tolist()
        if model.section(tag - 1).truss:
            ops.element("Truss", tag, *ends, shape.area, 1, "-rho", 7850 * shape.area, "-cMass", 1)
            continue
        major, minor, angle = shape.principal
        ops.geomTransf(
            "Linear",
            tag,
            *(np.cos(np.radians(angle)) * frame[2] - np.sin(np.radians(angle)) * frame[1]).tolist(),
        )
        constants = shape.area, 2.1e11, 2.1e11 / 2.6, shape.torsion, major, minor
        ops.element("elasticBeamColumn", tag, *ends, *constants, tag, "-mass", 7850 * shape.area, "-cMass")
    for i, spring in enumerate(model.springs):
        ops.node(1000 + i, *model.mesh.points[spring.nodes[0]].tolist())
        ops.fix(1000 + i, *[1] * 6)
        for dof, stiffness in enumerate(spring.stiffness.tolist()):
            ops.uniaxialMaterial("Elastic", 10 + 6 * i + dof, stiffness)
        ops.element(
            "zeroLength",
            1000 + i,
            1000 + i,
            spring.nodes[0] + 1,
            "-mat",
            *range(10 + 6 * i, 16 + 6 * i),
            "-dir",
            *range(1, 7),
        )
    assert modes("tower", 6).frequencies_hz == pytest.approx(np.sqrt(ops.eigen(6)) / (2 * np.pi), rel=0.01)


def test_the_summary_and_the_choice_of_modes():
    summary, study = modes("beam-cantilever", 3), Study.builtin("beam-cantilever")
    assert summary.mass == pytest.approx(2700 * 7.14 * (0.1 * 0.15 - 0.09 * 0.14))
    assert summary.centre_of_gravity == pytest.approx([3.57, 0, 0], abs=1e-9)
    assert [row[2] for row in summary.effective_mass] == pytest.approx([0.613, 0.188, 0.065], abs=0.003)
    for wanted, numbers in (
        ({"band": [10, 100]}, [2, 3]),
        ({"effective_mass": 0.15, "band": [0, 100]}, [1, 2]),
        ([1, 4], [1, 4]),
    ):
        assert (study.changed(measurement={"modes": wanted}).simulate().modes + 1).tolist() == numbers
    assert len(Study.builtin("tower").changed(measurement={"modes": 1}, sweep=None).simulate().modes) == 2


def test_local_modes_are_skipped_by_name(tmp_path):
    text = init("beam-cantilever", tmp_path).read_text().replace("modes = 3\n", "")
    text += """
[[nodes]]
name = "bob"
at = [3.0, 0.0, -0.2]
[[supports]]
nodes = { set = "bob" }
fix = ["ux"]
[[masses]]
nodes = { set = "bob" }
mass = 0.05
[[springs]]
nodes = { set = "bob" }
to = { near = [3.0, 0.0, 0.0] }
stiffness = { uz = 100.0 }
"""
    simulation = Study.from_dict(tomllib.loads(text), folder=tmp_path).simulate()
    assert (simulation.modes + 1).tolist() == [1, 3, 4]
    assert "local mode 2" in simulation.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("snr_db", "snr_bd", "measurement: unknown key 'snr_bd'; did you mean 'snr_db'"),
        ("young = 6.9e10", 'young = "steel"', "materials.aluminium.young: it should be a valid number"),
        ("density = 2700", "", "materials.aluminium: the key 'density' is missing"),
        (
            'material = "stiff"',
            'material = "stif"',
            "beams #2: unknown material 'stif'; did you mean 'stiff'",
        ),
        ("{ y = 0.0 }", "{ y = 9.0 }", r"supports #2: the selection \{ y = 9.0 \} matches no node"),
        ("[0, 0.177, 0]", "[0, 177, 0]", "sensor 'floor 1'.* from the mesh"),
        ('set = "left_1" }, loss = 0.25', 'set = "left_1" }, loss = 25', "scenario '2 .*write 20% as 0.2"),
        (
            'set = "left_1" }, loss = 0.25',
            'set = "left_1" }, loss = 0.2, remove = true',
            "exactly one of loss, remove",
        ),
        ('set = "floors"', 'set = "flors"', "unknown set 'flors'; did you mean 'floors'"),
        ('elements = "all"', 'elements = { set = "left_1" }', "elements .*no section"),
        ("frame.vtu", "gone.vtu", "gone.vtu: no such file"),
        ('name = "floor 2"', 'name = "Floor 1"', "already"),
        ("[model]", "[model", "not a valid study file.*line 4"),
        ("baselines = 50", "baselines = 10", "at least 24 baselines"),
        ("modes = 3", "modes = 100000", "measurement.modes"),
    ],
)
def test_mistakes_are_named(old, new, message, tmp_path):
    path = init("frame", tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"frame.toml: .*{message}"):
        Study.from_file(path).run()


def test_normal_sensors_ignore_flipped_cells_and_idle_sensors_are_named():
    model = shaped("dome", 6, 5)
    cells = model.mesh.cells.copy()
    cells[::3, :4] = cells[::3, 3::-1]
    sensors = [{"nodes": "all", "direction": "normal"}, {"name": "again", "node": 20, "direction": "normal"}]
    clean, mixed = (
        Study.from_dict({"sensors": sensors, "scenarios": [{"name": "a"}]}, m)
        for m in (model, replace(model, mesh=replace(model.mesh, cells=cells)))
    )
    assert np.allclose(*([sensor.direction for sensor in study.sensors] for study in (clean, mixed)))
    held, twice = mixed.simulate().notes
    assert "a support holds the sensors s1 1," in held
    assert "s1 20 and again both went to node 20" in twice


def test_a_study_as_windows_saves_it(tmp_path):
    path = init("frame", tmp_path / "meshes")
    text = path.read_text().replace('"frame.vtu"', r"'meshes\frame.vtu'").replace("floor 1", "étage 1")
    for encoding in "utf-8-sig", "cp1252", "utf-16":
        (tmp_path / "study.toml").write_text(text, encoding, newline="\r\n")
        assert Study.from_file(tmp_path / "study.toml").sensors[0].name == "étage 1"


def test_a_uniform_change_of_modulus_alarms_at_the_false_alarm_rate():
    scenarios = [{"name": "cold", "damage": [{"elements": "all", "loss": -0.2}]}]
    result = Study.builtin("frame").changed(scenarios=scenarios).run()
    assert result.scenarios[0].detection_rate < 0.015
    assert result.scenarios[0].frequencies_hz == pytest.approx(np.sqrt(1.2) * np.array(result.frequencies_hz))


def test_sweeps_by_member_spring_set_radius_and_chance():
    tower = Study.builtin("tower")
    for table, places in (
        ({"patch": "member"}, 128),
        ({"patch": "spring"}, 4),
        ({"patch": {"sets": ["legs"]}}, 1),
        ({"patch": "element"}, 224),
    ):
        assert len(tower.changed(sweep=table).sweep.places) == places
    assert (tower.changed(sweep={"patch": {"radius": 3.0}}).sweep.owners >= 0).all()
    first, again, other = (
        list(tower.changed(sweep={"random": 9}, measurement={"seed": seed}).sweep) for seed in (1, 1, 2)
    )
    assert first == again != other
    springs = tower.changed(sweep={"patch": "spring"}, measurement={"fits": 5}).run()
    assert all(place.smallest_detectable_loss < 0.5 for place in springs.detectability.places)


def test_reproduce_puts_the_papers_beside_ours(tmp_path):
    found = reproduce(tmp_path, quick=True)
    paper, evt, default = (
        np.mean([getattr(row, name) for row in found.false_alarms]) for name in ("paper", "evt", "default")
    )
    assert len(found.false_alarms) == 24
    assert default < 0.015 < 0.05 < paper < evt
    assert [row.mode for row in found.composite] == [1, 2, 3, 4, 5]
    assert len(list(tmp_path.glob("*.png"))) == 10
