"""Mode shapes of a pinned beam with noise of many kinds, for rate studies."""

import numpy as np
from scipy import stats

from eft_fe_plugin import fit_detector

NOISES = ["gaussian", "student", "gamma", "correlated", "uneven", "shared-student"]


def sines(modes, sensors):
    return np.sin(np.pi * np.outer(np.arange(1, modes + 1), np.linspace(0.17, 0.93, sensors)))


def noise(kind, rng, size):
    """Unit-variance noise (observations, modes, sensors)."""
    sensors, normal = size[-1], rng.standard_normal(size)
    if kind == "correlated":
        return normal @ np.linalg.cholesky(0.8 ** np.abs(np.subtract.outer(*[np.arange(sensors)] * 2))).T
    return {
        "gaussian": lambda: normal,
        "student": lambda: rng.standard_t(4, size) / np.sqrt(2),
        "shared-student": lambda: normal / np.sqrt(rng.chisquare(4, (size[0], 1, 1)) / 2),
        "gamma": lambda: (rng.gamma(2, 1, size) - 2) / np.sqrt(2),
        "uneven": lambda: (
            normal * np.geomspace(0.2, 2, sensors)[np.argsort(np.sin(7.0 * np.arange(sensors)))]
        ),
        "lognormal": lambda: (np.exp(normal) - np.exp(0.5)) / 2.16,
        "gross": lambda: normal * np.where(rng.random((size[0], 1, 1)) < 0.05, 5, 1),
    }[kind]()


def measure(shapes, rng, count, kind="gaussian", sigma=1e-3):
    """Noisy copies, each mode at a random scale and sign."""
    size = (count, *shapes.shape)
    return (
        (shapes + sigma * noise(kind, rng, size))
        * rng.choice([-1, 1], (*size[:2], 1))
        * rng.uniform(0.1, 10, (*size[:2], 1))
    )


def rates(shapes, states, baselines, fits, kind="gaussian", tests=300, seed=0, sigma=1e-3, **options):
    """Alarm rates of the default detector in each of ``states``, averaged over fresh baselines."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(fits):
        detector = fit_detector(measure(shapes, rng, baselines, kind, sigma), **options)
        found.append(
            [detector.check(measure(state, rng, tests, kind, sigma)).outlier.mean() for state in states]
        )
    return np.mean(found, axis=0)


def hotelling_power(non_centrality, freedom, baselines, alpha=0.01):
    """Power of the exact test, for a shift of this squared length in units of the noise."""
    limit = stats.f.isf(alpha, freedom, baselines - freedom)
    return stats.ncf.sf(limit, freedom, baselines - freedom, non_centrality * baselines / (baselines + 1))


def non_centrality(shapes, damaged, sigma):
    """The squared change of shape that scaling cannot explain, in units of the noise."""
    unit = shapes / np.linalg.norm(shapes, axis=-1, keepdims=True)
    return (((damaged - unit * (damaged * unit).sum(-1, keepdims=True)) / sigma) ** 2).sum(axis=(-1, -2))
