"""Multifrontal Cholesky factorisation on dense LAPACK blocks, with a selected inverse.

It is ours because sweeps need entries of the inverse and fast solves for many loads at once, which no
permissively licensed wheel offers.
"""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property

import numpy as np
from scipy import sparse

from fe_models.arrays import Array, Sparse
from fe_models.linalg.fronts import Front, factor_columns, multiplications
from fe_models.linalg.ordering import minimum_degree, nested_dissection

# Fronts are merged up to this many unknowns, as below it call overhead outweighs fill. The second holds for a
# matrix with more unknowns than the third, whose memory counts for more.
SMALL_FRONT, SMALL_FRONT_IF_HUGE, HUGE = 96, 54, 200_000
MOST_OWN = 480  # a longer chain is cut, as the inverse of its own block would cost more than it saves
LARGE_COLUMNS = 250_000  # entries of a front, from which a solve gains by a second thread
# Multiplications per vertex, from which nested dissection may save more time than it takes.
HEAVY_FACTOR = 2e6


def plan(graph: Sparse, sizes: Array) -> tuple[Array, list[Front]]:
    """Order the vertices of a symmetric graph, each a group of ``sizes`` unknowns, and form the fronts.

    Returns:
        The vertices in elimination order, and the fronts, children before parents.
    """
    graph = sparse.csr_array(graph - sparse.diags_array(graph.diagonal()))
    graph.eliminate_zeros()
    quick = _fronts(graph, sizes, minimum_degree(graph))
    if multiplications(quick[1]).sum() < HEAVY_FACTOR * len(sizes):
        return quick
    dissected = _fronts(graph, sizes, nested_dissection(graph))
    return dissected if multiplications(dissected[1]).sum() < multiplications(quick[1]).sum() else quick


def _fronts(graph: Sparse, sizes: Array, order: Array) -> tuple[Array, list[Front]]:
    groups, parents = _amalgamate(_elimination_tree(graph[order][:, order]), sizes[order].tolist())
    order = order[np.concatenate(groups)]
    graph, sizes = graph[order][:, order], sizes[order]
    offsets, stops = np.append(0, sizes.cumsum()), np.cumsum([len(group) for group in groups])

    fronts = []
    reached: list[list[Array]] = [[] for _ in groups]
    for i, (start, stop) in enumerate(zip(np.append(0, stops), stops)):
        touched = np.concatenate([graph.indices[graph.indptr[start] : graph.indptr[stop]], *reached[i]])
        border = np.unique(touched[touched >= stop])
        if parents[i] >= 0:
            reached[parents[i]].append(border)
        vertices = np.append(np.arange(start, stop), border)
        counts = sizes[vertices]
        index = np.repeat(offsets[vertices + 1] - counts.cumsum(), counts) + np.arange(counts.sum())
        fronts.append(Front(int(offsets[start]), int(offsets[stop]), index, parents[i]))
    return order, fronts


def _elimination_tree(graph: Sparse) -> list[int]:
    lower = sparse.tril(graph, -1, format="csr")
    parent, ancestor = [-1] * graph.shape[0], [-1] * graph.shape[0]
    for vertex, other in zip(
        np.repeat(np.arange(len(parent)), np.diff(lower.indptr)).tolist(), lower.indices.tolist()
    ):
        while ancestor[other] != vertex:
            above = ancestor[other]
            ancestor[other] = vertex
            if above < 0:
                parent[other] = vertex
                break
            other = above
    return parent


