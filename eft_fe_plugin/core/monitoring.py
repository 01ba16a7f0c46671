"""The rule of k outliers in n observations."""

from math import comb

import numpy as np

from fe_models.arrays import Array


def alarms(outliers: Array, k: int, n: int) -> Array:
    """Whether at least ``k`` of the last ``n`` observations are outliers, at each observation."""
    return np.asarray(np.convolve(outliers, np.ones(n, int))[: len(outliers)] >= k)


def false_alarm_probability(alpha: float, k: int, n: int) -> float:
    """The chance that an independent healthy observation is an outlier and meets the rule."""
    return alpha * sum(comb(n - 1, j) * alpha**j * (1 - alpha) ** (n - 1 - j) for j in range(k - 1, n))
