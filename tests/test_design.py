"""Maps, localisation, variability and placement, against brute force with the real detector."""

import tomllib
from itertools import combinations

import numpy as np
import pytest
import studies

from eft_fe_plugin import Study, place
from eft_fe_plugin.analysis.superposition import adds_up
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.placement.library import Library
from eft_fe_plugin.placement.search import Search
from eft_fe_plugin.simulation.runner import Runner
from eft_fe_plugin.workflow.assessment import trials_of
from fe_models import InputError


def test_the_map_agrees_with_brute_force():
    error, at_smallest, result = studies.map_against_brute_force(
        studies.with_sensors("beam-clamped-pinned", 6), 80, every=3
    )
    assert error < 0.05
    assert ((at_smallest > 0.85) & (at_smallest < 0.95)).all()
    assert all(p.loss_90_95 > p.smallest_detectable_loss for p in result.detectability.places if p.loss_90_95)


def test_blind_spots_are_marked_and_variants_need_no_solve():
    study = studies.with_sensors("beam-cantilever", 4, 40).changed(
        sweep={"elements": {"x": [0.5, 7.14]}}, measurement={"fits": 20}
    )
    simulation = study.simulate()
    result = simulation.assess()
    grid, x = result.grid, result.grid.cell_centers().points[:, 0]
    assert not grid["swept"][x < 0.5].any()
    assert grid["blind_spot"][x > 7].all()
    assert not grid["blind_spot"][x < 2].any()
    assert "2% of the length at 40 dB" in result.findings()[-1]
    variants = {"modes": [1]}, {}, {"snr_db": 55}
    losses = [simulation.assess(**keys).detectability.coverage.median_loss or 1 for keys in variants]
    assert losses == sorted(losses, reverse=True)
    assert simulation.assess(use_frequencies=True).detectability.coverage.median_loss < losses[1]


def test_a_change_unlike_any_damage_is_unexplained():
    simulation = studies.with_sensors("beam-pinned", 10).changed(measurement={"fits": 2}).simulate()
    zigzag = simulation.states.shapes[:1] * (1 + 0.05 * (-1) ** np.arange(10))
    assert (
        not studies.locator_of(simulation, trials_of(simulation.study, simulation.solved).detectors[0])
        .locate(Observations.of(zigzag))[0]
        .explained
    )


def test_a_wandering_structure_hides_damage_but_keeps_the_rate():
    study = studies.with_sensors("beam-pinned", 6)
    steady = study.run()
    wandering = study.changed(variability={"young": 0.03, "density": 0.01, "regions": 12}).run()
    assert wandering.false_alarm_rate < 0.015
    assert wandering.detectability.coverage.median_loss > 1.3 * steady.detectability.coverage.median_loss


def test_the_layout_beats_effective_independence_twice_over():
    study = Study.builtin("beam-pinned")
    placement = place(study, 6)
    ours, plain = (studies.loss_on_90_percent(study, layout.sensors, 15) for layout in placement.layouts[:2])
    assert plain > 2 * ours
    assert placement.layouts[0].objective == pytest.approx(ours, rel=0.1)
    assert all(placement.layouts[0].objective <= layout.objective for layout in placement.layouts)
    assert placement.by_count[3] > placement.by_count[6] > placement.by_count[9]
    assert study.changed(**tomllib.loads(placement.as_toml())).sensors == placement.sensors


@pytest.mark.parametrize("objective", ["coverage", "worst", "mean", "one-fails"])
def test_the_search_matches_exhaustive_search(objective):
    table = {"candidates": {"ids": list(range(3, 50, 3))}, "objective": objective}
    library = Library.of(
        Study.builtin("beam-clamped-pinned").changed(placement=table, sensors=[]), 4, Runner()
    )
    cost = library.objective()
    pool = library.candidates.pool
    best = min(
        cost.cost(list(three), pool[pool > three[-1]]).min() for three in combinations(pool[:-1].tolist(), 3)
    )
    assert cost.of(Search(library.candidates, cost).best([[0, 1, 2, 3]], 0)) < best + np.log(1.02)


def test_constraints_are_met_or_refused():
    table = {
        "forbidden": {"x": [0.3, 0.5]},
        "keep": ["node 10"],
        "spacing": 0.12,
        "weights": [{"elements": {"x": [0, 0.5]}, "weight": 3}],
    }
    study = Study.builtin("beam-pinned").changed(placement=table, measurement={"fits": 10})
    for layout in place(study, 5).layouts[:-1]:
        x = np.sort([sensor.at[0] for sensor in layout.sensors])
        assert layout.sensors[0].name == "node 10"
        assert np.diff(x).min() > 0.12 - 1e-9
        assert not ((x > 0.299) & (x < 0.501)).any()
    with pytest.raises(InputError, match="infeasible"):
        place(study, 9)


@pytest.mark.parametrize(("table", "channels"), [({"triaxial": True}, 9), ({}, 3)])
def test_triaxial_and_surface_normal_sensors(table, channels):
    tables = {
        "placement": table,
        "sweep": {"patch": {"share": 0.1}},
        "measurement": {"fits": 10, "modes": [1], "snr_db": 60},
    }
    placement = place(Study.from_dict(tables, studies.square_plate()), 3)
    assert len(placement.sensors) == channels
    assert len({sensor.node for sensor in placement.sensors}) == 3
    assert list(placement.sensors[-1].direction) == [0, 0, 1]


def test_superposition_counts_as_real_observations_do(monkeypatch):
    simulation = studies.with_sensors("beam-cantilever", 6).changed(measurement={"fits": 40}).simulate()
    trials, states = trials_of(simulation.study, simulation.solved), simulation.solved.swept
    aligned = [trials.instrument.groups.aligned(states)] * 40
    assert adds_up(trials.detectors, trials.instrument, aligned).mean() > 0.95
    summed = trials.rates(states).rate
    monkeypatch.setattr("eft_fe_plugin.analysis.trials.WORTH_SUMS", np.inf)
    assert ((summed > 0.2) & (summed < 0.8)).sum() > 10
    assert summed == pytest.approx(trials.rates(states).rate, abs=0.04)  # three standard errors


def test_superposition_is_not_trusted_where_modes_mix_widely():
    simulation = studies.nearly_square(0.005).changed(measurement={"fits": 2}).simulate()
    trials = trials_of(simulation.study, simulation.solved)
    aligned = trials.instrument.groups.aligned(simulation.solved.swept)
    assert adds_up(trials.detectors, trials.instrument, [aligned] * 2).mean() < 0.9
