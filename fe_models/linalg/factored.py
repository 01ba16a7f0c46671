"""A system with its constraints applied and its stiffness factored, once."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import qr
from scipy.sparse.csgraph import connected_components

from fe_models.arrays import Array, Sparse
from fe_models.errors import InputError
from fe_models.linalg.cholesky import Cholesky, plan
from fe_models.linalg.fronts import Front, storage
from fe_models.linalg.memory import check_memory
from fe_models.linalg.system import System

SINGULAR = 2e-15  # energy, relative to the diagonal's, below which a motion meets only rounding
VECTORS = 200  # of full length, which the search for a few modes keeps
NUDGE = 1e-11  # of the diagonal; enough to factor a singular matrix, so that its free motion can be found


class Singular(InputError):
    """The stiffness does not hold ``motion`` (equations,) above the rounding."""

    def __init__(self, motion: Array) -> None:
        super().__init__("the stiffness is singular; hold the system, or give its rigid motions")
        self.motion = motion


class Softest(NamedTuple):
    """The ``motion`` (equations,) that meets the least stiffness, scaled so that the diagonal would give it the
    energy one. ``energy`` is what the factor gives it, without any stiffness that was only added to factor it."""

    motion: Array
    energy: float


class Factored:
    """Vectors are on the system's equations; supports and constraint equations are hidden inside `deflect`.

    Attributes:
        expand, reduce: sparse, from the factor's unknowns to the equations, and its transpose.
        own: (unknowns,) the equation of each.
        rigid: (equations, rigid modes), mass-normalised.

    Raises:
        Singular: if some motion other than the system's rigid ones is free.
    """

    def __init__(self, system: System) -> None:
        self.system, constraints = system, system.constraints
        stiffness = sparse.csr_array(constraints.expand.T @ system.stiffness @ constraints.expand)
        added = sparse.csr_array(stiffness.shape)
        if constraints.idle is not None:  # any stiffness will do for motions that act on nothing
            added = constraints.idle * np.median(stiffness.diagonal()[constraints.idle.diagonal() > 0])
            stiffness = sparse.csr_array(stiffness + added)
        order, fronts = _elimination_order(system, stiffness)
        entries, scratch = storage(fronts)
        check_memory(entries + max(scratch, VECTORS * len(order)), len(order))
        self.expand, self.own = sparse.csr_array(constraints.expand[:, order]), constraints.own[order]
        self.reduce = sparse.csr_array(self.expand.T)
        stiffness, added = _permuted(stiffness, order), _permuted(sparse.csr_array(added), order)
        self._idle, diagonal = added, stiffness.diagonal()
        if (diagonal <= 0).any():
            raise Singular(self.expand @ (diagonal <= 0).astype(float))
        if system.rigid.shape[1]:
            support = _determinate_support(system.rigid[self.own], diagonal)
            stiffness, added = sparse.csr_array(stiffness + support), added + support
        try:
            self.factor = Cholesky(stiffness, fronts)
        except np.linalg.LinAlgError:
            self.factor = Cholesky(sparse.csr_array(stiffness + sparse.diags_array(NUDGE * diagonal)), fronts)
            raise Singular(self.expand @ self._softest(diagonal)[0]) from None
        motion, energy = self._softest(diagonal)
        if energy < SINGULAR:
            raise Singular(self.expand @ motion)
        self.softest = Softest(self.expand @ motion, energy - float(motion @ (added @ motion)))
        self.rigid = _mass_normalised(system.rigid, system.mass)

    def deflect(self, loads: Array) -> Array:
        """Displacements (equations, cases) under static loads. A free structure needs loads in balance."""
        return np.asarray(self.expand @ self.factor.solve(self.reduce @ loads))

    def rows(self, unknowns: Array) -> tuple[Sparse, Sparse]:
        """The stiffness and the mass (these, all unknowns). The whole of them would take half as much as the factor."""
        stiffness, mass = (
            self.reduce[unknowns] @ whole @ self.expand for whole in (self.system.stiffness, self.system.mass)
        )
        return sparse.csr_array(stiffness + self._idle[unknowns]), sparse.csr_array(mass)

    def inertia(self, motions: Array) -> Array:
        """The mass times ``motions`` (unknowns, cases)."""
        return np.asarray(self.reduce @ (self.system.mass @ (self.expand @ motions)))

    @cached_property
    def unknown_of(self) -> Array:
        """(equations,) the unknown of each, or -1 if a constraint governs it."""
        unknowns = np.full(self.system.size, -1)
        unknowns[self.own] = np.arange(len(self.own))
        return unknowns

    @cached_property
    def follows(self) -> Array:
        """(equations,) whether it moves with other unknowns."""
        return np.asarray((self.unknown_of < 0) & (np.diff(self.expand.indptr) > 0))

    @cached_property
    def near_flexibility(self) -> Sparse:
        """The upper triangle of the inverse (unknowns, unknowns), between nodes that share an element."""
        nodes = self.system.node_of[self.own]
        return self.factor.selected_inverse(
            sparse.triu(self.system.neighbours[nodes][:, nodes], format="csr")
        )

    def _softest(self, diagonal: Array) -> tuple[Array, float]:
        """By two steps of inverse iteration: the motion (unknowns,), and its energy over the diagonal's."""
        motion = np.random.default_rng(0).standard_normal(len(diagonal)) / np.sqrt(diagonal)
        for _ in range(2):
            load = diagonal * motion / np.sqrt(motion**2 @ diagonal)
            motion = self.factor.solve(load[:, None].copy())[:, 0]
        size = motion**2 @ diagonal
        return motion / np.sqrt(size), float(motion @ load / size)


