"""Joints that turn a shell about its normal: a beam in its plane, a post on it, a link, a spring or an inertia.

A shell has no true stiffness against that "drilling" rotation at a point. A real joint passes its moment to
the membrane over a footprint of some size, and so does ours, in two steps.

1. The shells get a node of their own at the joint. It turns as the membrane around it does on average. By
   Stokes's theorem, for a footprint with the vector area A,

       rotation . A = 1/2 * (integral of displacement . dx, around the footprint)

   This is exact for rigid motion, on curved shells too, and loads the border with an even shear flow.
2. That footprint is made of whole elements, so it is larger and stiffer than the real one. A spring between the
   two nodes adds what the membrane between the two borders would yield. Around a disc in a wide sheet of
   shear stiffness G t, that is

       compliance = (1 / real area - 1 / meshed area) / (4 G t)

   so the joint is as stiff on a coarse mesh as on a fine one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.model.attachments import attachments
from fe_models.model.cells import CELL_TYPES
from fe_models.model.connections import Equation, Link, Spring
from fe_models.model.mesh import Mesh
from fe_models.model.structure import Model

SAME_PLANE = np.cos(np.radians(25))  # between the normals of elements that count as one face at a joint
MESHED_AREAS = 2.0  # real footprints in a meshed one, at least; the spring then has a finite stiffness
# At an edge or a corner, the compliance above grows with this power of (full turn / the shell's angle there).
# tests/benchmarks/joints.py measures it on a strip that leaves the edge of a plate.
EDGE_POWER = 1.5


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where a joint's moment enters one face of a shell.

    Attributes:
        touching: rows of the face's elements at the joint's node.
        normal: (3,) the axis of the moment.
        border, turn: node rows, and (border, 3) the mean rotation about the normal per displacement of each.
        stiffness: of the spring, per G t of the touching elements.
    """

    node: int
    touching: Array
    normal: Array
    border: Array
    turn: Array
    stiffness: float


