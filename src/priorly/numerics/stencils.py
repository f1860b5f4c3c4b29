"""Interpolation from an even grid, by the polynomial through the nearest nodes."""

import numpy as np

from priorly.numerics.arrays import Floats, Integers

ORDER = 8
"""Nodes for each point, half of them on either side."""


def lagrange(x: Floats) -> Floats:
    """By point, the weights of the nodes 0, 1, 2 and so on."""
    nodes = np.arange(ORDER)
    others = [np.delete(nodes, node) for node in nodes]
    return np.transpose([((x[:, None] - own) / (node - own)).prod(axis=1) for node, own in enumerate(others)])


def spacing(x: Floats, count: int) -> float:
    """Of so many nodes, which reach far enough beyond the points for each to lie in the middle of its own."""
    return float(np.ptp(x)) / (count - ORDER + 1)


def stencils(x: Floats, count: int) -> tuple[Floats, Integers, Floats]:
    """The grid; and by point, the first of its nodes and their weights."""
    step, margin = spacing(x, count), ORDER // 2 - 1
    position = (x - x.min()) / step
    first = np.minimum(position.astype(np.intp), count - ORDER)
    return x.min() + step * (np.arange(count) - margin), first, lagrange(position - first + margin)
