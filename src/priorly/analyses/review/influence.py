"""Each prior beside the data: whether they conflict, and how many observations the prior is worth."""

from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.algebra.expression import Number
from priorly.analyses.review.residuals import ALARM
from priorly.analyses.review.sensitivity import MOST_GROUPS, is_standardised
from priorly.analyses.rows import trials
from priorly.distributions.base import Distribution
from priorly.model.graph import Factor, Quantity, names_in, unknowns_in
from priorly.model.sums import RowSum
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import Transform
from priorly.posterior.posterior import Posterior
from priorly.questions.integrals.cases import to_score
from priorly.tables.symbols import Level

_ONE_SD = float(special.ndtr(-1))
_LEAST_LEARNT = 0.1
"""A share of the prior's variance. Data that remove less cannot be told from a posterior's change of shape."""


class Influence(NamedTuple):
    name: str
    """An unknown, or the group of one that is most in conflict."""
    p_value: float
    """How often the prior would expect data to pull this far."""
    worth: float
    """In observations like these; NaN if the data say too little to tell."""
    exact: bool
    """Whether the worth comes from a conjugate update, and not from widths."""

    @property
    def conflicts(self) -> bool:
        return bool(self.p_value < ALARM)


def influences(posterior: Posterior) -> list[Influence]:
    """For each continuous unknown whose prior is proper and depends on no other."""
    return [
        _influence(posterior, prior)
        for prior in posterior.model.factors
        if not (prior.observed or prior in posterior.unseen or names_in(prior.law.expressions))
        and prior.law.proper
        and not (prior.law.discrete or prior.law.atomic or isinstance(prior.law, VectorLaw))
        and not is_standardised(prior, posterior.model)
    ]


@quiet
def _influence(posterior: Posterior, prior: Factor) -> Influence:
    (t,), parameters = unknowns_in(prior.targets), posterior.model.parameters
    level = t.index if isinstance(t.index, Level) else None
    quantity = Quantity(prior.name, t, "", level, prior.rows)
    blocks, size = posterior.blocks(quantity, MOST_GROUPS), min(quantity.size, MOST_GROUPS)
    law = prior.law.realise(lambda expr: RowSum(expr, prior.rows, parameters, t.index, quantity.size)({})[0, :size])
    bulk = np.hstack([block.quantiles((_ONE_SD, False), (0.5, False), (_ONE_SD, True)) for block in blocks])
    # On the scale where the prior is N(0, 1), it expects a posterior of variance v to be centred at N(0, 1 - v).
    lower, centre, upper = to_score(law, bulk)
    scores = np.abs(centre) / np.sqrt(np.fmax(1 - np.square((upper - lower) / 2), _LEAST_LEARNT))
    at = int(np.argmax(np.nan_to_num(scores)))
    p_value = float(-np.expm1(size * np.log1p(-2 * special.ndtr(-scores[at]))))
    steps = (step for part in posterior.parts for step in part.collapsed.steps if t.name in step.names)
    odds = next((step.prior_odds().get(t.name) for step in steps), None)
    ratio = _width_odds(law, bulk, Transform(*parameters[t.name].range)) if odds is None else odds
    worth = float(ratio[at] * _observations(posterior, t.name, quantity.size)[at])
    return Influence(quantity.labels(at + 1)[at], p_value, worth if 0 <= worth < np.inf else np.nan, odds is not None)


def _width_odds(prior: Distribution, bulk: Floats, transform: Transform) -> Floats:
    """The prior's precision over what the data add, on the scale where the unknown is unbounded."""
    before = np.diff(transform.unconstrain(prior.quantile(np.array([[_ONE_SD], [1 - _ONE_SD]]))), axis=0)[0] ** -2
    after = np.diff(transform.unconstrain(bulk[::2]), axis=0)[0] ** -2
    return np.where(after > (1 + _LEAST_LEARNT) * before, before / (after - before), np.nan)


def _observations(posterior: Posterior, name: str, size: int) -> Floats:
    """By group, the rows that bear on the unknown, directly or through others. Each trial of a Binomial is one."""
    reached, total = {name}, np.zeros(size)
    for factor in (factor for factor in posterior.model.factors if reached & set(names_in(factor.law.expressions))):
        reached.update(factor.defines)
        if factor.observed:
            index = next((u.index for u in factor.symbols if u.name == name and not isinstance(u.index, Number)), None)
            total += RowSum(trials(factor.law), factor.rows, posterior.model.parameters, index, size if index else 1)(
                {}
            )[0]
    return total
