"""The Markov chains behind one number, and how evenly they share its ranks."""

from __future__ import annotations

import numpy as np

from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.draws import CHAINS
from priorly.inference.draws import Draws
from priorly.model.graph import names_in
from priorly.numerics.arrays import Floats

RANK_BINS = 20


def chains(source: Source, scalar: Scalar) -> Floats:
    """By chain and draw, in the order in which they were made."""
    for part in source.posterior.parts:
        points = part.points
        if (
            isinstance(points, Draws)
            and points.statistics
            and set(names_in([scalar.quantity.expr])) <= {*points.values}
        ):
            return scalar.among(points.values).reshape(CHAINS, -1)
    raise NoPicture(f"{scalar.label} was not sampled by NUTS")


def stickiness(draws: Floats) -> float:
    """The correlation between the ranks of one draw and the next."""
    centred = _ranks(draws) - 0.5
    return float(12 * (centred[:, 1:] * centred[:, :-1]).mean())


def rank_counts(draws: Floats) -> Floats:
    """By chain and bin, how many draws have such a rank among all, over the number that is expected."""
    return np.array([np.histogram(own, RANK_BINS, (0, 1), density=True)[0] for own in _ranks(draws)])


def _ranks(draws: Floats) -> Floats:
    """Between 0 and 1. Equal draws share their mean rank."""
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places].reshape(draws.shape) / draws.size)
