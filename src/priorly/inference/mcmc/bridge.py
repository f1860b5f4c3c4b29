"""The evidence from Markov chains, by bridge sampling (Meng and Wong 1996).

The density is made symmetric about its mean, which brings it nearer to a Normal (Meng and Schilling's warp III).
"""

import math

import numpy as np
from scipy import special

from priorly.inference.mcmc.chains import Chains, Trace
from priorly.inference.mcmc.metric import Metric
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_MOST_DRAWS = 8_000
_BATCHES = 20
WORST_ERROR = 0.3
"""The error's formula is a linearisation, which understates a larger one."""


@quiet
def log_evidence(chains: Chains, trace: Trace, rng: np.random.Generator) -> tuple[float, float]:
    """With its standard error; NaN if the Normal overlaps the posterior too little for that error to be trusted."""
    half, size = trace.z.shape[1] // 2, trace.z.shape[2]
    z, gradients = (field[:, :half].reshape(-1, size) for field in (trace.z, trace.gradient))
    metric = Metric.learn(z, gradients, chains.metric.scales)
    later = trace.z[:, half:].reshape(-1, size)
    count = min(len(later), _MOST_DRAWS) // _BATCHES * _BATCHES

    def log_ratio(white: Floats) -> Floats:
        ahead, behind = (chains.density.evaluate(metric.place(own), chains.centring)[0] for own in (white, -white))
        normal = -np.square(white).sum(axis=1) / 2 - size / 2 * math.log(2 * math.pi)
        return np.asarray(np.logaddexp(ahead, behind) - math.log(2) + metric.log_volume - normal)

    of_chains = log_ratio(metric.whiten(later[np.linspace(0, len(later) - 1, count).astype(int)]))
    of_normal = log_ratio(rng.standard_normal((count, size)))
    estimate = float(np.median(of_chains))
    for _ in range(1_000):
        above, below = special.expit(of_normal - estimate), special.expit(estimate - of_chains)
        estimate += (change := float(np.log(above.mean() / below.mean())))
        if not abs(change) > 1e-10:
            break
    batches = below.reshape(_BATCHES, -1).mean(axis=1)
    error = math.sqrt(above.var() / above.mean() ** 2 / count + batches.var(ddof=1) / below.mean() ** 2 / _BATCHES)
    return (estimate, error) if error < WORST_ERROR else (math.nan, math.nan)
