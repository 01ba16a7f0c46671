"""An Ansys archive (.cdb) or Workbench deck (.dat) as a model."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.errors import InputError
from fe_models.formats.ansys import properties
from fe_models.formats.ansys.database import Database, RawSection, Terms
from fe_models.formats.ansys.elements import FAMILY, LOAD_CARRIERS, axes_of, cell_of, element_name, mesh_of
from fe_models.model.cells import QUAD, TRIANGLE
from fe_models.model.connections import Link, PointMass, Spring, distributing_link, nodes_in, rigid_link
from fe_models.model.laminates import ShellSection
from fe_models.model.materials import Material
from fe_models.model.mesh import Mesh
from fe_models.model.selectors import POINTS
from fe_models.model.structure import ForeignSection, Model, Section, Source
from fe_models.text import read_text, reading

ARCHIVE = "Ansys archive"


def is_archive(path: Path) -> bool:
    """Nastran and Abaqus use the suffixes .dat and .inp too, so all but a .cdb must look like APDL."""
    if path.suffix.lower() == ".cdb":
        return True
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        start = file.read(200_000).replace(b"\0", b"")
    return bool(re.search(rb"(?im)^\s*(/prep7|/batch|nblock)", start))


def read_archive(path: str | Path, ignore_preload: bool = False) -> Model:
    """What the bundled solver cannot represent is listed in the model's ``source``; MAPDL can still solve it."""
    archive = Archive(Path(path))
    if archive.database.preloads and not ignore_preload:
        raise InputError(
            f"{path}: preload ({', '.join(archive.database.preloads)}) changes the modes and is not solved; "
            'set preload = "ignore" in [mapdl] for the modes of the unloaded structure'
        )
    return archive.model


