"""Identified modes as the detectors take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.remarks import Remark
from fe_models.arrays import Array

MAX_FEATURES = 5000


def real_shapes(shapes: Array) -> Array:
    """Turn each complex shape (last axis) to where it is most nearly real, and drop what is left."""
    if not np.iscomplexobj(shapes):
        return np.asarray(shapes, float)
    phase = np.angle(np.nansum(shapes**2, axis=-1, keepdims=True)) / 2
    return np.asarray((shapes * np.exp(-1j * phase)).real, float)


def as_shapes(shapes: ArrayLike) -> Array:
    """A real array from nested lists or arrays, of any number of axes."""
    try:
        return real_shapes(np.asarray(shapes))
    except TypeError, ValueError:
        raise DataError(
            "the shapes must be one array of numbers, such as a table's shapes; put NaN where a value is missing"
        ) from None


def unit_shapes(shapes: Array) -> Array:
    """Shapes of length one, with zeros for missing values."""
    filled = np.where(np.isnan(shapes), 0, shapes)
    return np.asarray(
        filled / np.maximum(np.sqrt(np.einsum("...s,...s->...", filled, filled)), 1e-300)[..., None]
    )


def median(values: Array) -> Array:
    """Along the first axis, of values without NaN. On the few baselines of a fit, it takes a tenth of NumPy's time."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2)


@dataclass(frozen=True)
class Observations:
    """Real shapes (observations, modes, sensors), with NaN for what was not measured.

    ``frequencies`` is (observations, modes) and ``covariates`` is (observations, k), where k may be 0.
    """

    shapes: Array
    frequencies: Array | None
    covariates: Array

    @classmethod
    def of(
        cls, shapes: ArrayLike, frequencies: ArrayLike | None = None, covariates: ArrayLike | None = None
    ) -> Observations:
        values = as_shapes(shapes)
        if values.ndim != 3 or not values.size:
            raise DataError(
                f"the shapes must be an array [observation, mode, sensor], not of shape {values.shape}"
            )
        if np.isinf(values).any():
            raise DataError(
                Remark.on("observation", np.argwhere(np.isinf(values))[0, 0], "{} holds an infinite value")
            )
        hertz = None if frequencies is None else np.asarray(frequencies, float)
        if hertz is not None and (hertz.size != values[..., 0].size or (hertz <= 0).any()):
            raise DataError(
                f"the frequencies must be positive, in an array [observation, mode] of shape {values.shape[:2]}"
            )
        known = np.empty((len(values), 0)) if covariates is None else np.asarray(covariates, float)
        known = known[:, None] if known.ndim == 1 else known
        if known.ndim != 2 or len(known) != len(values) or not np.isfinite(known).all():
            raise DataError(f"the covariates need a finite value for each of the {len(values)} observations")
        return cls(values, None if hertz is None else hertz.reshape(values.shape[:2]), known)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: Array | slice) -> Observations:
        return Observations(
            self.shapes[rows],
            None if self.frequencies is None else self.frequencies[rows],
            self.covariates[rows],
        )

    def without_modes(self, positions: Sequence[int]) -> Observations:
        """With these modes as if they had not been identified."""
        gaps = np.where(np.isin(np.arange(self.shapes.shape[1]), positions), np.nan, 0)
        frequencies = None if self.frequencies is None else self.frequencies + gaps
        return Observations(self.shapes + gaps[:, None], frequencies, self.covariates)

    def reordered(self, order: Array) -> Observations:
        """Take the modes ``order`` (observations, modes); a position past the last stands for a missing mode."""
        missing, order = order >= self.shapes.shape[1], np.minimum(order, self.shapes.shape[1] - 1)
        shapes = np.where(
            missing[..., None], np.nan, np.take_along_axis(self.shapes, order[..., None], axis=1)
        )
        if self.frequencies is None:
            return replace(self, shapes=shapes)
        return Observations(
            shapes, np.where(missing, np.nan, np.take_along_axis(self.frequencies, order, 1)), self.covariates
        )
