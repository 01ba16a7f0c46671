"""The shell nodes at which something else may turn the shell about its normal, and how wide it is there."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fe_models.connections import Link, Spring
from fe_models.laminates import ShellSection
from fe_models.mesh import unit
from fe_models.model import Model
from fe_models.pairing import Array
from fe_models.sections import BeamSection

# A link, a spring, an inertia or a support has no size, and is meant to hold firmly. Unless it leads to a
# beam, its radius is this share of the square root of its sheet's area.
SIZELESS = 0.05
ABOUT_NORMAL = 0.05  # the least cosine between a rotation's axis and a normal, for it to count as drilling


def attachments(model: Model, imported: bool = False) -> dict[int, float]:
    """The radius of each attachment, by node row.

    Args:
        imported: give those that another solver's deck brought along, in place of the rest.
    """
    shells = model.where(ShellSection)
    has_others = model.where(BeamSection).any() or model.springs or model.links or model.masses
    if not shells.any() or not (has_others or model.fixed[:, 3:].any()):
        return {}
    return _Search(model, shells, imported).radii()


class _Search:
    def __init__(self, model: Model, shells: Array, imported: bool) -> None:
        self.model, self.mesh, self.imported = model, model.mesh, imported
        self.shells_at: Any = self.mesh.incidence(shells)
        self.on_shell = np.diff(self.shells_at.indptr) > 0
        self.normals = unit(self.mesh.vectors)
        bends = [isinstance(section, BeamSection) and not section.truss for section in model.sections]
        self.beams = np.array([*bends, False])[model.section_index]
        self.beams_at: Any = self.mesh.incidence(self.beams)
        self._sheets: Array | None = None

    def radii(self) -> dict[int, float]:
        found: dict[int, float] = {}
        if self.imported == (self.model.source is not None):
            for node, row in self._leaving_beams():
                found[node] = max(found.get(node, 0.0), self._beam_radius(row, node))
        sizeless = []
        for node, others in self._connections():
            rows = [row for other in others for row in _row(self.beams_at, other)]
            if rows:
                found[node] = max(found.get(node, 0.0), *(self._beam_radius(row, node) for row in rows))
            else:
                sizeless.append(node)
        found = self._default_radii(np.setdiff1d(sizeless, list(found)).astype(int)) | found
        return dict(sorted(found.items()))

    def _leaving_beams(self) -> Iterator[tuple[int, int]]:
        """The node and the element. A stiffener that runs along the shell passes its moments on as forces."""
        rows = np.flatnonzero(self.beams)
        ends = self.mesh.cells[rows, :2]
        middles = np.where(self.mesh.cells[rows, 2:3] >= 0, self.mesh.cells[rows, 2:3], ends[:, ::-1])
        for nodes, following in zip(ends.T, middles.T):
            along = self.shells_at[nodes].multiply(self.shells_at[following]).sum(axis=1) > 0
            leaves = self.on_shell[nodes] & ~along
            yield from zip(nodes[leaves].tolist(), rows[leaves].tolist())

    def _connections(self) -> Iterator[tuple[int, list[int]]]:
        """Each shell node that a spring, a link, an inertia or a support turns, with the nodes at its other end."""
        source = self.model.source
        for spring in self._mine(self.model.springs, source.springs if source else 0):
            yield from self._turned_by_spring(spring)
        for link in self._mine(self.model.links, source.links if source else 0):
            yield from self._turned_by_link(link)
        for point in self._mine(self.model.masses, source.masses if source else 0):
            if point.inertia.any() and self._drills(point.node, point.inertia / np.abs(point.inertia).max()):
                yield point.node, []
        for node in self._lone_supports():
            if self.imported == (source is not None and node in source.supports):
                yield node, []

    def _mine(self, parts: tuple[Any, ...], imported: int) -> tuple[Any, ...]:
        return parts[:imported] if self.imported else parts[imported:]

    def _turned_by_spring(self, spring: Spring) -> Iterator[tuple[int, list[int]]]:
        if not self.on_shell[list(spring.nodes)].any():
            return
        stretches = spring.stretch(self.mesh)[spring.stiffness > 0].reshape(-1, len(spring.nodes), 6)
        for end, node in enumerate(spring.nodes):
            turning = stretches[:, end, 3:]
            if self._drills(node, unit(turning[np.abs(turning).max(1) > 1e-9 * min(self.mesh.span, 1)])):
                yield node, [other for other in spring.nodes if other != node]

    def _turned_by_link(self, link: Link) -> Iterator[tuple[int, list[int]]]:
        """A link that holds two places of one sheet passes its moments on as forces."""
        dofs = np.unique([dof for equation in link.equations for dof in equation]).astype(int)
        nodes, held = np.unique(dofs // 6), np.unique(dofs[dofs % 6 < 3] // 6)
        held = held[self.on_shell[held]]
        for node in np.unique(dofs[dofs % 6 >= 3] // 6).tolist():
            turning = np.eye(3)[np.isin(6 * node + 3 + np.arange(3), dofs)]
            if self._drills(node, turning) and not (node in held and self._has_lever(node, held)):
                yield node, nodes[nodes != node].tolist()

    def _has_lever(self, node: int, held: Array) -> bool:
        arms = self.mesh.points[held[self.sheets[held] == self.sheets[node]]] - self.mesh.points[node]
        normals = self.normals[_row(self.shells_at, node)]
        levers = np.linalg.norm(np.cross(unit(arms)[:, None], normals), axis=-1)
        apart = np.linalg.norm(arms, axis=1) > 1e-6 * self.mesh.span
        return bool((levers[apart] > 0.5).any())  # within 60 degrees of the plane

    def _lone_supports(self) -> list[int]:
        """Nodes that are clamped alone. Along an edge, or with every node, the translations do the holding."""
        clamped = self.model.fixed[:, 3:] & self.on_shell[:, None]
        if not clamped.any():
            return []
        in_element = self.shells_at.T @ clamped.astype(float)
        alone = clamped & (self.shells_at @ (in_element > 1).astype(float) == 0)
        return [n for n in np.flatnonzero(alone.any(1)).tolist() if self._drills(n, np.eye(3)[alone[n]])]

    def _drills(self, node: int, axes: Array) -> bool:
        """Whether any of the unit ``axes`` (n, 3) has a part along the normal of a shell at the node."""
        return bool((np.abs(axes @ self.normals[_row(self.shells_at, node)].T) > ABOUT_NORMAL).any())

    def _beam_radius(self, row: int, node: int) -> float:
        """Half of the greatest width of the beam's section, as it is seen along the shell's normal."""
        shape = self.model.section(row).profile
        if shape.is_round:  # it has no axes of its own
            return shape.dimensions[0] if shape.dimensions else float(np.sqrt(4 * shape.iy / shape.area))
        outline = np.vstack(shape.outlines)
        corners = outline @ self.model.beam_frames(np.array([row]))[0, 1:]
        normals = self.normals[_row(self.shells_at, node)]
        widths = np.linalg.norm(np.cross((corners[:, None] - corners)[..., None, :], normals), axis=-1)
        return float(widths.max(axis=(0, 1)).mean() / 2)

    @property
    def sheets(self) -> Array:
        """(nodes,) a label that is shared by nodes which shells connect."""
        if self._sheets is None:
            from scipy.sparse.csgraph import connected_components

            self._sheets = connected_components(self.shells_at @ self.shells_at.T, directed=False)[1]
        return self._sheets

    def _default_radii(self, nodes: Array) -> dict[int, float]:
        """Along a seam, each reaches only half way to the next."""
        if not len(nodes):
            return {}
        from scipy.spatial import KDTree

        areas = np.bincount(self.sheets, self.mesh.lumped(self.mesh.sizes * self.model.where(ShellSection)))
        radii = SIZELESS * np.sqrt(areas[self.sheets[nodes]])
        for sheet in np.unique(self.sheets[nodes]):
            mine = self.sheets[nodes] == sheet
            points = self.mesh.points[nodes[mine]]
            gaps = KDTree(points).query(points, k=2)[0][:, 1]
            radii[mine] = np.clip(gaps / 2, radii[mine] / 10, radii[mine])
        return dict(zip(nodes.tolist(), radii.tolist()))


def _row(incidence: Any, node: int) -> Array:
    return np.asarray(incidence.indices[incidence.indptr[node] : incidence.indptr[node + 1]])
