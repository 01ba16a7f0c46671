"""The rates at one level of noise, and what shows how the detector works there."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.analysis.maps import Map
from eft_fe_plugin.analysis.trials import Trials
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import unit_shapes
from eft_fe_plugin.core.remarks import Names
from eft_fe_plugin.results.curves import Rates
from eft_fe_plugin.results.result import Band, NoiseLevel, Scores
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.solved import Solved
from fe_models.arrays import Array

MOST_REMARKS = 8
# A remark is passed on if the first share of the fits make it. From the second on, the share goes unsaid.
USUAL, ALWAYS = 0.1, 0.9


class Level(NamedTuple):
    """The false alarms, the ``rates`` of the listed scenarios and then the swept ones, and the map if there is one."""

    noise: NoiseLevel
    rates: Rates
    swept: Map | None

    @classmethod
    def of(cls, trials: Trials, solved: Solved, places: Places | None) -> Level:
        """Without ``places``, the swept states are random draws, which make no map."""
        alarms, swept = trials.false_alarms(), None
        if places is None:
            rates = trials.rates(solved.damaged)
        else:
            swept = Map.of(trials, solved.swept, places.losses, places.weights)
            rates = Rates(
                *(np.append(own, mapped.T) for own, mapped in zip(trials.rates(solved.listed), swept.rates))
            )
        noise = NoiseLevel(
            snr_db=trials.instrument.snr_db,
            false_alarm_rate=alarms.rate[0],
            interval=(alarms.low[0], alarms.high[0]),
            coverage=swept.coverage() if swept else None,
        )
        return cls(noise, rates, swept)


def usual_remarks(trials: Trials, names: Names) -> list[str]:
    """What the fits usually say of the modes and sensors. Near a border, fits on real baselines differ too."""
    counts = Counter(remark for fit in trials.detectors for remark in fit.remarks if not remark.of_baselines)
    notes = []
    for remark, count in counts.most_common():
        share = count / len(trials.detectors)
        if share >= USUAL:
            notes.append(remark.worded(names) + ("" if share >= ALWAYS else f", in {share:.0%} of the fits"))
    if len(notes) > MOST_REMARKS:
        notes[MOST_REMARKS:] = [f"and {len(notes) - MOST_REMARKS} more notes on clusters and unseen modes"]
    return notes


def healthy_scores(trials: Trials) -> Scores:
    """Of fresh healthy observations under the first fit, with the tail that it assumes."""
    detector = trials.detectors[0]
    healthy = trials.instrument.measure(trials.instrument.intact, 1000, trials.rng(5))
    scores = np.sort(detector.check(healthy.shapes, frequencies=healthy.frequencies).score)
    if not isinstance(detector, EftDetector):
        return Scores(healthy=scores.tolist(), threshold=None, grid=[], survival=[])
    grid = np.linspace(scores[0], 1.3 * max(scores[-1], detector.threshold), 100)
    survival = detector.tail.p_value(grid)
    return Scores(
        healthy=scores.tolist(), threshold=detector.threshold, grid=grid.tolist(), survival=survival.tolist()
    )


def healthy_bands(trials: Trials, directions: Array, numbers: Array) -> list[Band]:
    """Of the first three modes, at the sensors that share the commonest of the ``directions`` (sensors, 3)."""
    cosines = directions @ directions[(np.abs(directions @ directions.T) > 0.7).sum(1).argmax()]
    alike: Array = np.flatnonzero(np.abs(cosines) > 0.7)
    alike = alike[:: 1 + len(alike) // 100]
    if len(np.unique(trials.positions[alike], axis=0)) < 2:
        return []
    observed = trials.instrument.measure(trials.instrument.intact, 50, trials.rng(6), turn=False)
    shapes = unit_shapes(observed.shapes)[..., alike] * np.sign(cosines[alike])
    return [Band.of(number, trials.positions[alike], shapes[:, i]) for i, number in enumerate(numbers[:3])]
