"""The default detector: one score for all modes together, and an extreme-value tail on held-out scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.core.detector import Detector, Judgement, ZScores
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.features import Features
from eft_fe_plugin.core.normality import Normality
from eft_fe_plugin.core.observations import Observations, median, unit_shapes
from eft_fe_plugin.core.process import fit_process
from eft_fe_plugin.core.tail import Tail
from fe_models.arrays import Array

# The Gaussian process is a guess from few points, so a moved sensor's error bar gets a wide margin, and half of
# the predicted change is counted as unsure.
MOVED_MARGIN = 3.0
LEAST_PROJECTION = 0.1  # in standard deviations; it keeps a directed score positive, as the tail needs


class _Measured(NamedTuple):
    """Features (observations, features) with their gaps, the regressors, and the extra variance of moved sensors."""

    values: Array
    missing: Array
    design: Array
    slack: Array | None


@dataclass(frozen=True)
class EftDetector(Detector):
    """Extreme Function Theory, calibrated.

    Attributes:
        live: the sensors that carried a signal in the baselines.
        held_out: the baselines' scores, each under a model fitted without it.
        spread: (features,) their standard deviations.
        covariate_scale: (2, covariates) means and standard deviations.
        signatures: (changes, coordinates) simulated damages to test along, if any.
    """

    features: Features
    normality: Normality
    tail: Tail
    live: Array
    held_out: Array
    spread: Array
    covariate_scale: Array
    positions: Array | None
    signatures: Array | None

    @cached_property
    def threshold(self) -> float:
        return self.tail.threshold(self.alpha)

    @property
    def rate_interval(self) -> tuple[float, float]:
        """Where this fit's own false-alarm rate lies, with 90% probability."""
        return self.tail.rate_interval

    def judge(self, observed: Observations, positions: Array | None, explain: bool) -> Judgement:
        measured = self._measured(observed, positions)
        white, degrees = self._whitened(measured)
        scores = score(white, degrees, self.normality, self.signatures, float(median(self.held_out)))
        return Judgement(scores, self.tail.p_value(scores), self._z_scores(measured) if explain else None)

    def whiten(self, observed: Observations) -> Array:
        """Residuals (observations, coordinates) in units of the healthy scatter."""
        return self._whitened(self._measured(observed, None))[0]

    def _measured(self, observed: Observations, positions: Array | None) -> _Measured:
        observed, slack = self._prepared(observed), None
        if positions is not None:
            observed, slack = self._moved_back(observed, positions[self.live])
        count = self.covariate_scale.shape[1]
        if observed.covariates.shape[1] != count:
            raise DataError(
                f"the detector was fitted with {count} covariates, but {observed.covariates.shape[1]} were given"
            )
        return _Measured(
            *self.features.of(observed), design_matrix(observed.covariates, self.covariate_scale), slack
        )

    def _whitened(self, measured: _Measured) -> tuple[Array, Array]:
        """The residuals, and the degrees of freedom of each."""
        white = self.normality.whiten(measured.values @ self.features.tangent, measured.design)
        return white, self.normality.discount(white, measured.missing, self.features.tangent, measured.slack)

    def _z_scores(self, measured: _Measured) -> ZScores:
        """The modes of a cluster share the RMS of its rows."""
        features = self.features
        expected = measured.design @ self.normality.coefficients @ features.tangent.T
        spread = self.spread if measured.slack is None else np.sqrt(self.spread**2 + measured.slack)
        z_scores = np.where(measured.missing, 0, (measured.values - expected) / spread)
        of_shapes, of_frequencies = np.split(z_scores, [len(features.row_cluster) * features.sensors], axis=1)
        rows = of_shapes.reshape(len(z_scores), -1, features.sensors)
        table = np.zeros((len(z_scores), self.modes, self.sensors))
        for index, cluster in enumerate(features.clusters):
            own = rows[:, features.row_cluster == index]
            if own.shape[1] > 1:
                own = np.sqrt((own**2).mean(1, keepdims=True))
            table[:, cluster.modes[:, None], self.live] = own
        return ZScores(table, np.abs(of_frequencies) @ np.abs(features.contrasts))

    def paired(self, observed: Observations) -> Observations:
        """With its modes in the trained order, and NaN for dead channels."""
        prepared = self._prepared(observed)
        shapes = np.full((len(observed), self.modes, self.sensors), np.nan)
        shapes[..., self.live] = prepared.shapes
        return replace(prepared, shapes=shapes)

    def _prepared(self, observed: Observations) -> Observations:
        shapes = observed.shapes if len(self.live) == self.sensors else observed.shapes[..., self.live]
        return self.features.paired(replace(observed, shapes=without_dead(shapes)))

    def _moved_back(self, observed: Observations, positions: Array) -> tuple[Observations, Array | None]:
        """Take off what the Gaussian process expects of each move, and allow for its uncertainty."""
        if self.positions is None or self.positions.shape[1] != positions.shape[1]:
            raise DataError("to check moved sensors, fit with positions of the same number of axes")
        home = self.positions[self.live]
        moved = np.flatnonzero((home != positions).any(1))
        if not len(moved):
            return observed, None
        shapes, slack = observed.shapes.copy(), []
        change = np.hstack([np.eye(len(moved)), -np.eye(len(moved))])
        for cluster in self.features.clusters:
            expected = cluster.basis.copy()
            for row in expected:
                mean, covariance = fit_process(home, row[None]).predict(
                    np.vstack([positions[moved], home[moved]])
                )
                row[moved] += change @ mean
                slack.append(np.zeros(len(home)))
                variance = np.abs(np.diag(change @ covariance @ change.T))
                slack[-1][moved] = MOVED_MARGIN**2 * variance + (change @ mean / 2) ** 2
            amounts = np.nan_to_num(shapes[:, cluster.modes]) @ np.linalg.pinv(expected)
            shapes[:, cluster.modes] -= amounts @ (expected - cluster.basis)
        return replace(observed, shapes=shapes), np.concatenate(
            [*slack, np.zeros(len(self.features.contrasts))]
        )


