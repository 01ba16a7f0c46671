"""The bundled solver on Dask workers, each of which factors the model once."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from fe_models import InputError, Model, Modes, Probes, Scenario, SolverError
from fe_models.arrays import Array
from fe_models.solvers.base import Solver
from fe_models.solvers.bundled import BuiltinSolver

try:
    import distributed
except ImportError:
    raise InputError('a scheduler needs Dask: pip install "eft-fe-plugin[dask]"') from None


class WorkerSolver(distributed.WorkerPlugin):  # type: ignore[misc]
    """Sent once to every worker, also to those that join later."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def setup(self, worker: Any) -> None:
        self.solver = BuiltinSolver(self.model)
        threadpool_limits(1)  # for the worker's life, as each of its threads solves chunks


def _solve(name: str, accuracy: float, chunk: list[Scenario], modes: Array, probes: Probes) -> list[Modes]:
    solver: BuiltinSolver = distributed.get_worker().plugins[name].solver
    return solver.to_within(accuracy).solve_chunk(chunk, modes, probes)


@contextmanager
def on_cluster(scheduler: Any, solver: Solver) -> Iterator[tuple[Callable[..., list[Modes]], int]]:
    """A function that solves a chunk there, and how many chunks to have in hand. A caller's client stays open."""
    if not isinstance(solver, BuiltinSolver):
        raise InputError("a scheduler serves the bundled solver; for MAPDL, use a MapdlPool or offline decks")
    with ExitStack() as stack:
        client, name = scheduler, f"eft-fe-{uuid4().hex}"
        if isinstance(scheduler, str):
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=15, set_as_default=False))
            except OSError, ValueError:
                raise SolverError(f"no Dask scheduler answers at {scheduler}; check the address") from None
        client.register_plugin(WorkerSolver(solver.model), name=name)
        stack.callback(client.unregister_worker_plugin, name)

        def solve(solver: BuiltinSolver, *task: object) -> list[Modes]:
            solved: list[Modes] = client.submit(_solve, name, solver.accuracy, *task, pure=False).result()
            return solved

        yield solve, 2 * max(1, sum(client.nthreads().values()))
