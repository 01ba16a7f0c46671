"""The two papers' numerical experiments, run again. `docs/papers.md` explains where the results differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.core.fitting import fit_detector
from eft_fe_plugin.core.published.paper import PaperDetector
from eft_fe_plugin.core.published.scaled import unit_maximum
from eft_fe_plugin.results.reproduction import CompositeRow, Curves, FalseAlarmRow, Reproduction, StateRow
from eft_fe_plugin.results.result import Band
from eft_fe_plugin.simulation.runner import Runner
from eft_fe_plugin.workflow.study import Study
from fe_models import Crack, Probes, Scenario, Selector, StiffnessLoss
from fe_models.arrays import Array

# Tables A1 to A4 of the EFT paper: false alarms in percent, of EFT and then of EVT, for modes 1 to 3.
PUBLISHED = {
    ("beam-pinned", 60): ((6.44, 9.22, 4.64), (15.53, 16.87, 10.76)),
    ("beam-pinned", 40): ((12.04, 8.40, 16.07), (15.60, 13.56, 14.87)),
    ("beam-clamped-pinned", 60): ((6.00, 8.11, 1.64), (16.62, 14.40, 8.82)),
    ("beam-clamped-pinned", 40): ((12.91, 10.60, 7.40), (20.71, 15.51, 12.87)),
    ("spar", 60): ((11.26, 7.60, 9.56), (19.28, 14.96, 16.16)),
    ("spar", 40): ((12.32, 10.42, 11.52), (28.04, 23.02, 26.28)),
    ("frame", 60): ((11.19, 8.81, 12.24), (20.49, 15.81, 13.78)),
    ("frame", 40): ((14.06, 7.06, 14.97), (20.28, 10.70, 22.66)),
}
BASELINES, TESTS = 50, 400


def measured(shapes: Array, snr_db: float, count: int, rng: np.random.Generator) -> Array:
    """Noisy copies (states * count, modes, sensors), as the paper makes them: scaled to a unit maximum, with
    noise against the RMS at the sensors."""
    clean = unit_maximum(shapes).repeat(count, axis=0)
    return np.asarray(
        clean
        + np.sqrt((clean**2).mean(-1, keepdims=True))
        * 10 ** (-snr_db / 20)
        * rng.standard_normal(clean.shape)
    )


@dataclass(frozen=True)
class Case:
    """A built-in study's ``shapes`` (states, modes, sensors), the intact one first."""

    names: list[str]
    shapes: Array
    positions: Array

    @classmethod
    def of(cls, name: str) -> Case:
        study = Study.builtin(name)
        names = ["intact", *(s.name for s in study.listed)]
        positions = np.array([s.at for s in study.sensors])
        return cls(names, study.simulate().states.shapes, positions)

    def rates(
        self,
        method: str,
        modes: list[int],
        snr_db: float,
        fits: int,
        states: int | None,
        rng: np.random.Generator,
    ) -> Array:
        """Alarm rates in the first ``states``, averaged over fresh baselines."""
        shapes, found = self.shapes[:states, modes], []
        for _ in range(fits):
            healthy = measured(shapes[:1], snr_db, BASELINES, rng)
            detector = fit_detector(healthy, self.positions, method=method, seed=int(rng.integers(2**32)))
            found.append(
                detector.check(measured(shapes, snr_db, TESTS, rng)).outlier.reshape(-1, TESTS).mean(1)
            )
        return np.asarray(np.mean(found, axis=0))


