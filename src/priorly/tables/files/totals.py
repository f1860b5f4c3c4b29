"""Rows of totals, which would count the other rows again: found by their arithmetic or name, and refused or dropped.

Only the two ends of a table are looked at. A large one is added up only if a row there stands out.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.files.records import Record, record_at, strict_cells
from priorly.tables.files.total_odds import SUMMARY, Odds, Row, label_factor, statistics, total_odds
from priorly.tables.numerals import MARKS, STORED, excerpt, read_cell, read_cells

_SAMPLE = 50
"""Rows at each end that show what the data are like."""
_FOOTER = 6
"""A total may be any of so many last rows with numbers, since a mean or the like may follow it."""
_TAIL = 10_000
"""Characters at the end in which a row is known by its name alone."""
_SMALL = 30_000
"""Characters that are always added up."""
_UNNAMED_SUMMARY = 0.1
"""The factor for each row beneath a total that would have to be a summary too, and does not say so."""
_DWARFS, _ODD_LABEL = 5, 10
"""A row stands out by a number so many times the largest of the others, or by a label with such a Bayes factor."""
_DROP = "Leave it out with `--totals drop`"
_KEEP = "or if it is data give `--totals keep` (`totals=` in Python)."
_DECIMAL = {mark: re.compile(f"[0-9][{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})(?![0-9.,])") for mark in MARKS}
"""A mark that groups no digits, and so settles its column."""
_NAME = re.compile(r"(?i)((?:grand )?totals?|sum|summe|gesamt|mean|average|mittelwert):?")
_STATISTIC = re.compile(
    r"(?i)\b(?:s\.?[de]|sem|st\w*\.? ?dev\w*|std|var|variance|median|min\w*um|max\w*um|min|max|n|count)\b"
)


def without_option(message: str) -> str:
    """A refusal, for a command that has no `--totals`."""
    return message.replace(_DROP, "Delete it").replace(_KEEP, "or if it is data, rename it or move it between others.")


def without_totals(
    stretches: Callable[[], Iterator[str]], separator: str, marks: Sequence[str], choice: str | None
) -> Iterator[str]:
    """The stretches of `plain_rows`, with any totals refused at their end, or else as `choice` says: keep or drop."""
    if choice == "keep":
        yield from stretches()
        return
    ends = _Ends()
    for stretch in stretches():
        ends.add(stretch)
        if choice is None:
            yield stretch
    totals = _Search(ends.records(separator), ends.length, stretches, separator).totals(marks)
    for total in totals:
        if choice is None or not total.rows:
            fix = _DROP if all(other.rows for other in totals) else "Delete the rows that are no data"
            raise DataError(f"{total.finding} {fix}, {_KEEP}")
    if choice == "drop":
        kept = _without(stretches(), [row for total in totals for row in total.rows])
        if not (first := next(kept, "")):
            raise DataError("The file has no rows but its totals. If they are data, give `--totals keep`.")
        yield first
        yield from kept


def _without(stretches: Iterator[str], rows: Sequence[Record]) -> Iterator[str]:
    offset, spans = 0, sorted({(row.start, row.end) for row in rows}, reverse=True)
    for stretch in stretches:
        kept = stretch
        for start, end in spans:
            if 0 <= start - offset < len(stretch):
                kept = kept[: start - offset] + kept[end - offset :]
        offset += len(stretch)
        if kept.strip("\n"):
            yield kept


class _Ends:
    """The first and the last stretches of a text."""

    def __init__(self) -> None:
        self.length = 0
        self._head = ""
        self._tail: deque[tuple[str, int, int]] = deque()
        """Each stretch, with the characters and the lines before it."""
        self._lines = 0

    def add(self, stretch: str) -> None:
        if self._lines < _SAMPLE:
            self._head += stretch
        self._tail.append((stretch, self.length, self._lines))
        self.length, self._lines = self.length + len(stretch), self._lines + stretch.count("\n")
        while len(tail := self._tail) > 1 and self.length - tail[1][1] > _TAIL and self._lines - tail[1][2] > _SAMPLE:
            tail.popleft()

    def records(self, separator: str) -> list[Record]:
        """The sample, and any other row near the end that has the name of a total, in order."""
        first = islice(_records(self._head, 0, separator), _SAMPLE)
        tail = list(_records("".join(stretch for stretch, *_ in self._tail), self._tail[0][1], separator))
        named = [row for row in tail if row.end > self.length - _TAIL and _name(row)][-_SAMPLE:]
        return [row for _, row in sorted({row.start: row for row in (*first, *named, *tail[-_SAMPLE:])}.items())]


def _records(text: str, offset: int, separator: str) -> Iterator[Record]:
    start = 0
    while start < len(text):
        cells, _, end = record_at(text, start, separator)
        if end > start + 1:
            yield Record(cells, offset + start, offset + end)
        start = end


def _label(row: Record) -> str:
    return next(filter(None, row.cells), "")


def _name(row: Record) -> str:
    """The word by which a row with numbers says that it is a total, if it does."""
    match = _NAME.fullmatch(_label(row))
    return match[1] if match and row.has_number else ""


class _Total(NamedTuple):
    finding: str
    rows: Sequence[Record]
    """Those to drop; none if it is not clear which they are."""


class _Search(NamedTuple):
    """Among the records at the ends of a table of so many characters."""

    records: list[Record]
    length: int
    stretches: Callable[[], Iterator[str]]
    separator: str

    def totals(self, marks: Sequence[str]) -> list[_Total]:
        """Under the first decimal mark that shows any, since 1,200 could be either number."""
        cells, seen = np.array([record.cells for record in self.records], dtype=object), np.empty(0)
        for mark in marks:
            values = _numbers(cells, mark)
            if not np.array_equal(values, seen, equal_nan=True) and (found := self._totals(values, mark)):
                return found
            seen = values
        return []

    def _totals(self, values: Floats, mark: str) -> list[_Total]:
        records = self.records
        rows = [Row(record.cells, numbers) for record, numbers in zip(records, values, strict=True)]
        numeric = np.flatnonzero((values == values).any(axis=1)).tolist()
        labels = "\n".join(map(_label, records))
        names = {at: name for at, record in enumerate(records) if (name := _name(record)) and labels.count(name) == 1}
        suspects = sorted({*numeric[:1], *numeric[-_FOOTER:]})
        if not names and not (suspects and (self.length < _SMALL or _stands_out(suspects, rows, values))):
            return []
        between, count, common = self._between(values, mark, set(names.values()))
        named = [at for at, name in names.items() if name not in common]

        def odds(at: int, beneath: bool) -> Odds:
            """Against the rows above, and perhaps those beneath, but for any that are named as totals."""
            left_out = {at, *named, *(() if beneath else range(at, len(rows)))}
            others = [other for other in range(len(rows)) if other not in left_out][:: -1 if beneath else 1]
            return total_odds(rows[at], [rows[other] for other in others], between + statistics(values[others]))

        found: dict[int, _Total] = {}
        for at in sorted({*suspects, *named}, reverse=True):
            unexplained = [other for other in numeric if other > at and other not in found]
            unexplained = [other for other in unexplained if not _is_statistic(records[other])]
            first = at == numeric[0] if numeric else True
            alone = first or (at in named and bool(unexplained) and odds(at, True).total > 0)
            total, grand_total = odds(at, alone)
            if at in named or max(total, grand_total) * (1 if alone else _UNNAMED_SUMMARY ** len(unexplained)) > 1:
                finding = f"{self._where(at, count)} looks like a row of totals or means"
                if grand_total > max(total, 1):
                    found[at] = _Total(f"{finding}, in a table with subtotals: it is half of the others' sum.", [])
                elif unexplained and not alone:
                    found[at] = _Total(f"{finding}, and the rows beneath it could be data or more summaries.", [])
                else:
                    dropped = records[at : at + 1 if alone else None]
                    found[at] = _Total(f"{finding}, which would count the other rows again.", dropped)
        return list(reversed(found.values()))

    def _where(self, at: int, count: int) -> str:
        cells = excerpt(", ".join(self.records[at].cells))
        beneath = len(self.records) - 1 - at
        if at < _SAMPLE or beneath < _SAMPLE:
            return f"Row {count - beneath if beneath < min(at, _SAMPLE) else at + 1}, `{cells}`,"
        return f"The row `{cells}`"

    def _between(self, sample: Floats, mark: str, names: set[str]) -> tuple[Floats, int, set[str]]:
        """The sums of the rows between the ends, the number of all rows, and the names that occur between too."""
        used = np.flatnonzero((sample == sample).any(axis=0))
        stored, count, common = np.zeros((3, sample.shape[1])), len(sample), set[str]()
        for stretch in _without(self.stretches(), self.records):
            cells = strict_cells(stretch, self.separator)
            stored[:, used] += statistics(_numbers(cells[:, used], mark))
            count += len(cells)
            common.update(name for name in names if name in stretch)
        return stored, count, common


def _is_statistic(row: Record) -> bool:
    return bool(SUMMARY.search(_label(row)) or _STATISTIC.search(_label(row)))


def _stands_out(suspects: Sequence[int], rows: Sequence[Row], values: Floats) -> bool:
    """Whether one of these rows begins with an odd label, or has a number that dwarfs those of the others."""
    others = [row for at, row in enumerate(rows) if at not in suspects]
    sizes = abs(np.nan_to_num(np.delete(values, suspects, axis=0)))
    bound = np.minimum(sizes.sum(axis=0), _DWARFS * sizes.max(axis=0, initial=0))
    return not others or any(
        (abs(values[at]) > bound).any() or label_factor(rows[at], others, 1) > _ODD_LABEL for at in suspects
    )


def _numbers(cells: NDArray[np.object_], mark: str) -> Floats:
    """The numbers of a matrix of cells, and NaN for all else. Columns that no model could use are evidence too."""
    values = np.empty(cells.shape)
    for at, column in enumerate(cells.T.tolist()):
        text = " ".join(column)
        own = next((other for other in MARKS if other != mark and _DECIMAL[other].search(text)), mark)
        values[:, at] = read_cells(column, own)
        faulty = np.flatnonzero(np.isinf(values[:, at])).tolist()
        loose = {cell: _loosely(cell, own) for cell in {column[row] for row in faulty}}
        values[faulty, at] = [loose[column[row]] for row in faulty]
    return np.where(abs(values) < 1e100, values, np.nan)  # so that squares do not overflow


def _loosely(cell: str, mark: str) -> float:
    """A stored number, or one with the other decimal mark or a sign for per cent or currency."""
    marks = (".",) if cell.startswith(STORED) else (mark, *MARKS)
    bare = re.sub(f"[{STORED}%$€£¥]", "", cell)
    return next(filter(np.isfinite, (read_cell(bare, each) for each in marks)), np.nan)
