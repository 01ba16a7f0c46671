"""Rotational compliance of an open edge crack, from fracture mechanics."""

from fe_models.errors import InputError
from fe_models.model.sections import BeamSection


def tada_compliance(depth: float) -> float:
    """Compliance of a cracked rectangle in units of h / EI, for a crack ``depth`` as a fraction of h.

    This is the fit in Tada's handbook for pure bending in plane stress.
    """
    fit = 5.93 - 19.69 * depth + 37.14 * depth**2 - 35.84 * depth**3 + 13.12 * depth**4
    return 2 * (depth / (1 - depth)) ** 2 * fit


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
