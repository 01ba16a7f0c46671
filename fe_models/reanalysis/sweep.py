"""The modes of many changes of one system. Each takes the cheapest method that reaches the accuracy."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
from fe_models.reanalysis import davidson, local
from fe_models.reanalysis.basis import LARGE, Basis, Reanalysed
from fe_models.reanalysis.patch import Unsuitable
from fe_models.reanalysis.surroundings import Readout, Surroundings
from fe_models.reanalysis.woodbury import Woodbury
from fe_models.threads import one_blas_thread

ACCURACY = 1e-3  # of the change of shape; every method's tolerances are set for this
KEPT_TABLES = 2  # threads work on two groups of scenarios at once, where one ends and the next begins
FEW_ELEMENTS = 8  # fewer single elements do not repay the selected inverse
FARTHEST_PARTNER = 8  # no partner of a mode is sought beyond about this many times its number
DAVIDSON_BATCH = 500_000  # nodes times modes times families that advance together

# The whole structure's iteration suits a change that keeps this share of every stiffness, in a small system; and in
# a large one, a change that keeps the second share and has more than the third of the nodes in it.
GENTLE, MILD, WIDESPREAD = 0.005, 0.5, 0.08

Attempts = Iterator[tuple[int, Sequence[Modes | None]]]  # a family, and what one method made of each severity


class Reanalysis:
    """An intact system, factored once. It is safe to use from threads.

    Attributes:
        solved_by: how many severities each method has solved: "woodbury", "local", "davidson" or "full".
    """

    def __init__(self, factored: Factored) -> None:
        self.factored, self.system = factored, factored.system
        self.solved_by = Counter[str]()
        self._lock = RLock()
        with one_blas_thread():
            self._lanczos = Lanczos(factored)
        self._lowest: dict[int, Eigenpairs] = {}
        self._latest: dict[tuple[bytes, ...], _Tables] = {}
        self._surroundings: tuple[bytes, Surroundings] | None = None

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

        def found_at(family: int, severity: int) -> Modes:
            if (family, severity) in solved:
                return solved[family, severity]
            return self.in_full(Factored(changes.applied(self.system, family, severity)), modes, reader)

        return [[found_at(family, severity) for severity in severities] for family in range(len(changes))]

    def reanalysed(
        self,
        changes: Changes,
        modes: Array,
        reader: Sparse,
        counts: Sequence[int],
        accuracy: float = ACCURACY,
    ) -> dict[tuple[int, int], Modes]:
        """By family and severity, those of each family's first ``counts`` that need no factorisation of their own.

        Args:
            accuracy: the share of the change of shape that may be missed.
        """
        tables, slack = self._tables(modes, sparse.csr_array(reader)), accuracy / ACCURACY
        least, solved = changes.retained.min(1), dict[tuple[int, int], Modes]()
        is_global = least >= GENTLE
        if len(self.system.equations) >= LARGE:
            is_global = (least >= MILD) & (changes.reach > WIDESPREAD * self.system.size)
        pending = np.ones(len(changes), bool)
        methods: list[tuple[str, Callable[..., Attempts], Array | bool]] = [  # the cheapest first
            ("woodbury", self._by_woodbury, least > 0),
            ("davidson", self._by_davidson, is_global),
            ("local", self._locally, True),
            ("davidson", self._by_davidson, ~is_global & (least >= GENTLE)),
        ]
        for name, method, suits in methods:
            for family, found in method(tables, changes, np.flatnonzero(pending & suits), slack):
                trusted = {
                    (family, i): one
                    for i, one in enumerate(found[: counts[family]])
                    if one is not None and (family, i) not in solved
                }
                solved |= trusted
                pending[family] = any((family, i) not in solved for i in range(counts[family]))
                self._count(name, len(trusted))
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

    def _by_woodbury(self, tables: _Tables, changes: Changes, pending: Array, slack: float) -> Attempts:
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
                found = woodbury.reanalyse(block.parts(suits), changes.weights[family[suits], :, 0], slack)
                yield from _converged(woodbury.basis, family[suits], found)

    def _locally(self, tables: _Tables, changes: Changes, pending: Array, slack: float) -> Attempts:
        """Any patch, one at a time."""
        for one in pending[:, None]:
            with self._lock:
                key = tables.modes.tobytes()
                if self._surroundings is None or self._surroundings[0] != key:
                    self._surroundings = key, Surroundings(self._lanczos, tables.modes)
                surroundings = self._surroundings[1]
                readout = tables.readout = tables.readout or Readout(surroundings, tables.reader)
            with suppress(Unsuitable, np.linalg.LinAlgError):
                yield int(one[0]), local.reanalyse(surroundings, readout, changes.of(one), slack)

    def _by_davidson(self, tables: _Tables, changes: Changes, pending: Array, slack: float) -> Attempts:
        """On the whole structure, in batches."""
        step = max(1, DAVIDSON_BATCH // (len(self.system.equations) * len(tables.modes)))
        for start in range(0, len(pending), step):
            with self._lock:
                some, basis = pending[start : start + step], tables.basis
            with suppress(np.linalg.LinAlgError):  # too near a mechanism; the full solve will say
                yield from _converged(basis, some, davidson.reanalyse(basis, changes.of(some), slack))

    def _tables(self, modes: Array, reader: Sparse) -> _Tables:
        """Only the latest are kept. A thread that still works with earlier ones holds them by itself."""
        key = tuple(array.tobytes() for array in (modes, reader.indptr, reader.indices, reader.data))
        with self._lock:
            tables = self._latest.pop(key, None) or _Tables(self._lanczos, modes, reader)
            self._latest = dict([*self._latest.items(), (key, tables)][-KEPT_TABLES:])
            return tables

    def _count(self, method: str, severities: int) -> None:
        with self._lock:
            self.solved_by += Counter({method: severities})


@dataclass
class _Tables:
    """What all changes share that are read at the same modes and probes. Each is made on first use."""

    lanczos: Lanczos
    modes: Array
    reader: Sparse
    readout: Readout | None = None

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.lanczos, self.modes, self.reader)

    @cached_property
    def woodbury(self) -> Woodbury:
        return Woodbury(self.basis)


def _converged(basis: Basis, families: Array, found: Reanalysed) -> Attempts:
    every = basis.modes_of(found)
    for row in np.flatnonzero(found.converged):
        yield int(families[row]), [every[row, severity] for severity in range(found.values.shape[1])]
