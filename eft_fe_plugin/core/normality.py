"""The healthy features' mean and covariance, and scores of baselines that played no part in them.

The covariance lies between the sample's and a structured one: independent sensors, whose variances are
drawn towards a mode's level times a sensor's level. Held-out likelihood sets the blend.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.features import Features
from fe_models.pairing import Array

FOLDS = 50  # so many that each fold's model is nearly the final one
BLENDS = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.28, 0.18, 0.1, 0.05, 0.02, 0.01, 3e-3, 1e-3, 2e-4, 3e-5])
GROSS = 35.0  # robust standard deviations of the score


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
        spread = np.sqrt(1 + (design @ self.leverage * design).sum(1))
        return np.asarray((coordinates - design @ self.coefficients) @ self.whitening / spread[:, None])

    def discount(self, white: Array, missing: Array, tangent: Array, slack: Array | None = None) -> Array:
        """Remove from ``white``, in place, what missing features could explain; give the freedom left.

        Args:
            slack: (features,) extra variance of features that are known only roughly.
        """
        freedom = np.full(len(white), float(white.shape[1]))
        rows = np.arange(len(white)) if slack is not None else np.flatnonzero(missing.any(1))
        if not len(rows):
            return freedom
        packed = np.packbits(missing[rows], axis=1)
        which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
        for alike in np.split(rows[np.argsort(which, kind="stable")], np.bincount(which).cumsum()[:-1]):
            lost = missing[alike[0]]
            _, sizes, axes = np.linalg.svd(tangent[lost], full_matrices=False)
            free = np.linalg.qr((axes[sizes > 1e-7] @ self.whitening).T)[0].T
            white[alike] -= white[alike] @ free.T @ free
            freedom[alike] -= len(free)
            if slack is not None:
                rough = (tangent * np.sqrt(slack)[:, None])[(slack > 0) & ~lost] @ self.whitening
                _, sizes, axes = np.linalg.svd(rough - rough @ free.T @ free, full_matrices=False)
                white[alike] -= white[alike] @ axes.T * (1 - 1 / np.sqrt(1 + sizes**2)) @ axes
        return freedom


def gross_errors(values: Array, missing: Array, design: Array) -> Array:
    """Mask of the baselines that lie absurdly far from the rest, judged by medians alone."""
    gross = np.zeros(len(values), bool)
    for _ in range(2 if design.shape[1] > 1 else 1):
        left = values - design @ np.linalg.lstsq(design[~gross], values[~gross])[0]
        left = np.where(missing & ~missing.all(0), np.nan, left)
        median = np.nanmedian if missing.any() else np.median
        left = np.abs(left - median(left, axis=0))
        spread = median(left, axis=0) / 0.6745
        spread = np.sqrt((spread**2 + np.median(spread) ** 2 / 4) / 1.25) + 1e-300
        scores = np.nansum(np.minimum(left / spread, 1e100) ** 2, axis=1)
        centre = np.median(scores)
        scatter = max(np.median(np.abs(scores - centre)) / 0.6745, centre * np.sqrt(2 / values.shape[1]))
        gross = scores > centre + GROSS * scatter
    return gross


class Training:
    """Baselines reduced to sums, from which any fold can be taken out cheaply."""

    def __init__(
        self, features: Features, values: Array, missing: Array, design: Array, groups: Array
    ) -> None:
        self.features, self.missing, self.design, self.groups = features, missing, design, groups
        present = np.maximum((~missing).sum(0), 1)
        if missing.any():  # a gap takes the value that the regression expects
            for _ in range(8):
                values = np.where(missing, design @ np.linalg.lstsq(design, values)[0], values)
        self.offset = np.linalg.lstsq(design, values)[0]
        self.values, tangent = values - design @ self.offset, features.tangent
        self.inflation = np.sqrt(len(values) / present)
        self.free_share = np.maximum((tangent**2).sum(1), 0.05)
        if not (self.values**2).mean() > 1e-26:
            raise DataError(
                "the baselines are all alike, so they show no noise to test against; use real repeats"
            )
        self.coordinates = self.values @ tangent
        self.inflated = (self.values * self.inflation) @ tangent if missing.any() else self.coordinates
        self.total = self._sums(slice(None))
        variances = (self.values**2).mean(0)
        fourth = ((self.values**4).mean(0) / np.maximum(variances, 1e-150) ** 2)[variances > 0].mean()
        self.log_error = max(fourth - 1, 2.0) / max(min(len(values), 4 * (groups.max() + 1)) - 2, 1)
        self.blend = self._best_blend()

    def _sums(self, rows: Array | slice) -> list[Array]:
        design, values, inflated = self.design[rows], self.values[rows], self.inflated[rows]
        return [design.T @ design, design.T @ values, (values**2).sum(0), inflated.T @ inflated]

    def _without(self, rows: Array) -> tuple[Array, Array, Array, Array]:
        """Regression coefficients, leverage, and the sample and structured covariances, less these rows."""
        gram, cross, squares, scatter = (whole - part for whole, part in zip(self.total, self._sums(rows)))
        leverage = np.linalg.inv(gram + 1e-12 * np.eye(len(gram)))
        freedom, tangent = max(gram[0, 0] - len(gram), 1), self.features.tangent
        variances = (
            (squares - (leverage @ cross * cross).sum(0)) * self.inflation**2 / freedom / self.free_share
        )
        inflated = cross * self.inflation @ tangent
        scatter -= inflated.T @ (leverage @ inflated)
        return leverage @ cross @ tangent, leverage, scatter / freedom, self._structured(variances)

    def _structured(self, variances: Array) -> Array:
        rows, sensors = len(self.features.row_cluster), self.features.sensors
        table = np.maximum(variances[: rows * sensors].reshape(rows, sensors), 0)
        level = table.mean(1, keepdims=True) + 1e-30
        logs = np.log(table / level + 1e-6)
        logs -= logs.mean(1, keepdims=True)
        sensor = logs.mean(0)
        own = logs - sensor
        drawn = _shrunk(sensor, self.log_error / rows, sensors - 1) + _shrunk(
            own, self.log_error, (rows - 1) * (sensors - 1)
        )
        table = np.exp(drawn)
        table *= level * (
            (table**-1 * np.exp(logs)).mean(1, keepdims=True) / np.exp(logs).mean(1, keepdims=True)
        )
        diagonal = np.append(table, np.maximum(variances[rows * sensors :], 1e-24))
        tangent, structured = self.features.tangent, np.zeros((self.features.tangent.shape[1],) * 2)
        if len(tangent) < 200:
            return np.asarray(tangent.T * diagonal @ tangent)
        for part in np.split(
            np.arange(len(tangent)), np.arange(1, rows + 1) * sensors
        ):  # it is block diagonal
            if len(columns := np.flatnonzero(tangent[part].any(0))):
                span = slice(columns[0], columns[-1] + 1)
                structured[span, span] = tangent[part, span].T * diagonal[part] @ tangent[part, span]
        return structured

    def _best_blend(self) -> float:
        """The share of the structured covariance: the largest whose held-out likelihood is near the best."""
        cost = np.zeros(len(BLENDS))
        for fold in range(5 if self.coordinates.size < 2e5 else 1):
            rows = np.flatnonzero(self.groups % 5 == fold)
            coefficients, _, sample, structured = self._without(rows)
            root = np.linalg.inv(np.linalg.cholesky(structured)).T
            values, axes = np.linalg.eigh(root.T @ sample @ root)
            squares = (((self.coordinates[rows] - self.design[rows] @ coefficients) @ root @ axes) ** 2).sum(
                0
            )
            blended = BLENDS[:, None] + (1 - BLENDS[:, None]) * np.maximum(values, 0)
            cost += (len(rows) * np.log(blended) + squares / blended).sum(1)
        return float(BLENDS[np.argmax(cost <= cost.min() + 2)])

    def model(self, without: Array) -> Normality:
        coefficients, leverage, sample, structured = self._without(without)
        lower = np.linalg.cholesky(self.blend * structured + (1 - self.blend) * sample)
        return Normality(coefficients, leverage, _inverse_triangle(lower).T)

    def final(self) -> Normality:
        model = self.model(np.empty(0, int))
        return Normality(
            model.coefficients + self.offset @ self.features.tangent, model.leverage, model.whitening
        )

    def held_out(self) -> Iterator[tuple[Array, Normality, Array, Array]]:
        """For each fold: its rows, the model fitted without them, their whitened residuals and freedom."""
        folds = min(self.groups.max() + 1, FOLDS if self.coordinates.shape[1] < 2000 else 10)
        for fold in range(folds):
            rows = np.flatnonzero(self.groups % folds == fold)
            model = self.model(rows)
            white = model.whiten(self.coordinates[rows], self.design[rows])
            yield rows, model, white, model.discount(white, self.missing[rows], self.features.tangent)


def _shrunk(effects: Array, error: float, freedom: int) -> Array:
    """James and Stein's rule, a little firmer, for effects that scatter about zero by ``error`` variance."""
    spread = (effects**2).sum() / max(freedom, 1)
    return effects * max(0.0, 1 - error * (1 + 1 / np.sqrt(max(freedom, 1))) / max(spread, 1e-300))


def _inverse_triangle(lower: Array) -> Array:
    """By halves, which spares both SciPy's import and the general inverse's sixfold work."""
    if len(lower) < 64:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros(lower.shape)
    inverse[:half, :half], inverse[half:, half:] = (
        _inverse_triangle(lower[:half, :half]),
        _inverse_triangle(lower[half:, half:]),
    )
    inverse[half:, :half] = -inverse[half:, half:] @ lower[half:, :half] @ inverse[:half, :half]
    return inverse
