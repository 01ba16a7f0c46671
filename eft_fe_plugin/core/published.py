"""The published detectors, step for step. Each tests one mode at a time and alarms if any mode does.

Their p-values are nominal: these methods do not keep their stated false-alarm rate.
"""

from dataclasses import dataclass, replace
from math import erfc
from statistics import NormalDist

import numpy as np

from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.evolution import fit_minima, gev_minima
from eft_fe_plugin.core.features import Cluster, Features
from eft_fe_plugin.core.observations import Observations, unit_shapes
from eft_fe_plugin.core.process import Process, fit_process
from fe_models.pairing import Array

COPIES, FOLDS, TAIL = 500, 5, 0.1
THREE_SIGMA = erfc(3 / np.sqrt(2)) / 2  # the nominal rate of the composite-beam paper's threshold


@dataclass(frozen=True)
class Scaled(Detector):
    """A detector of shapes scaled to a unit maximum, whose ``mean`` and ``spread`` are (modes, sensors)."""

    mean: Array
    spread: Array

    def scaled(self, observed: Observations) -> Observations:
        clusters = tuple(
            Cluster(np.array([m]), shape[None]) for m, shape in enumerate(unit_shapes(self.mean))
        )
        paired = Features(clusters, np.full(self.modes, np.nan), np.empty((0, self.modes))).paired(observed)
        return replace(paired, shapes=unit_maximum(paired.shapes, self.mean))

    def deviations(self, observed: Observations) -> Array:
        return np.asarray((self.scaled(observed).shapes - self.mean) / np.maximum(self.spread, 1e-12))


def unit_maximum(shapes: Array, like: Array | None = None) -> Array:
    """Scale to a largest entry of one, with the sign of ``like`` or else of the first observation."""
    if np.isnan(shapes).any() or not shapes.any(-1).all():
        raise DataError('this method needs every mode at every sensor; method = "eft" allows missing values')
    signs = np.where((shapes * (shapes[0] if like is None else like)).sum(-1, keepdims=True) < 0, -1, 1)
    return np.asarray(shapes * signs / np.abs(shapes).max(-1, keepdims=True))


def augmented(shapes: Array, rng: np.random.Generator) -> Array:
    """One mode's baselines and copies of their mean, whose white noise is lowered until all lie within two
    standard deviations in every channel that varies; shuffled."""
    mean, spread = shapes.mean(0), shapes.std(0, ddof=1)
    varies = spread > 0.1 * spread.max()
    if not varies.any():
        raise DataError(
            "the baselines are all alike, so they show no noise to test against; use real repeats"
        )
    noise = rng.standard_normal((COPIES, len(mean))) * varies
    copies = mean + noise * (2 * spread[varies] / np.abs(noise[:, varies]).max(0)).min()
    return rng.permutation(np.vstack([shapes, copies]))


def _lowest(scores: Array) -> Array:
    return np.sort(scores, axis=-1)[..., : round(TAIL * scores.shape[-1])]


