"""The virtual measurement: noise, wandering properties, and close modes that come out mixed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.simulation.mixing import Aligned, Groups, coupling_noise
from eft_fe_plugin.simulation.states import States
from fe_models.arrays import Array
from fe_models.pairing import REPEATED


@dataclass(frozen=True)
class Instrument:
    """How a state scatters when it is measured.

    Attributes:
        noise: (modes, sensors) standard deviations, as fractions of each mode's RMS over the structure.
        frequency_noise: (modes,) relative standard deviations.
        mixing_noise: the part of that which is the test's own, and so sets how much close modes mix.
        intact: one state.
        varied: for each property that wanders, the state with it one standard deviation up.
    """

    noise: Array
    frequency_noise: Array
    mixing_noise: float
    intact: States
    varied: States

    @property
    def snr_db(self) -> float:
        return round(float(-10 * np.log10((self.noise**2).mean())), 6)

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.intact.solved.frequencies[0])

    @cached_property
    def healthy(self) -> Aligned:
        return self.groups.aligned(self.intact)

    @cached_property
    def coupling_noise(self) -> Array:
        """(solved modes, solved modes); see `mixing`."""
        return coupling_noise(self.groups.frequencies, np.minimum(self._frequency_noise, self.mixing_noise))

    @cached_property
    def shares(self) -> Array:
        """(modes, solved modes) the standard deviation of each mode's share in a measured one; 1 if it is free."""
        logs = np.log(self.groups.frequencies)
        gaps = np.abs(logs[: len(self.noise), None] - logs)
        shares = self.coupling_noise[: len(self.noise)] / np.maximum(gaps, REPEATED)
        return np.asarray(np.where(gaps < REPEATED, 1.0, np.minimum(shares, 1)))

    @cached_property
    def mixing_pairs(self) -> Array:
        """(modes, solved modes) whether that share is felt beside the sensors' noise."""
        return np.asarray(self.shares > self.noise.mean(1, keepdims=True) / 3)

    @property
    def is_even(self) -> bool:
        """Whether the shapes scatter alike in all the directions that a detector tests."""
        return not len(self.varied) and not (self.mixing_pairs & (self.shares < 1)).any()

    @property
    def cost(self) -> float:
        """About how much work one observation is, counted in values of a shape."""
        return self.noise.size + sum(len(group) ** 2 for group in self.groups.members)

    @cached_property
    def _frequency_noise(self) -> Array:
        neighbours = len(self.groups.frequencies) - len(self.frequency_noise)
        return np.append(self.frequency_noise, np.full(neighbours, self.mixing_noise))

    @cached_property
    def _wandering(self) -> Aligned:
        return self.groups.aligned(self.varied).plus(self.healthy, -1.0)

    @cached_property
    def _signs(self) -> Array:
        """(solved modes,) signs that the sensors settle. The solver's own depend on how the model is turned,
        and would otherwise change which random draws a mode meets."""
        shapes = self.intact.solved.shapes[0]
        return np.asarray(np.where(shapes @ np.sqrt(2 + np.arange(shapes.shape[1])) < 0, -1, 1))

    def quieter(self, decibels: float) -> Instrument:
        """Only the shapes' noise changes."""
        return replace(self, noise=self.noise * 10 ** (-decibels / 20))

    def noise_free(self, states: Aligned) -> Observations:
        """One observation of each state, with nothing scattering."""
        shapes, hertz = self.groups.resolved(states)
        return Observations(
            shapes[:, : len(self.noise)], hertz[:, : len(self.noise)], np.empty((len(hertz), 0))
        )

    def measure(
        self,
        states: States | Aligned,
        repeats: int,
        rng: np.random.Generator,
        mirrored: bool = False,
        turn: bool = True,
    ) -> Observations:
        """``repeats`` observations of each state in turn. All states meet the same random draws.

        Args:
            mirrored: make half of the draws the negatives of the others, so that they cancel in a mean.
            turn: whether close modes mix.
        """

        def draw(*size: int) -> Array:
            values = rng.standard_normal((repeats // 2 if mirrored else repeats, *size))
            return np.concatenate([values, -values]) if mirrored else values

        modes, signs, (first, second) = len(self.noise), self._signs, self.groups.pairs
        amounts = draw(len(self.varied))
        wandered = Aligned(*(np.tensordot(amounts, change, 1) for change in self._wandering))
        sensor_noise = self.noise * signs[:modes, None] * draw(*self.noise.shape)
        scatter = wandered._replace(
            log_frequencies=wandered.log_frequencies + self._frequency_noise * draw(len(signs)),
            coupling=wandered.coupling
            + (self.coupling_noise * np.outer(signs, signs))[first, second] * draw(len(first)),
        )
        aligned = states if isinstance(states, Aligned) else self.groups.aligned(states)
        sums = (own[:, None] + drawn for own, drawn in zip(aligned, scatter))
        found = Aligned(*(array.reshape(aligned.states * repeats, *array.shape[2:]) for array in sums))
        shapes, hertz = found.shapes, np.exp(found.log_frequencies)
        if turn and len(first):
            shapes, hertz = self.groups.resolved(found)
        noise = (aligned.rms[:, None, :modes, None] * sensor_noise).reshape(-1, *self.noise.shape)
        return Observations(shapes[:, :modes] + noise, hertz[:, :modes], np.empty((len(hertz), 0)))
