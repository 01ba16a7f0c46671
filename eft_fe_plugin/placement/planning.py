"""From a study to a layout, judged by the real detector beside the classical ones."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.placement import classical
from eft_fe_plugin.placement.candidates import Candidates
from eft_fe_plugin.placement.objective import BLIND, Objective, summarise
from eft_fe_plugin.placement.search import Search
from eft_fe_plugin.results.drawing import legend_of, make_grid
from eft_fe_plugin.results.findings import Layout, Placement
from eft_fe_plugin.results.records import Sensor, percent
from eft_fe_plugin.results.result import Coverage
from eft_fe_plugin.study.choosing import Chosen, choose_modes
from eft_fe_plugin.study.detectability import Map, loss_of, or_none
from eft_fe_plugin.study.marking import map_arrays
from eft_fe_plugin.study.measuring import Instrument, States
from eft_fe_plugin.study.scenarios import Sweep
from eft_fe_plugin.study.sensors import sensor_at
from eft_fe_plugin.study.simulation import instrument_of
from eft_fe_plugin.study.solving import Runner
from eft_fe_plugin.study.study import Study
from eft_fe_plugin.study.trials import Trials
from eft_fe_plugin.study.variability import varied_scenarios
from fe_models import InputError
from fe_models.pairing import Array, mac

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
            classical.packed(candidates, count)
            for region in study.spec.placement.weights:
                importance[region.elements.selector.elements(model.mesh, model.present)] = region.weight
            chosen, probes = choose_modes(solver, study.spec.measurement.modes), candidates.probes
            varied = varied_scenarios(model, study.spec.variability)
            size = 1 + len(sweep) + len(varied), len(chosen.modes)
            if np.prod(size) * len(probes.nodes) > MAX_VALUES:
                raise InputError(
                    f"scenarios times modes times candidates is past the limit of {MAX_VALUES:,}; use fewer of one"
                )
            solver.rough = len(model.mesh.points) > 3000
            states = States(
                np.empty(size),
                np.empty((*size, len(probes.nodes)), np.float32),
                np.empty(size),
                np.empty(size),
            )
            solved = runner.solve(solver, chain(sweep, varied), size[0] - 1, chosen.modes, probes)
            for i, found in enumerate(chain([chosen.baseline.at(chosen.modes, probes)], solved)):
                states.frequencies[i], states.shapes[i], states.rms[i], states.mac[i] = (
                    found.frequencies,
                    found.shapes,
                    found.rms,
                    found.mac,
                )
            return cls(
                study, sweep, candidates, chosen, states.settled(chosen.baseline), sweep.weights(importance)
            )

    def at(self, layout: list[int]) -> States:
        """At the channels that these candidates have."""
        axes = self.candidates.directions.shape[1]
        channels = (axes * np.array(layout)[:, None] + np.arange(axes))[
            self.candidates.directions[layout].any(-1)
        ]
        return replace(self.states, shapes=self.states.shapes[..., channels].astype(float))

    def instrument(self, states: States) -> Instrument:
        """Noise that was measured at the study's sensors carries over as one level for each mode."""
        own = self.at(list(range(self.candidates.own))) if self.study.spec.measurement.noise_from else states
        known = instrument_of(self.study, own[:1], own[:0])
        noise = np.sqrt((known.noise**2).mean(1, keepdims=True)) + np.zeros(states.shapes.shape[-1])
        return replace(known, noise=noise, intact=states[:1], varied=states[1 + len(self.sweep) :])

    def objective(self) -> Objective:
        states, spec, losses = self.states, self.study.spec, len(self.sweep.losses)
        instrument, by_loss = (
            self.instrument(states),
            1 + np.arange(len(self.sweep)).reshape(-1, losses).T.ravel(),
        )
        sigma = (instrument.noise[:, 0] * states.rms).astype(np.float32)
        size = len(self.candidates), -1, len(self.chosen.modes)
        changes = np.empty((states.shapes.shape[2], size[2], len(by_loss)), np.float32)
        for mode in range(size[2]):
            changes[:, mode] = (
                (states.shapes[by_loss, mode] - states.shapes[0, mode]) / sigma[by_loss, mode, None]
            ).T
        logs, offset = (
            np.log(states.frequencies[by_loss] / states.frequencies[0]) / instrument.frequency_noise,
            np.zeros(len(by_loss)),
        )
        if spec.detector.use_frequencies:
            offset = (logs**2).sum(1)
        for group in instrument.clusters * (not spec.detector.use_frequencies):
            offset += np.maximum(np.ptp(logs[:, group], axis=1) - 1, 0) ** 2
        lone = [np.array([m]) for m in range(size[2]) if not any(m in group for group in instrument.clusters)]
        intact = (states.shapes[0] / sigma[0, :, None]).T.reshape(size)
        arrays = (
            intact,
            changes.reshape(*intact.shape, -1),
            lone + instrument.clusters,
            offset.astype(np.float32),
        )
        return Objective(*arrays, self.sweep.losses, self.weights, spec.placement, spec.detector.alpha)

    def judged(self, layout: list[int]) -> Map | None:
        """The layout's map by the real detector; None if it can test nothing."""
        states = self.at(layout)
        positions = self.candidates.points[layout].repeat(
            self.candidates.directions[layout].any(-1).sum(1), axis=0
        )
        trials = Trials(
            self.study.changed(detector={"directed": False}).spec, self.instrument(states), positions
        )
        try:
            return Map.of(trials, states[1 : 1 + len(self.sweep)], self.sweep.losses, self.weights)
        except DataError:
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


