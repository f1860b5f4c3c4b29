"""The estimate of a quantity that has the least expected loss."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, Number, Symbol, call, substitute
from priorly.binding.declared import Binding
from priorly.binding.scope import Scope
from priorly.errors import NotationError, PriorlyError, QuestionError
from priorly.inference.points import METHODS
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.posterior.asking import Question, roughest
from priorly.posterior.marginal import Block, Estimate, Marginal
from priorly.posterior.names import knows, respelt
from priorly.posterior.posterior import Posterior
from priorly.posterior.replicates import question_scope
from priorly.wording import listing

_LOSSES = (
    "Give squared, absolute, 0-1, the costs of a unit too low and too high, as in 3:1, or an expression with one new "
    "name for the estimate, as in (p - a)^2 / p."
)
_SYNONYMS = {"quadratic": "squared", "zero-one": "0-1", "0/1": "0-1", "0–1": "0-1"}
_LEVELS = [1e-4, 0.01, *np.linspace(0.05, 0.95, 13).tolist(), 0.99, 1 - 1e-4]
"""Of the quantiles that are tried first."""
_MOST_VALUES, _MOST_WIDENINGS = 40, 12
_STEPS = {METHODS[0]: 1e-4, METHODS[1]: 3e-3}
"""In widths of the posterior, for the slope and curvature of an expected loss. Draws need a long one."""
_STEP_OF_DRAWS = 0.25


class BayesEstimate(NamedTuple):
    name: str
    loss: str
    estimate: Estimate
    """NaN if there is none: under squared loss without a mean, or under 0-1 loss where the density is level."""
    expected_loss: Estimate
    remark: str | None = None


def bayes_estimate(posterior: Posterior, scope: Scope, text: str, loss: str) -> BayesEstimate:
    """`loss` is squared, absolute, 0-1, the costs of each unit too low and too high, or an expression."""
    node, kind = respelt(parse_question(text), scope), _SYNONYMS.get(loss.strip(), loss.strip())
    question = Question(posterior, question_scope(posterior, scope, node))
    expr = question.bind(node)
    block = Block(lambda: [text], question.solve(expr), 1)
    law = Marginal(block)
    if kind == "squared":
        mean = Estimate(law.mean if math.isfinite(law.mean) else math.nan, law.error, law.method)
        if math.isnan(block.moments.sd_error[0]):
            return BayesEstimate(text, loss, mean, Estimate(math.nan, math.nan, law.method))
        variance, error = (law.sd * law.sd, 2 * law.sd * law.error) if math.isfinite(law.sd) else (math.inf, 0.0)
        return BayesEstimate(text, loss, mean, Estimate(variance, error, law.method))
    if kind == "0-1":
        value, error, remark, mass = question.mode(block.solved)
        missed = question.expectation(call("!=", expr, value)) if mass else Estimate(1.0, 0.0, law.method)
        return BayesEstimate(text, loss, Estimate(value, error, law.method), missed, remark)
    if kind != "absolute" and ":" not in kind:
        risk = _Risk(posterior, scope, loss)
        best, least, remark = _least(cache(risk.expected), law)
        risk.refuse_if_not_for(text, expr, least)
        return BayesEstimate(text, loss, best, least, remark)
    low, high = _costs(kind)
    value, error = law.quantile(low / (low + high)), law.quantile_error(low / (low + high))
    expected = question.expectation(call("max", low * (expr - value), high * (value - expr)))
    return BayesEstimate(text, loss, Estimate(value, error, law.method), expected)


def _costs(loss: str) -> tuple[float, float]:
    try:
        low, high = (1.0, 1.0) if loss == "absolute" else map(float, loss.split(":"))
    except ValueError:
        low = high = math.nan
    if not (0 < low < math.inf and 0 < high < math.inf):
        raise QuestionError(f"There is no loss {loss}. {_LOSSES}")
    return low, high


class _Risk:
    """A loss of the user's own: an expression in which the one name that the model lacks is the estimate."""

    def __init__(self, posterior: Posterior, scope: Scope, text: str) -> None:
        try:
            node = parse_question(text)
        except NotationError as error:
            error.message += f" {_LOSSES}"
            raise
        new = sorted({name.word for name in _names(node) if _is_new(name, scope)})
        if len(new) != 1 or node.kind == "name":
            found = f" The model lacks {listing(new)}." if len(new) > 1 else ""
            raise QuestionError(f"There is no loss {text}.{found} {_LOSSES}")
        scope, self._guess, self._text = scope.copied(), Symbol(new[0]), text
        scope.bindings[new[0]] = Binding(self._guess)
        node = respelt(node, scope)
        self._question = Question(posterior, question_scope(posterior, scope, node))
        self._loss = self._question.bind(node)
        if len(self._loss.symbols) < 2:
            raise QuestionError(f"The loss {text} holds no unknown. {_LOSSES}")

    def expected(self, value: float, other: float | None = None) -> Estimate:
        """Of an estimate; or less that of another, since the difference has a far smaller error than either."""
        loss = self._at(Number(value))
        return self._mean(loss if other is None else loss - self._at(Number(other)))

    def refuse_if_not_for(self, name: str, quantity: Expr, least: Estimate) -> None:
        """Knowing the quantity must be worth something, or the loss is that of another."""
        knowing = self._mean(self._at(quantity))
        if knowing.value > least.value + 4 * (knowing.error + least.error):
            raise QuestionError(
                f"The loss {self._text} is not least where {self._guess.name} is {name}, so it is no loss for {name}. "
                "Write it in that quantity, or give the choices as actions."
            )

    def _at(self, estimate: Expr) -> Expr:
        return substitute(self._loss, {self._guess: estimate})

    def _mean(self, loss: Expr) -> Estimate:
        try:
            return self._question.expectation(loss)
        except QuestionError:  # The loss is undefined, as it is where it takes the log of a negative estimate.
            return Estimate(math.nan, math.nan, self._question.posterior.method)


