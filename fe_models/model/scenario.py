"""States of a structure, each as a few alterations of the intact model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Protocol

import numpy as np

from fe_models.errors import InputError, unknown, within
from fe_models.model.connections import DOFS, dof_numbers
from fe_models.model.selectors import Selector
from fe_models.model.structure import Model


class Alteration(Protocol):
    """Anything that turns a model into a changed one: damage, or a property that wanders.

    A dataclass may name the field that sets its size in a class variable ``severity``. Scenarios that differ
    in that field alone are then solved together.
    """

    def apply(self, model: Model) -> Model: ...


class StiffnessScaling(ABC):
    """The stiffness of some elements is scaled. Solvers take this one without comparing two models."""

    @property
    @abstractmethod
    def scaled(self) -> tuple[Selector, float]:
        """The elements, and the fraction that their stiffness gains."""

    def apply(self, model: Model) -> Model:
        elements, gain = self.scaled
        rows = elements.elements(model.mesh, model.present)
        return model.assigned(rows, stiffness_factor=model.stiffness_factor[rows] * (1 + gain))


class SpringScaling(ABC):
    """The stiffness of the springs of one name is scaled."""

    @property
    @abstractmethod
    def scaled(self) -> tuple[str, Sequence[str], float]:
        """The name, the directions, and the fraction that their stiffness gains."""

    def apply(self, model: Model) -> Model:
        return scale_springs(model, *self.scaled)


def scale_springs(model: Model, name: str, directions: Sequence[str], gain: float) -> Model:
    named = [spring for spring in model.springs if spring.name == name]
    if not named:
        raise unknown("spring", name, {spring.name for spring in model.springs})
    struck = np.isin(range(len(DOFS)), dof_numbers(directions))
    if not any(spring.stiffness[struck].any() for spring in named):
        raise InputError(f"the spring {name!r} has no stiffness in {', '.join(directions)}")
    factors = np.where(struck, 1 + gain, 1)
    springs = (replace(s, stiffness=s.stiffness * factors) if s.name == name else s for s in model.springs)
    return replace(model, springs=tuple(springs))


@dataclass(frozen=True)
class Scenario:
    """A named state of the structure: any number of alterations, applied in order."""

    name: str
    damage: Sequence[Alteration] = ()

    def apply(self, model: Model) -> Model:
        with within(f"scenario {self.name!r}"):
            for alteration in self.damage:
                model = alteration.apply(model)
        return model

    @property
    def sole_alteration(self) -> Alteration | None:
        """None unless there is exactly one."""
        return self.damage[0] if len(self.damage) == 1 else None

    @property
    def family(self) -> tuple[object, ...] | None:
        """Equal for scenarios that differ only in the severity of their one alteration; else None."""
        only = self.sole_alteration
        severity = getattr(only, "severity", None)
        if severity is None or not is_dataclass(only):
            return None
        return type(only), *(getattr(only, field.name) for field in fields(only) if field.name != severity)


def are_same(first: tuple[object, ...], second: tuple[object, ...]) -> bool:
    """Equality, where values that hold arrays count as different unless they are one object."""
    try:
        return first == second
    except ValueError:
        return False


def families(scenarios: Iterable[Scenario]) -> Iterator[list[Scenario]]:
    """The scenarios in their order, with each run of one family together."""
    run: list[Scenario] = []
    previous = None
    for scenario in scenarios:
        family = scenario.family
        if run and (family is None or previous is None or not are_same(family, previous)):
            yield run
            run = []
        run.append(scenario)
        previous = family
    if run:
        yield run
