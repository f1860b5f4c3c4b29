"""Finding the header and the separator of delimited text, from the names that the model mentions."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from priorly.errors import DataError
from priorly.tables.files.qualtrics import extra_headers
from priorly.tables.files.records import BLANKS, COMMENT, MAX_COLUMNS, MAX_LINE, SINGLE, Record, record_at
from priorly.tables.numerals import MARKS, MISSING, STORED, excerpt, read_cell

MAX_TITLES = 100
_SAMPLE = 20
_PUNCTUATION = "\t;|,"
_EMPTY_LINES = re.compile(f"[ \n{_PUNCTUATION}]*\n")
_COMMENT = re.compile(COMMENT)
_LONGEST_NAME = 3
"""In words. A longer line is a title even if the numbers follow it at once."""


@dataclass(frozen=True)
class Layout:
    """A header, its separator, and the first few rows beneath it."""

    header: Record
    separator: str
    sample: list[Record]

    @cached_property
    def width(self) -> int:
        """How many cells a row has: as many as the header, give or take empty ones at the end."""
        names = self.header.cells
        usual = Counter(len(row.cells) for row in self.sample).most_common(1)[0][0] if self.sample else len(names)
        spare = any(names[usual:]) or any(any(row.cells[len(names) :]) for row in self.sample)
        return len(names) if spare else usual

    @property
    def fits(self) -> bool:
        """Whether at least half of the rows have the shape of the header."""
        if self.separator == SINGLE:
            agree = sum(row.has_number or not re.search(f"[{_PUNCTUATION}]", row.cells[0]) for row in self.sample)
        else:
            agree = [len(row.cells) for row in self.sample].count(self.width)
        return 0 < len(self.sample) <= 2 * agree

    @property
    def punctuated(self) -> bool:
        """Whether punctuation parts two names, which is better evidence of a header than a space is."""
        return self.separator in _PUNCTUATION and self.header.filled > 1


class _Evidence(IntEnum):
    NONE = 0
    SHAPE = 1
    NAMES = 2
    PUNCTUATED_SHAPE = 3
    PUNCTUATED_NAMES = 4
    NAMES_AND_SHAPE = 5


class _Candidate(NamedTuple):
    layout: Layout
    shown: set[str]
    commented: bool
    evidence: _Evidence


def find_layout(text: str, wanted: Collection[str], decimal: str | None, lone: str | None, known: str | None) -> Layout:
    """The layout that shows the wanted names, or failing that the most plausible one.

    A bare column of numbers is called `lone`. `known` is the separator, if that is not in doubt.
    """
    names = {name.strip().casefold() for name in wanted}
    declared = re.match('(?i)"?sep=([\t;|, :~])"?[\t;|, ]*\n', text)
    skipped = declared or _EMPTY_LINES.match(text)
    start = skipped.end() if skipped else 0
    head = text[start : start + 2 * MAX_LINE]
    known = declared[1] if declared else known
    separators = [known] if known else [*(mark for mark in _PUNCTUATION if mark in head), SINGLE, BLANKS]
    found: list[_Candidate] = []
    for separator in separators:
        best = _best(_candidates(text, start, separator, names))
        if best and not any(_splits_a_name(best.layout, other.layout) for other in found):
            found.append(best)
    if not found:
        raise DataError("The file is empty. It needs a line of names, and rows beneath it.")
    layout, shown, *_ = max(
        found, key=lambda c: (c.evidence, not c.commented, c.layout.punctuated, len(c.shown), c.layout.width > 1)
    )
    if len(layout.header.cells) > MAX_COLUMNS:
        raise DataError(f"The file has {len(layout.header.cells):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if lone is not None and not shown:
        for separator in separators:
            if column := _bare_column(text, _early_lines(text, start, separator)[0], decimal):
                cells = [cell and lone for cell in column[0].cells]
                layout, shown = Layout(Record(cells, column[0].start, column[0].start), separator, column), {lone}
                break
    if not shown and _is_numeric(layout.header):
        raise DataError("The file has no header: it begins with numbers. Add a first line that names the columns.")
    # With the mark given, a stray comma belongs to its number.
    if decimal and layout.width == 1 and layout.separator != known:
        return replace(layout, separator=SINGLE)
    return layout


def _early_lines(text: str, start: int, separator: str) -> tuple[list[Record], dict[int, Record]]:
    """The first records that hold anything, and the last comment above each, by its index."""
    rows: list[Record] = []
    comments: dict[int, Record] = {}
    limit = min(len(text), start + 2 * MAX_LINE)
    while start < limit and len(rows) < MAX_TITLES + _SAMPLE:
        if empty := _EMPTY_LINES.match(text, start):
            start = empty.end()
            continue
        record = record_at(text, start, separator)
        if _COMMENT.match(text, start):
            comments[len(rows)] = record
        elif record.filled:
            rows.append(record)
        start = record.end
    return rows, comments


def _candidates(text: str, start: int, separator: str, wanted: set[str]) -> Iterator[_Candidate]:
    """Each early line that could be the header under this separator."""
    rows, comments = _early_lines(text, start, separator)
    below_names, header_end = False, 0
    for index, row in enumerate(rows[: MAX_TITLES + 1]):
        if index in comments and row.has_number and not below_names:
            layout = Layout(_unmarked(comments[index], separator, wanted), separator, rows[index : index + _SAMPLE])
            shown = _shown(layout.header, wanted)
            if (shown or _is_numeric(row)) and layout.fits:
                yield _Candidate(layout, shown, True, _evidence(bool(shown), True, layout.punctuated))
        if (below_names and row.has_number) or (row.start < header_end and not _shown(row, wanted)):
            continue
        if row.cells[0].startswith("#") and row.cells[0][1:].casefold() in wanted:
            row = _unmarked(row, separator, wanted)
        first = index + 1 + extra_headers(row, rows[index + 1 : index + 3])
        row = row._replace(end=(header_end := rows[first - 1].end))
        layout = _with_row_names(text, Layout(row, separator, rows[first : first + _SAMPLE]))
        if separator == BLANKS and {len(other.cells) for other in layout.sample} == {1}:
            continue
        shown = _shown(row, wanted)
        if shown or not below_names or (layout.sample and layout.sample[0].has_number):
            fits = layout.fits and (bool(shown) or not _is_numeric(row))
            yield _Candidate(layout, shown, False, _evidence(bool(shown), fits, layout.punctuated))
            below_names |= fits and row.filled == len(row.cells) and not row.has_number


def _evidence(shows_names: bool, fits: bool, punctuated: bool) -> _Evidence:
    if shows_names and fits:
        return _Evidence.NAMES_AND_SHAPE
    if shows_names:
        return _Evidence.PUNCTUATED_NAMES if punctuated else _Evidence.NAMES
    if fits:
        return _Evidence.PUNCTUATED_SHAPE if punctuated else _Evidence.SHAPE
    return _Evidence.NONE


def _best(candidates: Iterator[_Candidate]) -> _Candidate | None:
    best = None
    for candidate in candidates:
        if best is None or _supersedes(candidate, best):
            best = candidate
    return best


def _supersedes(later: _Candidate, earlier: _Candidate) -> bool:
    """Whether the earlier line is only a title, as the later has better evidence or says all that it does and more."""
    if (later.evidence, later.commented) != (earlier.evidence, earlier.commented):
        return (later.evidence, not later.commented) > (earlier.evidence, not earlier.commented)
    if later.shown != earlier.shown:
        return later.shown > earlier.shown
    header, sample = later.layout.header, later.layout.sample
    gain = header.filled - earlier.layout.header.filled
    heads_numbers = bool(sample) and sample[0].has_number and MISSING.isdisjoint(header.cells)
    return not header.has_number and (gain > 0 or (gain == 0 and not later.shown and heads_numbers))


def _is_numeric(record: Record) -> bool:
    return re.fullmatch(r"[-+.\s]*[0-9][-+0-9.,;|eE\s]*", " ".join(record.cells)) is not None


def _shown(record: Record, wanted: set[str]) -> set[str]:
    return wanted.intersection(map(str.casefold, record.cells))


def _unmarked(record: Record, separator: str, wanted: set[str]) -> Record:
    """A header written as a comment, as NumPy's savetxt does, without its #."""
    first, *others = record.cells
    if first.casefold() in wanted:
        return record
    first = first.lstrip("# ")
    cells = [first, *others] if first or separator != BLANKS else others
    return record._replace(cells=[cell.strip('"') for cell in cells])


