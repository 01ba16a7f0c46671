"""MAPDL's real files and PyMAPDL's real client. No MAPDL runs here, unless EFT_FE_LIVE_MAPDL is set."""

import inspect
import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Queue

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jointed import arm_as_beam, post_as_beam
from peers import module, shared
from structures import ROOT, beam, rotated, shaped
from test_meshes import mangled
from test_reanalysis import Edit, linked

import eft_fe_plugin as eft
from fe_models import (
    ALL,
    AddedMass,
    Crack,
    Delamination,
    InputError,
    Material,
    Model,
    Ply,
    Probes,
    Removal,
    Scenario,
    Selector,
    ShellSection,
    SolverError,
    SpringLoss,
    StiffnessLoss,
    ThicknessLoss,
)  # fmt: skip
from fe_models.catalog.trials import TRIALS
from fe_models.elements.diagnosis import factor_model
from fe_models.elements.restating import Restated
from fe_models.formats.ansys.apdl import commands
from fe_models.formats.ansys.archive import read_archive
from fe_models.formats.ansys.database import Database
from fe_models.formats.ansys.deck import Decks
from fe_models.formats.ansys.elements import axes_of
from fe_models.formats.ansys.results import ModalResult, read_result
from fe_models.linalg.lanczos import Lanczos
from fe_models.model.joints import Joints
from fe_models.pairing import mac
from fe_models.solvers.bundled import BuiltinSolver
from fe_models.solvers.result_files import FromResults

HEX = [32.139516, 32.139516, 145.478390, 173.455794, 173.455794, 254.851124]
SHELL = [111.562994, 1116.620739, 1428.652372, 2820.054415, 4025.388039, 5435.689049]


def frequencies(model, count=6):
    """Without the checks of a user's model, to which a removed element would be one without a section."""
    return np.sqrt(Lanczos(factor_model(Restated(model))).lowest(count).values[:count]) / (2 * np.pi)


def data(name):
    return shared(f"mapdl/{name}")


@pytest.mark.parametrize(
    ("name", "hertz"),
    [
        ("shell181_modal_distributed/file0.rst", SHELL),
        ("beam4_blade_modal_distributed/beam3_0.rst", [0.388845, 0.739088, 1.069082, 2.063816]),
        ("solid186_cantilever_modal/hex_201.rst", HEX),
        ("solid186_cantilever_modal/beam_modal_cantilever.rst", HEX),
    ],
)
def test_real_results_read_to_their_frequencies(name, hertz):
    result = read_result(data(name))
    shapes = result.on(result.model())
    assert result.frequencies == pytest.approx(hertz, rel=2e-6)
    if "blade" in name:
        with np.load(data(name).with_name("ans_xdisp.npz")) as reference:
            recorded = next(values for values in reference.values() if values.dtype.kind == "f")
        assert shapes[0, ~np.isnan(result.shapes[0, :, 0]), 0] == pytest.approx(
            recorded.ravel()[:93], abs=1e-9
        )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("beam188_static/post_beam_result_01.rst", "static"),
        ("shell181_static/shell181_box.rst", "static"),
        ("cyclic_modal_rotated_nodes/file_cyclic.rst", "cyclic"),
        ("shell181_modal_distributed/file1.rst", "one part of a split result"),
        ("beam4_blade_modal_distributed/beam3_1.rst", "one part of a split result"),
        ("cdb_and_decks/class40.cdb", "no MAPDL result"),
    ],
)
def test_other_results_are_refused_by_name(name, cause):
    with pytest.raises(InputError, match=cause):
        read_result(data(name))


@pytest.mark.parametrize("kept", [0, 0.4, 0.9])
def test_a_truncated_result_is_refused(kept, tmp_path):
    whole = data("solid186_cantilever_modal/hex_201.rst").read_bytes()
    (tmp_path / "cut.rst").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=r"damaged|cut short"):
        read_result(tmp_path / "cut.rst")


