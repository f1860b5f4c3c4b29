"""Whether a model fits its data, and how much its prior matters."""

from collections.abc import Sequence
from typing import NamedTuple

from priorly.analyses.review.influence import Influence, influences
from priorly.analyses.review.leave_one_out import Loo, leave_one_out
from priorly.analyses.review.residuals import Check, check_residuals
from priorly.analyses.review.sensitivity import Sensitivity, sensitivity
from priorly.binding.scope import Scope
from priorly.errors import QuestionError
from priorly.model.vector_laws import VectorLaw
from priorly.posterior.asking import Answer
from priorly.posterior.posterior import Posterior


class Findings(NamedTuple):
    checks: Sequence[Check]
    unchecked: Sequence[str]
    """Why some statements have no checks, or fewer."""
    loo: Loo | str
    """Or why there are no scores."""
    sensitivity: Sensitivity
    priors: Sequence[Influence]


def review(posterior: Posterior, scope: Scope, answers: Sequence[Answer]) -> Findings:
    if not posterior.observations:
        raise QuestionError("Checks set a model against its observations, and this answer has none.")
    checks, unchecked = check_residuals(posterior)
    vectors = [own.name for own in posterior.model.factors if isinstance(own.law, VectorLaw) and not own.observed]
    unchecked += [f"The prior of {name} is that of a vector, and is not checked for conflict." for name in vectors]
    return Findings(
        checks, unchecked, leave_one_out(posterior), sensitivity(posterior, scope, answers), influences(posterior)
    )
