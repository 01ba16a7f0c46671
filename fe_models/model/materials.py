"""Linear elastic materials."""

from dataclasses import dataclass

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError


@dataclass(frozen=True)
class Material:
    """An isotropic material, or an orthotropic one whose axis 1 is the fibre or the beam's axis.

    Attributes:
        young, poisson: E1 and the major Poisson ratio nu12.
        young_2: E2; by default E1.
        shear: G12, G13 and G23; by default the isotropic value.
    """

    young: float
    poisson: float
    density: float
    young_2: float | None = None
    shear: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        isotropic = self.young_2 in (None, self.young) and self.shear is None
        if isotropic and not -1 < self.poisson <= 0.5:
            raise InputError(f"poisson is {self.poisson}; it must lie above -1 and at most 0.5")
        if not isotropic and self.shear is None:
            raise InputError("an orthotropic material needs shear = [G12, G13, G23]")
        if not all(0 < modulus < np.inf for modulus in (self.young, self.transverse, *self.shear_moduli)):
            raise InputError("the moduli must be positive")
        if not 0 <= self.density < np.inf:
            raise InputError("the density must be zero or positive")
        if self.poisson**2 * self.transverse >= self.young:
            raise InputError("poisson must be the major ratio nu12, below sqrt(E1 / E2)")

    @property
    def transverse(self) -> float:
        return self.young if self.young_2 is None else self.young_2

    @property
    def shear_moduli(self) -> tuple[float, float, float]:
        if self.shear is not None:
            return self.shear
        modulus = self.young / (2 * (1 + self.poisson))
        return modulus, modulus, modulus

    @property
    def is_isotropic(self) -> bool:
        return self.shear is None

    @property
    def plane_stress(self) -> Array:
        """(3, 3) stiffness for the strains e11, e22 and gamma12."""
        e1, e2, coupling = self.young, self.transverse, -self.poisson / self.young
        compliance = [[1 / e1, coupling, 0], [coupling, 1 / e2, 0], [0, 0, 1 / self.shear_moduli[0]]]
        return np.linalg.inv(compliance)