def test_the_bundled_solver_matches_mapdl_on_its_own_mesh():
    result = read_result(data("shell181_modal_distributed/file0.rst"))
    model = Model.on(result.model().mesh).with_shells(
        ALL, ShellSection.uniform(Material(2e11, 0.3, 7850), 0.001)
    )
    ours = BuiltinSolver(model.with_support(Selector(ids=(158,)))).baseline(8)
    likeness = mac(
        result.on(model)[1:, :, 1],
        ours.shapes[..., 1] * (np.abs(ours.shapes[..., 1]).max(1, keepdims=True) > 1e-6),
    )
    assert likeness.max(1).min() > 0.999
    assert ours.frequencies[likeness.argmax(1)] == pytest.approx(SHELL[1:], rel=1e-3)


def test_nodal_angles_turn_in_the_documented_order():
    assert axes_of([90, 90, 0]) == pytest.approx(np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]))
    assert axes_of([0, 0, 90])[0] == pytest.approx([0, 0, -1])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("minimal_plate.cdb", "16 CONTA175 elements; 2 TARGE170"),
        ("pcb_mesh_file.cdb", "1510 SOLID186 elements; 1363 TARGE170"),
        ("etblock.cdb", "1 SHELL181 elements with no section"),
    ],
)
def test_what_the_bundled_solver_lacks_is_refused_by_name_and_count(name, cause):
    with pytest.raises(InputError, match=cause):
        eft.modes(data(f"cdb_and_decks/{name}"))


def test_a_workbench_deck_solves_like_the_plate_that_it_is():
    found = eft.modes(data("cdb_and_decks/flat_plate_input.dat"), 1).frequencies_hz[0]
    assert found == pytest.approx(
        3.47 / (2 * np.pi * 0.01**2) * np.sqrt(2e11 * 1e-6 / 12 / 0.91 / 7850), rel=0.02
    )


def test_the_boat_hull_is_mapped_and_gets_a_layout():
    model = read_archive(path := data("cdb_and_decks/class40.cdb"))
    nodes = model.mesh.node_ids[model.mesh.nodes_of(model.mesh.element_sets["HULL_ALL"])][::250]
    tables = {
        "model": {"mesh": str(path)},
        "sensors": [{"nodes": {"ids": nodes.tolist()}, "direction": "normal"}],
        "measurement": {"snr_db": 60, "fits": 10},
        "sweep": {"patch": {"share": 0.1}, "losses": [0.2, 0.8]},
    }
    study = eft.Study.from_dict(tables)
    assert study.run().detectability.coverage.detectable_share > 0.5
    assert len(eft.place(study, 6).sensors) == 6


def test_a_damage_study_on_the_boat_hull_runs_to_a_picture(tmp_path):
    model = read_archive(path := data("cdb_and_decks/class40.cdb"))
    assert (len(model.mesh.points), model.mesh.is_surface.sum(), model.mesh.is_line.sum()) == (4147, 3995, 88)
    nodes = model.mesh.node_ids[model.mesh.nodes_of(model.mesh.element_sets["HULL_ALL"])][::250]
    tables = {
        "model": {"mesh": str(path)},
        "sensors": [{"nodes": {"ids": nodes.tolist()}, "direction": "normal"}],
        "scenarios": [{"name": "bulkhead", "damage": [{"elements": {"set": "bulkhead_all"}, "loss": 0.8}]}],
        "measurement": {"snr_db": 60, "fits": 10},
    }
    result = eft.run(eft.Study.from_dict(tables), tmp_path)
    assert result.scenarios[0].detection_rate > 0.9
    assert result.grid["scenario_1_damage"].sum() == 231
    assert (tmp_path / "verdict.png").stat().st_size > 20_000


def laminated(cell):
    carbon = Material(1.4e11, 0.3, 1550, 9e9, (5e9, 4e9, 3e9))
    section = ShellSection(tuple(Ply(carbon, 0.001, angle) for angle in (30, -45, 0)), offset=0.002)
    return shaped("dome", 6, 5, cell).with_shells(
        ALL, section, (0.3, 0.1, 1 if cell in ("quad", "triangle") else 0)
    )


