"""What the published methods share: shapes that are scaled to a unit maximum."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from eft_fe_plugin.core.detector import Detector, Judgement, ZScores
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.features import Cluster, Features
from eft_fe_plugin.core.observations import Observations, unit_shapes
from fe_models.arrays import Array


@dataclass(frozen=True)
class Scaled(Detector):
    """A detector of shapes scaled to a unit maximum, whose ``mean`` and ``spread`` are (modes, sensors)."""

    mean: Array
    spread: Array

    def scaled(self, observed: Observations) -> Observations:
        clusters = tuple(
            Cluster(np.array([m]), shape[None]) for m, shape in enumerate(unit_shapes(self.mean))
        )
        paired = Features(clusters, np.full(self.modes, np.nan), np.empty((0, self.modes))).paired(observed)
        return replace(paired, shapes=unit_maximum(paired.shapes, self.mean))

    @abstractmethod
    def scores(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        """(observations,) scores and p-values."""

    def judge(self, observed: Observations, positions: Array | None, explain: bool) -> Judgement:
        z_scores = (
            ZScores(self.z_scores(observed), np.zeros((len(observed), self.modes))) if explain else None
        )
        return Judgement(*self.scores(observed, positions), z_scores)

    def z_scores(self, observed: Observations) -> Array:
        return np.asarray((self.scaled(observed).shapes - self.mean) / np.maximum(self.spread, 1e-12))


def unit_maximum(shapes: Array, like: Array | None = None) -> Array:
    """Scale to a largest entry of one, with the sign of ``like`` or else of the first observation."""
    if np.isnan(shapes).any() or not shapes.any(-1).all():
        raise DataError('this method needs every mode at every sensor; method = "eft" allows missing values')
    signs = np.where((shapes * (shapes[0] if like is None else like)).sum(-1, keepdims=True) < 0, -1, 1)
    return np.asarray(shapes * signs / np.abs(shapes).max(-1, keepdims=True))
