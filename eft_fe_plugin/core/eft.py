"""The default detector: one score for all modes together, and an extreme-value tail on held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from eft_fe_plugin.core.detector import Detector
from eft_fe_plugin.core.errors import DataError, MixedStates, NothingToTest
from eft_fe_plugin.core.features import Features, learn_features
from eft_fe_plugin.core.normality import Normality, Training, gross_errors
from eft_fe_plugin.core.observations import Observations, unit_shapes
from eft_fe_plugin.core.process import fit_process
from eft_fe_plugin.core.tail import Tail, fit_tail
from fe_models.pairing import Array

FEWEST_GROUPS = 5


@dataclass(frozen=True)
class EftDetector(Detector):
    """Extreme Function Theory, calibrated.

    Attributes:
        live: the sensors that carried a signal in the baselines.
        held_out: the baselines' scores, each under a model fitted without it.
        spread: (features,) their standard deviations.
        covariate_scale: (2, covariates) means and standard deviations.
        signatures: (changes, coordinates) simulated damages to test along, if any.
    """

    features: Features
    normality: Normality
    tail: Tail
    live: Array
    held_out: Array
    spread: Array
    covariate_scale: Array
    positions: Array | None
    signatures: Array | None

    @property
    def threshold(self) -> float:
        return self.tail.threshold(self.alpha)

    @property
    def rate_interval(self) -> tuple[float, float]:
        """Where this fit's own false-alarm rate lies, with 90% probability."""
        return self.tail.rate_interval

    def judge(self, observed: Observations, positions: Array | None) -> tuple[Array, Array]:
        white, freedom = self.whiten(observed, positions)
        scores = _score(white, freedom, self.normality, self.signatures, float(np.median(self.held_out)))
        return scores, self.tail.p_value(scores)

    def whiten(self, observed: Observations, positions: Array | None = None) -> tuple[Array, Array]:
        """Residuals (observations, coordinates) in units of the healthy noise, and the freedom of each."""
        observed, slack = self._prepared(observed), None
        if positions is not None:
            observed, slack = self._moved_back(observed, positions[self.live])
        values, missing = self.features.of(observed)
        white = self.normality.whiten(values @ self.features.tangent, self._design(observed))
        return white, self.normality.discount(white, missing, self.features.tangent, slack)

    def _standardised(self, observed: Observations) -> Array:
        values, missing = self.features.of(observed := self._prepared(observed))
        expected = self._design(observed) @ self.normality.coefficients @ self.features.tangent.T
        return np.asarray((values - expected) / self.spread * ~missing)

    def frequency_deviations(self, observed: Observations) -> Array:
        terms = self._standardised(observed)[:, len(self.features.row_cluster) * self.features.sensors :]
        return np.asarray(np.abs(terms) @ np.abs(self.features.contrasts))

    def deviations(self, observed: Observations) -> Array:
        left, features = self._standardised(observed), self.features
        rows = left[:, : len(features.row_cluster) * features.sensors].reshape(
            len(left), -1, features.sensors
        )
        table = np.zeros((len(left), self.modes, self.sensors))
        for index, cluster in enumerate(features.clusters):
            own = rows[:, features.row_cluster == index]
            table[:, cluster.modes[:, None], self.live] = (
                own if own.shape[1] == 1 else np.sqrt((own**2).mean(1, keepdims=True))
            )
        return table

    def paired(self, observed: Observations) -> Observations:
        """With its modes in the trained order, and NaN for dead channels."""
        prepared = self._prepared(observed)
        shapes = np.full((len(observed), self.modes, self.sensors), np.nan)
        shapes[..., self.live] = prepared.shapes
        return replace(prepared, shapes=shapes)

    def _prepared(self, observed: Observations) -> Observations:
        shapes = observed.shapes if len(self.live) == self.sensors else observed.shapes[..., self.live]
        return self.features.paired(replace(observed, shapes=_without_dead(shapes)))

    def _design(self, observed: Observations) -> Array:
        if observed.covariates.shape[1] != (count := self.covariate_scale.shape[1]):
            raise DataError(
                f"the detector was fitted with {count} covariates, but {observed.covariates.shape[1]} were given"
            )
        return _design(observed.covariates, self.covariate_scale)

    def _moved_back(self, observed: Observations, positions: Array) -> tuple[Observations, Array | None]:
        """Take off what the Gaussian process expects of each move, and allow for its uncertainty."""
        if self.positions is None or self.positions.shape[1] != positions.shape[1]:
            raise DataError("to check moved sensors, fit with positions of the same number of axes")
        home = self.positions[self.live]
        moved = np.flatnonzero((home != positions).any(1))
        if not len(moved):
            return observed, None
        shapes, slack = observed.shapes.copy(), []
        change = np.hstack([np.eye(len(moved)), -np.eye(len(moved))])
        for cluster in self.features.clusters:
            expected = cluster.basis.copy()
            for row in expected:
                mean, covariance = fit_process(home, row[None]).predict(
                    np.vstack([positions[moved], home[moved]])
                )
                row[moved] += change @ mean
                slack.append(np.zeros(len(home)))
                # The kernel is itself a guess from few points, so its error bar gets a wide margin.
                slack[-1][moved] = (
                    9 * np.abs(np.diag(change @ covariance @ change.T)) + (change @ mean / 2) ** 2
                )
            amounts = np.nan_to_num(shapes[:, cluster.modes]) @ np.linalg.pinv(expected)
            shapes[:, cluster.modes] -= amounts @ (expected - cluster.basis)
        return replace(observed, shapes=shapes), np.concatenate(
            [*slack, np.zeros(len(self.features.contrasts))]
        )


