"""What the baselines say of the model: how far it is out, and how its close modes are really turned and split.

The slightest error of a model turns modes that nearly repeat by a large angle, and changes their split. How far
damage then turns them depends on both, so signatures hold only once the intact model has been brought into line.
"""

import numpy as np

from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mixing import Aligned, close_groups

UNSETTLED = 0.05  # a relative gap below which the model cannot be trusted to know a mode's direction


def as_measured(detector: EftDetector, instrument: Instrument) -> Aligned:
    """The instrument's intact state, with the matrix of each group of such modes fitted to the detector's baselines."""
    intact, features, (first, second) = instrument.healthy, detector.features, instrument.groups.pairs
    logs, coupling = intact.log_frequencies.copy(), intact.coupling.copy()
    alone = [int(cluster.modes[0]) for cluster in features.clusters if len(cluster.modes) == 1]
    for group in close_groups(instrument.groups.frequencies, UNSETTLED):
        group = group[np.isin(group, alone)]
        measured = np.log(features.frequencies[group])
        if len(group) < 2 or np.isnan(measured).any():
            continue
        shares = features.typical[group] @ np.linalg.pinv(intact.shapes[0, group][:, detector.live])
        left, _, right = np.linalg.svd(shares / np.linalg.norm(shares, axis=1, keepdims=True))
        turn = left @ right  # the nearest rotation; each row is a measured mode
        matrix = np.zeros((logs.shape[1],) * 2)
        matrix[np.ix_(group, group)] = turn.T * (measured - measured.mean()) @ turn
        logs[0, group] = logs[0, group].mean() + matrix[group, group]
        coupling[0] += matrix[first, second]
    return intact._replace(log_frequencies=logs, coupling=coupling)


def mismatch(detector: EftDetector, instrument: Instrument) -> float:
    """How far the model's healthy modes lie from the measured ones, in shape and in the ratios of their frequencies.

    It is a relative RMS. A shape counts by its distance from the subspace of the model's modes that lie near it.
    """
    features, hertz = detector.features, instrument.groups.frequencies
    shapes, squares = instrument.healthy.shapes[0][:, detector.live], []
    for cluster in features.clusters:
        near = shapes[(np.abs(np.log(hertz[:, None] / hertz[cluster.modes])) < UNSETTLED).any(1)]
        squares.append(((cluster.basis - cluster.basis @ np.linalg.pinv(near) @ near) ** 2).sum(1).mean())
    ratios = np.log(features.frequencies / hertz[: len(features.frequencies)])
    of_frequencies = np.var(ratios[~np.isnan(ratios)]) if (~np.isnan(ratios)).any() else 0.0
    return float(np.sqrt(np.mean(squares) + of_frequencies))
