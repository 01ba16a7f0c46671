"""Alarm rates by brute force: the real detector, fitted on fresh baselines and shown fresh observations."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eft_fe_plugin.analysis.superposition import Superposed, adds_up
from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.errors import MixedStates, NothingToTest
from eft_fe_plugin.core.fitting import ALPHA, fit_detector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.curves import Rates
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mixing import Aligned
from eft_fe_plugin.simulation.setup import Setup
from eft_fe_plugin.simulation.states import States
from fe_models import progress
from fe_models.arrays import Array
from fe_models.processes import can_copy, spread

# A rate near 50% differs by some 16 points from one set of baselines to the next, and by 28 where the scatter
# is uneven. These many sets leave a standard error of 1.4 points.
FITS, UNEVEN_FITS = 120, 400
HEALTHY, DAMAGED = 30_000, 3000  # observations of the intact and of each damaged state, over all the fits
FEWEST = 200  # observations of a state, however many states there are
WORTH_THREADS = 15_000  # values of shapes for one fit; on fewer, threads only wait for Python's lock
WORTH_SUMS, DRAWS = 24, 50  # states from which `superposition` saves time, and its least draws for each fit
WORTH_COPIES = 60  # fits, or counts of that size, which repay the start of copies of the process
FEWEST_SUMMED = 30  # fits in a rough count by superposition
BUDGET = 3e7  # values of shapes in one count


@dataclass(frozen=True)
class Trials:
    """A detector's setup, an instrument, and the sensors' ``positions`` (sensors, 3).

    Attributes:
        signatures: for a directed test; the intact state is the first.
        effort: the share of the usual numbers of fits and observations, for figures that may be rougher.
    """

    setup: Setup
    instrument: Instrument
    positions: Array
    signatures: States | None = None
    effort: float = 1.0

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.setup.seed, *purpose])

    def fit(self, index: int, baselines: int | None = None, method: str | None = None) -> Detector:
        """On simulated baselines, and told no more than ``eft-fe fit`` would be told of measured ones.

        Args:
            baselines, method: in place of the setup's, for an undirected test.
        """
        rng, setup = self.rng(0, index), self.setup
        healthy = self.instrument.measure(self.instrument.healthy, baselines or self.setup.baselines, rng)
        directed = self.signatures if method is None else None
        with _no_blame_on_wiring():
            return fit_detector(
                healthy.shapes,
                self.positions,
                setup.alpha,
                method=method or setup.method,
                frequencies=healthy.frequencies,
                use_frequencies=setup.use_frequencies or (method, setup.method) == ("eft", "gaussian"),
                signatures=Observations.of(directed.shapes, directed.frequencies) if directed else None,
                seed=int(rng.integers(2**32)),
            )

    @cached_property
    def detectors(self) -> list[Detector]:
        """Fewer where a fit is slow. Many baselines differ little from one set to the next anyway."""
        setup, method, size = self.setup, self.setup.method, self.instrument.noise.size
        affordable = 2 if method in ("paper", "evt") else 2e6 / (size * setup.baselines * (1 + size / 100))
        usual = FITS if self.instrument.is_even or self.effort < 1 else UNEVEN_FITS
        fits = setup.fits or int(np.clip(affordable * usual / FITS, 2, usual * self.effort))
        fitted = (
            spread(self.fit, range(fits))
            if fits >= WORTH_COPIES and can_copy()
            else map(self.fit, range(fits))
        )
        return list(progress.each(fitted, "fitting detectors", fits))

    @cached_property
    def reference(self) -> EftDetector:
        """A fit on so many baselines that it measures a change in units of the true scatter."""
        count = max(2000, self.setup.baselines, round(1 / (self.setup.alpha or ALPHA)))
        detector = self.fit(10**6, count, "eft")
        assert isinstance(detector, EftDetector)
        return detector

    def _alarms(self, index: int, states: Aligned, repeats: int, purpose: int) -> Array:
        rng, found = self.rng(purpose, index), []
        for part in _parts(states, repeats):
            observed = self.instrument.measure(part, repeats, rng)
            verdicts = self.detectors[index].check(observed.shapes, frequencies=observed.frequencies)
            found.append(verdicts.outlier.reshape(-1, repeats).mean(1))
        return np.concatenate(found)

    def false_alarms(self) -> Rates:
        each = [self.instrument.healthy] * len(self.detectors)
        return self._observed(each, HEALTHY, purpose=1)

    def rates(
        self, states: States | Aligned | list[Aligned], wanted: int = DAMAGED, purpose: int = 2
    ) -> Rates:
        """How often each state alarms, in about ``wanted`` observations. A list gives each fit states of its own."""
        states = self.instrument.groups.aligned(states) if isinstance(states, States) else states
        each = states if isinstance(states, list) else [states] * len(self.detectors)
        rates, is_linear = np.empty((3, each[0].states)), np.zeros(each[0].states, bool)
        if each[0].states >= WORTH_SUMS and self._plain_fits:
            is_linear = adds_up(self._plain_fits, self.instrument, each)
            is_linear &= 2 * is_linear.sum() > len(is_linear)  # or the sums would not repay their preparation
        for rows, count in (is_linear, self._summed), (~is_linear, self._observed):
            if rows.any():
                rates[:, rows] = count([own.rows(rows) for own in each], wanted, purpose)
        return Rates(*rates)

    def _repeats(self, states: int, wanted: int) -> tuple[range, int]:
        """Which fits to show each of that many states to, and how often."""
        affordable = BUDGET / (states * self.instrument.cost)
        observations = max(min(affordable, wanted) * self.effort, FEWEST)
        fits = range(min(len(self.detectors), int(np.ceil(observations))))
        return fits, int(np.ceil(observations / len(fits)))

    def _observed(self, each: list[Aligned], wanted: int, purpose: int) -> Rates:
        fits, repeats = self._repeats(each[0].states, wanted)

        def alarms(fit: int) -> Array:
            return self._alarms(fit, each[fit], repeats, purpose)

        values = each[0].states * repeats * self.instrument.cost
        is_long = len(fits) * values > WORTH_COPIES * WORTH_THREADS if can_copy() else values > WORTH_THREADS
        counted = spread(alarms, fits) if is_long else map(alarms, fits)
        return Rates.of(np.array(list(progress.each(counted, "counting alarms", len(fits)))), repeats)

    def _summed(self, each: list[Aligned], wanted: int, purpose: int) -> Rates:
        """A rough count takes fewer fits, as each brings many draws for nothing."""
        fits = self._superposed[: max(FEWEST_SUMMED, int(len(self._superposed) * np.sqrt(wanted / DAMAGED)))]
        rates = [
            (fit.scores(self.instrument, own) > fit.detector.threshold).mean(1)
            for fit, own in zip(fits, each)
        ]
        return Rates.of(np.array(rates), len(fits[0].healthy))

    @cached_property
    def _plain_fits(self) -> list[EftDetector]:
        """The fits, if their scores are the squared lengths of their residuals."""
        return [fit for fit in self.detectors if isinstance(fit, EftDetector) and fit.signatures is None]

    @cached_property
    def _superposed(self) -> list[Superposed]:
        draws = max(DRAWS, DAMAGED // len(self.detectors))
        return [
            Superposed.of(fit, self.instrument, draws, self.rng(13, i))
            for i, fit in enumerate(self._plain_fits)
        ]

    def non_centrality(self, states: Aligned) -> Array:
        """(states,) the squared length of each change, in units of the healthy scatter."""
        parts = shifts(self.reference, self.instrument, states)
        return np.concatenate(
            [((part if self._sharpness is None else part @ self._sharpness) ** 2).sum(1) for part in parts]
        )

    @cached_property
    def _sharpness(self) -> Array | None:
        """(coordinates, coordinates) weights on the reference's changes, by how well the real fits see each.

        Few baselines teach a detector uneven scatter only in part. Each fit's residuals are regressed on the
        reference's, and set against its threshold. None where all directions are alike.
        """
        fits = [detector for detector in self.detectors[:FITS] if isinstance(detector, EftDetector)]
        if self.instrument.is_even or self.signatures or not fits:
            return None
        observed = self.instrument.measure(
            self.instrument.healthy, 3 * self.instrument.noise.size + 100, self.rng(12)
        )
        residuals = self.reference.whiten(observed)
        regression = np.linalg.pinv(residuals - residuals.mean(0))
        maps = (regression @ fit.whiten(observed) / np.sqrt(fit.threshold) for fit in fits)
        values, axes = np.linalg.eigh(sum((each @ each.T for each in maps), np.zeros((len(regression),) * 2)))
        return np.asarray(axes * np.sqrt(np.maximum(values, 0) / values.mean()))


@contextmanager
def _no_blame_on_wiring() -> Iterator[None]:
    try:
        yield
    except MixedStates:
        raise NothingToTest(
            "these sensors cannot keep the modes apart from one test to the next; measure fewer modes, or add sensors"
        ) from None


def shifts(
    detector: EftDetector,
    instrument: Instrument,
    states: Aligned,
    like: Observations | None = None,
    intact: Aligned | None = None,
) -> Iterator[Array]:
    """Mean whitened changes (states, coordinates) from the intact state, in parts.

    Args:
        like: an observation whose gaps and covariates they are to share.
        intact: the state from which they are to change, in the place of the instrument's.
    """
    has_mixing = bool(instrument.groups.members)
    repeats = 2 * int(np.clip(5e5 // states.states, 1, 16 if has_mixing else 1))
    if not has_mixing:  # only mixed modes depend on the noise by more than its sum
        instrument = replace(instrument.quieter(100), varied=instrument.varied[:0])

    def mean(part: Aligned) -> Array:
        observed = instrument.measure(part, repeats, np.random.default_rng(0), mirrored=True)
        if like is not None:
            hertz = None if like.frequencies is None else observed.frequencies + 0 * like.frequencies
            observed = Observations(
                observed.shapes + 0 * like.shapes, hertz, like.covariates.repeat(len(observed), 0)
            )
        return np.asarray(detector.whiten(observed).reshape(part.states, repeats, -1).mean(1))

    if intact is not None:
        states = states.plus(intact.plus(instrument.healthy, -1.0))
    healthy = mean(intact or instrument.healthy)
    return (mean(part) - healthy for part in _parts(states, repeats))


def _parts(states: Aligned, repeats: int) -> Iterator[Aligned]:
    step = max(1, 400_000 // (repeats * states.shapes[0].size))
    return (states.rows(slice(start, start + step)) for start in range(0, states.states, step))
