"""The bundled solver: factor once, reanalyse each scenario, and solve in full what does not converge."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from threading import RLock

import numpy as np
from threadpoolctl import threadpool_limits

from fe_models.builtin import ritz
from fe_models.builtin.basis import LARGE, Basis, Reanalysed
from fe_models.builtin.changes import Changes, find_changes
from fe_models.builtin.condensation import Condensation
from fe_models.builtin.lanczos import Eigenpairs, Lanczos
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


class BuiltinSolver(Solver):
    """Sparse finite elements in NumPy and SciPy.

    Attributes:
        solved_in_full: how many scenarios needed their own factorisation so far.
    """

    def __init__(self, model: Model, workers: int | None = None) -> None:
        if model.source is not None and model.source.unsupported:
            found = "; ".join(model.source.unsupported)
            raise InputError(
                f'{model.source.path}: the bundled solver cannot represent {found}. Use solver = "mapdl"'
            )
        check_model(model)
        super().__init__(model)
        self.workers, self.solved_in_full = workers, 0
        self._lock = RLock()
        self._lowest: dict[int, Eigenpairs] = {}
        self._setup: tuple[object, Basis] | None = None
        self._woodbury: Woodbury | None = None
        self._condensation: Condensation | None = None

    @cached_property
    def _lanczos(self) -> Lanczos:
        with threadpool_limits(1):  # on blocks this small, BLAS threads only wait for each other
            return Lanczos(Structure(self.model))

    def _modes(self, count: int) -> Eigenpairs:
        with self._lock, threadpool_limits(1):
            if count not in self._lowest:
                self._lowest[count] = self._lanczos.lowest(count)
            return self._lowest[count]

    def baseline(self, count: int) -> Baseline:
        if not 1 <= count <= MAX_MODES:
            raise InputError(f"{count} modes were asked for; the number must lie between 1 and {MAX_MODES}")
        values, vectors = (array[..., :count] for array in self._modes(count))
        structure, points = self._lanczos.structure, self.model.mesh.points
        motions = rigid_transfer(points).reshape(-1, 6)
        whole = motions.T @ (structure.mass @ motions)
        centre = np.array([whole[1, 5], whole[2, 3], whole[0, 4]]) / whole[0, 0]
        motions = rigid_transfer(points - centre).reshape(-1, 6)
        forces = structure.mass @ motions
        effective = (vectors.T @ forces) ** 2 / np.maximum((motions * forces).sum(0), 1e-300)
        shapes, rigid = vectors.T.reshape(len(values), -1, 6), structure.rigid.shape[1]
        return Baseline(self.model, _hertz(values), shapes, rigid, structure.node_mass, effective, centre)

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
        changes, basis = find_changes(self.model, families), self._basis(modes, probes)
        solved: dict[int, list[Modes]] = {}
        pending = ~changes.exact
        for rows, found in self._reanalyse(basis, changes, pending):
            norms = np.sqrt((found.modal**2).sum(-1) + found.rest + 1e-300)[..., None]
            mac = subspace_mac(found.modal[..., basis.wanted] / norms, np.sqrt(basis.values[basis.wanted]))
            columns = _hertz(np.abs(found.values)), found.shapes, basis.rms(found), mac
            for i in np.flatnonzero(found.converged):
                solved[rows[i]] = [Modes(*(c[i, s] for c in columns)) for s in range(len(families[rows[i]]))]
            pending[rows[found.converged]] = False
        return [
            result
            for i, family in enumerate(families)
            for result in solved.get(i)
            or (self.solve_in_full(scenario, modes, probes) for scenario in family)
        ]

    def _reanalyse(
        self, basis: Basis, changes: Changes, pending: Array
    ) -> Iterator[tuple[Array, Reanalysed]]:
        """Try the cheapest method first, and each later one on whatever the caller leaves ``pending``."""
        nodes = len(self.model.mesh.points)
        if nodes >= LARGE and changes.single.sum() >= 8:
            with self._lock:
                woodbury = self._woodbury = self._woodbury or Woodbury(basis)
            for owner, block in changes.blocks:
                if (mine := changes.single[owner] & ~basis.structure.is_linked[block.nodes].any(1)).any():
                    yield (
                        owner[mine],
                        woodbury.reanalyse(
                            type(block)(*(a[mine] for a in block)), changes.scales[owner[mine]]
                        ),
                    )
        for row in np.flatnonzero(pending & changes.scaled) if nodes >= LARGE else ():
            with self._lock:
                condensation = self._condensation = self._condensation or Condensation(basis)
            with suppress(np.linalg.LinAlgError):
                if found := condensation.reanalyse(
                    changes.blocks_of(np.array([row])), changes.scales[row], self.rough
                ):
                    yield np.array([row]), found
        rows, step = np.flatnonzero(pending), max(1, 500_000 // (nodes * len(basis.wanted)))
        for start in range(0, len(rows), step):
            with suppress(np.linalg.LinAlgError):  # too near a mechanism; the full solve will say
                yield (
                    rows[start : start + step],
                    ritz.reanalyse(basis, changes, rows[start : start + step], self.rough),
                )

    def _basis(self, modes: Array, probes: Probes) -> Basis:
        key = modes.tobytes(), probes.nodes.tobytes(), probes.directions.tobytes()
        with self._lock:
            if self._setup is None or self._setup[0] != key:
                self._setup = (key, Basis(self._lanczos, modes, probes))
                self._woodbury = None
                self._condensation = None
            return self._setup[1]

    def solve_in_full(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        """Assemble, factor and solve the damaged model from scratch."""
        with threadpool_limits(1):
            return self._in_full(scenario, modes, probes)

    def _in_full(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        damaged, intact = scenario.apply(self.model), self._lanczos.structure
        try:
            lanczos = Lanczos(Structure(damaged))
            lanczos.structure.check_still_held(intact)
        except InputError as error:
            raise InputError(f"scenario {scenario.name!r} leaves {error}") from None
        self.solved_in_full += 1
        count = int(modes.max()) + 1
        reference = intact.mass @ self._modes(count).vectors[:, modes]
        hertz = _hertz(self._modes(count).values[modes])
        while True:
            count = 2 * count + 2
            values, vectors = lanczos.lowest(count)
            overlap = reference.T @ vectors
            chosen = follow(overlap, hertz)
            own = overlap[np.arange(len(modes)), chosen]
            unseen = 1 - (overlap**2).sum(1) - ((reference.T @ lanczos.structure.rigid) ** 2).sum(1)
            if (
                (subspace_mac(overlap[:, chosen], hertz) >= unseen).all()
                or len(values) < count
                or count > 8 * (modes.max() + 4)
            ):
                break
        vectors = vectors[:, chosen] * np.where(own < 0, -1, 1)
        shapes = vectors.T.reshape(len(modes), -1, 6)
        mac = subspace_mac(
            (overlap[:, chosen] / np.sqrt((vectors * (intact.mass @ vectors)).sum(0))).T, hertz
        )
        return Modes(_hertz(values[chosen]), probes.read(shapes), rms_translation(damaged, shapes), mac)


def _hertz(values: Array) -> Array:
    return np.asarray(np.sqrt(values) / (2 * np.pi))
