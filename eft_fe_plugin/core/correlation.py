"""Measured mode shapes against a model's: pairing, and channels that are wired wrongly."""

import numpy as np

from eft_fe_plugin.core.observations import unit_shapes
from fe_models.pairing import Array, clusters, pair


def _subspaces(model: Array, hertz: Array) -> tuple[Array, Array]:
    """The model's shapes made orthonormal within each cluster, and a matrix that sums over clusters."""
    basis, alike = np.zeros(model.shape), np.zeros((len(model),) * 2)
    for group in clusters(hertz):
        _, sizes, axes = np.linalg.svd(model[group], full_matrices=False)
        basis[group[: len(axes)]] = axes * (sizes > max(0.02 * sizes[0], 1e-7 * np.abs(model).max()))[:, None]
        alike[np.ix_(group, group)] = 1
    return basis, alike


def pair_modes(
    measured: Array, measured_hz: Array, model: Array, model_hz: Array, order: Array | None = None
) -> tuple[Array, Array]:
    """For each measured shape (modes, sensors), the model's position and the MAC with it or its cluster.

    Frequencies, NaN if unknown, decide between shapes that the sensors cannot tell apart. A given ``order`` stands.
    """
    unit, likeness = unit_shapes(measured), np.zeros((len(measured), len(model)))
    for mode, seen in enumerate(~np.isnan(measured)):
        basis, alike = _subspaces(model * seen, model_hz)
        likeness[mode] = (basis @ unit[mode]) ** 2 @ alike
    apart = np.abs(np.log(measured_hz[:, None] / model_hz))
    apart = np.where(np.isnan(apart), 0.01 * np.arange(len(model)), np.minimum(apart, 2))
    if order is None:
        order = pair(likeness - apart / 3 + 1e-3 * (unit @ unit_shapes(model).T) ** 2)
    return order, likeness[np.arange(len(order)), order]


def wiring_faults(
    measured: Array, measured_hz: Array, model: Array, model_hz: Array
) -> tuple[list[tuple[int, ...]], Array]:
    """Reversed channels (one position) and swapped ones (two), and the shapes with them mended.

    A fault is reported if mending it removes far more misfit than the other channels hold each.
    """
    basis, alike = _subspaces(model, model_hz)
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
