"""Bayes' theorem, value by value, for an unknown with few values: prior × likelihood / evidence = posterior.

The likelihood of a value is the probability, or the density, of all the data given that value, with the other unknowns
integrated out. So it is the posterior times the evidence, over the prior. All four are kept as logarithms.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import call, evaluate
from priorly.algebra.ranges import EVERYTHING
from priorly.errors import ImpossibleError, PriorlyError
from priorly.inference.parts import independent
from priorly.inference.points import SAMPLERS
from priorly.model.built_laws import Mixed
from priorly.model.graph import Factor, Quantity, Restriction
from priorly.model.laws import Categorical
from priorly.posterior.normalising import log_evidence_of
from priorly.posterior.posterior import Posterior, solve

MOST_VALUES, MOST_BOXES = 12, 4
_ROUGH, _LOST = 1e-6, 0.3
"""Relative errors: beyond the first a probability is computed again, and beyond the second it has no digit."""
_LOG_TINY = -600
"""Below this, underflow may have taken some of a probability's terms."""


class Logarithm(NamedTuple):
    """Its error is the relative error of the number. Both are NaN if the number is too small to be estimated."""

    log: float
    error: float

    def times(self, other: "Logarithm", power: int = 1) -> "Logarithm":
        return Logarithm(self.log + power * other.log, self.error + other.error)


_UNKNOWN = Logarithm(math.nan, math.nan)


class Hypothesis(NamedTuple):
    value: float | str
    prior: Logarithm
    likelihood: Logarithm
    product: Logarithm
    posterior: Logarithm

    @property
    def label(self) -> str:
        return self.value if isinstance(self.value, str) else f"{self.value:.12g}"


class BayesBox(NamedTuple):
    name: str
    rows: list[Hypothesis]
    total: Logarithm
    """Of the products: the evidence."""
    relative: bool
    """Whether the evidence is undefined, and so the likelihoods are scaled to a largest of 1."""
    method: str


def bayes_boxes(posterior: Posterior) -> list[BayesBox]:
    """One for each single unknown that has few values, a proper prior and data; none if there are many such."""
    seen = [f for f in posterior.model.factors if not (f.observed or any(f is own for own in posterior.unseen))]
    few = [(factor, values) for factor in seen if len(values := _values(posterior, factor)) > 1]
    if posterior.is_prior or not 0 < len(few) <= MOST_BOXES or not any(f.observed for f in posterior.model.factors):
        return []
    boxes = []
    for factor, values in few:
        with suppress(PriorlyError):  # The prior may be improper, or beyond the methods where the posterior is not.
            boxes.append(_box(posterior, factor, values))
    return boxes


def _values(posterior: Posterior, factor: Factor) -> list[float]:
    law, parameter = factor.law, posterior.model.parameters[factor.defines[0]]
    if len(factor.targets) > 1 or parameter.plate is not None:
        return []
    if isinstance(law, Mixed) and len(law.points) == len(law.components):
        known = not any(point.value.symbols for point in law.points)
        values = sorted({float(evaluate(point.value, {})) for point in law.points}) if known else []
        return values if len(values) <= MOST_VALUES else []
    lower, upper = parameter.range
    return np.arange(lower, upper + 1.0).tolist() if parameter.discrete and upper - lower < MOST_VALUES else []


def _box(after: Posterior, factor: Factor, values: list[float]) -> BayesBox:
    priors = {value: prior for value in values if (prior := _chance(after.prior, factor, value)).log > -math.inf}
    chances = _posterior_chances(after, factor, list(priors))
    if evidence := after.log_evidence:
        total = Logarithm(evidence.value, evidence.error)
    else:
        total = Logarithm(-float(np.nanmax([chances[value].log - priors[value].log for value in priors])), 0.0)
    rows = []
    for value, prior in priors.items():
        product = chances[value].times(total)
        rows.append(Hypothesis(_label(factor, value), prior, product.times(prior, -1), product, chances[value]))
    return BayesBox(factor.name, rows, total, evidence is None, after.method)


def _label(factor: Factor, value: float) -> float | str:
    law = factor.law
    if not (isinstance(law, Categorical) and law.labels):
        return value
    label, number = law.labels[int(value) - 1], float(evaluate(law.values[int(value) - 1], {}))
    with suppress(ValueError):
        return number if float(label) == number else label
    return label


def _chance(posterior: Posterior, factor: Factor, value: float) -> Logarithm:
    found = posterior.solve(Quantity("", call("==", factor.targets[0], value))).moments(with_sd=False)
    chance, error = float(found.mean[0]), float(found.mean_error[0])
    return Logarithm(math.log(chance), error / chance) if chance > 0 else Logarithm(-math.inf, 0.0)


def _posterior_chances(posterior: Posterior, factor: Factor, values: list[float]) -> dict[float, Logarithm]:
    """A value that underflows, or is lost beside the others, is weighed against the best one. That takes a fit of each,
    which is not asked of a sampler.
    """
    chances = {value: _chance(posterior, factor, value) for value in values}
    ranges = {name: own.range for part in posterior.parts for name, own in part.collapsed.parameters.items()}
    lower, upper = ranges.get(factor.defines[0], EVERYTHING)
    best = max(chances, key=chances.__getitem__)
    others = [value for value in values if value != best and lower <= value <= upper]
    rough = [value for value in others if chances[value].log < _LOG_TINY or chances[value].error > _ROUGH]
    sampled = {own.place for part in posterior.parts if part.method in SAMPLERS for own in part.collapsed.factors}
    scale = _UNKNOWN
    if rough and factor.place not in sampled:
        scale = chances[best].times(_joint(posterior, factor, best), -1)
    for value in rough:
        again = _joint(posterior, factor, value).times(scale) if math.isfinite(scale.log) else _UNKNOWN
        usable = [own for own in (again, chances[value]) if own.error < _LOST and (own is again or own.log > _LOG_TINY)]
        chances[value] = min(usable, key=lambda own: own.error, default=_UNKNOWN)
    return chances


def _joint(posterior: Posterior, factor: Factor, value: float) -> Logarithm:
    """The evidence of the statements that are linked to the unknown, with the unknown restricted to this value.

    The model keeps its form, so it needs no sum over the rows that a saved fit lacks.
    """
    model = posterior.prior.model
    linked = next(group for group in independent(model.factors) if any(own.defines == factor.defines for own in group))
    gap = factor.targets[0] - value
    held = factor._replace(restrictions=(*factor.restrictions, Restriction(gap, False), Restriction(-gap, False)))
    factors = tuple(held if own.defines == factor.defines else own for own in linked)
    try:
        parts = solve(model._replace(factors=factors), seed=posterior.seed).parts
    except ImpossibleError:
        return Logarithm(-math.inf, 0.0)
    except PriorlyError:
        return _UNKNOWN
    return Logarithm(*log_evidence_of(parts))