class Archive:
    """A file's ``database`` and ``model``. ``spring_elements`` numbers the COMBIN14 behind each spring."""

    def __init__(self, path: Path) -> None:
        self.spring_elements: list[int] = []
        with reading(path):
            text = read_text(path)
            self.database = database = Database(text)
            self._unsupported = Counter({f"{name} commands": n for name, n in database.unfollowed.items()})
            self._ignored = Counter({"load commands": database.loads}) + database.preloads
            try:
                model = self._connect(self._assign(Model.on(self.mesh)))
            except InputError:
                raise
            except (LookupError, OverflowError, ValueError) as error:
                raise InputError(
                    f"an element's type, nodes or constants are not all defined ({error})"
                ) from None
        unsupported, ignored = (
            tuple(f"{n} {name}" for name, n in found.items()) for found in (self._unsupported, self._ignored)
        )
        source = Source(
            ARCHIVE,
            path,
            hashlib.sha256(text.encode()).hexdigest(),
            unsupported,
            ignored,
            springs=len(model.springs),
            masses=len(model.masses),
            links=len(model.links),
            supports=tuple(np.flatnonzero(model.fixed[:, 3:].any(1)).tolist()),
        )
        self.model = replace(model, source=source)

    @cached_property
    def mesh(self) -> Mesh:
        database = self.database
        cells = {
            number: cell_of(database.types[row[1]][0], row[5:]) for number, row in database.elements.items()
        }
        if not any(cells.values()):
            raise InputError(
                "there are no beam, shell or solid elements; write the meshed model with CDWRITE,DB"
            )
        points = np.array(list(database.nodes.values())).reshape(-1, 6)[:, :3]
        return mesh_of(
            np.array(list(database.nodes), int),
            points,
            {n: c for n, c in cells.items() if c},
            database.components,
        )

    def _node(self, number: int) -> int:
        return int(self.mesh.rows("node", number))

    def node_axes(self, row: int) -> Array:
        return axes_of(self.database.nodes[int(self.mesh.node_ids[row])][3:])

    def _assign(self, model: Model) -> Model:
        mesh, groups = self.mesh, defaultdict(list)
        records = [self.database.elements[number] for number in mesh.element_ids.tolist()]
        for row, record in enumerate(records):
            groups[tuple(record[:5])].append(row)
        sections: dict[Section, int] = {}
        for (material, kind, real, number, system), rows in groups.items():
            try:
                section = self._section(self.database.types[kind], material, real, number)
                if isinstance(section, ShellSection):
                    if self.database.types[kind][0] == 281:
                        self._check_midsides(rows)
                    model.axes[rows] = (
                        self._material_axes(rows, system) if not section.is_isotropic else (1, 0, 0)
                    )
                else:
                    model.axes[rows] = self._y_axes(rows, records) * (
                        -1 if properties.is_turned(section) else 1
                    )
            except InputError as cause:
                name = f"{element_name(self.database.types[kind][0])} elements{f' with {cause}' if str(cause) else ''}"
                section = ForeignSection(name)
                self._unsupported[name] += len(rows)
            model.section_index[rows] = sections.setdefault(section, len(sections))
        return replace(model, sections=tuple(sections))

    def _check_midsides(self, rows: list[int]) -> None:
        if np.isin(self.mesh.kinds[rows], (TRIANGLE, QUAD)).any():
            raise InputError("dropped midside nodes")

    def _material(self, number: int) -> Material:
        fault = self.database.material_faults.get(number)
        if fault:
            raise InputError(fault)
        return properties.read_material(self.database.materials.get(number, {}))

    def _section(self, options: list[int], material: int, real: int, number: int) -> Section:
        kind, constants = options[0], [*self.database.reals.get(real, []), *[0.0] * 14]
        if kind not in (180, 181, 188, 189, 281, 288, 289):
            raise InputError("")
        if options[1] and kind != 180:
            raise InputError("KEYOPT(1) on")
        raw = self.database.sections.get(number)
        if raw is None and kind == 180:
            raw = RawSection("LINK", "", [constants[:1]], control=constants[1:9])
        elif raw is None and kind in (181, 281) and len({t for t in constants[:4] if t}) == 1:
            raw = RawSection(
                "SHEL", "", [[constants[0], 0, constants[4], 3]], control=[0, 0, 0, constants[5], 0]
            )
        if raw is None:
            raise InputError("no section")
        if kind in (181, 281):
            return properties.read_shell(raw, lambda layer: self._material(layer or material))
        return properties.read_beam(raw, self._material(material))

    def _material_axes(self, rows: list[int], system: int) -> Array:
        """The element's first side; or the system's x, unless that is within 45 degrees of the normal."""
        mesh = self.mesh
        if not system:
            a, b, c, d = mesh.points[
                np.where(mesh.corners[rows] >= 0, mesh.corners[rows], mesh.corners[rows, 2:3])[:, :4].T
            ]
            return unit(b - a + c - d)
        kind, *place = self.database.systems.get(system, [-1.0])
        if kind not in (0, 1):
            raise InputError("an ESYS that is neither Cartesian nor cylindrical")
        x, y, z = np.repeat(axes_of(place[3:])[:, None], len(rows), axis=1)
        if kind == 1:
            y = unit(np.cross(z, mesh.centroids[rows] - place[:3]))
            x = np.cross(y, z)
        steep = np.abs((x * unit(mesh.vectors[rows])).sum(1)) > np.sqrt(0.5)
        return np.asarray(x + steep[:, None] * (y - x))

    def _y_axes(self, rows: list[int], records: list[list[int]]) -> Array:
        """An orientation node lies in the local x-z plane. Without one, y is square to the global Z."""
        mesh, x = self.mesh, unit(self.mesh.vectors[rows])
        y = np.cross([0, 0, 1], x)
        y[np.linalg.norm(y, axis=1) < 1e-4] = 0, 1, 0
        for i, row in enumerate(rows):
            further = records[row][5 + (mesh.cells[row] >= 0).sum() :]
            if any(further):
                y[i] = np.cross(
                    self.database.nodes[[n for n in further if n][-1]][:3] - mesh.points[mesh.cells[row, 0]],
                    x[i],
                )
        return unit(y)

    def _connect(self, model: Model) -> Model:
        database, springs, masses, links = self.database, [], [], self._links(model)
        named = {
            number: name
            for name, (kind, members) in database.components.items()
            if kind == "ELEM"
            for number in members
        }
        for number in sorted(database.elements.keys() - set(self.mesh.element_ids.tolist())):
            _, kind, real, _, _, *ends = database.elements[number]
            options, constants = database.types[kind], [*database.reals.get(real, []), *[0.0] * 6]
            name = named.get(number, f"{element_name(options[0])} {number}")
            nodes = [self._node(node) for node in ends[:2] if node] if options[0] in (14, 21, 184) else []
            spring = self._spring(name, nodes, options, constants[0]) if options[0] == 14 else None
            if spring:
                springs.append(spring)
                self.spring_elements.append(number)
            elif (
                options[0] == 21
                and not options[1]
                and (options[3] == 2 or (options[3] == 0 and len(set(constants[:3])) == 1))
            ):
                axes = self.node_axes(nodes[0]) if options[2] else np.eye(3)
                moments = constants[3:6] if options[3] == 0 else [0.0] * 3
                masses.append(PointMass(nodes[0], constants[0], axes.T * moments @ axes))
            elif options[0] == 184 and options[1] == 1:
                links.append(rigid_link(self.mesh, name, nodes[0], nodes[1:], range(6)))
            elif options[0] == 184 and options[1] == 0:
                along = unit(np.subtract(*self.mesh.points[nodes]))
                links.append(
                    Link(
                        name,
                        (
                            {
                                6 * n + i: s * along[i]
                                for n, s in zip(nodes, (1, -1))
                                for i in np.flatnonzero(along).tolist()
                            },
                        ),
                    )
                )
            else:
                inert = FAMILY.get(options[0]) in LOAD_CARRIERS and (options[0] == 201 or not any(constants))
                (self._ignored if inert else self._unsupported)[f"{element_name(options[0])} elements"] += 1
        tied = nodes_in(springs, links).tolist() + [point.node for point in masses]
        mesh = replace(self.mesh, node_sets={**self.mesh.node_sets, POINTS: np.unique(np.array(tied, int))})
        loose = tuple(replace(link, follows=False, may_repeat=True) for link in links)
        return replace(model, mesh=mesh, springs=tuple(springs), masses=tuple(masses), links=loose)

    def _spring(self, name: str, nodes: list[int], options: list[int], stiffness: float) -> Spring | None:
        values, (first, second) = np.zeros(6), nodes
        if 1 <= options[2] <= 6 and np.allclose(self.node_axes(first), self.node_axes(second)):
            values[options[2] - 1] = stiffness
            return Spring(name, (first, second), values, self.node_axes(first), arms=False)
        x = unit(self.mesh.points[second] - self.mesh.points[first])
        if options[2] or options[3] > 2 or not x.any():
            return None
        values[3 if options[3] == 1 else 0] = stiffness
        y = unit(np.cross(np.eye(3)[np.abs(x).argmin()], x))
        return Spring(name, (first, second), values, np.array([x, y, np.cross(x, y)]), arms=False)

    def _equation(self, terms: Terms) -> dict[int, float]:
        """In global axes."""
        equation: dict[int, float] = defaultdict(float)
        for number, dof, coefficient in terms:
            row = self._node(number)
            axis = (
                self.node_axes(row)[dof % 3] if any(self.database.nodes[number][3:]) else np.eye(3)[dof % 3]
            )
            for i in np.flatnonzero(axis * coefficient).tolist():
                equation[6 * row + dof // 3 * 3 + i] += coefficient * axis[i]
        return dict(equation)

    def _links(self, model: Model) -> list[Link]:
        """The constraint commands. Supports go into ``model``, or into links where they are askew."""
        database, links = self.database, []
        for node, dof in sorted(database.fixed):
            if node not in database.nodes:
                continue
            if not any(database.nodes[node][3:]) or all(
                (node, dof // 3 * 3 + i) in database.fixed for i in range(3)
            ):
                model.fixed[self._node(node), dof] = True
            else:
                links.append(Link(f"D at node {node}", (self._equation([(node, dof, 1.0)]),)))
        for number, terms in database.equations.items():
            links += [Link(f"CE {number}", (equation,)) for equation in [self._equation(terms)] if equation]
        for number, (dof, (first, *rest)) in database.couplings.items():
            links.append(
                Link(
                    f"CP {number}",
                    tuple(self._equation([(n, dof, -1), (first, dof, 1)]) for n in rest if n != first),
                )
            )
        for command, centre, others, dofs in database.regions:
            name = f"{command} {centre}"
            row = self._node(centre)
            rows = self.mesh.rows("node", [n for n in others if n != centre])
            if len(dofs) % 3 and any(any(database.nodes[node][3:]) for node in (centre, *others)):
                self._unsupported[f"{command} commands on rotated nodes"] += 1
            make = rigid_link if command == "CERIG" else distributing_link
            links.append(make(self.mesh, name, row, rows, dofs))
        return links
