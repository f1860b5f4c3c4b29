"""Integrating out the covariance or precision matrix of multivariate Normals, and a mean that scales with it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra import matrices
from priorly.algebra.expression import ONE, ZERO, Expr, Number
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.separation import power_form
from priorly.elimination.step import Conditional, Declined, Page, Piece, Step
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values, keys_of
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Parameter, Unknown, is_known, names_in
from priorly.model.laws import Law
from priorly.model.sums import split_data
from priorly.model.vector_laws import MultivariateNormal, Wishart, inverse_entry
from priorly.numerics.arrays import Floats, Integers


class _Sample(NamedTuple):
    """Vectors whose covariance is the unknown one, divided by a known precision."""

    rows: float
    precision: float
    centre: Sequence[Expr]
    """Their mean, as deviations from the law's mean or, if that is integrated out, from zero."""
    scatter: Floats


class WishartUpdate(Step):
    def __init__(self, prior: Factor, pieces: Sequence[Piece], parameters: Mapping[str, Parameter]) -> None:
        assert isinstance(prior.law, Wishart)
        self.prior, self.law, self.cells = prior, prior.law, 8 * prior.law.order**2
        if parameters[prior.defines[0]].plate is not None or prior.data:
            raise Declined(f"{prior.name} is repeated")
        self.children = [piece.factor for piece in pieces if piece.factor is not prior and piece.holds(prior.defines)]
        precisions = [self._precision(child) for child in self.children]
        self.mean = self._common_mean(pieces)
        self.names = [*prior.defines, *self.mean]
        self.samples = [self._sample(child, c, parameters) for child, c in zip(self.children, precisions, strict=True)]
        self.left = [piece for piece in pieces if piece.factor is not prior and piece.factor not in self.children]
        self.given = names_in([*self.law.expressions, *(entry for s in self.samples for entry in s.centre)])

    def _multiple(self, law: Law) -> float | None:
        """The number by which a law's precision is a multiple of the unknown one, if it is."""
        unknown = self.law.as_matrix(self.prior.targets)
        if isinstance(law, MultivariateNormal) and law.is_precision != self.law.inverse and law.size == self.law.order:
            pairs = [pair for rows in zip(law.matrix, unknown, strict=True) for pair in zip(*rows, strict=True)]
            forms = {power_form(entry, t, lambda _: None) for entry, t in pairs if isinstance(t, Unknown)}
            form = forms.pop()
            elsewhere = set(names_in(law.mean)) & set(self.prior.defines)
            if not forms and form and form[1] == 1 and isinstance(form[0], Number) and not elsewhere:
                return None if form[0].value <= 0 else form[0].value if law.is_precision else 1 / form[0].value
        return None

    def _precision(self, child: Factor) -> float:
        if (multiple := self._multiple(child.law)) is None:
            role = "cov" if self.law.inverse else "precision"
            raise Declined(f"{child.name} does not take a multiple of {self.prior.name} as its {role}=")
        return multiple

    def provides(self, name: str) -> bool:
        return name in self.names or name in map(inverse_entry, self.names)

    def restate(self, law: Law) -> Law:
        multiple = self._multiple(law)
        if self.law.inverse or multiple is None or not isinstance(law, MultivariateNormal):
            return law
        covariances = [Unknown(inverse_entry(name)) / multiple for name in self.prior.defines]
        return MultivariateNormal(law.mean, self.law.as_matrix(covariances), is_precision=False)

    def _common_mean(self, pieces: Sequence[Piece]) -> list[str]:
        """The parts of a vector that is the mean of all the children but its own prior, and is used nowhere else."""
        observed = [child.law for child in self.children if child.observed]
        mean = getattr(observed[0], "mean", ()) if observed else ()
        names = names_in(mean)
        plain = list(mean) == [Unknown(name) for name in names]
        own = [child for child in self.children if child.defines == names]
        others = [child for child in self.children if child not in own]
        flat = [piece for piece in pieces if set(piece.factor.defines) & set(names) and piece.expr == ZERO]
        unbounded = all(piece.factor.law.name == "Flat" for piece in flat) and (own or len(flat) == len(names))
        alone = not any(piece.holds(names) for piece in pieces if piece.factor not in self.children)
        alike = all(child.observed and getattr(child.law, "mean", None) == mean for child in others)
        return names if plain and unbounded and alone and alike else []

    def _sample(self, child: Factor, precision: float, parameters: Mapping[str, Parameter]) -> _Sample:
        assert isinstance(child.law, MultivariateNormal)
        deviations = [x - mean for x, mean in zip(child.targets, child.law.mean, strict=True)]
        if self.mean:
            deviations = list(child.targets if child.observed else child.law.mean)
        splits = [split_data(deviation, child.rows, parameters) for deviation in deviations]
        columns = [split.pop(frozenset(), ZERO) for split in splits]
        shifts = [sum((c * atom**k for m, c in split.items() for atom, k in m), ZERO) for split in splits]
        if keys_of(shifts) or any(len(m) > 1 for split in splits for m in split) or not all(map(is_known, columns)):
            raise Declined(f"the mean of {child.name} varies by row with its unknowns")
        weight, mean, root = child.rows.moments([], ONE, columns)
        centre = [Number(value) + shift for value, shift in zip(mean[0], shifts, strict=True)]
        return _Sample(float(weight[0]), precision, centre, precision * root[0].T @ root[0])

    def posterior(self, values: Values, on: Arithmetic = NUMPY) -> tuple[Floats, Floats, Floats, Floats, float]:
        """By point: the df, the inverse-Wishart scale before and after, the mean's centre; and its weight."""
        cells, xp = CellValues({}), on.xp

        def stacked(entries: Sequence[Expr]) -> Floats:
            row: Floats = xp.hstack(xp.broadcast_arrays(*(cells.evaluate(entry, values, on) for entry in entries)))
            return row

        d = self.law.order
        scale = stacked([entry for row in self.law.scale for entry in row]).reshape(-1, d, d)
        before = scale if self.law.inverse else xp.linalg.inv(scale)
        centres, weights = [stacked(s.centre) for s in self.samples], [s.rows * s.precision for s in self.samples]
        centre = np.zeros((1, d))
        if self.mean:
            centre = centres[0] + sum(w * (c - centres[0]) for w, c in zip(weights, centres, strict=True)) / sum(
                weights
            )
        after = before + sum(
            sample.scatter + weight * (own - centre)[:, :, None] * (own - centre)[:, None, :]
            for sample, weight, own in zip(self.samples, weights, centres, strict=True)
        )
        df = cells.evaluate(self.law.df, values, on)[:, 0] + sum(s.rows for s in self.samples) - bool(self.mean)
        return df, before, after, centre, sum(weights)

    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Floats:
        df, before, after, _, weight = self.posterior(values, on)
        d, count = self.law.order, sum(sample.rows for sample in self.samples) - bool(self.mean)

        def log_normaliser(df: Floats, scale: Floats) -> Floats:
            log_gammas = sum(on.function(OPERATIONS["gammaln"])((df - j) / 2) for j in range(d))
            total: Floats = log_gammas - df / 2 * on.xp.linalg.slogdet(scale)[1]
            return total

        precisions = sum(s.rows * math.log(s.precision) for s in self.samples) - (math.log(weight) if self.mean else 0)
        return (
            log_normaliser(df, after)
            - log_normaliser(df - count, before)
            + d / 2 * (precisions - count * math.log(math.pi))
        )

    def condition(self, values: Values) -> Conditional:
        df, _, after, centre, weight = self.posterior(values)
        return _NormalWishart(self, df, after, centre, weight)

    def report(self, page: Page, values: Values) -> None:
        df, before, after, centre, weight = self.posterior(values)
        page.say(
            "The matrix enters only through its determinant and a trace, so the count, mean and scatter matrix are "
            "sufficient. The covariance has an inverse-Wishart law. The rows add to its degrees of freedom, and their "
            "scatter adds to its scale:"
        )
        page.show(page.word("df"), "=", page.number(float(df[0])))
        if self.law.order <= 5:
            prior, scatter = (page.matrix(matrix[0].tolist()) for matrix in (before, after - before))
            page.show(page.word("scale"), "=", prior, "+", scatter, "=", page.matrix(after[0].tolist()))
        if self.mean:
            page.say(f"Given the covariance, the mean is Normal with that covariance over {weight:.10g}, about")
            page.show(page.matrix([centre[0, :10].tolist()]))


