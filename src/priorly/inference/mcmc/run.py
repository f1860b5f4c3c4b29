"""The sampler is run until its draws can be trusted, or refused."""

from __future__ import annotations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import ConvergenceError
from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import Draws
from priorly.inference.groups import integrable_groups
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.bridge import log_evidence
from priorly.inference.mcmc.chains import CHAINS, GOALS, RUN, Chains, Trace
from priorly.inference.mcmc.diagnosis import LEAST_ESS, MOST_DIVERGENT, Diagnosis, complaint, diagnose
from priorly.inference.mcmc.warm_up import start, warm_up
from priorly.inference.points import Part
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import stage

MAX_COORDINATES = 10_000
MAX_DRAWS = 20_000
"""Of each chain."""
MAX_KEPT = 50_000_000
MAX_GRADIENTS, MAX_WORK = 10_000_000, 5e10
"""Gradients, and gradients times the numbers computed for each."""
_FIRST_DRAWS = 1_000
_LEAST_GRADIENTS = 30_000
"""Fewer cannot give the ESS that is asked for."""
_HOPELESS_R_HAT = 1.5
"""Chains that far apart are in different places, which more draws will not change."""


@sharing_the_cores()
def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    density = LogDensity(collapsed)
    budget = min(MAX_GRADIENTS, MAX_WORK / density.cost)
    if density.space.size > MAX_COORDINATES or budget < _LEAST_GRADIENTS:
        raise Declined(
            f"NUTS takes at most {MAX_COORDINATES:,} unknowns and {MAX_WORK / _LEAST_GRADIENTS:,.0f} terms, and here "
            f"are {density.space.size:,} and {density.cost:,}; fit a sample of the rows, or give groups conjugate "
            "priors"
        )
    with stage("preparing NUTS"):
        chains = start(density, rng, budget)
    for goal in GOALS:
        with stage("warming up NUTS"):
            warm_up(chains, goal)
        trace, values, diagnosis = _sample(chains, goal == GOALS[-1], rng)
        if trace.divergent.mean() <= MOST_DIVERGENT or chains.exhausted:
            break
    if fault := complaint(trace.divergent, diagnosis, _labelled(density, values)):
        raise ConvergenceError(
            f"NUTS gave no trustworthy draws in {CHAINS} chains of {trace.z.shape[1]:,}: {fault}"
            + ConvergenceError.HOW_TO_INSPECT,
            {"divergent__": trace.divergent, **_labelled(density, values, True)},
        )
    count, divergences = trace.divergent.size, int(trace.divergent.sum())
    weights = np.full(count, 1 / count)
    diagnostics = {"draws": count, "ess": diagnosis.bulk_ess, "tail_ess": diagnosis.tail_ess}
    diagnostics |= {"r_hat": diagnosis.r_hat, "divergences": divergences}
    statistics = {"diverging": trace.divergent, "energy": trace.energy, "n_steps": trace.steps, "lp": trace.log_density}
    with stage("bridge sampling"):
        evidence, error = log_evidence(chains, trace, rng)
    density.refuse_missed_mass(evidence)
    tails = DrawnTails(
        LogDensity(collapsed, integrable_groups(collapsed)), values, weights, evidence, trace.steps.sum()
    )
    points = Draws(values, weights, collapsed.parameters, tails, diagnostics, statistics)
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
        diagnosis, length = (
            diagnose(_labelled(density, values) | {"the log density": trace.log_density}),
            RUN * len(runs),
        )
        diverges = trace.divergent.mean() > (3 if last else 1) * MOST_DIVERGENT
        hopeless = diagnosis.r_hat > _HOPELESS_R_HAT or (
            length >= 4 * _FIRST_DRAWS and diagnosis.ess * most / length < LEAST_ESS / 2
        )
        if (
            not complaint(trace.divergent, diagnosis, {})
            or diverges
            or hopeless
            or chains.exhausted
            or length + RUN > most
        ):
            return trace, values, diagnosis
        wanted = int(min(np.clip(1.2 * LEAST_ESS / max(diagnosis.ess, 1), 1.5, 4) * length, most - RUN + 1))


def _labelled(density: LogDensity, values: Values, with_counts: bool = False) -> dict[str, Floats]:
    """By chain and draw."""
    labelled: dict[str, Floats] = {}
    for name in (name for name in density.whole.free if with_counts or name not in density.counts):
        plate = density.whole.parameters[name].plate
        labels = [name] if plate is None else [f"{name}[{level}]" for level in plate.levels]
        labelled |= dict(zip(labels, values[name].T.reshape(len(labels), CHAINS, -1), strict=True))
    return labelled