def _with_row_names(text: str, layout: Layout) -> Layout:
    """R's write.table quotes the name of each row, and gives that column no cell in the header."""
    header, separator, sample = layout.header, layout.separator, layout.sample
    longer = sample and all(len(row.cells) == len(header.cells) + 1 and row.cells[-1] for row in sample)
    if longer and separator in ("\t", BLANKS) and all(text[row.start] == '"' for row in (header, *sample)):
        return replace(layout, header=header._replace(cells=["", *header.cells]))
    return layout


def _splits_a_name(layout: Layout, earlier: Layout) -> bool:
    """Whether this cuts up the names that an earlier separator found, as a comma does in `Height, cm;Mass, kg`."""
    return (
        layout.separator in (",", BLANKS)
        and layout.header.start == earlier.header.start
        and earlier.punctuated
        and earlier.fits
        and not earlier.header.cells[0].endswith(",")
    )


def _bare_column(text: str, rows: list[Record], decimal: str | None) -> list[Record]:
    """The first rows of a column of values with nothing but titles above it; none if the records are not that."""
    first = next((index for index, row in enumerate(rows) if _is_value(row)), len(rows))
    titles, column = rows[:first], rows[first : first + _SAMPLE]
    if not column or (titles and not _is_title(titles[-1], column[0])):
        return []
    if any(title.has_number or re.match(r"[-+.,\s]*[0-9][^ ]*$", _joined(title)) for title in titles):
        return []  # a faulty value, which must not be passed over
    if len({tuple(map(bool, row.cells)) for row in column}) > 1:
        return []
    lines = [text[row.start : row.end].strip() for row in column if row.has_number]
    if decimal is None and lines and all(re.fullmatch('[^"]*[0-9][, ][0-9][^"]*', line) for line in lines):
        raise DataError(
            f"The file has no header, and `{excerpt(lines[0])}` could be one number or several. Add a first line that "
            "names the columns, or if there is one column give its decimal mark: `--decimal ,` or `--decimal .`."
        )
    return column


def _joined(row: Record) -> str:
    return " ".join(filter(None, row.cells)).removeprefix(STORED)


def _is_value(row: Record) -> bool:
    return row.filled == 1 and any(not math.isinf(read_cell(_joined(row), mark)) for mark in MARKS)


def _is_title(line: Record, below: Record) -> bool:
    """Whether the last line above the numbers is a title. One that could be their name is taken for that."""
    words = len(_joined(line).split())
    return line.filled == 1 and words > (1 if below.start > line.end else _LONGEST_NAME)
