"""What is tested of a set of modes: how each shape, or each cluster's subspace, turns away from the healthy one.

Scale and sign drop out. A cluster of rank r on s sensors gives r rows of s deviations, which lie square to
its healthy subspace.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eft_fe_plugin.core.errors import DataError, NothingToTest
from eft_fe_plugin.core.observations import Observations, unit_shapes
from fe_models.pairing import Array, mac, pair

LARGEST_CLUSTER = 8
STRANGER = 0.7  # among extra modes, one that fits worse than this is some other mode
UNSEEN = 0.5  # a median deviation beyond this is noise: the sensors do not see the mode
CLUSTER_GAP = 0.08  # modes whose frequencies differ by more than this do not mix freely in any real test


@dataclass(frozen=True)
class Cluster:
    """Mode positions that mix freely, and orthonormal rows (rank, sensors) that span their healthy shapes."""

    modes: Array
    basis: Array

    def deviation(self, unit: Array) -> Array:
        """(observations, rank, sensors) from unit shapes (observations, modes, sensors)."""
        shapes = unit[:, self.modes]
        along = (shapes.reshape(-1, shapes.shape[-1]) @ self.basis.T).reshape(len(unit), len(self.modes), -1)
        across = shapes - (along.reshape(-1, len(self.basis)) @ self.basis).reshape(shapes.shape)
        if len(self.modes) == 1:
            return np.asarray(across * np.where(along < 0, -1, 1))
        # A mode that the sensors barely see is mostly noise once normalised, and must weigh little.
        weights = (
            1 / ((across**2).sum(-1, keepdims=True) + 1e-12) if len(self.basis) < len(self.modes) else 1.0
        )
        gram = along.mT @ (along * weights)
        gram += (1e-12 * np.einsum("nii->n", gram)[:, None, None] + 1e-30) * np.eye(len(self.basis))
        slope = np.linalg.solve(gram, along.mT @ (across * weights))
        return np.asarray(slope / np.sqrt(1 + (slope**2).sum(-1, keepdims=True)))


@dataclass(frozen=True)
class Features:
    """The map from observations to feature vectors: rows of sensor deviations, then frequency terms.

    Attributes:
        frequencies: (modes,) typical healthy values, NaN if unknown.
        contrasts: (terms, modes) on the log frequencies, sorted within each cluster.
    """

    clusters: tuple[Cluster, ...]
    frequencies: Array
    contrasts: Array
    unseen: tuple[int, ...] = ()

    @cached_property
    def sensors(self) -> int:
        return int(self.clusters[0].basis.shape[1])

    @cached_property
    def row_cluster(self) -> Array:
        return np.repeat(np.arange(len(self.clusters)), [len(cluster.basis) for cluster in self.clusters])

    @property
    def typical(self) -> Array:
        """(modes, sensors) healthy unit shapes; NaN for a mode that is not tested."""
        shapes = np.full((len(self.frequencies), self.sensors), np.nan)
        for cluster in self.clusters:
            shapes[cluster.modes] = np.resize(cluster.basis, (len(cluster.modes), self.sensors))
        return shapes

    @cached_property
    def tangent(self) -> Array:
        """(features, coordinates): an orthonormal basis of the directions in which features can vary."""
        spaces = [
            np.linalg.svd(self.clusters[c].basis)[2][len(self.clusters[c].basis) :].T
            for c in self.row_cluster
        ]
        spaces.append(np.eye(len(self.contrasts)))
        edges = np.cumsum([(0, 0), *(space.shape for space in spaces)], axis=0)
        tangent = np.zeros(edges[-1])
        for space, (top, left), (bottom, right) in zip(spaces, edges, edges[1:]):
            tangent[top:bottom, left:right] = space
        return tangent

    def paired(self, observed: Observations) -> Observations:
        """Put observed modes in the trained order. The given order stands unless another fits far better."""
        modes, given = len(self.frequencies), observed.shapes.shape[1]
        if given < modes:
            observed = observed.reordered(np.tile(np.arange(modes), (len(observed), 1)))
        unit = unit_shapes(observed.shapes)
        misfit = np.full((len(unit), modes, unit.shape[1]), 0.5)
        gaps = np.isnan(observed.shapes)
        for cluster in self.clusters:
            fit = ((unit.reshape(-1, self.sensors) @ cluster.basis.T) ** 2).sum(-1).reshape(len(unit), -1)
            if gaps.any() and len(cluster.basis) == 1:
                fit /= np.maximum(~gaps @ cluster.basis[0] ** 2, 1e-12)
            misfit[:, cluster.modes] = 1 - fit[:, None]
        if observed.frequencies is not None:  # tells apart shapes that the sensors cannot
            apart = np.abs(np.log(observed.frequencies[:, None] / self.frequencies[:, None]))
            misfit += np.nan_to_num(np.minimum(apart, 1) ** 2) / 4
        misfit = np.where(unit.any(-1, keepdims=True).mT, misfit, 0)
        as_given = (
            np.einsum("nii->n", misfit[:, :, :modes])
            if unit.shape[1] == modes
            else np.full(len(unit), np.inf)
        )
        at_best = misfit.min(1).sum(1)  # no order can do better
        rows = np.flatnonzero((as_given > 1e-3) & (at_best < as_given / 2))
        if not len(rows):
            return observed
        misfit = np.where(
            unit[rows].any(-1, keepdims=True).mT, misfit[rows], STRANGER * (unit.shape[1] > modes)
        )
        best, order = pair(-misfit), np.tile(np.arange(modes), (len(unit), 1))
        better = np.take_along_axis(misfit, best[..., None], -1).sum(axis=(1, 2)) < as_given[rows] / 2
        order[rows[better]] = best[better]
        return observed.reordered(order)

    def of(self, observed: Observations) -> tuple[Array, Array]:
        """Features (observations, features) of paired modes, and a mask of those that are missing."""
        shapes, gaps = observed.shapes, np.isnan(observed.shapes)
        gaps |= (gaps | (shapes == 0)).all(-1, keepdims=True)
        if gaps.any():
            shapes, gaps = self._filled(shapes, gaps)
        unit = unit_shapes(shapes)
        values = [cluster.deviation(unit).reshape(len(unit), -1) for cluster in self.clusters]
        missing = [np.tile(gaps[:, cluster.modes].any(1), len(cluster.basis)) for cluster in self.clusters]
        if len(self.contrasts):
            logs = (
                np.full(shapes.shape[:2], np.nan)
                if observed.frequencies is None
                else np.log(observed.frequencies / self.frequencies)
            )
            for modes in (cluster.modes for cluster in self.clusters if len(cluster.modes) > 1):
                logs[:, modes] = np.sort(logs[:, modes] + np.log(self.frequencies[modes]))
                logs[:, modes] -= np.sort(np.log(self.frequencies[modes]))
            values.append(np.nan_to_num(logs) @ self.contrasts.T)
            missing.append(np.isnan(logs) @ (self.contrasts.T != 0))
        mask = np.hstack(missing)
        return np.where(mask, 0, np.hstack(values)), mask

    def _filled(self, shapes: Array, gaps: Array) -> tuple[Array, Array]:
        """Fill each gap from the healthy subspace, fitted to the sensors that are there."""
        shapes = np.where(gaps, 0, shapes)
        for cluster in self.clusters:
            lost = np.asarray(gaps[:, cluster.modes].any(1))
            rows = np.flatnonzero(lost.any(1))
            seen = cluster.basis * ~lost[rows, None]
            fitted = shapes[rows][:, cluster.modes] @ np.linalg.pinv(seen) @ cluster.basis
            shapes[rows[:, None], cluster.modes] = np.where(
                lost[rows, None], fitted, shapes[rows][:, cluster.modes]
            )
        return shapes, gaps


def learn_features(
    healthy: Observations, named: Sequence[Sequence[int]] | None, use_frequencies: bool
) -> tuple[Features, Observations]:
    """The feature map of a set of baselines, and the baselines with their modes in one order."""
    modes = healthy.shapes.shape[1]
    hertz = np.full((1, modes), np.nan) if healthy.frequencies is None else healthy.frequencies
    if use_frequencies and np.isnan(hertz).all(0).any():
        raise DataError("use_frequencies needs the frequency of every mode")
    if len(absent := np.flatnonzero(~unit_shapes(healthy.shapes).any(axis=(0, 2)))):
        raise DataError(f"mode {absent[0] + 1} is zero or missing in every baseline; leave it out")
    healthy = _rough_features(healthy, hertz).paired(healthy)
    unit = unit_shapes(healthy.shapes)
    whole = ~np.isnan(healthy.shapes).any(-1) & unit.any(-1)
    unit = unit * (whole | (whole.sum(0) < 5))[..., None]  # shapes with gaps would skew the reference
    unit = unit * (unit.any(-1).sum(0) >= 5)[:, None]  # a mode that was hardly ever identified
    hertz = hertz if healthy.frequencies is None else healthy.frequencies
    typical = np.array([np.median(f[~np.isnan(f)]) if not np.isnan(f).all() else np.nan for f in hertz.T])
    groups = (
        _find_clusters(unit[:: 1 + len(unit) // 200], typical) if named is None else _complete(named, modes)
    )
    found = [_reference(unit, group) for group in groups if unit[:, group].any(-1).all(-1).any()]
    seen = [c for c in found if _scatter(unit, c) < UNSEEN and len(c.basis) < unit.shape[-1]]
    splits = [np.diff(np.eye(modes)[c.modes], axis=0) for c in seen if not np.isnan(typical[c.modes]).any()]
    contrasts = np.eye(modes) if use_frequencies else np.vstack([np.empty((0, modes)), *splits])
    if not seen:
        raise NothingToTest(
            "no shape can be tested: scale means nothing, so a mode needs two sensors or more that see it above "
            "the noise, and a cluster of repeated modes needs more sensors than modes"
        )
    unseen = tuple(mode for mode in range(modes) if not any(mode in cluster.modes for cluster in seen))
    return Features(tuple(seen), typical, contrasts, unseen), healthy


def _rough_features(healthy: Observations, hertz: Array) -> Features:
    """The most typical of the first baselines, as something to pair the others with."""
    unit = unit_shapes(healthy.shapes[:30])
    typical = int(mac(unit.swapaxes(0, 1), unit.swapaxes(0, 1)).sum(axis=(0, 2)).argmax())
    clusters = tuple(
        Cluster(np.array([mode]), shape[None]) for mode, shape in enumerate(unit[typical]) if shape.any()
    )
    return Features(clusters, hertz[min(typical, len(hertz) - 1)], np.empty((0, unit.shape[1])))


def _complete(named: Sequence[Sequence[int]], modes: int) -> list[Array]:
    listed = [int(mode) for group in named for mode in group]
    if len(set(listed)) < len(listed) or not set(listed) <= set(range(modes)):
        raise DataError(f"each cluster must list different positions among the {modes} modes, counted from 0")
    groups = [np.sort(group) for group in named if len(group)] + [
        np.array([m]) for m in range(modes) if m not in listed
    ]
    return sorted(groups, key=lambda group: int(group[0]))


def _principal(unit: Array, modes: Array, rank: int) -> tuple[list[Array], Array]:
    """Each mode's measured shapes as rows, and the principal directions of them all.

    A shape counts less the farther it lies from the first ``rank`` of them, so that a few cannot tilt them.
    """
    rows = [shapes[shapes.any(1)] for shapes in unit[:, modes].swapaxes(0, 1)]
    every, weights = np.vstack(rows), np.ones(sum(map(len, rows)))
    for _ in range(3 if len(every) else 1):
        axes = np.linalg.eigh(every.T * weights @ every)[1].T[::-1]
        weights = 1 / (((every @ axes[rank:].T) ** 2).sum(1) + 1e-12)
        weights = np.minimum(weights, np.median(weights)) if len(every) else weights
    return rows, axes


def _misfits(unit: Array, modes: Array, rank: int) -> Array:
    """Each mode's typical distance from the subspace of them all, per direction that it leaves free."""
    rows, axes = _principal(unit, modes, rank)
    outside = [np.median(((own @ axes[rank:].T) ** 2).sum(1)) if len(own) else np.nan for own in rows]
    return np.asarray(np.sqrt(np.array(outside) / max(len(axes) - rank, 1)))


