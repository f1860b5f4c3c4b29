"""What each kind of file gives to the table that it is part of."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from priorly.progress import Stage
from priorly.tables.files.content import Content
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import MARKS

LARGE_BYTES = 32_000_000
LARGE_ROWS = 1_000_000
"""A table with this much text, or this many rows of Parquet, is scanned rather than read."""


class Options(NamedTuple):
    """How files are to be read, as `open_table` describes it."""

    wanted: Collection[str]
    decimal: str | None
    sheet: str | int | None
    lone: str | None
    totals: str | None


class Cells(NamedTuple):
    """Rows as DuckDB sees them, with an expression and its type for each column asked for."""

    source: str
    """What follows FROM."""
    columns: Sequence[str]
    types: Sequence[str]
    marks: Sequence[str] = (".",)
    """The decimal marks that text might use."""
    usual: str | None = "."
    """The mark to take when no cell shows which."""
    length: int | None = None
    """The number of rows, if the source is Parquet; it then has the column `file_row_number`."""
    copies: Sequence[str] = ()
    """Temporary files that nothing but the source needs."""


class Part(ABC):
    """One file, whose header has been found."""

    names: Sequence[str]
    """Of every column by its position, so that some may be empty."""
    rows: int | None = None
    """How many, if the file says."""

    def __init__(self, content: Content, decimal: str | None) -> None:
        self.content = content
        self.marks: Sequence[str] = (decimal,) if decimal else MARKS

    @property
    def bulk(self) -> float:
        """Its share of the size at which a table is large."""
        return self.content.size / max(LARGE_BYTES, 1) if self.rows is None else self.rows / max(LARGE_ROWS, 1)

    @abstractmethod
    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        """These columns of every row. A fault in the shape of the file is refused."""

    def labelled(self, position: int) -> int:
        """The position that stands for a column's labels, if its own stands for codes."""
        return position

    def fingerprint(self) -> str:
        return self.content.digest()


def reported(stretches: Iterator[str], content: Content, progress: Stage) -> Iterator[bytes]:
    """The stretches in UTF-8, with the progress through the file that they come from."""
    for stretch in stretches:
        progress.done = content.done
        yield stretch.encode()
