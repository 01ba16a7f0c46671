"""The result of the main job, which `results.json` holds field for field."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from eft_fe_plugin.core.process import band_along
from eft_fe_plugin.results.curves import PowerCurve
from eft_fe_plugin.results.drawing import read_grid
from eft_fe_plugin.results.outputs import check_format
from eft_fe_plugin.results.records import Interval, Location, Outcome, Point, Record, Sensor, percent
from fe_models.arrays import Array
from fe_models.errors import InputError
from fe_models.text import reading

FORMAT = 2
DETECTED = 0.9  # the detection rate from which a damage counts as detected


class ScenarioResult(Record):
    """Rates of listed scenarios are counted; those of swept ones come from the calibrated `PowerCurve`.

    Attributes:
        interval: 95%, for sampling alone.
        by_noise: the detection rate at each of the result's noise levels.
        p_value: of a typical observation, for the scenarios that are drawn.
    """

    name: str
    frequencies_hz: list[float]
    mac: list[float]
    detection_rate: float
    interval: Interval
    by_noise: list[float]
    p_value: float | None = None
    location: Location | None = None


class Coverage(Record):
    """The smallest detectable loss at the median place and on 90% of the structure; None if undetectable."""

    median_loss: float | None
    loss_on_90_percent: float | None
    detectable_share: float


class NoiseLevel(Record):
    snr_db: float
    false_alarm_rate: float
    interval: Interval
    coverage: Coverage | None = None


class PlaceResult(Record):
    """``loss_90_95`` is where the rate's lower bound reaches 90%; ``non_centrality`` has one value per loss."""

    name: str
    centre: Point
    weight: float
    smallest_detectable_loss: float | None
    loss_90_95: float | None
    non_centrality: list[float]


class Detectability(Record):
    patch: str
    losses: Sequence[float]
    coverage: Coverage
    power: PowerCurve
    places: list[PlaceResult]


class Scores(Record):
    """One fit's scores of fresh healthy observations, and the survival function that it assumes."""

    healthy: list[float]
    threshold: float | None
    grid: list[float]
    survival: list[float]


class Band(Record):
    """The Gaussian process of one mode along a path through the sensors: its mean and standard deviation."""

    mode: int
    distance: list[float]
    mean: list[float]
    spread: list[float]
    sensor_distance: list[float]
    sensor_mean: list[float]

    @classmethod
    def of(cls, mode: int, positions: Array, samples: Array) -> Band:
        """From one mode's ``samples`` (repeats, sensors) at ``positions`` (sensors, axes)."""
        return cls(
            mode=mode, **{name: values.tolist() for name, values in band_along(positions, samples).items()}
        )


class Result(Outcome):
    """The first ``listed`` scenarios are the study's own; the rest come from its sweep."""

    format: int = FORMAT
    title: str
    modes: list[int]
    frequencies_hz: list[float]
    false_alarm_rate: float
    false_alarm_interval: Interval
    alpha: float
    snr_db: float
    baselines: int
    fits: int
    noise_levels: list[NoiseLevel]
    sensors: list[Sensor]
    notes: list[str]
    listed: int
    scenarios: list[ScenarioResult]
    detectability: Detectability | None
    scores: Scores
    bands: list[Band]
    inputs: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def load(cls, folder: str | Path) -> Result:
        """Read what ``eft-fe run`` wrote."""
        path = Path(folder) / "results.json"
        with reading(path):
            try:
                stored = json.loads(path.read_bytes())
                check_format(stored["format"], FORMAT)
                result = cls.model_validate(_migrated(stored))
                return result.with_grid(partial(read_grid, path.parent / "verdicts.vtu"))
            except InputError:
                raise
            except ValueError, LookupError, TypeError:
                raise InputError("this is not a result of eft-fe run, or it is damaged") from None

    @property
    def own_scenarios(self) -> list[ScenarioResult]:
        """The scenarios that no map sums up."""
        return self.scenarios[: self.listed] if self.detectability else self.scenarios

    def findings(self) -> list[str]:
        """The result in a few sentences."""
        low, high = map(percent, self.false_alarm_interval)
        lines = [
            f"False alarms: {percent(self.false_alarm_rate)} of healthy observations "
            f"(95% interval {low} to {high}), at a nominal {percent(self.alpha)}."
        ]
        own = self.own_scenarios
        if own:
            found = sum(scenario.detection_rate >= DETECTED for scenario in own)
            lines.append(
                f"{found} of {len(own)} scenarios are detected at least 90% of the time at {self.snr_db:.3g} dB."
            )
        swept = self.detectability
        if swept is not None:
            lines.append(coverage_text(swept.coverage, swept.patch, self.snr_db, swept.losses[-1]))
        return lines

    def table(self) -> list[dict[str, str]]:
        return [
            {
                "scenario": scenario.name,
                "detected": percent(scenario.detection_rate),
                "95% interval": " to ".join(map(percent, scenario.interval)),
                "largest frequency shift": f"{self.largest_shift(scenario):+.2%}",
                "lowest MAC": f"{min(scenario.mac):.6f}",
            }
            for scenario in self.own_scenarios or self.scenarios
        ]

    def largest_shift(self, scenario: ScenarioResult) -> float:
        return max((new / old - 1 for new, old in zip(scenario.frequencies_hz, self.frequencies_hz)), key=abs)


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 called a non-centrality by another name."""
    swept = stored["detectability"]
    if stored["format"] == 1 and swept is not None:
        for record in swept["power"], *swept["places"]:
            record["non_centrality"] = record.pop("centrality")
    return stored | {"format": FORMAT}


def coverage_text(coverage: Coverage, patch: str, snr_db: float, largest: float) -> str:
    reach = [
        f"a loss of {percent(loss)} is detected on {part} of the swept structure"
        for loss, part in ((coverage.median_loss, "half"), (coverage.loss_on_90_percent, "90%"))
        if loss is not None
    ]
    blind = 1 - coverage.detectable_share
    if blind > 1e-9:
        reach.append(
            f"{percent(blind)} of {'it' if reach else 'the swept structure'} "
            f"is blind even at a loss of {percent(largest)}"
        )
    return f"With patches of {patch} at {snr_db:.3g} dB, {'; '.join(reach)}."
