"""The properties of a healthy structure that wander, each as a scenario one standard deviation up."""

from collections.abc import Iterator

import numpy as np

from eft_fe_plugin.study.schema import Variability
from fe_models import InputError, Model, Scenario, Selector
from fe_models.model.damage import MassGain
from fe_models.model.patches import equal_parts, own_coordinates
from fe_models.model.scenario import Alteration
from fe_models.model.variation import MassVariation, ModulusVariation, SpringVariation


def varied_scenarios(model: Model, table: Variability) -> list[Scenario]:
    return [Scenario(f"variability {i}", (change,)) for i, change in enumerate(_changes(model, table), 1)]


def _changes(model: Model, table: Variability) -> Iterator[Alteration]:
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
        yield from (ModulusVariation(region, table.young) for region in regions)
    if table.density:
        yield from (MassGain(region, table.density) for region in regions)
    if table.masses:
        yield from (MassVariation(position, table.masses) for position in range(len(model.masses)))
    if table.springs:
        yield from (
            SpringVariation(name, table.springs) for name in dict.fromkeys(s.name for s in model.springs)
        )
