"""Conditional probabilities under improper priors, as ratios of weighted expectations under proper ones."""

import copy
import math
from collections.abc import Sequence

from priorly.algebra.calculus import kinks, zeros
from priorly.algebra.expression import ONE, Expr, Number, Symbol, call
from priorly.distributions.cauchy import Cauchy
from priorly.distributions.lomax import Lomax
from priorly.distributions.uniform import Uniform
from priorly.model.built_laws import Bounded
from priorly.model.graph import Factor, Unknown
from priorly.model.laws import Improper, Law, Named
from priorly.posterior.posterior import Posterior
from priorly.questions.new_draws import Draw
from priorly.questions.paths import PathStep
from priorly.tables.symbols import Datum


def reweighted(posterior: Posterior, condition: Expr) -> tuple[Posterior, Expr]:
    """Proper priors for the unknowns of a condition, and the weight that restores the improper ones."""
    unseen, weight, behind = [], ONE, _behind(condition, posterior.unseen)
    for factor in posterior.unseen:
        law, own = factor.law, [u for u in behind if u.name in factor.defines]
        if own and isinstance(law, Improper) and not (law.expressions or law.discrete):
            stand_in, shape = _stand_in(law, _boundaries(condition, own[0]))
            factor = factor._replace(law=stand_in)
            for unknown in own:
                weight = weight * call("exp", law.log_density(unknown) - shape.log_density(unknown))
        unseen.append(factor)
    proper = copy.copy(posterior)
    proper.unseen = unseen
    return proper, weight


def _behind(condition: Expr, unseen: Sequence[Factor]) -> list[Unknown]:
    """The unknowns of a condition, and those that they and its new draws depend on."""
    found: dict[Symbol, None] = {}
    pending = [*condition.symbols]
    while pending:
        found[symbol := pending.pop()] = None
        priors = [f.law for f in unseen if symbol.name in f.defines]
        laws = [symbol.law] if isinstance(symbol, Draw | PathStep) else priors
        pending += [s for law in laws for expr in law.expressions for s in expr.symbols if s not in found]
    return [u for u in found if isinstance(u, Unknown) and not isinstance(u.index, Datum)]


def _boundaries(condition: Expr, unknown: Unknown) -> list[float]:
    """Where the condition may begin or end. They only place the stand-in, so any that are missed cost no accuracy."""
    shown = [unknown] if unknown in condition.symbols else condition.symbols
    places = [x for t in shown for switch in kinks(condition, t) for x in zeros(switch, t, lambda _: None) or []]
    return [x.value for x in places if isinstance(x, Number) and math.isfinite(x.value)] or [0.0]


def _stand_in(law: Improper, boundaries: list[float]) -> tuple[Law, Law]:
    """A law with the same support and heavy tails, and one whose density is proportional to it there."""
    lower, upper = law.bounds()
    least, most = min(boundaries), max(boundaries)
    if math.isfinite(law.upper - law.lower):
        whole = Named(Uniform, lower, upper)
    elif law.lower == 0:
        whole = Named(Lomax, ONE, Number(abs(most) or 1.0))
    else:
        whole = Named(Cauchy, Number(least / 2 + most / 2), Number(most - least or 1.0))
    return whole if whole.bounds() == law.bounds() else Bounded(whole, lower, upper), whole
