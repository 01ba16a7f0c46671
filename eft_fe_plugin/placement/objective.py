"""What a layout would detect, estimated quickly enough to search with. The real detector judges the outcome.

In units of the noise, let a mode change by d at the sensors, and let its healthy shape vary by the columns of V.
The non-centrality is the part of d that those variations cannot explain, summed over the modes:

    d' inv(I + V V') d = d' d - (V' d)' inv(I + V' V) (V' d)

A loss is detected 90% of the time where that reaches `Objective.target`. tests/benchmarks/constants.py measures
what the tuned constants do to the layouts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.analysis.power import smallest_log_odds
from eft_fe_plugin.results.curves import log_odds, weighted_quantile
from eft_fe_plugin.study.schema import PlacementTable
from fe_models.arrays import Array

BLIND = 100.0  # added to the cost of a layout that misses its aim at every loss
MARGIN = 1.25  # how much more non-centrality the real detector needs than an ideal one
Z_90 = 1.2816  # the Gaussian quantile of a detection rate of 90%
CHI_SQUARE_FIT = 0.95  # brings the Gaussian approximation in `target` onto the exact non-central chi-square
# A shape whose mean square is below this many times the noise's is one that the detector leaves out.
DROWNED = 8.0
SOFTNESS = 1.5  # the power of the mean of the odds that stands in for their quantile; it has fewer traps
AIM_SHARE = 0.3  # of the true objective in the smooth cost, which keeps the search near the aim
TIE_BREAK = 1e-3  # of the smooth cost in the true one, which is flat where a move changes no quantile
BLIND_SHARE = 10.0  # cost of the undetectable share, so that it outweighs every tie-break


def summarise(odds: Array, weights: Array, table: PlacementTable) -> Array:
    """The objective, as log odds of a loss, from those of the smallest detectable losses (..., places)."""
    if table.objective == "mean":
        return log_odds(np.clip((1 / (1 + np.exp(-np.clip(odds, -30, 30)))) @ weights, 1e-12, 1 - 1e-12))
    return (
        odds[..., weights > 0].max(-1)
        if table.objective == "worst"
        else weighted_quantile(odds, weights, table.coverage)
    )


class Shape(NamedTuple):
    """The ways in which a healthy shape varies, besides the sensors' noise: its scale, and its neighbours' shares.

    Attributes:
        variations: (candidates, axes, ways), each of one standard deviation, in units of the noise.
        repeats: how many of them are free, as the mode itself and those that repeat it are.
        own: the position of the mode itself among them.
    """

    variations: Array
    repeats: int
    own: int


@dataclass(frozen=True)
class Objective:
    """Shapes are in units of the noise.

    Attributes:
        intact: (candidates, axes, modes).
        changes: (candidates, axes, modes, losses * places).
        shapes: one for each mode.
        offset: (losses * places,) non-centrality that comes from frequencies, whatever the layout.
    """

    intact: Array
    changes: Array
    shapes: list[Shape]
    offset: Array
    losses: tuple[float, ...]
    weights: Array
    table: PlacementTable
    alpha: float

    @cached_property
    def _quantile(self) -> float:
        from scipy.special import ndtri

        return float(-ndtri(self.alpha))

    def target(self, count: int) -> float:
        """The non-centrality for 90% detection by a chi-square test on that many sensors."""
        degrees = max(1, sum(max(count * self.intact.shape[1] - shape.repeats, 0) for shape in self.shapes))
        z = self._quantile + Z_90
        return MARGIN * (z**2 + z * float(np.sqrt(2.0 * (degrees - 1))) * CHI_SQUARE_FIT)

    def non_centrality(self, layout: list[int], added: Array) -> Array:
        """(added, losses * places) for the layout with each one of ``added``: the change that no mixing of the
        healthy shapes explains."""
        total = np.tile(self.offset, (len(added), 1))
        for mode, shape in enumerate(self.shapes):
            ways = shape.variations.shape[-1]
            base, extra = shape.variations[layout].reshape(-1, ways), shape.variations[added]
            gram = base.T @ base + extra.mT @ extra
            trace = np.trace(gram, axis1=1, axis2=2)
            inverse = np.linalg.inv(gram + np.eye(ways, dtype=np.float32) * (1 + 1e-7 * trace)[:, None, None])
            strength = (gram[:, shape.own, shape.own] if shape.repeats == 1 else trace / shape.repeats)[
                :, None
            ]
            old = self.changes[layout, :, mode].reshape(len(base), self.changes.shape[-1])
            new = self.changes[added, :, mode]
            along = base.T @ old + np.einsum("cam,cas->cms", extra, new)
            across = (old**2).sum(0) + np.einsum("cas,cas->cs", new, new)
            across -= np.einsum("cms,cms->cs", along, along * inverse if ways == 1 else inverse @ along)
            # A shape can turn by a right angle at most, and one that drowns in the noise is not tested.
            np.maximum(across, 0, out=across)
            channels = (len(layout) + 1) * extra.shape[1]
            total += across * (strength * (strength > DROWNED * channels)) / (strength + across + 1e-20)
        return total

    def odds(self, layout: list[int], added: Array) -> Array:
        """(added, places) log odds of the smallest detectable losses."""
        non_centrality = self.non_centrality(layout, added).reshape(len(added), len(self.losses), -1)
        return smallest_log_odds(non_centrality.swapaxes(0, 1), self.losses, self.target(len(layout) + 1))

    def cost(self, layout: list[int], added: Array, smooth: bool = False) -> Array:
        """(added,) lower is better. The ``smooth`` cost has fewer traps, and leads to the right region."""
        step = max(1, 150_000 // self.changes.shape[-1])  # what stays in the cache
        parts = [added[start : start + step] for start in range(0, len(added), step)]
        return np.concatenate([self._cost(layout, part, smooth) for part in parts])

    def _cost(self, layout: list[int], added: Array, smooth: bool) -> Array:
        if self.table.objective != "one-fails" or len(layout) < 2:
            return self._rank(self.odds(layout, added), smooth)
        fallen = [
            self._rank(self.odds(layout[:i] + layout[i + 1 :], added), smooth) for i in range(len(layout))
        ]
        without_new = self._rank(self.odds(layout[1:], np.array(layout[:1])), smooth)
        return np.asarray(
            np.maximum(np.max(fallen, axis=0), without_new) + TIE_BREAK * np.mean(fallen, axis=0)
        )

    def _rank(self, odds: Array, smooth: bool) -> Array:
        limit = float(log_odds(self.losses)[-1])
        value = summarise(odds, self.weights, self.table)
        soft = np.log(np.exp(SOFTNESS * np.minimum(odds, limit + 1)) @ self.weights) / SOFTNESS
        if smooth:
            return np.asarray(soft + AIM_SHARE * np.minimum(value, limit + 1))
        # Where too much is undetectable, the detectable share comes first.
        return np.asarray(
            np.where(value > limit, BLIND + BLIND_SHARE * ((odds > limit) @ self.weights), value)
            + TIE_BREAK * soft
        )

    def of(self, layout: list[int], smooth: bool = False) -> float:
        return float(self.cost(layout[1:], np.array(layout[:1]), smooth)[0])
