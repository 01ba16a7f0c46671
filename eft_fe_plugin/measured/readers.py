"""One way in for mode tables, universal files and sensor positions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eft_fe_plugin.measured.cells import Cells
from eft_fe_plugin.measured.table import ModeTable, key
from fe_models.arrays import Array
from fe_models.errors import InputError, listing, unknown
from fe_models.text import read_text, reading

UNIVERSAL = (".uff", ".unv")
NOT_SENSORS = ("observation", "mode", "frequency_hz", "time", "group", "")


def read_table(
    path: str | Path, covariates: Sequence[str] = (), sensors: Sequence[str] | None = None
) -> ModeTable:
    """Read a mode table, a universal file, or a folder of universal files.

    Args:
        covariates: columns, such as a temperature, that are not sensors.
        sensors: the columns to read as sensors; by default all that remain.
    """
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in UNIVERSAL:
        from eft_fe_plugin.measured.universal import read_universal

        files = (
            sorted(f for f in path.iterdir() if f.suffix.lower() in UNIVERSAL) if path.is_dir() else [path]
        )
        if covariates or not files:
            raise InputError(
                f"{path}: " + ("universal files hold no covariates" if files else "no universal files")
            )
        return read_universal(str(path), files, sensors)
    with reading(path):
        return _mode_table(str(path), Cells(read_text(path), ("observation", "mode")), covariates, sensors)


def as_table(
    table: str | Path | ModeTable, covariates: Sequence[str] = (), sensors: Sequence[str] | None = None
) -> ModeTable:
    """A table as it is, or else read from its file."""
    return table if isinstance(table, ModeTable) else read_table(table, covariates, sensors)


def _mode_table(
    source: str, cells: Cells, covariates: Sequence[str], sensors: Sequence[str] | None
) -> ModeTable:
    declared = [key(name) for name in covariates]
    absent = [name for name in declared if name not in cells.names]
    if absent:
        raise unknown("covariate column", absent[0], cells.names)
    names = [name for name in cells.names if name not in (*NOT_SENSORS, *declared)]
    wanted = {key(name) for name in sensors or ()}
    misnamed = [name for name in names if name.startswith(("freq", "damping", "temp"))]
    if sensors is not None and wanted <= set(names):
        names = [name for name in names if name in wanted]
    elif misnamed:
        raise InputError(
            f"the column {misnamed[0]!r} would be taken for a sensor; name the frequency frequency_hz, "
            "declare a covariate with --covariate, or delete the column"
        )
    if not names:
        raise InputError("the table has no sensor columns")
    labels, modes = cells.text("observation"), cells.numbers(["mode"])[:, 0].real
    hertz = cells.numbers(["frequency_hz"])[:, 0].real if "frequency_hz" in cells.names else modes * np.nan
    for bad, mend in (
        (np.array(labels) == "", "the observation has no name; fill it in on every row"),
        ((modes != np.round(modes)) | (np.abs(modes) > 1e6), "the mode must be a whole number"),
        (hertz <= 0, "the frequency must be positive, or empty"),
    ):
        if bad.any():
            raise InputError(f"line {cells.lines[bad.argmax()]}: {mend}")
    shown = [cells.header[cells.names.index(name)] for name in names]
    table = ModeTable.from_rows(source, labels, modes.astype(int), shown, hertz, cells.numbers(names))
    notes: dict[str, Array] = {
        name: np.array(cells.text(name)) for name in ("time", "group") if name in cells.names
    }
    notes |= {name: cells.numbers([name])[:, 0].real for name in declared}
    return replace(table, notes={name: _once(table, labels, name, values) for name, values in notes.items()})


def _once(table: ModeTable, labels: Sequence[str], name: str, values: Array) -> Array:
    """Each observation's first value in a column that describes whole observations."""
    given = values != "" if values.dtype.kind == "U" else ~np.isnan(values)
    first = {labels[row]: values[row] for row in np.flatnonzero(given)[::-1].tolist()}
    absent = [label for label in table.observations if label not in first]
    if absent and name != "time":
        raise InputError(f"{listing('observation', absent)}: no value in the column {name!r}")
    return np.array([first.get(label, "") for label in table.observations])


def read_positions(path: str | Path, sensors: Sequence[str]) -> Array:
    """(sensors, axes) from a table with the columns sensor and x, and perhaps y and z."""
    with reading(Path(path)):
        cells = Cells(read_text(Path(path)), ("sensor", "x"))
        places = cells.numbers([axis for axis in "xyz" if axis in cells.names]).real
        gaps = np.argwhere(np.isnan(places))
        if len(gaps):
            raise InputError(f"line {cells.lines[gaps[0, 0]]}: a coordinate is missing; fill it in")
        rows = {key(name): i for i, name in enumerate(cells.text("sensor"))}
        absent = [name for name in sensors if key(name) not in rows]
        if absent:
            raise InputError(f"no position for the {listing('sensor', absent)}")
        return np.asarray(places[[rows[key(name)] for name in sensors]])
