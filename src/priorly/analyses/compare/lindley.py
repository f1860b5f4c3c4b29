"""Lindley's paradox: the Bayes factor of a point null, as the prior of the alternative widens, beside the p-value."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.algebra.calculus import zeros
from priorly.algebra.expression import ZERO, Expr, Number, evaluate, head, substitute
from priorly.algebra.printing import spell
from priorly.algebra.products import tidy
from priorly.analyses.compare.constants import same
from priorly.binding.implied_priors import range_of_use
from priorly.distributions.base import Distribution
from priorly.distributions.beta import Beta
from priorly.distributions.gamma import Gamma
from priorly.distributions.location_scale import LocationScale, Scaled
from priorly.distributions.normal import Normal
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import PriorlyError
from priorly.inference.parts import independent
from priorly.inference.points import SAMPLERS
from priorly.model.graph import Factor, Model, Unknown, names_in
from priorly.model.laws import Improper, Law, Named
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.posterior import Posterior, solve
from priorly.progress import stage

_WIDENINGS = (0.001, 0.01, 0.1, 10, 100, 1000)
_WIDENINGS_OF_CHAINS = (0.1, 10)
"""Each is another run of the Markov chains."""
_MOST_FITTED = 30
"""Unknowns. With more, a side remark would cost more than the comparison."""


class Width(NamedTuple):
    prior: str
    width: float
    """The length of the prior's central 68% interval, halved: its sd, if it is Normal."""
    log_bayes_factor: float
    """For the null."""
    given: bool
    """Whether this is the prior that the model has."""
    error: float
    """Of `log_bayes_factor`."""


class Lindley(NamedTuple):
    null: int
    """Which model is the null, from 0."""
    name: str
    value: float
    p_value: float
    """Two-sided, from the likelihood ratio and its chi-squared limit; NaN if that does not apply."""
    widths: list[Width]
    given: list[str]
    """The other unknowns that the prior depends on. The widths are for a value of 1."""


def find_paradox(posteriors: Sequence[Posterior]) -> Lindley | None:
    """The table, if there are two models and one is the other with an unknown fixed."""
    for at in (0, 1) if len(posteriors) == 2 else ():
        null, alternative = posteriors[at], posteriors[1 - at]
        if found := _fixed_unknown(null.model, alternative.model):
            prior, value = found
            statistic = _likelihood_ratio_statistic(null.model, alternative.model, prior.name, value)
            p_value, widths = float(special.chdtrc(1, statistic)), _widths(null, alternative, prior, value)
            return Lindley(at, prior.name, value, p_value, widths, names_in(prior.law.expressions))
    return None


def _fixed_unknown(null: Model, alternative: Model) -> tuple[Factor, float] | None:
    extra = [name for name in alternative.parameters if name not in null.parameters]
    if len(extra) != 1 or len(alternative.parameters) != len(null.parameters) + 1:
        return None
    prior, t = next(f for f in alternative.factors if extra[0] in f.defines), Unknown(extra[0])
    if prior.targets != (t,) or prior.law.discrete or prior.law.atomic or prior.data or not prior.law.proper:
        return None
    rivals = {factor.name: factor.law for factor in null.factors}
    pairs = [(factor.law, rivals.get(factor.name)) for factor in alternative.factors if factor is not prior]
    arguments: list[tuple[Expr, Expr]] = []
    for law, rival in pairs:
        if rival is None or (law.name, len(law.expressions)) != (rival.name, len(rival.expressions)):
            return None
        arguments += zip(law.expressions, rival.expressions, strict=True)
    for value in dict.fromkeys([*(v for a, b in arguments for v in _opposite(t, a, b)), Number(0), Number(1)]):
        if all(same(substitute(a, {t: value}), b) for a, b in arguments):
            return prior, value.value
    return None


