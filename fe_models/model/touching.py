"""Which nodes of one part touch another part, and which of the two parts is the better one to tie."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.errors import InputError
from fe_models.model.bodies import Bodies
from fe_models.model.laminates import MembraneSection
from fe_models.model.projection import distances_and_radii, project
from fe_models.model.structure import Model

# Flat facets stand off a curved face by this share of their size if they turn by 20 degrees each.
FACETING = 0.05
NEXT_ROW = 0.3  # of a node's shortest edge; a wider tolerance could take the next row of nodes too
OVERHANG = 0.1  # of a facet's size: how far past a face's border MAPDL still finds contact
MEMBRANE, BEAM, EDGE, FACE = KINDS = range(4)  # of a touch; the earlier is tied to the later
FACING = 0.9  # the cosine between two faces that lie on each other
# A Fibonacci lattice on the unit square. It finds the covered share of a facet to about 2%.
LATTICE = (np.arange(55)[:, None] * [1, 34] + 0.5) / 55 % 1


class Side(NamedTuple):
    """Of a tie: the ``nodes`` that may be tied, and the ``facets`` (rows in the skin) that others may be tied to."""

    nodes: Array
    facets: Array


class Reach(NamedTuple):
    """How far apart two parts may be, and still be tied.

    Attributes:
        gap: between their materials, besides what the facets of a curved face leave.
        pinball: between a node and the other's mesh, for a node that faces it.
    """

    gap: float = 0.0
    pinball: float = 0.0


class Touch:
    """The nodes of the side ``own`` that touch the side ``other``.

    Attributes:
        nodes, owners, bodies, feet: those nodes, an element of each with its body, and their feet on ``facets``.
            Nodes that the sides share count only if they are ``shared``.
    """

    def __init__(self, model: Model, own: Side, other: Side, reach: Reach, shared: bool = False) -> None:
        skin, points = model.skin, model.mesh.points
        self.model, self.own, self.facets = (
            model,
            own,
            other.facets[~model.is_truss[skin.owners[other.facets]]],
        )
        self.reach = reach
        self.nodes = own.nodes if shared else np.setdiff1d(own.nodes, skin.facets.nodes_of(self.facets))
        if not len(self.nodes) or not len(self.facets):
            self.nodes = self.nodes[:0]
            return
        self.owners = self._owners()
        self.bodies = Bodies.of(model, self.owners)
        distances, radii = distances_and_radii(skin.facets, self.facets, points[self.nodes])
        theirs = Bodies.of(model, skin.owners[self.facets])
        thick = sum((b.depths + np.linalg.norm(b.centres, axis=1)).max() for b in (self.bodies, theirs))
        self._keep(distances <= 2 * radii.max() + thick + max(reach))
        if len(self.nodes):
            self.feet = project(skin.facets, self.facets, points[self.nodes], self._turned_away)
            touches = self._touches()
            self._keep(touches)
            self.feet = self.feet.where(touches)

    def _turned_away(self, positions: Array, facets: Array) -> Array:
        """On an edge of a solid, a node takes the face that looks towards its own element."""
        mesh, skin = self.model.mesh, self.model.skin
        inward = mesh.centroids[self.owners[positions]] - mesh.points[self.nodes[positions]]
        return np.asarray(1e-4 * np.maximum(-(inward * skin.outward[facets]).sum(1), 0))

    def where(self, mask: Array) -> Touch:
        part = copy(self)
        part._keep(mask)
        part.feet = self.feet.where(mask)
        part.face_areas, part.line_lengths = self.face_areas[mask], self.line_lengths[mask]
        return part

    def _keep(self, mask: Array) -> None:
        self.nodes, self.owners, self.bodies = self.nodes[mask], self.owners[mask], self.bodies.where(mask)

    def _owners(self) -> Array:
        """(nodes,) an element at each; where there is a choice, one behind the side's own facets."""
        skin, owners = self.model.skin, np.full(len(self.model.mesh.points) + 1, -1)
        for rows in np.flatnonzero(self.model.present[skin.owners]), self.own.facets:
            owners[skin.facets.cells[rows]] = skin.owners[rows, None]
        if (owners[self.nodes] < 0).any():
            bare = self.model.mesh.name_nodes(self.nodes[owners[self.nodes] < 0])
            raise InputError(f"{bare} cannot be tied, as no beam, shell or outer face holds them")
        return np.asarray(owners[self.nodes])

    def _touches(self) -> Array:
        model, feet, facets, reach = self.model, self.feet, self.model.skin.facets, self.reach
        theirs, gaps = (
            Bodies.of(model, model.skin.owners[feet.cells]),
            model.mesh.points[self.nodes] - feet.places,
        )
        between = theirs.beyond(self.bodies.beyond(gaps + self.bodies.centres - theirs.centres))
        distances = np.linalg.norm(gaps, axis=1)
        slack = np.minimum(FACETING * facets.lengths[feet.cells], NEXT_ROW * self._shortest_edges())
        touches = np.minimum(distances, np.linalg.norm(between, axis=1)) <= slack + reach.gap
        is_over = feet.overhang(gaps) <= OVERHANG * facets.lengths[feet.cells]
        return np.asarray(touches | (distances <= reach.pinball) & is_over)

    def _shortest_edges(self) -> Array:
        """(nodes,) the distance to the nearest other node of its element."""
        mesh = self.model.mesh
        cells = mesh.cells[self.owners]
        distances = np.linalg.norm(mesh.points[cells] - mesh.points[self.nodes, None], axis=-1)
        return np.asarray(np.where((cells >= 0) & (cells != self.nodes[:, None]), distances, np.inf).min(1))

    @cached_property
    def face_areas(self) -> Array:
        """(nodes,) each one's share of the side's faces that are tied all over; zero on a mere edge."""
        return self._shares(self.model.skin.facets.is_surface)

    @cached_property
    def line_lengths(self) -> Array:
        """(nodes,) each one's share of the side's beams that are tied all along; zero at a mere end."""
        return self._shares(self.model.skin.facets.is_line)

    def _shares(self, among: Array) -> Array:
        facets, rows = self.model.skin.facets, self.own.facets
        is_whole = np.zeros(len(facets.cells), bool)
        is_whole[rows] = np.isin(facets.cells[rows], [*self.nodes, -1]).all(1) & among[rows]
        return np.asarray(facets.lumped(facets.sizes * is_whole)[self.nodes])

    @property
    def fringe_areas(self) -> Array:
        """(nodes,) what the other side covers of faces that are tied in part, given to their nearest tied nodes."""
        facets, points = self.model.skin.facets, self.model.mesh.points
        position = np.full(len(points) + 1, -1)
        position[self.nodes] = np.arange(len(self.nodes))
        rows = self.own.facets[facets.is_surface[self.own.facets]]
        tied = position[facets.cells[rows]]
        facing = np.abs(
            (unit(facets.vectors[rows]) * unit(facets.vectors[self.feet.cells[tied.max(1)]])).sum(1)
        )
        is_fringe = (tied >= 0).any(1) & ((tied < 0) & (facets.cells[rows] >= 0)).any(1) & (facing > FACING)
        rows, tied = rows[is_fringe], tied[is_fringe]
        if not len(rows):
            return np.zeros(len(self.nodes))
        samples = _spread_over(points, facets.corners[rows])
        feet = project(facets, self.facets, samples.reshape(-1, 3))
        gaps, slack = samples.reshape(-1, 3) - feet.places, FACETING * facets.lengths[feet.cells]
        distances = np.linalg.norm(samples[:, :, None] - points[self.nodes[tied]][:, None], axis=-1)
        nearest = np.take_along_axis(
            tied, np.where(tied[:, None] >= 0, distances, np.inf).argmin(2), 1
        ).ravel()
        apart = np.linalg.norm(points[self.nodes] - self.feet.places, axis=1)[nearest]
        is_covered = (feet.overhang(gaps) <= 1e-3 * slack) & (np.linalg.norm(gaps, axis=1) <= apart + slack)
        shares = (facets.sizes[rows] / len(LATTICE)).repeat(len(LATTICE))
        return np.bincount(nearest, shares * is_covered, len(self.nodes))

    @property
    def kinds(self) -> Array:
        """(nodes,) among `KINDS`."""
        mesh, owners = self.model.mesh, self.owners
        tests = self.model.where(MembraneSection)[owners], mesh.is_line[owners]
        return np.select(
            [*tests, (self.face_areas > 0) | mesh.is_solid[owners]], [MEMBRANE, BEAM, FACE], EDGE
        )


