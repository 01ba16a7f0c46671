"""The sections of Nastran's rods, bars and beams. A tapered one takes the mean of its constants along its length."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError
from fe_models.formats.nastran.cards import PER_LINE, Card
from fe_models.formats.nastran.materials import NEGLIGIBLE, Materials
from fe_models.formats.nastran.shapes import SHAPES, dimensions_of
from fe_models.model.sections import BeamSection, Profile, profile

STATION_MARKS = ("YES", "YESA", "NO")
ALLOWED = {"CBAR": ("PBAR", "PBARL"), "CBEAM": ("PBEAM", "PBEAML"), "CROD": ("PROD",), "CTUBE": ("PTUBE",)}


class Member(NamedTuple):
    """A section, and the ``turn`` of its axes from the element's; see `fe_models.formats.nastran.shapes.Shape`."""

    section: BeamSection
    turn: int = 0


def member(element: str, card: Card, materials: Materials) -> Member:
    """``card`` is the property, or a CONROD itself."""
    if card.name not in ALLOWED.get(element, ("CONROD",)):
        raise InputError(f"a {card.name}")
    start = 3 if card.name == "CONROD" else 1
    material, turn = materials.of_beam(card.whole(start)), 0
    if card.name in ("PROD", "CONROD"):
        area, torsion, _, added = card.reals(start + 1, 4)
        shape = (
            _general(area, 0, 0, 0, torsion)
            if torsion
            else profile("circle", float(np.sqrt(max(area, 0) / np.pi)))
        )
    elif card.name == "PTUBE":
        radius, added = (card.real(2) + (card.real(5) or card.real(2))) / 4, card.real(4)
        tube = profile("tube", radius, card.real(3) or radius)
        shape = _general(tube.area, 0, 0, 0, tube.torsion)
    elif card.name == "PBAR":
        area, first, second, torsion, added = card.reals(2, 5)
        factors = [0.0, 0.0] if card.real(18) else card.reals(16, 2)
        shape = _general(area, first, second, card.real(18), torsion, *factors)
    elif card.name == "PBEAM":
        shape, added = _beam(card)
    else:
        shape, turn, added = _named(card)
    if element == "CBAR":  # it has no shear centre of its own
        shape = replace(shape, shear_centre=(0.0, 0.0))
    if material.shear_moduli[0] <= NEGLIGIBLE * material.young:  # without a G there is no shear strain
        shape = replace(shape, shear_flexibility=(0.0, 0.0, 0.0))
    y, z = shape.shear_centre  # the nodes lie on it
    is_truss = element in ("CROD", "CONROD") and shape.shape == "circle"
    section = BeamSection(
        shape, material, (-y + 0.0, -z + 0.0), truss=is_truss, added_mass=materials.mass_scale * added
    )
    return Member(replace(section, polar_inertia=element == "CBEAM"), turn)


def _general(
    area: float, first: float, second: float, product: float, torsion: float, *factors: float
) -> Profile:
    """I1 resists bending along y, and I2 along z. A shear factor of zero means no shear strain."""
    if min(area, first, second, torsion) < 0:
        raise InputError("a section constant that is negative")
    size = max(area**2, first, second, torsion)
    y, z = (1 / (factor * area) if factor * area else 0.0 for factor in factors or (0, 0))
    iy, iz, polar = (value or NEGLIGIBLE * size for value in (second, first, torsion))
    return Profile(area or NEGLIGIBLE * size**0.5, iy, iz, polar, product, (y, z, 0.0))


def _along(stations: list[float], values: Array) -> Array:
    """``values`` (stations, n) with their NaN filled in: at end B from end A, and in between from both."""
    values = values.copy()
    values[0] = np.nan_to_num(values[0])
    values[-1] = np.where(np.isnan(values[-1]), values[0], values[-1])
    if len(stations) > 1 and (stations[-1] != 1 or (np.diff(stations) <= 0).any()):
        raise InputError("stations that do not rise to X/XB = 1")
    return np.where(np.isnan(values), values[0] + np.outer(stations, values[-1] - values[0]), values)


def _mean(stations: list[float], values: Array) -> list[float]:
    means = np.trapezoid(values, stations, axis=0) if len(stations) > 1 else values[0]
    return [float(mean) for mean in np.asarray(means)]


def _beam(card: Card) -> tuple[Profile, float]:
    stations, values = [0.0], [[card.real(2 + i, np.nan) for i in range(6)]]
    at = PER_LINE * (1 if card.word(PER_LINE) in STATION_MARKS else 2)
    while card.word(at) in STATION_MARKS:
        stations.append(card.real(at + 1))
        values.append([card.real(at + 2 + i, np.nan) for i in range(6)])
        at += PER_LINE * (2 if card.word(at) == "YES" else 1)
    order = np.argsort(stations, kind="stable")
    stations = sorted(stations)
    area, first, second, product, torsion, added = _mean(stations, _along(stations, np.array(values)[order]))
    unrepresented = {
        "shear relief": card.reals(at + 2, 2),
        "NSI": card.reals(at + 4, 2),
        "warping": card.reals(at + 6, 2),
    }
    neutral = np.array(
        [[card.real(at + 12 + i), card.real(at + 14 + i, card.real(at + 12 + i))] for i in (0, 1)]
    )
    unrepresented["an offset of its NSM"] = list(added * (np.array(card.reals(at + 8, 2)) - neutral[:, 0]))
    for what, given in unrepresented.items():
        if any(given):
            raise InputError(f"a PBEAM with {what}")
    shape = _general(area, first, second, product, torsion, card.real(at, 1.0), card.real(at + 1, 1.0))
    y, z = (0.0 - neutral.mean(1)).tolist()
    return replace(shape, shear_centre=(y, z)), added


def _named(card: Card) -> tuple[Profile, int, float]:
    if card.word(2) not in ("", "MSCBML0", "MSCBMLO"):
        raise InputError(f"a section of the library {card.word(2)}")
    count = dimensions_of(card.word(3))
    stations, values = [0.0], [[card.real(PER_LINE + i, np.nan) for i in range(count + 1)]]
    for at in range(PER_LINE + count + 1, len(card.fields) if card.name == "PBEAML" else 0, count + 3):
        if any(card.fields[at : at + count + 3]):
            stations.append(card.real(at + 1, 1.0))
            values.append([card.real(at + 2 + i, np.nan) for i in range(count + 1)])
    sizes = _along(stations, np.array(values))
    shapes = [SHAPES[card.word(3)][1](row[:count].tolist()) for row in sizes]
    if len({shape.turn for shape in shapes}) > 1:
        raise InputError("a section that changes its kind along the beam")
    added = _mean(stations, sizes)[-1]
    if len(set(shapes)) == 1:
        return *shapes[0], added
    constants = [
        [p.area, p.iy, p.iz, p.torsion, p.iyz, *p.shear_flexibility, *p.shear_centre] for p, _ in shapes
    ]
    area, iy, iz, torsion, iyz, fy, fz, fyz, y, z = _mean(stations, np.array(constants))
    return Profile(area, iy, iz, torsion, iyz, (fy, fz, fyz), (y, z)), shapes[0].turn, added
