"""Delimited text. NumPy and DuckDB see only a checked copy of the rows, so they never guess."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from priorly.numerics.arrays import Floats
from priorly.progress import Stage
from priorly.tables.files.body import plain_rows, plain_separator
from priorly.tables.files.casts import TEXT, file_literal, literal
from priorly.tables.files.content import Content
from priorly.tables.files.header import find_layout
from priorly.tables.files.part import Cells, Options, Part, reported
from priorly.tables.files.records import MAX_LINE, STORED, head, strict_cells, whole_lines
from priorly.tables.files.totals import without_totals
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import is_numeral, read_cells, settle


class Delimited(Part):
    """Lines of cells beneath a header."""

    separator: str | None = None
    """If it is known beforehand."""
    kind = TEXT

    def __init__(self, content: Content, options: Options) -> None:
        super().__init__(content, options.decimal)
        self._totals = options.totals
        self._layout = find_layout(head(self._lines()), options.wanted, options.decimal, options.lone, self.separator)
        self.names = [name.removeprefix(STORED) for name in self._layout.header.cells]
        self._comma = '"' if self._layout.separator == "," else ","
        """What shows that a cell may hold a comma."""

    def read(self, numbers: Mapping[str, int], labels: Sequence[int]) -> tuple[dict[str, Floats], list[list[str]]]:
        """The columns at some positions as numbers, and those at others as text, with no help from DuckDB."""
        text, separator = "".join(self._rows()), plain_separator(self._layout)
        used = [*numbers.values(), *labels]
        rows = strict_cells(text, separator, used)
        columns, marks = dict(zip(used, rows.T.tolist(), strict=True)), self._marks(self._comma in text)
        readings = {name: {mark: read_cells(columns[at], mark) for mark in marks} for name, at in numbers.items()}
        values = settle(readings, lambda name, index: columns[numbers[name]][index], self._usual)
        return values, [columns[at] for at in labels]

    def sample(self, position: int) -> list[str]:
        return [row.cells[position] for row in self._layout.sample if position < len(row.cells)]

    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        layout, commas = self._layout, False

        def watched() -> Iterator[bytes]:
            nonlocal commas
            for block in reported(self._rows(), self.content, progress):
                commas |= self._comma.encode() in block
                yield block

        copies = workspace.save_in_pieces(watched())
        source = text_source(copies, layout.width, plain_separator(layout), '"')
        source = f"(FROM {source} WHERE c0 IS NOT NULL)" if layout.width == 1 else source
        columns = [f"c{position}" for position in positions]
        return Cells(source, columns, [self.kind] * len(columns), self._marks(commas), self._usual, copies=copies)

    def _lines(self) -> Iterator[str]:
        return whole_lines(self.content.text())

    def _rows(self) -> Iterator[str]:
        layout, marks = self._layout, self._marks(True)[:: 1 if self._usual else -1]
        return without_totals(lambda: plain_rows(self._lines(), layout), plain_separator(layout), marks, self._totals)

    def _marks(self, commas: bool) -> Sequence[str]:
        """The decimal marks that the cells might use."""
        return self.marks if commas or self._usual is None else self.marks[:1]

    @cached_property
    def _usual(self) -> str | None:
        """The point, unless semicolons or the first rows suggest a country that writes decimal commas."""
        cells = (cell for row in self._layout.sample for cell in row.cells)
        commas = any("," in cell and is_numeral(cell, ",") and not is_numeral(cell, ".") for cell in cells)
        return None if commas or self._layout.separator == ";" else "."


def text_source(paths: Sequence[str], width: int, separator: str, quote: str) -> str:
    """The SQL of the rows of a checked copy, as text in the columns c0, c1 and so on."""
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return f"""read_csv(
        [{", ".join(map(file_literal, paths))}], columns = {{{columns}}}, delim = {literal(separator)},
        auto_detect = false, header = false, quote = '{quote}', escape = '{quote}', new_line = '\\n',
        allow_quoted_nulls = false, hive_partitioning = false, parallel = false,
        max_line_size = {4 * MAX_LINE}, buffer_size = {4 * MAX_LINE + 4096}
    )"""
