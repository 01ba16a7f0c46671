"""The noise-free modes of many states of one structure, at its sensors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fe_models import Baseline, Modes
from fe_models.arrays import Array

LEAST_RMS = 0.1  # of a mode that moves all the mass; one that only twists must not seem free of noise


@dataclass(frozen=True)
class States:
    """Each array of ``solved`` has a first axis of states.

    Of its modes, the first ``measured`` are those that a test identifies. The rest are close neighbours,
    which only mix with them. The properties give the measured ones.
    """

    solved: Modes
    measured: int

    @classmethod
    def of(
        cls, solved: Iterable[Modes], count: int, measured: int, baseline: Baseline, dtype: type = float
    ) -> States:
        """From ``count`` states in turn, whose shapes are kept as ``dtype``."""
        for row, found in enumerate(solved):
            if not row:
                modes = len(found.frequencies)
                frequencies, rms, mac = np.empty((3, count, modes))
                shapes: Array = np.empty((count, *found.shapes.shape), dtype)
                overlaps = np.empty((count, modes, modes))
            frequencies[row], shapes[row], rms[row], mac[row] = (
                found.frequencies,
                found.shapes,
                found.rms,
                found.mac,
            )
            overlaps[row] = np.eye(modes) if found.overlaps is None else found.overlaps
        if baseline.node_mass is not None:
            rms = np.maximum(rms, LEAST_RMS / np.sqrt(baseline.node_mass.sum()))
        return cls(Modes(frequencies, shapes, rms, mac, overlaps), measured)

    @property
    def frequencies(self) -> Array:
        """(states, modes) in Hz."""
        return self.solved.frequencies[:, : self.measured]

    @property
    def shapes(self) -> Array:
        """(states, modes, sensors)."""
        return self.solved.shapes[:, : self.measured]

    @property
    def rms(self) -> Array:
        return self.solved.rms[:, : self.measured]

    @property
    def mac(self) -> Array:
        return self.solved.mac[:, : self.measured]

    @property
    def overlaps(self) -> Array:
        """(states, solved modes, solved modes); see `Modes`."""
        assert self.solved.overlaps is not None
        return self.solved.overlaps

    def __len__(self) -> int:
        return len(self.solved.shapes)

    def __getitem__(self, rows: Array | slice) -> States:
        return replace(self, solved=self.solved[rows])

    def of_modes(self, positions: Array) -> States:
        """With these of the solved modes measured, in this order."""
        solved = self.solved
        order = np.append(positions, np.setdiff1d(range(solved.frequencies.shape[1]), positions))
        frequencies, shapes, rms, mac = (
            a[:, order] for a in (solved.frequencies, solved.shapes, solved.rms, solved.mac)
        )
        return States(
            Modes(frequencies, shapes, rms, mac, self.overlaps[:, order][:, :, order]), len(positions)
        )

    def at(self, sensors: Array) -> States:
        return replace(
            self, solved=replace(self.solved, shapes=self.solved.shapes[..., sensors].astype(float))
        )
