"""A study's damaged states, solved once and read at every place where a sensor might go."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from eft_fe_plugin.core.errors import NothingToTest
from eft_fe_plugin.placement import classical
from eft_fe_plugin.placement.candidates import Candidates
from eft_fe_plugin.placement.objective import Objective, Shape
from eft_fe_plugin.results.records import Sensor
from eft_fe_plugin.study.choosing import Chosen, choose_modes
from eft_fe_plugin.study.maps import Map
from eft_fe_plugin.study.measuring import Instrument
from eft_fe_plugin.study.mixing import Groups
from eft_fe_plugin.study.scenarios import Sweep
from eft_fe_plugin.study.sensors import sensor_at
from eft_fe_plugin.study.simulation import check_detector, instrument_of
from eft_fe_plugin.study.solving import Runner
from eft_fe_plugin.study.states import States
from eft_fe_plugin.study.study import Study
from eft_fe_plugin.study.trials import Trials
from eft_fe_plugin.study.variability import varied_scenarios
from fe_models import InputError
from fe_models.pairing import REPEATED, Array

MAX_VALUES, MOST_SENSORS = 700_000_000, 100  # candidates times modes times scenarios


@dataclass(frozen=True)
class Library:
    """The intact, swept and varied ``states`` of a study, read at every candidate."""

    study: Study
    sweep: Sweep
    candidates: Candidates
    chosen: Chosen
    states: States
    weights: Array

    @classmethod
    def of(cls, study: Study, count: int, runner: Runner) -> "Library":
        study = study.mapped()
        sweep, model = study.sweep, study.model
        assert sweep is not None
        with study.solver(runner) as solver:
            candidates, importance = Candidates.of(study), np.ones(len(model.present))
            if (
                not max(1 if study.spec.placement.triaxial else 2, len(candidates.kept))
                <= count
                <= MOST_SENSORS
            ):
                raise InputError(
                    f"a layout has 2 to {MOST_SENSORS} sensors, the kept ones included, and not {count}"
                )
            channels = count * candidates.directions.shape[1]
            check_detector(study, channels)
            classical.packed(candidates, count)
            for region in study.spec.placement.weights:
                importance[region.elements.selector.elements(model.mesh, model.present)] = region.weight
            chosen, probes = choose_modes(solver, study.spec.measurement.modes), candidates.probes
            varied = varied_scenarios(model, study.spec.variability)
            check_detector(study, channels, len(chosen.modes))
            solved, total = chosen.solved, 1 + len(sweep) + len(varied)
            if total * len(solved) * len(probes.nodes) > MAX_VALUES:
                raise InputError(
                    f"scenarios times modes times candidates is past the limit of {MAX_VALUES:,}; use fewer of one"
                )
            weights, intact = sweep.weights(importance), chosen.baseline.at(solved, probes)
            unswept = cls(
                study,
                sweep,
                candidates,
                chosen,
                States.of([intact], 1, len(chosen.modes), chosen.baseline),
                weights,
            )
            unswept.instrument(unswept.states)  # so that a fault in noise_from is found before the sweep
            solver.rough = len(model.mesh.points) > 3000
            with runner.solving(solver, chain(sweep, varied), total - 1, solved, probes) as found:
                states = States.of(
                    chain([intact], found), total, len(chosen.modes), chosen.baseline, np.float32
                )
            return replace(unswept, states=states)

    def at(self, layout: list[int]) -> States:
        """At the channels that these candidates have."""
        axes = self.candidates.directions.shape[1]
        channels = (axes * np.array(layout)[:, None] + np.arange(axes))[
            self.candidates.directions[layout].any(-1)
        ]
        return self.states.at(channels)

    def instrument(self, states: States) -> Instrument:
        """Noise that was measured at the study's sensors carries over as one level for each mode."""
        own = self.at(list(range(self.candidates.own))) if self.study.spec.measurement.noise_from else states
        known = instrument_of(self.study, own[:1], own[:0])
        noise = np.sqrt((known.noise**2).mean(1, keepdims=True)) + np.zeros(states.shapes.shape[-1])
        return replace(known, noise=noise, intact=states[:1], varied=states[1 + len(self.sweep) :])

    def objective(self) -> Objective:
        states, spec, losses = self.states, self.study.spec, len(self.sweep.losses)
        instrument = self.instrument(states)
        by_loss = 1 + np.arange(len(self.sweep)).reshape(-1, losses).T.ravel()
        sigma = (instrument.noise[:, 0] * states.rms).astype(np.float32)
        repeated = Groups(instrument.groups.frequencies, REPEATED)
        shapes, modes = repeated.aligned(states).shapes, states.measured
        changes = np.empty((shapes.shape[2], modes, len(by_loss)), np.float32)
        for mode in range(modes):
            changes[:, mode] = ((shapes[by_loss, mode] - shapes[0, mode]) / sigma[by_loss, mode, None]).T
        logs = np.log(states.frequencies[by_loss] / states.frequencies[0]) / instrument.frequency_noise
        offset = np.zeros(len(by_loss))
        if spec.detector.use_frequencies:
            offset = (logs**2).sum(1)
        else:
            for group in (group for group in repeated.members if group.max() < modes):
                offset += np.maximum(np.ptp(logs[:, group], axis=1) - 1, 0) ** 2
        healthy = shapes[0].T.reshape(len(self.candidates), -1, shapes.shape[1])
        tested = [self._shape(instrument, healthy / sigma[0, mode], mode) for mode in range(modes)]
        intact = healthy[..., :modes] / sigma[0]
        arrays = intact, changes.reshape(*intact.shape, -1), tested, offset.astype(np.float32)
        return Objective(*arrays, self.sweep.losses, self.weights, spec.placement, spec.detector.alpha)

    @staticmethod
    def _shape(instrument: Instrument, healthy: Array, mode: int) -> Shape:
        mixed = np.flatnonzero(instrument.mixes[mode])
        shares = instrument.shares[mode, mixed].astype(np.float32)
        return Shape(
            healthy[..., mixed] * shares, int((shares == 1).sum()), int(np.searchsorted(mixed, mode))
        )

    def judged(self, layout: list[int], effort: float) -> Map | None:
        """The layout's map by the real detector; None if it can test nothing."""
        states = self.at(layout)
        positions = self.candidates.points[layout].repeat(
            self.candidates.directions[layout].any(-1).sum(1), axis=0
        )
        spec = self.study.changed(detector={"directed": False}).spec
        trials = Trials(spec, self.instrument(states), positions, effort=effort)
        try:
            return Map.of(trials, states[1 : 1 + len(self.sweep)], self.sweep.losses, self.weights)
        except NothingToTest:
            return None

    def sensors(self, layout: list[int]) -> list[Sensor]:
        """The study's own keep their names; the rest are named after their nodes."""
        found: list[Sensor] = []
        for index in layout:
            if index < self.candidates.own:
                found.append(self.study.sensors[index])
                continue
            node = int(self.candidates.nodes[index])
            for direction in self.candidates.directions[index]:
                name = f"{self.study.model.mesh.node_ids[node]}{'XYZ'[np.abs(direction).argmax()]}"
                while any(
                    name == other.name
                    for other in (*found, *(self.study.sensors[i] for i in self.candidates.kept))
                ):
                    name += "+"
                found.append(sensor_at(self.study.model, name, node, direction))
        return found
