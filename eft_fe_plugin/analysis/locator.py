"""Localising observations among the places of a sweep."""

from collections.abc import Mapping

import numpy as np

from eft_fe_plugin.analysis.localisation import localise
from eft_fe_plugin.analysis.trials import shifts
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.records import Candidate, Location
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.states import States
from fe_models.arrays import Array

MOST_CANDIDATES = 1000


class Locator:
    """A detector, and a sweep at its sensors and in the order of its modes.

    Args:
        swept: the first place at every loss, then the second, and so on.
        left_out: the numbers of the modes that are to play no part, by their positions.
    """

    def __init__(
        self,
        detector: EftDetector,
        instrument: Instrument,
        swept: States,
        places: Places,
        left_out: Mapping[int, int] | None = None,
    ) -> None:
        self.detector, self.instrument, self.places, self.left_out = (
            detector,
            instrument,
            places,
            left_out or {},
        )
        self.swept = instrument.groups.aligned(swept)
        self._signatures: tuple[bytes, Array] | None = None

    def locate(self, observed: Observations) -> tuple[Location, Array]:
        """For one observation: the likely places, and every place's probability."""
        places, observed = self.places, self.detector.paired(observed).without_modes(list(self.left_out))
        residual = self.detector.whiten(observed)[0]
        found = localise(
            residual, self._like(observed), np.array(places.losses), places.weights, places.neighbours
        )
        candidates = [
            Candidate(
                place=places.names[i],
                centre=places.centres[i].tolist(),
                probability=found.probability[i],
                loss=found.loss[i],
            )
            for i in found.likely[:MOST_CANDIDATES]
        ]
        location = Location(
            explained=found.explained,
            kind=places.kind,
            share=places.weights[found.likely].sum(),
            candidates=candidates,
            modes_left_out=list(self.left_out.values()),
        )
        return location, found.probability

    def _like(self, observed: Observations) -> Array:
        """(places, losses, coordinates) the signatures, with the observation's gaps and covariates."""
        pattern = np.isnan(observed.shapes).tobytes() + observed.covariates.tobytes()
        if self._signatures is None or self._signatures[0] != pattern:
            changes = np.concatenate(list(shifts(self.detector, self.instrument, self.swept, observed)))
            self._signatures = pattern, changes.reshape(len(self.places.names), len(self.places.losses), -1)
        return self._signatures[1]
