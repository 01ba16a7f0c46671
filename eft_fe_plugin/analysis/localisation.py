"""Where the damage is: a whitened observation against the simulated signatures, over place and severity.

For each place, the loss is the one whose signature s lies nearest to the observed change y. What is left is
taken as Gaussian, and Bayes's rule gives the probability of the place:

    y - s ~ N(0, variance * I + L' L)

The rows of L allow for the size of the loss, and for damage that reaches into the adjoining places. The
variance is the noise's, plus the model's error. tests/benchmarks/constants.py measures what the constants do.
"""

from dataclasses import dataclass

import numpy as np

from fe_models.arrays import Array

LEVEL = 0.9
NOISE = 1.15  # variance of a whitened residual, allowing for a covariance from few baselines
# The signatures' own relative error is not known, so it is averaged over, with these odds.
ERRORS, ERROR_ODDS = np.array([0.02, 0.06, 0.2]), np.array([0.5, 0.35, 0.15])
LEANING = 0.2  # standard deviation of the share of the damage that lies in each adjoining place
SIZE_ERROR = 0.2  # the same, of the size of the change
BEYOND = 1.3  # how far the last step between two losses may be carried on
# On a surface the damage's outline is unknown as well as its centre. Leaning does not cover that, so the log
# likelihood counts for this much there. A place on a surface has more neighbours than one on a beam.
SURFACE_TRUST, MOST_ON_A_BEAM = 0.7, 4
AS_LIKELY = 0.9  # places this nearly as likely as the last of the set join it, so mirror images stay together
UNEXPLAINED = 5.0  # standard deviations of the best misfit, beyond which no simulated damage fits


@dataclass(frozen=True)
class Localisation:
    """For each place its probability and best loss; the likeliest places that come nearest to `LEVEL`; and whether
    the best of them fits at all."""

    probability: Array
    loss: Array
    likely: Array
    explained: bool


def localise(
    residual: Array, signatures: Array, losses: Array, prior: Array, neighbours: Array
) -> Localisation:
    """Real damage may straddle places, so each signature may lean towards those of its neighbours.

    Args:
        residual: (coordinates,) the whitened change of an observation from its baselines.
        signatures: (places, losses, coordinates) the whitened changes of the model from its own.
        prior: (places,) probabilities.
        neighbours: (places, k) positions of adjoining places; a place's own stands for none.
    """
    size, places = len(residual), np.arange(len(prior))[:, None]
    knots = np.pad(signatures, ((0, 0), (1, 0), (0, 0)))  # with no change at no loss
    segment, along = _nearest_on_paths(residual, knots)
    steps = np.diff(knots, axis=1)

    def at_that_loss(of: Array) -> Array:
        """The signatures of the places ``of`` (places, k), each row at its own place's best loss."""
        return np.asarray(knots[of, segment[:, None]] + along[:, None, None] * steps[of, segment[:, None]])

    own = at_that_loss(places)
    leaning = np.concatenate([LEANING * (at_that_loss(neighbours) - own), SIZE_ERROR * own], axis=1)
    variances = NOISE + ERRORS**2 * (residual @ residual) / size
    misfit, log_determinant = _gaussian_terms(residual - own[:, 0], leaning, variances)

    is_surface = (neighbours != places).sum(1).max() > MOST_ON_A_BEAM
    log_likelihood = -(SURFACE_TRUST if is_surface else 1.0) * (misfit + log_determinant) / 2
    probability = prior * (ERROR_ODDS @ np.exp(log_likelihood - log_likelihood[:, prior > 0].max()))
    probability /= probability.sum()

    order = np.argsort(-probability, kind="stable")
    last = order[np.abs(probability[order].cumsum() - LEVEL).argmin()]
    likely = order[probability[order] >= AS_LIKELY * probability[last]]
    odds_at_knots = np.append(0, losses / (1 - losses))
    odds = odds_at_knots[segment] + along * np.diff(odds_at_knots)[segment]
    explained = misfit[-1].min() < size + UNEXPLAINED * np.sqrt(2 * size)
    return Localisation(probability, odds / (1 + odds), likely, bool(explained))


def _nearest_on_paths(point: Array, knots: Array) -> tuple[Array, Array]:
    """For each path through ``knots`` (places, knots, coordinates), its nearest segment, and how far along that."""
    starts, steps = knots[:, :-1], np.diff(knots, axis=1)
    along = np.einsum("plc,plc->pl", point - starts, steps) / np.maximum((steps**2).sum(-1), 1e-300)
    along = np.clip(along, 0, np.append(np.ones(steps.shape[1] - 1), BEYOND))
    segment = ((point - starts - along[..., None] * steps) ** 2).sum(-1).argmin(1)
    return segment, along[np.arange(len(knots)), segment]


def _gaussian_terms(left: Array, leaning: Array, variances: Array) -> tuple[Array, Array]:
    """(variances, places) twice: the squared Mahalanobis length of ``left`` (places, coordinates), and the log
    determinant of its covariance. Woodbury's identity keeps the work to the few rows of ``leaning``."""
    spreads, axes = np.linalg.eigh(leaning @ leaning.mT)
    spreads, variance = np.abs(spreads), variances[:, None]
    along = (axes.mT @ (leaning @ left[..., None]))[..., 0]
    misfit = ((left**2).sum(1) - (along**2 / (spreads + variance[..., None])).sum(-1)) / variance
    log_determinant = left.shape[1] * np.log(variance) + np.log1p(spreads / variance[..., None]).sum(-1)
    return misfit, log_determinant
