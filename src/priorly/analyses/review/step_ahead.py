"""How well the rows of each time are predicted from earlier ones alone: the prequential score (Dawid 1984).

By the chain rule, the sum of log p(y_t | y_<t) over a stretch of time is the log evidence of the rows up to its end,
less that of the rows before it. So every unknown is integrated out anew at each step, though only the ends are fitted.
"""

import math

import numpy as np

from priorly.analyses.order import Order
from priorly.analyses.review.leave_one_out import Loo, Scores, leave_one_out, seen_by_prior
from priorly.analyses.rows import rows_of
from priorly.errors import ImproperError, PriorlyError
from priorly.inference.points import METHODS, SAMPLERS
from priorly.posterior.marginal import Estimate
from priorly.posterior.posterior import NOT_BRIDGED, Posterior, solve
from priorly.tables.rows import HeldRows

_STRETCHES, _LEARNT_FROM = 10, 2
"""Of the rows in order. The first few are only conditioned on, so that the score depends little on the priors."""
_MOST_ERROR = 1.0


def predictive_score(posterior: Posterior, order: Order | str | None) -> Loo | str:
    """The kind that suits the rows, or why there is none."""
    return leave_one_out(posterior) if order is None else order if isinstance(order, str) else _ahead(posterior, order)


def _ahead(posterior: Posterior, order: Order) -> Loo | str:
    for reason in [seen_by_prior(posterior), *map(rows_of, posterior.observations)]:
        if isinstance(reason, str):
            return reason
    placed = [own for own in map(order.of, posterior.observations) if own is not None]
    times = np.sort(order.times[np.concatenate(placed)])
    times = times[~np.isnan(times)]
    ends = np.unique(times[(np.arange(_LEARNT_FROM, _STRETCHES + 1) * len(times) - 1) // _STRETCHES])
    if len(ends) < 2:
        return f"Nearly all rows have the same {order.column}, so there are none to predict from earlier ones."
    # Markov chains are too slow to run for each stretch, which only the standard error needs.
    ends = ends[[0, -1]] if posterior.method in SAMPLERS[1:] else ends
    evidences: list[Estimate] = []
    for end in ends[::-1]:
        known = f"Its first {np.searchsorted(times, end, 'right'):,} rows"
        try:
            evidences.insert(0, _evidence_until(posterior, order, end) if evidences else posterior.log_integral)
        except ImproperError:
            return f"{known} leave the posterior improper, so they predict nothing. Give proper priors."
        except PriorlyError as refusal:
            return f"{known} have to be fitted alone. {refusal.message}"
        if not (math.isfinite(evidences[0].value) and evidences[0].error < _MOST_ERROR):
            return f"They are ratios of evidences, and {NOT_BRIDGED.reason}. Hold out the last rows, and predict them."
    sizes = np.diff(np.searchsorted(times, ends, "right")).astype(float)
    scores = Scores(
        order.column, np.arange(len(sizes)), sizes, np.diff([own.value for own in evidences]) / sizes, 0, False
    )
    method = max((own.method for own in evidences), key=METHODS.index)
    method += f", ±{evidences[0].error + evidences[-1].error:.1g}" * (method != "exact")
    return Loo.of([scores], method, order.column)


def _evidence_until(posterior: Posterior, order: Order, end: float) -> Estimate:
    factors = []
    for factor in posterior.model.factors:
        if (positions := order.of(factor)) is not None and isinstance(factor.rows, HeldRows):
            factor = factor._replace(rows=factor.rows.without_one(np.flatnonzero(order.times[positions] > end)))
        factors += [factor] if factor.rows.count or not factor.observed else []
    earlier = solve(posterior.model._replace(factors=tuple(factors)), seed=posterior.seed)
    if not all(factor.law.proper for factor in earlier.unseen if factor not in posterior.unseen):
        raise ImproperError("An unknown with an improper prior has no row yet.")
    return earlier.log_integral
