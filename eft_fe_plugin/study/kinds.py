"""The kinds of damage that a sweep can put at each place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.results.records import MASS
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
        wording: follows the size of a patch, as in "2% of the area that thins".
        suits, noun: (elements,) which of a model can suffer it, and what one of those is called.
        own_patches: what its patches are called, if they are not those of the whole structure.
    """

    make: Callable[..., Alteration]
    wording: str = ""
    suits: Callable[[Model], Array] = lambda model: model.present
    noun: str = "element"
    own_patches: str | None = None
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
    MASS: SweptKind(MassGain, " (a loss is added mass, as a share of the patch's own)"),
    "crack": SweptKind(
        CentralCrack,
        " (a loss is the depth of a crack)",
        _with_section(_can_crack),
        "rectangle or box beam element",
        "beam patch",
        "face",
    ),
    "delamination": SweptKind(
        GrowingDelamination,
        " (a loss is the share that delaminates)",
        _with_section(_is_layered),
        "layered shell element",
        "layered patch",
        "interface",
    ),
    "debond": SweptKind(
        GrowingDebond,
        " (a loss is the share of the bond that lets go)",
        _is_tied,
        "tied element",
        "tied patch",
    ),
}
