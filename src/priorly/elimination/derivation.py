"""What a step's derivation is written on, and the density of a statement as a textbook would print it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from priorly.algebra.expression import Call, Expr, Number, Symbol, add, head, substitute
from priorly.algebra.operations import Operation
from priorly.algebra.printing import Numeral
from priorly.algebra.products import exponentiate, tidy
from priorly.model.built_laws import Mixed
from priorly.model.graph import Factor
from priorly.model.laws import Categorical, Law, Named, PointMass
from priorly.model.vector_laws import Multinomial
from priorly.tables.symbols import Level

LONGEST = 80
"""The most terms in a formula that is written out."""
MOST_SHOWN = 8
"""The most like items that a derivation lists."""

_DELTA = Operation("δ", lambda x: np.equal(x, 0) * 1.0)


class Page(Protocol):
    """Headings, sentences and displayed formulas. The methods that return text typeset a part of a formula."""

    times: str
    density: str

    def heading(self, text: str) -> None: ...
    def say(self, text: str) -> None: ...
    def show(self, *parts: str) -> None: ...
    def __call__(self, expr: Expr) -> str: ...
    def factor(self, expr: Expr) -> str: ...
    def word(self, text: str) -> str: ...
    def number(self, value: float) -> str: ...
    def exponential(self, log: float) -> str: ...
    def relation(self, sign: str) -> str: ...
    def function(self, name: str, arguments: Sequence[str]) -> str: ...
    def given_data(self, subject: str) -> str: ...
    def law(self, description: str) -> str: ...
    def sum(self, sign: str, body: Expr) -> str: ...
    def matrix(self, rows: Sequence[Sequence[float]]) -> str: ...


def density_of(factor: Factor) -> Expr | None:
    """None if it has no formula of a readable length."""
    if factor.log_density.size > LONGEST:
        return None
    return substitute(_density(factor.law, factor.targets), _labelled)


def _density(law: Law, x: tuple[Expr, ...]) -> Expr:
    if isinstance(law, Mixed):
        return add(*(tidy(w) * _density(part, x) for w, part in zip(law.weights, law.components, strict=True)))
    if isinstance(law, PointMass):
        return Call(_DELTA, (x[0] - law.value,))
    if law.discrete and isinstance(law, Named | Categorical | Multinomial):
        # Folded numbers would hide the factorials, and turn a power of a probability into an exponential.
        law = law.map(lambda argument: Numeral(argument.value) if isinstance(argument, Number) else argument)
    return exponentiate(law.log_density(*x))


def _labelled(node: Expr) -> Expr | None:
    """A test of a label's number, as a test of the label."""
    if head(node) == "==" and head(node.args[0]) == "+" and isinstance(number := node.args[1], Number):
        level = node.args[0].args[0]
        if isinstance(level, Level):
            return Symbol(f'({level.name} is "{level.plate.levels[int(number.value) - 1]}")')
    return None
