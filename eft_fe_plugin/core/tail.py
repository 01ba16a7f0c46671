"""From held-out scores to p-values, beyond the largest score too.

The chance that a new healthy score exceeds s is a mixture of two laws:

    P(s) = w * P_gamma(s) + (1 - w) * P_pareto(s)

If the noise is Gaussian, a score is a scaled chi-square, which is a gamma law. Whatever the noise, scores above
a high level u tend to a generalised Pareto law (Pickands, Annals of Statistics 3, 1975):

    P_pareto(s) = P(u) * (1 + shape * (s - u) / scale) ** (-1 / shape)

Few baselines leave the parameters of both unsure, so each law is averaged over a grid of them, weighted by
their posterior. The weight w is high if the residuals' pooled kurtosis is a Gaussian's, if there are enough
residuals to tell, and if there are too few scores to show the tail itself. Where they do show it, the gamma law
is scaled to agree with them at u.

The tuned constants were set on simulated noise of several kinds. tests/benchmarks/constants.py measures what
each of them does to the false alarms and to the power.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array

SMALLEST_P = 1e-300
TAIL_ROOTS = 2.5  # the Pareto law takes the largest 2.5 sqrt(n) of n scores, and a third of them at most
# From a bounded tail to one that barely has a mean; never 0.
PARETO_SHAPES = np.linspace(-0.15, 0.85, 21) + 1e-3
# The prior of the Pareto shape is Gaussian. Its centre moves from 0, a chi-square's, to that of Student's t(4)
# as the excess kurtosis rises to three standard errors.
HEAVY_SHAPE, HEAVY_KURTOSIS, SHAPE_SPREAD = 0.4, 3.0, 0.2
# The gamma law loses half its weight at this excess kurtosis, in standard errors, on a logistic curve of this slope.
DOUBTFUL_KURTOSIS, DOUBT_SLOPE = 1.2, 2.0
# Where this many scores are expected above the threshold, they count as much as the law.
SEEN_EXCEEDANCES = 4.0
FEW_RESIDUALS = 70.0  # so few can vouch only half for Gaussian noise
# The prior of the log of the gamma shape, over that of the chi-square, is Cauchy. An estimated covariance makes
# scores a little wider than a chi-square, and heavy tails make them far wider.
GAMMA_CENTRE, GAMMA_SPREAD = -0.1, 0.25
# The grids that the laws are averaged and tabulated on. They hold the log of the gamma
# shape over the chi-square's, the errors of each law's mean in standard errors, and the tabulated scores in mean
# excesses above u.
GAMMA_SHAPES = np.linspace(-4, 0.25, 18)
GAMMA_ERRORS, PARETO_ERRORS = np.linspace(-2.5, 3, 9), np.linspace(-6, 4, 31)
TABULATED = np.append(0, np.geomspace(0.02, 1e4, 120))
STEADY_MEAN = (
    0.6  # beyond this Pareto shape a sample's mean says little of the scale, so the grid stops following it
)
NEGLIGIBLE = 1e-5  # a posterior weight that is not worth its arithmetic


@dataclass(frozen=True)
class Tail:
    """The healthy scores' survival function as a table, and how far the rate at ``alpha`` may lie from it."""

    scores: Array
    log_p: Array
    rate_interval: tuple[float, float]
    gaussian_weight: float

    def p_value(self, scores: Array) -> Array:
        logs = np.log(np.maximum(scores, SMALLEST_P))
        grid = np.log(self.scores)
        slope = (self.log_p[-1] - self.log_p[-2]) / (grid[-1] - grid[-2])
        log_p = np.interp(logs, grid, self.log_p) + slope * np.maximum(logs - grid[-1], 0)
        return np.asarray(np.maximum(np.exp(log_p), SMALLEST_P))

    def threshold(self, alpha: float) -> float:
        return float(np.exp(np.interp(-np.log(alpha), -self.log_p, np.log(self.scores))))


class _Laws(NamedTuple):
    """The chance of a score above each point of a grid, (laws, points), and each law's posterior weight."""

    survival: Array
    weights: Array


def fit_tail(
    scores: Array, residuals: Array, degrees: float | None, independent: float, alpha: float
) -> Tail:
    """Fit the law of a new healthy score.

    Args:
        scores: (n,) held out.
        residuals: (n, coordinates) whitened and held out, NaN where missing.
        degrees: of freedom that a score would have under a known Gaussian law; None if it would be no
            chi-square even then.
        independent: how many independent observations the scores are worth.
    """
    ordered = np.sort(np.maximum(scores, 1e-12 * scores.max()))
    worth = independent / len(scores)  # of one score
    in_tail = int(min(len(scores) / 3, TAIL_ROOTS * np.sqrt(len(scores))))
    level = ordered[-in_tail - 1]
    excesses = ordered[-in_tail:] - level
    mean_excess = excesses.mean() + 1e-6 * level
    grid = level + mean_excess * TABULATED

    kurtosis = _excess_kurtosis(residuals, worth)
    gamma = _gamma_laws(ordered, degrees or 2, worth, grid)
    pareto = _pareto_laws(excesses, mean_excess, kurtosis, worth, grid - level)
    above_level = (in_tail + 0.5) / (len(scores) + 1)
    gamma_scale = 1.0
    # The scores themselves then say how often the level is passed.
    if independent * alpha > SEEN_EXCEEDANCES / 2:
        gamma_scale = above_level / (gamma.weights @ gamma.survival[:, 0])
    weight = (
        0.0 if degrees is None else _gaussian_weight(kurtosis, independent * alpha, residuals.size * worth)
    )
    mixture = _Laws(
        np.vstack([gamma_scale * gamma.survival, above_level * pareto.survival]),
        np.append(weight * gamma.weights, (1 - weight) * pareto.weights),
    )
    upper = np.maximum(mixture.weights @ mixture.survival, SMALLEST_P)

    # Below the level, the scores' own ranks serve.
    body = np.unique(np.quantile(ordered[:-in_tail], np.linspace(0, 1, 40)[:-1]))
    body = body[body < level]
    ranks = (np.searchsorted(ordered, body) + 0.5) / (len(scores) - in_tail)
    log_p = np.log(np.concatenate([[1], 1 - (1 - upper[0]) * ranks, upper]))
    log_p -= 1e-12 * np.arange(len(log_p))  # strictly falling, so that it can be inverted
    table = np.concatenate([[ordered[0] / 10], body, grid])
    return Tail(table, log_p, _rate_interval(mixture, upper, alpha), weight)


