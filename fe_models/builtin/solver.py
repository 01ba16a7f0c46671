"""The bundled solver: factor once, reanalyse each scenario, and solve in full what does not converge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from threading import RLock

import numpy as np

from fe_models.builtin import ritz
from fe_models.builtin.assembly import Block
from fe_models.builtin.basis import LARGE, Basis, Reanalysed
from fe_models.builtin.changes import Changes, find_changes
from fe_models.builtin.condensation import Condensation
from fe_models.builtin.lanczos import Eigenpairs, Lanczos
from fe_models.builtin.restating import Restated
from fe_models.builtin.structure import Structure
from fe_models.builtin.woodbury import Woodbury
from fe_models.checks import check_model
from fe_models.damage import Scenario, StiffnessLoss
from fe_models.errors import InputError
from fe_models.mesh import rigid_transfer
from fe_models.model import Model
from fe_models.modes import Baseline, Modes, Probes, rms_translation
from fe_models.pairing import Array, follow, subspace_mac
from fe_models.solver import MAX_MODES, Solver
from fe_models.threads import one_blas_thread


class _Setup:
    """What all scenarios share that are read at the same modes and probes. Each table is made on first use."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    @cached_property
    def woodbury(self) -> Woodbury:
        return Woodbury(self.basis)

    @cached_property
    def condensation(self) -> Condensation:
        return Condensation(self.basis)


