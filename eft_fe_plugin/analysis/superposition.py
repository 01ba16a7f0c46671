"""Counting alarms without making each observation, where a change and the noise simply add.

Near the healthy state, a detector's residual is linear in the shapes. An observation of a changed state then has

    residual = residual of the noise-free change + residual of a healthy observation

so one product gives the scores of every state under every draw of the noise. That fails where modes mix widely, or
where the noise is large. So it is tried against real observations first, state by state.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mixing import Aligned
from fe_models.arrays import Array

TRIED_FITS, TRIED_DRAWS = 2, 8
# How far the root of a score may be out, on average and at random. It scatters by about one, so the first of these
# moves a rate by a point at most, and the second by far less.
BIAS, SCATTER = 0.025, 0.12
SURE = 4.0  # times the threshold; a state whose scores all lie beyond it both ways is always detected


class Superposed(NamedTuple):
    """One fit, and its residuals: (coordinates,) of the intact state, and (draws, coordinates) of healthy ones."""

    detector: EftDetector
    intact: Array
    healthy: Array

    @classmethod
    def of(
        cls, detector: EftDetector, instrument: Instrument, draws: int, rng: np.random.Generator
    ) -> Superposed:
        intact = detector.whiten(instrument.noise_free(instrument.healthy))[0]
        return cls(detector, intact, detector.whiten(instrument.measure(instrument.healthy, draws, rng)))

    def scores(self, instrument: Instrument, states: Aligned) -> Array:
        """(states, draws)."""
        changes = self.detector.whiten(instrument.noise_free(states)) - self.intact
        return np.asarray(
            (changes**2).sum(1)[:, None] + 2 * changes @ self.healthy.T + (self.healthy**2).sum(1)
        )


def adds_up(detectors: Sequence[EftDetector], instrument: Instrument, states: Sequence[Aligned]) -> Array:
    """(states,) whether the sum gives the scores of real observations, under the first fits with their ``states``."""
    errors, is_sure = [], []
    for seed, (detector, own) in enumerate(zip(detectors[:TRIED_FITS], states)):
        fit = Superposed.of(detector, instrument, TRIED_DRAWS, np.random.default_rng(seed))
        summed = np.maximum(fit.scores(instrument, own), 0)
        observed = instrument.measure(own, TRIED_DRAWS, np.random.default_rng(seed))  # with the same draws
        real = (detector.whiten(observed) ** 2).sum(1).reshape(summed.shape)
        errors.append(np.sqrt(summed) - np.sqrt(real))
        is_sure.append(np.minimum(summed, real) > SURE * detector.threshold)
    error = np.hstack(errors)
    return np.asarray(((np.abs(error.mean(1)) < BIAS) & (error.std(1) < SCATTER)) | np.hstack(is_sure).all(1))