def _amalgamate(parent: list[int], sizes: list[int]) -> tuple[list[list[int]], list[int]]:
    """Merge chains and small neighbours of the tree into fronts; give them in postorder, with parents."""
    small = SMALL_FRONT if sum(sizes) < HUGE else SMALL_FRONT_IF_HUGE
    members = [[vertex] for vertex in range(len(parent))]
    children: list[list[int]] = [[] for _ in range(len(parent) + 1)]  # the last holds the roots
    for vertex in range(len(parent)):
        below, children[vertex] = sorted(children[vertex], key=sizes.__getitem__), []
        for child in below:
            chain = len(below) == 1 and bool(children[child])
            if sizes[child] + sizes[vertex] <= (MOST_OWN if chain else small):
                members[child] += members[vertex]
                members[vertex], sizes[vertex] = members[child], sizes[vertex] + sizes[child]
                children[vertex] += children[child]
            else:
                children[vertex].append(child)
        children[parent[vertex]].append(vertex)
    preorder, stack = list[tuple[list[int], int]](), [(root, -1) for root in children[-1]]
    while stack:
        vertex, above = stack.pop()
        stack += [(child, len(preorder)) for child in children[vertex]]
        preorder.append((members[vertex], above))
    last = len(preorder) - 1
    return [group for group, _ in preorder[::-1]], [last - up if up >= 0 else -1 for _, up in preorder[::-1]]