class BuiltinSolver(Solver):
    """Sparse finite elements in NumPy and SciPy.

    Attributes:
        solved_by: how many scenarios each method has solved so far: "woodbury", "condensation", "ritz" or "full".
    """

    def __init__(self, model: Model, workers: int | None = None) -> None:
        if model.source is not None and model.source.unsupported:
            found = "; ".join(model.source.unsupported)
            raise InputError(
                f'{model.source.path}: the bundled solver cannot represent {found}. Use solver = "mapdl"'
            )
        check_model(model)
        super().__init__(model)
        self.workers, self.solved_by = workers, Counter[str]()
        self._lock = RLock()
        self._lowest: dict[int, Eigenpairs] = {}
        self._latest: tuple[object, _Setup] | None = None

    @property
    def solved_in_full(self) -> int:
        """How many scenarios needed their own factorisation so far."""
        return self.solved_by["full"]

    @cached_property
    def _lanczos(self) -> Lanczos:
        with one_blas_thread():  # on blocks this small, BLAS threads only wait for each other
            return Lanczos(Structure(Restated(self.model)))

    def _modes(self, count: int) -> Eigenpairs:
        with self._lock, one_blas_thread():
            if count not in self._lowest:
                self._lowest[count] = self._lanczos.lowest(count)
            return self._lowest[count]

    def baseline(self, count: int) -> Baseline:
        if not 1 <= count <= MAX_MODES:
            raise InputError(f"{count} modes were asked for; the number must lie between 1 and {MAX_MODES}")
        values, vectors = (array[..., :count] for array in self._modes(count))
        structure = self._lanczos.structure
        points = structure.model.mesh.points
        motions = rigid_transfer(points).reshape(-1, 6)
        whole = motions.T @ (structure.mass @ motions)
        centre = np.array([whole[1, 5], whole[2, 3], whole[0, 4]]) / whole[0, 0]
        motions = rigid_transfer(points - centre).reshape(-1, 6)
        forces = structure.mass @ motions
        effective = (vectors.T @ forces) ** 2 / np.maximum((motions * forces).sum(0), 1e-300)
        shapes = vectors[: structure.own_dofs].T.reshape(len(values), -1, 6)
        node_mass = structure.restated.gathered(structure.node_mass)
        return Baseline(
            self.model, _hertz(values), shapes, structure.rigid.shape[1], node_mass, effective, centre
        )

    def effort(self, scenario: Scenario, probes: Probes) -> float:
        nodes, damage = len(self.model.mesh.points), scenario.damage
        output = len(probes.nodes) / 6e5
        if (
            len(damage) == 1
            and isinstance(damage[0], StiffnessLoss)
            and len(damage[0].elements.ids or ()) == 1
        ):
            return max(1 / 250 if nodes >= LARGE else 1 / 64, output)
        return max(1 / 64, nodes / 8e4, output)

    def solve_chunk(self, scenarios: Sequence[Scenario], modes: Array, probes: Probes) -> list[Modes]:
        families = [list(family) for _, family in groupby(scenarios, key=lambda scenario: scenario.family)]
        setup = self._setup(modes, probes)
        basis = setup.basis
        changes = find_changes(basis.structure.restated, families)
        solved: dict[int, list[Modes]] = {}
        pending = ~changes.exact
        for method, rows, found in self._reanalyse(setup, changes, pending):
            norms = np.sqrt((found.modal**2).sum(-1) + found.rest + 1e-300)[..., None]
            overlaps = found.modal[..., basis.wanted] / norms
            mac = subspace_mac(overlaps, np.sqrt(basis.values[basis.wanted]))
            columns = _hertz(np.abs(found.values)), found.shapes, basis.rms(found), mac, overlaps
            for i in np.flatnonzero(found.converged):
                solved[rows[i]] = [Modes(*(c[i, s] for c in columns)) for s in range(len(families[rows[i]]))]
            pending[rows[found.converged]] = False
            self._count(method, sum(len(families[row]) for row in rows[found.converged]))
        return [
            result
            for i, family in enumerate(families)
            for result in solved.get(i)
            or (self.solve_in_full(scenario, modes, probes) for scenario in family)
        ]

    def _count(self, method: str, scenarios: int) -> None:
        with self._lock:
            self.solved_by += Counter({method: scenarios})

    def _reanalyse(
        self, setup: _Setup, changes: Changes, pending: Array
    ) -> Iterator[tuple[str, Array, Reanalysed]]:
        """Try the cheapest method first, and each later one on whatever the caller leaves ``pending``."""
        basis, nodes = setup.basis, len(self.model.mesh.points)
        if nodes >= LARGE and changes.single.sum() >= 8:
            with self._lock:
                woodbury = setup.woodbury
            for owner, block in changes.blocks:
                mine = changes.single[owner] & ~basis.structure.is_linked[block.nodes].any(1)
                if mine.any():
                    elements = Block(*(array[mine] for array in block))
                    yield "woodbury", owner[mine], woodbury.reanalyse(elements, changes.scales[owner[mine]])
        for row in np.flatnonzero(pending & changes.scaled) if nodes >= LARGE else ():
            with self._lock:
                condensation = setup.condensation
            rows = np.array([row])
            with suppress(np.linalg.LinAlgError):
                if found := condensation.reanalyse(changes.blocks_of(rows), changes.scales[row], self.rough):
                    yield "condensation", rows, found
        left, step = np.flatnonzero(pending), max(1, 500_000 // (nodes * len(basis.wanted)))
        for start in range(0, len(left), step):
            rows = left[start : start + step]
            with suppress(np.linalg.LinAlgError):  # too near a mechanism; the full solve will say
                yield "ritz", rows, ritz.reanalyse(basis, changes, rows, self.rough)

    def _setup(self, modes: Array, probes: Probes) -> _Setup:
        """Only the latest is kept. A thread that still works with an earlier one holds it by itself."""
        key = modes.tobytes(), probes.nodes.tobytes(), probes.directions.tobytes()
        with self._lock:
            if self._latest is None or self._latest[0] != key:
                self._latest = key, _Setup(Basis(self._lanczos, modes, probes))
            return self._latest[1]

    def solve_in_full(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        """Assemble, factor and solve the damaged model from scratch."""
        with one_blas_thread():
            return self._in_full(scenario, modes, probes)

    def _in_full(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        damaged, intact = scenario.apply(self.model), self._lanczos.structure
        try:
            lanczos = Lanczos(Structure(intact.restated.of(damaged)))
            lanczos.structure.check_still_held(intact)
        except InputError as error:
            raise InputError(f"scenario {scenario.name!r} leaves {error}") from None
        self._count("full", 1)
        count = int(modes.max()) + 1
        reference = intact.inertia_forces(self._modes(count).vectors[:, modes])
        hertz = _hertz(self._modes(count).values[modes])
        while True:
            count = 2 * count + 2
            values, vectors = lanczos.lowest(count)
            vectors, rigid = vectors[: intact.own_dofs], lanczos.structure.rigid[: intact.own_dofs]
            overlap = reference.T @ vectors
            chosen = follow(overlap, hertz)
            own = overlap[np.arange(len(modes)), chosen]
            unseen = 1 - (overlap**2).sum(1) - ((reference.T @ rigid) ** 2).sum(1)
            if (
                (subspace_mac(overlap[:, chosen], hertz) >= unseen).all()
                or len(values) < count
                or count > 8 * (modes.max() + 4)
            ):
                break
        signs = np.where(own < 0, -1, 1)
        shapes = (vectors[:, chosen] * signs).T.reshape(len(modes), -1, 6)
        restated = shapes[:, intact.restated.origin].reshape(len(modes), -1).T
        overlaps = overlap[:, chosen] * signs / np.sqrt((restated * (intact.mass @ restated)).sum(0))
        rms = rms_translation(self.model.remains_in(damaged), shapes)
        return Modes(
            _hertz(values[chosen]), probes.read(shapes), rms, subspace_mac(overlaps.T, hertz), overlaps.T
        )


def _hertz(values: Array) -> Array:
    return np.asarray(np.sqrt(values) / (2 * np.pi))