class Joints:
    """The joints of a model, and the same structure with their nodes, equations and springs added.

    Attributes:
        radii: the size of each joint, by node row.
        model: the joined structure. The user's nodes and springs keep their rows, and ours follow.
    """

    def __init__(self, model: Model, first_id: int | None = None, radii: Mapping[int, float] | None = None):
        """``first_id`` numbers the new nodes. Joints that have ``radii`` already keep them."""
        self.source, self.first_id = model, first_id
        self.radii = {node: (radii or {}).get(node, radius) for node, radius in attachments(model).items()}
        shells = _Shells(model) if self.radii else None
        faces = {node: list(shells.footprints(node, size)) for node, size in self.radii.items() if shells}
        self.footprints = [footprint for found in faces.values() for footprint in found]
        self._own_node = {node: len(model.mesh.points) + i for i, node in enumerate(faces)}
        self._links = tuple(self._link(node, found) for node, found in faces.items())
        self._springs = tuple(self._spring(model, footprint) for footprint in self.footprints)
        self._mesh = model.mesh
        if faces:
            grown = model.with_nodes(model.mesh.points[list(faces)], first_id).mesh
            moved = np.arange(len(model.mesh.points))
            moved[list(faces)] = list(self._own_node.values())
            is_shell = model.is_shell[:, None] & (grown.cells >= 0)
            self._mesh = replace(grown, cells=np.where(is_shell, moved[grown.cells], grown.cells))
        self.model = self.added_to(model)

    def of(self, damaged: Model) -> Joints:
        """The joints of a changed copy of the model, which may have lost or gained some."""
        return Joints(damaged, self.first_id, self.radii)

    def added_to(self, model: Model) -> Model:
        """For a copy of the model in which only stiffnesses and masses differ."""
        if not self.radii:
            return model
        changed = np.zeros(len(model.present), bool)
        changed[self.source.changed_elements(model)] = True
        springs = (
            self._spring(model, footprint) if changed[footprint.touching].any() else spring
            for footprint, spring in zip(self.footprints, self._springs)
        )
        return replace(
            model,
            mesh=self._mesh,
            fixed=np.pad(model.fixed, ((0, len(self.radii)), (0, 0))),
            springs=(*model.springs, *springs),
            links=(*model.links, *self._links),
        )

    def springs_in(self, rows: Array) -> tuple[Array, list[Spring]]:
        """The share of a joint's spring that each of these elements stands for, and its position in ``rows``."""
        shares = [
            (position, self._spring(self.source, footprint, footprint.touching == row))
            for position, row in enumerate(rows.tolist() if self.footprints else ())
            for footprint in self._at_element.get(row, ())
        ]
        return np.array([position for position, _ in shares], int), [spring for _, spring in shares]

    @cached_property
    def _at_element(self) -> dict[int, list[Footprint]]:
        found = defaultdict(list)
        for footprint in self.footprints:
            for row in footprint.touching.tolist():
                found[row].append(footprint)
        return found

    def _spring(self, model: Model, footprint: Footprint, counted: Array | bool = True) -> Spring:
        rows = footprint.touching
        shear = model.gather(rows, "membrane_shear") * model.stiffness_factor[rows]
        stiffness = np.zeros(6)
        stiffness[3] = footprint.stiffness * np.mean(shear * counted)
        ends = self._own_node[footprint.node], footprint.node
        return Spring(self._name(footprint.node), ends, stiffness, _axes(footprint.normal[None]), arms=False)

    def _link(self, node: int, faces: list[Footprint]) -> Link:
        """The shells' node moves with the user's, but turns with the footprints about their normals."""
        own = self._own_node[node]
        normals = np.array([footprint.normal for footprint in faces])
        across = _axes(normals)[len(faces) :]
        from_footprints, from_node = np.split(
            np.linalg.inv(np.vstack([normals, across])), [len(faces)], axis=1
        )
        equations: list[Equation] = [{6 * own + axis: -1.0, 6 * node + axis: 1.0} for axis in range(3)]
        for axis in range(3):
            terms = {6 * own + 3 + axis: -1.0}
            terms |= _terms(6 * node + 3 + np.arange(3), from_node[axis] @ across, scale=1.0)
            for footprint, share in zip(faces, from_footprints[axis]):
                dofs = 6 * footprint.border[:, None] + np.arange(3)
                for dof, value in _terms(dofs, share * footprint.turn, np.abs(footprint.turn).max()).items():
                    terms[dof] = terms.get(dof, 0.0) + value
            equations.append(terms)
        return Link(self._name(node), tuple(equations), follows=True)

    def _name(self, node: int) -> str:
        return f"joint at node {self.source.mesh.node_ids[node]}"


def _terms(dofs: Array, coefficients: Array, scale: float) -> Equation:
    """Without the coefficients that are only rounding beside ``scale``."""
    real = np.abs(coefficients) > 1e-13 * scale
    return dict(zip(dofs[real].tolist(), coefficients[real].tolist()))


def _axes(normals: Array) -> Array:
    """(3, 3) orthonormal rows, of which the first span these ``normals`` (1 to 3, 3)."""
    return np.asarray(np.linalg.qr(normals.T, mode="complete")[0].T)


