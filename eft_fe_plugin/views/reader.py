"""Lets ``pyvista.read`` open an Ansys archive."""

from pathlib import Path
from typing import Any

import numpy as np

from eft_fe_plugin.results.drawing import mesh_grid
from fe_models.mapdl.archive import read_archive


def read_cdb(path: str | Path, **_: Any) -> Any:
    """The archive's elements with their numbers, and each component as an array of zeros and ones."""
    model = read_archive(Path(path), ignore_preload=True)
    grid = mesh_grid(model)
    for name, rows in model.mesh.node_sets.items():
        grid.point_data.set_array(np.isin(np.arange(grid.n_points), rows).astype(np.int8), name)
    for name, rows in model.mesh.element_sets.items():
        grid.cell_data.set_array(np.isin(np.flatnonzero(model.present), rows).astype(np.int8), name)
    return grid
