"""One way in to all four detectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core import published
from eft_fe_plugin.core.detector import Detector, sensor_positions
from eft_fe_plugin.core.eft import fit_eft
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import MAX_FEATURES, Observations

METHODS = ("eft", "paper", "evt", "gaussian")


def fit_detector(
    healthy: ArrayLike,
    positions: ArrayLike | None = None,
    alpha: float = 0.01,
    *,
    method: str = "eft",
    frequencies: ArrayLike | None = None,
    use_frequencies: bool = False,
    covariates: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    clusters: Sequence[Sequence[int]] | None = None,
    signatures: ArrayLike | Observations | None = None,
    labelled: tuple[ArrayLike, ArrayLike | None, ArrayLike] | None = None,
    seed: int = 0,
) -> Detector:
    """Learn what healthy mode shapes look like.

    Args:
        healthy: [observation, mode, sensor], real or complex, of any scale and sign; NaN where missing.
        positions: [sensor, axis], with one to three axes.
        alpha: false alarms per observation, over all modes together.
        method: "eft", or one of the published "paper", "evt" and "gaussian".
        frequencies: [observation, mode] in Hz. They help to pair modes, and a cluster's split is tested.
        use_frequencies: test the frequencies themselves too.
        covariates: [observation, k], such as temperature, to regress out.
        groups: [observation] labels of days or set-ups, which are held out whole.
        clusters: lists of the positions (from 0) of repeated modes; by default found from the baselines.
        signatures: [state, mode, sensor] simulated shapes, the intact state first, to test along.
        labelled: for "gaussian", shapes, frequencies and damaged flags that set the threshold by F1 score.
        seed: for the random steps of "paper" and "evt".

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> healthy = np.array([[0.2, 0.6, 1.0]]) + rng.normal(0, 1e-3, (50, 1, 3))
        >>> fit_detector(healthy).check([[[0.2, 0.6, 1.0]], [[0.2, 0.62, 1.0]]]).outlier.tolist()
        [False, True]
    """
    if method not in METHODS:
        raise DataError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if not 0 < alpha <= (0.5 if method == "eft" else 0.09):
        raise DataError(f"alpha is {alpha}, but must be a small fraction such as 0.01")
    observed = Observations.of(
        np.asarray(healthy)[:, None] if getattr(healthy, "ndim", 3) == 2 else healthy, frequencies, covariates
    )
    count, modes, sensors = observed.shapes.shape
    if modes * sensors > MAX_FEATURES:
        raise DataError(
            f"{modes} modes at {sensors} sensors make {modes * sensors} values; the limit is {MAX_FEATURES}"
        )
    places = None if positions is None else sensor_positions(positions, sensors)
    if method == "eft":
        labels = None if groups is None else np.asarray(groups)
        if labels is not None and labels.shape != (count,):
            raise DataError(f"groups needs one label for each of the {count} baselines")
        simulated = signatures if isinstance(signatures, Observations | None) else Observations.of(signatures)
        if simulated is not None and (len(simulated) < 2 or simulated.shapes.shape[1:] != (modes, sensors)):
            raise DataError(
                "signatures needs the intact state and some damaged ones, at the same modes and sensors"
            )
        return fit_eft(observed, alpha, places, labels, clusters, use_frequencies, simulated)
    if any(option is not None for option in (covariates, groups, signatures)) or (
        use_frequencies and method != "gaussian"
    ):
        raise DataError('covariates, groups, signatures and use_frequencies need method = "eft"')
    if count < 10 or sensors < 2:
        raise DataError(
            f"this method needs at least 10 baselines and 2 sensors, but there are {count} and {sensors}"
        )
    if method == "gaussian":
        cases = None if labelled is None else (Observations.of(*labelled[:2]), np.asarray(labelled[2], bool))
        return published.fit_gaussian(observed, cases)
    rng = np.random.default_rng(seed)
    return (
        published.fit_paper(observed, alpha, places, rng)
        if method == "paper"
        else published.fit_pointwise(observed, alpha, rng)
    )
