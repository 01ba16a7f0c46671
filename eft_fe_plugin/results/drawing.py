"""Findings as arrays on the mesh, with a legend that lets every scene be drawn from the VTU file alone."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.results.outputs import check_format
from eft_fe_plugin.results.records import Point, Record, Sensor
from fe_models import Baseline, BeamSection, InputError, Model
from fe_models.arrays import Array
from fe_models.model.cells import CELL_TYPES, FIRST_ORDER
from fe_models.model.interpolation import dropped_midsides
from fe_models.text import reading

if TYPE_CHECKING:
    from pyvista import DataSet, UnstructuredGrid

FORMAT = 2  # the legend is JSON in an array of bytes, because meshio cannot read the string that format 1 had


class Verdict(Record):
    """One drawn observation. The arrays ``<key>_shape``, ``_damage`` and ``_localisation`` go with it, if known.

    Attributes:
        mode: the number of the mode that departs most from healthy.
        z_scores: each sensor's largest departure from healthy, in standard deviations.
        marks: where there is damage too small or too abstract for elements to show: cracks, masses, springs.
        joints: the likely places that are springs or ties, with their probabilities.
    """

    key: str
    name: str
    p_value: float
    outlier: bool
    mode: int
    z_scores: list[float]
    detection_rate: float | None = None
    marks: Sequence[Point] = ()
    location: str | None = None
    joints: Sequence[tuple[Point, float]] = ()


class Legend(Record):
    """What the arrays cannot say.

    Attributes:
        outlines: for each value of the array ``section``, a beam's polygons in local y and z.
        conditions: the patch size and noise that the maps hold for.
        springs: each swept spring's position and smallest detectable loss.
    """

    format: int = FORMAT
    title: str
    frequencies_hz: dict[int, float]
    sensors: Sequence[Sensor] = ()
    verdicts: Sequence[Verdict] = ()
    outlines: Mapping[int, list[list[Point]]] = {}
    conditions: str = ""
    losses: Sequence[float] = ()
    springs: Sequence[tuple[Point, float | None]] = ()

    @classmethod
    def of(cls, grid: DataSet) -> Legend:
        if "eft" not in grid.field_data:
            raise InputError("this dataset holds no findings; read a verdicts.vtu, or use lay_onto")
        array = np.asarray(grid.field_data["eft"])
        try:
            stored = json.loads(array.tobytes() if array.dtype == np.uint8 else str(array[0]))
            check_format(stored["format"], FORMAT)
            if stored["format"] == 1:
                for verdict in stored["verdicts"]:
                    verdict["z_scores"] = verdict.pop("strays")
            return cls.model_validate(stored | {"format": FORMAT})
        except InputError:
            raise
        except ValueError, LookupError, TypeError:
            raise InputError("the findings in this dataset are damaged; run the job again") from None

    def attach(self, grid: DataSet) -> None:
        grid.field_data["eft"] = np.frombuffer(
            json.dumps(self.model_dump(mode="json")).encode(), np.uint8
        ).copy()


def detection_array(loss: float) -> str:
    return f"detection_at_loss_{loss:g}"


def read_grid(path: Path) -> UnstructuredGrid:
    import pyvista

    with reading(path):
        return pyvista.read(path)


def write_grid(grid: UnstructuredGrid, path: Path) -> None:
    """Through memory, because VTK does not tell when the disk is full."""
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()
    writer.Write()
    path.write_text(writer.GetOutputString(), "utf-8")


def legend_of(title: str, baseline: Baseline, modes: Array, **more: Any) -> Legend:
    return Legend(
        title=title,
        frequencies_hz={int(m) + 1: float(baseline.frequencies[m]) for m in np.sort(modes)},
        **more,
    )


def mesh_grid(model: Model) -> UnstructuredGrid:
    """All nodes and the structure's cells, with the user's numbers."""
    import pyvista

    mesh, cells = model.mesh, model.mesh.cells[model.present]
    kinds = mesh.kinds[model.present]
    for kind, positions, nodes in mesh.blocks(np.flatnonzero(model.present)):
        partial = positions[
            dropped_midsides(kind, nodes).any(1)
        ]  # VTK has no cell with only some midside nodes
        cells[partial, CELL_TYPES[kind].corners :], kinds[partial] = -1, FIRST_ORDER[kind]
    table = np.column_stack([(cells >= 0).sum(1), cells])
    grid = pyvista.UnstructuredGrid(table[table >= 0], kinds.astype(np.uint8), mesh.points.copy())
    grid.point_data.set_array(mesh.node_ids, "node_id")
    grid.cell_data.set_array(mesh.element_ids[model.present], "element_id")
    return grid


def make_grid(
    baseline: Baseline,
    modes: Array,
    legend: Legend,
    on_nodes: Mapping[str, Array],
    on_elements: Mapping[str, Array],
) -> UnstructuredGrid:
    """The structure's cells with the chosen modes, and further arrays by node row and by element row."""
    model, mesh, grid = baseline.model, baseline.model.mesh, mesh_grid(baseline.model)
    # A planar model is held everywhere.
    supported = model.fixed & ~model.fixed[mesh.nodes_of(model.present)].all(0)
    supported[[spring.nodes[0] for spring in model.springs if len(spring.nodes) == 1]] = True
    by_node = {"supported": supported[:, :3].any(1).astype(np.int8)}
    by_node |= {f"mode_{mode + 1}": baseline.shapes[mode, :, :3] for mode in modes}
    by_element = {"section": model.section_index}
    if mesh.is_line[model.present].any():
        by_element["y_axis"] = model.beam_frames(np.arange(len(mesh.cells)))[:, 1] * mesh.is_line[:, None]
    for name, values in (by_node | dict(on_nodes)).items():
        grid.point_data.set_array(values, name)
    for name, values in (by_element | dict(on_elements)).items():
        grid.cell_data.set_array(values[model.present], name)
    outlines = {
        index: [(polygon + section.offset).tolist() for polygon in section.profile.outlines]
        for index, section in enumerate(model.sections)
        if isinstance(section, BeamSection)
    }
    legend.model_copy(update={"outlines": outlines}).attach(grid)
    return grid
