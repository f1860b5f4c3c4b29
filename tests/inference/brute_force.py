"""Means, sds, medians and the evidence from a product of Gauss-Legendre rules, with their errors. It uses no priorly.

Panels are halved until the density is nearly a polynomial in each. The error is the change from a rule of lower order
that also stops one panel short on every unbounded side.
"""

from typing import NamedTuple

import numpy as np
from inference.dense_grid import gauss_panels
from numpy.polynomial import legendre
from scipy import optimize, special

COARSE, FINE = 8, 12
"""Nodes in a panel."""
ROUGHNESS, HALVINGS = 1e-5, 9
"""A panel is halved, so often at most, while its last Legendre coefficients hold this share of the mass."""
ROUNDING = 1e-9
"""In sds, in probability and in the log evidence: what both rules may share, from data that are far from 0."""


class Known(NamedTuple):
    value: float
    """Infinite or NaN for a moment that does not exist."""
    error: float


class Summary(NamedTuple):
    mean: Known
    sd: Known
    median: Known
    spread: float
    """The range of the middle 90%, by which errors are judged."""


class Reference(NamedTuple):
    summaries: dict
    log_evidence: Known | None


class Panels:
    """A law with these probabilities at the nodes of the panels."""

    def __init__(self, edges, weights):
        self.edges, order = edges, len(weights) // (len(edges) - 1)
        self.weights, self.means, self.variances = weights, gauss_panels(edges, order)[0], 0.0
        self.series = weights.reshape(-1, order) @ _to_legendre(order)
        self.below = np.cumsum([0, *(2 * self.series[:, 0])])
        self.ends = edges[0], edges[-1]

    def cdf(self, x):
        at = np.clip(np.searchsorted(self.edges, x) - 1, 0, len(self.series) - 1)
        within = 2 * (x - self.edges[at]) / (self.edges[at + 1] - self.edges[at]) - 1
        return self.below[at] + legendre.legval(within, legendre.legint(self.series[at], lbnd=-1))


class Normals:
    """A mixture of Normal laws, less those whose weight is lost to rounding."""

    def __init__(self, weights, means, variances):
        every = np.broadcast_arrays(weights, means, variances)
        self.weights, self.means, self.variances = (own[weights > 1e-18] for own in every)
        middle = self.weights @ self.means
        reach = 5 * np.sqrt(self.weights @ ((self.means - middle) ** 2 + self.variances))
        self.ends = middle - reach, middle + reach

    def cdf(self, x):
        return self.weights @ special.ndtr((x - self.means) / np.sqrt(self.variances))


def outwards(centres, width, reach, ratio=3.0):
    """Edges for the whole line: panels grow from `width` at each centre, and end `reach` beyond the outermost."""
    steps = np.concatenate([[0], width * ratio ** np.arange(np.log(reach / width) / np.log(ratio) + 1)])
    centres = np.unique(centres)
    borders = np.concatenate([[-np.inf], (centres[1:] + centres[:-1]) / 2, [np.inf]])
    around = centres[:, None] + np.concatenate([-steps, steps])
    return np.union1d(borders, around[(around > borders[:-1, None]) & (around < borders[1:, None])])


def upwards(least, most, ratio=3.0):
    """Edges for the positive half of the line."""
    edges = outwards(0, least, most, ratio)
    return edges[edges >= 0]


def brute_force(log_joint, axes, *, proper=True, absent=None, given=None):
    """`axes` holds the edges of each unknown, and `log_joint` takes an array for each, with the rule's `order`.

    `absent` maps a name to its mean and sd where theory says that they are not finite, and to None where they are.
    `given(weights, *arrays, order)` gives the laws of unknowns that `log_joint` has integrated out.
    """
    edges = _refined(log_joint, list(axes.values()))
    found = []
    for order in (COARSE, FINE):
        used = [_finite(own, short=order == COARSE) for own in edges]
        values, weights, log_evidence = _evaluate(log_joint, used, order)
        laws = {name: Panels(used[at], _margin(weights, at)) for at, name in enumerate(axes)}
        found.append((laws | (given(weights, *values, order) if given else {}), log_evidence))
    (coarse, rough), (fine, log_evidence) = found
    summaries = {name: _summary(coarse[name], fine[name], *(absent or {}).get(name, (None, None))) for name in fine}
    return Reference(summaries, Known(log_evidence, abs(log_evidence - rough) + ROUNDING) if proper else None)


def _to_legendre(order):
    """From the probabilities at a panel's nodes to the coefficients of the density on [-1, 1]."""
    return legendre.legvander(legendre.leggauss(order)[0], order - 1) * (np.arange(order) + 0.5)


def _finite(edges, short=False):
    return edges[(1 + short) * np.isinf(edges[0]) : len(edges) - (1 + short) * np.isinf(edges[-1])]


def _margin(weights, axis):
    return np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1).sum(axis=1)


def _evaluate(log_joint, edges, order):
    nodes, widths = zip(*(gauss_panels(own, order) for own in edges), strict=True)
    with np.errstate(divide="ignore", over="ignore"):
        logs = log_joint(*np.ix_(*nodes), order) + sum(np.ix_(*map(np.log, widths)))
    weights = np.exp(logs - logs.max())
    return np.ix_(*nodes), weights / weights.sum(), float(logs.max() + np.log(weights.sum()))


def _refined(log_joint, edges):
    for _ in range(HALVINGS):
        used = [_finite(own) for own in edges]
        weights, middles = _evaluate(log_joint, used, COARSE)[1], []
        for axis, own in enumerate(used):
            last = _to_legendre(COARSE)[:, -2:].T @ np.moveaxis(weights, axis, 0).reshape(len(own) - 1, COARSE, -1)
            middles.append(((own[1:] + own[:-1]) / 2)[np.abs(last).sum(axis=(1, 2)) > ROUGHNESS])
        if not any(map(len, middles)):
            break
        edges = list(map(np.union1d, edges, middles))
    return edges


def _moments(law):
    mean = law.weights @ law.means
    return mean, np.sqrt(law.weights @ ((law.means - mean) ** 2 + law.variances))


def _quantile(law, p):
    return optimize.brentq(lambda x: law.cdf(x) - p, *law.ends, xtol=1e-20 * np.ptp(law.ends), maxiter=500)


def _summary(coarse, fine, *absent):
    spread = _quantile(fine, 0.95) - _quantile(fine, 0.05)
    moments = [
        Known(float(value), float(abs(value - rough) + ROUNDING * spread)) if theory is None else Known(theory, 0.0)
        for value, rough, theory in zip(_moments(fine), _moments(coarse), absent, strict=True)
    ]
    # Between two modes of equal mass, every point of the gap is a median.
    doubt = abs(coarse.cdf(_quantile(fine, 0.5)) - 0.5) + ROUNDING
    lower, upper = _quantile(fine, 0.5 - doubt), _quantile(fine, 0.5 + doubt)
    return Summary(*moments, Known((lower + upper) / 2, (upper - lower) / 2), spread)
