"""The Gauss-Legendre rule."""

from functools import cache

import numpy as np

from priorly.numerics.arrays import Floats


@cache
def unit_rule(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2
