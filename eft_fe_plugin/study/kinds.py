"""The kinds of damage that a sweep can put at each place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.results.records import JOINT, MASS
from fe_models.arrays import Array
from fe_models.model.damage import MassGain, StiffnessLoss, ThicknessLoss
from fe_models.model.growth import CentralCrack, GrowingDebond, GrowingDelamination
from fe_models.model.laminates import ShellSection
from fe_models.model.scenario import Alteration
from fe_models.model.sections import BeamSection
from fe_models.model.structure import Model, Section


class SweptKind(NamedTuple):
    """A kind of damage that elements can suffer.

    Attributes:
        make: from the elements, the loss, and the ``key`` of [sweep] that belongs to this kind, if there is one.
        wording: follows the size of a patch, as in "2% that thins".
        suits, noun: (elements,) which of a model can suffer it, and what one of those is called.
        place: what its patches are called, if they are not those of the whole structure.
    """

    make: Callable[..., Alteration]
    wording: str = ""
    suits: Callable[[Model], Array] = lambda model: model.present
    noun: str = "element"
    place: str = "patch"
    key: str | None = None


def _with_section(test: Callable[[Section], bool]) -> Callable[[Model], Array]:
    return lambda model: np.array([*map(test, model.sections), False])[model.section_index]


def _can_thin(section: Section) -> bool:
    return isinstance(section, ShellSection) or (
        isinstance(section, BeamSection) and section.profile.shape != "general"
    )


def _can_crack(section: Section) -> bool:
    return (
        isinstance(section, BeamSection)
        and section.profile.shape in ("rectangle", "box")
        and not section.truss
    )


def _is_layered(section: Section) -> bool:
    return type(section) is ShellSection and len(section.plies) > 1


def _is_tied(model: Model) -> Array:
    nodes = np.concatenate([np.empty(0, int), *(tie.nodes for tie in model.ties if len(tie.nodes) > 1)])
    return np.asarray(model.present & np.isin(model.mesh.cells, nodes).any(1))


SWEPT_KINDS = {
    "stiffness": SweptKind(StiffnessLoss),
    "thickness": SweptKind(
        ThicknessLoss, " that thins", _with_section(_can_thin), "shell or shaped beam element"
    ),
    MASS: SweptKind(MassGain, " that grows heavier by the loss"),
    "crack": SweptKind(
        CentralCrack,
        " with a crack as deep as the loss",
        _with_section(_can_crack),
        "rectangle or box beam element",
        "beam patch",
        "face",
    ),
    "delamination": SweptKind(
        GrowingDelamination,
        " of which the loss is delaminated",
        _with_section(_is_layered),
        "layered shell element",
        "layered patch",
        "interface",
    ),
    "debond": SweptKind(
        GrowingDebond, " of whose bond the loss lets go", _is_tied, "tied element", "tied patch"
    ),
}

# What localisation compares, and at which losses. A stiff joint shows only once nearly all of it has gone, and
# ice or equipment may weigh several times as much as the part that carries it.
COMPARED_LOSSES = {
    "stiffness": (0.1, 0.5, 0.9),
    "thickness": (0.08, 0.35, 0.7),
    MASS: (0.3, 1.0, 2.5, 6.0),
    JOINT: (0.2, 0.45, 0.7, 0.9, 0.99, 0.999),
    "debond": (0.3, 0.6, 0.95),
}
OTHER_LOSSES = 0.2, 0.5, 0.8
