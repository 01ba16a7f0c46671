"""Identified modes of many observations, by name."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from eft_fe_plugin.core.errors import worded_by
from eft_fe_plugin.core.remarks import Names
from fe_models.arrays import Array
from fe_models.errors import InputError, listing

MAX_VALUES = 200_000_000


def key(name: str) -> str:
    """Names match whatever their case or padding."""
    return " ".join(name.split()).casefold()


@dataclass(frozen=True)
class ModeTable:
    """Shapes [observation, mode, sensor], real or complex, and frequencies [observation, mode]; NaN if absent.

    Attributes:
        source: the file, for messages.
        modes: the numbers in the mode column.
        notes: the columns time and group, and the covariates, as text for each observation.
        positions, directions: (sensors, 3), where the file tells.
    """

    source: str
    observations: tuple[str, ...]
    modes: tuple[int, ...]
    sensors: tuple[str, ...]
    shapes: Array
    frequencies: Array
    notes: Mapping[str, Array] = field(default_factory=dict)
    positions: Array | None = None
    directions: Array | None = None

    @classmethod
    def from_rows(
        cls,
        source: str,
        labels: Sequence[str],
        modes: Array,
        sensors: Sequence[str],
        frequencies: Array,
        values: Array,
    ) -> ModeTable:
        """From one row per observation and mode. Observations keep the order in which they first appear."""
        index = {label: i for i, label in enumerate(dict.fromkeys(labels))}
        rows, (numbers, columns) = [index[label] for label in labels], np.unique(modes, return_inverse=True)
        size = len(index), len(numbers), len(sensors)
        if np.prod(size) > MAX_VALUES:
            raise InputError(
                f"{size[0]} observations of {size[1]} modes at {size[2]} sensors are past the limit"
            )
        slots, first = np.unique(np.multiply(rows, len(numbers)) + columns, return_index=True)
        if len(slots) < len(rows):
            again = np.setdiff1d(range(len(rows)), first)[0]
            raise InputError(f"observation {labels[again]!r} has mode {modes[again]} twice; keep one row")
        shapes, hertz = np.full(size, np.nan, values.dtype), np.full(size[:2], np.nan)
        shapes[rows, columns], hertz[rows, columns] = values, frequencies
        return cls(source, tuple(index), tuple(numbers.tolist()), tuple(sensors), shapes, hertz)

    @property
    def known_frequencies(self) -> Array | None:
        return None if np.isnan(self.frequencies).all() else self.frequencies

    @property
    def covariate_names(self) -> list[str]:
        return [name for name, values in self.notes.items() if values.dtype.kind == "f"]

    @property
    def names(self) -> Names:
        return Names(self.observations, self.modes, self.sensors)

    def naming_faults(self) -> AbstractContextManager[None]:
        """A block in which the core's complaints name this table, and its own observations, modes and sensors."""
        return worded_by(self.source, self.names)

    def covariates(self, names: Sequence[str]) -> Array | None:
        """(observations, names), or None for no names."""
        absent = [name for name in names if key(name) not in self.notes]
        if absent:
            raise InputError(
                f"{self.source} was read without the {listing('covariate', absent)}; give it to read_table"
            )
        return np.column_stack([self.notes[key(name)] for name in names]) if names else None

    def at(self, sensors: Sequence[str], whose: str) -> ModeTable:
        """The columns of these sensors, in their order. ``whose`` says who expects them."""
        index = {key(name): i for i, name in enumerate(self.sensors)}
        absent = [name for name in sensors if key(name) not in index]
        if absent:
            raise InputError(
                f"{self.source} lacks the {listing('sensor', absent)} of {whose}; it has the "
                f"{listing('column', self.sensors)}. Rename the column, or add an empty one for a dead sensor"
            )
        columns = [index[key(name)] for name in sensors]
        positions, directions = (None if a is None else a[columns] for a in (self.positions, self.directions))
        shapes = self.shapes[..., columns]
        return replace(
            self, sensors=tuple(sensors), shapes=shapes, positions=positions, directions=directions
        )

    def with_modes_first(self, modes: Sequence[int]) -> ModeTable:
        """These mode numbers in this order, absent or not, and then any others."""
        numbers = (*modes, *(number for number in self.modes if number not in modes))
        order = [self.modes.index(number) if number in self.modes else -1 for number in numbers]
        shapes = np.pad(self.shapes, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)[:, order]
        hertz = np.pad(self.frequencies, ((0, 0), (0, 1)), constant_values=np.nan)[:, order]
        return replace(self, modes=numbers, shapes=shapes, frequencies=hertz)
