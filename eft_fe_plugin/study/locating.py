"""Localising an observation among the places of a sweep."""

from dataclasses import replace

import numpy as np

from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.localisation import localise
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.records import Candidate, Location
from eft_fe_plugin.study.simulation import Simulation
from eft_fe_plugin.study.trials import shifts
from fe_models.pairing import Array


class Locator:
    """The simulation's modes must be in the detector's order. Those ``left_out`` (a mask) play no part."""

    def __init__(self, simulation: Simulation, detector: EftDetector, left_out: Array | None = None) -> None:
        from scipy.spatial import KDTree

        assert simulation.study.sweep is not None
        self.simulation, self.detector, self.sweep = simulation, detector, simulation.study.sweep
        self.left_out = np.zeros(detector.modes, bool) if left_out is None else left_out
        self.weights = self.sweep.weights()
        self.instrument = simulation.instrument()
        self.swept = self.instrument.groups.aligned(simulation.swept)
        centres = self.sweep.centres
        self.neighbours = np.tile(np.arange(len(centres))[:, None], 8)
        lines = np.array([self.sweep.model.mesh.is_line[place.rows].all() for place in self.sweep.places])
        for alike in (np.flatnonzero(mask) for mask in (lines, ~lines) if mask.sum() > 1):
            distances, nearest = KDTree(centres[alike]).query(centres[alike], k=list(range(2, 10)))
            adjoining = (distances <= 1.9 * distances[:, :1]) & (self.sweep.places[0].spring is None)
            self.neighbours[alike] = alike[np.where(adjoining, nearest, np.arange(len(alike))[:, None])]
        self._signatures: tuple[bytes, Array] | None = None

    def locate(self, observed: Observations) -> tuple[Location, Array]:
        """For one observation: the likely places, and every place's probability."""
        observed = self.detector.paired(observed)
        gaps = np.where(self.left_out, np.nan, 0)
        hertz = None if observed.frequencies is None else observed.frequencies + gaps
        observed = replace(observed, shapes=observed.shapes + gaps[:, None], frequencies=hertz)
        pattern = np.isnan(observed.shapes).tobytes() + observed.covariates.tobytes()
        if self._signatures is None or self._signatures[0] != pattern:
            changes = np.concatenate(list(shifts(self.detector, self.instrument, self.swept, observed)))
            self._signatures = pattern, changes.reshape(len(self.weights), len(self.sweep.losses), -1)
        residual = self.detector.whiten(observed)[0][0]
        found = localise(
            residual, self._signatures[1], np.array(self.sweep.losses), self.weights, self.neighbours
        )
        candidates = [
            Candidate(
                place=self.sweep.places[i].name,
                centre=self.sweep.centres[i].tolist(),
                probability=found.probability[i],
                loss=found.loss[i],
            )
            for i in found.likely[:1000]
        ]
        share, skipped = self.weights[found.likely].sum(), (self.simulation.modes[self.left_out] + 1).tolist()
        return Location(
            explained=found.explained,
            kind="thickness" if self.sweep.places[0].thins else "stiffness",
            share=share,
            candidates=candidates,
            modes_left_out=skipped,
        ), found.probability
