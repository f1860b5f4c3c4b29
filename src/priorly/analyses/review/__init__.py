"""Whether a model fits its data, and how much its prior matters."""

from collections.abc import Sequence
from typing import NamedTuple

from priorly.analyses.order import Order, order_of
from priorly.analyses.review.influence import Influence, influences
from priorly.analyses.review.leave_one_out import Loo
from priorly.analyses.review.residuals import Check, check_residuals
from priorly.analyses.review.sensitivity import Sensitivity, sensitivity
from priorly.analyses.review.step_ahead import predictive_score
from priorly.binding.scope import Scope
from priorly.errors import QuestionError
from priorly.model.linked import Series
from priorly.model.vector_laws import VectorLaw
from priorly.posterior.answer import Answer
from priorly.posterior.posterior import Posterior


class Findings(NamedTuple):
    checks: Sequence[Check]
    unchecked: Sequence[str]
    """Why some statements have no checks, or fewer."""
    loo: Loo | str
    """Or why there are no scores."""
    sensitivity: Sensitivity
    priors: Sequence[Influence]
    is_ordered: bool = False
    """Whether the model steps through time."""


def review(posterior: Posterior, scope: Scope, answers: Sequence[Answer]) -> Findings:
    if not posterior.observations:
        raise QuestionError("Checks set a model against its observations, and this answer has none.")
    order = order_of(posterior.model, scope.data)
    checks, unchecked = check_residuals(posterior, order if isinstance(order, Order) else None)
    vectors = [own.name for own in posterior.model.factors if isinstance(own.law, VectorLaw) and not own.observed]
    unchecked += [f"The prior of {name} is that of a vector, and is not checked for conflict." for name in vectors]
    series = [own.name for own in posterior.model.factors if isinstance(own.law, Series) and not own.law.discrete]
    unchecked += [f"The prior of the start of {name} is not checked for conflict." for name in series]
    score, moves = predictive_score(posterior, order), sensitivity(posterior, scope, answers)
    return Findings(checks, unchecked, score, moves, influences(posterior), order is not None)
