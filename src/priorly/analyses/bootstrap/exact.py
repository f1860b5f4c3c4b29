"""What is known without drawing: the moments of sums of means, and the laws of a quantile and of a share."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Number, evaluate, substitute
from priorly.algebra.separation import CONSTANT, as_expression, separate
from priorly.analyses.bootstrap.folding import Selection
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.distributions.affine import affine
from priorly.distributions.base import Distribution
from priorly.distributions.beta import Beta
from priorly.distributions.finite import Finite
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_NEGLIGIBLE = 1e-12


class Linear(NamedTuple):
    """A constant plus multiples of means, all of which have the same groups."""

    constant: float
    terms: list[tuple[float, Selection]]

    @property
    def mean(self) -> Floats:
        near, rest = np.sum([slope * np.array(rows.centre)[:, 0] for slope, rows in self.terms], axis=0)
        return np.asarray(near + self.constant + rest)

    @quiet
    def sd(self) -> Floats | None:
        """None if the rows of two means overlap, and neither's include the other's.

        Means over m rows and over n that include them have the covariance Σ (x - x̄)(y - ȳ) / (n (m + 1)), summed
        over the m. Means over the same rows are added row by row first, so that no variances need cancel.
        """
        merged: dict[bytes, tuple[Selection, Floats]] = {}
        for slope, rows in self.terms:
            key = rows.rows.tobytes()
            merged[key] = rows, slope * rows.centred[0] + (merged[key][1] if key in merged else 0)
        unit = np.max([rows.norm(x) for rows, x in merged.values()], axis=0)
        unit = np.where(unit > 0, unit, 1.0)
        variance = np.sum([np.square(rows.norm(x) / unit) / (rows.sizes + 1) for rows, x in merged.values()], axis=0)
        for (a, x), (b, y) in combinations(merged.values(), 2):
            _, in_a, in_b = np.intersect1d(a.rows, b.rows, assume_unique=True, return_indices=True)
            group, counts = a.group[in_a], a.counts[in_a]
            shared, fewer = np.bincount(group, counts, len(unit)), np.minimum(a.sizes, b.sizes)
            if ((shared > 0) & (shared < fewer)).any():
                return None
            products = np.bincount(group, counts * (x[in_a] / unit[group]) * (y[in_b] / unit[group]), len(unit))
            variance += 2 * products / (np.maximum(a.sizes, b.sizes) * (fewer + 1))
        return np.asarray(unit * np.sqrt(np.maximum(variance, 0)))

    def share(self, groups: slice) -> Distribution | None:
        """The mean of two distinct values is a Beta, shifted and scaled."""
        (slope, rows), *others = self.terms
        x = slope * rows.values[0]
        least, most = np.minimum.reduceat(x, rows.starts), np.maximum.reduceat(x, rows.starts)
        low, high = (rows.totals(rows.counts * (x == end[rows.group]))[groups] for end in (least, most))
        if others or (low + high != rows.sizes[groups]).any() or (least == most)[groups].any():
            return None
        return affine(Beta(high, low), self.constant + least[groups], (most - least)[groups])


def linear_form(expr: Expr, selections: Mapping[Statistic, Selection]) -> Linear | None:
    means = {s: rows for s, rows in selections.items() if s.kind == "mean" and s in expr.symbols}
    if len(means) < len(expr.symbols) or len({len(rows.starts) for rows in means.values()}) != 1:
        return None
    terms = []
    for monomial, slope in separate(expr, means, lambda _: None).items():
        if monomial != CONSTANT:
            atom = as_expression(monomial)
            if not isinstance(atom, Statistic) or not isinstance(slope, Number) or not np.isfinite(slope.value):
                return None
            terms.append((slope.value, means[atom]))
    constant = substitute(expr, dict.fromkeys(means, ZERO))
    return Linear(constant.value, terms) if terms and isinstance(constant, Number) else None


@quiet
def quantile_law(expr: Expr, statistic: Statistic, rows: Selection, groups: slice) -> Finite | None:
    """The law of a function of one quantile; None if that is undefined with more than a negligible probability.

    The quantile is at most a value if the weight up to there, which is Beta(rows up to there, rows beyond), reaches q.
    """
    starts, ends, size = rows.starts[groups, None], rows.ends[groups, None], rows.sizes[groups, None]
    at = starts + np.arange((ends - starts).max())
    counts = np.where(at < ends, rows.counts[at := np.minimum(at, ends - 1)], 0.0)
    below, q = np.cumsum(counts, axis=1), statistic.probability
    # Hoeffding's bound puts the rest of each tail below the smallest double.
    inner = (below < size) & (np.abs(below - q * size) < 20 * np.sqrt(size) + 2)
    cdf = ((below >= q * size) | (below == size)).astype(float)
    sf = 1 - cdf
    weight = Beta(below[inner], (size - below)[inner])
    cdf[inner], sf[inner] = weight.sf(q), weight.cdf(q)
    masses = np.maximum(np.where(cdf < 0.5, np.diff(cdf, prepend=0.0), -np.diff(sf, prepend=1.0)), 0)
    values = np.broadcast_to(evaluate(expr, {statistic: rows.values[0, at]}), at.shape)
    if ((masses * ~np.isfinite(values)).sum(axis=1) > _NEGLIGIBLE).any():
        return None
    masses *= np.isfinite(values)
    possible = masses.any(axis=0)
    return Finite(values[:, possible], masses[:, possible])
