"""What is drawn on the mesh: a typical observation of each listed scenario, and the maps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.drawing import Verdict, detection_array, legend_of, make_grid
from eft_fe_plugin.results.records import Location
from eft_fe_plugin.study.detectability import or_none
from eft_fe_plugin.study.locating import Locator
from eft_fe_plugin.study.maps import Map
from eft_fe_plugin.study.scenarios import Sweep
from eft_fe_plugin.study.simulation import Simulation
from eft_fe_plugin.study.trials import Trials
from fe_models import Model
from fe_models.pairing import Array

if TYPE_CHECKING:
    from pyvista import UnstructuredGrid


def verdict_on(detector: Detector, observed: Observations, modes: Array, **more: Any) -> tuple[Verdict, int]:
    """The verdict on one observation, and the position of the mode in which it strays most."""
    judged = detector.check(observed.shapes, frequencies=observed.frequencies, covariates=observed.covariates)
    strays = np.abs(detector.deviations(observed)[0])
    worst = int((strays**2).sum(1).argmax())
    p_value, outlier = float(judged.p_value[0]), bool(judged.outlier[0])
    return Verdict(
        p_value=p_value, outlier=outlier, mode=modes[worst] + 1, strays=strays.max(0).tolist(), **more
    ), worst


def map_arrays(sweep: Sweep, swept: Map, snr_db: float) -> tuple[dict[str, Array], dict[str, Any]]:
    """A sweep's arrays by element, and its entries in the legend."""
    smallest, inside = swept.smallest(), sweep.owners >= 0
    arrays = {"swept": inside.astype(np.int8), "smallest_detectable_loss": sweep.on_elements(smallest)}
    arrays["blind_spot"] = (inside & np.isnan(arrays["smallest_detectable_loss"])).astype(np.int8)
    for loss, rates in zip(sweep.losses, swept.rates.rate):
        arrays[detection_array(loss)] = sweep.on_elements(rates)
    springs = [
        (sweep.centres[i].tolist(), or_none(smallest[i])) for i, p in enumerate(sweep.places) if p.spring
    ]
    return arrays, {
        "conditions": f"patches of {sweep.size}, {snr_db:.3g} dB",
        "losses": sweep.losses,
        "springs": springs,
    }


class Marking:
    """The verdicts on the scenarios whose whole shapes were solved, and the arrays that go with them."""

    def __init__(self, simulation: Simulation, trials: Trials, rates: Array, swept: Map | None) -> None:
        study, detector = simulation.study, trials.detectors[0]
        self.simulation = simulation
        self.verdicts: list[Verdict] = []
        self.locations: list[Location | None] = []
        self.on_nodes: dict[str, Array] = {}
        self.on_elements, self.entries = (
            map_arrays(study.sweep, swept, trials.instrument.snr_db) if study.sweep and swept else ({}, {})
        )
        locator = Locator(simulation, detector) if swept and isinstance(detector, EftDetector) else None
        for i, (scenario, shapes) in enumerate(zip(study.listed, simulation.drawn)):
            key, damaged = f"scenario_{i + 1}", scenario.apply(study.model)
            observed = trials.instrument.measure(simulation.states[i + 1 : i + 2], 21, trials.rng(7, i))
            typical = observed[
                np.argsort(detector.check(observed.shapes, frequencies=observed.frequencies).score)[10:11]
            ]
            marks = [point.tolist() for point in _marks(study.model, damaged)][:200]
            verdict, worst = verdict_on(
                detector,
                typical,
                simulation.modes,
                key=key,
                name=scenario.name,
                detection_rate=rates[i],
                marks=marks,
            )
            location = None
            if locator is not None and verdict.outlier:
                location, probability = locator.locate(typical)
                if location.explained:
                    self.on_elements[f"{key}_localisation"] = locator.sweep.on_elements(probability)
                verdict = verdict.model_copy(update={"location": str(location)})
            self.on_nodes[f"{key}_shape"] = shapes[worst].astype(np.float32)
            self.on_elements[f"{key}_damage"] = np.isin(
                np.arange(len(damaged.present)), study.model.changed_elements(damaged)
            ).astype(np.int8)
            self.verdicts.append(verdict)
            self.locations.append(location)

    def grid(self) -> "UnstructuredGrid":
        study, baseline, modes = self.simulation.study, self.simulation.baseline, self.simulation.modes
        legend = legend_of(
            study.title, baseline, modes, sensors=study.sensors, verdicts=self.verdicts, **self.entries
        )
        return make_grid(baseline, modes, legend, self.on_nodes, self.on_elements)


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
    yield from (mesh.points[link.nodes].mean(0) for link in intact.links if link not in damaged.links)
