"""The sampler is run until its draws can be trusted, or refused."""

from __future__ import annotations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import ConvergenceError
from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import Draws
from priorly.inference.groups import integrable_groups
from priorly.inference.log_density import LogDensity, sampled_density
from priorly.inference.mcmc.bridge import bridge
from priorly.inference.mcmc.chains import GOALS, RUN, Chains, Trace
from priorly.inference.mcmc.diagnosis import CHAINS, LEAST_ESS, Diagnosis, complaint, diagnose, labels_of
from priorly.inference.mcmc.metric import Metric
from priorly.inference.mcmc.warm_up import start, warm_up
from priorly.inference.points import Part
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import stage

MOST_DIVERGENT = 5e-4
"""The share of draws. That much lost mass is far below the error of any probability that the draws can give."""
MAX_COORDINATES = 10_000
MAX_DRAWS = 20_000
"""Of each chain."""
MAX_KEPT = 50_000_000
MAX_GRADIENTS, MAX_WORK = 10_000_000, 5e10
"""Gradients, and gradients times the numbers computed for each."""
_FIRST_DRAWS = 1_000
_LEAST_GRADIENTS = 30_000
"""Fewer cannot give the ESS that is asked for."""
_MOST_BRIDGED = 8_000


@sharing_the_cores()
def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    density = sampled_density(collapsed, None)
    budget = min(MAX_GRADIENTS, MAX_WORK / density.cost)
    if density.space.size > MAX_COORDINATES or budget < _LEAST_GRADIENTS:
        raise Declined(
            f"NUTS takes at most {MAX_COORDINATES:,} unknowns and {MAX_WORK / _LEAST_GRADIENTS:,.0f} terms, and here "
            f"are {density.space.size:,} and {density.cost:,}; fit a sample of the rows, or give groups conjugate "
            "priors"
        )
    with stage("preparing NUTS"):
        chains = start(density, rng, budget)
    trace: Trace | None = None
    for goal in GOALS:
        with stage("warming up NUTS"):
            warm_up(chains, goal, trace)
        trace, values, diagnosis = _sample(chains, goal == GOALS[-1], rng)
        if trace.divergent.mean() <= MOST_DIVERGENT or chains.exhausted:
            break
    assert trace is not None
    if fault := complaint(trace.divergent, diagnosis, _labelled(density, values), MOST_DIVERGENT):
        raise ConvergenceError(
            f"NUTS gave no trustworthy draws in {CHAINS} chains of {trace.z.shape[1]:,}: {fault}"
            + ConvergenceError.HOW_TO_INSPECT,
            {"divergent__": trace.divergent, **_labelled(density, values, True)},
        )
    weights = np.full(trace.divergent.size, 1 / trace.divergent.size)
    statistics = {"diverging": trace.divergent, "energy": trace.energy, "n_steps": trace.steps, "lp": trace.log_density}
    with stage("bridge sampling"):
        evidence, error = _log_evidence(chains, trace, rng)
    density.refuse_missed_mass(evidence)
    integrated = sampled_density(collapsed, integrable_groups(collapsed))
    tails = DrawnTails(integrated, values, weights, evidence, trace.steps.sum() * density.cost / integrated.cost)
    points = Draws(values, weights, collapsed.parameters, tails, diagnosis.of(trace.divergent), statistics)
    return Part(collapsed, points, "nuts", evidence, error)


def _sample(chains: Chains, last: bool, rng: np.random.Generator) -> tuple[Trace, Values, Diagnosis]:
    """Draw until the chains are good enough, or plainly will not be."""
    density, wanted = chains.density, _FIRST_DRAWS
    most = min(MAX_DRAWS, MAX_KEPT // CHAINS // density.space.size)
    runs: list[Trace] = []
    while True:
        with stage("sampling by NUTS") as progress:
            while RUN * len(runs) < wanted and not (chains.exhausted and len(runs) > 1):
                progress.done = RUN * len(runs) / wanted
                runs.append(chains.run())
                if not last and sum(run.divergent.sum() for run in runs) > 3 * MOST_DIVERGENT * CHAINS * wanted:
                    break
        trace = Trace(*(np.concatenate(field, axis=1) for field in zip(*runs, strict=True)))
        z = trace.z.reshape(-1, density.space.size)
        values = (
            density.evaluate(z, chains.centring, rng)[1]
            if density.counts
            else density.space.values(z, chains.centring)[0]
        )
        draws, length = _labelled(density, values) | {"the log density": trace.log_density}, RUN * len(runs)
        diagnosis = diagnose(list(draws), np.array(list(draws.values())))
        hopeless = not diagnosis.tolerates(trace.divergent, MOST_DIVERGENT / (1 if last else 3)) or (
            length >= 4 * _FIRST_DRAWS and diagnosis.ess * most / length < LEAST_ESS / 2
        )
        if (
            not complaint(trace.divergent, diagnosis, {}, MOST_DIVERGENT)
            or hopeless
            or chains.exhausted
            or length + RUN > most
        ):
            return trace, values, diagnosis
        # The least of many estimates of an ESS is too low, and the more so the lower it is.
        growth = np.clip((1.1 * LEAST_ESS / max(diagnosis.ess, 1)) ** 0.7, 1.1, 4)
        wanted = int(min(growth * length, most - RUN + 1))


def _labelled(density: LogDensity, values: Values, with_counts: bool = False) -> dict[str, Floats]:
    """By chain and draw."""
    names = [name for name in density.whole.free if with_counts or name not in density.counts]
    columns = np.hstack([values[name] for name in names]).T
    return dict(zip(labels_of(names, density.whole.parameters), columns.reshape(len(columns), CHAINS, -1), strict=True))


@quiet
def _log_evidence(chains: Chains, trace: Trace, rng: np.random.Generator) -> tuple[float, float]:
    """By a bridge to a Normal, from the density made symmetric about its mean (Meng and Schilling's warp III)."""
    half, size = trace.z.shape[1] // 2, trace.z.shape[2]
    z, gradients = (field[:, :half].reshape(-1, size) for field in (trace.z, trace.gradient))
    metric, later = Metric.learn(z, gradients, chains.metric.scales), trace.z[:, half:].reshape(-1, size)
    count = min(len(later), _MOST_BRIDGED)

    def log_ratio(white: Floats) -> Floats:
        ahead, behind = (chains.density.evaluate(metric.place(own), chains.centring)[0] for own in (white, -white))
        normal = -np.square(white).sum(axis=1) / 2 - size * LOG_ROOT_TWO_PI
        return np.asarray(np.logaddexp(ahead, behind) - np.log(2) + metric.log_volume - normal)

    white = metric.whiten(later[np.linspace(0, len(later) - 1, count).astype(int)])
    return bridge(log_ratio(white), log_ratio(rng.standard_normal((count, size))))
