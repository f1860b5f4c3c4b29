"""The term s(x): a line, and a spline for what bends away from it. The names are those of brms."""

from __future__ import annotations

from collections.abc import Iterator

from priorly.binding.formulas import writing
from priorly.binding.formulas.groups import Line
from priorly.binding.formulas.survey import Survey
from priorly.binding.formulas.variables import labelled, text_of
from priorly.binding.formulas.writing import linear, name, number
from priorly.errors import DataError, ModelError
from priorly.notation.syntax import Node


def input_of(node: Node, survey: Survey) -> Node:
    positional, named = node.arguments()
    others = [key.word for key, own in named if key.word != "k" and (key.word, own.words) != ("bs", ("tp",))]
    if len(positional) != 1 or others or len({key.word for key, _ in named}) < len(named):
        raise ModelError(
            "A smooth takes one number and the size of its basis, as in s(x) or s(x, k=20). For a surface, or a curve "
            "that repeats, write plain statements with a GP.",
            node.place,
        )
    if labelled(positional[0], survey):
        raise ModelError(f"A smooth needs numbers. For labels, write (1 | {positional[0].source}).", node.place)
    return positional[0]


class Smooth:
    """`prefix` tells apart the predictors of a model with several."""

    def __init__(self, node: Node, survey: Survey, prefix: str) -> None:
        x = input_of(node, survey)
        self.text, label = text_of(x, survey), writing.short(survey.column(x) if x.kind == "name" else x.source)
        self._label, self._is_column = f"{prefix}s{label}_1", x.kind == "name"
        self._size = "".join(f", k={own.source}" for key, own in node.arguments()[1] if key.word == "k")
        self._index = self.text if self._is_column else name(f"x_{self._label}")
        mean, sd = survey.mean_and_sd(self.text)
        if not sd:
            raise DataError(f"{x.source} is the same in every row that is used, so it has no effect.", node.place)
        standard = f"({linear([(1, self.text), (-writing.rounded(mean, sd), '')])}) / {number(sd)}"
        self.terms = [f"{name(f'bs_{self._label}')} * {standard}", f"{name(f's_{self._label}')}[{self._index}]"]
        """Of the predictor."""

    def lines(self, scale: float, width: float) -> Iterator[Line]:
        """`scale` is a usual change in the predictor, and `width` the sd of a coefficient in those."""
        slope, sd, curve = (f"{kind}_{self._label}" for kind in ("bs", "sds", "s"))
        yield slope, f"{name(slope)} ~ Normal(0, {number(width * scale)})"
        yield sd, f"{name(sd)} ~ Truncated(StudentT(3, 0, {number(scale)}), lower=0)"
        if not self._is_column:
            yield f"x_{self._label}", f"{self._index} = {self.text}"
        yield curve, f"{name(curve)}[{self._index}] ~ Spline({name(sd)}{self._size})"
