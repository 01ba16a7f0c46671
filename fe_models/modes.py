"""The modes of one state of a structure, as every solver returns them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fe_models.arrays import Array


@dataclass(frozen=True, eq=False)
class Modes:
    """One scenario's modes, paired with the baseline's and signed like them.

    Attributes:
        frequencies: (modes,) in Hz.
        shapes: (modes, probes), mass-normalised.
        rms: (modes,) RMS translation over the whole structure.
        mac: (modes,) against the baseline, over the whole structure.
        overlaps: (modes, modes) how much of each baseline mode (columns) each of these holds, if the solver knows.
    """

    frequencies: Array
    shapes: Array
    rms: Array
    mac: Array
    overlaps: Array | None = None

    def __getitem__(self, index: Any) -> Modes:
        """Of the modes of many states, whose arrays have leading axes, those at ``index``."""
        overlaps = None if self.overlaps is None else self.overlaps[index]
        return Modes(self.frequencies[index], self.shapes[index], self.rms[index], self.mac[index], overlaps)


def hertz(eigenvalues: Array) -> Array:
    """Frequencies in Hz from squared circular frequencies."""
    return np.asarray(np.sqrt(eigenvalues) / (2 * np.pi))
