"""The properties of a healthy structure that wander, each as a scenario one standard deviation up."""

from collections.abc import Iterator

import numpy as np

from eft_fe_plugin.study.schema import Variability
from fe_models import AddedMass, InputError, Model, Scenario, Selector, SpringLoss, StiffnessLoss
from fe_models.damage import Damage, DensityChange
from fe_models.patches import equal_parts, own_coordinates


def varied_scenarios(model: Model, table: Variability) -> list[Scenario]:
    return [Scenario(f"variability {i}", (change,)) for i, change in enumerate(_changes(model, table), 1)]


def _changes(model: Model, table: Variability) -> Iterator[Damage]:
    mesh = model.mesh
    if isinstance(table.regions, int):
        places = own_coordinates(model, mesh.centroids)
        parts = equal_parts(places, model.weights, np.flatnonzero(model.present), table.regions)
        regions = [Selector(ids=tuple(mesh.element_ids[rows].tolist())) for rows in parts]
    else:
        regions = [region.selector for region in table.regions]
    for name in "masses", "springs":
        if getattr(table, name) and not getattr(model, name):
            raise InputError(f"variability.{name}: the model has no {name}; delete the key")
    if table.young:
        yield from (StiffnessLoss(region, -table.young) for region in regions)
    if table.density:
        yield from (DensityChange(region, 1 + table.density) for region in regions)
    for point in model.masses if table.masses else ():
        yield AddedMass(Selector(ids=(int(mesh.node_ids[point.node]),)), table.masses * point.mass)
    if table.springs:
        yield from (SpringLoss(name, -table.springs) for name in dict.fromkeys(s.name for s in model.springs))