def _without_dead(shapes: Array) -> Array:
    """A channel that reads exactly zero in every mode is dead."""
    if not (zero := shapes == 0).any():
        return shapes
    return np.where((zero | np.isnan(shapes)).all(1, keepdims=True), np.nan, shapes)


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


def _design(covariates: Array, scale: Array) -> Array:
    return np.column_stack([np.ones(len(covariates)), (covariates - scale[0]) / scale[1]])


def _score(
    white: Array, freedom: Array, model: Normality, signatures: Array | None, typical: float | None = None
) -> Array:
    """The squared distance from healthy, or its largest part along any signature."""
    if signatures is not None:
        directions = unit_shapes(signatures @ model.whitening)
        return np.where(freedom > 0, np.maximum((white @ directions.T).max(1), 0.1) ** 2, np.nan)
    scores = np.einsum("ni,ni->n", white, white)
    return scores if typical is None else _as_if_complete(scores, freedom, white.shape[1], typical)


def _as_if_complete(scores: Array, freedom: Array, full: int, typical: float) -> Array:
    """The scores that complete observations would have at the same chi-square quantile (Wilson and Hilferty)."""
    if not (short := freedom < full).any():
        return scores
    unit = typical / (full * (1 - 2 / (9 * full)) ** 3)
    left = np.where(freedom[short] > 0, freedom[short], np.nan)
    quantile = (np.cbrt(scores[short] / unit / left) - 1 + 2 / (9 * left)) * np.sqrt(left / full)
    scores[short] = unit * full * np.maximum(quantile + 1 - 2 / (9 * full), 0) ** 3
    return scores


