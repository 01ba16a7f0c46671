"""The virtual measurement: noise, wandering properties, and repeated modes that come out turned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from eft_fe_plugin.core.correlation import pair_modes
from eft_fe_plugin.core.features import learn_features
from eft_fe_plugin.core.observations import Observations, unit_shapes
from eft_fe_plugin.measured.table import ModeTable
from eft_fe_plugin.study.solving import stacked
from fe_models import Baseline, InputError, Modes
from fe_models.pairing import Array, clusters


@dataclass(frozen=True)
class States:
    """Noise-free modes: ``shapes`` is (states, modes, sensors) and the rest (states, modes)."""

    frequencies: Array
    shapes: Array
    rms: Array
    mac: Array

    @classmethod
    def of(cls, solved: Iterable[Modes]) -> "States":
        return cls(*stacked(solved))

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: Array | slice) -> "States":
        return States(self.frequencies[rows], self.shapes[rows], self.rms[rows], self.mac[rows])

    def of_modes(self, modes: Array) -> "States":
        return States(
            self.frequencies[:, modes], self.shapes[:, modes], self.rms[:, modes], self.mac[:, modes]
        )

    def settled(self, baseline: Baseline) -> "States":
        """With each cluster of repeated modes turned to face that of the first state, and a floor under the RMS.

        A mode that only twists has next to no translation, and must not seem to be measured without noise.
        """
        floor = 0.0 if baseline.node_mass is None else 0.1 / np.sqrt(baseline.node_mass.sum())
        groups = [group for group in clusters(self.frequencies[0]) if len(group) > 1]
        shapes = self.shapes.copy() if groups else self.shapes
        for group in groups:
            left, _, right = np.linalg.svd(shapes[0, group] @ shapes[:, group].mT)
            shapes[:, group] = left @ right @ shapes[:, group]
        return replace(self, shapes=shapes, rms=np.maximum(self.rms, floor))


@dataclass(frozen=True)
class Instrument:
    """How a state scatters when it is measured.

    Attributes:
        noise: (modes, sensors) standard deviations, as fractions of each mode's RMS over the structure.
        frequency_noise: (modes,) relative standard deviations.
        intact: one state.
        varied: for each property that wanders, the state with it one standard deviation up.
    """

    noise: Array
    frequency_noise: Array
    intact: States
    varied: States

    @property
    def snr_db(self) -> float:
        return round(float(-10 * np.log10((self.noise**2).mean())), 6)

    @property
    def clusters(self) -> list[Array]:
        order = np.argsort(self.intact.frequencies[0])
        return [
            np.sort(order[group]) for group in clusters(self.intact.frequencies[0, order]) if len(group) > 1
        ]

    def quieter(self, decibels: float) -> "Instrument":
        """Only the shapes' noise changes."""
        return replace(self, noise=self.noise * 10 ** (-decibels / 20))

    def measure(
        self,
        states: States,
        repeats: int,
        rng: np.random.Generator,
        mirrored: bool = False,
        turn: bool = True,
    ) -> Observations:
        """``repeats`` observations of each state in turn. All states meet the same random draws.

        Args:
            mirrored: make half of the draws the negatives of the others, so that they cancel in a mean.
        """

        def draw(*size: int, sign: int = -1) -> Array:
            values = rng.standard_normal((repeats // 2 if mirrored else repeats, *size))
            return np.concatenate([values, sign * values]) if mirrored else values

        amounts = draw(len(self.varied))
        shapes = states.shapes[:, None] + np.tensordot(amounts, self.varied.shapes - self.intact.shapes, 1)
        for group in self.clusters * turn:
            shapes[:, :, group] = np.linalg.qr(draw(len(group), len(group), sign=1))[0] @ shapes[:, :, group]
        shapes += states.rms[:, None, :, None] * (self.noise * draw(*self.noise.shape))
        drift = amounts @ np.log(self.varied.frequencies / self.intact.frequencies)
        hertz = states.frequencies[:, None] * np.exp(drift + self.frequency_noise * draw(len(self.noise)))
        flat = shapes.reshape(-1, *self.noise.shape)
        return Observations(flat, hertz.reshape(len(flat), -1), np.empty((len(flat), 0)))


def estimate_noise(table: ModeTable, intact: States) -> tuple[Array, Array]:
    """An `Instrument`'s two kinds of noise from the scatter of repeated measurements; NaN where not known."""
    if len(table.observations) < 10:
        raise InputError(f"{table.source}: the noise needs at least 10 observations to be estimated")
    features, healthy = learn_features(Observations.of(table.shapes, table.known_frequencies), None, False)
    values, missing = features.of(healthy)
    rows = len(features.row_cluster) * features.sensors
    variances = np.ma.masked_array(values, missing).var(0, ddof=1).filled(np.nan)[:rows]
    variances = (variances / np.maximum((features.tangent[:rows] ** 2).sum(1), 0.05)).reshape(
        -1, features.sensors
    )
    scatter, typical = np.full(table.shapes.shape[1:], np.nan), features.typical
    for index, cluster in enumerate(features.clusters):
        scatter[cluster.modes] = np.sqrt(variances[features.row_cluster == index].mean(0))
    model, hertz = intact.shapes[0], intact.frequencies[0]
    ascending = np.argsort(np.nan_to_num(features.frequencies), kind="stable")
    if len(typical) < len(model):
        raise InputError(f"{table.source} has {len(typical)} modes, but the study measures {len(model)}")
    order, mac = pair_modes(model, hertz, unit_shapes(typical)[ascending], features.frequencies[ascending])
    if mac.min() < 0.5:
        raise InputError(
            f"{table.source} has no mode like the model's at {hertz[mac.argmin()]:.4g} Hz; see eft-fe correlate"
        )
    order = ascending[order]
    noise = scatter[order] * (np.linalg.norm(model, axis=1) / intact.rms[0])[:, None]
    logs = np.ma.masked_invalid(
        np.log(table.frequencies if healthy.frequencies is None else healthy.frequencies)
    )
    return np.where(np.isnan(noise), np.nanmean(noise), noise), logs.std(0).filled(np.nan)[order]
