"""What the derivation of one unknown yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from priorly.algebra.expression import INFINITY, ONE, Expr, Number, Symbol, add, substitute
from priorly.algebra.letters import computed, simplified
from priorly.algebra.products import exponentiate
from priorly.analyses.derive.lines import Line
from priorly.model.vectors import Nested, apply, flatten


class TooLong(Exception):
    """The formulas would be of no use to a reader, whether or not the law has a name."""


class Formula(NamedTuple):
    """A distribution whose arguments are expressions. It may be truncated, or have a weight in a mixture."""

    name: str
    arguments: dict[str, Nested]
    lower: Expr = -INFINITY
    upper: Expr = INFINITY
    weight: Expr = ONE

    def __call__(self, keyword: str) -> Expr:
        value = self.arguments[keyword]
        assert isinstance(value, Expr)
        return value

    @property
    def is_cut(self) -> bool:
        return (self.lower, self.upper) != (-INFINITY, INFINITY)


def formula(name: str, **arguments: Nested) -> Formula:
    return Formula(name, {keyword: apply(simplified, value) for keyword, value in arguments.items()})


def expressions_of(law: Sequence[Formula]) -> list[Expr]:
    arguments = [entry for own in law for value in own.arguments.values() for entry in flatten(value)]
    return arguments + [part for own in law for part in (own.lower, own.upper, own.weight) if part.symbols]


class Average(NamedTuple):
    """A posterior mean as weight × prior + (1 - weight) × estimate."""

    weight: Expr
    prior: Expr
    estimate: Expr


class Prediction(NamedTuple):
    """Of a new row: its law if that has a name, or else its density."""

    line: Line
    law: Sequence[Formula]
    density: Expr | None = None


@dataclass
class Working:
    """A posterior or a full conditional. Each kernel is a density up to a constant factor."""

    prior: Line
    children: Sequence[Line]
    subject: Expr
    """What the law is of: the unknown, or a function of it."""
    law: Sequence[Formula] = ()
    """The components of a mixture, or just one; none if it has no name."""
    likelihoods: list[tuple[Line, Expr]] = field(default_factory=list)
    """The kernel of each child."""
    products: list[tuple[Expr, Expr]] = field(default_factory=list)
    """For each component of the prior: its kernel, and that times the likelihood."""
    log_weights: list[Expr] = field(default_factory=list)
    """Up to a constant: of the components, or of the values of a discrete unknown."""
    values: Sequence[Expr] = ()
    """Those of a discrete unknown that has few."""
    integral: Expr | None = None
    """The log of that of the posterior's kernel."""
    own_law: Formula | None = None
    """That of the unknown itself, if the subject is a power of it."""
    in_matrices: Formula | None = None
    """The same law with a letter for each whole vector and matrix, if the model has those."""
    obstacle: str = ""
    """Why it has no name."""
    too_long: bool = False
    log_kernel: Expr | None = None
    limits: list[Expr] = field(default_factory=list)
    """The comparisons that its children's supports add to a kernel with no name."""
    average: Average | None = None
    limit: Formula | None = None
    """What it approaches as the rows grow many."""


def whole(vector: Sequence[Expr]) -> Expr | None:
    """One formula for all the entries, if they differ only in the positions that their names end in."""

    def stripped(entry: Expr, at: int) -> Expr | None:
        names: dict[Expr, Expr] = {s: Symbol(s.name.removesuffix(f"[{at}]")) for s in entry.symbols if s.name}
        plain = all(s.name.endswith(f"[{at}]") and not getattr(s, "index", None) for s in entry.symbols)
        return substitute(entry, names) if names and plain else None

    found = {stripped(entry, at) for at, entry in enumerate(vector, 1)}
    return found.pop() if len(found) == 1 else None


def shares(logs: Sequence[Expr]) -> list[Expr]:
    """Weights that sum to 1, from their logarithms."""
    values = [computed(log) for log in logs]
    if all(isinstance(value, Number) for value in values):
        return [Number(float(share)) for share in softmax(np.array([getattr(value, "value", 0) for value in values]))]
    weights = [exponentiate(value) for value in values]
    return [weight / add(*weights) for weight in weights]
