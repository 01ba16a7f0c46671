"""The map of a sweep: how often each place's damage is detected, and the smallest loss that is.

A change's non-centrality and one power curve give a first estimate. But a detector that was fitted on few
baselines is not equally sharp in all directions, least of all where properties wander or close modes mix. So
the real detector is shown each place's own changes, and its alarms are counted.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eft_fe_plugin.analysis.power import loss_of, power_curve, smallest_log_odds
from eft_fe_plugin.analysis.trials import FEWEST, Trials, shifts
from eft_fe_plugin.results.curves import PowerCurve, Rates, log_odds, weighted_quantile
from eft_fe_plugin.results.drawing import detection_array
from eft_fe_plugin.results.records import or_none
from eft_fe_plugin.results.result import DETECTED, Coverage, Detectability, PlaceResult
from eft_fe_plugin.simulation.mixing import Aligned
from eft_fe_plugin.simulation.places import JOINTS, Places
from eft_fe_plugin.simulation.states import States
from fe_models.arrays import Array

MOST_COUNTED = 300  # places; in a finer sweep, the others go by the counted ones whose changes are most alike
ALIKE = 3  # how many of those
# Observations of each place in each step towards its smallest loss. A rate of 90% scatters less than one of 50%.
SEARCH = 400, 1600
# A non-centrality this many times what is needed, or a share this small of it, is not counted.
BEYOND_DOUBT = 50
LOW, HIGH = 0.04, 0.99  # beyond these, a counted rate says little about the size of a change


@dataclass(frozen=True)
class Map:
    """A sweep as the detector sees it.

    Attributes:
        non_centrality: (losses, places) the size of a typical change that is detected as often.
        rates: of that shape too.
        odds: (2, places) log odds of the smallest detectable loss, and of the 90/95 point.
    """

    losses: tuple[float, ...]
    weights: Array
    non_centrality: Array
    power: PowerCurve
    rates: Rates
    odds: Array

    @classmethod
    def of(cls, trials: Trials, swept: States, losses: tuple[float, ...], weights: Array) -> Map:
        """``swept`` holds the first place at every loss, then the second, and so on."""
        states = trials.instrument.groups.aligned(swept)
        index = np.arange(len(swept)).reshape(-1, len(losses)).T
        sizes = np.maximum(trials.non_centrality(states), 1e-20)
        power = power_curve(trials, states, sizes)
        needed, estimate = float(power.non_centrality_for(DETECTED)), sizes[index]

        counted, likeness = _to_count(trials, states, index, estimate / needed)
        rates = _count(trials, states, index[:, counted], estimate[:, counted], power)
        calibrated = _calibrated(estimate[:, counted], rates.rate, power)
        search = _Search(trials, states, index[:, counted], losses)
        found = search.smallest(calibrated, rates.rate, power)

        non_centrality = estimate * np.exp(likeness.borrowed(np.log(calibrated / estimate[:, counted])))
        non_centrality[:, counted] = calibrated
        odds = smallest_log_odds(non_centrality, losses, needed)
        margin = (
            smallest_log_odds(non_centrality, losses, float(power.non_centrality_for(DETECTED, surely=True)))
            - odds
        )
        odds += likeness.borrowed(found - odds[counted]) * (odds < log_odds(losses)[-1] - 0.2)
        odds[counted] = found
        every_rate = np.array(power.rates_at(non_centrality))
        every_rate[:, :, counted] = rates
        return cls(
            losses, weights, non_centrality, power, Rates(*every_rate), np.array([odds, odds + margin])
        )

    def smallest(self, bound: int = 0) -> Array:
        return loss_of(self.odds[bound], self.losses)

    def drawn(self, places: Places, snr_db: float) -> tuple[dict[str, Array], dict[str, Any]]:
        """Its arrays by element, and its entries in the legend."""
        smallest, is_swept = self.smallest(), places.owners >= 0
        arrays = {"swept": is_swept.astype(np.int8), "smallest_detectable_loss": places.on_elements(smallest)}
        arrays["blind_spot"] = (is_swept & np.isnan(arrays["smallest_detectable_loss"])).astype(np.int8)
        for loss, rates in zip(self.losses, self.rates.rate):
            arrays[detection_array(loss)] = places.on_elements(rates)
        springs = [
            (places.centres[i].tolist(), or_none(smallest[i])) for i in np.flatnonzero(places.parts == JOINTS)
        ]
        conditions = f"patches of {places.size}, {snr_db:.3g} dB"
        return arrays, {"conditions": conditions, "losses": self.losses, "springs": springs}

    def record(self, places: Places) -> Detectability:
        results = [
            PlaceResult(
                name=name,
                centre=centre,
                weight=weight,
                smallest_detectable_loss=or_none(smallest),
                loss_90_95=or_none(sure),
                non_centrality=sizes,
            )
            for name, centre, weight, smallest, sure, sizes in zip(
                places.names,
                places.centres.tolist(),
                self.weights.tolist(),
                self.smallest(),
                self.smallest(bound=1),
                self.non_centrality.T.tolist(),
            )
        ]
        return Detectability(
            patch=places.size, losses=self.losses, coverage=self.coverage(), power=self.power, places=results
        )

    def coverage(self) -> Coverage:
        median, most = (
            or_none(loss_of(weighted_quantile(self.odds[0], self.weights, share), self.losses))
            for share in (0.5, 0.9)
        )
        blind = float(self.weights @ np.isnan(self.smallest()))
        return Coverage(median_loss=median, loss_on_90_percent=most, detectable_share=max(1 - blind, 0))


@dataclass(frozen=True)
class _Likeness:
    """For each place, (places, `ALIKE`) positions among the counted places, and their weights."""

    nearest: Array
    weights: Array

    def borrowed(self, values: Array) -> Array:
        """(..., places) from values (..., counted places)."""
        return np.asarray((values[..., self.nearest] * self.weights).sum(-1))


def _to_count(trials: Trials, states: Aligned, index: Array, ease: Array) -> tuple[Array, _Likeness]:
    """The places to count. In a fine sweep, they are spread over the directions of the changes.

    Args:
        ease: (losses, places) non-centralities over the one that is needed.
    """
    places = np.arange(index.shape[1])
    if len(places) <= MOST_COUNTED:
        return places, _Likeness(places[:, None], np.ones((len(places), 1)))
    telling = states.rows(index[np.abs(np.log(ease)).argmin(0), places])
    directions = np.concatenate(list(shifts(trials.reference, trials.instrument, telling)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    # A place that is far from detectable has no rate worth counting.
    worth = np.where(ease.max(0) > 0.1, 0.0, 2.0)
    counted, closeness = [], np.zeros((MOST_COUNTED, len(places)), np.float32)
    covered = worth.copy()
    for row in range(MOST_COUNTED):
        counted.append(int(covered.argmin()))
        closeness[row] = (directions @ directions[counted[-1]]) ** 2
        covered = np.maximum(covered, closeness[row] + worth)
        covered[counted[-1]] = np.inf
    nearest = np.argpartition(-closeness, ALIKE, axis=0)[:ALIKE]
    weights = 1 / (1.001 - np.take_along_axis(closeness, nearest, axis=0))
    return np.array(counted), _Likeness(nearest.T, (weights / weights.sum(0)).T)


def _count(trials: Trials, states: Aligned, index: Array, estimate: Array, power: PowerCurve) -> Rates:
    """The rates of the states ``index``. A first look settles those that are always or hardly ever detected."""
    expected, ease = power.rates_at(estimate), estimate.ravel() / power.non_centrality_for(DETECTED)
    rates, in_doubt = np.reshape(expected, (3, -1)).copy(), (ease > 1 / BEYOND_DOUBT) & (ease < BEYOND_DOUBT)
    rates[:, in_doubt] = trials.rates(states.rows(index.ravel()[in_doubt]), FEWEST, purpose=8)
    seldom = np.maximum(rates[0], expected.rate.ravel()) < LOW
    rates[:, seldom] = np.reshape(expected, (3, -1))[:, seldom]
    undecided = (
        ~seldom & (rates[0] < 1) & (trials.effort == 1)
    )  # with fewer fits, their own scatter outweighs the look's
    rates[:, undecided] = trials.rates(states.rows(index.ravel()[undecided]))
    return Rates(*rates.reshape(3, *index.shape))


def _calibrated(estimate: Array, rates: Array, power: PowerCurve) -> Array:
    """(losses, places) non-centralities at which the power curve gives the counted rates.

    Where a rate is too near 0 or 1 to tell, the estimate is corrected as at the place's most telling loss.
    """
    low = max(LOW, 3 * power.rate[0])
    equivalent = power.non_centrality_for(np.clip(rates, low, HIGH))
    least, most = np.where(rates < low, 0, equivalent), np.where(rates > HIGH, np.inf, equivalent)
    gains = np.clip(estimate, least, most) / estimate
    telling = np.abs(rates - 0.6).argmin(0)
    return np.asarray(np.clip(estimate * gains[telling, np.arange(len(telling))], least, most))


class _Search:
    """Finds the loss that is detected 90% of the time, on states that lie between the solved ones."""

    def __init__(self, trials: Trials, states: Aligned, index: Array, losses: tuple[float, ...]) -> None:
        self.trials, self.losses, self.knots = trials, losses, log_odds(losses)
        self.intact = trials.instrument.healthy
        self.changes = states.rows(index).plus(self.intact, -1.0)  # (losses, places, ...)
        relative = self.changes.shapes / self.intact.rms[..., None]
        squared = (relative**2).mean(-1).sum(-1) + (self.changes.log_frequencies**2).sum(-1)
        self.log_lengths = np.log(squared + (self.changes.coupling**2).sum(-1) + 1e-300) / 2

    def smallest(self, non_centrality: Array, rates: Array, power: PowerCurve) -> Array:
        """(places,) log odds, from the non-centralities and the counted rates (losses, places)."""
        needed, detected = float(power.non_centrality_for(DETECTED)), rates >= DETECTED
        odds = smallest_log_odds(non_centrality, self.losses, needed)
        odds = np.where(detected.any(0), odds, np.maximum(odds, self.knots[-1] + 1e-3))
        places = np.flatnonzero(detected.any(0))
        above = detected.argmax(0)[places]
        bounds = np.append(-np.inf, self.knots)[[above, above + 1]]
        rise = np.diff(np.log(non_centrality), axis=0, prepend=np.nan)[above, places] / (
            bounds[1] - bounds[0]
        )
        slope = np.clip(np.nan_to_num(rise, nan=2.0), 0.5, 3.0)  # of log non-centrality; 2 for a small loss
        odds[places] = np.clip(odds[places], *bounds)
        for step, observations in enumerate(SEARCH if self.trials.effort == 1 else SEARCH[1:]):
            found = self.trials.rates(
                self._between(places, odds[places], above), observations, purpose=9 + step
            )
            reached = power.non_centrality_for(np.clip(found.rate, LOW, 0.999))
            odds[places] = np.clip(odds[places] + np.log(needed / reached) / slope, *bounds)
        return odds

    def _between(self, places: Array, odds: Array, above: Array) -> Aligned:
        """The states at these log odds, which lie just below the losses ``above``.

        The direction of a change is interpolated linearly, and the logarithm of its length by a cubic. Below
        the first loss, the length goes with the odds.
        """
        below, knots, logs = np.maximum(above - 1, 0), self.knots, self.log_lengths[:, places]
        columns = np.arange(len(places))
        width = np.where(above > 0, knots[above] - knots[below], 1.0)
        along = np.where(above > 0, (odds - knots[below]) / width, 0.0)
        slopes = np.gradient(logs, knots, axis=0, edge_order=2) if len(knots) > 2 else None
        start, stop = logs[below, columns], logs[above, columns]
        bulge = np.zeros(len(places))
        if slopes is not None:
            early, late = (slopes[end, columns] * width - (stop - start) for end in (below, above))
            bulge = along * (1 - along) * ((1 - along) * early - along * late)
        length = start + along * (stop - start) + np.clip(bulge, -0.3, 0.3) + np.minimum(odds - knots[0], 0)
        state = self.intact.plus(self.changes.rows((below, places)), (1 - along) * np.exp(length - start))
        return state.plus(self.changes.rows((above, places)), along * np.exp(length - stop))
