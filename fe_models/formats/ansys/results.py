"""Modal result files (.rst), joined to a mesh by node number."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fe_models.arrays import Array
from fe_models.errors import InputError, listing
from fe_models.formats.ansys.database import DOF_LABELS
from fe_models.formats.ansys.elements import FAMILY, axes_of, cell_of, element_name, mesh_of
from fe_models.formats.ansys.extraction import PART
from fe_models.model.structure import ForeignSection, Model, Source

RESULT = "Ansys result"
INSTALL = 'pip install "eft-fe-plugin[mapdl]"'


@dataclass(frozen=True)
class ModalResult:
    """Flexible modes in Hz, with shapes (modes, nodes, 6) in global axes; NaN at nodes without results.

    Attributes:
        elements: for each, its number, its type and its nodes.
    """

    path: Path
    frequencies: Array
    rigid_modes: int
    node_ids: Array
    points: Array
    shapes: Array
    elements: list[list[int]]
    components: dict[str, tuple[str, list[int]]]

    def model(self) -> Model:
        """The structural elements, whose properties stay unknown. Contact and load elements are no structure."""
        every = {number: cell_of(kind, nodes) for number, kind, *nodes in self.elements}
        cells = {number: cell for number, cell in every.items() if cell}
        if not cells:
            raise InputError(f"{self.path}: there are no beam, shell or solid elements of a known type")
        model = Model.on(mesh_of(self.node_ids, self.points, cells, self.components))
        kind_of = {number: kind for number, kind, *_ in self.elements}
        kinds = np.array([kind_of[number] for number in model.mesh.element_ids.tolist()])
        for kind in np.unique(kinds).tolist():
            model = model.with_section(
                np.flatnonzero(kinds == kind), ForeignSection(f"{element_name(kind)} elements")
            )
        return replace(model, source=Source(RESULT, self.path))

    def on(self, model: Model) -> Array:
        """Shapes (modes, nodes, 6) in the rows of this model. Nodes outside its elements may have none."""
        mesh = model.mesh
        rows = np.minimum(np.searchsorted(self.node_ids, mesh.node_ids), len(self.node_ids) - 1)
        found = (self.node_ids[rows] == mesh.node_ids) & ~np.isnan(self.shapes[0, rows, 0])
        needed = np.isin(np.arange(len(rows)), mesh.nodes_of(model.present))
        absent = needed & ~found
        if absent.any():
            raise InputError(
                f"{self.path} has no results at {listing('node', mesh.node_ids[absent])}; use one mesh throughout"
            )
        moved = needed & (np.linalg.norm(self.points[rows] - mesh.points, axis=1) > 1e-3 * mesh.span)
        if moved.any():
            raise InputError(
                f"{self.path} has {listing('node', mesh.node_ids[moved])} elsewhere; "
                "use one mesh and one unit of length"
            )
        return np.where(found[:, None], np.nan_to_num(self.shapes[:, rows]), 0)


def read_result(path: str | Path) -> ModalResult:
    """Of a split result, name the file that ends in 0.rst."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the name and the folder")
    return _read(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=2)
def _read(path: Path, modified: int, size: int) -> ModalResult:
    if not (find_spec("ansys") and find_spec("ansys.mapdl") and find_spec("ansys.mapdl.reader")):
        raise InputError(f"{path}: result files need the Ansys reader: {INSTALL}")
    damaged = InputError(
        f"{path} is no MAPDL result file, or is damaged, incomplete or compressed; solve with /FCOMP,RST,0"
    )
    with TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("extraction.py")),
            str(path),
            f"{folder}/arrays.npz",
        ]
        try:
            subprocess.run(command, capture_output=True, check=True, timeout=60 + size / 1e6)
        except subprocess.SubprocessError:
            raise damaged from None
        with np.load(f"{folder}/arrays.npz") as stored:
            found = dict(stored)
    if "refusal" in found:
        raise InputError(f"{path}: {found['refusal']}")
    hertz, raw = found["frequencies"], found["shapes"]
    sizes = np.nanmax(np.abs(raw), axis=(1, 2))
    if not (np.isfinite(hertz).all() and (sizes > 0).all() and (sizes < 1e15).all()):
        raise damaged
    ids, first = np.unique(found["node_ids"], return_index=True)
    nodes = found["nodes"][first]
    shapes = np.full((len(hertz), len(ids), 6), np.nan)
    known = np.isin(found["solved_nodes"], ids)
    labels = found["labels"].tolist()
    rows = np.searchsorted(ids, found["solved_nodes"][known])
    for dof, name in enumerate(DOF_LABELS):
        shapes[:, rows, dof] = raw[:, known, labels.index(name)] if name in labels else 0
    turned = np.flatnonzero(nodes[:, 3:].any(1))
    if turned.size:
        local = np.nan_to_num(shapes[:, turned]).reshape(len(hertz), -1, 2, 3)
        shapes[:, turned] = (local @ axes_of(nodes[turned, 3:])).reshape(len(hertz), -1, 6)
    gaps = [k for k in range(1, min(7, len(hertz))) if np.abs(hertz[:k]).max() < 1e-3 * hertz[k]]
    rigid = max(gaps, default=0)
    elements, components = (json.loads(str(found[name])) for name in ("elements", "components"))
    held = {
        node
        for _, kind, *members in elements
        if FAMILY.get(kind) not in ("CONTA", "TARGE", "SURF")
        for node in members
    }
    if len(set(found["solved_nodes"].tolist()) - held) > 10 + len(held) / 10:
        raise InputError(f"{path}: {PART}")
    return ModalResult(path, hertz[rigid:], rigid, ids, nodes[:, :3], shapes[rigid:], elements, components)
