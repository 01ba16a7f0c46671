"""A zero-mean Gaussian process with a squared-exponential kernel, in one to three dimensions."""

from dataclasses import dataclass

import numpy as np

from fe_models.arrays import Array


@dataclass(frozen=True)
class Process:
    """Fitted to ``count`` repeats at fixed ``positions`` (sensors, axes), which reduce to their ``mean``."""

    positions: Array
    mean: Array
    count: int
    signal: float
    length: float
    noise: float

    def _kernel(self, first: Array, second: Array) -> Array:
        return np.asarray(self.signal**2 * np.exp(-_squared_distances(first, second) / (2 * self.length**2)))

    def predict(self, places: Array) -> tuple[Array, Array]:
        """The latent function's mean (places,) and covariance (places, places), without the noise."""
        values, axes = np.linalg.eigh(self._kernel(self.positions, self.positions))
        gain = self._kernel(places, self.positions) @ axes
        weighted = gain / (np.maximum(values, 0) + self.noise**2 / self.count + 1e-13 * self.signal**2)
        return weighted @ (axes.T @ self.mean), self._kernel(places, places) - weighted @ gain.T


def band_along(positions: Array, samples: Array) -> dict[str, Array]:
    """The process of ``samples`` (repeats, sensors) on a path through the sensors along their longest extent."""
    centred = positions - positions.mean(0)
    axis = np.linalg.svd(centred, full_matrices=False)[2][0]
    order = np.argsort(centred @ axis * np.sign(axis[np.abs(axis).argmax()]), kind="stable")
    stations = np.append(0, np.linalg.norm(np.diff(positions[order], axis=0), axis=1).cumsum())
    distance, process = np.linspace(0, stations[-1], 120), fit_process(positions, samples)
    mean, covariance = process.predict(
        np.column_stack([np.interp(distance, stations, x) for x in positions[order].T])
    )
    spread = np.sqrt(np.abs(np.diag(covariance)) + process.noise**2)
    return {
        "distance": distance,
        "mean": mean,
        "spread": spread,
        "sensor_distance": stations,
        "sensor_mean": process.mean[order],
    }


def _squared_distances(first: Array, second: Array) -> Array:
    return np.asarray(((first[:, None] - second) ** 2).sum(-1))


def fit_process(positions: Array, samples: Array) -> Process:
    """Maximise the marginal likelihood of ``samples`` (repeats, sensors), at the cube of the sensor count."""
    count, sensors = samples.shape
    mean, distances = samples.mean(0), _squared_distances(positions, positions)
    scatter, extent = ((samples - mean) ** 2).sum(), np.sqrt(distances.max()) or 1.0

    def profile(length: float, ratios: Array) -> tuple[float, float, float, float]:
        """The best of these noise-to-signal variance ratios, with the signal's size solved for."""
        values, axes = np.linalg.eigh(np.exp(-distances / (2 * length**2)))
        spectrum = count * np.maximum(values, 0) + ratios[:, None]
        signal = ((count * (axes.T @ mean) ** 2 / spectrum).sum(1) + scatter / ratios) / samples.size + 1e-300
        cost = (
            samples.size * np.log(signal) + np.log(spectrum).sum(1) + (count - 1) * sensors * np.log(ratios)
        )
        best = cost.argmin()
        return float(cost[best]), length, float(ratios[best]), float(signal[best])

    lengths, ratios = extent * np.geomspace(0.02, 5, 16), np.geomspace(1e-13, 10, 60)
    for zoom in 1.45, 1.1, 1.02:
        _, length, ratio, signal = min(profile(float(trial), ratios) for trial in lengths)
        lengths = length * np.geomspace(1 / zoom, zoom, 9)
        ratios = ratio * np.geomspace(zoom**-8, zoom**8, 60)
    return Process(positions, mean, count, signal**0.5, length, (signal * ratio) ** 0.5)