def _spread_over(points: Array, corners: Array) -> Array:
    """(facets, samples, 3) the lattice on quads, and folded in half on triangles, whose fourth corner is -1."""
    (u, v), (r, s) = LATTICE.T, np.where(LATTICE.sum(1, keepdims=True) > 1, 1 - LATTICE, LATTICE).T
    of_quad = np.column_stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])
    of_triangle = np.column_stack([1 - r - s, r, s, 0 * r])
    corners = np.pad(corners, ((0, 0), (0, 1)), constant_values=-1)[:, :4]
    return np.asarray(np.where(corners[:, 3, None, None] < 0, of_triangle, of_quad) @ points[corners])


def better_parts(touches: list[Touch]) -> list[Touch]:
    """Of the touches in both directions, the nodes to tie.

    In each separate patch, one side is tied: that of the earlier kind, and then the finer mesh.
    A node of the other side is tied too where it lies on a facet that none of those nodes holds.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if len(touches) < 2:
        return touches
    size = len(touches[0].model.mesh.points)
    ends = np.vstack([touch.feet.nodes for touch in touches])
    starts = np.concatenate([touch.nodes for touch in touches]).repeat(ends.shape[1])
    count, patches = connected_components(
        coo_array((np.ones(ends.size), (starts, ends.ravel())), (size, size))
    )
    ranks = []
    for touch in touches:
        votes = np.zeros((count, len(KINDS)), int)
        np.add.at(votes, (patches[touch.nodes], touch.kinds), 1)
        ranks.append(np.where(votes.any(1), votes.argmax(1), len(KINDS)) * size - votes.sum(1))
    better, is_tied = np.argmin(ranks, axis=0), np.zeros(size, bool)
    for side, touch in enumerate(touches):
        is_tied[touch.nodes] |= better[patches[touch.nodes]] == side
    masks = [is_tied[touch.nodes] | ~is_tied[touch.feet.nodes].any(1) for touch in touches]
    return [touch.where(mask) for touch, mask in zip(touches, masks) if mask.any()]
