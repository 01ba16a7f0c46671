"""The bundled solver: factor once, reanalyse each scenario, and solve in full what is left."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from threading import Lock

import numpy as np
from scipy import sparse

from fe_models.arrays import Array, Sparse, rigid_transfer
from fe_models.elements.changes import find_changes
from fe_models.elements.diagnosis import factor_model, mechanism
from fe_models.elements.restating import Restated
from fe_models.errors import InputError
from fe_models.linalg.factored import Factored
from fe_models.linalg.system import System
from fe_models.model.baseline import Baseline
from fe_models.model.checks import check_model
from fe_models.model.connections import DOFS
from fe_models.model.mesh import Mesh
from fe_models.model.probes import Probes
from fe_models.model.scenario import Scenario, StiffnessScaling
from fe_models.model.structure import ForeignSection, Model
from fe_models.modes import Modes, hertz
from fe_models.reanalysis.basis import LARGE
from fe_models.reanalysis.sweep import ACCURACY, Reanalysis
from fe_models.solvers.base import MAX_MODES, Solver
from fe_models.threads import one_blas_thread

# A chunk of work is as large as keeps the threads' overhead small, and its arrays within the cache.
CHUNK_FAMILIES, CHUNK_PATCHES, CHUNK_SINGLE_ELEMENTS, CHUNK_NODES, CHUNK_PROBES = 64, 8, 250, 2e4, 6e5
MOST_NAMED = 8


class BuiltinSolver(Solver):
    """Sparse finite elements in NumPy and SciPy.

    Args:
        workers: threads; by default one per core.
        accuracy: the share of a change of shape that reanalysis may miss. At the default, frequencies hold to 1e-6.
    """

    is_in_process = True

    def __init__(self, model: Model, workers: int | None = None, accuracy: float = ACCURACY) -> None:
        _refuse_unsupported(model)
        check_model(model)
        super().__init__(model)
        self.workers, self.accuracy = workers, accuracy
        self._lock = Lock()
        self._intact: tuple[Restated, Reanalysis] | None = None

    @property
    def identity(self) -> object:
        return super().identity, self.accuracy

    def to_within(self, accuracy: float) -> BuiltinSolver:
        self._factored()
        other = copy(self)
        other.accuracy = accuracy
        return other

    @property
    def solved_by(self) -> Counter[str]:
        """How many scenarios each method has solved so far; see `Reanalysis`."""
        return self._factored()[1].solved_by

    def baseline(self, count: int) -> Baseline:
        if not 1 <= count <= MAX_MODES:
            raise InputError(f"{count} modes were asked for; the number must lie between 1 and {MAX_MODES}")
        restated, reanalysis = self._factored()
        system, rigid = reanalysis.system, reanalysis.factored.rigid.shape[1]
        values, vectors = (array[..., :count] for array in reanalysis.lowest(count))
        shapes = system.on_nodes(vectors, len(DOFS))[:, : len(self.model.mesh.points)]
        node_mass = restated.gathered(system.on_nodes(system.geometry.lumped_mass[:, None], 1)[0, :, 0])
        effective, centre = _effective_masses(restated.model.mesh, system, vectors)
        return Baseline(self.model, hertz(values), shapes, rigid, node_mass, effective, centre)

    def effort(self, family: Sequence[Scenario], probes: Probes) -> float:
        nodes = len(self.model.mesh.points)
        only = family[0].sole_alteration
        output = len(probes) / CHUNK_PROBES
        if isinstance(only, StiffnessScaling) and len(only.scaled[0].ids or ()) == 1:
            return max(1 / (CHUNK_SINGLE_ELEMENTS if nodes >= LARGE else CHUNK_FAMILIES), output)
        if nodes >= LARGE:
            return max(1 / CHUNK_PATCHES, nodes / CHUNK_NODES, output)
        # The severities of a scaling share nearly all of their work, and those of other changes little of it.
        return (1 if isinstance(only, StiffnessScaling) else len(family)) * max(1 / CHUNK_FAMILIES, output)

    def solve_chunk(self, scenarios: Sequence[Scenario], modes: Array, probes: Probes) -> list[Modes]:
        restated, reanalysis = self._factored()
        changes, positions = find_changes(restated, reanalysis.system, scenarios)
        solved: dict[int, Modes] = {}
        if changes is not None:
            reader = probes.matrix(reanalysis.system.equations)
            found = reanalysis.reanalysed(changes, modes, reader, list(map(len, positions)), self.accuracy)
            solved = {positions[family][severity]: one for (family, severity), one in found.items()}
        return [
            solved[i] if i in solved else self.solve_in_full(scenario, modes, probes)
            for i, scenario in enumerate(scenarios)
        ]

    def solve_in_full(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        """Assemble, factor and solve the damaged model from scratch."""
        (restated, reanalysis), damaged = self._factored(), scenario.apply(self.model)
        intact = reanalysis.system
        with one_blas_thread():
            try:
                changed = factor_model(restated.of(damaged))
                carry = _carry(restated, intact, changed.system)
                self._check_still_held(reanalysis.factored, changed, carry)
            except InputError as error:
                raise InputError(f"scenario {scenario.name!r} leaves {error}") from None
            node, direction = np.nonzero(intact.equations >= 0)
            weights = np.where(direction < 3, restated.model.remains_in(damaged).node_weights[node], 0)
            return reanalysis.in_full(changed, modes, probes.matrix(intact.equations), carry, weights)

    def _factored(self) -> tuple[Restated, Reanalysis]:
        """Made on first use, so that a job can refuse its input before it waits for this."""
        with self._lock:
            if self._intact is None:
                with one_blas_thread():  # on blocks this small, BLAS threads only wait for each other
                    restated = Restated(self.model)
                    self._intact = restated, Reanalysis(factor_model(restated))
            return self._intact

    def _check_still_held(self, intact: Factored, changed: Factored, carry: Sparse) -> None:
        """Damage must not set free a motion that the intact structure's supports held."""
        if changed.rigid.shape[1] > intact.rigid.shape[1]:
            overlaps = (intact.system.mass @ intact.rigid).T @ (carry @ changed.rigid)
            newest = np.linalg.eigh(overlaps.T @ overlaps)[1][:, 0]
            raise mechanism(self.model.mesh, changed.system, changed.rigid @ newest)


