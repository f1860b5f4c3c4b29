"""The bootstrap of a Python function of the columns and the weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priorly.analyses.bootstrap.folding import Usage, groups_of
from priorly.analyses.bootstrap.sample import Drawn, Effort, Sample
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.binding.roles import Header
from priorly.errors import DataError, ModelError
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.posterior.marginal import NoSuchName
from priorly.tables.data import Data

Weighted: TypeAlias = Callable[[Mapping[str, NDArray[Any]], Floats], Any]
_NAME = "statistic"
_USUAL_WEIGHTS, _USUAL_CALLS = 400_000_000, 10_000


class _Gaps(BaseException):
    """A column has empty cells in these rows. It passes through whatever the user's function catches."""

    def __init__(self, empty: Booleans) -> None:
        self.empty = empty


class _Table:
    """Whole columns, read when first asked for: as numbers where they can be, else as texts."""

    def __init__(self, data: Data) -> None:
        self.data, self._header = data, Header(data.names)
        self._read: dict[str, tuple[NDArray[Any], Booleans]] = {}

    def column(self, name: str) -> tuple[NDArray[Any], Booleans]:
        """The values, and where they are missing."""
        if (found := self._header.find(str(name))) is None:
            raise NoSuchName(f"The table has no column {name}.{self._header.offer(str(name))}")
        if found not in self._read:
            try:
                self._read[found] = (numbers := self.data.numbers(found)), np.isnan(numbers)
            except DataError:
                codes, levels = self.data.labels((found,))
                self._read[found] = np.array([*levels, ""])[codes], codes < 0
        return self._read[found]


class _Columns(Mapping[str, NDArray[Any]]):
    """Some rows of the table, which the function cannot change."""

    def __init__(self, table: _Table, rows: Integers) -> None:
        self._table, self.rows = table, rows
        self._taken: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._taken:
            values, empty = self._table.column(name)
            if empty[self.rows].any():
                raise _Gaps(empty)
            self._taken[name] = values[self.rows]
            self._taken[name].flags.writeable = False
        return self._taken[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.data.names)

    def __len__(self) -> int:
        return len(self._table.data.names)


class FunctionSample(Sample):
    """Ties are not folded, so the function sees the rows in the table's order. What it raises reaches the user."""

    def __init__(self, function: Weighted, data: Data, by: tuple[str, ...], effort: Effort) -> None:
        if not data.names:
            raise DataError("The bootstrap of a function needs a table.")
        self._function, table = function, _Table(data)
        size = len(table.column(data.names[0])[0])
        times = np.ones(size) if (given := data.counts()) is None else given
        codes, levels = groups_of(data, by, size)
        kept = (times > 0) & (codes >= 0)
        while True:
            if not (rows := np.flatnonzero(kept)).size:
                raise DataError("No row has a value in each column that the function uses.")
            rows = rows[np.argsort(codes[rows], kind="stable")]
            present, starts = np.unique(codes[rows], return_index=True)
            self._groups = [_Columns(table, own) for own in np.split(rows, starts[1:])]
            try:
                self._names, *_ = [list(self._apply(own, times[own.rows])) for own in self._groups]
                break
            except _Gaps as gaps:
                kept &= ~gaps.empty
        self.statistics = [Statistic(name, f"function {name}") for name in self._names]
        self.levels, self.selections = [levels[code] for code in present], {}
        self.usage = Usage(round(times[kept].sum()), round(times[~kept].sum()))
        self.fewest = min(float(times[own.rows].sum()) for own in self._groups)
        self.usages = {getattr(function, "__name__", "function").strip("<>"): self.usage}
        self._counts = times[rows]
        super().__init__(effort, min(_USUAL_WEIGHTS / len(rows), _USUAL_CALLS / len(self.levels)))

    def holds(self, statistic: Statistic) -> bool:
        """The draws of one group are among those of all."""
        return statistic.within(None) in self.statistics and statistic.group in (None, *self.levels)

    def _apply(self, columns: _Columns, weights: Floats) -> dict[str, float]:
        result = self._function(columns, weights / weights.sum())
        named: dict[str, float] = {}
        for name, value in result.items() if isinstance(result, Mapping) else [(_NAME, result)]:
            if (array := np.asarray(value)).dtype.kind not in "biuf" or array.ndim > 1:
                break
            parts = [f"{name}[{at}]" for at in range(1, array.size + 1)] if array.ndim else [str(name)]
            named.update(zip(parts, array.ravel().tolist(), strict=True))
        else:
            if named:
                return named
        raise ModelError("The function must return a number, a flat list of numbers, or a dict of these by name.")

    def _each(self, fill: Callable[[slice], None], blocks: Sequence[slice]) -> None:
        """In one thread, since the user's function may not be safe in several."""
        for block in blocks:
            fill(block)

    def _fill(self, drawn: Drawn, block: slice, weights: Floats) -> None:
        edges = np.cumsum([len(own.rows) for own in self._groups])[:-1]
        for group, (columns, own) in enumerate(zip(self._groups, np.split(weights, edges, 1), strict=True)):
            try:
                results = [self._apply(columns, row) for row in own]
            except _Gaps:
                raise ModelError("The function must use the same columns under all weights.") from None
            if any(list(result) != self._names for result in results):
                raise ModelError("The function must return the same names, and as many numbers, at every call.")
            for statistic in self.statistics:
                drawn[statistic][group, block] = [result[statistic.name] for result in results]
