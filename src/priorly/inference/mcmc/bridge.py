"""The evidence from Markov chains and draws of a known law, by bridge sampling (Meng and Wong 1996)."""

import math

import numpy as np
from scipy import special

from priorly.inference.draws import BATCHES
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

WORST_ERROR = 0.3
"""The error's formula is a linearisation, which understates a larger one."""


@quiet
def bridge(of_chains: Floats, of_known: Floats) -> tuple[float, float]:
    """From the log of the density over the known one, at equally many draws of each: the log evidence and its error.

    They are NaN if the two overlap too little for that error to be trusted.
    """
    estimate = float(np.median(of_chains))
    for _ in range(1_000):
        above, below = special.expit(of_known - estimate), special.expit(estimate - of_chains)
        estimate += (change := float(np.log(above.mean() / below.mean())))
        if not abs(change) > 1e-10:
            break
    batches = np.array([own.mean() for own in np.array_split(below, BATCHES)])
    error = math.sqrt(above.var() / above.mean() ** 2 / len(above) + batches.var(ddof=1) / below.mean() ** 2 / BATCHES)
    return (estimate, error) if error < WORST_ERROR else (math.nan, math.nan)
