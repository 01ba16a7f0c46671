"""The numerical work of a multifrontal Cholesky factorisation (Liu, SIAM Review 34, 1992).

Each front gathers its entries of the matrix and its children's updates into one dense matrix A. It then factors
its own unknowns, L11 L11' = A11 and L21 = A21 inv(L11)', and leaves the update A22 - L21 L21' to its parent.
Only lower triangles count.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fe_models import progress
from fe_models.arrays import Array, Sparse
from fe_models.threads import cores

# A front with more unknowns than this is shared among threads, in panels of rows. They are the same on any number
# of cores, and so is the result.
LARGE, PANEL = 700, 256
FEW_RUNS = 12  # up to this many, an update is added block by block, which is quicker than by lists of rows
OVERHEAD = 5e6  # multiplications that take as long as the handling of one front
Map = Callable[..., Iterable[None]]


class Front(NamedTuple):
    """The unknowns ``start:stop`` are eliminated together; ``unknowns`` lists them and then their border."""

    start: int
    stop: int
    unknowns: Array
    parent: int


def multiplications(fronts: list[Front]) -> Array:
    """(fronts,) the work of the factorisation: that of each dense front, less that of the border which it leaves."""
    widths = np.array([len(front.unknowns) for front in fronts], float)
    borders = widths - [front.stop - front.start for front in fronts]
    return np.asarray((widths**3 - borders**3) / 3)


def storage(fronts: list[Front]) -> tuple[int, int]:
    """How many numbers the factor holds, and how many more are needed while it is made."""
    entries = sum(len(front.unknowns) * (front.stop - front.start) for front in fronts)
    return entries, _stacked(fronts)[1] + max(len(front.unknowns) for front in fronts) ** 2


def factor_columns(matrix: Sparse, fronts: list[Front]) -> list[Array]:
    """For each front, [inv(L11); -L21 inv(L11)]. Children must come just before their parent.

    Two buffers serve all fronts, as fresh memory costs about as much as the arithmetic on it.
    """
    places, room = _stacked(fronts)
    stack, work = np.empty(room), np.zeros(max(len(front.unknowns) for front in fronts) ** 2)
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    position, columns = np.empty(matrix.shape[0], int), []
    updates: list[list[tuple[Array, Array]]] = [[] for _ in fronts]
    efforts = (multiplications(fronts) + OVERHEAD).tolist()
    with ThreadPoolExecutor(cores()) as pool, progress.step("factoring", sum(efforts)) as advance:
        for (start, stop, index, parent), place, children, effort in zip(fronts, places, updates, efforts):
            own, width = stop - start, len(index)
            each: Map = pool.map if width > LARGE else map
            position[index] = np.arange(width)
            dense = work[: width**2].reshape(width, width)
            for first in range(0, width, PANEL):
                dense[first : first + PANEL, : first + PANEL] = 0
            entries = slice(matrix.indptr[start], matrix.indptr[stop])
            later = matrix.indices[entries] >= start
            dense[position[matrix.indices[entries][later]], rows[entries][later] - start] = matrix.data[
                entries
            ][later]
            for border, update in children:
                _extend_add(dense, position[border], update, each)
            update = stack[place : place + (width - own) ** 2].reshape(width - own, width - own)
            columns.append(_eliminate(dense, update, each))
            if parent >= 0:
                updates[parent].append((index[own:], update))
            advance(effort)
    return columns


def _stacked(fronts: list[Front]) -> tuple[list[int], int]:
    """Where each front's update lies on a stack, and the room that all need. It takes the place of its children's."""
    places, first_child, top, room = [], dict[int, int](), 0, 0
    for i, (start, stop, index, parent) in enumerate(fronts):
        places.append(first_child.pop(i, top))
        first_child.setdefault(parent, places[-1])
        top = places[-1] + (len(index) - stop + start) ** 2
        room = max(room, top)
    return places, room


def _eliminate(dense: Array, update: Array, each: Map) -> Array:
    """The front's columns of the factor. Its ``update`` is filled in."""
    own = len(dense) - len(update)
    lower, failed = lapack.dpotrf(dense[:own, :own], lower=1)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    columns = np.empty((len(dense), own))
    columns[:own] = lapack.dtrtri(lower, lower=1)[0]
    if not len(update):
        return columns
    below, inverse = blas.dtrsm(1.0, lower, dense[own:, :own].T, lower=1).T, -columns[:own]

    def finish(first: int) -> None:
        rows, left = slice(first, first + PANEL), slice(0, first + PANEL)
        np.matmul(below[rows], inverse, out=columns[own:][rows])
        panel = np.matmul(below[rows], below[left].T, out=update[rows, left])
        np.subtract(dense[own:, own:][rows, left], panel, out=panel)

    list(each(finish, reversed(range(0, len(update), PANEL))))
    return columns


def _extend_add(dense: Array, places: Array, update: Array, each: Map) -> None:
    """Add the lower triangle of a child's update. Its places come in a few unbroken runs."""
    starts = np.diff(places) != 1
    starts[PANEL - 1 :: PANEL] = True  # so that nothing is read beyond the panels, which alone were written
    breaks = [0, *(np.flatnonzero(starts) + 1).tolist(), len(places)]
    runs = [(slice(a, b), slice(int(places[a]), int(places[a]) + b - a)) for a, b in pairwise(breaks)]

    def add_columns(i: int) -> None:
        source, target = runs[i]
        if len(runs) > FEW_RUNS + len(places) // PANEL:
            dense[places[source.start :], target] += update[source.start :, source]
        else:
            for source_rows, target_rows in runs[i:]:
                dense[target_rows, target] += update[source_rows, source]

    list(each(add_columns, range(len(runs))))
