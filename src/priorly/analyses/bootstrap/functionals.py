"""Each statistic as a function from weights, by draw and row, to its values, by draw and group.

The weights need not sum to 1. Columns are centred once, so that no offset enters a weighted sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from priorly.analyses.bootstrap.folding import Selection, in_group
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.errors import DataError
from priorly.numerics.arrays import EPSILON, Booleans, Floats

Functional: TypeAlias = Callable[[Floats], Floats]


def functional(statistic: Statistic, rows: Selection, levels: Sequence[str]) -> Functional:
    """Refuses a statistic that is undefined, which it then is under all weights."""

    def refuse(undefined: Booleans, reason: str) -> None:
        if undefined.any():
            group = in_group(levels[int(np.argmax(undefined))]) if statistic.group is None else ""
            raise DataError(f"{statistic.name} is undefined{group}: {reason}")

    match statistic.kind:
        case "mean":
            return _mean(rows)
        case "quantile":
            return _quantile(rows, statistic.probability)
        case "slope" | "intercept":
            return _coefficient(rows, statistic.kind, refuse)
        case "cor":
            refuse((rows.norm(rows.centred) == 0).any(axis=0), "a correlation needs two columns that both vary.")
    return _spread(rows, statistic.kind)


def weighted_sums(statistic: Statistic) -> int:
    """The most that one draw of it takes: of 1, of each column, and of each product of two."""
    return math.comb(len(statistic.columns) + 2, 2)


def _with_ones(columns: Floats) -> Floats:
    return np.vstack([np.ones(columns.shape[1]), columns])


def _mean(rows: Selection) -> Functional:
    columns, (near, rest) = _with_ones(rows.centred), rows.centre

    def mean(weights: Floats) -> Floats:
        total, moved = rows.sums(weights, columns)
        return np.asarray(near + (rest + moved / total))

    return mean


def _quantile(rows: Selection, probability: float) -> Functional:
    """The least value at which the weighted cdf reaches the probability. Rows are in order within each group."""
    lengths = rows.ends - rows.starts
    # The search finds a stretch of rows by their sums, and then the row within it.
    step = max(int(np.sqrt(lengths.mean())), 1)
    edges = np.flatnonzero((np.arange(len(rows.rows)) - rows.starts[rows.group]) % step == 0)
    first, last = np.searchsorted(edges, rows.starts), np.searchsorted(edges, rows.ends) - 1

    def quantile(weights: Floats) -> Floats:
        shares = np.add.reduceat(weights, edges, axis=1)
        totals = np.add.reduceat(shares, first, axis=1)
        shares /= totals[:, rows.group[edges]]
        running = np.cumsum(shares)
        draw = np.arange(len(weights))[:, None]
        offset = draw * len(edges)
        target = running[offset + first] - shares[:, first] + probability
        stretch = np.clip(np.searchsorted(running, target) - offset, first, last)
        wanted = (target - running[offset + stretch] + shares[draw, stretch]) * totals
        near = np.minimum(edges[stretch][..., None] + np.arange(step), rows.ends[:, None] - 1)
        passed = (np.cumsum(weights[draw[..., None], near], axis=-1) < wanted[..., None]).sum(axis=-1)
        return np.asarray(rows.values[0, np.minimum(edges[stretch] + passed, rows.ends - 1)])

    return quantile


def _moments(rows: Selection, weights: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """The means and covariances of all columns but the first, which holds ones. Draws and groups lead."""
    total, *sums = rows.sums(weights, columns)
    means = np.stack(sums, axis=-1) / total[..., None]
    products = np.empty((*means.shape, len(sums)))
    for at in range(len(sums)):
        own = np.moveaxis(rows.sums(weights * columns[at + 1], columns[at + 1 :]) / total, 0, -1)
        products[..., at, at:] = products[..., at:, at] = own
    return means, products - means[..., :, None] * means[..., None, :]


def _spread(rows: Selection, kind: str) -> Functional:
    units = rows.norm(rows.centred)
    columns = _with_ones(rows.centred / np.where(units > 0, units, 1.0)[:, rows.group])

    def spread(weights: Floats) -> Floats:
        covariance = _moments(rows, weights, columns)[1]
        first, last = np.maximum(covariance[..., 0, 0], 0), np.maximum(covariance[..., -1, -1], 0)
        if kind == "cor":
            return np.asarray(np.clip(covariance[..., 0, 1] / np.sqrt(first * last), -1, 1))
        if kind == "sd":
            return np.asarray(np.sqrt(first) * units[0])
        return np.asarray((first if kind == "var" else covariance[..., 0, 1]) * units[0] * units[-1])

    return spread


def _coefficient(rows: Selection, kind: str, refuse: Callable[[Booleans, str], None]) -> Functional:
    """Weighted least squares, as a change from the unweighted fit.

    Gram-Schmidt leaves orthonormal predictors and the residuals, whose normal equations are well conditioned.
    """
    basis, means = np.roll(rows.centred, -1, axis=0), np.roll(np.add(*rows.centre), -1, axis=0).T
    noise = np.roll(16 * EPSILON * rows.norm(rows.values) + 1e-13 * rows.norm(rows.centred), -1, axis=0)
    count = len(basis) - 1
    root = np.zeros((len(rows.starts), count, count + 1))
    for at in range(count):
        root[:, at, at] = length = rows.norm(basis[at])
        refuse(length <= noise[at], "a predictor is constant or a combination of the others, or the rows are too few.")
        basis[at] /= length[rows.group]
        shares = rows.totals(basis[at + 1 :] * (basis[at] * rows.counts)) / rows.sizes
        root[:, at, at + 1 :] = shares.T
        basis[at + 1 :] -= shares[:, rows.group] * basis[at]
        noise[at + 1 : count] += np.abs(shares[:-1]) * noise[at] / length
    columns, inverse = _with_ones(basis), np.linalg.inv(root[..., :count])

    def coefficient(weights: Floats) -> Floats:
        moved, covariance = _moments(rows, weights, columns)
        change = np.linalg.solve(covariance[..., :count, :count], covariance[..., :count, count:])
        slopes = (inverse @ (root[..., count:] + change))[..., 0]
        if kind == "slope":
            return np.asarray(slopes[..., 0])
        residual = moved[..., count] - (moved[..., :count] * change[..., 0]).sum(axis=-1)
        return np.asarray(means[:, count] - (slopes * means[:, :count]).sum(axis=-1) + residual)

    return coefficient
