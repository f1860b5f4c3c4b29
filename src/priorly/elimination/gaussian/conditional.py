"""The posterior of a Gaussian block: each unknown as its mean plus loadings on independent standard Normals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
from priorly.model.graph import Parameter, Pick, Unknown, picked, unknowns_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.triangular import back_substitute

_MOST_ROTATED = 12
"""Forms. Beyond this, a QR factorisation at each point and group costs more than the variables that it saves."""

Loadings = dict[tuple[int, bytes], Floats]
"""By nesting and by the groups whose noise is meant: an array by group, noise term and point."""


class Scale(NamedTuple):
    """An unknown, to whose power the block's standard deviations are proportional."""

    name: str
    law: Distribution
    power: Fraction


def _widened(array: Floats, columns: int) -> Floats:
    """With columns of zeros in front."""
    return np.concatenate([np.zeros((*array.shape[:2], columns, array.shape[3])), array], axis=2)


class GaussianLaw(Conditional):
    def __init__(
        self,
        linear: Sequence[str],
        design: Design,
        parameters: Mapping[str, Parameter],
        heads: Sequence[Floats],
        scale: Scale | None,
    ) -> None:
        self.linear, self.design, self.parameters, self.heads, self.scale = linear, design, parameters, heads, scale
        self.names = [*linear, *([scale.name] if scale else [])]

    def _solve(self, noise: Sequence[Floats] | None) -> list[Floats]:
        """Back-substitution from the dense unknowns down, by nesting: arrays by group, unknown, column and point.

        Given noise, the one column is a draw. Otherwise the last is the mean, and the others are the loadings on the
        noise of the group itself and of its ancestors.
        """
        solved: list[Floats] = []
        above = np.zeros((1, 0, 1, 1))
        with np.errstate(all="ignore"):
            for k, head in reversed(list(enumerate(self.heads))):
                width = head.shape[1]
                if solved and len(above) > 1:
                    above = above[self.design.nestings[k].parents]
                known = -np.einsum("gijp,gjkp->gikp", head[:, :, width:-1], above)
                known[:, :, -1] += head[:, :, -1] + (0 if noise is None else noise[k])
                if noise is None:
                    known, above = _widened(known, width), _widened(above, width)
                    known[:, :, :width] = np.eye(width)[:, :, None]
                solved.insert(0, back_substitute(head[:, :, :width], known) if width else known)
                if k:
                    above = np.broadcast_to(above, (len(known), above.shape[1], *known.shape[2:]))
                    above = np.concatenate([solved[0], above], axis=1)
        return solved

    @cached_property
    def _maps(self) -> list[Floats]:
        return self._solve(None)

    def _pick(self, solved: Sequence[Floats], name: str, groups: Integers) -> Floats:
        design, nesting = self.design, self.design.nesting_of(name)
        if nesting < len(design.nestings):
            return np.asarray(solved[nesting][groups, design.columns[name] - design.nestings[nesting].start])
        return np.asarray(solved[nesting][0, design.columns[name] - design.dense_start + groups])

    def moments(self, form: Sequence[tuple[str, Integers, Floats]]) -> tuple[Floats, Loadings]:
        """The mean, by point and group, and the loadings of a sum of slopes times unknowns."""
        mean, loadings, nestings = np.zeros((1, 1)), Loadings(), self.design.nestings
        for name, groups, slope in form:
            row, at = self._pick(self._maps, name, groups) * np.atleast_2d(slope).T[:, None, :], 0
            mean = mean + row[:, -1].T
            for k in range(self.design.nesting_of(name), len(nestings) + 1):
                width, key = self.heads[k].shape[1], (k, groups.tobytes() if k < len(nestings) else b"")
                loadings[key] = loadings.get(key, 0.0) + row[:, at : at + width]
                groups, at = nestings[k].parents[groups] if k < len(nestings) else groups, at + width
        return mean, loadings

    def marginal(self, name: str, groups: Integers) -> Distribution | None:
        if self.scale:
            return None
        row = self._pick(self._maps, name, groups)
        sd = np.sqrt(np.square(row[:, :-1]).sum(axis=1))
        return Normal(row[:, -1].T, sd.T) if sd.min() > 0 else None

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
        moments = [
            self.moments(
                [(u.name, picked(getattr(u, "index", None)), evaluate(s, chain.constants)) for u, s in form.slopes]
            )
            for form in forms
        ]
        if len(forms) == 1:
            ((mean, loadings),) = moments
            sd = np.sqrt(sum(np.square(array).sum(axis=1) for array in loadings.values())).T
            return [chain.constant(mean) + chain.constant(sd) * chain.variable(Named(Normal, ZERO, spread))]
        widths = {key: array.shape[1] for _, loadings in moments for key, array in loadings.items()}
        rows: list[dict[object, Floats]]
        if 0 < len(forms) <= min(_MOST_ROTATED, sum(widths.values())):
            # A rotation of the noise leaves no more variables than forms.
            shape = np.broadcast_shapes(*(mean.shape for mean, _ in moments))
            dense = np.zeros((*shape, sum(widths.values()), len(forms)))
            starts = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
            for j, (_, loadings) in enumerate(moments):
                for key, array in loadings.items():
                    dense[:, :, starts[key] : starts[key] + widths[key], j] = array.transpose(2, 0, 1)
            root = np.asarray(np.linalg.qr(np.nan_to_num(dense), mode="r"))
            rows = [{i: root[:, :, i, j] for i in range(j + 1)} for j in range(len(forms))]
        else:
            rows = [
                {(key, i): a[:, i].T for key, a in loadings.items() for i in range(a.shape[1])}
                for _, loadings in moments
            ]
        noise = {key: chain.variable(STANDARD_NORMAL) for key in dict.fromkeys(key for row in rows for key in row)}
        return [
            chain.constant(mean) + spread * add(*(chain.constant(loading) * noise[key] for key, loading in row.items()))
            for (mean, _), row in zip(moments, rows, strict=True)
        ]

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        draws: dict[str, Floats] = {}
        spread = np.ones((1, 1))
        if self.scale is not None:
            law = self.scale.law
            draws[self.scale.name] = law.map(lambda array: np.broadcast_to(array, (shape[0], law.batch[1]))).draw(rng)
            spread = draws[self.scale.name] ** float(self.scale.power)
        noise = [rng.standard_normal((*head.shape[:2], shape[0])) * spread.T[: len(head), None] for head in self.heads]
        wide = [np.broadcast_to(head, (*head.shape[:3], shape[0])) for head in self.heads]
        solved = GaussianLaw(self.linear, self.design, self.parameters, wide, None)._solve(noise)
        return draws | {
            name: self._pick(solved, name, np.arange(self.parameters[name].size))[:, 0].T for name in self.linear
        }
