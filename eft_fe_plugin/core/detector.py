"""What every detector offers, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import Observations, as_shapes
from eft_fe_plugin.core.remarks import Names, Remark
from fe_models.arrays import Array

CACHED_VALUES = 200_000  # of shapes, judged at once; more would not stay in the processor's cache


@dataclass(frozen=True)
class Verdicts:
    """One entry per observation. A higher ``score`` is stranger; ``outlier`` is ``p_value < alpha``."""

    p_value: Array
    outlier: Array
    score: Array


class ZScores(NamedTuple):
    """Departures from healthy, in standard deviations; 0 for what is not tested."""

    shapes: Array  # (observations, modes, sensors)
    frequencies: Array  # (observations, modes)


class Judgement(NamedTuple):
    """``score`` and ``p_value`` are (observations,), and NaN where nothing can be tested."""

    score: Array
    p_value: Array
    z_scores: ZScores | None = None


@dataclass(frozen=True)
class Labels:
    """The names of the sensors, the numbers of the modes and the covariates that a detector expects in a table."""

    sensors: tuple[str, ...]
    modes: tuple[int, ...]
    covariates: tuple[str, ...] = ()


@dataclass(frozen=True)
class Detector(ABC):
    """A fitted test of mode shapes.

    Attributes:
        alpha: the false alarms per observation that it was fitted for.
        modes, sensors: the numbers of them that it was fitted on.
        remarks: what the user should know about the fit. `notes` has them as text.
    """

    alpha: float
    modes: int
    sensors: int
    remarks: tuple[Remark, ...]
    given_labels: Labels | None = field(default=None, kw_only=True)

    @property
    def labels(self) -> Labels:
        """Those of its table. If it was fitted on arrays, its sensors are named s1, s2 and so on."""
        sensors = tuple(f"s{number}" for number in range(1, self.sensors + 1))
        return self.given_labels or Labels(sensors, tuple(range(1, self.modes + 1)))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the fit."""
        given = self.given_labels
        names = Names(modes=given.modes, sensors=given.sensors) if given else None
        return tuple(remark.worded(names) for remark in self.remarks)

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
        return self._verdicts(self._in_parts(observed, positions, explain=False), allow_untested)

    def explain(self, observed: Observations, positions: ArrayLike | None = None) -> tuple[Verdicts, ZScores]:
        """The verdicts, of which some may be untested, and the departures behind them."""
        parts = self._in_parts(observed, positions, explain=True)
        z_scores = (part.z_scores for part in parts if part.z_scores is not None)
        return self._verdicts(parts, allow_untested=True), ZScores(*map(np.concatenate, zip(*z_scores)))

    def observe(
        self, shapes: ArrayLike, frequencies: ArrayLike | None, covariates: ArrayLike | None
    ) -> Observations:
        values = as_shapes(shapes)
        if values.ndim == 2 and len(values) != self.modes and self.modes == 1:
            values = values[:, None]
        elif values.ndim == 2:
            values = values[None]
            covariates = None if covariates is None else np.reshape(covariates, (1, -1))
        observed = Observations.of(values, frequencies, covariates)
        if values.shape[-1] != self.sensors:
            raise DataError(
                f"the detector was fitted on {self.sensors} sensors, but these shapes have {values.shape[-1]}"
            )
        return observed

    @abstractmethod
    def judge(self, observed: Observations, positions: Array | None, explain: bool) -> Judgement:
        """With z-scores if asked to ``explain``."""

    def _in_parts(
        self, observed: Observations, positions: ArrayLike | None, explain: bool
    ) -> list[Judgement]:
        moved = None if positions is None else sensor_positions(positions, self.sensors)
        step = max(1, CACHED_VALUES // observed.shapes[0].size)
        return [
            self.judge(observed[start : start + step], moved, explain)
            for start in range(0, len(observed), step)
        ]

    def _verdicts(self, parts: list[Judgement], allow_untested: bool) -> Verdicts:
        score = np.concatenate([part.score for part in parts])
        p_value = np.concatenate([part.p_value for part in parts])
        untested = np.isnan(score)
        if untested.all() if allow_untested else untested.any():
            raise DataError(
                Remark.on("observation", untested.argmax(), "{} has too few measured values to be tested")
            )
        return Verdicts(p_value, p_value < self.alpha, score)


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