def _names(node: Node) -> list[Node]:
    """Without labels, which stand in an index or in `next`."""
    if node.kind == "name":
        return [node]
    children = () if node.kind == "index" or node.callee == "next" else node.children[node.kind == "call" :]
    return [name for child in children for name in _names(child)]


def _is_new(name: Node, scope: Scope) -> bool:
    """θ_1 may be a part of θ, but θ_hat is none."""
    try:
        meant = respelt(name, scope)
        if meant.kind == "index":
            scope.scalar(meant)
    except PriorlyError:
        return True
    return meant.kind == "name" and not knows(meant.word, scope)


def _least(expected: Callable[..., Estimate], law: Marginal) -> tuple[Estimate, Estimate, str | None]:
    """The best of some quantiles and likely values, or of points beyond them, is refined by Brent's method."""
    from scipy.optimize import minimize_scalar

    def risk(value: float) -> float:
        return math.inf if math.isnan(found := expected(float(value)).value) else found

    spread = law.block.solved.spread.law
    tried = [float(own[0]) for own in law.block.quantiles(*((level, False) for level in _LEVELS))]
    width = (tried[-4] - tried[3]) / 2 or tried[-1] - tried[0] or 1.0
    values, masses = (own[0] for own in spread.atoms())
    tried += values[np.argsort(-masses)[:_MOST_VALUES]].tolist() * (spread.discrete or masses.size <= _MOST_VALUES)
    if spread.discrete and tried[-4] - tried[3] < _MOST_VALUES:
        tried += np.arange(law.quantile(0.01), law.quantile(0.99))[: 2 * _MOST_VALUES].tolist()
    tried = sorted(set(tried))
    for widening in range(_MOST_WIDENINGS + 1):
        at = int(np.argmin(risks := list(map(risk, tried))))
        if not math.isfinite(risks[at]) or widening == _MOST_WIDENINGS:
            raise QuestionError(
                "No estimate has the least expected loss: "
                + ("that is infinite or undefined for all" if risks[at] == math.inf else "it falls without end")
                + ". A loss is large for a bad estimate, and must have a mean."
            )
        if 0 < at < len(tried) - 1:
            break
        beyond = tried[at] + (width * 4**widening) * (1 if at else -1)
        tried = sorted([*tried, beyond])
        if risk(beyond) == risks[at] and not at:
            at = 1
            break
    best, step = tried[at], width * _STEPS.get(expected(tried[at]).method, _STEP_OF_DRAWS)
    bounds = (tried[at - 1] - best) / width, (tried[min(at + 1, len(tried) - 1)] - best) / width
    with np.errstate(all="ignore"):
        moved = minimize_scalar(
            lambda t: risk(best + width * t), bounds=bounds, options={"xatol": (step / width) ** 2 / 100, "maxiter": 50}
        ).x
    best = min(best, float(best + width * moved), key=risk)
    loss, slope = expected(best), expected(best + step, best - step)
    bend = risk(best - step) + risk(best + step) - 2 * loss.value
    # Newton's step, from the slope and its error; at a kink or a jump, less than the step itself.
    error = step * (abs(slope.value) + slope.error) / (2 * bend) if 0 < bend < math.inf else step
    alike = [own for own in tried if abs(own - best) > 10 * error and risk(own) <= loss.value + 4 * loss.error]
    alike = [own for own in alike if (gap := expected(own, best)).value <= 2 * gap.error + 1e-12 * abs(loss.value)]
    if len(alike) >= len(tried) - 1 and not spread.discrete:
        raise QuestionError("Every estimate has the same expected loss. For the mode, give the loss 0-1.")
    error = max([error, *(abs(own - best) for own in alike if loss.method != METHODS[0])])
    remark = f"The expected loss is as low at {listing([f'{own:.6g}' for own in alike], 3)}." if alike else None
    return Estimate(best, error, roughest(loss, slope)), loss, remark
