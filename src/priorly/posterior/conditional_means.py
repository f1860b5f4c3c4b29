"""E[g(Y) | the unknowns], for a new draw Y, as an expression in the unknowns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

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
        if not law.discrete and all(head(own) not in COMPARISONS for own in _calls(function, y)):
            others = [symbol for symbol in function.symbols if symbol != y]
            return law.opaque("mean of a function", partial(_integral, function, [y, *others]), *others)
    raise QuestionError(
        f"This function of {y.name} has no formula for its mean. Take a sum of {y.name} and of comparisons such as "
        f"{y.name} > 3, or ask E(...) of next({y.name})."
    )


def _calls(expr: Expr, y: Draw) -> list[Expr]:
    return [expr, *(own for arg in expr.args for own in _calls(arg, y))] if y in expr.symbols else []


def _probability(event: Expr, y: Draw, law: Law) -> Expr | None:
    """Of a comparison of a rising function of y with anything else."""
    if (test := head(event)) == "not" and (opposite := _probability(event.args[0], y, law)):
        return 1 - opposite
    if test not in COMPARISONS or all(y in side.symbols for side in event.args):
        return None
    inner, bound = event.args
    if y in bound.symbols:
        inner, bound, test = bound, inner, _MIRRORED.get(test, test)
    while isinstance(inner, Call) and len(inner.args) == 1 and inner.operation.rising and inner.operation.inverse:
        (bound,), (inner,) = inner.operation.inverse(call, bound, 0), inner.args
    if inner != y:
        return None
    if test in ("==", "!="):
        mass = call("exp", law.method("log_density", bound)) if law.discrete else ZERO
        return mass if test == "==" else 1 - mass
    if law.name == "Normal":
        mean, sd = law.expressions
        return call("Phi", (bound - mean if test[0] == "<" else mean - bound) / sd)
    if law.discrete and test in ("<", ">="):
        bound = -call("floor", -bound) - 1
    return call("exp", law.method("log_cdf" if test[0] == "<" else "log_sf", bound))


def _of_normal(function: Expr, y: Draw, law: Law) -> Expr | None:
    """The moment generating function, and the second moment."""
    if law.name not in ("Normal", "StudentT", "Cauchy"):
        return None
    mean, sd = law.expressions[-2:]
    if function == y**2 and law.name == "Normal":
        return mean**2 + sd**2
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
