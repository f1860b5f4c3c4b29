"""What stands right of `~`: a distribution whose arguments are expressions."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple, Protocol

import numpy as np

from priorly.algebra.complements import complements, has_link, is_of_data, log_odds, logarithm
from priorly.algebra.expression import (
    INFINITY,
    ONE,
    SYMBOLIC,
    Expr,
    Number,
    Symbol,
    add,
    call,
    evaluate,
    head,
    lift,
    substitute,
)
from priorly.algebra.operations import Operation
from priorly.algebra.separation import cancelled
from priorly.distributions.base import Distribution
from priorly.distributions.domain import INTEGER, NON_NEGATIVE, POSITIVE, Domain
from priorly.distributions.family import Family
from priorly.distributions.location_scale import LocationScale
from priorly.distributions.normal import Normal
from priorly.errors import ImproperError
from priorly.model.vectors import choose, flatten, fold, logits_of
from priorly.numerics.arrays import Value

Evaluator = Callable[[Expr], Value]
Rewriter = Callable[[Expr], Expr]

X = Symbol("x")
"""The variable of a density that is stored as an expression."""


class Condition(NamedTuple):
    """In the rows where `when` holds, `value` must lie in the domain."""

    value: Expr
    domain: Domain
    demand: str
    """What must hold, in words. In a condition on the support, it has no subject."""
    when: Expr = ONE


class Variables(Protocol):
    """Random variables, as of a `Chain`."""

    def variable(self, law: Law) -> Symbol:
        """A new one, with this law given the earlier ones."""


class Law(ABC):
    """The law of one number or, in subclasses that say so, of several."""

    name: str
    expressions: tuple[Expr, ...]
    """Every expression that the law depends on."""
    _trace: tuple[tuple[Expr, ...], Expr] | None = None
    proper = True
    drawn = True
    """Whether `represent` can draw from it. If not, an engine has to integrate it even where nothing is observed."""
    discrete = False
    atomic = False
    """Whether it puts mass on single points without living on the integers."""
    error = 0.0
    """Of its log normalising constant, where an engine has found that."""

    @property
    def estimated(self) -> bool:
        """Whether its unknown is to be fitted, as by empirical Bayes, and not given a posterior."""
        return self.name == "Estimated"

    @property
    def has_evidence(self) -> bool:
        """Whether the integral of a density with this factor means something."""
        return self.proper

    @abstractmethod
    def log_density(self, *x: Expr) -> Expr:
        """The formula, valid within the support."""

    @abstractmethod
    def map(self, rewrite: Rewriter) -> Law:
        """The same law, with each of its expressions rewritten."""

    def traced(self, x: tuple[Expr, ...]) -> Expr:
        """`log_density`, built only once for the same targets."""
        if self._trace is None or self._trace[0] != x:
            density = self.log_density(*x)
            if any(map(has_link, self.expressions)):
                density = complements(density, is_of_data)
            self._trace = x, density
        return self._trace[1]

    def realise(self, value: Evaluator) -> Distribution:
        """The distribution, given the value of each of its expressions."""
        raise ImproperError(f"{self.name} is improper, so it has no probabilities or moments before any data.")

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """Some parts of one draw, in terms of new variables of the chain."""
        return [chain.variable(self)]

    def value_of(self, target: Expr) -> Expr:
        """What the name of a target stands for."""
        return target

    def bounds(self) -> tuple[Expr, Expr]:
        return -INFINITY, INFINITY

    def includes_ends(self) -> tuple[bool, bool]:
        return True, True

    def support(self, *x: Expr) -> list[Condition]:
        conditions = [Condition(x[0], INTEGER, "must be a whole number")] if self.discrete else []
        words = (("above", "at least"), ("below", "at most"))
        for side, (end, closed) in enumerate(zip(self.bounds(), self.includes_ends(), strict=True)):
            if not (isinstance(end, Number) and math.isinf(end.value)):
                spelt = f"{end.value:.15g}" if isinstance(end, Number) else getattr(end, "name", "its bound")
                margin = end - x[0] if side else x[0] - end
                demand = f"must be {words[side][closed]} {spelt}"
                conditions.append(Condition(margin, NON_NEGATIVE if closed else POSITIVE, demand))
        return conditions

    def linked(self) -> dict[Expr, tuple[str, Expr]]:
        """For each argument that may round to an end of its domain: a link, and its value on that scale."""
        return {}

    def opaque(
        self, name: str, function: Callable[..., Value], *x: Expr, spelt: Callable[..., Expr] | None = None
    ) -> Expr:
        """A function of the realised distribution and of `x`, as an expression that nothing can take apart.

        `spelt` takes the law and `x` to the same in other operations, which gives it derivatives.
        """
        links, own = self.linked(), [expr for expr in dict.fromkeys(self.expressions) if expr.symbols]
        holders = [Symbol("argument", at) for at in range(len(own))]

        def rebuilt(arguments: Sequence[Expr]) -> Law:
            new = {e: call(links[e][0], a) if e in links else a for e, a in zip(own, arguments, strict=True)}
            return self.map(lambda expr: new.get(expr, expr))

        def compute(*values: Value) -> Value:
            given: dict[Expr, Value] = dict(zip(holders, values[len(x) :], strict=True))
            return function(law.realise(partial(evaluate, values=given)), *values[: len(x)])

        def formula(*arguments: Expr) -> Expr:
            law, at = rebuilt(arguments[len(x) :]), arguments[: len(x)]
            return spelt(law, *at) if spelt else law.traced(at)

        law = rebuilt(holders)
        operation = Operation(
            f"{name} of {self.name}", compute, formula=formula if spelt or name == "log_density" else None
        )
        arguments = [*x, *(links[e][1] if e in links else complements(e, is_of_data) for e in own)]
        return call(operation, *arguments) if arguments else Number(float(compute()))

    def method(self, name: str, x: Expr) -> Expr:
        """That of the realised distribution, such as `log_sf`."""
        return self.opaque(name, lambda distribution, at: getattr(distribution, name)(at), x)

    def log_survival(self, x: Expr) -> Expr:
        return self.method("log_sf", x)

    def expectation(self, part: int = 0) -> Expr:
        return self.opaque("mean", lambda distribution: distribution.mean)


class Named(Law):
    """A family, with its arguments in their standard form."""

    def __init__(self, family: type[Family], *arguments: Expr) -> None:
        self.family, self.expressions = family, arguments
        self.name, self.discrete = family.name, family.discrete

    def log_density(self, *x: Expr) -> Expr:
        return lift(self.family.formula(SYMBOLIC, x[0], *self.expressions))

    def log_survival(self, x: Expr) -> Expr:
        if self.family.survival_formula is None:
            return super().log_survival(x)
        inside = extreme("max", x, self.bounds()[0] - self.discrete)
        return lift(self.family.survival_formula(SYMBOLIC, inside, *self.expressions))

    def expectation(self, part: int = 0) -> Expr:
        """A symmetric law that has none is given its centre, the principal value of the integral."""
        if issubclass(self.family, LocationScale) and self.family.symmetric:
            return self.expressions[-2]
        if self.name == "NegativeBinomial":
            r, p = self.expressions
            if head(p) == "/" and p.args[0] == r and head(total := p.args[1]) == "+" and r in total.args:
                return add(*total.args[: (at := total.args.index(r))], *total.args[at + 1 :])
            if links := list(self.linked().values()):
                return r * call("exp", -links[0][1])  # 1 - p would round.
        formula = self.family.mean_formula
        return cancelled(lift(formula(SYMBOLIC, *self.expressions))) if formula else super().expectation()

    def map(self, rewrite: Rewriter) -> Law:
        return Named(self.family, *map(rewrite, self.expressions))

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """A LogNormal is drawn through its logarithm, which linear algebra can merge with other Normals."""
        if self.name != "LogNormal":
            return super().represent(parts, chain)
        return [call("exp", chain.variable(Named(Normal, *self.expressions)))]

    def linked(self) -> dict[Expr, tuple[str, Expr]]:
        last, link = self.expressions[-1], self.family.link
        if not link or is_of_data(last) or not (has_link(last) or (link == "logistic" and head(last) == "/")):
            return {}
        accurate = complements(last, is_of_data)
        value = log_odds(accurate) if link == "logistic" else logarithm(accurate)
        return {last: (link, value)} if value else {}

    def realise(self, value: Evaluator) -> Distribution:
        """An argument that has left its domain makes every result undefined."""
        links = list(self.linked().values())
        arguments = zip(
            map(value, self.expressions[: -1 if links else None]), self.family.parameters.values(), strict=False
        )
        inside = [np.where((x < domain.lower) | (x > domain.upper), np.nan, x) for x, domain in arguments]
        return self.family.from_link(value(links[0][1]), *inside) if links else self.family(*inside)

    def bounds(self) -> tuple[Expr, Expr]:
        lower, upper = self.family.bounds(*self.expressions)
        return lift(lower), lift(upper)

    def includes_ends(self) -> tuple[bool, bool]:
        return self.family.includes_ends


class Improper(Law):
    """A density, as an expression in `X`, that is not normalised."""

    proper = False
    strict: Sequence[bool] = (False, False)
    """Whether each end was written as left out."""
    joint: tuple[str, ...] = ()
    """The names of a joint density that ends with this factor. Once that is normalised, its factors are not `drawn`."""

    def __init__(
        self, name: str, kernel: Expr, lower: float = -math.inf, upper: float = math.inf, discrete: bool = False
    ) -> None:
        self.name, self.kernel, self.lower, self.upper, self.discrete = name, kernel, lower, upper, discrete
        self.expressions = tuple(symbol for symbol in kernel.symbols if symbol != X)

    def log_density(self, *x: Expr) -> Expr:
        return substitute(self.kernel, {X: x[0]})

    @property
    def has_evidence(self) -> bool:
        return not self.drawn

    def map(self, rewrite: Rewriter) -> Improper:
        law = Improper(self.name, rewrite(self.kernel), self.lower, self.upper, self.discrete)
        law.drawn, law.joint, law.error = self.drawn, self.joint, self.error
        return law

    def bounds(self) -> tuple[Expr, Expr]:
        return Number(self.lower), Number(self.upper)


class PointMass(Law):
    name = "Point"
    atomic = True

    def __init__(self, value: Expr) -> None:
        self.value, self.expressions = value, (value,)

    def log_density(self, *x: Expr) -> Expr:
        return call("log", call("==", x[0], self.value))

    def map(self, rewrite: Rewriter) -> Law:
        return PointMass(rewrite(self.value))

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.finite import Point

        return Point(value(self.value))

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        return [self.value]

    def bounds(self) -> tuple[Expr, Expr]:
        return self.value, self.value


class Categorical(Law):
    """The numbers from 1, with given probabilities."""

    name = "Categorical"
    discrete = True

    def __init__(
        self, probabilities: Sequence[Expr], labels: Sequence[str] | None = None, values: Sequence[Expr] = ()
    ) -> None:
        """`labels` says which label each number stands for, if the model does; `values`, if they are numbers."""
        self.expressions, self.labels = tuple(probabilities), labels
        self.values = values or [Number(k) for k in range(1, len(probabilities) + 1)]

    @property
    def probabilities(self) -> Sequence[Expr]:
        return self.expressions

    def log_density(self, *x: Expr) -> Expr:
        if logits := logits_of(self.expressions):
            return add(*(call("==", x[0], k) * logit for k, logit in enumerate(logits, 1))) - fold("logaddexp", logits)
        return add(*(SYMBOLIC.xlogy(call("==", x[0], k), p) for k, p in enumerate(self.expressions, 1)))

    def map(self, rewrite: Rewriter) -> Law:
        return Categorical([rewrite(p) for p in self.expressions], self.labels, self.values)

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.finite import Finite

        probabilities = np.stack(np.broadcast_arrays(*map(value, self.expressions)), axis=-1)
        return Finite(np.arange(1.0, len(self.expressions) + 1), probabilities)

    def value_of(self, target: Expr) -> Expr:
        """The target counts from 1, but where the labels are numbers, its name stands for those."""
        counts = all(value == Number(k) for k, value in enumerate(self.values, 1))
        return target if counts else flatten(choose(target - 1, self.values))[0]

    def bounds(self) -> tuple[Expr, Expr]:
        return ONE, Number(len(self.values))


def holds(condition: Condition) -> Expr:
    """The test of a condition."""
    value, domain = condition.value, condition.domain
    tests = [call("==", call("floor", value), value)] if domain.integer else []
    tests.append(call(">=" if domain.includes_lower and math.isfinite(domain.lower) else ">", value, domain.lower))
    tests.append(call("<=" if domain.includes_upper and math.isfinite(domain.upper) else "<", value, domain.upper))
    return call("where", condition.when, reduce(lambda a, b: call("and", a, b), tests), ONE)


def extreme(operation: str, a: Expr, b: Expr) -> Expr:
    """The min or max of two bounds, without those that are infinite or equal."""
    neutral = INFINITY if operation == "min" else -INFINITY
    return b if a in (neutral, b) else a if b == neutral else -neutral if -neutral in (a, b) else call(operation, a, b)