def _left_out(samples: Array, fold: int) -> tuple[Array, Array]:
    """The small fold that trains, and the other four that set the threshold."""
    mine = np.arange(len(samples) // FOLDS * FOLDS) % FOLDS == fold
    return samples[: len(mine)][mine], samples[: len(mine)][~mine]


def _mean_quantiles(laws: Array) -> tuple[Array, Array]:
    """Average the folds' thresholds at every level: ascending values (..., levels), and the levels."""
    levels = np.geomspace(1e-12, 0.9999, 400)
    location, scale, shape = (laws[..., i, None] for i in range(3))
    shape = np.where(np.abs(shape) < 1e-6, 1e-6, shape)
    return (location - scale * ((-np.log1p(-levels)) ** -shape - 1) / shape).mean(-2), TAIL * levels


def _p_value(values: Array, laws: Array) -> Array:
    quantiles, levels = _mean_quantiles(laws)
    return np.asarray(np.exp(np.interp(values, quantiles, np.log(levels), right=0)))


def log_density(process: Process, shapes: Array, positions: Array) -> Array:
    """The log predictive density of whole shapes (observations, sensors), noise included."""
    mean, covariance = process.predict(positions)
    values, axes = np.linalg.eigh(covariance)
    values = np.maximum(values, 0) + process.noise**2
    return np.asarray(
        -((((shapes - mean) @ axes) ** 2 / values).sum(-1) + np.log(2 * np.pi * values).sum()) / 2
    )


@dataclass(frozen=True)
class PaperDetector(Scaled):
    """The EFT paper's procedure.

    Attributes:
        processes: one per mode and fold.
        laws: (modes, folds, 3) GEV parameters of the lowest tenth of the log densities, ``tails``.
    """

    processes: tuple[tuple[Process, ...], ...]
    laws: Array
    tails: Array

    def by_mode(self, observed: Observations, positions: Array | None = None) -> tuple[Array, Array]:
        """(observations, modes) log densities and p-values."""
        shapes = self.scaled(observed).shapes
        places = self.processes[0][0].positions if positions is None else positions
        densities = [
            np.mean([log_density(p, shapes[:, m], places) for p in folds], axis=0)
            for m, folds in enumerate(self.processes)
        ]
        return np.transpose(densities), np.transpose([_p_value(*pair) for pair in zip(densities, self.laws)])

    def judge(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        densities, p_values = self.by_mode(observed, positions)
        return -densities.sum(1), p_values.min(1)

    def fitted_tail(self, mode: int, fold: int) -> tuple[Array, Array]:
        """The lowest log densities, and the fitted distribution function at them."""
        return self.tails[mode, fold], gev_minima(self.tails[mode, fold], self.laws[mode, fold])


def fit_paper(
    healthy: Observations, alpha: float, positions: Array | None, rng: np.random.Generator
) -> PaperDetector:
    shapes = unit_maximum(healthy.shapes)
    modes, sensors = shapes.shape[1:]
    places = np.arange(sensors, dtype=float)[:, None] if positions is None else positions
    processes, tails = [], []
    for mode in range(modes):
        samples = augmented(shapes[:, mode], rng)
        folds = [_left_out(samples, fold) for fold in range(FOLDS)]
        processes.append(tuple(fit_process(places, training) for training, _ in folds))
        tails.append([_lowest(log_density(p, rest, places)) for p, (_, rest) in zip(processes[-1], folds)])
    laws = fit_minima(np.reshape(tails, (modes * FOLDS, -1)), rng).reshape(modes, FOLDS, 3)
    return PaperDetector(
        alpha, modes, sensors, (), shapes.mean(0), shapes.std(0), tuple(processes), laws, np.array(tails)
    )


@dataclass(frozen=True)
class PointwiseDetector(Scaled):
    """The EFT paper's EVT baseline: one law (modes, sensors, 1, 3) per channel, on its distance from the mean."""

    laws: Array

    def by_mode(self, observed: Observations) -> Array:
        closeness = -np.abs(self.deviations(observed))
        varies = self.spread > 0.1 * self.spread.max(1, keepdims=True)
        p_values = np.ones(closeness.shape)
        for mode, sensor in np.argwhere(varies):
            p_values[:, mode, sensor] = _p_value(closeness[:, mode, sensor], self.laws[mode, sensor])
        return np.asarray(p_values.min(-1))

    def judge(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        p_values = self.by_mode(observed).min(1)
        return -np.log(p_values) + 1e-3, p_values


def fit_pointwise(healthy: Observations, alpha: float, rng: np.random.Generator) -> PointwiseDetector:
    shapes = unit_maximum(healthy.shapes)
    mean, spread = shapes.mean(0), shapes.std(0)
    samples = np.stack([augmented(shapes[:, mode], rng) for mode in range(len(mean))], axis=1)
    closeness = -np.abs(samples - mean) / np.maximum(spread, 1e-12)
    laws = fit_minima(_lowest(closeness.reshape(len(samples), -1).T), rng).reshape(*mean.shape, 1, 3)
    return PointwiseDetector(alpha, len(mean), mean.shape[1], (), mean, spread, laws)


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

    def judge(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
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
