"""Rate studies, at the size that the caller asks for: small in the tests, and in full in the benchmarks."""

from dataclasses import replace

import numpy as np
from scipy import optimize
from structures import ROOT, beam, cantilever_plate, shells
from synthetic import hotelling_power, non_centrality, rates

from eft_fe_plugin import Study, fit_detector
from eft_fe_plugin.analysis.locator import Locator
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.curves import weighted_quantile
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.study.sensors import probes_of
from fe_models import Scenario, Selector, StiffnessLoss
from fe_models.catalog.shapes import join, plate
from fe_models.model.patches import around
from fe_models.solvers.bundled import BuiltinSolver


def along_z(places, y=0.0):
    return [{"at": [float(x), y, 0], "direction": "z"} for x in places]


def with_sensors(name, count, snr_db=60):
    """A built-in beam with evenly spread sensors and the default sweep."""
    study = Study.builtin(name)
    length = study.model.mesh.points[:, 0].max()
    places = (np.arange(count) + 1) / (count + ("cantilever" not in name)) * length
    return study.changed(sensors=along_z(places), measurement={"snr_db": snr_db}).mapped()


def states_at(study, scenarios, modes=3):
    """Shapes over their RMS (1 + scenarios, modes, sensors), the intact ones first."""
    solver = BuiltinSolver(study.model)
    probes = probes_of(study.model, study.sensors)
    wanted = np.arange(modes)
    found = [solver.baseline(modes).at(wanted, probes), *solver.solve(scenarios, wanted, probes)]
    return np.array([modes.shapes / modes.rms[:, None] for modes in found])


def one_element(loss, element=17):
    return Scenario("", [StiffnessLoss(Selector(ids=(element,)), loss)])


def against_hotelling(sensors, hotelling, fits, snr_db=60, kind="gaussian"):
    """Our power at the loss where the exact test, under equal noise, has the given power."""
    study = Study.builtin("beam-pinned") if sensors == 3 else with_sensors("beam-pinned", sensors)
    sigma = 10 ** (-snr_db / 20)

    def exact(loss):
        return hotelling_power(
            non_centrality(*states_at(study, [one_element(loss)]), sigma), 3 * (sensors - 1), 50
        )

    loss = optimize.brentq(lambda loss: exact(loss) - hotelling, 0.01, 0.95, xtol=1e-3)
    intact, damaged = states_at(study, [one_element(loss)])
    return rates(intact, [damaged], 50, fits, kind, sigma=sigma)[0], exact(loss)


def smallest_losses(name, fits, snr_db=60):
    """Median smallest detectable loss in one element: the default's, and that of the paper's first-mode score
    with its threshold moved to a true 1%."""
    study, rng, losses = Study.builtin(name), np.random.default_rng(0), np.geomspace(0.02, 0.99, 22)
    shapes = states_at(study, [one_element(loss, e) for e in range(1, 51, 2) for loss in losses])

    def noisy(rows, count):
        return rows.repeat(count, 0) + 10 ** (-snr_db / 20) * rng.standard_normal((len(rows) * count, 3, 3))

    ours, theirs = [], []
    for seed in range(fits):
        healthy, tests = noisy(shapes[:1], 50), noisy(shapes[1:], 40)
        ours.append(fit_detector(healthy).check(tests).outlier)
        paper = fit_detector(healthy[:, :1], [s.at for s in study.sensors], method="paper", seed=seed)
        limit = np.quantile(paper.check(noisy(shapes[:1], 5000)[:, :1]).score, 0.99)
        theirs.append(paper.check(tests[:, :1]).score > limit)
    tables = (np.reshape(found, (fits, -1, len(losses), 40)).mean(axis=(0, 3)) for found in (ours, theirs))
    return [
        np.median([np.interp(0.9, np.maximum.accumulate(row), losses, right=1) for row in table])
        for table in tables
    ]


def round_tube():
    return beam(30, shape=("tube", 0.02, 0.002)).with_support(ROOT)


def square_plate():
    model = shells(join(plate(1, 1, 12, 12)), 0.005)
    for edge in ({"x": 0.0}, {"x": 1.0}, {"y": 0.0}, {"y": 1.0}):
        model = model.with_support(Selector(**edge))
    return model


def brute_force(study, scenarios, fits):
    """Detection rates by the public detector alone, with noise made here."""
    shapes = states_at(
        study, scenarios, len(study.changed(scenarios=[{"name": "x"}], sweep=None).simulate().modes)
    )
    return rates(shapes[0], shapes[1:], 50, fits, tests=50, sigma=10 ** (-study.spec.measurement.snr_db / 20))


def map_against_brute_force(study, fits, every=1):
    """The largest error of the map, and the true rates at the stated smallest losses."""
    result, sweep = study.run(), study.sweep
    stated = np.array([scenario.detection_rate for scenario in result.scenarios])
    error = np.abs(brute_force(study, list(sweep)[::every], fits) - stated[::every]).max()
    places = [(p, r.smallest_detectable_loss) for p, r in zip(sweep.places, result.detectability.places)]
    at_smallest = [next(place.scenarios(study.model, [loss])) for place, loss in places[::every] if loss]
    return error, brute_force(study, at_smallest, fits), result


def locator_of(simulation, detector):
    places = Places.of(simulation.study.sweep)
    return Locator(detector, simulation.instrument(), simulation.solved.swept, places)


