"""The structure: a mesh with sections, supports and connections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array, frame_along, unit
from fe_models.errors import InputError
from fe_models.model import connections
from fe_models.model.connections import DOFS, Link, PointMass, Spring, dof_numbers
from fe_models.model.laminates import MembraneSection, ShellSection
from fe_models.model.members import member_ends
from fe_models.model.mesh import Mesh
from fe_models.model.sections import BeamSection
from fe_models.model.selectors import Selector
from fe_models.model.skin import Skin
from fe_models.model.solids import SolidSection
from fe_models.model.source import Source
from fe_models.model.ties import Tie

UNKNOWN_WIDTH = 0.01  # of the model's size, for a beam or a shell whose section only another solver knows
QUARTER_TURN = [0, 2, 1, 3, 5, 4]  # a beam's directions, once its y and z have changed places
THICKNESS_DIGITS = 4  # of a thickness that varies, so that elements can share their sections


@dataclass(frozen=True)
class ForeignSection:
    """Stands for properties that only the source file knows."""

    description: str


# `fe_models.elements.registry` says which element takes which.
Section = ShellSection | BeamSection | SolidSection | ForeignSection


@dataclass(frozen=True)
class Hinge:
    """An open crack: a rotational ``compliance`` about local ``axis`` (1 is y, 2 is z) inside a beam.

    ``position`` runs from 0 at the element's first node to 1 at its second.
    """

    element: int
    position: float
    axis: int
    compliance: float


@dataclass(frozen=True, eq=False)
class Model:
    """An immutable model in any consistent units. Start from `Model.on`; each ``with_`` returns a new one.

    Attributes:
        section_index: (elements,) positions in ``sections``; -1 for a cell that is not structure.
        axes: (elements, 3) a beam's local y, or the material axis of a shell or a solid; zero where it does not matter.
        releases: (elements, 2, 6) local degrees of freedom freed at each end of a beam.
        stiffness_factor, mass_factor: (elements,) multipliers of the moduli and the density.
        fixed: (nodes, 6) supports.
        keep_coincident: whether separate nodes at one place are meant, as along a slit.
        lumped_mass: whether each element's mass sits at its nodes.
        rotary_inertia: whether the sections of shells and beams have inertia in bending. In Nastran they have none.
        holds_idle: whether each direction of a node that has no stiffness is held, as by Nastran's AUTOSPC.
    """

    mesh: Mesh
    section_index: Array
    axes: Array
    releases: Array
    stiffness_factor: Array
    mass_factor: Array
    fixed: Array
    sections: tuple[Section, ...] = ()
    masses: tuple[PointMass, ...] = ()
    springs: tuple[Spring, ...] = ()
    links: tuple[Link, ...] = ()
    hinges: tuple[Hinge, ...] = ()
    source: Source | None = None
    ties: tuple[Tie, ...] = field(default=(), kw_only=True)
    keep_coincident: bool = field(default=False, kw_only=True)
    lumped_mass: bool = field(default=False, kw_only=True)
    rotary_inertia: bool = field(default=True, kw_only=True)
    holds_idle: bool = field(default=False, kw_only=True)

    @classmethod
    def on(cls, mesh: Mesh) -> Model:
        """A model with nothing assigned yet."""
        count = len(mesh.cells)
        blank = np.full(count, -1), np.zeros((count, 3)), np.zeros((count, 2, 6), bool)
        return cls(mesh, *blank, np.ones(count), np.ones(count), np.zeros((len(mesh.points), 6), bool))

    @property
    def is_deck(self) -> bool:
        """Whether it is another solver's whole model, and so means what it means to that solver."""
        return self.source is not None and not self.source.is_mesh

    @cached_property
    def present(self) -> Array:
        """(elements,) which cells are structure."""
        return self.section_index >= 0

    @cached_property
    def is_shell(self) -> Array:
        """(elements,) which cells are shells that bend."""
        return np.asarray(self.where(ShellSection) & ~self.where(MembraneSection))

    @cached_property
    def bends(self) -> Array:
        """(elements,) which cells have rotations: shells and beams, but not membranes or trusses."""
        return np.asarray(self.is_shell | (self.where(BeamSection) & ~self.is_truss))

    @cached_property
    def has_rotations(self) -> Array:
        """(nodes,) which ones turn with a shell or a beam."""
        return np.isin(np.arange(len(self.mesh.points)), self.mesh.nodes_of(self.bends))

    @property
    def skin(self) -> Skin:
        return Skin.of(self.mesh)

    @cached_property
    def volumes(self) -> Array:
        """(elements,) of material. Where only another solver knows a section, this is a guess."""
        mesh, across = self.mesh, np.full(len(self.sections) + 1, np.nan)
        for index, section in enumerate(self.sections):
            if isinstance(section, ShellSection):
                across[index] = section.thickness
            elif isinstance(section, BeamSection):
                across[index] = section.profile.area
        known, guessed = across[self.section_index], (UNKNOWN_WIDTH * mesh.span) ** (3 - mesh.dimensions)
        return np.asarray(mesh.sizes * self.present * np.where(np.isnan(known), guessed, known))

    @cached_property
    def weights(self) -> Array:
        """(elements,) each one's part of the structure: its volume if there are solids, else its area, or its
        length if there are only beams.

        Among shells, a beam counts as the strip that it would be in shells: as wide as its section's width
        and height together.
        """
        mesh = self.mesh
        if mesh.is_solid.any():
            return self.volumes
        if mesh.is_line[self.present].all():
            return np.asarray(mesh.sizes * self.present)
        unknown = UNKNOWN_WIDTH * mesh.span
        widths = [s.profile.girth if isinstance(s, BeamSection) else unknown for s in self.sections]
        return np.asarray(
            mesh.sizes * self.present * np.where(mesh.is_line, np.array(widths)[self.section_index], 1)
        )

    @cached_property
    def node_weights(self) -> Array:
        """(nodes,) each node's share of the `weights`; they sum to one."""
        weights = self.mesh.lumped(self.weights)
        return np.asarray(weights / weights.sum())

    @cached_property
    def moving_nodes(self) -> Array:
        """Rows of the nodes that are part of the structure, in elements or tied to them."""
        return np.union1d(self.mesh.nodes_of(self.present), connections.nodes_in(self.springs, self.links))

    @cached_property
    def open_facets(self) -> Array:
        """(facets,) those of the `skin` that are structure, without the faces of solids that a tie covers."""
        facets, owners = self.skin.facets, self.skin.owners
        is_open = self.present[owners]
        for tie in self.ties:
            is_open &= ~(facets.cornered_by(tie.covered) & self.mesh.is_solid[owners])
        return np.asarray(is_open)

    @cached_property
    def outer_nodes(self) -> Array:
        """Rows of the `moving_nodes` that do not lie inside solids."""
        if not self.mesh.is_solid.any():
            return self.moving_nodes
        inner = np.setdiff1d(
            self.mesh.nodes_of(self.mesh.is_solid), self.skin.facets.nodes_of(self.open_facets)
        )
        return np.setdiff1d(self.moving_nodes, inner)

    def normals_at(self, nodes: Array) -> Array:
        """(nodes, 3) unit normals: out of a solid, or else those of the shells; zero where there is neither."""
        of_shells = self.mesh.normals_at(nodes)
        if not self.mesh.is_solid.any():
            return of_shells
        of_solids = self.skin.normals_at(nodes, self.open_facets)
        return np.where(of_solids.any(1, keepdims=True), of_solids, of_shells)

    def section(self, element: int) -> Any:
        return self.sections[self.section_index[element]]

    @cached_property
    def is_truss(self) -> Array:
        """(elements,) which cells carry axial force only."""
        trusses = [isinstance(section, BeamSection) and section.truss for section in self.sections]
        return np.asarray(np.array([*trusses, False])[self.section_index])

    def gather(self, elements: Array, attribute: str) -> Array:
        """One attribute of the elements' sections, stacked."""
        used, inverse = np.unique(self.section_index[elements], return_inverse=True)
        return np.array([getattr(self.sections[index], attribute) for index in used])[inverse]

    def where(self, kind: type) -> Array:
        """(elements,) which cells have a section of this class."""
        return np.array([isinstance(section, kind) for section in self.sections] + [False])[
            self.section_index
        ]

    def beam_frames(self, elements: Array, chords: Array | None = None) -> Array:
        """(elements, 3, 3) local x, y and z as rows. An unoriented beam takes any y across it."""
        x = unit(self.mesh.vectors[elements] if chords is None else chords)
        hint = self.axes[elements]
        hint = np.where(hint.any(1, keepdims=True), hint, np.eye(3)[np.abs(x).argmin(1)])
        z = unit(np.cross(x, hint))
        return np.stack([x, np.cross(z, x), z], axis=1)

    def solid_frames(self, elements: Array) -> Array:
        """(elements, 3, 3) the material's axes as rows; the global ones where it is isotropic."""
        first = unit(self.axes[elements])
        second = unit(np.cross(self.gather(elements, "axis_3"), first))
        frames = np.stack([first, second, np.cross(first, second)], axis=1)
        return np.where(self.gather(elements, "is_isotropic")[:, None, None], np.eye(3), frames)

    def is_reduced(self, elements: Array) -> Array:
        """(elements,) for twenty-node hexahedra, whether they are integrated on eight points."""
        asked = self.gather(elements, "reduced")
        return np.array(
            [not row if given is None else given for given, row in zip(asked, self.skin.in_row[elements])]
        )

    def assigned(self, rows: Array, **values: Any) -> Model:
        """A copy with the given per-element or per-node arrays changed at ``rows``."""
        arrays = {name: getattr(self, name).copy() for name in values}
        for name, value in values.items():
            arrays[name][rows] = value
        return replace(self, **arrays)

    def with_nodes(self, points: ArrayLike, first_id: int | None = None) -> Model:
        """With more nodes (n, 3), in the next rows. They are numbered from ``first_id``, or after the last."""
        added, mesh = np.reshape(points, (-1, 3)), self.mesh
        if not len(added):
            return self
        ids = (first_id or mesh.node_ids.max() + 1) + np.arange(len(added))
        mesh = replace(mesh, points=np.vstack([mesh.points, added]), node_ids=np.append(mesh.node_ids, ids))
        return replace(self, mesh=mesh, fixed=np.pad(self.fixed, ((0, len(added)), (0, 0))))

    def with_section(self, rows: Array, section: Section, **values: Any) -> Model:
        grown = replace(self, sections=(*self.sections, section))
        return grown.assigned(rows, section_index=len(self.sections), **values)

    def with_shells(self, elements: Selector, section: ShellSection, axis: ArrayLike = (1, 0, 0)) -> Model:
        """Give surface elements a section. Ply angles count from ``axis``, projected on each element."""
        rows = elements.elements(self.mesh, self.mesh.is_surface, "surface element")
        across = np.linalg.norm(np.cross(unit(self.mesh.vectors[rows]), unit(axis)), axis=-1)
        if not section.is_isotropic and (across < 1e-3).any():
            named = self.mesh.name_elements(rows[across < 1e-3])
            raise InputError(f"the material axis is normal to {named}; give an axis in their plane")
        return self._with_placed(rows, section, unit(self.mesh.vectors[rows])[:, None]).assigned(
            rows, axes=unit(axis)
        )

    def _with_placed(self, rows: Array, section: ShellSection | BeamSection, across: Array) -> Model:
        """With the deck's `ElementData` added. ``across`` (rows, 1 or 2, 3) are the directions of the offset."""
        data = self.source.element_data if self.source else None
        if data is None:
            return self.with_section(rows, section)
        extras = np.column_stack([(across @ data.offsets[rows, :, None])[..., 0], data.added_mass[rows]])
        extras[:, :-1] *= np.abs(extras[:, :-1]) > 1e-9 * self.mesh.span
        distinct, which = np.unique(extras.astype(np.float32), axis=0, return_inverse=True)
        placed = []
        for *shift, mass in distinct.tolist():
            offset: Any = np.add(section.offset, shift).tolist()
            offset = tuple(offset) if isinstance(section, BeamSection) else offset[0]
            placed.append(replace(section, offset=offset, added_mass=section.added_mass + mass))
        return replace(self, sections=(*self.sections, *placed)).assigned(
            rows, section_index=len(self.sections) + which
        )

    def with_thickness(self, rows: Array, thickness: Array) -> Model:
        """Give each of these shells its own ``thickness`` (rows,), with its plies and its offset in proportion."""
        rounded = (float(f"{value:.{THICKNESS_DIGITS}g}") for value in thickness)
        wanted = list(zip(self.section_index[rows].tolist(), rounded))
        positions = {key: len(self.sections) + i for i, key in enumerate(dict.fromkeys(wanted))}
        sections = (
            cast(ShellSection, self.sections[index]).with_thickness(value) for index, value in positions
        )
        grown = replace(self, sections=(*self.sections, *sections))
        return grown.assigned(rows, section_index=[positions[key] for key in wanted])

    def with_solids(self, elements: Selector, section: SolidSection, axis: ArrayLike = (1, 0, 0)) -> Model:
        """Give solid elements a section, with the material's axis 1 along ``axis``.

        Elements keep the integration that their deck chose, unless the section states one.
        """
        rows = elements.elements(self.mesh, self.mesh.is_solid, "solid element")
        if not section.is_isotropic and np.linalg.norm(np.cross(unit(axis), unit(section.axis_3))) < 1e-3:
            raise InputError(
                "the material's axis and axis_3 are parallel; give two directions across each other"
            )
        model = self
        for index in np.unique(self.section_index[rows]).tolist():
            former = getattr(self.sections[index], "reduced", None) if index >= 0 else None
            kept = replace(section, reduced=former) if section.reduced is None else section
            model = model.with_section(rows[self.section_index[rows] == index], kept, axes=unit(axis))
        return model

    def with_beams(
        self,
        elements: Selector,
        section: BeamSection,
        y_axis: ArrayLike | None = None,
        *,
        towards: ArrayLike | None = None,
        along: ArrayLike | None = None,
        release: tuple[Sequence[str], Sequence[str]] = ((), ()),
    ) -> Model:
        """Give line elements a section.

        Args:
            y_axis: the direction of local y, made square to each element.
            towards, along: instead, local y points at the point ``towards``, or at the axis through it
                in the direction ``along``.
            release: local degrees of freedom freed at the start and the end of each straight member.

        A beam from a deck keeps the deck's releases, and its orientation unless another is given.
        """
        rows = elements.elements(self.mesh, self.mesh.is_line, "line element")
        own_axes, releases = (array[rows] * (self.source is not None) for array in (self.axes, self.releases))
        data = self.source.element_data if self.source else None
        hints = own_axes.copy() if data is None else data.axes[rows]
        hints = hints if y_axis is None else np.tile(unit(y_axis), (len(rows), 1))
        if towards is not None:
            hints = np.asarray(towards, float) - self.mesh.centroids[rows]
            hints = unit(hints if along is None else hints - np.outer(hints @ unit(along), unit(along)))
        blind = np.linalg.norm(np.cross(unit(self.mesh.vectors[rows]), hints), axis=1) < 1e-3
        blind &= self.mesh.sizes[rows] > 0
        sided = any(section.offset) or any(len({"ry", "rz"} & set(end)) == 1 for end in release)
        if blind.any() and (sided or not (section.profile.is_round or section.truss)):
            raise InputError(
                f"{self.mesh.name_elements(rows[blind])}: the section needs an orientation across the beam; "
                "give a y_axis or towards that does not lie along it"
            )
        hints[blind] = 0
        frames = self.assigned(rows, axes=hints).beam_frames(rows)
        sines = np.abs((frames[:, 2] * unit(np.cross(np.cross(frames[:, 0], own_axes), frames[:, 0]))).sum(1))
        is_askew = (
            (releases != releases[..., QUARTER_TURN]).any(axis=(1, 2)) & (sines > 1e-3) & (sines < 1 - 1e-6)
        )
        if is_askew.any():
            named = self.mesh.name_elements(rows[is_askew])
            raise InputError(f"{named}: the deck's releases go by its own orientation; leave y_axis out")
        releases[sines > 0.5] = releases[sines > 0.5][..., QUARTER_TURN]
        if any(release):
            ends = member_ends(self.mesh, rows)
            for end, names in enumerate(release):
                releases[..., dof_numbers(names)] |= (ends == end)[..., None]
        return self._with_placed(rows, section, frames[:, 1:]).assigned(rows, axes=hints, releases=releases)

    def with_support(self, nodes: Selector, fix: Sequence[str] = DOFS) -> Model:
        rows = nodes.nodes(self.mesh)
        return self.assigned(rows, fixed=self.fixed[rows] | np.isin(range(6), dof_numbers(fix)))

    def with_mass(self, nodes: Selector, mass: float, inertia: ArrayLike = (0, 0, 0)) -> Model:
        """Put ``mass`` on each node, with ``inertia`` as three moments or a (3, 3) tensor in global axes."""
        tensor = np.asarray(inertia, float)
        tensor = np.diag(tensor) if tensor.ndim == 1 else tensor
        if mass < 0 or (tensor != tensor.T).any() or np.linalg.eigvalsh(tensor)[0] < -1e-9 * tensor.max():
            raise InputError("a mass cannot be negative, and its inertia must be symmetric and not negative")
        added = (PointMass(int(node), mass, tensor) for node in nodes.nodes(self.mesh))
        return replace(self, masses=(*self.masses, *added))

    def with_spring(
        self,
        name: str,
        nodes: Selector,
        stiffness: Mapping[str, float],
        to: Selector | None = None,
        axes: ArrayLike | None = None,
    ) -> Model:
        """A spring from each node to the ground, or to the nearest other node of ``to``.

        Args:
            axes: the spring's local x and y, (2, 3); by default the global ones.
        """
        values = np.zeros(6)
        values[dof_numbers(stiffness)] = list(stiffness.values())
        if (values < 0).any() or not values.any():
            raise InputError(f"the spring {name!r} needs a positive stiffness, and no negative one")
        x, y = unit(np.eye(3)[:2] if axes is None else axes)
        z = unit(np.cross(x, y))
        if not z.any():
            raise InputError(f"the axes of the spring {name!r} are parallel; give its local x and y")
        ends: list[tuple[int, ...]] = [(int(node),) for node in nodes.nodes(self.mesh)]
        if to is not None:
            targets = to.nodes(self.mesh)
            pairs = [(node, self._nearest_other(node, targets, name)) for (node,) in ends]
            ends = list({frozenset(pair): pair for pair in pairs}.values())
        frame = np.array([x, np.cross(z, x), z])
        return replace(self, springs=(*self.springs, *(Spring(name, end, values, frame) for end in ends)))

    def _nearest_other(self, node: int, targets: Array, name: str) -> int:
        others = targets[targets != node]
        if not len(others):
            raise InputError(f"the spring {name!r} joins {self.mesh.name_nodes([node])} to itself; use ids")
        return int(others[np.linalg.norm(self.mesh.points[others] - self.mesh.points[node], axis=1).argmin()])

    def with_link(
        self,
        name: str,
        kind: str,
        nodes: Selector,
        reference: Selector | None = None,
        dofs: Sequence[str] = DOFS,
        axis: ArrayLike | None = None,
    ) -> Model:
        """Join nodes: ``kind`` is "rigid", "distributing", "coupled", or "revolute" about an ``axis``."""
        if (kind == "revolute") != (axis is not None) or (kind == "revolute" and len(dofs) < len(DOFS)):
            raise InputError(
                f"the link {name!r}: a revolute link takes an axis and no dofs, and the others no axis"
            )
        rows, numbers = nodes.nodes(self.mesh), dof_numbers(dofs)
        if reference is None and kind == "distributing":
            raise InputError(f"the distributing link {name!r} needs a reference node")
        supported = rows[np.argsort(~self.fixed[rows][:, numbers].any(1), kind="stable")]
        leader = int(supported[0]) if reference is None else self.one_node(reference)
        others = rows[rows != leader]
        if not len(others):
            raise InputError(f"the link {name!r} ties {self.mesh.name_nodes([leader])} to nothing else")
        if axis is not None and not np.any(axis):
            raise InputError(f"the axis of the link {name!r} is zero; give its direction")
        if kind == "rigid":
            link = connections.rigid_link(self.mesh, name, leader, others, numbers)
        elif kind == "distributing":
            link = connections.distributing_link(
                self.mesh, name, leader, others, numbers, None, self.has_rotations[others]
            )
        elif axis is not None:
            held = ["ux", "uy", "uz", "ry", "rz"]
            link = connections.joint(self.mesh, name, leader, others, frame_along(axis), dof_numbers(held))
        elif kind == "coupled":
            link = connections.coupling(name, [leader, *others.tolist()], numbers)
        else:
            raise InputError(
                f"the link {name!r} must be rigid, distributing, coupled or revolute, not {kind!r}"
            )
        return replace(self, links=(*self.links, link))

    def with_equation(self, name: str, terms: Sequence[tuple[Selector, str, float]]) -> Model:
        """Hold the sum of ``coefficient * motion`` over the (node, dof, coefficient) terms at zero."""
        equation: dict[int, float] = {}
        for node, dof, coefficient in terms:
            key = 6 * self.one_node(node) + dof_numbers([dof])[0]
            equation[key] = equation.get(key, 0.0) + coefficient
        return replace(self, links=(*self.links, Link(name, (equation,))))

    def one_node(self, selector: Selector) -> int:
        rows = selector.nodes(self.mesh)
        if len(rows) > 1:
            raise InputError(
                f"the selection {selector} must match one node, not {self.mesh.name_nodes(rows)}"
            )
        return int(rows[0])

    def remains_in(self, damaged: Model) -> Model:
        """This model without the elements that ``damaged`` has lost, so that the rest keep their weights."""
        return replace(self, section_index=np.where(damaged.present, self.section_index, -1))

    def changed_elements(self, other: Model) -> Array:
        """Rows of the elements that differ in ``other``, a damaged copy of this model."""
        differs = (other.section_index != self.section_index) | (other.mass_factor != self.mass_factor)
        differs |= other.stiffness_factor != self.stiffness_factor
        if other.axes is not self.axes or other.releases is not self.releases:
            differs |= (other.axes != self.axes).any(1) | (other.releases != self.releases).any(axis=(1, 2))
        replaced = [i for i, (a, b) in enumerate(zip(self.sections, other.sections)) if a is not b and a != b]
        differs |= np.isin(self.section_index, replaced)
        before, after = Counter(self.hinges), Counter(other.hinges)
        differs[[hinge.element for hinge in (before - after) + (after - before)]] = True
        return np.flatnonzero(differs)