def plan(library: Library, count: int, workers: int | None = None) -> Placement:
    candidates, table, objective = library.candidates, library.study.spec.placement, library.objective()
    shapes = library.states.shapes[0].T.reshape(objective.intact.shape).astype(float)
    even = classical.farthest_first(
        candidates, count, (objective.intact**2).sum(axis=(1, 2))
    ) or classical.packed(candidates, count)
    gap = 0.5 * min(
        (candidates.distances(np.array([s]), [o for o in even if o != s])[0] for s in even), default=0
    )
    rivals = {
        "effective independence": classical.effective_independence(candidates, count, shapes),
        "spaced effective independence": classical.effective_independence(candidates, count, shapes, gap),
        "even spread": even,
    }
    search = Search(candidates, objective, workers)
    starts = [*rivals.values(), classical.pivoted(candidates, count, shapes), search.greedy(count)]
    best = search.best([start for start in starts if start], library.study.spec.measurement.seed)
    layouts = {"chosen for detection": best} | rivals | {"the study's own": list(range(candidates.own))}
    judged = [_judge(library, objective, name, layout) for name, layout in layouts.items() if layout]
    # The search's estimate leaves out the variability, so the real detector has the last word.
    winner = min(judged[: len(judged) - bool(candidates.own)], key=lambda entry: entry[0])
    _, first, swept = winner
    if swept is None:
        raise InputError(
            f"{library.study.source}: {count} sensors cannot tell these modes from the noise; ask for more"
        )
    seen = library.at(best := layouts[first.name] or best).shapes[0]
    aims = {
        "coverage": f"loss detected on {percent(table.coverage)}",
        "worst": "worst loss",
        "mean": "mean loss",
    }
    snr_db = library.instrument(library.at(best)).snr_db
    arrays, entries = map_arrays(library.sweep, swept, snr_db)
    baseline, modes = library.chosen.baseline, library.chosen.modes
    legend = legend_of(library.study.title, baseline, modes, sensors=first.sensors, **entries)
    return Placement(
        title=library.study.title,
        sensors=first.sensors,
        objective=aims.get(
            table.objective, f"loss detected on {percent(table.coverage)} after one sensor fails"
        ),
        patch=library.sweep.size,
        snr_db=snr_db,
        losses=library.sweep.losses,
        modes=(modes + 1).tolist(),
        layouts=[
            first.model_copy(update={"name": judged[0][1].name}),
            *(layout for _, layout, _ in judged[1:]),
        ],
        auto_mac=mac(seen, seen).tolist(),
        by_count=_by_count(search, best, winner[0]),
        notes=[
            *library.chosen.notes,
            *["no layout meets the objective, so this one has the fewest blind spots"]
            * (first.objective is None),
        ],
    ).with_grid(lambda: make_grid(baseline, modes, legend, {}, arrays))


def _judge(
    library: Library, objective: Objective, name: str, layout: list[int]
) -> tuple[float, Layout, Map | None]:
    """The layout's cost on the scale of the search's, its record, and its map."""
    table, swept = library.study.spec.placement, library.judged(layout)
    worst = swept
    if table.objective == "one-fails" and len(layout) > 1:
        worst = library.judged(
            max(
                (layout[:i] + layout[i + 1 :] for i in range(len(layout))),
                key=replace(objective, table=table.model_copy(update={"objective": "coverage"})).of,
            )
        )
    odds = np.inf if worst is None else float(summarise(worst.odds(), library.weights, table))
    coverage = (
        swept.coverage() if swept else Coverage(median_loss=None, loss_on_90_percent=None, detectable_share=0)
    )
    loss = or_none(loss_of(odds, library.sweep.losses))
    cost = BLIND + 10 * (1 - coverage.detectable_share) if loss is None else odds
    return cost, Layout(name=name, sensors=library.sensors(layout), objective=loss, coverage=coverage), swept


def _by_count(search: Search, best: list[int], real: float) -> dict[int, float | None]:
    """The search's estimate for other numbers of sensors, shifted to agree with the real detector at this one."""
    found: dict[int, list[int] | None] = {len(best): best}
    fewest = max(len(search.candidates.kept), 1 if search.objective.intact.shape[1] > 1 else 2, len(best) - 8)
    for count, known in chain(
        ((n, n + 1) for n in range(len(best) - 1, fewest - 1, -1)),
        ((n, n - 1) for n in range(len(best) + 1, len(best) + 4)),
    ):
        found[count] = (layout := found[known]) and search.resized(layout, count)
    costs = {count: search.objective.of(layout) for count, layout in sorted(found.items()) if layout}
    shift = real - costs[len(best)] if max(real, costs[len(best)]) < BLIND / 2 else 0
    costs[len(best)] = real - shift
    return {count: or_none(loss_of(cost + shift, search.objective.losses)) for count, cost in costs.items()}
