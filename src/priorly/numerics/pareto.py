"""The generalised Pareto fit to the largest of some draws, and importance weights smoothed by it.

After Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the estimator of Zhang and Stephens (2009). ArviZ has the
same, but takes longer to import than a fit takes to run.
"""

import math

import numpy as np
from scipy import special

from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet

FINITE_VARIANCE_K = 0.5
MAX_K = 0.7
"""Beyond this shape of their tail, no practical number of weights gives a reliable average."""
_HILL_COUNTS, _HILL_RISK = (10, 20, 40), 1e-3
"""The numbers of farthest draws, and the chance that the limit from each is below the true k."""
_LEAST_SHARE = 1 / 150
"""Of the sum of squares. If the variance is infinite, the farthest draw holds less with about the same chance."""


def _tail_length(count: int) -> int:
    return int(min(count / 5, 3 * math.sqrt(count)))


@quiet
def _fit(excesses: Floats) -> tuple[Floats, Floats]:
    """The shape k and the scale, from ascending excesses. With many ties there is no tail, and k is -inf."""
    count = excesses.shape[-1]
    quartile, grid = excesses[..., int(count / 4 + 0.5) - 1, None], np.arange(30 + math.isqrt(count)) + 0.5
    rates = 1 / excesses[..., -1:] + (1 - np.sqrt(len(grid) / grid)) / (3 * quartile)
    shapes = np.log1p(-rates[..., None] * excesses[..., None, :]).mean(axis=-1)
    likelihoods = np.nan_to_num(count * (np.log(-rates / shapes) - shapes - 1), nan=-1e300)
    rate = (special.softmax(likelihoods, axis=-1) * rates).sum(axis=-1, keepdims=True)
    shape = np.log1p(-rate * excesses).mean(axis=-1, keepdims=True)
    return np.where(quartile > 0, (count * shape + 5) / (count + 10), -np.inf), -shape / rate


@quiet
def tail_shape(draws: Floats) -> float:
    """The k of the upper tail: moments of order 1 / k and above are infinite.

    A small, distant mode passes for a heavy tail in the fit, and so does a slab beside a spike. But the farthest draws
    of a power law lie far apart, so k is held to upper confidence limits: from Hill's (1975) estimator on them, and
    from the share of the variance that the very farthest holds.
    """
    ascending = np.sort(draws)
    largest = ascending[-_tail_length(len(draws)) - 1 :]
    logs = np.log(np.unique(largest)[::-1] - ascending[len(draws) // 2])
    limits = [(logs[:n] - logs[n]).sum() / special.gammaincinv(n, _HILL_RISK) for n in _HILL_COUNTS if n < len(logs)]
    farthest, of_infinite_variance = (largest[-1] - draws.mean()) ** 2 / draws.var(), _LEAST_SHARE * len(draws)
    if farthest < of_infinite_variance:
        limits.append(FINITE_VARIANCE_K * math.log(max(farthest, 1)) / math.log(of_infinite_variance))
    return float(np.fmin.reduce([_fit(largest[1:] - largest[0])[0][0], *limits]))


@quiet
def smoothed_weights(log_weights: Floats) -> tuple[Floats, Value]:
    """Along the last axis: weights that sum to 1, the largest replaced by their expected order statistics; and k."""
    weights, length = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)), _tail_length(log_weights.shape[-1])
    order = np.argsort(weights, axis=-1)[..., -length - 1 :]
    cut, largest = np.split(np.take_along_axis(weights, order, -1), [1], axis=-1)
    shape, scale = _fit(largest - cut)
    logs = -np.log1p(-(np.arange(length) + 0.5) / length)
    expected = np.minimum(cut + scale * logs * special.exprel(shape * logs), 1.0)
    np.put_along_axis(weights, order[..., 1:], np.where(np.isfinite(shape), expected, largest), -1)
    return weights / weights.sum(axis=-1, keepdims=True), np.where(cut > 0, shape, np.inf)[..., 0][()]