class _Shells:
    """The shell elements of a model, with those at each node."""

    def __init__(self, model: Model) -> None:
        self.mesh, self.normals = model.mesh, unit(model.mesh.vectors)
        self.at_node: Any = model.mesh.incidence(model.is_shell)

    def _at(self, nodes: Array) -> Array:
        starts, rows = self.at_node.indptr, self.at_node.indices
        return np.unique(np.concatenate([rows[starts[node] : starts[node + 1]] for node in nodes]))

    def footprints(self, node: int, radius: float) -> Iterator[Footprint]:
        """One for each face that meets at the node, as long as its normal adds a direction."""
        rows, normals = self._at(np.array([node])), np.empty((0, 3))
        while len(rows) and len(normals) < 3:
            cosines = self.normals[rows] @ self.normals[rows].T
            face = np.abs(cosines[(np.abs(cosines) > SAME_PLANE).sum(1).argmax()]) > SAME_PLANE
            footprint = self._footprint(node, rows[face], radius)
            rows = rows[~face]
            known = _axes(normals)[: len(normals)] if len(normals) else normals
            if np.linalg.norm(known @ footprint.normal) < SAME_PLANE:
                normals = np.vstack([normals, footprint.normal])
                yield footprint

    def _footprint(self, node: int, touching: Array, radius: float) -> Footprint:
        sides = np.sign(self.normals[touching] @ self.normals[touching[0]])
        normal = unit(sides @ self.normals[touching])
        angle = min(sum(_angle_at(self.mesh, row, node) for row in touching), 2 * np.pi)
        # What meets a corner is taken to lie against the shell with its whole width, as it would at an edge.
        real_area = max(angle, np.pi) * radius**2 / 2
        rows = self._grown(node, touching, normal, MESHED_AREAS * real_area)
        border, along = _circulation(self.mesh, rows, np.sign(self.normals[rows] @ normal))
        area = np.cross(self.mesh.points[border] - self.mesh.points[node], along).sum(0) / 2
        meshed_area = float(np.linalg.norm(area))
        # A face that is no larger than the joint, such as a narrow flange, has no more membrane to yield.
        unmeshed = 1 / real_area - 1 / max(meshed_area, MESHED_AREAS * real_area)
        compliance = (2 * np.pi / angle) ** EDGE_POWER * unmeshed / 4
        return Footprint(
            node, touching, area / meshed_area, border, along / (2 * meshed_area), 1 / compliance
        )

    def _grown(self, node: int, touching: Array, normal: Array, area: float) -> Array:
        """The touching elements, and the nearest others of their face, until they cover ``area``."""
        mesh, rows = self.mesh, touching
        while mesh.sizes[rows].sum() < area:
            around = np.setdiff1d(self._at(mesh.nodes_of(rows)), rows)
            around = around[np.abs(self.normals[around] @ normal) > SAME_PLANE]
            if not len(around):
                break
            distances = np.linalg.norm(mesh.centroids[around] - mesh.points[node], axis=1)
            step = np.sqrt(mesh.sizes[around].min()) / 3  # wide enough to take mirror images together
            rows = np.append(rows, around[distances < distances.min() + step])
        return rows


def _angle_at(mesh: Mesh, row: int, node: int) -> float:
    """The angle that a surface cell fills at one of its nodes."""
    corners = mesh.corners[row][mesh.corners[row] >= 0].tolist()
    if node not in corners:
        return np.pi
    at = corners.index(node)
    before, after = unit(mesh.points[[corners[at - 1], corners[(at + 1) % len(corners)]]] - mesh.points[node])
    return float(np.arccos(np.clip(before @ after, -1, 1)))


def _circulation(mesh: Mesh, rows: Array, senses: Array) -> tuple[Array, Array]:
    """The nodes on the border of some surface cells, and (nodes, 3) their weights in the integral of
    displacement . dx around it. Each cell is gone round in its sense, so that the inner sides cancel."""
    # The integrals of N_i dN_j/ds along a side, for its start, its end and its middle.
    straight = np.array([[-1, 1], [-1, 1]]) / 2
    curved = np.array([[-3, -1, 4], [1, 3, -4], [-4, 4, 0]]) / 6
    nodes, weights = [], []
    for kind in np.unique(mesh.kinds[rows]):
        alike = mesh.kinds[rows] == kind
        cells, count = mesh.cells[rows[alike]], (mesh.corners[rows[alike][0]] >= 0).sum()
        sides = [cells[:, :count], np.roll(cells[:, :count], -1, axis=1), cells[:, count : 2 * count]]
        rule = curved if CELL_TYPES[kind].nodes > count else straight
        on_sides = np.stack(sides[: len(rule)], axis=-1)
        nodes.append(on_sides.ravel())
        relative = mesh.points[on_sides] - mesh.points[on_sides[..., :1]]
        weights.append((rule @ relative * senses[alike, None, None, None]).reshape(-1, 3))
    border, which = np.unique(np.concatenate(nodes), return_inverse=True)
    total = np.zeros((len(border), 3))
    np.add.at(total, which, np.concatenate(weights))
    outer = np.abs(total).max(1) > 1e-12 * np.abs(total).max()
    return border[outer], total[outer]
