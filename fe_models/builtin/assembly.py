"""Element, spring and point-mass matrices, and their sums."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fe_models.builtin.beam import beam_matrices
from fe_models.builtin.linear_shell import linear_shell_matrices
from fe_models.builtin.quadratic_shell import quadratic_shell_matrices
from fe_models.connections import PointMass, Spring
from fe_models.mesh import LINE, LINE3, NODE_COUNT, QUAD, QUAD8, TRIANGLE, TRIANGLE6, Mesh
from fe_models.model import Model
from fe_models.pairing import Array

Sparse = Any  # a SciPy sparse array

ELEMENTS = {
    LINE: beam_matrices,
    LINE3: beam_matrices,
    TRIANGLE: linear_shell_matrices,
    QUAD: linear_shell_matrices,
    TRIANGLE6: quadratic_shell_matrices,
    QUAD8: quadratic_shell_matrices,
}


class Block(NamedTuple):
    """Like parts: their nodes (parts, n), and their matrices (parts, 6 n, 6 n) in global axes."""

    nodes: Array
    stiffness: Array
    mass: Array


def batches(mesh: Mesh, rows: Array) -> Iterator[Array]:
    """Positions in ``rows``, in runs of one cell type that fit the processor's cache."""
    for kind in np.unique(mesh.kinds[rows]):
        alike = np.flatnonzero(mesh.kinds[rows] == kind)
        yield from np.array_split(alike, 1 + len(alike) * NODE_COUNT[kind] ** 2 // 6000)


def element_block(model: Model, rows: Array) -> Block:
    """The matrices of elements of one cell type."""
    kind = int(model.mesh.kinds[rows[0]])
    stiffness, mass = ELEMENTS[kind](model, rows)
    stiffness *= model.stiffness_factor[rows, None, None]
    mass *= model.mass_factor[rows, None, None]
    return Block(model.mesh.cells[rows, : NODE_COUNT[kind]], stiffness, mass)


def connection_blocks(mesh: Mesh, springs: Sequence[Spring], masses: Sequence[PointMass]) -> Iterator[Block]:
    for ends in 1, 2:
        if alike := [spring for spring in springs if len(spring.nodes) == ends]:
            stretch = np.array([spring.stretch(mesh) for spring in alike])
            stiffness = stretch.mT * np.array([spring.stiffness for spring in alike])[:, None] @ stretch
            yield Block(np.array([spring.nodes for spring in alike]), stiffness, 0 * stiffness)
    if masses:
        mass = np.array([point.matrix for point in masses])
        yield Block(np.array([[point.node] for point in masses]), 0 * mass, mass)


def assemble(blocks: Iterable[Block], node_count: int) -> tuple[Sparse, Sparse, Sparse]:
    """Stiffness and mass on 6 * ``node_count`` degrees of freedom, and the graph of the nodes."""
    partial = [_sum_by_pair(*_by_pair(block, node_count)) for block in blocks]
    pairs, values = _sum_by_pair(*map(np.concatenate, zip(*partial))) if len(partial) > 1 else partial[0]
    rows, columns = np.divmod(pairs, node_count)
    layout = columns.astype(np.int32), np.searchsorted(rows, np.arange(node_count + 1)).astype(np.int32)
    matrices = []
    for half in np.split(values, 2, axis=1):
        matrix = sparse.bsr_array((half.reshape(-1, 6, 6), *layout), shape=(6 * node_count,) * 2).tocsr()
        matrix.eliminate_zeros()
        matrices.append(matrix)
    return matrices[0], matrices[1], sparse.csr_array((np.ones(len(pairs)), *layout), shape=(node_count,) * 2)


def _by_pair(block: Block, node_count: int) -> tuple[Array, Array]:
    parts, n = block.nodes.shape
    values = np.empty((parts, n, n, 2, 6, 6))
    for i, matrix in enumerate((block.stiffness, block.mass)):
        values[:, :, :, i] = matrix.reshape(parts, n, 6, n, 6).swapaxes(2, 3)
    return (block.nodes[:, :, None] * node_count + block.nodes[:, None, :]).ravel(), values.reshape(-1, 72)


def _sum_by_pair(pairs: Array, values: Array) -> tuple[Array, Array]:
    distinct, which = np.unique(pairs, return_inverse=True)
    adder = sparse.csc_array(
        (np.ones(len(pairs)), which, np.arange(len(pairs) + 1)), shape=(len(distinct), len(pairs))
    )
    return distinct, adder @ values


def patch_matrices(
    blocks: list[tuple[Array, Block]], count: int, node_count: int
) -> tuple[Array, Array, Sparse, Sparse]:
    """Each family's degrees of freedom (families, most), a mask of those that are not padding, and the
    changes of stiffness and mass as block-diagonal matrices on them."""
    blocks = blocks or [
        (np.zeros(1, int), Block(np.zeros((1, 1), int), np.zeros((1, 6, 6)), np.zeros((1, 6, 6))))
    ]
    keys = [owner[:, None] * node_count + block.nodes for owner, block in blocks]
    distinct = np.unique(np.concatenate([key.ravel() for key in keys]))
    family, node = np.divmod(distinct, node_count)
    slot = np.arange(len(family)) - np.searchsorted(family, family)
    nodes = np.full((count, slot.max() + 1), -1)
    nodes[family, slot] = node
    place = family * nodes.shape[1] + slot
    local = (
        block._replace(nodes=place[np.searchsorted(distinct, key)]) for key, (_, block) in zip(keys, blocks)
    )
    stiffness, mass, _ = assemble(local, nodes.size)
    return (
        (6 * nodes[..., None] + np.arange(6)).reshape(count, -1),
        (nodes >= 0).repeat(6, axis=1),
        stiffness,
        mass,
    )
