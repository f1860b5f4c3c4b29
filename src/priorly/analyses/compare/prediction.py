"""Leave-one-out scores of several models, against the best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from priorly.analyses.review.leave_one_out import Loo, leave_one_out
from priorly.posterior.posterior import Posterior


class Prediction(NamedTuple):
    """How well one of the models predicts each row from the others."""

    loo: Loo
    difference: float
    """From the model that predicts best."""
    difference_error: float
    """Its standard error."""


def weigh_predictions(posteriors: Sequence[Posterior]) -> list[Prediction] | str:
    """Or why there are none."""
    scores = []
    for number, posterior in enumerate(posteriors, 1):
        if isinstance(loo := leave_one_out(posterior), str):
            return f"Model {number} has no leave-one-out score. {loo}"
        scores.append(loo)
    best = max(scores, key=lambda loo: loo.value)
    return [Prediction(loo, *loo.minus(best)) for loo in scores]
