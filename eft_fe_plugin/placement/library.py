"""A study's damaged states, solved once and read at every place where a sensor might go."""

from dataclasses import dataclass, replace

import numpy as np

from eft_fe_plugin.analysis.maps import Map
from eft_fe_plugin.analysis.trials import Trials
from eft_fe_plugin.core.errors import NothingToTest
from eft_fe_plugin.placement import classical
from eft_fe_plugin.placement.candidates import Candidates
from eft_fe_plugin.placement.objective import Objective, Shape
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mixing import Groups
from eft_fe_plugin.simulation.mode_choice import choose_modes
from eft_fe_plugin.simulation.noise import instrument_of
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.runner import Runner
from eft_fe_plugin.simulation.setup import Setup, check_detector
from eft_fe_plugin.simulation.sharing import candidate_nodes
from eft_fe_plugin.simulation.solved import Solved, check_size
from eft_fe_plugin.study.definition import Definition
from fe_models.arrays import Array
from fe_models.pairing import REPEATED

MAX_VALUES = 700_000_000  # candidates times modes times scenarios


@dataclass(frozen=True)
class Library:
    """The ``solved`` states of a study's sweep, read at every candidate."""

    study: Definition
    places: Places
    candidates: Candidates
    solved: Solved

    @classmethod
    def of(cls, study: Definition, count: int, runner: Runner) -> Library:
        """Whatever would stop a layout of ``count`` sensors is found before the sweep."""
        study = study.mapped()
        sweep, model, table = study.sweep, study.model, study.spec.placement
        assert sweep is not None
        with runner.solver_of(study) as solver:
            candidates = Candidates.of(study)
            candidates.check_count(count)
            channels = count * candidates.directions.shape[1]
            check_detector(study, channels)
            classical.packed(candidates, count)
            importance = np.ones(len(model.present))
            for region in table.weights:
                importance[region.elements.selector.elements(model.mesh, model.present)] = region.weight
            chosen = choose_modes(solver, study.spec.measurement.modes)
            check_detector(study, channels, len(chosen.modes))
            candidates = Candidates.of(study, candidate_nodes(study, chosen))
            probes = candidates.probes
            check_size(study, chosen, probes, MAX_VALUES, "candidates")
            library = cls(study, Places.of(sweep, importance), candidates, Solved.intact_only(chosen, probes))
            library.instrument(library.solved)  # reads noise_from
            return replace(
                library, solved=Solved.of(study, runner, solver, chosen, probes, np.float32, for_maps=True)
            )

    def at(self, layout: list[int]) -> Solved:
        """At the channels that these candidates have."""
        axes = self.candidates.directions.shape[1]
        channels = axes * np.array(layout, int)[:, None] + np.arange(axes)
        return self.solved.at(channels[self.candidates.directions[layout].any(-1)])

    def instrument(self, solved: Solved) -> Instrument:
        """Noise that was measured at the study's sensors carries over as one level for each mode."""
        own = self.at(list(range(self.candidates.own))) if self.study.spec.measurement.noise_from else solved
        known = instrument_of(self.study, own.intact, own.varied)
        noise = np.sqrt((known.noise**2).mean(1, keepdims=True)) + np.zeros(solved.states.shapes.shape[-1])
        return replace(known, noise=noise, intact=solved.intact, varied=solved.varied)

    def objective(self) -> Objective:
        intact, swept, spec = self.solved.intact, self.solved.swept, self.study.spec
        instrument, modes = self.instrument(self.solved), intact.measured
        by_loss = np.arange(len(swept)).reshape(-1, len(self.places.losses)).T.ravel()
        repeated = Groups(instrument.groups.frequencies, REPEATED)
        (before,), after = repeated.aligned(intact).shapes, repeated.aligned(swept).shapes
        (noise_before,), noise_after = (
            (instrument.noise[:, 0] * s.rms).astype(np.float32) for s in (intact, swept)
        )
        changes = np.empty((before.shape[1], modes, len(by_loss)), np.float32)
        for mode in range(modes):
            changes[:, mode] = ((after[by_loss, mode] - before[mode]) / noise_after[by_loss, mode, None]).T
        logs = np.log(swept.frequencies[by_loss] / intact.frequencies) / instrument.frequency_noise
        offset = np.zeros(len(by_loss))
        if spec.detector.use_frequencies:
            offset = (logs**2).sum(1)
        else:  # a cluster's split is tested, but the first standard deviation of it is lost in the noise's own split
            for group in repeated.members:
                if group.max() < modes:
                    offset += np.maximum(np.ptp(logs[:, group], axis=1) - 1, 0) ** 2
        healthy = before.T.reshape(len(self.candidates), -1, len(before))
        tested = [self._shape(instrument, healthy / noise_before[mode], mode) for mode in range(modes)]
        in_noise = healthy[..., :modes] / noise_before
        arrays = in_noise, changes.reshape(*in_noise.shape, -1), tested, offset.astype(np.float32)
        return Objective(
            *arrays, self.places.losses, self.places.weights, spec.placement, spec.detector.alpha
        )

    @staticmethod
    def _shape(instrument: Instrument, healthy: Array, mode: int) -> Shape:
        mixed = np.flatnonzero(instrument.mixing_pairs[mode])
        shares = instrument.shares[mode, mixed].astype(np.float32)
        return Shape(
            healthy[..., mixed] * shares, int((shares == 1).sum()), int(np.searchsorted(mixed, mode))
        )

    def judged(self, layout: list[int], effort: float) -> Map | None:
        """The layout's map by the real detector; None if it can test nothing."""
        solved = self.at(layout)
        positions = self.candidates.points[layout].repeat(
            self.candidates.directions[layout].any(-1).sum(1), axis=0
        )
        trials = Trials(Setup.of(self.study), self.instrument(solved), positions, effort=effort)
        try:
            return Map.of(trials, solved.swept, self.places.losses, self.places.weights)
        except NothingToTest:
            return None
