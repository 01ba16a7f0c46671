"""Solving many scenarios: on threads or on a Dask cluster, and with a journal from which a rerun resumes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np

from eft_fe_plugin.results.fingerprint import fingerprint
from eft_fe_plugin.simulation.journal import read_entry, write_entry
from eft_fe_plugin.study.definition import Definition
from fe_models import Modes, Probes, Scenario
from fe_models.arrays import Array
from fe_models.errors import InputError, within
from fe_models.formats.registry import holds_modes
from fe_models.processes import can_copy, spread
from fe_models.solvers.base import Solver
from fe_models.solvers.result_files import ResultFiles
from fe_models.threads import one_blas_thread, streamed

log = logging.getLogger("eft_fe_plugin")
FEWEST_COPIED, MOST_COPIED_NODES, MOST_COPIED_PROBES = 100, 60_000, 10_000  # the first counts scenarios
Solve = Callable[[Solver, list[Scenario], Array, Probes], list[Modes]]  # as `Solver.solve_chunk`


class Scenarios(Protocol):
    """They may be made one by one, as a sweep's are."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Scenario]: ...


class Group(NamedTuple):
    """Scenarios and their solver. With ``nodes``, they are kept at those too, for other probes to be read later."""

    solver: Solver
    scenarios: Scenarios
    nodes: Array | None = None

    def probes_for(self, probes: Probes) -> Probes:
        """What the solver is to read, for a job that needs these."""
        return probes if self.nodes is None else Probes.at(np.union1d(self.nodes, probes.nodes))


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
    """Takes the `Options`, and a ``journal``, which is a folder that keeps finished work.

    What another job could use too is kept in the folder ``shared``, if there is one.
    """

    workers: int | None = None
    scheduler: Any = None
    mapdl: Any = None
    clear: bool = False
    journal: Path | None = None
    shared: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    _used: set[Path] = field(default_factory=set, init=False)

    @classmethod
    def of(cls, options: Options, journal: Path | None = None, shared: Path | None = None) -> Runner:
        """From the keywords that a job was left with."""
        for name in options:
            if name not in Options.__annotations__:
                raise TypeError(f"unexpected keyword argument {name!r}")
        return cls(journal=journal, shared=shared, **options)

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
    def solving(self, groups: Sequence[Group], modes: Array, probes: Probes) -> Iterator[Iterator[Modes]]:
        """The modes of each group's scenarios in turn, for the length of a block. Their solvers share one model."""
        groups = [group for group in groups if len(group.scenarios)]
        count = sum(len(group.scenarios) for group in groups)
        if not count:
            yield iter(())
            return
        solver = groups[0].solver
        forecast = solver.forecast(count)
        if forecast:
            log.warning(forecast)
        # An entry is named after all that went into it, so a changed study cannot find a stale one.
        setup = (
            fingerprint([version("eft-fe-plugin"), solver.model, modes])
            if self.journal or self.shared
            else ""
        )
        self.progress(0, count)
        chunks = (
            (number, chunk)
            for number, group in enumerate(groups)
            for chunk in group.solver.chunks(group.scenarios, group.probes_for(probes))
        )
        with ExitStack() as stack:
            solve, workers = stack.enter_context(self._engine(solver))

            def work(task: tuple[int, list[Scenario]]) -> tuple[list[Modes], Path | None]:
                return self._solved(solve, setup, modes, probes, groups[task[0]]._replace(scenarios=task[1]))

            if self._suits_copies(solver, count, probes):
                with one_blas_thread():  # the first chunk makes the tables that the copies then share
                    first = work(next(chunks))
                solved = chain([first], stack.enter_context(closing(spread(work, chunks, workers))))
            else:
                solved = chain(stack.enter_context(streamed(work, chunks, workers)))
            yield self._reported(solved, count)

    def _suits_copies(self, solver: Solver, count: int, probes: Probes) -> bool:
        """Threads serve a huge model as well in less memory, and need not pass whole shapes on."""
        is_moderate = len(solver.model.mesh.points) < MOST_COPIED_NODES and len(probes) < MOST_COPIED_PROBES
        is_ours = self.scheduler is None and solver.is_in_process
        return is_ours and is_moderate and count >= FEWEST_COPIED and can_copy(solver.workers)

    def _reported(self, chunks: Iterator[tuple[list[Modes], Path | None]], count: int) -> Iterator[Modes]:
        done = 0
        for solved, entry in chunks:
            self._used |= {entry} if entry else set()
            done += len(solved)
            self.progress(done, count)
            yield from solved

    @contextmanager
    def _engine(self, solver: Solver) -> Iterator[tuple[Solve, int | None]]:
        if self.scheduler is None:
            yield (lambda solver, *task: solver.solve_chunk(*task)), solver.workers
            return
        from eft_fe_plugin.simulation.cluster import on_cluster

        with on_cluster(self.scheduler, solver) as engine:
            yield engine

    def _solved(
        self, solve: Solve, setup: str, modes: Array, probes: Probes, chunk: Group
    ) -> tuple[list[Modes], Path | None]:
        """From the journal if they are there, and else into it; and their entry."""
        scenarios, path = list(chunk.scenarios), None
        name = [setup, chunk.solver.identity, scenarios, *([probes] if chunk.nodes is None else [])]
        folder = self.journal if chunk.nodes is None else self.shared or self.journal
        if folder is not None:
            path = folder / f"{fingerprint(name)}.npz"
        found, nodes = read_entry(path) if path else ([], None)
        if len(found) != len(scenarios) or (nodes is not None and not np.isin(probes.nodes, nodes).all()):
            wide = chunk.probes_for(probes)
            found = solve(chunk.solver, scenarios, modes, wide)
            nodes = None if chunk.nodes is None else wide.nodes[::3]
            if path:
                write_entry(path, found, nodes)
        if nodes is None:
            return found, path
        among = replace(probes, nodes=np.searchsorted(nodes, probes.nodes))
        return [replace(one, shapes=among.read(one.shapes.reshape(len(modes), -1, 3))) for one in found], path

    def tidy(self, keep: bool = True) -> None:
        """Delete the journal's entries that this job did not need, or all of them."""
        folders = {path.parent for path in self._used} | ({self.journal} if self.journal else set())
        for path in chain.from_iterable(folder.glob("*.npz") for folder in folders):
            if not keep or path not in self._used:
                path.unlink()
