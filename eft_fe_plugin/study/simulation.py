"""Every state of a study, solved once and read at its sensors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.fitting import check_request
from eft_fe_plugin.measured.reading import read_table
from eft_fe_plugin.study.choosing import Chosen, choose_modes, cluster_notes, whole_clusters
from eft_fe_plugin.study.measuring import Instrument, estimate_noise
from eft_fe_plugin.study.sensors import idle_sensors, probes_of
from eft_fe_plugin.study.solving import Runner
from eft_fe_plugin.study.states import States
from eft_fe_plugin.study.study import Study
from eft_fe_plugin.study.trials import Trials
from eft_fe_plugin.study.variability import varied_scenarios
from fe_models import Baseline, InputError, Probes
from fe_models.pairing import Array
from fe_models.threads import one_blas_thread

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
    return Instrument(noise, frequency_noise, table.frequency_noise, intact, varied)


def check_detector(study: Study, sensors: int, modes: int | None = None) -> None:
    """Refuse what no detector could be fitted on. Without ``modes``, go by the fewest that the study may get."""
    table, wanted = study.spec.detector, study.spec.measurement.modes
    modes = modes or (
        len(set(wanted)) if isinstance(wanted, tuple) else wanted if isinstance(wanted, int) else 1
    )
    if table.method != "eft" and (table.directed or (table.use_frequencies and table.method != "gaussian")):
        raise InputError('detector: directed and use_frequencies need method = "eft"')
    check_request(table.method, table.given_alpha, study.spec.measurement.baselines, modes, sensors)


@contextmanager
def named_as_in(study: Study, modes: Array) -> Iterator[None]:
    """Give the core's complaints the study's name, mode numbers and sensor names."""
    try:
        yield
    except DataError as error:
        raise InputError(f"{study.source}: {in_words_of(study, modes, str(error))}") from None


def in_words_of(study: Study, modes: Array, text: str) -> str:
    return DataError(text).named(None, (modes + 1).tolist(), [sensor.name for sensor in study.sensors])


def _positions(baseline: Baseline, solved: Array, numbers: Sequence[int]) -> Array:
    """Where the modes of these numbers, with those that repeat them, stand among the ``solved`` ones."""
    if not set(numbers) <= set(solved + 1):
        raise InputError(f"only the modes {(solved + 1).tolist()} are solved; name more in measurement.modes")
    return np.flatnonzero(np.isin(solved, whole_clusters(baseline, np.array(numbers) - 1)))


def _rehearse(study: Study, chosen: Chosen, numbers: Sequence[int] | None) -> None:
    """Fit one detector on the intact modes, so that what would stop the assessment does so before the sweep."""
    positions = _positions(chosen.baseline, chosen.modes, numbers or (chosen.modes + 1).tolist())
    at_sensors = chosen.baseline.at(chosen.solved, probes_of(study.model, study.sensors))
    intact = States.of([at_sensors], 1, len(chosen.modes), chosen.baseline).of_modes(positions)
    with named_as_in(study, chosen.modes[positions]), one_blas_thread():
        check_detector(study, len(study.sensors), len(positions))
        places = np.array([sensor.at for sensor in study.sensors])
        trials = Trials(study.spec, instrument_of(study, intact, intact[:0]), places)
        trials.fit(0, max(50, round(0.25 / study.spec.detector.alpha)), "eft")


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
    def of(
        cls, study: Study, runner: Runner, assessed: bool = False, numbers: Sequence[int] | None = None
    ) -> "Simulation":
        """With ``assessed``, first make sure that it can be, at the modes of these ``numbers`` or at all."""
        with study.solver(runner) as solver:
            study.require()
            model, listed, swept = study.model, study.listed, study.sweep or ()
            sensors, nodes = probes_of(model, study.sensors), len(model.mesh.points)
            varied = varied_scenarios(model, study.spec.variability)
            if assessed:
                check_detector(study, len(study.sensors), len(set(numbers or ())))
            chosen = choose_modes(solver, study.spec.measurement.modes)
            count, modes, solved = len(listed) + len(swept), chosen.modes, chosen.solved
            if count * len(solved) * max(len(sensors.nodes), len(solved)) > MAX_VALUES:
                raise InputError(f"scenarios times modes times sensors is past the limit of {MAX_VALUES:,}")
            if assessed:
                _rehearse(study, chosen, numbers)
            shown = min(len(listed), MOST_DRAWN, DRAWN_NODES // nodes)
            with runner.solving(solver, listed[:shown], shown, solved, Probes.at(np.arange(nodes))) as found:
                whole = list(found)
            drawn = np.reshape([found.shapes for found in whole], (shown, len(solved), nodes, 3))
            read = (replace(found, shapes=sensors.read(shapes)) for found, shapes in zip(whole, drawn))
            others, total = chain(listed[shown:], swept, varied), 1 + count + len(varied)
            with runner.solving(solver, others, total - 1 - shown, solved, sensors) as rest:
                every = chain([chosen.baseline.at(solved, sensors)], read, rest)
                states = States.of(every, total, len(modes), chosen.baseline)
        notes = (*chosen.notes, *idle_sensors(model, study.sensors))
        return cls(
            study,
            chosen.baseline,
            modes,
            states[: count + 1],
            states[count + 1 :],
            drawn[:, : len(modes)],
            notes,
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

        detector = {
            key: keys.pop(key) for key in list(keys) if key in type(self.study.spec.detector).model_fields
        }
        keys |= ({"noise_from": None} if "snr_db" in keys else {}) | ({"modes": modes} if modes else {})
        changed = replace(self, study=self.study.changed(measurement=keys, detector=detector))
        if modes:
            positions = _positions(self.baseline, self.modes, modes)
            notes = cluster_notes(np.array(modes) - 1, self.modes[positions])
            changed = replace(changed.of_modes(positions), notes=(*self.notes, *notes))
        return assess(changed)
