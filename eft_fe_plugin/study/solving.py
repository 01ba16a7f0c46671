"""Solving many scenarios: on threads or on a Dask cluster, and with a journal from which a rerun resumes."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from eft_fe_plugin.results.outputs import atomic
from eft_fe_plugin.results.packing import fingerprint
from fe_models import Modes, Probes, Scenario
from fe_models.pairing import Array
from fe_models.solver import Solver, threaded

log = logging.getLogger("eft_fe_plugin")
Solve = Callable[[list[Scenario]], list[Modes]]


@dataclass
class Runner:
    """How scenarios are solved. The results depend on none of it.

    Attributes:
        workers: threads on this machine; by default one per core.
        scheduler: the address of a Dask scheduler, or a client.
        mapdl: the caller's ``Mapdl`` or ``MapdlPool``, for ``solver = "mapdl"``.
        clear: whether the caller's instance may be cleared, which each solve on it needs.
        journal: a folder that keeps finished work.
        progress: called with the numbers of scenarios done and in all.
    """

    workers: int | None = None
    scheduler: Any = None
    mapdl: Any = None
    clear: bool = False
    journal: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    _used: set[str] = field(default_factory=set, init=False)

    def solve(
        self, solver: Solver, scenarios: Iterable[Scenario], count: int, modes: Array, probes: Probes
    ) -> Generator[Modes, None, None]:
        """Yield the modes of ``count`` scenarios in turn."""
        if not count:
            return
        if forecast := solver.forecast(count):
            log.warning(forecast)
        # An entry is named after all that went into it, so a changed study cannot find a stale one.
        setup = self.journal and fingerprint(
            [version("eft-fe-plugin"), solver.identity, solver.model, modes, probes]
        )
        done = 0
        self.progress(done, count)
        with self._engine(solver, modes, probes) as (solve, workers):
            work = partial(self._journalled, solve, setup) if setup else solve
            for solved in threaded(work, solver.chunks(scenarios, probes), workers):
                self.progress(done := done + len(solved), count)
                yield from solved

    @contextmanager
    def _engine(self, solver: Solver, modes: Array, probes: Probes) -> Iterator[tuple[Solve, int | None]]:
        if self.scheduler is None:
            yield (lambda chunk: solver.solve_chunk(chunk, modes, probes)), solver.workers
            return
        from eft_fe_plugin.study.cluster import on_cluster

        with on_cluster(self.scheduler, solver, modes, probes) as engine:
            yield engine

    def _journalled(self, solve: Solve, setup: str, chunk: list[Scenario]) -> list[Modes]:
        assert self.journal is not None
        path = self.journal / f"{fingerprint([setup, chunk])}.npz"
        self._used.add(path.name)
        try:
            with np.load(path) as stored:
                return [Modes(*row) for row in zip(*stored.values())]
        except (FileNotFoundError, BadZipFile, EOFError):
            solved = solve(chunk)
        with atomic(path) as scratch:
            np.savez(scratch, *stacked(solved))
        return solved

    def tidy(self, keep: bool = True) -> None:
        """Delete the journal's entries that this job did not need, or all of them."""
        for path in self.journal.glob("*.npz") if self.journal else ():
            if not keep or path.name not in self._used:
                path.unlink()


def stacked(solved: Iterable[Modes]) -> list[Array]:
    """The frequencies, shapes, RMS and MAC of many scenarios, each with a first axis of scenarios."""
    return [np.array(column) for column in zip(*((m.frequencies, m.shapes, m.rms, m.mac) for m in solved))]
