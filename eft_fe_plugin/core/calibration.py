"""Fitting the default detector: its features, their covariance, and the tail of held-out scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from eft_fe_plugin.core.eft import (
    EftDetector,
    as_if_complete,
    chi_square_median,
    design_matrix,
    score,
    without_dead,
)
from eft_fe_plugin.core.errors import DataError, MixedStates, NothingToTest
from eft_fe_plugin.core.features import Features
from eft_fe_plugin.core.normality import Training, gross_errors
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.core.references import FEWEST_SIGHTINGS, learn_features
from eft_fe_plugin.core.remarks import Remark
from eft_fe_plugin.core.tail import Tail, fit_tail
from fe_models.arrays import Array

FEWEST_BASELINES, FEWEST_GROUPS = 10, 5
EXTRAPOLATION = 4  # alpha may be this many times rarer than the rarest event that the baselines can show
MOST_GROSS = 0.25  # more gross errors than this share are a second state, and no accident


def fit_eft(
    healthy: Observations,
    alpha: float,
    positions: Array | None,
    groups: Array | None,
    clusters: Sequence[Sequence[int]] | None,
    use_frequencies: bool,
    signatures: Observations | None,
) -> EftDetector:
    """See `fit_detector`. The first of the ``signatures`` is the simulated intact state."""
    modes, sensors = healthy.shapes.shape[1:]
    check_enough(len(healthy), alpha, groups)
    healthy, live = _at_live_sensors(healthy)
    features, healthy = learn_features(healthy, clusters, use_frequencies)
    scale = np.array([healthy.covariates.mean(0), healthy.covariates.std(0)])
    if (scale[1] == 0).any():
        raise DataError(f"covariate {scale[1].argmin() + 1} is constant in the baselines; leave it out")
    values, missing = features.of(healthy)
    design = design_matrix(healthy.covariates, scale)

    is_gross, is_empty = gross_errors(values, missing, design), np.all(missing, axis=1)
    if is_gross.mean() > MOST_GROSS:
        complaint = (
            f"{is_gross.sum()} of the baselines, such as {{}}, lie far from the rest; "
            "fit on one state of the structure, with the same wiring throughout"
        )
        raise MixedStates(Remark.on("baseline", is_gross.argmax(), complaint))
    used = ~is_gross & ~is_empty
    check_enough(int((used | is_gross).sum()), alpha, None if groups is None else groups[used])
    labels = np.unique((np.arange(len(used)) if groups is None else groups)[used], return_inverse=True)[1]
    training = Training(features, values[used], missing[used], design[used], labels)

    directions = None
    if signatures is not None:
        simulated = (
            features.of(replace(signatures, shapes=signatures.shapes[..., live]))[0] @ features.tangent
        )
        directions = simulated[1:] - simulated[0]
    scores, tail = _held_out_tail(training, directions, alpha)
    # Gross errors set neither the covariance nor the threshold, so their like will raise alarms.
    low, high = tail.rate_interval
    tail = replace(tail, rate_interval=(low, high + float(is_gross.mean())))

    remarks = (
        *_on_features(features, np.setdiff1d(range(sensors), live)),
        *_on_baselines(is_gross, is_empty, alpha),
    )
    return EftDetector(
        alpha,
        modes,
        sensors,
        remarks,
        features=features,
        normality=training.final(),
        tail=tail,
        live=live,
        held_out=scores,
        spread=training.values.std(0) * training.inflation + 1e-15,
        covariate_scale=scale,
        positions=positions,
        signatures=directions,
    )


def check_enough(count: int, alpha: float, groups: Array | None) -> None:
    needed = max(ceil(1 / (EXTRAPOLATION * alpha) - 1e-9) - 1, FEWEST_BASELINES)
    if count < needed:
        possible = ceil(1e4 / (EXTRAPOLATION * (count + 1))) / 1e4
        mend = f", or raise alpha to {possible:g}" if count >= FEWEST_BASELINES else ""
        raise DataError(
            f"alpha = {alpha:g} needs at least {needed} baselines, but there are {count}; measure more{mend}"
        )
    if groups is not None and len(np.unique(groups)) < FEWEST_GROUPS:
        raise DataError(
            f"baselines in groups need at least {FEWEST_GROUPS} groups, but there are {len(np.unique(groups))}"
        )


def _at_live_sensors(healthy: Observations) -> tuple[Observations, Array]:
    """Only the sensors that carry a signal in a tenth of the baselines, and in five at least; and their positions."""
    shapes = np.where(_stuck(healthy.shapes), np.nan, without_dead(healthy.shapes))
    live = np.flatnonzero((~np.isnan(shapes)).any(1).sum(0) >= max(FEWEST_SIGHTINGS, len(healthy) // 10))
    if len(live) < 2:
        raise NothingToTest(
            "a shape needs at least two sensors that carry a signal, since its scale means nothing"
        )
    return replace(healthy, shapes=shapes[..., live]), live


def _stuck(shapes: Array) -> Array:
    """(sensors,) channels that never change although the rest change their scale or sign, so that it is
    not the shapes' scaling that holds them."""
    steady = np.asarray(((shapes == shapes[0]) | np.isnan(shapes)).all(axis=(0, 1)) & shapes[0].any(0))
    if not steady.any() or steady.all():
        return np.zeros(len(steady), bool)
    rest = np.nan_to_num(shapes[..., ~steady])
    sizes = np.einsum(
        "nms,ms->nm", rest, np.median(rest * np.sign((rest * rest[0]).sum(-1, keepdims=True)), axis=0)
    )
    low, high = np.quantile(sizes, [0.05, 0.95], axis=0)
    return np.asarray(steady & (low < high / 2).any())


