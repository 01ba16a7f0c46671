"""Point masses, springs and links. Nodes are mesh rows; node n owns the degrees of freedom 6n to 6n + 5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fe_models.arrays import Array, rigid_transfer
from fe_models.errors import InputError, unknown
from fe_models.model.mesh import Mesh

DOFS = ("ux", "uy", "uz", "rx", "ry", "rz")
COLLINEAR = 1e-5  # nodes that stray from a line by less than this share of its length lie on it
Equation = dict[int, float]  # coefficients by degree of freedom; they sum the motions to zero


def dof_numbers(names: Iterable[str]) -> list[int]:
    numbers = []
    for name in names:
        if name not in DOFS:
            raise unknown("degree of freedom", name, DOFS)
        numbers.append(DOFS.index(name))
    return numbers


@dataclass(frozen=True, eq=False)
class PointMass:
    """A mass at a node, with its (3, 3) inertia tensor in global axes."""

    node: int
    mass: float
    inertia: Array = field(default_factory=lambda: np.zeros((3, 3)))

    @property
    def matrix(self) -> Array:
        matrix = np.diag([self.mass] * 3 + [0.0] * 3)
        matrix[3:, 3:] = self.inertia
        return matrix


@dataclass(frozen=True, eq=False)
class Spring:
    """Six stiffnesses along and about ``axes`` (rows), from one node to the ground or between two.

    With ``arms``, the spring sits on rigid arms, so rigid motion does not strain it. They meet ``at`` a point (3,),
    by default midway.
    """

    name: str
    nodes: tuple[int, ...]
    stiffness: Array
    axes: Array = field(default_factory=lambda: np.eye(3))
    arms: bool = True
    at: Array | None = field(default=None, kw_only=True)

    def acts_as(self, other: Spring) -> bool:
        """Whether the two differ in their stiffnesses at most."""
        is_alike = (self.nodes, self.arms) == (other.nodes, other.arms) and self.at is other.at
        return is_alike and np.array_equal(self.axes, other.axes)

    def stretch(self, mesh: Mesh) -> Array:
        """(6, 6 * nodes): the spring's six extensions per nodal motion."""
        ends = mesh.points[list(self.nodes)]
        transfer = rigid_transfer(((ends.mean(0) if self.at is None else self.at) - ends) * self.arms)
        return np.asarray(
            np.kron(np.eye(2), self.axes) @ np.hstack([s * t for s, t in zip((1, -1), transfer)])
        )


