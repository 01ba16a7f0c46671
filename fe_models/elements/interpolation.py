"""Shape functions and quadrature rules on the unit triangle and the square from -1 to 1."""

import numpy as np

from fe_models.arrays import Array

Powers = list[tuple[int, int]]

_SQUARE = [(-1, -1), (1, -1), (1, 1), (-1, 1), (0, -1), (1, 0), (0, 1), (-1, 0)]
_TRIANGLE = [(0, 0), (1, 0), (0, 1), (0.5, 0), (0.5, 0.5), (0, 0.5)]
_POWERS = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2)]
NODES = {n: np.array((_SQUARE if n in (4, 8) else _TRIANGLE)[:n], float) for n in (3, 4, 6, 8)}


def monomials(points: Array, powers: Powers) -> Array:
    """(3, points, terms): each r^a s^b, and its derivatives along r and s."""
    r, s = points.T[:, :, None]
    a, b = np.array(powers).T
    return np.array([r**a * s**b, a * r ** np.maximum(a - 1, 0) * s**b, b * r**a * s ** np.maximum(b - 1, 0)])


def shape_functions(nodes: int, points: Array) -> Array:
    """(3, points, nodes): the shape functions of a 3, 4, 6 or 8 node cell, and their derivatives."""
    return np.asarray(
        monomials(points, _POWERS[:nodes]) @ np.linalg.inv(monomials(NODES[nodes], _POWERS[:nodes])[0])
    )


def square_rule(along_r: int, along_s: int) -> tuple[Array, Array]:
    (r, wr), (s, ws) = (np.polynomial.legendre.leggauss(n) for n in (along_r, along_s))
    return np.column_stack([r.repeat(along_s), np.tile(s, along_r)]), np.outer(wr, ws).ravel()


def triangle_rule(degree: int) -> tuple[Array, Array]:
    """Symmetric rules, exact to degree 2 (three points) or 4 (six)."""
    orbits = [(1 / 6, 1 / 3)]
    if degree > 2:
        orbits = [(0.445948490915965, 0.223381589678011), (0.091576213509771, 0.109951743655322)]
    points = [point for a, _ in orbits for point in ((a, a), (1 - 2 * a, a), (a, 1 - 2 * a))]
    return np.array(points), np.repeat([weight / 2 for _, weight in orbits], 3)
