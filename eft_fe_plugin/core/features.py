"""What is tested of a set of modes: how each shape, or each cluster's subspace, turns away from the healthy one.

For a measured shape x of unit length and its healthy unit shape b, the features are the part of x square to b:

    d = sign(x . b) * (x - (x . b) b)

The squared length of d is one less the modal assurance criterion (Allemang and Brown, 1982), so scale and sign
drop out. Repeated modes may come out as any mixture of each other. For them, b is a basis of their subspace,
and d has one row for each of its vectors: how far the measured subspace leans out there. Frequencies, where
they are tested, follow as contrasts of their logarithms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eft_fe_plugin.core.observations import Observations, unit_shapes
from fe_models.arrays import Array
from fe_models.pairing import pair

NEUTRAL_MISFIT = 0.5  # of any shape in the place of a mode that is not tested
STRANGER = 0.7  # among extra modes, one that fits worse than this is some other mode
# Per squared log ratio: enough to part like shapes, and too little to overrule a shape.
FREQUENCY_MISFIT = 0.25
FITS_WELL = 1e-3  # a total misfit that no other order could usefully better
# How many times smaller the misfit of another order must be, for it to replace the given one.
FAR_BETTER = 2.0


@dataclass(frozen=True)
class Cluster:
    """Mode positions that mix freely, and orthonormal rows (rank, sensors) that span their healthy shapes."""

    modes: Array
    basis: Array

    def deviation(self, unit: Array) -> Array:
        """d, as (observations, rank, sensors), from unit shapes (observations, modes, sensors)."""
        shapes, (rank, sensors) = unit[:, self.modes], self.basis.shape
        along = (shapes.reshape(-1, sensors) @ self.basis.T).reshape(len(unit), len(self.modes), rank)
        across = shapes - (along.reshape(-1, rank) @ self.basis).reshape(shapes.shape)
        if len(self.modes) == 1:
            return np.asarray(across * np.where(along < 0, -1, 1))
        # The least-squares slope in across = along @ slope, which no mixing of the modes changes.
        weights: Array | float = 1.0
        # A mode that the sensors barely see is mostly noise, and must weigh little.
        if rank < len(self.modes):
            weights = 1 / ((across**2).sum(-1, keepdims=True) + 1e-12)
        gram = along.mT @ (along * weights)
        gram += (1e-12 * np.einsum("nii->n", gram)[:, None, None] + 1e-30) * np.eye(rank)
        tangent = _inverse(gram) @ (along.mT @ (across * weights))
        # The sine, as for one mode.
        return np.asarray(tangent / np.sqrt(1 + np.einsum("nrs,nrs->nr", tangent, tangent))[..., None])


def _inverse(gram: Array) -> Array:
    """Of symmetric (observations, rank, rank). Pairs are the commonest clusters, and have a quick closed form."""
    if gram.shape[-1] != 2:
        return np.linalg.inv(gram)
    determinant = gram[:, 0, 0] * gram[:, 1, 1] - gram[:, 0, 1] ** 2
    return np.asarray(gram[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinant[:, None, None])


@dataclass(frozen=True)
class Features:
    """The map from observations to feature vectors: rows of sensor deviations, then frequency terms.

    Attributes:
        frequencies: (modes,) typical healthy values, NaN if unknown.
        contrasts: (terms, modes) on the log frequencies, sorted within each cluster.
        unseen: the positions of the modes that are not tested.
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
        """(rows,) the cluster of each row of deviations."""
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
        square_to = [np.linalg.svd(cluster.basis)[2][len(cluster.basis) :].T for cluster in self.clusters]
        blocks = [*(square_to[index] for index in self.row_cluster), np.eye(len(self.contrasts))]
        corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
        tangent = np.zeros(corners[-1])
        for block, (top, left), (bottom, right) in zip(blocks, corners, corners[1:]):
            tangent[top:bottom, left:right] = block
        return tangent

    @property
    def mode_of(self) -> Array:
        """(coordinates,) the cluster of each; the frequency terms count as one more."""
        free = [self.sensors - len(self.clusters[index].basis) for index in self.row_cluster]
        return np.append(self.row_cluster.repeat(free), np.full(len(self.contrasts), len(self.clusters)))

    def paired(self, observed: Observations) -> Observations:
        """Put observed modes in the trained order. The given order stands unless another fits far better."""
        modes = len(self.frequencies)
        as_trained = np.tile(np.arange(modes), (len(observed), 1))
        if observed.shapes.shape[1] < modes:
            observed = observed.reordered(as_trained)
        unit = unit_shapes(observed.shapes)
        is_there = np.asarray(unit.any(-1))[:, None]
        has_extras = unit.shape[1] > modes
        misfit = np.where(is_there, self._misfit(observed, unit), 0)
        as_given = np.full(len(unit), np.inf) if has_extras else np.einsum("nii->n", misfit)
        at_best = misfit.min(1).sum(1)  # no order can do better
        rows = np.flatnonzero((as_given > FITS_WELL) & (FAR_BETTER * at_best < as_given))
        if not len(rows):
            return observed
        misfit = np.where(is_there[rows], misfit[rows], STRANGER if has_extras else 0)
        best = pair(-misfit)
        is_better = (
            FAR_BETTER * np.take_along_axis(misfit, best[..., None], -1).sum(axis=(1, 2)) < as_given[rows]
        )
        order = as_trained
        order[rows[is_better]] = best[is_better]
        return observed.reordered(order)

    def of(self, observed: Observations) -> tuple[Array, Array]:
        """Features (observations, features) of paired modes, and a mask of those that are missing."""
        shapes, gaps = observed.shapes, np.isnan(observed.shapes)
        if not shapes.all() or gaps.any():
            gaps |= (gaps | (shapes == 0)).all(-1, keepdims=True)  # a mode of zeros was not identified
        unit = unit_shapes(self._filled(shapes, gaps) if gaps.any() else shapes)
        values = [cluster.deviation(unit).reshape(len(unit), -1) for cluster in self.clusters]
        missing = [np.tile(gaps[:, cluster.modes].any(1), len(cluster.basis)) for cluster in self.clusters]
        if len(self.contrasts):
            logs = self._log_ratios(observed)
            values.append(np.nan_to_num(logs) @ self.contrasts.T)
            missing.append(np.isnan(logs) @ (self.contrasts.T != 0))
        mask = np.hstack(missing)
        return np.where(mask, 0, np.hstack(values)), mask

    def _misfit(self, observed: Observations, unit: Array) -> Array:
        """(observations, trained modes, observed modes): one less the MAC, and a little for the frequencies."""
        misfit = np.full((len(unit), len(self.frequencies), unit.shape[1]), NEUTRAL_MISFIT)
        gaps = np.isnan(observed.shapes)
        for cluster in self.clusters:
            along = unit.reshape(-1, self.sensors) @ cluster.basis.T
            mac = np.einsum("nr,nr->n", along, along).reshape(len(unit), -1)
            if gaps.any() and len(cluster.basis) == 1:
                mac /= np.maximum(~gaps @ cluster.basis[0] ** 2, 1e-12)  # on the sensors that are there
            misfit[:, cluster.modes] = 1 - mac[:, None]
        if observed.frequencies is not None:
            apart = np.abs(np.log(observed.frequencies[:, None] / self.frequencies[:, None]))
            misfit += FREQUENCY_MISFIT * np.nan_to_num(np.minimum(apart, 1) ** 2)
        return misfit

    def _log_ratios(self, observed: Observations) -> Array:
        """(observations, modes) of the frequencies to the healthy ones. A cluster's are matched in ascending order."""
        if observed.frequencies is None:
            return np.full(observed.shapes.shape[:2], np.nan)
        logs = np.log(observed.frequencies / self.frequencies)
        for cluster in self.clusters:
            if len(cluster.modes) > 1:
                healthy = np.log(self.frequencies[cluster.modes])
                logs[:, cluster.modes] = np.sort(logs[:, cluster.modes] + healthy) - np.sort(healthy)
        return np.asarray(logs)

    def _filled(self, shapes: Array, gaps: Array) -> Array:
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
        return shapes
