"""A closed delamination, as a loss of transverse shear stiffness.

The sublaminates slide on each other but stay joined at the front. A constant moment then meets the
intact stiffness, and only its variation along the split (the shear force) bends the sublaminates on
their own. Over a length a, that adds the shear flexibility a^2 / 12 * (1 / sum(D_i) - 1 / D).
"""

from dataclasses import replace

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.errors import InputError
from fe_models.model.laminates import ShellSection
from fe_models.model.mesh import Mesh


def split_areas(mesh: Mesh, rows: Array) -> list[Array]:
    """The parts of a selection of surface elements that share sides."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    mine = np.isin(mesh.edges[:, 0], rows)
    element, side = np.searchsorted(rows, mesh.edges[mine, 0]), mesh.edge_labels[mine]
    incidence = coo_array((np.ones(len(side)), (element, side))).tocsr()
    count, labels = connected_components(incidence @ incidence.T)
    return [rows[labels == part] for part in range(count)]


def front_restraint(mesh: Mesh, rows: Array, axes: Array, present: Array) -> Array:
    """How firmly the fronts stop sliding along material axes 1 and 2: 12 / a^2 between two fronts,
    3 / a^2 with one end open, and nothing between two free edges."""
    owner, labels = mesh.edges[:, 0], mesh.edge_labels
    mine = np.isin(owner, rows)
    inside, total = (np.bincount(labels, weights)[labels] for weights in (mine, present[owner]))
    border = mine & (inside == 1)
    normal = unit(mesh.vectors[owner[border]])
    second = unit(np.cross(normal, axes[owner[border]]))
    side = mesh.points[mesh.edges[border, 2]] - mesh.points[mesh.edges[border, 1]]
    across = np.abs([(side * second).sum(1), (side * np.cross(second, normal)).sum(1)])
    fronts = across @ (total[border] > 1)
    if not fronts.any():
        raise InputError(
            f"the delamination on {mesh.name_elements(rows)} has no front; select a smaller area"
        )
    return np.asarray(3 * (fronts / mesh.sizes[rows].sum()) ** 2)


def delaminated(section: ShellSection, interface: int, restraint: Array) -> ShellSection:
    """The section split above its ply number ``interface``, counted from 1 at the bottom."""
    if not 1 <= interface < len(section.plies):
        raise InputError(
            f"the section has {len(section.plies)} plies and so no interface {interface}; "
            "interface 1 lies between the first two plies"
        )
    parts = ShellSection(section.plies[:interface]), ShellSection(section.plies[interface:])

    def rigidity(laminate: ShellSection) -> Array:
        return np.asarray(1 / np.diag(np.linalg.inv(laminate.bending))[:2])

    membrane = np.diag(section.abd)
    sliding = 1 / (restraint + restraint[::-1] * membrane[2] / membrane[:2])  # side fronts act through shear
    extra = sliding * (1 / (rigidity(parts[0]) + rigidity(parts[1])) - 1 / rigidity(section))
    shear = np.linalg.inv(np.linalg.inv(section.transverse_shear) + np.diag(extra))
    return replace(section, shear=(float(shear[0, 0]), float(shear[1, 1]), float(shear[0, 1])))