def _refuse_unsupported(model: Model) -> None:
    """Elements of another solver's that the study has given a section are supported after all."""
    counts = np.bincount(model.section_index[model.present], minlength=len(model.sections))
    found = [
        f"{n} {s.description}" for n, s in zip(counts, model.sections) if n and isinstance(s, ForeignSection)
    ]
    if model.source is None or not (found or model.source.unsupported):
        return
    named = [*found, *model.source.unsupported]
    more = f"; and {len(named) - MOST_NAMED} more" * (len(named) > MOST_NAMED)
    mends = ['Use solver = "mapdl"'] * model.source.format.startswith("Ansys")
    mend = ", or ".join(mends + ["give those elements a section in a study"] * bool(found))
    causes = "; ".join(named[:MOST_NAMED]) + more
    raise InputError(
        f"{model.source.path}: the bundled solver cannot represent {causes}. {mend[0].upper()}{mend[1:]}"
    )


def _carry(restated: Restated, intact: System, changed: System) -> Sparse:
    """(intact equations, changed equations): each intact node takes the motion of the user's node that it stands at."""
    node, direction = np.nonzero(intact.equations[:, : changed.equations.shape[1]] >= 0)
    rows, columns = intact.equations[node, direction], changed.equations[restated.origin[node], direction]
    exists = columns >= 0
    return sparse.csr_array(
        (np.ones(exists.sum()), (rows[exists], columns[exists])), (intact.size, changed.size)
    )


def _effective_masses(mesh: Mesh, system: System, vectors: Array) -> tuple[Array, Array]:
    """(modes, 6) as fractions of the mass, and of the inertia about the centre of gravity; and that centre."""
    node, direction = np.nonzero(system.equations >= 0)
    about_origin = rigid_transfer(mesh.points)[node, direction]
    whole = about_origin.T @ (system.mass @ about_origin)
    centre = np.array([whole[1, 5], whole[2, 3], whole[0, 4]]) / whole[0, 0]
    motions = rigid_transfer(mesh.points - centre)[node, direction]
    forces = system.mass @ motions
    return (vectors.T @ forces) ** 2 / np.maximum((motions * forces).sum(0), 1e-300), centre