def without_dead(shapes: Array) -> Array:
    """A channel that reads exactly zero in every mode is dead."""
    zero = shapes == 0
    if not zero.any():
        return shapes
    return np.where((zero | np.isnan(shapes)).all(1, keepdims=True), np.nan, shapes)


def design_matrix(covariates: Array, scale: Array) -> Array:
    """(observations, terms): a constant, and the covariates less ``scale[0]`` and over ``scale[1]``."""
    return np.column_stack([np.ones(len(covariates)), (covariates - scale[0]) / scale[1]])


def score(
    white: Array,
    degrees: Array,
    model: Normality | None,
    signatures: Array | None,
    median: float | None = None,
) -> Array:
    """The squared Mahalanobis distance from healthy, or its largest part along any signature.

    Args:
        median: of the healthy scores. With it, observations with gaps get scores on the scale of complete ones.
    """
    if signatures is not None and model is not None:
        directions = unit_shapes(signatures @ model.whitening)
        largest = np.maximum((white @ directions.T).max(1), LEAST_PROJECTION)
        return np.asarray(np.where(degrees > 0, largest**2, np.nan))
    scores = np.einsum("ni,ni->n", white, white)
    return scores if median is None else as_if_complete(scores, degrees, white.shape[1], median)


def chi_square_median(degrees: Array | int) -> Array:
    return np.asarray(degrees * (1 - 2 / (9 * degrees)) ** 3)


def as_if_complete(scores: Array, degrees: Array, full: int, median: float) -> Array:
    """The scores that observations with ``full`` degrees of freedom would have at the same quantile, in place.

    The cube root of a chi-square over its k degrees of freedom is nearly Gaussian, with the mean 1 - 2 / (9 k)
    and the variance 2 / (9 k) (Wilson and Hilferty, 1931).
    """
    short = degrees < full
    if not short.any():
        return scores
    unit = median / chi_square_median(full)
    left = np.where(degrees[short] > 0, degrees[short], np.nan)
    departure = (np.cbrt(scores[short] / unit / left) - 1 + 2 / (9 * left)) * np.sqrt(left / full)
    scores[short] = unit * full * np.maximum(departure + 1 - 2 / (9 * full), 0) ** 3
    return scores
