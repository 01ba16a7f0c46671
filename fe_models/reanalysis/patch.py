"""The force that a weakened patch sheds, once the structure has given way to it.

The patch's stiffness Kp gains the fraction g, so dK = g Kp. If the structure would move the patch by u, it sheds

    -f = inv(I + dK F) dK u

where F is a flexibility. For F = inv(K), the inside of the patch is scaled as a whole, so it can be condensed
onto the border once for every g (Guyan, AIAA Journal 3, 1965). With S for Kp so condensed, and b for the border,

    -f = g / (1 + g) * (Kp u - S u_b)  +  g S inv(I + g F_bb S) u_b

The residual flexibility G of `basis` differs from inv(K) by a low rank, which Woodbury's identity takes in.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from fe_models.arrays import Array, Sparse
from fe_models.linalg.changes import Changes
from fe_models.linalg.cholesky import Cholesky, plan
from fe_models.reanalysis.basis import Basis


class Outline(NamedTuple):
    """A patch's ``unknowns`` and its sparse ``stiffness`` on them. ``inside`` holds the positions of those that
    nothing else stiffens, and ``border`` of the rest."""

    unknowns: Array
    stiffness: Sparse
    inside: Array
    border: Array

    @classmethod
    def of(cls, basis: Basis, change: Changes) -> "Outline":
        terms = change.patches(basis.system.size)
        expand = basis.factored.expand[terms.equations[0]]
        unknowns = np.unique(expand.indices)
        stiffness = sparse.csr_array(expand[:, unknowns].T @ terms.stiffness[0] @ expand[:, unknowns])
        is_inside = stiffness.diagonal() > (1 - 1e-11) * basis.factored.diagonal[unknowns]
        return cls(unknowns, stiffness, np.flatnonzero(is_inside), np.flatnonzero(~is_inside))


class Patch:
    """One patch at several ``gains``. Arrays have a first axis of these severities.

    Attributes:
        modal_forces: (severities, unknowns, kept modes) -f for each kept mode.
        modal_stiffness: (severities, kept modes, kept modes) of the changed structure, with a massless remainder.
    """

    def __init__(self, basis: Basis, outline: Outline, gains: Array) -> None:
        self.factor, self.outline, self.unknowns, self.gains = (
            basis.residual.factor,
            outline,
            outline.unknowns,
            gains,
        )
        self._path = self.factor.path(self.unknowns)
        self._on_path = self.factor.unknowns_on(self._path)
        self._condensed = _condensed(outline, basis.system.node_of[basis.factored.own[self.unknowns]])

        count = len(outline.border)
        unit_loads = np.ones(count), (self.unknowns[outline.border], np.arange(count))
        border_flexibility = self.factor.congruence(sparse.csr_array(unit_loads, (self.factor.size, count)))
        coupling = border_flexibility @ self._condensed
        self._border_factors = [
            lu_factor(np.eye(count) + gain * coupling, check_finite=False) for gain in gains
        ]

        # G = inv(K) - C W C', with the columns C and the swap W of the residual flexibility.
        columns, swap, kept = basis.residual.columns[self.unknowns], basis.residual.swap, len(basis.values)
        self._column_forces = self._against_whole_flexibility(columns[None], np.arange(len(gains)))
        self._capacitance = np.linalg.inv(swap - columns.T @ self._column_forces)
        self.modal_forces = self._column_forces @ self._capacitance @ swap[:, :kept]
        self.modal_stiffness = np.diag(basis.values) + columns[:, :kept].T @ self.modal_forces

    def forces(self, motions: Array, severities: Array) -> Array:
        """-f against G, for ``motions`` (severities, unknowns, cases)."""
        column_forces = self._column_forces[severities]
        correction = column_forces @ (self._capacitance[severities] @ (column_forces.mT @ motions))
        return np.asarray(self._against_whole_flexibility(motions, severities) + correction)

    def finish_solve(self, forward: Array) -> Array:
        """The factor's response on the patch alone, to loads that have been through the forward pass."""
        scratch = np.empty_like(forward)
        scratch[self._on_path] = forward[self._on_path]
        return np.asarray(self.factor.backward(scratch, self._path)[self.unknowns])

    def add_forward(self, forces: Array, forward: Array) -> None:
        """Put ``forces`` on the patch through the forward pass, and add them to loads that have been."""
        scratch = np.empty_like(forward)
        scratch[self._on_path] = 0
        scratch[self.unknowns] = forces
        forward[self._on_path] += self.factor.forward(scratch, self._path)[self._on_path]

    def _against_whole_flexibility(self, motions: Array, severities: Array) -> Array:
        """-f against inv(K). One set of ``motions`` may serve all the severities."""
        border, forces = self.outline.border, []
        for severity, motion in zip(
            severities, np.broadcast_to(motions, (len(severities), *motions.shape[1:]))
        ):
            gain = self.gains[severity]
            if_scaled_alone = gain / (1 + gain)
            force = self.outline.stiffness @ motion * if_scaled_alone
            if len(border):
                relaxed = lu_solve(self._border_factors[severity], motion[border], check_finite=False)
                force[border] += self._condensed @ (gain * relaxed - if_scaled_alone * motion[border])
            forces.append(force)
        return np.array(forces)


def _condensed(outline: Outline, nodes: Array) -> Array:
    """S = K_bb - K_bi inv(K_ii) K_ib. ``nodes`` holds the node of each of the patch's unknowns."""
    _, stiffness, inside, border = outline
    condensed: Array = stiffness[border][:, border].toarray()
    if len(inside):
        group = np.unique(nodes[inside], return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
        order, fronts = plan(members.T @ abs(stiffness[inside][:, inside]) @ members, np.bincount(group))
        inside = inside[np.argsort(np.argsort(order)[group], kind="stable")]
        rows = stiffness[inside]
        condensed -= Cholesky(rows[:, inside], fronts).congruence(rows[:, border])
    return condensed
