"""MAPDL's coordinate systems, and the angles by which it turns them and its nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array
from fe_models.formats import coordinates
from fe_models.formats.ansys.apdl import Unfollowed

CARTESIAN, CYLINDRICAL = coordinates.CARTESIAN, coordinates.CYLINDRICAL  # MAPDL numbers them alike


def axes_of(angles: ArrayLike) -> Array:
    """(..., 3, 3) local axes as rows, from turns in degrees about z, the new x and the new y."""
    radians: Array = np.radians(np.asarray(angles))
    axes = np.broadcast_to(np.eye(3), (*radians.shape[:-1], 3, 3)).copy()
    for (first, second), angle in zip(((0, 1), (1, 2), (2, 0)), np.moveaxis(radians, -1, 0)):
        cosine, sine = np.cos(angle)[..., None], np.sin(angle)[..., None]
        a, b = axes[..., first, :].copy(), axes[..., second, :].copy()
        axes[..., first, :], axes[..., second, :] = cosine * a + sine * b, cosine * b - sine * a
    return np.where(np.abs(axes) < 1e-14, 0, axes)


def angles_of(axes: Array) -> Array:
    """(..., 3) the inverse of `axes_of`. The last turn leaves y as it is, so y gives the first two."""
    x, y = axes[..., 0, :], axes[..., 1, :]
    angles = np.zeros(x.shape)
    angles[..., 0] = np.degrees(np.arctan2(-y[..., 0], y[..., 1]))
    angles[..., 1] = np.degrees(np.arctan2(y[..., 2], np.hypot(y[..., 0], y[..., 1])))
    before = axes_of(angles)
    angles[..., 2] = np.degrees(np.arctan2(-(x * before[..., 2, :]).sum(-1), (x * before[..., 0, :]).sum(-1)))
    return angles


class CoordinateSystem(NamedTuple):
    """Its methods take points (n, 3). Only Cartesian and circular cylindrical ones are followed."""

    kind: int = CARTESIAN
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    angles: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def axes(self) -> Array:
        if self.kind not in (CARTESIAN, CYLINDRICAL):
            raise Unfollowed("a coordinate system that is neither Cartesian nor cylindrical")
        return axes_of(self.angles)

    @property
    def _placed(self) -> coordinates.CoordinateSystem:
        return coordinates.CoordinateSystem(self.kind, np.array(self.origin), self.axes)

    def to_global(self, local: Array) -> Array:
        return self._placed.to_global(local)

    def to_local(self, points: Array) -> Array:
        return self._placed.to_local(points)

    def frames_at(self, points: Array) -> Array:
        return self._placed.frames_at(points)


GLOBAL = CoordinateSystem()
NOT_FOLLOWED = CoordinateSystem(kind=-1)
BUILT_IN = {
    0: GLOBAL,
    1: CoordinateSystem(CYLINDRICAL),
    5: CoordinateSystem(CYLINDRICAL, angles=(0.0, -90.0, 0.0)),
}
