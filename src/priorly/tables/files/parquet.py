"""Parquet, which DuckDB scans where it is."""

from collections.abc import Iterator

from priorly.progress import Stage
from priorly.tables.cells import refuse_periods
from priorly.tables.files import part
from priorly.tables.files.arrow_types import arrow_types
from priorly.tables.files.content import Content
from priorly.tables.files.part import Batch, Part, Selection
from priorly.tables.files.sql import TEXT, Relation, file_list, is_numeric, spelling
from priorly.tables.files.workspace import Workspace
from priorly.tables.marks import Cells
from priorly.tables.numerals import SPACES
from priorly.tables.table import SAMPLE, no_rows


class Parquet(Part):
    """Typed columns, which its queries call c0, c1 and so on."""

    rows: int

    def __init__(self, content: Content) -> None:
        super().__init__(content)
        file = file_list([content.path])
        source = f"read_parquet({file}, hive_partitioning = false)"
        with Workspace() as workspace:
            # DuckDB renames columns that differ only in case, so their names are taken from the file's own schema.
            schema = workspace.query(f"SELECT name, num_children FROM parquet_schema({file})")
            self._types = [row[1] for row in workspace.query(f"DESCRIBE FROM {source}")]
            [(self.rows,)] = workspace.query(f"SELECT count(*) FROM {source}")
            described = workspace.query(f"SELECT value FROM parquet_kv_metadata({file}) WHERE key = 'ARROW:schema'")
        self.names = [name.strip(SPACES) for name in _children(iter(schema[1:]), schema[0][1])]
        self._source = f"{source} AS stored({', '.join(f'c{at}' for at in range(len(self._types)))})"
        self._arrow_types = [own for (message,) in described for own in arrow_types(message)]

    def in_place(self, wanted: Selection) -> Relation | None:
        columns, types = zip(*map(self._column, [*wanted.numbers, *wanted.labels]), strict=True)
        is_typed = self.rows and all(map(is_numeric, types[: len(wanted.numbers)]))
        return Relation(self._source, self.rows, columns, types) if is_typed else None

    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        if not self.rows:
            raise no_rows()
        with Workspace() as workspace:
            for start in range(0, self.rows, part.BATCH_ROWS):
                progress.done = start / self.rows
                yield self._batch(wanted, range(start, start + part.BATCH_ROWS), workspace)

    def sample(self, position: int, progress: Stage) -> list[str]:
        with Workspace() as workspace:
            return self._batch(Selection([], [position]), range(SAMPLE), workspace).labels[0][0] if self.rows else []

    def _batch(self, wanted: Selection, rows: range, workspace: Workspace) -> Batch:
        """A column's distinct labels are declared as a type, so that no row's label crosses as text."""
        numbers, labels, _ = wanted
        source = f"{self._source} WHERE file_row_number >= {rows.start} AND file_row_number < {rows.stop}"
        selected = [
            f"coalesce({column}::DOUBLE, 'nan')" if is_numeric(kind) else _text(column, kind)
            for column, kind in map(self._column, numbers)
        ]
        spellings = []
        for at in labels:
            text, levels = _text(*self._column(at)), f"levels{at}"
            declared = f"CREATE OR REPLACE TYPE {levels} AS ENUM (SELECT DISTINCT {text} FROM {source})"
            spellings.append(workspace.query(f"{declared}; SELECT enum_range(NULL::{levels})")[0][0])
            selected.append(f"enum_code({text}::{levels})")
        arrays = workspace.arrays(selected, source)
        cells: list[Cells] = [array.tolist() if array.dtype == object else array for array in arrays[: len(numbers)]]
        return Batch(cells, list(zip(spellings, arrays[len(numbers) :], strict=True)))

    def _column(self, at: int) -> tuple[str, str]:
        """Its expression and type, with the value that the same cell has in a data frame."""
        column, kind = f"c{at}", self._types[at]
        if kind == "FLOAT":
            return f"{column}::VARCHAR::DOUBLE", "DOUBLE"
        if kind == "BIGINT" and at < len(self._arrow_types):
            microseconds, metadata = self._arrow_types[at]
            refuse_periods(metadata, f"The column `{self.names[at]}`")
            if microseconds:
                return f"to_microseconds(({column} * {microseconds!r}::DOUBLE)::BIGINT)::VARCHAR", TEXT
        return column, kind


def _text(column: str, kind: str) -> str:
    return f"coalesce({spelling(column, kind)}, '')"


def _children(nodes: Iterator[tuple[str, int | None]], count: int | None) -> list[str]:
    """The names of the next `count` nodes of one level, in a tree that is listed depth first."""
    names = []
    for _ in range(count or 0):
        name, children = next(nodes)
        names.append(name)
        _children(nodes, children)
    return names
