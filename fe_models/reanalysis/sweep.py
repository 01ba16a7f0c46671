"""The modes of many changes of one system. Each takes the cheapest method that reaches the accuracy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from threading import RLock

import numpy as np
from scipy import sparse

from fe_models.arrays import Array, Sparse
from fe_models.errors import InputError
from fe_models.linalg.changes import Changes
from fe_models.linalg.factored import Factored
from fe_models.linalg.lanczos import Eigenpairs, Lanczos
from fe_models.modes import Modes, hertz
from fe_models.pairing import follow, subspace_mac
from fe_models.reanalysis import davidson
from fe_models.reanalysis.basis import LARGE, Basis, Reanalysed
from fe_models.reanalysis.condensation import Condensation
from fe_models.reanalysis.woodbury import Woodbury
from fe_models.threads import one_blas_thread

ROUGH = 100.0  # times the tolerance on the change of shape, which then is a few percent
FEW_ELEMENTS = 8  # fewer single elements do not repay the selected inverse
FARTHEST_PARTNER = 8  # no partner of a mode is sought beyond about this many times its number
DAVIDSON_BATCH = 500_000  # nodes times modes times families that advance together

Attempts = Iterator[tuple[Array, Reanalysed]]  # some families, and what one method made of them


class Reanalysis:
    """An intact system, factored once. It is safe to use from threads.

    Args:
        rough: whether a few percent of the change of shape is accurate enough, as for a search.

    Attributes:
        solved_by: how many severities each method has solved: "woodbury", "condensation", "davidson" or "full".
    """

    def __init__(self, factored: Factored, rough: bool = False) -> None:
        self.factored, self.system, self.slack = factored, factored.system, ROUGH if rough else 1.0
        self.solved_by = Counter[str]()
        self._lock = RLock()
        with one_blas_thread():
            self._lanczos = Lanczos(factored)
        self._lowest: dict[int, Eigenpairs] = {}
        self._latest: _Tables | None = None

    def lowest(self, count: int) -> Eigenpairs:
        """The intact system's flexible modes; see `Lanczos.lowest`."""
        with self._lock, one_blas_thread():
            if count not in self._lowest:
                self._lowest[count] = self._lanczos.lowest(count)
            return self._lowest[count]

    def sweep(self, changes: Changes, modes: Array, reader: Sparse) -> list[list[Modes]]:
        """For each family and severity, the modes that pair with the intact ``modes`` (positions from 0).

        A family with fewer severities than the others repeats its last.

        Args:
            reader: sparse (probes, equations).
        """
        found = len(self.lowest(int(modes.max()) + 1).values)
        if modes.max() >= found:
            raise InputError(f"the system has only {found} flexible modes; ask for fewer")
        severities = range(changes.weights.shape[1])
        solved = self.reanalysed(changes, modes, reader, [len(severities)] * len(changes))
        for family in set(range(len(changes))) - solved.keys():
            changed = (Factored(changes.applied(self.system, family, severity)) for severity in severities)
            solved[family] = [self.in_full(factored, modes, reader) for factored in changed]
        return [solved[family] for family in range(len(changes))]

    def reanalysed(
        self, changes: Changes, modes: Array, reader: Sparse, counts: Sequence[int]
    ) -> dict[int, list[Modes]]:
        """The first ``counts`` severities of those families that need no factorisation of their own."""
        tables, solved = self._tables(modes, sparse.csr_array(reader)), {}
        pending = np.ones(len(changes), bool)
        methods = {
            "woodbury": self._by_woodbury,
            "condensation": self._by_condensation,
            "davidson": self._by_davidson,
        }
        for name, method in methods.items():  # the cheapest first
            for tried, found in method(tables, changes, np.flatnonzero(pending)):
                every = tables.basis.modes_of(found)
                for row in np.flatnonzero(found.converged):
                    solved[int(tried[row])] = [every[row, severity] for severity in range(counts[tried[row]])]
                pending[tried[found.converged]] = False
                self._count(name, sum(counts[family] for family in tried[found.converged]))
        return solved

    def in_full(
        self,
        changed: Factored,
        modes: Array,
        reader: Sparse,
        carry: Sparse | None = None,
        weights: Array | None = None,
    ) -> Modes:
        """Solve another system from scratch, and pair its modes with the intact ``modes``.

        Args:
            carry: sparse (intact equations, its equations), if they are not the same.
            weights: (intact equations,) for the mean square of a shape, if they are not the intact ones.
        """
        self._count("full", 1)
        carry = sparse.eye_array(self.system.size, format="csr") if carry is None else carry
        count = int(modes.max()) + 1
        intact, lanczos = self.lowest(count), Lanczos(changed)
        inertia, frequencies = (
            carry.T @ (self.system.mass @ intact.vectors[:, modes]),
            hertz(intact.values[modes]),
        )
        in_rigid = ((inertia.T @ changed.rigid) ** 2).sum(1)
        while True:  # until no mode that has not been solved yet could be a better partner
            count = 2 * count + 2
            values, vectors = lanczos.lowest(count)
            overlaps = inertia.T @ vectors
            chosen = follow(overlaps, frequencies)
            is_settled = subspace_mac(overlaps[:, chosen], frequencies) >= 1 - (overlaps**2).sum(1) - in_rigid
            if is_settled.all() or len(values) < count or count > FARTHEST_PARTNER * (modes.max() + 4):
                break
        signs = np.where(overlaps[np.arange(len(modes)), chosen] < 0, -1, 1)
        shapes = carry @ vectors[:, chosen] * signs
        overlaps = (overlaps[:, chosen] * signs / np.sqrt((shapes * (self.system.mass @ shapes)).sum(0))).T
        rms = np.sqrt((self.system.geometry.mean_square if weights is None else weights) @ shapes**2)
        return Modes(
            hertz(values[chosen]), (reader @ shapes).T, rms, subspace_mac(overlaps, frequencies), overlaps
        )

    def _by_woodbury(self, tables: "_Tables", changes: Changes, pending: Array) -> Attempts:
        """Single elements of a large system, if there are enough of them."""
        geometry, single = self.system.geometry, pending[changes.scales_one_part[pending]]
        knows_elements = geometry.neighbours is not None and geometry.rigid_fields is not None
        if len(self.system.equations) < LARGE or not knows_elements or len(single) < FEW_ELEMENTS:
            return
        with self._lock:
            woodbury = tables.woodbury
        for family, _, block in changes.parts:
            is_unconstrained = ~self.factored.follows[block.equations].any(1)
            has_two_nodes = np.ptp(self.system.node_of[block.equations], axis=1) > 0
            suits = np.isin(family, single) & is_unconstrained & has_two_nodes
            if suits.any():
                yield (
                    family[suits],
                    woodbury.reanalyse(block.parts(suits), changes.weights[family[suits], :, 0]),
                )

    def _by_condensation(self, tables: "_Tables", changes: Changes, pending: Array) -> Attempts:
        """Any scaled patch of a large system, one at a time."""
        if len(self.system.equations) < LARGE:
            return
        for one in pending[changes.is_scaling[pending], None]:
            with self._lock:
                condensation = tables.condensation
            with suppress(np.linalg.LinAlgError):
                found = condensation.reanalyse(changes.of(one), self.slack)
                if found is not None:
                    yield one, found

    def _by_davidson(self, tables: "_Tables", changes: Changes, pending: Array) -> Attempts:
        """Everything else, in batches."""
        step = max(1, DAVIDSON_BATCH // (len(self.system.equations) * len(tables.basis.wanted)))
        for start in range(0, len(pending), step):
            some = pending[start : start + step]
            with suppress(np.linalg.LinAlgError):  # too near a mechanism; the full solve will say
                yield some, davidson.reanalyse(tables.basis, changes.of(some), self.slack)

    def _tables(self, modes: Array, reader: Sparse) -> "_Tables":
        """Only the latest are kept. A thread that still works with earlier ones holds them by itself."""
        key = tuple(array.tobytes() for array in (modes, reader.indptr, reader.indices, reader.data))
        with self._lock:
            if self._latest is None or self._latest.key != key:
                self._latest = _Tables(key, Basis(self._lanczos, modes, reader))
            return self._latest

    def _count(self, method: str, severities: int) -> None:
        with self._lock:
            self.solved_by += Counter({method: severities})


@dataclass
class _Tables:
    """What all changes share that are read at the same modes and probes. Each is made on first use."""

    key: tuple[bytes, ...]
    basis: Basis

    @cached_property
    def woodbury(self) -> Woodbury:
        return Woodbury(self.basis)

    @cached_property
    def condensation(self) -> Condensation:
        return Condensation(self.basis)
