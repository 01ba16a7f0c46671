"""The modes of every scenario, streamed to files."""

import csv
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Unpack

import numpy as np

from eft_fe_plugin.results.fingerprint import fingerprint
from eft_fe_plugin.results.folder import Folder, claimed
from eft_fe_plugin.results.outputs import spreadsheet_text
from eft_fe_plugin.simulation.mode_choice import choose_modes
from eft_fe_plugin.simulation.runner import Group, Options, Runner, log
from eft_fe_plugin.study.sensors import probes_of
from eft_fe_plugin.workflow.study import Study
from fe_models import Modes, Probes, Scenario, Selector


def sweep(
    study: str | Path | Study, output: str | Path, *, shapes: bool = False, **options: Unpack[Options]
) -> Path:
    """Write modes.csv and scenarios.csv into a folder, and return it. An interrupted sweep resumes.

    Args:
        shapes: also write whole-mesh shapes to shapes.h5.
        options: the `Options`, such as ``workers``, ``scheduler`` or ``mapdl``.
    """
    study = Study.open(study).with_damage()
    files = ["modes.csv", "scenarios.csv"] + (["shapes.h5"] if shapes else [])
    with claimed(output, "sweep", files) as folder:
        runner = Runner.of(options, folder.journal)
        _write(study, folder, runner, shapes)
        runner.tidy(keep=not shapes)
    return folder.path


def _write(study: Study, folder: Folder, runner: Runner, shapes: bool) -> None:
    model, count = study.model, len(study.listed) + len(study.sweep or ())
    sensors = probes_of(model, study.sensors)
    probes = Probes.at(np.arange(len(model.mesh.points))) if shapes else sensors
    with runner.solver_of(study) as solver, ExitStack() as stack:
        chosen = choose_modes(solver, study.spec.measurement.modes)
        if shapes:
            folder.check_room(8 * (count + 1) * len(chosen.modes) * len(probes), "shapes.h5")
        spec = study.spec
        made_from = [
            solver.identity,
            model,
            chosen.modes,
            study.listed,
            repr(spec.sweep),
            spec.measurement.seed,
        ]
        stage = stack.enter_context(folder.staging({"shapes.h5": fingerprint(made_from)}))
        for note in chosen.notes:
            log.warning(f"note: {note}")
        numbers, intact = (chosen.modes + 1).tolist(), chosen.baseline.at(chosen.modes, probes)
        files = (
            stack.enter_context((stage / name).open("w", newline="", encoding="utf-8"))
            for name in ("modes.csv", "scenarios.csv")
        )
        table, index = map(csv.writer, files)
        table.writerow(
            ["observation", "mode", "frequency_hz", *(spreadsheet_text(s.name) for s in study.sensors)]
        )
        index.writerow(["observation", "damage", "loss", "largest_frequency_shift", "lowest_mac"])
        store = None
        if shapes:
            from eft_fe_plugin.results.shapes import ShapeStore

            store = stack.enter_context(closing(ShapeStore(stage / "shapes.h5", model, numbers, count + 1)))
        groups = [Group(solver, study.listed), Group(solver, study.sweep or ())]
        solved = stack.enter_context(runner.solving(groups, chosen.modes, probes))
        scenarios = chain(study.listed, study.sweep or ())
        for found, scenario in chain([(intact, Scenario("baseline"))], zip(solved, scenarios)):
            if store is not None:
                whole = found.shapes.reshape(len(numbers), -1, 3)
                store.append(scenario.name, found.frequencies, whole)
                found = replace(found, shapes=sensors.read(whole))
            name = spreadsheet_text(scenario.name)
            table.writerows(
                [name, *row, *values]
                for *row, values in zip(numbers, found.frequencies.tolist(), found.shapes.tolist())
            )
            if scenario.name != "baseline":
                index.writerow([name, *_describe(scenario, found, intact)])


def _describe(scenario: Scenario, found: Modes, intact: Modes) -> Iterator[object]:
    def text(value: object) -> str:
        if isinstance(value, Selector) and value.ids is not None:
            return " ".join(map(str, value.ids[:2000])) + (" ..." if len(value.ids) > 2000 else "")
        return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)

    yield "; ".join(
        f"{type(damage).__name__}: "
        + ", ".join(f"{k} {text(v)}" for k, v in vars(damage).items() if v is not None)
        for damage in scenario.damage
    )
    yield getattr(scenario.sole_alteration, "loss", getattr(scenario.sole_alteration, "fraction", ""))
    yield max((found.frequencies / intact.frequencies - 1).tolist(), key=abs)
    yield float(found.mac.min())
