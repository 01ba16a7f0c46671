"""From eigenvectors in a patch's `Space` to the modes at the probes."""

import numpy as np

from fe_models.arrays import Array
from fe_models.modes import Modes, hertz
from fe_models.pairing import subspace_mac
from fe_models.reanalysis.outside import Motions
from fe_models.reanalysis.space import Pairs, Space, Vectors, principal
from fe_models.reanalysis.surroundings import Readout

TRANSLATIONS = 3  # each node's weight in a mean square stands once for each


def modes_of(space: Space, pairs: Pairs, readout: Readout, allowed: Array) -> Modes:
    """With a first axis of severities. An unknown that has gone with its elements stands still.

    Args:
        allowed: (cases,) the energy of the static loads that may be left out of the shapes.
    """
    patch, surroundings, system = space.patch, space.surroundings, space.surroundings.factored.system
    inside, count, (severities, wanted) = patch.inside, len(patch.unknowns), pairs.values.shape
    found, left_out = space.vectors.mixed(pairs.columns), space.left_out(pairs)
    gone = np.array([patch.gone(weights) for weights in pairs.weights]).repeat(wanted, 0).T
    outer = found.outer[:inside]
    inner = np.where(gone, -outer, found.inner)
    shapes = (
        _outer_at_probes(space, found, readout, allowed) + readout.reader[:, patch.unknowns[:inside]] @ inner
    )

    # Products in the intact mass: those of y, and what w adds to them.
    remainder = (found.outer[count:] ** 2).sum(0) + left_out.ravel()
    inertia = patch.mass[0] @ np.pad(inner, ((0, count - inside), (0, 0)))
    norms = (found.modal**2).sum(0) + remainder
    norms += 2 * (found.outer[:count] * inertia).sum(0) + (inner * inertia[:inside]).sum(0)
    overlaps = surroundings.overlaps.T @ (found.modal + space.outside.shapes[:count].T @ inertia)
    overlaps = (overlaps / np.sqrt(norms)).T.reshape(severities, wanted, wanted)

    # The mean square likewise, over what is left of the structure. The remainder counts as evenly spread.
    weights = system.geometry.mean_square[surroundings.factored.own[patch.unknowns[:inside]]]
    mean_square = (surroundings.mean_square @ found.modal * found.modal).sum(
        0
    ) + remainder / system.total_mass
    mean_square += weights @ (inner * (2 * outer + inner))
    mean_square /= 1 - weights @ gone / TRANSLATIONS
    return Modes(
        hertz(pairs.values / (1 + left_out)),  # Rayleigh's quotient, with the mass that was left out
        shapes.T.reshape(severities, wanted, -1),
        np.sqrt(np.abs(mean_square)).reshape(severities, wanted),
        subspace_mac(overlaps, np.sqrt(surroundings.wanted)),
        overlaps,
    )


def _outer_at_probes(space: Space, found: Vectors, readout: Readout, allowed: Array) -> Array:
    """(probes, cases) of y. Without gauges each load costs a solve, so the cases share the fewest that will do."""
    if readout.gauges is not None:
        return space.outside.read(readout, found.motions)
    gram, modes = found.forces.T @ space.static(found), len(found.modal)
    shares = principal(gram, np.diag(gram) / allowed, outweighed=1e-13)
    readings = readout.of_columns[:, :modes] @ found.modal
    if shares.shape[1]:
        loads = Motions(np.zeros((modes, shares.shape[1])), found.forces @ shares)
        readings += space.outside.read(readout, loads) @ (shares.T @ gram)
    return np.asarray(readings)
