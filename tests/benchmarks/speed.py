"""Speed beside the peers: python tests/benchmarks/speed.py [PART ...]. Needs the extras peers and benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import rivals
import tomli_w
from nastran_decks import CLAMP, SKIN, deck
from peers import calculix_solid_deck, run_calculix
from structures import ROOT, cantilever_plate, shaped, shells
from synthetic import measure, sines
from test_measured import write_table

import eft_fe_plugin as eft
from fe_models import Mesh, Probes
from fe_models.formats.meshio_files import write_mesh
from fe_models.formats.registry import read_model
from fe_models.solvers.bundled import BuiltinSolver

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
LAUNCHER = """
import resource, subprocess, sys, time
start, done = time.perf_counter(), subprocess.run(sys.argv[1:], capture_output=True)
assert done.returncode in (0, 3), done.stderr
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def best(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments):
    """Seconds and peak GB of one whole process. It starts from a small one, whose peak it would inherit."""
    words = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "eft_fe_plugin", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(words, cwd=FOLDER).split()))


def bracket(size):
    """An angle bracket with a rib and two holes, in ten-node tetrahedra from gmsh."""
    import gmsh

    gmsh.initialize()
    gmsh.option.setNumber("General.Terminal", 0)
    cad = gmsh.model.occ
    legs = [
        cad.addBox(0, 0, 0, 0.3, 0.12, 0.03),
        cad.addBox(0, 0, 0, 0.03, 0.12, 0.2),
        cad.addBox(0, 0.05, 0, 0.15, 0.02, 0.1),
    ]
    body, _ = cad.fuse([(3, legs[0])], [(3, tag) for tag in legs[1:]])
    cad.cut(
        body,
        [
            (3, cad.addCylinder(0.24, 0.06, -1, 0, 0, 2, 0.025)),
            (3, cad.addCylinder(-1, 0.06, 0.15, 2, 0, 0, 0.02)),
        ],
    )
    cad.synchronize()
    gmsh.option.setNumber("Mesh.MeshSizeMax", size)
    gmsh.model.mesh.generate(3)
    gmsh.model.mesh.setOrder(2)
    gmsh.write(str(FOLDER / "bracket.msh"))
    gmsh.finalize()
    tables = {
        "model": {"mesh": "bracket.msh"},
        "materials": {"steel": {"young": 2e11, "poisson": 0.3, "density": 8000}},
        "solids": [{"material": "steel"}],
        "supports": [{"nodes": {"z": 0.2}}],
    }
    (FOLDER / "bracket.toml").write_text(tomli_w.dumps(tables))
    return FOLDER / "bracket.toml"


def solids():
    for size in 0.015, 0.0051:
        path = bracket(size)
        model = eft.Study.from_file(path).model
        lines, start = calculix_solid_deck(model, 10), time.perf_counter()
        theirs = run_calculix(FOLDER, lines, 10, threads=os.cpu_count())
        peer, start = time.perf_counter() - start, time.perf_counter()
        ours = eft.modes(path, 10).frequencies_hz
        in_python, (seconds, memory) = time.perf_counter() - start, command("modes", path, "--count", 10)
        print(
            f"{3 * len(model.mesh.points)} DOF, ten modes: CalculiX {peer:.1f} s; {seconds:.1f} s by command in {memory:.1f} GB, {in_python:.1f} s from Python"
        )
        print(
            f"    {peer / seconds:.1f} times faster; the frequencies differ by {np.abs(ours / theirs - 1).max():.0e}"
        )


def decks():
    """pyNastran needs an old NumPy, so PYNASTRAN_PYTHON names the Python of an environment of its own."""
    timed = "import sys, time; from pyNastran.bdf.bdf import read_bdf; start = time.perf_counter(); "
    timed += "read_bdf(sys.argv[1], debug=None); print(time.perf_counter() - start)"
    for side in 50, 500:
        lines = [
            f"GRID    {n + 1:8}        {n // (side + 1) / side:8.5f}{n % (side + 1) / side:8.5f}      0."
            for n in range((side + 1) ** 2)
        ]
        corners = (n + 1 for n in range(side * (side + 1)) if n % (side + 1) < side)
        lines += [f"CQUAD4  {n:8}       1{n:8}{n + side + 1:8}{n + side + 2:8}{n + 1:8}" for n in corners]
        path = FOLDER / "plate.bdf"
        path.write_text(deck([*SKIN, CLAMP]).replace("ENDDATA", "\n".join([*lines, "ENDDATA"])))
        peer = min(
            float(subprocess.check_output([os.environ["PYNASTRAN_PYTHON"], "-c", timed, path]))
            for _ in range(3)
        )
        ours = best(partial(read_model, path))
        print(
            f"{side**2} elements: read in {ours:.2f} s; pyNastran {peer:.2f} s, {peer / ours:.1f} times as long"
        )


