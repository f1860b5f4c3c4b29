"""Predictions for new rows in time. They share one path, and each gives its predictors to the later ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial

import numpy as np

from priorly.algebra.expression import Expr, add, call, evaluate, substitute
from priorly.binding.roles import Header
from priorly.errors import DataError, PriorlyError, QuestionError
from priorly.model.graph import Factor, Quantity
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.conditional_means import conditional_mean
from priorly.posterior.forecaster import Forecaster
from priorly.posterior.joint_draws import JointDraws
from priorly.posterior.marginal import Block
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictor import Numeral, Setting
from priorly.posterior.row_predictions import RowPredictions
from priorly.questions import work
from priorly.questions.new_draws import Draw
from priorly.questions.paths import MAX_STEPS, Walk, steps_in
from priorly.questions.simulated import Beyond, SimulatedSolution
from priorly.tables.data import Data
from priorly.tables.reading import Reading
from priorly.tables.symbols import ROW, Column, RowNumbers
from priorly.tables.table import Table

_FEW = 6
"""So many numbers are solved one by one, as questions are. More are simulated together."""
_AT_ONCE = 2_000_000


class Together:
    """Quantities along one path, summarised from the same draws."""

    def __init__(self, posterior: Posterior, values: Sequence[Expr]) -> None:
        self._posterior, self._values, self._walk = posterior, values, Walk(steps_in(values))

    def draws(self, joint: JointDraws) -> Floats:
        """By quantity and draw."""
        wanted, drawn = set(self._walk.wanted), joint.processes([*self._walk.unknowns, *self._values])
        known = {own: drawn[own] if own in drawn else joint.unknown(own) for own in self._walk.unknowns}
        drawn |= ((step, own) for step, own in self._walk.draws(known, (joint.count,), joint.rng) if step in wanted)
        found = np.empty((len(self._values), joint.count))
        for at, expr in enumerate(self._values):
            found[at] = evaluate(expr, lambda node: drawn[node] if node in drawn else joint.unknown(node))
        return found

    def joint(self) -> JointDraws:
        return JointDraws.for_summaries(self._posterior, work.DRAW * (len(self._values) + len(self._walk.steps)))

    def beyond(self) -> Floats:
        """The fields of `Beyond`, by quantity. Tails only grow along a path, so bisection finds where they change."""
        depths: dict[int, int] = {}

        def depth(expressions: Sequence[Expr]) -> int:
            return max((depths[step.number] + 1 for step in steps_in(expressions)), default=0)

        for step in self._walk.steps:
            depths[step.number] = depth(step.law.expressions)
        order = np.argsort([depth([own]) for own in self._values], kind="stable")

        @cache
        def judged(at: int) -> Floats:
            return Beyond.fields(self._posterior.solve(Quantity("", self._values[order[at]])).query)

        def verdict(at: int) -> list[bool]:
            growth, terms = Beyond.of(judged(at))
            return list(np.vstack([growth.exists(1), growth.exists(2), *terms.verdicts()]).flat)

        found, runs = np.zeros((5, len(order))), [(0, len(order) - 1)]
        for first, last in runs:
            if first == last or verdict(first) == verdict(last):
                found[:, order[first : last + 1]] = np.maximum(judged(first), judged(last))
            else:
                runs += [(first, middle := (first + last) // 2), (middle + 1, last)]
        return found


class _ForRows(Forecaster):
    def lacking(self, missing: str, factor: Factor) -> QuestionError:
        return QuestionError(f"A new {factor.name} depends on {missing}. Give the new rows that column, and fill it.")


class RowForecasts(RowPredictions):
    def _prepare(self, factor: Factor, value: Expr, data: Data, source: object, reading: Reading) -> Forecaster:
        forecaster = _ForRows(self.posterior.model, data)
        self.table, settings = _read(source, forecaster, factor, reading._replace(case=data.case))
        if in_order := data.is_row_number(ROW) and not any(ROW in own for own in settings):
            settings = [{**own, ROW: forecaster.history.size + at + 1.0} for at, own in enumerate(settings)]
        forecaster.history.give(settings := forecaster.all_known(factor, settings, data), in_order)
        self.labels, self._values = RowNumbers(np.arange(len(settings)), len(settings)), list[Expr]()
        for at, setting in enumerate(settings):
            try:
                self._values += self._in_row(forecaster, factor, value, setting, at)
            except PriorlyError as error:
                raise type(error)(f"In new row {at + 1}: {error.message}") from None
        forecaster.notes = list(dict.fromkeys(forecaster.notes))[:_FEW]
        return forecaster

    def _in_row(self, forecaster: Forecaster, factor: Factor, value: Expr, setting: Setting, at: int) -> list[Expr]:
        law = forecaster.law(factor, setting)
        y: Expr = Draw(factor.name, at, law)
        if not self.expected:
            (y,) = forecaster.shared(factor, setting) or forecaster.path.step(factor.name, at, lambda: law)
        values = [call("==", y, k + 1) for k in range(len(self.outcomes))]
        values = values or [forecaster.value(substitute(value, {factor.targets[0]: y}), factor, setting)]
        return [conditional_mean(own, [y]) for own in values] if isinstance(y, Draw) else values

    def blocks(self, most: int | None = None) -> tuple[list[Block], Integers]:
        count = min(len(self.labels), most or len(self.labels))
        found = list(self._solved(count) if self._is_few else self._simulated(count))
        positions = np.concatenate([at * self.width + part for _, at, part in found])
        return [block for block, _, _ in found], np.argsort(positions)

    @property
    def _is_few(self) -> bool:
        return len(self._values) <= _FEW

    def _solved(self, count: int) -> Iterator[tuple[Block, Integers, int]]:
        for at, part in np.ndindex(count, self.width):
            rows = np.flatnonzero(self._codes == at).tolist() if self.is_averaged else [at]
            terms = [self._values[row * self.width + part] for row in rows]
            mean = add(*map(Expr.__mul__, terms, self._shares[rows].tolist())) if self.is_averaged else terms[0]
            solution = self.posterior.solve(Quantity("", mean), share=1 / len(self.labels))
            yield Block(partial(self.names, [at], part), solution, 1), np.array([at]), part

    def _simulated(self, count: int) -> Iterator[tuple[Block, Integers, int]]:
        draws, beyond = self._drawn
        for part in range(self.width):
            for run in np.array_split(np.arange(count), 1 + count * draws.shape[-1] // _AT_ONCE):
                own = draws[run[0] : run[-1] + 1, part].view
                solution = SimulatedSolution(own, self._effective, Beyond.of(beyond[:, run, part]))
                yield Block(partial(self.names, run.tolist(), part), solution, len(run)), run, part

    @cached_property
    def _together(self) -> Together:
        return Together(self.posterior, self._values)

    @cached_property
    def _drawn(self) -> tuple[Floats, Floats]:
        """A mean lacks the moments that any of its rows does."""
        beyond = self._together.beyond().reshape(5, -1, self.width)
        if self.is_averaged:
            rows, beyond = beyond, np.full((5, len(self.labels), self.width), -np.inf)
            np.maximum.at(beyond.swapaxes(0, 1), self._codes, rows.swapaxes(0, 1))
        return self.draws(self._together.joint()), beyond

    def draws(self, joint: JointDraws) -> Floats:
        by_row = self._together.draws(joint).reshape(-1, self.width, joint.count)
        if not self.is_averaged:
            return by_row
        found = np.zeros((len(self.labels), self.width, joint.count))
        for label, share, own in zip(self._codes, self._shares, by_row, strict=True):
            found[label] += share * own
        return found


def _read(source: object, forecaster: Forecaster, factor: Factor, reading: Reading) -> tuple[Table, list[Setting]]:
    """The setting of each row, without its empty cells. What is predicted is never read."""
    columns = forecaster.settable(factor)
    if (table := reading.open(source, columns)) is None:
        raise DataError("A prediction needs a table of new rows.")
    header, data = Header(table.names), Data(table, case="keep")
    if (size := len(data.labels((table.names[0],)).codes)) > MAX_STEPS // 2:
        raise DataError(f"A model with series takes at most {MAX_STEPS // 2:,} new rows, not {size:,}. Give fewer.")
    settings: list[dict[str, float | str]] = [{} for _ in range(size)]
    for name, found in ((name, found) for name in columns if (found := header.find(name))):
        codes, levels = data.labels((found,))
        numbers = data.numbers(found) if Column(name) in forecaster.plain else None
        for at in np.flatnonzero(codes >= 0).tolist():
            label = levels[codes[at]]
            if numbers is None or not np.isnan(numbers[at]):
                settings[at][name] = label if numbers is None else Numeral.spelt(float(numbers[at]), label)
    return table, list(settings)
