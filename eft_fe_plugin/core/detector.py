"""What every detector offers, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import Observations
from fe_models.pairing import Array


@dataclass(frozen=True)
class Verdicts:
    """One entry per observation. A higher ``score`` is stranger; ``outlier`` is ``p_value < alpha``."""

    p_value: Array
    outlier: Array
    score: Array


@dataclass(frozen=True)
class Detector(ABC):
    """A fitted test of mode shapes.

    Attributes:
        modes, sensors: the sizes that it was fitted on.
        notes: what the user should know about the fit.
    """

    alpha: float
    modes: int
    sensors: int
    notes: tuple[str, ...]

    def check(
        self,
        shapes: ArrayLike,
        *,
        frequencies: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        allow_untested: bool = False,
    ) -> Verdicts:
        """Judge ``shapes[observation, mode, sensor]``, or one observation ``[mode, sensor]``.

        Args:
            positions: where the sensors are now, if any has moved.
            allow_untested: give an observation with too few values a p-value of NaN, in place of an error.
        """
        observed = self.observe(shapes, frequencies, covariates)
        moved = None if positions is None else sensor_positions(positions, self.sensors)
        step = max(1, 200_000 // observed.shapes[0].size)  # what stays in the cache
        parts = [self.judge(observed[start : start + step], moved) for start in range(0, len(observed), step)]
        score, p_value = (np.concatenate(column) for column in zip(*parts))
        if np.isnan(score).all() if allow_untested else np.isnan(score).any():
            raise DataError(
                f"observation {np.isnan(score).argmax() + 1} has too few measured values to be tested"
            )
        return Verdicts(p_value, p_value < self.alpha, score)

    def observe(
        self, shapes: ArrayLike, frequencies: ArrayLike | None, covariates: ArrayLike | None
    ) -> Observations:
        single = getattr(shapes, "ndim", 3) == 2
        if single and np.shape(shapes)[0] != self.modes and self.modes == 1:
            shapes = np.asarray(shapes)[:, None]
        elif single:
            shapes = np.asarray(shapes)[None]
            covariates = None if covariates is None else np.reshape(covariates, (1, -1))
        observed = Observations.of(shapes, frequencies, covariates)
        if observed.shapes.shape[-1] != self.sensors:
            raise DataError(
                f"the detector was fitted on {self.sensors} sensors, but these shapes have {observed.shapes.shape[-1]}"
            )
        return observed

    @abstractmethod
    def judge(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        """Scores and p-values, NaN where nothing can be tested."""

    @abstractmethod
    def deviations(self, observed: Observations) -> Array:
        """(observations, modes, sensors) departures from healthy in standard deviations; 0 if not tested."""

    def frequency_deviations(self, observed: Observations) -> Array:
        """(observations, modes) the same for the frequencies."""
        return np.zeros((len(observed), self.modes))


def sensor_positions(positions: ArrayLike, sensors: int) -> Array:
    places = np.asarray(positions, float)
    places = places[:, None] if places.ndim == 1 else places
    if (
        places.ndim != 2
        or len(places) != sensors
        or not 1 <= places.shape[1] <= 3
        or not np.isfinite(places).all()
    ):
        raise DataError(
            f"positions must hold one to three coordinates for each of {sensors} sensors, not {places.shape}"
        )
    return places
