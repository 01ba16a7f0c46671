"""Every kind of damage as a sweep, removals without a full solve, and localisation that weighs the kinds."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import studies
from hypothesis import given, settings
from hypothesis import strategies as st
from structures import ROOT, beam, cantilever_plate, frequencies, wing_box
from test_reanalysis import MODES, assert_as_in_full, linked, solver_for
from tied import doubled_plate

from eft_fe_plugin import Result, Study, sweep
from fe_models import InputError, Probes, Removal, Scenario, Selector, SpringLoss, ThicknessLoss
from fe_models.solvers.bundled import BuiltinSolver


@cache
def bonded():
    return BuiltinSolver(doubled_plate()[0].with_support(Selector(set="first", x=0.0)))


@pytest.mark.parametrize(
    ("kind", "solver"),
    [
        *(
            (kind, lambda: solver_for("large and linked"))
            for kind in ("thickness", "mass", "crack", "delamination", "joint")
        ),
        ("debond", bonded),
        ("joint", bonded),
    ],
)
def test_each_kind_is_swept_without_a_full_solve(kind, solver):
    swept = Study.from_dict({"sweep": {"kind": kind, "losses": [0.1, 0.5, 0.8]}}, solver().model).sweep
    scenarios = list(replace(swept, places=swept.places[len(swept.places) // 3 :][:1]))
    assert not assert_as_in_full(solver(), scenarios)["full"]
    mildest, severest = (frequencies(scenario.apply(solver().model)) for scenario in scenarios[::2])
    assert (severest / mildest).min() < 1 - 1e-7


def test_a_swept_mass_is_a_share_of_the_place_and_a_swept_crack_is_the_listed_one(tmp_path):
    model = beam(10).with_support(ROOT)

    def hertz(**tables):
        return (
            Study.from_dict(tables | {"sensors": studies.along_z([0.5, 1])}, model)
            .simulate()
            .states.frequencies
        )

    intact, heavier = hertz(sweep={"kind": "mass", "patch": {"share": 1}, "losses": [0.44]})
    assert intact / heavier == pytest.approx(1.2)
    swept = {"kind": "crack", "elements": {"ids": [3]}, "losses": [0.4], "face": "-y"}
    listed = [{"name": "crack", "damage": [{"crack": 0.4, "at": [0.25, 0, 0], "face": "-y"}]}]
    assert hertz(sweep=swept) == pytest.approx(hertz(scenarios=listed), rel=1e-7)
    with (sweep(Study.from_dict({"sweep": swept}, model), tmp_path) / "scenarios.csv").open() as file:
        assert [row["loss"] for row in csv.DictReader(file)] == ["0.4"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"kind": "rust"}, "kind 'rust'"),
        ({"compare": ["mas"]}, "kind 'mas'"),
        ({"kind": "crack"}, "rectangle or box beam"),
        ({"kind": "delamination"}, "layered shell"),
        ({"kind": "debond"}, "tied element"),
        ({"kind": "joint"}, "no named spring or tie"),
        ({"kind": "joint", "patch": "element"}, "delete the key patch"),
        ({"face": "+y"}, 'face goes with kind = "crack"'),
    ],
)
def test_a_kind_that_the_model_cannot_suffer_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        _ = Study.from_dict({"sweep": table}, cantilever_plate(4, 3)).sweep


def test_thinning_that_brings_a_panel_into_resonance():
    solver = BuiltinSolver(wing_box(36, 8, 2, 9, 0.02))
    patch = Selector(near=(3, 0.75, 0.25), radius=0.7, z=(0, 1))
    scenarios = [Scenario("", [ThicknessLoss(patch, loss)]) for loss in (0.5, 0.9)]
    assert assert_as_in_full(solver, scenarios) == {"local": 2}


@pytest.mark.parametrize("name", ["plate", "large and free", "triangles"])
@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), size=st.integers(1, 14))
def test_a_removal_is_as_in_full_or_is_refused_alike(name, seed, size):
    solver, rng = solver_for(name), np.random.default_rng(seed)
    centroids, probes = solver.model.mesh.centroids, Probes.at(np.array([0]))
    nearest = np.argsort(np.linalg.norm(centroids - rng.choice(centroids), axis=1))[: 2 * size]
    scenario = Scenario("hole", [Removal(Selector(ids=tuple(rng.choice(nearest, size, replace=False) + 1)))])
    try:
        full = solver.solve_in_full(scenario, MODES, probes)
    except InputError:
        with pytest.raises(InputError, match="scenario 'hole' leaves"):
            list(solver.solve([scenario], MODES, probes))
    else:
        (fast,) = solver.solve([scenario], MODES, probes)
        assert np.sort(fast.frequencies) == pytest.approx(np.sort(full.frequencies), rel=1e-6)


def test_a_hole_and_a_lost_spring_need_no_full_solve():
    hole = Scenario("", [Removal(Selector(near=(0.4, 0.3, 0), radius=0.1))])
    assert assert_as_in_full(solver_for("plate"), [hole]) == {"local": 1}
    propped = BuiltinSolver(beam(30).with_support(ROOT).with_spring("prop", Selector(x=1.0), {"uz": 300.0}))
    gone = [Scenario("", [Removal("prop")]), Scenario("", [SpringLoss("prop", 1.0)])]
    assert assert_as_in_full(propped, gone) == {"local": 2}


@pytest.mark.parametrize(
    ("model", "damage"),
    [
        (cantilever_plate(30, 18), Removal(Selector(x=(0.5, 0.53)))),
        (beam(30).with_support(ROOT), Removal(Selector(ids=(12,)))),
        (linked(), SpringLoss("root", 1.0, ["uz"])),
    ],
)
def test_what_sets_a_part_free_is_refused(model, damage):
    with pytest.raises(InputError, match=r"leaves a (loose part|mechanism)"):
        list(BuiltinSolver(model).solve([Scenario("cut", [damage])], MODES, Probes.at(np.array([0]))))


def test_ice_on_a_mast_is_no_weak_leg():
    result = Study.builtin("tower").changed(measurement={"fits": 2}, sweep={"losses": [0.2, 0.6, 0.9]}).run()
    located = {scenario.name: scenario.location for scenario in result.scenarios[: result.listed]}
    ice = located["ice on top"]
    assert ice.explained and ice.kinds["mass"] > 0.95
    assert ice.candidates[0].centre[2] > 20
    assert "Its kind: added mass" in str(ice)
    for name in "soft footing", "corroded leg":  # six sensors cannot tell the one from the other
        assert {c.place for c in located[name].candidates} == {"spring footing NE", "member of element 1"}
    assert Result.model_validate_json(result.as_json()).as_json() == result.as_json()


def rusty_beam(**sweep):
    scenarios = [{"name": "rust", "damage": [{"elements": {"ids": [14]}, "thickness_loss": 0.2}]}]
    study = studies.with_sensors("beam-clamped-pinned", 8)
    return (
        study.changed(scenarios=scenarios, sweep=sweep, measurement={"fits": 2}).run().scenarios[0].location
    )


@pytest.mark.parametrize("kind", ["stiffness", "thickness", "mass", "crack"])
def test_thinning_is_told_by_place_kind_and_size_whatever_is_swept(kind):
    location = rusty_beam(kind=kind)
    best = location.candidates[0]
    assert (location.kind, best.place, best.causes[0].kind) == ("thickness", "patch 14", "thickness")
    assert best.causes[0].interval[0] < 0.2 < best.causes[0].interval[1] < 0.3
    assert sum(location.kinds.values()) == pytest.approx(1)
    assert sum(cause.probability for cause in best.causes) == pytest.approx(best.probability)


def test_the_kinds_to_compare_can_be_chosen():
    assert list(rusty_beam(compare=[]).kinds) == ["stiffness"]
    assert set(rusty_beam(compare=["crack"]).kinds) == {"stiffness", "crack"}


@pytest.mark.parametrize("kind", ["stiffness", "thickness", "mass"])
def test_the_set_holds_the_place_even_if_the_model_is_wrong(kind):
    simulation = studies.locating(studies.fine_beam(held_at_tip=False))
    holds, share, of_kind, sized = studies.localisation(simulation, kind, 100)
    assert holds > 0.85 and share < 0.1 and of_kind > 0.8 and sized > 0.85
    assert studies.localisation(simulation, kind, 100, model_error=0.1)[0] > 0.8
