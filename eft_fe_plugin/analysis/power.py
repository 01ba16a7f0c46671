"""From the size of a change to its chance of detection, and to the smallest loss that is detected."""

import numpy as np

from eft_fe_plugin.analysis.trials import Trials
from eft_fe_plugin.results.curves import PowerCurve, log_odds
from eft_fe_plugin.simulation.mixing import Aligned
from fe_models.arrays import Array


def power_curve(trials: Trials, states: Aligned, non_centrality: Array) -> PowerCurve:
    """Calibrate on the real detector: scale the simulated changes to a range of sizes, and count alarms."""
    intact, rng = trials.instrument.healthy, trials.rng(3)
    targets = np.append(0, np.geomspace(0.5, 3000, 24) * max(1, np.sqrt(trials.instrument.noise.size / 100)))
    logs = np.log(np.maximum(non_centrality, 1e-12))
    nearest = np.array(
        [np.argsort(np.abs(logs - np.log(target + 1e-12)))[: max(8, len(logs) // 10)] for target in targets]
    )
    blends = []
    for _ in trials.detectors:
        rows = nearest[np.arange(len(targets)), rng.integers(nearest.shape[1], size=len(targets))]
        scale = np.sqrt(targets / np.exp(logs[rows]))
        blend = intact.plus(states.rows(rows).plus(intact, -1.0), scale)
        # A uniform loss changes no shape, so it is scaled up without end, and its frequencies must stay finite.
        log_frequencies = np.clip(
            blend.log_frequencies, intact.log_frequencies - 1, intact.log_frequencies + 1
        )
        coupling, rms = np.clip(blend.coupling, -1, 1), intact.rms + 0 * blend.rms
        blends.append(Aligned(blend.shapes, log_frequencies, coupling, rms))
    sizes = [trials.non_centrality(blend) for blend in blends[:15]]  # enough for a median
    reached = np.maximum.accumulate(np.median(sizes, axis=0)) + 1e-9 * np.arange(len(targets))
    rate, low, high = (np.maximum.accumulate(values).tolist() for values in trials.rates(blends, purpose=4))
    return PowerCurve(non_centrality=reached.tolist(), rate=rate, low=low, high=high)


def smallest_log_odds(non_centrality: Array, losses: tuple[float, ...], target: float) -> Array:
    """The log odds of the loss at which ``non_centrality`` (losses, ...) first reaches ``target``.

    Between losses its logarithm is taken as linear in the log odds. Outside them it goes with their square,
    so a value above the last loss's stands for "undetectable", and says by how much.
    """
    knots = log_odds(losses).tolist()
    lacking = float(np.log(target)) - np.log(np.maximum(non_centrality[0], 1e-20))
    found = knots[0] + np.minimum(lacking, 0) / 2
    for step, values in zip(np.diff(knots).tolist(), non_centrality[1:]):
        after = np.minimum(lacking, float(np.log(target)) - np.log(np.maximum(values, 1e-20)))
        found += step * np.clip(lacking / (lacking - after + 1e-12), 0, 1)
        lacking = after
    return np.asarray(found + np.maximum(lacking, 0) / 2)


def loss_of(odds: Array | float, losses: tuple[float, ...]) -> Array:
    """Losses from log odds, NaN beyond the largest swept one."""
    return np.where(odds <= log_odds(losses)[-1] + 1e-6, 1 / (1 + np.exp(-np.clip(odds, -50, 50))), np.nan)