def study_file(model, modes=6, **tables):
    write_mesh(model.mesh, FOLDER / "mesh.vtu")
    nodes = np.random.default_rng(0).choice(model.mesh.node_ids[~model.fixed.any(1)], 20, replace=False)
    tables = {
        "model": {"mesh": "mesh.vtu"},
        "materials": {"steel": {"young": 2e11, "poisson": 0.3, "density": 8000}},
        "shells": [{"material": "steel", "thickness": 0.005}],
        "supports": [{"nodes": {"x": 0.0}}],
        "sensors": [{"node": int(node), "direction": "normal"} for node in nodes],
        "measurement": {"modes": list(range(1, modes + 1)), "snr_db": 60},
    } | tables
    (FOLDER / "study.toml").write_text(tomli_w.dumps(tables))
    return FOLDER / "study.toml"


def unstructured():
    """A plate with a hole, in about 10,000 free quads."""
    import gmsh

    gmsh.initialize()
    gmsh.model.occ.cut(
        [(2, gmsh.model.occ.addRectangle(0, 0, 0, 1, 0.6))],
        [(2, gmsh.model.occ.addDisk(0.4, 0.25, 0, 0.12, 0.1))],
    )
    gmsh.model.occ.synchronize()
    for option, value in {
        "General.Terminal": 0,
        "Mesh.MeshSizeMax": 0.0155,
        "Mesh.RecombineAll": 1,
        "Mesh.SubdivisionAlgorithm": 1,
    }.items():
        gmsh.option.setNumber(option, value)
    gmsh.model.mesh.generate(2)
    (tags, points, _), (_, quads) = gmsh.model.mesh.getNodes(), gmsh.model.mesh.getElementsByType(3)
    gmsh.finalize()
    return shells(
        Mesh.from_cells(points.reshape(-1, 3)[np.argsort(tags)], [("quad", quads - 1)]), 0.005
    ).with_support(ROOT)


def solve():
    model = cantilever_plate()
    ours = best(lambda: BuiltinSolver(model).baseline(6))
    (theirs, hertz) = min((rivals.opensees(model, [[]]) for _ in range(3)), key=lambda r: r[0])
    assert np.allclose(hertz, BuiltinSolver(model).baseline(6).frequencies, rtol=2e-3)
    print(f"one solve, 60k: {ours:.2f} s; OpenSeesPy {theirs:.2f} s; {theirs / ours:.1f}x")
    print("eft-fe modes, 60k: {:.1f} s, {:.2f} GB".format(*command("modes", study_file(model))))
    print(
        "eft-fe modes, 250k: {:.1f} s, {:.2f} GB".format(
            *command("modes", study_file(cantilever_plate(260, 160)))
        )
    )


def sweeps():
    rng = np.random.default_rng(1)
    for name, model in (
        ("plate", cantilever_plate()),
        ("curved", shaped("curved", 128, 76)),
        ("unstructured", unstructured()),
    ):
        ids = np.sort(rng.choice(model.mesh.element_ids, 1000, replace=False))
        single = {"elements": {"ids": ids.tolist()}, "patch": "element", "losses": [0.5]}
        patches = {"patch": {"share": 0.02, "overlap": 4}, "losses": [0.1, 0.3, 0.5, 0.7, 0.9]}
        (opensees, first), (expert, second) = (
            peer(model, ids[::334, None] - 1) for peer in (rivals.opensees, rivals.expert)
        )
        assert np.allclose(first, second, rtol=0.02)
        print(
            f"{name}, {6 * len(model.mesh.points)} DOF: OpenSeesPy {opensees:.2f} s, expert's loop {expert:.2f} s a scenario"
        )
        for kind, table, more in (
            ("elements", single, []),
            ("with shapes", single, ["--shapes"]),
            ("patches", patches, []),
        ):
            if kind not in os.environ.get("SWEEPS", kind):
                continue
            path = study_file(model, sweep=table)
            count = len(eft.Study.from_file(path).sweep)
            with tempfile.TemporaryDirectory() as output:
                seconds, memory = command("sweep", path, "-o", output, *more)
            print(
                f"  {count} {kind}: {seconds:.1f} s, {memory:.1f} GB; {count * opensees / seconds:.0f}x and {count * expert / seconds:.0f}x"
            )


