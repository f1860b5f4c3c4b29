"""Many one-dimensional integrals at once, by Gauss-Legendre panels that are halved where they need it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers
from priorly.numerics.gauss import unit_rule

_ORDER = 20
_MOST_HALVINGS = 45
_MOST_PANELS_EACH = 400


class Panels(NamedTuple):
    """Stretches of the integration variable, each belonging to one integral."""

    owner: Integers
    start: Floats
    end: Floats
    singular: Booleans
    """By panel and end. Points crowd towards such an end, which makes a square root, or one over it, smooth."""

    def take(self, chosen: Integers) -> "Panels":
        return Panels(self.owner[chosen], self.start[chosen], self.end[chosen], self.singular[chosen])

    def at(self, fractions: Floats) -> Floats:
        """Points within, by panel and fraction."""
        t, (first, last) = fractions, self.singular.T[..., None]
        eased: Floats = t + t * (1 - t) * (last * t - first * (1 - t))
        return self.start[:, None] + (self.end - self.start)[:, None] * eased

    def speed(self, fractions: Floats) -> Floats:
        """The derivative of `at`."""
        t, (first, last) = fractions, self.singular.T[..., None]
        slope: Floats = 1 + last * t * (2 - 3 * t) - first * (1 - t) * (1 - 3 * t)
        return (self.end - self.start)[:, None] * slope


Integrand: TypeAlias = Callable[[Panels, Floats], tuple[Floats, Floats]]
"""Given panels and fractions: values and their errors, by panel, fraction and component."""


@cache
def _rule() -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on [0, 1], and the rows that give the last two Legendre coefficients."""
    nodes, weights = unit_rule(_ORDER)
    return (
        nodes,
        weights,
        np.polynomial.legendre.legvander(2 * nodes - 1, _ORDER - 1).T[-2:] * weights * 2 * _ORDER**0.5,
    )


def between(edges: Floats, singular: Floats) -> Panels:
    """The panels between the edges and singular points of each row, which may be unordered and padded with NaN."""
    edges = np.sort(np.hstack([edges, singular]), axis=1)
    owner, at = np.nonzero(edges[:, 1:] > edges[:, :-1])
    ends = np.stack([edges[owner, at], edges[owner, at + 1]], axis=1)
    return Panels(owner, ends[:, 0], ends[:, 1], (ends[..., None] == singular[owner, None]).any(axis=2))


def by_owner(owner: Integers, values: Floats, count: int) -> Floats:
    return np.stack([np.bincount(owner, column, count) for column in values.T], axis=1).astype(float)


def integrate(integrand: Integrand, panels: Panels, count: int, tolerance: float) -> tuple[Floats, Floats]:
    """Integrals and error bounds, by owner and component. The tolerance is relative to the integral of the magnitude.

    A panel's error is taken to be the size of its last Legendre coefficients, which is generous where the integrand
    is smooth: the rule is exact to twice that degree.
    """
    nodes, weights, last = _rule()
    total = error = size = np.zeros((count, 1))
    for halving in range(_MOST_HALVINGS + 1):
        values, errors = (array * panels.speed(nodes)[..., None] for array in integrand(panels, nodes))
        parts, sizes, inherited = (np.einsum("pnk,n->pk", a, weights) for a in (values, np.abs(values), errors))
        doubt = np.abs(np.einsum("pnk,jn->pjk", values, last)).sum(axis=1) / 2
        allowed = tolerance * (size + by_owner(panels.owner, sizes, count))[panels.owner] / 8
        split = (doubt > np.maximum(allowed, 8 * inherited)).any(axis=1) & (halving < _MOST_HALVINGS)
        split &= np.bincount(panels.owner, minlength=count)[panels.owner] < _MOST_PANELS_EACH
        done = np.flatnonzero(~split)
        total, error, size = (
            so_far + by_owner(panels.owner[done], more[done], count)
            for so_far, more in ((total, parts), (error, doubt + inherited), (size, sizes))
        )
        if not split.any():
            break
        owner, start, end, singular = panels.take(np.flatnonzero(split))
        middle = (start + end) / 2
        singular = np.concatenate([singular & [True, False], singular & [False, True]])
        panels = Panels(np.tile(owner, 2), np.concatenate([start, middle]), np.concatenate([middle, end]), singular)
    return total, error + 16 * EPSILON * size
