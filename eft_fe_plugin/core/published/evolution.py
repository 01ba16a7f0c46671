"""The generalised extreme-value (GEV) law of minima, fitted as the EFT paper does."""

from collections.abc import Callable

import numpy as np

from fe_models.arrays import Array

RUNS, GENERATIONS, POPULATION = 10, 100, 30


def gev_minima(values: Array, parameters: Array) -> Array:
    """The distribution function, for ``parameters`` (..., 3) = location, scale, shape."""
    location, scale, shape = (parameters[..., i] for i in range(3))
    shape = np.where(np.abs(shape) < 1e-6, 1e-6, shape).astype(parameters.dtype)
    exponent = -np.log(np.maximum(1 + shape * ((location - values) / scale), 1e-30)) / shape
    return np.asarray(-np.expm1(-np.exp(np.minimum(exponent, 30))))


def fit_minima(samples: Array, rng: np.random.Generator) -> Array:
    """Fit each row of ``samples`` (laws, n) against Hazen's positions by normalised mean square error."""
    ordered = np.sort(samples, axis=1)
    centre, spread = ordered.mean(1), ordered.std(1) + 1e-300
    standard = ((ordered - centre[:, None]) / spread[:, None]).astype(np.float32)
    hazen = ((np.arange(samples.shape[1]) + 0.5) / samples.shape[1]).astype(np.float32)

    def cost(trials: Array) -> Array:
        fitted = gev_minima(standard[:, None, None], trials[..., None, :].astype(np.float32))
        return np.asarray(((fitted - hazen) ** 2).mean(-1) / hazen.var())

    best = evolve(cost, np.array([-3, 0.02, -1.0]), np.array([3, 3, 1.0]), len(samples), rng)
    return np.column_stack([centre + spread * best[:, 0], spread * best[:, 1], best[:, 2]])


def evolve(
    cost: Callable[[Array], Array], low: Array, high: Array, problems: int, rng: np.random.Generator
) -> Array:
    """Self-adaptive differential evolution, on several problems and runs at once.

    Each trial follows rand/1 or current-to-best/2. Their odds and the mean crossover rate learn from the
    trials that succeed (Qin and Suganthan's scheme).
    """
    size = problems, RUNS, POPULATION
    members = rng.uniform(low, high, (*size, len(low)))
    costs = cost(members)
    odds, crossover = np.full((2, problems, RUNS, 1), 0.5)
    for _ in range(GENERATIONS):
        a, b, c = (
            np.roll(members, shift, axis=2) for shift in rng.choice(POPULATION - 1, 3, replace=False) + 1
        )
        best = np.take_along_axis(members, costs.argmin(-1)[..., None, None], axis=2)
        step, rate = rng.normal(0.5, 0.3, (*size, 1)), rng.normal(crossover, 0.1, size)
        explore = rng.random(size) < odds
        mutant = np.where(explore[..., None], a + step * (b - c), members + step * (best - members + a - b))
        crossed = (rng.random(members.shape) < rate[..., None]) | (
            np.arange(len(low)) == rng.integers(len(low), size=(*size, 1))
        )
        trials = np.clip(np.where(crossed, mutant, members), low, high)
        trial_costs = cost(trials)
        won = trial_costs < costs
        members, costs = np.where(won[..., None], trials, members), np.where(won, trial_costs, costs)
        first, second = (
            ((won & used).sum(-1, keepdims=True) + 1) / (used.sum(-1, keepdims=True) + 2)
            for used in (explore, ~explore)
        )
        odds += (first / (first + second) - odds) / 10
        crossover += ((rate - crossover) * won).sum(-1, keepdims=True) / (won.sum(-1, keepdims=True) + 5)
    return np.asarray(
        members.reshape(problems, -1, len(low))[np.arange(problems), costs.reshape(problems, -1).argmin(1)]
    )
