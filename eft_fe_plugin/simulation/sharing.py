"""The nodes at which a sweep is kept, so that `run` and `place` can use each other's solves."""

import numpy as np

from eft_fe_plugin.simulation.mode_choice import Chosen
from eft_fe_plugin.study.definition import Definition
from eft_fe_plugin.study.sensors import allowed_nodes
from fe_models.arrays import Array
from fe_models.model.patches import own_coordinates

MOST_NODES = 1500  # where sensors may go; on a square, they then lie a fortieth of its side apart
MOST_VALUES = 2e7  # scenarios times modes times motions of those nodes; a finer sweep is not shared
HALVINGS = 12  # of the search for the size of a cell
OFF_GRID = 0.382  # of a cell, so that its faces do not pass through the nodes of a regular mesh


def candidate_nodes(study: Definition, chosen: Chosen) -> Array:
    """Sorted rows of the nodes where a sensor may go. On a fine mesh, the one that moves most in each small cell."""
    nodes, baseline = allowed_nodes(study.model, study.spec.placement), chosen.baseline
    if len(nodes) <= MOST_NODES:
        return nodes
    shapes = baseline.shapes[chosen.modes][:, nodes, :3] / baseline.rms[chosen.modes, None, None]
    nodes = nodes[np.argsort(-(shapes**2).sum(axis=(0, 2)), kind="stable")]
    points = own_coordinates(study.model, study.model.mesh.points[nodes])

    def first_in_each_cell(size: float) -> Array:
        cells = np.floor(points / size + OFF_GRID).astype(np.int64)
        cells -= cells.min(0)
        keys = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
        return np.asarray(np.unique(keys, return_index=True)[1])

    coarse = float(np.ptp(points, axis=0).max())
    fine = coarse / (2 * MOST_NODES)
    for _ in range(HALVINGS):
        size = float(np.sqrt(coarse * fine))
        coarse, fine = (size, fine) if len(first_in_each_cell(size)) <= MOST_NODES else (coarse, size)
    return np.asarray(np.sort(nodes[first_in_each_cell(coarse)]))


def shared_nodes(study: Definition, chosen: Chosen) -> Array | None:
    """The `candidate_nodes`, if the study's sweep makes a map that is small enough to keep at all of them."""
    sweep = study.sweep
    if sweep is None or sweep.draws is not None:
        return None
    nodes = candidate_nodes(study, chosen)
    return nodes if len(sweep) * len(chosen.solved) * 3 * len(nodes) <= MOST_VALUES else None
