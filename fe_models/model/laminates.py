"""Shell sections: one ply or many, in first-order shear deformation theory."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fe_models.arrays import Array
from fe_models.errors import InputError
from fe_models.model.materials import Material


def strain_rotation(angles: ArrayLike) -> Array:
    """(..., 8, 8): membrane strains, curvatures and transverse shears in axes turned by ``angles`` (rad)."""
    radians = np.asarray(angles)
    c, s = np.cos(radians), np.sin(radians)
    plane = np.array([[c * c, s * s, c * s], [s * s, c * c, -c * s], [-2 * c * s, 2 * c * s, c * c - s * s]])
    turn = np.zeros((8, 8, *np.shape(c)))
    turn[:3, :3] = turn[3:6, 3:6] = plane
    turn[6:, 6:] = [[c, s], [-s, c]]
    return np.moveaxis(turn, (0, 1), (-2, -1))


@dataclass(frozen=True)
class Ply:
    """A layer whose fibres lie ``angle`` degrees from the material axis, anticlockwise about the normal."""

    material: Material
    thickness: float
    angle: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.thickness < np.inf:
            raise InputError(f"the thickness is {self.thickness}; it must be positive")

    @cached_property
    def moduli(self) -> tuple[Array, Array]:
        """In-plane (3, 3) and transverse shear (2, 2) moduli in the section's axes."""
        turn = strain_rotation(np.radians(self.angle))
        plane, shear = turn[:3, :3], turn[6:, 6:]
        transverse = np.diag(self.material.shear_moduli[1:])
        return plane.T @ self.material.plane_stress @ plane, shear.T @ transverse @ shear


