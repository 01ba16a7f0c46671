"""Where the damage is: a whitened observation against the simulated signatures, over kind, place and size.

For each kind and place, the size is the one whose signature s lies nearest to the observed change y. What is left
is taken as Gaussian, and Bayes's rule gives the probability of that kind at that place:

    y - s ~ N(0, diag(variances) + L' L)

The rows of L allow for the size of the damage, and for damage that reaches into the adjoining places. Each
variance is the noise's, plus the model's error. tests/benchmarks/constants.py measures what the constants do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array

LEVEL, Z_LEVEL = 0.9, 1.645  # of the set of places and of the size's interval, and its Gaussian quantile
NOISE = 1.15  # variance of a whitened residual, allowing for a covariance from few baselines
# The signatures' own relative error is not known, so it is averaged over. Its odds are the first if the model's
# healthy modes match the measured ones, and the second once they differ by `MISMATCH`.
ERRORS, MISMATCH = np.array([0.02, 0.06, 0.2, 0.7]), 0.008
ODDS_IF_MATCHED, ODDS_IF_NOT = np.array([0.3, 0.45, 0.24, 0.01]), np.array([0.0, 0.15, 0.45, 0.4])
BY_MODE = 0.7  # of that error's variance, the share that goes with each mode's own change; the rest is even
LEANING = 0.2  # standard deviation of the share of the damage that lies in each adjoining place
SIZE_ERROR = 0.2  # the same, of the size of the change
# Of the true size about the fitted one, as the place is not exact.
SIZE_SPREAD, SIZE_SPREAD_ON_SURFACES = 0.1, 0.35
BEYOND = 1.3  # how far the last step between two sizes may be carried on
# On a surface the damage's outline is unknown as well as its centre. Leaning does not cover that, so the log
# likelihood counts for this much there. A place on a surface has more neighbours than one on a beam.
SURFACE_TRUST, BEAM_TRUST, MOST_ON_A_BEAM = 0.65, 1.3, 4
AS_LIKELY = 0.9  # places this nearly as likely as the last of the set join it, so mirror images stay together
# A joint joins it from this probability, as it is hard to tell from the member that it holds.
LIKELY_JOINT = 0.01
UNEXPLAINED = 5.0  # standard deviations of the best misfit, beyond which no simulated damage fits


class Signatures(NamedTuple):
    """One kind of damage.

    Attributes:
        changes: (places, sizes, coordinates) the whitened changes of the model from its own baselines.
        sizes: (sizes,) on a scale along which a change grows about evenly.
        prior: (places,) odds of this kind at each.
        neighbours: (places, k) positions of adjoining places; a place's own stands for none.
    """

    changes: Array
    sizes: Array
    prior: Array
    neighbours: Array


class Localisation(NamedTuple):
    """Its arrays run through the places of each kind in turn.

    Attributes:
        sizes: (3, ...) the size that fits best, and the bounds that hold it with the probability `LEVEL`.
        explained: whether the best of them fits at all.
    """

    probability: Array
    sizes: Array
    explained: bool


def localise(residual: Array, kinds: Sequence[Signatures], mismatch: float, modes: Array) -> Localisation:
    """``residual`` (coordinates,) is the whitened change of an observation.

    Args:
        mismatch: see `updating`.
        modes: (coordinates,) a number for the mode, or the frequencies, that each belongs to.
    """
    doubt = min(mismatch / MISMATCH, 1) ** 2
    of_mode = (np.bincount(modes, residual**2) / np.maximum(np.bincount(modes), 1))[modes]
    variances = NOISE + ERRORS[:, None] ** 2 * (BY_MODE * of_mode + (1 - BY_MODE) * of_mode.mean())
    adjoining = ((kind.neighbours != np.arange(len(kind.prior))[:, None]).sum(1).max() for kind in kinds)
    is_surface = max(adjoining) > MOST_ON_A_BEAM
    size_spread = np.hypot(SIZE_SPREAD_ON_SURFACES if is_surface else SIZE_SPREAD, doubt * SIZE_ERROR)
    misfit, log_determinant, sizes = map(
        np.hstack, zip(*(_fitted(residual, kind, variances, size_spread) for kind in kinds))
    )
    odds = (1 - doubt) * ODDS_IF_MATCHED + doubt * ODDS_IF_NOT
    prior, trust = np.concatenate([kind.prior for kind in kinds]), SURFACE_TRUST if is_surface else BEAM_TRUST
    log_likelihood = -trust * (misfit + log_determinant) / 2
    probability = prior * (odds @ np.exp(np.minimum(log_likelihood - log_likelihood[:, prior > 0].max(), 0)))
    explained = misfit[-1 if doubt == 1 else -2].min() < len(residual) + UNEXPLAINED * np.sqrt(
        2 * len(residual)
    )
    return Localisation(probability / probability.sum(), sizes, bool(explained))


def likeliest(probability: Array, is_joint: Array) -> Array:
    """The positions of the likeliest places, which together come nearest to `LEVEL`."""
    order = np.argsort(-probability, kind="stable")
    last = order[np.abs(probability[order].cumsum() - LEVEL).argmin()]
    is_likely = (probability >= AS_LIKELY * probability[last]) | (is_joint & (probability >= LIKELY_JOINT))
    return np.asarray(order[is_likely[order]])


def _fitted(
    residual: Array, kind: Signatures, variances: Array, size_spread: float
) -> tuple[Array, Array, Array]:
    """The `_gaussian_terms` of each place, and (3, places) its sizes.

    Real damage may straddle places, so each signature may lean towards those of its neighbours.
    """
    knots = np.pad(kind.changes, ((0, 0), (1, 0), (0, 0)))  # with no change at no damage
    segment, along = _nearest_on_paths(residual, knots)
    steps = np.diff(knots, axis=1)

    def at_that_size(of: Array) -> Array:
        """The signatures of the places ``of`` (places, k), each row at its own place's best size."""
        return np.asarray(knots[of, segment[:, None]] + along[:, None, None] * steps[of, segment[:, None]])

    own = at_that_size(np.arange(len(knots))[:, None])
    length, others = np.linalg.norm(own[:, 0], axis=1), at_that_size(kind.neighbours)
    leaning = np.concatenate([LEANING * (others - own), SIZE_ERROR * own], axis=1)

    # The size is as unsure as the length of the change, by the noise and by what the place stands for.
    spread = Z_LEVEL * np.sqrt(size_spread**2 + NOISE / np.maximum(length**2, 1))
    bounds = [_nearest_on_paths(own * np.exp(sign * spread)[:, None, None], knots) for sign in (-1, 1)]
    at_knots = np.append(0, kind.sizes)
    sizes = np.array(
        [at_knots[at] + share * np.diff(at_knots)[at] for at, share in [(segment, along), *bounds]]
    )
    sizes[1:] = sizes.min(0), sizes.max(0)
    return *_gaussian_terms(residual - own[:, 0], leaning, variances), sizes