def _opposite(t: Unknown, expr: Expr, rival: Expr) -> list[Number]:
    """The numbers that could stand in the rival where the unknown stands in the expression."""
    if t not in expr.symbols:
        return []
    if isinstance(rival, Number):
        return [root for root in zeros(expr, t, lambda _: None, rival) or [] if isinstance(root, Number)]
    alike = head(expr) == head(rival) and len(expr.args) == len(rival.args)
    return [value for a, b in zip(expr.args, rival.args, strict=True) for value in _opposite(t, a, b)] if alike else []


@quiet
def _widths(null: Posterior, alternative: Posterior, prior: Factor, value: float) -> list[Width]:
    """Those that can be solved."""

    def row(law: Law, posterior: Posterior) -> Width:
        ours, theirs = null.log_integral, posterior.log_integral
        width, given = _half_width(_realised(law)), posterior is alternative
        return Width(_describe(law), width, ours.value - theirs.value, given, ours.error + theirs.error)

    rows, own = [row(prior.law, alternative)], _realised(prior.law)
    widenings = _WIDENINGS_OF_CHAINS if alternative.method in SAMPLERS[1:] else _WIDENINGS
    with stage("trying other priors") as progress:
        for at, widening in enumerate(widenings):
            progress.done = at / len(widenings)
            if (law := _widened(prior.law, own, value, widening)) and 0 < _half_width(_realised(law)) < math.inf:
                with suppress(PriorlyError):
                    rows.append(row(law, solve(_with_prior(alternative.model, prior, law), seed=alternative.seed)))
    return sorted((row for row in rows if not math.isnan(row.log_bayes_factor)), key=lambda row: row.width)


def _with_prior(model: Model, prior: Factor, law: Law) -> Model:
    realised = _realised(law)
    parameter = model.parameters[prior.name]._replace(range=(float(realised.lower), float(realised.upper)))
    factors = tuple(factor._replace(law=law) if factor is prior else factor for factor in model.factors)
    return model._replace(factors=factors, parameters={**model.parameters, prior.name: parameter})


def _realised(law: Law) -> Distribution:
    """With any other unknowns set to 1."""
    return law.realise(lambda expr: evaluate(expr, dict.fromkeys(expr.symbols, np.float64(1))))


def _describe(law: Law) -> str:
    if isinstance(law, Named) and names_in(law.expressions):
        pairs = zip(law.family.parameters, law.expressions, strict=True)
        return f"{law.name}({', '.join(f'{key}={spell(tidy(value))}' for key, value in pairs)})"
    return _realised(law).describe() or law.name


def _half_width(law: Distribution) -> float:
    ends: Floats = law.quantile(special.ndtr([-1.0, 1.0]))
    return float(ends[1] - ends[0]) / 2


def _widened(law: Law, own: Distribution, value: float, widening: float) -> Law | None:
    """A prior on the same range, centred on the null and so many times as wide; None if there is no such."""
    lower, upper = float(own.lower), float(own.upper)
    sd = np.float64(f"{widening * _half_width(own):.2g}")
    if isinstance(law, Named) and issubclass(law.family, LocationScale):
        *shapes, _, scale = law.expressions
        return Named(law.family, *shapes, Number(value), scale * widening)
    if names_in(law.expressions):
        return None
    if (lower, upper) == (0, 1) and 0 < value < 1:
        worth = float(value * (1 - value) / sd**2 - 1)
        # No sd exceeds that of the two ends, towards which a smaller worth keeps moving the mass.
        worth = worth if worth > 0 else min(2 / widening, 1)
        return Named(Beta, Number(value * worth), Number((1 - value) * worth))
    if (lower, upper) == (0, math.inf) and value > 0:
        return (
            Named(Gamma, Number((value / sd) ** 2), Number(value / sd**2))
            if sd <= value
            else Named(Gamma, Number(1), Number(1 / sd))
        )
    if (lower, upper) == (-math.inf, math.inf):
        return Named(Normal, Number(value), Number(sd))
    if isinstance(law, Named) and lower == value == 0 and issubclass(law.family, Scaled):
        return Named(law.family, *law.expressions[:-1], law.expressions[-1] * widening)
    return None


def _likelihood_ratio_statistic(null: Model, alternative: Model, name: str, value: float) -> float:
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
