"""The factors of a patch's inside, one for each severity: banded where that is small, and else multifrontal."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from fe_models.arrays import Array, Sparse
from fe_models.linalg.cholesky import Cholesky, plan

MOST_BAND = 1.2e6  # entries; a narrower band costs less than the handling of many small fronts
LEAST_PIVOT = 1e-10  # of the diagonal; below it, the inside may hold a mechanism

type Solve = Callable[[Array], Array]


class Inside:
    """Sums of some sparse ``matrices`` (inside, inside or more).

    Args:
        nodes: (inside,) the node of each unknown.
    """

    def __init__(self, matrices: list[Sparse], nodes: Array) -> None:
        self._matrices, self._size = matrices, len(nodes)
        lowers = []
        for matrix in matrices:
            below = np.repeat(np.arange(self._size), np.diff(matrix.indptr)) - matrix.indices
            is_lower = below >= 0
            lowers.append((matrix.indices[is_lower].astype(int), below[is_lower], matrix.data[is_lower]))
        self._width = 1 + max(int(below.max(initial=0)) for _, below, _ in lowers)
        self._is_banded = self._size * self._width <= MOST_BAND
        if self._is_banded:  # where each entry goes in LAPACK's banded form
            self._entries = [(columns * self._width + below, values) for columns, below, values in lowers]
        else:
            group = np.unique(nodes, return_inverse=True)[1]
            members = sparse.csr_array((np.ones(self._size), (np.arange(self._size), group)))
            coupled = sum(abs(matrix[:, : self._size]) for matrix in matrices)
            order, self._fronts = plan(members.T @ coupled @ members, np.bincount(group))
            self._order = np.argsort(np.argsort(order)[group], kind="stable")

    def factored(self, weights: Array, added: Array) -> Solve:
        """The solver of their sum with these ``weights``, and with ``added`` (inside,) on the diagonal.

        Raises:
            LinAlgError: if that is not safely positive definite.
        """
        solve, pivots, diagonal = (self._banded if self._is_banded else self._multifrontal)(weights, added)
        if (pivots < LEAST_PIVOT * diagonal).any():
            raise np.linalg.LinAlgError("the inside may be free to move")
        return solve

    def _banded(self, weights: Array, added: Array) -> tuple[Solve, Array, Array]:
        flat = np.zeros(self._size * self._width)
        for weight, (places, values) in zip(weights, self._entries):
            if weight:
                flat[places] += weight * values
        band = flat.reshape(self._size, self._width).T
        band[0] += added
        diagonal = band[0].copy()
        factor, failed = lapack.dpbtrf(band, lower=1, overwrite_ab=1)
        pivots = np.zeros(self._size) - 1 if failed else factor[0] ** 2
        return (lambda loads: np.asarray(lapack.dpbtrs(factor, loads, lower=1)[0])), pivots, np.abs(diagonal)

    def _multifrontal(self, weights: Array, added: Array) -> tuple[Solve, Array, Array]:
        terms = (
            weight * matrix[:, : self._size] for weight, matrix in zip(weights, self._matrices) if weight
        )
        summed = sparse.csr_array(sum(terms, sparse.diags_array(added)))[self._order][:, self._order]
        factor, back = Cholesky(summed, self._fronts), np.argsort(self._order)
        pivots = np.concatenate([np.diagonal(columns) for columns in factor.columns]) ** -2.0
        return (
            (lambda loads: factor.backward(factor.forward(loads[self._order]))[back]),
            pivots,
            summed.diagonal(),
        )
