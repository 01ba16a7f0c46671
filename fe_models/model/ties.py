"""Ties: bonds between parts whose meshes do not match. `fe_models.model.bonding` makes them.

A tie is a stiff spring at each node of one part, between that node and the point of the other part beside it.
Unlike constraint equations, springs never conflict with supports or with each other, and they can weaken.
With the share f of its stiffness left, a spring has

    compliance = intact compliance + layer * (1 / f - 1)

where ``layer`` is the compliance of the material that the bond stands for.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array


class Seam(NamedTuple):
    """What a part of a tie was made from: its ``nodes``, their own ``facets`` and the ``others`` that they lie on."""

    nodes: Array
    facets: Array
    others: Array


@dataclass(frozen=True, eq=False)
class Tie:
    """Each tied point has six slips: three translations and three rotations, in axes of its own.

    Attributes:
        nodes, partners: (points,) the tied nodes, and the other part's nearest node to each.
        covered: the nodes of both parts that lie in the bond.
        term_points, term_nodes, terms: a slip is the sum of ``terms`` (terms, 6, 6) times the motions of their
            nodes. They are sorted by point.
        compliance, layer: (points, 6); infinite where a slip is free.
        retained: (points,) 1 where the bond is whole, and 0 where it has gone.
        seams, reach, adhesive: what is needed to make it again once elements have gone.
    """

    name: str
    nodes: Array
    partners: Array
    covered: Array
    term_points: Array
    term_nodes: Array
    terms: Array
    compliance: Array
    layer: Array
    retained: Array
    seams: tuple[Seam, ...]
    reach: tuple[float, float]
    adhesive: tuple[float, float] | None

    @property
    def stiffness(self) -> Array:
        """(points, 6)."""
        retained, is_tied = self.retained[:, None], np.isfinite(self.compliance)
        compliance, layer = np.where(is_tied, self.compliance, 1), np.where(is_tied, self.layer, 1)
        return np.asarray(is_tied * retained / (compliance * retained + layer * (1 - retained)))

    def without_rotations(self) -> Tie:
        return replace(self, compliance=np.where(np.arange(6) < 3, self.compliance, np.inf))

    def springs(self, among: Array | None = None) -> Iterator[tuple[Array, Array, Array]]:
        """The points in the mask ``among``, or else those that still hold, in groups with equally many nodes: their
        nodes (points, n), their slips per motion (points, 6, n, 6), and their stiffnesses (points, 6)."""
        counts, stiffness = (
            np.bincount(self.term_points, minlength=len(self.nodes))
            * (self.retained > 0 if among is None else among),
            self.stiffness,
        )
        starts = np.searchsorted(self.term_points, np.arange(len(counts)))
        for count in np.unique(counts[counts > 0]).tolist():
            points = np.flatnonzero(counts == count)
            terms = starts[points, None] + np.arange(count)
            yield self.term_nodes[terms], self.terms[terms].swapaxes(1, 2), stiffness[points]
