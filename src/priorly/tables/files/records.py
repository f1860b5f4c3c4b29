"""The syntax of one record of delimited text: a line, or several if a quoted cell holds line breaks."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from priorly.errors import DataError
from priorly.tables.numerals import MARKS, SPACES, STORED, is_numeral

MAX_LINE = 1_000_000
MAX_COLUMNS = 10_000

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""
SINGLE = "\x1f"
"""The separator of a file with one column: a character that text does not hold."""

QUOTED = '"[^"]*+(?:""[^"]*+)*"'
COMMENT = "(?: *#+(?: |\n)|```[a-z]* *\n)"
"""Or the fence of a block that was copied out of Markdown."""


class Record(NamedTuple):
    """Trimmed cells, and the stretch of the text that they came from."""

    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_number(self) -> bool:
        return any(is_numeral(cell.removeprefix(STORED), mark) for cell in self.cells for mark in MARKS)


def padding(separator: str) -> str:
    """The pattern of the space that may stand round a cell."""
    return " *+" if separator == "\t" else "[ \t]*+"


@cache
def _cell(separator: str) -> re.Pattern[str]:
    if separator == BLANKS:
        return re.compile(f"[ \t]*+(?:({QUOTED})(?=[ \t\n])|([^ \t\n]*+))[ \t]*+(\n?)")
    pad = padding(separator)
    return re.compile(f"(?:{pad}({QUOTED}){pad}|([^{separator}\n]*+))(?:[{separator}]|(\n))")


def record_at(text: str, start: int, separator: str) -> Record:
    """The record that begins at `start`. A quote that does not enclose a whole cell is an ordinary character."""
    end = text.index("\n", start) + 1
    line = text[start : end - 1]
    cells: list[str]
    if '"' not in line or re.match(COMMENT, line):
        cells = re.split("[ \t]+", line.strip(" \t")) if separator == BLANKS else line.split(separator)
    else:
        cells = []
        for match in _cell(separator).finditer(text, start):
            quoted, bare, last = match.groups()
            cells.append(quoted[1:-1].replace('""', '"') if quoted else bare)
            if last:
                end = match.end()
                break
    return Record([cell.strip(SPACES) for cell in cells], start, end)


def strict_cells(
    text: str, separator: str, columns: Sequence[int] | None = None, dtype: DTypeLike = object
) -> NDArray[Any]:
    """By row and column, the cells of rows that have been checked and made regular."""
    return np.loadtxt(io.StringIO(text), dtype, None, separator, usecols=columns, ndmin=2, quotechar='"')


def cell_spans(text: str, record: Record, separator: str) -> list[tuple[int, int]]:
    """Where each cell stands in the text, within its quotes and padding."""
    spans = []
    for match in _cell(separator).finditer(text, record.start, record.end):
        start, end = (match.start(1) + 1, match.end(1) - 1) if match[1] else match.span(2)
        end = start + len(text[start:end].rstrip(SPACES))
        spans.append((end - len(text[start:end].lstrip(SPACES)), end))
    return spans[: len(record.cells)]


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    """The same text in stretches that end in a line feed. A line that is too long is refused before its end."""
    rest, before = "", 0
    for piece in pieces:
        text, start = rest + piece, 0
        while len(text) - start > MAX_LINE:
            last = text.rfind("\n", start, start + MAX_LINE + 1)
            if last < 0:
                line = before + text.count("\n", 0, start) + 1
                raise DataError(f"Line {line} is longer than the limit of {MAX_LINE:,} characters.")
            start = last + 1
        end = text.rfind("\n") + 1
        rest, before = text[end:], before + text.count("\n")
        if end:
            yield text[:end]
    if rest:
        yield rest + "\n"


def head(stretches: Iterator[str], length: int = 2 * MAX_LINE) -> str:
    """The next stretches, as many as make up this length."""
    taken = []
    while length > 0 and (stretch := next(stretches, "")):
        taken.append(stretch)
        length -= len(stretch)
    return "".join(taken)
