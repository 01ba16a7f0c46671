"""Beam sections. Local y and z span the section; constants refer to its centroid."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError
from fe_models.model.materials import Material
from fe_models.model.warping import solve_section

# What each shape's dimensions mean. Widths and flanges run along y, heights and webs along z.
DIMENSIONS = {
    "rectangle": ("width", "height"),
    "circle": ("radius",),
    "tube": ("outer radius", "wall"),
    "box": ("width", "height", "flange", "web"),
    "i": ("width", "height", "flange", "web"),
    "t": ("width", "height", "flange", "web"),
    "channel": ("width", "height", "flange", "web"),
    "l": ("width", "height", "flange", "web"),
}


@dataclass(frozen=True)
class Profile:
    """The geometry of a beam section. Build one with `profile`, or give the constants of any other.

    Attributes:
        iy, iz, iyz: the integrals of z squared, y squared and y z over the area.
        shear_flexibility: yy, zz and yz terms; the first two are one over the shear areas.
        shear_centre: y and z from the centroid.
    """

    area: float
    iy: float
    iz: float
    torsion: float
    iyz: float = 0.0
    shear_flexibility: tuple[float, float, float] = (0.0, 0.0, 0.0)
    shear_centre: tuple[float, float] = (0.0, 0.0)
    shape: str = "general"
    dimensions: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not all(0 < c < np.inf for c in (self.area, self.iy, self.iz, self.torsion)):
            raise InputError("the section's area, iy, iz and torsion must be positive")
        if self.iyz**2 >= self.iy * self.iz:
            raise InputError("the section's iyz must be smaller than sqrt(iy * iz)")

    @property
    def is_round(self) -> bool:
        """Whether the section acts the same whichever way it is turned."""
        alike = self.iy == self.iz and self.shear_flexibility[0] == self.shear_flexibility[1]
        return (
            self.shape in ("circle", "tube", "general") and alike and not any((self.iyz, *self.shear_centre))
        )

    @property
    def is_degenerate(self) -> bool:
        """Whether one of its stiffnesses is as good as none, as where a Nastran deck leaves it blank."""
        constants = self.area**2, self.iy, self.iz, self.torsion
        return min(constants) < 1e-10 * max(constants)

    @property
    def principal(self) -> tuple[float, float, float]:
        """The major and minor second moments, and the angle in degrees from y to the major axis."""
        mean, half = (self.iy + self.iz) / 2, (self.iy - self.iz) / 2
        radius = float(np.hypot(half, self.iyz))
        return mean + radius, mean - radius, float(np.degrees(np.arctan2(-self.iyz, half)) / 2)

    @property
    def outlines(self) -> list[Array]:
        """Closed polygons (points, 2) about the centroid. A general section shows as a like rectangle."""
        if self.shape in ("circle", "tube"):
            angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
            return [self.dimensions[0] * np.column_stack([np.cos(angles), np.sin(angles)])]
        if self.shape == "general":
            parts = rectangles("rectangle", tuple(np.sqrt(12 * np.array([self.iz, self.iy]) / self.area)))
        else:
            parts = rectangles(self.shape, self.dimensions)
        return list(parts[:, [[0, 2], [1, 2], [1, 3], [0, 3]]] - centroid(parts))

    @property
    def girth(self) -> float:
        """Its width and its height together."""
        return float(np.ptp(np.vstack(self.outlines), axis=0).sum())

    def thinned(self, loss: float, along: str = "z") -> Profile:
        """Walls thinner by the fraction ``loss``; a solid rectangle loses it ``along`` y or z."""
        if self.shape == "general":
            raise InputError(
                "a general section has no one thickness to lose; use loss, or give it a simpler shape"
            )
        thin = {"rectangle": ["yz".index(along)], "circle": [0], "tube": [1]}.get(self.shape, [2, 3])
        before = profile(self.shape, *self.dimensions)
        after = profile(
            self.shape, *(d * (1 - (loss if i in thin else 0)) for i, d in enumerate(self.dimensions))
        )
        # A deck may have given it another shear centre or shear stiffness than its shape has.
        if self.shear_centre != before.shear_centre:
            after = replace(after, shear_centre=self.shear_centre)
        if self.shear_flexibility != before.shear_flexibility:
            yy, zz, yz = (value * before.area / after.area for value in self.shear_flexibility)
            after = replace(after, shear_flexibility=(yy, zz, yz))
        return after


def rectangles(shape: str, dimensions: tuple[float, ...]) -> Array:
    """(parts, 4) y0, y1, z0, z1 of a straight-sided shape, from the corner of its bounding box."""
    w, h, flange, web = (*dimensions, 0, 0)[:4]
    low, high, middle = [0, w, 0, flange], [0, w, h - flange, h], [(w - web) / 2, (w + web) / 2]
    parts = {
        "rectangle": [[0, w, 0, h]],
        "box": [low, high, [0, web, flange, h - flange], [w - web, w, flange, h - flange]],
        "i": [low, high, [*middle, flange, h - flange]],
        "t": [high, [*middle, 0, h - flange]],
        "channel": [low, high, [0, web, flange, h - flange]],
        "l": [low, [0, web, flange, h]],
    }[shape]
    if (2 if shape == "box" else 1) * web >= w or (1 if shape in ("t", "l") else 2) * flange >= h:
        raise InputError(f"the walls of the {shape} section fill it; give {', '.join(DIMENSIONS[shape])}")
    return np.array(parts, float)


def centroid(parts: Array) -> Array:
    areas = (parts[:, 1] - parts[:, 0]) * (parts[:, 3] - parts[:, 2])
    return np.asarray(areas @ (parts[:, ::2] + parts[:, 1::2]) / 2 / areas.sum())


@cache
def profile(shape: str, *dimensions: float) -> Profile:
    """The constants of a named shape: ``profile("i", 0.1, 0.2, 0.008, 0.005)``. See `DIMENSIONS`."""
    names = DIMENSIONS[shape]
    if len(names) == 4 and len(dimensions) == 3:  # one thickness for all walls
        dimensions += dimensions[-1:]
    if len(dimensions) != len(names) or not all(0 < d < np.inf for d in dimensions):
        raise InputError(f"a {shape} section needs positive values for: {', '.join(names)}")
    if shape in ("circle", "tube"):
        outer, inner = dimensions[0], dimensions[0] - dimensions[-1]
        if inner < 0:
            raise InputError("the tube's wall is thicker than its outer radius; give [outer radius, wall]")
        area = np.pi * (outer**2 - inner**2)
        inertia = np.pi * (outer**4 - inner**4) / 4
        m = (inner / outer) ** 2
        flexible = (7 / 6 + 10 * m / (3 * (1 + m) ** 2)) / area
        return Profile(
            area, inertia, inertia, 2 * inertia, 0, (flexible, flexible, 0), (0, 0), shape, dimensions
        )

    if shape == "rectangle":
        (width, height), (short, long) = dimensions, sorted(dimensions)
        odd, area = np.arange(1, 40, 2), width * height
        series = (np.tanh(odd * np.pi * long / short / 2) / odd**5).sum()
        torsion = float(long * short**3 * (1 - 192 * short / long * series / np.pi**5) / 3)
        iy, iz = area * height**2 / 12, area * width**2 / 12
        return Profile(area, iy, iz, torsion, 0, (1.2 / area, 1.2 / area, 0), (0, 0), shape, dimensions)
    found = profile_of_rectangles(tuple(map(tuple, rectangles(shape, dimensions).tolist())))
    (yy, zz, yz), (y, z), skew = found.shear_flexibility, found.shear_centre, shape == "l"
    centre = y * (shape in ("channel", "l")), z * (shape in ("t", "l"))  # symmetry is exact
    exact = replace(found, iyz=found.iyz * skew, shear_flexibility=(yy, zz, yz * skew), shear_centre=centre)
    return replace(exact, shape=shape, dimensions=dimensions)


@cache
def profile_of_rectangles(boxes: tuple[tuple[float, ...], ...]) -> Profile:
    """A general section of rectangles that touch and do not overlap, each as y0, y1, z0 and z1."""
    parts = np.array(boxes, float)
    if not (parts[:, 1::2] > parts[:, ::2]).all():
        raise InputError("a section whose walls fill it, or have no thickness")
    parts = parts - centroid(parts).repeat(2)
    y, z = ([(parts[:, i + 1] ** p - parts[:, i] ** p) / p for p in (1, 2, 3)] for i in (0, 2))
    area, iy, iz, iyz = (float(y[i] @ z[j]) for i, j in ((0, 0), (0, 2), (2, 0), (1, 1)))
    torsion, centre, shear = solve_section(parts)
    flexibility = float(shear[0, 0]), float(shear[1, 1]), float(shear[0, 1])
    return Profile(area, iy, iz, torsion, iyz, flexibility, tuple(centre.tolist()))


@dataclass(frozen=True)
class BeamSection:
    """A profile of one material.

    Attributes:
        offset: the centroid from the nodes, along local y and z.
        truss: whether the member carries axial force only.
        added_mass: mass per length that carries no load.
        polar_inertia: whether it has inertia about its own axis. Nastran's bars and rods have none.
    """

    profile: Profile
    material: Material
    offset: tuple[float, float] = (0.0, 0.0)
    truss: bool = field(default=False, kw_only=True)
    added_mass: float = field(default=0.0, kw_only=True)
    polar_inertia: bool = field(default=True, kw_only=True)

    @cached_property
    def compliance(self) -> Array:
        """(6, 6) strains per force and moment at the centroid. Warping is free."""
        shape, young, shear = self.profile, self.material.young, self.material.shear_moduli[0]
        matrix = np.zeros((6, 6))
        matrix[0, 0] = 1 / (young * shape.area)
        matrix[1:3, 1:3] = np.array(shape.shear_flexibility)[[[0, 2], [2, 1]]] / shear
        matrix[4:, 4:] = np.linalg.inv([[shape.iy, -shape.iyz], [-shape.iyz, shape.iz]]) / young
        # About the shear centre.
        torque = np.array([0, shape.shear_centre[1], -shape.shear_centre[0], 1, 0, 0])
        return np.asarray(matrix + np.outer(torque, torque) / (shear * shape.torsion))

    @cached_property
    def inertia(self) -> Array:
        """(6, 6) mass per length at the centroid."""
        shape = self.profile
        matrix = np.diag([shape.area] * 3 + [(shape.iy + shape.iz) * self.polar_inertia, shape.iy, shape.iz])
        matrix[4, 5] = matrix[5, 4] = -shape.iyz
        return np.asarray(self.material.density * matrix + np.diag([self.added_mass] * 3 + [0] * 3))
