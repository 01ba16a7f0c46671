"""The equations of a structure, with nothing known of its mesh. Any source of matrices can make one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fe_models.arrays import Array, Sparse
from fe_models.errors import InputError


class Block(NamedTuple):
    """Like parts: their ``equations`` (parts, n), and their matrices (parts, n, n) on those."""

    equations: Array
    stiffness: Array
    mass: Array

    def parts(self, index: Array) -> Block:
        return Block(self.equations[index], self.stiffness[index], self.mass[index])


# From element numbers to blocks, each with the position among those numbers that each of its parts belongs to.
ElementMatrices = Callable[[Array], Iterable[tuple[Array, Block]]]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Supports and constraint equations, solved: ``motion = expand @ unknowns``.

    Attributes:
        expand: sparse (equations, unknowns).
        own: (unknowns,) the equation whose motion each unknown is.
        idle: sparse (unknowns, unknowns) projector on motions with neither stiffness nor mass, as at pins.
    """

    expand: Sparse
    own: Array
    idle: Sparse | None = None

    @classmethod
    def holding(cls, size: int, held: ArrayLike) -> Constraints:
        """Of ``size`` equations, those in ``held`` do not move."""
        own = np.setdiff1d(np.arange(size), held)
        return cls(sparse.eye_array(size, format="csc")[:, own], own)


@dataclass(frozen=True, eq=False)
class Geometry:
    """The little that the numerics gain from knowing of space. Every array has a first axis of equations.

    Attributes:
        neighbours: sparse (nodes, nodes), with an entry for every two nodes that share an element.
        rigid_fields: (equations, directions) the motion of everything as one rigid body, along each direction.
        lumped_mass: never negative; along each translation it sums to the whole mass.
        mean_square: the weight of each squared motion in the mean square of a shape.
        orientation: weights that no symmetry of the structure keeps. They settle the signs of the modes.
    """

    neighbours: Sparse | None
    rigid_fields: Array | None
    lumped_mass: Array
    mean_square: Array
    orientation: Array


@dataclass(frozen=True, eq=False)
class System:
    """Stiffness and mass, and what is needed to solve and to change them.

    Attributes:
        stiffness, mass: sparse (equations, equations), before any constraint.
        equations: (nodes, directions) the equation of each node and direction, or -1 if it has none. The
            directions are ux, uy, uz, rx, ry and rz, or the first few of them.
        rigid: (equations, n) the motions that the constraints allow and that strain nothing.
        element_matrices: gives them as they are needed.
    """

    stiffness: Sparse
    mass: Sparse
    equations: Array
    constraints: Constraints
    rigid: Array
    element_matrices: ElementMatrices
    geometry: Geometry

    @classmethod
    def of_matrices(
        cls,
        stiffness: Sparse,
        mass: Sparse,
        elements: Block | None = None,
        held: ArrayLike = (),
        rigid: ArrayLike | None = None,
    ) -> System:
        """From bare matrices, with one equation to a node.

        Args:
            elements: the parts that a sweep may weaken.
            held: the equations that do not move.
            rigid: (equations, n) the motions of a free system that strain nothing.
        """
        size = stiffness.shape[0]
        motions = np.empty((size, 0)) if rigid is None else np.reshape(rigid, (size, -1)).astype(float)
        if motions[np.asarray(held, int)].any():
            raise InputError(
                "a rigid motion moves an equation that is held; give only those that are still free"
            )

        def element_matrices(numbers: Array) -> list[tuple[Array, Block]]:
            if elements is None:
                raise InputError("this system has no element matrices; give them as elements")
            return [(np.arange(len(numbers)), elements.parts(numbers))]

        geometry = Geometry(
            None, None, mass.diagonal(), np.full(size, 1 / size), 1 + np.linspace(0, 1, size) ** 2
        )
        return cls(
            sparse.csr_array(stiffness),
            sparse.csr_array(mass),
            np.arange(size)[:, None],
            Constraints.holding(size, held),
            motions,
            element_matrices,
            geometry,
        )

    @property
    def size(self) -> int:
        return int(self.mass.shape[0])

    @cached_property
    def node_of(self) -> Array:
        """(equations,) the node that each belongs to."""
        nodes, directions = np.nonzero(self.equations >= 0)
        return np.asarray(nodes[np.argsort(self.equations[nodes, directions])])

    @cached_property
    def total_mass(self) -> float:
        along_x = self.equations[:, 0]
        return float(self.geometry.lumped_mass[along_x[along_x >= 0]].sum())

    @cached_property
    def neighbours(self) -> Sparse:
        """Sparse (nodes, nodes): the geometry's, or else the nodes that the matrices couple."""
        if self.geometry.neighbours is not None:
            return self.geometry.neighbours
        coupled, count = (abs(self.stiffness) + abs(self.mass)).tocoo(), len(self.equations)
        pairs = self.node_of[coupled.row], self.node_of[coupled.col]
        return sparse.csr_array((np.ones(coupled.nnz), pairs), shape=(count, count))

    def on_nodes(self, vectors: Array, directions: int) -> Array:
        """(cases, nodes, directions) from ``vectors`` (equations, cases); zero where a node has no equation."""
        table = np.zeros((vectors.shape[1], len(self.equations), directions))
        nodes, direction = np.nonzero(self.equations[:, :directions] >= 0)
        table[:, nodes, direction] = vectors[self.equations[nodes, direction]].T
        return table
