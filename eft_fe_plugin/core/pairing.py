"""Pairing measured mode shapes with a model's."""

import numpy as np

from eft_fe_plugin.core.observations import unit_shapes
from fe_models.arrays import Array
from fe_models.pairing import clusters, pair


def cluster_subspaces(model: Array, hertz: Array) -> tuple[Array, Array]:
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
        basis, alike = cluster_subspaces(model * seen, model_hz)
        likeness[mode] = (basis @ unit[mode]) ** 2 @ alike
    apart = np.abs(np.log(measured_hz[:, None] / model_hz))
    apart = np.where(np.isnan(apart), 0.01 * np.arange(len(model)), np.minimum(apart, 2))
    if order is None:
        order = pair(likeness - apart / 3 + 1e-3 * (unit @ unit_shapes(model).T) ** 2)
    return order, likeness[np.arange(len(order)), order]
