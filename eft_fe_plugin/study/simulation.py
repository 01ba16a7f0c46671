"""Every state of a study, solved once and read at its sensors."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.measured.reading import read_table
from eft_fe_plugin.study.choosing import choose_modes
from eft_fe_plugin.study.measuring import Instrument, States, estimate_noise
from eft_fe_plugin.study.sensors import idle_sensors, probes_of
from eft_fe_plugin.study.solving import Runner
from eft_fe_plugin.study.study import Study
from eft_fe_plugin.study.variability import varied_scenarios
from fe_models import Baseline, InputError, Probes
from fe_models.pairing import Array

if TYPE_CHECKING:
    from eft_fe_plugin.results.result import Result

MAX_VALUES = 250_000_000  # scenarios times modes times sensors
MOST_DRAWN, DRAWN_NODES = 40, 2_000_000


def instrument_of(study: Study, intact: States, varied: States) -> Instrument:
    table = study.spec.measurement
    noise = np.full(intact.shapes.shape[1:], 10 ** (-table.snr_db / 20))
    frequency_noise = np.full(len(noise), table.frequency_noise)
    if table.noise_from is not None:
        names = [sensor.name for sensor in study.sensors]
        noise, scatter = estimate_noise(
            read_table(study.path(table.noise_from), sensors=names).at(names, "the study"), intact
        )
        frequency_noise = np.where(scatter > 0, scatter, frequency_noise)
    return Instrument(noise, frequency_noise, intact, varied)


@dataclass(frozen=True)
class Simulation:
    """Solved states, ready to be measured.

    Attributes:
        modes: positions among the baseline's.
        states: the intact one, the listed ones and the swept ones.
        varied: see `Instrument`.
        drawn: (first few listed, modes, nodes, 3) whole shapes.
    """

    study: Study
    baseline: Baseline
    modes: Array
    states: States
    varied: States
    drawn: Array
    notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, runner: Runner) -> "Simulation":
        with study.solver(runner) as solver:
            study.require()
            model, listed, swept = study.model, study.listed, study.sweep or ()
            sensors, nodes = probes_of(model, study.sensors), len(model.mesh.points)
            varied = varied_scenarios(model, study.spec.variability)
            chosen = choose_modes(solver, study.spec.measurement.modes)
            count, modes = len(listed) + len(swept), chosen.modes
            if count * len(modes) * len(sensors.nodes) > MAX_VALUES:
                raise InputError(f"scenarios times modes times sensors is past the limit of {MAX_VALUES:,}")
            shown = min(len(listed), MOST_DRAWN, DRAWN_NODES // nodes)
            whole = list(runner.solve(solver, listed[:shown], shown, modes, Probes.at(np.arange(nodes))))
            drawn = np.reshape([found.shapes for found in whole], (shown, len(modes), nodes, 3))
            rest = runner.solve(
                solver, chain(listed[shown:], swept, varied), count - shown + len(varied), modes, sensors
            )
            read = (replace(found, shapes=sensors.read(shapes)) for found, shapes in zip(whole, drawn))
            states = States.of(chain([chosen.baseline.at(modes, sensors)], read, rest)).settled(
                chosen.baseline
            )
        return cls(
            study,
            chosen.baseline,
            modes,
            states[: count + 1],
            states[count + 1 :],
            drawn,
            (*chosen.notes, *idle_sensors(model, study.sensors)),
        )

    @property
    def swept(self) -> States:
        return self.states[1 + len(self.study.listed) :]

    def of_modes(self, positions: Array) -> "Simulation":
        """Only these of its modes, in this order."""
        states, varied = self.states.of_modes(positions), self.varied.of_modes(positions)
        return replace(
            self, modes=self.modes[positions], states=states, varied=varied, drawn=self.drawn[:, positions]
        )

    def instrument(self) -> Instrument:
        return instrument_of(self.study, self.states[:1], self.varied)

    def assess(self, modes: list[int] | None = None, **keys: Any) -> "Result":
        """Measure and detect, without solving again.

        Args:
            modes: the numbers of some of the solved modes.
            keys: any of the tables [measurement] and [detector], such as ``snr_db`` or ``use_frequencies``.
        """
        from eft_fe_plugin.study.assessment import assess

        if not set(modes or ()) <= set(self.modes + 1):
            raise InputError(
                f"only the modes {(self.modes + 1).tolist()} were solved; name more in measurement.modes"
            )
        detector = {
            key: keys.pop(key) for key in list(keys) if key in type(self.study.spec.detector).model_fields
        }
        keys |= ({"noise_from": None} if "snr_db" in keys else {}) | ({"modes": modes} if modes else {})
        changed = replace(self, study=self.study.changed(measurement=keys, detector=detector))
        return assess(changed.of_modes(np.flatnonzero(np.isin(self.modes + 1, modes))) if modes else changed)
