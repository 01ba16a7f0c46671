"""The EFT paper's baseline for comparison: an extreme-value threshold at each sensor."""

from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.core.published.evolution import fit_minima
from eft_fe_plugin.core.published.paper import CONSTANT, augmented, lowest_scores, mean_p_value
from eft_fe_plugin.core.published.scaled import Scaled, unit_maximum
from fe_models.arrays import Array


@dataclass(frozen=True)
class PointwiseDetector(Scaled):
    """The EFT paper's EVT baseline: one law (modes, sensors, 1, 3) per channel, on its distance from the mean."""

    laws: Array

    def by_mode(self, observed: Observations) -> Array:
        closeness = -np.abs(self.z_scores(observed))
        varies = self.spread > CONSTANT * self.spread.max(1, keepdims=True)
        p_values = np.ones(closeness.shape)
        for mode, sensor in np.argwhere(varies):
            p_values[:, mode, sensor] = mean_p_value(closeness[:, mode, sensor], self.laws[mode, sensor])
        return np.asarray(p_values.min(-1))

    def scores(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        p_values = self.by_mode(observed).min(1)
        return -np.log(p_values) + 1e-3, p_values


def fit_pointwise(healthy: Observations, alpha: float, rng: np.random.Generator) -> PointwiseDetector:
    shapes = unit_maximum(healthy.shapes)
    mean, spread = shapes.mean(0), shapes.std(0)
    samples = np.stack([augmented(shapes[:, mode], rng) for mode in range(len(mean))], axis=1)
    closeness = -np.abs(samples - mean) / np.maximum(spread, 1e-12)
    laws = fit_minima(lowest_scores(closeness.reshape(len(samples), -1).T), rng).reshape(*mean.shape, 1, 3)
    return PointwiseDetector(alpha, len(mean), mean.shape[1], (), mean, spread, laws)
