"""What each kind of file gives to the table that it is part of."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from priorly.numerics.arrays import Integers
from priorly.progress import Stage
from priorly.tables.files.content import Content
from priorly.tables.files.sql import Relation
from priorly.tables.marks import Cells, Readings
from priorly.tables.table import SAMPLE

LARGE_BYTES = 32_000_000
LARGE_ROWS = 1_000_000
"""A table with this much text, or this many rows of Parquet, is scanned rather than read."""
BATCH_CHARACTERS = 4_000_000
BATCH_ROWS = 1_000_000

Spelt = tuple[list[str], Integers]
"""The spellings that occur in a column, and each row's position among them."""


class Options(NamedTuple):
    """How files are to be read, as `open_table` describes it."""

    wanted: Collection[str]
    decimal: str | None
    sheet: str | int | None
    lone: str | None
    totals: str | None


class Selection(NamedTuple):
    """The positions of the columns that are wanted from one file."""

    numbers: Sequence[int]
    labels: Sequence[int]
    readings: Sequence[Readings] = ()
    """What has been seen of each column of numbers."""


class Batch(NamedTuple):
    """Some successive rows, by column."""

    numbers: list[Cells]
    labels: list[Spelt]


class Part(ABC):
    """One file, whose header has been found."""

    names: Sequence[str]
    """Of every column by its position, so that some may be empty."""
    rows: int | None = None
    """How many, if the file says."""
    usual: str | None = "."
    """The decimal mark to take when no cell shows which."""

    def __init__(self, content: Content) -> None:
        self.content = content

    @property
    def bulk(self) -> float:
        """Its share of the size at which a table is large."""
        return self.content.size / max(LARGE_BYTES, 1) if self.rows is None else self.rows / max(LARGE_ROWS, 1)

    @abstractmethod
    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        """In order. A fault in the shape of the file is refused."""

    def in_place(self, wanted: Selection) -> Relation | None:
        """The same columns, if DuckDB can scan them where they are."""
        return None

    def sample(self, position: int, progress: Stage) -> list[str]:
        """The first cells of a column."""
        [(texts, codes)] = next(self.batches(Selection([], [position]), progress)).labels
        return [texts[code] for code in codes[:SAMPLE]]

    def fingerprint(self) -> str:
        return self.content.digest()
