"""How well the rows of each time are predicted from earlier ones alone: the prequential score (Dawid 1984).

By the chain rule, the sum of log p(y_t | y_<t) over a stretch of time is the log evidence of the rows up to its end,
less that of the rows before it. So every unknown is integrated out anew at each step, though only the ends are fitted.
The standard error needs the evidences in between, which come from reweighting where that serves.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from priorly.analyses.order import Order
from priorly.analyses.review.leave_one_out import Loo, Scores, leave_one_out, seen_by_prior
from priorly.analyses.rows import rows_of
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import ImproperError, PriorlyError
from priorly.inference.parts import collapse
from priorly.inference.points import METHODS, SAMPLERS
from priorly.inference.work import SECOND, work_per_point
from priorly.model.cells import Values
from priorly.model.graph import Model
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.posterior.marginal import Estimate
from priorly.posterior.posterior import NOT_BRIDGED, Posterior, solve
from priorly.tables.rows import HeldRows

_STRETCHES, _LEARNT_FROM = 10, 2
"""Of the rows in order. The first few are only conditioned on, so that the score depends little on the priors."""
_MOST_ERROR = 1.0
_DRAWS, _WORK, _LEAST_ESS = (120, 1_000), SECOND, 0.2
"""From each end, as many as the work allows; and their share that must count. A log evidence between them is then good
to 0.07 where a stretch's score scatters by 1 or more, and to 0.2 where the rows are many and it scatters far more."""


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
    models = [_until(posterior.model, order, end) for end in ends]
    counts = np.searchsorted(times, ends, "right")
    try:
        last = _settled(posterior.log_integral)
        first = _fitted(models[0], posterior, counts[0])
        # Markov chains are too slow to run for each stretch, which only the standard error needs.
        inner = [] if posterior.method in SAMPLERS[1:] else list(range(1, len(ends) - 1))
        reweighted = _between(first, posterior, models) if inner and posterior.method != "exact" else {}
        logs = [reweighted.get(at) or _fitted(models[at], posterior, counts[at]).log_integral.value for at in inner]
    except Declined as refusal:
        return str(refusal)
    sizes = np.diff(counts[[0, *inner, -1]]).astype(float)
    start = first.log_integral
    scores = Scores(
        order.column, np.arange(len(sizes)), sizes, np.diff([start.value, *logs, last.value]) / sizes, 0, False
    )
    method = max(start.method, last.method, key=METHODS.index)
    method += f", ±{start.error + last.error:.1g}" * (method != "exact")
    return Loo.of([scores], method, order.column)


def _until(model: Model, order: Order, end: float) -> Model:
    factors = []
    for factor in model.factors:
        if (positions := order.of(factor)) is not None and isinstance(factor.rows, HeldRows):
            factor = factor._replace(rows=factor.rows.without_one(np.flatnonzero(order.times[positions] > end)))
        factors += [factor] if factor.rows.count or not factor.observed else []
    return model._replace(factors=tuple(factors))


def _fitted(model: Model, whole: Posterior, count: int) -> Posterior:
    """To the first `count` rows, which the model has."""
    known = f"Its first {count:,} rows"
    try:
        earlier = solve(model, seed=whole.seed)
        if not all(factor.law.proper for factor in earlier.unseen if factor not in whole.unseen):
            raise ImproperError("An unknown with an improper prior has no row yet.")
    except ImproperError:
        raise Declined(f"{known} leave the posterior improper, so they predict nothing. Give proper priors.") from None
    except PriorlyError as refusal:
        raise Declined(f"{known} have to be fitted alone. {refusal.message}") from None
    _settled(earlier.log_integral)
    return earlier


def _settled(evidence: Estimate) -> Estimate:
    if not (math.isfinite(evidence.value) and evidence.error < _MOST_ERROR):
        raise Declined(
            f"They are ratios of evidences, and {NOT_BRIDGED.reason}. Hold out the last rows, and predict them."
        )
    return evidence


@quiet
def _between(first: Posterior, last: Posterior, models: Sequence[Model]) -> dict[int, float]:
    """The log evidences of those models that draws from the first one's posterior and the last one's cover.

    Each is by importance sampling from an equal mixture of the two, whose density is known since their evidences are.
    """
    stages, rng = [collapse(model).parts for model in models], np.random.default_rng(last.seed)
    every = [*stages, *([part.collapsed for part in own.parts] for own in (first, last))]
    if len({frozenset(name for part in parts for name in part.staying) for parts in every}) > 1:
        return {}
    count = int(np.clip(_WORK / sum(2 * work_per_point(part) for parts in stages for part in parts), *_DRAWS))
    ends = [{k: v for part in own.parts for k, v in part.points.draw(count, rng).items()} for own in (first, last)]
    values = {
        name: np.vstack([np.broadcast_to(own[name], (count, own[name].shape[1])) for own in ends]) for name in ends[0]
    }
    logs = np.array([np.sum([_log_density(part, values) for part in parts], axis=0) for parts in stages])
    logs -= np.logaddexp(logs[0] - first.log_integral.value, logs[-1] - last.log_integral.value)
    ess = 1 / np.square(special.softmax(logs, axis=1)).sum(axis=1)
    covered = np.flatnonzero(ess > _LEAST_ESS * count).tolist()
    return {at: float(log_sum(logs[at])) - math.log(count) for at in covered}


def _log_density(part: Collapsed, values: Values) -> Floats:
    """Further rows may narrow the range of an unknown, outside which the formula does not hold."""
    inside = np.ones(1, dtype=bool)
    for name in part.staying:
        inside = inside & ((part.bounds[name][0] <= values[name]) & (values[name] <= part.bounds[name][1])).all(axis=1)
    return np.where(inside, part.log_density(values), -np.inf)
