"""Steps that are Normal, and linear in those before: the joint law of a few sums of them, by one backward pass.

If x = c + A x + s z for independent standard Normal z, then w'x = v'c + v'(s z), where v = w + A'v. So the sums are
linear in the terms of c, such as the last fitted states, and in one new variable for each sum and kind of noise.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from priorly.algebra.arrays import Latest
from priorly.algebra.expression import ONE, ZERO, Expr, Number, add, call, evaluate, substitute
from priorly.algebra.forms import Form, extract_forms
from priorly.algebra.operations import Operation
from priorly.algebra.separation import affine_form, as_expression, separate
from priorly.distributions.normal import Normal
from priorly.model.chain import STANDARD_NORMAL, Chain
from priorly.model.graph import unknowns_in
from priorly.model.laws import Named, PointMass, Rewriter
from priorly.numerics.arrays import EPSILON, Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.questions.paths import PathStep, steps_in

_MOST_SUMS, _MOST_ENTRIES = 12, 1_000
"""Beyond these, the algebra on the result costs more than a simulation does."""


class Linear(NamedTuple):
    """A step is Σ slope × parent + Σ number × term + Σ number × scale × z."""

    slopes: Mapping[Expr, Expr]
    terms: Mapping[Expr, float]
    scales: Mapping[Expr, float]


def linear_steps(steps: Sequence[PathStep], is_fixed: Callable[[Expr], bool]) -> dict[Expr, Linear]:
    """Those that are so, as are all before them. A slope must be fixed at each point of the posterior."""
    found: dict[Expr, Linear] = {}
    for step in steps:
        law, parents = step.law, steps_in(step.law.expressions)
        is_normal = isinstance(law, Named) and law.family is Normal and not steps_in(law.expressions[1:])
        if (is_normal or isinstance(law, PointMass)) and all(parent in found for parent in parents):
            form = affine_form(law.expressions[0], set(parents), lambda _: None)
            if form and all(map(is_fixed, form[1].values())):
                sd = law.expressions[1] if is_normal else ZERO
                scales = own if len(own := _terms(sd)) < 2 else {sd: 1.0}
                found[step] = Linear(dict(form[1].items()), _terms(form[0]), scales)
    return found


def _terms(expr: Expr) -> dict[Expr, float]:
    if expr == ZERO or not expr.args:
        return {} if expr == ZERO else {ONE: expr.value} if isinstance(expr, Number) else {expr: 1.0}
    terms = separate(expr, expr.symbols, lambda _: None)
    return {as_expression(monomial): float(evaluate(number, {})) for monomial, number in terms.items()}


def as_joint_normal(expr: Expr, linear: Mapping[Expr, Linear], rewrite: Rewriter, chain: Chain) -> Expr | None:
    """None if the sums or their terms are too many."""
    inputs = chain.inputs([expr])
    rewritten, forms = extract_forms(inputs, set(steps_in(inputs)), lambda slope: isinstance(slope, Number))
    sums = _Sums(list(forms.values()), linear)
    if len(forms) > _MOST_SUMS or sums.size > _MOST_ENTRIES:
        return None
    entries, count = iter(sums.entries(rewrite)), len(forms)
    values = [add(*(next(entries) * rewrite(term) for term in sums.terms)) for _ in forms]
    for scale in map(rewrite, sums.scales):
        noise = [chain.variable(STANDARD_NORMAL) for _ in forms]
        values = [values[j] + scale * add(*(next(entries) * z for z in noise[: j + 1])) for j in range(count)]
    replacements: dict[Expr, Expr] = dict(zip(forms, values, strict=True))
    return chain.rewrite([expr], lambda _: [substitute(own, replacements) for own in rewritten])[0]


class _Sums:
    """Its entries are the slope of each sum in each term and, for each scale, a triangular root of their covariance."""

    def __init__(self, forms: Sequence[Form], linear: Mapping[Expr, Linear]) -> None:
        self._forms, self._linear = forms, linear
        self.terms = list(dict.fromkeys(term for step in linear.values() for term in step.terms))
        self.scales = list(dict.fromkeys(scale for step in linear.values() for scale in step.scales))
        self.size = len(forms) * len(self.terms) + len(self.scales) * len(forms) * (len(forms) + 1) // 2
        self._slopes = list(dict.fromkeys(slope for step in linear.values() for slope in step.slopes.values()))
        self._unknowns = unknowns_in(self._slopes)
        self._latest = Latest()

    def entries(self, rewrite: Rewriter) -> list[Expr]:
        if not self._unknowns:
            return list(map(Number, self._compute().tolist()))
        whole = call(Operation("sums of steps", self._compute, work=self.size, terms=1), *map(rewrite, self._unknowns))
        return [call(Operation("entry", itemgetter((..., at))), whole) for at in range(self.size)]

    def _compute(self, *arguments: Value) -> Value:
        """The entries are evaluated one by one, at the same points."""
        return self._latest.of(self._backwards, *arguments)

    @quiet
    def _backwards(self, *arguments: Value) -> Floats:
        values: dict[Expr, Value] = dict(zip(self._unknowns, arguments, strict=True))
        count, shape = len(self._forms), np.broadcast_shapes(*map(np.shape, values.values()))
        slopes, zero = {slope: evaluate(slope, values) for slope in self._slopes}, np.zeros((count, *shape))
        weights: dict[Expr, Floats] = {}
        for at, form in enumerate(self._forms):
            for symbol, slope in form.slopes:
                weights.setdefault(symbol, zero.copy())[at] += evaluate(slope, {})
        means = {term: zero.copy() for term in self.terms}
        covariances = {scale: np.zeros((count, count, *shape)) for scale in self.scales}
        for own, step in reversed(list(self._linear.items())):
            weight = weights.pop(own, zero)
            for parent, slope in step.slopes.items():
                weights[parent] = weights.get(parent, zero) + slopes[slope] * weight
            for term, number in step.terms.items():
                means[term] += number * weight
            for scale, number in step.scales.items():
                covariances[scale] += number**2 * weight[:, None] * weight
        entries = [means[term][at] for at, term in product(range(count), self.terms)]
        entries += [own for covariance in covariances.values() for own in _root(covariance)[np.tril_indices(count)]]
        return np.stack(entries, axis=-1) if entries else np.zeros((*shape, 0))


def _root(covariance: Floats) -> Floats:
    """Cholesky's, over the first two axes. A sum that the earlier ones determine has no noise of its own."""
    root, left = np.zeros_like(covariance), covariance.copy()
    for k in range(len(root)):
        has_noise = left[k, k] > 16 * EPSILON * covariance[k, k]
        root[k:, k] = np.where(has_noise | np.isinf(left[k, k]), left[k:, k] / np.sqrt(left[k, k]), 0.0)
        left -= root[:, None, k] * root[None, :, k]
    return root
