"""One entry of a journal: the modes of a few scenarios, and the nodes that they were read at, if they are shared."""

from pathlib import Path

import numpy as np

from eft_fe_plugin.results.outputs import write_arrays
from fe_models import Modes
from fe_models.arrays import Array


def write_entry(path: Path, solved: list[Modes], nodes: Array | None) -> None:
    known = [name for name, value in vars(solved[0]).items() if value is not None]
    arrays = {name: np.array([getattr(found, name) for found in solved]) for name in known}
    write_arrays(path, arrays if nodes is None else arrays | {"nodes": nodes})


def read_entry(path: Path) -> tuple[list[Modes], Array | None]:
    """Nothing if the entry is absent or damaged, as after a power cut. Its scenarios are then solved again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        nodes = arrays.pop("nodes", None)
        return [Modes(*row) for row in zip(*arrays.values(), strict=True)], nodes
    except Exception:  # NumPy and zipfile raise a dozen kinds for damaged files
        return [], None
