"""Element, spring, tie and point-mass matrices, and their sums."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fe_models.arrays import Array, Sparse
from fe_models.elements.registry import ELEMENTS, Element
from fe_models.errors import InputError
from fe_models.linalg.system import Block
from fe_models.model.connections import DOFS, PointMass, Spring, nodes_in
from fe_models.model.mesh import Mesh
from fe_models.model.structure import Model
from fe_models.model.ties import Tie

BATCH = 6000  # pairs of nodes in one batch of elements, whose matrices then stay in the processor's cache


class NodalBlock(NamedTuple):
    """Like parts: their nodes (parts, n), and their matrices on the first few directions of each, in global axes."""

    nodes: Array
    stiffness: Array
    mass: Array

    @property
    def directions(self) -> int:
        return int(self.stiffness.shape[-1] // self.nodes.shape[-1])

    def on(self, equations: Array) -> Block:
        """For a table of ``equations`` (nodes, directions)."""
        return Block(
            equations[self.nodes, : self.directions].reshape(len(self.nodes), -1), self.stiffness, self.mass
        )


class Assembled(NamedTuple):
    """A model's matrices before any constraint. The fields are those of `System` and its `Geometry`."""

    equations: Array
    stiffness: Sparse
    mass: Sparse
    neighbours: Sparse

    @property
    def node_and_direction(self) -> tuple[Array, ...]:
        """(equations,) twice."""
        return np.nonzero(self.equations >= 0)


class Batch(NamedTuple):
    """Elements of one type: their ``positions`` among the rows that were asked for, their ``rows`` and ``nodes``."""

    element: Element
    positions: Array
    rows: Array
    nodes: Array

    def matrices(self, model: Model) -> NodalBlock:
        stiffness, mass = self.element.matrices(model, self.rows)
        stiffness *= model.stiffness_factor[self.rows, None, None]
        mass *= model.mass_factor[self.rows, None, None]
        return NodalBlock(self.nodes, stiffness, mass)


