"""Models side by side: by Bayes factors and posterior probabilities, all in logs, and by leave-one-out scores."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from priorly.analyses.compare.constants import no_bayes_factor
from priorly.analyses.order import Order
from priorly.analyses.review.leave_one_out import Loo
from priorly.analyses.review.step_ahead import predictive_score
from priorly.errors import MethodError, ModelError
from priorly.numerics.logarithms import log_sum
from priorly.posterior.marginal import Estimate
from priorly.posterior.posterior import NOT_BRIDGED, Posterior


class Contender(NamedTuple):
    """The evidence for one of the models."""

    model: str
    log_evidence: Estimate
    prior_probability: float
    log_bayes_factor: float
    """Against the model with the largest evidence."""
    log_probability: float
    error: float
    """Of `log_probability` and `log_bayes_factor`."""

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)


def weigh_models(posteriors: Sequence[Posterior], prior_odds: Sequence[float] | None) -> list[Contender]:
    """Any constants that the evidences leave open must be known to cancel."""
    given = [1] * len(posteriors) if prior_odds is None else prior_odds
    odds = np.array([own if isinstance(own, Real) else math.nan for own in np.atleast_1d(given)], dtype=float)
    if odds.shape != (len(posteriors),) or not (np.isfinite(odds) & (odds > 0)).all():
        raise ModelError(f"Prior odds are {len(posteriors)} positive numbers, one for each model, as in 3:1.")
    evidences = [_evidence(posterior, number) for number, posterior in enumerate(posteriors, 1)]
    logs, errors = np.array([evidence[:2] for evidence in evidences]).T
    factors = logs - logs.max()
    log_priors = np.log(odds) - log_sum(np.log(odds))
    log_probabilities = factors + log_priors - log_sum(factors + log_priors)
    columns = zip(
        posteriors, evidences, np.exp(log_priors), factors, log_probabilities, errors + errors.max(), strict=True
    )
    return [Contender("\n".join(p.model.echo), evidence, *map(float, numbers)) for p, evidence, *numbers in columns]


def _evidence(posterior: Posterior, number: int) -> Estimate:
    if math.isnan((evidence := posterior.log_integral).value):
        raise no_bayes_factor(number, *NOT_BRIDGED)
    if evidence.error > 1:
        raise MethodError(
            f"The log evidence of model {number} is known only to ±{evidence.error:.1g}, too roughly to compare. "
            "With counts this large, read the table into memory, or rescale them and take them as continuous."
        )
    return evidence


class Prediction(NamedTuple):
    """How well one of the models predicts each row from the others."""

    loo: Loo
    difference: float
    """From the model that predicts best."""
    difference_error: float
    """Its standard error."""


def weigh_predictions(posteriors: Sequence[Posterior], orders: Sequence[Order | str | None]) -> list[Prediction] | str:
    """Or why there are none. If one model steps through time, all are scored one step ahead."""
    known, scores = [own for own in orders if isinstance(own, Order)], []
    for other in known[1:]:
        ours, theirs = (np.unique(own.times, return_inverse=True)[1] for own in (known[0], other))
        if not np.array_equal(ours, theirs):
            return (
                f"One model steps by {known[0].column} and another by {other.column}, which order the rows "
                "differently, so their predictions do not compare. Give all the same column of times."
            )
    kind = "one-step-ahead" if any(orders) else "leave-one-out"
    for number, posterior in enumerate(posteriors, 1):
        if isinstance(loo := predictive_score(posterior, orders[number - 1] or next(iter(known), None)), str):
            return f"Model {number} has no {kind} score. {loo}"
        scores.append(loo)
    best = max(scores, key=lambda loo: loo.value)
    return [Prediction(loo, *loo.minus(best)) for loo in scores]
