"""Every state of a study, solved once and read at some probes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from eft_fe_plugin.simulation.mode_choice import Chosen, cluster_notes, whole_clusters
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.runner import Group, Runner
from eft_fe_plugin.simulation.sharing import shared_nodes
from eft_fe_plugin.simulation.states import States
from eft_fe_plugin.study.definition import Definition
from eft_fe_plugin.study.sweep import Sweep
from fe_models.arrays import Array
from fe_models.errors import InputError
from fe_models.model.probes import Probes
from fe_models.solvers.base import Solver

# Listed scenarios whose whole shapes are kept, and their nodes in all.
MOST_DRAWN, DRAWN_NODES = 40, 2_000_000
# Shares of a change of shape that may be missed. Localisation allows for a larger error of the model anyway.
FOR_MAPS, FOR_COMPARING = 0.01, 0.04


@dataclass(frozen=True)
class Solved:
    """Noise-free states, ready to be measured.

    Attributes:
        chosen: the baseline, and the positions of the measured modes among its.
        states: the intact one, the listed ones and the swept ones, which the properties give apart.
        varied: see `Instrument`.
        drawn: (the first few listed, modes, nodes, 3) whole shapes.
        compared: the states of each sweep that the study's own is compared with in localisation.
    """

    chosen: Chosen
    states: States
    varied: States
    drawn: Array
    listed_count: int
    compared: tuple[States, ...] = ()

    @classmethod
    def intact_only(cls, chosen: Chosen, probes: Probes) -> Solved:
        """Before any scenario is solved, to try out what will be done with them."""
        states = States.of([chosen.baseline.at(chosen.solved, probes)], 1, len(chosen.modes), chosen.baseline)
        return cls(chosen, states, states[:0], np.empty((0, len(chosen.modes), 0, 3)), 0)

    @classmethod
    def of(
        cls,
        study: Definition,
        runner: Runner,
        solver: Solver,
        chosen: Chosen,
        probes: Probes,
        dtype: type = float,
        compared: Sequence[Sweep] = (),
        for_maps: bool = False,
    ) -> Solved:
        """The shapes at the ``probes`` are kept as ``dtype``.

        Args:
            for_maps: solve all but the listed states only as closely as maps need, and share them with other jobs.
        """
        listed, swept, nodes = study.listed, study.sweep or (), len(study.model.mesh.points)
        modes, shown = chosen.solved, min(len(listed), MOST_DRAWN, DRAWN_NODES // nodes)
        with runner.solving([Group(solver, listed[:shown])], modes, Probes.at(np.arange(nodes))) as solved:
            whole = list(solved)
        drawn = np.reshape([found.shapes for found in whole], (shown, len(modes), nodes, 3))
        read = (replace(found, shapes=probes.read(shapes)) for found, shapes in zip(whole, drawn))

        sweeping, shared = (
            (solver.to_within(FOR_MAPS), shared_nodes(study, chosen)) if for_maps else (solver, None)
        )
        counts = [1 + len(listed) + len(swept), len(study.varied), *map(len, compared)]
        groups = [
            Group(solver, listed[shown:]),
            Group(sweeping, swept, shared),
            Group(sweeping, study.varied, shared),
            *(Group(solver.to_within(FOR_COMPARING), sweep) for sweep in compared),
        ]
        with runner.solving(groups, modes, probes) as solved:
            every = chain([chosen.baseline.at(modes, probes)], read, solved)
            states = States.of(every, sum(counts), len(chosen.modes), chosen.baseline, dtype)
        own, varied, *rest = (states[stop - count : stop] for count, stop in zip(counts, np.cumsum(counts)))
        return cls(chosen, own, varied, drawn[:, : len(chosen.modes)], len(listed), tuple(rest))

    @property
    def intact(self) -> States:
        return self.states[:1]

    @property
    def damaged(self) -> States:
        return self.states[1:]

    @property
    def listed(self) -> States:
        return self.damaged[: self.listed_count]

    @property
    def swept(self) -> States:
        return self.damaged[self.listed_count :]

    def sweeps(self, study: Definition) -> list[tuple[Places, States]]:
        """The study's own sweep, and those that it is compared with."""
        assert study.sweep is not None
        return [
            (Places.of(sweep), states)
            for sweep, states in zip([study.sweep, *study.compared], [self.swept, *self.compared])
        ]

    def at(self, probes: Array) -> Solved:
        """At these positions among its probes."""
        return replace(self, states=self.states.at(probes), varied=self.varied.at(probes))

    def of_modes(self, positions: Array) -> Solved:
        """With only these of its modes measured, in this order."""
        return replace(
            self,
            chosen=replace(self.chosen, modes=self.chosen.modes[positions]),
            states=self.states.of_modes(positions),
            varied=self.varied.of_modes(positions),
            drawn=self.drawn[:, positions],
            compared=tuple(states.of_modes(positions) for states in self.compared),
        )

    def of_numbers(self, numbers: Sequence[int] | None) -> Solved:
        """With the modes of these numbers measured, and those that repeat them; with none, as it is."""
        if not numbers:
            return self
        chosen, asked = self.chosen, np.array(numbers) - 1
        if not np.isin(asked, chosen.modes).all():
            raise InputError(
                f"only the modes {(chosen.modes + 1).tolist()} are solved; name more in measurement.modes"
            )
        positions = np.flatnonzero(np.isin(chosen.modes, whole_clusters(chosen.baseline, asked)))
        notes = *chosen.notes, *cluster_notes(asked, chosen.modes[positions])
        return replace(self, chosen=replace(chosen, notes=notes)).of_modes(positions)


def check_size(study: Definition, chosen: Chosen, probes: Probes, limit: int, noun: str) -> None:
    """``limit`` is on the values that are kept, and ``noun`` says what the probes are."""
    scenarios, modes = len(study.listed) + len(study.sweep or ()) + len(study.varied), len(chosen.solved)
    if scenarios * modes * max(len(probes), modes) > limit:
        raise InputError(
            f"scenarios times modes times {noun} is past the limit of {limit:,}; use fewer of one"
        )
