"""Exchange search: move one sensor at a time to where it helps most, from many starts."""

import numpy as np

from eft_fe_plugin.placement.candidates import Candidates
from eft_fe_plugin.placement.classical import grown
from eft_fe_plugin.placement.objective import Objective
from fe_models.arrays import Array
from fe_models.model.patches import equal_parts
from fe_models.processes import can_copy, spread

# Values of the objective that the random starts may compute in one pass. On plates, panels, towers and beams, fifteen
# times as many, with five times the candidates to jump to, lower the detectable loss by less than 2% of itself.
EFFORT = 2e7
OVERHEAD = 50_000  # values that take as long as the handling of one step; on fewer, threads gain nothing
# How many candidates a sensor may jump to, and how many values their changes may have in all.
COARSE, COARSE_VALUES = (100, 300), 1.5e5


class Search:
    """A sensor may jump to any of a thinned set of candidates, or step to any near it."""

    def __init__(self, candidates: Candidates, objective: Objective, workers: int | None = None) -> None:
        self.candidates, self.objective, self.workers = candidates, objective, workers
        pool = candidates.pool
        self.most = int(np.clip(COARSE_VALUES / objective.changes[0].size, *COARSE))
        self.coarse = pool
        if len(pool) > self.most:
            parts = equal_parts(
                candidates.points,
                np.ones(len(candidates)),
                pool,
                self.most * len(np.unique(candidates.nodes)) // len(candidates) + 1,
            )
            motion: Array = (objective.intact**2).sum(axis=(1, 2))
            liveliest = np.array([part[int(motion[part].argmax())] for part in parts])
            is_coarse: Array = np.isin(candidates.nodes[pool], candidates.nodes[liveliest])
            self.coarse = pool[is_coarse]

    @property
    def _values(self) -> int:
        """Of the objective, in one step of one sensor."""
        return int(len(self.coarse) * self.objective.changes[0].size)

    def _moves(self, sensor: int) -> Array:
        pool = self.candidates.pool
        if len(self.coarse) == len(pool):
            return pool
        near = np.argpartition(self.candidates.distances(pool, [sensor]), 60)[:60]
        return np.union1d(self.coarse, pool[near])

    def improved(self, layout: list[int], smooth: bool = False, passes: int = 8) -> list[int]:
        layout, fixed = list(layout), len(self.candidates.kept)
        best, quiet = self.objective.of(layout, smooth), 0
        for step in range(passes * (len(layout) - fixed)):
            at = fixed + step % (len(layout) - fixed)
            rest = layout[:at] + layout[at + 1 :]
            moves, quiet = self.candidates.allowed(self._moves(layout[at]), rest), quiet + 1
            costs = self.objective.cost(rest, moves, smooth) if len(moves) else np.array([np.inf])
            if costs.min() < best - 1e-5:
                layout[at], best, quiet = int(moves[costs.argmin()]), float(costs.min()), 1
            if quiet >= len(layout) - fixed:
                break
        return layout

    def greedy(self, count: int) -> list[int] | None:
        motion = (self.objective.intact**2).sum(axis=(1, 2))
        return grown(
            self.candidates,
            count,
            lambda layout, among: -self.objective.cost(layout, among, True) if layout else motion[among],
            self.coarse,
        )

    def best(self, starts: list[list[int]], seed: int) -> list[int]:
        """Never worse than a start. Random starts and kicks are added as far as the problem's size allows."""
        count, rng, fixed = len(starts[0]), np.random.default_rng(seed), len(self.candidates.kept)
        work = (
            count
            * (self._values + OVERHEAD)
            * (count if self.objective.table.objective == "one-fails" else 1)
        )
        tries = int(np.clip(EFFORT / work / 4, 0, 40))
        randoms = [
            grown(self.candidates, count, lambda _, among: rng.random(len(among))) for _ in range(tries)
        ]
        ranked = sorted(starts, key=lambda layout: self.objective.of(layout, True))[: 2 + tries]
        found = [*starts, *self._each([*ranked, *filter(None, randoms)], smooth_first=True)]
        for _ in range(3 if tries and count - fixed > 1 else 0):  # two sensors at once escape what one cannot
            leader, kicked = min(found, key=self.objective.of), []
            for _ in range(tries // 2 + 1):
                layout = np.delete(leader, rng.choice(np.arange(fixed, count), 2, replace=False)).tolist()
                for _ in range(2):
                    layout += rng.permutation(self.candidates.allowed(self.candidates.pool, layout))[
                        :1
                    ].tolist()
                if len(layout) == count:
                    kicked.append(layout)
            found += self._each(kicked, smooth_first=False)
        return self.improved(min(found, key=self.objective.of))

    def _each(self, starts: list[list[int]], smooth_first: bool) -> list[list[int]]:
        return list(
            spread(
                lambda start: self.improved(
                    self.improved(start, smooth=True, passes=3) if smooth_first else start
                ),
                starts,
                self.workers if self._values > OVERHEAD or can_copy() else 1,
            )
        )

    def resized(self, layout: list[int], count: int) -> list[int] | None:
        """The layout with one sensor more or fewer, and a quick pass to settle it."""
        if count < len(layout):
            options = [layout[:i] + layout[i + 1 :] for i in range(len(self.candidates.kept), len(layout))]
        else:
            among = self.candidates.allowed(self.coarse, layout)
            options = (
                [[*layout, int(among[self.objective.cost(layout, among).argmin()])]] if len(among) else []
            )
        return self.improved(min(options, key=self.objective.of), passes=1) if options else None
