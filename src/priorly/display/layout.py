"""Lines, tables and sections of plain text, in which a user's words cannot steer the terminal."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from priorly.errors import printable

WIDTH = 100
MOST_ROWS = 12
"""Of one repeated quantity. A longer table is cut to `SHOWN_ROWS`."""
SHOWN_ROWS = 8
_LONGEST_NAME = 31


class Section(NamedTuple):
    """Findings in plain text, which the terminal and the report each lay out in their own way."""

    title: str
    sentences: Sequence[str]
    """The verdict comes first."""
    table: Sequence[Sequence[str]] = ()
    """With its heading as the first row."""
    alarming: bool = False


def join(*sections: Sequence[str]) -> str:
    return "\n\n".join("\n".join(printable(line).rstrip() for line in section) for section in sections if section)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns aligned on the left. A row of one cell is a remark, and sets no width."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*(row for row in cells if len(row) > 1), strict=True)]
    if not widths:
        return [row[0] for row in cells]
    return ["  ".join(c + " " * (own - width(c)) for c, own in zip(row, widths, strict=False)) for row in cells]


def width(text: str) -> int:
    """The columns that it takes up in a terminal."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def cut_name(name: str) -> str:
    """Labels often differ only at one end, so a long one loses its middle."""
    name, half = printable(name), _LONGEST_NAME // 2 - 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def wrap(label: str, text: str) -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, initial_indent=label, subsequent_indent=" " * len(label))


def note_lines(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in wrap("Note: ", note)]


def left_out(what: str) -> str:
    return f"... and {what}; --json has them all"
