"""Lets ``pyvista.read`` open an Ansys archive."""

from pathlib import Path
from typing import Any

from eft_fe_plugin.results.drawing import mesh_grid
from fe_models.formats.ansys.archive import read_archive


def read_cdb(path: str | Path, **_: Any) -> Any:
    """The archive's elements with their numbers, and each component as an array of zeros and ones."""
    model = read_archive(Path(path), ignore_preload=True)
    grid = mesh_grid(model)
    node_sets, element_sets = model.mesh.set_flags()
    for name, flags in node_sets.items():
        grid.point_data.set_array(flags, name)
    for name, flags in element_sets.items():
        grid.cell_data.set_array(flags[model.present], name)
    return grid
