"""The classical test of a point null, for comparison."""

import math

import numpy as np

from priorly.algebra.expression import ZERO
from priorly.binding.implied_priors import range_of_use
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import PriorlyError
from priorly.inference.parts import independent
from priorly.model.graph import Model, names_in
from priorly.model.laws import Improper

_MOST_FITTED = 30
"""Unknowns. With more, a side remark would cost more than the comparison."""


def likelihood_ratio_statistic(null: Model, alternative: Model, name: str, value: float) -> float:
    """Twice the gain in maximum log likelihood, over all values that the likelihood allows, whatever the prior does.

    It is NaN where its chi-squared limit fails: if the null is on a boundary, or the unknown moves a support.
    """
    lower, upper = range_of_use(name, [c for factor in alternative.factors for c in factor.requirements])
    if not lower < value < upper or any(name in names_in(factor.law.bounds()) for factor in alternative.factors):
        return math.nan
    freed = {**alternative.parameters, name: alternative.parameters[name]._replace(range=(lower, upper))}
    try:
        return max(2 * (_maximum(alternative._replace(parameters=freed)) - _maximum(null)), 0.0)
    except (Declined, PriorlyError):
        return math.nan


def _maximum(model: Model) -> float:
    """Scalars lose their priors and are maximised over. Unknowns with a prior that holds others are integrated out."""
    from priorly.inference.maximum import maximise

    parameters, factors, fitted = dict(model.parameters), [], []
    for factor in model.factors:
        if not factor.observed and len(factor.targets) == 1 and not factor.data and not factor.law.discrete:
            factor = factor._replace(law=Improper("Estimated", ZERO, *parameters[factor.name].range), restrictions=())
            fitted.append(factor.name)
        factors.append(factor)
    total = 0.0
    for part in independent(factors):
        own = [name for factor in part for name in factor.defines if name in fitted]
        collapsed = Collapsed(part, parameters, own)
        if set(collapsed.staying) != set(own) or len(own) > _MOST_FITTED:
            raise Declined("the likelihood cannot be maximised")
        values = maximise(collapsed, own, collapsed.log_density).values if own else {}
        total += float(np.max(collapsed.log_density(values)))
    return total
