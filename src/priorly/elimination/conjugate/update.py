"""Integrating out one unknown, or one for each group, by adding the kernels of its prior and its children.

No normalising constant is written down. By Bayes' rule the integral equals prior × likelihood / posterior at any one
point, and the families' own densities keep their digits where differences of log-gamma functions would not.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, call, evaluate
from priorly.distributions.base import Distribution
from priorly.elimination.bounds import Bounds, largest
from priorly.elimination.conjugate.kernel import Logarithm, Statistic, find_kernel
from priorly.elimination.conjugate.recognition import Coefficients, GammaPower, NormalKernel, Shape, TwoEnds, recognise
from priorly.elimination.step import Conditional, Declined, Piece, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.accuracy import cancels, steady_log_density
from priorly.model.built_laws import Mixed
from priorly.model.cells import Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Parameter, Unknown, is_known, names_in, ranges_in, unknowns_in
from priorly.model.laws import Law, PointMass, X
from priorly.model.sums import RowSum, total_of
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.logarithms import log_sum


class Source(NamedTuple):
    """One factor's part in the kernel."""

    factor: Factor
    t: Unknown
    coefficients: dict[Statistic, Expr]
    """In one row."""
    sums: dict[Statistic, RowSum]
    log_density: RowSum


class Component(NamedTuple):
    """One component of the prior; a prior that is no mixture has one. A point mass has no shape."""

    log_weight: RowSum
    prior: Source
    shape: Shape | None
    value: RowSum | None = None


class Outcome(NamedTuple):
    """By point and group."""

    log_marginal: Floats
    law: Distribution
    coefficients: Coefficients


