"""The curve from the size of a change to its chance of detection, and the scales on which it is read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.results.records import Record
from fe_models.arrays import Array


class Rates(NamedTuple):
    """One value per state, with its 95% interval."""

    rate: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, by_fit: Array, repeats: int) -> Rates:
        """Clopper and Pearson's bounds from rates (fits, states), widened by how much the fits differ."""
        from scipy.special import betaincinv

        rate = by_fit.mean(0)
        inflation = by_fit.var(0, ddof=1) * repeats / np.maximum(rate * (1 - rate), 1e-300)
        count = len(by_fit) * repeats / np.maximum(inflation, 1)
        low = np.where(rate > 0, betaincinv(rate * count + 1e-12, (1 - rate) * count + 1, 0.025), 0)
        high = np.where(rate < 1, betaincinv(rate * count + 1, (1 - rate) * count + 1e-12, 0.975), 1)
        return cls(rate, low, high)


class PowerCurve(Record):
    """The real detector's detection rate against the non-centrality of a change, with 95% bounds."""

    non_centrality: list[float]
    rate: list[float]
    low: list[float]
    high: list[float]

    def rates_at(self, non_centrality: Array) -> Rates:
        """Rates are nearly linear between the curve's points on a probit scale, against the change's length."""
        from scipy.special import ndtr

        lengths = np.sqrt(self.non_centrality)
        probits = (
            np.interp(np.sqrt(non_centrality), lengths, _probit(curve))
            for curve in (self.rate, self.low, self.high)
        )
        return Rates(*(ndtr(values).round(8) for values in probits))

    def non_centrality_for(self, rates: Array | float, surely: bool = False) -> Array:
        """Where the curve reaches these rates; with ``surely``, where its lower bound does."""
        curve = _probit(self.low if surely else self.rate)
        rising = curve + 1e-9 * np.arange(len(curve))
        return np.asarray(
            np.maximum(np.interp(_probit(rates), rising, np.sqrt(self.non_centrality)) ** 2, 1e-6)
        )


def _probit(rates: ArrayLike) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(np.clip(rates, 1e-9, 1 - 1e-9)))


def log_odds(losses: Array | tuple[float, ...]) -> Array:
    return np.asarray(np.log(losses) - np.log1p(-np.asarray(losses)))


def weighted_quantile(values: Array, weights: Array, share: float) -> Array:
    """Along the last axis, the least value that at least ``share`` of the weight does not exceed."""
    order = np.argsort(values, axis=-1)
    at = np.minimum((weights[order].cumsum(-1) < share - 1e-6).sum(-1, keepdims=True), len(weights) - 1)
    return np.take_along_axis(values, np.take_along_axis(order, at, -1), -1)[..., 0]
