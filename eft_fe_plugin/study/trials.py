"""Alarm rates by brute force: the real detector, fitted on fresh baselines and shown fresh observations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.fitting import fit_detector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.study.measuring import Instrument, States
from eft_fe_plugin.study.schema import Spec
from fe_models.pairing import Array

FITS, HEALTHY, DAMAGED = (
    60,
    30_000,
    3000,
)  # sets of baselines, and observations of each state over all of them


class Rates(NamedTuple):
    """One value per state, with its 95% interval."""

    rate: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, by_fit: Array, repeats: int) -> "Rates":
        """Clopper and Pearson's bounds from rates (fits, states), widened by how much the fits differ."""
        from scipy.special import betaincinv

        rate = by_fit.mean(0)
        inflation = by_fit.var(0, ddof=1) * repeats / np.maximum(rate * (1 - rate), 1e-300)
        count = len(by_fit) * repeats / np.maximum(inflation, 1)
        low = np.where(rate > 0, betaincinv(rate * count + 1e-12, (1 - rate) * count + 1, 0.025), 0)
        high = np.where(rate < 1, betaincinv(rate * count + 1, (1 - rate) * count + 1e-12, 0.975), 1)
        return cls(rate, low, high)


@dataclass(frozen=True)
class Trials:
    """A study's detector and instrument. ``signatures`` starts with the intact state, if the test is directed."""

    spec: Spec
    instrument: Instrument
    positions: Array
    signatures: States | None = None

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.spec.measurement.seed, *purpose])

    def _fit(self, index: int, baselines: int, method: str, signatures: States | None) -> Detector:
        rng, table = self.rng(0, index), self.spec.detector
        healthy = self.instrument.measure(self.instrument.intact, baselines, rng)
        simulated = Observations.of(signatures.shapes, signatures.frequencies) if signatures else None
        return fit_detector(
            healthy.shapes,
            self.positions,
            table.alpha,
            method=method,
            frequencies=healthy.frequencies,
            use_frequencies=table.use_frequencies or (method, table.method) == ("eft", "gaussian"),
            clusters=[group.tolist() for group in self.instrument.clusters],
            signatures=simulated,
            seed=int(rng.integers(2**32)),
        )

    @cached_property
    def detectors(self) -> list[Detector]:
        """Fewer where a fit is slow. Many baselines differ little from one set to the next anyway."""
        table, method, size = self.spec.measurement, self.spec.detector.method, self.instrument.noise.size
        affordable = 2 if method in ("paper", "evt") else 2e6 / (size * table.baselines * (1 + size / 100))
        fits = table.fits or int(np.clip(affordable, 2, FITS))
        return [self._fit(index, table.baselines, method, self.signatures) for index in range(fits)]

    @cached_property
    def reference(self) -> EftDetector:
        """A fit on so many baselines that it measures a change in units of the true scatter."""
        count = max(2000, self.spec.measurement.baselines, round(1 / self.spec.detector.alpha))
        detector = self._fit(10**6, count, "eft", None)
        assert isinstance(detector, EftDetector)
        return detector

    def _repeats(self, wanted: int, states: int) -> int:
        affordable = 3e7 / (states * self.instrument.noise.size)
        return int(np.ceil(np.clip(affordable, 200, wanted) / len(self.detectors)))

    def _alarms(self, index: int, states: States, repeats: int, purpose: int) -> Array:
        rng, found = self.rng(purpose, index), []
        for part in _parts(states, repeats):
            observed = self.instrument.measure(part, repeats, rng)
            verdicts = self.detectors[index].check(observed.shapes, frequencies=observed.frequencies)
            found.append(verdicts.outlier.reshape(-1, repeats).mean(1))
        return np.concatenate(found)

    def false_alarms(self) -> Rates:
        return self.rates([self.instrument.intact] * len(self.detectors), HEALTHY, purpose=1)

    def rates(self, states: States | list[States], wanted: int = DAMAGED, purpose: int = 2) -> Rates:
        """How often each state raises an alarm. A list gives each fit states of its own."""
        each = states if isinstance(states, list) else [states] * len(self.detectors)
        if not len(each[0]):
            return Rates(*np.empty((3, 0)))
        repeats = self._repeats(wanted, len(each[0]))
        return Rates.of(
            np.array([self._alarms(i, own, repeats, purpose) for i, own in enumerate(each)]), repeats
        )

    def centrality(self, states: States) -> Array:
        """(states,) the squared length of each change, in units of the healthy scatter."""
        return np.concatenate([(part**2).sum(1) for part in shifts(self.reference, self.instrument, states)])


def shifts(
    detector: EftDetector, instrument: Instrument, states: States, like: Observations | None = None
) -> Iterator[Array]:
    """Mean whitened changes (states, coordinates) from the intact state, in parts.

    Args:
        like: an observation whose gaps and covariates they are to share.
    """
    repeats = 2 * int(np.clip(5e5 // len(states), 1, 16 if instrument.clusters else 1))
    if not instrument.clusters:  # only a cluster's features depend on the noise by more than its sum
        instrument = replace(instrument.quieter(100), varied=instrument.varied[:0])

    def mean(part: States) -> Array:
        observed = instrument.measure(part, repeats, np.random.default_rng(0), mirrored=True)
        if like is not None:
            hertz = None if like.frequencies is None else observed.frequencies + 0 * like.frequencies
            observed = Observations(
                observed.shapes + 0 * like.shapes, hertz, like.covariates.repeat(len(observed), 0)
            )
        return np.asarray(detector.whiten(observed)[0].reshape(len(part), repeats, -1).mean(1))

    intact = mean(instrument.intact)
    return (mean(part) - intact for part in _parts(states, repeats))


def _parts(states: States, repeats: int) -> Iterator[States]:
    step = max(1, 400_000 // (repeats * states.shapes[0].size))
    return (states[start : start + step] for start in range(0, len(states), step))
