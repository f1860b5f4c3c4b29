"""Randomised quasi-Monte Carlo: the rank-1 lattice {i g / n + shift} mod 1, whose every point is uniform in the cube.

The generator g is built component by component (Sloan, Kuo and Joe 2002). A lattice fills only so many dimensions well,
so more are made of several, each in a random order: Latin supercube sampling (Owen 1998).
"""

from functools import lru_cache

import numpy as np

from priorly.numerics.arrays import Floats, Integers

_POINTS_PER_DIMENSION, _MOST_DIMENSIONS = 10, 12
"""Of one lattice. With more dimensions, some two would be nearly functions of each other."""
_CANDIDATES = 200
_INTERACTION = 3.0
"""The weight of each dimension in the worst-case error. It is small enough that pairs count for more than triples."""


def shifted_lattices(batches: int, count: int, size: int, rng: np.random.Generator) -> Floats:
    """By batch, point and dimension, strictly between 0 and 1. Batches are independent, and each is in random order."""
    generator = _generator(count, int(np.clip(count // _POINTS_PER_DIMENSION, 1, min(size, _MOST_DIMENSIONS))))
    order = np.tile(np.arange(count), (batches, 1))
    blocks = [rng.permuted(order, axis=1)[..., None] * generator % count for _ in range(0, size, len(generator))]
    points = np.concatenate(blocks, axis=2)[..., :size] / count + rng.random((batches, 1, size))
    return np.asarray(np.maximum(points - (points >= 1), 2.0**-53))


@lru_cache(maxsize=32)
def _generator(count: int, size: int) -> Integers:
    steps = np.arange(count)
    coprime = np.flatnonzero(np.gcd(steps[: count // 2 + 2], count) == 1)
    candidates = coprime[:: 1 + len(coprime) // _CANDIDATES]
    x = np.outer(candidates, steps) % count / count
    kernels, product, chosen = 1 + _INTERACTION * (x * x - x + 1 / 6), np.ones(count), []
    for _ in range(size):
        # Rounding must not choose among candidates that are equally good.
        chosen.append(int(np.argmin(np.round(kernels @ product / count, 11))))
        product = product * kernels[chosen[-1]]
    return np.asarray(candidates[chosen])
