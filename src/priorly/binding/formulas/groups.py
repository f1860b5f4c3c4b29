"""The effects of a term with a bar, and the priors of their spreads."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from priorly.binding.formulas import writing
from priorly.binding.formulas.design import INTERCEPT, Design
from priorly.binding.formulas.writing import linear, name, number
from priorly.numerics.arrays import Floats

Line = tuple[str, str]
"""A name, and the statement that declares it."""


class Effects:
    """`prefix` tells apart the predictors of a model with several, and `scale` is a usual change in the predictor."""

    def __init__(self, design: Design, columns: Sequence[str], prefix: str, scale: float) -> None:
        self._design, self._scale = design, scale
        self._group = ":".join(map(writing.short, columns))
        self._index = f"[{', '.join(map(name, columns))}]"
        self._names = [prefix + column.name for column in design.columns]
        self._sds = [f"sd_{self._group}_{own}" for own in self._names]
        self._cors = {
            (a, b): f"cor_{self._group}_{self._names[a]}_{self._names[b]}"
            for a, b in combinations(range(len(self._names)), 2)
        }
        self.lines: list[Line] = []
        self.terms: list[str] = []
        """Of the predictor."""

    def _uncentring(self) -> Floats:
        return np.asarray(np.linalg.inv(self._design.centring()), dtype=float)

    def _spreads(self, names: Sequence[str], uncentring: Floats) -> None:
        units = np.array([self._design.unit(column) for column in self._design.columns])
        for own, size in zip(names, np.linalg.norm(uncentring / units, axis=1).tolist(), strict=True):
            self.lines.append((own, f"{name(own)} ~ Exponential(mean={number(self._scale * size)})"))

    def independent(self) -> None:
        self._spreads(self._sds, self._uncentring())
        for column, own, sd in zip(self._design.columns, self._names, self._sds, strict=True):
            effect = f"r_{self._group}_{own}"
            self.lines.append((effect, f"{name(effect)}{self._index} ~ Normal(0, {name(sd)})"))
            self.terms.append(writing.product([name(effect) + self._index, column.text]))

    def correlated(self, stated: Container[str]) -> None:
        """The priors are of the effects at the predictors' means, unless the user states one of the plain ones."""
        size, uncentring = len(self._names), self._uncentring()
        moved = [at for at in range(size) if np.count_nonzero(uncentring[at]) > 1]
        if any(own in stated for own in [*(self._sds[at] for at in moved), *self._cors.values()]):
            moved = []
        mixing = uncentring if moved else np.eye(size)
        sds = [f"{own}_centred" if at in moved else own for at, own in enumerate(self._sds)]
        self._spreads(sds, np.eye(size) if moved else uncentring)
        tag = self._group + f"_{self._names[0]}" * (self._names[0] != INTERCEPT)
        effect, matrix = f"r_{tag}{'_centred' * bool(moved)}", name(f"R_{tag}")
        if size == 2 and (cor := self._cors[0, 1]) in stated:
            self.lines.append((cor, ""))
            matrix = f"[[1, {name(cor)}], [{name(cor)}, 1]]"
        else:
            self.lines.append((f"R_{tag}", f"{matrix} ~ LKJ({size})"))
            self.lines += self._plain_spreads(mixing, list(map(name, sds)), matrix, moved)
        spread = f"sd=[{', '.join(map(name, sds))}], cor={matrix}"
        self.lines.append((effect, f"{name(effect)}{self._index} ~ MVN(0, {spread})"))
        parts = [f"{name(effect)}{self._index}[{at + 1}]" for at in range(size)]
        for at in range(size):
            own = f"r_{self._group}_{self._names[at]}"
            self.lines.append(
                (own, f"{name(own)}{self._index} = {linear(zip(mixing[at].tolist(), parts, strict=True))}")
            )
        texts = [column.text for column in self._design.columns]
        for at, part in enumerate(parts):
            column = linear(list(zip(mixing[:, at].tolist(), texts, strict=True))[::-1])
            self.terms.append(
                f"{part} * ({column})" if np.count_nonzero(mixing[:, at]) > 1 else writing.product([part, texts[at]])
            )

    def _plain_spreads(self, mixing: Floats, sds: Sequence[str], matrix: str, moved: Sequence[int]) -> Iterator[Line]:
        """Those of the effects where the predictors are 0, as lme4 reports them."""

        def covariance(a: int, b: int) -> str:
            weights: dict[str, float] = {}
            for i, j in product(np.flatnonzero(mixing[a]).tolist(), np.flatnonzero(mixing[b]).tolist()):
                low, high = sorted((i, j))
                text = f"{sds[i]}^2" if i == j else f"{matrix}[{low + 1}, {high + 1}] * {sds[low]} * {sds[high]}"
                weights[text] = weights.get(text, 0) + float(mixing[a, i] * mixing[b, j])
            return linear((weight, text) for text, weight in weights.items())

        for at in moved:
            yield self._sds[at], f"{name(self._sds[at])} = sqrt({covariance(at, at)})"
        for (a, b), own in self._cors.items():
            # The bounds, which no rounding can then pass, also show at once that it has every moment.
            general = f"max(-1, min(({covariance(a, b)}) / ({name(self._sds[a])} * {name(self._sds[b])}), 1))"
            yield own, f"{name(own)} = {general if a in moved or b in moved else f'{matrix}[{a + 1}, {b + 1}]'}"