def jointed():
    model = beam(12, shape=("channel", 0.03, 0.05, 0.004), offset=(0.01, 0.02)).with_support(ROOT)
    model = model.with_beams(Selector(x=(0.5, 1)), model.section(0), (0, 1, 1), release=(["ry"], []))
    model = model.with_spring(
        "skew", Selector(x=1.0), {"ux": 1e5, "uz": 1e4, "ry": 50}, axes=[(1, 1, 0), (0, 1, 1)]
    )
    model = model.with_spring("bolt", Selector(x=0.25), {"uy": 1e5, "rz": 1e2}, Selector(x=0.75))
    return model.with_mass(Selector(x=0.75), 0.5, [[0.02, 0.005, 0], [0.005, 0.01, 0], [0, 0, 0.01]])


PATCH = Selector(x=(0.2, 0.45), y=(0, 0.3))
DECKS = {
    **{
        cell: (
            lambda cell=cell: laminated(cell),
            [Delamination(PATCH, 1), ThicknessLoss(Selector(x=(0, 0.15)), 0.2)],
        )
        for cell in ("quad", "triangle", "quad8", "triangle6")
    },
    **{
        shape[0]: (
            lambda shape=shape: rotated(
                beam(8, shape=shape, cell="line3", offset=(0.01, -0.02)).with_support(ROOT)
            ),
            [StiffnessLoss(Selector(ids=(1,)), 0.5)],
        )
        for shape in [
            ("circle", 0.01),
            ("tube", 0.02, 0.003),
            *((s, 0.04, 0.06, 0.004, 0.003) for s in ("box", "i", "t", "l")),
        ]
    },
    "linked": (
        linked,
        [SpringLoss("root", 0.5, ["ry"]), AddedMass(Selector(x=1.0), 2.0), Removal(Selector(ids=(40,)))],
    ),
    "arm": (
        lambda: arm_as_beam("quad8", 4, 0.002),
        [StiffnessLoss(Selector(x=(0.3, 0.45), y=(0, 0.2)), 0.5)],
    ),
    "post": (lambda: post_as_beam("triangle", 4), [ThicknessLoss(Selector(x=(0.1, 0.2)), 0.3)]),
    "jointed": (jointed, [Removal("bolt"), SpringLoss("skew", 0.5)]),
    "cracked": (TRIALS["beam"], [Crack((0.23, 0, 0), 0.5), Crack((0.5, 0, 0), 0.3, "+y")]),
    "tower": (lambda: eft.Study.builtin("tower").model, [Removal(Selector(set="braces", near=(0, 2, 4)))]),
}


def decks_of(name):
    make, damage = DECKS[name]
    model = make()[0] if name == "cracked" else make()
    return [
        (scenario.apply(model), Decks(model).deck(scenario))
        for scenario in (Scenario("baseline"), Scenario("damaged", damage))
    ]


@pytest.mark.parametrize("name", DECKS)
def test_a_deck_reads_back_to_the_same_frequencies(name, tmp_path):
    standin, peer = module("standin"), module("mapdl_archive")
    for model, deck in decks_of(name):
        (path := tmp_path / "deck.cdb").write_text(deck.text(10))
        back, theirs = read_archive(path), peer.Archive(str(path), parse_vtk=False)
        assert frequencies(back) == pytest.approx(frequencies(model), rel=1e-5)
        assert theirs.nodes == pytest.approx(back.mesh.points, abs=1e-12)
        assert {int(row[8]): row[10:].tolist() for row in theirs.elem} == {
            n: row[5:] for n, row in Database(deck.text(10)).elements.items()
        }
        deck.check(standin.answers(deck.text(10)))
    assert deck.reports


