"""Reanalysis of any change of a patch, by an iteration that stays on the patch and its path through the factor.

This is Davidson's method in the `Space` of the patch. Each correction answers the forces that are out of balance
in three steps, as in substructuring (Bramble, Pasciak and Schatz, Mathematics of Computation 47, 1986): the
changed inside gives way with its border held, the intact structure gives way to what reaches the border, and the
changed inside follows. The inside is solved exactly, so a severe change takes hardly more steps than a mild one.

A case is one wanted mode at one severity. All cases share the space.
"""

import numpy as np

from fe_models.arrays import Array
from fe_models.linalg.changes import Changes
from fe_models.modes import Modes
from fe_models.reanalysis.mechanisms import still_holds
from fe_models.reanalysis.outside import Outside
from fe_models.reanalysis.patch import Patch, Unsuitable
from fe_models.reanalysis.reading import modes_of
from fe_models.reanalysis.space import Pairs, Space, Vectors, principal
from fe_models.reanalysis.surroundings import Readout, Surroundings
from fe_models.reanalysis.tolerances import STALLED, Tolerances

MAX_STEPS, MAX_ROUNDS = 30, 8  # corrections in one round, and rounds between which ports are added
# The range that one step serves: a share of the largest correction, and times what is allowed.
OUTWEIGHED, MOST_URGENT = 1e-4, 1e4
STUCK = 30.0  # an iteration that stalls at a higher urgency has met rounding, and cannot be trusted
RESONANT = (
    3.0  # times the highest wanted eigenvalue; the inside's own modes below this join the space at once
)
NEAR_POLE = 0.3  # of a mode's eigenvalue: the least dynamic stiffness that a correction assumes for it
DISTINCT = 0.5  # with a lower MAC, a mode may have a better partner outside the space


def reanalyse(
    surroundings: Surroundings, readout: Readout, change: Changes, slack: float
) -> list[Modes | None]:
    """The modes of one family at each severity, or None where they cannot be trusted.

    Args:
        slack: a factor on the tolerance of the shapes.

    Raises:
        Unsuitable: if the patch is too large, or the change may set something free.
    """
    patch = Patch(surroundings.factored, change)
    space, (retained,) = Space(Outside(surroundings, patch)), change.retained
    for severity in np.unique(patch.severity_of[retained == 0]):
        if not still_holds(space.outside, patch.weights[severity]):
            raise Unsuitable
    for severity in dict.fromkeys(patch.severity_of[np.argsort(retained)]):  # the severest first
        soft = patch.soft_modes(patch.weights[severity], RESONANT * surroundings.wanted.max())
        if not soft.shape[1]:
            break
        space.add_inside(soft)
    tolerances = Tolerances(space, slack)
    pairs, converged = _iterate(space, tolerances)
    modes = modes_of(space, pairs, readout, tolerances.of_reading(pairs))
    # In a map, a mode that has lost its identity is detected whichever partner it gets.
    converged &= (modes.mac > DISTINCT).all(1) | (slack > 1)
    return [modes[severity] if converged[severity] else None for severity in patch.severity_of]


def _iterate(space: Space, tolerances: Tolerances) -> tuple[Pairs, Array]:
    """The eigenpairs at each distinct severity, and (severities,) which have converged."""
    weights = space.patch.weights
    intact = space.intact_pairs(weights)
    corrections, work, _ = _corrections(space, intact)
    _grow(space, corrections, tolerances.urgency_at_first(intact, work))
    active, converged = np.ones(len(weights), bool), np.ones(len(weights), bool)
    for _ in range(MAX_ROUNDS):
        # Each severity's vectors before its last corrections.
        before: list[Array | None] = [None] * len(weights)
        stepped = active.copy()
        for _ in range(MAX_STEPS):
            pairs, rows = space.eigenpairs(weights[active]), np.flatnonzero(active).tolist()
            is_moving = tolerances.has_moved([before[row] for row in rows], pairs, STALLED)
            for row, vectors in zip(rows, pairs.vectors):
                before[row] = vectors
            urgency, has_grown = _step(space, tolerances, pairs)
            active[rows] = (urgency > 1) & is_moving & has_grown
            converged[rows] &= active[rows] | (urgency < STUCK)
            if not active.any():
                break
        converged &= ~active
        pairs = space.eigenpairs(weights)
        # Near a resonance a small residual can hide a large error, which the last corrections then show.
        active = tolerances.has_moved(before, pairs) & stepped & converged
        if active.any():
            continue
        excess = tolerances.excess_of_remainder(pairs) * converged[:, None]
        active = np.asarray((excess > 1).any(1))
        if not active.any():
            break
        motions = space.motions(pairs)
        remainders = space.outside.remainders(motions)
        space.add_ports(motions.mixed(principal(remainders.T @ remainders, excess.ravel(), OUTWEIGHED)))
    return pairs, converged & ~active


def _step(space: Space, tolerances: Tolerances, pairs: Pairs) -> tuple[Array, bool]:
    """Add corrections for these pairs to the space. Returns (severities,) their urgency, and whether any was new."""
    corrections, work, held = _corrections(space, pairs)
    of_work, of_inside = tolerances.urgency(pairs, work), tolerances.urgency_of_inside(pairs, held)
    urgency = np.maximum(of_work, of_inside)
    has_grown = _grow(space, corrections, urgency)
    # A soft inside moves far with little work, so it needs corrections that are not tied to those of the outside.
    has_grown |= space.add_inside(held[:, of_inside > np.maximum(of_work, 1)])
    return urgency.reshape(pairs.values.shape).max(1), has_grown


def _corrections(space: Space, pairs: Pairs) -> tuple[Vectors, Array, Array]:
    """For each case: the correction, the work of the residual on it, and its first step (inside, cases)."""
    patch, outside, inside, explicit = (
        space.patch,
        space.outside,
        space.patch.inside,
        space.surroundings.explicit,
    )
    on_rows, on_modes = space.residuals(pairs)

    # The inside gives way, with its border held.
    held = patch.solve(pairs.weights, on_rows[:inside])
    forces = on_rows[inside:]
    forces[: len(patch.border)] -= patch.coupling @ held

    # The intact structure gives way: statically, and in the modes that are not in the space.
    static = outside.response(forces)
    on_modes += outside.shapes[inside:].T @ forces
    higher, modal = space.surroundings.values[explicit:, None], np.zeros(on_modes.shape)
    modal[explicit:] = on_modes[explicit:] / np.maximum(higher - pairs.values.ravel(), NEAR_POLE * higher)
    outer = static + outside.shapes @ modal
    work = (
        (held * on_rows[:inside]).sum(0)
        + np.abs((forces * static[inside:]).sum(0))
        + (modal * on_modes).sum(0)
    )

    # The inside follows.
    inner = held - patch.solve(pairs.weights, patch.shed(pairs.weights, outer))
    return Vectors(modal, forces, outer, inner), work, held


def _grow(space: Space, corrections: Vectors, urgency: Array) -> bool:
    """Add the few directions that serve the corrections, by their ``urgency`` (cases,)."""
    shares = principal(space.products(corrections, corrections), np.minimum(urgency, MOST_URGENT), OUTWEIGHED)
    return space.grow(corrections.mixed(shares))
