"""The healthy features' mean and covariance, and scores of baselines that played no part in them.

With few baselines the sample covariance S is poor or singular, so it is shrunk towards a structured one T
(Ledoit and Wolf, Journal of Multivariate Analysis 88, 2004):

    covariance = blend * T + (1 - blend) * S

T takes the sensors as independent. The blend is the largest under which held-out baselines are nearly as likely
as under the best.
tests/benchmarks/constants.py measures what the tuned constants do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.features import Features
from eft_fe_plugin.core.observations import median
from fe_models.arrays import Array

FOLDS = 50  # so many that each fold's model is nearly the final one
BLEND_FOLDS = 5  # enough to choose one number
BLENDS = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.28, 0.18, 0.1, 0.05, 0.02, 0.01, 3e-3, 1e-3, 2e-4, 3e-5])
AS_LIKELY = 2.0  # in twice the log likelihood: what one needless parameter gains, by Akaike's criterion
GROSS = 35.0  # robust standard deviations of the score; heavy-tailed noise stays below this
MAD = 0.6745  # the median absolute deviation of a standard Gaussian
LEAST_FREE_SHARE = 0.05  # a sensor that carries nearly all of a shape has next to no variance left to show
FILLING_PASSES = 8  # each shrinks the error of a filled gap by the share of values that are missing
GROUP_WORTH = 4  # independent observations that one day or set-up is worth at most, as its own are much alike
# These only save time: fewer folds from so many coordinates on, and one fold for the blend from so many values on.
FEW_FOLDS, MANY_COORDINATES, MANY_VALUES = 10, 2000, 2e5
DENSE_FEATURES = 200  # below this, one dense product is quicker than one for each mode
BATCH = 300_000  # entries of the covariances that are handled at once, which then stay in the cache


@dataclass(frozen=True)
class Normality:
    """A regression of the features on a constant and the covariates, and the whitening of what is left.

    Attributes:
        coefficients: (terms, coordinates).
        leverage: (terms, terms) inverse Gram matrix of the regressors, for the uncertainty of the mean.
        whitening: (coordinates, coordinates).
    """

    coefficients: Array
    leverage: Array
    whitening: Array

    def whiten(self, coordinates: Array, design: Array) -> Array:
        """Residuals (observations, coordinates) of unit covariance, for regressors ``design`` (observations, terms)."""
        residuals = coordinates - design @ self.coefficients
        spread = np.sqrt(1 + (design @ self.leverage * design).sum(-1))
        return np.asarray(residuals @ self.whitening / spread[..., None])

    def discount(self, white: Array, missing: Array, tangent: Array, slack: Array | None = None) -> Array:
        """Remove from ``white``, in place, what missing features could explain. That marginalises them.

        Args:
            missing: (observations, features).
            slack: (features,) extra variance of features that are known only roughly.

        Returns:
            (observations,) the degrees of freedom that are left.
        """
        degrees = np.full(len(white), float(white.shape[1]))
        rows = np.arange(len(white)) if slack is not None else np.flatnonzero(missing.any(1))
        for alike in _same_gaps(missing, rows):
            lost = missing[alike[0]]
            _, sizes, axes = np.linalg.svd(tangent[lost], full_matrices=False)
            unknown = np.linalg.qr((axes[sizes > 1e-7] @ self.whitening).T)[0].T
            white[alike] -= white[alike] @ unknown.T @ unknown
            degrees[alike] -= len(unknown)
            if slack is not None:
                # The whitened covariance is now I + R' R. Along each singular axis of R, of the size s,
                # a residual therefore shrinks by 1 / sqrt(1 + s^2).
                rough = (tangent * np.sqrt(slack)[:, None])[(slack > 0) & ~lost] @ self.whitening
                _, sizes, axes = np.linalg.svd(rough - rough @ unknown.T @ unknown, full_matrices=False)
                white[alike] -= white[alike] @ axes.T * (1 - 1 / np.sqrt(1 + sizes**2)) @ axes
        return degrees


def _same_gaps(missing: Array, rows: Array) -> list[Array]:
    """The ``rows``, in groups that miss the same features."""
    if not len(rows):
        return []
    packed = np.packbits(missing[rows], axis=1)
    pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    return np.split(rows[np.argsort(pattern, kind="stable")], np.bincount(pattern).cumsum()[:-1])


def gross_errors(values: Array, missing: Array, design: Array) -> Array:
    """Mask of the baselines that lie absurdly far from the rest, judged by medians alone."""
    gross = np.zeros(len(values), bool)
    of_each = partial(np.nanmedian, axis=0) if missing.any() else median
    for _ in range(2 if design.shape[1] > 1 else 1):  # a regression is fitted again without those found
        residuals = values - design @ np.linalg.lstsq(design[~gross], values[~gross])[0]
        residuals = np.where(missing & ~missing.all(0), np.nan, residuals)
        distances = np.abs(residuals - of_each(residuals))
        spread = np.asarray(of_each(distances)) / MAD
        # A fifth of each variance is the typical one, so that a chance small one cannot dominate.
        spread = np.sqrt((4 * spread**2 + median(spread) ** 2) / 5) + 1e-300
        scores = np.nansum(np.minimum(distances / spread, 1e100) ** 2, axis=1)
        centre = median(scores)
        chi_square_scatter = centre * np.sqrt(2 / values.shape[1])
        scatter = max(median(np.abs(scores - centre)) / MAD, chi_square_scatter)
        gross = scores > centre + GROSS * scatter
    return gross


class _Sums(NamedTuple):
    """What a set of baselines adds to the estimates. Each has a first axis of sets."""

    gram: Array  # (terms, terms) of the regressors
    cross: Array  # (terms, features) regressors times features
    squares: Array  # (features,)
    scatter: Array  # (coordinates, coordinates)


class _Estimates(NamedTuple):
    """Each has a first axis of folds. ``sample`` and ``structured`` are covariances."""

    coefficients: Array
    leverage: Array
    sample: Array
    structured: Array


class Training:
    """Baselines reduced to sums, from which any fold can be taken out cheaply.

    Args:
        values, missing: (baselines, features).
        design: (baselines, terms) regressors.
        groups: (baselines,) labels from 0 of those that are held out together.
    """

    def __init__(
        self, features: Features, values: Array, missing: Array, design: Array, groups: Array
    ) -> None:
        self.features, self.missing, self.design, self.groups = features, missing, design, groups
        if missing.any():  # a gap takes the value that the regression expects
            for _ in range(FILLING_PASSES):
                values = np.where(missing, design @ np.linalg.lstsq(design, values)[0], values)
        self.offset = np.linalg.lstsq(design, values)[0]
        self.values = values - design @ self.offset
        if not (self.values**2).mean() > 1e-26:
            raise DataError(
                "the baselines are all alike, so they show no noise to test against; use real repeats"
            )
        # Filled gaps do not scatter, so the other values of their feature count for more.
        self.inflation = np.sqrt(len(values) / np.maximum((~missing).sum(0), 1))
        self.free_share = np.maximum((features.tangent**2).sum(1), LEAST_FREE_SHARE)
        self.coordinates = self.values @ features.tangent
        self.inflated = (
            (self.values * self.inflation) @ features.tangent if missing.any() else self.coordinates
        )
        self.total = self._sums([np.arange(len(values))])
        self.log_variance_error = self._log_variance_error()
        self.blend = self._best_blend()

    def final(self) -> Normality:
        """The model of all the baselines."""
        model = self._models([np.empty(0, int)])
        coefficients = model.coefficients[0] + self.offset @ self.features.tangent
        return Normality(coefficients, model.leverage[0], model.whitening[0])

    def held_out(self, is_each_needed: bool) -> Iterator[tuple[Array, Normality | None, Array, Array]]:
        """For each fold: its rows, the model fitted without them, their whitened residuals and degrees of freedom.

        Folds of one baseline without gaps come many at a time and without their models, unless each is needed.
        """
        full = self.coordinates.shape[1]
        for folds in self._batches(
            min(self.groups.max() + 1, FOLDS if full < MANY_COORDINATES else FEW_FOLDS)
        ):
            models, rows = self._models(folds), np.concatenate(folds)
            if len(rows) == len(folds) and not is_each_needed and not self.missing.any():
                white = models.whiten(self.coordinates[rows, None], self.design[rows, None])[:, 0]
                yield rows, None, white, np.full(len(rows), full)
                continue
            for rows, *parts in zip(folds, models.coefficients, models.leverage, models.whitening):
                model = Normality(*parts)
                white = model.whiten(self.coordinates[rows], self.design[rows])
                yield rows, model, white, model.discount(white, self.missing[rows], self.features.tangent)

    def _batches(self, count: int) -> list[list[Array]]:
        """The rows of ``count`` folds, a few folds at a time."""
        fold_of = self.groups % count
        order, stops = (
            np.argsort(fold_of, kind="stable"),
            np.bincount(fold_of, minlength=count).cumsum().tolist(),
        )
        folds = [order[start:stop] for start, stop in pairwise([0, *stops])]
        step = max(1, BATCH // self.coordinates.shape[1] ** 2)
        return [folds[start : start + step] for start in range(0, count, step)]

    def _log_variance_error(self) -> float:
        """The sampling variance of a feature's log variance, (kurtosis - 1) / n, and at least a Gaussian's."""
        variances = (self.values**2).mean(0)
        kurtosis = ((self.values**4).mean(0) / np.maximum(variances, 1e-150) ** 2)[variances > 0].mean()
        independent = min(len(self.values), GROUP_WORTH * (self.groups.max() + 1))
        return float(max(kurtosis - 1, 2.0) / max(independent - 2, 1))

    def _sums(self, sets: list[Array]) -> _Sums:
        sizes = np.array([len(rows) for rows in sets])
        is_real = np.arange(sizes.max()) < sizes[:, None]
        padded = np.zeros(is_real.shape, int)
        padded[is_real] = np.concatenate(sets)
        design, values, inflated = (
            array[padded] * is_real[..., None] for array in (self.design, self.values, self.inflated)
        )
        return _Sums(design.mT @ design, design.mT @ values, (values**2).sum(1), inflated.mT @ inflated)

    def _without(self, folds: list[Array]) -> _Estimates:
        gram, cross, squares, scatter = (whole - part for whole, part in zip(self.total, self._sums(folds)))
        terms, tangent = gram.shape[-1], self.features.tangent
        leverage = np.linalg.inv(gram + 1e-12 * np.eye(terms))
        coefficients = leverage @ cross
        # The first regressor is the constant, so it counts the rows.
        degrees = np.maximum(gram[:, 0, :1] - terms, 1)
        variances = (squares - (coefficients * cross).sum(1)) * self.inflation**2 / degrees / self.free_share
        inflated_cross = cross * self.inflation @ tangent
        scatter -= inflated_cross.mT @ (leverage @ inflated_cross)
        return _Estimates(
            coefficients @ tangent, leverage, scatter / degrees[..., None], self._structured(variances)
        )

    def _structured(self, variances: Array) -> Array:
        """(folds, coordinates, coordinates) for independent features, from their ``variances`` (folds, features).

        A shape value's log variance is its mode's level, plus its sensor's effect, plus an effect of its own:

            log variance(mode, sensor) = level(mode) + a(sensor) + b(mode, sensor)

        The observed a and b are partly chance, so both are shrunk towards zero.
        """
        rows, sensors = len(self.features.row_cluster), self.features.sensors
        of_shapes, of_frequencies = np.split(variances, [rows * sensors], axis=1)
        table = np.maximum(of_shapes.reshape(-1, rows, sensors), 0)
        level = table.mean(2, keepdims=True) + 1e-30
        effects = np.log(table / level + 1e-6)
        effects -= effects.mean(2, keepdims=True)
        of_sensor = effects.mean(1, keepdims=True)
        shrunk = _shrunk(of_sensor, self.log_variance_error / rows, sensors - 1)
        shrunk = shrunk + _shrunk(effects - of_sensor, self.log_variance_error, (rows - 1) * (sensors - 1))
        # Scaled so that, within each mode, the observed variances over these average one.
        scale = (
            level * np.exp(effects - shrunk).mean(2, keepdims=True) / np.exp(effects).mean(2, keepdims=True)
        )
        diagonal = np.hstack(
            [(scale * np.exp(shrunk)).reshape(len(table), -1), np.maximum(of_frequencies, 1e-24)]
        )
        return self._on_tangent(diagonal)

    def _on_tangent(self, diagonal: Array) -> Array:
        """The covariance of the coordinates, for features of the variances ``diagonal`` (folds, features)."""
        tangent, sensors = self.features.tangent, self.features.sensors
        if len(tangent) < DENSE_FEATURES:
            return np.asarray(tangent.T * diagonal[:, None] @ tangent)
        covariance = np.zeros((len(diagonal), tangent.shape[1], tangent.shape[1]))
        starts = np.arange(1, len(self.features.row_cluster) + 1) * sensors
        for block in np.split(np.arange(len(tangent)), starts):  # it is block diagonal
            columns = np.flatnonzero(tangent[block].any(0))
            if len(columns):
                span = slice(columns[0], columns[-1] + 1)
                covariance[:, span, span] = (
                    tangent[block, span].T * diagonal[:, None, block] @ tangent[block, span]
                )
        return covariance

    def _best_blend(self) -> float:
        """The share of the structured covariance: the largest whose held-out likelihood is near the best.

        In the axes that make both covariances diagonal, every blend of them is diagonal too.
        """
        batches, deviance = self._batches(BLEND_FOLDS), np.zeros(len(BLENDS))
        for folds in batches if self.coordinates.size < MANY_VALUES else [batches[0][:1]]:
            found = self._without(folds)
            whitening = _inverse_triangle(np.linalg.cholesky(found.structured)).mT
            ratios, axes = np.linalg.eigh(whitening.mT @ found.sample @ whitening)
            for rows, coefficients, turn, own in zip(folds, found.coefficients, whitening @ axes, ratios):
                residuals = (self.coordinates[rows] - self.design[rows] @ coefficients) @ turn
                blended = BLENDS[:, None] + (1 - BLENDS[:, None]) * np.maximum(own, 0)
                deviance += (len(rows) * np.log(blended) + (residuals**2).sum(0) / blended).sum(1)
        return float(BLENDS[np.argmax(deviance <= deviance.min() + AS_LIKELY)])

    def _models(self, folds: list[Array]) -> Normality:
        """With a first axis of folds on each array."""
        found = self._without(folds)
        lower = np.linalg.cholesky(self.blend * found.structured + (1 - self.blend) * found.sample)
        return Normality(found.coefficients, found.leverage, _inverse_triangle(lower).mT)


def _shrunk(effects: Array, error: float, degrees: int) -> Array:
    """Effects (folds, rows, sensors) that each have the sampling variance ``error``, drawn towards zero.

    This is the rule of James and Stein (1961), made firmer where few degrees of freedom vouch for the effects.
    """
    degrees = max(degrees, 1)
    spread = (effects**2).sum(axis=(1, 2), keepdims=True) / degrees
    return np.asarray(
        effects * np.maximum(0.0, 1 - error * (1 + 1 / np.sqrt(degrees)) / np.maximum(spread, 1e-300))
    )


def _inverse_triangle(lower: Array) -> Array:
    """Of (..., n, n), by halves, which spares both SciPy's import and the general inverse's sixfold work."""
    if lower.shape[-1] < (64 if lower.size < 10_000 else 16):  # many at once repay smaller halves
        return np.linalg.inv(lower)
    half, inverse = lower.shape[-1] // 2, np.zeros(lower.shape)
    first, second = _inverse_triangle(lower[..., :half, :half]), _inverse_triangle(lower[..., half:, half:])
    inverse[..., :half, :half], inverse[..., half:, half:] = first, second
    inverse[..., half:, :half] = -second @ lower[..., half:, :half] @ first
    return inverse