@dataclass(frozen=True, eq=False)
class Link:
    """Constraint equations under one name. With ``follows``, each one's first term is a follower.

    With ``may_repeat``, an equation that other constraints already hold is no error.
    The node that it ``keeps`` stays among the unknowns, if the equations can be solved for any other.
    """

    name: str
    equations: tuple[Equation, ...]
    follows: bool = False
    may_repeat: bool = False
    keeps: int | None = None

    @property
    def nodes(self) -> list[int]:
        return sorted({dof // 6 for equation in self.equations for dof in equation})


def nodes_in(*groups: Iterable[Spring | Link]) -> Array:
    """Sorted rows of the nodes that these springs and links hold."""
    return np.unique(np.array([node for group in groups for part in group for node in part.nodes], int))


def _terms(nodes: Iterable[int], coefficients: Array) -> Equation:
    dofs = (6 * node + i for node in nodes for i in range(6))
    return {int(dof): float(c) for dof, c in zip(dofs, coefficients.ravel()) if c}


def rigid_link(mesh: Mesh, name: str, leader: int, followers: Iterable[int], dofs: Sequence[int]) -> Link:
    """The followers move as a rigid body with the leader."""
    equations = []
    for node in (int(node) for node in followers if node != leader):
        transfer = rigid_transfer(mesh.points[node] - mesh.points[leader])
        equations += [{6 * node + dof: -1.0} | _terms([leader], transfer[dof]) for dof in dofs]
    return Link(name, tuple(equations), follows=True)


def joint(
    mesh: Mesh, name: str, base: int | None, nodes: Iterable[int], axes: Array, held: Sequence[int]
) -> Link:
    """The nodes cannot move against the ``base``, or the ground, in the ``held`` directions of the ``axes`` (rows)."""
    equations, local = [], np.kron(np.eye(2), axes)[list(held)]
    for node in map(int, nodes):
        for row in local:
            carried = (
                {}
                if base is None
                else _terms([base], row @ rigid_transfer(mesh.points[node] - mesh.points[base]))
            )
            own = sorted(_terms([node], -row).items(), key=lambda term: -abs(term[1]))
            equations.append(dict(own) | carried)
    return Link(name, tuple(equations))


def coupling(name: str, nodes: Sequence[int], dofs: Sequence[int]) -> Link:
    """The nodes share the same motion in each of ``dofs``."""
    equations = ({6 * node + dof: -1.0, 6 * nodes[0] + dof: 1.0} for node in nodes[1:] for dof in dofs)
    return Link(name, tuple(equations), follows=True)


def distributing_link(
    mesh: Mesh,
    name: str,
    reference: int,
    nodes: Array,
    dofs: Sequence[int],
    weights: Array | None = None,
    turning: Array | None = None,
) -> Link:
    """The reference node follows the rigid motion that best fits the nodes' translations (an RBE3).

    Args:
        weights: (nodes,); by default they are equal.
        turning: (nodes,) which ones have rotations. If all lie on a line, those give the rotation about it.
    """
    shares = np.ones(len(nodes)) if weights is None else weights
    centre = np.average(mesh.points[nodes], axis=0, weights=shares)
    scale = np.repeat([1, 1 / max(np.ptp(mesh.points[nodes], axis=0).max(), 1e-9 * mesh.span)], 3)
    root = np.sqrt(shares).repeat(3)
    motion = rigid_transfer(mesh.points[nodes] - centre)[:, :3].reshape(-1, 6) * scale * root[:, None]
    fit = np.linalg.pinv(motion, COLLINEAR)
    unseen = (np.eye(6) - fit @ motion)[3:, 3:]  # the projector on the rotations that no translation shows
    fitted = np.pad((scale[:, None] * fit * root).reshape(6, -1, 3), ((0, 0), (0, 0), (0, 3)))
    transfer = rigid_transfer(mesh.points[reference] - centre)
    if np.abs(transfer[list(dofs), 3:] @ unseen * (scale[3] / scale[list(dofs), None])).max() > COLLINEAR:
        if turning is None or not turning.any():
            raise InputError(
                f"the link {name!r}: {mesh.name_nodes(nodes)} lie on one line and cannot hold a rotation "
                "about it; add a node off the line, or leave that rotation out of dofs"
            )
        fitted[3:, :, 3:] = unseen[:, None] * (shares * turning / (shares @ turning))[:, None]
    rows = np.tensordot(transfer, fitted, 1)
    rows[np.abs(rows) < 1e-13 * np.abs(rows).max(axis=(1, 2), keepdims=True)] = 0
    return Link(name, tuple({6 * reference + dof: -1.0} | _terms(nodes, rows[dof]) for dof in dofs))


def eliminate(mesh: Mesh, links: Sequence[Link], fixed: Array) -> dict[int, Equation]:
    """Solve the links for one degree of freedom per equation, in terms of the free ones that remain.

    Args:
        fixed: (nodes, 6) supports.
    """
    held = fixed.ravel()
    solved: dict[int, Equation] = {}
    users: dict[int, set[int]] = {}  # free degree of freedom -> the solved ones that depend on it
    owners: dict[int, str] = {}
    kept = {link.keeps for link in links}

    def conflict(dof: int, link: Link, cause: str) -> InputError:
        place = f"{DOFS[dof % 6]} of {mesh.name_nodes([dof // 6])}"
        return InputError(f"conflicting constraints at {place}: the link {link.name!r} {cause}; remove one")

    def add(total: Equation, terms: Equation, factor: float) -> None:
        for dof, coefficient in terms.items():
            before = total.pop(dof, 0.0)
            after = before + factor * coefficient
            if abs(after) > 1e-11 * abs(before):
                total[dof] = after

    for link in sorted(links, key=lambda link: (not link.follows, link.keeps is not None)):
        for equation in link.equations:
            first = next(iter(equation))
            if link.follows and (held[first] or first in owners):
                other = f"the link {owners[first]!r}" if first in owners else "a support"
                raise conflict(first, link, f"and {other} both govern it")
            reduced: Equation = {}
            for dof, coefficient in equation.items():
                add(reduced, {} if held[dof] else solved.get(dof, {dof: 1.0}), coefficient)
            if not reduced and link.may_repeat:
                continue
            if not reduced:
                raise conflict(first, link, "repeats what other links and supports already hold")
            choices = [dof for dof in reduced if dof // 6 not in kept] or list(reduced)
            pivot = first if first in choices else max(choices, key=lambda dof: abs(reduced[dof]))
            scale = -reduced.pop(pivot)
            solved[pivot], owners[pivot] = {dof: c / scale for dof, c in reduced.items()}, link.name
            dependants = users.pop(pivot, set())
            for user in dependants:
                add(solved[user], solved[pivot], solved[user].pop(pivot, 0.0))
            for dof in reduced:
                users.setdefault(dof, set()).update(dependants, {pivot})
    return solved