def batches(model: Model, rows: Array) -> Iterator[Batch]:
    """The elements in ``rows``, a few of one type at a time."""
    classes = list(dict.fromkeys(map(type, model.sections)))
    class_of = np.array([classes.index(type(section)) for section in model.sections])[
        model.section_index[rows]
    ]
    for kind, positions, nodes in model.mesh.blocks(rows):
        for index in np.unique(class_of[positions]).tolist():
            alike = np.flatnonzero(class_of[positions] == index)
            element = ELEMENTS.get((classes[index], kind))
            if element is None:
                named = model.mesh.name_elements(rows[positions[alike]])
                raise InputError(f"{named}: the bundled solver has no element for this cell and section")
            for part in np.array_split(alike, 1 + len(alike) * nodes.shape[1] ** 2 // BATCH):
                yield Batch(element, positions[part], rows[positions[part]], nodes[part])


def spring_blocks(mesh: Mesh, springs: Sequence[Spring]) -> Iterator[tuple[Array, NodalBlock]]:
    """Those to the ground, then those between two nodes, each with the springs' positions."""
    for ends in 1, 2:
        positions = [i for i, spring in enumerate(springs) if len(spring.nodes) == ends]
        if positions:
            stretch = np.array([springs[i].stretch(mesh) for i in positions])
            stiffness = stretch.mT * np.array([springs[i].stiffness for i in positions])[:, None] @ stretch
            nodes = np.array([springs[i].nodes for i in positions])
            yield np.array(positions), NodalBlock(nodes, stiffness, np.zeros(stiffness.shape))


def mass_blocks(masses: Sequence[PointMass]) -> Iterator[NodalBlock]:
    if masses:
        mass = np.array([point.matrix for point in masses])
        yield NodalBlock(np.array([[point.node] for point in masses]), np.zeros(mass.shape), mass)


def tie_blocks(ties: Sequence[Tie], among: Array | None = None) -> Iterator[NodalBlock]:
    """A tie between solids takes three directions, and any other six, even at nodes that lack some.

    Args:
        among: a mask of the points of a single tie, if not all that hold.
    """
    for tie in ties:
        for nodes, slips, stiffness in tie.springs(among):
            directions = len(DOFS) if slips[..., 3:].any() else 3
            for part in np.array_split(np.arange(len(nodes)), 1 + nodes.size * nodes.shape[1] // BATCH):
                if len(part):
                    stretch = slips[part, ..., :directions].reshape(len(part), len(DOFS), -1)
                    matrices = stretch.mT * stiffness[part, None] @ stretch
                    yield NodalBlock(nodes[part], matrices, np.zeros(matrices.shape))


def equation_table(model: Model, elements: Iterable[Batch]) -> Array:
    """(nodes, directions) equations, or -1. A node has as many directions as its parts need."""
    counts = np.zeros(len(model.mesh.points), int)
    for batch in elements:
        counts[batch.nodes] = np.maximum(counts[batch.nodes], batch.element.directions)
    counts[nodes_in(model.springs, model.links)] = len(DOFS)
    counts[[point.node for point in model.masses]] = len(DOFS)
    exists = np.arange(counts.max()) < counts[:, None]
    return np.where(exists, exists.cumsum().reshape(exists.shape) - 1, -1)


def assemble(blocks: Iterable[NodalBlock], equations: Array) -> tuple[Sparse, Sparse, Sparse]:
    """Stiffness and mass on the ``equations`` (nodes, directions), and the nodes that share a part.

    The sums are taken over pairs of nodes, which is several times quicker than over single entries.
    """
    count, partial_sums = len(equations), defaultdict(list)
    for block in blocks:  # parts with three directions are summed apart, in a quarter of the memory
        partial_sums[block.directions].append(_sum_by_pair(*_by_pair(block, count)))
    totals = [
        _matrices(partial_sums.pop(width), equations[:, :width], equations.max() + 1)
        for width in list(partial_sums)
    ]
    stiffness, mass, neighbours = (reduce(add, parts) for parts in zip(*totals))
    return stiffness, mass, neighbours


def _matrices(partial_sums: list[tuple[Array, Array]], equations: Array, size: int) -> list[Sparse]:
    """What `assemble` gives, for the parts that have as many directions as these ``equations`` do."""
    count, width = equations.shape
    keys = np.sort(np.concatenate([keys for keys, _ in partial_sums]))
    pairs = keys[np.append(True, keys[1:] != keys[:-1])]
    values = np.zeros((2, len(pairs), width, width))
    while partial_sums:
        keys, partial = partial_sums.pop()
        values[:, np.searchsorted(pairs, keys)] += partial.reshape(-1, 2, width, width).swapaxes(0, 1)
    rows, columns = np.divmod(pairs, count)
    layout = columns.astype(np.int32), np.searchsorted(rows, np.arange(count + 1)).astype(np.int32)
    exists = np.flatnonzero(equations >= 0)

    def on_equations(blocks: Array) -> Sparse:
        matrix = sparse.bsr_array((blocks, *layout), shape=(equations.size,) * 2).tocsr()
        matrix.eliminate_zeros()
        if len(exists) == equations.size == size:
            return matrix
        placed = sparse.csr_array(
            (np.ones(len(exists)), (equations.flat[exists], exists)), (size, equations.size)
        )
        return sparse.csr_array(placed @ matrix @ placed.T)

    return [
        *map(on_equations, values),
        sparse.csr_array((np.ones(len(pairs)), *layout), shape=(count, count)),
    ]


def _by_pair(block: NodalBlock, count: int) -> tuple[Array, Array]:
    """A key for each pair of a part's nodes, and its stiffness and mass (pairs, 2 * directions * directions)."""
    (parts, nodes), directions = block.nodes.shape, block.directions
    values = np.empty((parts, nodes, nodes, 2, directions, directions))
    for i, matrix in enumerate((block.stiffness, block.mass)):
        values[:, :, :, i] = matrix.reshape(parts, nodes, directions, nodes, directions).swapaxes(2, 3)
    keys = block.nodes[:, :, None] * count + block.nodes[:, None, :]
    return keys.ravel(), values.reshape(keys.size, -1)


def _sum_by_pair(pairs: Array, values: Array) -> tuple[Array, Array]:
    distinct, which = np.unique(pairs, return_inverse=True)
    adder = sparse.csc_array(
        (np.ones(len(pairs)), which, np.arange(len(pairs) + 1)), shape=(len(distinct), len(pairs))
    )
    return distinct, adder @ values