@pytest.mark.parametrize("name", ["quad8", "linked", "jointed", "cracked"])
def test_damage_added_to_an_archive_reads_back_too(name, tmp_path):
    (tmp_path / "own.cdb").write_text(decks_of(name)[0][1].text(10))
    model = read_archive(tmp_path / "own.cdb")
    damage = [
        StiffnessLoss(Selector(x=(0, 0.3)), 0.4),
        ThicknessLoss(Selector(x=(0.55, 0.7)), 0.2),
        AddedMass(Selector(near=(1, 0, 0)), 1.0),
    ]
    damage += [SpringLoss(spring.name, 0.5) for spring in model.springs[:1]] + [Crack((0.45, 0, 0), 0.4)] * (
        name == "cracked"
    )
    deck = Decks(model).deck(scenario := Scenario("damaged", damage))
    (tmp_path / "damaged.dat").write_text(deck.text(10))
    assert frequencies(read_archive(tmp_path / "damaged.dat")) == pytest.approx(
        frequencies(scenario.apply(model)), rel=1e-5
    )
    deck.check(module("standin").answers(deck.text(10)))


def test_damage_reaches_layers_that_name_their_own_material():
    model = read_archive(data("shell281_static_deck_pair/ds.dat"))
    text = Decks(model).deck(Scenario("half", [StiffnessLoss(ALL, 0.5)])).text(10)
    known = Database(text)
    layers = known.sections[known.elements[1][3]].data
    assert [known.materials[int(layer[1])][name] for layer in layers for name in ("EX", "GXY")] == [
        2e10,
        2.5e9,
    ] * 3
    assert known.fixed == Database(data("shell281_static_deck_pair/ds.dat").read_text()).fixed
    assert len(re.findall(r"(?im)^solve", text)) == 1
    assert not re.search(r"(?im)^(/eof|/batch|cdwrite)", text)


ARCHIVE = """/PREP7
ET,1,BEAM188 $ ET,2,MASS21,,,2 $ ET,3,COMBIN14 $ ET,4,184,1
MP,EX,1,2e11 $ MP,PRXY,1,0.3 $ MP,DENS,1,8000
SECTYPE,1,BEAM,RECT
SECDATA,0.02,0.01
N,1 $ N,2,0.5 $ N,3,1 $ N,4,1,0.3 $ N,5,0.5,0,-1 $ N,6,1,0.3 $ N,7,1.2,0,0,90
E,1,2 $ E,2,3
kk=4e3
R,2,1.5 $ R,3,kk
TYPE,2 $ REAL,2 $ E,6
TYPE,3 $ REAL,3 $ E,2,5
JOINT
CP,NEXT,UX,4,6 $ CP,NEXT,UY,4,6
CE,R5.0,DEFI,2,1,0.0
CE,R5.0,NODE,4,UZ,1.0,6,UZ,-1.0
CERIG,3,7
D,7,UX
NSEL,S,LOC,X,0 $ NSEL,A,NODE,,5 $ D,ALL,ALL $ ALLSEL
"""


@pytest.mark.parametrize("joint", ["CERIG,3,4", "TYPE,4 $ E,3,4"])
def test_joints_of_an_archive_against_the_same_model_built_here(joint, tmp_path):
    (tmp_path / "a.cdb").write_text(ARCHIVE.replace("JOINT", joint))
    read = read_archive(tmp_path / "a.cdb")
    at = [Selector(ids=(n,)) for n in range(8)]
    model = (
        Model.on(read.mesh)
        .with_beams(ALL, beam().section(0), (0, 1, 0))
        .with_support(at[1])
        .with_mass(at[4], 1.5)
    )
    model = model.with_link("arm", "rigid", at[4], at[3]).with_spring("prop", at[2], {"uz": 4e3})
    assert frequencies(read, 4) == pytest.approx(
        frequencies(model.with_equation("roller", [(at[3], "uy", 1), (at[3], "rz", 0.2)]), 4)
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("PSTRES,ON", "preload"),
        ("CEINTF", "1 CEINTF commands"),
        ("ASEL,S,,,1 $ NSLA $ D,ALL,UZ", "NSLA"),
        ("TB,ANEL,1", "TB,ANEL"),
        ("/INPUT,more,inp", "another file"),
        ("*DO,i,1,2\nD,i,UY\n*ENDDO", "1 D commands"),
    ],
)
def test_what_would_change_the_modes_is_never_dropped(line, cause, tmp_path):
    (tmp_path / "a.cdb").write_text(ARCHIVE.replace("JOINT", "CERIG,3,4") + line)
    with pytest.raises(InputError, match=cause):
        eft.modes(tmp_path / "a.cdb")


