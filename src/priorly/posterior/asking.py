"""Questions about a posterior: P, E, SD, quantile, pdf, or a bare expression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from priorly.algebra.calculus import kinks
from priorly.algebra.expression import Expr, Number, call, head
from priorly.algebra.operations import TESTS
from priorly.binding.scope import Scope
from priorly.distributions.base import Distribution
from priorly.errors import ImproperError, PriorlyError, QuestionError
from priorly.inference.points import METHODS
from priorly.model.graph import Quantity, data_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.numerics.elementwise import quiet
from priorly.posterior.marginal import Block, Estimate, Marginal, reason_for
from priorly.posterior.posterior import Posterior
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, UNDEFINED, Solution

if TYPE_CHECKING:
    from priorly.posterior.predictions import QuestionScope

ARGUMENTS = {"P": "P(event)", "E": "E(x)", "SD": "SD(x)", "quantile": "quantile(x, q)", "pdf": "pdf(x, at)"}
_ROUGH = 1e-6
"""Quadrature aims for this in a probability, so with a larger error its nodes do not follow the event."""


class Answer(NamedTuple):
    question: str
    value: float
    """For a bare expression, its mean. Infinite or NaN for a moment that does not exist."""
    error: float
    method: str
    marginal: Marginal | None = None
    """The whole posterior of a bare expression."""
    notes: Sequence[str] = ()
    scale: float = math.nan
    """The spread of the quantity, if known, to which its value is worth showing."""
    reason: str | None = None
    """Why a moment is infinite, undefined or not settled."""


def ask(text: str, posterior: Posterior, scope: Scope) -> Answer:
    from priorly.posterior.replicates import question_scope

    node = parse_question(text)
    question = Question(posterior, question_scope(posterior, scope, node))
    try:
        if node.callee in ARGUMENTS:
            estimate, marginal = question.answer(node), None
        else:
            solution = question.solve(question.bind(node))
            estimate, marginal = mean_of(solution, with_sd=True), Marginal(Block(lambda: [text], solution, 1))
            question.reason = marginal.reason
    except PriorlyError as error:
        error.place = error.place or node.place
        raise
    notes = tuple(dict.fromkeys(question.scope.predictor.notes))
    return Answer(text, *estimate, marginal, notes, question.scale, question.reason)


def mean_of(solution: Solution, with_sd: bool = False) -> Estimate:
    found = solution.moments(with_sd)
    error = found.error if with_sd and math.isfinite(found.mean[0]) else found.mean_error
    return Estimate(float(found.mean[0]), float(error[0]), found.method)


class Question:
    """Binds the expressions of one question, whose equal calls of `next` are one draw, and solves them."""

    reason: str | None = None
    """Why the moment that was last asked for is not a number."""

    def __init__(self, posterior: Posterior, scope: QuestionScope) -> None:
        self.posterior, self.scope, self.scale = posterior, scope, math.nan

    def bind(self, node: Node) -> Expr:
        expr = self.scope.scalar(node)
        if isinstance(expr, Number) and not math.isfinite(expr.value):
            raise QuestionError(f"{node.source} is not a finite number. Check its arithmetic.", node.place)
        if data := data_in([expr]):
            observed = [factor.name for factor in self.posterior.model.factors if factor.observed]
            advice = (
                f"For a new observation, write next({data[0].name})."
                if data[0].name in observed
                else "Put a number in its place."
            )
            raise QuestionError(
                f"{data[0].name} has a value in each row, so this is not one quantity. {advice}", node.place
            )
        return expr

    def solve(self, expr: Expr) -> Solution:
        return self.posterior.solve(Quantity("", expr))

    def expectation(self, expr: Expr) -> Estimate:
        return self._mean(expr, self.solve(expr))

    def _mean(self, expr: Expr, solution: Solution) -> Estimate:
        """A sum whose mean is not settled may have terms whose means are."""
        found = mean_of(solution)
        if math.isnan(found.error) and head(expr) == "+":
            values, errors, methods = zip(*map(self.expectation, expr.args), strict=True)
            if math.isfinite(sum(values)):
                found = Estimate(sum(values), sum(errors), max(methods, key=[*METHODS, SIMULATION].index))
        self.reason = None if math.isfinite(found.value) else reason_for(solution.moments(False), of_sd=False)
        return found

    def event(self, node: Node) -> Expr:
        expr = self.bind(node)
        if head(expr) in TESTS:
            return expr
        law = self.solve(expr).spread.law
        if not law.discrete or law.lower[0] < 0 or law.upper[0] > 1:
            raise QuestionError(f"{node.source} is not an event. Compare it, as in {node.source} > 0.", node.place)
        return call("==", expr, 1)

    def answer(self, node: Node) -> Estimate:
        kind, arguments = node.callee, [as_equality(child) for child in node.children[1:]]
        if len(arguments) != 1 + ("," in ARGUMENTS[kind]):
            raise QuestionError(f"Write {ARGUMENTS[kind]}.{' Join events with and.' * (kind == 'P')}")
        read = self.event if kind == "P" else self.bind
        if arguments[0].kind == "given" and kind in ("P", "E"):
            subject, condition = map(as_equality, arguments[0].children)
            return self._conditional(read(subject), self.event(condition), kind == "P")
        solution = self.solve(expr := read(arguments[0]))
        if kind in ("E", "quantile"):
            self.scale = solution.rough_scale()
        if kind in ("P", "E"):
            return (
                self._probability(expr, self._resolved(expr, solution)) if kind == "P" else self._mean(expr, solution)
            )
        if kind == "SD":
            found = solution.moments(with_sd=True)
            self.reason = reason_for(found, of_mean=False)
            return Estimate(float(found.sd[0]), float(found.sd_error[0]), found.method)
        second = node.children[2]
        at = self.scope.constant(second.children[1] if second.kind == "keyword" else second)
        if kind == "pdf":
            return _density(solution, at)
        block = Block(list, solution, 1)
        if math.isnan(value := float(block.quantile(at)[0])):
            raise QuestionError(UNDEFINED)
        return Estimate(value, float(block.quantile_error(at)[0]), solution.spread.method)

    def _resolved(self, event: Expr, solution: Solution) -> Estimate:
        """If the laws at the nodes are narrower than their gaps, a window may fall between them and no check show it.

        The checks do show that for each side of the window alone, so it is known no better than its sides are.
        """
        found = mean_of(solution)
        if found.method != METHODS[1] or not solution.query.variables or not solution.query.parts:
            return found
        sides = list(dict.fromkeys(side for symbol in event.symbols for side in kinks(event, symbol)))
        own = [self.expectation(call(">", side, 0)) for side in sides] if len(sides) > 1 else []
        if any(side.method == SIMULATION for side in own):
            drawn = solution.simulated_moments()
            return Estimate(float(drawn.mean[0]), float(drawn.mean_error[0]), SIMULATION)
        return found._replace(error=found.error + sum(side.error for side in own if side.error > _ROUGH))

    def _probability(self, event: Expr, direct: Estimate) -> Estimate:
        """Where nodes cannot follow a tail area, as in a funnel, the cdf of the quantity itself may do better."""
        found = [direct._replace(value=min(direct.value, 1.0))]
        rough = (
            direct.error > _ROUGH and direct.method in (METHODS[1], SIMULATION) and self.posterior.method == METHODS[1]
        )
        if rough and head(event) in ("<", "<=", ">", ">=") and isinstance(bound := event.args[1], Number):
            law, cdf_error, method = self.solve(event.args[0]).spread
            if not law.discrete and not law.atoms()[0].size:
                at = np.array([bound.value])
                tail = law.cdf(at) if head(event)[0] == "<" else law.sf(at)
                found.append(Estimate(float(tail[0]), float(cdf_error(at)[0]), method))
        return min(found, key=lambda estimate: estimate.error)

    def _conditional(self, subject: Expr, condition: Expr, is_event: bool) -> Estimate:
        from priorly.posterior.improper import reweighted

        self.posterior, weight = reweighted(self.posterior, condition)
        weight = call("weigh", condition, weight)
        given = self.expectation(weight)
        if not math.isfinite(given.value):
            raise QuestionError(
                "The condition has infinite measure under the improper prior, or cannot be shown not to. "
                "Bound it on both sides."
            )
        try:
            both = self.expectation(call("weigh", subject, weight))
        except ImproperError:
            raise QuestionError(
                "The condition has infinite measure: it leaves free an unknown with an improper prior. Bound that too."
            ) from None
        if not given.value > given.error:
            raise QuestionError(
                "The condition has probability 0, or too little to compute with. Widen it; in place of one value, "
                "give an interval."
            )
        value = both.value / given.value
        method = max(both.method, given.method, key=[*METHODS, SIMULATION].index)
        error = (both.error + abs(value) * given.error) / given.value if math.isfinite(value) else both.error
        return Estimate(min(value, 1.0) if is_event else value, error, method)


def _density(solution: Solution, at: float) -> Estimate:
    law, cdf_error, method = solution.spread
    if isinstance(law, Sampled):
        density, noise = law.density(at)
        return Estimate(float(density[0]), float(noise[0]), method)
    values, probabilities = law.atoms()
    if not law.discrete and (mass := float(probabilities[values == at].sum())):
        if probabilities.sum() < 1 - 1e-9:
            raise QuestionError(f"There is a point mass at {at:g}, which has no density. Ask P(... == {at:g}).")
        return Estimate(mass, 1e-14 * mass, method)
    value, median = float(np.exp(law.log_density(at))[0]), law.median
    if np.isnan(median).any():
        raise QuestionError(UNDEFINED)
    if not math.isfinite(value):
        return Estimate(value, 0.0, method)
    gap, typical = float(cdf_error(median)[0]), max(value, float(np.exp(law.log_density(median))[0]))
    error = max(10 * gap, 1e-13, 10 * law.cdf_tolerance) * (value if method == METHODS[0] else typical)
    if method != METHODS[0] and not law.discrete:
        error = max(error, _slope_error(law, at, value, gap))
    if method != METHODS[0] and (summed := solution.density(at)) and summed[1] < error:
        value, error = summed
    return Estimate(value, error, method)


@quiet
def _slope_error(law: Distribution, x: float, density: float, cdf_error: float) -> float:
    """How far a density may be off if only the cdf is vouched for: by difference quotients, at their best step."""
    low, _, high = law.bulk()[:, 0]
    steps = (high - low) * 0.5 ** np.arange(30)
    slopes = (law.cdf(x + steps) - law.cdf(x - steps)) / (2 * steps)
    # Richardson's extrapolation, whose change from the step before bounds its bias.
    slopes = (4 * slopes[1:] - slopes[:-1]) / 3
    errors = np.abs(slopes[1:] - density) + np.abs(np.diff(slopes)) + cdf_error / steps[2:]
    return float(np.nanmin(errors, initial=np.inf)) if high > low else 0.0


def as_equality(node: Node) -> Node:
    """In P(x = 3), the = compares."""
    return node._replace(kind="comparison", words=("==",)) if node.kind == "keyword" else node