def _held_out_tail(training: Training, directions: Array | None, alpha: float) -> tuple[Array, Tail]:
    """Score each baseline by a model that was fitted without it, and fit the law of those scores."""
    count, full = training.coordinates.shape
    white, degrees, scores = np.empty((count, full)), np.empty(count), np.empty(count)
    for rows, model, residuals, left in training.held_out(is_each_needed=directions is not None):
        white[rows], degrees[rows] = residuals, left
        scores[rows] = score(residuals, left, model, directions)
    tested, complete = degrees > 0, degrees == full
    if directions is None:
        unit = np.median(scores[tested] / chi_square_median(degrees[tested]))
        scores = as_if_complete(scores, degrees, full, float(unit * chi_square_median(full)))
    pooled = white[complete if complete.sum() >= FEWEST_BASELINES else tested]
    independent = _effective_count(scores[tested], training.groups[tested])
    return scores[tested], fit_tail(
        scores[tested], pooled, full if directions is None else None, independent, alpha
    )


def _effective_count(scores: Array, groups: Array) -> float:
    """How many independent scores these are worth: their number over Kish's design effect (1965)."""
    groups = np.unique(groups, return_inverse=True)[1]
    sizes, logs = np.bincount(groups), np.log(scores + 1e-300)
    if len(sizes) == len(scores):
        return float(len(scores))
    group_means = np.bincount(groups, logs) / sizes
    within_groups = ((logs - group_means[groups]) ** 2).sum() / (len(scores) - len(sizes))
    correlation = np.clip(1 - within_groups / logs.var(ddof=1), 0, 1)
    return float(len(scores) / (1 + correlation * ((sizes**2).sum() / len(scores) - 1)))


def _on_features(features: Features, dead: Array) -> Iterator[Remark]:
    for sensor in dead:
        yield Remark.on("sensor", sensor, "{} is dead, stuck or missing in the baselines and is left out")
    for mode in features.unseen:
        yield Remark.on(
            "mode", mode, "{} is left out: it is too rare, or these sensors cannot tell it from noise"
        )
    for cluster in features.clusters:
        if len(cluster.modes) > 1:
            yield Remark.on(
                "mode", cluster.modes, f"{{}} are tested as one subspace of rank {len(cluster.basis)}"
            )


def _on_baselines(is_gross: Array, is_empty: Array, alpha: float) -> Iterator[Remark]:
    for mask, cause in (is_empty, "no usable values"), (is_gross, "gross errors"):
        if mask.any():
            yield Remark.on(
                "baseline", np.flatnonzero(mask), f"{cause}, left out of the fit: {{}}", of_baselines=True
            )
    if is_gross.any():
        text = (
            f"if errors like those in the baselines recur, they add {is_gross.mean():.1%} to the false alarms"
        )
        yield Remark(text, of_baselines=True)
    if alpha < 1 / (len(is_gross) + 1):
        text = f"the threshold is extrapolated beyond the baselines; {ceil(1 / alpha) - 1} would reach it"
        yield Remark(text, of_baselines=True)
