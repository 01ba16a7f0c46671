"""What each tuned constant trades: `python tests/benchmarks/constants.py PART`.

Each is lowered and raised in turn, and the figures that it was chosen on are measured again on the same draws.
These cases may choose constants. Those of rates.py, which the manual reports, have other sizes and seeds.
"""

import sys
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import studies
import synthetic
from scipy import optimize, stats
from structures import cantilever_plate

from eft_fe_plugin import Study, fit_detector, place
from eft_fe_plugin.analysis import localisation as localising
from eft_fe_plugin.core import features as pairing
from eft_fe_plugin.core import normality as covariance
from eft_fe_plugin.core import tail as tail_law
from eft_fe_plugin.placement import objective as layout_cost
from fe_models.threads import one_blas_thread

FACTORS = 0.7, 1.4
SEED = 101


def vary(module, names, measure):
    """``measure`` gives a dictionary of shares, which are printed in percent."""

    def row(label, figures):
        print(
            f"| {label} |", " | ".join(f"{100 * figure:.2f}" for figure in figures.values()), "|", flush=True
        )

    chosen = measure()
    print("| Constant |", " | ".join(chosen), "|")
    row("as chosen", chosen)
    for name in names.split():
        for factor in FACTORS:
            with patch.object(module, name, getattr(module, name) * factor):
                row(f"{name} = {np.round(getattr(module, name), 4)}", measure())


def alarms(fits):
    """False alarms under light and heavy tails, and the power against a change at one sensor."""
    shapes = synthetic.sines(2, 6)
    damaged = shapes + 4e-3 * np.eye(6)[2]
    found = {}
    for kind in "gaussian", "student", "correlated":
        for baselines in 30, 120:
            false, detected = synthetic.rates(shapes, [shapes, damaged], baselines, fits, kind, seed=SEED)
            found[f"{kind}, {baselines}"] = false
            if kind == "gaussian":
                found[f"power, {baselines}"] = detected
    return found


def tail(fits=100):
    names = (
        "TAIL_ROOTS HEAVY_SHAPE HEAVY_KURTOSIS SHAPE_SPREAD DOUBTFUL_KURTOSIS DOUBT_SLOPE SEEN_EXCEEDANCES "
        "FEW_RESIDUALS GAMMA_CENTRE GAMMA_SPREAD"
    )
    vary(tail_law, names, lambda: alarms(fits))


def normality(fits=100):
    vary(covariance, "AS_LIKELY GROSS LEAST_FREE_SHARE", lambda: alarms(fits))


def features(fits=20):
    """False alarms on healthy modes that arrive in another order, or beside a mode that was never trained."""

    def measure():
        rng, shapes, found = np.random.default_rng(SEED), synthetic.sines(4, 5), []
        for _ in range(fits):
            hertz = np.array([10.0, 27, 31, 60]) * rng.normal(1, 0.01, (250, 4))
            seen = synthetic.measure(shapes, rng, 250, sigma=0.25)
            detector = fit_detector(seen[:50, :3], frequencies=hertz[:50, :3])
            orders = [0, 1, 2], [0, 2, 1], [3, 0, 1, 2], [0, 1, 3]
            found.append(
                [detector.check(seen[50:, o], frequencies=hertz[50:, o]).outlier.mean() for o in orders]
            )
        return dict(zip(["in order", "swapped", "one more", "one replaced"], np.mean(found, axis=0)))

    vary(pairing, "NEUTRAL_MISFIT STRANGER FREQUENCY_MISFIT FAR_BETTER", measure)


def localisation(trials=100):
    """How often the 90% set holds the place, for the worse of two kinds of damage."""
    sensors = [*studies.along_z([0.4, 0.7, 1], 0), *studies.along_z([0.4, 0.7, 1], 0.6)]
    tables = {"sensors": sensors, "measurement": {"snr_db": 60}, "sweep": {}}
    cases = {
        "beam": studies.fine_beam(held_at_tip=True),
        "plate": Study.from_dict(tables, cantilever_plate(20, 12)),
        "tower": Study.builtin("tower").changed(measurement={"snr_db": 60}).mapped(),
    }
    tried = {}
    for name, study in cases.items():
        simulation = studies.locating(study)
        for error in 0, 0.1:
            kinds = {
                kind: list(studies.localisation_cases(simulation, kind, trials, error, SEED))
                for kind in ("stiffness", "mass")
            }
            tried[f"{name}, model off by {error:.0%}"] = study, kinds

    def measure():
        return {
            name: min(studies.judged(study, *each)[0] for each in kinds.items())
            for name, (study, kinds) in tried.items()
        }

    vary(localising, "NOISE LEANING SIZE_ERROR SURFACE_TRUST BEAM_TRUST BY_MODE MISMATCH", measure)


def objective(fits=10):
    """The loss that the chosen layout detects on 90% of a beam, by brute force."""
    for degrees in 3, 15, 60:
        limit = stats.chi2.isf(0.01, degrees)
        exact = optimize.brentq(
            lambda shift, k, limit: stats.ncx2.sf(limit, k, shift) - 0.9, 1, 500, (degrees, limit)
        )
        z = stats.norm.isf(0.01) + layout_cost.Z_90
        ours = z**2 + z * np.sqrt(2 * (degrees - 1)) * layout_cost.CHI_SQUARE_FIT
        print(
            f"{degrees} degrees of freedom need a non-centrality of {exact:.1f}; CHI_SQUARE_FIT gives {ours:.1f}"
        )
    study = Study.builtin("beam-clamped-pinned").changed(measurement={"snr_db": 55, "fits": 8})

    def measure():
        return {
            f"{n} sensors": studies.loss_on_90_percent(study, place(study, n).sensors, fits) for n in (4, 7)
        }

    vary(layout_cost, "MARGIN DROWNED SOFTNESS AIM_SHARE", measure)


if __name__ == "__main__":
    with one_blas_thread():
        for part in sys.argv[1:] or ["tail", "normality", "features", "localisation", "objective"]:
            globals()[part]()