class Cholesky:
    """The factor of a positive definite matrix whose unknowns are already in the order of `plan`.

    Each front keeps the columns [inv(L11); -L21 inv(L11)], so a solve is one product per front and pass.
    """

    def __init__(self, matrix: Sparse, fronts: list[Front]) -> None:
        self.fronts, self.size = fronts, matrix.shape[0]
        self.columns = factor_columns(matrix, fronts)

    def solve(self, loads: Array) -> Array:
        """Solve for ``loads`` (unknowns, cases), in place."""
        loaded = np.flatnonzero(loads.any(1))
        return self.backward(self.forward(loads, self.path(loaded) if 20 * len(loaded) < self.size else None))

    def forward(self, loads: Array, path: Sequence[int] | None = None) -> Array:
        """The first half of a solve, in place; through the fronts of a `path` alone if only they are loaded."""
        with ThreadPoolExecutor(1) as helper:
            for i in range(len(self.fronts)) if path is None else path:
                start, stop, index, parent = self.fronts[i]
                columns, own = self.columns[i], loads[start:stop]
                step = columns @ own if columns.size < LARGE_COLUMNS else _in_halves(columns, own, helper)
                loads[start:stop] = step[: stop - start]
                if parent >= 0:
                    border = index[stop - start :]
                    loads[border] = loads.take(border, axis=0) + step[stop - start :]
        return loads

    def backward(self, loads: Array, path: Sequence[int] | None = None) -> Array:
        """The second half, in place; with a `path`, only for the unknowns on it."""
        with ThreadPoolExecutor(1) as helper:
            for i in reversed(range(len(self.fronts)) if path is None else path):
                (start, stop, index, _), rows = self.fronts[i], self.columns[i].T
                if rows.size < LARGE_COLUMNS:
                    np.matmul(rows, loads.take(index, axis=0), out=loads[start:stop])
                else:
                    loads[start:stop] = _in_halves(rows, loads.take(index, axis=0), helper)
        return loads

    @cached_property
    def _owners(self) -> Array:
        return np.repeat(np.arange(len(self.fronts)), [front.stop - front.start for front in self.fronts])

    def response_at(self, unknowns: Array, loads: Array) -> tuple[Array, Array]:
        """The response (these unknowns, cases) to ``loads``, which it uses up; and the work of each on each other's."""
        forward = self.forward(loads)
        work = forward.T @ forward
        return self.backward(forward, self.path(unknowns))[unknowns], work

    def path(self, unknowns: Array) -> list[int]:
        """The fronts that hold these unknowns, and their ancestors, in order."""
        found: set[int] = set()
        for i in np.unique(self._owners[unknowns]).tolist():
            while i >= 0 and i not in found:
                found.add(i)
                i = self.fronts[i].parent
        return sorted(found)

    def pruned(self, unknowns: Array) -> tuple[Cholesky, Array]:
        """The part of the factor that loads on these unknowns reach, and their positions in it. It gives the whole
        factor's response at them."""
        path, part = self.path(unknowns), Cholesky.__new__(Cholesky)
        fronts = [self.fronts[i] for i in path]
        kept = np.concatenate([np.empty(0, int), *(np.arange(front.start, front.stop) for front in fronts)])
        place, renumbered = np.empty(self.size, int), {front: i for i, front in enumerate(path)}
        place[kept] = np.arange(len(kept))
        part.size, part.columns, part.fronts = len(kept), [self.columns[i] for i in path], []
        for start, stop, index, parent in fronts:
            first = int(place[start])
            part.fronts.append(Front(first, first + stop - start, place[index], renumbered.get(parent, -1)))
        return part, place[unknowns]

    def congruence(self, loads: Sparse) -> Array:
        """The work of each of the sparse ``loads`` (unknowns, cases) on the response to each other.

        A front carries only the cases that reach it, and most are never visited.
        """
        total, place = np.zeros((loads.shape[1],) * 2), np.empty(self.size, int)
        rows = np.repeat(np.arange(self.size), np.diff(loads.indptr))
        passed: dict[int, list[tuple[Array, Array, Array]]] = defaultdict(list)
        for i in self.path(rows):
            start, stop, index, parent = self.fronts[i]
            entries = slice(loads.indptr[start], loads.indptr[stop])
            own = stop - start
            below = passed.pop(i, [])
            cases = np.unique(np.concatenate([loads.indices[entries], *(theirs for _, theirs, _ in below)]))
            dense, place[index] = np.zeros((len(index), len(cases))), np.arange(len(index))
            dense[rows[entries] - start, np.searchsorted(cases, loads.indices[entries])] = loads.data[entries]
            for border, theirs, values in below:
                dense.ravel()[
                    (place[border][:, None] * len(cases) + np.searchsorted(cases, theirs)).ravel()
                ] += values.ravel()
            step = self.columns[i] @ dense[:own]
            total.ravel()[(cases[:, None] * len(total) + cases).ravel()] += (
                step[:own].T @ step[:own]
            ).ravel()
            passed[parent].append((index[own:], cases, dense[own:] + step[own:]))
        return total

    def selected_inverse(self, pattern: Sparse) -> Sparse:
        """The inverse's entries on an upper triangular ``pattern`` of unknowns that share an element."""
        rows = np.repeat(np.arange(self.size), np.diff(pattern.indptr))
        values, place = np.zeros(pattern.nnz), np.zeros(self.size, int)
        path: list[tuple[int, Array]] = []  # the dense inverses of this front's ancestors
        for i in reversed(range(len(self.fronts))):
            (start, stop, index, parent), columns = self.fronts[i], self.columns[i]
            own = stop - start
            while path and path[-1][0] != parent:
                path.pop()
            dense = np.empty((len(index), len(index)))
            dense[:own, :own] = columns[:own].T @ columns[:own]
            if len(index) > own:
                within = np.searchsorted(self.fronts[parent].unknowns, index[own:])
                dense[own:, own:] = path[-1][1].take(within, axis=0).take(within, axis=1)
                dense[own:, :own] = dense[own:, own:] @ columns[own:]
                dense[:own, own:] = dense[own:, :own].T
                dense[:own, :own] += columns[own:].T @ dense[own:, :own]
            path.append((i, dense))
            place[index] = np.arange(len(index))
            entries = slice(pattern.indptr[start], pattern.indptr[stop])
            at = np.minimum(place[pattern.indices[entries]], len(index) - 1)
            values[entries] = dense[rows[entries] - start, at] * (index[at] == pattern.indices[entries])
        return sparse.csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def _in_halves(matrix: Array, loads: Array, helper: Executor) -> Array:
    """``matrix @ loads`` on two threads. It waits for memory more than for arithmetic, so more would not help."""
    half, product = len(matrix) // 2, np.empty((len(matrix), loads.shape[1]))
    first = helper.submit(np.matmul, matrix[:half], loads, out=product[:half])
    np.matmul(matrix[half:], loads, out=product[half:])
    first.result()
    return product