@settings(max_examples=400, deadline=None, derandomize=True)
@given(data=st.data(), written=st.booleans())
def test_a_mangled_archive_is_read_or_refused(data, written, tmp_path_factory):
    text = (
        Decks(beam(2).with_mass(ALL, 1)).deck(Scenario("")).text(4)
        if written
        else ARCHIVE.replace("JOINT", "RBE3,4,UXYZ,ALL")
    )
    (path := tmp_path_factory.getbasetemp() / "mangled.cdb").write_text(mangled(text, data))
    try:
        assert read_archive(path).present.all()
    except InputError as error:
        assert "mangled.cdb" in str(error)


def test_every_command_and_label_is_in_pymapdls_help_or_ansyss_decks():
    core = module("ansys.mapdl.core")
    methods = {
        m[1].upper(): f
        for _, f in inspect.getmembers(core.commands.Commands)
        if (m := re.search(r"Command: `(\S+) <", f.__doc__ or ""))
    }
    methods = {name.replace("\\", ""): method for name, method in methods.items()}
    verification = "\n".join(
        p.read_text("latin-1").upper()
        for p in (Path(core.__file__).parent / "examples" / "verif").glob("*.dat")
    )
    archive = data("cdb_and_decks/class40.cdb").read_text()
    solid = Decks(read_archive(data("solid186_cantilever_modal/HexBeam.cdb"))).deck(
        Scenario("a", [StiffnessLoss(Selector(set="ECOMP1"), 0.1), Removal(Selector(ids=(40,)))])
    )
    own = [deck.text(10) for name in DECKS for _, deck in decks_of(name)] + [
        solid.text(10).split("FINISH\n/PREP7")[-1]
    ]
    for command in {c.text.split("\n")[0] for text in own for c in commands(text) if c.name != "*SET"}:
        name, *fields = command.split(",")
        if name in ("NBLOCK", "EBLOCK", "CMBLOCK") or command.startswith("N,R5"):
            assert re.search(f"(?m)^{name},", archive)
            continue
        assert len(fields) <= len(inspect.signature(methods[name]).parameters) - 2, command
        for word in (field for field in fields if re.fullmatch("[A-Z]+", field) and name != "/TITLE"):
            if name == "*GET" and word in ("EX", "DENS"):
                assert re.search(rf"\b{word}\b", methods["MP"].__doc__)  # *GET takes any label of MP
                continue
            if name == "SECTYPE" and word in ("HREC", "CHAN", "CTUBE", "I", "L", "T"):
                continue  # PyMAPDL's help omits the beam subtypes; these are on the SECDATA page of Ansys's reference
            assert re.search(rf"\b{word}\b", methods[name].__doc__.upper()) or re.search(
                rf"(?m)^ *{re.escape(name[:4])}.*\b{word}\b", verification
            ), command


def test_names_cannot_become_apdl():
    evil = "a$/CLEAR,'x'\n/SYS,rm\r!%b%"
    model = beam(2).with_spring(evil, ROOT, {"uz": 1.0})
    model = replace(model, mesh=replace(model.mesh, element_sets={evil: np.array([0]), "all": np.array([1])}))
    deck = Decks(model).deck(Scenario(evil, [SpringLoss(evil, 0.5)]))
    assert not re.search(r"[$'!\r]|/SYS|/CLEAR|CMBLOCK,ALL,", deck.text(4))
    assert re.fullmatch("[a-z0-9-]+", deck.name)


@pytest.fixture
def solid():
    """The archive, result and output of one real solve, and a study of it."""
    folder = data("solid186_cantilever_modal")
    tables = {
        "model": {"mesh": str(folder / "HexBeam.cdb"), "solver": "mapdl"},
        "supports": [{"nodes": {"z": 0.0}}],
        "sensors": [{"at": [0, 0, z], "direction": axis} for z in (2, 3, 5) for axis in "xy"],
        "measurement": {"modes": [1, 2, 3], "fits": 5},
        "scenarios": [
            {"name": f"loss {n}", "damage": [{"elements": {"set": "ECOMP1"}, "loss": n / 10}]}
            for n in (1, 2, 3)
        ],
    }
    return tables, folder / "hex_201.rst", folder / "solve.out"


