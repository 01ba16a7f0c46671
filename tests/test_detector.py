"""The detectors against measured rates. `benchmarks/rates.py` runs the same studies in full."""

import numpy as np
import pytest
import studies
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import NOISES, measure, rates, sines

from eft_fe_plugin import DataError, Study, fit_detector, load_detector, save_detector
from eft_fe_plugin.core.monitoring import alarms, false_alarm_probability
from eft_fe_plugin.core.process import fit_process
from eft_fe_plugin.core.published.evolution import fit_minima, gev_minima

SHAPES = sines(3, 8)
BENT = SHAPES + 0.02 * (np.arange(8) == 3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", NOISES[:5])
@pytest.mark.parametrize(("baselines", "sensors", "fits"), [(25, 3, 250), (50, 12, 120), (400, 40, 12)])
def test_false_alarms_hold_under_any_noise(kind, baselines, sensors, fits):
    shapes = sines(3, sensors)
    assert 0.002 < rates(shapes, [shapes], baselines, fits, kind)[0] < (0.015 if kind == "gaussian" else 0.02)


def test_power_matches_hotelling_with_few_sensors_and_doubles_it_with_many():
    ours, exact = studies.against_hotelling(3, 0.6, fits=100)
    assert ours > exact - 0.05
    ours, exact = studies.against_hotelling(12, 0.2, fits=40)
    assert ours > 2 * exact


def test_it_finds_half_the_loss_that_the_papers_test_does():
    ours, theirs = studies.smallest_losses("beam-clamped-pinned", fits=4)
    assert ours < theirs / 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_scale_sign_phase_and_order_mean_nothing(seed):
    rng = np.random.default_rng(seed)
    detector, new = fit_detector(measure(SHAPES, rng, 40)), measure(SHAPES, rng, 5)
    disguised = (new * rng.uniform(1e-6, 1e6, (5, 3, 1)) * np.exp(1j * rng.uniform(0, 7, (5, 3, 1))))[
        :, rng.permutation(3)
    ]
    assert detector.check(disguised).p_value == pytest.approx(detector.check(new).p_value, rel=1e-6)


@pytest.mark.parametrize("lost", [np.s_[:, :, 5], np.s_[:, 1]])
@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_a_dead_channel_or_a_lost_mode_is_left_out(rng, lost, value):
    found = []
    for _ in range(40):
        new = np.concatenate([measure(SHAPES, rng, 300), measure(BENT, rng, 20)])
        new[lost] = value
        found.append(fit_detector(measure(SHAPES, rng, 50)).check(new).outlier)
    assert np.mean(found, 0)[:300].mean() < 0.02
    assert np.mean(found, 0)[300:].mean() > 0.95


def test_gaps_and_gross_errors_among_the_baselines(rng):
    healthy = measure(SHAPES, rng, 80)
    healthy[rng.random(healthy.shape) < 0.02], healthy[:, :, 7] = np.nan, 0
    healthy[11] = measure(SHAPES, rng, 1, sigma=0.1)[0]
    detector = fit_detector(healthy)
    assert "baseline 12" in " ".join(detector.notes)
    assert "sensor 8 is dead" in " ".join(detector.notes)
    assert detector.check(measure(SHAPES, rng, 2000)).outlier.mean() < 0.04
    assert detector.check(measure(BENT, rng, 50)).outlier.all()


def test_a_gap_never_merges_two_modes(rng):
    for _ in range(20):
        healthy = measure(SHAPES, rng, 50)
        healthy[rng.integers(50, size=3), rng.integers(3), 2] = np.nan
        assert [len(cluster.modes) for cluster in fit_detector(healthy).features.clusters] == [1, 1, 1]


def test_a_stuck_channel_is_left_out_but_the_one_that_sets_the_scale_is_not(rng):
    shapes = measure(SHAPES, rng, 1050)
    assert len(fit_detector((shapes / shapes[..., :1])[:50]).live) == 8
    shapes[..., 2] = 0.5
    detector = fit_detector(shapes[:50])
    assert "sensor 3 is dead, stuck" in detector.notes[0]
    assert detector.check(shapes[50:]).outlier.mean() < 0.04


def test_an_extra_mode_is_not_taken_for_a_lost_one(rng):
    healthy, new = measure(sines(4, 8), rng, 60), measure(sines(5, 8), rng, 500)
    healthy[2:, 3], new[:, 2] = np.nan, np.nan
    for detector in fit_detector(healthy[:, :3]), fit_detector(healthy):
        assert detector.check(new).outlier.mean() < 0.04


def test_a_moved_sensor_is_predicted(rng):
    home = np.linspace(0.17, 0.93, 8)
    moved = home + 0.03 * (np.arange(8) == 5)
    detector, there = fit_detector(measure(SHAPES, rng, 60), home), np.sin(np.pi * np.outer([1, 2, 3], moved))
    assert detector.check(measure(there, rng, 100)).outlier.all()
    assert detector.check(measure(there, rng, 1000), positions=moved).outlier.mean() < 0.04
    assert detector.check(measure(there + BENT - SHAPES, rng, 100), positions=moved).outlier.all()


def test_frequencies_join_on_request_and_covariates_are_regressed_out(rng):
    def observe(count, drop=0.0):
        warmth = rng.uniform(-10, 30, count)
        hertz = [10, 40, 90] * (1 - drop - 5e-4 * warmth[:, None] + 5e-4 * rng.standard_normal((count, 3)))
        return measure(SHAPES, rng, count), {"frequencies": hertz, "covariates": warmth}

    (healthy, known), (same, like), (lower, drifted) = observe(200), observe(2000), observe(200, 0.004)
    assert fit_detector(healthy, **known).check(lower, **drifted).outlier.mean() < 0.05
    detector = fit_detector(healthy, use_frequencies=True, **known)
    assert detector.check(same, **like).outlier.mean() < 0.03
    assert detector.check(lower, **drifted).outlier.mean() > 0.95


def test_baselines_in_groups_are_held_out_by_group(rng):
    def days(count, each):
        return np.concatenate(
            [measure(SHAPES + 2e-3 * rng.standard_normal(SHAPES.shape), rng, each) for _ in range(count)]
        )

    found = []
    for _ in range(40):
        healthy, new = days(10, 10), days(200, 1)
        found.append(
            [fit_detector(healthy, groups=g).check(new).outlier.mean() for g in (np.arange(100) // 10, None)]
        )
    grouped, ignored = np.mean(found, 0)
    assert grouped < 0.02 < 0.2 < ignored


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("model", "sensors", "damage", "modes"),
    [
        (studies.round_tube, studies.along_z([0.2, 0.4, 0.6, 0.8, 1]), {"x": [0, 0.1]}, 4),
        (
            studies.square_plate,
            [s for y in (0.25, 0.5, 0.75) for s in studies.along_z([0.25, 0.58, 0.75], y)],
            {"x": [0, 0.2], "y": [0.3, 0.6]},
            3,
        ),
    ],
)
def test_repeated_modes_keep_rate_and_power(model, sensors, damage, modes, named, rng):
    scenarios = [{"name": "weak", "damage": [{"elements": damage, "loss": 0.25}]}]
    tables = {"sensors": sensors, "scenarios": scenarios, "measurement": {"modes": modes, "snr_db": 60}}
    simulation = Study.from_dict(tables, model()).simulate()
    if named:
        result = simulation.assess()
        false_alarms, power = result.false_alarm_rate, result.scenarios[0].detection_rate
    else:
        take = simulation.instrument().measure
        checks = [
            fit_detector(take(simulation.states[:1], 50, rng).shapes).check(
                take(simulation.states, 300, rng).shapes
            )
            for _ in range(60)
        ]
        false_alarms, power = np.reshape([check.outlier for check in checks], (60, 2, -1)).mean(axis=(0, 2))
    assert false_alarms < 0.02
    assert power > 0.9


def test_a_directed_test_finds_more_at_the_same_rate():
    simulation = studies.with_sensors("beam-pinned", 24).simulate()
    plain, directed = (simulation.assess(directed=directed) for directed in (False, True))
    assert directed.false_alarm_rate < 0.015
    assert directed.detectability.coverage.median_loss < 0.8 * plain.detectability.coverage.median_loss


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda h: h[:20], {}, "at least 24 baselines"),
        (lambda h: h, {"alpha": 1e-4}, "at least 2499 baselines"),
        (lambda h: h, {"groups": np.arange(50) % 3}, "at least 5 groups"),
        (lambda h: h[:1].repeat(50, 0), {}, "all alike"),
        (
            lambda h: h * np.where(np.arange(50)[:, None, None] < 20, [1, 1, -1, 1, 1, 1, 1, 1], 1),
            {},
            "far from the rest",
        ),
        (lambda h: h[..., :1], {}, "two sensors"),
        (lambda h: h * [[1], [np.nan], [1]], {}, "mode 2"),
        (lambda h: h * np.inf, {}, "infinite"),
        (lambda h: h, {"positions": np.zeros((7, 2))}, "8 sensors"),
        (lambda h: h, {"method": "svm"}, "unknown method"),
    ],
)
def test_unusable_baselines_are_named(rng, change, options, cause):
    with pytest.raises(DataError, match=cause):
        fit_detector(change(measure(SHAPES, rng, 50)), **options)


