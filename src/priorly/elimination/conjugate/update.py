"""Integrating out one unknown, or one for each group, by adding the kernels of its prior and its children.

No normalising constant is written down. By Bayes' rule the integral equals prior × likelihood / posterior at any one
point, and the families' own densities keep their digits where differences of log-gamma functions would not.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, Number, call, substitute
from priorly.distributions.base import Distribution
from priorly.elimination.bounds import Bounds, largest
from priorly.elimination.conjugate.kernel import LOG, Logarithm, Source, Statistic, find_kernel
from priorly.elimination.conjugate.recognition import Coefficients, Component, GammaPower, recognise
from priorly.elimination.step import Conditional, Declined, Piece, Predictor, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.accuracy import cancels, steady_log_density
from priorly.model.built_laws import Mixed
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Parameter, Unknown, is_known, names_in, ranges_in, unknowns_in
from priorly.model.laws import Law, PointMass
from priorly.model.sums import RowSum, total_of
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.tables.symbols import Column

_CELLS_OF_A_DENSITY = 8
"""The work of a family's own density, which keeps all its digits."""
_CANCELLED = 1e-12
"""What is left of a coefficient once a row is taken out is rounding error, if it is a smaller share than this."""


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
        if name in names_in(self.prior.law.expressions):
            raise Declined(f"the groups of {name} depend on each other")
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
        self.cells = self.size * len(self.components) * _CELLS_OF_A_DENSITY + sum(
            row_sum.cells for row_sum in self._sums
        )
        self.delicate = [Piece(self.prior, self.prior.log_density)]
        self.truncated = [name] if len(self.components) == 1 and not self.is_plain else []
        self._cells = CellValues({})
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
        alone = factor.unknowns == [self.name] or (factor.long_count and piece.expr == factor.log_density)
        if alone and cancels(factor, bool(names_in(self.prior.law.expressions))):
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

    def _coefficients(
        self, component: Component, values: Values, extra: Coefficients, on: Arithmetic = NUMPY
    ) -> Coefficients:
        sources = [component.prior, *self.children]
        return {
            s: total_of((source.sums[s] for source in sources if s in source.sums), values, on) + extra.get(s, 0.0)
            for s in (component.shape.statistics if component.shape else ())
        }

    @property
    def is_plain(self) -> bool:
        """Whether its posterior is one whole Normal, Beta or power of a Gamma."""
        shape = self.components[0].shape
        return len(self.components) == 1 and shape is not None and shape.is_plain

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

    @quiet
    def _log_marginals(self, values: Values, extra: Coefficients, on: Arithmetic) -> list[Value]:
        """For each component of the prior, its weight times its marginal likelihood, by point and group."""
        terms, xp = [], on.xp
        for component in self.components:
            if component.shape is None:
                assert component.value is not None
                anchor = component.value(values, on)
                log_ordinate = xp.where((anchor < self.bounds.lower) | (anchor > self.bounds.upper), np.inf, 0.0)
            else:
                anchor, log_ordinate = component.shape.ordinate(self._coefficients(component, values, extra, on), on)
            at = {**values, self.name: anchor}
            log_joint = total_of((source.log_density for source in (component.prior, *self.children)), at, on)
            log_joint = log_joint + self._kernel_at(extra, anchor, on)
            log_marginal = xp.where(xp.isinf(log_ordinate), -log_ordinate, log_joint - log_ordinate)
            terms.append(component.log_weight(values, on) + log_marginal)
        return terms

    def _kernel_at(self, coefficients: Coefficients, t: Value, on: Arithmetic = NUMPY) -> Value:
        unknown = Unknown(self.name)
        return sum(c * self._cells.evaluate(s.of(unknown), {self.name: t}, on) for s, c in coefficients.items())

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY, extra: Coefficients | None = None) -> Value:
        return reduce(on.xp.logaddexp, self._log_marginals(values, extra or {}, on)).sum(axis=1)

    @quiet
    def _law(self, component: Component, values: Values, extra: Coefficients) -> Distribution:
        if component.shape:
            return component.shape.law(self._coefficients(component, values, extra))
        from priorly.distributions.finite import Point

        assert component.value is not None
        return Point(component.value(values))

    def law(self, values: Values, extra: Coefficients) -> Distribution:
        """The posterior given the values, by point and group."""
        laws = [self._law(component, values, extra) for component in self.components]
        if len(laws) == 1 and self.components[0].shape:
            return laws[0]
        from priorly.distributions.mixture import Mixture

        log_weights = np.array(np.broadcast_arrays(*self._log_marginals(values, extra, NUMPY)))
        with np.errstate(invalid="ignore"):
            return Mixture(laws, list(log_weights - log_sum(log_weights, axis=0)))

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
        law = self.law(values, {})
        return Independent(self.name, lambda groups: law[:, groups])

    def prior_odds(self) -> dict[str, Floats]:
        if self.given or not self.is_plain:
            return {}
        counts = all(isinstance(child.coefficients.get(LOG), Number) for child in self.children)
        if counts and isinstance(self.components[0].shape, GammaPower):
            share = self.components[0].prior.sums[LOG]({}) / self.coefficients({}, {})[LOG]
        else:
            share = self.prior_share({}, {})
        return {} if np.isnan(share).any() else {self.name: (share / (1 - share))[0]}

    def leave_one_out(self, factor: Factor) -> Predictor | None:
        return partial(self.predict_rows, factor, factor.log_density, {}, {}) if self.is_plain else None

    def predict_rows(
        self,
        factor: Factor,
        log_density: Expr,
        extra: Coefficients,
        own_extra: Coefficients,
        cells: CellValues,
        values: Values,
    ) -> Floats:
        """By Bayes' rule at one value t: the row's density, times the posterior without it over that with it.

        `own_extra` is each row's part in what another step adds to the kernel.
        """
        source, shape = next(child for child in self.children if child.factor is factor), self.components[0].shape
        assert shape is not None
        groups = cells.positions(source.t.index) if source.t.index else np.zeros(1, dtype=np.intp)
        whole = {s: c[:, groups if c.shape[1] > 1 else [0]] for s, c in self.coefficients(values, extra).items()}
        own = {s: cells.evaluate(source.coefficients.get(s, ZERO), values) + own_extra.get(s, 0.0) for s in whole}
        without, t = {s: c - own[s] for s, c in whole.items()}, shape.anchor(whole, np)
        by_row, size = Unknown(" t", place := Column(" place")), len(next(iter(cells.keys.values())))
        logs = CellValues({**cells.keys, place: np.arange(size, dtype=float)}).evaluate(
            substitute(log_density, {source.t: by_row}), {**values, by_row.name: np.broadcast_to(t, (len(t), size))}
        )
        logs = logs + self._kernel_at(own_extra, t) + shape.whole(without).log_density(t)
        improper = shape.diverges({s: c * (np.abs(c) > _CANCELLED * np.abs(whole[s])) for s, c in without.items()})
        return np.where(np.logical_or(*improper), np.nan, logs - shape.whole(whole).log_density(t))


class Independent(Conditional):
    """One unknown, whose law by point and group is made for the groups asked for."""

    def __init__(self, name: str, law: Callable[[Integers], Distribution]) -> None:
        self.names, self.law = [name], law

    def marginal(self, name: str, groups: Integers) -> Distribution:
        return self.law(groups)

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return [chain.variable(self.law(groups))]
