"""The method of the composite-beam paper: a multivariate Gaussian density of each mode."""

from dataclasses import dataclass, replace
from math import erfc
from statistics import NormalDist

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.core.published.scaled import Scaled, unit_maximum
from fe_models.arrays import Array

THREE_SIGMA = erfc(3 / np.sqrt(2)) / 2  # the nominal rate of the composite-beam paper's threshold


@dataclass(frozen=True)
class GaussianDetector(Scaled):
    """The composite-beam paper's multivariate Gaussian density on each mode's frequency and shape.

    Attributes:
        centres, whitening: per mode, of the frequency (if known) followed by the shape.
        levels: (3, modes) mean and standard deviation of the training log density, and its threshold.
    """

    centres: Array
    whitening: Array
    levels: Array

    def log_densities(self, observed: Observations) -> Array:
        """(observations, modes), up to a constant per mode."""
        rows = _rows(self.scaled(observed), self.centres.shape[1] > self.sensors)
        return np.asarray(
            -(((rows.swapaxes(0, 1) - self.centres[:, None]) @ self.whitening) ** 2).sum(-1).T / 2
        )

    def scores(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        densities = self.log_densities(observed)
        beyond = ((self.levels[2] - densities) / self.levels[1]).max(1)
        beyond -= NormalDist().inv_cdf(self.alpha)  # so that the p-value is alpha on the threshold
        return -densities.sum(1), np.maximum(np.vectorize(erfc)(beyond / np.sqrt(2)) / 2, 1e-300)


def _rows(observed: Observations, with_frequency: bool) -> Array:
    if not with_frequency:
        return observed.shapes
    if observed.frequencies is None or np.isnan(observed.frequencies).any():
        raise DataError("this detector was fitted with frequencies, so it needs them for every mode")
    return np.dstack([observed.frequencies, observed.shapes])


def fit_gaussian(
    healthy: Observations, alpha: float | None, labelled: tuple[Observations, Array] | None
) -> GaussianDetector:
    """Threshold at ``alpha``, at the best F1 score on ``labelled`` cases (true where damaged), or at three sigma."""
    shapes = unit_maximum(healthy.shapes)
    rows = _rows(
        replace(healthy, shapes=shapes),
        healthy.frequencies is not None and not np.isnan(healthy.frequencies).any(),
    )
    spread = np.where(rows.std(0) > 1e-14, rows.std(0), np.inf)
    standard = ((rows - rows.mean(0)) / spread).swapaxes(0, 1)
    values, axes = np.linalg.eigh(standard.mT @ standard / len(rows))
    whitening = axes / spread[..., None] / np.sqrt(np.where(values > 1e-10, values, np.inf))[:, None]
    sizes = alpha or THREE_SIGMA, shapes.shape[1], shapes.shape[2]
    detector = GaussianDetector(
        *sizes, (), shapes.mean(0), shapes.std(0), rows.mean(0), whitening, np.empty(0)
    )
    densities = detector.log_densities(healthy)
    limits = densities.mean(0) - 3 * densities.std(0)
    if alpha is not None:
        limits = _hotelling_limits(alpha, len(rows), (values > 1e-10).sum(1))
    if labelled is not None:
        limits = np.array([_best_f1(column, labelled[1]) for column in detector.log_densities(labelled[0]).T])
    return replace(detector, levels=np.array([densities.mean(0), densities.std(0), limits]))


def _hotelling_limits(alpha: float, count: int, ranks: Array) -> Array:
    """(modes,) the log densities that a new Gaussian observation falls below with the chance ``alpha`` in all.

    With n baselines and a covariance of rank p that is divided by n, its squared Mahalanobis distance is
    (n + 1) p / (n - p) times an F variable of p and n - p degrees of freedom (Hotelling, 1931).
    """
    from scipy.special import fdtri

    each = (1 - alpha) ** (1 / len(ranks))
    return np.asarray(-(count + 1) * ranks / (count - ranks) * fdtri(ranks, count - ranks, each) / 2)


def _best_f1(densities: Array, damaged: Array) -> float:
    order = np.argsort(densities)
    hits = damaged[order].cumsum()
    best = (2 * hits / (np.arange(1, len(order) + 1) + damaged.sum()))[:-1].argmax()
    return float(densities[order[best : best + 2]].mean())