def localisation(study, trials, model_error=0.0, seed=0):
    """Coverage and median share of the 90% set, for patches centred anywhere, at twice their smallest loss."""
    rng, simulation, model = np.random.default_rng(seed), study.simulate(), study.model
    smallest = Places.of(study.sweep).on_elements(
        [p.smallest_detectable_loss or np.nan for p in simulation.assess().detectability.places]
    )
    rows = np.flatnonzero(model.present)
    centres = rng.choice(rows[2 * smallest[rows] < 0.95], trials)
    patches = [
        tuple(model.mesh.element_ids[around(model, rows, centre, 0.02)].tolist()) for centre in centres
    ]
    scenarios = [
        Scenario("", [StiffnessLoss(Selector(ids=ids), 2 * smallest[c])]) for ids, c in zip(patches, centres)
    ]
    waves = (
        np.sin(model.mesh.centroids @ rng.normal(0, 8 / model.mesh.span, (3, 8)) + rng.uniform(0, 7, 8)).sum(
            1
        )
        / 2
    )
    shapes = states_at(
        replace(study, model=replace(model, stiffness_factor=1 + model_error * waves)), scenarios
    )
    sigma, hits, shares = 10 ** (-study.spec.measurement.snr_db / 20), [], []
    for i, (centre, damaged) in enumerate(zip(centres, shapes[1:])):
        if i % 5 == 0:
            locator = locator_of(
                simulation, fit_detector(shapes[0] + sigma * rng.standard_normal((50, *damaged.shape)))
            )
        location, _ = locator.locate(Observations.of([damaged + sigma * rng.standard_normal(damaged.shape)]))
        names = {candidate.place for candidate in location.candidates}
        hits.append(any(centre in place.rows for place in study.sweep.places if place.name in names))
        shares.append(location.share)
    return np.mean(hits), np.median(shares)


def loss_on_90_percent(study, sensors, fits):
    """By brute force, for a layout of `Sensor` records or (node, direction) pairs; 1 if undetectable."""
    pairs = [(s.node, s.direction) if hasattr(s, "node") else s for s in sensors]
    losses = np.array(
        [0.01, 0.02, 0.035, 0.05, 0.07, 0.1, 0.13, 0.17, 0.22, 0.3, 0.4, 0.5, 0.65, 0.8, 0.9, 0.95]
    )
    study = study.mapped().changed(
        sensors=[{"node": n, "direction": list(d)} for n, d in pairs], sweep={"losses": losses.tolist()}
    )
    table = brute_force(study, list(study.sweep), fits).reshape(-1, len(losses))
    smallest = [np.interp(0.9, np.maximum.accumulate(row), losses, right=1) for row in table]
    return float(weighted_quantile(np.array(smallest), study.sweep.weights(), 0.9))


def counted(study, scenarios, fits, tests=20, seed=99):
    """Detection rates by the public detector alone, on fresh baselines from the study's virtual measurement."""
    tables = [
        {
            "name": str(i),
            "damage": [{"elements": {"ids": list(s.damage[0].elements.ids)}, key: s.damage[0].loss}],
        }
        for i, s in enumerate(scenarios)
        for key in ["loss" if isinstance(s.damage[0], StiffnessLoss) else "thickness_loss"]
    ]
    simulation, rng = study.changed(scenarios=tables, sweep=None).simulate(), np.random.default_rng(seed)
    instrument, found = simulation.instrument(), []
    for _ in range(fits):
        healthy = instrument.measure(simulation.states[:1], study.spec.measurement.baselines, rng)
        detector = fit_detector(
            healthy.shapes,
            frequencies=healthy.frequencies,
            use_frequencies=study.spec.detector.use_frequencies,
        )
        new = instrument.measure(simulation.states[1:], tests, rng)
        found.append(
            detector.check(new.shapes, frequencies=new.frequencies).outlier.reshape(-1, tests).mean(1)
        )
    return np.mean(found, axis=0)


def map_against_counts(study, fits, every=1):
    """The largest error of the map, and the true rates at the stated smallest losses, each solved afresh."""
    result, sweep = study.run(), study.sweep
    stated = np.array([scenario.detection_rate for scenario in result.scenarios[result.listed :]])[::every]
    places = [(p, r.smallest_detectable_loss) for p, r in zip(sweep.places, result.detectability.places)]
    at_smallest = [next(place.scenarios(study.model, [loss])) for place, loss in places[::every] if loss]
    rates = counted(study, [*list(sweep)[::every], *at_smallest], fits)
    return np.abs(rates[: len(stated)] - stated).max(), rates[len(stated) :], result


def nearly_square(gap, snr_db=40, **tables):
    """A simply supported plate whose second and third modes lie about ``gap`` apart."""
    width = 1 + gap / 1.2
    model = shells(join(plate(1, width, 12, 12)), 0.005)
    for edge in ({"x": 0.0}, {"x": 1.0}, {"y": 0.0}, {"y": width}):
        model = model.with_support(Selector(**edge), ["ux", "uy", "uz"])
    places = [(3, 2), (9, 4), (5, 9), (2, 7), (10, 10), (7, 3)]
    sensors = [{"at": [i / 12, j * width / 12, 0], "direction": "z"} for i, j in places]
    tables["measurement"] = {"snr_db": snr_db} | tables.get("measurement", {})
    return Study.from_dict(
        {"title": f"Plate, gap {gap:.1%}", "sensors": sensors, "sweep": {}} | tables, model
    )


def wandering_plate(young, regions, along=10, across=6, **tables):
    sensors = [s for y, xs in ((0, [0.5, 1]), (0.6, [0.5, 1]), (0.3, [0.3, 0.8])) for s in along_z(xs, y)]
    given = {"sensors": sensors, "measurement": {"snr_db": 60}, "sweep": {}}
    given |= {
        "title": f"Plate, {young:.0%} in {regions} regions",
        "variability": {"young": young, "regions": regions},
    }
    return Study.from_dict(given | tables, cantilever_plate(along, across))
