"""What is drawn on the mesh: a typical observation of each listed scenario, and the maps."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from eft_fe_plugin.analysis.levels import Level
from eft_fe_plugin.analysis.locator import Locator
from eft_fe_plugin.analysis.trials import Trials
from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.drawing import Verdict, legend_of, make_grid
from eft_fe_plugin.results.records import Location
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.solved import Solved
from eft_fe_plugin.study.definition import Definition
from fe_models.arrays import Array
from fe_models.model.structure import Model

TRIED = 21  # observations of a scenario, of which the one with the median score is drawn
MOST_MARKS = 200


def verdict_on(detector: Detector, observed: Observations, modes: Array, **more: Any) -> tuple[Verdict, int]:
    """The verdict on one observation, and the position of the mode that departs most from healthy."""
    verdicts, z_scores = detector.explain(observed)
    departures = np.abs(z_scores.shapes[0])
    worst = int((departures**2).sum(1).argmax())
    verdict = Verdict(
        p_value=float(verdicts.p_value[0]),
        outlier=bool(verdicts.outlier[0]),
        mode=modes[worst] + 1,
        z_scores=departures.max(0).tolist(),
        **more,
    )
    return verdict, worst


class DrawnVerdicts:
    """The verdicts on the scenarios whose whole shapes were solved, and the arrays that go with them."""

    def __init__(
        self, study: Definition, solved: Solved, trials: Trials, level: Level, places: Places | None
    ) -> None:
        self.study, self.solved, self.trials = study, solved, trials
        self.verdicts: list[Verdict] = []
        self.locations: list[Location | None] = []
        self.on_nodes: dict[str, Array] = {}
        self.on_elements: dict[str, Array] = {}
        self.entries: dict[str, Any] = {}
        self.locator, detector = None, trials.detectors[0]
        if places is not None and level.swept is not None:
            self.on_elements, self.entries = level.swept.drawn(places, trials.instrument.snr_db)
            if isinstance(detector, EftDetector) and len(solved.drawn):
                self.locator = Locator(detector, trials.instrument, solved.sweeps(study))
        for index in range(len(solved.drawn)):
            self._add(index, level.rates.rate[index])

    def grid_maker(self) -> Callable[[], Any]:
        """See `Outcome.with_grid`."""
        study, chosen = self.study, self.solved.chosen
        legend = legend_of(
            study.title,
            chosen.baseline,
            chosen.modes,
            sensors=study.sensors,
            verdicts=self.verdicts,
            **self.entries,
        )
        return partial(make_grid, chosen.baseline, chosen.modes, legend, self.on_nodes, self.on_elements)

    def _add(self, index: int, rate: float) -> None:
        model, scenario, detector = self.study.model, self.study.listed[index], self.trials.detectors[0]
        key, damaged = f"scenario_{index + 1}", scenario.apply(model)
        tried = self.trials.instrument.measure(
            self.solved.listed[index : index + 1], TRIED, self.trials.rng(7, index)
        )
        scores = detector.check(tried.shapes, frequencies=tried.frequencies).score
        typical = tried[np.argsort(scores)[[TRIED // 2]]]
        marks = [point.tolist() for point in _marks(model, damaged)][:MOST_MARKS]
        about = {"key": key, "name": scenario.name, "detection_rate": rate, "marks": marks}
        verdict, worst = verdict_on(detector, typical, self.solved.chosen.modes, **about)
        location = None
        if self.locator is not None and verdict.outlier:
            location, probability = self.locator.locate(typical)
            verdict = verdict.model_copy(update={"location": str(location), "joints": location.joints})
            if location.explained:
                self.on_elements[f"{key}_localisation"] = probability
        self.on_nodes[f"{key}_shape"] = self.solved.drawn[index, worst].astype(np.float32)
        is_damaged = np.asarray(np.isin(model.mesh.cells, _debonded(model, damaged)).any(1))
        is_damaged[model.changed_elements(damaged)] = True
        self.on_elements[f"{key}_damage"] = is_damaged.astype(np.int8)
        self.verdicts.append(verdict)
        self.locations.append(location)


def _debonded(intact: Model, damaged: Model) -> Array:
    """The nodes whose ties have weakened."""
    parts = [old.nodes[new.retained < old.retained] for old, new in zip(intact.ties, damaged.ties)]
    return np.concatenate([np.empty(0, int), *parts])


def _marks(intact: Model, damaged: Model) -> Iterator[Array]:
    mesh = intact.mesh
    for hinge in damaged.hinges[len(intact.hinges) :]:
        yield mesh.points[mesh.cells[hinge.element, 0]] + hinge.position * mesh.vectors[hinge.element]
    yield from (mesh.points[point.node] for point in damaged.masses[len(intact.masses) :])
    yield from (
        mesh.points[list(new.nodes)].mean(0)
        for old, new in zip(intact.springs, damaged.springs)
        if old is not new
    )
    weakened = _debonded(intact, damaged)
    yield from mesh.points[weakened[:: 1 + len(weakened) // MOST_MARKS]]
    yield from (mesh.points[link.nodes].mean(0) for link in intact.links if link not in damaged.links)
