"""Solving many scenarios: on threads or on a Dask cluster, and with a journal from which a rerun resumes."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from eft_fe_plugin.results.fingerprint import fingerprint
from eft_fe_plugin.results.outputs import write_arrays
from eft_fe_plugin.study.definition import Definition
from fe_models import Modes, Probes, Scenario
from fe_models.arrays import Array
from fe_models.errors import InputError, within
from fe_models.formats.registry import holds_modes
from fe_models.solvers.base import Solver
from fe_models.solvers.result_files import ResultFiles
from fe_models.threads import streamed

log = logging.getLogger("eft_fe_plugin")
Solve = Callable[[list[Scenario]], list[Modes]]


class Options(TypedDict, total=False):
    """How scenarios are solved. The results depend on none of it.

    Attributes:
        workers: threads on this machine; by default one per core.
        scheduler: the address of a Dask scheduler, or a client.
        mapdl: the caller's ``Mapdl`` or ``MapdlPool``, for ``solver = "mapdl"``.
        clear: whether the caller's instance may be cleared, which each solve on it needs.
        progress: called with the numbers of scenarios done and in all.
    """

    workers: int | None
    scheduler: Any
    mapdl: Any
    clear: bool
    progress: Callable[[int, int], None]


@dataclass
class Runner:
    """Takes the `Options`, and a ``journal``, which is a folder that keeps finished work."""

    workers: int | None = None
    scheduler: Any = None
    mapdl: Any = None
    clear: bool = False
    journal: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    _used: set[str] = field(default_factory=set, init=False)

    @classmethod
    def of(cls, options: Options, journal: Path | None = None) -> "Runner":
        """From the keywords that a job was left with."""
        for name in options:
            if name not in Options.__annotations__:
                raise TypeError(f"unexpected keyword argument {name!r}")
        return cls(journal=journal, **options)

    @contextmanager
    def solver_of(self, study: Definition) -> Iterator[Solver]:
        """The study's solver, for the length of a block in which complaints name the study."""
        with within(study.source), closing(self._new_solver(study)) as solver:
            yield solver

    def _new_solver(self, study: Definition) -> Solver:
        spec, model = study.spec, study.model
        results = {table.name: study.path(table.result) for table in spec.scenarios if table.result}
        if model.source is not None and holds_modes(model):
            return ResultFiles(model, model.source.path, results)
        if results:
            raise InputError("a scenario's result needs the baseline's .rst file as the mesh in [model]")
        if spec.model.solver == "builtin":
            from fe_models.solvers.bundled import BuiltinSolver

            return BuiltinSolver(model, self.workers)
        from fe_models.solvers.mapdl import LiveMapdl, OfflineDecks

        if spec.mapdl.decks is not None:
            return OfflineDecks(model, study.path(spec.mapdl.decks))
        return LiveMapdl(model, self.mapdl, self.clear)

    @contextmanager
    def solving(
        self, solver: Solver, scenarios: Iterable[Scenario], count: int, modes: Array, probes: Probes
    ) -> Iterator[Iterator[Modes]]:
        """The modes of ``count`` scenarios in turn, for the length of a block."""
        if not count:
            yield iter(())
            return
        forecast = solver.forecast(count)
        if forecast:
            log.warning(forecast)
        # An entry is named after all that went into it, so a changed study cannot find a stale one.
        setup = self.journal and fingerprint(
            [version("eft-fe-plugin"), solver.identity, solver.model, modes, probes]
        )
        self.progress(0, count)
        with self._engine(solver, modes, probes) as (solve, workers):
            work = partial(self._journalled, solve, setup) if setup else solve
            with streamed(work, solver.chunks(scenarios, probes), workers) as chunks:
                yield self._reported(chunks, count)

    def _reported(self, chunks: Iterator[list[Modes]], count: int) -> Iterator[Modes]:
        done = 0
        for solved in chunks:
            done += len(solved)
            self.progress(done, count)
            yield from solved

    @contextmanager
    def _engine(self, solver: Solver, modes: Array, probes: Probes) -> Iterator[tuple[Solve, int | None]]:
        if self.scheduler is None:
            yield (lambda chunk: solver.solve_chunk(chunk, modes, probes)), solver.workers
            return
        from eft_fe_plugin.simulation.cluster import on_cluster

        with on_cluster(self.scheduler, solver, modes, probes) as engine:
            yield engine

    def _journalled(self, solve: Solve, setup: str, chunk: list[Scenario]) -> list[Modes]:
        assert self.journal is not None
        path = self.journal / f"{fingerprint([setup, chunk])}.npz"
        self._used.add(path.name)
        kept = _read_entry(path)
        if len(kept) == len(chunk):
            return kept
        solved = solve(chunk)
        known = [name for name, value in vars(solved[0]).items() if value is not None]
        write_arrays(path, {name: np.array([getattr(found, name) for found in solved]) for name in known})
        return solved

    def tidy(self, keep: bool = True) -> None:
        """Delete the journal's entries that this job did not need, or all of them."""
        for path in self.journal.glob("*.npz") if self.journal else ():
            if not keep or path.name not in self._used:
                path.unlink()


def _read_entry(path: Path) -> list[Modes]:
    """Nothing if the entry is absent or damaged, as after a power cut. Its scenarios are then solved again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return [Modes(*row) for row in zip(*stored.values(), strict=True)]
    except Exception:  # NumPy and zipfile raise a dozen kinds for damaged files
        return []
