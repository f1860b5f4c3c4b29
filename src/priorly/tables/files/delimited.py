"""Delimited text. NumPy parses it, and sees only rows that have been checked, so it never guesses."""

from collections.abc import Iterator

from priorly.progress import Stage
from priorly.tables.cells import distinct_texts
from priorly.tables.files import part
from priorly.tables.files.body import plain_rows, plain_separator
from priorly.tables.files.content import Content
from priorly.tables.files.header import find_layout
from priorly.tables.files.part import Batch, Options, Part, Selection
from priorly.tables.files.records import head, strict_cells, whole_lines
from priorly.tables.files.totals import without_totals
from priorly.tables.marks import Cells
from priorly.tables.numerals import MARKS, STORED, is_numeral


class Delimited(Part):
    """Lines of cells beneath a header."""

    separator: str | None = None
    """If it is known beforehand."""

    def __init__(self, content: Content, options: Options) -> None:
        super().__init__(content)
        self._options = options
        self._layout = find_layout(head(self._lines()), options.wanted, options.decimal, options.lone, self.separator)
        self.names = [name.removeprefix(STORED) for name in self._layout.header.cells]
        # Semicolons, or the first rows, may suggest a country that writes decimal commas.
        cells = (cell for row in self._layout.sample for cell in row.cells)
        commas = any("," in cell and is_numeral(cell, ",") and not is_numeral(cell, ".") for cell in cells)
        self.usual = None if commas or self._layout.separator == ";" else "."

    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        layout, separator, decimal = self._layout, plain_separator(self._layout), self._options.decimal
        marks = [decimal] if decimal else MARKS if self.usual else MARKS[::-1]
        rows = without_totals(lambda: plain_rows(self._lines(), layout), separator, marks, self._options.totals)
        size = 1  # Cells are slow to read under the wrong decimal mark, which a short first batch mostly rules out.
        while text := head(rows, size):
            progress.done, size = self.content.done, part.BATCH_CHARACTERS
            yield _parsed(text, separator, wanted)

    def sample(self, position: int, progress: Stage) -> list[str]:
        return [row.cells[position].removeprefix(STORED) for row in self._layout.sample if position < len(row.cells)]

    def _lines(self) -> Iterator[str]:
        return whole_lines(self.content.text())


def _parsed(text: str, separator: str, wanted: Selection) -> Batch:
    """NumPy makes the numbers itself, which is quicker, in columns that have shown a decimal point and are plain."""
    used = [*wanted.numbers, *wanted.labels]
    kinds = ["f8" if own.suited == ["."] else "O" for own in wanted.readings] + ["O"] * len(wanted.labels)
    try:
        rows = strict_cells(text, separator, used, [("", kind) for kind in kinds])
        columns = [rows[name][:, 0] for name in rows.dtype.names or ()]
    except ValueError:
        columns = list(strict_cells(text, separator, used).T)
    cells: list[Cells] = [own.tolist() if own.dtype == object else own.copy() for own in columns]
    return Batch(cells[: len(wanted.numbers)], list(map(distinct_texts, cells[len(wanted.numbers) :])))
