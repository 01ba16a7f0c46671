"""The rate studies in full: python tests/benchmarks/rates.py [PART ...]. Needs the extra benchmarks."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import studies
from structures import cantilever_plate, wing_box
from synthetic import NOISES, rates, sines
from threadpoolctl import threadpool_limits

from eft_fe_plugin import Study, place
from eft_fe_plugin.placement.library import Library
from eft_fe_plugin.simulation.runner import Runner


def alarms():
    sizes = [
        (25, 1, 3, 1000),
        (25, 3, 3, 600),
        (25, 3, 202, 25),
        (50, 3, 12, 400),
        (200, 3, 40, 60),
        (3000, 3, 3, 30),
        (3000, 1, 202, 12),
    ]
    print(
        "false alarms in percent; baselines x modes x sensors:",
        *("{} x {} x {};".format(*size) for size in sizes),
    )
    for kind in [*NOISES, "lognormal", "gross"]:
        found = [
            rates(shapes := sines(m, s), [shapes], n, fits, kind, tests=max(300, 30_000 // fits))[0]
            for n, m, s, fits in sizes
        ]
        print(f"| {kind} |", " | ".join(f"{100 * rate:.1f}" for rate in found), "|")


def power():
    for sensors, hotelling in (3, 0.6), (12, 0.2):
        for snr_db, kind in (60, "gaussian"), (40, "gaussian"), (60, "uneven"):
            ours, exact = studies.against_hotelling(sensors, hotelling, 400, snr_db, kind)
            print(
                f"{sensors} sensors, {snr_db} dB, {kind}: {ours:.1%}; Hotelling under equal noise {exact:.1%}"
            )
    for name in "beam-pinned", "beam-clamped-pinned":
        for snr_db in 60, 40:
            print(
                f"{name}, {snr_db} dB: median smallest loss, default and paper",
                np.round(studies.smallest_losses(name, 12, snr_db), 3),
            )
    simulation = studies.with_sensors("beam-pinned", 49).simulate()
    for directed in False, True:
        found = simulation.assess(directed=directed)
        print(
            f"49 sensors, directed {directed}: {found.detectability.coverage.median_loss:.2%}, false alarms {found.false_alarm_rate:.2%}"
        )


def designs(snr_db):
    yield from (
        studies.with_sensors(name, 6, snr_db)
        for name in ("beam-pinned", "beam-clamped-pinned", "beam-cantilever")
    )
    yield Study.builtin("spar").changed(measurement={"snr_db": snr_db}).mapped()
    sensors = [s for y in (0, 0.6) for s in studies.along_z([0.3, 0.6, 1], y)]
    yield Study.from_dict(
        {"title": "Plate", "sensors": sensors, "measurement": {"snr_db": snr_db}}, cantilever_plate(40, 24)
    ).mapped()
    yield Study.builtin("panel").changed(measurement={"snr_db": snr_db, "modes": 3}).mapped()


def maps():
    for snr_db in 60, 40:
        for study in designs(snr_db):
            error, true, _ = studies.map_against_counts(study, 400)
            print(
                f"{study.title}, {snr_db} dB: map within {100 * error:.1f} points; smallest losses detected {true.min():.1%} to {true.max():.1%}"
            )


def uneven():
    plates = [studies.wandering_plate(*case) for case in ((0.05, 6), (0.02, 4))]
    plates.append(studies.wandering_plate(0.03, 12, sweep={"kind": "thickness"}))
    fine = studies.wandering_plate(0.05, 6, 40, 24, sweep={"patch": {"share": 0.02, "overlap": 15}})
    close = [studies.nearly_square(gap) for gap in (0, 0.005, 0.012, 0.02, 0.08)]
    for study in *plates, fine, *close:
        error, true, result = studies.map_against_counts(study, 1000, every=7 if study is fine else 1)
        print(
            f"{study.title}, {len(study.sweep.places)} places: map within {100 * error:.1f} points; smallest losses detected {true.min():.1%} to {true.max():.1%}; "
            f"false alarms {result.false_alarm_rate:.2%}; median loss {result.detectability.coverage.median_loss:.0%}"
        )


def localisation(trials=300):
    """None of these structures chose a constant; `constants.py` has those that did."""
    spots = [
        (span, 3.5 * span / 14 + side * (1.2 - 0.72 * span / 14), 0.3)
        for span in (5, 8, 11, 14)
        for side in (-1, 1)
    ]
    sensors = [{"at": list(at), "direction": "z"} for at in spots]
    tables = {"title": "Wing box", "sensors": sensors, "measurement": {"snr_db": 70, "modes": 4}, "sweep": {}}
    for study in (
        studies.fine_beam(held_at_tip=False),
        Study.builtin("spar").changed(measurement={"snr_db": 60}).mapped(),
        Study.builtin("panel").changed(measurement={"snr_db": 60}).mapped(),
        studies.bolted_bridge(),
        Study.from_dict(tables, wing_box(36, 6, 2, 18, 0.02)),
    )[slice(*map(int, os.environ.get("STRUCTURES", "0 5").split()))]:
        simulation = studies.locating(study)
        for kind in "stiffness", "thickness", "mass", *["joint"] * bool(study.model.springs):
            right, wrong = (studies.localisation(simulation, kind, trials, error) for error in (0, 0.1))
            figures = right[0], wrong[0], right[1], wrong[1], right[2], right[3]
            print(
                f"| {study.title} | {kind} |",
                " | ".join(f"{figure:.0%}" for figure in figures),
                "|",
                flush=True,
            )


def placement():
    import pysensors

    for snr_db in 60, 40:
        for study in designs(snr_db):
            count, library = 6, Library.of(study, 6, Runner())
            pool, shapes = library.candidates.pool, library.solved.states.shapes[0].astype(float)
            ranked = pysensors.SSPOR(pysensors.basis.Identity(), n_sensors=count).fit(shapes[:, pool], seed=0)
            layouts = {layout.name: layout.sensors for layout in place(study, count).layouts[:3]}
            layouts["PySensors"] = library.sensors(pool[ranked.selected_sensors].tolist())
            ours, *others = (studies.loss_on_90_percent(study, layout, 20) for layout in layouts.values())
            print(
                f"| {study.title} | {snr_db} | {ours:.1%} |",
                " | ".join(f"{loss / ours:.2f}" for loss in others),
                "|",
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("alarms", "power", "maps", "uneven", "localisation", "placement"):
            globals()[part]()
