"""Integrating out a vector of probabilities whose children hold only the logarithms of its parts."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import ZERO, Expr, call
from priorly.algebra.printing import spell
from priorly.algebra.separation import CONSTANT, as_expression, assemble, monomial_of, separate
from priorly.distributions.beta import Beta
from priorly.elimination.step import Conditional, Declined, Piece, Step, trial_point
from priorly.errors import ImproperError
from priorly.model.accuracy import cancels, steady_log_density
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Parameter, Unknown, names_in, ranges_in, unknowns_in
from priorly.model.laws import Named
from priorly.model.sums import RowSum, total_of
from priorly.model.vector_laws import Dirichlet
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet

_CELLS, _LOG_BETA = CellValues({}), Named(Beta, Unknown("a"), Unknown("b")).method("log_density", Unknown("x"))


class DirichletUpdate(Step):
    def __init__(self, prior: Factor, pieces: Sequence[Piece], parameters: Mapping[str, Parameter]) -> None:
        self.prior, self.names = prior, prior.defines
        size, index = parameters[self.names[0]].size, unknowns_in(prior.targets)[0].index
        self.concentrations = [RowSum(a, prior.rows, parameters, index, size) for a in prior.law.expressions]
        self.counts: list[list[RowSum]] = [[] for _ in self.names]
        self._likelihood: list[RowSum] = []
        self.children: list[Factor] = []
        used, left = list(prior.law.expressions), []
        for factor, expr in pieces:
            own = [unknown for unknown in unknowns_in([expr]) if unknown.name in self.names]
            if factor is prior or not own:
                left += [Piece(factor, expr)] if factor is not prior else []
                continue
            if len({unknown.index for unknown in own}) > 1:
                raise Declined(f"{factor.name} depends on more than one {prior.name} in a row")
            terms = separate(expr, own, ranges_in(parameters, factor.rows))
            rest = terms.pop(CONSTANT, ZERO)
            whole = assemble(terms)
            for name, counts in zip(self.names, self.counts, strict=True):
                count = terms.pop(monomial_of(call("log", Unknown(name, own[0].index))), ZERO)
                counts.append(RowSum(count, factor.rows, parameters, own[0].index, size))
            if terms:
                term = spell(as_expression(next(iter(terms))))
                raise Declined(f"the term {term} is not the logarithm of a part of {prior.name}")
            if set(factor.unknowns) <= set(self.names) and cancels(factor, bool(names_in(prior.law.expressions))):
                whole, rest = steady_log_density(factor), ZERO
            self._likelihood.append(RowSum(whole, factor.rows, parameters, own[0].index, size))
            self.children.append(factor)
            used.append(whole)
            left.append(Piece(factor, rest))
        self.left, self.given = left, [name for name in names_in(used) if name not in self.names]
        self.delicate = [Piece(prior, prior.log_density)]
        self.cells = len(self.names) * (8 * size + sum(row_sum.cells for row_sum in self._likelihood))
        for name, a in zip(self.names, self.posterior(trial_point(self.given, parameters)), strict=True):
            if (a <= 0).any():
                raise ImproperError(
                    f"The posterior is improper: its mass is infinite as {name} goes to 0, because that outcome "
                    "never occurs. Give each part a positive concentration.",
                    prior.place,
                )

    def posterior(self, values: Values, on: Arithmetic = NUMPY) -> list[Floats]:
        return [total_of([a, *own], values, on) for a, own in zip(self.concentrations, self.counts, strict=True)]

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        """Prior × likelihood / posterior, near the posterior mean."""
        before, after = [a(values, on) for a in self.concentrations], self.posterior(values, on)
        total = sum(after) + len(after) / 2
        anchor = [(a + 0.5) / total for a in after]
        log_prior = (
            _log_density(before, anchor, on)
            if self.prior.law.proper
            else sum((a - 1) * on.xp.log(x) for a, x in zip(before, anchor, strict=True))
        )
        at = {**values, **dict(zip(self.names, anchor, strict=True))}
        return (log_prior + total_of(self._likelihood, at, on) - _log_density(after, anchor, on)).sum(axis=1)

    def condition(self, values: Values) -> Conditional:
        return _Shares(self.names, self.posterior(values))


def _log_density(concentrations: Sequence[Floats], x: Sequence[Floats], on: Arithmetic) -> Floats:
    """The Dirichlet density as a product of Betas: each part's share of itself and those before it."""
    total, weight, mass = np.zeros((1, 1)), concentrations[0], x[0]
    for a, part in zip(concentrations[1:], x[1:], strict=True):
        log_beta = _CELLS.evaluate(_LOG_BETA, {"a": a, "b": weight, "x": part / (mass + part)}, on)
        total = total + log_beta - on.xp.log(mass + part)
        weight, mass = weight + a, mass + part
    return total


class _Shares(Conditional):
    def __init__(self, names: Sequence[str], concentrations: Sequence[Floats]) -> None:
        self.names, self.concentrations = names, concentrations

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        law = Dirichlet([chain.constant(a[:, groups]) for a in self.concentrations])
        return law.represent([self.names.index(name) for name in names], chain)
