"""Mode shapes from universal files (dataset 55). Node 12 gives the sensors 12X, 12Y and 12Z, in global axes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from eft_fe_plugin.measured.table import ModeTable
from fe_models.arrays import Array, unit
from fe_models.errors import InputError
from fe_models.text import reading

Datasets = dict[int, list[dict[str, Any]]]


def read_universal(source: str, files: Sequence[Path], sensors: Sequence[str] | None) -> ModeTable:
    """Each file is one observation, or several if its mode numbers start again."""
    labels, numbers, hertz, shapes, places = [], [], [], [], dict[int, Array]()
    for path in files:
        with reading(path):
            datasets = _datasets(path)
            positions, axes = _geometry(datasets)
            places |= positions
            tests = list(_tests(datasets[55]))
            for count, test in enumerate(tests, 1):
                for number, mode in test.items():
                    labels.append(path.stem if len(tests) == 1 else f"{path.stem} {count}")
                    numbers.append(number)
                    hertz.append(float(mode.get("freq") or abs(mode.get("eig", 0)) / (2 * np.pi)) or np.nan)
                    shapes.append(_global_shape(mode, axes))
    nodes = sorted({node for shape in shapes for node in shape})
    values = np.array([[shape.get(node, np.full(3, np.nan)) for node in nodes] for shape in shapes])
    values = values.reshape(len(shapes), -1)
    names = np.array([f"{node}{axis}" for node in nodes for axis in "XYZ"])
    sizes = np.nan_to_num(np.abs(values))
    used = (sizes > 1e-5 * sizes.max(1, keepdims=True)).any(0) | np.isin(names, sensors or [])
    table = ModeTable.from_rows(
        source, labels, np.array(numbers), names[used].tolist(), np.array(hertz), values[:, used]
    )
    if not all(node in places for node in nodes):
        return table
    at = np.repeat([places[node] for node in nodes], 3, axis=0)
    return replace(table, positions=at[used], directions=np.tile(np.eye(3), (len(nodes), 1))[used])


def _datasets(path: Path) -> Datasets:
    datasets: Datasets = defaultdict(list)
    try:
        file = pyuff.UFF(str(path))
        for index, kind in enumerate(file.get_dataset_types()):
            if kind in (15, 18, 55, 164, 2411, 2420):
                datasets[int(kind)].append(file.read_datasets(index))
    except Exception as error:  # pyuff raises the base class
        raise InputError(
            f"pyuff cannot read it ({error}); export it again as a text universal file"
        ) from None
    datasets[55] = [mode for mode in datasets[55] if mode["analysis_type"] in (2, 3, 7) and "r3" in mode]
    if not datasets[55]:
        raise InputError(
            "it holds no mode shapes (dataset 55); export the modes, not the responses or geometry"
        )
    return datasets


def _tests(modes: list[dict[str, Any]]) -> Iterator[dict[int, dict[str, Any]]]:
    numbered = all(mode["mode_n"] > 0 for mode in modes)
    test: dict[int, dict[str, Any]] = {}
    for mode in modes:
        number = int(mode["mode_n"]) if numbered else len(test) + 1
        if number in test:
            yield test
            test = {}
        test[number] = mode
    yield test


def _geometry(datasets: Datasets) -> tuple[dict[int, Array], dict[int, Array]]:
    """Each node's position in metres, and the rows of its displacement axes."""
    systems: dict[int, tuple[Array, Array] | None] = {0: (np.zeros(3), np.eye(3))}  # None if not Cartesian
    for found in datasets[18]:
        columns = (
            found[name] for name in ("cs_num", "cs_type", "ref_cs_num", "ref_o", "x_point", "xz_point")
        )
        for label, kind, reference, origin, on_x, on_xz in zip(*columns):
            x, y = unit(on_x - origin), unit(np.cross(on_xz - origin, on_x - origin))
            base = systems.get(int(reference))
            axes = np.array([x, y, np.cross(x, y)])
            systems[int(label)] = (
                None if kind or base is None else (base[0] + origin @ base[1], axes @ base[1])
            )
    for found in datasets[2420]:
        for label, kind, matrix in zip(found["CS_sys_labels"], found["CS_types"], found["CS_matrices"]):
            systems[int(label)] = None if kind else (np.zeros(3), np.asarray(matrix)[:3])
    per_metre = (datasets[164][0]["length"] if datasets[164] else 0) or 1.0
    positions, turns = {}, {}
    for found in datasets[15] + datasets[2411]:
        points = np.column_stack([found[axis] for axis in "xyz"])
        for node, point, given, moving in zip(found["node_nums"], points, found["def_cs"], found["disp_cs"]):
            known = systems if len(systems) > 1 else {int(given): systems[0], int(moving): systems[0]}
            # Dataset 2411 always holds global coordinates.
            home = known.get(int(given) if found["type"] == 15 else 0, systems[0])
            local = known.get(int(moving))
            if home is None or local is None:
                raise InputError(
                    f"node {node:.0f} has axes that are undefined or not Cartesian; export global axes"
                )
            positions[int(node)], turns[int(node)] = (home[0] + point @ home[1]) / per_metre, local[1]
    return positions, turns


def _global_shape(mode: dict[str, Any], axes: dict[int, Array]) -> dict[int, Array]:
    motions = np.column_stack([mode["r1"], mode["r2"], mode["r3"]])
    return {
        int(n): motion @ axes[n] if n in axes else motion for n, motion in zip(mode["node_nums"], motions)
    }
