"""One way in to all four detectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core.calibration import FEWEST_BASELINES, check_enough, fit_eft
from eft_fe_plugin.core.detector import Detector, sensor_positions
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.observations import MAX_FEATURES, Observations, as_shapes
from eft_fe_plugin.core.published.gaussian import fit_gaussian
from eft_fe_plugin.core.published.paper import fit_paper
from eft_fe_plugin.core.published.pointwise import fit_pointwise

METHODS = ("eft", "paper", "evt", "gaussian")
ALPHA = 0.01
# The largest alpha of each method. Two of the published ones fit only the lowest tenth of their scores.
LARGEST_ALPHA = {"eft": 0.5, "paper": 0.09, "evt": 0.09, "gaussian": 0.5}


def check_request(method: str, alpha: float | None, baselines: int, modes: int, sensors: int) -> None:
    """Refuse the sizes and settings on which no detector can be fitted, whatever the values."""
    if method not in METHODS:
        raise DataError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if alpha is not None and not 0 < alpha <= LARGEST_ALPHA[method]:
        raise DataError(
            f"alpha is {alpha}, but the method {method} needs a fraction above 0 and at most "
            f"{LARGEST_ALPHA[method]}; write 1% as 0.01"
        )
    if modes * sensors > MAX_FEATURES:
        raise DataError(
            f"{modes} modes at {sensors} sensors make {modes * sensors} values; the limit is {MAX_FEATURES}"
        )
    if method == "eft":
        check_enough(baselines, alpha or ALPHA, None)
    elif baselines < FEWEST_BASELINES or sensors < 2:
        raise DataError(
            f"this method needs at least 10 baselines and 2 sensors, but there are {baselines} and {sensors}"
        )
    elif method == "gaussian" and baselines < sensors + 3:
        raise DataError(
            f'a full covariance needs at least {sensors + 3} baselines; method = "eft" needs fewer'
        )


def fit_detector(
    healthy: ArrayLike,
    positions: ArrayLike | None = None,
    alpha: float | None = None,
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
        alpha: false alarms per observation, over all modes together. By default 0.01, but for
            "gaussian" the three-sigma threshold of its paper.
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
    shapes = as_shapes(healthy)
    observed = Observations.of(shapes[:, None] if shapes.ndim == 2 else shapes, frequencies, covariates)
    count, modes, sensors = observed.shapes.shape
    check_request(method, alpha, count, modes, sensors)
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
        return fit_eft(observed, alpha or ALPHA, places, labels, clusters, use_frequencies, simulated)
    if any(option is not None for option in (covariates, groups, signatures)) or (
        use_frequencies and method != "gaussian"
    ):
        raise DataError('covariates, groups, signatures and use_frequencies need method = "eft"')
    if method == "gaussian":
        if alpha is not None and labelled is not None:
            raise DataError("alpha and labelled both set the threshold; give one of them")
        cases = None if labelled is None else (Observations.of(*labelled[:2]), np.asarray(labelled[2], bool))
        return fit_gaussian(observed, alpha, cases)
    rng = np.random.default_rng(seed)
    return (
        fit_paper(observed, alpha or ALPHA, places, rng)
        if method == "paper"
        else fit_pointwise(observed, alpha or ALPHA, rng)
    )
