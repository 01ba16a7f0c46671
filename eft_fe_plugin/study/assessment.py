"""The main job's statistics: from a simulation to its result."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from platform import python_version

import numpy as np

from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.errors import NothingToTest
from eft_fe_plugin.core.observations import unit_shapes
from eft_fe_plugin.results.result import (
    Band,
    Detectability,
    NoiseLevel,
    PlaceResult,
    Result,
    ScenarioResult,
    Scores,
)
from eft_fe_plugin.study.detectability import or_none
from eft_fe_plugin.study.maps import Map
from eft_fe_plugin.study.marking import Marking
from eft_fe_plugin.study.scenarios import Sweep
from eft_fe_plugin.study.simulation import Simulation, in_words_of, named_as_in
from eft_fe_plugin.study.states import States
from eft_fe_plugin.study.trials import Rates, Trials
from fe_models.pairing import Array
from fe_models.threads import one_blas_thread

NOISE_STEPS = (-10, 0, 10)  # dB from the study's own
OTHER_EFFORT = 0.25  # the other levels only show the trend
MOST_NOTES = 8


def assess(simulation: Simulation) -> Result:
    is_small = simulation.states.shapes[0].size < 300  # BLAS threads would then only wait for each other
    with named_as_in(simulation.study, simulation.modes), one_blas_thread() if is_small else nullcontext():
        return _assess(simulation)


def signatures(simulation: Simulation) -> States:
    """The intact state, then each swept place at a middling loss, or else the listed states."""
    sweep, first = simulation.study.sweep, 1 + len(simulation.study.listed)
    rows = np.arange(1, len(simulation.states))
    if sweep is not None and sweep.draws is None:
        rows = np.arange(first + (len(sweep.losses) - 1) // 2, len(simulation.states), len(sweep.losses))
    return simulation.states[np.append(0, rows[:: 1 + len(rows) // 2000])]


def trials_of(simulation: Simulation, decibels: float = 0) -> Trials:
    study = simulation.study
    directed = signatures(simulation) if study.spec.detector.directed else None
    positions = np.array([sensor.at for sensor in study.sensors])
    return Trials(study.spec, simulation.instrument().quieter(decibels), positions, directed)


def _assess(simulation: Simulation) -> Result:
    study, sweep = simulation.study, simulation.study.sweep
    trials = trials_of(simulation)
    own = _level(simulation, trials)
    levels = [_other_level(simulation, step) if step else own for step in NOISE_STEPS]
    noise, rates, swept = own
    marking = Marking(simulation, trials, rates.rate, swept)
    names = [scenario.name for scenario in study.listed] + (sweep.names if sweep else [])
    by_noise = np.column_stack([level[1].rate for level in levels if level])
    states = simulation.states[1:]
    columns = states.frequencies, states.mac, rates.rate, np.column_stack(rates[1:]), by_noise
    fields = "name", "frequencies_hz", "mac", "detection_rate", "interval", "by_noise"
    rows = [dict(zip(fields, row)) for row in zip(names, *(column.tolist() for column in columns))]
    for row, verdict, location in zip(rows, marking.verdicts, marking.locations):
        row |= {"p_value": verdict.p_value, "location": location}
    result: Result = Result(
        title=study.title,
        modes=(simulation.modes + 1).tolist(),
        frequencies_hz=simulation.states.frequencies[0].tolist(),
        false_alarm_rate=noise.false_alarm_rate,
        false_alarm_interval=noise.interval,
        alpha=trials.detectors[0].alpha,
        snr_db=noise.snr_db,
        baselines=study.spec.measurement.baselines,
        fits=len(trials.detectors),
        noise_levels=[level[0] for level in levels if level],
        sensors=study.sensors,
        notes=[*simulation.notes, *_fit_notes(simulation, trials)],
        listed=len(study.listed),
        scenarios=list(map(ScenarioResult.model_validate, rows)),
        detectability=_detectability(sweep, swept) if sweep and swept else None,
        scores=_scores(trials),
        bands=_bands(simulation, trials),
        inputs=study.spec.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        | {"seed": study.spec.measurement.seed},
        versions={"python": python_version()}
        | {name: version(name) for name in ("eft-fe-plugin", "numpy", "scipy")},
    ).with_grid(marking.grid)
    return result


def _fit_notes(simulation: Simulation, trials: Trials) -> list[str]:
    """What a tenth or more of the fits say of the modes. Near a border, fits on real baselines differ too."""
    counts = Counter(
        note for detector in trials.detectors for note in detector.notes if "baselines" not in note
    )
    shares = {note: count / len(trials.detectors) for note, count in counts.most_common()}
    notes = [
        in_words_of(simulation.study, simulation.modes, note)
        + f", in {share:.0%} of the fits" * (share < 0.9)
        for note, share in shares.items()
        if share >= 0.1
    ]
    more = [f"and {len(notes) - MOST_NOTES} more notes on clusters and unseen modes"]
    return notes if len(notes) <= MOST_NOTES else notes[:MOST_NOTES] + more


Level = tuple[NoiseLevel, Rates, Map | None]


def _level(simulation: Simulation, trials: Trials) -> Level:
    """The false alarms, the rate of every scenario, and the map if there is one."""
    sweep, alarms, swept = simulation.study.sweep, trials.false_alarms(), None
    if sweep is not None and sweep.draws is None:
        swept = Map.of(trials, simulation.swept, sweep.losses, sweep.weights())
        listed = trials.rates(simulation.states[1 : 1 + len(simulation.study.listed)])
        rates = Rates(*(np.append(own, mapped.T) for own, mapped in zip(listed, swept.rates)))
    else:
        rates = trials.rates(simulation.states[1:])
    level = NoiseLevel(
        snr_db=trials.instrument.snr_db,
        false_alarm_rate=alarms.rate[0],
        interval=(alarms.low[0], alarms.high[0]),
        coverage=swept.coverage() if swept else None,
    )
    return level, rates, swept


def _other_level(simulation: Simulation, decibels: float) -> Level | None:
    try:
        return _level(simulation, replace(trials_of(simulation, decibels), effort=OTHER_EFFORT))
    except NothingToTest:  # the sensors see nothing above that much noise
        return None


def _detectability(sweep: Sweep, swept: Map) -> Detectability:
    smallest, bound = (list(map(or_none, swept.smallest(bound))) for bound in (0, 1))
    columns = sweep.centres.tolist(), swept.weights.tolist(), smallest, bound, swept.centrality.T.tolist()
    places = [
        PlaceResult(
            name=place.name,
            centre=centre,
            weight=weight,
            smallest_detectable_loss=loss,
            loss_90_95=sure,
            centrality=sizes,
        )
        for place, centre, weight, loss, sure, sizes in zip(sweep.places, *columns)
    ]
    return Detectability(
        patch=sweep.size, losses=sweep.losses, coverage=swept.coverage(), power=swept.power, places=places
    )


def _scores(trials: Trials) -> Scores:
    detector = trials.detectors[0]
    healthy = trials.instrument.measure(trials.instrument.intact, 1000, trials.rng(5))
    scores = np.sort(detector.check(healthy.shapes, frequencies=healthy.frequencies).score)
    if not isinstance(detector, EftDetector):
        return Scores(healthy=scores.tolist(), threshold=None, grid=[], survival=[])
    grid = np.linspace(scores[0], 1.3 * max(scores[-1], detector.threshold), 100)
    survival = detector.tail.p_value(grid)
    return Scores(
        healthy=scores.tolist(), threshold=detector.threshold, grid=grid.tolist(), survival=survival.tolist()
    )


def _bands(simulation: Simulation, trials: Trials) -> list[Band]:
    """Of the first three modes, at the sensors that share the commonest direction."""
    directions = np.array([sensor.direction for sensor in simulation.study.sensors])
    cosines = directions @ directions[(np.abs(directions @ directions.T) > 0.7).sum(1).argmax()]
    alike: Array = np.flatnonzero(np.abs(cosines) > 0.7)
    alike = alike[:: 1 + len(alike) // 100]
    if len(np.unique(trials.positions[alike], axis=0)) < 2:
        return []
    observed = trials.instrument.measure(trials.instrument.intact, 50, trials.rng(6), turn=False)
    shapes = unit_shapes(observed.shapes)[..., alike] * np.sign(cosines[alike])
    return [
        Band.of(mode + 1, trials.positions[alike], shapes[:, i])
        for i, mode in enumerate(simulation.modes[:3])
    ]
