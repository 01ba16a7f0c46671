"""From held-out scores to p-values, beyond the largest score too.

Two laws are mixed. If the noise is Gaussian, a score is a scaled chi-square. If it is not, the largest
scores follow a generalised Pareto law. Each is averaged over its parameters' uncertainty, and the
residuals, pooled over all channels, say how much to trust the first.
"""

from dataclasses import dataclass

import numpy as np

from fe_models.pairing import Array

SHAPES = np.linspace(-0.15, 0.85, 21) + 1e-3
SMALLEST_P = 1e-300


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


def fit_tail(
    scores: Array, residuals: Array, freedom: float | None, independent: float, alpha: float
) -> Tail:
    """Fit the law of a new healthy score.

    Args:
        scores: (n,) held out.
        residuals: (n, coordinates) whitened and held out, NaN where missing.
        freedom: the degrees of freedom that a score would have under a known Gaussian law; None if it
            would be no chi-square even then.
        independent: how many independent observations the scores are worth.
    """
    ordered = np.sort(np.maximum(scores, 1e-12 * scores.max()))
    share, count = independent / len(scores), int(min(len(scores) / 3, 2.5 * np.sqrt(len(scores))))
    level, excess = ordered[-count - 1], ordered[-count:] - ordered[-count - 1]
    spread = excess.mean() + 1e-6 * level
    grid = level + spread * np.append(0, np.geomspace(0.02, 1e4, 120))
    heaviness = _heaviness(residuals, share)

    gamma, gamma_weights = _gamma_laws(ordered, freedom or 2, share, grid)
    pareto, pareto_weights = _pareto_laws(excess, spread, heaviness, share, grid - level)
    pareto *= (count + 0.5) / (len(scores) + 1)
    expected = gamma_weights @ gamma
    gamma *= pareto[0, 0] / expected[0] if independent * alpha > 2 else 1
    trust = 1 / (1 + np.exp(np.clip(2.0 * (heaviness - 1.2), -30, 30))) / (1 + (independent * alpha / 4) ** 2)
    trust *= (freedom is not None) / (
        1 + (70 / (residuals.size * share)) ** 2
    )  # few residuals vouch for little
    laws, weights = np.vstack([gamma, pareto]), np.append(trust * gamma_weights, (1 - trust) * pareto_weights)
    upper = np.maximum(weights @ laws, SMALLEST_P)

    body = np.unique(np.quantile(ordered[:-count], np.linspace(0, 1, 40)[:-1]))
    body = body[body < level]
    lower = 1 - (1 - upper[0]) * (np.searchsorted(ordered, body) + 0.5) / (len(scores) - count)
    log_p = np.log(np.concatenate([[1], lower, upper]))
    table = np.concatenate([[ordered[0] / 10], body, grid])
    at = min(int(np.searchsorted(-upper, -alpha)), len(grid) - 1)
    order = np.argsort(laws[:, at])
    low, high = np.interp([0.05, 0.95], weights[order].cumsum(), laws[order, at]) * alpha / upper[at]
    return Tail(table, log_p - 1e-12 * np.arange(len(log_p)), (float(low), float(min(high, 1))), float(trust))


def _heaviness(residuals: Array, share: float) -> float:
    """How many standard errors the pooled kurtosis lies above a Gaussian's."""
    squares = residuals[~np.isnan(residuals)] ** 2
    kurtosis = (squares**2).mean() / squares.mean() ** 2
    return float((kurtosis - 3 - 3 / (len(residuals) * share)) / np.sqrt(24 / (len(squares) * share)))


def _normalised(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max()).ravel()
    return np.asarray(weights / weights.sum())


def _gamma_laws(scores: Array, freedom: float, share: float, grid: Array) -> tuple[Array, Array]:
    """Survival (laws, grid) of scaled chi-squares, and their posterior weights."""
    from scipy.special import gammaincc, gammaln

    steps = np.linspace(-4, 0.25, 18)[:, None]
    shape, count = freedom / 2 * np.exp(steps), len(scores) * share
    fit = count * (
        shape * np.log(shape) - shape - gammaln(shape) + shape * np.log(scores / scores.mean()).mean()
    )
    prior = -np.log(1 + ((steps + 0.1) / 0.25) ** 2) - np.log(shape) / 2
    errors = np.linspace(-2.5, 3, 9)  # of the mean score, in standard errors
    means = scores.mean() * np.exp(errors / np.sqrt(count * shape))
    weights = _normalised(fit + prior - errors**2 / 2)
    likely = weights > 1e-5
    shapes = np.broadcast_to(shape, means.shape).ravel()[likely, None]
    return gammaincc(shapes, shapes * grid / means.ravel()[likely, None]), weights[likely]


def _pareto_laws(
    excess: Array, spread: float, heaviness: float, share: float, grid: Array
) -> tuple[Array, Array]:
    """Survival (laws, grid) of generalised Pareto laws above the level, and their posterior weights."""
    shape = SHAPES[:, None, None]
    scale = (
        spread
        * np.exp(np.linspace(-6, 4, 31) / np.sqrt(max(len(excess) * share, 4)))[None, :, None]
        * (1 - np.minimum(shape, 0.6))
    )

    def log_survival(values: Array, shape: Array, scale: Array) -> Array:
        return np.asarray(-np.log(np.maximum(1 + shape * values / scale, 1e-30)) / shape)

    fit = share * ((1 + shape) * log_survival(excess, shape, scale) - np.log(scale)).sum(-1)
    centre = 0.4 * min(max(heaviness, 0) / 3, 1)
    weights = _normalised(fit - ((SHAPES[:, None] - centre) / 0.2) ** 2 / 2)
    likely = weights > 1e-5
    shapes, scales = (np.broadcast_to(a, scale.shape).ravel()[likely, None] for a in (shape, scale))
    return np.exp(log_survival(grid, shapes, scales)), weights[likely]
