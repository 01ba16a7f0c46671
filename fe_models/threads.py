"""Work on threads, with one BLAS thread each, so that results do not depend on their number."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from threading import Lock

from threadpoolctl import threadpool_limits

BATCH = 8  # items for each thread between two pauses; with fewer, threads would often wait for the last


class _BlasLimit:
    """The limit belongs to the whole process, so it is lifted only when the last block that needs it ends."""

    def __init__(self) -> None:
        self.lock, self.blocks, self.limits = Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            # Set anew for each block, as a library may have been loaded since the first.
            self.limits.enter_context(threadpool_limits(1))
            self.blocks += 1
        try:
            yield
        finally:
            with self.lock:
                self.blocks -= 1
                if not self.blocks:
                    self.limits.close()


one_blas_thread = _BlasLimit().held


def cores() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def streamed[In, Out](
    work: Callable[[In], Out], items: Iterable[In], workers: int | None = None
) -> Iterator[Iterator[Out]]:
    """The results in order, for the length of a block. The threads work ahead while the block uses them."""
    count = workers or cores()
    with (
        one_blas_thread(),
        ThreadPoolExecutor(count) as pool,
        closing(_in_order(pool, work, items, 2 * count)) as results,
    ):
        yield results


def threaded[In, Out](
    work: Callable[[In], Out], items: Iterable[In], workers: int | None = None
) -> Iterator[Out]:
    """The results in order. No thread runs and no limit holds while the caller has one of them in hand."""
    remaining = iter(items)
    while True:
        batch = list(islice(remaining, BATCH * (workers or cores())))
        if not batch:
            return
        with streamed(work, batch, workers) as results:
            finished = list(results)
        yield from finished


def _in_order[In, Out](
    pool: Executor, work: Callable[[In], Out], items: Iterable[In], ahead: int
) -> Generator[Out]:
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
