"""The mean and sd of a law that has no formula for them, from its quantiles or its probabilities."""

import numpy as np
from scipy import special

from priorly.distributions.probabilities import Probabilities
from priorly.distributions.regions import packed
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.long_sums import summation_rule

_LOG_DEEPEST = -345.0
"""Quantiles are sought down to a tail of about 1e-150; beyond, a tail follows its index."""
_TOLERANCE = 1e-10
_FINEST_STEP = 1 / 128


@quiet
def numerical_moments(law: Probabilities) -> tuple[Floats, Floats]:
    """The mean and sd, each infinite or NaN where the tail indices say so. Quantiles must not depend on moments."""
    flat = law.flattened()
    ends = np.stack([flat.lower, flat.upper])
    indices = np.where(np.isinf(ends), np.stack(flat.tail_indices), np.inf)
    values, probabilities = flat.atoms()
    if values.size and np.all(probabilities.sum(axis=-1) > 1 - 1e-12):
        mean, sd = weighted_moments(values, probabilities)
    else:
        low, centre, high = flat.quantile(np.array([[0.1], [0.5], [0.9]]))
        unit = np.where(high > low, high - low, 1.0)
        first, second = (_by_summing if law.discrete else _by_quantiles)(flat, centre, unit, indices)
        mean, sd = centre + unit * first, unit * np.sqrt(np.maximum(second - first**2, 0.0))
    divergent = np.sum(np.where(indices <= 1, ends, 0.0), axis=0)
    mean = np.where(divergent == 0, mean, divergent)
    sd = np.where(np.isnan(mean), np.nan, np.where(indices.min(axis=0) <= 2, np.inf, sd))
    return mean.reshape(law.batch), sd.reshape(law.batch)


@quiet
def weighted_moments(means: Floats, weights: Floats, sds: Value = 0.0) -> tuple[Floats, Floats]:
    """The mean and sd of a mixture whose parts lie along the last axis. A part of weight 0 has no say."""
    means, sds = np.where(weights > 0, means, 0.0), np.where(weights > 0, sds, 0.0)
    origin = np.take_along_axis(means, np.argmax(weights, axis=-1, keepdims=True), -1)
    origin = np.where(np.isfinite(origin), origin, 0.0)
    offset = np.sum(weights * (means - origin), axis=-1, keepdims=True)
    spreads = np.where(weights > 0, np.sqrt(weights) * np.hypot(means - origin - offset, sds), 0.0)
    mean = (origin + offset)[..., 0]
    return mean, np.where(np.isfinite(mean), np.hypot.reduce(spreads, axis=-1), np.abs(mean))


def _by_quantiles(law: Probabilities, centre: Floats, unit: Floats, indices: Floats) -> Floats:
    """The first two moments of (X - centre) / unit, as integrals of the quantile function.

    The tanh-sinh rule runs between turning points and atoms, where that function may have a kink or a jump.
    """
    atoms = law.atoms()[0]
    breaks = packed(np.column_stack([law.turning_points(), atoms, np.nextafter(atoms, -np.inf)])).T
    edges = np.vstack(
        [np.full(centre.shape, -np.inf), np.where(np.isnan(breaks), np.inf, breaks), np.full(centre.shape, np.inf)]
    )
    below, above = law.cdf(edges), law.sf(edges)
    widths = np.maximum(np.where(below[1:] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0)), 0.0)

    def integrand(t: Floats, rows: Integers) -> Floats:
        t, part, width = t[:, None, None], law.subset(rows), widths[:, rows]
        log_left, log_right = special.log_expit(np.pi * np.sinh(t)), special.log_expit(-np.pi * np.sinh(t))
        log_p = np.logaddexp(np.log(below[:-1, rows]), np.log(width) + log_left)
        log_q = np.logaddexp(np.log(above[1:, rows]), np.log(width) + log_right)
        upper, log_tail = log_q < log_p, np.minimum(log_p, log_q)
        index = np.where(upper, indices[1, rows], indices[0, rows])
        log_weight = np.log(np.pi * np.cosh(t) * width) + log_left + log_right
        log_stretch = np.maximum(_LOG_DEEPEST - log_tail, 0.0) / index
        # Deep nodes matter only at an infinite end.
        unbounded = np.isinf(np.where(upper, part.upper, part.lower)) & (log_weight - log_tail > -20)
        needed = (width > 0) & ((log_weight > -80) | (unbounded & (log_weight + 2 * log_stretch > 2 * _LOG_DEEPEST)))
        tail = np.where(needed, np.exp(np.maximum(log_tail, _LOG_DEEPEST)), np.nan)
        z = (part._quantile(tail, upper) - centre[rows]) / unit[rows]
        log_z = np.log(np.abs(z)) + log_stretch
        terms = np.stack([np.sign(z) * np.exp(log_weight + log_z), np.exp(log_weight + 2 * log_z)])
        return np.asarray(np.sum(np.where(needed, terms, 0.0), axis=(1, 2)))

    reach = 5 if np.all(indices > 3) else 14
    rows, step = np.arange(centre.size), 1 / 8
    totals = step * integrand(np.arange(-reach, reach + step, step), rows)
    while rows.size and step > _FINEST_STEP:
        change = (step * integrand(np.arange(step / 2 - reach, reach, step), rows) - totals[:, rows]) / 2
        totals[:, rows] += change
        step /= 2
        exists = indices[:, rows].min(axis=0) > np.array([[1], [2]])
        size = np.where(exists[1], totals[1, rows] ** np.array([[0.5], [1]]), 1 + np.abs(totals[:, rows]))
        rows = rows[np.any(exists & (np.abs(change) > _TOLERANCE * size), axis=0)]
    return totals


def _by_summing(law: Probabilities, centre: Floats, unit: Floats, indices: Floats) -> Floats:
    """The first two moments of (X - centre) / unit for a discrete law, summed between its turning points."""
    size = centre.size
    ends = np.clip(np.stack([law.quantile(1e-60), law.upper_quantile(1e-60)]), -1e100, 1e100)
    turns = packed(law.turning_points()).T
    edges = np.vstack([ends[0] - 1, np.clip(np.where(np.isnan(turns), np.inf, turns), ends[0] - 1, ends[1]), ends[1]])
    totals = np.zeros((2, size))
    for which, k, weight in summation_rule((edges[:-1] + 1).ravel(), edges[1:].ravel()):
        row = which % size
        z, mass = (k - centre[row]) / unit[row], weight * np.exp(law.subset(row).log_density(k))
        totals += [np.bincount(row, mass * z, size), np.bincount(row, mass * z * z, size)]
    beyond, order = np.stack([law.cdf(ends[0] - 1), law.sf(ends[1])]), np.array([1, 2])[:, None, None]
    remainders = beyond * ((ends - centre) / unit) ** order / (1 - order / indices)
    return np.asarray(totals + remainders.sum(axis=1))
