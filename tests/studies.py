"""Rate studies, at the size that the caller asks for: small in the tests, and in full in the benchmarks."""

from dataclasses import replace

import numpy as np
from scipy import optimize
from structures import ROOT, beam, cantilever_plate, grid, shells
from synthetic import hotelling_power, non_centrality, rates
from tied import apart, tied

from eft_fe_plugin import Study, fit_detector
from eft_fe_plugin.analysis.locator import Locator
from eft_fe_plugin.analysis.trials import shifts
from eft_fe_plugin.results.curves import weighted_quantile
from eft_fe_plugin.simulation.noise import instrument_of
from eft_fe_plugin.simulation.runner import Runner
from eft_fe_plugin.simulation.states import States
from eft_fe_plugin.study.kinds import SWEPT_KINDS
from eft_fe_plugin.study.sensors import probes_of
from eft_fe_plugin.workflow.study import Simulation
from fe_models import ALL, Scenario, Selector, StiffnessLoss
from fe_models.catalog.shapes import join, plate, surface
from fe_models.model.patches import around, equal_parts, own_coordinates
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
    return Locator(detector, simulation.instrument(), simulation.solved.sweeps(simulation.study))


def with_model_error(model, rng, error, regions=8):
    """The structure as it was built: each region's modulus off by about ``error``, and its supports softer.

    Its springs lose 30%. Where it is clamped, the elements at the clamp lose as much instead.
    """
    if not error:
        return model
    rows, factors = np.flatnonzero(model.present), model.stiffness_factor.copy()
    for part in equal_parts(own_coordinates(model, model.mesh.centroids), model.weights, rows, regions):
        factors[part] *= np.exp(error * rng.standard_normal())
    clamped = np.flatnonzero(model.fixed.sum(1) > model.fixed.sum(1).min())
    factors[np.isin(model.mesh.cells, clamped).any(1)] *= 0.7
    springs = tuple(
        replace(s, stiffness=0.7 * s.stiffness) if len(s.nodes) == 1 else s for s in model.springs
    )
    return replace(model, stiffness_factor=factors, springs=springs)


def random_damage(model, kind, rng):
    """A family of one kind, centred anywhere, and a test of whether a `Place` holds its centre."""
    if kind == "joint":
        joints = Study.from_dict({"sweep": {"kind": kind}}, model).sweep.places
        joint = joints[rng.integers(len(joints))]
        return list(
            joint.scenarios(model, [0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
        ), lambda p: p.name == joint.name
    rows = np.flatnonzero(SWEPT_KINDS[kind].suits(model))
    centre = rng.choice(rows, p=model.weights[rows] / model.weights[rows].sum())
    patch = Selector(ids=tuple(model.mesh.element_ids[around(model, rows, centre, 0.02)].tolist()))
    sizes = {
        "stiffness": [0.04, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85],
        "thickness": [0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6],
    }
    sizes["mass"] = [0.04, 0.1, 0.2, 0.5, 1, 2, 5]
    return [
        Scenario("", [SWEPT_KINDS[kind].make(patch, size)]) for size in sizes[kind]
    ], lambda p: centre in p.rows


def locating(study):
    return Simulation.of(study, Runner(), locates=True, for_maps=True)


def localisation_cases(simulation, kind, trials, model_error=0.0, seed=0):
    """Yield a locator, an observation, the test of its place and its size. The damage's kind is kept from the locator.

    Each damage is the least of its family that has about four times the non-centrality that detection needs, which
    is twice the smallest detectable size. Every ten trials have baselines and a structure of their own.
    """
    rng, study = np.random.default_rng(seed), simulation.study
    modes, probes, count = simulation.solved.chosen.solved, probes_of(study.model, study.sensors), 0
    for _ in range(trials):
        built = with_model_error(study.model, rng, model_error)
        solver = BuiltinSolver(built, accuracy=0.01)
        baseline, damages = (
            solver.baseline(modes.max() + 1),
            [random_damage(built, kind, rng) for _ in range(10)],
        )
        scenarios = [scenario for family, _ in damages for scenario in family]
        solved = [baseline.at(modes, probes), *solver.solve(scenarios, modes, probes)]
        states = States.of(solved, len(solved), len(simulation.modes), baseline)
        instrument = instrument_of(study, states[:1], states[:0])
        healthy = instrument.measure(states[:1], 50, rng)
        detector = fit_detector(healthy.shapes, frequencies=healthy.frequencies)
        changes = np.concatenate(list(shifts(detector, instrument, instrument.groups.aligned(states[1:]))))
        is_clear = (changes**2).sum(1).reshape(len(damages), -1) > 3 * detector.threshold
        locator = locator_of(simulation, detector)
        for i in np.flatnonzero(is_clear.any(1)):
            row = i * is_clear.shape[1] + is_clear[i].argmax()
            (damage,) = scenarios[row].damage
            yield (
                locator,
                instrument.measure(states[[1 + row]], 1, rng),
                damages[i][1],
                getattr(damage, damage.severity),
            )
            count += 1
            if count == trials:
                return


def judged(study, kind, cases):
    """How often the 90% set holds the place, its median share, the mean probability of the true kind, and how often
    the interval holds the size where place and kind are right."""
    places = [place for sweep in (study.sweep, *study.compared) for place in sweep.places]
    hits, shares, kinds, sized = [], [], [], []
    for locator, observed, is_there, size in cases:
        location, true = (
            locator.locate(observed).location,
            {place.name for place in places if is_there(place)},
        )
        right = [candidate for candidate in location.candidates if candidate.place in true]
        hits.append(bool(right))
        shares.append(location.share)
        kinds.append(location.kinds[kind])
        sized += [
            c.interval[0] <= size <= c.interval[1] for one in right[:1] for c in one.causes if c.kind == kind
        ]
    return np.mean(hits), np.median(shares), np.mean(kinds), np.mean(sized)


def localisation(simulation, kind, trials, model_error=0.0, seed=0):
    return judged(simulation.study, kind, localisation_cases(simulation, kind, trials, model_error, seed))


def fine_beam(held_at_tip):
    """So finely meshed that a damage seldom fills just one patch."""
    model = beam(250).with_support(ALL, ["uy", "rx", "rz"])
    model = model.with_support(ROOT, ["ux", "uz"] if held_at_tip else ["ux", "uz", "ry"])
    model = model.with_support(Selector(x=1.0), ["uz"]) if held_at_tip else model
    sensors = along_z(np.arange(1, 9) / (9 if held_at_tip else 8))
    title = "Pinned beam" if held_at_tip else "Cantilever"
    return Study.from_dict(
        {"title": title, "sensors": sensors, "measurement": {"snr_db": 60}, "sweep": {}}, model
    )


def bolted_bridge():
    """A deck on four bearings, with a splice across it."""
    first, second = plate(6, 2.4, 18, 8), surface(lambda u, v: (6 + 4 * u, 2.4 * v, 0), *grid(12, 8, "quad"))
    model = tied(shells(apart(first, second), 0.08), stiffness=(2e11, 8e10))
    for name, at in {"A": (0, 0, 0), "B": (0, 2.4, 0), "C": (10, 0, 0), "D": (10, 2.4, 0)}.items():
        model = model.with_spring(f"bearing {name}", Selector(near=at), {"ux": 3e7, "uy": 3e7, "uz": 2e7})
    sensors = [s for y in (0, 2.4) for s in along_z([1.5, 4, 6.7, 8.7], y)]
    tables = {
        "title": "Deck on bearings",
        "sensors": sensors,
        "measurement": {"snr_db": 60, "modes": 4},
        "sweep": {},
    }
    return Study.from_dict(tables, model)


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
