"""Channels of a test that are wired wrongly, found against a model's modes."""

import numpy as np

from eft_fe_plugin.core.observations import unit_shapes
from eft_fe_plugin.core.pairing import cluster_subspaces
from fe_models.arrays import Array


def wiring_faults(
    measured: Array, measured_hz: Array, model: Array, model_hz: Array
) -> tuple[list[tuple[int, ...]], Array]:
    """Reversed channels (one position) and swapped ones (two), and the shapes with them mended.

    A fault is reported if mending it removes far more misfit than the other channels hold each.
    """
    basis, alike = cluster_subspaces(model, model_hz)
    shapes, sensors = measured.copy(), measured.shape[1]
    penalty = np.nan_to_num(np.minimum(np.abs(np.log(measured_hz[:, None] / model_hz)), 2)) / 3

    def misfit(overlaps: Array) -> Array:
        best = (overlaps**2 @ alike - penalty).argmax(-1)[..., None]
        return np.asarray((1 - np.take_along_axis(overlaps**2 @ alike, best, -1)).sum(axis=(-1, -2)))

    steps: list[tuple[tuple[int, ...], Array]] = []
    totals = []
    for _ in range(min(8, sensors // 2) + 1):
        unit = unit_shapes(shapes).T[..., None]
        overlaps = unit[..., 0].T @ basis.T
        totals.append(float(misfit(overlaps)))
        trials = np.array(
            [misfit(overlaps - (unit[i] - unit) * (basis.T[i] - basis.T)[:, None]) for i in range(sensors)]
        )
        trials[np.diag_indices(sensors)] = misfit(overlaps - 2 * unit * basis.T[:, None])
        first, second = sorted(map(int, np.unravel_index(trials.argmin(), trials.shape)))
        if totals[-1] - trials.min() < 1e-3:
            break
        shapes = shapes.copy()
        shapes[:, [first, second]] = shapes[:, [second, first]] * (-1 if first == second else 1)
        steps.append((tuple(dict.fromkeys((first, second))), shapes))
    gains = -np.diff(totals)
    clear = [n for n in range(1, len(totals)) if gains[:n].min() > max(12 / sensors, 0.5) * totals[n]]
    count = max(clear, default=0)
    return [fault for fault, _ in steps[:count]], steps[count - 1][1] if count else measured
