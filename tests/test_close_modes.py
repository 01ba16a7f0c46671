"""Close and repeated modes, unseen ones, and uneven scatter: `run` must predict the detector that `fit` makes."""

import numpy as np
import pytest
import studies
from structures import ROOT, beam
from synthetic import measure, rates, sines

from eft_fe_plugin import DataError, Study, fit_detector, place, run
from eft_fe_plugin.results.records import Candidate, Location
from fe_models import InputError
from fe_models.pairing import follow
from fe_models.solvers.bundled import BuiltinSolver

TRIFLE = [{"name": "trifle", "damage": [{"elements": {"near": [0.3, 0.2, 0]}, "loss": 1e-6}]}]


@pytest.mark.parametrize("gap", [0, 0.004, 0.007, 0.02])
def test_a_list_that_cuts_a_close_pair_finds_no_trifle(gap):
    study = studies.nearly_square(gap, scenarios=TRIFLE, sweep=None, measurement={"fits": 30})
    for result in study.changed(measurement={"modes": [1, 2]}).run(), run(study, modes=[1, 2]):
        assert result.modes == ([1, 2, 3] if gap < 0.005 else [1, 2])
        assert ("added the mode 3" in " ".join(result.notes)) == (gap < 0.005)
        assert result.scenarios[0].detection_rate < 0.03


@pytest.mark.parametrize("gap", [0.015, 0.03])
def test_modes_mix_by_the_law(gap):
    simulation = studies.nearly_square(gap, 120, scenarios=TRIFLE, sweep=None).simulate()
    observed = simulation.instrument().measure(simulation.states[:1], 4000, np.random.default_rng(0))
    own, other = np.linalg.lstsq(simulation.states.shapes[0, 1:].T, observed.shapes[:, 1].T)[0]
    low, high = simulation.states.frequencies[0, 1:]
    assert np.std(other / own) == pytest.approx(2 * 0.002 / ((high / low) ** 2 - 1), rel=0.1)


def test_the_detectable_loss_is_smooth_in_the_gap():
    coarse = {"sweep": {"patch": {"share": 0.06}}, "measurement": {"fits": 16}}
    gaps = [0, 0.004, 0.006, 0.009, 0.013, 0.02, 0.04, 0.07, 0.1, 0.13, 0.17]
    losses = [studies.nearly_square(gap, **coarse).run().detectability.coverage.median_loss for gap in gaps]
    assert np.abs(np.diff(np.log(losses))).max() < np.log(1.7)


@pytest.mark.parametrize(
    "study", [studies.wandering_plate(0.04, 5), studies.nearly_square(0.025)], ids=["wandering", "mixing"]
)
def test_the_map_holds_place_by_place_under_uneven_scatter(study):
    error, at_smallest, _ = studies.map_against_counts(study.changed(sweep={"patch": {"share": 0.06}}), 500)
    assert error < 0.05
    assert np.abs(at_smallest - 0.9).max() < 0.05


@pytest.mark.parametrize("width", [0.0202, 0.021, 0.03])
def test_a_mode_that_the_sensors_cannot_see_joins_no_cluster(width):
    model = beam(20, 2.0, ("rectangle", width, 0.02)).with_support(ROOT)
    baseline, rng = BuiltinSolver(model).baseline(3), np.random.default_rng(0)
    shapes = baseline.shapes[:, 5::5, 2]

    def hertz(count, shift=0.0):
        return baseline.frequencies * [1, 1 + shift, 1] * (1 + 0.002 * rng.standard_normal((count, 3)))

    for _ in range(10):
        detector = fit_detector(measure(shapes, rng, 50), frequencies=hertz(50))
        assert [note for note in detector.notes if note.startswith("mode")] == [
            "mode 2 is left out: it is too rare, or these sensors cannot tell it from noise"
        ]
        assert detector.check(measure(shapes, rng, 100), frequencies=hertz(100, 0.02)).outlier.mean() < 0.15


def test_notes_name_modes_by_their_numbers():
    notes = Study.builtin("tower").changed(sweep=None, measurement={"fits": 4}).run().notes
    assert "modes 5, 6 are tested as one subspace of rank 2" in notes


def test_many_modes_on_few_sensors_give_a_result():
    study = studies.wandering_plate(0.0, 1, 20, 12, sweep=None, scenarios=TRIFLE)
    result = study.changed(measurement={"modes": 80, "snr_db": 40, "fits": 3}).run()
    assert result.scenarios[0].detection_rate < 0.15


@pytest.mark.parametrize("alpha", [0.01, 0.1])
def test_the_gaussian_method_keeps_a_given_alpha(alpha):
    shapes = sines(2, 5) * [1, 1, 1.3, 1, 0.7]  # one clear maximum in each, as the method's scaling needs
    (rate,) = rates(shapes, [shapes], 50, 150, method="gaussian", alpha=alpha)
    assert rate == pytest.approx(alpha, rel=0.25)
    healthy = measure(shapes, np.random.default_rng(0), 50)
    assert fit_detector(healthy, method="gaussian").alpha == pytest.approx(0.00135, rel=1e-3)
    with pytest.raises(DataError, match="both set the threshold"):
        fit_detector(healthy, alpha=alpha, method="gaussian", labelled=(healthy, None, np.arange(50) > 40))


def test_a_location_labels_each_figure_and_names_the_runner_up():
    tie = [Candidate(place=f"patch {n}", centre=(n, 0, 0), probability=0.47, loss=0.96) for n in (3, 8)]
    assert str(Location(explained=True, kind="stiffness", share=0.04, candidates=tie)) == (
        "patch 3 at (3, 0, 0), probability 47%; runner-up patch 8 at (8, 0, 0), probability 47%; "
        "the 90% set covers 4% of what was swept. "
        "This assumes stiffness loss; at patch 3 it would be a loss of 96%"
    )


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"detector": {"alpha": 0.001}}, "needs at least 249 baselines"),
        ({"detector": {"method": "paper", "alpha": 0.2}}, "at most 0.09"),
        ({"detector": {"method": "evt", "directed": True}}, "need method"),
        ({"measurement": {"noise_from": "absent.csv"}}, "absent.csv: no such file"),
        (
            {"measurement": {"modes": 150}, "sensors": [{"nodes": "all", "direction": "z"}]},
            "the limit is 5000",
        ),
    ],
)
def test_what_would_stop_the_detector_is_found_before_any_scenario_is_solved(tables, cause, monkeypatch):
    monkeypatch.setattr(BuiltinSolver, "solve_chunk", lambda *_: pytest.fail("a scenario was solved"))
    study = Study.builtin("beam-pinned").changed(**tables)
    for job in study.run, lambda: run(study), lambda: place(study, 40):
        with pytest.raises(InputError, match=cause):
            job()


@pytest.mark.parametrize("rounding", [-1e-7, 1e-7])
def test_a_pair_that_splits_on_the_diagonal_comes_in_order_of_frequency(rounding):
    cosine, sine = np.cos(np.pi / 4 + rounding), np.sin(np.pi / 4 + rounding)
    assert follow(np.array([[cosine, sine], [-sine, cosine]]), np.array([5.0, 5.0])).tolist() == [0, 1]
