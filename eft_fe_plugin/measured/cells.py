"""The cells of a table as spreadsheets save it: any separator, either decimal mark, a title above the header."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from eft_fe_plugin.measured.table import key
from fe_models.arrays import Array
from fe_models.errors import InputError

BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}


def _plain(cell: str) -> str:
    """Without padding, or the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return re.sub(r"^'(?='*[=+\-@])", "", cell.strip())


class Cells:
    """The rows below the first line that holds the ``required`` column names."""

    def __init__(self, text: str, required: Sequence[str]) -> None:
        lines = text.split("\n", 200)
        found = (
            (at, separator)
            for at, line in enumerate(lines[:200])
            for separator in ",;\t|"
            if set(required) <= {key(cell.strip(' "')) for cell in line.split(separator)}
        )
        start, separator = next(found, (-1, ""))
        if not separator:
            raise InputError(f"no header row with the columns {' and '.join(required)} was found")
        reader = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True)
        try:
            self.header = [_plain(cell) for cell in next(reader)]
            rows = [(start + reader.line_num, row) for row in reader if any(map(str.strip, row))]
        except csv.Error as error:
            raise InputError(f"line {start + reader.line_num}: {error}") from None
        self.names, width = [key(name) for name in self.header], len(self.header)
        twice = [name for i, name in enumerate(self.names) if name and name in self.names[:i]]
        if twice:
            raise InputError(f"the column {twice[0]!r} appears twice; rename one")
        named = max(i + 1 for i, name in enumerate(self.names) if name)
        for line, row in rows:
            if len(row) < named or any(map(str.strip, row[named:])):
                hint = "; with decimal commas, separate by semicolons" if len(row) > width else ""
                raise InputError(f"line {line} has {len(row)} cells, but the header has {named}{hint}")
        if not rows:
            raise InputError("the table has no rows below its header")
        self.lines, self.rows = zip(*rows)

    def text(self, name: str) -> list[str]:
        column = self.names.index(name)
        return [_plain(row[column]) for row in self.rows]

    def numbers(self, names: Sequence[str]) -> Array:
        """(rows, names), complex if any cell is, and NaN for empty cells."""
        columns = [self.names.index(name) for name in names]
        cells = [row[column] for row in self.rows for column in columns]
        try:
            values: Array = np.array(list(map(float, cells)))
        except ValueError:
            values = np.array([self._number(cell, i, columns) for i, cell in enumerate(cells)])
        if np.isinf(values).any():
            raise InputError(f"{self._place(int(np.isinf(values).argmax()), columns)} is infinite")
        return (values if values.imag.any() else values.real).reshape(len(self.rows), len(columns))

    @cached_property
    def _has_decimal_points(self) -> bool:
        columns = [
            i for i, name in enumerate(self.names) if name not in ("observation", "time", "group", "sensor")
        ]
        return any("." in row[column] for row in self.rows for column in columns if column < len(row))

    def _number(self, cell: str, index: int, columns: Sequence[int]) -> complex:
        text = "".join(cell.split()).lower().replace("\u2212", "-")
        if text in BLANKS:
            return np.nan
        if "," in text and self._has_decimal_points:
            raise InputError(
                f"{self._place(index, columns)}: {cell!r} has a comma, but the table also has points; "
                "save the numbers with one decimal mark and no thousands separator"
            )
        if text[0] == "(" and not text.endswith(("j)", "i)")):  # an accountant's minus sign
            text = f"-{text[1:-1]}"
        try:
            return complex(text.replace(",", ".").replace("i", "j"))
        except ValueError:
            mend = "correct it, or delete the column if it is no sensor"
            raise InputError(
                f"{self._place(index, columns)}: {cell[:40]!r} is not a number; {mend}"
            ) from None

    def _place(self, index: int, columns: Sequence[int]) -> str:
        row, column = divmod(index, len(columns))
        return f"line {self.lines[row]}, column {self.header[columns[column]]!r}"
