"""E[g(Y) | the unknowns], for a new draw Y, as an expression in the unknowns."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

from priorly.algebra.calculus import kinks
from priorly.algebra.expression import ZERO, Call, Expr, Number, add, call, evaluate, head, substitute
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.separation import CONSTANT, affine_form, as_expression, separate
from priorly.distributions.base import Distribution
from priorly.errors import QuestionError
from priorly.model.built_laws import Mixed
from priorly.model.laws import Categorical, Law, PointMass
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Value
from priorly.questions.new_draws import Draw

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SCORES = np.linspace(-12, 12, 97)
"""Normal scores. In them the trapezoid rule converges geometrically, so halving its step squares its error."""
_AGREEMENT = 1e-6


def conditional_mean(expr: Expr, draws: Sequence[Draw]) -> Expr:
    """The draws are independent given the rest, or else parts of one vector."""
    terms = []
    for monomial, coefficient in separate(expr, set(draws), lambda _: None).items():
        function = as_expression(monomial)
        if len(own := [draw for draw in draws if draw in function.symbols]) > 1:
            raise QuestionError("expected takes sums of functions of one observation each. Ask E(...) of next(...).")
        terms.append(coefficient if monomial == CONSTANT else coefficient * _mean(function, own[0], own[0].law))
    return add(*terms)


def _mean(function: Expr, y: Draw, law: Law) -> Expr:
    def at(value: Expr) -> Expr:
        return substitute(function, {y: value})

    if isinstance(law, Mixed):
        return add(*(weight * _mean(function, y, own) for weight, own in zip(law.weights, law.components, strict=True)))
    if isinstance(law, PointMass):
        return at(law.value)
    if isinstance(law, Categorical):
        return add(*(p * at(Number(k)) for k, p in enumerate(law.probabilities, 1)))
    if function == y:
        return law.expectation(y.part)
    if law.name == "Bernoulli":
        return law.expressions[0] * at(Number(1)) + (1 - law.expressions[0]) * at(ZERO)
    if not isinstance(law, VectorLaw):
        if found := _probability(function, y, law) or _of_normal(function, y, law):
            return found
        if function == y**2:
            return law.opaque("second moment", lambda own: own.mean**2 + own.sd**2)
        if not law.discrete and not kinks(function, y):
            others = [symbol for symbol in function.symbols if symbol != y]
            return law.opaque("mean of a function", partial(_integral, function, [y, *others]), *others)
    raise QuestionError(
        f"This function of {y.name} has no formula for its mean. Take a sum of {y.name} and of comparisons such as "
        f"{y.name} > 3, or ask E(...) of next({y.name})."
    )


def _probability(event: Expr, y: Draw, law: Law) -> Expr | None:
    """Of a comparison of a monotone function of y with anything else, or of two such joined."""
    if (test := head(event)) == "not" and (opposite := _probability(event.args[0], y, law)):
        return 1 - opposite
    if test in ("and", "or"):
        return _of_two(event, y, law)
    if not (solved := _solved(event, y, law)):
        return None
    test, bound = solved
    if isinstance(bound, Number) and math.isinf(bound.value):
        return call(test, 0, bound)
    if test in ("==", "!="):
        mass = call("exp", law.method("log_density", bound)) if law.discrete else ZERO
        return mass if test == "==" else 1 - mass
    if law.name == "Normal":
        mean, sd = law.expressions
        return call("Phi", (bound - mean if test[0] == "<" else mean - bound) / sd)
    if law.discrete and test in ("<", ">="):
        bound = -call("floor", -bound) - 1
    return call("exp", law.method("log_cdf" if test[0] == "<" else "log_sf", bound))


def _of_two(event: Expr, y: Draw, law: Law) -> Expr | None:
    """Two half-lines are nested if they point the same way, and otherwise either apart or together the whole line."""
    solved = [own for side in event.args if (own := _solved(side, y, law)) and own[0] in _MIRRORED]
    if len(solved) != 2:
        return None
    (first, start), (second, end) = sorted(solved, key=lambda own: own[0][0] == "<")
    a, b = (_mean(call(test, y, bound), y, law) for test, bound in ((first, start), (second, end)))
    is_both = head(event) == "and"
    if first[0] == second[0]:
        return call("min" if is_both else "max", a, b)
    meet = call("<=" if (first, second) == (">=", "<=") else "<", start, end)
    return call("where", meet, a + b - 1, 0) if is_both else call("where", meet, 1, a + b)


def _solved(event: Expr, y: Draw, law: Law) -> tuple[str, Expr] | None:
    """The same event as a test of y itself, and its bound, which is infinite where the function cannot reach it."""
    if (test := head(event)) not in COMPARISONS or all(y in side.symbols for side in event.args):
        return None
    function, given = event.args
    if y in given.symbols:
        function, given, test = given, function, _MIRRORED.get(test, test)
    inner, bound, sign = function, given, 1
    while inner != y:
        form = affine_form(inner, {y}, lambda _: None)
        if form and isinstance(slope := form[1].get(y), Number):
            inner, bound, sign = y, (bound - form[0]) / slope, 1 if slope.value > 0 else -1
        elif isinstance(inner, Call) and len(inner.args) == 1 and (own := inner.operation).rising and own.inverse:
            (solution,) = own.inverse(call, bound, 0)
            for end, beyond, far in zip(own.domain, "<>", (-math.inf, math.inf), strict=True):
                if isinstance(reach := call(own, end), Number) and math.isfinite(reach.value):
                    solution = call("where", call(beyond, bound, reach), far, solution)
            (inner,), bound = inner.args, solution
        else:
            return None
    if law.discrete and function != y:  # An inverse rounds, so the nearest count is put to the test as it was written.
        at = substitute(function, {y: (count := call("floor", bound + 0.5))})
        bound = count + sign * (call("<", at, given) - call(">", at, given)) / 2
        bound = call("where", call("==", call("abs", count), math.inf), count, bound)
    return _MIRRORED.get(test, test) if sign < 0 else test, bound


def _of_normal(function: Expr, y: Draw, law: Law) -> Expr | None:
    """The moment generating function, the second moment, and the means of max(y, c), min(y, c) and |y|."""
    if law.name not in ("Normal", "StudentT", "Cauchy"):
        return None
    mean, sd = law.expressions[-2:]
    if function == y**2 and law.name == "Normal":
        return mean**2 + sd**2
    if law.name == "Normal" and head(function) in ("max", "min", "abs") and function.args.count(y) == 1:
        cut = add(*(own for own in function.args if own != y))
        if y not in cut.symbols:
            z = (mean - cut) / sd
            bell = sd * call("exp", -call("square", z) / 2) / math.sqrt(2 * math.pi)
            above, below = (bell + own * sd * call("Phi", own) for own in (z, -z))
            return {"max": cut + above, "min": cut - below, "abs": above + below}[head(function)]
    if head(function) == "^" and y not in function.args[0].symbols:
        function = call("exp", function.args[1] * call("log", function.args[0]))
    if head(function) != "exp" or not (form := affine_form(function.args[0], {y}, lambda _: None)):
        return None
    if law.name != "Normal":
        raise QuestionError(f"This mean is infinite, by the tails of {law.name}. Ask expected({y.name}, ...) instead.")
    slope = form[1].get(y, ZERO)
    return call("exp", form[0] + slope * mean + (slope * sd) ** 2 / 2)


def _integral(function: Expr, symbols: Sequence[Expr], law: Distribution, *others: Value) -> Value:
    """Undefined where the rule has not converged, as under a tail too heavy for the mean."""
    law = law.broadcast(np.broadcast_shapes(law.batch, *map(np.shape, others)))
    sums, size = np.zeros((2, *law.batch)), np.zeros(law.batch)
    for at, score in enumerate(_SCORES.tolist()):
        point = law.either_quantile(np.asarray(special.ndtr(-abs(score))), np.asarray(score > 0))
        term = np.exp(-(score**2) / 2) * evaluate(function, dict(zip(symbols, (point, *others), strict=True)))
        sums[at % 2] += term
        size += np.abs(term)
    converged = np.abs(sums[0] - sums[1]) <= _AGREEMENT * size
    return np.where(converged, sums.sum(axis=0) / np.exp(-(_SCORES**2) / 2).sum(), np.nan)