def fit_eft(
    healthy: Observations,
    alpha: float,
    positions: Array | None,
    groups: Array | None,
    clusters: Sequence[Sequence[int]] | None,
    use_frequencies: bool,
    signatures: Observations | None,
) -> EftDetector:
    modes, sensors = healthy.shapes.shape[1:]
    check_enough(len(healthy), alpha, groups)
    shapes = np.where(_stuck(healthy.shapes), np.nan, _without_dead(healthy.shapes))
    live = np.flatnonzero((~np.isnan(shapes)).any(1).sum(0) >= max(5, len(healthy) // 10))
    notes = [
        f"sensor {s + 1} is dead, stuck or missing in the baselines and is left out"
        for s in np.setdiff1d(range(sensors), live)
    ]
    if len(live) < 2:
        raise NothingToTest(
            "a shape needs at least two sensors that carry a signal, since its scale means nothing"
        )
    features, healthy = learn_features(replace(healthy, shapes=shapes[..., live]), clusters, use_frequencies)
    notes += [
        f"mode {mode + 1} is left out: it is too rare, or these sensors cannot tell it from noise"
        for mode in features.unseen
    ]
    notes += [
        f"modes {', '.join(str(m + 1) for m in c.modes)} are tested as one subspace of rank {len(c.basis)}"
        for c in features.clusters
        if len(c.modes) > 1
    ]
    scale = np.array([healthy.covariates.mean(0), healthy.covariates.std(0)])
    if (scale[1] == 0).any():
        raise DataError(f"covariate {scale[1].argmin() + 1} is constant in the baselines; leave it out")
    (values, missing), design = features.of(healthy), _design(healthy.covariates, scale)
    gross = gross_errors(values, missing, design)
    if gross.mean() > 0.25:
        raise MixedStates(
            f"{gross.sum()} of the baselines, such as baseline {gross.argmax() + 1}, lie far from the rest; "
            "fit on one state of the structure, with the same wiring throughout"
        )
    if len(empty := np.flatnonzero(missing.all(1))):
        notes.append(
            f"no usable values, left out of the fit: baselines {', '.join(map(str, empty[:20] + 1))}"
        )
    if gross.any():
        notes.append(
            f"gross errors, left out of the fit: baselines {', '.join(map(str, np.flatnonzero(gross)[:20] + 1))}"
        )
    used = ~gross & ~missing.all(1)
    check_enough(int((used | gross).sum()), alpha, None if groups is None else groups[used])
    labels = np.unique((np.arange(len(used)) if groups is None else groups)[used], return_inverse=True)[1]
    training = Training(features, values[used], missing[used], design[used], labels)

    directions = None
    if signatures is not None:  # the first is the simulated intact state
        simulated = (
            features.of(replace(signatures, shapes=signatures.shapes[..., live]))[0] @ features.tangent
        )
        directions = simulated[1:] - simulated[0]
    white, freedom, scores = np.empty(training.coordinates.shape), *np.empty((2, used.sum()))
    for rows, model, white[rows], freedom[rows] in training.held_out():
        scores[rows] = _score(white[rows], freedom[rows], model, directions)
    full, tested = features.tangent.shape[1], freedom > 0
    if directions is None:
        typical = np.median(scores[tested] / (freedom[tested] * (1 - 2 / (9 * freedom[tested])) ** 3))
        scores = _as_if_complete(scores, freedom, full, float(typical * full * (1 - 2 / (9 * full)) ** 3))
    complete = freedom == full
    residuals = white[complete if complete.sum() >= 10 else tested]
    independent = _independent(scores[tested], labels[tested])
    tail = fit_tail(scores[tested], residuals, full if directions is None else None, independent, alpha)
    if gross.any():  # they set neither the covariance nor the threshold, so their like will raise alarms
        notes.append(f"if errors like those in the baselines recur, they add {gross.mean():.1%} of alarms")
        tail = replace(
            tail, rate_interval=(tail.rate_interval[0], tail.rate_interval[1] + float(gross.mean()))
        )
    if alpha < 1 / (len(healthy) + 1):
        notes.append(
            f"the threshold is extrapolated beyond the baselines; {ceil(1 / alpha) - 1} would reach it"
        )
    spread = training.values.std(0) * training.inflation + 1e-15
    return EftDetector(
        alpha,
        modes,
        sensors,
        tuple(notes),
        features,
        training.final(),
        tail,
        live,
        scores[tested],
        spread,
        scale,
        positions,
        directions,
    )


def check_enough(count: int, alpha: float, groups: Array | None) -> None:
    needed = max(ceil(0.25 / alpha - 1e-9) - 1, 10)
    if count < needed:
        mend = f", or raise alpha to {ceil(2500 / (count + 1)) / 1e4:g}" if count >= 10 else ""
        raise DataError(
            f"alpha = {alpha:g} needs at least {needed} baselines, but there are {count}; measure more{mend}"
        )
    if groups is not None and (found := len(np.unique(groups))) < FEWEST_GROUPS:
        raise DataError(f"baselines in groups need at least {FEWEST_GROUPS} groups, but there are {found}")


def _independent(scores: Array, groups: Array) -> float:
    """How many independent scores these are worth, by how alike those of one group are."""
    groups = np.unique(groups, return_inverse=True)[1]
    sizes, logs = np.bincount(groups), np.log(scores + 1e-300)
    if len(sizes) == len(scores):
        return float(len(scores))
    within = ((logs - (np.bincount(groups, logs) / sizes)[groups]) ** 2).sum() / (len(scores) - len(sizes))
    likeness = np.clip(1 - within / logs.var(ddof=1), 0, 1)
    return float(len(scores) / (1 + likeness * ((sizes**2).sum() / len(scores) - 1)))
