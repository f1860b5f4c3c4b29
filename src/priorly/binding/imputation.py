"""The empty cells of a predictor that is itself observed under a distribution, as unknowns."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, substitute
from priorly.algebra.ranges import range_of
from priorly.binding.declared import Binding
from priorly.binding.scope import Scope
from priorly.errors import DataError
from priorly.model.built_laws import Censored
from priorly.model.graph import Factor, Parameter, Quantity, Unknown, data_in, ranges_in
from priorly.model.laws import Law, Rewriter
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Integers
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import POSITION, ROW, Column, Datum, Filled, Gaps, Level, Missing, Plate


class Imputation:
    """Each such column gives one repeated unknown, over the rows that lack it. `declare` is given its prior."""

    def __init__(self, scope: Scope, notes: list[str], declare: Callable[[Factor, Factor, Quantity], None]) -> None:
        self._scope, self._notes, self._declare = scope, notes, declare
        self._values: dict[Expr, Expr] = {}

    def completion(self, expressions: Sequence[Expr], factors: Sequence[Factor], law: Law | None = None) -> Rewriter:
        """What fills the columns in these expressions. One that also serves as a label or in censoring stays."""
        used = data_in(expressions)
        fixed = [datum for datum in used if not isinstance(datum, Column)]
        fixed += data_in(law.expressions[len(law.base.expressions) :]) if isinstance(law, Censored) else []
        names = {column for datum in fixed for column in self._scope.data.behind(datum)}
        own: dict[Expr, Expr] = {}
        for factor in list(factors):
            plain = factor.observed and not isinstance(factor.law, VectorLaw | Censored)
            if plain and isinstance(x := factor.targets[0], Column) and x in used and x.name not in names:
                if x not in self._values:
                    self._values[x] = x if x.name in self._scope.summaries else self._completed(x, factor)
                own[x] = self._values[x]
        return partial(substitute, replacements=own)

    def _completed(self, x: Column, factor: Factor) -> Expr:
        data, missing, inputs = self._scope.data, Missing(x.name), data_in(factor.law.expressions)
        row = Column(ROW if data.is_row_number(ROW) else POSITION)

        key = missing * row

        def positions(*needed: Datum) -> Integers:
            numbers = data.rows([row, missing, *needed]).keys([key])[0].astype(np.intp)
            return numbers[numbers > 0] - 1

        if not (present := data.rows([x])).skipped:
            return x
        if data.weights and data.meets_table([x]):
            raise DataError(
                f"The empty cells of {x.name} are to be imputed, but with weights a row stands for several. "
                "Write each row out, or remove those rows."
            )
        if row.name != ROW and not isinstance(present, HeldRows):
            raise DataError(f"The empty cells of {x.name} are imputed by row number. Rename the column {ROW}.")
        try:
            empty, imputed = positions(), positions(*inputs)
        except DataError:
            self._notes.append(f"Rows without {x.name} are skipped, not imputed, since the saved fit has only sums.")
            return x
        if not len(imputed):
            return x
        level = Level(row.columns, Plate((ROW,), Gaps(imputed, data.length(x.name), np.setdiff1d(empty, imputed), key)))
        rows = data.rows([level, missing, *inputs]).where(missing).one_for_each(level)
        unknown, law = Unknown(f"missing {factor.name}", level), factor.law
        lower, upper = (range_of(end, ranges_in(self._scope.parameters, rows)) for end in law.bounds())
        self._scope.parameters[unknown.name] = Parameter(level.plate, (lower[0], upper[1]), law.discrete)
        self._scope.bindings[unknown.name] = Binding(unknown, level)
        prior = Factor(unknown.name, (unknown,), law, rows, False, factor.place)
        self._declare(factor, prior, Quantity(factor.name, unknown, "", level, rows))
        count = len(imputed)
        self._notes.append(
            f"{factor.name} has {count:,} empty cell{'s' * (count > 1)}, imputed from its distribution and reported "
            f"by row, as {factor.name}[{level.plate.levels[0]}]."
        )
        return Filled(x.name) + missing * unknown
