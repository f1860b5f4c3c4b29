"""Units for the unknowns that may be too wide for JAGS.

Its slice sampler starts with steps of 1 and widens them slowly, so that draws 1e7 wide come out too narrow. Its
conjugate samplers find a slope by adding 1 to an unknown, which rounding can lose. Neither gives a warning. A unit that
is too large costs only a few more evaluations, so the widths here err on that side.
"""

import numpy as np

from priorly.algebra import matrices
from priorly.algebra.expression import ONE, Expr, head, substitute
from priorly.analyses.rows import cells_at
from priorly.distributions.base import Distribution
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.graph import Factor, Model, names_in
from priorly.model.laws import Improper, Law, Named
from priorly.model.vector_laws import MultivariateNormal, VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import Transform

_TOO_WIDE = 1e5
_DECADES = np.log(10.0) * np.arange(-30, 31, 2)[:, None]


class Units:
    def __init__(self, model: Model) -> None:
        self._largest = _largest_observations(model)
        self._typical: dict[str, Floats] = {}
        for prior in (factor for factor in model.factors if not factor.observed):
            self._typical |= dict.fromkeys(prior.defines, self._centre(prior, prior.law)[None])

    def _realised(self, prior: Factor, law: Law) -> Distribution:
        cells = cells_at(prior)
        return law.realise(lambda expr: cells.evaluate(expr, self._typical)[0])

    @quiet
    def _centre(self, prior: Factor, law: Law) -> Floats:
        """By group, a central value of a prior or a part of one, given those of its parents.

        Beside a bound it is the likeliest order of magnitude, since the median of a vague Gamma is 1e-298.
        """
        if isinstance(law, VectorLaw | Improper):
            return np.ones(1)
        own = self._realised(prior, law)
        if own.discrete or law.atomic or not (transform := Transform(own.lower, own.upper)).logarithmic:
            return own.median
        u = np.vstack([transform.unconstrain(own.median), _DECADES + np.zeros(own.batch)])
        logs = np.nan_to_num(
            own.log_density(transform.constrain(u)) + transform.log_slope(u), nan=-np.inf, posinf=-np.inf
        )
        return transform.constrain(np.take_along_axis(u, logs.argmax(axis=0)[None], 0)[0])

    @quiet
    def of_number(self, prior: Factor, law: Law) -> tuple[float, Floats]:
        """The unit, and by group a starting value."""
        own, x = self._realised(prior, law), self._centre(prior, law)
        width = np.fmin(own.quantile(0.75) - own.quantile(0.25), np.minimum(x - own.lower, own.upper - x))
        # The data can widen a prior that has a heavy tail or unknown arguments as far as they like.
        if (np.isinf(own.upper) & np.isfinite(own.tail_indices[1])).any() or names_in(law.expressions):
            width = np.fmax(width, np.minimum(self._largest[prior.defines[0]], own.upper - own.lower))
        # A scale that starts too small can hold its groups together for ever.
        return _unit(width), np.fmax(x, own.lower + width / 2)

    def apart(self, prior: Factor, law: Law, level: float, size: int) -> Floats:
        """By group, a start at a quantile, since parts that JAGS starts equal leave no room between them."""
        return np.broadcast_to(self._realised(prior, law).quantile(0.45 + level / 10), size)

    def of_vector(self, prior: Factor, law: MultivariateNormal) -> float:
        covariance, cells = matrices.inverse(law.matrix) if law.is_precision else law.matrix, cells_at(prior)
        return _unit(np.sqrt([cells.evaluate(row[at], self._typical).max() for at, row in enumerate(covariance)]))


def _unit(widths: Floats) -> float:
    """A power of ten, or 1 if that will serve."""
    widest = widths.max(where=np.isfinite(widths), initial=1)
    return float(f"1e{np.ceil(np.log10(widest)):.0f}") if widest >= _TOO_WIDE else 1.0


def _largest_observations(model: Model) -> dict[str, float]:
    """By unknown, among those whose units it may share: not as a shape, nor within a link function or an exponent."""
    largest = dict.fromkeys(model.parameters, 0.0)
    for factor in reversed(model.factors):
        ends = [end for target in factor.targets if factor.observed for end in factor.rows.range(target)]
        size = max(map(abs, [*ends, *(largest[name] for name in factor.defines)]))
        for name in names_in(substitute(expr, _without_links) for expr in _without_shapes(factor.law)):
            largest[name] = max(largest[name], size)
    return largest


def _without_links(node: Expr) -> Expr | None:
    return ONE if head(node) in ("exp", "logistic", "Phi") or (head(node) == "^" and node.args[1].symbols) else None


def _without_shapes(law: Law) -> list[Expr]:
    if isinstance(law, Bounded | Censored):
        return _without_shapes(law.base)
    if isinstance(law, Mixed):
        return [expr for part in law.components for expr in _without_shapes(part)]
    names = law.family.parameters if isinstance(law, Named) else [""] * len(law.expressions)
    return [expr for name, expr in zip(names, law.expressions, strict=True) if name not in ("shape", "df", "power")]
