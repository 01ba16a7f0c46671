"""The recipes of docs/architecture.md, followed step by step."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import ClassVar

import numpy as np
import pytest
from pydantic import create_model
from structures import STEEL, cantilever_plate, frequencies
from test_reanalysis import assert_as_in_full

from eft_fe_plugin import Study
from eft_fe_plugin.study.kinds import SWEPT_KINDS, SweptKind
from eft_fe_plugin.study.scenarios import LISTED_KINDS, ListedKind, damage_of
from eft_fe_plugin.study.schema import DamageTable
from fe_models import Material, Mesh, Model, Scenario, Selector, StiffnessLoss
from fe_models.elements.registry import ELEMENTS, Element
from fe_models.elements.restating import Restated
from fe_models.elements.system import system_of
from fe_models.model.cells import TETRA
from fe_models.solvers.bundled import BuiltinSolver


@dataclass(frozen=True)
class Rot:
    """The elements lose stiffness, and soak up water."""

    elements: Selector
    loss: float
    severity: ClassVar[str] = "loss"

    def apply(self, model):
        rows = self.elements.elements(model.mesh, model.present)
        return model.assigned(
            rows,
            stiffness_factor=model.stiffness_factor[rows] * (1 - self.loss),
            mass_factor=model.mass_factor[rows] * (1 + self.loss**2),
        )


def test_a_new_kind_of_damage_is_reanalysed():
    scenarios = [Scenario("", [Rot(Selector(x=(0.2, 0.4)), loss)]) for loss in (0.1, 0.3, 0.6)]
    assert assert_as_in_full(BuiltinSolver(cantilever_plate(10, 6)), scenarios) == {"davidson": 3}


def test_a_new_kind_of_damage_can_be_listed(monkeypatch):
    kind = ListedKind({"elements": ()}, lambda table, loss: Rot(table.elements.selector, loss))
    monkeypatch.setitem(LISTED_KINDS, "rot", kind)
    with_its_key = create_model("WithRot", __base__=DamageTable, rot=(float | None, None))
    table = with_its_key.model_validate({"elements": {"ids": [3]}, "rot": 0.2})
    assert damage_of(table) == Rot(Selector(ids=(3,)), 0.2)


def test_a_new_kind_of_damage_can_be_swept(monkeypatch):
    monkeypatch.setitem(SWEPT_KINDS, "rot", SweptKind(Rot, " that rots"))
    sweep = {"kind": "rot", "losses": [0.2, 0.6], "patch": "element"}
    study = Study.builtin("beam-pinned").changed(sweep=sweep, scenarios=[], measurement={"fits": 4})
    result = study.run()
    rotten = Rot(Selector(ids=(1,)), 0.6).apply(study.model)
    assert result.scenarios[1].frequencies_hz == pytest.approx(frequencies(rotten, 3), rel=1e-6)
    assert len(result.detectability.places) == 50


@dataclass(frozen=True)
class PlainSolid:
    material: Material


def tetrahedron_matrices(model, rows):
    """The constant-strain tetrahedron, for a Poisson's ratio of zero."""
    corners = model.mesh.points[model.mesh.cells[rows, :4]]
    with_ones = np.concatenate([np.ones((len(rows), 4, 1)), corners], axis=2)
    volume = np.abs(np.linalg.det(with_ones))[:, None, None] / 6
    gradient = np.linalg.inv(with_ones)[:, 1:]
    material = model.section(rows[0]).material
    crossed = np.einsum("eja,eib->eaibj", gradient, gradient).reshape(-1, 12, 12)
    stiffness = material.young / 2 * volume * (np.kron(gradient.mT @ gradient, np.eye(3)) + crossed)
    return stiffness, material.density * volume * np.kron((1 + np.eye(4)) / 20, np.eye(3))


def test_a_new_element_with_three_directions(monkeypatch):
    monkeypatch.setitem(ELEMENTS, (PlainSolid, TETRA), Element(tetrahedron_matrices, directions=3))
    count = 40
    points = np.array(list(product(np.linspace(0, 1, count + 1), [0, 0.02], [0, 0.02])))
    cube = [np.cumsum([0, *steps]) for steps in permutations([4, 2, 1])]
    mesh = Mesh.from_cells(points, [("tetra", 4 * i + nodes) for i in range(count) for nodes in cube])
    bar = Model.on(mesh).with_section(
        np.arange(6 * count), PlainSolid(Material(STEEL.young, 0, STEEL.density))
    )
    bar = bar.with_support(Selector(x=0.0)).with_support(Selector(), ["uy", "uz"])
    speed = np.sqrt(STEEL.young / STEEL.density)
    assert frequencies(bar, 2) == pytest.approx([speed / 4, 3 * speed / 4], rel=2e-3)
    assert system_of(Restated(bar)).size == 3 * len(points)
    scenarios = [Scenario("", [StiffnessLoss(Selector(x=(0.2, 0.3)), loss)]) for loss in (0.2, 0.7)]
    assert "full" not in assert_as_in_full(BuiltinSolver(bar), scenarios)
