"""The Los Alamos three-storey frame, SIMULATED in time, from its response to verdicts. Needs sdypy-EMA.

    python docs/examples/lanl.py [TESTS]

The measured series are not used. If you have them, pass each test's force (samples,) and accelerations
(4, samples), at 320 Hz, to `identify`, and the stacked shapes to `rates`.

The masses and stiffnesses fit the frequencies measured by Figueiredo, Park, Figueiras, Farrar and Worden
(report LA-14393). The force level, the bumper's stiffness and the sensor noise are assumed.
"""

import contextlib
import io
import sys

import numpy as np
from scipy import linalg, signal
from sdypy import EMA

from eft_fe_plugin import fit_detector

RATE, SAMPLES, SUBSTEPS = 320, 8192, 8
MASSES, STOREYS = np.array([6.202, 7.504, 8.225, 7.656]), np.array([398933.0, 464357.0, 457672.0])
DAMPING, FORCE, BUMPER, NOISE = np.array([0, 0.063, 0.02, 0.0097]), 25.0, 5e5, 0.01
# For each state: the floor with 1.2 kg more, the storey with thinned columns and their number, the gap in mm.
STATES = [(None, 0, 0, np.inf), (0, 0, 0, np.inf), (1, 0, 0, np.inf)]
STATES += [(None, storey, columns, np.inf) for storey in range(3) for columns in (1, 2)]
STATES += [(None, 0, 0, gap) for gap in (0.2, 0.15, 0.13, 0.1, 0.05)]
STATES += [(0, 0, 0, 0.2), (1, 0, 0, 0.2), (1, 0, 0, 0.1)]
TABLE_A5 = {"paper": (1.25, 0.43, 10.38), "evt": (3.08, 2.50, 17.55)}  # published false alarms in percent


def simulate(state, tests, rng):
    """Forces (tests, samples) on the base, which slides on rails, and accelerations (tests, 4, samples)."""
    floor, storey, columns, gap = state
    masses = MASSES + 1.2 * (np.arange(4) == floor)
    drift = np.diff(np.eye(4), axis=0)
    stiffness = drift.T * (STOREYS * (1 - 0.875 * columns / 4 * (np.arange(3) == storey))) @ drift
    values, shapes = linalg.eigh(stiffness, np.diag(masses))
    damping = masses[:, None] * shapes * (2 * DAMPING * np.sqrt(np.abs(values))) @ shapes.T * masses
    band = signal.butter(6, (20, 150), "bandpass", fs=RATE * SUBSTEPS, output="sos")
    force = signal.sosfilt(band, rng.standard_normal((tests, (SAMPLES + RATE) * SUBSTEPS)))
    force *= FORCE / force.std()
    position, velocity, step = np.zeros((tests, 4)), np.zeros((tests, 4)), 1 / (RATE * SUBSTEPS)
    response = np.empty((force.shape[1], tests, 4))
    for i, push in enumerate(force.T):
        load = -position @ stiffness - velocity @ damping
        contact = BUMPER * np.maximum(position[:, 3] - position[:, 2] - gap / 1000, 0)
        load += np.outer(push, [1, 0, 0, 0]) + np.outer(contact, [0, 0, 1, -1])
        response[i] = load / masses
        velocity += step * response[i]
        position += step * velocity
    force, response = (
        signal.resample_poly(a, 1, SUBSTEPS, axis=-1)[..., RATE:]
        for a in (force, response.transpose(1, 2, 0))
    )
    return force, response + NOISE * response.std() * rng.standard_normal(response.shape)


def identify(force, accelerations):
    """Complex shapes (3, 4) and frequencies (3,) of one test, from its frequency response functions."""
    hertz, cross = signal.csd(force, accelerations, RATE, nperseg=1024)
    response = cross / signal.welch(force, RATE, nperseg=1024)[1]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        model = EMA.Model(
            response, hertz, freq_lower=22, freq_upper=hertz[-1], pol_order_high=16, frf_form="accelerance"
        )
        model.get_poles(show_progress=False)
        model.select_closest_poles(peaks(hertz, response), f_window=4)
        model.get_constants(whose_poles="own", FRF_ind="all")
    return model.A.T, np.asarray(model.natural_freq)


def peaks(hertz, response):
    power = np.convolve((np.abs(response) ** 2).sum(0), np.hanning(9), "same")
    return [
        hertz[np.argmax(power * (low < hertz) * (hertz < high))]
        for low, high in ((24, 38), (42, 59), (59, 80))
    ]


def rates(healthy, others, method, fits, rng):
    """Alarm rates of the healthy tests that were left out, and of each other state, over fresh sets of 50."""
    found = []
    for seed in range(fits):
        order = rng.permutation(len(healthy))
        detector = fit_detector(healthy[order[:50]], positions=0.177 * np.arange(4), method=method, seed=seed)
        found.append([detector.check(shapes).outlier.mean() for shapes in (healthy[order[50:]], *others)])
    return 100 * np.mean(found, axis=0)


def main(tests=50, healthy_tests=1000, fits=20):
    rng, shapes = np.random.default_rng(0), []
    print("SIMULATED. Median identified frequencies in Hz:")
    for number, state in enumerate(STATES, 1):
        modes = [
            identify(*test) for test in zip(*simulate(state, healthy_tests if number == 1 else tests, rng))
        ]
        shapes.append(np.array([shape for shape, _ in modes]))
        print(f"state {number:2}", np.median([hertz for _, hertz in modes], axis=0).round(1))
    print("\nFalse alarms in percent: here, and in the paper's table A5 for the measured frame")
    for mode in range(3):
        here = {
            m: rates(shapes[0][:, [mode]], [], m, fits * (5 if m == "eft" else 1), rng)[0]
            for m in ("paper", "evt", "eft")
        }
        published = "  ".join(f"{m} {here[m]:5.2f} ({TABLE_A5[m][mode]:5.2f})" for m in TABLE_A5)
        print(f"mode {mode + 1}  {published}  default {here['eft']:.2f}")
    together = rates(shapes[0], shapes[1:], "eft", 5 * fits, rng)
    print("\nThe default on all three modes, alarms in percent by state:")
    print("  ".join(f"{number}: {rate:.1f}" for number, rate in enumerate(together, 1)))
    return together


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
