"""What every solver offers: the baseline, and the modes of scenarios, lazily and in order."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

from threadpoolctl import threadpool_limits

from fe_models.damage import Scenario
from fe_models.model import Model
from fe_models.modes import Baseline, Modes, Probes
from fe_models.pairing import Array

In = TypeVar("In")
Out = TypeVar("Out")
MAX_MODES = 500


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(pool: Executor, work: Callable[[In], Out], items: Iterable[In], ahead: int) -> Iterator[Out]:
    """Like ``pool.map``, but never more than ``ahead`` items before the consumer, so memory stays flat."""
    pending: deque[Future[Out]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def threaded(work: Callable[[In], Out], items: Iterable[In], workers: int | None = None) -> Iterator[Out]:
    """Map over threads, with one BLAS thread each: the results then do not depend on their number."""
    count = workers or cores()
    with threadpool_limits(1), ThreadPoolExecutor(count) as pool:
        yield from in_order(pool, work, items, 2 * count)


class Solver(ABC):
    """Turns a model and scenarios into modes. Mode positions count flexible modes from 0."""

    workers: int | None = None  # chunks in hand at once; by default one per core
    rough = False  # whether a few percent of the change of shape is accurate enough, as for a search

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def baseline(self, count: int) -> Baseline:
        """The lowest ``count`` flexible modes, or all if there are fewer."""

    @abstractmethod
    def solve_chunk(self, scenarios: Sequence[Scenario], modes: Array, probes: Probes) -> list[Modes]:
        """The scenarios' modes that pair with the baseline's ``modes``. Safe to call from threads."""

    @property
    def identity(self) -> object:
        """Plain data that, with the model, settles this solver's answers."""
        return type(self).__name__, self.rough

    def effort(self, scenario: Scenario, probes: Probes) -> float:
        """The share of a chunk that this scenario's family fills."""
        return 1.0

    def forecast(self, scenarios: int) -> str | None:
        """What the user should know before this many scenarios are solved."""
        return None

    def close(self) -> None:  # noqa: B027  # most solvers hold nothing
        """Release whatever the solver started."""

    def chunks(self, scenarios: Iterable[Scenario], probes: Probes) -> Iterator[list[Scenario]]:
        """Cut the scenarios into units of work. The cuts depend on the scenarios alone."""
        chunk: list[Scenario] = []
        load = 0.0
        for _, family in groupby(scenarios, key=lambda scenario: scenario.family):
            chunk += family
            load += self.effort(chunk[-1], probes)
            if load >= 1:
                yield chunk
                chunk, load = [], 0.0
        if chunk:
            yield chunk

    def solve(self, scenarios: Iterable[Scenario], modes: Array, probes: Probes) -> Iterator[Modes]:
        """Yield each scenario's modes in turn."""
        chunks = self.chunks(scenarios, probes)
        for solved in threaded(lambda chunk: self.solve_chunk(chunk, modes, probes), chunks, self.workers):
            yield from solved
