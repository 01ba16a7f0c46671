"""Reanalysed scenarios against full re-solves: frequencies within 1e-6, the change of shape within 0.1%."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structures import ROOT, STEEL, beam, cantilever_plate, frequencies, shaped, shells
from threadpoolctl import threadpool_info, threadpool_limits

from fe_models import (
    ALL,
    AddedMass,
    BeamSection,
    Crack,
    Delamination,
    Material,
    Model,
    Ply,
    Probes,
    Scenario,
    Selector,
    ShellSection,
    SpringLoss,
    StiffnessLoss,
    ThicknessLoss,
    profile,
)  # fmt: skip
from fe_models.catalog.shapes import join, line, plate
from fe_models.model.scenario import StiffnessScaling
from fe_models.pairing import clusters
from fe_models.solvers.bundled import BuiltinSolver
from fe_models.threads import one_blas_thread

MODES = np.arange(6)


def linked(cells=16):
    model = Model.on(
        join(
            plate(1, 0.5, cells, cells // 2),
            line((0, 0.25, 0), (1, 0.25, 0), cells),
            line((1.1, 0, 0), (1.4, 0, 0.2), 4),
        )
    )
    model = model.with_shells(ALL, ShellSection((Ply(STEEL, 0.002), Ply(STEEL, 0.003))))
    model = model.with_beams(ALL, BeamSection(profile("rectangle", 0.01, 0.02), STEEL, (0, 0.01)), (0, 1, 0))
    model = model.with_link("arm", "rigid", Selector(x=1.0, y=(0, 0.2)), Selector(near=(1.1, 0, 0)))
    return model.with_spring("root", ROOT, {"ux": 1e8, "uy": 1e8, "uz": 1e6, "ry": 1e3})


MODELS = {
    "plate": lambda: cantilever_plate(30, 18),
    "dome": lambda: shaped("dome", 24, 20, thickness=0.002),
    "free square": lambda: shells(join(plate(1, 1, 8, 8, "quad8")), 0.01),
    "triangles": lambda: shaped("warped", 16, 8, "triangle"),
    "tube": lambda: beam(30, shape=("tube", 0.02, 0.002)).with_support(ROOT),
    "free beam": lambda: beam(40, shape=("rectangle", 0.0102, 0.01)),
    "linked": linked,
    "large and linked": lambda: linked(40),
    "large and free": lambda: shells(join(plate(1, 1, 24, 24)), 0.004),
}


@cache
def solver_for(name):
    return BuiltinSolver(MODELS[name]())


def assert_as_in_full(solver, scenarios, probes=None, every=1):
    """Also gives how many scenarios each method solved, since a fall-back would hide a broken one."""
    probes = probes or Probes.at(np.arange(len(solver.model.mesh.points)))
    intact = solver.baseline(6).at(MODES, probes)
    before, solved = solver.solved_by.copy(), list(solver.solve(scenarios, MODES, probes))
    methods = solver.solved_by - before
    for scenario, fast in list(zip(scenarios, solved))[::every]:
        full = solver.solve_in_full(scenario, MODES, probes)
        assert np.sort(fast.frequencies) == pytest.approx(np.sort(full.frequencies), rel=1e-6)
        for group in clusters(intact.frequencies, 1e-6):
            # Within a repeated mode only the subspace is defined, so compare the shapes as turned onto each other.
            def off(shapes, target=full.shapes[group], group=group):
                u, _, vt = np.linalg.svd(target @ shapes[group].T)
                return np.linalg.norm(u @ vt @ shapes[group] - target)

            assert off(fast.shapes) <= max(
                1e-3 * off(intact.shapes), 1e-8 * np.linalg.norm(full.shapes[group])
            )
        # The RMS only scales the noise, and is an estimate: see `Basis.rms`.
        assert fast.rms == pytest.approx(full.rms, rel=0.02 if full.mac.min() > 0.99 else 0.1)
    return methods


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), scattered=st.booleans(), size=st.integers(1, 12))
def test_losses_on_any_patch(name, seed, scattered, size):
    solver, rng = solver_for(name), np.random.default_rng(seed)
    centroids = solver.model.mesh.centroids
    distance = (
        rng.random(len(centroids)) if scattered else np.linalg.norm(centroids - rng.choice(centroids), axis=1)
    )
    patch = Selector(ids=tuple(np.argsort(distance)[:size] + 1))
    assert_as_in_full(solver, [Scenario("", [StiffnessLoss(patch, loss)]) for loss in (0.02, 0.5, 0.99)])


@pytest.mark.parametrize("whole_mesh", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        lambda: cantilever_plate(70, 42),
        lambda: shells(join(plate(1, 1, 50, 50)), 0.004),
        lambda: shaped("curved", 60, 50),
    ],
)
def test_single_elements_of_a_large_model(build, whole_mesh):
    solver, rng = BuiltinSolver(build()), np.random.default_rng(1)
    elements = [1, *rng.choice(solver.model.mesh.element_ids, 9)]
    scenarios = [
        Scenario("", [StiffnessLoss(Selector(ids=(e,)), loss)]) for e in elements for loss in (0.3, 0.9)
    ]
    sensors = Probes(rng.choice(len(solver.model.mesh.points), 20), np.tile([0.0, 0, 1], (20, 1)))
    methods = assert_as_in_full(solver, scenarios, None if whole_mesh else sensors, every=5)
    assert methods["woodbury"] >= len(scenarios) / 2
    assert not methods["full"]


@pytest.mark.parametrize("name", ["plate", "dome", "large and linked", "large and free"])
def test_patches_of_a_large_model_are_solved_locally(name):
    patch = Selector(near=(0.3, 0.2, 0), radius=0.09)
    scenarios = [Scenario("", [StiffnessLoss(patch, loss)]) for loss in (0.05, 0.5, 0.9)]
    assert assert_as_in_full(solver_for(name), scenarios) == {"local": 3}


def test_patches_of_a_small_model_are_iterated():
    scenarios = [Scenario("", [StiffnessLoss(Selector(x=(0.2, 0.3)), loss)]) for loss in (0.05, 0.9)]
    assert assert_as_in_full(solver_for("tube"), scenarios) == {"davidson": 2}


@dataclass(frozen=True)
class Edit:
    """A kind of damage that the solver has never heard of."""

    apply: Callable


class Clamping(StiffnessLoss):
    def apply(self, model):
        return model.with_support(TIP)


TIP = Selector(x=1.0)
EDITS = {
    "support": Edit(lambda model: model.with_support(TIP, ["uz"])),
    "subclass": Clamping(ALL, 0.1),
    "release": Edit(lambda model: model.assigned([9], releases=np.arange(12).reshape(2, 6) == 4)),
    "added spring": Edit(lambda model: model.with_spring("new", TIP, {"uy": 1e4})),
    "moved spring": Edit(lambda model: replace(model, springs=(replace(model.springs[0], nodes=(10,)),))),
    "added link": Edit(lambda model: model.with_link("tie", "rigid", Selector(x=(0.3, 0.6)))),
    "lighter mass": Edit(lambda model: replace(model, masses=(replace(model.masses[0], mass=0.1),))),
    "lost mass": Edit(lambda model: replace(model, masses=())),
    "turned section": Edit(lambda model: model.assigned([0, 1], axes=(0, 0, 1))),
    "replaced section": Edit(lambda model: replace(model, sections=beam(shape=("circle", 0.008)).sections)),
    "moved nodes": Edit(
        lambda model: replace(model, mesh=replace(model.mesh, points=1.1 * model.mesh.points))
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_no_change_is_passed_over(name):
    model = beam(20).with_support(ROOT).with_spring("prop", TIP, {"uz": 2e4}).with_mass(TIP, 1.0)
    solver, scenario = BuiltinSolver(model), Scenario(name, [EDITS[name]])
    (found,) = solver.solve([scenario], np.arange(3), Probes.at(np.array([20])))
    afresh = frequencies(scenario.apply(model), 12)
    assert np.abs(found.frequencies[:, None] / afresh - 1).min(1).max() < 1e-6
    assert np.abs(found.frequencies / solver.baseline(3).frequencies - 1).max() > 0.01


def test_two_threads_with_different_probes_get_their_own_shapes():
    solver = BuiltinSolver(cantilever_plate(40, 24))
    scenarios = [Scenario("", [StiffnessLoss(Selector(ids=(e,)), 0.3)]) for e in range(300, 310)]
    scenarios.append(Scenario("", [StiffnessLoss(Selector(x=(0.2, 0.3), y=(0, 0.1)), 0.5)]))
    both = [Probes.at(np.array([node])) for node in (1000, 500)]
    alone = [[m.shapes for m in solver.solve_chunk(scenarios, MODES, probes)] for probes in both]
    with ThreadPoolExecutor(2) as pool:
        together = pool.map(lambda probes: solver.solve_chunk(scenarios, MODES, probes), both * 6)
        for turn, solved in enumerate(together):
            assert np.allclose([m.shapes for m in solved], alone[turn % 2], rtol=1e-9, atol=1e-12)


def test_the_blas_limit_does_not_outlive_the_work():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    scenarios = [Scenario("", [StiffnessLoss(Selector(ids=(1 + i % 30,)), 0.5)]) for i in range(300)]
    with threadpool_limits(2):
        suspended = [solver_for("tube").solve(scenarios, MODES, Probes.at(np.array([3]))) for _ in range(2)]
        for generator in suspended:
            next(generator)
            assert threads() == {2}
        first, second = one_blas_thread(), one_blas_thread()  # as two threads would enter and leave them
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_every_kind_of_damage_is_reanalysed():
    solver, patch = BuiltinSolver(linked()), Selector(x=(0.2, 0.4), y=(0, 0.2))
    kinds = [
        ThicknessLoss(patch, 0.4), AddedMass(Selector(near=(0.8, 0.5, 0)), 2.0), Crack((0.13, 0.25, 0), 0.6),
        Delamination(patch, 1), SpringLoss("root", 0.9, ["ry"]), SpringLoss("root", 0.5),
        StiffnessLoss(Selector(x=(0.9, 1.2)), 0.8),
    ]  # fmt: skip
    scenarios = [*(Scenario("", [damage]) for damage in kinds), Scenario("none")]
    list(solver.solve(scenarios, MODES, Probes.at(np.array([3]))))
    assert solver.solved_by["full"] == 0
    assert_as_in_full(solver, [*scenarios, Scenario("all at once, which may be solved in full", kinds)])


def test_a_solve_for_maps_is_within_one_percent():
    solver, probes = BuiltinSolver(shaped("curved", 30, 20), accuracy=0.01), Probes.at(np.arange(651))
    intact = solver.baseline(6).at(MODES, probes)
    scenarios = [
        Scenario("", [StiffnessLoss(Selector(near=(0.3, 0.1, 0.5), radius=0.08), loss)])
        for loss in (0.1, 0.9)
    ]
    for scenario, fast in zip(scenarios, list(solver.solve(scenarios, MODES, probes))):
        full = solver.solve_in_full(scenario, MODES, probes).shapes
        assert (
            np.linalg.norm(fast.shapes - full, axis=1) < 0.01 * np.linalg.norm(intact.shapes - full, axis=1)
        ).all()


def test_modes_are_followed_through_a_crossing():
    solver = BuiltinSolver(beam(20, shape=("rectangle", 0.01, 0.0105)).with_support(ROOT))
    tip = Probes.at(np.array([20]))
    (cracked,) = solver.solve([Scenario("", [Crack((0.02, 0, 0), 0.7, "+z")])], np.arange(2), tip)
    assert cracked.frequencies[1] < cracked.frequencies[0]
    assert np.abs(cracked.shapes).argmax(1).tolist() == [1, 2]
    assert cracked.mac.min() > 0.99


@pytest.mark.parametrize("cell", ["quad", "quad8", "triangle"])
def test_delamination_lies_between_the_split_beam_and_the_continuum(cell):
    ply = Ply(Material(137.82e9, 0.33357, 1549.7, 7.1796e9, (6.9269e9, 6.9269e9, 2.9597e9)), 0.005)
    model = Model.on(join(plate(1, 0.02, 100, 2, cell))).with_shells(ALL, ShellSection((ply, ply)))
    solver = BuiltinSolver(model.with_support(ROOT).with_support(ALL, ["uy", "rz"]))
    (split,) = solver.solve(
        [Scenario("", [Delamination(Selector(x=(0.1, 0.15)), 1)])], np.arange(3), Probes.at(np.array([0]))
    )
    lost = 100 * (1 - split.frequencies / solver.baseline(3).frequencies)
    assert (lost > 0.9 * np.array([0.0118, 0.135, 0.299])).all()
    assert (lost < 1.1 * np.array([0.015, 0.17, 0.38])).all()


def test_the_number_of_workers_changes_nothing():
    scenarios = [Scenario("", [StiffnessLoss(Selector(ids=(e,)), 0.5)]) for e in range(1, 140)]
    one, three = (
        [m.shapes for m in BuiltinSolver(linked(), n).solve(scenarios, MODES, Probes.at(np.array([50, 90])))]
        for n in (1, 3)
    )
    assert np.array_equal(one, three)


@pytest.mark.parametrize("damage", [StiffnessLoss, ThicknessLoss])
def test_a_scenario_does_not_depend_on_those_beside_it(damage):
    solver, probes = BuiltinSolver(cantilever_plate(10, 6)), Probes.at(np.arange(0, 70, 7))
    one = Scenario("", [damage(Selector(x=(0.1, 0.3)), 0.5)])
    full = solver.solve_in_full(one, MODES, probes).frequencies
    for width in range(1, 13):
        others = [
            Scenario("", [StiffnessLoss(Selector(ids=(40, 41)), loss)])
            for loss in np.linspace(0.1, 0.9, width)
        ]
        twins = [Scenario("", [damage(Selector(x=(0.1, 0.3)), 0.5 + 1e-9 * i)]) for i in range(width)]
        for scenarios in [one, *others], [one] * width, twins:
            assert solver.solve_chunk(scenarios, MODES, probes)[0].frequencies == pytest.approx(
                full, rel=1e-6
            )


@dataclass(frozen=True, slots=True)
class Growing(StiffnessScaling):
    reach: float
    severity: ClassVar[str] = "reach"

    @property
    def scaled(self):
        return Selector(x=(0, self.reach)), -0.5


def test_a_patch_may_grow_with_its_severity():
    assert_as_in_full(
        BuiltinSolver(cantilever_plate(10, 6)), [Scenario("", [Growing(x)]) for x in (0.2, 0.5)]
    )


def test_cracks_may_be_placed_by_arrays():
    cracks = [Scenario("", [Crack(np.array([0.3, 0, 0]), depth)]) for depth in (0.2, 0.4)]
    assert_as_in_full(BuiltinSolver(beam(30).with_support(ROOT)), cracks)
