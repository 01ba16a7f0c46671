"""From the size of a change to its chance of detection, and to the smallest loss that is detected."""

from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.results.result import DETECTED, Coverage, PowerCurve
from eft_fe_plugin.study.measuring import States
from eft_fe_plugin.study.trials import Rates, Trials
from fe_models.pairing import Array


def power_curve(trials: Trials, states: States, centrality: Array) -> PowerCurve:
    """Calibrate on the real detector: scale the simulated changes to a range of sizes, and count alarms."""
    intact, rng = trials.instrument.intact, trials.rng(3)
    targets = np.append(0, np.geomspace(0.5, 3000, 24) * max(1, np.sqrt(intact.shapes.size / 100)))
    logs = np.log(np.maximum(centrality, 1e-12))
    nearest = np.array(
        [np.argsort(np.abs(logs - np.log(target + 1e-12)))[: max(8, len(logs) // 10)] for target in targets]
    )
    blends, sizes = [], []
    for _ in trials.detectors:
        rows = nearest[np.arange(len(targets)), rng.integers(nearest.shape[1], size=len(targets))]
        scale, part = np.sqrt(targets / np.exp(logs[rows]))[:, None], states[rows]
        hertz = intact.frequencies * np.exp(
            np.clip(scale * np.log(part.frequencies / intact.frequencies), -1, 1)
        )
        shapes = intact.shapes + scale[..., None] * (part.shapes - intact.shapes)
        blends.append(States(hertz, shapes, intact.rms + 0 * part.rms, part.mac))
        sizes.append(trials.centrality(blends[-1]))
    reached = np.maximum.accumulate(np.median(sizes, axis=0)) + 1e-9 * np.arange(len(targets))
    rate, low, high = (np.maximum.accumulate(values).tolist() for values in trials.rates(blends, purpose=4))
    return PowerCurve(centrality=reached.tolist(), rate=rate, low=low, high=high)


def rates_at(power: PowerCurve, centrality: Array) -> Rates:
    """Rates are nearly linear between the curve's points on a probit scale, against the change's length."""
    from scipy.special import ndtr, ndtri

    def read(values: list[float]) -> Array:
        probits = ndtri(np.clip(values, 1e-9, 1 - 1e-9))
        return np.asarray(ndtr(np.interp(np.sqrt(centrality), np.sqrt(power.centrality), probits)).round(8))

    return Rates(read(power.rate), read(power.low), read(power.high))


def needed(power: PowerCurve, bound: int = 0) -> float:
    """The non-centrality at which the rate (``bound`` 0) or its lower bound (1) reaches 90%."""
    trial = np.linspace(0, np.sqrt(power.centrality[-1]), 20_000) ** 2
    enough = rates_at(power, trial)[bound] >= DETECTED
    return float(trial[enough.argmax()]) if enough.any() else 1e30


def log_odds(losses: Array | tuple[float, ...]) -> Array:
    return np.asarray(np.log(losses) - np.log1p(-np.asarray(losses)))


def smallest_log_odds(centrality: Array, losses: tuple[float, ...], target: float) -> Array:
    """The log odds of the loss at which ``centrality`` (losses, ...) first reaches ``target``.

    Between losses its logarithm is taken as linear in the log odds. Outside them it goes with their square,
    so a value above the last loss's stands for "undetectable", and says by how much.
    """
    knots = log_odds(losses).tolist()
    lacking = float(np.log(target)) - np.log(np.maximum(centrality[0], 1e-20))
    found = knots[0] + np.minimum(lacking, 0) / 2
    for step, values in zip(np.diff(knots).tolist(), centrality[1:]):
        after = np.minimum(lacking, float(np.log(target)) - np.log(np.maximum(values, 1e-20)))
        found += step * np.clip(lacking / (lacking - after + 1e-12), 0, 1)
        lacking = after
    return np.asarray(found + np.maximum(lacking, 0) / 2)


def loss_of(odds: Array | float, losses: tuple[float, ...]) -> Array:
    """Losses from log odds, NaN beyond the largest swept one."""
    return np.where(odds <= log_odds(losses)[-1] + 1e-6, 1 / (1 + np.exp(-np.clip(odds, -50, 50))), np.nan)


def or_none(value: Array | float) -> float | None:
    return None if np.isnan(value) else float(value)


def weighted_quantile(values: Array, weights: Array, share: float) -> Array:
    """Along the last axis, the least value that at least ``share`` of the weight does not exceed."""
    order = np.argsort(values, axis=-1)
    at = np.minimum((weights[order].cumsum(-1) < share - 1e-6).sum(-1, keepdims=True), len(weights) - 1)
    return np.take_along_axis(values, np.take_along_axis(order, at, -1), -1)[..., 0]


@dataclass(frozen=True)
class Map:
    """``centrality`` (losses, places) of a sweep, and the curve that turns it into rates."""

    losses: tuple[float, ...]
    weights: Array
    centrality: Array
    power: PowerCurve

    @classmethod
    def of(cls, trials: Trials, swept: States, losses: tuple[float, ...], weights: Array) -> "Map":
        centrality = trials.centrality(swept)
        return cls(
            losses, weights, centrality.reshape(-1, len(losses)).T, power_curve(trials, swept, centrality)
        )

    def odds(self, bound: int = 0) -> Array:
        return smallest_log_odds(self.centrality, self.losses, max(needed(self.power, bound), 1e-6))

    def smallest(self, bound: int = 0) -> Array:
        return loss_of(self.odds(bound), self.losses)

    def coverage(self) -> Coverage:
        odds = self.odds()
        median, most = (
            or_none(loss_of(weighted_quantile(odds, self.weights, q), self.losses)) for q in (0.5, 0.9)
        )
        blind = float(self.weights @ np.isnan(loss_of(odds, self.losses)))
        return Coverage(median_loss=median, loss_on_90_percent=most, detectable_share=max(1 - blind, 0))
