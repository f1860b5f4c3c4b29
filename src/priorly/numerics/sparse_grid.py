"""Polynomial interpolation of a costly, smooth function on a box, by a dimension-adaptive sparse grid.

Each term is a product of Newton polynomials through Leja points, and costs one evaluation. A term is tried once all
below it are in, and one of those mattered (Chkifa, Cohen and Schwab 2014).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from priorly.numerics.arrays import Floats

_HIGHEST_DEGREE = 40
_CANDIDATES = np.cos(np.linspace(0, np.pi, 2_001))


def _leja(first: float) -> Floats:
    """In [-1, 1]: each is where the product of the distances to those before is greatest."""
    points, logs = [first], np.zeros(len(_CANDIDATES))
    for _ in range(_HIGHEST_DEGREE):
        logs += np.log(np.abs(_CANDIDATES - points[-1]) + 1e-300)
        points.append(float(_CANDIDATES[np.argmax(logs)]))
    return np.array(points)


class SparseGrid:
    """Over [-1, 1] on each axis."""

    def __init__(self, function: Callable[[Floats], Floats], centre: Floats) -> None:
        self._function, self._nodes = function, np.array([_leja(float(own)) for own in centre])
        gaps = self._nodes[:, :, None] - self._nodes[:, None]
        self._peaks = np.where(np.tri(_HIGHEST_DEGREE + 1, k=-1, dtype=bool), gaps, 1).prod(axis=2)
        self._degrees, self._surpluses = np.zeros((1, len(centre)), dtype=np.intp), function(centre[None])
        self._in: set[tuple[int, ...]] = set()
        self._next: dict[tuple[int, ...], float] = {}
        """The terms that may be tried, each with the size of the largest that it would follow."""
        self._take((0,) * len(centre), np.inf)

    def __len__(self) -> int:
        return len(self._surpluses)

    def __call__(self, x: Floats) -> Floats:
        """By point."""
        terms = np.ones((len(self), len(x)))
        for own, nodes, peaks, degrees in zip(x.T, self._nodes, self._peaks, self._degrees.T, strict=True):
            count, used = degrees.max(), np.flatnonzero(degrees)
            basis = np.cumprod(own - nodes[:count, None], axis=0) / peaks[1 : count + 1, None]
            terms[used] *= basis[degrees[used] - 1]
        return np.asarray(self._surpluses @ terms)

    def refine(self, tolerance: float, most: int) -> bool:
        """Until no term at the edge exceeds the tolerance; False if that takes more terms, or a value is not finite."""
        while True:
            new = np.array(sorted(own for own, size in self._next.items() if size > tolerance and _fits(own, self._in)))
            if not len(new) or len(self) + len(new) > most:
                return not len(new) and self._degrees.max() < _HIGHEST_DEGREE
            points = self._nodes[np.arange(len(self._nodes)), new]
            if not np.isfinite(surpluses := self._function(points) - self(points)).all():
                return False
            self._degrees, self._surpluses = np.vstack([self._degrees, new]), np.append(self._surpluses, surpluses)
            for degrees, size in zip(map(tuple, new.tolist()), np.abs(surpluses).tolist(), strict=True):
                self._take(degrees, size)

    def _take(self, degrees: tuple[int, ...], size: float) -> None:
        """A term can vanish by symmetry, so along an axis the one before it counts too."""
        self._in.add(degrees)
        self._next.pop(degrees, None)
        for at, degree in enumerate(degrees):
            for higher in range(degree + 1, min(degree + 1 + (degree == sum(degrees)), _HIGHEST_DEGREE) + 1):
                if (own := (*degrees[:at], higher, *degrees[at + 1 :])) not in self._in:
                    self._next[own] = max(self._next.get(own, 0.0), size)


def _fits(degrees: tuple[int, ...], known: set[tuple[int, ...]]) -> bool:
    return all((*degrees[:at], own - 1, *degrees[at + 1 :]) in known for at, own in enumerate(degrees) if own)