class _NormalWishart(Conditional):
    def __init__(self, step: WishartUpdate, df: Floats, scale: Floats, centre: Floats, weight: float) -> None:
        self.step, self.df, self.scale, self.centre, self.weight = step, df, scale, centre, weight
        self.own = step.prior.defines
        self.covariances = self.own if step.law.inverse else [inverse_entry(name) for name in self.own]
        self.names = list(dict.fromkeys([*step.names, *self.covariances]))

    @cached_property
    def _precision_scale(self) -> Floats:
        return np.asarray(np.linalg.inv(self.scale))

    def closed_moments(self, name: str) -> tuple[Floats, Floats, Floats] | None:
        """Of an entry off the diagonal. Those on it are Gamma or inverse Gamma."""
        if name in self.step.mean:
            return None
        inverse = name in self.covariances
        i, j = self.step.law.entries[(self.covariances if inverse else self.own).index(name)]
        if i == j:
            return None
        scale = self.scale if inverse else self._precision_scale
        entry, diagonal = scale[:, i, j], np.sqrt(scale[:, i, i]) * np.sqrt(scale[:, j, j])
        if not inverse:
            return self.df * entry, np.sqrt(self.df) * np.hypot(entry, diagonal), np.full(len(entry), np.inf)
        n = self.df - self.step.law.order
        sd = np.hypot(np.sqrt(n + 1) * entry, np.sqrt(n - 1) * diagonal) / ((n - 1) * np.sqrt(n * (n - 3)))
        return entry / (n - 1), sd, (n + 1) / 2

    def _law(self, chain: Chain, inverse: bool) -> Wishart:
        scale = self.scale if inverse else self._precision_scale
        entries = [[chain.constant(scale[:, i, j, None]) for j in range(len(scale[0]))] for i in range(len(scale[0]))]
        return Wishart(chain.constant(self.df[:, None]), entries, inverse)

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        precisions = [name for name in names if name in self.own and name not in self.covariances]
        if len(precisions) == len(names):
            return self._law(chain, False).represent([self.own.index(name) for name in names], chain)
        law, means = self._law(chain, True), [self.step.mean.index(name) for name in names if name in self.step.mean]
        wanted = [
            at
            for at, (i, j) in enumerate(law.entries)
            if precisions or self.covariances[at] in names or (i in means and j in means)
        ]
        drawn = dict(zip(wanted, law.represent(wanted, chain), strict=True))
        covariance = law.as_matrix([drawn.get(at, ZERO) for at in range(law.size)])
        found = {self.covariances[at]: entry for at, entry in drawn.items()}
        if precisions:
            inverse = matrices.inverse(covariance)
            found |= {name: inverse[i][j] for name, (i, j) in zip(self.own, law.entries, strict=True)}
        if means:
            centre = [chain.constant(column[:, None]) for column in self.centre.T]
            spread = [[entry / self.weight for entry in row] for row in covariance]
            parts = MultivariateNormal(centre, spread, False).represent(means, chain)
            found |= {self.step.mean[at]: part for at, part in zip(means, parts, strict=True)}
        return [found[name] for name in names]
