"""A study that can be run, and its simulation. Each leads to the other, so they share a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, Unpack

from eft_fe_plugin.results.result import Result
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mode_choice import choose_modes
from eft_fe_plugin.simulation.noise import instrument_of
from eft_fe_plugin.simulation.runner import Options, Runner
from eft_fe_plugin.simulation.setup import check_detector
from eft_fe_plugin.simulation.solved import Solved, check_size
from eft_fe_plugin.simulation.states import States
from eft_fe_plugin.study.definition import Definition
from eft_fe_plugin.study.schema import DetectorTable
from eft_fe_plugin.study.sensors import idle_sensors, probes_of
from eft_fe_plugin.workflow.assessment import assess, rehearse
from fe_models.arrays import Array
from fe_models.model.baseline import Baseline

MAX_VALUES = 250_000_000  # scenarios times modes times sensors


@dataclass(frozen=True)
class Study(Definition):
    """A model, its sensors, and the damage to look for. Start from `from_file`, `builtin` or `from_dict`.

    Examples:
        >>> result = Study.builtin("frame").run()
        >>> [round(frequency, 1) for frequency in result.frequencies_hz]
        [53.9, 156.9, 236.1]
    """

    def simulate(self, **options: Unpack[Options]) -> Simulation:
        """Solve every state once. The answer can be assessed many times."""
        return Simulation.of(self, Runner.of(options))

    def run(
        self,
        *,
        snr_db: float | None = None,
        modes: Sequence[int] | None = None,
        baselines: int | None = None,
        use_frequencies: bool | None = None,
        journal: str | Path | None = None,
        shared: Path | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Solve, measure and detect. Nothing is written, unless a ``journal`` is given.

        Args:
            snr_db, baselines, use_frequencies: in place of the study's own.
            modes: the numbers of some of the study's modes, to use only those.
            journal: a folder that keeps the solved modes, so that another run finds them.
            shared: a folder for those of them that `place` can use too.
        """
        given = {"snr_db": snr_db, "baselines": baselines, "use_frequencies": use_frequencies}
        study = _with_keys(self, {key: value for key, value in given.items() if value is not None})
        runner = Runner.of(options, None if journal is None else Path(journal), shared)
        modes = None if modes is None else [int(number) for number in modes]
        result = Simulation.of(study, runner, assessed=True, numbers=modes, for_maps=True).assess(modes)
        runner.tidy()
        return result


@dataclass(frozen=True)
class Simulation:
    """A study's states, solved at its sensors and ready to be measured."""

    study: Study
    solved: Solved

    @classmethod
    def of(
        cls,
        study: Study,
        runner: Runner,
        assessed: bool = False,
        numbers: Sequence[int] | None = None,
        locates: bool = False,
        for_maps: bool = False,
    ) -> Self:
        """With ``assessed``, first make sure that it can be, at the modes of these ``numbers`` or at all.

        Args:
            locates: solve the other kinds of damage that localisation weighs, even if no scenario is listed.
            for_maps: see `Solved.of`.
        """
        study = study.with_damage()
        with runner.solver_of(study) as solver:
            study.require_sensors()
            probes = probes_of(study.model, study.sensors)
            if assessed:
                check_detector(study, len(probes), len(set(numbers or ())))
            chosen = choose_modes(solver, study.spec.measurement.modes)
            check_size(study, chosen, probes, MAX_VALUES, "sensors")
            if assessed:
                rehearse(study, Solved.intact_only(chosen, probes).of_numbers(numbers))
            chosen = replace(chosen, notes=(*chosen.notes, *idle_sensors(study.model, study.sensors)))
            compared = study.compared if locates or study.listed else []
            return cls(
                study, Solved.of(study, runner, solver, chosen, probes, compared=compared, for_maps=for_maps)
            )

    @property
    def states(self) -> States:
        """The noise-free modes of the intact state, the listed scenarios and the swept ones."""
        return self.solved.states

    @property
    def baseline(self) -> Baseline:
        return self.solved.chosen.baseline

    @property
    def modes(self) -> Array:
        """The positions of the measured modes among the baseline's, from 0."""
        return self.solved.chosen.modes

    @property
    def notes(self) -> tuple[str, ...]:
        return self.solved.chosen.notes

    def instrument(self) -> Instrument:
        """The virtual measurement. Its ``measure(states, repeats, rng)`` gives noisy observations."""
        return instrument_of(self.study, self.solved.intact, self.solved.varied)

    def assess(self, modes: Sequence[int] | None = None, **keys: Any) -> Result:
        """Measure and detect, without solving again.

        Args:
            modes: the numbers of some of the solved modes.
            keys: any of the tables [measurement] and [detector], such as ``snr_db`` or ``use_frequencies``.
        """
        numbers = None if modes is None else [int(number) for number in modes]
        solved = self.solved.of_numbers(numbers)
        return assess(_with_keys(self.study, keys | ({"modes": numbers} if numbers else {})), solved)


def _with_keys(study: Study, keys: Mapping[str, Any]) -> Study:
    """With other keys in [measurement] and [detector]. A signal-to-noise ratio replaces any measured noise."""
    detector = {key: value for key, value in keys.items() if key in DetectorTable.model_fields}
    measurement = {key: value for key, value in keys.items() if key not in detector}
    if "snr_db" in measurement:
        measurement["noise_from"] = None
    tables = {"measurement": measurement, "detector": detector}
    return study.changed(**{name: table for name, table in tables.items() if table}) if keys else study
