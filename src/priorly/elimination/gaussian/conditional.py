"""The posterior of a Gaussian block: each unknown as its mean plus loadings on independent standard Normals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, Symbol, add, evaluate, substitute
from priorly.algebra.forms import Form, extract_forms
from priorly.distributions.base import Distribution
from priorly.distributions.normal import Normal
from priorly.elimination.gaussian.design import Design
from priorly.elimination.step import Conditional
from priorly.model.chain import STANDARD_NORMAL, Chain
from priorly.model.graph import Pick, Unknown, picked, unknowns_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.precision_root import Forms, PrecisionRoot, together
from priorly.numerics.tape import distinct

_MOST_ROTATED = 12
"""Forms. Beyond this, a QR factorisation at each point and group costs more than the variables that it saves."""

Terms = Sequence[tuple[str, Integers, Floats]]
"""A sum of unknowns, each with its groups and its slope by point and group."""


class Scale(NamedTuple):
    """An unknown, to whose power the block's standard deviations are proportional."""

    name: str
    law: Distribution
    power: Fraction


class GaussianLaw(Conditional):
    def __init__(self, design: Design, root: PrecisionRoot, scale: Scale | None) -> None:
        self.linear, self.design, self.root, self.scale = list(design.columns), design, root, scale
        self.names = [*self.linear, *([scale.name] if scale else [])]

    def _forms(self, sums: Sequence[Terms]) -> tuple[Forms, Floats]:
        """The sums, one after another and each for all its groups; and their means, by sum, point and group."""
        shapes = (shape for terms in sums for _, groups, slope in terms for shape in (groups.shape, np.shape(slope)))
        points, size = np.broadcast_shapes((1, 1), *shapes)
        parts, means = [], np.zeros((len(sums), max(points, self.root.mean.shape[1]), size))
        for at, terms in enumerate(sums):
            for name, groups, slope in terms:
                columns = np.broadcast_to(self.design.columns[name] + groups, size)
                parts.append(Forms(at * size + np.arange(size), columns, np.broadcast_to(slope, (points, size)).T))
                means[at] += slope * self.root.mean[columns].T
        return together(parts), means

    def moments(self, terms: Terms) -> tuple[Floats, Floats]:
        """The mean and the variance, by point and group."""
        forms, (mean,) = self._forms([terms])
        return mean, self.root.variances(forms, mean.shape[1]).T

    def marginal(self, name: str, groups: Integers) -> Distribution | None:
        if self.scale:
            return None
        mean, variance = self.moments([(name, groups, np.ones(()))])
        return Normal(mean, np.sqrt(variance)) if variance.min() > 0 else None

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return self.represent([Unknown(name, Pick(groups)) for name in names], chain)

    def represent(self, expressions: Sequence[Expr], chain: Chain) -> list[Expr]:
        scales: dict[bytes, Symbol] = {}

        def scale_of(index: Expr | None) -> Expr:
            assert self.scale is not None
            groups = picked(index if self.scale.law.batch[1] > 1 else None)
            if groups.tobytes() not in scales:
                scales[groups.tobytes()] = chain.variable(self.scale.law[:, groups])
            return scales[groups.tobytes()]

        unknowns = unknowns_in(expressions)
        replacements: dict[Expr, Expr] = {
            u: scale_of(u.index) for u in unknowns if self.scale and u.name == self.scale.name
        }
        expressions = [substitute(expr, replacements) for expr in expressions]
        apart = self.scale is not None and self.scale.law.batch[1] > 1
        families: dict[Expr | None, list[Unknown]] = {}
        for unknown in (unknown for unknown in unknowns if unknown.name in self.linear):
            families.setdefault(unknown.index if apart else None, []).append(unknown)
        for index, family in families.items():
            spread = scale_of(index) ** self.scale.power if self.scale else ONE
            expressions, forms = extract_forms(expressions, set(family), chain.is_constant)
            drawn = self._jointly(list(forms.values()), spread, chain)
            expressions = [substitute(expr, dict(zip(forms, drawn, strict=True))) for expr in expressions]
        return list(expressions)

    def _jointly(self, forms: Sequence[Form], spread: Expr, chain: Chain) -> list[Expr]:
        sums = [
            [(u.name, picked(getattr(u, "index", None)), evaluate(s, chain.constants)) for u, s in form.slopes]
            for form in forms
        ]
        if len(sums) <= 1:
            moments = map(self.moments, sums)
            noise = (chain.variable(Named(Normal, ZERO, spread)) for _ in sums)
            return [
                chain.constant(m) + chain.constant(np.sqrt(v)) * z for (m, v), z in zip(moments, noise, strict=True)
            ]
        terms, means = self._forms(sums)
        count, points, size = means.shape
        loadings = self.root.loadings(terms, count * size)
        form, group = np.divmod(loadings.form, size)
        # Each group numbers the columns of the noise that it uses.
        first, which = distinct([group, loadings.column])
        number = which - np.searchsorted(group[first], group)
        first, pair = distinct([form, number])
        by_pair = np.zeros((len(first), points, size))
        by_pair[pair, :, group] = loadings.slope
        pairs, width = np.transpose([form[first], number[first]]), int(number.max()) + 1
        if count <= min(_MOST_ROTATED, width):
            # A rotation of the noise leaves no more variables than forms.
            dense = np.zeros((points, size, width, count))
            dense[:, :, pairs[:, 1], pairs[:, 0]] = by_pair.transpose(1, 2, 0)
            root, pairs = np.asarray(np.linalg.qr(np.nan_to_num(dense), mode="r")), np.transpose(np.tril_indices(count))
            by_pair = root[:, :, pairs[:, 1], pairs[:, 0]].transpose(2, 0, 1)
        variables = [chain.variable(STANDARD_NORMAL) for _ in range(pairs[:, 1].max() + 1)]
        rows: list[list[Expr]] = [[] for _ in sums]
        for (j, i), loading in zip(pairs.tolist(), by_pair, strict=True):
            rows[j].append(chain.constant(loading) * variables[i])
        return [chain.constant(mean) + spread * add(*row) for mean, row in zip(means, rows, strict=True)]

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        draws: dict[str, Floats] = {}
        spread = np.ones((1, 1))
        if self.scale is not None:
            law = self.scale.law
            draws[self.scale.name] = law.map(lambda array: np.broadcast_to(array, (shape[0], law.batch[1]))).draw(rng)
            spread = draws[self.scale.name] ** float(self.scale.power)
        deviations = self.root.deviations(rng.standard_normal((self.design.width, shape[0]))).T
        columns = {name: self.design.columns_of(name) for name in self.linear}
        return draws | {name: self.root.mean[own].T + spread * deviations[:, own] for name, own in columns.items()}


class OnDemand(Conditional):
    """A law whose factors are too large to keep. It keeps the marginals, and is factored again for anything else."""

    def __init__(self, design: Design, law: Callable[[], GaussianLaw]) -> None:
        self.names, self._design, self._law = list(design.columns), design, law

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        root = self._law().root
        return root.mean.T, root.sds.T

    def marginal(self, name: str, groups: Integers) -> Distribution | None:
        mean, sd = (own[:, self._design.columns[name] + groups] for own in self._moments)
        return Normal(mean, sd) if sd.min() > 0 else None

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return self._law().parts(names, groups, chain)

    def represent(self, expressions: Sequence[Expr], chain: Chain) -> list[Expr]:
        return self._law().represent(expressions, chain)

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        return self._law().draw(shape, rng)
