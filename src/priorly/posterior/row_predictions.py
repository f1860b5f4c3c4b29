"""Predictions for a table of new rows: of each row, or of the weighted mean of the rows that share a label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from priorly.algebra.expression import Expr, Number, add, call, substitute
from priorly.algebra.separation import affine_form
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.errors import DataError, QuestionError
from priorly.model.graph import Factor, Quantity, data_in, unknowns_in
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import flatten
from priorly.notation.parser import parse_question
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.tape import distinct
from priorly.posterior.averages import weighted_sum
from priorly.posterior.conditional_means import conditional_mean
from priorly.posterior.joint_draws import JointDraws, Kind, draws_in, work_of
from priorly.posterior.marginal import Block
from priorly.posterior.new_rows import NewRows
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope
from priorly.posterior.predictor import Predictor, outcomes
from priorly.questions import work
from priorly.questions.new_draws import ByRow, Draw
from priorly.questions.simulated import Beyond, SimulatedEvent, SimulatedSolution
from priorly.tables.data import Data
from priorly.tables.labels import Labels
from priorly.tables.reading import Reading
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column, RowNumbers
from priorly.wording import listing

_AT_ONCE = 300_000
_MOST_SOLVED, _MOST_TERMS = 30, 3_000
"""Means of labels, and groups in them all, that algebra is given. Joint draws serve any number at one cost."""
_FEW_ROWS = 1_000
_SCREENED, _JUDGED_AT_ONCE = 100, 20_000
_MOST_WORK = work.FEWEST_DRAWS * work.DRAW / 2
"""For one row. That is about twice the time of its share of the fewest joint draws, for several more digits."""


class RowPredictions:
    """The numbers are in the order of the rows and, within a row, of the outcomes."""

    by: str | None = None
    weights: str | None = None
    labels: Sequence[str]

    def __init__(
        self, posterior: Posterior, scope: Scope, source: object, reading: Reading, name: str | None, expected: bool
    ) -> None:
        self.posterior, self.expected, self.case = posterior, expected, scope.data.case
        factor, value = _subject(posterior, scope, name)
        self.name, self.outcomes = name or factor.name, outcomes(factor)
        predictor = self._prepare(factor, value, scope.data, source, reading)
        if expected:
            predictor.vouch_for_mean(factor, not self.outcomes)
        self.notes = predictor.notes

    def _prepare(self, factor: Factor, value: Expr, data: Data, source: object, reading: Reading) -> Predictor:
        """Read the new rows, and find what is predicted in each."""
        self.rows = NewRows(self.posterior.model, factor, data, source, reading)
        self.table, self.labels = self.rows.table, self.rows.level.plate.levels
        self.kinds = []
        for rows in self.rows.kinds():
            y = self.rows.draw(rows)
            values = [call("==", y, k + 1) for k in range(len(self.outcomes))]
            values = values or [substitute(value, {factor.targets[0]: y})]
            values = [conditional_mean(own, [y]) for own in values] if self.expected else values
            self.kinds.append(Kind(rows, values, self.rows.new_groups))
        unseen = self.rows.unseen_labels
        self.rows.notes = [f"These are not among the fitted groups, so they are new: {listing(unseen)}."] * bool(unseen)
        return self.rows

    def averaged(self, by: str | None, weights: str | None) -> RowPredictions:
        """With weights alone, all the rows have one label."""
        if by is None and weights is None:
            return self
        table, size = self.table, len(self.labels)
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

    def all_names(self) -> list[str]:
        names = zip(*(self.names(range(len(self.labels)), part) for part in range(self.width)), strict=True)
        return [name for own in names for name in own]

    def blocks(self, most: int | None = None) -> tuple[list[Block], Integers]:
        """For all the rows or labels, or the first `most`; and the place of each number among them.

        In the first case, rows that are alike are solved once.
        """
        count = min(len(self.labels), most or len(self.labels))
        alike = np.arange(count) if self.is_averaged or most else self.rows.first_alike()
        found = list(self._of_labels(count) if self.is_averaged else self._of_rows(np.unique(alike)))
        positions = np.concatenate([at * self.width + part for _, at, part in found])
        order, wanted = np.argsort(positions), (alike[:, None] * self.width + np.arange(self.width)).ravel()
        return [block for block, _, _ in found], order[np.searchsorted(positions[order], wanted)]

    def _of_rows(self, chosen: Integers) -> Iterator[tuple[Block, Integers, int]]:
        for kind in self.kinds:
            rows = kind.rows[np.isin(kind.rows, chosen)]
            for part, value in enumerate(kind.values if len(rows) else ()):
                quantity = Quantity(self.name, value, self.outcomes[part] if self.outcomes else "", self.rows.level)
                if self._is_dear(quantity, rows):
                    yield from self._simulated_rows(kind, part, rows)
                    continue
                for own in self.posterior.alike(quantity, rows):
                    yield self.posterior.block(quantity, own, len(own) / len(chosen) / self.width), own, part

    def _is_dear(self, quantity: Quantity, rows: Integers) -> bool:
        """Whether the rows are many, and the law of each, at the fewest points that serve, costs more than draws."""
        is_many = len(rows) * self.width > _FEW_ROWS
        return is_many and self.posterior.solve(quantity, rows[:1]).least_work() > _MOST_WORK

    def _simulated_rows(self, kind: Kind, part: int, rows: Integers) -> Iterator[tuple[Block, Integers, int]]:
        """In runs that fit the cache. An event is known by its probability."""
        value, beyond, joint = kind.values[part], self._beyond(kind, part, rows), self._joint
        is_trial = isinstance(value, Draw) and value.law.name == "Bernoulli"
        if is_event := not self.expected and (is_trial or bool(self.outcomes)):
            value = conditional_mean(value, draws_in(value))
        for own in _runs(rows, joint.count):

            def draws(own: Integers = own) -> Floats:
                return joint.apart([self.posterior.seed, int(own[0])]).at([value], kind, own)[0]

            unseen = Beyond.of(beyond[:, np.searchsorted(rows, own)])
            solution = (SimulatedEvent if is_event else SimulatedSolution)(draws, self._effective, unseen)
            yield Block(partial(self.names, own.tolist(), part), solution, len(own)), own, part

    @property
    def _effective(self) -> float:
        return self.posterior.diagnostics.get("ess", np.inf)

    def _beyond(self, kind: Kind, part: int, rows: Integers) -> Floats:
        """The fields of `Beyond`, by row. If a spread of rows and those at each column's ends are safe, all are."""
        quantity = Quantity("", kind.values[part], "", self.rows.level)

        def judge(chosen: Integers) -> Floats:
            found = np.empty((5, len(chosen)))
            for alike in self.posterior.alike(quantity, chosen):
                for own in np.array_split(alike, 1 + len(alike) // _JUDGED_AT_ONCE):
                    found[:, np.searchsorted(chosen, own)] = Beyond.fields(self.posterior.solve(quantity, own).query)
            return found

        few = np.union1d(rows[:: 1 + len(rows) // _SCREENED], self.rows.at_the_ends(rows))
        if len(few) == len(rows):
            return judge(rows)
        worst = judge(few).max(axis=1, keepdims=True)
        growth, terms = Beyond.of(worst)
        return np.repeat(worst, len(rows), axis=1) if growth.exists(2).all() and np.max(terms) < 0 else judge(rows)

    def _beyond_labels(self, count: int, part: int) -> Beyond:
        """A mean lacks the moments that any of its rows does."""
        found = np.repeat([[0.0], [0.0], [-np.inf], [-np.inf], [-np.inf]], count, axis=1)
        for kind in self.kinds:
            if len(rows := kind.rows[(self._codes[kind.rows] < count) & (self._shares[kind.rows] > 0)]):
                shares = np.outer([0, 0, 1, 1, 2], np.log(self._shares[rows]))
                np.maximum.at(found.T, self._codes[rows], (self._beyond(kind, part, rows) + shares).T)
        return Beyond.of(found)

    def _of_labels(self, count: int) -> Iterator[tuple[Block, Integers, int]]:
        labels = np.arange(count)
        for part in range(self.width):
            if not self._is_linear:
                means = self._means[:count, part]
                solution = SimulatedSolution(means.view, self._effective, self._beyond_labels(count, part))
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
        if len(self.labels) * self.width > _MOST_SOLVED or any(draws_in(value) for value in values):
            return False
        indices = [own.index for own in unknowns_in(values) if isinstance(own.index, ByRow)]
        terms = sum(len(distinct([self._codes, index.values.astype(np.intp)])[0]) for index in indices)
        return terms <= _MOST_TERMS and all(affine_form(own, set(unknowns_in([own])), lambda _: None) for own in values)

    def _sum(self, value: Expr, rows: Integers) -> Expr:
        columns: dict[Expr, Floats] = {own: own.values[rows] for own in data_in([value]) if isinstance(own, ByRow)}
        held = HeldRows({**columns, (share := Column("share")): self._shares[rows]}, len(rows))
        return weighted_sum(value, share, held, self.posterior.model.parameters) if len(rows) else Number(0)

    @cached_property
    def _joint(self) -> JointDraws:
        drawing = sum(len(kind.rows) * work_of(value) for kind in self.kinds for value in kind.values)
        return JointDraws.for_summaries(self.posterior, work.DRAW * len(self.labels) * self.width + drawing)

    @cached_property
    def _means(self) -> Floats:
        return self.draws(self._joint)

    def draws(self, joint: JointDraws) -> Floats:
        """By row or label, outcome and draw. Rows that have the same new group share its effect."""
        found = np.zeros((len(self.labels), self.width, joint.count))
        for kind in self.kinds:
            ordered = kind.rows[np.argsort(self._codes[kind.rows], kind="stable")] if self.is_averaged else kind.rows
            for rows in _runs(ordered, joint.count):
                for part, drawn in enumerate(joint.at(kind.values, kind, rows)):
                    if self.is_averaged:
                        labels, starts = np.unique(self._codes[rows], return_index=True)
                        found[labels, part] += np.add.reduceat(self._shares[rows, None] * drawn, starts)
                    else:
                        found[rows, part] = drawn
        return found


def _runs(rows: Integers, count: int) -> list[Integers]:
    return np.split(rows, range(size := max(_AT_ONCE // count, 1), len(rows), size))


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