class Update(Step):
    """`extra` names statistics whose coefficients another step will hand in."""

    def __init__(
        self,
        name: str,
        pieces: Sequence[Piece],
        parameters: Mapping[str, Parameter],
        bounds: Bounds,
        extra: Collection[Statistic] = (),
    ) -> None:
        self.name, self.names, self.bounds, self.parameters = name, [name], bounds, parameters
        self.size, self.plate = parameters[name].size, parameters[name].plate
        if parameters[name].discrete:
            raise Declined(f"{name} is discrete")
        (self.prior,) = [piece.factor for piece in pieces if name in piece.factor.defines]
        if len(self.prior.targets) > 1:
            raise Declined(f"{name} is part of a vector")
        self.given: list[str] = []
        self.left: list[Piece] = []
        self.children: list[Source] = []
        self._sums: list[RowSum] = []
        for piece in pieces:
            if piece.factor is self.prior:
                if piece.expr != self.prior.log_density and names_in(self.prior.law.expressions):
                    raise Declined(f"the prior of {name} is already part of another step")
            elif piece.holds([name]):
                self._add_child(piece)
            else:
                self.left.append(piece)
        law = self.prior.law
        mixture = zip(law.weights, law.components, strict=True) if isinstance(law, Mixed) else [(ONE, law)]
        statistics = [*extra, *(statistic for child in self.children for statistic in child.sums)]
        self.components = [self._component(weight, component, statistics) for weight, component in mixture]
        self.given = [other for other in dict.fromkeys(self.given) if other != name]
        self.cells = self.size * 8 + sum(row_sum.cells for row_sum in self._sums)
        self.delicate = [Piece(self.prior, self.prior.log_density)]
        if not extra:
            self.verify(trial_point(self.given, parameters), {})

    def _sum(self, expr: Expr, factor: Factor, t: Unknown) -> RowSum:
        self.given += names_in([expr])
        self._sums.append(RowSum(expr, factor.rows, self.parameters, t.index, self.size))
        return self._sums[-1]

    def _source(self, factor: Factor, t: Unknown, coefficients: dict[Statistic, Expr], log_density: Expr) -> Source:
        sums = {statistic: self._sum(coefficient, factor, t) for statistic, coefficient in coefficients.items()}
        return Source(factor, t, coefficients, sums, self._sum(log_density, factor, t))

    def _add_child(self, piece: Piece) -> None:
        factor = piece.factor
        t, *others = (unknown for unknown in unknowns_in([piece.expr]) if unknown.name == self.name)
        if others:
            raise Declined(f"{factor.name} depends on more than one {self.name} in a row")
        coefficients, own, rest = find_kernel(piece.expr, t, ranges_in(self.parameters, factor.rows))
        if factor.unknowns == [self.name] and cancels(factor, bool(names_in(self.prior.law.expressions))):
            own, rest = steady_log_density(factor), ZERO
        self.children.append(self._source(factor, t, coefficients, own))
        self.left.append(Piece(factor, rest))

    def _component(self, weight: Expr, law: Law, statistics: Sequence[Statistic]) -> Component:
        prior, (t,) = self.prior, unknowns_in(self.prior.targets)
        log_weight = self._sum(call("log", weight), prior, t)
        if isinstance(law, PointMass):
            return Component(log_weight, self._source(prior, t, {}, ZERO), None, self._sum(law.value, prior, t))
        lower, upper = law.bounds()
        if not (is_known(lower) and is_known(upper)):
            raise Declined(f"the bounds of {self.name} depend on other unknowns")
        lowers = np.maximum(self.bounds.lower, largest(lower, prior.rows, t.index, self.size))
        uppers = np.minimum(self.bounds.upper, -largest(-upper, prior.rows, t.index, self.size))
        if (lowers >= uppers).any():
            raise Declined(f"the data rule out a component of the prior of {self.name}")
        own_range = self.parameters[self.name]._replace(range=(float(lowers.min()), float(uppers.max())))
        ranges = ranges_in({**self.parameters, self.name: own_range}, prior.rows)
        found = find_kernel(law.log_density(t), t, ranges).coefficients
        shape = recognise(list(dict.fromkeys([*found, *statistics])), lowers, uppers, self.name)
        coefficients = {s: found.get(s, ZERO) + isinstance(s, Logarithm) for s in shape.statistics}
        log_density = law.method("log_density", t) if law.proper else law.log_density(t)
        return Component(log_weight, self._source(prior, t, coefficients, log_density), shape)

    def _coefficients(self, component: Component, values: Values, extra: Coefficients) -> Coefficients:
        sources = [component.prior, *self.children]
        return {
            s: total_of((source.sums[s] for source in sources if s in source.sums), values) + extra.get(s, 0.0)
            for s in (component.shape.statistics if component.shape else ())
        }

    @property
    def is_plain(self) -> bool:
        """Whether its posterior is one whole Normal, Beta or power of a Gamma."""
        shape = self.components[0].shape
        whole = isinstance(shape, NormalKernel | GammaPower | TwoEnds) and not np.any(shape.is_cut())
        return whole and len(self.components) == 1

    def coefficients(self, values: Values, extra: Coefficients) -> Coefficients:
        """Of the posterior's kernel, under the prior's first component."""
        return self._coefficients(self.components[0], values, extra)

    def verify(self, values: Values, extra: Coefficients) -> None:
        """Refuse a kernel that cannot be integrated, and decline one that only its bounds make integrable."""
        for component in self.components:
            if component.shape is None:
                continue
            with np.errstate(all="ignore"):
                divergent = component.shape.diverges(self._coefficients(component, values, extra))
            for side, (diverges, cut) in enumerate(zip(divergent, component.shape.is_cut(), strict=True)):
                if (diverges & ~cut).any():
                    if self.given and component.prior.factor.law.proper:
                        raise Declined(f"its integral is infinite at some values of {', '.join(self.given[:4])}")
                    at = int(np.argmax(np.broadcast_to(diverges & ~cut, (1, self.size))))
                    plate, end = self.parameters[self.name].plate, self.bounds[side][at]
                    label = self.name if plate is None else f"{self.name}[{plate.levels[at]}]"
                    raise ImproperError(
                        f"The posterior is improper: its mass is infinite as {label} goes to {end:g}, because the "
                        f"data do not make up for the improper prior. Give {self.name} a proper prior, or add data.",
                        self.prior.place,
                    )
            if any(diverges.any() for diverges in divergent):
                raise Declined(f"the kernel of {self.name} can be integrated only thanks to its bounds")

    def outcomes(self, values: Values, extra: Coefficients) -> list[Outcome]:
        """For each component of the prior, its weight times its marginal likelihood, and its posterior."""
        outcomes = []
        with np.errstate(all="ignore"):
            for component in self.components:
                coefficients = self._coefficients(component, values, extra)
                if component.shape is None:
                    from priorly.distributions.point import Point

                    assert component.value is not None
                    anchor = component.value(values)
                    law: Distribution = Point(anchor)
                    log_height = np.where((anchor < self.bounds.lower) | (anchor > self.bounds.upper), np.inf, 0.0)
                else:
                    law, anchor = component.shape.law(coefficients)
                    divergent = np.logical_or(*component.shape.diverges(coefficients))
                    log_height = law.log_density(anchor)
                    log_height = np.where(divergent, -np.inf, np.where(np.isfinite(log_height), log_height, np.inf))
                at = {**values, self.name: anchor}
                log_joint = total_of((source.log_density for source in (component.prior, *self.children)), at)
                log_joint = log_joint + sum(c * evaluate(s.of(X), {X: anchor}) for s, c in extra.items())
                log_marginal = np.where(np.isinf(log_height), -log_height, log_joint - log_height)
                outcomes.append(Outcome(component.log_weight(values) + log_marginal, law, coefficients))
        return outcomes

    def log_marginal(self, values: Values, extra: Coefficients | None = None) -> Floats:
        terms = [outcome.log_marginal for outcome in self.outcomes(values, extra or {})]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.logaddexp.reduce(np.broadcast_arrays(*terms)).sum(axis=1))

    def law(self, values: Values, extra: Coefficients | None = None) -> Distribution:
        """The posterior given the values, by point and group."""
        if len(self.components) == 1 and (shape := self.components[0].shape):
            with np.errstate(all="ignore"):
                return shape.law(self._coefficients(self.components[0], values, extra or {}))[0]
        from priorly.distributions.mixture import Mixture

        outcomes = self.outcomes(values, extra or {})
        log_weights = np.array(np.broadcast_arrays(*(outcome.log_marginal for outcome in outcomes)))
        with np.errstate(invalid="ignore"):
            return Mixture([outcome.law for outcome in outcomes], list(log_weights - log_sum(log_weights, axis=0)))

    def prior_mean(self, values: Values) -> Floats:
        """Of a proper prior, by point and group."""
        rows, (t,) = self.prior.rows, unknowns_in(self.prior.targets)
        return self.prior.law.realise(lambda expr: RowSum(expr, rows, self.parameters, t.index, self.size)(values)).mean

    def prior_share(self, values: Values, extra: Coefficients) -> Floats:
        """The weight of the prior's mean in the posterior's, by point and group; NaN if that is no weighted average."""
        component, *others = self.components
        if others or component.shape is None or any(cut.any() for cut in component.shape.is_cut()):
            return np.full((1, self.size), np.nan)
        before = {statistic: total(values) for statistic, total in component.prior.sums.items()}
        with np.errstate(all="ignore"):
            return component.shape.worth(before) / component.shape.worth(self._coefficients(component, values, extra))

    def shrinkage(self, values: Values) -> dict[str, Floats]:
        return {self.name: self.prior_share(values, {})[0]}

    def condition(self, values: Values) -> Conditional:
        law = self.law(values)
        return Independent(self.name, lambda groups: law[:, groups])


class Independent(Conditional):
    """One unknown, whose law by point and group is made for the groups asked for."""

    def __init__(self, name: str, law: Callable[[Integers], Distribution]) -> None:
        self.names, self.law = [name], law

    def marginal(self, name: str, groups: Integers) -> Distribution:
        return self.law(groups)

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return [chain.variable(self.law(groups))]
