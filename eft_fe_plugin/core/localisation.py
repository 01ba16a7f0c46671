"""Where the damage is: a whitened observation against the simulated signatures, over place and severity."""

from dataclasses import dataclass

import numpy as np

from fe_models.pairing import Array

LEVEL = 0.9
NOISE = 1.15  # variance of a whitened residual, allowing for a covariance from few baselines
# The signatures' own relative error is not known, so it is averaged over, with these odds.
ERRORS, ERROR_ODDS = np.array([0.02, 0.06, 0.2]), np.array([0.5, 0.35, 0.15])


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
    places, size = np.arange(len(prior)), len(residual)
    knots = np.pad(signatures, ((0, 0), (1, 0), (0, 0)))
    steps = np.diff(knots, axis=1)
    reach = np.einsum("plc,plc->pl", residual - knots[:, :-1], steps) / np.maximum((steps**2).sum(-1), 1e-300)
    reach = np.clip(reach, 0, np.append(np.ones(len(losses) - 1), 1.3))
    segment = ((residual - knots[:, :-1] - reach[..., None] * steps) ** 2).sum(-1).argmin(1)
    along = reach[places, segment]
    odds = np.append(0, losses / (1 - losses))
    best = odds[segment] + along * np.diff(odds)[segment]

    def signature(of: Array) -> Array:
        return np.asarray(knots[of, segment[:, None]] + along[:, None, None] * steps[of, segment[:, None]])

    own = signature(places[:, None])
    left = residual - own[:, 0]
    leaning = np.concatenate([(signature(neighbours) - own) / 5, 0.2 * own], axis=1)
    spreads, axes = np.linalg.eigh(leaning @ leaning.mT)
    explained = ((axes.mT @ (leaning @ left[..., None]))[..., 0]) ** 2
    variance = (NOISE + ERRORS**2 * (residual @ residual) / size)[:, None]
    misfit = ((left**2).sum(1) - (explained / (np.abs(spreads) + variance[..., None])).sum(-1)) / variance
    volume = size * np.log(variance) + np.log1p(np.abs(spreads) / variance[..., None]).sum(-1)
    # On a surface, where places have many neighbours, the damage's outline is unknown as well as its centre.
    # Leaning does not cover that, so the evidence counts for less there.
    trust = 0.7 if (neighbours != places[:, None]).sum(1).max() > 4 else 1.0
    log_likelihood = -trust * (misfit + volume) / 2
    probability = prior * (ERROR_ODDS @ np.exp(log_likelihood - log_likelihood[:, prior > 0].max()))
    probability /= probability.sum()
    order = np.argsort(-probability, kind="stable")
    last = probability[order[np.abs(probability[order].cumsum() - LEVEL).argmin()]]
    likely = order[probability[order] >= 0.9 * last]  # mirror images stay together
    fits = misfit[-1].min() < size + 5 * np.sqrt(2 * size)
    return Localisation(probability, best / (1 + best), likely, bool(fits))
