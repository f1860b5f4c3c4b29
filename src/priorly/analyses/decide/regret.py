"""Each action's chance of turning out best, and the expected regret of one of them.

Asked directly, these are K + 1 questions of K comparisons each. Three structures need less: independent utilities,
utilities of one number, and those that have to be simulated in any case.
"""

from collections.abc import Sequence
from functools import partial, reduce
from statistics import mode

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, add, call
from priorly.algebra.separation import CONSTANT, Terms, assemble, separate
from priorly.analyses.decide.envelope import are_largest, envelope
from priorly.inference.points import SAMPLERS
from priorly.model.cells import take_points
from priorly.posterior.asking import Question
from priorly.posterior.marginal import Estimate
from priorly.progress import stage
from priorly.questions.contest import SIDE_BY_SIDE, contest
from priorly.questions.solution import PLENTY, Solution
from priorly.questions.work import BUDGET

_FEW_ACTIONS = 3
"""So many are always compared directly, which follows every crossing of two utilities."""
_FEW_IF_EXACT = 6
"""And so many under a closed form, where each question is one integral and not one for each node."""
_MOST_DRAWS = 80_000
_CELLS_AT_ONCE = 4_000_000

Outcome = tuple[list[Estimate], Estimate]
"""The chance of each action, and the regret."""


def chances_and_regret(question: Question, utilities: Sequence[Expr], best: int) -> Outcome:
    shifted = _without_common_terms(utilities)
    together = question.solve(call(SIDE_BY_SIDE, *shifted))
    if found := _of_independent(together, best):
        return found
    if len(utilities) > _FEW_ACTIONS and (found := _along_a_line(question, together, shifted, best)):
        return found
    if len(utilities) > (_FEW_ACTIONS if together.query.parts else _FEW_IF_EXACT):
        return _simulated(question, together, shifted, best)
    return _asked(question, [_unbeaten(own, shifted) for own in shifted], _shortfall(shifted, best))


def _without_common_terms(utilities: Sequence[Expr]) -> list[Expr]:
    """Taking the same from all changes no comparison: B - A, C - A and 0 become B, C and A."""
    terms: list[Terms] = [separate(expr, set(expr.symbols), lambda _: None) for expr in utilities]
    monomials = dict.fromkeys(monomial for own in terms for monomial in own)
    common = {m: mode(sorted((own.get(m, ZERO) for own in terms), key=lambda c: c != ZERO)) for m in monomials}
    if len({own.get(CONSTANT, ZERO) for own in terms}) > 1:  # A difference of constants is rounded, and breaks ties.
        common[CONSTANT] = ZERO
    shifted = [{m: own.get(m, ZERO) - common[m] for m in {**own, **common}} for own in terms]
    return [assemble({m: c for m, c in own.items() if c != ZERO}) for own in shifted]


def _unbeaten(utility: Expr, utilities: Sequence[Expr]) -> Expr:
    return reduce(
        partial(call, "and"), [call(">=", utility, other) for other in utilities if other != utility] or [ONE]
    )


def _shortfall(utilities: Sequence[Expr], best: int) -> Expr:
    return reduce(partial(call, "max"), [own - utilities[best] for own in utilities if own != utilities[best]], ZERO)


def _asked(question: Question, events: Sequence[Expr], shortfall: Expr) -> Outcome:
    chances: list[Estimate] = []
    with stage("finding each action's chance of being best") as progress:
        for event in events:
            progress.done = len(chances) / (len(events) + 1)
            chances.append(question.expectation(event))
        return chances, question.expectation(shortfall)


def _of_independent(together: Solution, best: int) -> Outcome | None:
    if together.query.parts:
        return None
    utilities, chain = together.query.represent({}, {})
    if len(chain.ancestry([utilities])) <= 2 or not (found := contest(utilities.args, chain, together.query.tolerance)):
        return None
    chances, errors, regrets, regret_errors = (array.tolist() for array in found)
    estimate = partial(Estimate, method=together.method)
    return list(map(estimate, chances, errors)), estimate(regrets[best], regret_errors[best])


def _along_a_line(question: Question, together: Solution, utilities: Sequence[Expr], best: int) -> Outcome | None:
    symbols = list({symbol: None for own in utilities for symbol in own.symbols})
    if len(symbols) != 1 or together.query.arithmetic:
        return None
    if (stretches := envelope(utilities, symbols[0], question.solve(symbols[0]).spread.law)) is None:
        return None
    events = [
        reduce(partial(call, "or"), [own.inside for own in stretches if own.unbeaten[at]] or [ZERO])
        for at in range(len(utilities))
    ]
    gains = [
        call("weigh", inside, utilities[int(unbeaten.argmax())] - utilities[best])
        for inside, unbeaten in stretches
        if unbeaten.any() and not unbeaten[best]
    ]
    return _asked(question, events, add(*gains))


def _simulated(question: Question, together: Solution, utilities: Sequence[Expr], best: int) -> Outcome:
    """All the chances come from the same draws. The regret may have a heavy tail, which a question looks into."""
    query, rng, unbeaten = together.query, np.random.default_rng(question.posterior.seed), []
    count = int(np.clip(BUDGET / query.work_of_a_draw(), PLENTY, _MOST_DRAWS))
    points, step = query.draw_points(count, rng), max(_CELLS_AT_ONCE // (query.cells + len(utilities)), 1)
    with stage("simulating the utilities") as progress:
        for start in range(0, count, step):
            progress.done = start / count
            expr, chain = query.represent(take_points(points, slice(start, start + step)), {})
            values = np.array(chain.draw(expr.args, (min(step, count - start), 1), rng))[..., 0]
            unbeaten.append(are_largest(values))
        shortfall, is_sampled = question.solve(_shortfall(utilities, best)), together.method in SAMPLERS
        regret = shortfall.moments(False) if is_sampled else shortfall.simulated_moments()
    shares = np.hstack(unbeaten).mean(axis=1)
    # A sampler's own error adds to that of resampling its draws. A share of 0 or 1 may be one draw off.
    worth = 1 / (1 / count + (1 / question.posterior.diagnostics["ess"] if is_sampled else 0))
    errors = np.sqrt((shares * (1 - shares) + 1 / worth) / worth)
    chances = map(partial(Estimate, method=regret.method), shares.tolist(), errors.tolist())
    return list(chances), Estimate(float(regret.mean[0]), float(regret.mean_error[0]), regret.method)
