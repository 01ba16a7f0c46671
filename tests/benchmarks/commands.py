"""Whole commands, beside release 0.1: python tests/benchmarks/commands.py [PART ...].

It installs that release from git, unless RELEASED_PYTHON names a Python that has it. CLASS40 names the archive
class40.cdb of the PyMAPDL examples, and MODELS may name the only models to time.
"""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import tomli_w
from speed import FOLDER, LAUNCHER, bracket
from structures import ROOT, STEEL, cantilever_plate, grid, shaped, wing_box
from tied import apart, tied

from eft_fe_plugin import Study
from fe_models import ALL, BeamSection, Model, Ply, Probes, Removal, Scenario, Selector, ShellSection, profile
from fe_models.catalog.shapes import join, line, plate, surface
from fe_models.formats.meshio_files import write_mesh
from fe_models.solvers.bundled import BuiltinSolver

RELEASE = "4c6d50c"


@cache
def released_python():
    if "RELEASED_PYTHON" in os.environ:
        return os.environ["RELEASED_PYTHON"]
    subprocess.run([sys.executable, "-m", "venv", FOLDER / "released"], check=True)
    source, python = Path(__file__).resolve().parents[2].as_uri(), FOLDER / "released" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", f"git+{source}@{RELEASE}"], check=True)
    return python


def timed(python, *arguments):
    """Seconds and peak GB of one command, into a new folder."""
    shutil.rmtree(FOLDER / "out", ignore_errors=True)
    words = [sys.executable, "-c", LAUNCHER, python, "-m", "eft_fe_plugin", *map(str, arguments), "-o", "out"]
    return tuple(map(float, subprocess.check_output(words, cwd=FOLDER).split()))


def compare(label, *arguments):
    before, now = (timed(python, *arguments)[0] for python in (released_python(), sys.executable))
    print(f"| {label} | {before:.1f} | {now:.1f} | {before / now:.1f} |", flush=True)


def cylinder():
    """A silo, clamped at its foot, whose modes repeat."""
    mesh = join(
        surface(lambda u, v: (3 * u, np.cos(2 * np.pi * v), np.sin(2 * np.pi * v)), *grid(80, 160, "quad"))
    )
    return Model.on(mesh).with_shells(ALL, ShellSection.uniform(STEEL, 0.02)).with_support(ROOT)


SHELLS = {
    "plate": cantilever_plate,
    "wing box": wing_box,
    "silo": cylinder,
    "twisted blade": lambda: shaped("warped", 150, 50, "triangle", 0.01),
}


def study_of(name, model=None, listed=True):
    """Four modes, eight sensors and the default sweep; with one listed scenario, which is then located."""
    if name == "class40":
        tables = {"model": {"mesh": str(Path(os.environ["CLASS40"]).resolve())}}
        model = Study.from_dict(tables).model
    else:
        model = model or SHELLS[name]()
        write_mesh(model.mesh, FOLDER / "mesh.vtu")
        tables = {
            "model": {"mesh": "mesh.vtu"},
            "materials": {"steel": {"young": 2e11, "poisson": 0.3, "density": 8000}},
            "shells": [{"material": "steel", "thickness": model.sections[0].thickness}],
            "supports": [{"nodes": {"x": 0.0}}],
        }
    mesh = model.mesh
    nodes = np.setdiff1d(mesh.nodes_of(mesh.is_surface), np.flatnonzero(model.fixed.any(1)))
    nodes = mesh.node_ids[np.random.default_rng(0).choice(nodes, 8, replace=False)]
    tables["sensors"] = [{"node": int(node), "direction": "normal"} for node in nodes]
    tables |= {"measurement": {"modes": [1, 2, 3, 4], "snr_db": 60}, "sweep": {}}
    if listed:
        ids = mesh.element_ids[Study.from_dict({"sweep": {}}, model).sweep.places[-10].rows].tolist()
        tables["scenarios"] = [{"name": "weak", "damage": [{"elements": {"ids": ids}, "loss": 0.6}]}]
    (FOLDER / "study.toml").write_text(tomli_w.dumps(tables))
    return FOLDER / "study.toml"


def chosen(*names):
    return [name for name in names if name in os.environ.get("MODELS", name)]


def builtin():
    for name in chosen("frame", "spar", "beam-pinned", "panel", "tower"):
        compare(f"`run {name}`", "run", name)


def models():
    for name in chosen("plate", "class40", "wing box", "silo", "twisted blade"):
        compare(f"{name}, `run`", "run", study_of(name, listed=False))
        compare(f"{name}, `run` with localisation", "run", study_of(name))
        compare(f"{name}, `place`", "place", study_of(name), "--sensors", 8)


