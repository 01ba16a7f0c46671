"""Whole-mesh shapes of a sweep, in an HDF5 file with one chunk for each scenario."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fe_models import Model
from fe_models.arrays import Array

CELL_COLUMNS = 8  # the least width of the table of cells, which is padded with -1


class _Guarded(io.FileIO):
    """A file that keeps a failed write to itself, because HDF5 crashes the process when it is told of one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure


class ShapeStore:
    """Holds ``shapes`` [scenario, mode, node, xyz] and ``frequency_hz``, the baseline first, and the mesh."""

    def __init__(self, path: Path, model: Model, modes: Sequence[int], count: int) -> None:
        self.raw = _Guarded(path, "w+")
        mesh, self.file, self.count = model.mesh, h5py.File(self.raw, "w"), 0
        self.file.attrs["format"] = 1
        fixed = {"mode": modes, "points": mesh.points, "node_id": mesh.node_ids}
        cells = np.pad(
            mesh.cells, ((0, 0), (0, max(0, CELL_COLUMNS - mesh.cells.shape[1]))), constant_values=-1
        )
        by_element = {"cells": cells, "cell_type": mesh.kinds, "element_id": mesh.element_ids}
        for name, values in (
            fixed | {name: values[model.present] for name, values in by_element.items()}
        ).items():
            self.file[name] = values
        size = len(modes), len(mesh.points), 3
        self.names = self.file.create_dataset("observation", (count,), h5py.string_dtype())
        self.frequencies = self.file.create_dataset("frequency_hz", (count, len(modes)), "f8")
        self.shapes = self.file.create_dataset("shapes", (count, *size), "f8", chunks=(1, *size))

    def append(self, name: str, frequencies: Array, shapes: Array) -> None:
        self.names[self.count], self.frequencies[self.count] = name.replace("\0", ""), frequencies
        self.shapes.id.write_direct_chunk(
            (self.count, 0, 0, 0), shapes.astype("f8", order="C", copy=False).data
        )
        self.count += 1
        self.raw.check()

    def close(self) -> None:
        with self.raw:
            self.file.close()
        self.raw.check()
