"""Gauss rules: Legendre's, and a few weighted points that integrate smooth functions as a large weighted grid does."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from priorly.numerics.arrays import Floats


@cache
def unit_rule(count: int) -> tuple[Floats, Floats]:
    """Legendre's nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _gauss_nodes(x: Floats, weights: Floats, count: int) -> Floats:
    """The nodes of the Gauss rule for a discrete measure: the eigenvalues of its Lanczos matrix."""
    previous, current = np.zeros(len(x)), np.sqrt(weights)
    matrix = np.zeros((count + 1, count + 1))
    for k in range(count):
        matrix[k, k] = current @ (x * current)
        following = (x - matrix[k, k]) * current - matrix[k, k - 1] * previous * (k > 0)
        matrix[k + 1, k] = np.linalg.norm(following)
        previous, current = current, following / matrix[k + 1, k]
    return np.asarray(np.linalg.eigvalsh(matrix[:count, :count]))


def product_rule(axes: Sequence[Floats], masses: Floats, count: int) -> tuple[Floats, Floats]:
    """For masses on the grid of some axes: the grid of their Gauss nodes, and its weights.

    It is exact for the polynomials that it can interpolate. The weights are all positive if the axes are nearly
    independent.
    """
    chosen, weights, others = [], masses, ~np.eye(count, dtype=bool)
    for at, x in enumerate(axes):
        nodes = _gauss_nodes(x, np.moveaxis(masses, at, 0).reshape(len(x), -1).sum(axis=1), count)
        ratios = (x[:, None, None] - nodes) / np.where(others, nodes[:, None] - nodes, 1)
        weights = np.tensordot(weights, np.where(others, ratios, 1).prod(axis=2), (0, 0))
        chosen.append(nodes)
    return np.stack(np.meshgrid(*chosen, indexing="ij"), axis=-1).reshape(-1, len(axes)), weights.ravel()