@dataclass(frozen=True)
class ShellSection:
    """Plies from the bottom (against the normal) to the top.

    Attributes:
        offset: distance from the nodes to the mid-surface, along the normal.
        shear: transverse shear stiffness (E11, E22, E12) per width, in place of the computed one.
        added_mass: mass per area that carries no load.
    """

    plies: tuple[Ply, ...]
    offset: float = 0.0
    shear: tuple[float, float, float] | None = None
    added_mass: float = 0.0

    @classmethod
    def uniform(cls, material: Material, thickness: float, offset: float = 0.0) -> ShellSection:
        return cls((Ply(material, thickness),), offset)

    @property
    def thickness(self) -> float:
        return sum(ply.thickness for ply in self.plies)

    @property
    def is_isotropic(self) -> bool:
        return all(ply.material.is_isotropic for ply in self.plies) and self.shear is None

    @property
    def is_sided(self) -> bool:
        """Whether turning the normal over makes a different structure."""
        sides = [(p.material, p.thickness) for p in self.plies]
        angles = np.array([0 if p.material.is_isotropic else p.angle for p in self.plies])
        return bool(self.offset) or sides != sides[::-1] or bool(((angles + angles[::-1]) % 180).any())

    @cached_property
    def _moments(self) -> Array:
        """(3, plies): the integrals of 1, z and z squared through each ply, z from the nodes."""
        powers = np.arange(1, 4)[:, None]
        return np.diff(self._faces**powers, axis=1) / powers

    @cached_property
    def _faces(self) -> Array:
        return np.cumsum([self.offset - self.thickness / 2, *(ply.thickness for ply in self.plies)])

    @cached_property
    def inertia(self) -> Array:
        """Mass per area, and its first and second moments about the nodes."""
        smeared = self.added_mass / self.thickness
        return np.asarray(self._moments @ [ply.material.density + smeared for ply in self.plies])

    @cached_property
    def abd(self) -> Array:
        """(6, 6) membrane, coupling and bending stiffness about the nodes."""
        a, b, d = np.tensordot(self._moments, [ply.moduli[0] for ply in self.plies], 1)
        return np.block([[a, b], [b, d]])

    @property
    def membrane_shear(self) -> float:
        """G t, the stiffness against shear in the plane."""
        return float(self.abd[2, 2])

    @cached_property
    def bending(self) -> Array:
        """(3, 3) bending stiffness under no membrane force."""
        return np.linalg.inv(np.linalg.inv(self.abd)[3:, 3:])

    @cached_property
    def transverse_shear(self) -> Array:
        """(2, 2) stiffness with the energy of the shear stresses that equilibrium asks for.

        The stresses are those of cylindrical bending about each axis (Rohwer's method), which gives
        5/6 for one ply and lets a soft core govern a sandwich.
        """
        if self.shear is not None:
            return np.array(self.shear)[[[0, 2], [2, 1]]]
        strain, curvature = np.split(np.linalg.inv(self.abd)[:, 3:], 2)  # per unit moment
        stations, weights = np.polynomial.legendre.leggauss(3)
        compliance, below = np.zeros((2, 2)), np.zeros((3, 3))
        for ply, bottom in zip(self.plies, self._faces):
            plane, shear = ply.moduli
            z = bottom + ply.thickness * np.append((stations + 1) / 2, 1)[:, None, None]
            flow = below + plane @ (strain * (z - bottom) + curvature * (z**2 - bottom**2) / 2)
            stress = flow[:3][:, [[0, 2], [2, 1]], [[0, 1], [0, 1]]]
            energy = stress.transpose(0, 2, 1) @ np.linalg.solve(shear, stress)
            compliance += np.tensordot(weights * ply.thickness / 2, energy, 1)
            below = flow[3]
        return np.linalg.inv(compliance)

    @cached_property
    def stiffness(self) -> Array:
        """(8, 8) for membrane strains, curvatures and transverse shears in the material axes."""
        matrix = np.zeros((8, 8))
        matrix[:6, :6], matrix[6:, 6:] = self.abd, self.transverse_shear
        return matrix

    def mirrors(self, other: ShellSection) -> bool:
        """Whether this section, on an element whose normal is flipped, is meant to continue ``other``."""
        if self.offset or other.offset:
            return self.offset * other.offset < 0
        return tuple(replace(ply, angle=-ply.angle) for ply in self.plies[::-1]) == other.plies

    def with_thickness(self, thickness: float) -> ShellSection:
        """The plies and the offset in proportion."""
        ratio = thickness / self.thickness
        return replace(self.thinned(1 - ratio), offset=self.offset * ratio)

    def thinned(self, loss: float) -> ShellSection:
        """Every ply thinner by the fraction ``loss``, about the same mid-surface."""
        plies = tuple(replace(ply, thickness=ply.thickness * (1 - loss)) for ply in self.plies)
        if self.shear is None:
            return replace(self, plies=plies)
        e11, e22, e12 = (value * (1 - loss) for value in self.shear)
        return replace(self, plies=plies, shear=(e11, e22, e12))


@dataclass(frozen=True)
class MembraneSection(ShellSection):
    """A shell that carries forces in its plane alone. Something else must hold its nodes across that plane."""

    def __post_init__(self) -> None:
        if self.offset:
            raise InputError("a membrane takes no offset, as its nodes do not turn")

    @property
    def is_sided(self) -> bool:
        return not self.is_isotropic and super().is_sided


@dataclass(frozen=True)
class GeneralShell(ShellSection):
    """A shell whose stiffness is given outright. Its one ply gives only its thickness t and its density.

    Attributes:
        moduli: row by row, the (6, 6) matrix of A / t, B / t^2 and D / t^3 about the mid-surface.
    """

    moduli: tuple[float, ...] = ()

    @property
    def is_isotropic(self) -> bool:
        return False

    @property
    def is_sided(self) -> bool:
        return bool(self.abd[:3, 3:].any())

    @cached_property
    def abd(self) -> Array:
        at_middle = np.kron([[1, self.offset], [0, self.thickness]], np.eye(3))
        return np.asarray(self.thickness * at_middle.T @ np.reshape(self.moduli, (6, 6)) @ at_middle)