def reproduction(published_fits: int, default_fits: int, seed: int = 0) -> Reproduction:
    rng = np.random.default_rng(seed)
    cases = {name: Case.of(name) for name in dict.fromkeys(name for name, _ in PUBLISHED)}
    alarms, states = [], []
    for (name, snr_db), (eft, evt) in PUBLISHED.items():
        case = cases[name]
        by_mode = [
            case.rates("paper", [mode], snr_db, published_fits, None if mode == 0 else 1, rng)
            for mode in range(3)
        ]
        for mode, paper in enumerate(by_mode):
            others = (
                case.rates(m, [mode], snr_db, n, 1, rng)[0]
                for m, n in (("evt", published_fits), ("eft", default_fits))
            )
            rates = dict(zip(("paper", "evt", "default"), (paper[0], *others)))
            alarms.append(
                FalseAlarmRow(
                    study=name,
                    snr_db=snr_db,
                    mode=mode + 1,
                    published_eft=eft[mode] / 100,
                    published_evt=evt[mode] / 100,
                    **rates,
                )
            )
        default = case.rates("eft", [0, 1, 2], snr_db, 1 + default_fits // 8, None, rng)
        states += [
            StateRow(study=name, snr_db=snr_db, state=n, paper=p, default=d)
            for n, p, d in zip(case.names, by_mode[0], default)
        ]
    spar = cases["spar"]
    healthy = measured(spar.shapes[:1], 40, BASELINES, rng)
    detector = fit_detector(healthy[:, :1], spar.positions, method="paper")
    assert isinstance(detector, PaperDetector)
    scores, fitted = detector.fitted_tail(0, 0)
    bands = [Band.of(m + 1, spar.positions, healthy[:, m]) for m in range(3)]
    return Reproduction(
        fits=(published_fits, default_fits),
        false_alarms=alarms,
        states=states,
        tail=Curves(
            x=scores.tolist(),
            y={"fitted": fitted.tolist(), "Hazen": ((np.arange(len(scores)) + 0.5) / len(scores)).tolist()},
        ),
        bands=bands,
        distances={
            name: _distances(name) for name in ("beam-cantilever", "beam-pinned", "beam-clamped-pinned")
        },
        composite=list(_composite(rng)),
    )


def _distances(name: str) -> Curves:
    """The Euclidean distance between the damaged and the intact first mode, summed along the beam."""
    study = Study.builtin(name)
    x = study.model.mesh.points[:, 0]
    places = (np.arange(20) + 0.5) / 20
    damages = [
        Crack((p * x[-1], 0, 0), 0.75)
        if "cantilever" in name
        else StiffnessLoss(Selector(near=(p + 1e-3, 0, 0)), 0.1)
        for p in places
    ]
    probes, first = Probes(np.arange(len(x)), np.tile([0.0, 0, 1], (len(x), 1))), np.array([0])
    with Runner().solver_of(study) as solver:
        solved = [
            solver.baseline(1).at(first, probes),
            *solver.solve([Scenario("", [d]) for d in damages], first, probes),
        ]
    shapes = unit_maximum(np.array([found.shapes for found in solved]))[:, 0]
    distances = np.sqrt(((shapes[1:] - shapes[0]) ** 2).cumsum(1))
    return Curves(
        x=(x / x[-1]).tolist(), y={f"{place:.3f}": row.tolist() for place, row in zip(places, distances)}
    )


def _composite(rng: np.random.Generator) -> Iterator[CompositeRow]:
    """Two delaminations set the F1 threshold, and the other two are the test."""
    states = Study.builtin("composite-beam").simulate().states

    def samples(rows: list[int], mode: int) -> tuple[Array, Array]:
        clean = states.shapes[rows, mode : mode + 1], states.frequencies[rows, mode : mode + 1]
        shapes, hertz = (values * (1 + 0.002 * rng.standard_normal(values.shape)) for values in clean)
        return shapes, hertz

    for mode in range(5):
        (shapes, hertz), validation, test = (
            samples(rows, mode) for rows in ([0] * 3000, [0] * 1000 + [1, 3], [0] * 1000 + [2, 4])
        )
        found = {}
        for name, labelled in ("three_sigma", None), ("f1", (*validation, np.arange(1002) >= 1000)):
            detector = fit_detector(shapes, method="gaussian", frequencies=hertz, labelled=labelled)
            found[name] = detector.check(test[0], frequencies=test[1]).outlier
        found["default"] = (
            fit_detector(shapes, frequencies=hertz, use_frequencies=True)
            .check(test[0], frequencies=test[1])
            .outlier
        )
        counts = {
            name: (int(outlier[1000:].sum()), int(outlier[:1000].sum())) for name, outlier in found.items()
        }
        yield CompositeRow(
            mode=mode + 1, published="both found" if mode in (0, 1, 3) else "not in the text", **counts
        )