def _nearest_on_paths(point: Array, knots: Array) -> tuple[Array, Array]:
    """For each path through ``knots`` (places, knots, coordinates), its nearest segment, and how far along that.

    The ``point`` is (coordinates,), or (places, 1, coordinates) for one each.
    """
    starts, steps = knots[:, :-1], np.diff(knots, axis=1)
    along = np.einsum("plc,plc->pl", point - starts, steps) / np.maximum((steps**2).sum(-1), 1e-300)
    along = np.clip(along, 0, np.append(np.ones(steps.shape[1] - 1), BEYOND))
    segment = ((point - starts - along[..., None] * steps) ** 2).sum(-1).argmin(1)
    return segment, along[np.arange(len(knots)), segment]


def _gaussian_terms(left: Array, leaning: Array, variances: Array) -> tuple[Array, Array]:
    """(errors, places) twice: the squared Mahalanobis length of ``left`` (places, coordinates), and the log
    determinant of its covariance, for ``variances`` (errors, coordinates).
    Woodbury's identity keeps the work to the few rows of ``leaning``."""
    misfits, log_determinants = [], []
    for variance in variances:
        scaled_left, scaled = left / np.sqrt(variance), leaning / np.sqrt(variance)
        lower = np.linalg.cholesky(np.eye(leaning.shape[1]) + scaled @ scaled.mT)
        along = np.linalg.solve(lower, scaled @ scaled_left[..., None])[..., 0]
        misfits.append((scaled_left**2).sum(1) - (along**2).sum(1))
        log_determinants.append(np.log(variance).sum() + 2 * np.log(np.einsum("pii->pi", lower)).sum(1))
    return np.array(misfits), np.array(log_determinants)
