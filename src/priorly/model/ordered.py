"""Vectors in ascending order, and the ordered categories that such cutpoints divide a latent scale into."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise

import numpy as np
from scipy import special

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Number, Symbol, add, call, evaluate
from priorly.algebra.separation import assemble, separate
from priorly.distributions.base import Distribution
from priorly.distributions.domain import POSITIVE
from priorly.errors import ModelError, QuestionError
from priorly.model.built_laws import Bounded
from priorly.model.laws import Categorical, Condition, Evaluator, Law, Rewriter, Variables, extreme
from priorly.model.vector_laws import VectorLaw

MAX_ORDERED = 50
LINKS = {"OrderedLogistic": "logistic", "OrderedProbit": "Phi"}
_LEAST_CHANCE, _TOLERANCE = 1e-10, 1e-9
_SCORES = np.linspace(-9, 9, 361)
"""Of the knots. The mass beyond them is within the tolerance of the least chance."""
_HALVINGS = 5


class Ordered(VectorLaw):
    """Independent parts, given that they ascend, which has the log probability `log_chance`."""

    name = "Ordered"

    def __init__(self, parts: Sequence[Law], alike: bool, log_chance: float) -> None:
        self.parts, self.alike, self.log_chance, self.size = tuple(parts), alike, log_chance, len(parts)
        self.expressions = tuple(dict.fromkeys(expr for part in parts for expr in part.expressions))
        self.proper, self.drawn = all(part.proper for part in parts), alike

    def log_density(self, *x: Expr) -> Expr:
        densities = (part.log_density(own) for part, own in zip(self.parts, x, strict=True))
        return add(*densities, *(call("log", call("<", a, b)) for a, b in pairwise(x))) - self.log_chance

    def map(self, rewrite: Rewriter) -> Law:
        return Ordered([part.map(rewrite) for part in self.parts], self.alike, self.log_chance)

    def part_bounds(self, part: int) -> tuple[Expr, Expr]:
        lowers, uppers = zip(*(own.bounds() for own in self.parts), strict=True)
        return reduce(partial(extreme, "max"), lowers[: part + 1]), reduce(partial(extreme, "min"), uppers[part:])

    def support(self, *x: Expr) -> list[Condition]:
        own = [condition for part, value in zip(self.parts, x, strict=True) for condition in part.support(value)]
        return own + [Condition(b - a, POSITIVE, "must ascend") for a, b in pairwise(x)]

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """Given one order statistic, the draws above it are independent, with their law truncated there."""
        if not self.drawn:
            raise QuestionError(
                "There are no new draws from an Ordered whose parts differ. Give them one distribution."
            )
        found: dict[int, Expr] = {}
        for last, part in pairwise([-1, *sorted(parts)]):
            base = Bounded(self.parts[0], found[last], INFINITY) if found else self.parts[0]
            found[part] = chain.variable(_Ranked(base, part - last - 1, self.size - part - 1))
        return [found[part] for part in parts]

    def non_centred(self, chain: Variables) -> list[Expr]:
        """The first part, and the steps between parts, whose ranges are fixed."""
        values: list[Expr] = []
        for at, part in enumerate(self.parts):
            lower, upper = self.part_bounds(at)
            if not at and (lower, upper) == part.bounds() and not (lower.symbols or upper.symbols):
                values.append(chain.variable(part))
                continue
            if at:
                lower = values[-1] if lower == self.part_bounds(at - 1)[0] else call("max", values[-1], lower)
            step = OrderedStep(part, lower, upper, -self.log_chance * (at == 1))
            values.append(step.value_of(chain.variable(step)))
        return values


class OrderedStep(Law):
    """A value between two ends, as its distance from the finite one, or as its share of the way if both are.

    The density is that of the value, with the Jacobian, and integrates to 1 only together with the other steps.
    """

    name = "a step of Ordered"

    def __init__(self, base: Law, lower: Expr, upper: Expr, constant: float) -> None:
        self.base, self.lower, self.upper, self.constant = base, lower, upper, constant
        self.expressions, self.proper = (*base.expressions, lower, upper), base.proper
        self._share = lower != -INFINITY and upper != INFINITY

    def value_of(self, target: Expr) -> Expr:
        if self._share:
            return self.lower * (1 - target) + self.upper * target
        return self.lower + target if self.upper == INFINITY else self.upper - target

    def log_density(self, *x: Expr) -> Expr:
        jacobian = call("log", self.upper - self.lower) if self._share else ZERO
        return self.base.log_density(self.value_of(x[0])) + jacobian + self.constant

    def method(self, name: str, x: Expr) -> Expr:
        return self.log_density(x) if name == "log_density" else super().method(name, x)

    def map(self, rewrite: Rewriter) -> Law:
        return OrderedStep(self.base.map(rewrite), rewrite(self.lower), rewrite(self.upper), self.constant)

    def bounds(self) -> tuple[Expr, Expr]:
        return ZERO, ONE if self._share else INFINITY

    def realise(self, value: Evaluator) -> Distribution:
        """With the density normalised."""
        from priorly.distributions.affine import Affine
        from priorly.distributions.truncated import Truncated

        lower, upper = value(self.lower), value(self.upper)
        origin, unit = (upper, -1.0) if self.lower == -INFINITY else (lower, upper - lower if self._share else 1.0)
        return Affine(Truncated(self.base.realise(value), lower, upper), -origin / unit, 1 / unit)


class _Ranked(Law):
    """The draw that has so many others below it, and so many above."""

    name = "an order statistic"

    def __init__(self, base: Law, below: int, above: int) -> None:
        self.base, self.below, self.above, self.expressions = base, below, above, base.expressions

    def log_density(self, *x: Expr) -> Expr:
        return self.method("log_density", x[0])

    def map(self, rewrite: Rewriter) -> Law:
        return _Ranked(self.base.map(rewrite), self.below, self.above)

    def bounds(self) -> tuple[Expr, Expr]:
        return self.base.bounds()

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.extreme import OrderStatistic

        return OrderStatistic(self.base.realise(value), self.below, self.above)


def log_chance_of_ascent(laws: Sequence[Distribution]) -> float:
    """G(x), the chance that the first k ascend and end below x, is the integral of that for k - 1 under the kth law.

    The integrals are by Romberg's method, between knots at the quantiles of all the laws.
    """
    knots = np.unique([law.quantile(special.ndtr(_SCORES).clip(max=1 - 2**-53)) for law in laws])
    knots = np.unique([*knots, *(end for law in laws for end in (float(law.lower), float(law.upper)))])
    knots, row = knots[np.isfinite(knots)], list[float]()
    for halving in range(1, _HALVINGS + 1):
        x = np.interp(np.arange((len(knots) - 1) * 2**halving + 1) / 2**halving, np.arange(len(knots)), knots)
        below = laws[0].cdf(x)
        for law in laws[1:]:
            masses = np.where((cdf := law.cdf(x))[1:] < 0.5, np.diff(cdf), -np.diff(law.sf(x)))
            below = np.append(0.0, np.cumsum(masses * (below[1:] + below[:-1]) / 2))
        row, earlier = [below[-1] * (1 + law.sf(x[-1]))], row
        for order, rough in enumerate(earlier, 1):
            row.append(row[-1] + (row[-1] - rough) / (4**order - 1))
        if earlier and row[-1] > _LEAST_CHANCE and abs(row[-1] - earlier[-1]) < _TOLERANCE * row[-1]:
            return math.log(row[-1])
    if not row[-1] > _LEAST_CHANCE:
        raise ModelError("These distributions almost never ascend. List them from the lowest to the highest.")
    raise ModelError("The chance that these distributions ascend cannot be computed. Give all the parts the same one.")


class Ordinal(Categorical):
    """P(y ≤ k) = F(c[k] - eta), for the logistic or the Normal F."""

    def __init__(
        self, name: str, eta: Expr, cutpoints: Sequence[Expr], labels: Sequence[str] | None, values: Sequence[Expr]
    ) -> None:
        self.name, self.eta, self.cutpoints, self.labels = name, eta, tuple(cutpoints), labels
        self.expressions = (eta, *cutpoints)
        self.values = values or [Number(k) for k in range(1, len(cutpoints) + 2)]

    @property
    def probabilities(self) -> Sequence[Expr]:
        """With no logarithm of a gap between cutpoints, which an integral would take for a pole."""
        factors = (self._factors(Number(k)) for k in range(1, len(self.values) + 1))
        return [call("exp", tails) * call("where", is_inner, gap, 1) for tails, is_inner, gap in factors]

    def log_density(self, *x: Expr) -> Expr:
        tails, is_inner, gap = self._factors(x[0])
        return tails + (call("weigh", is_inner, call("log", gap)) if self.cutpoints[1:] else ZERO)

    def _factors(self, x: Expr) -> tuple[Expr, Expr, Expr]:
        """F(u) - F(l) = F(u) F(-l) (1 - r), where r is the odds of F at l over those at u. No factor cancels.

        These are the log of the first two, whether the category has both cutpoints, and the third.
        The category picks its cutpoints by indicators. At an end, the missing one has a finite stand-in.
        """
        cuts, link = self.cutpoints, LINKS[self.name]
        has_upper, has_lower = call("<=", x, len(cuts)), call(">", x, 1)

        def picked(*options: Expr) -> Expr:
            return add(*(call("==", x, k) * option for k, option in enumerate(options, 1)))

        def log_cdf(z: Expr) -> Expr:
            return call("log", call(link, z))

        upper, lower = picked(*cuts, cuts[-1] + 1) - self.eta, picked(cuts[0] - 1, *cuts) - self.eta
        if link == "logistic":
            log_ratio = -picked(ONE, *(difference(b, a) for a, b in pairwise(cuts)), ONE)
        else:
            log_ratio = log_cdf(lower) - log_cdf(upper) + log_cdf(-upper) - log_cdf(-lower)
        tails = has_upper * log_cdf(upper) + has_lower * log_cdf(-lower)
        return tails, has_upper * has_lower, -call("expm1", log_ratio)

    def map(self, rewrite: Rewriter) -> Law:
        return Ordinal(self.name, rewrite(self.eta), [rewrite(c) for c in self.cutpoints], self.labels, self.values)

    def realise(self, value: Evaluator) -> Distribution:
        given: dict[Expr, object] = {Symbol("argument", at): value(e) for at, e in enumerate(self.expressions)}
        eta, *cutpoints = given
        return Categorical(Ordinal(self.name, eta, cutpoints, None, ()).probabilities).realise(
            partial(evaluate, values=given)
        )


def difference(a: Expr, b: Expr) -> Expr:
    """a - b, without the terms that they share."""
    return assemble(separate(a - b, (a - b).symbols, lambda _: None))
