"""The engine for multilevel models: Hamiltonian Monte Carlo about a Gaussian working model. It compiles nothing."""

from __future__ import annotations

import math

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.draws import BATCHES, Draws
from priorly.inference.log_density import sampled_density
from priorly.inference.mcmc.bridge import bridge
from priorly.inference.mcmc.diagnosis import CHAINS, LEAST_ESS, Diagnosis, complaint, diagnose, labels_of
from priorly.inference.mcmc.latent.chains import Trace
from priorly.inference.mcmc.latent.model import LatentModel
from priorly.inference.mcmc.latent.tails import ChainTails
from priorly.inference.mcmc.latent.warm_up import MOST_DIVERGENT, Sampler
from priorly.inference.points import Part
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import stage

MAX_KEPT, MAX_WORK = 400_000_000, 1e11
_FIRST_DRAWS, _DRAWS_PER_ESS = 2_000, 3
"""Chains that mix more slowly are thinned, since their draws cost more to summarise than they add."""
_TAIL_SHARE = 0.5
"""Of the least ESS, for the tails. Theirs is a noisy estimate, and its minimum over thousands of effects is low."""
_MOST_DRAWS, _LONGEST = 40_000, 2_500
"""In all or, where there are many chains, of each. Those that need more mix so slowly that NUTS does better."""
_WEIGHED = 500
"""Of the first draws, for the evidence."""


@sharing_the_cores()
def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    model = LatentModel(collapsed)
    if 2 * _FIRST_DRAWS * model.width > MAX_KEPT:
        raise Declined(f"the draws of {model.width:,} effects would take too much memory")
    with stage("fitting a working model"):
        sampler = Sampler(model, rng)
    with stage("warming up"):
        sampler.warm_up()
    trace, diagnosis = _sample(sampler)
    count, collapsed = trace.divergent.size, model.collapsed
    evidence, error = bridge(*trace.ratios.T)
    sampled_density(model.marginal, None).refuse_missed_mass(evidence)
    values = {**sampler.working.placed(trace.theta.reshape(count, -1))[0], **model.values(trace.x.reshape(count, -1).T)}
    values = {name: values[name] for name in collapsed.free}
    weights, statistics = np.full(count, 1 / count), {"diverging": trace.divergent, "lp": trace.log_density}
    statistics = {name: own.reshape(CHAINS, -1) for name, own in statistics.items()}
    tails = ChainTails(sampler.chains[0], trace.theta.reshape(count, -1), values, evidence)
    points = Draws(values, weights, collapsed.parameters, tails, diagnosis.of(trace.divergent), statistics)
    return Part(collapsed, points, "hmc", evidence, error)


def _sample(sampler: Sampler) -> tuple[Trace, Diagnosis]:
    """Until the draws are good enough, or plainly will not be."""
    model, unit = sampler.model, 2 * BATCHES // math.gcd(BATCHES, sampler.count)
    labels = [*labels_of(model.names + model.hyperparameters, model.parameters), "the log density"]
    most = min(max(_MOST_DRAWS, _LONGEST * sampler.count), MAX_WORK / sampler.work)
    made, thinning = _FIRST_DRAWS, 1
    with stage("sampling") as progress:
        trace = sampler.run(_FIRST_DRAWS // sampler.count, 1, _FIRST_DRAWS // _WEIGHED)
        ratios = trace.ratios.reshape(-1, 2)
        while True:
            trace = Trace(*(field[:, field.shape[1] % unit :] for field in trace))
            diagnosis = diagnose(labels, _as_few_chains(trace))
            judged = diagnosis._replace(tail_ess=diagnosis.tail_ess / _TAIL_SHARE)
            if not (fault := complaint(trace.divergent, judged, {}, MOST_DIVERGENT)):
                return trace._replace(ratios=ratios[~np.isnan(ratios[:, 0])]), diagnosis
            growth = 1.1 * LEAST_ESS / max(judged.ess, 1)
            if made * growth > 1.5 * most or made >= most or not diagnosis.tolerates(trace.divergent, MOST_DIVERGENT):
                raise Declined(f"chains about a Gaussian working model cannot be trusted: {fault.split('. ')[0]}")
            progress.done, growth = min(1 / growth, 1), min(max(growth**0.7, 1.2), 3)
            kept = trace.divergent.size * growth
            every = max(
                int(trace.divergent.size / max(diagnosis.bulk_ess, 1) / _DRAWS_PER_ESS),
                math.ceil(kept * model.width / MAX_KEPT),
            )
            every = min(every, trace.divergent.shape[1] // unit)
            trace, thinning = Trace(*(field[:, ::every] for field in trace)), thinning * every
            length = math.ceil(trace.divergent.shape[1] * growth / unit) * unit - trace.divergent.shape[1]
            trace = trace.then(sampler.run(length, thinning))
            made += length * thinning * sampler.count


def _as_few_chains(trace: Trace) -> np.ndarray:
    """By unknown, chain and draw. Each is a quarter of the chains: their first halves, and then their second.

    R-hat then compares sets of chains with each other and with their own past (Margossian et al. 2024).
    """
    draws = np.concatenate([trace.x, trace.theta, trace.log_density[:, :, None]], axis=2)
    chains, length, width = draws.shape
    draws = draws.reshape(CHAINS, chains // CHAINS, 2, length // 2, width)
    return draws.transpose(4, 0, 2, 1, 3).reshape(width, CHAINS, -1)
