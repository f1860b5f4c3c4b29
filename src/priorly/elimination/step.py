"""One exact step: some unknowns integrated out, given the values of others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from priorly.algebra.expression import Expr, substitute
from priorly.algebra.ranges import Range
from priorly.distributions.base import Distribution
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Parameter, Unknown, names_in, picked, unknowns_in
from priorly.model.laws import Law
from priorly.numerics.arrays import Floats, Integers

Predictor = Callable[[CellValues, Values], Floats]
"""The log density of each of some rows given all the others, by point and row."""


class Declined(Exception):
    """A step or an engine does not apply. The message gives the reason, and is shown by `--explain`."""


class Page(Protocol):
    """Sentences and displayed formulas. The methods that return text typeset a part of a formula."""

    def heading(self, text: str) -> None: ...
    def say(self, text: str) -> None: ...
    def show(self, *parts: str) -> None: ...
    def word(self, text: str) -> str: ...
    def number(self, value: float) -> str: ...
    def given(self, subject: str, condition: str) -> str: ...
    def law(self, description: str) -> str: ...
    def matrix(self, rows: Sequence[Sequence[float]]) -> str: ...


class Piece(NamedTuple):
    """What is left of a factor's log density, in each of its rows."""

    factor: Factor
    expr: Expr

    def holds(self, names: Sequence[str]) -> bool:
        return not set(names).isdisjoint(names_in([self.expr]))


class Conditional(ABC):
    """The joint law of a step's unknowns, at each of some points."""

    names: Sequence[str]

    @abstractmethod
    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        """These unknowns of one group, in terms of new variables of the chain. Different groups are independent."""

    def marginal(self, name: str, groups: Integers) -> Distribution | None:
        """The law of one unknown by point and group, if it is at hand without a chain."""
        return None

    def closed_moments(self, name: str) -> tuple[Floats, Floats, Floats] | None:
        """By point: the mean, the sd and the index of both tails, if they have formulas where the law has none."""
        return None

    def represent(self, expressions: Sequence[Expr], chain: Chain) -> list[Expr]:
        """The expressions, with this step's unknowns written in variables of the chain."""
        by_group: dict[bytes, list[Unknown]] = {}
        for unknown in unknowns_in(expressions):
            if unknown.name in self.names:
                by_group.setdefault(picked(unknown.index).tobytes(), []).append(unknown)
        replacements: dict[Expr, Expr] = {}
        for unknowns in by_group.values():
            names = names_in(unknowns)
            parts = dict(zip(names, self.parts(names, picked(unknowns[0].index), chain), strict=True))
            replacements |= {unknown: parts[unknown.name] for unknown in unknowns}
        return [substitute(expr, replacements) for expr in expressions]

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        """One joint draw at each point. The shape is (points, groups)."""
        chain = Chain()
        parts = self.parts(self.names, np.arange(shape[1]), chain)
        return dict(zip(self.names, chain.draw(parts, shape, rng), strict=True))


class Step(ABC):
    names: Sequence[str]
    """The unknowns that it integrates out."""
    given: Sequence[str]
    """The unknowns whose values it needs."""
    left: Sequence[Piece]
    """The pieces of the log density that remain after it."""
    cells: int
    """The work of its marginal at one point, in the cells of a `RowSum` that would take as long: about 10 ns each."""

    is_smooth = False
    """Whether its marginal is an analytic function of its inputs."""
    is_dense = False
    """Whether it factors a full covariance at each point, and again for each summary there."""
    delicate: Sequence[Piece] = ()
    """Densities within it that lose their digits once the arguments of their log-gammas are huge."""
    truncated: Sequence[str] = ()
    """Those of its unknowns whose kernel is cut off by a bound, so that its integral is a tail probability."""

    @property
    def conditional_cells(self) -> int:
        """About how many numbers its conditional computes for each point, which can be far more."""
        return self.cells

    @property
    def conditional_size(self) -> int:
        """About how many of those it keeps."""
        return self.conditional_cells

    @property
    def leading(self) -> Sequence[str]:
        """The unknowns with which its report starts."""
        return self.names

    @abstractmethod
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Floats:
        """The log of the integral, at each point."""

    @abstractmethod
    def condition(self, values: Values) -> Conditional: ...

    def report(self, page: Page, values: Values) -> None:
        """What it computes at one point, beyond the full conditionals that a derivation shows."""
        page.say("The integral is the normalising constant of its full conditional.")

    def leave_one_out(self, factor: Factor) -> Predictor | None:
        """If a row of this factor can be taken out of its sums."""
        return None

    def prior_odds(self) -> dict[str, Floats]:
        """By unknown and group: the prior's part in a conjugate kernel over the data's, if that is fixed."""
        return {}

    def shrinkage(self, values: Values) -> dict[str, Floats]:
        """By unknown and group, at one point: the weight of the prior's mean in the posterior's, if it has one."""
        return {}

    def twins(self) -> tuple[Integers, Integers] | None:
        """If many groups have the same posterior: one group of each kind, and the kind of each group."""
        return None

    def provides(self, name: str) -> bool:
        """Whether the conditional can represent this unknown."""
        return name in self.names

    def restate(self, law: Law) -> Law:
        """The law of a new observation, in the terms that the conditional represents best."""
        return law

    def rounding(self, values: Values) -> float:
        """A bound on the rounding error of `log_marginal`, beyond that which its size implies."""
        return 0.0


def interior(bounds: Range) -> float:
    """An unremarkable value within bounds."""
    lower, upper = bounds
    if np.isfinite(lower) and np.isfinite(upper):
        return lower + 0.4142 * (upper - lower)
    return lower + 1.4142 if np.isfinite(lower) else upper - 1.4142 if np.isfinite(upper) else 0.4142


def trial_point(names: Sequence[str], parameters: Mapping[str, Parameter]) -> Values:
    """Values at which a step can check what does not depend on them, such as the rank of a design."""
    point = {name: interior(parameters[name].range) for name in names}
    return {name: np.full((1, 1), np.ceil(x) if parameters[name].discrete else x) for name, x in point.items()}
