"""Where sensors may go, and the rules that a layout must keep."""

from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.results.records import Sensor
from eft_fe_plugin.study.definition import Definition
from eft_fe_plugin.study.schema import Direction
from eft_fe_plugin.study.sensors import allowed_nodes, directions_at, probes_of, sensor_at
from fe_models import InputError, Probes
from fe_models.arrays import Array
from fe_models.errors import unknown
from fe_models.model.patches import own_coordinates

MOST_SENSORS = 100


@dataclass(frozen=True)
class Candidates:
    """Possible sensors. The first ``own`` are the study's, and of those ``kept`` belong to every layout.

    Attributes:
        points: (candidates, 3) in the structure's own axes.
        directions: (candidates, axes, 3), with three axes for triaxial sensors; zero for an axis that is not there.
    """

    nodes: Array
    points: Array
    directions: Array
    own: int
    kept: list[int]
    spacing: float

    @classmethod
    def of(cls, study: Definition, nodes: Array | None = None) -> Candidates:
        """At these ``nodes``, or else at all that the study allows."""
        model, table, mesh = study.model, study.spec.placement, study.model.mesh
        nodes = allowed_nodes(model, table) if nodes is None else nodes
        free = ~model.fixed[nodes, None, :3]
        if table.triaxial:
            if table.directions:
                raise InputError(
                    "placement: triaxial sensors have their directions; delete one of the two keys"
                )
            directions = np.tile(np.eye(3), (len(nodes), 1, 1))
        else:
            default: tuple[Direction, ...] = (
                ("x", "y", "z") if mesh.is_line[model.present].all() else ("normal",)
            )
            names = table.directions or default
            directions = np.concatenate([directions_at(model, nodes, name) for name in names])[:, None]
            nodes, free = np.tile(nodes, len(names)), np.tile(free, (len(names), 1, 1))
        useful = (np.abs(directions * free) > 1e-9).any(axis=(1, 2))
        if not useful.any():
            raise InputError("placement: no candidate is left that can move in the given directions")
        own, known = probes_of(model, study.sensors), [sensor.name for sensor in study.sensors]
        wanted = known if table.keep is True else table.keep or ()
        absent = [name for name in wanted if name not in known]
        if absent:
            raise unknown("sensor in placement.keep", absent[0], known)
        fitted = np.pad(own.coefficients[:, None], ((0, 0), (0, directions.shape[1] - 1), (0, 0)))
        nodes, kept = np.append(own.nodes, nodes[useful]), sorted({known.index(name) for name in wanted})
        return cls(
            nodes,
            own_coordinates(model, mesh.points[nodes]),
            np.vstack([fitted, directions[useful]]),
            len(known),
            kept,
            table.spacing,
        )

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def probes(self) -> Probes:
        return Probes(self.nodes.repeat(self.directions.shape[1]), self.directions.reshape(-1, 3))

    @property
    def pool(self) -> Array:
        return np.arange(self.own, len(self))

    def distances(self, among: Array, layout: list[int]) -> Array:
        """(among,) to the nearest sensor of the layout."""
        gaps = np.linalg.norm(self.points[among, None] - self.points[layout], axis=-1)
        return np.asarray(gaps.min(1, initial=np.inf))

    def allowed(self, among: Array, layout: list[int], spacing: float = 0.0) -> Array:
        """Those of ``among`` that may join the layout: far enough from it, and no copy of one of its sensors."""
        among = among[self.distances(among, layout) >= max(spacing, self.spacing) * (1 - 1e-9)]
        alike = np.abs(self.directions[among, 0] @ self.directions[layout, 0].T) > 0.999
        return np.asarray(among[~(alike & (self.nodes[among, None] == self.nodes[layout])).any(1)])

    def sensors(self, study: Definition, layout: list[int]) -> list[Sensor]:
        """The study's own keep their names; the rest are named after their nodes."""
        found: list[Sensor] = []
        for index in layout:
            if index < self.own:
                found.append(study.sensors[index])
                continue
            node = int(self.nodes[index])
            for direction in self.directions[index]:
                name = f"{study.model.mesh.node_ids[node]}{'XYZ'[np.abs(direction).argmax()]}"
                while any(name == other.name for other in (*found, *(study.sensors[i] for i in self.kept))):
                    name += "+"
                found.append(sensor_at(study.model, name, node, direction))
        return found

    def check_count(self, count: int) -> None:
        if not max(1 if self.directions.shape[1] > 1 else 2, len(self.kept)) <= count <= MOST_SENSORS:
            raise InputError(
                f"a layout has 2 to {MOST_SENSORS} sensors, the kept ones included, and not {count}"
            )
