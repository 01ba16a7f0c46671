"""Torsion and shear constants of a cross-section made of rectangles, from Saint-Venant's problems."""

import numpy as np

from fe_models.arrays import Array

_STIFFNESS = np.array([[7, -8, 1], [-8, 16, -8], [1, -8, 7]]) / 3  # quadratic bar of unit length
_MASS = np.array([[4, 2, -1], [2, 16, 2], [-1, 2, 4]]) / 30
_SLOPE = np.array([[-3, -4, 1], [4, 0, -4], [-1, 4, 3]]) / 6  # integral of N_i' N_j


def _grid(breaks: Array) -> Array:
    """Element ends along one axis, graded towards every corner, where the stresses peak."""
    stops = np.unique(breaks)
    grading = np.array([0, 0.004, 0.02, 0.08, 0.24, 0.5, 0.76, 0.92, 0.98, 0.996])
    return np.append((stops[:-1, None] + np.diff(stops)[:, None] * grading).ravel(), stops[-1])


def solve_section(rectangles: Array) -> tuple[float, Array, Array]:
    """Constants of the union of ``rectangles`` (n, 4) = y0, y1, z0, z1, given about the centroid.

    Returns:
        The torsion constant; the shear centre (2,); and the shear flexibility (2, 2), whose diagonal
        is one over the shear areas. Poisson's ratio is taken as zero.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import splu

    ys, zs = _grid(rectangles[:, :2]), _grid(rectangles[:, 2:])
    mid_y, mid_z = np.meshgrid((ys[1:] + ys[:-1]) / 2, (zs[1:] + zs[:-1]) / 2, indexing="ij")
    inside = [(y0 < mid_y) & (mid_y < y1) & (z0 < mid_z) & (mid_z < z1) for y0, y1, z0, z1 in rectangles]
    i, j = np.nonzero(np.any(inside, axis=0))
    dy, dz = np.diff(ys)[i, None], np.diff(zs)[j, None]
    step_y, step_z = np.divmod(np.arange(9), 3)
    y, z = ys[i, None] + dy * step_y / 2, zs[j, None] + dz * step_z / 2
    labels = (2 * i[:, None] + step_y) * 2 * len(zs) + 2 * j[:, None] + step_z
    nodes = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)

    blocks = (dz / dy)[..., None] * np.kron(_STIFFNESS, _MASS) + (dy / dz)[..., None] * np.kron(
        _MASS, _STIFFNESS
    )
    laplacian = coo_array((blocks.ravel(), (nodes.repeat(9, 1).ravel(), np.tile(nodes, 9).ravel()))).tocsc()
    first_y, first_z = (dy * dz * (values @ np.kron(_MASS, _MASS)) for values in (y, z))
    twist = dz * (z @ np.kron(_SLOPE, _MASS).T) - dy * (y @ np.kron(_MASS, _SLOPE).T)
    loads = np.column_stack([np.bincount(nodes.ravel(), f.ravel()) for f in (twist, first_y, first_z)])[1:]
    energy = loads.T @ splu(laplacian[1:, 1:]).solve(loads)

    moments = np.array([[(a * b).sum() for a in (y, z)] for b in (first_y, first_z)])
    inverse = np.linalg.inv(moments)
    along_y, along_z = inverse @ energy[0, 1:]
    return (
        float(np.trace(moments) - energy[0, 0]),
        np.array([-along_z, along_y]),
        inverse @ energy[1:, 1:] @ inverse,
    )
