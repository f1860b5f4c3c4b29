"""The posterior of a discrete unknown: by Bayes' theorem over a few values, or from the factorials in its kernel."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from priorly.algebra.expression import INFINITY, ZERO, Expr, Number, add, call, head, substitute
from priorly.algebra.letters import computed, simplified, terms_of
from priorly.algebra.products import exponentiate
from priorly.algebra.separation import CONSTANT, affine_form, as_expression, separate
from priorly.analyses.derive.continuous import Ends, ends_of, narrowest
from priorly.analyses.derive.lines import Board, Line, components
from priorly.analyses.derive.working import TooLong, Working, formula, shares
from priorly.elimination.step import Declined
from priorly.model.graph import Unknown
from priorly.model.laws import Categorical, Law, Named, PointMass

MOST_VALUES = 12


def atoms(law: Law) -> list[tuple[Expr, Expr]]:
    """The weights and values of a law that has only point masses."""
    parts = components(law)
    found = [(weight, part.value) for weight, part in parts if isinstance(part, PointMass)]
    return found if len(found) == len(parts) else []


def update(board: Board, working: Working, t: Unknown) -> None:
    """Fill in the working, or decline."""
    lines = [working.prior, *working.children]
    pairs = [(line, line.holding(t.name)) for line in lines]
    bounds = [ends_of(board, line, own) for line, own in pairs[1:]]
    if points := atoms(working.prior.law):
        _weigh_points(working, pairs[1:], points, bounds)
        return
    lower, upper = map(computed, narrowest(board, working.prior, working.prior.factor.law, bounds, t))
    if isinstance(lower, Number) and isinstance(upper, Number) and 0 < upper.value - lower.value < MOST_VALUES:
        _enumerate(working, pairs, [Number(k) for k in range(math.ceil(lower.value), math.floor(upper.value) + 1)])
    elif all(isinstance(line.law, Named) for line in lines) and working.prior.law.name != "DiscreteUniform":
        _recognise(board, working, pairs, t)
    else:
        raise Declined("it is discrete, and has too many values to list")


def _log_joint(pairs: Sequence[tuple[Line, Unknown]], value: Expr) -> Expr:
    logs = []
    for line, own in pairs:
        at = partial(substitute, replacements={own: value})
        law = replace(line, factor=line.factor._replace(law=line.factor.law.map(at))).law
        logs.append(line.total(law.log_density(*map(at, line.factor.targets))))
    return add(*logs)


def _without_shared_terms(logs: Sequence[Expr]) -> list[Expr]:
    expanded = [terms_of(log) for log in logs]
    common = [term for term in expanded[0] if all(term in others for others in expanded)]
    shared = add(*(Number(term.number) * term.having(bool) for term in common))
    return [simplified(log - shared) for log in logs]


def _weigh_points(
    working: Working, pairs: Sequence[tuple[Line, Unknown]], points: Sequence[tuple[Expr, Expr]], bounds: Sequence[Ends]
) -> None:
    if len(points) > MOST_VALUES:
        raise TooLong
    if any(ends != (-INFINITY, INFINITY) for ends in bounds):
        raise Declined("its prior has point masses, and the data set a bound")
    working.values = [computed(working.prior.total(value)) for _, value in points]
    likelihoods = _without_shared_terms([_log_joint(pairs, value) for value in working.values])
    priors = [working.prior.total(call("log", weight)) for weight, _ in points]
    working.log_weights = [prior + likelihood for prior, likelihood in zip(priors, likelihoods, strict=True)]
    weighted = zip(working.values, shares(working.log_weights), strict=True)
    working.law = [formula("Point", value=value)._replace(weight=share) for value, share in weighted]


def _enumerate(working: Working, pairs: list[tuple[Line, Unknown]], values: list[Number]) -> None:
    working.log_weights = _without_shared_terms([_log_joint(pairs, value) for value in values])
    weights, law = shares(working.log_weights), working.prior.factor.law
    working.values = [law.values[int(k.value) - 1] for k in values] if isinstance(law, Categorical) else values
    if working.values == [Number(0), Number(1)]:
        working.law = [formula("Bernoulli", p=weights[1])]
    else:
        working.law = [formula("Categorical", p=tuple(weights), labels=tuple(working.values))]


def _recognise(board: Board, working: Working, pairs: list[tuple[Line, Unknown]], t: Unknown) -> None:
    """The kernel is odds^t times powers of Γ(t + c) and Γ(c - t). One 1 / (t - start)! says where t starts."""
    log_odds, factorials = ZERO, dict[tuple[int, frozenset[Expr]], tuple[Expr, float]]()
    for line, own in pairs:
        terms = separate(line.factor.law.log_density(*line.factor.targets), {own}, board.ranges)
        terms.pop(CONSTANT, None)
        for monomial, coefficient in terms.items():
            if (atom := as_expression(monomial)) == own:
                log_odds += line.total(coefficient)
                continue
            form = affine_form(atom.args[0], {own}, board.ranges) if head(atom) == "gammaln" else None
            slope = form[1].get(own) if form else None
            if not form or not isinstance(slope, Number) or abs(slope.value) != 1 or line.many or coefficient.symbols:
                raise Declined("it is discrete, and no family has the factorials of its kernel")
            shift = line.total(form[0])
            key = int(slope.value), frozenset(Number(x.number) * x.having(bool) for x in terms_of(shift))
            factorials[key] = shift, factorials.get(key, (shift, 0.0))[1] + getattr(coefficient, "value", 0.0)
    found = [((slope, power), shift) for (slope, _), (shift, power) in factorials.items() if power]
    c, kinds = dict(found), sorted(kind for kind, _ in found)
    odds = simplified(exponentiate(simplified(log_odds)))
    start = simplified(1 - c.get((1, -1), ZERO))
    if kinds == [(1, -1)]:
        law = formula("Poisson", rate=odds)
    elif kinds == [(1, -1), (1, 1)]:
        law = formula("NegativeBinomial", r=c[1, 1] + start, p=1 - odds)
    elif kinds == [(-1, -1), (1, -1)]:
        law = formula("Binomial", n=c[-1, -1] - 1 - start, p=odds / (1 + odds))
    elif kinds == [(-1, -1), (-1, 1), (1, -1), (1, 1)] and computed(odds) == Number(1):
        law = formula("BetaBinomial", n=c[-1, -1] - 1 - start, a=c[1, 1] + start, b=c[-1, 1] - c[-1, -1] + 1)
    else:
        raise Declined("it is discrete, and no family has the factorials of its kernel")
    if (-1, -1) not in c and working.prior.law.bounds()[1] != INFINITY:
        raise Declined("it is discrete, and its prior cuts off the family that it resembles")
    working.subject, working.law = simplified(t - start), [law]
    logs = (Number(power) * call("gammaln", simplified(slope * t + shift)) for (slope, power), shift in found)
    working.log_kernel = add(t * call("log", odds), *logs)