def _excess_kurtosis(residuals: Array, worth: float) -> float:
    """How many standard errors the pooled kurtosis lies above that of held-out Gaussian residuals, 3 + 3 / n."""
    squares = residuals[~np.isnan(residuals)] ** 2
    kurtosis = (squares**2).mean() / squares.mean() ** 2
    standard_error = np.sqrt(24 / (len(squares) * worth))
    return float((kurtosis - 3 - 3 / (len(residuals) * worth)) / standard_error)


def _gaussian_weight(kurtosis: float, exceedances: float, residuals: float) -> float:
    """w: high if the residuals look Gaussian, if there are many of them, and if the tail itself cannot be seen."""
    looks_gaussian = 1 / (1 + np.exp(np.clip(DOUBT_SLOPE * (kurtosis - DOUBTFUL_KURTOSIS), -30, 30)))
    is_needed = 1 / (1 + (exceedances / SEEN_EXCEEDANCES) ** 2)
    can_vouch = 1 / (1 + (FEW_RESIDUALS / residuals) ** 2)
    return float(looks_gaussian * is_needed * can_vouch)


def _rate_interval(laws: _Laws, mean: Array, alpha: float) -> tuple[float, float]:
    """The 5% and 95% points of the laws' own rates, at the threshold where their ``mean`` is alpha."""
    at = min(int(np.searchsorted(-mean, -alpha)), len(mean) - 1)
    order = np.argsort(laws.survival[:, at])
    low, high = (
        np.interp([0.05, 0.95], laws.weights[order].cumsum(), laws.survival[order, at]) * alpha / mean[at]
    )
    return float(low), float(min(high, 1))


def _likely(log_posterior: Array, *parameters: Array) -> tuple[Array, list[Array]]:
    """The posterior weights that are not negligible, and the parameters (laws, 1) that go with them."""
    weights = np.exp(log_posterior - log_posterior.max())
    weights /= weights.sum()
    chosen = weights > NEGLIGIBLE
    return weights[chosen], [np.broadcast_to(values, weights.shape)[chosen, None] for values in parameters]


def _gamma_laws(scores: Array, degrees: float, worth: float, grid: Array) -> _Laws:
    """Gamma laws on a grid of shapes, about the chi-square's, and of means, about the scores' own."""
    from scipy.special import gammaincc, gammaln

    log_ratios = GAMMA_SHAPES[:, None]
    shapes, count = degrees / 2 * np.exp(log_ratios), len(scores) * worth
    errors = GAMMA_ERRORS
    means = scores.mean() * np.exp(errors / np.sqrt(count * shapes))
    mean_log = np.log(scores / scores.mean()).mean()
    log_likelihood = (
        count * (shapes * np.log(shapes) - shapes - gammaln(shapes) + shapes * mean_log) - errors**2 / 2
    )
    log_prior = -np.log(1 + ((log_ratios - GAMMA_CENTRE) / GAMMA_SPREAD) ** 2)
    log_step = -np.log(shapes) / 2  # the means lie closer together where the shape is large
    weights, (shape, mean) = _likely(log_likelihood + log_prior + log_step, shapes, means)
    return _Laws(gammaincc(shape, shape * grid / mean), weights)


def _pareto_laws(excesses: Array, mean_excess: float, kurtosis: float, worth: float, grid: Array) -> _Laws:
    """Generalised Pareto laws of the excess over the level, on a grid of shapes and scales."""

    def log_survival(values: Array, shape: Array, scale: Array) -> Array:
        return np.asarray(-np.log(np.maximum(1 + shape * values / scale, 1e-30)) / shape)

    shapes = PARETO_SHAPES[:, None]
    errors = PARETO_ERRORS / np.sqrt(max(len(excesses) * worth, 4))  # of the log of the mean excess
    # The law's mean is scale / (1 - shape).
    scales = mean_excess * np.exp(errors) * (1 - np.minimum(shapes, STEADY_MEAN))
    survival = log_survival(excesses, shapes[..., None], scales[..., None])
    log_likelihood = worth * ((1 + shapes[..., None]) * survival - np.log(scales[..., None])).sum(-1)
    centre = HEAVY_SHAPE * np.clip(kurtosis / HEAVY_KURTOSIS, 0, 1)
    log_prior = -(((shapes - centre) / SHAPE_SPREAD) ** 2) / 2
    weights, (shape, scale) = _likely(log_likelihood + log_prior, shapes, scales)
    return _Laws(np.exp(log_survival(grid, shape, scale)), weights)