def live(solid, folder, faults=None):
    standin = module("standin")
    process = standin.Process(folder, *solid[1:], faults)
    return process, {"mapdl": standin.connect(process), "clear": True}


def test_a_live_run_retries_a_drop_and_leaves_the_instance_open(solid, tmp_path, caplog):
    process, options = live(solid, tmp_path, {3: "drop"})
    with pytest.raises(InputError, match="clear=True"):
        eft.Study.from_dict(solid[0]).run(mapdl=options["mapdl"])
    assert not any("/CLEAR" in command for command in process.commands)
    result = eft.Study.from_dict(solid[0]).run(**options)
    assert result.scenarios[2].frequencies_hz == pytest.approx(HEX[:3])
    assert (process.solves, process.exited, process.job) == (5, False, "file")
    assert "3 solves to do: about" in caplog.text


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("error", "zero determinant"),
        ("undamaged", "did not take.*of element"),
        ("no result", "no usable result"),
    ],
)
def test_a_fault_is_ours_and_a_rerun_resumes(solid, tmp_path, fault, cause):
    study = eft.Study.from_dict(solid[0])
    with pytest.raises(SolverError, match=cause):
        eft.sweep(study, tmp_path / "out", **live(solid, tmp_path / "first", {4: fault})[1])
    process, options = live(solid, tmp_path / "second")
    eft.sweep(study, tmp_path / "out", **options)
    assert process.solves == 2  # the baseline, and the scenario that failed
    assert len(eft.read_table(tmp_path / "out" / "modes.csv").observations) == 4


def test_a_pool_shares_the_solves(solid, tmp_path):
    class Pool(Queue):
        next_available = Queue.get

        def __len__(self):
            return 2

        @contextmanager
        def next(self):
            yield (mapdl := self.get())
            self.put(mapdl)

    assert {"next", "next_available", "__len__"} <= set(dir(module("ansys.mapdl.core").MapdlPool))
    pool, members = Pool(), [live(solid, tmp_path / name) for name in "ab"]
    for _, options in members:
        pool.put(options["mapdl"])
    eft.sweep(eft.Study.from_dict(solid[0]), tmp_path / "out", mapdl=pool, clear=True)
    assert sorted(process.solves for process, _ in members) in ([2, 2], [1, 3])


def test_offline_decks_come_back_into_the_study(solid, tmp_path):
    tables, result, output = solid
    paths = eft.decks(eft.Study.from_dict(tables), tmp_path)
    study = eft.Study.from_dict(tables | {"mapdl": {"decks": str(tmp_path)}})
    with pytest.raises(InputError, match="run its deck"):
        study.run()
    for path in paths:
        shutil.copy(result, path.with_suffix(".rst"))
        path.with_suffix(".out").write_text(
            module("standin").answers(path.read_text()) + "\n" + output.read_text()
        )
    assert study.run().frequencies_hz == pytest.approx(HEX[:3])
    with pytest.raises(InputError, match="the study has changed"):
        study.changed(scenarios=[{"name": "loss 1", "damage": [{"elements": "all", "loss": 0.1}]}]).run()


def test_existing_results_go_straight_to_detection_and_pictures(solid, tmp_path):
    tables, result, _ = solid
    scenarios = [{"name": "again", "result": str(result.with_name("beam_modal_cantilever.rst"))}]
    found = eft.run(
        eft.Study.from_dict(
            tables | {"model": {"mesh": str(result)}, "supports": [], "scenarios": scenarios}
        ),
        tmp_path,
    )
    assert found.scenarios[0].mac == pytest.approx([1, 1, 1])
    assert found.scenarios[0].detection_rate < 0.05
    assert (tmp_path / "verdict.png").exists()


