"""The survival function that the rows alone suggest: the maximum of their likelihood over all distributions."""

from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Number
from priorly.analyses.curves.observations import censoring, kaplan_meier
from priorly.analyses.rows import held
from priorly.model.graph import Factor
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats
from priorly.posterior.predictor import uncensored

_MOST_STEPS, _TOLERANCE = 1_000, 1e-7


class LifeTable(NamedTuple):
    method: str
    times: Floats
    surviving: Floats
    """With `times`, the corners of a line. It slopes where the data say only that some died within a stretch."""
    censored: Floats
    """The times and the heights of the rows that are censored on the right."""
    rows: int
    events: int


def life_table(factor: Factor, chosen: Booleans) -> LifeTable | None:
    """Of some of the rows, if they are at hand."""
    if (rows := held(factor)) is None or not rows.count:
        return None
    (lower, upper), counts = (end[chosen] for end in censoring(factor, rows)), rows.times()[chosen]
    alive, discrete = np.isinf(upper), factor.law.discrete
    if ((lower == upper) | alive).all():
        method, (starts, shares) = "Kaplan–Meier", kaplan_meier(lower, alive, counts, discrete)
        ends = starts
    else:
        method, (starts, ends, shares) = "Turnbull", _turnbull(lower, upper, counts, discrete)
    died = (shares > 0) & np.isfinite(ends)
    least = uncensored(factor.law).bounds()[0]
    recorded = np.concatenate([np.maximum(lower, least.value if isinstance(least, Number) else -np.inf), upper])
    first, last = recorded[np.isfinite(recorded)].min(), recorded[np.isfinite(recorded)].max()
    times = np.concatenate([[first], np.column_stack([np.maximum(starts, first), ends])[died].ravel(), [last]])
    surviving = np.maximum(1 - np.append(0, np.cumsum(shares[died])), 0).repeat(2)
    marked = np.unique(lower[alive])
    heights = surviving[np.maximum(np.searchsorted(times, marked, "left" if discrete else "right") - 1, 0)]
    return LifeTable(
        method, times, surviving, np.array([marked, heights]), int(counts.sum()), int(counts[~alive].sum())
    )


def _turnbull(lower: Floats, upper: Floats, counts: Integers, discrete: bool) -> tuple[Floats, Floats, Floats]:
    """The innermost intervals and the share of each. A lower end is left out, unless it is a count or exact.

    Steps of EM alternate with those of the iterative convex minorant (Wellner and Zhan 1997).
    """
    from scipy.optimize import isotonic_regression

    opens = np.where(discrete | (lower == upper), lower, np.nextafter(lower, np.inf))
    closes = np.unique(upper)
    closes = closes[np.unique(np.searchsorted(closes, opens))]
    first, after = np.searchsorted(closes, opens), np.searchsorted(closes, upper, "right")
    np.maximum.at(starts := np.full(len(closes), -np.inf), first, lower)
    weights, size = counts / counts.sum(), len(closes) + 1
    cdf = np.linspace(0, 1, size)

    def derivatives(order: int) -> Floats:
        """Of the log likelihood in each value of the cdf; the second is negated."""
        terms = weights / (cdf[after] - cdf[first]) ** order
        return floats(np.bincount(after, terms, size) + (-1) ** order * np.bincount(first, terms, size))

    for _ in range(_MOST_STEPS):
        gains = -np.cumsum(derivatives(1))[:-1]
        if gains.max() < 1 + _TOLERANCE:
            break
        cdf = np.append(0, np.cumsum(np.diff(cdf) * gains))
        slope, curvature, trial = derivatives(1)[1:-1], derivatives(2)[1:-1], cdf.copy()
        trial[1:-1] = np.clip(isotonic_regression(cdf[1:-1] + slope / curvature, weights=curvature).x, 0, cdf[-1])
        if weights @ np.log((trial[after] - trial[first]) / (cdf[after] - cdf[first])) > 0:
            cdf = trial
    return starts, closes, np.diff(cdf)