def frame():
    study = eft.Study.builtin("frame").changed(
        sweep={"patch": "element", "losses": np.linspace(0.05, 0.9, 14).tolist()}
    )
    scenarios, probes, rows = list(study.sweep), Probes.at(np.array([8, 16, 24])), np.arange(72)[:, None]
    ours = best(lambda: list(BuiltinSolver(study.model).solve(scenarios, np.arange(6), probes))) / len(
        scenarios
    )
    peers = [min(peer(study.model, rows)[0] for _ in range(3)) for peer in (rivals.opensees, rivals.expert)]
    print(
        f"frame: {1e3 * ours:.2f} ms a scenario; OpenSeesPy {1e3 * peers[0]:.1f}, expert's loop {1e3 * peers[1]:.1f}; {min(peers) / ours:.0f}x"
    )


def large():
    path = study_file(cantilever_plate(260, 160), sweep={"patch": "element", "losses": [0.1, 0.25, 0.5]})
    print(
        "every element of the 250k plate at three losses: {:.0f} s, {:.1f} GB".format(
            *command("sweep", path, "-o", "large")
        )
    )


def report():
    from eft_fe_plugin.views import page, reports

    path = study_file(
        cantilever_plate(250, 160), modes=3, sweep={"patch": "element", "losses": [0.3, 0.7, 0.95]}
    )
    print(
        "eft-fe run, 40,000 elements at three losses: {:.0f} s, {:.1f} GB".format(
            *command("run", path, "-o", "report")
        )
    )
    result = eft.Result.load(FOLDER / "report")
    seconds = best(lambda: page.write_report(FOLDER, lambda: reports.run_page(result), result.grid), 1)
    print(
        f"its report with the pictures: {seconds:.1f} s, {(FOLDER / 'report.html').stat().st_size / 1e6:.1f} MB"
    )


def place():
    path = study_file(
        cantilever_plate(),
        modes=3,
        sensors=[],
        sweep={"patch": {"overlap": 10}},
        placement={"directions": ["z"]},
    )
    print(
        "10 sensors on the 60k plate, 500 patches: {:.0f} s, {:.1f} GB".format(
            *command("place", path, "--sensors", 10)
        )
    )


def detector():
    rng = np.random.default_rng(0)
    small, wide, many = (
        measure(sines(*size), rng, n) for n, size in ((50, (3, 5)), (3000, (5, 202)), (10**6, (3, 5)))
    )
    print(f"fit 50 x 3 x 5: {1e3 * best(lambda: eft.fit_detector(small), 10):.1f} ms")
    print(f"fit 3000 x 5 x 202: {best(lambda: eft.fit_detector(wide), 2):.1f} s")
    print(f"check a million: {best(lambda: eft.fit_detector(small).check(many)):.2f} s")
    print(
        f"the spar by the paper's method: {best(lambda: eft.Study.builtin('spar').changed(detector={'method': 'paper'}).run()):.1f} s"
    )


def commands():
    """Each job on a small input and on one of ten times the usual size, by command and from Python."""
    rng = np.random.default_rng(0)
    print(f"--help: {min(command('--help')[0] for _ in range(3)):.2f} s")
    print(f"run spar: {command('run', 'spar')[0]:.1f} s")
    for label, model, count in ("small", cantilever_plate(10, 6), 50), ("tenfold", cantilever_plate(), 5000):
        path = study_file(model, 3, sweep={})
        names = [sensor.name for sensor in eft.Study.from_file(path).sensors]
        shapes = eft.read_table(eft.sweep(path, FOLDER / f"{label}-once") / "modes.csv")
        table = write_table(
            FOLDER / "table.csv", measure(shapes.shapes[0], rng, count), shapes.frequencies[0], names
        )
        saved = FOLDER / "detector.eft"
        jobs = {
            "modes": ([path], [path]),
            "sweep": ([path, "-o", f"{label}-a"], [path, FOLDER / f"{label}-b"]),
            "run": ([path, "-o", f"{label}-c"], [path, FOLDER / f"{label}-d"]),
            "place": ([path, "--sensors", 6], [path, 6]),
            "fit": ([table, "-o", saved], [table, saved]),
            "check": ([saved, table], [saved, table]),
            "correlate": ([path, table], [path, table]),
        }
        for name, (words, arguments) in jobs.items():
            in_python = best(lambda name=name, arguments=arguments: getattr(eft, name)(*arguments), 1)
            print(
                f"{name}, {label}: {command(name, *words)[0]:.2f} s by command, {in_python:.2f} s from Python"
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or (
        "solve",
        "solids",
        "decks",
        "sweeps",
        "frame",
        "large",
        "report",
        "place",
        "detector",
        "commands",
    ):
        globals()[part]()
