"""Predictions for a table of new rows: of each row, or of the weighted mean of the rows that share a label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from priorly.algebra.expression import Expr, Number, add, call, substitute, walk
from priorly.algebra.separation import affine_form
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.errors import DataError, QuestionError
from priorly.model.graph import Factor, Quantity, data_in, unknowns_in
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import flatten
from priorly.notation.parser import parse_question
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.averages import weighted_sum
from priorly.posterior.conditional_means import conditional_mean
from priorly.posterior.joint_draws import JointDraws, Kind
from priorly.posterior.marginal import Block
from priorly.posterior.new_rows import NewRows
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope
from priorly.posterior.predictor import outcomes
from priorly.questions import work
from priorly.questions.new_draws import ByRow, Draw
from priorly.questions.simulated import SimulatedSolution
from priorly.tables.data import Data
from priorly.tables.labels import Labels
from priorly.tables.reading import Reading
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column, RowNumbers
from priorly.wording import listing

_AT_ONCE = 2_000_000
_MOST_SOLVED, _MOST_TERMS = 30, 3_000
"""Means of labels, and groups in them all, that algebra is given. Joint draws serve any number at one cost."""
_MOST_DRAWS = 20_000


class RowPredictions:
    """The numbers are in the order of the rows and, within a row, of the outcomes."""

    by: str | None = None
    weights: str | None = None

    def __init__(
        self, posterior: Posterior, scope: Scope, source: object, reading: Reading, name: str | None, expected: bool
    ) -> None:
        self.posterior, self.expected, self.case = posterior, expected, scope.data.case
        factor, value = _subject(posterior, scope, name)
        self.name, self.outcomes = name or factor.name, outcomes(factor)
        self.rows = NewRows(posterior.model, factor, scope.data, source, reading)
        self.labels: Sequence[str] = self.rows.level.plate.levels
        self.kinds = []
        for rows in self.rows.kinds():
            y = self.rows.draw(rows)
            values = [call("==", y, k + 1) for k in range(len(self.outcomes))]
            values = values or [substitute(value, {factor.targets[0]: y})]
            values = [conditional_mean(own, [y]) for own in values] if expected else values
            self.kinds.append(Kind(rows, values, self.rows.new_groups))
        unseen = self.rows.unseen_labels
        self.rows.notes = [f"These are not among the fitted groups, so they are new: {listing(unseen)}."] * bool(unseen)
        if expected:
            self.rows.vouch_for_mean(factor, not self.outcomes)

    def averaged(self, by: str | None, weights: str | None) -> RowPredictions:
        """With weights alone, all the rows have one label."""
        if by is None and weights is None:
            return self
        table, size = self.rows.table, len(self.labels)
        header, data = Header(table.names), Data(table, case=self.case)
        for name in (name for name in (by, weights) if name is not None and not header.has(name)):
            raise DataError(f"The new rows have no column {name}.{header.offer(name)}")
        self.by, self.weights = by and header.find(by), weights and header.find(weights)
        self._codes, self.labels = data.labels((self.by,)) if self.by else Labels(np.zeros(size, np.intp), ["all"])
        shares = data.numbers(self.weights) if self.weights else np.ones(size)
        if (bad := np.flatnonzero(self._codes < 0)).size:
            raise DataError(f"{by} is empty in new row {bad[0] + 1}. Fill it, or remove the row.")
        if (bad := np.flatnonzero(~((shares >= 0) & (shares < np.inf)))).size:
            raise DataError(f"In new row {bad[0] + 1}, the weight {weights} is empty or negative. Make it 0 or more.")
        if (bad := np.flatnonzero((totals := np.bincount(self._codes, shares)) == 0)).size:
            raise DataError(f"The weights of {self.labels[bad[0]]} are all 0, so it has no mean. Remove its rows.")
        self._shares = shares / totals[self._codes]
        return self

    @property
    def is_averaged(self) -> bool:
        return not isinstance(self.labels, RowNumbers)

    @property
    def width(self) -> int:
        return len(self.outcomes) or 1

    def names(self, at: Sequence[int], part: int) -> list[str]:
        outcome = f",{self.outcomes[part]}" if self.outcomes else ""
        return [f"{self.name}[{self.labels[own]}{outcome}]" for own in at]

    def blocks(self, most: int | None = None) -> tuple[list[Block], Integers]:
        """For all the rows or labels, or the first `most`; and the order of their numbers."""
        count = min(len(self.labels), most or len(self.labels))
        found = list((self._of_labels if self.is_averaged else self._of_rows)(count))
        positions = np.concatenate([at * self.width + part for _, at, part in found])
        return [block for block, _, _ in found], np.argsort(positions)

    def _of_rows(self, count: int) -> Iterator[tuple[Block, Integers, int]]:
        for rows, values, _ in (kind for kind in self.kinds if kind.rows[0] < count):
            for part, value in enumerate(values):
                quantity = Quantity(self.name, value, self.outcomes[part] if self.outcomes else "", self.rows.level)
                for own in self.posterior.alike(quantity, rows[rows < count]):
                    yield self.posterior.block(quantity, own, len(own) / count / self.width), own, part

    def _of_labels(self, count: int) -> Iterator[tuple[Block, Integers, int]]:
        labels = np.arange(count)
        for part in range(self.width):
            if not self._is_linear:
                values = self._simulated[:, part :: self.width][:, :count]
                solution = SimulatedSolution(values.T, self.posterior.diagnostics.get("ess", np.inf))
                yield Block(partial(self.names, range(count), part), solution, count), labels, part
                continue
            for at in range(count):
                mean = add(
                    *(self._sum(kind.values[part], kind.rows[self._codes[kind.rows] == at]) for kind in self.kinds)
                )
                solved = self.posterior.solve(Quantity("", mean), share=1 / len(self.labels))
                yield Block(partial(self.names, [at], part), solved, 1), labels[at : at + 1], part

    @cached_property
    def _is_linear(self) -> bool:
        """Whether the means are short sums of unknowns, which may have exact laws."""
        values = [value for kind in self.kinds for value in kind.values]
        if len(self.labels) * self.width > _MOST_SOLVED or any(_draws_in(value) for value in values):
            return False
        indices = [own.index for own in unknowns_in(values) if isinstance(own.index, ByRow)]
        terms = sum(np.unique([self._codes, index.values], axis=1).shape[1] for index in indices)
        return terms <= _MOST_TERMS and all(affine_form(own, set(unknowns_in([own])), lambda _: None) for own in values)

    def _sum(self, value: Expr, rows: Integers) -> Expr:
        columns: dict[Expr, Floats] = {own: own.values[rows] for own in data_in([value]) if isinstance(own, ByRow)}
        held = HeldRows({**columns, (share := Column("share")): self._shares[rows]}, len(rows))
        return weighted_sum(value, share, held, self.posterior.model.parameters) if len(rows) else Number(0)

    @cached_property
    def _simulated(self) -> Floats:
        unknowns = sum(parameter.size for parameter in self.posterior.model.parameters.values())
        each = work.DRAW * unknowns + sum(len(k.rows) * _work_of(value) for k in self.kinds for value in k.values)
        count = int(np.clip(work.FIRST_ATTEMPT * work.BUDGET / each, work.FEWEST_DRAWS, _MOST_DRAWS))
        return self.draws(count, np.random.default_rng(self.posterior.seed))

    def draws(self, count: int, rng: np.random.Generator, in_order: bool = False) -> Floats:
        """By draw and number. Rows that have the same new group share its effect."""
        found = np.zeros((len(self.labels), self.width, count))
        evaluator = JointDraws(self.posterior, count, rng, in_order)
        for kind in self.kinds:
            for rows in np.array_split(kind.rows, -(-len(kind.rows) * count // _AT_ONCE)):
                for part, drawn in enumerate(evaluator.at(kind.values, kind, rows) if len(rows) else ()):
                    if self.is_averaged:
                        from scipy.sparse import csr_array

                        shape, places = (len(self.labels), len(rows)), (self._codes[rows], np.arange(len(rows)))
                        found[:, part] += np.asarray(csr_array((self._shares[rows], places), shape) @ drawn.T)
                    else:
                        found[rows, part] = drawn.T
        return found.reshape(-1, count).T


def _draws_in(expr: Expr) -> list[Draw]:
    return [symbol for symbol in expr.symbols if isinstance(symbol, Draw)]


def _work_of(expr: Expr) -> float:
    """Of one value."""
    drawing = sum(work.DRAW + sum(map(_work_of, draw.law.expressions)) for draw in _draws_in(expr))
    return work.ELEMENT * len(list(walk(expr))) + drawing


def _subject(posterior: Posterior, scope: Scope, name: str | None) -> tuple[Factor, Expr]:
    """The statement, and what is predicted in terms of its target. The y of log(y) may be named too."""
    factors = [own for own in posterior.model.factors if own.observed and not isinstance(own.law, VectorLaw)]
    chosen = [(own, own.law.value_of(own.targets[0])) for own in factors if name in (None, own.name)]
    if name is not None and not chosen and factors:
        node = parse_question(str(name))
        try:
            factor, value = QuestionScope(posterior.model, scope, node).target(node)
            chosen = [(factor, flatten(value)[0])] * (factor in factors)
        except QuestionError:
            chosen = []
    if len(chosen) != 1:
        names = listing([factor.name for factor in factors]) or "there is none"
        raise QuestionError(f"Say which observed name to predict: {names}.")
    return chosen[0]
