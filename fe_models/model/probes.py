"""Where shapes are read. Each reading is a linear functional of the nodal motion."""

from dataclasses import dataclass

import numpy as np

from fe_models.arrays import Array, Sparse


@dataclass(frozen=True, eq=False)
class Probes:
    """Each probe sums the motions of some nodes, times their coefficients.

    One node and a unit vector give a translation, and six coefficients can give a rotation. Several nodes
    give a strain, or a value between nodes.

    Attributes:
        nodes: node rows, (probes,) or (probes, terms).
        coefficients: of that shape with a last axis of 3 or 6, for ux, uy, uz and then rx, ry, rz.
    """

    nodes: Array
    coefficients: Array

    @classmethod
    def at(cls, nodes: Array) -> Probes:
        """All three translations of each node."""
        return cls(np.repeat(nodes, 3), np.tile(np.eye(3), (len(nodes), 1)))

    def __len__(self) -> int:
        return len(self.nodes)

    def read(self, shapes: Array) -> Array:
        """(..., probes) from whole-mesh shapes (..., nodes, directions)."""
        terms = (shapes[..., self.nodes, : self.coefficients.shape[-1]] * self.coefficients).sum(-1)
        return np.asarray(terms if self.nodes.ndim == 1 else terms.sum(-1))

    def matrix(self, equations: Array) -> Sparse:
        """(probes, equations), for a table of ``equations`` (nodes, directions) that has -1 where there is none."""
        from scipy.sparse import csr_array

        directions = min(self.coefficients.shape[-1], equations.shape[1])
        columns, coefficients = equations[self.nodes, :directions], self.coefficients[..., :directions]
        used = (columns >= 0) & (coefficients != 0)
        entries = coefficients[used], (np.nonzero(used)[0], columns[used])
        return csr_array(entries, shape=(len(self), equations.max() + 1))
