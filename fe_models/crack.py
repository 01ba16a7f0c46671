"""Rotational compliance of an open edge crack, from fracture mechanics."""

import numpy as np

from fe_models.errors import InputError
from fe_models.sections import BeamSection


def tada_compliance(depth: float) -> float:
    """Compliance of a cracked rectangle in units of h / EI, for a crack ``depth`` as a fraction of h.

    The energy release rate of Tada's stress intensity for pure bending, in plane stress, is integrated
    as the crack grows.
    """
    stations, weights = np.polynomial.legendre.leggauss(48)
    ratio = depth * (stations + 1) / 2
    angle = np.pi * ratio / 2
    geometry = np.sqrt(np.tan(angle) / angle) * (0.923 + 0.199 * (1 - np.sin(angle)) ** 4) / np.cos(angle)
    return float(6 * np.pi * depth / 2 * weights @ (ratio * geometry**2))


def crack_compliance(section: BeamSection, depth: float, face: str) -> float:
    """Rotation per moment across a crack that opens from the local ``face``, such as "+z".

    Exact for a rectangle. A box takes the function of the solid rectangle around it, with its own EI.
    """
    shape = section.profile
    if section.truss or shape.shape not in ("rectangle", "box"):
        kind = "truss" if section.truss else shape.shape
        raise InputError(f"a crack needs a rectangle or box beam, not a {kind} section; use loss instead")
    height, inertia = (shape.dimensions[1], shape.iy) if face[-1] == "z" else (shape.dimensions[0], shape.iz)
    return tada_compliance(depth) * height / (section.material.young * inertia)
