"""Lines, tables and sections of plain text, in which a user's words cannot steer the terminal."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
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
    statements: Sequence[str] = ()
    """In the notation."""


class Line(str):
    """A line that knows what it was laid out from."""

    source: Section


class Screen(str):
    """Lines joined into one text. From its `sections`, a notebook lays the same content out as HTML."""

    sections: Sequence[Section] = ()


def laid_out(source: Section, texts: Iterable[str]) -> list[str]:
    lines = list(map(Line, texts))
    for line in lines:
        line.source = source
    return [*lines]


def join(*parts: Sequence[str]) -> Screen:
    """With an empty line between the parts, each of which is some lines or a whole text."""
    screens = [part if isinstance(part, str) else _screen(part) for part in parts if part]
    whole = Screen("\n\n".join(screens))
    whole.sections = [section for screen in screens for section in sections_of(screen)]
    return whole


def sections_of(text: str) -> Sequence[Section]:
    """A text that was not laid out here keeps its lines."""
    return (isinstance(text, Screen) and text.sections) or [Section("", [], statements=text.split("\n"))]


def _screen(lines: Sequence[str]) -> Screen:
    screen = Screen("\n".join(printable(line).rstrip() for line in lines))
    sources = (line.source if isinstance(line, Line) else Section("", [line]) for line in lines)
    screen.sections = [source for source, _ in groupby(sources)]
    return screen


def section_lines(section: Section) -> list[str]:
    body = [*wrap("  ", " ".join(section.sentences)), *(f"  {line}" for line in table(section.table))]
    return laid_out(section, [section.title, *(f"  {line}" for line in section.statements), *body])


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns aligned on the left. A row of one cell is a remark, and sets no width."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*(row for row in cells if len(row) > 1), strict=True)]
    if not widths:
        return [row[0] for row in cells]
    lines = ("  ".join(c + " " * (own - width(c)) for c, own in zip(row, widths, strict=False)) for row in cells)
    return laid_out(Section("", [], rows), lines)


def width(text: str) -> int:
    """The columns that it takes up in a terminal."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def cut_name(name: str) -> str:
    """Labels often differ only at one end, so a long one loses its middle."""
    name, half = printable(name), _LONGEST_NAME // 2 - 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def wrap(label: str, text: str) -> list[str]:
    lines = textwrap.wrap(printable(text), WIDTH, initial_indent=label, subsequent_indent=" " * len(label))
    return laid_out(Section("", [f"{label.strip(' :')}: {text}" if label.strip() else text]), lines)


def note_lines(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in wrap("Note: ", note)]


def left_out(what: str) -> str:
    return f"... and {what}; --json has them all"
