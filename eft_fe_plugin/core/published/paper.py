"""The procedure of the EFT paper: a Gaussian process of each mode, and an extreme-value law of its log density."""

from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.core.process import Process, fit_process
from eft_fe_plugin.core.published.evolution import fit_minima, gev_minima
from eft_fe_plugin.core.published.scaled import Scaled, unit_maximum
from fe_models.arrays import Array

# The paper's own: synthetic copies, folds, and the share of scores that is fitted.
COPIES, FOLDS, TAIL = 500, 5, 0.1
CONSTANT = 0.1  # a channel that scatters by less than this share of the liveliest is held by the scaling


def augmented(shapes: Array, rng: np.random.Generator) -> Array:
    """One mode's baselines and copies of their mean, whose white noise is lowered until all lie within two
    standard deviations in every channel that varies; shuffled."""
    mean, spread = shapes.mean(0), shapes.std(0, ddof=1)
    varies = spread > CONSTANT * spread.max()
    if not varies.any():
        raise DataError(
            "the baselines are all alike, so they show no noise to test against; use real repeats"
        )
    noise = rng.standard_normal((COPIES, len(mean))) * varies
    copies = mean + noise * (2 * spread[varies] / np.abs(noise[:, varies]).max(0)).min()
    return rng.permutation(np.vstack([shapes, copies]))


def lowest_scores(scores: Array) -> Array:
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


def mean_p_value(values: Array, laws: Array) -> Array:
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
        return np.transpose(densities), np.transpose(
            [mean_p_value(*pair) for pair in zip(densities, self.laws)]
        )

    def scores(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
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
        tails.append(
            [lowest_scores(log_density(p, rest, places)) for p, (_, rest) in zip(processes[-1], folds)]
        )
    laws = fit_minima(np.reshape(tails, (modes * FOLDS, -1)), rng).reshape(modes, FOLDS, 3)
    return PaperDetector(
        alpha, modes, sensors, (), shapes.mean(0), shapes.std(0), tuple(processes), laws, np.array(tails)
    )
