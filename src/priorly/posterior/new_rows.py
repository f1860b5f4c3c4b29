"""Predictive distributions for a table of new rows."""

from functools import partial

import numpy as np

from priorly.binding.roles import Header
from priorly.errors import DataError, QuestionError
from priorly.model.conditions import check
from priorly.model.graph import Factor, Quantity, data_in
from priorly.model.vector_laws import VectorLaw
from priorly.posterior.marginal import Block, Marginals
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import Numeral, Predictor, uncensored
from priorly.questions.new_draws import Draw
from priorly.tables.data import Data
from priorly.tables.reading import Reading
from priorly.tables.symbols import ROW, Column, Level, Match, Plate, RowNumbers
from priorly.wording import listing


def predict(posterior: Posterior, fitted: Data, new_rows: object, name: str | None, reading: Reading) -> Marginals:
    factor, predictor = _observed(posterior, name), Predictor(posterior.model, fitted.case)
    symbols = data_in(uncensored(factor.law).expressions)
    data, size = _read(new_rows, factor, predictor, reading._replace(case=fitted.case))
    for column in (symbol.name for symbol in symbols if isinstance(symbol, Match)):
        for label in data.labels((column,)).levels:
            predictor.known(factor, {column: label}, fitted)
    level = Level((ROW,), Plate((ROW,), RowNumbers(np.arange(size), size)))
    rows = None if any(ROW in symbol.columns for symbol in symbols) else data.rows([level, *symbols])
    if rows is not None and not rows.skipped:
        for condition in factor.requirements:
            if set(data_in([condition.value])) <= set(symbols):
                check(condition, rows, posterior.model.parameters, factor.place)
        draw = Draw(factor.name, "new rows", uncensored(factor.law))
        return Marginals(factor.name, posterior.blocks(Quantity(factor.name, draw, "", level, rows)))
    # Some rows are in new groups, which have their own way to a prediction.
    uses = [datum for other in posterior.model.factors for datum in other.data]
    numeric = {datum.name for datum in uses if isinstance(datum, Column)}
    labelled = {column for datum in uses if not isinstance(datum, Column) for column in datum.columns}
    blocks = []
    for row in range(size):
        setting = {column: _cell(data, column, column in numeric, column in labelled, row) for column in data.typed}
        draw = Draw(factor.name, "new row", predictor.law(factor, predictor.known(factor, setting, fitted)))
        blocks.append(Block(partial(list, [f"{factor.name}[{row + 1}]"]), posterior.solve(Quantity("", draw)), 1))
    return Marginals(factor.name, blocks)


def _observed(posterior: Posterior, name: str | None) -> Factor:
    factors = [f for f in posterior.model.factors if f.observed and not isinstance(f.law, VectorLaw)]
    chosen = [factor for factor in factors if name in (None, factor.name)]
    if len(chosen) != 1:
        raise QuestionError(
            f"Say which observed name to predict: {listing([f.name for f in factors]) or 'there is none'}."
        )
    return chosen[0]


def _read(new_rows: object, factor: Factor, predictor: Predictor, reading: Reading) -> tuple[Data, int]:
    """The new columns, under the names that the model knows them by."""
    needed = [column for column in predictor.needs(factor) if column != ROW]
    if not predictor.needs(factor):
        raise QuestionError(f"{factor.name} depends on no column, so all rows are alike. Ask next({factor.name}).")
    known = [
        datum for other in predictor.model.factors if other is factor or not other.observed for datum in other.data
    ]
    if (table := reading.open(new_rows, [column for datum in known for column in datum.columns])) is None:
        raise DataError("A prediction needs a table of new rows.")
    header, source, data = Header(table.names), Data(table, case="keep"), Data(None, case=reading.case or "keep")
    if missing := [column for column in needed if not header.has(column)]:
        raise DataError(f"The new rows have no column {missing[0]}.{header.offer(missing[0])}")
    for datum in known:
        for column in datum.columns:
            if (found := header.find(column)) and (column in needed or not set(factor.targets) & {datum}):
                numeric = isinstance(datum, Column)
                data.add(
                    column, source.numbers(found) if numeric else None, None if numeric else source.labels((found,))
                )
    return data, data.length(next(iter(data.typed))) if data.typed else len(source.labels((table.names[0],)).codes)


def _cell(data: Data, column: str, numeric: bool, labelled: bool, row: int) -> float | str:
    labels, value = data.labels((column,)) if labelled else None, float(data.numbers(column)[row]) if numeric else None
    if (labels and labels.codes[row] < 0) or (value is not None and np.isnan(value)):
        raise DataError(f"{column} is empty in new row {row + 1}, so that row has no prediction. Fill it or remove it.")
    label = labels.levels[labels.codes[row]] if labels else ""
    return label if value is None else Numeral.spelt(value, label) if labels else value
