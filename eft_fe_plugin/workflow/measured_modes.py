"""A study brought into line with measured data: the same sensors, and its modes paired with theirs."""

from functools import partial
from pathlib import Path

import numpy as np

from eft_fe_plugin.analysis.locator import Locator
from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.core.pairing import pair_modes
from eft_fe_plugin.measured.table import ModeTable, key
from eft_fe_plugin.results.drawing import legend_of, make_grid
from eft_fe_plugin.results.findings import Check
from eft_fe_plugin.simulation.runner import Runner
from eft_fe_plugin.simulation.solved import MOST_DRAWN
from eft_fe_plugin.study.sensors import probes_of
from eft_fe_plugin.workflow.assessment import signatures
from eft_fe_plugin.workflow.study import Simulation, Study
from eft_fe_plugin.workflow.verdicts import verdict_on
from fe_models import Baseline, InputError
from fe_models.arrays import Array
from fe_models.errors import listing
from fe_models.solvers.base import MAX_MODES

POOR = 0.8  # a mode that pairs with a lower MAC says nothing of where the damage is


def with_sensors_of(study: Study, table: ModeTable) -> Study:
    """The study with the table's sensors, in its order: by name, or else where a universal file puts them."""
    known = {key(sensor.name): sensor for sensor in study.sensors}
    absent = [name for name in table.sensors if key(name) not in known]
    if not absent:
        found = [known[key(name)] for name in table.sensors]
        return study.changed(
            sensors=[{"name": s.name, "node": s.node, "direction": s.direction} for s in found]
        )
    if table.positions is None or table.directions is None:
        raise InputError(
            f"{study.source} lacks the {listing('sensor', absent)} of {table.source}; add them to [[sensors]]"
        )
    columns = table.sensors, table.positions.tolist(), table.directions.tolist()
    return study.changed(sensors=[dict(zip(("name", "at", "direction"), row)) for row in zip(*columns)])


def baseline_beyond(study: Study, hertz: Array) -> Baseline:
    """Enough of the model's modes to reach past these frequencies."""
    count = 2 * len(hertz) + 2
    with Runner().solver_of(study) as solver:
        while True:
            baseline = solver.baseline(min(count, MAX_MODES))
            if (
                len(baseline.frequencies) < count
                or count > 100
                or not (1.15 * hertz > baseline.frequencies[-1]).any()
            ):
                break
            count *= 2
    if len(baseline.frequencies) < len(hertz):
        raise InputError(
            f"{study.source} has {len(baseline.frequencies)} modes, fewer than the {len(hertz)} measured"
        )
    return baseline


def modes_to_compare(study: Study, hertz: Array) -> tuple[Baseline, Array]:
    """The `baseline_beyond` the measured frequencies, and its shapes at the sensors."""
    baseline = baseline_beyond(study, hertz)
    shapes = probes_of(study.model, study.sensors).read(baseline.shapes)
    return baseline, shapes * (np.abs(shapes).max(1) > 1e-6 * baseline.rms)[:, None]  # rounding is no shape


class Match:
    """A study's sweep, at the sensors and modes of a detector that was fitted on measurements."""

    def __init__(self, study: str | Path | Study, detector: Detector, table: ModeTable) -> None:
        if not isinstance(detector, EftDetector):
            raise InputError('a study can be used only with the method "eft"')
        self.detector, self.numbers = detector, detector.labels.modes
        self.study = with_sensors_of(Study.open(study), table)
        features = detector.features
        self.baseline, shapes = modes_to_compare(self.study, features.frequencies)
        self.modes, mac = pair_modes(
            features.typical, features.frequencies, shapes[:, detector.live], self.baseline.frequencies
        )
        self.poor = mac < POOR
        if self.poor.all():
            raise InputError(
                f"no mode of {self.study.source} is like a measured one; look at them with eft-fe correlate"
            )

    def _simulation(self, locates: bool) -> Simulation:
        """Of the study's sweep, with the modes in the detector's order."""
        study = self.study.mapped().changed(
            measurement={"modes": (self.modes + 1).tolist(), "noise_from": None}
        )
        solved = Simulation.of(study, Runner(), locates=locates, for_maps=True).solved
        return Simulation(study, solved.of_modes(np.searchsorted(solved.chosen.modes, self.modes)))

    def signatures(self) -> Observations:
        simulation = self._simulation(locates=False)
        states = signatures(simulation.study, simulation.solved)
        return Observations.of(states.shapes, states.frequencies).without_modes(
            np.flatnonzero(self.poor).tolist()
        )

    def _locator(self) -> Locator:
        simulation = self._simulation(locates=True)
        left_out = {
            position: int(self.modes[position]) + 1 for position in np.flatnonzero(self.poor).tolist()
        }
        return Locator(
            self.detector, simulation.instrument(), simulation.solved.sweeps(simulation.study), left_out
        )

    def locate(self, check: Check, observed: Observations) -> Check:
        """Add a location to the clearest outliers, and a mesh with them on it."""
        ranked = sorted(range(len(observed)), key=lambda i: -(check.observations[i].score or 0))
        outliers = [i for i in ranked[: 5 * MOST_DRAWN] if check.observations[i].outlier]
        observations, verdicts, arrays = list(check.observations), [], {}
        locator = self._locator() if outliers else None
        for rank, i in enumerate(outliers or ranked[:1]):
            name, one = f"observation_{i + 1}", observed[i : i + 1]
            verdict, _ = verdict_on(
                self.detector, one, self.modes, key=name, name=observations[i].observation
            )
            if locator is not None:
                location, probability = locator.locate(one)
                observations[i] = observations[i].model_copy(update={"location": location})
                verdict = verdict.model_copy(update={"location": str(location), "joints": location.joints})
                if rank < MOST_DRAWN and location.explained:
                    arrays[f"{name}_localisation"] = probability
                    arrays["swept"] = (~np.isnan(probability)).astype(np.int8)
            verdicts.append(verdict)
        poor = [
            f"mode {n} correlates poorly with the model, so localisation leaves it out"
            for n in np.array(self.numbers)[self.poor]
        ]
        legend = legend_of(
            self.study.title,
            self.baseline,
            self.modes,
            sensors=self.study.sensors,
            verdicts=verdicts[:MOST_DRAWN],
        )
        located: Check = check.model_copy(update={"observations": observations, "notes": check.notes + poor})
        return located.with_grid(partial(make_grid, self.baseline, self.modes, legend, {}, arrays))
