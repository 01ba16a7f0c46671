"""Mesh files, with their named sets and the user's own numbers."""

from pathlib import Path

from fe_models.errors import InputError
from fe_models.io.abaqus import read_abaqus
from fe_models.io.gmsh import read_gmsh
from fe_models.io.meshio_files import read_with_meshio, write_mesh
from fe_models.io.nastran import read_nastran
from fe_models.mesh import Mesh
from fe_models.text import reading

__all__ = ["READERS", "read_mesh", "write_mesh"]

# meshio misreads the sets or the numbers of these formats, so their text has readers of its own.
READERS = {".inp": read_abaqus, ".msh": read_gmsh} | dict.fromkeys(
    (".bdf", ".nas", ".fem", ".dat"), read_nastran
)


def read_mesh(path: str | Path) -> Mesh:
    """Read any format that meshio knows. Only the mesh and its sets are taken from the file."""
    path = Path(path)
    with reading(path):
        try:
            return READERS.get(path.suffix.lower(), read_with_meshio)(path)
        except InputError:
            raise
        except (ValueError, LookupError, StopIteration, OverflowError) as error:
            raise InputError(f"the file is damaged or cut short ({error}); export the mesh again") from None
