"""The estimate of a quantity that has the least expected loss."""

import math
from typing import NamedTuple

from priorly.algebra.expression import call
from priorly.binding.scope import Scope
from priorly.errors import QuestionError
from priorly.notation.parser import parse_question
from priorly.posterior.asking import Question
from priorly.posterior.marginal import Block, Estimate, Marginal
from priorly.posterior.posterior import Posterior
from priorly.posterior.replicates import question_scope


class BayesEstimate(NamedTuple):
    name: str
    loss: str
    estimate: Estimate
    """NaN if every estimate has an infinite expected squared loss, and the quantity has no mean."""
    expected_loss: Estimate


def bayes_estimate(posterior: Posterior, scope: Scope, text: str, loss: str) -> BayesEstimate:
    """`loss` is squared, absolute, or the costs of each unit too low and too high, as in 3:1."""
    node = parse_question(text)
    question = Question(posterior, question_scope(posterior, scope, node))
    expr = question.bind(node)
    block = Block(lambda: [text], question.solve(expr), 1)
    law = Marginal(block)
    if loss == "squared":
        mean = Estimate(law.mean if math.isfinite(law.mean) else math.nan, law.error, law.method)
        if math.isnan(block.moments.sd_error[0]):
            return BayesEstimate(text, loss, mean, Estimate(math.nan, math.nan, law.method))
        variance, error = (law.sd**2, 2 * law.sd * law.error) if math.isfinite(law.sd) else (math.inf, 0.0)
        return BayesEstimate(text, loss, mean, Estimate(variance, error, law.method))
    low, high = _costs(loss)
    value, error = law.quantile(low / (low + high)), law.quantile_error(low / (low + high))
    expected = question.expectation(call("max", low * (expr - value), high * (value - expr)))
    return BayesEstimate(text, loss, Estimate(value, error, law.method), expected)


def _costs(loss: str) -> tuple[float, float]:
    try:
        low, high = (1.0, 1.0) if loss == "absolute" else map(float, loss.split(":"))
    except ValueError:
        low = high = math.nan
    if not (0 < low < math.inf and 0 < high < math.inf):
        raise QuestionError(
            f"There is no loss {loss}. Give squared, absolute, or the costs of a unit too low and too high, as in 3:1."
        )
    return low, high
