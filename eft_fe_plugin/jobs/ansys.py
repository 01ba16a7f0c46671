"""Decks for a cluster queue, and a check of the installation."""

import json
import os
import sys
from contextlib import closing
from importlib.metadata import PackageNotFoundError, version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from eft_fe_plugin.results.folder import claimed
from eft_fe_plugin.study.study import Study
from eft_fe_plugin.study.variability import varied_scenarios
from eft_fe_plugin.views.pictures import INSTALL_GL, can_render
from fe_models import InputError, SolverError
from fe_models.mapdl.deck import Decks
from fe_models.mapdl.solvers import BASELINE, modes_to_ask

MOST_DECKS = 20_000
HOW_TO_RUN = """Run each job in jobs.txt in this folder, keeping NAME.out and NAME.rst:

    mapdl -b -j NAME -i NAME.dat -o NAME.out

scenarios.json says which job is which scenario.
Then set solver = "mapdl" in the study's [model], and decks = "this folder" in its [mapdl].
"""


def decks(study: str | Path | Study, output: str | Path) -> list[Path]:
    """Write an MAPDL deck for the baseline and for each scenario, and return their paths."""
    study = Study.open(study)
    wanted = study.spec.measurement.modes
    count = modes_to_ask(
        max(wanted) + 2 if isinstance(wanted, tuple) else wanted + 2 if isinstance(wanted, int) else 16
    )
    if len(study.sweep or ()) > MOST_DECKS:
        raise InputError(
            f"{study.source}: the sweep needs more than the limit of {MOST_DECKS:,} decks; use larger patches"
        )
    writer, names = Decks(study.model), {}
    with (
        claimed(output, "decks", ("jobs.txt", "scenarios.json", "README.txt")) as folder,
        folder.staging() as stage,
    ):
        for scenario in chain(
            [BASELINE], study.listed, study.sweep or (), varied_scenarios(study.model, study.spec.variability)
        ):
            deck = writer.deck(scenario)
            (stage / f"{deck.name}.dat").write_text(deck.text(count), "latin-1", "replace")
            names[deck.name] = scenario.name
        (stage / "jobs.txt").write_text("\n".join([*names, ""]))
        (stage / "scenarios.json").write_text(json.dumps(names, indent=1))
        (stage / "README.txt").write_text(HOW_TO_RUN)
    return [folder.path / f"{name}.dat" for name in names]


def doctor(mapdl: Any = None, clear: bool = False) -> list[dict[str, str]]:
    """Rows of what was checked and its state: "ok", "absent" or "FAILED". MAPDL is launched if it is installed."""
    rows = [_row("Python", "ok", sys.version.split()[0])]
    extras = {"ansys-mapdl-core": "mapdl", "ansys-mapdl-reader": "mapdl", "distributed": "dask"}
    for name in ("eft-fe-plugin", "numpy", "scipy", "meshio", "pyvista", *extras):
        try:
            rows.append(_row(name, "ok", version(name)))
        except PackageNotFoundError:
            rows.append(_row(name, "absent", f'pip install "eft-fe-plugin[{extras.get(name, "")}]"'))
    rows.append(
        _row("OpenGL", "ok", "pictures render") if can_render() else _row("OpenGL", "absent", INSTALL_GL)
    )
    if mapdl is None and not _mapdl_installed():
        return [*rows, _row("MAPDL", "absent", "not found; set PYMAPDL_MAPDL_EXEC to its executable")]
    return rows + _comparison(mapdl, clear)


def _row(item: str, state: str, detail: str) -> dict[str, str]:
    return {"item": item, "state": state, "detail": detail}


def _mapdl_installed() -> bool:
    try:
        from ansys.mapdl.core import get_mapdl_path

        return bool(os.environ.get("PYMAPDL_MAPDL_EXEC") or get_mapdl_path(allow_input=False))
    except Exception:  # not importable, or its search found nothing; it raises many kinds
        return False


def _comparison(mapdl: Any, clear: bool) -> list[dict[str, str]]:
    """The frequencies must agree within 2%, and the shifts that the damage causes within a tenth."""
    from fe_models.builtin import BuiltinSolver
    from fe_models.catalog.trials import TRIALS
    from fe_models.mapdl.solvers import LiveMapdl
    from fe_models.modes import Probes

    rows, modes, probes = [], np.arange(4), Probes.at(np.array([0]))
    for name, make in TRIALS.items():
        model, scenario = make()
        try:
            with closing(LiveMapdl(model, mapdl, clear)) as live:
                found = [
                    (
                        solver.baseline(4).frequencies,
                        solver.solve_chunk([scenario], modes, probes)[0].frequencies,
                    )
                    for solver in (BuiltinSolver(model), live)
                ]
        except SolverError as error:
            rows.append(_row(f"MAPDL, {name}", "FAILED", str(error)))
            continue
        ours, theirs = np.array(found)
        gap, shifts = np.abs(theirs / ours - 1).max(), np.array([1 - f[1] / f[0] for f in (ours, theirs)])
        miss = np.abs(shifts[1] - shifts[0]).max() / np.abs(shifts[0]).max()
        detail = f"frequencies differ by {gap:.2%}, and the damage's shifts by {miss:.1%}"
        rows.append(_row(f"MAPDL, {name}", "ok" if gap < 0.02 and miss < 0.1 else "FAILED", detail))
    return rows