def _find_clusters(unit: Array, frequencies: Array) -> list[Array]:
    """Neighbouring modes are a cluster if each wanders widely but together they keep to a subspace, or
    if the sensors see them as one shape. Their ``frequencies`` (modes,), where known, must be close."""
    modes, sensors = unit.shape[1:]
    alone = np.concatenate([_misfits(unit, np.array([mode]), 1) for mode in range(modes)])
    deviation = alone * np.sqrt(sensors - 1)
    groups, start = [], 0
    while start < modes:
        group = np.array([start])
        for stop in range(start + 2, min(start + LARGEST_CLUSTER, modes) + 1):
            trial = np.arange(start, stop)
            if abs(np.log(frequencies[stop - 1] / frequencies[stop - 2])) > CLUSTER_GAP:
                break
            wandering = len(trial) < sensors and deviation[trial].min() > 0.1
            # A mode that the sensors cannot see is noise, which fits any shape as badly as it fits its own.
            both_seen = len(trial) == 2 and deviation[trial].max() < UNSEEN
            if (wandering and (3 * _misfits(unit, trial, len(trial)) < alone[trial]).all()) or (
                both_seen and (_misfits(unit, trial, 1) < 2 * alone[trial]).all()
            ):
                group = trial
            if len(group) > 1 or not wandering:
                break
        groups.append(group)
        start += len(group)
    return groups


def _reference(unit: Array, modes: Array) -> Cluster:
    """The cluster's subspace, at the rank that it has on the sensors above the noise."""
    rows, axes = _principal(unit, modes, len(modes))
    rank = 1
    if len(modes) > 1:
        reaches = np.pad([np.median(np.abs(own @ axes.T), axis=0) for own in rows], ((0, 0), (0, len(modes))))
        above = reaches[:, : len(modes)] > np.maximum(0.05, 4 * reaches[:, len(modes), None])
        rank = max(1, int(np.any(above, axis=0).sum()))
    cluster = Cluster(modes, axes[:rank])
    shift = np.median(
        cluster.deviation(unit[unit[:, modes].any(-1).all(-1)]), axis=0
    )  # undoes gross errors' pull
    return replace(cluster, basis=np.linalg.qr((cluster.basis + np.nan_to_num(shift)).T)[0].T)


def _scatter(unit: Array, cluster: Cluster) -> float:
    deviation = cluster.deviation(unit[unit[:, cluster.modes].any(-1).all(-1)])
    return float(np.median(np.linalg.norm(deviation, axis=-1)))
