"""The part of a mixture whose laws are narrower than the gaps between them, as in the neck of a funnel.

Summed as they are, such laws give a comb. Their true sum is as smooth as the posterior that moves them, so each is
replaced by a few of its quantiles and spread with a kernel that removes the comb's frequency and keeps all lower ones.
"""

import math
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import hermite_e
from scipy.special import ndtr

from priorly.distributions.family import Family
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.transforms import Transform
from priorly.questions.mixture import PosteriorMixture

_NARROW, _BANDWIDTH = 2.0, 2.5
"""In gaps between neighbouring laws."""
_QUANTILES = 5
_ORDERS = (8, 6)
_BINS_PER_BANDWIDTH = 8
_MOST_BINS = 4_000
_REACH = 11
"""In bandwidths. Beyond, a kernel is below 1e-16 of its peak."""
_LEAST_MASS = 1e-7


@cache
def _kernels() -> Floats:
    """Polynomials in z², which times exp(-z² / 2) are kernels whose first moments vanish: one to use, and its check."""
    series = np.zeros((2 * max(_ORDERS), len(_ORDERS)))
    for column, order in enumerate(_ORDERS):
        series[: 2 * order : 2, column] = [(-0.5) ** k / math.factorial(k) for k in range(order)]
    used, other = (np.pad(own, (0, len(series) - len(own)))[::2] for own in map(hermite_e.herme2poly, series.T))
    return np.array([used, used - other]) / math.sqrt(2 * math.pi)


class Funnel:
    """`shares` is, by point and group, the part of each law that is taken over."""

    def __init__(
        self, mixture: PosteriorMixture, transform: Transform, rules: Floats, shares: Floats, gap: Floats
    ) -> None:
        self.shares, self._bandwidth = shares, _BANDWIDTH * gap
        scores, weights = hermite_e.hermegauss(_QUANTILES)
        points, groups = np.nonzero(shares > 0)
        laws = [
            law[points[own] - block.start, groups[own]]
            for block, law in mixture.blocks()
            for own in [_within(points, block)]
        ]
        u = transform.take(groups).unconstrain(np.hstack([law.quantile(ndtr(scores)[:, None]) for law in laws]))
        self._first = np.full(len(gap), np.inf)
        np.minimum.at(self._first, groups, u.min(axis=0))
        self._first = np.nan_to_num(self._first, posinf=0.0)
        position = np.minimum((u - self._first[groups]) / self._bandwidth[groups] * _BINS_PER_BANDWIDTH + 3, _MOST_BINS)
        self._masses = _binned(
            position, groups, len(gap), rules[:, points], weights[:, None] / weights.sum() * shares[points, groups]
        )

    def densities(self, u: Floats) -> Floats:
        """The density of u by rule, node and group; with a second row for the error of the smoothing."""
        z = ((u - self._first) / self._bandwidth)[..., None] - (
            np.arange(self._masses.shape[2]) - 3
        ) / _BINS_PER_BANDWIDTH
        kernels, near = np.zeros((2, *z.shape)), np.abs(z) < _REACH
        terms = np.repeat(np.square(z[near])[None], max(_ORDERS), axis=0)
        terms[0] = np.exp(-terms[0] / 2)
        for before, own in pairwise(terms):
            own *= before
        kernels[:, near] = _kernels() @ terms
        used = (self._masses.swapaxes(0, 1) @ kernels[0].transpose(1, 2, 0)).transpose(1, 2, 0)
        doubt = np.einsum("ngb,gb->ng", kernels[1], self._masses[0])
        return np.asarray(np.insert(used, 1, doubt, axis=0) / self._bandwidth)


def _within(points: Integers, block: slice) -> slice:
    return slice(*np.searchsorted(points, [block.start, block.stop]))


def _binned(position: Floats, groups: Integers, size: int, rules: Floats, masses: Floats) -> Floats:
    """Masses moved to the six nearest whole positions by Lagrange's weights, by rule, group and position."""
    whole, count = position.astype(np.intp), int(position.max()) + 4
    total, offsets = np.zeros((len(rules), size * count)), range(-2, 4)
    for offset in offsets:
        weight = masses * math.prod(
            (position - whole - other) / (offset - other) for other in offsets if other != offset
        )
        total += [
            np.bincount((groups * count + whole + offset).ravel(), (weight * rule).ravel(), size * count)
            for rule in rules
        ]
    return total.reshape(len(rules), size, count)


def find_funnel(mixture: PosteriorMixture, transform: Transform, rules: Floats) -> Funnel | None:
    if (
        not mixture.points.step
        or not mixture.is_kept
        or not all(isinstance(law, Family) for _, law in mixture.blocks())
    ):
        return None
    centres = transform.unconstrain(np.vstack([law.mean for _, law in mixture.blocks()]))
    widths = np.vstack([law.sd for _, law in mixture.blocks()]) / np.exp(transform.log_slope(centres))
    usable = np.isfinite(centres + widths)
    centres, widths = np.where(usable, centres, 0.0), np.where(usable, widths, np.inf)

    def spread(weights: Floats) -> Floats:
        weights = weights / weights.sum(axis=0)
        variance: Floats = (weights * (centres - (weights * centres).sum(axis=0)) ** 2).sum(axis=0)
        return np.fmax(np.sqrt(variance), 0.0)

    weights = mixture.points.weights[:, None] * usable
    gap = mixture.points.step * spread(weights * (widths < spread(weights) / 2))
    if not (widths < 2 * _NARROW * gap).any():
        return None
    shares = ndtr(np.fmax(np.log(_NARROW * gap / widths), -np.inf) / 0.1)
    near = np.abs(centres - (weights * centres).sum(axis=0)) < gap * _BANDWIDTH * _MOST_BINS / _BINS_PER_BANDWIDTH / 2.2
    shares = np.where(near, shares, 0.0)
    shares = np.where((shares > 1e-9) & (weights > 1e-14) & ((weights * shares).sum(axis=0) > _LEAST_MASS), shares, 0.0)
    return Funnel(mixture, transform, rules, shares, np.where(gap > 0, gap, 1.0)) if shares.any() else None
