"""The expected value of further observations, by simulating them.

Each outcome is imagined at one of many posterior draws, and the draws are reweighted by it to choose again. Choosing
with the true draw among them does at least as well as the exact posterior would, and choosing without it at most as
well. The value lies between the two, and its error covers that gap.
"""

import math
from collections.abc import Sequence

import numpy as np

from priorly.algebra.expression import Expr
from priorly.analyses.decide.actions import Choice
from priorly.analyses.decide.experiments import Experiment, at_draws, log_likelihoods
from priorly.errors import MethodError
from priorly.inference.points import SAMPLERS
from priorly.model.cells import Values
from priorly.model.chain import Chain
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.threads import in_threads, sharing_the_cores
from priorly.posterior.marginal import Estimate
from priorly.posterior.posterior import Posterior
from priorly.progress import stage
from priorly.questions.new_draws import expand_draws, expand_processes
from priorly.questions.paths import as_one_variable, steps_in
from priorly.questions.solution import SIMULATION

_BATCHES = 40
_CANDIDATES, _MOST_OUTCOMES, _LEAST_OUTCOMES = 2_000, 1_000, 25
"""Posterior draws, and outcomes imagined at them, in each batch."""
_WORK = 6e8
"""Numbers computed for all the outcomes."""
_NEGLIGIBLE = -200.0
"""The least log weight, since the exponential is slow where it underflows."""
_LARGEST = 1e150
"""Of a gain, whose square must be a double too."""
MAX_UNKNOWNS = 2_000


@sharing_the_cores()
def value_of_information(posterior: Posterior, choice: Choice, experiments: Sequence[Experiment]) -> Estimate:
    outcomes = int(min(_WORK / _BATCHES / sum(own.cost(_CANDIDATES) for own in experiments), _MOST_OUTCOMES))
    if outcomes < _LEAST_OUTCOMES:
        raise MethodError(
            "So many further observations of this kind would take too long to simulate. Ask about fewer; the value of "
            "perfect information is the most that any number can be worth."
        )
    if sum(own.size for own in posterior.model.parameters.values()) > MAX_UNKNOWNS:
        raise MethodError(f"The value of further observations is simulated for at most {MAX_UNKNOWNS:,} unknowns.")
    streams = np.random.default_rng([posterior.seed, 2]).spawn(_BATCHES)

    def batch(at: int) -> Floats:
        progress.done = at / _BATCHES
        return _batch(posterior, choice, experiments, outcomes, streams[at])

    with stage("simulating further observations") as progress:
        batches = np.array(in_threads(batch, range(_BATCHES)))
    if not np.abs(batches).max() < _LARGEST:
        raise MethodError("The utilities differ by too much to simulate further observations. Use a larger unit.")
    upper, gap, gains = batches[..., 0], batches[..., 1], batches[..., 2:]
    # The gains that the new posteriors expect must average to the present ones, which takes out much of the noise.
    known = np.array([own.value.value - choice.actions[choice.best].value.value for own in choice.actions.values()])
    misses = (gains - known).reshape(-1, len(known))
    _refuse_rare(gains.mean(axis=1) - known, 4 * max(own.value.error for own in choice.actions.values()))
    slopes = np.linalg.lstsq(misses - misses.mean(axis=0), upper.ravel(), rcond=None)[0]
    means = (upper - gap / 2 - (gains - known) @ slopes).mean(axis=1)
    inherited = choice.evpi.error * (posterior.method in SAMPLERS)
    # An outcome too rare to have been drawn might still change the choice.
    unseen = min(float(misses.std(axis=0).max()) / upper.size, choice.evpi.value)
    error = math.hypot(means.std(ddof=1) / math.sqrt(_BATCHES), gap.mean() / 2, inherited, unseen)
    return Estimate(float(np.clip(means.mean(), 0, choice.evpi.value)), error, SIMULATION)


def _refuse_rare(misses: Floats, error: float) -> None:
    """If a typical batch misses the known gains by more than batches vary, those rest on draws that it lacks."""
    typical = np.median(misses, axis=0)
    if (np.abs(typical) > 2 * np.median(np.abs(misses - typical), axis=0) + error).any():
        raise MethodError(
            "The utilities turn on values of the unknowns that are too rare to simulate, so further observations "
            "cannot be valued. The value of perfect information is the most that they can be worth."
        )


@quiet
def _batch(
    posterior: Posterior, choice: Choice, experiments: Sequence[Experiment], outcomes: int, rng: np.random.Generator
) -> Floats:
    """By outcome: the gain of the best action, the gap between the bounds, and the gain of each action."""
    values = posterior.draw(_CANDIDATES, rng)
    utilities = {name: _drawn(expr, values, rng) for name, expr in choice.utilities.items()}
    gains = np.column_stack(list(utilities.values())) - utilities[choice.best][:, None]
    imagined = [own.imagine(values, _CANDIDATES, outcomes, rng) for own in experiments]
    return np.vstack(
        [_choose_again(gains, np.arange(outcomes)[some], logs) for some, logs in log_likelihoods(imagined)]
    )


def _choose_again(gains: Floats, own: Integers, logs: Floats) -> Floats:
    """After outcomes with these log likelihoods, each of which came from its `own` candidate."""
    at = np.arange(len(own)), own
    truth, logs[at] = logs[at], -np.inf
    top = logs.max(axis=1)
    logs -= top[:, None]
    weights = np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs)
    total = weights.sum(axis=1)
    without = weights @ gains / total[:, None]
    share = 1 / (1 + total * np.exp(top - truth))
    within = without + share[:, None] * (gains[own] - without)
    gap = gains[own, within.argmax(axis=1)] - gains[own, without.argmax(axis=1)]
    return np.column_stack([within.max(axis=1), gap, within])


def _drawn(expr: Expr, values: Values, rng: np.random.Generator) -> Floats:
    chain = Chain()
    expr = expand_processes(expand_draws(expr, lambda law: law, chain), chain)
    expr = as_one_variable(expr, lambda unknown: unknown, chain) if steps_in(chain.inputs([expr])) else expr
    (expr,) = chain.rewrite([expr], lambda inputs: [at_draws(own, values, chain, slice(None)) for own in inputs])
    return chain.draw([expr], (_CANDIDATES, 1), rng)[0][:, 0]
