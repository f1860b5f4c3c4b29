"""Laws that are known only by functions to which their densities are proportional."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Indexed
from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.profile import Profile

_FAR = 1e-9


class Profiled(Indexed):
    """`rows` says which profile each law of the batch has."""

    def __init__(self, profiles: Sequence[Profile], rows: Integers) -> None:
        self._profiles, self.discrete = profiles, profiles[0].discrete
        self._ends = floats([own.lower for own in profiles]), floats([own.upper for own in profiles])
        self._point_at(rows)

    def _by_row(self, method: Callable[..., Floats], *arguments: Value) -> Floats:
        shape = np.broadcast(self._rows, *arguments).shape
        rows, *flat = (np.broadcast_to(own, shape).ravel() for own in (self._rows, *arguments))
        found, order = np.empty(rows.shape), np.argsort(rows, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if rows.size else ():
            found[own] = method(self._profiles[rows[own[0]]], *(argument[own] for argument in flat))
        return found.reshape(shape)

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        x = floats(x)
        inside = self._by_row(lambda own, at: own.log_function(at) - own.log_total, x)
        outside = (x < self.lower) | (x > self.upper) | np.isinf(x) | (self.discrete & (x > np.floor(x)))
        return np.where(np.isnan(x), np.nan, np.where(outside, -np.inf, inside))

    def log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._by_row(Profile.log_tail, x, upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return self._by_row(Profile.quantile, tail, upper)

    def landmarks(self) -> Floats:
        """The nodes, but for those far out in the tails. Quantiles alone would pass over gaps in the support."""
        first, last = self.quantile(_FAR).min(), self.upper_quantile(_FAR).max()
        nodes = [x[(x >= first - 1) & (x <= last + 1)] for x, *_ in (own.rule for own in self._profiles)]
        table = np.full((max(map(len, nodes)), len(nodes)), np.nan)
        for at, own in enumerate(nodes):
            table[: len(own), at] = own
        return np.concatenate([super().landmarks(), table[:, self._rows]])

    @cached_property
    def _moments_by_row(self) -> tuple[Floats, Floats]:
        means, sds = np.transpose([own.moments for own in self._profiles])
        return means, sds

    @property
    def error(self) -> Floats:
        errors = floats([own.error for own in self._profiles])[self._rows]
        return floats(errors * np.nan_to_num(np.where(np.isfinite(self.sd), self.sd, np.abs(self.mean)), posinf=0.0))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        lower, upper = np.transpose([own.indices for own in self._profiles])
        return lower[self._rows], upper[self._rows]
