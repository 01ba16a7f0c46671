"""The main job's statistics: from a study's solved states to its result."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib.metadata import version
from platform import python_version

import numpy as np

from eft_fe_plugin.analysis.levels import Level, healthy_bands, healthy_scores, usual_remarks
from eft_fe_plugin.analysis.trials import Trials
from eft_fe_plugin.core.calibration import EXTRAPOLATION
from eft_fe_plugin.core.errors import NothingToTest, worded_by
from eft_fe_plugin.core.remarks import Names
from eft_fe_plugin.results.curves import Rates
from eft_fe_plugin.results.result import Result, ScenarioResult
from eft_fe_plugin.simulation.noise import instrument_of
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.setup import Setup, check_detector
from eft_fe_plugin.simulation.solved import Solved
from eft_fe_plugin.simulation.states import States
from eft_fe_plugin.study.definition import Definition
from eft_fe_plugin.workflow.verdicts import DrawnVerdicts
from fe_models.threads import one_blas_thread

NOISE_STEPS = (-10, 0, 10)  # dB from the study's own
OTHER_EFFORT = 0.25  # the other levels only show the trend
SMALL = 300  # values in an observation, below which BLAS threads only wait for each other
MOST_SIGNATURES = 2000


def assess(study: Definition, solved: Solved) -> Result:
    is_small = solved.intact.shapes.size < SMALL
    with worded_by(study.source, names_of(study, solved)), one_blas_thread() if is_small else nullcontext():
        return _assess(study, solved)


def rehearse(study: Definition, intact: Solved) -> None:
    """Fit one detector on the intact modes, so that what would stop the assessment does so before the sweep."""
    with worded_by(study.source, names_of(study, intact)), one_blas_thread():
        check_detector(study, len(study.sensors), len(intact.chosen.modes))
        baselines = max(50, round(1 / (EXTRAPOLATION * study.spec.detector.alpha)))
        _undirected_trials(study, intact).fit(0, baselines, "eft")


def names_of(study: Definition, solved: Solved) -> Names:
    return Names(modes=(solved.chosen.modes + 1).tolist(), sensors=[sensor.name for sensor in study.sensors])


def signatures(study: Definition, solved: Solved) -> States:
    """The intact state, then each swept place at a middling loss, or else every damaged state."""
    sweep, rows = study.sweep, np.arange(1, len(solved.states))
    if sweep is not None and sweep.draws is None:
        by_place = rows[solved.listed_count :].reshape(len(sweep.places), len(sweep.losses))
        rows = by_place[:, (len(sweep.losses) - 1) // 2]
    return solved.states[np.append(0, rows[:: 1 + len(rows) // MOST_SIGNATURES])]


def trials_of(study: Definition, solved: Solved) -> Trials:
    directed = signatures(study, solved) if study.spec.detector.directed else None
    return replace(_undirected_trials(study, solved), signatures=directed)


def _undirected_trials(study: Definition, solved: Solved) -> Trials:
    positions = np.array([sensor.at for sensor in study.sensors])
    return Trials(Setup.of(study), instrument_of(study, solved.intact, solved.varied), positions)


def _assess(study: Definition, solved: Solved) -> Result:
    sweep, trials, numbers = study.sweep, trials_of(study, solved), solved.chosen.modes + 1
    places = Places.of(sweep) if sweep is not None and sweep.draws is None else None
    own, levels = Level.of(trials, solved, places), []
    for step in NOISE_STEPS:
        other = replace(trials, instrument=trials.instrument.quieter(step), effort=OTHER_EFFORT)
        with suppress(NothingToTest):  # the sensors see nothing above that much noise
            levels.append(Level.of(other, solved, places) if step else own)
    drawn = DrawnVerdicts(study, solved, trials, own, places)
    directions = np.array([sensor.direction for sensor in study.sensors])
    inputs = study.spec.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    libraries = {name: version(name) for name in ("eft-fe-plugin", "numpy", "scipy")}
    return Result(
        title=study.title,
        modes=numbers.tolist(),
        frequencies_hz=solved.intact.frequencies[0].tolist(),
        false_alarm_rate=own.noise.false_alarm_rate,
        false_alarm_interval=own.noise.interval,
        alpha=trials.detectors[0].alpha,
        snr_db=own.noise.snr_db,
        baselines=trials.setup.baselines,
        fits=len(trials.detectors),
        noise_levels=[level.noise for level in levels],
        sensors=study.sensors,
        notes=[*solved.chosen.notes, *usual_remarks(trials, names_of(study, solved))],
        listed=solved.listed_count,
        scenarios=_scenario_results(study, solved.damaged, own.rates, levels, drawn),
        detectability=own.swept.record(places) if own.swept and places else None,
        scores=healthy_scores(trials),
        bands=healthy_bands(trials, directions, numbers),
        inputs=inputs | {"seed": trials.setup.seed},
        versions={"python": python_version()} | libraries,
    ).with_grid(drawn.grid_maker())


def _scenario_results(
    study: Definition, states: States, rates: Rates, levels: list[Level], drawn: DrawnVerdicts
) -> list[ScenarioResult]:
    columns = {
        "name": [scenario.name for scenario in study.listed] + (study.sweep.names if study.sweep else []),
        "frequencies_hz": states.frequencies.tolist(),
        "mac": states.mac.tolist(),
        "detection_rate": rates.rate.tolist(),
        "interval": np.column_stack([rates.low, rates.high]).tolist(),
        "by_noise": np.column_stack([level.rates.rate for level in levels]).tolist(),
    }
    rows = [dict(zip(columns, values)) for values in zip(*columns.values())]
    for row, verdict, location in zip(rows, drawn.verdicts, drawn.locations):
        row |= {"p_value": verdict.p_value, "location": location}
    return [ScenarioResult.model_validate(row) for row in rows]
