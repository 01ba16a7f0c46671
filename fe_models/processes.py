"""Work on copies of this process, for loops of small steps in which threads would only wait for Python's lock.

A copy starts at once and shares the factor, but it is safe only in a program whose threads are all known, and only on
Linux. So the command allows copies there, and everywhere else the same work is done on threads, with the same result.
"""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any

from fe_models import progress
from fe_models.threads import cores, one_blas_thread, streamed

_allowed: list[bool] = [False]
_work: list[Callable[[Any], Any]] = []  # in a copy, what it was made for


@contextmanager
def allowed() -> Iterator[None]:
    """For the length of a block."""
    _allowed.append(sys.platform == "linux")
    try:
        yield
    finally:
        _allowed.pop()


def can_copy(workers: int | None = None) -> bool:
    return _allowed[-1] and not _work and (workers or cores()) > 1


@contextmanager
def copies[In, Out](work: Callable[[In], Out], workers: int | None = None) -> Iterator[Callable[[In], Out]]:
    """A function for threads to call, which does the ``work`` in a copy. No other thread may be at work on entry."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with (
        one_blas_thread(),
        ProcessPoolExecutor(workers or cores(), get_context("fork"), _adopt, (work,)) as pool,
    ):
        with warnings.catch_warnings(
            action="ignore", category=DeprecationWarning
        ):  # of the progress bar's idle thread
            pool.submit(int).result()  # the first task makes all the copies
        yield lambda item: pool.submit(_do, item).result()


def spread[In, Out](
    work: Callable[[In], Out], items: Iterable[In], workers: int | None = None
) -> Generator[Out]:
    """The results in order: from copies where they are allowed, and else from threads."""
    with ExitStack() as stack:
        if can_copy(workers):
            work = stack.enter_context(copies(work, workers))
            workers = 2 * (workers or cores())  # so that a copy never waits for its next task
        yield from stack.enter_context(streamed(work, items, workers))


def _adopt(work: Callable[[Any], Any]) -> None:
    """Start a copy. It shows nothing, leaves Ctrl-C to the original, and ends when that does."""
    from multiprocessing import parent_process

    def outlive_no_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    _work.append(work)
    progress.hide()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=outlive_no_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _work[0](item)