def _permuted(matrix: Sparse, order: Array) -> Sparse:
    """Its rows and its columns in this ``order``. Renumbering the columns is far quicker than picking them."""
    rows = matrix[order]
    return sparse.csr_array(
        (rows.data, np.argsort(order).astype(rows.indices.dtype)[rows.indices], rows.indptr), rows.shape
    )


def _elimination_order(system: System, stiffness: Sparse) -> tuple[Array, list[Front]]:
    """The unknowns of one node are eliminated together, unless they never interact, as a flat plate's membrane
    and bending do not."""
    constraints, nodes = system.constraints, len(system.equations)
    part = connected_components(stiffness, directed=False)[1].astype(int)
    keys, group = np.unique(part * nodes + system.node_of[constraints.own], return_inverse=True)
    entries = constraints.expand.tocoo()
    moves = np.ones(entries.nnz), (system.node_of[entries.row], group[entries.col])
    reach = sparse.csr_array(moves, shape=(nodes, len(keys)))  # which groups move each node
    graph = (reach.T @ system.neighbours @ reach).tocoo()
    interact = keys[graph.row] // nodes == keys[graph.col] // nodes
    graph = sparse.csr_array(
        (graph.data[interact], (graph.row[interact], graph.col[interact])), shape=graph.shape
    )
    order, fronts = plan(graph, np.bincount(group))
    return np.argsort(np.argsort(order)[group], kind="stable"), fronts


def _determinate_support(rigid: Array, diagonal: Array) -> Sparse:
    """Springs that hold just the ``rigid`` motions (unknowns, n). Loads in balance do not stretch them."""
    held = qr((rigid * np.sqrt(diagonal)[:, None]).T, pivoting=True, mode="r")[1][: rigid.shape[1]]
    return sparse.csr_array((diagonal[held], (held, held)), shape=(len(diagonal),) * 2)


def _mass_normalised(motions: Array, mass: Sparse) -> Array:
    """Without those that move no mass, such as a straight truss's spin."""
    inertia, axes = np.linalg.eigh(motions.T @ (mass @ motions))
    massive = inertia > 1e-14 * inertia.max(initial=0)
    return np.asarray(motions @ axes[:, massive] / np.sqrt(inertia[massive]))
