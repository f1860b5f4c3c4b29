"""The evidence, and draws, by a route that needs no mode: sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

Particles start from logistic laws with the quartiles of the priors, and pass through the densities
base^(1 - β) posterior^β. Each stage halves their effective number, resamples them, and moves them by differences of
other particles (ter Braak 2006), which suit any scale and correlation.
"""

import numpy as np
from scipy import special

from priorly.inference.draws import resampled
from priorly.inference.log_density import LogDensity
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum

_MOST_STAGES, _USUAL_STAGES, _MOVES = 60, 20, 2
_PARTICLES = 100, 600
"""With fewer than the first it shows too little to be worth its work."""
_WORK = 1e7
"""Numbers computed in all: about a tenth of a second."""
_RISES = np.geomspace(1e-12, 1, 60)
"""The shares of the rest of the way among which each stage chooses."""
_WIDEST_LOG = 10.0
"""The quartiles of a vague prior on a scale can be 1e-300."""


@quiet
def temper(density: LogDensity, mode: Floats) -> tuple[float, Floats] | None:
    """The log evidence and the particles, if they can be afforded. An unknown without a prior starts about the mode."""
    count, rng = min(int(_WORK / density.cost / _USUAL_STAGES / _MOVES), _PARTICLES[1]), np.random.default_rng(0)
    if count < _PARTICLES[0]:
        return None
    centre, scale = _base(density, mode)

    def logs_at(z: Floats) -> Floats:
        """The base's log density, and the log of the posterior's ratio to it."""
        standard = (z - centre) / scale
        base = (special.log_expit(standard) + special.log_expit(-standard) - np.log(scale)).sum(axis=1)
        return np.array([base, density(z) - base])

    z = rng.logistic(centre, scale, (count, len(centre)))
    logs, power, log_evidence = logs_at(z), 0.0, 0.0
    for _ in range(_MOST_STAGES):
        if not np.isfinite(logs[1].max()):
            return None
        rises = (1 - power) * _RISES
        weights = special.softmax(np.outer(rises, logs[1]), axis=1)
        effective = 1 / np.square(weights).sum(axis=1)
        at = np.flatnonzero(effective >= effective[0] / 2)[-1]
        log_evidence += float(log_sum(rises[at] * logs[1])) - np.log(count)
        chosen, power = resampled(weights[at], count, rng.random()), power + rises[at]
        z, logs = z[chosen], logs[:, chosen]
        for _ in range(_MOVES):
            lengths = 10 ** rng.uniform(-1.5, 0.2, (count, 1)) / np.sqrt(len(centre))
            trial = z + lengths * (rng.permutation(z) - rng.permutation(z))
            tried = logs_at(trial)
            taken = np.log(rng.random(count)) < (tried - logs)[0] + power * (tried - logs)[1]
            z[taken], logs[:, taken] = trial[taken], tried[:, taken]
        if at == len(_RISES) - 1:
            return log_evidence, z
    return -np.inf, z


def _base(density: LogDensity, mode: Floats) -> tuple[Floats, Floats]:
    wide = np.where(density.logarithmic | density.space.moves, 2.0, 1 + np.abs(mode))
    quartiles = mode + np.array([[-1.0], [1.0]]) * wide
    for block in density.space.blocks:
        if not block.moving and (prior := density.collapsed.known_prior(block.name)) is not None:
            own = block.transform.unconstrain(prior.quantile(np.array([[0.25], [0.75]])))
            usable = np.isfinite(own).all(axis=0) & (own[1] > own[0])
            usable &= (np.abs(own).max(axis=0) < _WIDEST_LOG) | (not block.transform.logarithmic)
            quartiles[:, block.columns] = np.where(usable, own, quartiles[:, block.columns])
    return quartiles.mean(axis=0), (quartiles[1] - quartiles[0]) / (2 * np.log(3))