def test_other_sensors_are_refused(rng):
    with pytest.raises(DataError, match="fitted on 8 sensors"):
        fit_detector(measure(SHAPES, rng, 50)).check(measure(sines(3, 7), rng, 2))


@pytest.mark.parametrize("method", ["eft", "paper", "evt", "gaussian"])
def test_every_method_detects_and_survives_saving(rng, method, tmp_path):
    detector = fit_detector(measure(SHAPES, rng, 100), np.linspace(0, 1, 8), method=method)
    new = np.concatenate([measure(SHAPES, rng, 200), measure(BENT, rng, 20)])
    save_detector(detector, tmp_path / "saved")
    verdicts = detector.check(new)
    assert verdicts.outlier[200:].all()
    assert verdicts.outlier[:200].mean() < (0.04 if method == "eft" else 0.9)
    assert np.array_equal(load_detector(tmp_path / "saved").check(new).p_value, verdicts.p_value)


def test_differential_evolution_recovers_a_known_law(rng):
    from scipy.stats import genextreme

    sample = -genextreme.ppf((np.arange(400) + 0.5) / 400, -0.2, -3, 2)
    (law,) = fit_minima(sample[None], rng)
    assert law == pytest.approx([3, 2, 0.2], abs=0.01)
    assert gev_minima(np.array([1.0]), law) == pytest.approx(genextreme.sf(-1, -0.2, -3, 2), abs=1e-3)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_gaussian_process_finds_the_noise_and_interpolates(rng, axes):
    places = rng.random((60, axes))
    field = np.sin(2 * places.sum(1))
    process = fit_process(places[:50], field[:50] + 0.01 * rng.standard_normal((30, 50)))
    assert process.noise == pytest.approx(0.01, rel=0.1)
    assert process.predict(places[50:])[0] == pytest.approx(field[50:], abs=0.05)


def test_the_monitoring_rule_has_the_rate_that_it_states(rng):
    outliers = rng.random(1_000_000) < 0.05
    assert (alarms(outliers, 3, 6) & outliers).mean() == pytest.approx(
        false_alarm_probability(0.05, 3, 6), rel=0.1
    )
