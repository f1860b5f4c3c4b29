"""Parquet, which is scanned where it is."""

from collections.abc import Iterator, Sequence

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import refuse_periods
from priorly.tables.files import part
from priorly.tables.files.arrow_types import arrow_types
from priorly.tables.files.casts import TEXT, file_literal
from priorly.tables.files.content import Content
from priorly.tables.files.part import Cells
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import MARKS, SPACES


class Parquet:
    """Typed columns."""

    def __init__(self, content: Content, decimal: str | None, workspace: Workspace) -> None:
        self.content = content
        self._marks = (decimal,) if decimal else MARKS
        # DuckDB renames columns that differ only in case, so their names are taken from the file's own schema.
        schema = workspace.query(f"SELECT name, num_children FROM parquet_schema({file_literal(content.path)})")
        self.names: Sequence[str] = [name.strip(SPACES) for name in _children(iter(schema[1:]), schema[0][1])]
        self._all = parquet_cells(content.path, workspace)
        described = f"SELECT value FROM parquet_kv_metadata({file_literal(content.path)}) WHERE key = 'ARROW:schema'"
        self._arrow_types = [own for (message,) in workspace.query(described) for own in arrow_types(message)]

    @property
    def bulk(self) -> float:
        return (self._all.length or 0) / max(part.LARGE_ROWS, 1)

    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        columns, types = zip(*map(self._column, positions), strict=True)
        if not self._all.length:
            raise DataError("The file has names for its columns, but no rows.")
        return self._all._replace(columns=columns, types=types, marks=self._marks)

    def _column(self, at: int) -> tuple[str, str]:
        """Its expression and type, with the value that the same cell has in a data frame."""
        column, kind = self._all.columns[at], self._all.types[at]
        if kind == "FLOAT":
            return f"{column}::VARCHAR::DOUBLE", "DOUBLE"
        if kind == "BIGINT" and at < len(self._arrow_types):
            microseconds, metadata = self._arrow_types[at]
            refuse_periods(metadata, f"The column `{self.names[at]}`")
            if microseconds:
                return f"to_microseconds(({column} * {microseconds!r}::DOUBLE)::BIGINT)::VARCHAR", TEXT
        return column, kind

    def fingerprint(self) -> str:
        return self.content.digest()


def parquet_cells(path: str, workspace: Workspace) -> Cells:
    """Every column of a Parquet file, under the names c0, c1 and so on."""
    source = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    types = [row[1] for row in workspace.query(f"DESCRIBE FROM {source}")]
    columns = [f"c{index}" for index in range(len(types))]
    [(count,)] = workspace.query(f"SELECT count(*) FROM {source}")
    return Cells(f"{source} AS stored({', '.join(columns)})", columns, types, length=count)


def _children(nodes: Iterator[tuple[str, int | None]], count: int | None) -> list[str]:
    """The names of the next `count` nodes of one level, in a tree that is listed depth first."""
    names = []
    for _ in range(count or 0):
        name, children = next(nodes)
        names.append(name)
        _children(nodes, children)
    return names
