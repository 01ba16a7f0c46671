"""Sensors, put on the nodes of a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from eft_fe_plugin.measured.readers import NOT_SENSORS
from eft_fe_plugin.measured.table import key
from eft_fe_plugin.results.records import Sensor
from eft_fe_plugin.study.schema import MAX_SENSORS, Direction, PlacementTable, Selection, SensorTable
from fe_models import InputError, Model, Probes
from fe_models.arrays import Array, unit
from fe_models.errors import listing, within


def directions_at(model: Model, nodes: Array, direction: Direction) -> Array:
    """(nodes, 3) unit vectors; zero where "normal" is asked for off the shells and solids."""
    if not isinstance(direction, str):
        return np.tile(unit(direction), (len(nodes), 1))
    sign, name = -1 if direction[0] == "-" else 1, direction.lstrip("+-")
    vectors = model.normals_at(nodes) if name == "normal" else np.eye(3)[["xyz".index(name)] * len(nodes)]
    return np.asarray(sign * vectors + 0.0)


def sensor_at(model: Model, name: str, node: int, direction: Array) -> Sensor:
    at = model.mesh.points[node].tolist()
    return Sensor(name=name, node=int(model.mesh.node_ids[node]), at=at, direction=direction.tolist())


def probes_of(model: Model, sensors: Sequence[Sensor]) -> Probes:
    nodes = model.mesh.rows("node", [sensor.node for sensor in sensors])
    return Probes(nodes, np.reshape([sensor.direction for sensor in sensors], (-1, 3)))


def allowed_nodes(model: Model, table: PlacementTable) -> Array:
    """Sorted rows of the nodes where [placement] lets a sensor go."""
    mesh = model.mesh
    nodes = np.intersect1d(table.candidates.selector.nodes(mesh), model.outer_nodes)
    if mesh.is_solid.any():  # a remote point lies in the air
        nodes = np.intersect1d(nodes, mesh.nodes_of(model.present))
    for region in [table.forbidden] if isinstance(table.forbidden, Selection) else table.forbidden:
        nodes = np.setdiff1d(nodes, region.selector.nodes(mesh))
    return nodes


def place_sensors(model: Model, tables: Sequence[SensorTable]) -> list[Sensor]:
    mesh, usable = model.mesh, model.outer_nodes
    sensors: dict[str, Sensor] = {}
    for i, table in enumerate(tables, 1):
        with within(f"sensor {table.name!r}" if table.name else f"sensors #{i}"):
            table.one_of("at", "node", "nodes")
            if table.at is not None:
                nodes = np.array([_nearest(model, usable, np.array(table.at))])
            else:
                nodes = (
                    table.nodes.selector.nodes(mesh) if table.nodes else mesh.rows("node", [table.node or 0])
                )
            inner = np.isin(nodes, model.moving_nodes) & ~np.isin(nodes, usable)
            if inner.all():
                raise InputError(
                    f"{mesh.name_nodes(nodes)}: inside a solid or a bond; choose the outer surface"
                )
            nodes = nodes[~inner]
            if len(sensors) + len(nodes) > MAX_SENSORS:
                raise InputError(f"there are more sensors than the limit of {MAX_SENSORS}")
            loose = ~np.isin(nodes, usable)
            if loose.any():
                raise InputError(
                    f"{mesh.name_nodes(nodes[loose])}: not part of the structure; choose another"
                )
            directions = directions_at(model, nodes, table.direction)
            if not directions.any(1).all():
                raise InputError(
                    "the direction is zero, or there is no surface to be normal to; give x, y or z"
                )
            for node, direction in zip(nodes, directions):
                name = (table.name or f"s{i}") + (f" {mesh.node_ids[node]}" if table.nodes else "")
                if key(name) in (*sensors, *NOT_SENSORS):
                    raise InputError(
                        "the name is already that of a sensor or of a mode table's column; rename it"
                    )
                sensors[key(name)] = sensor_at(model, name, int(node), direction)
    return list(sensors.values())


def idle_sensors(model: Model, sensors: Sequence[Sensor]) -> Iterator[str]:
    """Notes on sensors that add nothing to the others."""
    probes, first = probes_of(model, sensors), dict[tuple[float, ...], str]()
    held = ~np.any((np.abs(probes.coefficients) > 1e-9) & ~model.fixed[probes.nodes, :3], axis=1)
    if held.any():
        names = (sensor.name for sensor, still in zip(sensors, held) if still)
        yield f"a support holds the {listing('sensor', names)}, so only noise is read"
    for sensor in sensors:
        other = first.setdefault((sensor.node, *sensor.direction), sensor.name)
        if other != sensor.name:
            yield f"the sensors {other} and {sensor.name} both went to node {sensor.node}; refine the mesh"


def _nearest(model: Model, usable: Array, at: Array) -> int:
    """A sensor may lie off a node by about an element, or by a fiftieth of the model."""
    mesh = model.mesh
    distances = np.linalg.norm(mesh.points[usable] - at, axis=1)
    node = int(usable[distances.argmin()])
    around = mesh.corners[(mesh.cells == node).any(1)]
    reach = np.linalg.norm(mesh.points[around[around >= 0]] - mesh.points[node], axis=1).max(initial=0)
    if distances.min() > max(0.6 * reach, 0.02 * mesh.span):
        target = "outer surface" if mesh.is_solid.any() else "mesh"
        raise InputError(
            f"{at.tolist()} lies {distances.min():.3g} from the {target}, whose nearest node is "
            f"{mesh.node_ids[node]} at {mesh.points[node].round(6).tolist()}; check the position and its units"
        )
    return node
