"""The scenarios of a sweep: one kind of damage at every place, and at several losses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eft_fe_plugin.results.records import JOINT, percent
from eft_fe_plugin.study.kinds import SWEPT_KINDS
from eft_fe_plugin.study.schema import MAX_SCENARIOS, Patch, SweepTable
from fe_models.arrays import Array
from fe_models.errors import InputError, unknown, within
from fe_models.model import patches
from fe_models.model.connections import DOFS
from fe_models.model.damage import SpringLoss, TieLoss
from fe_models.model.naming import components_of
from fe_models.model.scenario import Alteration, Scenario
from fe_models.model.selectors import Selector
from fe_models.model.structure import Model


@dataclass(frozen=True)
class Place:
    """Element rows that are damaged together, or else the spring or the tie of this name.

    Attributes:
        kind, option: among `SWEPT_KINDS`, and the value of its key in [sweep].
        direction: the only one in which a spring weakens, if not all.
    """

    name: str
    rows: Array
    spring: str | None = None
    tie: str | None = None
    kind: str = "stiffness"
    option: str | int | None = None
    direction: str | None = None

    def scenarios(self, model: Model, losses: Sequence[float]) -> Iterator[Scenario]:
        elements = Selector(ids=tuple(model.mesh.element_ids[self.rows].tolist()))
        return (Scenario(self.at(loss), (self._damage(elements, loss),)) for loss in losses)

    def _damage(self, elements: Selector, loss: float) -> Alteration:
        if self.spring is not None:
            return SpringLoss(self.spring, loss, [self.direction] if self.direction else DOFS)
        if self.tie is not None:
            return TieLoss(self.tie, loss)
        return SWEPT_KINDS[self.kind].make(elements, loss, *([] if self.option is None else [self.option]))

    def at(self, loss: float) -> str:
        return f"{self.name}, loss {loss:.10g}"

    def centre(self, model: Model) -> Array:
        if self.kind != JOINT:
            return np.asarray(model.mesh.centroids[self.rows].mean(0))
        nodes = [node for spring in model.springs if spring.name == self.spring for node in spring.nodes]
        nodes += [node for tie in model.ties if tie.name == self.tie for node in tie.nodes]
        return np.asarray(model.mesh.points[nodes].mean(0))


@dataclass(frozen=True)
class Sweep:
    """Every place at every loss, or else ``draws`` of a place and a loss. ``size`` describes the places."""

    model: Model
    places: list[Place]
    losses: tuple[float, ...]
    size: str
    draws: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, model: Model, table: SweepTable, seed: int = 0) -> Sweep:
        with within("sweep"):
            _check_keys(table)
            places, size = places_of(model, table)
            sweep = cls(model, places, tuple(sorted(set(table.losses))), size, table.random, seed)
            if not places:
                noun = table.patch or "named spring or tie"
                raise InputError(f"the selection holds no {noun}; choose another kind of patch or of damage")
            if len(sweep) > MAX_SCENARIOS:
                raise InputError(f"{len(sweep):,} scenarios are past the limit of {MAX_SCENARIOS:,}")
            return sweep

    def __len__(self) -> int:
        return self.draws or len(self.places) * len(self.losses)

    def __iter__(self) -> Iterator[Scenario]:
        if self.draws is None:
            for place in self.places:
                yield from place.scenarios(self.model, self.losses)
        rng = np.random.default_rng(self.seed)
        for draw in range(self.draws or 0):
            place = self.places[rng.integers(len(self.places))]
            loss = rng.uniform(self.losses[0], self.losses[-1])
            (scenario,) = place.scenarios(self.model, [float(f"{loss:.4g}")])
            yield Scenario(f"draw {draw + 1}: {scenario.name}", scenario.damage)

    @property
    def names(self) -> list[str]:
        if self.draws is not None:
            return [scenario.name for scenario in self]
        return [place.at(loss) for place in self.places for loss in self.losses]

    @cached_property
    def centres(self) -> Array:
        return np.array([place.centre(self.model) for place in self.places])

    @cached_property
    def owners(self) -> Array:
        """(elements,) of the places that hold each element, the one with the nearest centre; else -1."""
        rows = np.concatenate([place.rows for place in self.places])
        place = np.repeat(np.arange(len(self.places)), [len(place.rows) for place in self.places])
        farthest_first = np.argsort(
            -np.linalg.norm(self.model.mesh.centroids[rows] - self.centres[place], axis=1)
        )
        owners = np.full(len(self.model.mesh.cells), -1)
        owners[rows[farthest_first]] = place[farthest_first]
        return owners

    def weights(self, by_element: Array | float = 1.0) -> Array:
        """(places,) shares of the swept length, area or volume. Places that overlap share their elements."""
        if self.places[0].kind == JOINT:
            return np.full(len(self.places), 1 / len(self.places))
        mesh = self.model.mesh
        cover = np.bincount(np.concatenate([place.rows for place in self.places]), minlength=len(mesh.cells))
        share = self.model.weights * by_element / np.maximum(cover, 1)
        weights = np.array([share[place.rows].sum() for place in self.places])
        if not weights.any():
            raise InputError("every swept element has a weight of zero")
        return np.asarray(weights / weights.sum())


def _check_keys(table: SweepTable) -> None:
    for kind in table.kind, *(table.compare or ()):
        if kind not in (*SWEPT_KINDS, JOINT):
            raise unknown("kind", kind, [*SWEPT_KINDS, JOINT])
    if table.patch == "spring" and table.kind not in ("stiffness", JOINT):
        raise InputError(f"a spring has no {table.kind}; delete the key kind")
    if table.kind == JOINT and table.patch not in (None, "spring"):
        raise InputError("each named spring or tie is one joint; delete the key patch")
    for name, other in SWEPT_KINDS.items():
        if other.key and name != table.kind and getattr(table, other.key) is not None:
            raise InputError(f'{other.key} goes with kind = "{name}"; delete it')


def joints_of(model: Model) -> list[Place]:
    none = np.empty(0, int)
    springs = dict.fromkeys(spring.name for spring in model.springs)
    return [
        *(Place(f"spring {name}", none, spring=name, kind=JOINT) for name in springs),
        *(Place(f"tie {tie.name}", none, tie=tie.name, kind=JOINT) for tie in model.ties),
    ]


def places_of(model: Model, table: SweepTable) -> tuple[list[Place], str]:
    """With their size in words."""
    if table.patch == "spring":
        return [joint for joint in joints_of(model) if joint.spring is not None], "one spring"
    if table.kind == JOINT:
        return joints_of(model), "one joint"
    kind = SWEPT_KINDS[table.kind]
    suited = model.present & kind.suits(model)
    if not suited.any():
        raise InputError(f"the model has no {kind.noun}; choose another kind")
    rows = table.elements.selector.elements(model.mesh, suited, kind.noun)
    places, size = _patches(model, rows, table.patch or Patch(), kind.own_patches or "patch")
    option = getattr(table, kind.key) if kind.key else None
    return [replace(place, kind=table.kind, option=option) for place in places], size + kind.wording


def _patches(model: Model, rows: Array, patch: str | Patch, noun: str) -> tuple[list[Place], str]:
    mesh = model.mesh
    if patch == "element":
        return [
            Place(f"element {n}", rows[i : i + 1]) for i, n in enumerate(mesh.element_ids[rows])
        ], "one element"
    if isinstance(patch, str):
        found, noun, size = patches.by_member(model, rows), "member", "one member"
    elif patch.one_of("share", "radius", "sets", required=False) == "sets":
        among = np.isin(np.arange(len(mesh.cells)), rows)
        return [Place(name, Selector(set=name).elements(mesh, among)) for name in patch.sets or ()], "one set"
    elif patch.radius:
        found = patches.by_radius(model, rows, patch.radius)
        size = f"a radius of {patch.radius:g}"
    else:
        found = patches.by_share(model, rows, patch.share or patches.DEFAULT_SHARE, patch.overlap)
        size = " or ".join(
            _typical_share(model, found, dimension)
            for dimension in np.unique(mesh.dimensions[rows])[::-1].tolist()
        )
    names = [f"{noun} {i}" for i in range(1, len(found) + 1)]
    if noun == "member":
        names = [f"member of element {mesh.element_ids[part].min()}" for part in found]
    if model.source is not None:
        names = [
            f"{name} in {owner}" if owner else name for name, owner in zip(names, components_of(model, found))
        ]
    return [Place(name, part) for name, part in zip(names, found)], size


def _typical_share(model: Model, found: list[Array], dimension: int) -> str:
    mesh = model.mesh
    typical = np.median([mesh.sizes[rows].sum() for rows in found if mesh.dimensions[rows[0]] == dimension])
    share = typical / mesh.sizes[model.present & (mesh.dimensions == dimension)].sum()
    return f"{percent(share)} of the {('length', 'area', 'volume')[dimension - 1]}"