class Replay(FromResults):
    """Stands for MAPDL's results: each model solved from scratch, in order of frequency, with any signs."""

    def result(self, scenario, modes):
        model = scenario.apply(self.model)
        found, mesh = BuiltinSolver(model).baseline(modes), model.mesh
        signs = np.random.default_rng(len(scenario.name)).choice([-1, 1], (len(found.frequencies), 1, 1))
        return ModalResult(
            Path("replay.rst"), found.frequencies, 0, mesh.node_ids, mesh.points, signs * found.shapes, [], {}
        )


def test_damaged_results_are_paired_through_a_crossing():
    model = beam(20, shape=("rectangle", 0.01, 0.0105)).with_support(ROOT)
    scenarios = [Scenario("cracked", [Crack((0.02, 0, 0), 0.7, "+z")])]
    modes, probes = np.arange(4), Probes.at(np.array([7, 20]))
    replay, bundled = Replay(model), BuiltinSolver(model)
    (theirs,), (ours,) = (solver.solve(scenarios, modes, probes) for solver in (replay, bundled))
    intact = [solver.baseline(4).at(modes, probes) for solver in (replay, bundled)]
    signs = np.sign((intact[0].shapes * intact[1].shapes).sum(1, keepdims=True))
    assert theirs.frequencies[1] < 0.9 * intact[0].frequencies[0] < theirs.frequencies[0]
    assert theirs.frequencies == pytest.approx(ours.frequencies, rel=1e-6)
    assert theirs.shapes * signs == pytest.approx(ours.shapes, abs=1e-4)
    assert np.abs(theirs.shapes - intact[0].shapes).max() > 0.05
    assert theirs.mac == pytest.approx(ours.mac, abs=0.01)


def test_an_archive_keeps_its_own_joints_but_those_of_the_study_are_spread(tmp_path):
    text = Decks(arm_as_beam("quad8", 4)).deck(Scenario("")).text(4)
    (tmp_path / "spread.cdb").write_text(text)
    assert not Joints(read_archive(tmp_path / "spread.cdb")).radii
    (tmp_path / "bare.cdb").write_text(BARE_JOINT)
    bare = read_archive(tmp_path / "bare.cdb")
    assert not Joints(bare).radii
    assert re.search("held only by.*: node 3", "\n".join(eft.modes(tmp_path / "bare.cdb", 1).parts))
    assert list(Joints(bare.with_mass(Selector(ids=(2,)), 1, (0, 0, 0.1))).radii) == [1]


BARE_JOINT = """/PREP7
ET,1,181 $ ET,2,188 $ MP,EX,1,2e11 $ MP,PRXY,1,0.3 $ MP,DENS,1,8000
SECTYPE,1,SHELL $ SECDATA,0.01 $ SECTYPE,2,BEAM,RECT $ SECDATA,0.02,0.01
N,1 $ N,2,1 $ N,3,1,1 $ N,4,0,1 $ N,5,2,1
E,1,2,3,4 $ TYPE,2 $ SECNUM,2 $ E,3,5
D,1,ALL $ D,4,ALL
"""


def test_a_change_that_a_deck_cannot_make_to_an_archive_is_refused(tmp_path):
    (tmp_path / "bare.cdb").write_text(BARE_JOINT)
    freed = Scenario("freed", [Edit(lambda model: model.assigned([0], fixed=False))])
    with pytest.raises(InputError, match="a support of an archive cannot be"):
        Decks(read_archive(tmp_path / "bare.cdb")).deck(freed)


def test_doctor_says_what_is_there():
    states = {row["item"]: row["state"] for row in eft.doctor()}
    assert states["numpy"] == "ok"
    assert "MAPDL" in states or "MAPDL, beam" in states


@pytest.mark.skipif(
    not os.environ.get("EFT_FE_LIVE_MAPDL"), reason="opt in with EFT_FE_LIVE_MAPDL=1 where MAPDL is licensed"
)
def test_a_live_mapdl_agrees_with_the_bundled_solver():
    assert [row["state"] for row in eft.doctor() if row["item"].startswith("MAPDL")] == ["ok", "ok"]
