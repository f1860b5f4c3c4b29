"""Quantiles of any law, by a search on its tails."""

import numpy as np
from scipy import special

from priorly.distributions.probabilities import Probabilities
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, quiet, spread
from priorly.numerics.roots import find_root, first_integer

TIE = 1e-13
"""A step of the cdf that misses a probability by this relative amount is taken to reach it."""


@quiet
def search_quantile(law: Probabilities, log_tail: Floats, upper: Booleans, low: Floats, high: Floats) -> Floats:
    """The least x with mass exp(log_tail) at or below it or, where `upper`, with at most that mass above it.

    The search starts between `low` and `high`, and widens to the support if they prove wrong.
    """
    shape = np.broadcast_shapes(law.batch, log_tail.shape, upper.shape)
    log_tail, upper, low, high = (spread(array, shape).ravel() for array in (log_tail, upper, low, high))
    position = spread(np.arange(law.lower.size).reshape(law.batch), shape).ravel()
    flat = law.flattened()
    search = _search_integers if law.discrete else _search_reals
    quantiles = np.full(log_tail.shape, np.nan)
    for side in (False, True):
        which = np.flatnonzero((upper == side) & ~np.isnan(log_tail))
        if which.size and not law.discrete:
            quantiles[which] = _atom_at(flat.subset(position[which]), log_tail[which], side)
            which = which[np.isnan(quantiles[which])]
        if which.size:
            quantiles[which] = search(flat.subset(position[which]), log_tail[which], side, low[which], high[which])
    return quantiles.reshape(shape)


def _reaches(law: Probabilities, x: Floats, log_tail: Floats, upper: bool) -> Booleans:
    return law.log_sf(x) <= log_tail + TIE if upper else law.log_cdf(x) >= log_tail - TIE


def _search_integers(law: Probabilities, log_tail: Floats, upper: bool, low: Floats, high: Floats) -> Floats:
    low, high = np.fmax(np.floor(low) - 1, law.lower - 1), np.fmin(np.ceil(high), law.upper)
    low = np.where(_reaches(law, low, log_tail, upper), law.lower - 1, low)
    high = np.where(_reaches(law, high, log_tail, upper), high, law.upper)
    return first_integer(lambda k, which: _reaches(law.subset(which), k, log_tail[which], upper), low, high)


def _search_reals(law: Probabilities, log_tail: Floats, upper: bool, low: Floats, high: Floats) -> Floats:
    target = special.ndtri_exp(log_tail)

    def excess(x: Floats, which: Integers) -> Floats:
        """On the probit scale most cdfs are nearly straight, so interpolation converges at once."""
        part = law.subset(which)
        gap = special.ndtri_exp(np.minimum(part.log_tail(x, upper), 0.0)) - target[which]
        gap = -gap if upper else gap
        close = np.flatnonzero(np.abs(gap) < 1e-15 * (1 + np.abs(target[which])))
        if close.size:
            # Across a hole in the support the cdf is level, and the search goes on to the hole's left end.
            gap[close] = np.where(part.subset(close).log_density(x[close]) == -np.inf, 1e-15, 0.0)
        return floats(gap)

    first, last = spread(law.lower, target.shape), spread(law.upper, target.shape)
    low, high = np.fmax(low, first), np.fmin(high, last)
    x = find_root(excess, low, high)
    again = np.flatnonzero(((x == low) | (x == high)) & ((low > first) | (high < last)))
    if again.size:
        again = again[~(np.abs(excess(x[again], again)) < 1e-13 * (1 + np.abs(target[again])))]
        x[again] = find_root(lambda x, which: excess(x, again[which]), first[again], last[again])
    return x


def _atom_at(law: Probabilities, log_tail: Floats, upper: bool) -> Floats:
    """The atom at which the cdf steps over each target, or NaN if it does so elsewhere."""
    values = np.sort(law.atoms()[0], axis=-1)
    if not values.size:
        return np.full(log_tail.shape, np.nan)

    def atom(index: Floats, which: Integers) -> Floats:
        return values[which % len(values), index.astype(np.intp)]

    index = first_integer(
        lambda index, which: _reaches(law.subset(which), atom(index, which), log_tail[which], upper),
        np.full(log_tail.shape, -1.0),
        np.full(log_tail.shape, values.shape[-1] - 1.0),
    )
    x = atom(index, np.arange(log_tail.size))
    return np.where(_reaches(law, x, log_tail, upper) & ~_reaches(law, law.just_below(x), log_tail, upper), x, np.nan)
