"""The further sweeps that localisation weighs against a study's own: other kinds of damage, at a few losses each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eft_fe_plugin.results.records import JOINT, MASS
from eft_fe_plugin.study.kinds import SWEPT_KINDS
from eft_fe_plugin.study.schema import SweepTable
from eft_fe_plugin.study.sweep import Place, Sweep, joints_of, places_of
from fe_models.arrays import Array
from fe_models.model.connections import DOFS
from fe_models.model.structure import Model

# The kinds that are compared by default, with their losses. A stiff joint shows only once nearly all of it has
# gone, and ice or equipment may weigh several times as much as the part that carries it.
USUAL = {
    "stiffness": (0.1, 0.5, 0.9),
    "thickness": (0.08, 0.35, 0.7),
    MASS: (0.3, 1.0, 2.5, 6.0),
    JOINT: (0.2, 0.45, 0.7, 0.9, 0.99, 0.999),
    "debond": (0.3, 0.6, 0.95),
}
OTHER_LOSSES = 0.2, 0.5, 0.8
FAR_REACHING = (
    MASS,
    JOINT,
)  # their losses go beyond those of a map, so they are added to a sweep of their own kind too
MOST_PLACES = 500  # a finer sweep is compared with other kinds on the default patches


def compared_sweeps(sweep: Sweep, table: SweepTable, kinds: Sequence[str]) -> list[Sweep]:
    """One for each of these ``kinds`` that the swept elements can suffer. Places of the same name are one place."""
    model, own, patches = sweep.model, sweep.places[0].kind, _common_patches(sweep, table)
    swept, sweeps = table.elements.selector.elements(model.mesh, model.present), []
    for kind in dict.fromkeys(kinds):
        if kind == own and kind not in FAR_REACHING:
            continue
        if kind == JOINT:
            places = joints_of(model) + _one_direction_each(model)
        elif SWEPT_KINDS[kind].own_patches is None:
            suits = SWEPT_KINDS[kind].suits(model)
            places = [
                Place(one.name, one.rows[suits[one.rows]], kind=kind)
                for one in patches
                if suits[one.rows].any()
            ]
        elif SWEPT_KINDS[kind].suits(model)[swept].any():
            places, _ = places_of(model, SweepTable(elements=table.elements, kind=kind))
        else:
            places = []
        if places:
            sweeps.append(Sweep(model, places, USUAL.get(kind, OTHER_LOSSES), ""))
    return sweeps


def _common_patches(sweep: Sweep, table: SweepTable) -> list[Place]:
    """The sweep's own places, unless they are too many or suit its kind alone; else the default patches."""
    own = sweep.places[0].kind
    if own != JOINT and SWEPT_KINDS[own].own_patches is None and len(sweep.places) <= MOST_PLACES:
        return sweep.places
    patches, _ = places_of(sweep.model, SweepTable(elements=table.elements))
    if {place.name for place in patches} & {place.name for place in sweep.places}:
        return [replace(place, name=f"default {place.name}") for place in patches]
    return patches


def _one_direction_each(model: Model) -> list[Place]:
    """A bolt that loosens or a footing that settles may give way in one direction alone."""
    stiff: dict[str, Array] = defaultdict(lambda: np.zeros(len(DOFS), bool))
    for spring in model.springs:
        stiff[spring.name] |= spring.stiffness > 0
    places = [
        Place(f"spring {name}", np.empty(0, int), spring=name, kind=JOINT, direction=DOFS[direction])
        for name, directions in stiff.items()
        if directions.sum() > 1
        for direction in np.flatnonzero(directions).tolist()
    ]
    return places if len(places) <= MOST_PLACES else []
