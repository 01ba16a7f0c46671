"""Whether a change that takes some stiffness away altogether leaves the structure held.

With the inside of the patch condensed, the change takes the stiffness D from the border. If F is the intact
flexibility there, every motion keeps at least the share 1 - theta of its energy, where theta is the largest
eigenvalue of F D. A mechanism keeps none. Block Lanczos iteration finds theta, which stands well apart.
"""

import numpy as np

from fe_models.arrays import Array
from fe_models.reanalysis.outside import Outside

LOADS, MAX_STEPS = 8, 12
ROUNDING = 1e-10  # of a load's energy; a direction with less is not new
SETTLED = 0.9  # of the last step's share; while it falls faster, it may be on its way to nothing
LEAST_SHARE = 1e-6  # below this, the full solve is left to tell a mechanism from a slender remnant


def still_holds(outside: Outside, weights: Array) -> bool:
    """At one row of the patch's ``weights``. False also if it cannot be told."""
    patch, surroundings = outside.patch, outside.surroundings
    both = np.array([np.eye(len(weights))[0], weights])
    patch.solve(both[1:], np.zeros((patch.inside, 1)))  # raises if the inside itself is free
    if not len(patch.border):  # only the rigid motions of the intact structure are left to be free
        return True
    shapes = outside.shapes[patch.inside :, surroundings.rigid :]
    flexibilities = 1 / surroundings.values[surroundings.rigid :, None]

    def deflection(forces: Array) -> Array:
        """F times them."""
        return np.asarray(
            outside.response(forces)[patch.inside :] + shapes @ (flexibilities * (shapes.T @ forces))
        )

    def shed(motions: Array) -> Array:
        """D times them."""
        intact, changed = np.hsplit(patch.solve(both, np.tile(patch.coupling.T @ motions, 2)), 2)
        return np.asarray(patch.coupling @ (changed - intact))

    scale = 1 / np.sqrt(patch.stiffness[0].diagonal()[patch.inside :, None])
    new = shed(scale * np.random.default_rng(0).standard_normal((len(scale), LOADS)))
    loads = motions = sheds = np.empty((len(scale), 0))
    share = np.inf
    for step in range(MAX_STEPS):
        # The loads are kept orthonormal in F.
        for _ in range(2):
            new = new - loads @ (motions.T @ new)
        moved = deflection(new)
        sizes, axes = np.linalg.eigh(new.T @ moved)
        is_new = sizes > ROUNDING * (1.0 if step else sizes[-1])
        if not is_new.any():
            return bool(share > LEAST_SHARE)
        normalise = axes[:, is_new] / np.sqrt(sizes[is_new])
        loads, motions = np.hstack([loads, new @ normalise]), np.hstack([motions, moved @ normalise])
        new = shed(moved @ normalise)
        sheds = np.hstack([sheds, new])
        before, share = share, 1 - np.linalg.eigvalsh(motions.T @ sheds)[-1]
        if share <= LEAST_SHARE or (step > 1 and share > SETTLED * before):
            return bool(share > LEAST_SHARE)
    return False