def of_every_kind():
    """A plate of two plies and two tied halves, with a stiffener along it and on springs: 60,000 degrees of freedom."""
    halves = apart(
        plate(0.5, 0.6, 64, 76), surface(lambda u, v: (0.5 + u / 2, 0.6 * v, 0), *grid(64, 76, "quad"))
    )
    model = tied(Model.on(halves).with_shells(ALL, ShellSection((Ply(STEEL, 0.0025),) * 2)))
    for row in range(20):
        nodes = Selector(x=0.0, y=(0.03 * row - 1e-4, 0.03 * row + 0.0299 + 0.001 * (row == 19)))
        model = model.with_spring(f"bolt {row}", nodes, {"ux": 1e8, "uy": 1e8, "uz": 1e8, "ry": 1e3})
    ribbed = Model.on(join(plate(1, 0.6, 128, 76), *(line((0, y, 0), (1, y, 0), 128) for y in (0.15, 0.45))))
    ribbed = ribbed.with_shells(ALL, ShellSection.uniform(STEEL, 0.005)).with_support(ROOT)
    return model, ribbed.with_beams(ALL, BeamSection(profile("rectangle", 0.005, 0.02), STEEL), (0, 1, 0))


def kinds(places=12):
    """Seconds for each place at five losses, on two threads and at the accuracy of `sweep`; and the errors."""
    bonded, ribbed = of_every_kind()
    cases = {
        name: (lambda name=name: Study.from_file(study_of(name)).model, "thickness", "mass")
        for name in ("plate", "class40", "wing box")
    }
    cases |= {
        "bonded": (lambda: bonded, "joint", "debond", "delamination"),
        "ribbed": (lambda: ribbed, "crack"),
    }
    for name in chosen(*cases):
        build, *others = cases[name]
        model, modes, rng = build(), np.arange(4), np.random.default_rng(0)
        solver, probes = BuiltinSolver(model), Probes.at(rng.choice(model.mesh.nodes_of(model.present), 20))
        intact = solver.baseline(4).at(modes, probes)
        for kind in "stiffness", *others, "removal":
            table = {"removal": {}, "crack": {"kind": kind, "face": "+z"}}.get(kind, {"kind": kind})
            sweep = Study.from_dict({"sweep": table}, model).sweep
            some = [
                sweep.places[i]
                for i in rng.choice(len(sweep.places), places, replace=len(sweep.places) < places)
            ]
            scenarios = list(replace(sweep, places=some))
            if kind == "removal":
                scenarios = [Scenario("", [Removal(one.damage[0].elements)]) for one in scenarios[::5]]
            list(solver.solve(scenarios[:1], modes, probes))
            before, start = solver.solved_by["full"], time.perf_counter()
            solved = list(solver.solve(scenarios, modes, probes))
            seconds, in_full, start = (
                (time.perf_counter() - start) / places,
                solver.solved_by["full"] - before,
                time.perf_counter(),
            )
            checked = [(solved[i], solver.solve_in_full(scenarios[i], modes, probes)) for i in (2, 9)]
            each = (time.perf_counter() - start) / 2
            hertz = max(np.abs(fast.frequencies / full.frequencies - 1).max() for fast, full in checked)
            shape = max(
                np.linalg.norm(fast.shapes - full.shapes) / np.linalg.norm(intact.shapes - full.shapes)
                for fast, full in checked
            )
            print(
                f"| {name} | {kind} | {seconds:.3f} | {in_full} of {len(scenarios)} | {each:.1f} | {hertz:.0e} | {shape:.0e} |",
                flush=True,
            )


def huge():
    for name in chosen("shell", "solid"):
        if name == "shell":
            path = study_of(name, shaped("curved", 640, 390), listed=False)
        else:
            path = bracket(0.0051)
            spots = [(0.3, 0, 0.03), (0.3, 0.12, 0.03), (0.15, 0, 0.03), (0.15, 0.12, 0.03)]
            sensors = [{"at": list(at), "direction": direction} for at in spots for direction in "yz"]
            path.write_text(
                path.read_text() + tomli_w.dumps({"sensors": sensors, "measurement": {"modes": 4}})
            )
        print(
            "The default map of the {}: {:.0f} s, {:.1f} GB".format(
                name, *timed(sys.executable, "run", path)
            ),
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("builtin", "models", "kinds", "huge"):
        globals()[part]()
