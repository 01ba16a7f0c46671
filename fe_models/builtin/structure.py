"""A model assembled, constrained and factored once."""

from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.linalg import qr
from scipy.sparse.csgraph import connected_components

from fe_models.builtin.assembly import Sparse, assemble, batches, connection_blocks, element_block
from fe_models.builtin.cholesky import Cholesky, Front, plan
from fe_models.builtin.restating import Restated
from fe_models.builtin.rounding import Contrast, strain_energy
from fe_models.connections import DOFS, eliminate
from fe_models.errors import InputError
from fe_models.mesh import rigid_transfer
from fe_models.model import Model
from fe_models.pairing import Array
from fe_models.threads import streamed

SINGULAR = 2e-15  # energy, relative to the diagonal's, below which a motion meets only rounding
SUSPECT = 1e-11  # the same, below which rounding may matter, and is measured
ROUNDING = 2e-3  # the largest error of an energy that is accepted; a frequency's is half of it


class _Singular(Exception):
    """The stiffness does not hold ``motion`` (unknowns,) above the rounding."""

    def __init__(self, motion: Array) -> None:
        self.motion = motion


class Structure:
    """Vectors here have six entries per node; supports and links are hidden inside `deflect`.

    Attributes:
        model: the restated one, whose nodes are the user's and then a few more.
        mass: sparse, on all degrees of freedom.
        expand: sparse map from the unknowns, in elimination order, to all degrees of freedom.
        rigid: (dofs, rigid modes), mass-normalised.
    """

    def __init__(self, restated: Restated) -> None:
        self.restated = restated
        try:
            self._build(restated.model)
        except _Singular:
            raise self._diagnosis() from None

    def _diagnosis(self) -> InputError:
        """A mechanism stays one if every part is made equally stiff. Otherwise the contrast is at fault."""
        contrast = Contrast(self.model)
        try:
            self._build(contrast.levelled(), measure_rounding=False)
        except _Singular as singular:
            return self._mechanism(singular.motion)
        return InputError(contrast.explanation())

    def _build(self, model: Model, measure_rounding: bool = True) -> None:
        self.model, mesh = model, model.mesh
        rows = np.flatnonzero(model.present)
        connections = connection_blocks(mesh, model.springs, model.masses)
        with streamed(lambda part: element_block(model, rows[part]), batches(mesh, rows)) as blocks:
            stiffness, self.mass, self.graph = assemble(chain(blocks, connections), len(mesh.points))
        if not self.mass.nnz:
            raise InputError("the model has no mass; give the materials a density")
        self.solved = eliminate(mesh, model.links, model.fixed)
        expand, dofs = self._free_motions(stiffness)
        reduced = sparse.csr_array(expand.T @ stiffness @ expand)
        idle = self._idle_rotations(reduced, expand, dofs)
        rigid = self._rigid_motions(stiffness.diagonal() > 0, expand, dofs, idle)
        if idle.nnz:
            idle = sparse.csr_array(idle * np.median(reduced.diagonal()[idle.diagonal() > 0]))
            reduced = sparse.csr_array(reduced + idle)
        del stiffness

        order, fronts = self._order(reduced, expand, dofs)
        self.expand, self.dofs = sparse.csr_array(expand[:, order]), dofs[order]
        self.reduce = sparse.csr_array(self.expand.T)
        reduced, rigid = reduced[order][:, order], rigid[order]
        added = idle[order][:, order]  # stiffness that is no part of the structure
        diagonal = reduced.diagonal()
        if (diagonal <= 0).any():
            raise _Singular((diagonal <= 0).astype(float))
        if rigid.shape[1]:  # a statically determinate support makes a free structure factorable
            held = qr((rigid * np.sqrt(diagonal)[:, None]).T, pivoting=True, mode="r")[1][: rigid.shape[1]]
            support = sparse.csr_array((diagonal[held], (held, held)), shape=reduced.shape)
            reduced, added = sparse.csr_array(reduced + support), added + support
        self.diagonal = reduced.diagonal()
        try:
            self.factor = Cholesky(reduced, fronts)
        except np.linalg.LinAlgError:
            self.factor = Cholesky(sparse.csr_array(reduced + sparse.diags_array(1e-11 * diagonal)), fronts)
            raise _Singular(self._softest(diagonal)[0]) from None
        motion, energy = self._softest(diagonal)
        if energy < SINGULAR:
            raise _Singular(motion)
        if energy < SUSPECT and measure_rounding:
            true = strain_energy(model, (self.expand @ motion).reshape(-1, 6)) + motion @ (added @ motion)
            if abs(true / (energy * motion**2 @ diagonal) - 1) > ROUNDING:
                raise _Singular(motion)
        self.rigid = self.expand @ rigid
        inertia, axes = np.linalg.eigh(self.rigid.T @ (self.mass @ self.rigid))
        massive = inertia > 1e-14 * inertia.max(initial=0)
        self.rigid = self.rigid @ axes[:, massive] / np.sqrt(inertia[massive])

    def deflect(self, loads: Array) -> Array:
        """Displacements (dofs, cases) under static loads. A free structure needs loads in balance."""
        return np.asarray(self.expand @ self.factor.solve(self.reduce @ loads))

    @property
    def own_dofs(self) -> int:
        """The degrees of freedom of the user's nodes, which come first."""
        return self.restated.source.fixed.size

    def inertia_forces(self, motions: Array) -> Array:
        """The mass times ``motions`` (dofs, cases), on the user's degrees of freedom alone."""
        forces = (self.mass @ motions).reshape(len(self.model.mesh.points), -1)
        return self.restated.gathered(forces).reshape(self.own_dofs, -1)

    def check_still_held(self, intact: "Structure") -> None:
        """Damage must not set free a motion that the intact structure's supports held."""
        if self.rigid.shape[1] > intact.rigid.shape[1]:
            overlap = intact.inertia_forces(intact.rigid).T @ self.rigid[: self.own_dofs]
            motion = self.rigid @ np.linalg.eigh(overlap.T @ overlap)[1][:, 0]
            raise self._mechanism(motion[self.dofs])

    @cached_property
    def node_mass(self) -> Array:
        """(nodes,) a lumped mass that is never negative, and sums to the whole."""
        along_x = np.arange(self.mass.shape[0]) % 6 == 0
        diagonal = self.mass.diagonal().reshape(-1, 6)[:, :3].sum(1)
        elements = diagonal - 3 * (points := np.bincount(*self._point_masses, minlength=len(diagonal)))
        spread = along_x @ (self.mass @ along_x) - points.sum()
        return np.asarray(points + elements * spread / max(elements.sum(), 1e-300))

    @property
    def _point_masses(self) -> tuple[Array, Array]:
        return np.array([p.node for p in self.model.masses], int), np.array(
            [p.mass for p in self.model.masses]
        )

    @cached_property
    def is_linked(self) -> Array:
        """(nodes,) whether a link governs any of a node's degrees of freedom."""
        return np.isin(np.arange(len(self.model.mesh.points)), np.array(list(self.solved), int) // 6)

    @cached_property
    def near_flexibility(self) -> tuple[Array, Sparse]:
        """Each degree of freedom's unknown (-1 if none), and the flexibility within every element."""
        unknown = np.full(self.mass.shape[0], -1)
        unknown[self.dofs] = np.arange(len(self.dofs))
        pattern = sparse.triu(self.graph[self.dofs // 6][:, self.dofs // 6], format="csr")
        return unknown, self.factor.selected_inverse(pattern)

    def _free_motions(self, stiffness: Sparse) -> tuple[Sparse, Array]:
        """The map from unknowns to all degrees of freedom, and the degree of freedom of each unknown."""
        size = self.mass.shape[0]
        free = ~self.model.fixed.ravel()
        free[list(self.solved)] = False
        terms = [(dof, leader, value) for dof, row in self.solved.items() for leader, value in row.items()]
        rows, columns, values = np.reshape(terms, (-1, 3)).T
        links = sparse.csr_array((values, (rows.astype(int), columns.astype(int))), shape=(size, size))
        expand = sparse.csc_array(links + sparse.diags_array(free.astype(float)))
        dofs = np.flatnonzero(abs(expand).T @ (stiffness.diagonal() + self.mass.diagonal()) > 0)
        if not len(dofs):
            raise InputError("the supports hold every degree of freedom, so nothing can vibrate")
        return expand[:, dofs], dofs

    def _idle_rotations(self, reduced: Sparse, expand: Sparse, dofs: Array) -> Sparse:
        """The projector on rotations with neither stiffness nor mass, as at pins. They act on nothing."""
        mesh = self.model.mesh
        on_shell = np.isin(dofs // 6, mesh.nodes_of(self.model.present & mesh.is_surface))
        turning = np.flatnonzero((dofs % 6 >= 3) & ~on_shell)
        if not len(turning):
            return sparse.csr_array(reduced.shape)
        nodes, row = np.unique(dofs[turning] // 6, return_inverse=True)
        slots = np.full((len(nodes), 3), -1)
        slots[row, dofs[turning] % 3] = turning
        first, second = slots.repeat(3, axis=1).ravel(), np.tile(slots, 3).ravel()
        real = (first >= 0) & (second >= 0)
        blocks = np.zeros((2, len(first)))
        for block, matrix in zip(blocks, (reduced, sparse.csr_array(expand.T @ self.mass @ expand))):
            block[real] = matrix[first[real], second[real]]
        scale = np.abs(blocks).reshape(2, -1, 9).max(-1)[..., None, None]
        values, axes = np.linalg.eigh((blocks.reshape(2, -1, 3, 3) / np.maximum(scale, 1e-300)).sum(0))
        projector = (axes * (values < 1e-13)[:, None] @ axes.mT).ravel()
        real &= np.abs(projector) > 1e-14
        return sparse.csr_array((projector[real], (first[real], second[real])), shape=reduced.shape)

    def _parts(self, used: Array) -> list[Array]:
        """The nodes of each connected part that holds any of the ``used`` nodes, smallest first."""
        ties = [
            (dof // 6, other // 6)
            for link in self.model.links
            for dof, *rest in link.equations
            for other in rest
        ]
        ends = np.reshape(ties, (-1, 2)).astype(int).T
        joined = self.graph + sparse.csr_array((np.ones(len(ties)), tuple(ends)), shape=self.graph.shape)
        labels = connected_components(joined, directed=False)[1]
        return sorted((np.flatnonzero(labels == label) for label in np.unique(labels[used])), key=len)

    def _rigid_motions(self, stiff: Array, expand: Sparse, dofs: Array, idle: Sparse) -> Array:
        """(unknowns, rigid modes): the rigid motions that supports, links and springs leave free."""
        model, mesh = self.model, self.model.mesh
        scale = np.repeat([1, 1 / mesh.span], 3)  # rotations count by the travel that they cause
        in_elements = np.isin(np.arange(len(stiff)) // 6, mesh.nodes_of(model.present)) & stiff
        parts = self._parts(dofs // 6)
        for nodes in parts:
            motions = np.zeros((len(mesh.points), 6, 6))
            motions[nodes] = rigid_transfer(mesh.points[nodes] - mesh.points[nodes].mean(0)) * scale
            motions[self.restated.is_extension] = 0
            unknowns = motions.reshape(-1, 6)[dofs]
            allowed = (expand @ unknowns).reshape(motions.shape)
            breach = [((allowed - motions) / scale[:, None]).reshape(-1, 6)[in_elements], np.zeros((6, 6))]
            for spring in model.springs:
                stretch = spring.stretch(mesh) @ allowed[list(spring.nodes)].reshape(-1, 6)
                breach.append((stretch / scale[:, None])[spring.stiffness > 0])
            _, sizes, axes = np.linalg.svd(np.vstack(breach), full_matrices=False)
            free = (unknowns - idle @ unknowns) @ axes[sizes < 1e-7].T
            basis, sizes, _ = np.linalg.svd(free / scale[dofs % 6, None], full_matrices=False)
            rigid: Array = basis[:, sizes > 1e-7] * scale[dofs % 6, None]
            if rigid.size and len(parts) > 1:
                loose = np.unique(self.restated.origin[nodes])
                raise InputError(
                    f"a loose part: {mesh.name_nodes(loose)} not joined to the rest and not fully supported; "
                    "merge its nodes with the structure's, link it or support it"
                )
        return rigid

    def _order(self, reduced: Sparse, expand: Sparse, dofs: Array) -> tuple[Array, list[Front]]:
        """Unknowns of one node are eliminated together, unless they never interact, as a flat plate's
        membrane and bending do not."""
        part = connected_components(reduced, directed=False)[1]
        groups, group = np.unique(
            part.astype(int) * len(self.model.mesh.points) + dofs // 6, return_inverse=True
        )
        entries = expand.tocoo()
        shape = self.graph.shape[0], len(groups)
        reach = sparse.csr_array((np.ones(entries.nnz), (entries.row // 6, group[entries.col])), shape=shape)
        graph = (reach.T @ self.graph @ reach).tocoo()
        part = groups // len(self.model.mesh.points)
        alike = part[graph.row] == part[graph.col]
        graph = sparse.csr_array((graph.data[alike], (graph.row[alike], graph.col[alike])), shape=graph.shape)
        order, fronts = plan(graph, np.bincount(group))
        return np.argsort(np.argsort(order)[group], kind="stable"), fronts

    def _softest(self, diagonal: Array) -> tuple[Array, float]:
        """The motion of least stiffness, by inverse iteration, and its energy relative to the diagonal's."""
        motion = np.random.default_rng(0).standard_normal(len(diagonal)) / np.sqrt(diagonal)
        for _ in range(2):
            load = diagonal * motion / np.sqrt(motion**2 @ diagonal)
            motion = self.factor.solve(load[:, None].copy())[:, 0]
        return motion, float(motion @ load / (motion**2 @ diagonal))

    def _mechanism(self, motion: Array) -> InputError:
        mesh = self.model.mesh
        travel = np.abs(self.expand @ motion).reshape(-1, 6) * np.repeat([1, 1e-3 * mesh.span], 3)
        travel = travel[: self.own_dofs // 6]
        nodes = np.argsort(-travel.max(1), kind="stable")[: (travel.max(1) > 0.3 * travel.max()).sum()]
        return InputError(
            f"a mechanism: {mesh.name_nodes(nodes)} can move freely, mostly in {DOFS[travel[nodes[0]].argmax()]}; "
            "add a support, a member or a spring, or release less"
        )
